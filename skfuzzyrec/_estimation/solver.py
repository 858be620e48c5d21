"""The one solver: damped Newton steps (27) on a penalised prediction-error objective."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from .._jit import Floats
from .objective import Objective, Point

# Above this many parameters the Hessian and its factor take more than 400 MB.
MAX_PARAMETERS = 4000


def newton_steps(objective: Objective, max_iter: int, tol: float = 1e-3) -> Iterator[Point]:
    """Yield the starting point, then each better one until abs(dJ) / J < tol."""
    point = objective.at(objective.start)
    yield point
    damping, stalls, near = objective.first_damping, 0, False
    for _ in range(max_iter if np.isfinite(point.loss) else 0):
        hessian, descent = objective.quadratic(point, near)
        if not np.isfinite(hessian.trace()):
            return
        descent -= objective.penalty * point.offsets
        growth = 4.0
        for _ in range(12):
            trial, promised = _try_step(objective, point, hessian, descent, damping)
            if trial.loss < point.loss:
                break
            damping, growth = damping * growth, growth * 2
        else:
            return
        gain = point.loss - trial.loss
        agreement = min(gain / promised, 1.0) if promised > 0 else 0.0
        damping = max(damping * max(0.2, 1 - (2 * agreement - 1) ** 3), 1e-9)
        point = trial
        yield point
        near = gain < 0.02 * objective.n_scored
        # One short step may be the damping's doing, so it takes three in a row.
        stalls = stalls + 1 if gain < tol * objective.n_scored else 0
        if stalls >= (1 if objective.nearly_quadratic else 3):
            return


def minimize(objective: Objective, max_iter: int, tol: float = 1e-3) -> Point:
    """Return where `newton_steps` ends."""
    return deque(newton_steps(objective, max_iter, tol), maxlen=1)[0]


def check_size(n_parameters: int, remedy: str) -> None:
    """Refuse a problem whose Hessian would not fit in memory."""
    if n_parameters > MAX_PARAMETERS:
        raise ValueError(
            f"This model has {n_parameters} weights, too many for Newton's method, whose memory "
            f"grows with their square; the limit is {MAX_PARAMETERS}. {remedy}"
        )


def _try_step(
    objective: Objective, point: Point, hessian: Floats, descent: Floats, damping: float
) -> tuple[Point, float]:
    """Return where a damped step leads, and the fall in loss that it promised."""
    ridge = objective.penalty + damping
    step = solve(hessian, ridge, descent)
    if step is None:
        return point, 0.0
    wanted = point.offsets + step
    allowed = objective.constrain(wanted)
    held = allowed != wanted
    if held.any():  # let the other parameters make up for those held back
        step[held] = (allowed - point.offsets)[held]
        rest = descent[~held] - hessian[np.ix_(~held, held)] @ step[held]
        if len(rest):
            step[~held] = solve(hessian[np.ix_(~held, ~held)], ridge[~held], rest)
    promised = step @ (2 * descent - hessian @ step - objective.penalty * step)
    return objective.at(point.offsets + step), float(promised)


def _factor(hessian: Floats, ridge: Floats) -> Floats | None:
    matrix = hessian.copy()
    matrix.flat[:: len(matrix) + 1] = hessian.diagonal() * (1 + 1e-13) + ridge
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    return None if failed else factor


def solve(hessian: Floats, ridge: Floats, right: Floats) -> Floats | None:
    """Solve with `ridge` added to the diagonal; None unless that is positive definite."""
    factor = _factor(hessian, ridge)
    return None if factor is None else lapack.dpotrs(factor, right, lower=True)[0]
