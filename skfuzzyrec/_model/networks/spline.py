"""The cubic B-spline (8), in units of the knot spacing and scaled to peak at one."""

import numpy as np

from ..._jit import Floats, compiled, inlined
from ..._lanes import WIDTH, Lanes, at_least, fill, if_positive, load, store


@inlined
def bell(u: Lanes) -> Lanes:
    """Return B(u) / B(0)."""
    outer = at_least(2.0 - abs(u), 0.0)
    inner = at_least(1.0 - abs(u), 0.0)
    return (0.25 * outer) * (outer * outer) - inner * (inner * inner)


@inlined
def bell_log_slope(u: Lanes) -> Lanes:
    """Return B'(u) / B(u), and zero outside the support."""
    outer = at_least(2.0 - abs(u), 0.0)
    inner = at_least(1.0 - abs(u), 0.0)
    slope = (3.0 * inner * inner - 0.75 * outer * outer) / at_least(bell(u), 1e-300)
    return if_positive(u, slope, 0.0 - slope)


@compiled
def _fill_kernel(left: Floats, columns: Floats, out: Floats) -> None:
    n_features, n = columns.shape
    for i in range(len(left)):
        for b in range(0, n, WIDTH):
            product = fill(1.0)
            for j in range(n_features):
                product *= bell(left[i, j] - load(columns, j * n + b, n - b))
            store(out, i * n + b, n - b, product)


def kernel_matrix(left: Floats, right: Floats) -> Floats:
    """Return the product kernel (7) between points given in units of the knot spacing."""
    out = np.empty((len(left), len(right)))
    _fill_kernel(np.ascontiguousarray(left), np.ascontiguousarray(right.T), out)
    return out
