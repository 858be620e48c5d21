"""The second paper's per-sample rules: BP, BPAS, delta-bar-delta and FADBD."""

from typing import NamedTuple

import numpy as np

from ..._jit import Floats, Ints, compiled, inlined
from ..._lanes import WIDTH, at_least, fill, if_positive, load, store, total
from ..._model.networks.frame import INPUT, SEED, put_scaled
from ..._model.networks.perceptron import DELTA, NET, Perceptron, pullback, row
from ..._model.networks.protocol import evaluate, steps_per_call
from ..._records.fill import Moments

# Delta-bar-delta (1), (3). The paper has kappa = eta / 30 and xi = 0.7, and gives no gamma.
_KAPPA, _GAMMA, _XI = 1 / 30, 0.1, 0.7
_MIN_SLOPE = 0.01  # (4) divides by the slope


class Learner(NamedTuple):
    """The state of per-sample training, beside the network's weights and slopes."""

    first_rates: Floats  # each weight's initial learning rate
    rates: Floats
    trend: Floats  # S(k) of (3); empty unless the rates adapt
    slope_rates: Floats  # one a neuron; empty unless the slopes adapt
    min_slopes: Floats
    running: Floats  # a count, then sums of squares, if the frame is learnt sample by sample


def start_learner(net: Perceptron, algorithm: str, rate: float, slope_rate: float) -> Learner:
    """Return the state before the first sample."""
    n_weights, n_neurons = len(net.theta), len(net.slopes)
    return Learner(
        np.full(n_weights, float(rate)),
        np.full(n_weights, float(rate)),
        np.zeros(n_weights if algorithm in ("dbd", "fadbd") else 0),
        np.full(n_neurons if algorithm in ("bpas", "fadbd") else 0, float(slope_rate)),
        np.full(n_neurons, _MIN_SLOPE),
        np.zeros(0),
    )


def copied(net: Perceptron, learner: Learner) -> tuple[Perceptron, Learner]:
    """Return copies of all that training changes in place."""
    frame = type(net.frame)(*(part.copy() for part in net.frame))
    net = net._replace(frame=frame, theta=net.theta.copy(), slopes=net.slopes.copy())
    return net, Learner(*(part.copy() for part in learner))


def running_moments(net: Perceptron, learner: Learner) -> Moments:
    """Return what a frame that is learnt sample by sample knows of the features."""
    squares = learner.running[1 : 1 + len(net.frame.center)]
    return Moments(net.frame.center, np.diag(squares / max(learner.running[0], 1)))


def with_slopes(net: Perceptron, learner: Learner, slopes: Floats) -> tuple[Perceptron, Learner]:
    """Return the isomorphic network (5) that has these slopes, and learns the same way."""
    ratio, factor = net.slopes / slopes, np.ones(len(net.theta))
    path, weights, hidden = net.blocks(factor)
    *layers, outputs = np.split(ratio, np.cumsum(net.sizes[1:-1]))
    path[:] = outputs[:, None]
    weights[:] = outputs[:, None]
    for layer, own in zip(hidden, layers, strict=True):
        layer[:] = own
    net, learner = copied(net, learner)
    return net._replace(theta=net.theta * factor, slopes=slopes), learner._replace(
        first_rates=learner.first_rates * factor**2,
        rates=learner.rates * factor**2,
        trend=learner.trend / factor[: len(learner.trend)],
        slope_rates=learner.slope_rates / ratio[: len(learner.slope_rates)] ** 2,
        min_slopes=learner.min_slopes / ratio,
    )


@inlined
def _track(count: float, value: float, mean: float, squares: float) -> tuple[float, float, float]:
    """Return Welford's mean, sum of squares and standard deviation after one more value."""
    moved = mean + (value - mean) / count
    squares += (value - mean) * (value - moved)
    return moved, squares, np.sqrt(squares / count)


