"""Another library's regressor as a model's nonlinear map."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from ..._jit import Floats

_DIFFERENCE = 1e-4  # of a feature's size: clear of a regressor's rounding, and still local


class Foreign(NamedTuple):
    """A fitted regressor that takes ``gain * features + offset``."""

    regressor: Any
    gain: Floats
    offset: Floats
    sizes: Floats | None = None  # the features' standard deviations, if they are known

    @property
    def compiled(self) -> bool:
        """Only Python can evaluate it."""
        return False

    def values(self, X: Floats) -> Floats:
        """Return its prediction on each row."""
        X = X * self.gain + self.offset
        if not hasattr(self.regressor, "feature_names_in_"):
            return np.reshape(self.regressor.predict(X), (len(X), -1))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return np.reshape(self.regressor.predict(X), (len(X), -1))

    def gradients(self, X: Floats) -> Floats:
        """Return central differences on each row."""
        sizes = np.abs(X).max(axis=0) if self.sizes is None else self.sizes
        steps = np.diag(_DIFFERENCE * np.where(sizes > 0, sizes, 1))
        slopes = [(self.values(X + h) - self.values(X - h)) / (2 * h.sum()) for h in steps]
        return np.stack(slopes, axis=2)

    def behind(self, gain: Floats, offset: Floats) -> Foreign:
        """Return the map that takes x where this one takes ``gain * x + offset``."""
        sizes = None if self.sizes is None else self.sizes / np.abs(gain)
        return Foreign(self.regressor, self.gain * gain, self.gain * offset + self.offset, sizes)
