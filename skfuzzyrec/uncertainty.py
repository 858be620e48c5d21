"""Prediction intervals from a model's own errors at each horizon."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._jit import Floats, Ints
from ._model.forecasting import Origin, forecast
from ._model.model import Model
from ._model.prediction import ahead, judged, run_windows
from ._model.results import reported
from ._records.endings import last_runs
from ._records.record import Record, rows_between
from ._records.tables import Table, read_target
from ._view import view_of
from ._widths import Cases, Widths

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
    """Intervals whose widths follow the operating point and the recent errors.

    They start as quantiles of the errors at the same horizon on a calibration record, by the
    predicted level and move. Along a record they then grow and shrink with the errors that are
    known by each prediction's time, so that the coverage holds when the plant changes.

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
            self._widths = self._calibrated(_static_cases(self._view.estimator.predict(X), Y))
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
            pairs = zip(self._widths, _columns(_static_cases(predicted, np.nan)), strict=True)
            width = np.column_stack([own.local(cases) for own, cases in pairs])
            return self._around(predicted, width)
        dynamic, record = self._view.dynamic(), self._view.read(X)[1]
        calibrated = self._calibrated(_cases(dynamic, self._record, horizon))
        cases = _cases(dynamic, record, horizon)
        width = np.empty_like(cases.error)
        for rows in map(slice, record.starts, record.stops, strict=True):
            for o, (widths, own) in enumerate(zip(calibrated, _columns(cases, rows), strict=True)):
                width[rows, o] = (
                    widths.adaptive(own, horizon, self.coverage) if horizon else widths.local(own)
                )
        width[~judged(dynamic, record, 1, measured=False)] = np.nan
        predicted = reported(dynamic.schema, record.restored(cases.predicted))
        return self._around(predicted, record.restored(width))

    def forecast(
        self, future: ArrayLike | int = 1, *, history: ArrayLike | None = None
    ) -> Interval:
        """Forecast as `NARXRegressor.forecast` does, with bounds for each step.

        Parameters
        ----------
        future : int, array-like or DataFrame, default=1
            The future inputs, or a number of steps.
        history : array-like or DataFrame, default=None
            A record to continue, whose errors the widths follow; the training record if None.

        Returns
        -------
        Interval
        """
        dynamic, record = self._view.dynamic(), self._record
        predicted, depth, run, origins = forecast(dynamic, future, history)
        n, values = int(depth.max()) + 1, np.reshape(np.asarray(predicted), (len(depth), -1))
        starts = np.flatnonzero(judged(dynamic, record, n, measured=False)) - n + 1
        calibrated = self._calibrated(
            _paths(dynamic, record, starts[:: 1 + len(starts) * n // _MAX_STEPS], n)
        )
        pasts = {} if history is None else _last_runs(dynamic, history)
        width = np.empty_like(values)
        for index, origin in enumerate(origins):
            rows = np.flatnonzero(run == index)
            cases = _up_to(dynamic, pasts.get(origin.experiment), origin, values[rows])
            for j, (widths, own) in enumerate(zip(calibrated, _columns(cases), strict=False)):
                step, o = divmod(j, values.shape[1])
                width[rows[step], o] = widths.adaptive(own, step + 1, self.coverage)[-1]
        if hasattr(predicted, "to_numpy") and not hasattr(predicted, "index"):
            predicted = predicted.to_numpy()
        return self._around(predicted, width)

    def _calibrated(self, cases: Cases) -> list[Widths]:
        return [Widths.of(own, self.coverage) for own in _columns(cases)]

    def _around(self, predicted: Any, width: Floats) -> Interval:
        """Return the interval of some widths, within any bounds of the outputs."""
        values = np.reshape(np.asarray(predicted), width.shape)
        ends = np.array([values - width, values + width])
        ends = ends if self._view.model is None else self._view.model.limited(ends)
        lower, upper = (0 * predicted + end.reshape(np.shape(predicted)) for end in ends)
        return Interval(lower, predicted, upper)


def _columns(cases: Cases, rows: slice = slice(None)) -> list[Cases]:
    return [Cases(*own) for own in zip(*(part[rows].T for part in cases), strict=True)]


def _static_cases(predicted: Floats, Y: Floats | float) -> Cases:
    predicted = predicted.reshape(len(predicted), -1)
    return Cases(predicted, 0 * predicted, Y - predicted)


def _cases(model: Model, record: Record, horizon: int | None) -> Cases:
    """Return a record's predictions, with a column for each output."""
    predicted, Y = ahead(model, record, horizon), record.signals[:, model.schema.outputs]
    last = predicted
    if horizon:
        origins = np.maximum(np.arange(len(Y)) - horizon, record.for_rows(record.starts))
        last = _last_measured(model, record)[origins]
    known = judged(model, record, horizon, measured=False)[:, None]
    return Cases(
        predicted,
        predicted - last,
        np.where(known, Y - np.nan_to_num(predicted, nan=np.inf), np.nan),
    )


def _paths(model: Model, record: Record, starts: Ints, n: int) -> Cases:
    """Return forecasts from some rows, with a column for each step and output."""
    stops = np.minimum(starts + n, record.stops[record.run_of(starts)])
    inside = np.arange(n) < (stops - starts)[:, None]
    predicted, Y = np.full((2, len(starts), n, len(model.center)), np.nan)
    predicted[inside] = run_windows(model, record, starts, stops)
    Y[inside] = record.signals[rows_between(starts, stops)][:, model.schema.outputs]
    last = _last_measured(model, record)[starts - 1, None]
    parts = predicted, predicted - last, Y - np.nan_to_num(predicted, nan=np.inf)
    return Cases(*(part.reshape(len(starts), n * len(model.center)) for part in parts))


def _up_to(model: Model, past: Record | None, origin: Origin, predicted: Floats) -> Cases:
    """Return the forecasts from the last rows of a run, and then one from its end."""
    recent = origin.signals[:, model.schema.outputs]
    last = Record.of_run(recent).holding(np.arange(recent.shape[1])).signals[-1]
    new = Cases(
        *(part.reshape(1, -1) for part in (predicted, predicted - last, np.nan * predicted))
    )
    if past is None:
        return new
    past = past._replace(signals=past.signals[: len(past.signals) - origin.n_dropped])
    starts = np.flatnonzero(judged(model, past, 1, measured=False))[
        -(_MAX_STEPS // len(predicted)) :
    ]
    return Cases(
        *map(np.vstack, zip(_paths(model, past, starts, len(predicted)), new, strict=True))
    )


def _last_runs(model: Model, history: ArrayLike) -> dict[str, Record]:
    _, record, runs = model.read(history, "history")
    return {
        runs.clock_of(i).last[0]: record.alone(run)
        for i, run in enumerate(last_runs(runs).tolist())
    }


def _last_measured(model: Model, record: Record) -> Floats:
    return record.holding(model.schema.outputs).signals[:, model.schema.outputs]
