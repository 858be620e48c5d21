"""A network behind a warp that draws in the long tails of some features."""

from typing import Any, NamedTuple

import numpy as np

from ..._jit import Bools, Floats
from ..._records.fill import Moments

_TAIL = 15.0  # times the distance from the median to a quartile: 10 deviations of a Gaussian
_KNEE = 0.05  # the quantile from which a one-sided feature's warp is a logarithm
_MOST_ROWS = 20_000  # enough for quantiles


class Warp(NamedTuple):
    """Turns each `bent` feature x into ``asinh(gain * x + offset)``."""

    bent: Bools
    gain: Floats
    offset: Floats

    @classmethod
    def of(cls, X: Floats) -> Warp | None:
        """Return the warp of the heavy-tailed features, if there are any."""
        lowest, highest = X.min(axis=0), X.max(axis=0)
        ordered = np.sort(X[:: 1 + len(X) // _MOST_ROWS], axis=0)
        places = (np.array([_KNEE, 0.25, 0.5, 0.75, 1 - _KNEE]) * len(ordered)).astype(np.int64)
        first, lower, median, upper, last = ordered[places]
        width = (upper - lower) / 2
        left, right = (
            (width > 0) & (reach > _TAIL * width) for reach in (median - lowest, highest - median)
        )
        if not (bent := left | right).any():
            return None
        pivot = np.select([left & right, right], [median, lowest], highest)
        knee = np.select([left & right, right], [width, first - lowest], highest - last)
        knee = np.where(bent, np.where(knee > 0, knee, width), 1)
        return cls(bent, 1 / knee, -pivot / knee * bent)

    def apply(self, X: Floats) -> Floats:
        """Return the warped rows."""
        return np.where(self.bent, np.arcsinh(X * self.gain + self.offset), X)

    def undone(self, X: Floats) -> Floats:
        """Return the rows that these are the warp of."""
        return np.where(self.bent, (np.sinh(X * self.bent) - self.offset) / self.gain, X)

    def names(self, features: list[str]) -> list[str]:
        """Return the warped features' names."""
        return [
            f"asinh({gain:.6g} {name} {offset:+.6g})" if is_bent else name
            for name, is_bent, gain, offset in zip(features, *self, strict=True)
        ]


class Warped(NamedTuple):
    """A network of warped features, as a map of the features themselves."""

    warp: Warp
    net: Any
    moments: Moments  # of the warped features

    @property
    def compiled(self) -> bool:
        """Only Python can evaluate it."""
        return False

    def features(self, X: Floats) -> Floats:
        """Return what the network is given, with any gaps filled."""
        return self.moments.fill(self.warp.apply(X))

    def values(self, X: Floats) -> Floats:
        """Return its value on each row."""
        return self.net.values(self.features(X))

    def gradients(self, X: Floats) -> Floats:
        """Return its derivatives on each row."""
        Z, (bent, gain, _) = self.features(X), self.warp
        return self.net.gradients(Z) * np.where(bent, gain / np.cosh(Z * bent), 1)[:, None]

    def behind(self, gain: Floats, offset: Floats) -> Warped:
        """Return the map that takes x where this one takes ``gain * x + offset``."""
        bent, own_gain, own_offset = self.warp
        warp = Warp(bent, own_gain * gain, own_gain * offset + own_offset)
        plain = np.where(bent, 1, gain), np.where(bent, 0, offset)
        return Warped(warp, self.net.behind(*plain), self.moments.behind(*plain))
