"""Any regressor as a dynamic model."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, RegressorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ._base import NetworkRegressor, score_rows
from ._dynamics import DivergenceWarning, Dynamics
from ._embedding import STRUCTURE, Lagged
from ._jit import Floats
from ._narx_training import Lessons, fit_ours
from ._networks.noise import silence
from ._neurofuzzy import SVRNeuroFuzzyRegressor
from ._records.cleaning import bridge_inputs, find_spikes
from ._records.clock import Clock
from ._records.fill import moments
from ._records.layout import Record
from ._records.roles import affine_map
from ._records.tables import Table, labelled, read_target, read_weights
from ._sklearn import AUTO, REGRESSOR, Trainable, count_from, fitting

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
    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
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
        table, record, Y, self._flat_ = self._learn(X, y, **structure, copies=False)
        weight = record.arranged(read_weights(sample_weight, table))
        record, Y = self._in_target_units(record, Y)
        lessons = self._lessons(record, Y, weight)
        self.estimator_ = SVRNeuroFuzzyRegressor() if self.estimator is None else clone(self.estimator)
        with self._training() as progress:
            if isinstance(self.estimator_, NetworkRegressor):
                search = self.horizon, self.n_candidates, self.random_state
                self.estimator_ = fit_ours(self.estimator_, lessons, *search, progress)
            else:
                self._fit_foreign(lessons, weighted=sample_weight is not None)
        self._remember_end(lessons)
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
        return self._ahead(self._read(X)[1], self.horizon)

    def score(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> float:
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
        table, record, _ = self._read(X)
        outputs = record.restored(record.signals[:, self._layout_.outputs])
        Y = outputs if y is None else read_target(y, table)[0]
        ready = record.restored(record.depth >= self._layout_.lags.longest)
        rows, weight = ready & ~np.isnan(Y).any(axis=1), read_weights(sample_weight, table)
        return score_rows(Y, self._ahead(record, self.horizon), weight, rows)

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
        table, record, _ = self._read(X)
        layout, warm = self._layout_, record.warm_up(self._layout_.lags.longest)
        self._check_start(record)
        if np.isnan(record.signals[record.n_history :, layout.inputs]).any():
            message = "The inputs have missing samples; the simulation uses estimates of them."
            warnings.warn(message, UserWarning, stacklevel=2)
        simulated = self._recursive().ahead(record, None)
        echoed = record.signals[warm][:, layout.outputs]
        simulated[warm] = np.where(np.isnan(echoed), simulated[warm], echoed)
        return labelled(self._reported(record.restored(simulated)), self._output_labels, table.library, table.index)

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
        dynamics, layout = self._recursive(), self._layout_
        past, clock, library = Record(layout.history, np.zeros(1, np.int64)), layout.clock, layout.library
        if history is not None:
            table, record, clock = self._read(history)
            dynamics, library = dynamics.after(record), table.library
            past = past._replace(signals=dynamics.layout.history)
        n = len(past.signals)
        if n < layout.lags.longest:
            raise ValueError(f"The history ends in a run of {n} rows; the lags need {layout.lags.longest}.")
        signals, table = layout.read_future(future)
        record = Record(np.concatenate([past.signals, signals]), past.starts, n)
        predicted = dynamics.launcher(record, np.arange(n))(np.array([n]), np.array([n + len(signals)]))[1]
        if table is not None and table.library:
            library, index = table.library, table.index
        else:
            index = clock.following(len(signals)) if library == "pandas" else None
        return labelled(self._reported(predicted), self._output_labels, library, index)

    @property
    def _output_labels(self) -> list[Any]:
        return [self._layout_.labels[s] for s in self._layout_.outputs]

    @property
    def _dynamics(self) -> Dynamics:
        ours = isinstance(self.estimator_, NetworkRegressor)
        plant = self.estimator_._net_ if ours else self.estimator_
        noise = self.estimator_._noise_ if ours else silence(len(self._layout_.outputs))
        return Dynamics(self._layout_, plant, noise, self._moments_, self._y_range_, self._last_errors_)

    def _recursive(self) -> Dynamics:
        if self._units_ is None:
            raise ValueError(
                f"y is not the output column {self._output_labels} up to scale and offset, so "
                "predictions cannot be fed back: only horizon=1 is possible."
            )
        return self._dynamics

    def _in_target_units(self, record: Record, Y: Floats | None) -> tuple[Record, Floats]:
        """Find the map from the output columns to y, and apply it."""
        outputs = record.signals[:, self._layout_.outputs]
        if Y is None:
            Y, self._flat_ = outputs, outputs.shape[1] == 1
        maps = [affine_map(a, b) for a, b in zip(outputs.T, Y.T, strict=False)]
        self._units_ = None if None in maps or outputs.shape != Y.shape else np.array(maps).T
        if self.horizon != 1:
            self._recursive_check()
        return self._converted(record), Y

    def _recursive_check(self) -> None:
        if self._units_ is None:
            self._recursive()

    def _converted(self, record: Record) -> Record:
        if self._units_ is None or np.all(self._units_.T == (1, 0)):
            return record
        signals, outputs = record.signals.copy(), self._layout_.outputs
        fresh = signals[record.n_history :]
        fresh[:, outputs] = fresh[:, outputs] * self._units_[0] + self._units_[1]
        return record._replace(signals=signals)

    def _lessons(self, record: Record, Y: Floats, weight: Floats) -> Lessons:
        """Set aside what should not be learnt from."""
        layout, signals = self._layout_, np.where(weight[:, None] > 0, record.signals, np.nan)
        holes = np.flatnonzero(weight == 0)
        record = record._replace(signals=signals, starts=np.union1d(record.starts, np.setdiff1d([*holes, *holes + 1], len(Y))).astype(np.int64))
        spikes = find_spikes(layout, record)
        self.outliers_ = np.flatnonzero(record.restored(spikes.any(axis=1)))
        signals[:, layout.outputs] = np.where(spikes, np.nan, signals[:, layout.outputs])
        Y = np.where(spikes.any(axis=1)[:, None], np.nan, Y)
        if self.horizon != 1:
            record = record._replace(signals=bridge_inputs(layout, record))
        table = layout.lags.table(record.signals, record.starts)
        complete = ~(np.isnan(table).any(axis=1) | np.isnan(Y).any(axis=1))
        self.n_incomplete_ = int(np.count_nonzero(~complete))
        if not (complete & (weight > 0)).any():
            raise ValueError("Every row lacks its output or some of its history; nothing is left to fit.")
        self._moments_ = moments(table[complete], weight[complete])
        self._y_range_ = np.array([Y[complete].min(axis=0), Y[complete].max(axis=0)])
        self._last_errors_ = np.zeros((0, Y.shape[1]))
        blank = Dynamics(layout, None, silence(Y.shape[1]), self._moments_, self._y_range_, self._last_errors_)
        return Lessons(blank, record, table, Y[:, 0] if self._flat_ else Y, weight, complete, self._units_ is not None)

    def _fit_foreign(self, lessons: Lessons, weighted: bool) -> None:
        from sklearn.multioutput import MultiOutputRegressor

        rows, last, options = lessons.complete & (lessons.weight > 0), self.estimator_, {}
        prefix = ""
        while isinstance(last, Pipeline):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        if weighted:
            if not has_fit_parameter(last, "sample_weight"):
                raise TypeError(f"{type(last).__name__} does not take sample_weight.")
            options[f"{prefix}sample_weight"] = lessons.weight[rows]
        if lessons.y.ndim > 1 and not get_tags(last).target_tags.multi_output:
            self.estimator_ = MultiOutputRegressor(self.estimator_)
        self.estimator_.fit(lessons.table[rows], lessons.y[rows], **options)

    def _remember_end(self, lessons: Lessons) -> None:
        """Keep what a record that continues this one needs: its last samples and errors."""
        extra = min((self.horizon or 1) - 1, _MAX_HISTORY)
        if self._units_ is None:
            tail = lessons.record.signals[lessons.record.tail(self._layout_.lags.longest)]
            self._layout_ = self._layout_._replace(history=tail.copy())
            return
        after = self._dynamics.after(lessons.record, extra)
        self._layout_, self._last_errors_ = after.layout, after.last_errors

    def _read(self, X: Any) -> tuple[Table, Record, Clock]:
        table = self._table(X)
        record, clock = self._layout_.read(table)
        return table, self._converted(record), clock

    def _ahead(self, record: Record, horizon: int | None) -> Floats:
        if horizon is not None and not (isinstance(horizon, int | np.integer) and horizon > 0):
            raise ValueError(f"horizon must be a positive integer or None; got {horizon!r}.")
        if self._units_ is None and horizon == 1:
            features = self._moments_.fill(self._layout_.lags.table(record.signals, record.starts))
            return record.restored(self.estimator_.predict(features))
        return self._reported(record.restored(self._recursive().ahead(record, horizon)))

    def _check_start(self, record: Record) -> None:
        """Refuse a free run whose initial outputs are unknown."""
        lags, feedback = self._layout_.lags, self._dynamics.feedback
        runs = slice(1 if record.n_history else 0, None)
        firsts = (record.starts + lags.longest)[runs]
        firsts = firsts[firsts < record.stops[runs]]
        lost = np.isnan(record.signals[firsts[:, None] - feedback[:, 2], lags.signal[feedback[:, 0]]])
        if lost.any():
            row = firsts[lost.any(axis=1)][0] - lags.longest - record.n_history
            raise ValueError(
                f"A simulation starts from the measured outputs of a run's first {lags.longest} "
                f"rows, but the run that starts at row {row} has NaN there."
            )

    def _reported(self, predicted: Floats) -> Floats:
        """Warn of a divergence, and give the result y's shape."""
        lost = np.isnan(predicted).any(axis=1)
        if lost.any():
            message = f"The model diverged at step {lost.argmax()}; {lost.sum()} results are NaN."
            warnings.warn(message, DivergenceWarning, stacklevel=3)
        return predicted[:, 0] if self._flat_ else predicted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.required = False
        tags.regressor_tags.poor_score = True  # the checks' data have no dynamics
        return tags
