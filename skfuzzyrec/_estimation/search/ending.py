"""The end of a search: which candidates are admitted, and which of them make the model."""

import numpy as np

from .candidates import Candidate, log_error
from .judge import Judge
from .stress import MARGIN

# On a short run an unstable mode can fit by luck. So a linear model that goes this many ranges
# away under stress must be clearly the best, as it is where the plant is unstable.
_RUNAWAY = 100.0
_RIVALS = 9  # near the best, among which some are typical


def best_linear(pool: list[Candidate], judge: Judge) -> Candidate:
    """Return the best linear candidate."""
    linear = sorted((own for own in pool if not own.recipe.shape), key=judge.merit)
    bounded = [own for own in linear if own.score.reach < _RUNAWAY]
    return bounded[0] if bounded and judge.is_near(bounded[0], linear[0]) else linear[0]


def ranked(pool: list[Candidate], judge: Judge) -> list[Candidate]:
    """Return the best of each lineage that stays bounded under stress, the best first."""
    limit = MARGIN * max(best_linear(pool, judge).score.reach, 1)
    best: dict[int, Candidate] = {}
    for candidate in sorted((own for own in pool if own.score.reach <= limit), key=judge.merit):
        best.setdefault(candidate.lineage, candidate)
    return list(best.values())


def choose(pool: list[Candidate], judge: Judge, most: int) -> list[Candidate]:
    """Return an odd number of the candidates that the record cannot tell from the best."""
    ranking = ranked(pool, judge)
    # Under slow noise the best of many networks can win a free run by luck alone.
    if not ranking[0].recipe.shape or judge.is_alike(ranking[0], best_linear(pool, judge)):
        ranking = [own for own in ranking if not own.recipe.shape]
    best, *others = ranking
    # None may reach back to an earlier dead time than the best does, or linger where it settles.
    others = [own for own in others if own.score.lingers <= best.score.lingers]
    others = [own for own in others if own.recipe.taps in (0, best.recipe.taps)]
    near = [best, *(own for own in others if judge.is_near(own, best))][:_RIVALS]
    # Where the record had nothing to say, the most typical of them are the safest.
    runs = np.array([own.score.stressed for own in near])
    distances = [log_error(np.mean(own**2, axis=0)) for own in runs - np.median(runs, axis=0)]
    n_chosen = min(most, len(near) - 1 + len(near) % 2)
    return [near[i] for i in np.sort(np.argsort(distances)[:n_chosen])] if len(near) > 2 else [best]
