"""Where a model comes to rest under constant inputs."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import optimize

from .._jit import Floats
from .member import Member
from .recursion import Segments, run

if TYPE_CHECKING:
    from .model import Model

_SETTLING = 500  # steps of simulation that bring the search near a stable equilibrium
_TIME_CONSTANTS = 0.5  # a record shorter than this many of them shows an integrator
_UNKNOWN_ROWS = 10_000  # for a model from a file that does not tell its record's length
_STILL = 0.5  # standard deviations: an integrator that drifts less over the record is balanced
_BALANCED = 1e-9  # a drift in one step, in standard deviations, that counts as none
_FARTHEST = 1e4  # standard deviations; a root beyond that is an integrator's rounding error


def features_at(model: Model, member: Member, inputs: Floats, channels: Floats) -> Floats:
    """Return the row of features under constant inputs, outputs and hidden states."""
    outputs, hidden = np.split(channels, [len(model.center)])
    signals = model.schema.signals(inputs[None], outputs)[0]
    return np.append(signals[member.lags.signal], hidden)[None]


def equilibrium(model: Model, member: Member, inputs: Floats) -> Floats | None:
    """Return the outputs and hidden states that constant inputs keep as they are, if any do.

    Among several, it is the one that a simulation from the training mean nears.
    """
    predictor, (center, spread) = member.predictor.muted(), _usual(model, member)
    row = features_at(model, member, inputs, center)[:, : len(member.lags.lag)]
    state, steps = predictor.steady_state(center)[None], np.zeros(_SETTLING, dtype=np.int64)
    outputs = run(predictor, Segments(row, steps, steps, 1), state)[-1]
    settled = (np.append(outputs, state[0, predictor.hidden]) - center) / spread

    def drift(z: Floats) -> Floats:
        return _drift(model, member, inputs, center + z * spread) / spread

    for guess in settled, np.zeros(len(center)):
        if np.abs(guess).max() < _FARTHEST:
            z = optimize.root(drift, guess, tol=1e-13).x
            if np.abs(drift(z)).max() < _BALANCED and np.abs(z).max() < _FARTHEST:
                found = center + z * spread
                if not integrates(model, member, inputs, found):
                    return found
    # An integrator rests anywhere or nowhere, so a root of its fitted model means nothing.
    rest = nearest_rest(model, member, inputs, model.center)
    n_rows = model.schema.n_rows or _SETTLING
    is_still = np.abs(_drift(model, member, inputs, rest) / spread).max() * n_rows < _STILL
    return rest if is_still and integrates(model, member, inputs, rest) else None


def integrates(model: Model, member: Member, inputs: Floats, channels: Floats) -> bool:
    """Tell whether the plant has a mode there that the training record cannot tell from a sum."""
    slopes = member.predictor.gradients(features_at(model, member, inputs, channels))[0]
    distance = np.abs(model.loop(member).poles(slopes) - 1).min(initial=np.inf)
    return bool(distance * (model.schema.n_rows or _UNKNOWN_ROWS) < _TIME_CONSTANTS)


def rest_state(model: Model, member: Member, inputs: Floats) -> Floats:
    """Return the equilibrium. A plant without one, such as an integrator, rests at its mean."""
    found = equilibrium(model, member, inputs)
    return nearest_rest(model, member, inputs, model.center) if found is None else found


def nearest_rest(model: Model, member: Member, inputs: Floats, outputs: Floats) -> Floats:
    """Return some given outputs, and the hidden states that drift least beside them."""
    if not member.predictor.n_hidden:
        return outputs
    center, spread = _usual(model, member)
    n = len(outputs)

    def channels(z: Floats) -> Floats:
        return np.append(outputs, center[n:] + z * spread[n:])

    def drift(z: Floats) -> Floats:
        return _drift(model, member, inputs, channels(z)) / spread

    return channels(optimize.least_squares(drift, np.zeros(len(center) - n)).x)


def _drift(model: Model, member: Member, inputs: Floats, channels: Floats) -> Floats:
    return member.predictor.values(features_at(model, member, inputs, channels))[0] - channels


def _usual(model: Model, member: Member) -> tuple[Floats, Floats]:
    """Return the means and standard deviations of the outputs, then of the hidden states."""
    if member.prior is None:
        return model.center, model.spread
    hidden = member.predictor.hidden
    spread = np.linalg.norm(member.prior.directions[hidden], axis=1)
    spread = np.where(spread > 0, spread, 1)
    return np.append(model.center, member.prior.mean[hidden]), np.append(model.spread, spread)
