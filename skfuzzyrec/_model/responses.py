"""A model's small-signal step responses at many operating points."""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .._records.record import Record
from .loop import Loop
from .median import median
from .model import Model
from .settling import Settling

_SETTLED = 6  # time constants of the slowest pole, after which a response has ended
_FEWEST_STEPS, _MOST_STEPS = 30, 2000  # beyond the longest lag
_HUGE = 1e12  # an unstable response stops growing here


class Responses(NamedTuple):
    """Responses to a small step in each used input, or for a time series in a disturbance."""

    signals: Floats  # (n_points, n_signals): the operating points
    steps: Floats  # (n_points, n_steps, n_outputs, n_inputs): for each unit of the step
    gains: Floats  # (n_points, n_outputs, n_inputs)
    radius: Floats  # (n_points,): of the largest pole


def local_responses(model: Model, record: Record, rows: Ints) -> Responses:
    """Return the responses where some rows' inputs would settle, or else at those rows' states."""
    schema, n_outputs, signals = model.schema, len(model.center), model.held(record).signals[rows]
    loops = [Loop.of(m.predictor.wiring, m.lags, schema.used_inputs) for m in model.members]
    slopes, outputs = [], []
    for index, (member, loop) in enumerate(zip(model.members, loops, strict=True)):
        plant, X = member.predictor.muted(), model.features(index, record)[rows]
        if len(schema.used_inputs) and not len(plant.net.frame.carry if plant.net.compiled else ()):
            X = _settled(Settling(plant, loop), signals[:, schema.used_inputs], X, model.spread)
        slopes.append(plant.gradients(X))
        outputs.append(plant.values(X)[:, :n_outputs])
    signals[:, schema.outputs] = median(outputs)
    pairs = list(zip(loops, slopes, strict=True))
    radius = median([np.abs(loop.poles(own)).max(axis=1, initial=0) for loop, own in pairs])
    slowest = -1 / np.log(np.clip(np.quantile(radius, 0.9), 1e-9, 1 - 1e-9))
    n_steps = schema.lags.longest + int(np.clip(_SETTLED * slowest, _FEWEST_STEPS, _MOST_STEPS))
    steps, gains = zip(
        *(
            _respond(loop, own, member.lags.lag, n_steps, n_outputs)
            for (loop, own), member in zip(pairs, model.members, strict=True)
        ),
        strict=True,
    )
    return Responses(signals, median(list(steps)), median(list(gains)), radius)


def _settled(settling: Settling, inputs: Floats, X: Floats, spread: Floats) -> Floats:
    """Return the features at each row's equilibrium, or at its state if none lies within reach."""
    start = settling.plant.values(X)
    channels, found = settling.balanced(inputs, settling.approached(inputs, start))
    found &= (np.abs(channels - start)[:, : len(spread)] < _SETTLED * spread).all(axis=1)
    return settling.features(inputs, np.where(found[:, None], channels, start))


def _respond(
    loop: Loop, slopes: Floats, lags: Ints, n_steps: int, n_outputs: int
) -> tuple[Floats, Floats]:
    """Return the outputs' step responses and steady-state gains, given the map's slopes."""
    delays = np.append(lags, np.zeros(len(loop.drive) - len(lags)))[:, None]
    load = np.eye(slopes.shape[1], n_outputs) * np.ones((len(slopes), 1, 1))

    def push(k: int) -> Floats:
        return slopes @ (loop.drive * (delays <= k)) if loop.drive.size else load

    fed, feedback = np.diff(loop.bounds) > 0, slopes @ loop.feed
    state = np.zeros((len(slopes), loop.bounds[-1], push(0).shape[2]))
    steps = np.empty((len(slopes), n_steps, n_outputs, state.shape[2]))
    for k in range(n_steps):
        channels = np.clip(feedback @ state + push(k), -_HUGE, _HUGE)
        state = np.roll(state, 1, axis=1)
        state[:, loop.bounds[:-1][fed]], steps[:, k] = channels[:, fed], channels[:, :n_outputs]
    return steps, loop.settled(slopes, push(n_steps))[:, :n_outputs]
