"""The prediction-error cost (25) of a predictor on some segments, with its derivatives (28)."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._jit import Floats, Ints
from .._model.noise import Noise, stable_fraction
from .._model.predictor import Predictor
from .._model.recursion import Segments, run
from .._model.sensitivity import sensitivities
from .curvature import NoiseCurvature
from .gram import Gram, SparseGram
from .whitening import Whitening

NEAR_DAMPING = 1e-3  # the first damping of a fit that starts near its end
_ROUNDING = 1e-12  # of an output's scale: keeps the logarithm of an exact fit's error finite
_N_PROBES = 32  # error patterns at which the noise filter must be stable


class Prior(NamedTuple):
    """What is expected of each network parameter before the data is seen."""

    mean: Floats
    spread: Floats  # its natural size; the solver measures steps in this unit
    shrunk: Floats  # one where the penalty acts, zero where it does not
    lowest: Floats


class InitialStates(NamedTuple):
    """Each segment's initial plant state, as a parameter with a Gaussian prior."""

    mean: Floats  # (n_segments, n_plant)
    directions: Floats  # (n_plant, n_directions): a square root of the prior's covariance
    offsets: Floats  # (n_segments, n_directions)

    @property
    def values(self) -> Floats:
        """The states."""
        return self.mean + self.offsets @ self.directions.T


class Point(NamedTuple):
    """A predictor, and how it does on the segments."""

    offsets: Floats  # the free parameters' distance from the prior mean, in spreads
    predictor: Predictor
    initial: InitialStates | None
    predicted: Floats
    variance: Floats  # each output's weighted mean square error, 2 J
    loss: float

    @property
    def net(self) -> Any:
        """The plant network."""
        return self.predictor.net

    @property
    def noise(self) -> Noise:
        """The noise network."""
        return self.predictor.noise


class Quadratic(NamedTuple):
    """Half the Hessian and minus half the gradient of the loss, without the penalty.

    Each initial state meets only the parameters and itself, so the whole matrix is an
    arrowhead, and the states can be eliminated a segment at a time.
    """

    hessian: Floats
    descent: Floats
    # (n_segments, n_directions, n_directions + n_parameters + 1): each initial state's
    # rows of the Hessian, then its part of the descent. Its prior is included.
    initial: Floats


