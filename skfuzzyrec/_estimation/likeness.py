"""How near one network comes to standing in for another."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats
from .._model.loop import Loop
from .._model.networks.protocol import Network
from .objective import Objective, Point, Prior
from .solver import LevenbergMarquardt
from .starts import blank_prior

_POLISHING_STEPS = 25  # it starts near its end, so few need them all
FEW_WEIGHTS = 350  # a larger network gets fewer steps, so that it takes no longer


class Likeness(NamedTuple):
    """What it takes for another network to stand in for a trained one."""

    loop: Loop
    X: Floats  # the features that it meets
    objective: Objective  # what it does, or was trained to do; it starts from that network
    variance: Floats  # of its own errors

    def distance(self, net: Network) -> float:
        """Return the mean square error that another network adds, over this one's own."""
        return self._excess(self._start(net), self._start(self.objective.net))

    def polished(self, net: Network, prior: Prior, n_free: int, enough: float) -> Any:
        """Return another network, trained on the objective until its distance is `enough`."""
        n_steps = round(_POLISHING_STEPS * min(FEW_WEIGHTS / n_free, 1) ** 2)
        objective = self._for(net, prior=prior, n_free=n_free, alpha=1.0, first_damping=1.0)
        own = self._start(self.objective.net)
        for point in LevenbergMarquardt(objective, n_steps):
            if self._excess(point, own) < enough:
                break
        return point.net

    def _excess(self, other: Point, own: Point) -> float:
        excess = np.nan_to_num(other.variance - own.variance, nan=np.inf)
        return float(np.mean(excess / self.variance))

    def _for(self, net: Network, **changes: Any) -> Objective:
        return replace(
            self.objective, predictor=self.objective.predictor._replace(net=net), **changes
        )

    def _start(self, net: Network) -> Point:
        objective = self._for(net, prior=blank_prior(len(net.theta)), n_free=0)
        return objective.at(objective.start)
