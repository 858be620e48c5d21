"""Any regressor as a dynamic model."""

from functools import partial
from numbers import Integral
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, RegressorMixin, clone
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._base import NetworkRegressor, score_rows
from ._embedding import STRUCTURE, Lagged
from ._estimation.adaptation import Course, follow, follow_target
from ._estimation.task import Goal, Task
from ._foreign import Options, fit_foreign, for_rows, route
from ._jit import Floats
from ._model.forecasting import forecast
from ._model.model import Model
from ._model.networks.protocol import Change, changed_alike
from ._model.prediction import ahead, judged
from ._model.results import reported
from ._model.shortcuts import Shortcuts
from ._model.simulation import simulate
from ._neurofuzzy import SVRNeuroFuzzyRegressor
from ._records.parsing import with_blank_signals
from ._records.physics import Physics
from ._records.record import Record
from ._records.staircases import warn_of_held_outputs
from ._records.tables import Table, read_target, read_weights
from ._scalers import are_linear, learn_scaling, steps_of
from ._sklearn import (
    AUTO,
    REGRESSOR,
    Report,
    count_from,
    fitting,
    given,
    read_columns,
    serial_blas,
)

_USUAL_HISTORY = 50  # rows kept, so that a continuing record can be predicted this far ahead
# Kept beside the estimators, since compiled calls cannot be pickled or copied.
_SHORTCUTS: WeakKeyDictionary[Any, Shortcuts] = WeakKeyDictionary()


def _has_own_network(plant: Any) -> bool:
    return plant.estimator is None or isinstance(steps_of(plant.estimator)[-1], NetworkRegressor)


