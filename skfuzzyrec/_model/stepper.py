"""One member of a model, stepped a sample at a time with as little Python as possible."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._bundle import bundle
from .._jit import Floats, Ints, compiled, compiled_with_references, inlined, specialized
from .._records.lags import Lags
from .member import Member
from .model import Model
from .predictor import Predictor
from .recursion import Scratch, Segments, advance, predict, run

DONE, INCOMPLETE, INFINITE = range(3)
N_ERRORS = 1000  # are remembered: they give the errors' size to about 2%


class Ports(NamedTuple):
    """The arrays through which samples pass to compiled code."""

    sample: Floats  # one row of X
    upcoming: Floats  # the next one, for its inputs


class Memory(NamedTuple):
    """What a member knows before a sample."""

    recent: Floats  # row k holds the signals at lag k, as they were measured or held
    state: Floats
    row: Floats  # (1, n_lags): the sample's lagged signals
    trusted: Floats  # (1,): whether none of those had to be estimated
    predicted: Floats
    errors: Floats  # a ring of the latest prediction errors; NaN where there was none
    newest: Ints  # (1,): its row for the last sample


class Routes(NamedTuple):
    """Where the signals come from and go to."""

    columns: Ints
    outputs: Ints
    held: Ints  # the signals that keep their last value when they are missing
    lags: Lags


@inlined
def _take(
    predictor: Predictor, routes: Routes, ports: Ports, memory: Memory, work: Scratch, y: Floats
) -> int:
    """Advance by the sample, and tabulate the lags of the next."""
    recent, row = memory.recent, memory.row
    for column in routes.columns:
        if np.isinf(ports.sample[column]) or np.isinf(ports.upcoming[column]):
            return INFINITE
    for s in range(len(routes.columns)):
        for k in range(len(recent) - 1, 1, -1):
            recent[k, s] = recent[k - 1, s]
        recent[1, s] = ports.sample[routes.columns[s]]
        recent[0, s] = ports.upcoming[routes.columns[s]]
    for s in routes.held:
        for k in 1, 0:
            recent[k, s] = recent[k + 1, s] if np.isnan(recent[k, s]) else recent[k, s]
    at = memory.newest[0] = memory.newest[0] + 1 if memory.newest[0] + 1 < N_ERRORS else 0
    for o in range(len(routes.outputs)):
        y[0, o] = recent[1, routes.outputs[o]]
        memory.errors[at, o] = y[0, o] - memory.predicted[o] if memory.trusted[0] else np.nan
    advance(predictor, memory.state, work, memory.predicted, y, 0, memory.trusted[0] > 0)

    n_lost, wiring = 0, predictor.wiring
    for j in range(row.shape[1]):
        row[0, j] = recent[routes.lags.lag[j], routes.lags.signal[j]]
        n_lost += np.isnan(row[0, j])
    for i in range(len(wiring.features) if n_lost else 0):
        lost = wiring.features[i] < row.shape[1] and np.isnan(row[0, wiring.features[i]])
        n_lost -= lost and not np.isnan(memory.state[wiring.slots[i]])
    memory.trusted[0] = 1.0
    return INCOMPLETE if n_lost else DONE


@compiled
def _take_only(
    predictor: Predictor, routes: Routes, ports: Ports, memory: Memory, work: Scratch, y: Floats
) -> int:
    return max(_take(predictor, routes, ports, memory, work, y), INCOMPLETE)


@inlined
def _step(arguments: tuple, takes: bool) -> int:
    predictor, routes, ports, memory, work, y = arguments
    status = _take(predictor, routes, ports, memory, work, y) if takes else DONE
    if status == DONE:
        predict(predictor, memory.row, 0, memory.state, work, memory.predicted)
    return status


@compiled_with_references
def _take_and_predict(arguments: Any, takes: bool) -> int:
    return _step(arguments.items, takes)


class Stepper:
    """`take` moves on by the sample in the ports. Unless it is DONE, `complete` must follow."""

    def __init__(self, model: Model, member: Member, ports: Ports, memory: Memory | None) -> None:
        schema, predictor, n_lags = model.schema, member.predictor, len(member.lags.lag)
        self.member, n_outputs = member, predictor.n_outputs
        self.memory = memory or Memory(
            np.full((schema.lags.longest + 3, len(schema.columns)), np.nan),
            member.fresh_states(1)[0],
            member.moments.mean[None].copy(),
            np.zeros(1),
            np.zeros(n_outputs),
            np.full((N_ERRORS, n_outputs), np.nan),
            np.full(1, N_ERRORS - 1),
        )
        held = schema.used_inputs[: None if model.holds_inputs else 0]
        routes = Routes(schema.columns, schema.outputs, held, member.lags)
        rest = routes, ports, self.memory, Scratch.of(predictor, n_lags), np.zeros((1, n_outputs))
        self.take: Any
        if predictor.net.compiled:
            arguments = bundle((predictor, *rest))
            call = specialized(_take_and_predict, arguments, True)
            self.take = partial(call, arguments, True)
            self._predict: Any = partial(call, arguments, False)
        else:
            self.take = partial(_take_only, predictor._replace(net=None), *rest)
            self._predict = self._predict_in_python
        self._predict()

    def resume(self, recent: Floats, state: Floats) -> None:
        """Go on from a state, after some signals of which the newest is first."""
        self.memory.recent[1:], self.memory.state[:] = recent, state
        self.complete()

    def complete(self) -> None:
        """Estimate any lags that the next sample lacks, and predict it."""
        member, memory, wiring = self.member, self.memory, self.member.predictor.wiring
        memory.row[0] = memory.recent[member.lags.lag, member.lags.signal]
        lost = np.append(np.isnan(memory.row[0]), np.zeros(member.predictor.n_hidden, dtype=bool))
        lost[wiring.features] &= np.isnan(memory.state[wiring.slots])
        memory.trusted[0] = member.prior is not None or not lost.any()
        if lost.any():
            memory.row[:] = member.moments.fill(memory.row)
        self._predict()

    def _predict_in_python(self) -> None:
        zero, memory = np.zeros(1, dtype=np.int64), self.memory
        segment = Segments(memory.row, zero, zero, 1)
        memory.predicted[:] = run(self.member.predictor, segment, memory.state[None].copy())[0]
