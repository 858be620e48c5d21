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
