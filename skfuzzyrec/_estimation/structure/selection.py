"""Settling whatever the user left on "auto" about a model's lags."""

import warnings
from typing import NamedTuple

import numpy as np

from ..._jit import Ints
from ..._records.lags import Lags
from ..._records.record import Record, telling_rows
from ..._records.schema import Schema
from ..._records.structure import LagRequest
from ..regression import standardized
from .computed import find_computed
from .dead_times import LONGEST_DEAD_TIME, Scan
from .feedback import find_loops, find_reacting
from .orders import Options, choose_orders, with_bumps
from .seasons import seasonal_lags

_LAGS_IN_A_RUN = 4  # the longest lag costs at most a quarter of a run's rows
_LAGS_PER_ROOT = 0.6  # times the cube root of the rows: the usual growth of an AR order
_EXCERPT_ROWS, _PIECES = 20_000, 4  # more hardly sharpen a dead time
_LONGEST_SEASON = 800  # samples: a week of quarter hours, or two years of days
_MOST_LAGS, _MOST_FEATURES = 12, 96  # of one signal and of all; a plant needing more has states
# A second opinion on the dead times takes so many rows, goes so far, and has so many output lags.
_RIVAL_ROWS, _RIVAL_LIMIT, _RIVAL_ORDERS = 4000, 64, (8, 1)
_SLACK = 2  # samples by which a smooth response may start before it shows

DeadTimes = dict[int, int]  # by input


class Selection(NamedTuple):
    """What the screens propose, and what a search may change about it."""

    lags: Lags  # the best for one step ahead
    dead_times: DeadTimes  # of the inputs that those use
    rivals: list[DeadTimes] = []  # what simpler models make of those
    spare: DeadTimes = {}  # the likeliest ones of the other inputs, the most promising first
    earliest: DeadTimes = {}  # the shortest that is allowed, where the user gave none
    optional: set[int] = set()  # the inputs that the user has not asked for
    reacting: set[int] = set()  # and those that answer the outputs, as a controller's do

    @property
    def backed(self) -> set[int]:
        """The inputs that the screens or the user speak for."""
        return self.dead_times.keys() - self.spare.keys()

    def hopeful(self) -> Selection:
        """Return the selection with the likeliest spare input, if it has no other."""
        first = dict(list(self.spare.items())[:1])
        return self if self.dead_times else self._replace(dead_times=first)


def select_lags(schema: Schema, record: Record, request: LagRequest, seasons: bool) -> Selection:
    """Choose the inputs, their dead times and every signal's lags.

    A time series gets seasonal lags where they help; with `seasons`, so does any record.
    """
    asked = {s: request.lags_of(s, request.delays[s]) for s in request.counts}
    inputs = [s for s in schema.inputs.tolist() if asked[s]]
    if request.is_settled:
        dead_times = {s: asked[s][0] for s in inputs}
        return Selection(Lags.of(asked), dead_times)
    if not len(schema.outputs):
        raise ValueError("Choosing lags needs the measured output among the columns of X.")
    record = record.take(record.canonical_order(schema.outputs))
    excerpt = record.take(telling_rows(record.signals, _EXCERPT_ROWS, _PIECES)).holding(
        schema.inputs
    )
    free = [s for s in inputs if request.counts[s] is None]
    no_causes, reacting = find_roles(excerpt, free, inputs, schema.outputs)
    inputs = [s for s in inputs if s not in no_causes]
    given = {s: asked[s][0] for s in inputs if request.delays[s] is not None}
    earliest = {s: int(s in request.leaks or s in reacting) for s in inputs if s not in given}
    optional = set(free).intersection(inputs)
    dead_times, spare = _dead_times(schema, excerpt, earliest | given, optional - reacting, given)
    chosen = choose_orders(excerpt, schema.outputs, _options(schema, excerpt, request, dead_times))
    if seasons or not dead_times:
        _add_seasons(excerpt, [s for s in schema.outputs if request.counts[s] is None], chosen)
    rivals = _rivals(excerpt, schema.outputs, dead_times, earliest)
    return Selection(Lags.of(chosen), dead_times, rivals, spare, earliest, optional, reacting)


