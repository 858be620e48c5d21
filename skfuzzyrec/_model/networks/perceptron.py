"""A multilayer perceptron with a slope per neuron and a linear skip path."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._jit import Floats, Ints, inlined
from ..._lanes import WIDTH, fill, load, store, total
from .activation import activate, steepness
from .batch import forward_rows
from .frame import (
    COORDS,
    FREE,
    OUTPUT,
    PULL,
    SEED,
    Frame,
    add_scaled,
    dot,
    linear_pullback,
    linear_value,
    put_scaled,
    scratch,
)
from .protocol import Kernels, row_gradients

# Each layer of neurons, the outputs included, has three scratch rows from FREE on.
NET, ACTIVITY, DELTA = range(3)


class LayerBlocks(NamedTuple):
    """Views of a perceptron's weights."""

    linear: Floats  # (n_outputs, 1 + n_linear): the output's bias, then the skip path
    weights: Floats  # (n_outputs, n_neurons): on the last hidden layer
    hidden: list[Floats]  # each (1 + n_inputs, n_neurons), its biases first


class Perceptron(NamedTuple):
    """A perceptron whose neurons give ``1 - a + a * tanh(a * slope * net)``.

    The amplitude `a` is 1 for tanh and 1/2 for the logistic function. `theta` holds the
    `LayerBlocks` in order.
    """

    frame: Frame
    theta: Floats
    n_linear: int  # zero without the skip path
    sizes: Ints  # coordinates, each hidden layer, outputs
    slopes: Floats  # hidden neurons in order, then outputs
    amplitude: float
    squashed: bool  # whether the outputs are nonlinear too

    @property
    def n_proportional(self) -> int:
        """How many of the first parameters the outputs are linear in."""
        return 0 if self.squashed else int(self.sizes[-1] * (self.n_linear + 1 + self.sizes[-2]))

    def blocks(self, vector: Floats | None = None) -> LayerBlocks:
        """Return views of theta's parts, or of a vector laid out like it."""
        vector = self.theta if vector is None else vector
        n_last, n_out = self.sizes[-2:]
        a = n_out * (self.n_linear + 1)
        at = b = a + n_out * n_last
        hidden = []
        for n_in, n in pairwise(self.sizes[:-1]):
            hidden.append(vector[at : at + (n_in + 1) * n].reshape(n_in + 1, n))
            at += (n_in + 1) * n
        return LayerBlocks(
            vector[:a].reshape(n_out, -1), vector[a:b].reshape(n_out, n_last), hidden
        )

    @property
    def n_slopes(self) -> int:
        """The number of nonlinear neurons."""
        return len(self.slopes) - (0 if self.squashed else int(self.sizes[-1]))

    def layers(self) -> list[Floats]:
        """Return the skip weights, then each layer with its biases first, in the user's units."""
        path, weights, hidden = self.blocks(self.theta.copy())
        frame = self.frame
        first, skip = frame.mixing @ hidden[0][1:], frame.mixing[:, : self.n_linear] @ path[:, 1:].T
        hidden[0] = np.vstack([hidden[0][0] - frame.center @ first, first])
        last = np.vstack([path[:, 0] - frame.center @ skip, weights.T])
        if not self.squashed:
            skip, last = skip * frame.y_scale, last * frame.y_scale
            skip += frame.carried_slopes.T
            last[0] += frame.y_center - frame.carried_slopes @ frame.center
        return [skip, *hidden, last]

    @property
    def compiled(self) -> bool:
        """Compiled code can evaluate it."""
        return True

    @staticmethod
    def kernels() -> Kernels:
        """Return its compiled passes."""
        return Kernels(value, pullback)

    def values(self, X: Floats) -> Floats:
        """Return f of each row."""
        return forward_rows(self, X)

    def gradients(self, X: Floats) -> Floats:
        """Return df/dx on each row."""
        return row_gradients(self, X)

    def behind(self, gain: Floats, offset: Floats) -> Perceptron:
        """Return the network that takes x where this one takes ``gain * x + offset``."""
        return self._replace(frame=self.frame.behind(gain, offset))

    def among(self, places: Ints, n_features: int) -> Perceptron:
        """Return the network of more features, which ignores all but those at these places."""
        return self._replace(frame=self.frame.among(places, n_features))

    def scratch(self) -> Floats:
        """Return the space that `value` and `pullback` work in."""
        return scratch(3 * (len(self.sizes) - 1), max(len(self.frame.center), *self.sizes))