@inlined
def _update_weights(net: Perceptron, learner: Learner, grad: Floats, squares: float) -> float:
    """Take one step (6); return by how much it was cut, which is one unless it is unstable."""
    n, shift = len(grad), fill(0.0)
    for b in range(0, n, WIDTH):
        descent, rate = load(grad, b, n - b), load(learner.rates, b, n - b)
        if len(learner.trend):
            trend = load(learner.trend, b, n - b)
            raised = rate + _KAPPA * load(learner.first_rates, b, n - b)
            lowered = if_positive(0.0 - trend * descent, (1 - _GAMMA) * rate, rate)
            rate = if_positive(trend * descent, raised, lowered)
            store(learner.rates, b, n - b, rate)
            store(learner.trend, b, n - b, (1 - _XI) * descent + _XI * trend)
        shift += rate * descent * descent
    # A step that moves the output by more than twice its error makes the error grow.
    cut = 1.0 if total(shift) <= 2 * squares else 0.5 * squares / total(shift)
    for b in range(0, n, WIDTH):
        step = cut * load(learner.rates, b, n - b) * load(grad, b, n - b)
        store(net.theta, b, n - b, load(net.theta, b, n - b) + step)
    return cut


@inlined
def _update_slopes(net: Perceptron, learner: Learner, work: Floats, cut: float) -> None:
    """Apply (4) to every nonlinear neuron."""
    neuron = 0
    for layer in range(len(net.sizes) - (1 if net.squashed else 2)):
        n = net.sizes[layer + 1]
        for b in range(0, n, WIDTH):
            at = neuron + b
            slope, rate = load(net.slopes, at, n - b), load(learner.slope_rates, at, n - b)
            pull = load(work[row(layer, DELTA)], b, WIDTH) * load(work[row(layer, NET)], b, WIDTH)
            slope += cut * rate * pull / slope
            store(net.slopes, at, n - b, at_least(slope, load(learner.min_slopes, at, n - b)))
        neuron += n


@compiled
def learn(
    net: Perceptron,
    learner: Learner,
    X: Floats,
    Y: Floats,
    weight: Floats,
    order: Ints,
    errors: Floats,
    work: Floats,
    grad: Floats,
) -> None:
    """Learn from the rows in `order`, in place, and write their a-priori errors."""
    frame, running, n_features = net.frame, learner.running, X.shape[1]
    for k in order:
        put_scaled(work[INPUT], 0, 1.0, X, k * n_features, n_features)
        if len(running):
            running[0] += 1
            for j in range(n_features):
                stats = _track(running[0], X[k, j], frame.center[j], running[1 + j])
                frame.center[j], running[1 + j], spread = stats
                frame.mixing[j, j] = 1 / spread if spread > 0 else 0.0
        evaluate(net, work, errors[k])
        squares = 0.0
        for o in range(Y.shape[1]):
            errors[k, o] = Y[k, o] - errors[k, o]
            if len(running):
                at = 1 + n_features + o
                stats = _track(running[0], Y[k, o], frame.y_center[o], running[at])
                frame.y_center[o], running[at], frame.y_scale[o] = stats
            error = errors[k, o] / frame.y_scale[o] if frame.y_scale[o] > 0 else 0.0
            work[SEED, o] = weight[k] * error
            squares += weight[k] * error * error
        pullback(net, work, grad, False)
        cut = _update_weights(net, learner, grad, squares)
        if len(learner.slope_rates):
            _update_slopes(net, learner, work, cut)


def train_rows(
    net: Perceptron, learner: Learner, X: Floats, Y: Floats, weight: Floats, order: Ints
) -> Floats:
    """Run `learn`; return the a-priori errors, with NaN for rows that are not in `order`."""
    errors, work, grad = np.full(Y.shape, np.nan), net.scratch(), np.zeros(len(net.theta))
    stride = steps_per_call(net)
    for first in range(0, len(order), stride):
        learn(net, learner, X, Y, weight, order[first : first + stride], errors, work, grad)
    if not np.isfinite(net.theta.sum() + net.slopes.sum()):
        raise FloatingPointError("Training diverged. Lower learning_rate_init or slope_rate.")
    return errors
