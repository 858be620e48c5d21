"""The recurrent noise network (19), (21), (22): g of each output's own past errors."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .._jit import Floats, compiled, inlined

# The largest pole that the filter 1 / (1 + sum_j d_j q^-j) may have.
POLE_LIMIT = 0.97
MAX_WEIGHTS = 2048

# Rows of the scratch array.
PAST, BASIS, _FACTOR = range(3)


class Noise(NamedTuple):
    """Tensor-product B-splines on equally spaced knots, constant beyond the outer ones."""

    order: int  # the number of past errors; zero for no noise model
    degree: int
    n_knots: int
    reach: Floats  # (n_outputs,): the outer knots are at -reach and reach
    theta: Floats  # (n_outputs, n_basis), in the outputs' units
    origin: Floats  # (n_basis,): the basis at zero error, which (19) subtracts

    def muted(self) -> Noise:
        """Return the noise network that adds nothing to these outputs."""
        return silence(len(self.reach))

    def scratch(self) -> Floats:
        """Return the space that `basis` works in."""
        return np.zeros((3, len(self.origin) + self.order + self.degree))

    def design(self, output: int, errors: Floats, j: int = -1, k: int = -1) -> Floats:
        """Return the basis on rows of past errors, differentiated in errors j and k."""
        out = np.empty((len(errors), len(self.origin)))
        _design(self, output, np.ascontiguousarray(errors), j, k, self.scratch(), out)
        return out if max(j, k) >= 0 else out - self.origin


@cache
def silence(n_outputs: int) -> Noise:
    """Return the noise network that adds nothing."""
    return Noise(0, 1, 2, np.ones(n_outputs), np.zeros((n_outputs, 0)), np.zeros(0))


def blank_noise(order: int, degree: int, n_knots: int, reach: Floats) -> Noise:
    """Return a noise network whose weights are all zero."""
    size = (n_knots + degree - 1) ** order
    noise = Noise(order, degree, n_knots, reach, np.zeros((len(reach), size)), np.zeros(size))
    return noise._replace(origin=noise.design(0, np.zeros((1, order)))[0])


@inlined
def _splines(degree: int, n_knots: int, x: float, derivative: int, out: Floats) -> None:
    """Write every univariate spline at x in [-1, 1], by Cox-de Boor (22) and (31)."""
    for i in range(n_knots + degree - 1):
        out[i] = 0.0
    inside = abs(x) < 1.0
    if derivative > degree or (derivative and not inside):
        return
    density = 0.5 * (n_knots - 1)
    position = ((x if inside else 1.0 if x > 0 else -1.0) + 1.0) * density
    cell = min(int(position), n_knots - 2)
    t = position - cell
    out[cell] = 1.0
    for p in range(1, degree + 1):
        for i in range(p, -1, -1):
            left = out[cell + i - 1] if i else 0.0
            if p > degree - derivative:
                out[cell + i] = (left - out[cell + i]) * density
            else:
                out[cell + i] = ((t + p - i) * left + (i + 1 - t) * out[cell + i]) / p


@inlined
def basis(noise: Noise, output: int, j: int, k: int, work: Floats) -> float:
    """Map the PAST row to the BASIS row (21), differentiated in errors j and k (or -1).

    Returns the same derivative of g, or g itself.
    """
    n, size, scale = noise.n_knots + noise.degree - 1, 1, 1.0 / noise.reach[output]
    work[BASIS, 0] = (scale if j >= 0 else 1.0) * (scale if k >= 0 else 1.0)
    for lag in range(noise.order):
        derivative = int(lag == j) + int(lag == k)
        _splines(noise.degree, noise.n_knots, work[PAST, lag] * scale, derivative, work[_FACTOR])
        for a in range(size - 1, -1, -1):
            product = work[BASIS, a]
            for b in range(n):
                work[BASIS, a * n + b] = product * work[_FACTOR, b]
        size *= n
    result = 0.0
    for i in range(size):
        result += noise.theta[output, i] * (work[BASIS, i] - (noise.origin[i] if j < 0 else 0.0))
    return result


@compiled
def _design(
    noise: Noise, output: int, errors: Floats, j: int, k: int, work: Floats, out: Floats
) -> None:
    for r in range(len(errors)):
        for lag in range(noise.order):
            work[PAST, lag] = errors[r, lag]
        basis(noise, output, j, k, work)
        for i in range(out.shape[1]):
            out[r, i] = work[BASIS, i]


@compiled
def stable_fraction(gains: Floats, work: Floats) -> float:
    """Return the largest factor up to one that keeps each row of gains d_j stable.

    Bisects on the Schur-Cohn test, with the unit circle shrunk to POLE_LIMIT.
    """
    low, high, factor = 0.0, 1.0, 1.0
    for _ in range(30):
        stable = True
        for r in range(len(gains)):
            scale = factor
            for j in range(gains.shape[1]):
                scale /= POLE_LIMIT
                work[0, j] = gains[r, j] * scale
            for m in range(gains.shape[1] - 1, -1, -1):
                last = work[0, m]
                stable &= abs(last) < 1.0
                for j in range(m):
                    work[1, j] = (work[0, j] - last * work[0, m - 1 - j]) / (1.0 - last * last)
                for j in range(m):
                    work[0, j] = work[1, j]
        low, high = (factor, high) if stable else (low, factor)
        if low == high:
            break
        factor = 0.5 * (low + high)
    return low
