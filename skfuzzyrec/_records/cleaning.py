"""Finding the faulty samples of a training record, and bridging short gaps in its inputs.

A sample is a fault if it looks unlike the rest of its signal (`excursions`), nothing in the
inputs accounts for it (`causes`), and later samples show no effect of it (`effects`).
"""

from collections.abc import Sequence

import numpy as np

from .._jit import Bools, Floats, Ints
from .causes import explained, input_causes, is_mode, is_seasonal
from .effects import Effect, effect_of, interpolated
from .excursions import LONG, Trace, bulk_range, covered, outside, stretches
from .record import Record
from .schema import Schema

_ABSURD = 30.0  # times an input's range: a fault, even in an input that seems to do nothing
_NEAR = 0.25  # of an input's range: the least gap at which a repeated value may be a fill value
_FILL_SHARE = 0.02  # a near value that is more common is a level of the input
_COMMON = 0.05  # outlying values that are more common than this are no accident
_ALIKE = 3.0  # excursions within this factor of each other are judged together
_SATURATED = 0.3  # of an input's range: the effect of a real excursion is at least that of this
_SLIGHT = 0.02  # of the linear effect: anything less is a coincidence
_RECURRING = 3  # outages are a habit of the plant
_LONGEST_BRIDGE = 2  # samples
_SMOOTH = 0.1  # of an input's variance: the most that interpolation may miss


def find_faults(signals: Floats, starts: Ints, outputs: Sequence[int] | Ints) -> Bools:
    """Mark the spikes, bursts, fill values and shutdowns in every signal.

    Parameters
    ----------
    signals : ndarray of shape (n_samples, n_signals)
        The record, with NaN for missing samples.
    starts : ndarray of int
        The first row of each run.
    outputs : sequence of int
        The signals that are outputs.

    Returns
    -------
    ndarray of bool, of the shape of `signals`
        Never true for a missing sample.
    """
    inputs = np.setdiff1d(np.arange(signals.shape[1]), outputs)
    U, Y = signals[:, inputs], signals[:, outputs]
    for y in Y.T:
        _remove_outages(y, U, signals[:, inputs], starts)
    # A fault of the logger hits all signals at once, so at first only earlier inputs can explain.
    suspects = _spikes(Y, U, starts, first_lag=1)
    U[_input_faults(U, Y, starts, suspects)] = np.nan
    if suspects.any():
        Y[suspects & _spikes(Y, U, starts, first_lag=0)] = np.nan
    lost = np.empty(signals.shape, dtype=bool)
    lost[:, inputs], lost[:, outputs] = np.isnan(U), np.isnan(Y)
    return lost & ~np.isnan(signals)


def find_used_faults(schema: Schema, record: Record) -> Bools:
    """Do `find_faults` for the signals that a model reads."""
    faults = np.zeros(record.signals.shape, dtype=bool)
    used = np.union1d(schema.outputs, schema.used_inputs)
    outputs = np.searchsorted(used, schema.outputs)
    faults[:, used] = find_faults(record.signals[:, used], record.starts, outputs)
    return faults


def _remove_outages(y: Floats, U: Floats, given: Floats, starts: Ints) -> None:
    """Write NaN where an output is frozen or shut down, and in the inputs that stop with it.

    An outage that the `given` inputs predict is a mode of the plant, and stays.
    """
    outages, lost = Trace(y, starts).outages(), np.zeros(len(y), dtype=bool)
    for start, stop in outages:
        stopped = np.array([_stops_too(u, y, start, stop) for u in given.T], dtype=bool)
        alike = (np.nanmin(y[start:stop]) <= y) & (y <= np.nanmax(y[start:stop]))
        # An input that stops too is taken for a cause if it is a switch, or if the stop recurs
        # while others go on. Where everything stops, it is the logger or the whole site.
        others = np.vstack([given[~alike], np.full(given.shape[1], np.nan)])
        is_switch = np.fmax.reduce(others) == np.fmin.reduce(others)
        recurs = len(outages) >= _RECURRING and not stopped.all()
        if not is_mode(alike, start, stop, given[:, ~stopped | is_switch | recurs]):
            lost[start:stop], U[start:stop, stopped] = True, np.nan
    y[lost] = np.nan


def _stops_too(u: Floats, y: Floats, start: int, stop: int) -> bool:
    """Tell whether an input stands still for an outage: at another level, or frozen as y is."""
    inside, edges = u[start:stop], [k for k in (start, stop) if 0 < k < len(u)]
    variation = np.fmax.reduce(inside) - np.fmin.reduce(inside)
    if _is_held(y, start) and not np.any(np.abs(np.diff(inside[1:])) > 0):
        return True
    still = variation == 0 or stop - start > LONG
    return still and all(abs(u[k] - u[k - 1]) > variation for k in edges)


def _is_held(y: Floats, start: int) -> bool:
    """Tell whether a signal came to a value by a move like its last few, and not by a leap."""
    moves = np.abs(np.diff(y[max(start - LONG, 0) : start + 1]))
    return len(moves) > 1 and bool(moves[-1] <= 2 * np.fmax.reduce(moves[:-1]))


def _spikes(Y: Floats, U: Floats, starts: Ints, first_lag: int) -> Bools:
    """Mark the outputs' spikes and bursts that no input accounts for."""
    spikes = np.zeros(Y.shape, dtype=bool)
    for o, y in enumerate(Y.T):
        trace = Trace(y, starts)
        spans, onsets, signs = trace.spikes()
        for sign in np.unique(signs):
            own, times = spans[signs == sign], onsets[signs == sign]
            if not U.shape[1] and is_seasonal(np.sort(times), y):
                continue
            # An output with memory cannot answer a short pulse and leave no tail.
            plausible = trace.usual_move > trace.spread or np.diff(own).max() > LONG
            causes = input_causes(U, first_lag, n_pulses=2 * len(own) * plausible)
            spikes[:, o] |= covered(own[~explained(times, causes)], len(y))
    return spikes & ~np.isnan(Y)


