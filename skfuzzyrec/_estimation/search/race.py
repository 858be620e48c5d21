"""Successive halving: training the best candidates on, where the record is too rich to overfit."""

import numpy as np

from .boundedness import BoundednessCheck
from .candidates import Candidate
from .training import finish, training_criterion
from .validation import Validation
from .workers import Workers

_ROUND_SHARE, _FINAL_SHARE = 0.2, 0.6  # of the budget: for each of two halvings, and for the winner
_FEWEST_STEPS, _MOST_STEPS = 10, 1000  # for one entrant in one round
# In log error, for each doubling of the units' sharpness. Broad units learn more slowly,
# and at the same error they hold further beyond the record's range.
_HANDICAP = 0.1
_SLACK = 0.05  # later steps win unless their log error is this much worse


def race(
    entrants: list[Candidate],
    validations: tuple[Validation, Validation],
    check: BoundednessCheck,
    workers: Workers,
    budget: float,
    n_finalists: int,
) -> Candidate:
    """Return the winner, trained on the whole record. `validations`: the excerpt's, then its."""
    excerpt, whole = validations

    def trained(candidate: Candidate, validation: Validation, work: float) -> Candidate:
        n_steps = np.clip(
            work / candidate.step_cost(len(validation.data.Y)), _FEWEST_STEPS, _MOST_STEPS
        )
        return finish(candidate, validation, validation.last_rows, int(n_steps), _SLACK)

    entrants = [excerpt.assessed(candidate, excerpt.last_rows) for candidate in entrants]
    entrants = sorted(entrants, key=lambda c: c.seen + _handicap(c))[:n_finalists]
    while len(entrants) > 1 and not workers.stopped:
        jobs = [(c, excerpt, _ROUND_SHARE * budget / len(entrants)) for c in entrants]
        results = workers.map(lambda job, _: trained(*job), jobs, "finalists")
        results = sorted(
            filter(check.admits, results), key=lambda c: (c.held_out + c.seen) / 2 + _handicap(c)
        )
        entrants = results[: len(entrants) // 2] or entrants[:1]

    def on(candidate: Candidate, validation: Validation) -> Candidate:
        criterion = training_criterion(candidate, validation, validation.last_rows)
        return candidate if whole is excerpt else candidate.moved_to(criterion)

    winner = on(entrants[0], whole)
    final = trained(winner, whole, _FINAL_SHARE * budget)
    return final if check.admits(on(final, excerpt)) else winner


def _handicap(candidate: Candidate) -> float:
    shape = candidate.recipe.shape
    return _HANDICAP * float(np.log2(shape.sharpness)) if shape else 0.0
