"""The sensitivity model (32): the recursion's derivative, carried beside its state.

Each value in the state has a row of derivatives, and each step filters the map's own
gradient through the feedback path. The columns are the directions in which the initial
state may move, then the noise network's weights, then the first `n_free` of the network's.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints, compiled, inlined
from .networks.frame import FREE, add_scaled, input_slope, put_scaled, scratch
from .networks.protocol import differentiate
from .noise import BASIS, PAST, basis
from .predictor import Predictor
from .recursion import (
    Scratch,
    Segments,
    advance,
    is_at_limit,
    is_trusted,
    noise_registers,
    predict,
    push,
)

_BLOCK_VALUES = 2**16  # a block of derivatives of this size stays in cache
_FEWEST_BLOCK_ROWS, _FEWEST_BLOCK_STEPS = 256, 96  # fewer make BLAS slow


class Tangents(NamedTuple):
    """The derivatives of a state. Rows stay where they are, and `places` shifts in their stead."""

    directions: Floats  # (n_state, n_directions): the derivatives of the initial state
    size: int  # the number of columns
    in_full: bool  # whether more is needed than the weights that the outputs are linear in
    is_direct: bool  # whether an output's derivatives are its channel's, and need no copy
    rows: Floats  # (n_state, width)
    places: Ints  # the row of each value in the state
    channels: Floats  # (n_channels, width): the derivatives of the map's outputs

    @classmethod
    def of(cls, predictor: Predictor, directions: Floats, n_free: int | None) -> Tangents:
        """Return space for them; with `n_free` None, for the initial state's columns alone."""
        n_state, n_directions = directions.shape
        first, wiring = n_directions + predictor.noise.theta.size, predictor.wiring
        width = first + len(predictor.net.theta)
        return cls(
            directions,
            n_directions if n_free is None else first + n_free,
            len(wiring.features) > 0 or (n_free or 0) > predictor.net.n_proportional,
            n_free == len(predictor.net.theta) and predictor.n_state == predictor.n_plant,
            scratch(n_state, width)[FREE:],
            np.arange(n_state),
            scratch(len(wiring.bounds) - 1, width)[FREE:],
        )


@inlined
def restart(tangents: Tangents) -> None:
    """Set the derivatives to those of a segment's initial state."""
    for i in range(len(tangents.places)):
        tangents.places[i] = i
        _clear(tangents.rows[i], tangents.size)
        for p in range(tangents.directions.shape[1]):
            tangents.rows[i, p] = tangents.directions[i, p]


@inlined
def _add_lagged(out: Floats, gain: float, tangents: Tangents, slot: int) -> None:
    add_scaled(out, 0, gain, tangents.rows[tangents.places[slot]], 0, tangents.size)


@inlined
def _clear(row: Floats, n: int) -> None:
    for p in range(n):
        row[p] = 0.0


@inlined
def _differentiate_channel(
    predictor: Predictor, c: int, work: Scratch, tangents: Tangents, out: Floats
) -> None:
    """Write a channel's own gradient, plus its slopes times the state's derivatives."""
    net, wiring = predictor.net, predictor.wiring
    first = tangents.directions.shape[1] + predictor.noise.theta.size
    if is_at_limit(predictor.limits, c, work.channels[c]):
        _clear(out, tangents.size)
        return
    _clear(out, first)
    differentiate(net, c, work.net, out[first:], tangents.in_full)
    for i in range(len(wiring.features)):
        slope = input_slope(net.frame, c, wiring.features[i], work.net)
        _add_lagged(out, slope, tangents, wiring.slots[i])


@inlined
def _differentiate_noise(
    predictor: Predictor, o: int, state: Floats, work: Scratch, tangents: Tangents, out: Floats
) -> None:
    """Add the derivatives of what the noise state adds to an output."""
    noise, disturbance = predictor.noise, predictor.disturbance
    residuals, _, errors, _ = noise_registers(predictor, o)
    if len(disturbance.lags):
        _add_lagged(out, disturbance.moving_average[o], tangents, errors)
    for j in range(len(disturbance.lags)):
        slot = residuals + disturbance.lags[j] - 1
        _add_lagged(out, disturbance.autoregressive[o, j], tangents, slot)
    for j in range(noise.order):
        work.noise[PAST, j] = state[errors + j]
    for j in range(-1, noise.order if noise.order else -1):
        gain = basis(noise, o, j, -1, work.noise)
        first = tangents.directions.shape[1] + o * len(noise.origin)
        if j >= 0:
            _add_lagged(out, gain, tangents, errors + j)
        elif first < tangents.size:
            for p in range(len(noise.origin)):
                out[first + p] += work.noise[BASIS, p] - noise.origin[p]


