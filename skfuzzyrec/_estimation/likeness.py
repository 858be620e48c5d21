"""How near one network comes to standing in for another."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats
from .._model.loop import Loop
from .._model.networks.protocol import Network
from .objective import Objective, Point, Prior
from .solver import minimize
from .starts import blank_prior

_POLISHING_STEPS = 25  # it starts near its end, so few need them all


class Likeness(NamedTuple):
    """What it takes for another network to stand in for a trained one."""

    loop: Loop
    X: Floats  # the features that it meets
    objective: Objective  # what it does, or was trained to do; it starts from that network
    variance: Floats  # of its own errors

    def distance(self, net: Network) -> float:
        """Return the mean square error that another network adds, over this one's own."""
        own, other = (self._start(one).variance for one in (self.objective.net, net))
        return float(np.mean(np.nan_to_num(other - own, nan=np.inf) / self.variance))

    def polished(self, net: Network, prior: Prior, n_free: int) -> Any:
        """Return another network trained on the objective."""
        return minimize(
            self._for(net, prior=prior, n_free=n_free, alpha=1.0, first_damping=1.0),
            _POLISHING_STEPS,
        ).net

    def _for(self, net: Network, **changes: Any) -> Objective:
        return replace(
            self.objective, predictor=self.objective.predictor._replace(net=net), **changes
        )

    def _start(self, net: Network) -> Point:
        objective = self._for(net, prior=blank_prior(len(net.theta)), n_free=0)
        return objective.at(objective.start)
