"""The prediction-error cost (25) of a model on a course, with its derivatives (28)."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dsyrk

from .._jit import Floats
from .._model.noise import Noise, stable_fraction
from .._model.recursion import Course, run, sensitivities
from .curvature import NoiseCurvature


class Prior(NamedTuple):
    """What is expected of each network parameter before the data is seen."""

    mean: Floats
    spread: Floats  # its natural size; the solver measures steps in this unit
    shrunk: Floats  # one where the penalty acts, zero where it does not
    lowest: Floats


class Point(NamedTuple):
    """A model, and how it does on the course."""

    offsets: Floats  # the free parameters' distance from the prior mean, in spreads
    net: Any  # of the objective's own kind
    noise: Noise
    predicted: Floats
    errors: Floats
    variance: Floats  # each output's weighted mean square error, 2 J
    loss: float


@dataclass
class Objective:
    """The loss ``n sum(log(variance)) + alpha |shrunk offsets|^2``.

    This is minus twice the log posterior with the noise level fitted, so `alpha` means
    the same in any units and at any horizon, and each output counts by its own precision.
    The free parameters are the noise weights, then the first `n_free` of the network's.
    """

    net: Any  # either kind of network
    noise: Noise
    prior: Prior
    course: Course
    target: Floats  # (n_steps, n_outputs); finite
    weight: Floats  # (n_steps,); zero for a step that is run but not scored
    n_free: int
    alpha: float = 0.0
    exact: bool = False  # add S to Gauss-Newton's Phi'Phi; for plants linear in the weights
    first_damping: float = 1.0
    floor: Floats | float = 0.0  # added to the variance; takes away the reward for interpolating
    n_scored: float = field(init=False)

    def __post_init__(self) -> None:
        self.n_scored = float(self.weight.sum())
        k, n_noise = self.n_free, self.noise.theta.size
        noise_spread = np.repeat(self.noise.reach, len(self.noise.origin))
        self._mean = np.concatenate([np.zeros(n_noise), self.prior.mean[:k]])
        self._spread = np.concatenate([noise_spread, self.prior.spread[:k]])
        self.shrunk = np.concatenate([np.zeros(n_noise), self.prior.shrunk[:k]])
        # The slight ridge on the noise weights fixes their one redundant direction.
        self._ridge = np.concatenate([np.ones(n_noise), np.zeros(k)])
        self._lowest = ((self.prior.lowest - self.prior.mean) / self.prior.spread)[:k]
        theta = np.concatenate([self.noise.theta.ravel(), self.net.theta[:k]])
        self.start = (theta - self._mean) / self._spread

    @property
    def penalty(self) -> Floats:
        """The penalty on each free parameter's squared offset."""
        return self.alpha * self.shrunk + self._ridge

    @property
    def nearly_quadratic(self) -> bool:
        """Whether only the noise model keeps the errors from being linear in the parameters."""
        return self.n_free <= self.net.n_proportional and not len(self.course.feedback)

    def resumed(self, point: Point, **changes: Any) -> "Objective":
        """Return an objective that starts from a point, with some fields changed."""
        return replace(self, **{"net": point.net, "noise": point.noise, **changes})

    def at(self, offsets: Floats) -> Point:
        """Run the model that has these parameters."""
        theta, n_noise = self._mean + self._spread * offsets, self.noise.theta.size
        noise = self.noise._replace(theta=theta[:n_noise].reshape(self.noise.theta.shape))
        net = self.net._replace(
            theta=np.concatenate([theta[n_noise:], self.net.theta[self.n_free :]])
        )
        predicted, errors = run(net, noise, self.course)
        with np.errstate(all="ignore"):  # a trial step may diverge
            variance = self.weight @ (self.target - predicted) ** 2 / self.n_scored
        variance += self.floor + (1e-12 * net.frame.y_scale) ** 2
        loss = self.n_scored * np.log(variance).sum() + self.penalty @ offsets**2
        return Point(
            offsets, net, noise, predicted, errors, variance, loss if loss < np.inf else np.inf
        )

    def quadratic(self, point: Point, near: bool = True) -> tuple[Floats, Floats]:
        """Return Phi'Phi (+ S) and -Phi'Psi, per unit of variance and of spread.

        S is left out unless the point is `near` the optimum: elsewhere it makes the sum indefinite.
        """
        size, uniform = len(point.offsets), self.weight.min() == self.weight.max() == 1
        gram, descent = np.zeros((size, size), order="F"), np.zeros(size)
        balance = np.sqrt(point.variance[0] / point.variance)
        curvature = None
        if self.exact and near and point.noise.order:
            forcing = point.errors * self.weight[:, None] * balance**2
            curvature = NoiseCurvature(point.noise, point.errors, self.course.depth, forcing, size)
        blocks = sensitivities(
            point.net, point.noise, self.course, point.predicted, point.errors, self.n_free
        )
        with np.errstate(all="ignore"):
            for steps, block in blocks:
                rows = block[steps.start - steps.stop :]
                residual = self.target[steps] - point.predicted[steps]
                if not uniform or len(balance) > 1:
                    scored = np.flatnonzero(self.weight[steps])
                    scale = np.sqrt(self.weight[steps][scored, None]) * balance
                    rows, residual = rows[scored], residual[scored] * scale
                    rows *= scale[:, :, None]
                if len(rows):
                    rows = rows.reshape(-1, size)
                    dsyrk(1.0, rows.T, beta=1.0, c=gram, overwrite_c=True)
                    descent += residual.ravel() @ rows
                if curvature is not None:
                    curvature.add(steps, block)
            hessian = gram + gram.T
            hessian.flat[:: size + 1] *= 0.5
            if curvature is not None:
                hessian += curvature.matrix
            hessian *= self._spread / point.variance[0]
            hessian *= self._spread[:, None]
        return hessian, descent * self._spread / point.variance[0]

    def constrain(self, offsets: Floats) -> Floats:
        """Return nearby parameters that respect the bounds and keep the noise filter stable."""
        n_noise, n_basis = self.noise.theta.size, len(self.noise.origin)
        offsets = offsets.copy()
        np.maximum(offsets[n_noise:], self._lowest, out=offsets[n_noise:])
        for o, probes in enumerate(self._probes):
            own = slice(o * n_basis, (o + 1) * n_basis)
            gains = probes @ (offsets[own] * self._spread[own])
            offsets[own] *= stable_fraction(gains, np.empty((2, self.noise.order)))
        return offsets

    @cached_property
    def _probes(self) -> list[Floats]:
        """For each output, dB/de(k-j) at errors spread over the middle half of the knots."""
        noise, lags = self.noise, range(self.noise.order)
        spots = np.random.default_rng(0).uniform(-0.5, 0.5, (32, noise.order))
        return [
            np.stack([noise.design(o, spots * reach, j) for j in lags], axis=1)
            for o, reach in enumerate(noise.reach if noise.order else [])
        ]
