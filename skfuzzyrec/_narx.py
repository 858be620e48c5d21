"""Any regressor as a dynamic model."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, RegressorMixin, clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from ._base import NetworkRegressor, score_rows
from ._embedding import STRUCTURE, Lagged
from ._estimation.identification import Task, prepare
from ._estimation.one_step.samples import Progress
from ._jit import Floats
from ._model.forecasting import forecast
from ._model.model import Model
from ._model.networks.foreign import Foreign
from ._model.prediction import ahead, judged
from ._model.results import reported
from ._model.simulation import simulate
from ._neurofuzzy import SVRNeuroFuzzyRegressor
from ._records.fill import moments
from ._records.parsing import with_blank_signals
from ._records.record import Record
from ._records.tables import Table, read_target, read_weights
from ._scalers import are_linear, learn_scaling, steps_of
from ._sklearn import AUTO, REGRESSOR, Trainable, count_from, fitting, given, read_columns

_MAX_HISTORY = 10_000  # rows kept for predicting a continuing record many steps ahead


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
    warm_up_ : int
        The rows at the start of a run that its state is estimated from.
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
        weight = record.arranged(read_weights(sample_weight, table))
        task = prepare(self._schema_, record, Y, weight, self.horizon, given(self.n_candidates))
        self.outliers_ = np.flatnonzero(record.restored(task.spikes))
        self.n_incomplete_ = int(np.count_nonzero(~task.complete))
        with self._training() as progress:
            self.estimator_, model = self._identify(task, sample_weight is not None, progress)
            if model.schema.units is not None:
                extra = min((self.horizon or 1) - 1, _MAX_HISTORY)
                last = len(task.record.starts) - 1
                model = model._replace(history=model.history_of(task.record, last, extra))
        self._model_ = model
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
        outputs = record.restored(record.signals[:, self._schema_.outputs])
        Y = outputs if y is None else read_target(y, table)[0]
        ready = record.restored(judged(self._model_, record, self.horizon and 1, measured=False))
        rows, weight = ready & ~np.isnan(Y).any(axis=1), read_weights(sample_weight, table)
        return score_rows(Y, self._ahead(record), weight, rows)

    def simulate(self, X: ArrayLike, *, warm_up: int | None = None) -> Any:
        """Run the plant model free on a record's inputs, without the noise model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_columns)
            A record with the training record's columns. The outputs may be NaN or left out.
            A run without any in its warm-up starts from the end of the training record if
            it continues that, and otherwise at rest under its first inputs.
        warm_up : int, default=None
            The outputs are read in this many rows at the start of each run, and the result
            echoes them. By default it is `warm_up_`, or half of a run that is no longer.

        Returns
        -------
        ndarray, Series or DataFrame of shape (n_samples,) or (n_samples, n_outputs)
            Labelled if X is. NaN from where a run diverges, with a `DivergenceWarning`.
        """
        check_is_fitted(self)
        self._schema_.check_feedback()
        table, record = self._read(with_blank_signals(self._schema_, X))
        simulated = simulate(self._model_, record, warm_up)
        return reported(self._schema_, simulated, table.library, table.index)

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
        self._schema_.check_feedback()
        return forecast(self._model_, future, history)

    @property
    def warm_up_(self) -> int:
        """The rows at the start of a run that its state is estimated from."""
        return self._model_.warm_up

    def _identify(self, task: Task, weighted: bool, progress: Progress) -> tuple[Any, Model]:
        """Return the fitted estimator, and the model that it gives."""
        estimator = SVRNeuroFuzzyRegressor() if self.estimator is None else clone(self.estimator)
        *before, last = steps_of(estimator)
        if isinstance(last, NetworkRegressor):
            if last.random_state is None:
                last.set_params(random_state=self.random_state)
            if are_linear(before):
                scaling = partial(learn_scaling, before) if before else None
                return estimator, last._identify(task, scaling, progress)
            if task.horizon != 1:
                raise ValueError(
                    f"Training for horizon={self.horizon} cannot see through {before}: only "
                    "linear scalers may stand before the network. Drop the others, or pass "
                    "horizon=1."
                )
        return _fit_foreign(estimator, task, weighted)

    def _read(self, X: Any) -> tuple[Table, Record]:
        table = read_columns(self, X)
        return table, self._model_.read(table)[1]

    def _ahead(self, record: Record) -> Floats:
        schema = self._schema_
        if schema.units is None and self.horizon == 1:
            features = schema.lags.table(record.signals, record.starts)
            filled = self._model_.members[0].moments.fill(features)
            return record.restored(self.estimator_.predict(filled))
        schema.check_feedback()
        return reported(schema, record.restored(ahead(self._model_, record, self.horizon)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.required = False
        tags.regressor_tags.poor_score = True  # the checks' data have no dynamics
        return tags


def _fit_foreign(estimator: Any, task: Task, weighted: bool) -> tuple[Any, Model]:
    """Fit any regressor or pipeline one step ahead, on the complete rows."""
    X, Y, weight = (values[task.complete] for values in (task.table, task.Y, task.weight))
    last, prefix = estimator, ""
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    if not task.schema.flat and not get_tags(last).target_tags.multi_output:
        estimator = MultiOutputRegressor(estimator)
    options = {f"{prefix}sample_weight": weight} if weighted else {}
    estimator.fit(X, Y[:, 0] if task.schema.flat else Y, **options)
    known, n = moments(X, weight), X.shape[1]
    return estimator, task.model(
        Foreign(estimator, np.ones(n), np.zeros(n), known.deviation), None, known
    )
