"""How much work a search may do, and how much of it one job may take."""

from dataclasses import dataclass

import numpy as np

from .candidates import Candidate
from .offer import Offer

LONG, EXCERPT = 30_000, 18_000  # rows of a long record, and of the candidates' part of it
# The budget for a thousand measurements, in the units of `Candidate.step_cost`; it grows
# with this power of their number.
_WORK, _GROWTH = 2.6e9, 0.72
_NARROW_GROWTH = 0.3  # without hidden states there is little to search
_MOST_MEASUREMENTS = 50_000  # beyond which the budget stays the same
_FEWEST_STEPS, _STEPS = 10, 30  # Newton steps of one job
JOB_SHARE = 0.15  # of the budget: the most for one job, or for the linear models


@dataclass
class Budget:
    """The work that a search may do: a count of arithmetic, so that a seed gives one model."""

    total: float
    n_left: float  # nonlinear candidates; infinite unless the user has counted them out
    spent: float = 0.0

    @classmethod
    def of(cls, offer: Offer) -> Budget:
        """Return the budget for a record."""
        size = np.clip(offer.task.Y.size, 1000, _MOST_MEASUREMENTS) / 1000
        is_narrow = offer.goal.n_states == 0 and len(offer.task.Y) <= LONG
        growth = _NARROW_GROWTH if is_narrow else _GROWTH
        return cls(_WORK * size**growth, offer.goal.n_candidates or np.inf)

    def allows(self, share: float) -> bool:
        """Tell whether there may be another candidate, before this share of the work is done."""
        return self.spent < share * self.total if self.n_left == np.inf else self.n_left > 0

    def n_steps(self, candidate: Candidate) -> int:
        """Return the Newton steps that one job may take."""
        return int(np.clip(JOB_SHARE * self.total / candidate.step_cost(), _FEWEST_STEPS, _STEPS))
