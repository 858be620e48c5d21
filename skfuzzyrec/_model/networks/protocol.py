"""What every network offers, and the compiled functions that work on any of them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numba.extending import overload

from ..._jit import INLINED, Floats, Ints, compiled, inlined
from ..._records.fill import writable_rows
from .frame import INPUT, OUTPUT, SEED, Frame, input_slope, put_scaled, to_coordinates

_WEIGHTS_PER_CALL = 10**8  # about a tenth of a second, after which Python gets to see a Ctrl-C


class Map(Protocol):
    """A model's nonlinear map, from rows of features to outputs, in the user's units."""

    @property
    def compiled(self) -> bool:
        """Whether it is a `Network`, which compiled code can evaluate."""

    def values(self, X: Floats) -> Floats:
        """Return its value on each row, of shape (rows, outputs)."""

    def gradients(self, X: Floats) -> Floats:
        """Return its derivatives on each row, of shape (rows, outputs, features)."""

    def behind(self, gain: Floats, offset: Floats) -> Self:
        """Return the map that takes x where this one takes ``gain * x + offset``."""


class Kernels(NamedTuple):
    """A network's compiled passes, which work on its scratch rows."""

    value: Callable[..., None]
    pullback: Callable[..., None]


class Blocks(Protocol):
    """The parameter blocks that all networks have."""

    @property
    def linear(self) -> Floats:
        """The linear path: for each output a constant, then a weight per coordinate."""

    @property
    def weights(self) -> Floats:
        """The weights on the nonlinear units. With these at zero the network is linear."""


class Network(Map, Protocol):
    """A named tuple with a `frame`, and a flat vector `theta` that starts with its `Blocks`."""

    @property
    def frame(self) -> Frame:
        """The affine maps between the user's units and its own."""

    @property
    def theta(self) -> Floats:
        """All its trainable parameters."""

    @property
    def n_proportional(self) -> int:
        """How many of the first parameters the outputs are linear in."""

    @staticmethod
    def kernels() -> Kernels:
        """Return its compiled passes."""

    def blocks(self, vector: Floats | None = None) -> Blocks:
        """Return views of theta's parts, or of a vector laid out like it."""

    def among(self, places: Ints, n_features: int) -> Self:
        """Return the network of more features, which ignores all but those at these places."""

    def scratch(self) -> Floats:
        """Return the space that its kernels work in."""


def _own_kernel(name: str) -> Any:
    """Return a function that compiled code resolves to the network's own."""

    def generic(*args: Any) -> None:
        raise TypeError("Only compiled code calls this.")

    @overload(generic, jit_options=INLINED, strict=False)
    def resolve(*args: Any) -> Any:
        own = getattr(args[0].instance_class.kernels(), name)
        return lambda *args: own(*args)

    return generic


_value, pullback = _own_kernel("value"), _own_kernel("pullback")


@inlined
def evaluate(net: Network, work: Floats, out: Floats) -> None:
    """Write f of the INPUT row, in the user's units."""
    to_coordinates(net.frame, work)
    _value(net, work)
    for o in range(len(net.frame.y_scale)):
        out[o] = net.frame.y_center[o] + net.frame.y_scale[o] * work[OUTPUT, o]
        for j in range(len(net.frame.carry)):
            out[o] += (work[INPUT, j] - net.frame.center[j]) * net.frame.carry[j, o]


@inlined
def differentiate(net: Network, output: int, work: Floats, grad: Floats, in_full: bool) -> None:
    """After `evaluate`, write one output's gradient in theta, and prepare `input_slope`."""
    for o in range(len(net.frame.y_scale)):
        work[SEED, o] = net.frame.y_scale[o] if o == output else 0.0
    pullback(net, work, grad, in_full)


def steps_per_call(net: Network) -> int:
    """Return how many steps compiled code may take before it returns to Python."""
    return 1 + _WEIGHTS_PER_CALL // len(net.theta)


@compiled
def _values(net: Network, X: Floats, work: Floats, out: Floats) -> None:
    for r in range(len(X)):
        put_scaled(work[INPUT], 0, 1.0, X, r * X.shape[1], X.shape[1])
        evaluate(net, work, out[r])


def row_values(net: Network, X: Floats) -> Floats:
    """Return f of each row."""
    out = np.empty((len(X), len(net.frame.y_scale)))
    _values(net, as_rows(net.frame, X), net.scratch(), out)
    return out


@compiled
def _gradients(net: Network, X: Floats, work: Floats, grad: Floats, out: Floats) -> None:
    for r in range(len(X)):
        put_scaled(work[INPUT], 0, 1.0, X, r * X.shape[1], X.shape[1])
        to_coordinates(net.frame, work)
        _value(net, work)
        for o in range(out.shape[1]):
            differentiate(net, o, work, grad, True)
            for j in range(X.shape[1]):
                out[r, o, j] = input_slope(net.frame, o, j, work)


def row_gradients(net: Network, X: Floats) -> Floats:
    """Return df/dx on each row."""
    out = np.empty((len(X), len(net.frame.y_scale), X.shape[1]))
    _gradients(net, as_rows(net.frame, X), net.scratch(), np.zeros(len(net.theta)), out)
    return out


def as_rows(frame: Frame, X: Floats) -> Floats:
    """Return X as compiled code takes it, which trusts the number of columns."""
    if X.shape[1] != len(frame.center):
        raise ValueError(f"X has {X.shape[1]} features; the model has {len(frame.center)}.")
    return writable_rows(X)


Change = tuple[Any, Any]  # a network before and after


def changed_alike(net: Any, change: Change) -> Any:
    """Return a network changed as its copy behind some scalers was."""
    before, after = change
    old, new = (before.theta, *before.frame), (after.theta, *after.frame)
    is_same = all(map(np.array_equal, old, new, strict=True))
    return net if is_same else after.behind(*before.frame.scaling_to(net.frame))
