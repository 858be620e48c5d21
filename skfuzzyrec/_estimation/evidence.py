"""Setting the penalty's strength by the marginal likelihood of the linearised model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats
from .matrices import eigenpairs, solve
from .objective import Objective, Point
from .solver import LevenbergMarquardt

_STRENGTHS = np.logspace(-7, 6, 53)[:, None]  # from no penalty to a linear model, finely
# A fit that nearly interpolates says nothing about the noise, so each round may lower
# the noise estimate only to this fraction.
_LEAST_KEPT = 0.02
_SETTLED = 5e-3  # a change in the log variance that no further round is worth


class Evidence(NamedTuple):
    """The best penalty for an objective."""

    objective: Objective  # with that penalty
    offsets: Floats  # the linearised model's optimum under it
    score: float  # minus twice the log evidence, up to a constant of the data


def weigh(objective: Objective, alpha: float | None = None) -> Evidence:
    """Find the most probable penalty at an objective's start, or assess the one given."""
    point = objective.at(objective.start)
    hessian, descent, _ = objective.quadratic(point)
    offsets, shrunk, free = point.offsets, objective.shrunk > 0, objective.shrunk == 0
    # The linearised problem, posed from the prior mean, with the free weights eliminated.
    right = descent + hessian @ offsets
    n = objective.n_scored * len(point.variance)
    squares = objective.n_scored * np.sum(1 - objective.floor / point.variance)
    squares += float(offsets @ (right + descent))
    coupling = np.column_stack([hessian[free][:, shrunk], right[free]])
    eliminated: Any = coupling
    if free.any():
        eliminated = solve(hessian[free][:, free], objective.penalty[free] + 1e-9, coupling)
    reduction = coupling.T @ eliminated
    values, vectors = eigenpairs(hessian[shrunk][:, shrunk] - reduction[:-1, :-1])
    values, loads = np.maximum(values, 0), (right[shrunk] - reduction[:-1, -1]) @ vectors

    strengths = _STRENGTHS if alpha is None else np.array([[max(alpha, 1e-7)]])
    weights = loads / (values + strengths)
    left = np.maximum(squares - reduction[-1, -1] - weights @ loads, 1e-12 * n)
    n_left = max(n - free.sum(), 1)
    scores = n_left * np.log(left) + np.log1p(values / strengths).sum(axis=1)
    best = scores.argmin()
    optimum = np.empty(len(offsets))
    optimum[shrunk] = vectors @ weights[best]
    optimum[free] = eliminated[:, -1] - eliminated[:, :-1] @ optimum[shrunk]
    changes: dict[str, Any] = {"alpha": alpha}
    if alpha is None:
        floor = strengths[best, 0] * (weights[best] @ weights[best]) / n * point.variance
        changes = {"alpha": strengths[best, 0] * n / left[best], "floor": floor}
    score = scores[best] + n_left * np.log(point.variance).mean()
    return Evidence(objective.resumed(point, **changes), optimum, score)


def tuning_steps(
    objective: Objective, alpha: float | None, rounds: int, n_steps: int, caution: float = 1.0
) -> Iterator[tuple[Objective, Point]]:
    """Yield Newton steps, in rounds that each re-weigh the penalty unless `alpha` fixes it."""
    before = np.inf
    objective = replace(objective, floor=_LEAST_KEPT * objective.at(objective.start).variance)
    for remaining in reversed(range(rounds)):
        for point in LevenbergMarquardt(objective, n_steps):
            yield objective, point
        now = np.log(point.variance - objective.floor + 1e-300).mean()
        if abs(now - before) < _SETTLED or not remaining:
            return
        objective, before = objective.resumed(point), now
        if alpha is None:
            objective = weigh(objective).objective
            objective.alpha *= caution
        objective.floor = np.maximum(
            objective.floor * (alpha is None), _LEAST_KEPT * point.variance
        )
