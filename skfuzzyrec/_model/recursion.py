"""The one recursion: predict an output from the state, then advance the state.

A measurement corrects the state and a NaN lets it run free, so one step, k steps,
simulation, forecasting and streaming are all this loop.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Bools, Floats, Ints, compiled, inlined
from .._records.record import rows_between
from .networks.frame import INPUT, put_scaled, scratch
from .networks.protocol import evaluate, steps_per_call
from .noise import PAST, basis
from .predictor import Predictor, Wiring, noise_depths

_NOTHING, _NO_ROWS = np.zeros((0, 0)), np.zeros(0, dtype=bool)
_SINGLE_PRECISION = 1e30  # some regressors refuse larger features

register_depths = inlined(noise_depths)


class Segments(NamedTuple):
    """The steps of a recursion: runs of consecutive rows, each with a state of its own."""

    table: Floats  # (n_rows, n_lags): the lagged signals; the state overrides past outputs
    rows: Ints  # the row of each step
    segment: Ints  # the segment of each step
    n_segments: int
    measured: Floats = _NOTHING  # (n_rows, n_outputs); empty for a free run
    estimated: Bools = _NO_ROWS  # marks rows with estimated features, whose error is no noise

    @classmethod
    def between(cls, table: Floats, starts: Ints, stops: Ints, *measurements: Floats) -> Segments:
        """Return the segments from each start to its stop."""
        segment = np.repeat(np.arange(len(starts)), stops - starts)
        return cls(table, rows_between(starts, stops), segment, len(starts), *measurements)

    @property
    def depth(self) -> Ints:
        """How many steps of its segment come before each step."""
        steps = np.arange(len(self.rows))
        return steps - np.maximum.accumulate(steps * (np.diff(self.segment, prepend=-1) != 0))

    def part(self, steps: slice | Ints) -> Segments:
        """Return some of the steps."""
        return self._replace(rows=self.rows[steps], segment=self.segment[steps])


class Scratch(NamedTuple):
    """The space that a step works in."""

    net: Floats
    noise: Floats
    channels: Floats  # the map's outputs: the plant's, then the next hidden states

    @classmethod
    def of(cls, predictor: Predictor, n_lags: int = 0) -> Scratch:
        """Return space for a predictor; `n_lags` sizes it if its map is not compiled."""
        work = predictor.net.scratch() if predictor.net.compiled else scratch(0, n_lags)
        return cls(work, predictor.noise.scratch(), np.zeros(len(predictor.wiring.bounds) - 1))


@inlined
def push(register: Floats, start: int, stop: int, value: float) -> None:
    """Shift a value into a register."""
    for i in range(stop - 1, start, -1):
        register[np.uint64(i)] = register[np.uint64(i - 1)]
    if stop > start:
        register[np.uint64(start)] = value


@inlined
def noise_registers(predictor: Predictor, output: int) -> tuple[int, int, int, int]:
    """Return the bounds of an output's register of residuals, then of errors."""
    bounds, (n_residuals, n_errors) = predictor.wiring.bounds, register_depths(predictor)
    n_plant = bounds[len(bounds) - 1]
    residuals = n_plant + output * n_residuals
    errors = n_plant + len(predictor.noise.reach) * n_residuals + output * n_errors
    return residuals, residuals + n_residuals, errors, errors + n_errors


@inlined
def gather(wiring: Wiring, table: Floats, row: int, state: Floats, work: Floats) -> None:
    """Write the features to the INPUT row: those that the state has, and else the table's."""
    put_scaled(work[INPUT], 0, 1.0, table, row * table.shape[1], table.shape[1])
    for i in range(len(wiring.features)):
        value = state[np.uint64(wiring.slots[i])]
        if not np.isnan(value):
            work[INPUT, np.uint64(wiring.features[i])] = value


@inlined
def _limited(limits: Floats, output: int, value: float) -> float:
    if len(limits) and value < limits[output, 0]:
        return limits[output, 0]
    return limits[output, 1] if len(limits) and value > limits[output, 1] else value


@inlined
def is_at_limit(limits: Floats, output: int, value: float) -> bool:
    """Tell whether a channel is an output that a limit holds."""
    return output < len(limits) and not limits[output, 0] < value < limits[output, 1]


@inlined
def add_noise(predictor: Predictor, state: Floats, work: Scratch, out: Floats) -> None:
    """Write the prediction: the plant's outputs, and what the noise state adds to them."""
    noise, disturbance = predictor.noise, predictor.disturbance
    for o in range(len(noise.reach)):
        out[o] = work.channels[o] = _limited(predictor.limits, o, work.channels[o])
        if noise.order or len(disturbance.lags):
            residuals, _, errors, _ = noise_registers(predictor, o)
            out[o] += disturbance.moving_average[o] * state[errors]
            for j in range(len(disturbance.lags)):
                lagged = state[np.uint64(residuals + disturbance.lags[j] - 1)]
                out[o] += disturbance.autoregressive[o, j] * lagged
            if noise.order:
                for j in range(noise.order):
                    work.noise[PAST, j] = state[errors + j]
                out[o] += basis(noise, o, -1, -1, work.noise)
            out[o] = _limited(predictor.limits, o, out[o])


@inlined
def predict(
    predictor: Predictor, table: Floats, row: int, state: Floats, work: Scratch, out: Floats
) -> None:
    """Write the prediction of a row, and leave the map's outputs in `work` for `advance`."""
    gather(predictor.wiring, table, row, state, work.net)
    evaluate(predictor.net, work.net, work.channels)
    add_noise(predictor, state, work, out)


