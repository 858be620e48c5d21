"""Where a predictor settles under each of many constant inputs, all at once."""

from typing import NamedTuple

import numpy as np

from .._jit import Bools, Floats
from .loop import Loop
from .predictor import Predictor
from .recursion import Segments, run

_STEPS = 200  # of simulation, which pick the stable equilibrium for Newton's method to find
_NEWTON_STEPS, _BALANCED = 6, 1e-11  # the second is a drift in one step, over a channel's size
_FARTHEST = 1e6  # in such sizes: a run that gets there has diverged


class Settling(NamedTuple):
    """A plant model under constant inputs. Its methods take a row for each operating point."""

    plant: Predictor  # muted
    loop: Loop

    def features(self, inputs: Floats, channels: Floats) -> Floats:
        """Return the map's features where the inputs and the channels stay constant."""
        return inputs @ self.loop.drive.T + channels @ self.loop.held.T

    def approached(self, inputs: Floats, channels: Floats) -> Floats:
        """Return the channels after a simulation from these; unchanged where it diverges."""
        n, n_lags = len(inputs), len(self.loop.feed) - self.plant.n_hidden
        table = np.ascontiguousarray(self.features(inputs, channels)[:, :n_lags])
        rows = np.arange(n).repeat(_STEPS)
        states = channels.repeat(np.diff(self.loop.bounds), axis=1)
        outputs = run(self.plant, Segments(table, rows, rows, n), states)[_STEPS - 1 :: _STEPS]
        return self._sound(np.hstack([outputs, states[:, self.plant.hidden]]), channels)

    def balanced(self, inputs: Floats, channels: Floats) -> tuple[Floats, Bools]:
        """Return the equilibria near these channels, and which of them were found."""
        for remaining in reversed(range(_NEWTON_STEPS + 1)):
            X = self.features(inputs, channels)
            drift = self.plant.values(X) - channels
            found = (np.abs(drift) < _BALANCED * self._scale(channels)).all(axis=1)
            if found.all() or not remaining:
                break
            step = self.loop.settled(self.plant.gradients(X), drift[..., None])[..., 0]
            channels = self._sound(channels + step, channels)
        return channels, found

    def _scale(self, channels: Floats) -> Floats:
        net = self.plant.net
        return np.median(np.abs(channels), axis=0) + (net.frame.y_scale if net.compiled else 1e-300)

    def _sound(self, new: Floats, old: Floats) -> Floats:
        is_near = np.abs(new - old) < _FARTHEST * self._scale(old)
        return np.where(is_near.all(axis=1, keepdims=True), new, old)
