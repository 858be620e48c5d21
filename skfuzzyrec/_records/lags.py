"""Lag tables: which past sample of which signal each feature is."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints, compiled


class Feedback(NamedTuple):
    """The features that are past outputs: which feature, of which output, at which lag."""

    feature: Ints
    output: Ints
    lag: Ints


NO_FEEDBACK = Feedback(*np.zeros((3, 0), dtype=np.int64))


class Lags(NamedTuple):
    """Feature i is signal `signal[i]`, `lag[i]` samples ago."""

    signal: Ints
    lag: Ints

    @classmethod
    def of(cls, per_signal: Mapping[Any, Sequence[int]]) -> Lags:
        """Build the table from each signal's lags."""
        pairs = [(signal, lag) for signal, lags in per_signal.items() for lag in lags]
        return cls(*np.array(pairs, dtype=np.int64).reshape(-1, 2).T.copy())

    @classmethod
    def union(cls, tables: Sequence[Lags], order: Sequence[int]) -> Lags:
        """Return all the lags of some tables, with the signals in this order."""
        return cls.of({s: sorted({k for own in tables for k in own.of_signal(s)}) for s in order})

    def places(self, some: Lags) -> Ints:
        """Return where some of these lags stand."""
        place = {pair: i for i, pair in enumerate(zip(*self, strict=True))}
        return np.array([place[pair] for pair in zip(*some, strict=True)], dtype=np.int64)

    def take(self, places: Ints) -> Lags:
        """Return the lags at these places."""
        return Lags(self.signal[places], self.lag[places])

    @property
    def longest(self) -> int:
        """The number of samples of history that a row needs."""
        return int(self.lag.max(initial=0))

    def names(self, signals: Sequence[Any]) -> list[str]:
        """Return names such as ``level[k-2]``."""
        return [f"{signals[s]}[k{-lag or ''}]" for s, lag in zip(*self, strict=True)]

    def of_signal(self, signal: int) -> list[int]:
        """Return one signal's lags."""
        return self.lag[self.signal == signal].tolist()

    def feedback(self, outputs: Ints) -> Feedback:
        """Return the features that are past values of these signals."""
        features, output = np.nonzero(self.signal[:, None] == outputs)
        return Feedback(features, output, self.lag[features])

    def table(self, signals: Floats, starts: Ints) -> Floats:
        """Return the features of every row; NaN where a lag reaches before the row's run."""
        out = np.empty((len(signals), len(self.lag)))
        by_column = signals.flags.f_contiguous
        row_step, signal_step = (1, len(signals)) if by_column else (signals.shape[1], 1)
        flat = signals.ravel("F" if by_column else "C").view()
        flat.flags.writeable = False  # one compiled version serves both kinds of array
        offsets = self.signal * signal_step - self.lag * row_step
        bounds = np.append(starts, len(signals))
        _gather(flat, row_step, bounds, self.lag, offsets, self.longest, out)
        return out


@compiled
def _gather(
    flat: Floats, width: int, bounds: Ints, lags: Ints, offsets: Ints, longest: int, out: Floats
) -> None:
    for run in range(len(bounds) - 1):
        ready = min(bounds[run] + longest, bounds[run + 1])
        for row in range(bounds[run], ready):
            for j in range(len(lags)):
                out[row, j] = (
                    flat[row * width + offsets[j]] if row - bounds[run] >= lags[j] else np.nan
                )
        for row in range(ready, bounds[run + 1]):
            for j in range(len(lags)):
                out[np.uint64(row), j] = flat[np.uint64(row * width + offsets[j])]


def expand(spec: Any, first: int, parameter: str) -> list[int]:
    """Return the lags that a count, starting at `first`, or a sequence stands for."""
    values = np.asarray(spec)
    if values.ndim > 1 or (values.size and (values.dtype.kind not in "iu" or values.min() < 0)):
        raise ValueError(
            f"{parameter} must be a count or a sequence of lags, none negative (a negative lag "
            f"would read the future); got {spec!r}."
        )
    return sorted(set(values.tolist())) if values.ndim else list(range(first, first + int(values)))
