"""The second-order sensitivity model (34), completed, summed into S (28).

With phi(k) = de(k)/dtheta, d_j = dg/de(k-j) and c_j = dB/de(k-j), the second derivative
H(k) of e(k) obeys

    H(k) + sum_j d_j H(k-j) = R(k)
    R(k) = -sum_j [c_j phi(k-j)' + phi(k-j) c_j'] - sum_jl g_jl phi(k-j) phi(k-l)'

S = sum_k e(k) H(k) then equals sum_k a(k) R(k), where the adjoint a is e run backwards
through the same filter. So no H(k) is ever formed.
"""

from itertools import combinations_with_replacement

import numpy as np

from .._jit import Floats, Ints, compiled
from .._model.noise import Noise
from .._records.fill import blocks


class NoiseCurvature:
    """Accumulates S over blocks of first-order sensitivities, for fully measured windows."""

    def __init__(
        self, noise: Noise, errors: Floats, depth: Ints, forcing: Floats, size: int
    ) -> None:
        self.noise, self.errors, self.depth = noise, errors, depth
        self.matrix = np.zeros((size, size))
        self._recent = np.zeros((noise.order, errors.shape[1], size))  # the last block's end
        self.adjoints = forcing.T.copy()
        for o, adjoint in enumerate(self.adjoints):
            gains = np.empty((len(depth), noise.order))
            for steps in blocks(len(depth), len(noise.origin)):
                past, inside = self._past(steps, o)
                for j in range(noise.order):
                    gains[steps, j] = noise.design(o, past, j) @ noise.theta[o] * inside[:, j]
            _filter_backwards(gains, adjoint)

    def _past(self, steps: slice, output: int) -> tuple[Floats, np.ndarray]:
        """Return E(k), and which of its errors lie inside the window."""
        lags = np.arange(1, self.noise.order + 1)
        inside = self.depth[steps, None] >= lags
        rows = steps.start + np.arange(len(inside))[:, None] - lags
        return self.errors[rows * inside, output] * inside, inside

    def add(self, steps: slice, block: Floats) -> None:
        """Add the terms of one block from `sensitivities`, which holds -phi."""
        noise, n, n_basis = self.noise, steps.stop - steps.start, len(self.noise.origin)
        block = np.concatenate([self._recent, block])
        self._recent = block[n:]
        for o, adjoint in enumerate(self.adjoints):
            past, inside = self._past(steps, o)
            own, weight = slice(o * n_basis, (o + 1) * n_basis), adjoint[steps, None] * inside
            lagged = [block[-n - j - 1 : -j - 1, o] for j in range(noise.order)]
            for j in range(noise.order):
                cross = (noise.design(o, past, j) * weight[:, [j]]).T @ lagged[j]
                self.matrix[own] += cross
                self.matrix[:, own] += cross.T
            for j, k in combinations_with_replacement(range(noise.order), 2):
                if j != k or noise.degree > 1:
                    bend = noise.design(o, past, j, k) @ noise.theta[o] * weight[:, k]
                    term = (lagged[j] * bend[:, None]).T @ lagged[k]
                    self.matrix -= term if j == k else term + term.T


@compiled
def _filter_backwards(gains: Floats, adjoint: Floats) -> None:
    for k in range(len(adjoint) - 1, 0, -1):
        for j in range(min(gains.shape[1], k)):
            adjoint[k - j - 1] -= gains[k, j] * adjoint[k]
