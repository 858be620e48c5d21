"""What a search may choose among: the lags that go with some dead times, and the hidden states."""

from math import isqrt
from typing import NamedTuple

from ..._records.lags import Lags
from ..solver import MAX_PARAMETERS, check_size
from ..structure.selection import DeadTimes, Selection
from ..task import Goal, Task
from .candidates import Recipe
from .data import EstimationData

ORDERS = (None, 1, 2, 3)  # of a NARX model's signals; None is what suits one step ahead
_ROWS_PER_STATE = 15  # fewer cannot pin down a state's weights
_GROWTH = 3.4  # the smallest rule base has up to this many times the weights of its linear model


class Offer(NamedTuple):
    """The structures that the record, the user's settings and the screens allow."""

    task: Task
    goal: Goal
    selection: Selection
    has_narx: bool

    @classmethod
    def of(cls, task: Task, goal: Goal, selection: Selection, is_sparse: bool) -> Offer:
        """Return the offer, unless its plainest network is too large for Newton's method."""
        may_have_states = goal.n_states is None and bool(selection.dead_times)
        offer = cls(task, goal, selection, not (goal.n_states or (may_have_states and is_sparse)))
        n_states = offer._plainest.n_states
        n_lags = len(offer.lags(selection.dead_times, offer._plainest).lag)
        check_search_size(n_lags + n_states, len(task.schema.outputs) + n_states)
        return offer

    def lags(self, dead_times: DeadTimes, recipe: Recipe) -> Lags:
        """Return the lags that a recipe reads. Those that the user has counted only shift."""
        schema, is_given = self.task.schema, self.task.request.counts
        order = 1 if recipe.n_states else ORDERS[recipe.variant]
        lags = {
            s: self.selection.lags.of_signal(s) for s in [*schema.outputs.tolist(), *dead_times]
        }
        for o, s in enumerate(schema.outputs.tolist()):
            if is_given[s] is None and order and dead_times:
                lags[s] = [] if recipe.n_states else list(range(1, order + 1))
            if o in self.task.physics.integrating and recipe.n_states:
                lags[s] = sorted({1, *lags[s]})
        for s, first in dead_times.items():
            lags[s] = [first + lag - lags[s][0] for lag in lags[s]] or [first]
            if is_given[s] is None and order:
                lags[s] = list(range(first, first + order))
            if is_given[s] is None and recipe.taps and s in self.selection.earliest:
                # A smooth response starts before it shows, by a sample or by half its dead time.
                early = max(first - 1 if recipe.taps == 1 else first // 2 - 1, min(first, 1))
                lags[s] = sorted({*lags[s], early if early < first else first + 1})
        return Lags.of(lags)

    def data(self, dead_times: DeadTimes) -> EstimationData:
        """Return the rows that the plainest model with these dead times can run through."""
        return self.task.with_lags(self.lags(dead_times, self._plainest)).estimation_data()

    def fits(self, dead_times: DeadTimes, recipe: Recipe) -> bool:
        """Tell whether Newton's method can hold a network of a recipe."""
        n_features = len(self.lags(dead_times, recipe).lag) + recipe.n_states
        return _size(n_features, len(self.task.schema.outputs) + recipe.n_states) <= MAX_PARAMETERS

    def states(self, dead_times: DeadTimes, n_values: float) -> range:
        """Return the numbers of hidden states that so many measurements can bear."""
        if self.goal.n_states or self.goal.n_states == 0 or not dead_times:
            n = self.goal.n_states or 0
            return range(n, n + (n > 0))
        counts = range(1, min(max(int(n_values) // _ROWS_PER_STATE, 1), isqrt(MAX_PARAMETERS)) + 1)
        return range(1, max((n for n in counts if self.fits(dead_times, Recipe(n))), default=0) + 1)

    @property
    def _plainest(self) -> Recipe:
        return Recipe(0 if self.has_narx else self.goal.n_states or len(self.task.schema.outputs))


def check_search_size(n_features: int, n_channels: int) -> None:
    """Refuse a search whose smallest network is too large."""
    remedy = "Model fewer outputs at a time, ask for fewer lags or states, or pass horizon=1."
    check_size(_size(n_features, n_channels), remedy)


def _size(n_features: int, n_channels: int) -> int:
    return int(_GROWTH * n_channels * (n_features + 1))