@inlined
def advance(
    predictor: Predictor,
    state: Floats,
    work: Scratch,
    predicted: Floats,
    measured: Floats,
    row: int,
    trusted: bool,
) -> None:
    """Move the state on by a sample. Unless the prediction is `trusted`, its error is zero."""
    wiring, n_outputs = predictor.wiring, len(predictor.noise.reach)
    for o in range(n_outputs):
        y = measured[row, o] if len(measured) else np.nan
        y = predicted[o] if np.isnan(y) else y
        lagged = y if wiring.measured_lags else work.channels[o]
        push(state, wiring.bounds[o], wiring.bounds[o + 1], lagged)
        if predictor.noise.order or len(predictor.disturbance.lags):
            error = y - predicted[o] if trusted and np.isfinite(predicted[o]) else 0.0
            residuals, residuals_stop, errors, errors_stop = noise_registers(predictor, o)
            push(state, residuals, residuals_stop, predicted[o] + error - work.channels[o])
            push(state, errors, errors_stop, error)
    for i in range(n_outputs, len(work.channels)):
        state[np.uint64(wiring.bounds[i])] = work.channels[i]


@inlined
def is_trusted(segments: Segments, row: int) -> bool:
    """Tell whether a row's features are all known."""
    return len(segments.estimated) == 0 or not segments.estimated[row]


@compiled
def run_steps(
    predictor: Predictor,
    segments: Segments,
    states: Floats,
    work: Scratch,
    predicted: Floats,
    visited: Floats,
) -> None:
    """Do `run` for a compiled network, in space that the caller provides."""
    for step in range(len(segments.rows)):
        row, state = segments.rows[step], states[segments.segment[step]]
        for i in range(visited.shape[1]):
            visited[step, i] = state[i]
        predict(predictor, segments.table, row, state, work, predicted[step])
        trusted = is_trusted(segments, row)
        advance(predictor, state, work, predicted[step], segments.measured, row, trusted)


def run(
    predictor: Predictor, segments: Segments, states: Floats, visited: Floats | None = None
) -> Floats:
    """Return the prediction at each step, and move each segment's state to its end.

    `visited`, if given, receives the state before each step.
    """
    n = len(segments.rows)
    predicted = np.empty((n, predictor.n_outputs))
    visited = np.empty((n, 0)) if visited is None else visited
    work = Scratch.of(predictor, segments.table.shape[1])
    if not predictor.net.compiled:
        pieces, own, last = _split_where_measured(predictor, segments, states)
        _run_in_lockstep(predictor, pieces, own, work, predicted, visited)
        states[:] = own[last]
        return predicted
    stride = steps_per_call(predictor.net)
    for steps in (slice(first, first + stride) for first in range(0, n, stride)):
        run_steps(predictor, segments.part(steps), states, work, predicted[steps], visited[steps])
    return predicted


def _split_where_measured(
    predictor: Predictor, segments: Segments, states: Floats
) -> tuple[Segments, Floats, Ints]:
    """Start a new segment wherever the lag table holds the whole state, so no step need wait.

    Also returns the states of them all, and which of those ends each old segment.
    """
    last = np.arange(len(states))
    if not len(segments.measured) or predictor.n_state > predictor.n_plant:
        return segments, states, last
    steps, depth = np.arange(len(segments.rows)), segments.depth
    reach = np.diff(predictor.wiring.bounds).max()
    unmeasured = np.isnan(segments.measured[segments.rows]).any(axis=1)
    waits = steps - np.maximum.accumulate(np.where(unmeasured, steps, -np.inf)) < reach
    waits |= (depth < reach) & ~np.isnan(states[segments.segment]).all(axis=1)
    opens = (depth == 0) | ~np.roll(waits, 1)
    piece = len(states) + np.cumsum(opens) - 1
    own = np.concatenate([states, predictor.blank_states(int(opens.sum()))])
    own[piece[depth == 0]] = states[segments.segment[depth == 0]]
    last[segments.segment] = piece
    return segments._replace(segment=piece, n_segments=len(own)), own, last


def _run_in_lockstep(
    predictor: Predictor,
    segments: Segments,
    states: Floats,
    work: Scratch,
    predicted: Floats,
    visited: Floats,
) -> None:
    """Do `run` with one call of the map for the first steps of all segments, and so on."""
    depth, loop = segments.depth, predictor._replace(net=None)
    order = np.argsort(depth, kind="stable")
    for steps in filter(len, np.split(order, np.flatnonzero(np.diff(depth[order])) + 1)):
        now = segments.part(steps)
        visited[steps] = states[now.segment, : visited.shape[1]]
        X = np.empty((len(steps), segments.table.shape[1]))
        _gather_rows(predictor.wiring, now, states, work.net, X)
        alive = (np.abs(X) < _SINGLE_PRECISION).all(axis=1)
        values = np.full((len(steps), predictor.n_outputs), np.nan)
        if alive.any():
            values[alive] = predictor.net.values(X[alive])
        _advance_rows(loop, now, states, work, values)
        predicted[steps] = values


@compiled
def _gather_rows(
    wiring: Wiring, segments: Segments, states: Floats, work: Floats, out: Floats
) -> None:
    for step in range(len(out)):
        gather(wiring, segments.table, segments.rows[step], states[segments.segment[step]], work)
        for j in range(out.shape[1]):
            out[step, j] = work[INPUT, j]


@compiled
def _advance_rows(
    predictor: Predictor, segments: Segments, states: Floats, work: Scratch, values: Floats
) -> None:
    for step in range(len(values)):
        row, state = segments.rows[step], states[segments.segment[step]]
        for o in range(values.shape[1]):
            work.channels[o] = values[step, o]
        add_noise(predictor, state, work, values[step])
        advance(predictor, state, work, values[step], segments.measured, row, True)