class NARXRegressor(MetaEstimatorMixin, RegressorMixin, Lagged):
    """A dynamic model of a plant: prediction, simulation and forecasting.

    With no settings it finds the inputs that matter, their dead times, and the lags or hidden
    states that the plant needs. Other libraries' regressors are fitted one step ahead and run
    recursively.

    Parameters
    ----------
    estimator : regressor, default=None
        The nonlinear map; `SVRNeuroFuzzyRegressor` if None. It is cloned.
    horizon : "auto", int or None, default="auto"
        How many steps ahead the model is trained for, and `predict` and `score` look. None is
        a free run. "auto" is one model for every use: a plant model that runs free, with a
        model of its disturbance. `predict` and `score` then look one step ahead.
    output : "auto", str, int or list of them, default="auto"
        The columns of X that hold the measured outputs, as in `NARXEmbedding`.
    output_lags : int, sequence of int, dict or "auto", default="auto"
        ``n`` means lags 1 to n, and a sequence gives exact lags.
    input_lags : int, sequence of int, dict or "auto", default="auto"
        ``n`` means lags `delay` to ``delay + n - 1`` of every other column, and a sequence
        gives exact lags. A dict gives either for the columns that it names. With "auto", an
        input that does not help gets none. Of over 64 lags in all, training beyond one step
        keeps only those that help.
    delay : int, dict or "auto", default="auto"
        The inputs' dead time in samples; 0 is direct feed-through.
    n_states : "auto" or int, default="auto"
        The hidden states, beside any `output_lags` that are given. "auto" is zero if those are
        given, at a finite `horizon`, and for other libraries' regressors.
    monotonic_cst : dict or array-like, default=None
        The sign of an input's steady-state gain, 1 or -1, by column. It holds for every output
        over the inputs' training range, or for those that a dict of signs by output names.
    bounds : dict, default=None
        An output's physical range ``(low, high)`` in y's units, by column; None for no bound.
    integrating : str, int or list of them, default=None
        The outputs that sum up their inputs' effect, as a level does a flow, and never settle.
    group : str or int, default=None
        The column that names separate experiments.
    time : "auto", str, int or None, default="auto"
        Where time comes from: a DataFrame's index, this column, or row position alone.
    clean : bool, default=True
        Whether spikes, fill values, frozen stretches and shutdowns are left out of training.
    n_candidates : "auto" or int, default="auto"
        How many nonlinear networks the search tries. Fewer are faster.
    max_networks : "auto" or int, default="auto"
        The most networks that the model may combine; "auto" is seven. One network runs fastest
        and is smooth, as an optimiser needs, but can be less accurate on a short record.
    n_jobs : int or None, default=None
        Threads for the search; -1 for all processors. The model does not depend on it.
    random_state : int, RandomState or None, default=None
        Seeds the search, unless the estimator has a `random_state` of its own.

    Attributes
    ----------
    estimator_ : regressor
        The fitted map, from the lags and then the hidden states, to the outputs and then the
        next hidden states. Of a model with several networks, it is the first.
    output_lags_, input_lags_ : dict
        The lags in use, by column label.
    delay_ : dict
        Each input's shortest lag, by column label.
    n_states_ : int
        The number of hidden states.
    n_networks_ : int
        The number of networks whose median is the model.
    warm_up_ : int
        The rows at the start of a run that its state is estimated from.
    outliers_ : ndarray of int
        The positions of the training rows in which a sample was set aside as a fault.
    n_incomplete_ : int
        The number of training rows that lacked their output or some of their history.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_narendra
    >>> train, test = make_narendra(500, random_state=0), make_narendra(500, random_state=1)
    >>> plant = NARXRegressor(random_state=0).fit(train.record, train.y)
    >>> plant.delay_
    {'x1': 1}
    >>> bool((plant.simulate(test.record) - test.y).std() < 0.1 * test.y.std())
    True
    """

    __metadata_request__fit = {"sample_weight": True}  # a weight of zero is a hole
    _course_ = Course()  # of `partial_fit`

    _parameter_constraints = {
        "estimator": [REGRESSOR, None],
        "horizon": [AUTO, count_from(1), None],
        "n_states": [AUTO, count_from(0)],
        "monotonic_cst": [dict, "array-like", None],
        "bounds": [dict, None],
        "integrating": [str, Integral, "array-like", None],
        "clean": ["boolean"],
        "n_jobs": [Integral, None],
        "n_candidates": [AUTO, count_from(1)],
        "max_networks": [AUTO, count_from(1)],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        horizon: int | str | None = "auto",
        output: Any = "auto",
        output_lags: Any = "auto",
        input_lags: Any = "auto",
        delay: Any = "auto",
        n_states: int | str = "auto",
        monotonic_cst: Any = None,
        bounds: Any = None,
        integrating: Any = None,
        group: Any = None,
        time: Any = "auto",
        clean: bool = True,
        n_candidates: int | str = "auto",
        max_networks: int | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.horizon = horizon
        self.output = output
        self.output_lags = output_lags
        self.input_lags = input_lags
        self.delay = delay
        self.n_states = n_states
        self.monotonic_cst = monotonic_cst
        self.bounds = bounds
        self.integrating = integrating
        self.group = group
        self.time = time
        self.clean = clean
        self.n_candidates = n_candidates
        self.max_networks = max_networks
        self.n_jobs = n_jobs
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Set parameters; ``estimator__`` ones also reach the default estimator."""
        if self.estimator is None and any(name.startswith("estimator__") for name in params):
            params.setdefault("estimator", SVRNeuroFuzzyRegressor())
        return super().set_params(**params)

    @fitting
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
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
        **params : dict
            Metadata for another library's `estimator`, if metadata routing is on. Any with a
            value for each row is cut to the rows that the estimator learns from.

        Returns
        -------
        self
        """
        structure = {name: getattr(self, name) for name in STRUCTURE}
        table, record, Y, request, runs = self._learn(X, y, **structure, copies=False)
        weight = read_weights(sample_weight, table)
        routed = route(self, {} if sample_weight is None else {"sample_weight": weight}, params)
        weight, places = record.arranged(weight), record.arranged(np.arange(len(weight)))
        known = self.monotonic_cst, self.bounds, self.integrating
        physics = Physics.of(self._schema_, record, *known)
        task = Task.of(self._schema_, request, record, Y, weight, self.clean, physics)
        if self.clean:
            warn_of_held_outputs(self._schema_, task.record.signals)
        cleaned, task = task.spread_over(record), task if self.horizon == 1 else task.bridged()
        self._keep_excerpt(cleaned)
        target = record.restored(record.signals[:, self._schema_.outputs]) if y is None else y
        with self._reporting(X, target) as report, serial_blas():
            options = partial(for_rows, routed, places[task.rows], len(places))
            self.estimator_, model = self._identify(task, report, options)
            if model.schema.units is not None:
                extra = max((self._steps or 1) - 1, _USUAL_HISTORY)
                model = model._replace(endings=model.endings_of(cleaned, runs, extra))
            self._model_, self._schema_ = model, model.schema
            self.outliers_ = np.sort(places[task.rows[task.faults]])
            n_holes = len(weight) - len(task.rows)
            self.n_incomplete_ = task.with_lags(model.schema.lags).count_incomplete() + n_holes
        return self

    @available_if(_has_own_network)
    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Follow a plant that drifts, or do `fit` if there is no model yet.

        Every 50 rows, each signal's gain and offset and then the output weights are refitted to
        the last few hundred, without their faults. A refit is kept only if it predicts clearly
        better. The structure stays as it is.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_columns)
            The plant's next rows. Those without times are taken to follow the last ones.
            `forecast` goes on from their end.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            As in `fit`. After that it is read only if the outputs are not in X.

        Returns
        -------
        self
        """
        if not hasattr(self, "_model_"):
            return self.fit(X, y)
        table, record, runs = self._model_.read(read_columns(self, X))
        with serial_blas():
            if self._schema_.units is None:
                Y = read_target(y, table, self._model_.members[0].predictor.n_outputs)[0]
                model = follow_target(self._model_, record, Y)
            else:
                model, self._course_ = follow(self._model_, record, runs, self._course_)
        change = tuple(own.members[0].predictor.net for own in (self._model_, model))
        steps_of(self.estimator_)[-1]._change_networks([change])
        self._model_ = model
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict every row `horizon` steps ahead.

        Each run's first `warm_up_` rows are its warm-up: they get a causal one-step estimate.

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
        ready = record.restored(judged(self._model_, record, self._steps and 1, measured=False))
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
        shortcuts, schema = self._shortcuts(), self._schema_
        if (result := shortcuts.simulate(X, warm_up)) is not None:
            return result
        table, record = self._read(with_blank_signals(schema, X))
        simulated = shortcuts.simulate_record(record, warm_up)
        simulated = simulate(self._model_, record, warm_up) if simulated is None else simulated
        return reported(schema, simulated, table.library, table.index)

    def forecast(self, future: ArrayLike | int = 1, *, history: ArrayLike | None = None) -> Any:
        """Continue a history, starting from its last errors as the noise model sees them.

        Parameters
        ----------
        future : int, array-like or DataFrame, default=1
            The inputs of the rows to forecast: just the input columns, or all the record's
            columns with the outputs ignored. Any times must follow the history's, and with
            the `group` column it may hold several experiments. A number of steps, for every
            experiment, will do where no future input is needed: for a time series, or within
            the dead time.
        history : array-like or DataFrame, default=None
            A record to continue; the training record if None.

        Returns
        -------
        ndarray, Series or DataFrame of shape (n_steps,) or (n_steps, n_outputs)
            Labelled if `future` or the history is.
        """
        result = self._shortcuts().forecast(future, history)
        return forecast(self._model_, future, history).outputs if result is None else result

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the router, which passes metadata of `fit` on to another library's estimator."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if not _has_own_network(self):
            router.add(
                estimator=self.estimator,
                method_mapping=MethodMapping().add(caller="fit", callee="fit"),
            )
        return router

    @property
    def warm_up_(self) -> int:
        """The rows at the start of a run that its state is estimated from."""
        return self._model_.warm_up

    @property
    def n_states_(self) -> int:
        """The number of hidden states."""
        return sum(member.predictor.n_hidden for member in self._model_.members)

    @property
    def n_networks_(self) -> int:
        """The number of networks whose median is the model."""
        return len(self._model_.members)

    @property
    def _steps(self) -> int | None:
        """How far ahead `predict` looks."""
        return 1 if isinstance(self.horizon, str) else self.horizon

    def _identify(self, task: Task, report: Report, options: Options) -> tuple[Any, Model]:
        """Return the fitted estimator, and the model that it gives."""
        estimator = SVRNeuroFuzzyRegressor() if self.estimator is None else clone(self.estimator)
        *before, last = steps_of(estimator)
        auto, n_threads = isinstance(self.horizon, str), effective_n_jobs(self.n_jobs or 1)
        n_states, n_candidates, max_networks = map(
            given, (self.n_states, self.n_candidates, self.max_networks)
        )
        goal = Goal(given(self.horizon), auto, n_states, n_candidates, max_networks, n_threads)
        if isinstance(last, NetworkRegressor):
            if last.random_state is None:
                last.set_params(random_state=self.random_state)
            if are_linear(before):
                scaling = partial(learn_scaling, before) if before else None
                return estimator, last._identify(task, goal, scaling, report.progress)
            if self._steps != 1:
                raise ValueError(
                    f"Training for horizon={self.horizon} cannot see through {before}: only "
                    "linear scalers may stand before the network. Drop the others, or pass "
                    "horizon=1."
                )
        asked = {
            f"n_states={goal.n_states}": goal.n_states,
            "monotonic_cst": task.physics.signs.any(),
            "integrating": len(task.physics.integrating),
        }
        if name := next(filter(asked.get, asked), None):
            raise ValueError(
                f"{name} needs one of this package's regressors, with nothing but linear scalers "
                "before it."
            )
        if self._steps != 1:
            task.schema.check_feedback()
        return fit_foreign(estimator, task, report, options)

    def _change_networks(self, changes: list[Change]) -> None:
        """Change each member's network, and the estimator's as the first's."""
        pairs = zip((member.predictor for member in self._model_.members), changes, strict=True)
        self._model_ = self._model_.with_predictors(
            own._replace(net=changed_alike(own.net, change)) for own, change in pairs
        )
        steps_of(self.estimator_)[-1]._change_networks(changes)

    def _shortcuts(self) -> Shortcuts:
        """Return those of the fitted model, which must be able to run free."""
        found = _SHORTCUTS.get(self)
        if found is None or found.model is not getattr(self, "_model_", None):
            check_is_fitted(self)
            self._schema_.check_feedback()
            found = _SHORTCUTS[self] = Shortcuts(self._model_)
        return found

    def _read(self, X: Any) -> tuple[Table, Record]:
        table = read_columns(self, X)
        return table, self._model_.read(table)[1]

    def _ahead(self, record: Record) -> Floats:
        schema = self._schema_
        if schema.units is None and self._steps == 1:
            features = schema.lags.table(record.signals, record.starts)
            filled = self._model_.members[0].moments.fill(features)
            return record.restored(self.estimator_.predict(filled))
        schema.check_feedback()
        n_warm = np.maximum(self._model_.ready(record) - record.firsts, 0).sum()
        if self._steps != 1 and 2 * n_warm > (n_rows := (record.stops - record.firsts).sum()):
            raise ValueError(
                f"{n_warm} of these {n_rows} rows are warm-up, which can only be predicted one "
                f"step ahead, and not at horizon={self.horizon}. Pass longer runs, or a DataFrame "
                "whose index continues the training record."
            )
        return reported(schema, record.restored(ahead(self._model_, record, self._steps)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.required = False
        tags.regressor_tags.poor_score = True  # the checks' data have no dynamics
        return tags
