"""Whether the outputs show the effect of some samples of an input."""

from typing import NamedTuple

import numpy as np

from .._jit import Bools, Floats, Ints
from .causes import REACH

_OUTPUT_LAGS = 2
_MAX_ROWS = 5000  # near the samples in question, and as many again from all over the record
_JITTER = 1e-9  # keeps collinear columns invertible
_SIGNIFICANT = 5.0  # times the energy that noise alone would give
_VISIBLE = 100.0  # noise variances: an effect of ten standard deviations cannot be overlooked


class Effect(NamedTuple):
    """What some samples of an input should have done to an output, and what they did.

    Both are sums of squares in units of the noise variance, and zero if noise could hide them.
    """

    expected: float
    shown: float


def interpolated(signal: Floats) -> Floats:
    """Return a signal with straight lines in place of its NaN."""
    present = np.flatnonzero(~np.isnan(signal))
    if not len(present):
        return np.zeros(len(signal))
    return np.interp(np.arange(len(signal)), present, signal[present])


def effect_of(
    excess: Floats, column: int, inputs: Floats, output: Floats, output_excess: Floats
) -> Effect:
    """Regress an output on its last measurements, on the inputs, and on one input's excess.

    Lags are averaged in octaves, which reaches long dead times with few coefficients.
    `output_excess` is what the output holds in the same rows, where it is suspect too.
    """
    edges = np.append(0, 2 ** np.arange(int(np.log2(np.clip(len(output) // 4, 2, REACH))) + 1))
    rows, past = _rows(output, _octaves(excess != 0, edges[[0, -1]], np.arange(len(output))) > 0)
    width = len(edges) - 1
    if len(rows) < 2 * (width * (inputs.shape[1] + 1) + _OUTPUT_LAGS) or not np.ptp(output[rows]):
        return Effect(expected=0, shown=0)
    X = np.hstack([*(_octaves(u - u[0], edges, rows) for u in inputs.T), output[past]])
    X, y = X - X.mean(axis=0), output[rows] - output[rows].mean()
    own = _octaves(excess, edges, rows)
    change = np.zeros_like(X)  # of the regressors, if the record is taken as it stands
    change[:, column * width : (column + 1) * width] = own
    change[:, -_OUTPUT_LAGS:] = output_excess[rows[:, None] - np.arange(1, _OUTPUT_LAGS + 1)]

    without = _fit(X, y)[2]
    coef, inverse, residual = _fit(np.hstack([X, own - own.mean(axis=0)]), y)
    known = slice(X.shape[1])
    noise = max(residual / (len(y) - len(coef)), _JITTER * y.var())
    doubt = np.sum(change @ inverse[known, known] * change)
    expected = np.sum((change @ coef[known]) ** 2) / noise - _SIGNIFICANT * doubt
    shown = (without - residual) / noise
    return Effect(expected * (expected > _VISIBLE), shown * (shown > _SIGNIFICANT * width))


def _rows(output: Floats, near: Bools) -> tuple[Ints, Ints]:
    """Return the measured rows to fit, and the rows of the measurements before each."""
    measured = np.flatnonzero(~np.isnan(output))
    every = np.arange(_OUTPUT_LAGS, len(measured))
    chosen = np.union1d(
        every[near[measured[every], 0]][:_MAX_ROWS], every[:: len(every) // _MAX_ROWS + 1]
    )
    return measured[chosen], measured[chosen[:, None] - np.arange(1, _OUTPUT_LAGS + 1)]


def _octaves(signal: Floats, edges: Ints, rows: Ints) -> Floats:
    """Return the signal's sum over the lags between each two edges."""
    total = np.append(0, np.cumsum(signal))
    return -np.diff(total[np.maximum(rows[:, None] + 1 - edges, 0)])


def _fit(X: Floats, y: Floats) -> tuple[Floats, Floats, float]:
    """Return least-squares coefficients, the inverse Gram matrix, and the squared residual."""
    gram = X.T @ X
    scale = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    scales = np.outer(scale, scale)
    inverse = np.linalg.inv(gram / scales + _JITTER * np.eye(len(gram))) / scales
    coef = inverse @ (X.T @ y)
    return coef, inverse, float(np.sum((y - X @ coef) ** 2))
