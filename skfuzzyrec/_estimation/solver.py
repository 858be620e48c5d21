"""The one solver: the Levenberg-Marquardt method, which is Newton's step (27) with damping."""

from collections import deque
from collections.abc import Iterator
from enum import Enum

import numpy as np

from .._jit import Floats
from .matrices import JITTER, solve
from .objective import Objective, Point, Quadratic

TOLERANCE = 1e-3  # a relative gain below this is lost in the noise
MAX_PARAMETERS = 4000  # above this the Hessian and its factor take more than 400 MB
_MAX_RETRIES = 12  # by then the damping has grown 2**90 times
_LEAST_DAMPING = 1e-9  # above zero, so that multiplying can raise it again
_TEST_DAMPING = 1e-6  # just enough to fix a redundant direction
_FASTEST_EASING = 0.2  # the damping falls by at most this factor a step
_NEAR = 0.02  # a step that lowers the cost by less than this fraction is near the optimum
_STALLS = 3  # one short step may be the damping's doing


class Stop(Enum):
    """Why the solver ended."""

    CONVERGED = "the cost has settled"
    NO_DESCENT = "no step lowers the cost"
    DIVERGED = "the model or its gradient is not finite"
    MAX_ITER = "it has taken all its steps"


class LevenbergMarquardt:
    """Iterating yields the starting point, then each better one until abs(dJ) / J < tol.

    The damping follows Nielsen's rule: it falls as far as the step did what the quadratic
    model promised, and grows ever faster while steps fail.
    """

    def __init__(self, objective: Objective, max_iter: int, tol: float = TOLERANCE) -> None:
        self.objective, self.max_iter, self.tol = objective, max_iter, tol
        self.damping, self.n_steps = objective.first_damping, 0
        self.stop: Stop | None = None
        self.quadratic: Quadratic | None = None  # at the start of the last step

    def __iter__(self) -> Iterator[Point]:
        objective, stalls, near = self.objective, 0, False
        point = objective.at(objective.start)
        yield point
        while self.n_steps < self.max_iter:
            better = self._descend(point, near)
            if better is None:
                return
            gain, point = (point.loss - better.loss) / objective.n_scored, better
            self.n_steps += 1
            yield point
            near, stalls = gain < _NEAR, stalls + 1 if gain < self.tol else 0
            if stalls >= (1 if objective.nearly_quadratic else _STALLS):
                self.stop = Stop.CONVERGED
                return
        self.stop = Stop.MAX_ITER

    def _descend(self, point: Point, near: bool) -> Point | None:
        """Return a point of lower loss, or note why there is none."""
        quadratic = self.objective.quadratic(point, near) if point.loss < np.inf else None
        if quadratic is None or not np.isfinite(
            quadratic.hessian.trace() + quadratic.initial.sum()
        ):
            self.stop = Stop.DIVERGED
            return None
        self.quadratic, growth = quadratic, 4.0
        for _ in range(_MAX_RETRIES):
            trial, promised = _try_step(self.objective, point, quadratic, self.damping)
            if trial.loss < point.loss:
                agreement = min((point.loss - trial.loss) / promised, 1.0) if promised > 0 else 0.0
                easing = max(_FASTEST_EASING, 1 - (2 * agreement - 1) ** 3)
                self.damping = max(self.damping * easing, _LEAST_DAMPING)
                return trial
            self.damping, growth = self.damping * growth, growth * 2
        self.stop = Stop.NO_DESCENT
        return None


def minimize(objective: Objective, max_iter: int, tol: float = TOLERANCE) -> Point:
    """Return where the solver ends."""
    return deque(LevenbergMarquardt(objective, max_iter, tol), maxlen=1)[0]


def promised_gain(objective: Objective, point: Point) -> float:
    """Return the fall in loss that an undamped step promises: the statistic of a score test."""
    hessian, descent, _ = objective.quadratic(point)
    descent -= objective.penalty * point.offsets
    step = solve(hessian, objective.penalty + _TEST_DAMPING, descent)
    return 0.0 if step is None else float(step @ descent)


def check_size(n_parameters: int, remedy: str) -> None:
    """Refuse a problem whose Hessian would not fit in memory."""
    if n_parameters > MAX_PARAMETERS:
        raise ValueError(
            f"This model needs {n_parameters} weights, too many for Newton's method, whose memory "
            f"grows with their square; the limit is {MAX_PARAMETERS}. {remedy}"
        )


def _try_step(
    objective: Objective, point: Point, quadratic: Quadratic, damping: float
) -> tuple[Point, float]:
    """Return where a damped step leads, and the fall in loss that it promised."""
    hessian, descent = quadratic.hessian, quadratic.descent - objective.penalty * point.offsets
    initial, promised = point.initial, 0.0
    if initial:
        reply, removed = eliminate(quadratic.initial, damping)
        hessian, descent = hessian - removed[:-1, :-1], descent - removed[:-1, -1]
        promised = removed[-1, -1]
    step = _constrained_step(objective, point, hessian, descent, objective.penalty + damping)
    if step is None:
        return point, 0.0
    if initial:
        initial = initial._replace(offsets=initial.offsets + reply @ np.append(-step, 1))
    promised += float(step @ (2 * descent - hessian @ step - objective.penalty * step))
    return objective.at(point.offsets + step, initial), float(promised)


def eliminate(initial: Floats, damping: float) -> tuple[Floats, Floats]:
    """Return how each initial state answers a step, and the Schur complement's correction."""
    n = initial.shape[1]
    own, coupling = initial[:, :, :n] * (1 + JITTER * np.eye(n)), initial[:, :, n:]
    reply = np.asarray(np.linalg.solve(own + damping * np.eye(n), coupling), np.float64)
    width = coupling.shape[2]
    return reply, coupling.reshape(-1, width).T @ reply.reshape(-1, width)


def _constrained_step(
    objective: Objective, point: Point, hessian: Floats, descent: Floats, ridge: Floats
) -> Floats | None:
    """Return the step, with the free parameters making up for those that a bound holds back."""
    step = solve(hessian, ridge, descent)
    if step is None:
        return None
    wanted = point.offsets + step
    allowed = objective.constrain(wanted)
    held = allowed != wanted
    if held.any():
        step[held] = (allowed - point.offsets)[held]
        rest = descent[~held] - hessian[np.ix_(~held, held)] @ step[held]
        if len(rest):
            step[~held] = solve(hessian[np.ix_(~held, ~held)], ridge[~held], rest)
    return step
