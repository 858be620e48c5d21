"""What both networks share: their coordinates, their linear path and their scratch space."""

from typing import NamedTuple

import numpy as np

from ..._jit import Floats, Ints, inlined
from ..._lanes import WIDTH, fill, load, store, total

# Rows of the scratch array. Each network has the rows from FREE on to itself.
INPUT, COORDS, OUTPUT, SEED, PULL, FREE = range(6)


class Frame(NamedTuple):
    """The affine maps between the user's units and a network's."""

    center: Floats  # (n_features,)
    mixing: Floats  # (n_features, n_coords): coordinates = (x - center) @ mixing
    y_center: Floats  # (n_outputs,)
    y_scale: Floats
    # (n_features, n_outputs), or empty: (x - center) @ carry passes the network by, as the
    # last value of an integrating output does.
    carry: Floats = np.zeros((0, 0))

    def behind(self, gain: Floats, offset: Floats) -> Frame:
        """Return the frame that takes x where this one takes ``gain * x + offset``."""
        return self._replace(
            center=(self.center - offset) / gain,
            mixing=self.mixing * gain[:, None],
            carry=self.carry * gain[: len(self.carry), None],
        )

    def among(self, places: Ints, n_features: int) -> Frame:
        """Return the frame of more features, among which its own stand at these places."""
        center, mixing = np.zeros(n_features), np.zeros((n_features, self.mixing.shape[1]))
        center[places], mixing[places] = self.center, self.mixing
        return self._replace(center=center, mixing=mixing)

    def undone(self, gain: Floats, offset: Floats) -> Frame:
        """Return the frame that gives y where this one gives ``gain * y + offset``."""
        return self._replace(
            y_center=(self.y_center - offset) / gain,
            y_scale=self.y_scale / gain,
            carry=self.carry / gain[: self.carry.shape[1]],
        )

    def scaling_to(self, other: Frame) -> tuple[Floats, Floats]:
        """Return the gain and offset behind which this frame is the other."""
        squares = (self.mixing**2).sum(axis=1) + (self.carried_slopes**2).sum(axis=0)
        products = (self.mixing * other.mixing).sum(axis=1)
        products += (self.carried_slopes * other.carried_slopes).sum(axis=0)
        gain = np.divide(products, squares, out=np.ones(len(squares)), where=squares > 0)
        return gain, self.center - gain * other.center

    @property
    def carried_slopes(self) -> Floats:
        """The slopes that pass the network by, of shape (n_outputs, n_features)."""
        return self.carry.T if len(self.carry) else np.zeros((len(self.y_scale), len(self.center)))


def aligned_zeros(n_rows: int, width: int) -> Floats:
    """Return zeros that start on a cache line: a vector that straddles two is slower."""
    memory = np.zeros(n_rows * width + WIDTH)
    start = -memory.__array_interface__["data"][0] // 8 % WIDTH
    return memory[start : start + n_rows * width].reshape(n_rows, width)


def scratch(n_rows: int, width: int) -> Floats:
    """Return zeroed scratch rows, with room for a whole vector past any position."""
    return aligned_zeros(FREE + n_rows, (width // WIDTH + 2) * WIDTH)


@inlined
def to_coordinates(frame: Frame, work: Floats) -> None:
    """Map the INPUT row to the COORDS row."""
    n_features, n = frame.mixing.shape
    for b in range(0, n, WIDTH):
        z = fill(0.0)
        for j in range(n_features):
            z += (work[INPUT, j] - frame.center[j]) * load(frame.mixing, j * n + b, n - b)
        store(work[COORDS], b, WIDTH, z)


@inlined
def dot(a: Floats, a_start: int, b: Floats, b_start: int, n: int) -> float:
    """Return the inner product of two stretches."""
    result = fill(0.0)
    for i in range(0, n, WIDTH):
        result += load(a, a_start + i, n - i) * load(b, b_start + i, n - i)
    return total(result)


@inlined
def put_scaled(out: Floats, at: int, factor: float, a: Floats, start: int, n: int) -> None:
    """Write a multiple of a stretch of `a` into `out`."""
    for i in range(0, n, WIDTH):
        store(out, at + i, n - i, factor * load(a, start + i, n - i))


@inlined
def add_scaled(out: Floats, at: int, factor: float, a: Floats, start: int, n: int) -> None:
    """Add a multiple of a stretch of `a` to `out`."""
    for i in range(0, n, WIDTH):
        store(out, at + i, n - i, load(out, at + i, n - i) + factor * load(a, start + i, n - i))


@inlined
def linear_value(theta: Floats, n_linear: int, output: int, work: Floats) -> float:
    """Return one output's linear path over the first `n_linear` coordinates."""
    at = output * (n_linear + 1)
    return theta[at] + dot(theta, at + 1, work[COORDS], 0, n_linear)


@inlined
def linear_pullback(theta: Floats, n_linear: int, n_out: int, work: Floats, grad: Floats) -> None:
    """Write the linear path's gradients: in theta to `grad`, in the coordinates to PULL."""
    for b in range(0, work.shape[1], WIDTH):
        store(work[PULL], b, WIDTH, fill(0.0))
    for o in range(n_out):
        at, seed = o * (n_linear + 1), work[SEED, o]
        grad[at] = seed
        put_scaled(grad, at + 1, seed, work[COORDS], 0, n_linear)
        add_scaled(work[PULL], 0, seed, theta, at + 1, n_linear)


@inlined
def input_slope(frame: Frame, output: int, feature: int, work: Floats) -> float:
    """Return an output's gradient in one feature, after its pullback."""
    n = frame.mixing.shape[1]
    slope = dot(frame.mixing, feature * n, work[PULL], 0, n)
    return slope + frame.carry[feature, output] if len(frame.carry) else slope