def _input_faults(U: Floats, Y: Floats, starts: Ints, suspects: Bools) -> Bools:
    """Mark the inputs' outlying samples that had no effect, although they must have had one."""
    distances = np.array([_distances(u, starts) for u in U.T]).reshape(U.shape[::-1]).T
    faults = np.zeros(U.shape, dtype=bool)
    if not distances.any():
        return faults
    calm = np.column_stack([interpolated(u) for u in np.where(distances == 0, U, np.nan).T])
    sound = np.where(suspects, np.nan, Y)
    leaps = np.where(suspects, Y - np.column_stack([interpolated(y) for y in sound.T]), 0)
    for j in np.flatnonzero(distances.any(axis=0)):
        real = 0.0
        for rows in _alike(distances[:, j]):
            distance = np.abs(distances[rows, j]).min()
            excess = np.where(rows, U[:, j] - calm[:, j], 0)
            effects = [
                effect_of(excess, int(j), calm, y, leap * rows)
                for y, leap in zip(sound.T, leaps.T, strict=True)
            ]
            one_fill_value = (suspects[rows] & (Y[rows] == U[rows, j, None])).any()
            if one_fill_value or _is_fault(
                U[rows, j], distance, effects, rows.mean(), suspects[rows]
            ):
                faults[rows, j] = True
            else:
                real = max(real, distance)
        # Beside pulses that stay, those without an effect are a rectifier's or a dead zone's.
        faults[:, j] &= np.abs(distances[:, j]) > _ALIKE * real
    return faults


def _is_fault(
    values: Floats, distance: float, effects: list[Effect], share: float, echoes: Bools
) -> bool:
    """Judge a group of outlying input values; `echoes` marks output spikes in the same rows."""
    if share > _COMMON:  # a level of the input, such as off, unless it is plainly a fill value
        return np.ptp(values) == 0 and distance > _ABSURD and not any(e.shown for e in effects)
    least = max(_SATURATED / (distance + 0.5), _SLIGHT) ** 2
    if any(effect.shown > least * effect.expected for effect in effects):
        return False
    fed_through = echoes.any(axis=1).mean() > 0.5
    return any(effect.expected for effect in effects) or (distance > _ABSURD and not fed_through)


def _distances(u: Floats, starts: Ints) -> Floats:
    """Return how many ranges each outlying sample lies beyond the rest, and zero for the others."""
    if np.unique(u, return_counts=True)[1].max() > len(u) / 2:
        low, high = bulk_range(u, _ALIKE)  # pulses of one sign say little about the other's
    else:
        low, high = _without_fill_values(u)
        rest = u[~covered(Trace(u, starts).spikes().spans, len(u))]
        low, high = np.fmax(low, np.fmin.reduce(rest)), np.fmin(high, np.fmax.reduce(rest))
    if low == high:  # the rest shows nothing of what the input can do
        return np.zeros(len(u))
    far, distances = outside(u, (low, high)), np.zeros(len(u))
    distances[far] = (u[far] - np.clip(u[far], low, high)) / (high - low)
    return distances


def _without_fill_values(u: Floats) -> tuple[float, float]:
    """Return an input's range, without a rare repeated value that lies just beyond it."""
    wide, narrow = bulk_range(u), bulk_range(u, _NEAR)
    below, above = u[(wide[0] <= u) & (u < narrow[0])], u[(narrow[1] < u) & (u <= wide[1])]
    low, high = (2 < len(v) <= _FILL_SHARE * len(u) and np.ptp(v) == 0 for v in (below, above))
    return (narrow if low else wide)[0], (narrow if high else wide)[1]


def _alike(distances: Floats) -> list[Bools]:
    """Group the outlying samples by their side and their order of magnitude."""
    groups = []
    for sizes in distances, -distances:
        ordered = np.unique(sizes[sizes > 0])
        for group in np.split(ordered, np.flatnonzero(ordered[1:] > _ALIKE * ordered[:-1]) + 1):
            if len(group):
                groups.append((sizes >= group[0]) & (sizes <= group[-1]))
    return groups


def bridge_inputs(signals: Floats, starts: Ints, inputs: Sequence[int] | Ints) -> Floats:
    """Return the signals with the inputs' short gaps filled, where their neighbours tell how.

    Training for a long horizon needs long unbroken stretches. A gap is bridged if the input
    is smooth, or if it moves in steps and holds one level on both sides.
    """
    signals = signals.copy()
    run = np.searchsorted(starts, np.arange(len(signals)), "right")
    for s in inputs:
        u = signals[:, s]
        gaps, misses = stretches(np.isnan(u)), np.diff(u, 2) / 2
        if not len(gaps) or np.isnan(misses).all():
            continue
        gaps = gaps[(gaps[:, 0] > 0) & (gaps[:, 1] < len(u))]
        before, after = gaps[:, 0] - 1, gaps[:, 1]
        smooth = np.nanmean(misses**2) <= _SMOOTH * np.nanvar(u)
        stepped = np.mean(misses[~np.isnan(misses)] == 0) > 0.5
        known = smooth | (stepped & (u[before] == u[after]))
        short = (after - before <= _LONGEST_BRIDGE + 1) & (run[before] == run[after])
        rows = covered(gaps[known & short], len(u))
        u[rows] = interpolated(u)[rows]
    return signals
