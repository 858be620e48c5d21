"""How NARXRegressor trains: cleaning the record, then fitting for the horizon of use."""

import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags

from ._base import NetworkRegressor
from ._dynamics import Dynamics
from ._estimation.linear import fit_linear
from ._estimation.one_step.samples import Progress
from ._estimation.search.boundedness import Guard
from ._estimation.search.candidates import log_error
from ._estimation.search.data import Stretches
from ._estimation.search.horizon import fit_for_horizon
from ._jit import Bools, Floats
from ._model.noise import silence
from ._records.cleaning import bridge_inputs, find_spikes
from ._records.fill import complete_rows, moments
from ._records.layout import Layout, Record

_FEWEST_ROWS = 20  # to hold some out


class Lessons(NamedTuple):
    """A cleaned training record, in each of the forms that training uses."""

    dynamics: Dynamics  # without a plant yet
    record: Record
    table: Floats
    y: Floats
    weight: Floats
    complete: Bools
    spikes: Bools

    def stretches(self) -> Stretches:
        """Return the rows that a model can run through."""
        ready = self.record.depth >= self.dynamics.layout.lags.longest
        Y = self.y.reshape(len(self.y), -1)
        return Stretches.of(self.table, Y, self.weight, self.dynamics.feedback, ready)


def prepare(
    layout: Layout, record: Record, Y: Floats | None, weight: Floats, horizon: int | None
) -> Lessons:
    """Set aside rows of zero weight and sensor spikes, and tabulate the rest."""
    signals = np.where(weight[:, None] > 0, layout.in_target_units(record.signals), np.nan)
    edges = np.flatnonzero(np.diff(weight > 0)) + 1
    record = record._replace(signals=signals, starts=np.union1d(record.starts, edges))
    spikes: Bools = find_spikes(layout, record)
    signals[:, layout.outputs] = np.where(spikes, np.nan, signals[:, layout.outputs])
    Y = np.where(
        spikes.any(axis=1)[:, None], np.nan, signals[:, layout.outputs] if Y is None else Y
    )
    table = layout.lags.table(
        signals if horizon == 1 else bridge_inputs(layout, record), record.starts
    )
    complete = complete_rows(table, Y) & (weight > 0)
    if not complete.any():
        empty = [layout.labels[s] for s in np.flatnonzero(np.isnan(signals).all(axis=0))]
        cause = f"columns {empty} hold only NaN" if empty else "too many samples are missing"
        raise ValueError(f"Every row lacks its output or some of its history: {cause}.")
    known = moments(table[complete], weight[complete])
    dynamics = Dynamics(layout, None, silence(Y.shape[1]), known, np.zeros((0, Y.shape[1])))
    if horizon != 1:
        dynamics.recursive()
    return Lessons(
        dynamics, record, table, Y[:, 0] if layout.flat else Y, weight, complete, spikes.any(axis=1)
    )


def fit_foreign(estimator: Any, lessons: Lessons, weighted: bool) -> Any:
    """Return any regressor or pipeline, fitted one step ahead on the complete rows."""
    last, prefix, options = estimator, "", {}
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    if weighted:
        options[f"{prefix}sample_weight"] = lessons.weight[lessons.complete]
    if lessons.y.ndim > 1 and not get_tags(last).target_tags.multi_output:
        estimator = MultiOutputRegressor(estimator)
    return estimator.fit(lessons.table[lessons.complete], lessons.y[lessons.complete], **options)


def fit_ours(
    estimator: NetworkRegressor,
    lessons: Lessons,
    horizon: int | None,
    n_candidates: Any,
    random_state: Any,
    progress: Progress,
) -> NetworkRegressor:
    """Return the estimator, fitted for the horizon."""
    if estimator.random_state is None:
        estimator.set_params(random_state=random_state)
    estimator._validate_params()
    if horizon == 1 or not len(lessons.dynamics.feedback):
        return _fit_one_step(estimator, lessons, progress)
    blank = clone(estimator)
    samples = estimator._read_training(lessons.table, lessons.y, lessons.weight)
    linear = fit_linear(samples.X, samples.Y, samples.weight)
    propose = estimator._proposer(samples, linear, lessons.dynamics.feedback)
    if propose is None or linear.exact or len(samples.X) < _FEWEST_ROWS:
        return _fit_one_step(blank, lessons, progress)
    most = None if isinstance(n_candidates, str) else n_candidates
    rng = check_random_state(estimator.random_state)
    best = fit_for_horizon(lessons.stretches(), linear, horizon, propose, most, rng, progress)
    noisy = copy.copy(estimator)
    estimator._adopt(best, samples, linear, noisy=False)
    if horizon is None:
        return estimator
    # A few steps ahead, a noise model still counts, and the one-step fit has the best one.
    noisy._adopt(best, samples, linear, noisy=True)
    if not noisy._noise_.order:
        return estimator
    rivals = estimator, noisy, _fit_one_step(blank, lessons, progress)
    return min(rivals, key=lambda rival: _error(rival, lessons, horizon))


def _fit_one_step(
    estimator: NetworkRegressor, lessons: Lessons, progress: Progress
) -> NetworkRegressor:
    """Fit one step ahead; under a default penalty, raise it until the model stops running away."""
    samples = estimator._read_training(lessons.table, lessons.y, lessons.weight)
    blank = copy.copy(estimator)
    estimator._fit_one_step(samples, progress, chained=True)
    if (
        estimator._alpha is not None
        or lessons.dynamics.layout.units is None
        or not len(lessons.dynamics.feedback)
    ):
        return estimator
    guard = Guard(
        lessons.stretches().excerpt(5000), fit_linear(samples.X, samples.Y, samples.weight)
    )
    for alpha in 1e0, 1e1, 1e2, 1e4, 1e8:
        if guard.admits(estimator._net_):
            break
        estimator = copy.copy(blank).set_params(alpha=alpha)
        estimator._fit_one_step(samples, progress, chained=True)
    return estimator


def _error(estimator: NetworkRegressor, lessons: Lessons, horizon: int) -> float:
    """Return the log error at the horizon, on as much of the record as is quick to run."""
    n = max(2000, 10**7 // horizon)
    record = Record(lessons.record.signals[:n], lessons.record.starts[lessons.record.starts < n])
    dynamics = lessons.dynamics._replace(plant=estimator._net_, noise=estimator._noise_)
    rows = lessons.complete[:n]
    errors = (dynamics.ahead(record, horizon) - lessons.y[:n].reshape(len(rows), -1))[rows]
    return log_error(np.nan_to_num(lessons.weight[:n][rows] @ errors**2, nan=np.inf))
