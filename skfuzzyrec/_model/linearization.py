"""The plant model's state-space matrices at an operating point."""

from typing import NamedTuple

import numpy as np

from .._jit import Floats
from .equilibrium import features_at
from .median import middle
from .model import Model


class StateSpace(NamedTuple):
    """x(k+1) = A x + B u and y = C x + D u, where x is the model's without its noise state."""

    A: Floats
    B: Floats
    C: Floats
    D: Floats


def linearized(model: Model, inputs: Floats, rests: list[Floats]) -> StateSpace:
    """Linearise at constant inputs, with each member's outputs and hidden states at `rests`.

    A time series gets an input for each output: a disturbance that adds to it.
    """
    schema, line, n_outputs = model.schema, model.delay_line, len(model.center)
    n_plants = sum(member.predictor.n_plant for member in model.members)
    n_state, n_inputs = n_plants + len(line.lag), len(inputs) or n_outputs
    # Each row holds a value's derivatives in (x, u).
    unit = np.eye(n_state + n_inputs)
    signal = dict(zip(zip(line.signal, line.lag, strict=True), unit[n_plants:], strict=False))
    signal |= {(s, 0): unit[n_state + i] for i, s in enumerate(schema.inputs)}
    following, outputs, first = [], [], 0
    for member, rest in zip(model.members, rests, strict=True):
        predictor, wiring = member.predictor, member.predictor.wiring
        features = np.zeros((len(member.lags.lag) + predictor.n_hidden, len(unit)))
        for j, key in enumerate(zip(*member.lags, strict=True)):
            features[j] = signal.get(key, 0)
        features[wiring.features] = unit[first + wiring.slots]
        channels = predictor.gradients(features_at(model, member, inputs, rest))[0] @ features
        if not len(inputs):
            channels[:n_outputs] += unit[n_state:]
        for channel, start, stop in zip(channels, wiring.bounds, wiring.bounds[1:], strict=False):
            following += [channel, *unit[first + start : first + stop - 1]][: stop - start]
        outputs.append(channels[:n_outputs])
        first += predictor.n_plant
    following += [signal[s, lag - 1] for s, lag in zip(*line, strict=True)]
    leaders = middle(np.array([rest[:n_outputs] for rest in rests]))
    top = np.reshape(following, (n_state, len(unit)))
    bottom = np.array(outputs)[leaders, np.arange(n_outputs)]
    return StateSpace(*np.hsplit(top, [n_state]), *np.hsplit(bottom, [n_state]))
