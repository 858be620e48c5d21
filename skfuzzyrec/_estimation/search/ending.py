"""The end of a search: which candidates are admitted, and which of them make the model."""

import numpy as np

from .candidates import Candidate, log_error
from .judge import Judge
from .stress import MARGIN

# On a short run an unstable mode can fit by luck. So a linear model that goes this many ranges
# away under stress must be clearly the best, as it is where the plant is unstable.
_RUNAWAY = 100.0
_UNLIKELY = 0.05  # a candidate that is less plausible than this, beside the best, has no vote
_AFFORDABLE = 0.1  # of the held-out mean square error: so far may a model be from the consensus


def best_linear(pool: list[Candidate], judge: Judge) -> Candidate:
    """Return the best linear candidate."""
    linear = sorted((own for own in pool if not own.recipe.shape), key=judge.merit)
    bounded = [own for own in linear if own.score.reach < _RUNAWAY]
    return next((own for own in bounded if _has_vote(own, linear[0], judge)), linear[0])


def ranked(pool: list[Candidate], judge: Judge) -> list[Candidate]:
    """Return the best of each lineage that stays bounded under stress, the best first."""
    limit = MARGIN * max(best_linear(pool, judge).score.reach, 1)
    best: dict[int, Candidate] = {}
    for candidate in sorted((own for own in pool if own.score.reach <= limit), key=judge.merit):
        best.setdefault(candidate.lineage, candidate)
    return list(best.values())


def choose(pool: list[Candidate], judge: Judge, most: int) -> list[Candidate]:
    """Return the fewest candidates whose median does what the plausible ones agree on.

    The best of many candidates owes some of its rank to luck. Their consensus under stress does
    not, and it is the safest guess wherever the record had nothing to say.
    """
    voters = _voters(pool, judge)
    runs = np.array([own.score.stressed for own in voters]) * np.ptp(judge.data.Y, axis=0)
    votes = [judge.plausibility(own, voters[0]) for own in voters]
    consensus = np.quantile(runs, 0.5, axis=0, weights=votes, method="inverted_cdf")

    def distance(some: list[int]) -> float:
        return log_error(np.mean((np.median(runs[some], axis=0) - consensus) ** 2, axis=0))

    chosen: list[int] = []
    affordable = voters[0].score.plant.mean() + np.log(_AFFORDABLE)
    most = min(most, len(voters))
    for size in range(1, most + most % 2):  # a median takes an odd number
        chosen = min(([*chosen, i] for i in range(len(voters)) if i not in chosen), key=distance)
        if size % 2 and distance(chosen) < affordable:
            break
    return [voters[i] for i in sorted(chosen)]


def _voters(pool: list[Candidate], judge: Judge) -> list[Candidate]:
    """Return the best candidate, and those that the record can hardly tell from it."""
    ranking = ranked(pool, judge)
    # Under slow noise the best of many networks can win a free run by luck alone.
    if not ranking[0].recipe.shape or judge.is_alike(ranking[0], best_linear(pool, judge)):
        ranking = [own for own in ranking if not own.recipe.shape]
    best = ranking[0]
    # None may reach back to an earlier dead time than the best does, or linger where it settles.
    ranking = [own for own in ranking if own.score.lingers <= best.score.lingers]
    ranking = [own for own in ranking if own.recipe.taps in (0, best.recipe.taps)]
    return [own for own in ranking if _has_vote(own, best, judge)]


def _has_vote(candidate: Candidate, best: Candidate, judge: Judge) -> bool:
    return judge.plausibility(candidate, best) > _UNLIKELY
