"""Prediction intervals from a model's own errors at each horizon."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._jit import Floats
from ._model.forecasting import forecast
from ._model.prediction import ahead, judged, run_windows
from ._model.results import reported
from ._records.record import rows_between
from ._records.tables import Table, read_target
from ._view import view_of

__all__ = ["Interval", "PredictionIntervals"]

_MAX_STEPS = 2 * 10**6  # of calibration forecasts, to bound their time and memory


class Interval(NamedTuple):
    """Predictions between their bounds, each shaped like the model's own result.

    Examples
    --------
    >>> from skfuzzyrec.uncertainty import Interval
    >>> Interval._fields
    ('lower', 'prediction', 'upper')
    """

    lower: Any
    prediction: Any
    upper: Any


class PredictionIntervals:
    """Intervals whose widths are quantiles of the errors on a calibration record.

    The errors are those of the very recursion that predicts, at the same horizon. So the
    widths include the noise's colour, its growth through the plant and the model's own
    faults. They do not vary with the operating point.

    Parameters
    ----------
    model : estimator
        A fitted regressor, Pipeline or `NARXRegressor`.
    X : array-like or DataFrame
        A calibration record. One that the model was not trained on gives honest widths.
    y : array-like, default=None
        The targets; needed only for a model without an embedding.
    coverage : float, default=0.9
        The share of measurements that the intervals should hold.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> from skfuzzyrec.uncertainty import PredictionIntervals
    >>> train, spare = make_chan(random_state=0), make_chan(random_state=1)
    >>> intervals = PredictionIntervals(NARXRegressor().fit(train.record), spare.record)
    >>> lower, _, upper = intervals.forecast(20)
    >>> bool(upper[0] - lower[0] < upper[-1] - lower[-1])
    True
    """

    def __init__(
        self, model: Any, X: ArrayLike, y: ArrayLike | None = None, coverage: float = 0.9
    ) -> None:
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1; got {coverage!r}.")
        self.coverage, self._view = coverage, view_of(model)
        if self._view.model is None:
            Y = read_target(y, Table(X))[0]
            self._errors = Y - self._view.estimator.predict(X).reshape(Y.shape)
        else:
            record = self._view.read(X)[1]
            self._record = record._replace(signals=record.signals.copy())

    def predict(self, X: ArrayLike, horizon: int | None = 1) -> Interval:
        """Predict every row some steps ahead, with bounds.

        Parameters
        ----------
        X : array-like or DataFrame
            What the model's `predict` takes.
        horizon : int or None, default=1
            How many steps ahead; None for a free run.

        Returns
        -------
        Interval
            The bounds are NaN on warm-up rows, which have too little history to be judged.
        """
        if self._view.model is None and horizon == 1:
            predicted = self._view.estimator.predict(X)
            width = self._width(self._errors)
            return Interval(predicted - width, predicted, predicted + width)
        dynamic, record = self._view.dynamic(), self._view.read(X)[1]
        errors = self._record.signals[:, dynamic.schema.outputs] - ahead(
            dynamic, self._record, horizon
        )
        width = self._width(errors[judged(dynamic, self._record, horizon)])
        width = np.where(judged(dynamic, record, 1, measured=False)[:, None], width, np.nan)
        predicted = reported(dynamic.schema, record.restored(ahead(dynamic, record, horizon)))
        width = record.restored(width).reshape(predicted.shape)
        return Interval(predicted - width, predicted, predicted + width)

    def forecast(
        self, future: ArrayLike | int = 1, *, history: ArrayLike | None = None
    ) -> Interval:
        """Forecast as `NARXRegressor.forecast` does, with bounds for each step.

        Parameters
        ----------
        future : int, array-like or DataFrame, default=1
            The future inputs, or a number of steps.
        history : array-like or DataFrame, default=None
            A record to continue; the training record if None.

        Returns
        -------
        Interval
        """
        dynamic, record = self._view.dynamic(), self._record
        predicted, depth = forecast(dynamic, future, history)
        n = int(depth.max()) + 1
        origins = np.flatnonzero(judged(dynamic, record, n, measured=False)) - n + 1
        origins = origins[:: 1 + len(origins) * n // _MAX_STEPS]
        rows = rows_between(origins, origins + n)
        paths = run_windows(dynamic, record, origins, origins + n)
        measured = record.signals[rows][:, dynamic.schema.outputs]
        errors = (measured - np.nan_to_num(paths, nan=np.inf)).reshape(
            len(origins), n * paths.shape[1]
        )
        width = self._width(errors).reshape(n, -1)[depth].reshape(np.shape(predicted))
        if hasattr(predicted, "to_numpy") and not hasattr(predicted, "index"):
            predicted = predicted.to_numpy()
        return Interval(predicted - width, predicted, predicted + width)

    def _width(self, errors: Floats) -> Floats:
        """Return each column's split-conformal quantile of the absolute errors."""
        sizes = np.sort(np.abs(errors), axis=0)
        counts = np.count_nonzero(~np.isnan(sizes), axis=0)
        ranks = np.ceil(self.coverage * (counts + 1)).astype(np.int64)
        if np.any(ranks > counts):
            raise ValueError(
                f"The calibration record gives {counts.min()} errors at this horizon, too few for "
                f"a coverage of {self.coverage}. Use a longer record or a shorter horizon."
            )
        return sizes[ranks - 1, np.arange(len(ranks))]
