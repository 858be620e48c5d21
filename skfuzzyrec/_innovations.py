"""Judging a stream's newest prediction error by those before it."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ._jit import Floats

_FEWEST = 5  # errors, to give their size
_WILD = 5.0  # deviations: larger errors are faults, which must not pass for the usual size
_QUARTILE = stats.norm.ppf(0.75)


class Innovation(NamedTuple):
    """Each output's newest error over the usual size, and how many errors gave that size."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, newest: Floats, earlier: Floats) -> Innovation:
        """Return the innovation; NaN for an output without a new error, or with few before."""
        values, counts = np.full(len(newest), np.nan), np.ones(len(newest))
        for o, errors in enumerate(earlier.T):
            sizes = np.abs(errors[np.isfinite(errors)])
            if len(sizes) >= _FEWEST:
                rough = np.median(sizes) / _QUARTILE * (1 + _FEWEST / np.sqrt(len(sizes)))
                sizes = sizes[sizes <= _WILD * rough] if rough else sizes
                values[o] = newest[o] / np.sqrt(np.mean(sizes**2) + 1e-300)
                counts[o] = len(sizes)
        return cls(values, counts)

    def is_alarming(self, rate: float) -> bool:
        """Test each output by Student's t, with the rate of false alarms shared among them."""
        chances = 2 * stats.t.sf(np.abs(self.values), self.counts)
        return bool(np.any(chances < rate / max(int(np.count_nonzero(~np.isnan(chances))), 1)))
