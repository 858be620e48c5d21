"""Settling whatever the user left on "auto" about a model's lags."""

import warnings
from typing import NamedTuple

import numpy as np

from ..._jit import Ints
from ..._records.lags import Lags
from ..._records.record import Record
from ..._records.schema import Schema
from ..._records.structure import LagRequest
from ..regression import standardized
from .dead_times import LONGEST_DEAD_TIME, DeadTime, Scan
from .derived import find_derived, is_driven
from .feedback import find_feedback, find_set_points
from .orders import Options, choose_orders, with_bumps
from .seasons import seasonal_lags

_LAGS_IN_A_RUN = 4  # the longest lag costs at most a quarter of a run's rows
_LAGS_PER_ROOT = 0.6  # times the cube root of the rows: the usual growth of an AR order
_EXCERPT_ROWS = 20_000  # more hardly sharpen a dead time
_LONGEST_SEASON = 800  # samples: a week of quarter hours, or two years of days
_MOST_LAGS, _MOST_FEATURES = 12, 96  # of one signal and of all; a plant needing more has states
_SEEN = 0.3  # an input is judged only if the excerpt has this share of its deviation
_FEWEST_WIDE = 3  # lags of each signal in the wider set: enough to show a slope and a bend
_JUMP = 0.25  # of an input's deviation in one sample: a sine of 35 samples or more has none
_SLACK = 2  # samples by which a smooth response may start before it shows


class Selection(NamedTuple):
    """The lags of a NARX model, and the ways to feed a state-space model."""

    # The first is the best for one step. A free run often gains from a few more.
    narx: list[Lags]
    state_inputs: list[Lags]  # the plainest first

    @property
    def lags(self) -> Lags:
        """The lags for a one-step model."""
        return self.narx[0]


