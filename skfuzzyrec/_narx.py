"""Any regressor as a dynamic model."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from ._base import NetworkRegressor, score_rows
from ._dynamics import Dynamics
from ._embedding import STRUCTURE, Lagged
from ._jit import Floats
from ._narx_training import fit_foreign, fit_ours, prepare
from ._neurofuzzy import SVRNeuroFuzzyRegressor
from ._records.layout import Record
from ._records.tables import Table, read_target, read_weights
from ._scalers import fold, steps_of
from ._sklearn import AUTO, REGRESSOR, Trainable, count_from, fitting, read_columns

_MAX_HISTORY = 10_000


class NARXRegressor(MetaEstimatorMixin, RegressorMixin, Trainable, Lagged):
    """A regressor as a dynamic model: k-step prediction, simulation and forecasting.

    This package's two regressors are trained for the `horizon` that they will be used at.
    Any other regressor or pipeline is fitted one step ahead and run recursively.

    Parameters
    ----------
    estimator : regressor, default=None
        The model of one step; `SVRNeuroFuzzyRegressor` if None. It is cloned.
    horizon : int or None, default=1
        How many steps ahead `predict` and `score` look. None is a free run.
    output : "auto", str, int or list of them, default="auto"
        The columns of X that hold the measured outputs, as in `NARXEmbedding`.
    output_lags : int, sequence of int, dict or "auto", default=2
        ``n`` means lags 1 to n, and a sequence gives exact lags.
    input_lags : int, sequence of int, dict or "auto", default=2
        ``n`` means lags `delay` to ``delay + n - 1`` of every other column, and a sequence
        gives exact lags. A dict gives either for the columns that it names.
    delay : int, dict or "auto", default=1
        The inputs' dead time in samples; 0 is direct feed-through.
    group : str or int, default=None
        The column that names separate experiments.
    time : "auto", str, int or None, default="auto"
        Where time comes from: a DataFrame's index, this column, or row position alone.
    n_candidates : "auto" or int, default="auto"
        How many networks are tried for a horizon beyond one step. Fewer are faster.
    random_state : int, RandomState or None, default=None
        Seeds that search, unless the estimator has a `random_state` of its own.

    Attributes
    ----------
    estimator_ : regressor
        The fitted model of one step.
    output_lags_, input_lags_ : dict
        The lags in use, by column label.
    delay_ : dict
        Each input's shortest lag, by column label.
    outliers_ : ndarray of int
        The positions of the training rows whose output was set aside as a sensor spike.
    n_incomplete_ : int
        The number of training rows that lacked their output or some of their history.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_narendra
    >>> train, test = make_narendra(500, random_state=0), make_narendra(500, random_state=1)
    >>> plant = NARXRegressor(output_lags=3, horizon=None, random_state=0)
    >>> plant.fit(train.record, train.y).score(test.record, test.y) > 0.99
    True
    >>> plant.simulate(test.record).shape
    (500,)
    """

    _parameter_constraints = {
        "estimator": [REGRESSOR, None],
        "horizon": [count_from(1), None],
        "n_candidates": [AUTO, count_from(1)],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        horizon: int | None = 1,
        output: Any = "auto",
        output_lags: Any = 2,
        input_lags: Any = 2,
        delay: Any = 1,
        group: Any = None,
        time: Any = "auto",
        n_candidates: int | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.horizon = horizon
        self.output = output
        self.output_lags = output_lags
        self.input_lags = input_lags
        self.delay = delay
        self.group = group
        self.time = time
        self.n_candidates = n_candidates
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Set parameters; ``estimator__`` ones also reach the default estimator."""
        if self.estimator is None and any(name.startswith("estimator__") for name in params):
            params.setdefault("estimator", SVRNeuroFuzzyRegressor())
        return super().set_params(**params)

    @fitting
    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the plant from a record.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_columns)
            The record, in time order, with the measured outputs among its columns.
            NaN marks a missing sample.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The outputs again, in the units that results are wanted in. It may be left out
            if `output` names them or X has one column.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's relative importance. A row of weight zero counts as a hole.

        Returns
        -------
        self
        """
        structure = {name: getattr(self, name) for name in STRUCTURE}
        table, record, Y = self._learn(X, y, **structure, copies=False)
        lessons = prepare(
            self._layout_,
            record,
            Y,
            record.arranged(read_weights(sample_weight, table)),
            self.horizon,
        )
        self.outliers_ = np.flatnonzero(record.restored(lessons.spikes))
        self.n_incomplete_ = int(np.count_nonzero(~lessons.complete))
        estimator = SVRNeuroFuzzyRegressor() if self.estimator is None else clone(self.estimator)
        with self._training() as progress:
            if isinstance(estimator, NetworkRegressor):
                search = self.horizon, self.n_candidates, self.random_state
                self.estimator_ = fit_ours(estimator, lessons, *search, progress)
            else:
                self.estimator_ = fit_foreign(
                    estimator, lessons, weighted=sample_weight is not None
                )
            self._moments_, self._last_errors_ = lessons.dynamics[3:]
            if self._layout_.units is not None:  # keep what a record that continues this one needs
                after = self._dynamics.after(
                    lessons.record, min((self.horizon or 1) - 1, _MAX_HISTORY)
                )
                self._layout_, self._last_errors_ = after.layout, after.last_errors
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict every row `horizon` steps ahead.

        Each run's first max-lag rows are its warm-up: they get a causal one-step estimate.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_columns)
            A record with the training record's columns.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            NaN from where a run diverges, with a `DivergenceWarning`.
        """
        return self._ahead(self._read(X)[1])

    def score(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return R2 of `predict`, leaving out warm-up rows and missing outputs.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_columns)
            A record with the training record's columns.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The outputs; those in X if None.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's importance.

        Returns
        -------
        float
            Minus infinity if a run diverges.
        """
        table, record = self._read(X)
        outputs = record.restored(record.signals[:, self._layout_.outputs])
        Y = outputs if y is None else read_target(y, table)[0]
        ready = record.restored(self._dynamics.judged(record, self.horizon and 1, measured=False))
        rows, weight = ready & ~np.isnan(Y).any(axis=1), read_weights(sample_weight, table)
        return score_rows(Y, self._ahead(record), weight, rows)

    def simulate(self, X: ArrayLike) -> Any:
        """Run the plant model free on a record's inputs, without the noise model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_columns)
            A record with the training record's columns. The outputs are read only in each
            run's first max-lag rows, which the result echoes; later ones may be NaN.

        Returns
        -------
        ndarray, Series or DataFrame of shape (n_samples,) or (n_samples, n_outputs)
            Labelled if X is. NaN from where a run diverges, with a `DivergenceWarning`.
        """
        table, record = self._read(X)
        layout, warm = self._layout_, record.warm_up(self._layout_.lags.longest)
        dynamics = self._dynamics.recursive()
        self._check_start(record)
        if np.isnan(record.signals[record.n_history :, layout.inputs]).any():
            message = "The inputs have missing samples; the simulation uses estimates of them."
            warnings.warn(message, UserWarning, stacklevel=2)
        simulated = dynamics.ahead(record, None)
        echoed = record.signals[warm][:, layout.outputs]
        simulated[warm] = np.where(np.isnan(echoed), simulated[warm], echoed)
        return dynamics.labelled(record.restored(simulated), table.library, table.index)

    def forecast(self, future: ArrayLike | int = 1, *, history: ArrayLike | None = None) -> Any:
        """Continue a history, starting from its last errors as the noise model sees them.

        Parameters
        ----------
        future : int, array-like or DataFrame, default=1
            The inputs of the rows to forecast: just the input columns, or all the record's
            columns with the outputs ignored. A number of steps will do where no future
            input is needed: for a time series, or within the dead time.
        history : array-like or DataFrame, default=None
            A record to continue; the training record if None.

        Returns
        -------
        ndarray, Series or DataFrame of shape (n_steps,) or (n_steps, n_outputs)
            Labelled if `future` or the history is.
        """
        check_is_fitted(self)
        return self._dynamics.recursive().forecast(future, history)

    @property
    def _dynamics(self) -> Dynamics:
        n, n_outputs = len(self._layout_.lags.lag), len(self._layout_.outputs)
        plant, noise, _ = fold(steps_of(self.estimator_), np.ones(n), np.zeros(n), n_outputs)
        return Dynamics(self._layout_, plant, noise, self._moments_, self._last_errors_)

    def _read(self, X: Any) -> tuple[Table, Record]:
        table = read_columns(self, X)
        return table, self._layout_.read_outputs(table)[0]

    def _ahead(self, record: Record) -> Floats:
        if self._layout_.units is None and self.horizon == 1:
            features = self._layout_.lags.table(record.signals, record.starts)
            return record.restored(self.estimator_.predict(self._moments_.fill(features)))
        dynamics = self._dynamics.recursive()
        return dynamics.reported(record.restored(dynamics.ahead(record, self.horizon)))

    def _check_start(self, record: Record) -> None:
        """Refuse a free run whose initial outputs are unknown."""
        lags, feedback = self._layout_.lags, self._dynamics.feedback
        runs = slice(1 if record.n_history else 0, None)
        firsts = (record.starts + lags.longest)[runs]
        firsts = firsts[firsts < record.stops[runs]]
        lost = np.isnan(
            record.signals[firsts[:, None] - feedback[:, 2], lags.signal[feedback[:, 0]]]
        )
        if lost.any():
            row = firsts[lost.any(axis=1)][0] - lags.longest - record.n_history
            raise ValueError(
                f"A simulation starts from the measured outputs of a run's first {lags.longest} "
                f"rows, but the run that starts at row {row} has NaN there."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.required = False
        tags.regressor_tags.poor_score = True  # the checks' data have no dynamics
        return tags