@dataclass
class Objective:
    """The loss ``n sum(log(variance)) + alpha |shrunk offsets|^2 + |initial offsets|^2``.

    This is minus twice the log posterior with the noise level fitted, so `alpha` means
    the same in any units and at any horizon, and each output counts by its own precision.
    The free parameters are the noise weights, then the first `n_free` of the network's.
    """

    predictor: Predictor
    prior: Prior
    segments: Segments
    target: Floats  # (n_steps, n_outputs); finite
    weight: Floats  # (n_steps,), or like the target; zero where a step is run but not scored
    n_free: int
    alpha: float = 0.0
    exact: bool = False  # add S to Gauss-Newton's Phi'Phi; for plants linear in the weights
    first_damping: float = 1.0
    floor: Floats | float = 0.0  # added to the variance; takes away the reward for interpolating
    initial: InitialStates | None = None  # if None, segments start from their measured lags
    whitening: Whitening = Whitening()  # the errors pass through this before they are squared
    counts: Floats = field(init=False)  # each output's total weight

    def __post_init__(self) -> None:
        self._weights = self.weight.reshape(len(self.target), -1)
        self.counts = np.maximum(self._weights.sum(axis=0), 1e-300) * np.ones(self.target.shape[1])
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
    def net(self) -> Any:
        """The plant network that it starts from."""
        return self.predictor.net

    @property
    def noise(self) -> Noise:
        """The noise network that it starts from."""
        return self.predictor.noise

    @property
    def n_scored(self) -> float:
        """The number of scored steps."""
        return float(self.counts.mean())

    @property
    def penalty(self) -> Floats:
        """The penalty on each free parameter's squared offset."""
        return self.alpha * self.shrunk + self._ridge

    @property
    def nearly_quadratic(self) -> bool:
        """Whether only the noise model keeps the errors from being linear in the parameters."""
        return self.n_free <= self.net.n_proportional and not len(self.predictor.wiring.features)

    def resumed(self, point: Point, **changes: Any) -> Self:
        """Return an objective that starts from a point, with some fields changed."""
        return replace(self, **{"predictor": point.predictor, "initial": point.initial, **changes})

    def predictor_at(self, offsets: Floats) -> Predictor:
        """Return the predictor that has these parameters."""
        theta, n_noise = self._mean + self._spread * offsets, self.noise.theta.size
        noise = self.noise._replace(theta=theta[:n_noise].reshape(self.noise.theta.shape))
        weights = np.concatenate([theta[n_noise:], self.net.theta[self.n_free :]])
        return self.predictor._replace(net=self.net._replace(theta=weights), noise=noise)

    def at(self, offsets: Floats, initial: InitialStates | None = None) -> Point:
        """Run the predictor that has these parameters."""
        predictor, initial = self.predictor_at(offsets), initial or self.initial
        predicted = run(predictor, self.segments, self._states(initial))
        with np.errstate(all="ignore"):  # a trial step may diverge
            errors = self.whitening.apply(self.target - predicted)
            variance = weighted_sum(self.weight, errors**2) / self.counts
        variance += self.floor + (_ROUNDING * self.net.frame.y_scale[: len(variance)]) ** 2
        loss = float(self.counts @ np.log(variance) + self.penalty @ offsets**2)
        if initial:
            loss += float(np.sum(initial.offsets**2))
        return Point(
            offsets, predictor, initial, predicted, variance, loss if loss < np.inf else np.inf
        )

    def quadratic(self, point: Point, near: bool = True) -> Quadratic:
        """Return Phi'Phi (+ S) and -Phi'Psi, per unit of variance and of spread.

        S is left out unless the point is `near` the optimum: elsewhere it makes the sum indefinite.
        """
        (quadratic,) = self.parts(point, near=near)
        return with_initial_prior(quadratic, point.initial)

    def parts(
        self, point: Point, labels: Ints | None = None, near: bool = False
    ) -> list[Quadratic]:
        """Return the sums of `quadratic` over the steps of each label, without any prior."""
        r = point.initial.directions.shape[1] if point.initial else 0
        errors = self.whitening.apply(self.target - point.predicted)
        size, balance = r + len(point.offsets), np.sqrt(point.variance[0] / point.variance)
        curvature = None
        if self.exact and near and point.noise.order:
            forcing = errors * self._weights * balance**2
            curvature = NoiseCurvature(point.noise, errors, self.segments.depth, forcing, size)
        scales = np.sqrt(self._weights) * balance
        is_plain = not r and bool(np.all(scales == 1))
        is_sparse = len(balance) > 1 and not len(self.predictor.wiring.features)
        grams = [
            SparseGram(self.predictor, self.n_free)
            if is_sparse
            else Gram(size, r, self.segments.n_segments, self.counts)
            for _ in range(1 if labels is None else labels.max() + 1)
        ]
        with np.errstate(all="ignore"):
            for steps, block in self._sensitivities(point):
                if curvature is not None:
                    curvature.add(steps, block)
                own = block, errors[steps], scales[steps], self.segments.segment[steps]
                if labels is None:
                    grams[0].add(*own[:2], None if is_plain else own[2], own[3])
                    continue
                for label in np.unique(labels[steps]):
                    grams[label].add(*(part[labels[steps] == label] for part in own))
            return [self._in_spreads(gram, curvature, point.variance[0]) for gram in grams]

    def descents(self, point: Point, errors: Floats) -> Floats:
        """Return the descent of `quadratic` for each set of errors (steps, outputs, sets)."""
        weighted = errors * (self._weights / point.variance)[..., None]
        descents = np.zeros((len(point.offsets), errors.shape[2]))
        for steps, block in self._sensitivities(point):
            descents += np.tensordot(
                block[..., -len(descents) :], weighted[steps], ((0, 1), (0, 1))
            )
        return descents * self._spread[:, None]

    def _sensitivities(self, point: Point) -> Iterator[tuple[slice, Floats]]:
        """Yield the whitened derivatives of the predictions, some steps at a time."""
        directions = np.zeros((self.predictor.n_state, 0))
        if point.initial:
            directions = np.zeros((self.predictor.n_state, point.initial.directions.shape[1]))
            directions[: self.predictor.n_plant] = point.initial.directions
        memory = self.whitening.memory(directions.shape[1] + len(point.offsets))
        for steps, block in sensitivities(
            point.predictor, self.segments, self._states(point.initial), directions, self.n_free
        ):
            self.whitening.filter(block, steps.start, memory)
            yield steps, block

    def _in_spreads(
        self, gram: Gram | SparseGram, curvature: NoiseCurvature | None, variance: float
    ) -> Quadratic:
        (hessian, descent), initial = gram.sums(), gram.initial
        if curvature is not None:
            hessian += curvature.matrix
        hessian *= self._spread / variance
        hessian *= self._spread[:, None]
        if len(initial):
            initial *= np.concatenate([np.ones(initial.shape[1]), self._spread, [1]]) / variance
        return Quadratic(hessian, descent * self._spread / variance, initial)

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

    def _states(self, initial: InitialStates | None) -> Floats:
        states = self.predictor.blank_states(self.segments.n_segments)
        if initial:
            states[:, : self.predictor.n_plant] = initial.values
        return states

    @cached_property
    def _probes(self) -> list[Floats]:
        """For each output, dB/de(k-j) at errors spread over the middle half of the knots."""
        noise, lags = self.noise, range(self.noise.order)
        if not noise.order:
            return []
        spots = _probe_spots(noise.order)
        return [
            np.stack([noise.design(o, spots * reach, j) for j in lags], axis=1)
            for o, reach in enumerate(noise.reach)
        ]


def with_initial_prior(quadratic: Quadratic, initial: InitialStates | None) -> Quadratic:
    """Add the prior of the initial states to a quadratic, in place."""
    if initial:
        n = initial.directions.shape[1]
        quadratic.initial[:, :, :n] += np.eye(n)
        quadratic.initial[:, :, -1] -= initial.offsets
    return quadratic


@cache
def _probe_spots(order: int) -> Floats:
    return np.random.default_rng(0).uniform(-0.5, 0.5, (_N_PROBES, order))


def weighted_sum(weight: Floats, values: Floats) -> Floats:
    """Sum each column, with a weight for each row or for each value."""
    return weight @ values if weight.ndim == 1 else np.einsum("ij,ij->j", weight, values)
