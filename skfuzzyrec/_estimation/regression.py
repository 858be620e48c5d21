"""Small pieces of least squares, for choosing among regressors."""

import numpy as np

from .._jit import Floats

_DEPENDENT = 1e-13  # of the largest variance: a direction with less is rounding error


def standardized(signals: Floats) -> Floats:
    """Return signals with zero mean and unit variance. A constant one becomes zero."""
    known = ~np.isnan(signals)
    counts = np.maximum(known.sum(axis=0), 1)
    signals = signals - signals[known.argmax(axis=0), np.arange(signals.shape[1])]
    signals = signals - np.nansum(signals, axis=0) / counts
    spread = np.sqrt(np.nansum(signals**2, axis=0) / counts)
    return signals / np.where(spread > 0, spread, 1)


def orthonormal(columns: Floats) -> Floats:
    """Return a basis of some standardised columns."""
    power, axes = np.linalg.eigh(columns.T @ columns)
    kept = power > _DEPENDENT * max(power[-1], len(columns), 1)
    return columns @ (axes[:, kept] / np.sqrt(power[kept]))


def without(columns: Floats, basis: Floats) -> Floats:
    """Return what an orthonormal basis leaves of some columns."""
    return columns - basis @ (basis.T @ columns)


def with_fixed_signs(columns: Floats) -> Floats:
    """Return eigenvectors with signs that rounding cannot flip, and so nor a random start."""
    return columns * np.where(np.exp(np.cos(np.arange(len(columns)))) @ columns < 0, -1, 1)


def correlations(columns: Floats, signal: Floats) -> Floats:
    """Return each column's correlation with a signal, about zero and where both are known."""
    known = np.isfinite(columns + signal[:, None])
    a, b = np.where(known, columns, 0), np.where(known, signal[:, None], 0)
    return (a * b).sum(axis=0) / (np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0) + 1e-300)


def residuals(X: Floats, Y: Floats, weight: Floats | None = None) -> Floats:
    """Return what least squares on X and a constant leaves of Y; NaN in rows that lack a value."""
    rows = np.isfinite(X.sum(axis=1) + Y.reshape(len(Y), -1).sum(axis=1))
    left = np.full(Y.shape, np.nan)
    if rows.any():
        X, Y = np.column_stack([np.ones(rows.sum()), X[rows] - X[rows].mean(axis=0)]), Y[rows]
        weighted = X if weight is None else X * weight[rows, None]
        gram = weighted.T @ X
        gram.flat[:: len(gram) + 1] += _DEPENDENT * gram.diagonal() + 1e-300
        left[rows] = Y - X @ np.linalg.solve(gram, weighted.T @ Y)
    return left
