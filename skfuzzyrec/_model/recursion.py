"""The one recursion: y(k) = f(X(k)) + g(E(k)), and its sensitivity model (32).

With errors fed back it is the one-step predictor; with predictions fed back it is a
simulation. Either way the parameter gradient is filtered through the derivative of
the feedback path.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from .._jit import INLINED, Floats, Ints, compiled, inlined
from .networks import perceptron, rules
from .networks.batch import forward_rows
from .networks.frame import INPUT, OUTPUT, SEED, add_scaled, input_slope, put_scaled, to_coordinates
from .noise import BASIS, PAST, Noise, basis

Network = rules.Rules | perceptron.Perceptron

NO_FEEDBACK = np.zeros((0, 3), dtype=np.int64)
_NOTHING = np.zeros((0, 0))


class Course(NamedTuple):
    """The steps of a recursion over a table of features: windows of consecutive rows."""

    table: Floats  # (n_rows, n_features)
    rows: Ints  # the row of each step
    depth: Ints  # how many steps of its window come before each step
    # (feature, output, lag) triples. Inside a window such a feature takes the earlier
    # prediction: where it is NaN, or always if there are no measurements.
    feedback: Ints = NO_FEEDBACK
    measured: Floats = _NOTHING  # (n_rows, n_outputs); the error is zero where it is NaN
    past_errors: Floats = (
        _NOTHING  # E(k) of each row, output by output, for windows that start there
    )


def windows(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Return the rows and depths of the steps through each window."""
    lengths = stops - starts
    depth = np.arange(lengths.sum())
    if len(starts) == 1:
        return depth + starts, depth
    depth -= np.repeat(np.cumsum(lengths) - lengths, lengths)
    return np.repeat(starts, lengths) + depth, depth


def _either(name: str) -> Any:
    """Return a function that compiled code resolves to either network's own."""

    def generic(*args: Any) -> None:
        raise TypeError("Only compiled code calls this.")

    @overload(generic, jit_options=INLINED, strict=False)
    def resolve(*args: Any) -> Any:
        own = getattr(rules if args[0].instance_class is rules.Rules else perceptron, name)
        return lambda *args: own(*args)

    return generic


_value, _pullback = _either("value"), _either("pullback")


@inlined
def evaluate(net: Network, work: Floats, out: Floats) -> None:
    """Write f of the INPUT row, in the user's units."""
    to_coordinates(net.frame, work)
    _value(net, work)
    for o in range(len(out)):
        out[o] = net.frame.y_center[o] + net.frame.y_scale[o] * work[OUTPUT, o]


@inlined
def _differentiate(net: Network, output: int, work: Floats, grad: Floats, in_full: bool) -> None:
    for o in range(len(net.frame.y_scale)):
        work[SEED, o] = net.frame.y_scale[o] if o == output else 0.0
    _pullback(net, work, grad, in_full)


@inlined
def _is_fed(course: Course, step: int, link: int) -> bool:
    known = course.table[course.rows[step], course.feedback[link, 0]]
    inside = course.feedback[link, 2] <= course.depth[step]
    return inside and (len(course.measured) == 0 or np.isnan(known))


@inlined
def _gather(course: Course, step: int, predicted: Floats, work: Floats) -> None:
    """Write X(k) to the INPUT row."""
    n = course.table.shape[1]
    put_scaled(work[INPUT], 0, 1.0, course.table, course.rows[step] * n, n)
    for link in range(len(course.feedback)):
        if _is_fed(course, step, link):
            feature, output = course.feedback[link, 0], course.feedback[link, 1]
            work[INPUT, feature] = predicted[step - course.feedback[link, 2], output]


@inlined
def _recall(
    course: Course, step: int, output: int, order: int, errors: Floats, out: Floats
) -> None:
    """Write E(k)."""
    depth = course.depth[step]
    for j in range(order):
        if j < depth:
            out[j] = errors[step - j - 1, output]
        elif len(course.past_errors):
            out[j] = course.past_errors[course.rows[step] - depth, output * order + j - depth]
        else:
            out[j] = 0.0


@compiled
def _advance(
    net: Network,
    noise: Noise,
    course: Course,
    first: int,
    stop: int,
    predicted: Floats,
    errors: Floats,
    work: Floats,
    noise_work: Floats,
) -> None:
    for step in range(first, stop):
        _gather(course, step, predicted, work)
        evaluate(net, work, predicted[step])
        for o in range(errors.shape[1] if noise.order else 0):
            _recall(course, step, o, noise.order, errors, noise_work[PAST])
            predicted[step, o] += basis(noise, o, -1, -1, noise_work)
            if len(course.measured):
                error = course.measured[course.rows[step], o] - predicted[step, o]
                errors[step, o] = error if np.isfinite(error) else 0.0


def steps_per_call(net: Network) -> int:
    """Return how many steps compiled code may take before Python gets to see a Ctrl-C."""
    return 1 + 10**8 // len(net.theta)


