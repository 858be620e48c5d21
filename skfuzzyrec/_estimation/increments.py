"""Integrating outputs: the network gives their increments, and never sees their level."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .._records.lags import Feedback
from .family import Fit
from .one_step.samples import Samples
from .starts import Start


class Increments(NamedTuple):
    """The change from levels to increments. Without integrators it changes nothing."""

    differences: Floats  # (n_lags, n_lags): turns an integrator's lags into their steps
    carry: Floats  # (n_lags, n_outputs): picks its last value

    @classmethod
    def of(cls, feedback: Feedback, integrating: Ints, n_lags: int, n_outputs: int) -> Increments:
        """Return the change for features with this feedback."""
        differences, carry = np.eye(n_lags), np.zeros((n_lags, n_outputs))
        for o in integrating:
            own = feedback.feature[feedback.output == o]
            if 1 not in feedback.lag[feedback.output == o]:
                raise ValueError("An integrating output needs lag 1 among its output_lags.")
            differences[own[0], own[0]], carry[own[0], o] = 0, 1
            for newer, older in pairwise(own):
                differences[[newer, older], older] = 1, -1
        return cls(differences, carry)

    def rows(self, X: Floats, Y: Floats) -> tuple[Floats, Floats]:
        """Return lags and outputs as the network has them."""
        return (X @ self.differences, Y - X @ self.carry) if self.carry.any() else (X, Y)

    def samples(self, samples: Samples) -> Samples:
        """Do `rows` for samples."""
        X, Y = self.rows(samples.X, samples.Y)
        return samples._replace(X=X, Y=Y)

    def summed(self, net: Any, X: Floats) -> Any:
        """Return a network of increments as one of levels, centred on the lags X."""
        if not self.carry.any():
            return net
        frame, n = net.frame, len(self.differences)
        differences = np.eye(len(frame.center))
        carry = np.zeros((len(frame.center), len(frame.y_scale)))
        differences[:n, :n], carry[:n, : self.carry.shape[1]] = self
        center = np.append(X.mean(axis=0), frame.center[n:])
        center += (frame.center - center @ differences) @ np.linalg.pinv(differences)
        levels = {"center": center, "y_center": frame.y_center + center @ carry, "carry": carry}
        return net._replace(frame=frame._replace(mixing=differences @ frame.mixing, **levels))

    def start(self, start: Start, X: Floats) -> Start:
        """Do `summed` for an untrained network."""
        return start._replace(net=self.summed(start.net, X))

    def fit(self, fit: Fit, samples: Samples) -> Fit:
        """Do `summed` for a network that was trained on the increments of these samples."""
        return fit.restated(self.summed(fit.net, samples.X), samples) if self.carry.any() else fit