@inlined
def _push_row(
    tangents: Tangents, start: int, stop: int, a: float, of_a: Floats, b: float, of_b: Floats
) -> None:
    """Shift the derivatives ``a * of_a + b * of_b`` into a register."""
    if stop > start:
        oldest = tangents.places[stop - 1]
        push(tangents.places, start, stop, oldest)
        put_scaled(tangents.rows[oldest], 0, a, of_a, 0, tangents.size)
        if b != 0.0:
            add_scaled(tangents.rows[oldest], 0, b, of_b, 0, tangents.size)


@inlined
def step_with_tangents(
    predictor: Predictor,
    segments: Segments,
    row: int,
    state: Floats,
    work: Scratch,
    tangents: Tangents,
    predicted: Floats,
    out: Floats,
) -> None:
    """Take a step of the recursion, and write the derivatives of its prediction to `out`."""
    predict(predictor, segments.table, row, state, work, predicted)
    n_direct = len(out) if tangents.is_direct else 0
    for c in range(len(tangents.channels)):
        own = out[c] if c < n_direct else tangents.channels[c]
        _differentiate_channel(predictor, c, work, tangents, own)
    bounds, trusted = predictor.wiring.bounds, is_trusted(segments, row)
    for c in range(len(tangents.channels)):
        plant = whole = out[c] if c < n_direct else tangents.channels[c]
        kept = 1.0
        if c < len(out):
            whole = out[c]
            if not n_direct:
                put_scaled(whole, 0, 1.0, plant, 0, tangents.size)
            known = len(segments.measured) > 0 and not np.isnan(segments.measured[row, c])
            if predictor.noise.order or len(predictor.disturbance.lags):
                _differentiate_noise(predictor, c, state, work, tangents, whole)
                if is_at_limit(predictor.limits, c, predicted[c]):
                    _clear(whole, tangents.size)
                residuals, residuals_stop, errors, errors_stop = noise_registers(predictor, c)
                seen = 1.0 if known and trusted else 0.0
                _push_row(tangents, residuals, residuals_stop, -1.0, plant, 1.0 - seen, whole)
                _push_row(tangents, errors, errors_stop, -seen, whole, 0.0, whole)
            if predictor.wiring.measured_lags:
                plant, kept = whole, 0.0 if known else 1.0
        _push_row(tangents, bounds[c], bounds[c + 1], kept, plant, 0.0, whole)
    advance(predictor, state, work, predicted, segments.measured, row, trusted)


@compiled
def _sensitize(
    predictor: Predictor,
    segments: Segments,
    first: int,
    states: Floats,
    work: Scratch,
    tangents: Tangents,
    predicted: Floats,
    out: Floats,
) -> None:
    for i in range(len(out)):
        step = first + i
        row, segment = segments.rows[step], segments.segment[step]
        if step == 0 or segment != segments.segment[step - 1]:
            restart(tangents)
        state = states[segment]
        step_with_tangents(predictor, segments, row, state, work, tangents, predicted, out[i])


def sensitivities(
    predictor: Predictor, segments: Segments, states: Floats, directions: Floats, n_free: int
) -> Iterator[tuple[slice, Floats]]:
    """Run from `states`, and yield some steps at a time with their predictions' derivatives.

    Each block has shape (steps, outputs, columns). The next one overwrites it.
    """
    n, n_outputs = len(segments.rows), predictor.n_outputs
    work, tangents = Scratch.of(predictor), Tangents.of(predictor, directions, n_free)
    n_rows = max(_BLOCK_VALUES // tangents.size, _FEWEST_BLOCK_ROWS)
    length = min(n, max(n_rows // n_outputs, _FEWEST_BLOCK_STEPS) + 1)
    block, predicted = np.zeros((length, n_outputs, tangents.size)), np.empty(n_outputs)
    for first in range(0, n, length):
        part = block[: n - first]
        _sensitize(predictor, segments, first, states, work, tangents, predicted, part)
        yield slice(first, first + len(part)), part
