"""A map wired into a loop, and the layout of the state that goes round it.

The state is a row of shift registers, each with its newest value first:

    past outputs | hidden states | past residuals | past errors

The first two are the plant's state, and the others the noise state. The residual is the
output less the plant's part of it, and the error is the output less its whole prediction.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .._records.lags import NO_FEEDBACK, Feedback
from .noise import Noise, silence

NO_LIMITS = np.zeros((0, 2))


class Disturbance(NamedTuple):
    """An ARMA model of each output's residual v, with e its prediction error.

    It predicts ``sum_j autoregressive[j] v(k - lags[j]) + moving_average e(k - 1)``.
    """

    lags: Ints  # increasing; empty for no disturbance model
    autoregressive: Floats  # (n_outputs, n_lags)
    moving_average: Floats  # (n_outputs,)


@cache
def no_disturbance(n_outputs: int) -> Disturbance:
    """Return the disturbance model that predicts nothing."""
    return Disturbance(np.zeros(0, np.int64), np.zeros((n_outputs, 0)), np.zeros(n_outputs))


class Wiring(NamedTuple):
    """How the map's outputs come back as its features.

    The map gives the outputs, then the next hidden states. It takes the lagged signals,
    then the hidden states.
    """

    bounds: Ints  # the map's output i enters the register state[bounds[i] : bounds[i + 1]]
    features: Ints  # these features are read from the state,
    slots: Ints  # at these places
    # Whether a measured output replaces the prediction in its register, as in an
    # equation-error model. Otherwise the plant runs free beside it: an output-error model.
    measured_lags: bool

    @classmethod
    def of(
        cls,
        n_outputs: int,
        feedback: Feedback = NO_FEEDBACK,
        hidden: range = range(0),
        measured_lags: bool = True,
    ) -> Wiring:
        """Wire up some past outputs, and the features that are `hidden` states."""
        if not len(feedback.lag) + len(hidden):
            return cls(
                np.zeros(n_outputs + 1, np.int64), feedback.feature, feedback.lag, measured_lags
            )
        depths = np.zeros(n_outputs + len(hidden) + 1, dtype=np.int64)
        np.maximum.at(depths, feedback.output + 1, feedback.lag)
        depths[n_outputs + 1 :] = 1
        bounds = np.cumsum(depths)
        features = np.append(feedback.feature, np.arange(hidden.start, hidden.stop))
        slots = np.append(bounds[feedback.output] + feedback.lag - 1, bounds[n_outputs:-1])
        return cls(bounds, features, slots, measured_lags)


class Predictor(NamedTuple):
    """y(k) = f(lags, hidden states) + g(past errors) + the disturbance's prediction."""

    net: Any  # a `Map`; a `Network` wherever derivatives are taken
    wiring: Wiring
    noise: Noise
    disturbance: Disturbance
    # (n_outputs, 2), or empty: the lowest and highest values of f's outputs and of the prediction.
    limits: Floats = NO_LIMITS

    @classmethod
    def of(cls, net: Any, wiring: Wiring, n_outputs: int, noise: Noise | None = None) -> Predictor:
        """Return a predictor without a disturbance model."""
        return cls(net, wiring, noise or silence(n_outputs), no_disturbance(n_outputs))

    @property
    def n_outputs(self) -> int:
        """The number of measured outputs."""
        return len(self.noise.reach)

    @property
    def n_hidden(self) -> int:
        """The number of hidden states."""
        return len(self.wiring.bounds) - 1 - self.n_outputs

    @property
    def n_plant(self) -> int:
        """The length of the plant's state."""
        return int(self.wiring.bounds[-1])

    @property
    def hidden(self) -> slice:
        """Where the hidden states stand in the state."""
        return slice(self.n_plant - self.n_hidden, self.n_plant)

    @property
    def n_state(self) -> int:
        """The length of the whole state."""
        return self.n_plant + self.n_outputs * sum(noise_depths(self))

    def muted(self) -> Predictor:
        """Return the plant model alone."""
        return self._replace(noise=self.noise.muted(), disturbance=no_disturbance(self.n_outputs))

    def limited(self, channels: Floats) -> Floats:
        """Return values whose first columns, the outputs, are held within the limits."""
        n, limited = len(self.limits), channels.copy()
        limited[..., :n] = np.clip(channels[..., :n], *self.limits.T)
        return limited

    def values(self, X: Floats) -> Floats:
        """Return the plant's outputs and next hidden states on rows of features."""
        return self.limited(self.net.values(X))

    def gradients(self, X: Floats) -> Floats:
        """Return their derivatives, which are zero beyond a limit."""
        slopes = self.net.gradients(X)
        if len(self.limits):
            free = self.net.values(X)
            slopes[self.limited(free) != free] = 0
        return slopes

    def blank_states(self, n: int) -> Floats:
        """Return states whose past outputs are NaN, which leaves them to the lag table."""
        states = np.zeros((n, self.n_state))
        states[:, : self.hidden.start] = np.nan
        return states

    def steady_state(self, channels: Floats) -> Floats:
        """Return the state in which the outputs and hidden states have long had these values."""
        state = np.zeros(self.n_state)
        state[: self.n_plant] = np.repeat(channels, np.diff(self.wiring.bounds))
        return state


def noise_depths(predictor: Predictor) -> tuple[int, int]:
    """Return how many residuals, and how many errors, each output's registers hold."""
    lags = predictor.disturbance.lags
    n_residuals = lags[len(lags) - 1] if len(lags) else 0
    return n_residuals, max(predictor.noise.order, min(n_residuals, 1))