@inlined
def row(layer: int, kind: int) -> int:
    """Return the scratch row of a layer's NET, ACTIVITY or DELTA."""
    return FREE + 3 * layer + kind


@inlined
def value(net: Perceptron, work: Floats) -> None:
    """Map the COORDS row to the OUTPUT row."""
    depth, n_out = len(net.sizes) - 2, len(net.frame.y_scale)
    weights = n_out * (net.n_linear + 1)
    at, neuron, below = weights + n_out * net.sizes[depth], 0, COORDS
    for layer in range(depth):
        n_in, n = net.sizes[layer], net.sizes[layer + 1]
        for b in range(0, n, WIDTH):
            summed = load(net.theta, at + b, n - b)
            for j in range(n_in):
                summed += work[below, j] * load(net.theta, at + (j + 1) * n + b, n - b)
            steep = summed * load(net.slopes, neuron + b, n - b)
            store(work[row(layer, NET)], b, WIDTH, summed)
            store(work[row(layer, ACTIVITY)], b, WIDTH, activate(net.amplitude, steep))
        at, neuron, below = at + (n_in + 1) * n, neuron + n, row(layer, ACTIVITY)
    n = net.sizes[depth]
    for o in range(n_out):
        out = linear_value(net.theta, net.n_linear, o, work)
        out += dot(net.theta, weights + o * n, work[below], 0, n)
        if net.squashed:
            work[row(depth, NET), o] = out
            out = total(activate(net.amplitude, fill(out * net.slopes[neuron + o]))) / WIDTH
        work[OUTPUT, o] = out


@inlined
def pullback(net: Perceptron, work: Floats, grad: Floats, in_full: bool) -> None:
    """Differentiate SEED . OUTPUT after `value`: in theta to `grad`, in COORDS to PULL.

    The DELTA rows get the local gradients (A.5) and (A.6). PULL is valid if `in_full`.
    """
    depth, n_out = len(net.sizes) - 2, len(net.frame.y_scale)
    at, neuron = len(net.theta), len(net.slopes) - n_out
    if net.squashed:
        for b in range(0, n_out, WIDTH):
            rise = steepness(net.amplitude, load(work[OUTPUT], b, WIDTH))
            delta = load(work[SEED], b, WIDTH) * rise * load(net.slopes, neuron + b, n_out - b)
            store(work[SEED], b, WIDTH, delta)
            store(work[row(depth, DELTA)], b, WIDTH, delta)
    linear_pullback(net.theta, net.n_linear, n_out, work, grad)
    n, deltas = net.sizes[depth], work[row(depth - 1, DELTA)]
    for b in range(0, n, WIDTH):
        store(deltas, b, WIDTH, fill(0.0))
    for o in range(n_out):
        weights = n_out * (net.n_linear + 1) + o * n
        put_scaled(grad, weights, work[SEED, o], work[row(depth - 1, ACTIVITY)], 0, n)
        add_scaled(deltas, 0, work[SEED, o], net.theta, weights, n)
    for layer in range(depth - 1, -1, -1):
        n_in, n, deltas = net.sizes[layer], net.sizes[layer + 1], work[row(layer, DELTA)]
        at, neuron = at - (n_in + 1) * n, neuron - n
        below = row(layer - 1, ACTIVITY) if layer else COORDS
        for b in range(0, n, WIDTH):
            rise = steepness(net.amplitude, load(work[row(layer, ACTIVITY)], b, WIDTH))
            delta = load(deltas, b, WIDTH) * rise * load(net.slopes, neuron + b, n - b)
            store(deltas, b, WIDTH, delta)
            store(grad, at + b, n - b, delta)
            for j in range(n_in):
                store(grad, at + (j + 1) * n + b, n - b, delta * work[below, j])
        for j in range(n_in if layer or in_full else 0):
            back = dot(net.theta, at + (j + 1) * n, deltas, 0, n)
            if layer:
                work[row(layer - 1, DELTA), j] = back
            else:
                work[PULL, j] += back