def select_lags(schema: Schema, record: Record, request: LagRequest, seasons: bool) -> Selection:
    """Choose the inputs, their dead times and every signal's lags.

    A time series gets seasonal lags where they help; with `seasons`, so does any record.
    """
    if request.is_settled:
        lags = Lags.of({s: request.lags_of(s, request.delays[s]) for s in request.counts})
        return Selection([lags], [_of_inputs(lags, schema)])
    if not len(schema.outputs):
        raise ValueError("Choosing lags needs the measured output among the columns of X.")
    excerpt = record.excerpt(_EXCERPT_ROWS, 2).holding(schema.inputs)
    dead_times = _dead_times(schema, record, excerpt, request)
    chosen = choose_orders(excerpt, schema.outputs, _options(schema, excerpt, request, dead_times))
    if seasons or not any(chosen[s] for s in dead_times):
        _add_seasons(excerpt, [s for s in schema.outputs if request.counts[s] is None], chosen)
    state_inputs: list[dict[int, list[int]]] = [{}, {}, {}]
    wider = {
        s: _widened(chosen[s], 1) if request.counts[s] is None else chosen[s]
        for s in schema.outputs
    }
    for s, (best, shortest, _) in dead_times.items():
        early = (
            best
            if request.delays[s] is not None
            else max(min(shortest - 1, best - _SLACK), best // 2 - _SLACK, min(best, 1))
        )
        may_widen = request.counts[s] is None and _jumps(excerpt, s)
        wider[s] = _widened(chosen[s], early) if may_widen else chosen[s]
        choices = [best], [early], sorted({early, (early + best) // 2, best})
        for feed, taps in zip(state_inputs, choices, strict=True):
            feed[s] = taps if request.counts[s] is None else chosen[s]
    return Selection(_distinct([chosen, wider]), _distinct(state_inputs))


def _jumps(record: Record, s: int) -> bool:
    """Tell whether an input ever moves fast enough for a free run to tell its lags apart.

    Otherwise spare lags get large weights, which cancel in training but not after a step.
    """
    changes = np.abs(np.diff(record.signals[:, s]))[record.depth[1:] > 0]
    return bool(np.any(changes > _JUMP * np.nanstd(record.signals[:, s])))


def _widened(lags: list[int], first: int) -> list[int]:
    return sorted({*lags, *range(min(first, lags[0]), min(first, lags[0]) + _FEWEST_WIDE)})


def _distinct(choices: list[dict[int, list[int]]]) -> list[Lags]:
    return [Lags.of(own) for i, own in enumerate(choices) if own not in choices[:i]]


def _of_inputs(lags: Lags, schema: Schema) -> Lags:
    return Lags(*(part[~np.isin(lags.signal, schema.outputs)] for part in lags))


def _dead_times(
    schema: Schema, record: Record, excerpt: Record, request: LagRequest
) -> dict[int, DeadTime]:
    """Return the dead time of each input that is to be used."""
    asked = {s: request.lags_of(s, request.delays[s] or 0) for s in schema.inputs.tolist()}
    inputs = [s for s, lags in asked.items() if lags]
    free = [s for s in inputs if request.counts[s] is None]
    no_causes = _no_causes(excerpt, free, inputs, schema.outputs) if free else set()
    inputs = [s for s in inputs if s not in no_causes]
    given = {s: asked[s][0] for s in inputs if request.delays[s] is not None}
    open_ = [s for s in inputs if s not in given or request.counts[s] is None]
    found: dict[int, DeadTime] = {}
    if open_ and Scan.is_possible(excerpt, schema.outputs):
        limit = max([Scan.limit_of(excerpt), *given.values()])
        kept = {
            s for s in inputs if request.counts[s] is not None or _is_unseen(record, excerpt, s)
        }
        scan = Scan(excerpt, schema.outputs, limit)
        first = {s: int(s in request.leaks) for s in inputs}
        found = scan.select(first | given, kept)
        direct = any(own.best == 0 and s not in given for s, own in found.items())
        reactions = find_feedback(excerpt, np.array(list(found)), schema.outputs) if direct else {}
        if reacting := [
            s for s, own in reactions.items() if own.strong and own.instant and s not in given
        ]:
            found = scan.select(first | dict.fromkeys(reacting, 1) | given, kept | set(reacting))
        _warn_at_limit(schema, {s: own for s, own in found.items() if s not in given}, limit)
    else:
        found = dict.fromkeys(inputs, DeadTime(1, 1, 0.0))
    return {s: DeadTime(given[s], given[s], 0.0) if s in given else own for s, own in found.items()}


def _no_causes(record: Record, free: list[int], inputs: list[int], outputs: Ints) -> set[int]:
    """Return those of the `free` inputs that tell of the outputs without acting on the plant."""
    derived = find_derived(record, free, outputs)
    found = {s for s, is_sure in derived.items() if is_sure}
    free, inputs = ([s for s in own if s not in found] for own in (free, inputs))
    found |= find_set_points(record, free, inputs, outputs)
    others = [s for s in inputs if s not in found and s not in derived]
    return found | {s for s in derived if s not in found and is_driven(record, s, others)}


def _is_unseen(record: Record, excerpt: Record, s: int) -> bool:
    if len(record.signals) <= _EXCERPT_ROWS or np.isnan(excerpt.signals[:, s]).all():
        return False
    return bool(np.nanstd(excerpt.signals[:, s]) < _SEEN * np.nanstd(record.signals[:, s]))


def _warn_at_limit(schema: Schema, found: dict[int, DeadTime], limit: int) -> None:
    late = [schema.labels[s] for s, own in found.items() if own.best == limit > _MOST_LAGS]
    if late or (not found and limit == LONGEST_DEAD_TIME):
        what = f"The dead time of {late} is" if late else "No input moves the output within"
        message = (
            f"{what} {limit} samples, the longest that was tried. Give any longer one as delay=."
        )
        warnings.warn(message, UserWarning, stacklevel=7)


def _options(
    schema: Schema, record: Record, request: LagRequest, dead_times: dict[int, DeadTime]
) -> Options:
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
        best, delays = dead_times[s].best if s in dead_times else 1, [request.delays[s]]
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
