"""A stress test that keeps default models from running away."""

import numpy as np

from ..._jit import Floats
from ..._model.networks.protocol import Network
from ..linear import Linear
from ..starts import linear_network
from .data import Stretches


class Guard:
    """Runs a network free on the record's inputs, and on others like them."""

    def __init__(self, data: Stretches, linear: Linear) -> None:
        self.trial = data.joined(data.reshuffled(4000, np.random.RandomState(0))).pieces(None)
        measured = data.Y[data.weight > 0]
        self.center = measured.mean(axis=0)
        # An integrator may wander as far as the linear model does.
        wander = np.nan_to_num(self._reach(linear_network(linear)), nan=1e300, posinf=1e300)
        self.limit = 2 * np.maximum(np.ptp(measured, axis=0), wander)
        self.binds = bool(np.all(wander < 1e300))

    def _reach(self, net: Network) -> Floats:
        return np.abs(self.trial.predict(net) - self.center).max(axis=0)

    def admits(self, net: Network) -> bool:
        """Tell whether the network stays near the measured range, if a linear model can."""
        return not self.binds or bool(np.all(self._reach(net) <= self.limit))
