"""Identifying a dynamic model from a training record, for the horizon of its use."""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Bools, Floats
from .._model.member import Member
from .._model.model import Model
from .._model.noise import Noise, silence
from .._model.prediction import ahead
from .._model.predictor import Predictor, Wiring
from .._records.cleaning import bridge_inputs, find_faults
from .._records.fill import Moments, complete_rows
from .._records.lags import Feedback
from .._records.record import Record
from .._records.schema import Schema
from .family import Family, Fit
from .linear import fit_linear
from .one_step.noise_order import NoiseShape, add_noise
from .one_step.samples import Progress, Samples
from .search.boundedness import Guard
from .search.candidates import Candidate, log_error
from .search.data import Stretches
from .search.horizon import fit_for_horizon
from .solver import minimize

_FEWEST_ROWS = 20  # to hold some out


class Task(NamedTuple):
    """A cleaned training record, and what is asked of its model."""

    schema: Schema
    record: Record
    table: Floats
    Y: Floats
    weight: Floats
    complete: Bools
    spikes: Bools
    horizon: int | None
    n_candidates: int | None

    @property
    def feedback(self) -> Feedback:
        """The features that are past outputs."""
        return self.schema.wired(self.schema.lags)

    def stretches(self) -> Stretches:
        """Return the rows that a model can run through."""
        ready = self.record.depth >= self.schema.lags.longest
        return Stretches.of(self.table, self.Y, self.weight, self.feedback, ready)

    def model(self, net: Any, noise: Noise | None, moments: Moments) -> Model:
        """Return the model of a map over the measured lags."""
        wiring = Wiring.of(self.Y.shape[1], self.feedback)
        predictor = Predictor.of(net, wiring, self.Y.shape[1], noise)
        return Model.of_lags(self.schema, Member(self.schema.lags, moments, predictor))


def prepare(
    layout: Schema,
    record: Record,
    Y: Floats | None,
    weight: Floats,
    horizon: int | None,
    n_candidates: int | None,
) -> Task:
    """Set aside rows of zero weight and sensor spikes, and tabulate the rest."""
    signals = np.where(weight[:, None] > 0, layout.in_target_units(record.signals), np.nan)
    edges = np.flatnonzero(np.diff(weight > 0)) + 1
    record = record._replace(signals=signals, starts=np.union1d(record.starts, edges))
    spikes: Bools = find_faults(signals, record.starts, layout.outputs)
    signals[spikes] = np.nan
    lost = spikes[:, layout.outputs].any(axis=1, keepdims=True)
    Y = np.where(lost, np.nan, signals[:, layout.outputs] if Y is None else Y)
    bridged = signals if horizon == 1 else bridge_inputs(signals, record.starts, layout.inputs)
    table = layout.lags.table(bridged, record.starts)
    complete = complete_rows(table, Y) & (weight > 0)
    if not complete.any():
        empty = [layout.labels[s] for s in np.flatnonzero(np.isnan(signals).all(axis=0))]
        cause = f"columns {empty} hold only NaN" if empty else "too many samples are missing"
        raise ValueError(f"Every row lacks its output or some of its history: {cause}.")
    if horizon != 1:
        layout.check_feedback()
    return Task(
        layout, record, table, Y, weight, complete, spikes.any(axis=1), horizon, n_candidates
    )


def identify(
    family: Family, task: Task, rng: np.random.RandomState, progress: Progress
) -> tuple[Model, Fit, Samples]:
    """Return the model, its network's fit, and the rows that that was fitted on."""
    samples = Samples.of(task.table, task.Y, task.weight)
    fit = _fit_for_horizon(family, task, samples, rng, progress)
    return task.model(fit.net, fit.noise, fit.moments), fit, samples


def _fit_for_horizon(
    family: Family, task: Task, samples: Samples, rng: np.random.RandomState, progress: Progress
) -> Fit:
    if task.horizon == 1 or not len(task.feedback.lag):
        return _fit_one_step(family, task, samples, progress)
    linear = fit_linear(samples.X, samples.Y, samples.weight)
    propose = family.proposer(samples, linear, task.feedback)
    if linear.exact or len(samples.X) < _FEWEST_ROWS:
        return _fit_one_step(family, task, samples, progress)
    best = fit_for_horizon(
        task.stretches(), linear, task.horizon, propose, task.n_candidates, rng, progress
    )
    shape = family.noise_shape
    noise = _fit_noise(best, samples, shape._replace(order=shape.order or 0))
    plain = Fit(best.net, noise, linear.moments, family.describe(best, samples))
    if task.horizon is None:
        return plain
    # A few steps ahead, a noise model still counts, and the one-step fit has the best one.
    noisy = plain._replace(noise=_fit_noise(best, samples, shape))
    if not noisy.noise.order:
        return plain
    rivals = plain, noisy, _fit_one_step(family, task, samples, progress)
    return min(rivals, key=lambda rival: _error(rival, task))


def _fit_noise(candidate: Candidate, samples: Samples, shape: NoiseShape) -> Noise:
    frozen = samples.excerpt(40_000).objective(candidate.net, candidate.prior, 0)
    objective = add_noise(frozen, frozen.at(frozen.start), shape)
    return minimize(objective, 50).noise if objective.noise.order else silence(samples.Y.shape[1])


def _fit_one_step(family: Family, task: Task, samples: Samples, progress: Progress) -> Fit:
    """Fit one step ahead; under a default penalty, raise it until the model stops running away."""
    fit = family.fit_one_step(samples, progress, chained=True)
    if family.alpha is not None or not len(task.feedback.lag):
        return fit
    guard = Guard(task.stretches().excerpt(5000), fit_linear(samples.X, samples.Y, samples.weight))
    for alpha in 1e0, 1e1, 1e2, 1e4, 1e8:
        if guard.admits(fit.net):
            break
        fit = family.with_alpha(alpha).fit_one_step(samples, progress, chained=True)
    return fit


def _error(fit: Fit, task: Task) -> float:
    """Return the log error at the horizon, on as much of the record as is quick to run."""
    n = max(2000, 10**7 // (task.horizon or 1))
    record = Record(task.record.signals[:n], task.record.starts[task.record.starts < n])
    rows = task.complete[:n]
    errors = (
        ahead(task.model(fit.net, fit.noise, fit.moments), record, task.horizon) - task.Y[:n]
    )[rows]
    return log_error(np.nan_to_num(task.weight[:n][rows] @ errors**2, nan=np.inf))