def _dead_times(
    schema: Schema, record: Record, first: DeadTimes, optional: set[int], given: DeadTimes
) -> tuple[DeadTimes, DeadTimes]:
    """Return the dead times of the inputs that seem to matter, and then of the others."""
    if not (optional or first.keys() - given.keys()) or not Scan.is_possible(
        record, schema.outputs
    ):
        return {s: given.get(s, 1) for s in sorted(first)}, {}
    limit = max([Scan.limit_of(record), *given.values()])
    found, doubted = Scan(record, schema.outputs, limit).select(first, first.keys() - optional)
    _warn_at_limit(schema, {s: own.best for s, own in found.items() if s not in given}, limit)
    useful, spare = ({s: given.get(s, some[s].best) for s in some} for some in (found, doubted))
    return useful, spare


def _rivals(
    record: Record, outputs: Ints, dead_times: DeadTimes, earliest: DeadTimes
) -> list[DeadTimes]:
    """Return any other dead times that responses with one time constant suggest."""
    if not (dead_times.keys() & earliest.keys() and Scan.is_possible(record, outputs)):
        return []
    record, rivals = record.excerpt(_RIVAL_ROWS, _PIECES), list[DeadTimes]()
    for order in _RIVAL_ORDERS:
        scan = Scan(record, outputs, min(Scan.limit_of(record), _RIVAL_LIMIT), order)
        if (found := scan.simplest(dead_times, earliest)) not in [dead_times, *rivals]:
            rivals.append(found)
    return rivals


def find_roles(
    record: Record, free: list[int], inputs: list[int], outputs: Ints
) -> tuple[set[int], set[int]]:
    """Return the `free` inputs that do not act on the plant, and the inputs that react to it."""
    loops = find_loops(record, free, inputs, outputs)
    valves = {s for own in loops.values() for s in own}
    computed = find_computed(record, [s for s in free if s not in valves], inputs, outputs)
    others = [s for s in inputs if s not in computed | valves | set(loops)]
    return computed | set(loops), valves | find_reacting(record, others, outputs)


def _warn_at_limit(schema: Schema, found: DeadTimes, limit: int) -> None:
    late = [schema.labels[s] for s, own in found.items() if own == limit > _MOST_LAGS]
    if late or (not found and limit == LONGEST_DEAD_TIME):
        what = f"The dead time of {late} is" if late else "No input moves the output within"
        message = (
            f"{what} {limit} samples, the longest that was tried. Give any longer one as delay=."
        )
        warnings.warn(message, UserWarning, stacklevel=7)


def _options(schema: Schema, record: Record, request: LagRequest, dead_times: DeadTimes) -> Options:
    n_signals = len(schema.outputs) + len(dead_times)
    run = int((record.stops - record.starts).max())
    most = min(
        _LAGS_PER_ROOT * len(record.signals) ** (1 / 3),
        run // _LAGS_IN_A_RUN,
        _MOST_FEATURES // n_signals,
    )
    counts = sorted(
        range(1, int(np.clip(most, min(2, run - 1), _MOST_LAGS)) + 1), key=lambda n: abs(n - 2)
    )
    options: Options = {}
    for s in [*schema.outputs.tolist(), *dead_times]:
        best, delays = dead_times.get(s, 1), [request.delays[s]]
        if delays == [None]:
            near = range(max(best - _SLACK, min(best, 1)), best + _SLACK + 1)
            delays = [*sorted(near, key=lambda delay: abs(delay - best))]
        if request.counts[s] is None:
            options[s] = [list(range(d or 0, (d or 0) + n)) for d in delays for n in counts]
        else:
            options[s] = [request.lags_of(s, delay) for delay in delays]
    return options


def _add_seasons(record: Record, outputs: list[int], chosen: dict[int, list[int]]) -> None:
    signals = standardized(record.signals)
    base = with_bumps(Lags.of(chosen).table(signals, record.starts))
    for s in outputs:
        chosen[s] = sorted(
            {*chosen[s], *seasonal_lags(signals[:, s], base, record.starts, _LONGEST_SEASON)}
        )
