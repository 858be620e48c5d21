"""The global linear model, and the coordinates that both networks work in."""

from typing import NamedTuple

import numpy as np

from .._jit import Floats
from .._model.networks.frame import Frame
from .._records.fill import Moments, blocks, moments
from .regression import with_fixed_signs


class Linear(NamedTuple):
    """A least-squares fit on uncorrelated coordinates of unit variance."""

    frame: Frame  # y_scale is the residual's standard deviation
    theta: Floats  # (n_outputs, 1 + n_coords), in the frame's units
    power: Floats  # each coordinate's variance among the standardised features
    scale: Floats  # each feature's standard deviation; infinite for a constant
    y_std: Floats
    moments: Moments

    @property
    def exact(self) -> bool:
        """Whether the fit leaves nothing but rounding error."""
        return bool(np.all(self.frame.y_scale <= 1e-9 * self.y_std))

    def rescaled(self, y_center: Floats, y_scale: Floats) -> Linear:
        """Return the frame with other output units, and the linear path at zero."""
        frame = self.frame._replace(y_center=y_center, y_scale=y_scale)
        return self._replace(frame=frame, theta=np.zeros_like(self.theta))

    def behind(self, gain: Floats, offset: Floats) -> Linear:
        """Return the fit that takes x where this one takes ``gain * x + offset``."""
        frame, features = self.frame.behind(gain, offset), self.moments.behind(gain, offset)
        return self._replace(frame=frame, scale=self.scale / np.abs(gain), moments=features)

    def spreads(self, whitening: float) -> Floats:
        """Return the sizes expected of weights on the coordinates, with unit sum of squares.

        At zero whitening the standardised features count alike; at one the coordinates do.
        """
        power = self.power ** (1 - whitening)
        return np.sqrt(power / power.sum())


def unit_frame(features: Moments, n_outputs: int) -> Linear:
    """Return the frame that leaves the user's units as they are."""
    n = len(features.mean)
    frame = Frame(np.zeros(n), np.eye(n), np.zeros(n_outputs), np.ones(n_outputs))
    return Linear(
        frame, np.zeros((n_outputs, n + 1)), np.ones(n), np.ones(n), np.ones(n_outputs), features
    )


def fit_linear(X: Floats, Y: Floats, weight: Floats) -> Linear:
    """Whiten the features and regress the outputs on them."""
    center, covariance = features = moments(X, weight)
    scale = np.sqrt(covariance.diagonal())
    scale[scale == 0] = np.inf
    power, axes = np.linalg.eigh(covariance / scale / scale[:, None])
    kept = power > 1e-12 * max(power[-1], 1)
    kept[-1], power[-1] = True, max(power[-1], 1)
    power, axes = power[kept][::-1], with_fixed_signs(axes[:, kept][:, ::-1])
    mixing = np.ascontiguousarray(axes / np.sqrt(power) / scale[:, None])

    y_center, y_covariance = moments(Y, weight)
    y_std = np.sqrt(y_covariance.diagonal())
    y_std[y_std == 0] = 1.0
    share, slopes = weight / weight.sum(), np.zeros((len(power), Y.shape[1]))
    for _ in range(2):  # the second pass removes the rounding error of the first
        correction, variance = np.zeros_like(slopes), np.zeros(Y.shape[1])
        for rows in blocks(*X.shape):
            coords = (X[rows] - center) @ mixing
            residual = Y[rows] - y_center - coords @ slopes
            correction += coords.T @ (share[rows, None] * residual)
            variance += share[rows] @ residual**2
        slopes += correction
    y_scale = np.sqrt(np.maximum(variance - (correction**2).sum(axis=0), (1e-10 * y_std) ** 2))
    theta = np.column_stack([np.zeros(Y.shape[1]), (slopes / y_scale).T])
    return Linear(Frame(center, mixing, y_center, y_scale), theta, power, scale, y_std, features)
