"""The sets of lags, and the number of hidden states, that a search may choose among."""

from math import isqrt
from typing import NamedTuple

from ..._records.lags import Lags
from ..closed_loop import smaller_orders
from ..solver import MAX_PARAMETERS, check_size
from ..structure.selection import Selection
from ..task import Goal, Task
from .data import EstimationData

_ROWS_PER_STATE = 15  # fewer cannot pin down a state's weights
_GROWTH = 3.4  # the smallest rule base has up to this many times the weights of its linear model


class Offer(NamedTuple):
    """The lags of NARX and of state-space candidates."""

    lags: Lags  # all of them
    narx: list[Lags]
    state_space: list[Lags]
    most_states: int


def make_offer(
    task: Task, goal: Goal, selection: Selection, data: EstimationData, closed: bool
) -> tuple[Offer, EstimationData]:
    """Return the offer, and the data with all its lags. `closed` tells of a closed loop."""
    schema = task.schema
    order, n_outputs = [*schema.outputs, *schema.inputs], len(schema.outputs)
    past = {schema.outputs[o]: [1] for o in task.physics.integrating}
    if goal.n_states:
        for s in schema.outputs:
            if task.request.counts[s] is not None or not len(schema.used_inputs):
                past[s] = [*past.get(s, []), *schema.lags.of_signal(s)]
    narx = selection.narx
    state_space = [Lags.union([Lags.of(past), own], order) for own in selection.state_inputs]
    if goal.n_states:
        narx = []
    elif closed:
        narx, state_space = smaller_orders(task), []
    elif goal.n_states == 0 or not len(schema.used_inputs):
        state_space = []
    elif data.is_sparse:
        narx = []

    def size(lags: Lags, n_states: int) -> int:
        return _size(len(lags.lag) + n_states, n_outputs + n_states)

    # Only what Newton's method can hold is on offer, and the plainest has to be.
    fewest_states = goal.n_states or n_outputs
    n_lags, n_states = (len(narx[0].lag), 0) if narx else (len(state_space[0].lag), fewest_states)
    check_search_size(n_lags + n_states, n_outputs + n_states)
    narx = [own for own in narx if size(own, 0) <= MAX_PARAMETERS]
    state_space = [own for own in state_space if size(own, fewest_states) <= MAX_PARAMETERS]

    lags = Lags.union([*narx, *state_space], order)
    wider = task.with_lags(lags).estimation_data()
    if wider.is_too_short:  # the runs leave no room for other lags
        lags, wider = schema.lags, data
        narx, state_space = ([], [lags]) if goal.n_states else ([lags], [])
    counts = range(1, min(int(wider.weight.sum()) // _ROWS_PER_STATE, isqrt(MAX_PARAMETERS)) + 1)
    most = (n for n in counts if all(size(own, n) <= MAX_PARAMETERS for own in state_space))
    return Offer(lags, narx, state_space, max(most, default=1)), wider


def check_search_size(n_features: int, n_channels: int) -> None:
    """Refuse a search whose smallest network is too large."""
    remedy = "Model fewer outputs at a time, ask for fewer lags or states, or pass horizon=1."
    check_size(_size(n_features, n_channels), remedy)


def _size(n_features: int, n_channels: int) -> int:
    return int(_GROWTH * n_channels * (n_features + 1))
