"""One member over one run without gaps, in a single compiled call.

Orchestrating runs, histories and missing samples takes far longer than a few hundred steps do.
"""

from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from .._bundle import bundle
from .._jit import Floats, compiled, compiled_with_references, specialized
from .._records.lags import Lags
from .member import Member
from .model import Model
from .observer import Workspace, filter_steps
from .prediction import RUNAWAY
from .predictor import Predictor
from .recursion import Scratch, Segments, run_steps

CHUNK = 512  # rows that are tabulated at a time, and stay in cache


class _Run(NamedTuple):
    """What the compiled call needs, but for the signals and the state."""

    predictor: Predictor
    plant: Predictor  # the same without its noise models
    lags: Lags
    outputs: Lags  # at lag zero
    limits: Floats  # (2, n_outputs): beyond these a run has diverged
    chunk: Segments  # of one segment, with room for its lags and measurements
    predicted: Floats
    unvisited: Floats
    work: Scratch


@compiled
def _tabulate(lags: Lags, signals: Floats, first: int, n: int, table: Floats) -> None:
    """Write the lags of n rows. Before the run, each signal had its first value."""
    for j in range(table.shape[1]):
        signal, start = np.uint64(lags.signal[j]), first - lags.lag[j]
        for k in range(n):
            table[k, j] = signals[np.uint64(max(start + k, 0)), signal]


@compiled_with_references
def _follow(
    arguments: Any,
    signals: Floats,
    states: Floats,
    begin: int,
    n_seen: int,
    is_muted: bool,
    out: Floats,
) -> bool:
    own = arguments.items
    table, rows, segment, _, measured, estimated = own.chunk
    first, is_sound = begin, True
    while first < len(signals):
        is_seen = first < n_seen
        n = min((n_seen if is_seen else len(signals)) - first, CHUNK)
        predictor = own.plant if is_muted and not is_seen else own.predictor
        _tabulate(own.lags, signals, first, n, table)
        _tabulate(own.outputs, signals, first, n * is_seen, measured)
        steps = Segments(table, rows[:n], segment[:n], 1, measured[: n * is_seen], estimated)
        run_steps(predictor, steps, states, own.work, own.predicted, own.unvisited)
        for o in range(0 if is_seen else out.shape[1]):
            for k in range(n):
                out[first - n_seen + k, o] = value = own.predicted[k, o]
                is_sound &= own.limits[0, o] <= value <= own.limits[1, o]
        first += n
    return is_sound


class Runner:
    """Follows a run's first outputs, and then runs free. Threads take turns at its space."""

    def __init__(self, model: Model, member: Member) -> None:
        predictor, outputs, reach = member.predictor, model.schema.outputs, RUNAWAY * model.spread
        self._fresh = member.fresh_states(1)
        self._is_tabulated = member.has_lags_only
        # Earlier rows lack some lags, and so leave the noise state at zero.
        needed = member.lags.feedback(outputs).lag if model.holds_inputs else member.lags.lag
        self._first = int(needed.max(initial=0))
        table, measured = (np.empty((CHUNK, n)) for n in (len(member.lags.lag), len(outputs)))
        self._own = own = _Run(
            predictor,
            predictor.muted(),
            member.lags,
            Lags(outputs, 0 * outputs),
            np.array([model.center - reach, model.center + reach]),
            Segments(table, np.arange(CHUNK), np.zeros(CHUNK, np.int64), 1, measured),
            np.empty_like(measured),
            np.empty((CHUNK, 0)),
            Scratch.of(predictor),
        )
        arguments, self._lock = bundle(own), Lock()
        call = specialized(_follow, arguments, table, table, 0, 0, True, table)
        self._follow = partial(call, arguments)
        self._observer = member.prior and Workspace.of(predictor, member.prior)
        if self._observer:
            rest = own.work, self._observer, own.predicted, own.unvisited
            self._filter = specialized(filter_steps, predictor, own.chunk, table, *rest)
            self._tabulate = specialized(_tabulate, own.lags, table, 0, 0, table)

    def start(self, signals: Floats, ready: int, n_seen: int, is_muted: bool, out: Floats) -> bool:
        """Write the outputs after the first `n_seen` rows, and tell whether they stay bounded.

        The first `ready` rows, at most `CHUNK`, are the warm-up.
        """
        states, begin = self._fresh.copy(), n_seen if self._is_tabulated else self._first
        with self._lock:
            if self._observer:
                self._warm_up(signals, states, begin := ready)
            return self._follow(signals, states, begin, n_seen, is_muted, out)

    def resume(self, signals: Floats, state: Floats, n_seen: int, out: Floats) -> bool:
        """Do `start` from the state after those rows."""
        with self._lock:
            return self._follow(signals, state[None].copy(), n_seen, n_seen, False, out)

    def _warm_up(self, signals: Floats, states: Floats, n: int) -> None:
        own, (table, rows, segment, _, measured, _) = self._own, self._own.chunk
        self._tabulate(own.lags, signals, 0, n, table)
        self._tabulate(own.outputs, signals, 0, n, measured)
        steps = Segments(table, rows[:n], segment[:n], 1, measured)
        self._filter(
            own.predictor, steps, states, own.work, self._observer, own.predicted, own.unvisited
        )