def run(net: Network, noise: Noise, course: Course) -> tuple[Floats, Floats]:
    """Return the prediction at each step, and the errors that the noise network saw."""
    n = len(course.rows)
    predicted, errors = np.empty((n, len(noise.reach))), np.zeros((n, len(noise.reach)))
    work = net.scratch(), noise.scratch()
    stride = steps_per_call(net)
    for first in range(0, n, stride):
        _advance(net, noise, course, first, min(first + stride, n), predicted, errors, *work)
    return predicted, errors


@compiled
def _evaluate_rows(net: Network, X: Floats, work: Floats, out: Floats) -> None:
    for r in range(len(X)):
        put_scaled(work[INPUT], 0, 1.0, X, r * X.shape[1], X.shape[1])
        evaluate(net, work, out[r])


def plant_values(net: Network, X: Floats) -> Floats:
    """Return f of each row on its own."""
    out = np.empty((len(X), len(net.frame.y_scale)))
    if isinstance(net, perceptron.Perceptron):
        forward_rows(net, X, out)
    else:
        _evaluate_rows(net, X, net.scratch(), out)
    return out


@compiled
def _sensitize(
    net: Network,
    noise: Noise,
    course: Course,
    first: int,
    memory: int,
    predicted: Floats,
    errors: Floats,
    in_full: bool,
    work: Floats,
    noise_work: Floats,
    grad: Floats,
    out: Floats,
) -> None:
    _, n_out, size = out.shape
    n_noise, n_basis = noise.theta.size, len(noise.origin)
    for i in range(memory, len(out)):
        step = first + i - memory
        _gather(course, step, predicted, work)
        to_coordinates(net.frame, work)
        _value(net, work)
        for o in range(n_out):
            here = (i * n_out + o) * size
            _differentiate(net, o, work, grad, in_full)
            for p in range(n_noise):
                out[i, o, p] = 0.0
            put_scaled(out, here + n_noise, 1.0, grad, 0, size - n_noise)
            for link in range(len(course.feedback)):
                if _is_fed(course, step, link):
                    gain = input_slope(net.frame, course.feedback[link, 0], work)
                    there = (i - course.feedback[link, 2]) * n_out + course.feedback[link, 1]
                    add_scaled(out, here, gain, out, there * size, size)
            _recall(course, step, o, noise.order, errors, noise_work[PAST])
            for j in range(-1, min(noise.order, course.depth[step]) if noise.order else -1):
                gain = basis(noise, o, j, -1, noise_work)
                if j < 0:
                    for p in range(n_basis):
                        out[i, o, o * n_basis + p] += noise_work[BASIS, p] - noise.origin[p]
                elif np.isfinite(course.measured[course.rows[step] - j - 1, o]):
                    add_scaled(out, here, -gain, out, here - (j + 1) * n_out * size, size)


def sensitivities(
    net: Network, noise: Noise, course: Course, predicted: Floats, errors: Floats, n_free: int
) -> Iterator[tuple[slice, Floats]]:
    """Yield the predictions' gradients block by block, after `run`.

    The parameters are the noise weights, then the first `n_free` of the network's. Each
    block has shape (steps, outputs, parameters), ends with the slice's steps, and starts
    with as many earlier ones as the feedback reaches back. The next block overwrites it.
    """
    n, n_out = predicted.shape
    size, memory = noise.theta.size + n_free, int(course.feedback[:, 2].max(initial=noise.order))
    length = min(n, max(2**16 // size, 256) // n_out + 1)
    block = np.zeros((memory + length, n_out, size))
    in_full = len(course.feedback) > 0 or n_free > net.n_proportional
    work = net.scratch(), noise.scratch(), np.zeros(len(net.theta))
    for first in range(0, n, length):
        block[:memory] = block[length:]
        part = block[: memory + n - first]
        _sensitize(net, noise, course, first, memory, predicted, errors, in_full, *work, part)
        yield slice(first, first + len(part) - memory), part


@compiled
def _input_gradients(net: Network, X: Floats, work: Floats, grad: Floats, out: Floats) -> None:
    for r in range(len(X)):
        put_scaled(work[INPUT], 0, 1.0, X, r * X.shape[1], X.shape[1])
        to_coordinates(net.frame, work)
        _value(net, work)
        for o in range(out.shape[1]):
            _differentiate(net, o, work, grad, True)
            for j in range(X.shape[1]):
                out[r, o, j] = input_slope(net.frame, j, work)


def input_gradients(net: Network, X: Floats) -> Floats:
    """Return df/dx, of shape (rows, outputs, features)."""
    out = np.empty((len(X), len(net.frame.y_scale), X.shape[1]))
    _input_gradients(net, np.array(X, order="C"), net.scratch(), np.zeros(len(net.theta)), out)
    return out
