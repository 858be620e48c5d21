"""The perceptron's forward pass over independent rows, eight rows at a time.

Without feedback the rows can fill the lanes, which is several times faster than
`perceptron.value`, whose lanes are the neurons of one row.
"""

import numpy as np

from .._jit import Floats, compiled, inlined
from .._lanes import WIDTH, Lanes, fill, load, store
from .frame import aligned_zeros
from .perceptron import Perceptron, activate


@inlined
def _weighted(weights: Floats, at: int, stride: int, work: Floats, first: int, n: int) -> Lanes:
    """Return a weighted sum of n scratch rows; the weights lie `stride` apart."""
    result = fill(0.0)
    for j in range(n):
        result += weights[np.uint64(at + j * stride)] * load(work, (first + j) * WIDTH, WIDTH)
    return result


@compiled
def _forward(net: Perceptron, mixing: Floats, X: Floats, work: Floats, out: Floats) -> None:
    frame, theta, d, n_out = net.frame, net.theta, X.shape[1], out.shape[1]
    weights, n_last = n_out * (net.n_linear + 1), net.sizes[-2]
    for first in range(0, len(X), WIDTH):
        count = min(WIDTH, len(X) - first)
        for r in range(count):
            for j in range(d):
                work[j, r] = X[np.uint64(first + r), j] - frame.center[j]
        for i in range(net.sizes[0]):
            store(work, (d + i) * WIDTH, WIDTH, _weighted(mixing, i, net.sizes[0], work, 0, d))
        at, below, neuron = weights + n_out * n_last, d, 0
        for layer in range(len(net.sizes) - 2):
            n_in, n = net.sizes[layer], net.sizes[layer + 1]
            for i in range(n):
                summed = theta[at + i] + _weighted(theta, at + n + i, n, work, below, n_in)
                store(work, (below + n_in + i) * WIDTH, WIDTH, summed * net.slopes[neuron + i])
            at, below, neuron = at + (n_in + 1) * n, below + n_in, neuron + n
            for i in range(below * WIDTH, (below + n) * WIDTH, WIDTH):
                store(work, i, WIDTH, activate(net.amplitude, load(work, i, WIDTH)))
        for o in range(n_out):
            path = o * (net.n_linear + 1)
            y = theta[path] + _weighted(theta, path + 1, 1, work, d, net.n_linear)
            y += _weighted(theta, weights + o * n_last, 1, work, below, n_last)
            if net.squashed:
                y = activate(net.amplitude, y * net.slopes[neuron + o])
            store(work, 0, WIDTH, frame.y_center[o] + frame.y_scale[o] * y)
            for r in range(count):
                out[np.uint64(first + r), o] = work[0, r]


def forward_rows(net: Perceptron, X: Floats, out: Floats) -> None:
    """Write the perceptron's outputs for each row of X."""
    work = aligned_zeros(X.shape[1] + int(net.sizes.sum()), WIDTH)
    _forward(net, net.frame.mixing.ravel(), X, work, out)
