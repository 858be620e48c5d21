"""A causal estimate of the features that a row lacks."""

from typing import NamedTuple

import numpy as np

from .._jit import Bools, Floats


class Moments(NamedTuple):
    """The features' mean and covariance in training."""

    mean: Floats
    covariance: Floats

    @property
    def deviation(self) -> Floats:
        """Each feature's standard deviation."""
        return np.sqrt(self.covariance.diagonal())

    def behind(self, gain: Floats, offset: Floats) -> Moments:
        """Return the moments of x, where these are of ``gain * x + offset``."""
        return Moments((self.mean - offset) / gain, self.covariance / gain / gain[:, None])

    def fill(self, X: Floats) -> Floats:
        """Replace each NaN by its conditional mean given the rest of its row."""
        rows = incomplete_rows(X)
        if not len(rows):
            return X
        scale = self.deviation
        scale[scale == 0] = 1.0
        correlation = self.covariance / scale / scale[:, None] + 1e-12 * np.eye(len(scale))
        Z = (X[rows] - self.mean) / scale
        keys = np.packbits(np.isnan(Z), axis=1)
        order = np.lexsort(keys.T)
        for alike in np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1):
            lost = np.isnan(Z[alike[0]])
            gain = np.linalg.solve(correlation[~lost][:, ~lost], correlation[~lost][:, lost])
            Z[alike[:, None], lost] = Z[alike][:, ~lost] @ gain
        X = X.copy()
        X[rows] = np.where(np.isnan(X[rows]), self.mean + Z * scale, X[rows])
        return X


def incomplete_rows(X: Floats) -> np.ndarray:
    """Return the positions of the rows that hold a NaN."""
    places = np.isnan(X).ravel().nonzero()[0]
    if not len(places):
        return places
    rows = places // X.shape[1]
    return rows[np.append(True, rows[1:] > rows[:-1])]


def drop_incomplete(X: Floats) -> Floats:
    """Return the rows that hold no NaN."""
    return np.delete(X, incomplete_rows(X), axis=0)


def complete_rows(X: Floats, Y: Floats) -> Bools:
    """Mark the rows where neither matrix holds a NaN."""
    complete = np.ones(len(X), dtype=bool)
    complete[incomplete_rows(X)] = complete[incomplete_rows(Y)] = False
    return complete


def blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Return slices of rows that fit in cache."""
    length = max(2**16 // n_columns, 256)
    return [slice(first, first + length) for first in range(0, n_rows, length)]


def moments(X: Floats, weight: Floats | None = None) -> Moments:
    """Return the weighted moments. A constant column has exactly zero variance."""
    share = np.full(len(X), 1 / len(X)) if weight is None else weight / weight.sum()
    mean = X[0] + sum(share[rows] @ (X[rows] - X[0]) for rows in blocks(*X.shape))
    covariance = np.zeros((X.shape[1], X.shape[1]))
    for rows in blocks(*X.shape):
        centered = (X[rows] - mean) * np.sqrt(share[rows, None])
        covariance += centered.T @ centered
    varies = covariance.diagonal() > (1e-14 * mean) ** 2
    return Moments(mean, covariance * np.outer(varies, varies))


def writable_rows(X: Floats) -> Floats:
    """Return X as the one kind of array that compiled code is built for."""
    X = np.ascontiguousarray(X, np.float64)
    return X if X.flags.writeable else X.copy()
