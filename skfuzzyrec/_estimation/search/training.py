"""Training a candidate: Newton steps, with its noise model and its penalties refitted between."""

import numpy as np
from scipy import ndimage

from ..._jit import Floats
from ..objective import Objective
from ..relevance import reweighed
from ..solver import LevenbergMarquardt, Stop
from ..whitening import Whitening, fit_whitening
from .candidates import Candidate, finite
from .data import Criterion

_ROUND = 5  # Newton steps between refits of the noise model and the penalties
_HEAD_START = 10  # steps before the first penalties: until then the errors are misfit, not noise
_SETTLED = 0.002  # a round that lowers the log error by less is the last
_NEARBY = 15  # measurements, whose errors show the local noise level
# Multiple shooting: each window is about five times the last, which is near enough to converge.
_WINDOWS, _WINDOW_STEPS, _WINDOW_ROWS = (1, 8, 40, 200), 8, 4000
_NOISE_WINDOW = 40  # over shorter windows noise hides the nonlinearity, so the penalty eases


def criterion_of(candidate: Candidate, horizon: int | None) -> Criterion:
    """Return the errors that a candidate is trained on."""
    if candidate.recipe.one_step:
        return candidate.data.measured()
    return candidate.data.ahead(horizon) if horizon else candidate.data.windows(None)


def objective_of(candidate: Candidate, criterion: Criterion) -> Objective:
    """Return a candidate's objective, with the noise model that its errors now show."""
    recipe, whitening, weight = candidate.recipe, Whitening(), criterion.weight
    if recipe.colour or recipe.robust:
        errors = finite(criterion.target - candidate.predict(criterion.segments))
        if not recipe.one_step:
            whitening = fit_whitening(errors, weight, criterion.segments.segment, recipe.colour)
        if recipe.robust:
            weight = _robust_weights(whitening.apply(errors), weight)
    return candidate.objective(criterion._replace(weight=weight), whitening=whitening)


def _robust_weights(errors: Floats, weight: Floats) -> Floats:
    """Return weights that fall where errors are larger than usual, as at a fault or an upset."""
    weight = weight.copy()
    for own, error in zip(weight.T, errors.T, strict=True):
        if len(rows := np.flatnonzero(own)):
            squares = error[rows] ** 2
            nearby = ndimage.uniform_filter1d(squares, _NEARBY, mode="mirror")
            local = (
                squares + 3 * np.abs(nearby)
            ) / 4  # a lone spike loses more than its neighbours
            factors = 1 / np.maximum(local / (2 * np.median(local) + 1e-300), 1)
            own[rows] *= factors / factors.mean()
    return weight


def train(
    candidate: Candidate, horizon: int | None, n_steps: int, tol: float = _SETTLED
) -> Candidate:
    """Return the candidate after so many more steps, or after a round that gains under `tol`."""
    criterion = criterion_of(candidate, horizon)
    head_start = _HEAD_START * (not candidate.is_trained)
    for n_done in range(0, n_steps, _ROUND):
        objective = objective_of(candidate, criterion)
        solver = LevenbergMarquardt(objective, min(_ROUND, n_steps - n_done), tol=0)
        candidate, gain, errors = _descend(candidate, criterion, solver)
        is_settled = solver.stop is Stop.DIVERGED or (gain <= tol and n_done > 0)
        if solver.quadratic and n_done + _ROUND >= head_start:
            redundancy = _redundancy(errors, criterion.weight) * candidate.recipe.caution
            start = reweighed(
                candidate.trained, solver.quadratic, objective.counts.sum(), redundancy
            )
            candidate = candidate._replace(start=start)
        if is_settled:
            break
    return _centered(candidate, criterion)._replace(is_trained=True, is_settled=is_settled)


def _centered(candidate: Candidate, criterion: Criterion) -> Candidate:
    """Return a candidate whose errors average zero, unless it reads its own outputs.

    A model of slow noise can take up any offset, and so leaves the outputs' level to chance.
    """
    predictor = candidate.predictor
    if not candidate.recipe.colour or predictor.n_plant > predictor.n_hidden:
        return candidate
    errors = finite(criterion.target - candidate.predict(criterion.segments))
    frame, weight = predictor.net.frame, criterion.weight
    offsets = (weight * errors).sum(axis=0) / (weight.sum(axis=0) + 1e-300)
    center = frame.y_center + np.pad(offsets, (0, predictor.n_hidden))
    return candidate.with_net(predictor.net._replace(frame=frame._replace(y_center=center)))


def shoot(candidate: Candidate, horizon: int | None) -> Candidate:
    """Multiple shooting: bring a new NARX model near its goal on ever longer windows."""
    data = candidate.data
    longest = min(horizon or np.inf, (data.stops - data.starts).max())
    # Windows shorter than the gaps between measurements would learn the interpolation.
    gap = len(data.Y) // np.count_nonzero(data.scored)
    for length in (n for n in _WINDOWS if n >= gap and (n == 1 or 3 * n < longest)):
        criterion = data.windows(length).thinned(_WINDOW_ROWS)
        alpha = candidate.start.alpha * min(1.0, np.sqrt(length / _NOISE_WINDOW))
        solver = LevenbergMarquardt(candidate.objective(criterion, alpha=alpha), _WINDOW_STEPS)
        candidate = _descend(candidate, criterion, solver)[0]._replace(damping=None)
    return candidate


def _descend(
    candidate: Candidate, criterion: Criterion, solver: LevenbergMarquardt
) -> tuple[Candidate, float, Floats]:
    """Run a solver. Also returns the fall in its loss for each value, and the errors left."""
    objective, losses, first = solver.objective, candidate.losses, np.inf
    for point in solver:
        first = first if solver.n_steps else point.loss
        losses += (0.5 * float(criterion.variance(point.predicted).mean()),) * (solver.n_steps > 0)
    work = candidate.work + (solver.n_steps + 1) * candidate.step_cost(len(criterion.target))
    damping = solver.damping if solver.stop is Stop.MAX_ITER else None
    candidate = candidate.at(point)._replace(losses=losses, work=work, damping=damping)
    gain = (first - point.loss) / objective.counts.sum() if first < np.inf else 0.0
    return candidate, gain, objective.whitening.apply(finite(criterion.target - point.predicted))


def _redundancy(errors: Floats, weight: Floats) -> float:
    """Return how many successive errors are worth one independent error."""
    errors = errors[weight.any(axis=1)] * (weight[weight.any(axis=1)] > 0)
    products, squares = (errors[1:] * errors[:-1]).sum(axis=0), (errors**2).sum(axis=0)
    memory = float(np.clip(np.mean(products / (squares + 1e-300)), 0, 1 - 1 / len(errors)))
    return (1 + memory) / (1 - memory)
