"""Seasonal lags: the long lags of a signal that help to predict it, beyond its recent ones."""

import numpy as np
from scipy import fft

from ..._jit import Floats, Ints
from ..._records.fill import complete_rows
from ..._records.lags import Lags

_MAX_VALUES = 6 * 10**6  # in the table of all the lags
_SHARE = 5  # a season must fit this many times into a run
_SUSPECT = 5.0  # standard deviations of a residual autocorrelation, to start a search
_MOST = 16  # enough for a daily and a weekly season, with their neighbours
_SIGNIFICANT = 25.0  # a likelihood-ratio statistic that the best of a thousand lags seldom has
_LEAST_STEP, _LEAST_GAIN = 0.01, 0.2  # the share of the variance that a lag, and all, must explain


def seasonal_lags(y: Floats, base: Floats, starts: Ints, longest: int) -> list[int]:
    """Return lags of y up to `longest`, by forward selection beside the regressors `base`."""
    longest = min(longest, int(np.diff(starts, append=len(y)).max()) // _SHARE)
    base = np.column_stack([np.ones(len(y)), base])
    rows = complete_rows(base, y[:, None])
    if longest < 2 or rows.sum() < _SHARE * base.shape[1] or not _has_echo(y, base, rows, longest):
        return []
    n = _MAX_VALUES // longest + longest
    lags = Lags.of({0: range(1, longest + 1)})
    X = lags.table((y[:n] - np.nanmean(y))[:, None], starts[starts < n])
    rows = rows[:n] & ~np.isnan(X[:, -1])
    X, base = np.nan_to_num(np.column_stack([X[rows], y[:n][rows]])), base[:n][rows]
    if len(X) < 2 * (base.shape[1] + _MOST):
        return []
    X -= base @ np.linalg.lstsq(base, X)[0]
    gram = X.T @ X
    chosen: list[int] = []
    floor, before = 1e-9 * gram.diagonal().max(), gram[-1, -1]
    while len(chosen) < _MOST and gram[-1, -1] > floor:
        shares = gram[-1, :-1] ** 2 / (gram.diagonal()[:-1] + floor) / gram[-1, -1]
        best = int(shares.argmax())
        if shares[best] < max(_SIGNIFICANT / len(X), _LEAST_STEP):
            break
        chosen.append(best + 1)
        gram = gram - np.outer(gram[best], gram[best]) / gram[best, best]
    return sorted(chosen) if gram[-1, -1] < (1 - _LEAST_GAIN) * before else []


def _has_echo(y: Floats, base: Floats, rows: np.ndarray, longest: int) -> bool:
    residual = np.zeros(len(y))
    residual[rows] = y[rows] - base[rows] @ np.linalg.lstsq(base[rows], y[rows])[0]
    size = fft.next_fast_len(len(y) + longest, real=True)
    products = fft.irfft(np.abs(fft.rfft(residual, size)) ** 2, size)[: longest + 1]
    exact = products[0] < 1e-18 * np.nanvar(y) * len(y)
    return not exact and np.abs(products[1:]).max() * np.sqrt(rows.sum()) > _SUSPECT * products[0]
