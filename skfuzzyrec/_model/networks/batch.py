"""The perceptron's forward pass over independent rows, a block of rows at a time.

Without feedback the rows can fill the lanes, which is several times faster than
`perceptron.value`, whose lanes are the neurons of one row.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..._jit import Floats, compiled, inlined
from ..._lanes import WIDTH, fill, load, store
from .activation import activate
from .frame import add_scaled, aligned_zeros
from .protocol import as_rows

if TYPE_CHECKING:
    from .perceptron import Perceptron

_BLOCK = 4 * WIDTH  # rows at a time; four independent sums keep the processor busy


@inlined
def _combine(
    out: int, bias: float, weights: Floats, at: int, stride: int, work: Floats, first: int, n: int
) -> None:
    """Set a scratch row to a weighted sum of n others; the weights lie `stride` apart."""
    a = b = c = d = fill(bias)
    for j in range(n):
        weight, start = weights[np.uint64(at + j * stride)], (first + j) * _BLOCK
        a += weight * load(work, start, WIDTH)
        b += weight * load(work, start + WIDTH, WIDTH)
        c += weight * load(work, start + 2 * WIDTH, WIDTH)
        d += weight * load(work, start + 3 * WIDTH, WIDTH)
    for i, part in enumerate((a, b, c, d)):
        store(work, out * _BLOCK + i * WIDTH, WIDTH, part)


@inlined
def _activate_row(net: "Perceptron", neuron: int, work: Floats, row: int) -> None:
    slope = net.slopes[neuron]
    for i in range(row * _BLOCK, (row + 1) * _BLOCK, WIDTH):
        store(work, i, WIDTH, activate(net.amplitude, slope * load(work, i, WIDTH)))


@compiled
def _forward(net: "Perceptron", mixing: Floats, X: Floats, work: Floats, out: Floats) -> None:
    frame, theta, d, n_out = net.frame, net.theta, X.shape[1], out.shape[1]
    weights, n_last, spare = n_out * (net.n_linear + 1), net.sizes[-2], len(work) - 1
    for first in range(0, len(X), _BLOCK):
        count = min(_BLOCK, len(X) - first)
        for j in range(d):
            center = frame.center[j]
            for r in range(count):
                work[j, r] = X[np.uint64(first + r), j] - center
        for i in range(net.sizes[0]):
            _combine(d + i, 0.0, mixing, i, net.sizes[0], work, 0, d)
        at, below, neuron = weights + n_out * n_last, d, 0
        for layer in range(len(net.sizes) - 2):
            n_in, n = net.sizes[layer], net.sizes[layer + 1]
            for i in range(n):
                _combine(below + n_in + i, theta[at + i], theta, at + n + i, n, work, below, n_in)
            at, below = at + (n_in + 1) * n, below + n_in
            for i in range(n):
                _activate_row(net, neuron + i, work, below + i)
            neuron += n
        for o in range(n_out):
            path = o * (net.n_linear + 1)
            _combine(0, theta[path], theta, path + 1, 1, work, d, net.n_linear)
            _combine(spare, 0.0, theta, weights + o * n_last, 1, work, below, n_last)
            add_scaled(work, 0, 1.0, work, spare * _BLOCK, _BLOCK)
            if net.squashed:
                _activate_row(net, neuron + o, work, 0)
            center, scale = frame.y_center[o], frame.y_scale[o]
            for r in range(count):
                out[np.uint64(first + r), o] = center + scale * work[0, r]


def forward_rows(net: "Perceptron", X: Floats) -> Floats:
    """Return the perceptron's outputs for each row of X."""
    out = np.empty((len(X), len(net.frame.y_scale)))
    work = aligned_zeros(X.shape[1] + int(net.sizes.sum()), _BLOCK)
    _forward(net, net.frame.mixing.ravel(), as_rows(net.frame, X), work, out)
    return out + (X - net.frame.center) @ net.frame.carry if len(net.frame.carry) else out
