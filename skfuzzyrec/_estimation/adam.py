"""Adam with decoupled weight decay, for networks that are too large for Newton's method."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints, compiled
from .._model.networks.frame import INPUT, SEED, add_scaled, put_scaled
from .._model.networks.protocol import Network, evaluate, pullback, steps_per_call
from .one_step.samples import Samples, Step

_BATCH = 32  # rows: fewer spend most of the time on the update
_NEW_MEAN, _NEW_SQUARE = 0.1, 0.01  # a batch's weight in the gradient's two moments
_WARM_UP, _WARM_UP_SHARE = 50, 0.05  # steps, and of all steps, until those moments are known
# The rows that a fit gets to see: a short table many times over, and a long one a few times.
_VISITS, MOST_EPOCHS, _FEWEST_EPOCHS, _MOST_VISITS = 400_000, 100, 30, 3 * 10**6


class Schedule(NamedTuple):
    """An untrained network, with each weight's learning rate and decay."""

    net: Any
    rates: Floats
    decays: Floats  # for each unit of the schedule, which peaks at one


def count_epochs(n_rows: int) -> int:
    """Return how many passes a table gets."""
    epochs = np.clip(_VISITS // n_rows, _FEWEST_EPOCHS, MOST_EPOCHS)
    return int(max(min(epochs, _MOST_VISITS // n_rows), 2))


def descend(
    schedule: Schedule, samples: Samples, epochs: list[Ints], rng: np.random.RandomState
) -> Iterator[Step]:
    """Train the network in place on each epoch's rows, and yield it with their loss.

    The rate rises at first, and then falls in a straight line to zero.
    """
    net, n_steps = schedule.net, sum(-(-len(rows) // _BATCH) for rows in epochs)
    steps = np.arange(n_steps)
    rates = np.minimum((steps + 1) / (_WARM_UP + _WARM_UP_SHARE * n_steps), 1) * (
        1 - steps / n_steps
    )
    moments = np.zeros((4, len(net.theta)))
    work = net.scratch()
    errors = np.zeros(samples.Y.shape[1])
    stride = _BATCH * (1 + steps_per_call(net) // _BATCH)
    data = (samples.X, samples.Y, samples.weight)
    for rows in epochs:
        order, squares = rng.permutation(rows), 0.0
        for some in np.split(order, np.arange(stride, len(order), stride)):
            now, rates = np.split(rates, [-(-len(some) // _BATCH)])
            squares += _batches(net, *data, some, now, *schedule[1:], moments, work, errors)
        yield Step(net, 0.5 * squares / len(order) / len(errors))


@compiled
def _batches(
    net: Network,
    X: Floats,
    Y: Floats,
    weight: Floats,
    order: Ints,
    factors: Floats,
    rates: Floats,
    decays: Floats,
    moments: Floats,
    work: Floats,
    errors: Floats,
) -> float:
    theta, squares = net.theta, 0.0
    mean, square, one, summed = moments[0], moments[1], moments[2], moments[3]
    for batch in range(len(factors)):
        for k in order[batch * _BATCH : (batch + 1) * _BATCH]:
            put_scaled(work[INPUT], 0, 1.0, X, k * X.shape[1], X.shape[1])
            evaluate(net, work, errors)
            for o in range(len(errors)):
                work[SEED, o] = weight[k] * (Y[k, o] - errors[o]) / net.frame.y_scale[o]
                squares += weight[k] * (Y[k, o] - errors[o]) ** 2
            pullback(net, work, one, True)
            add_scaled(summed, 0, 1.0, one, 0, len(theta))
        for p in range(len(theta)):
            mean[p] += _NEW_MEAN * (summed[p] - mean[p])
            square[p] += _NEW_SQUARE * (summed[p] ** 2 - square[p])
            step = rates[p] * mean[p] / np.sqrt(square[p] + 1e-12) - decays[p] * theta[p]
            theta[p] += factors[batch] * step
            summed[p] = 0.0
    return squares
