"""Fitting the disturbance model: an ARIMA model of what the plant model leaves.

A level follows the residual at some rate, so that a lasting load leaves no offset, and an
autoregression predicts the residual's distance from that level.
"""

from typing import NamedTuple

import numpy as np
import scipy

from .._jit import Floats, Ints
from .._model.predictor import Disturbance
from .._records.fill import complete_rows
from .._records.lags import Lags
from .structure.seasons import seasonal_lags

_RATES = (1.0, 0.5, 0.2, 0.05, 0.02, 0.005)  # of the level, the fastest first
_HORIZONS = (1, 1, 5, 25)  # whose errors choose the rate; one step counts double
_TIE = 0.04  # in log variance: the faster rate wins, since it sheds an offset sooner
_MAX_ORDER, _ROWS_PER_TERM = 16, 20  # of the autoregression; longer memories are the level's
_LONGEST_SEASON = 400  # samples, each of which is a place in the state
_MAX_ROWS = 20_000  # enough for so few coefficients


class _Fit(NamedTuple):
    score: float
    rate: float
    coefs: Floats  # of the autoregression, for lags from one on


def fit_disturbance(residuals: Floats, starts: Ints) -> Disturbance:
    """Return the disturbance model of each output's residuals, which are NaN where unknown."""
    residuals, starts = residuals[:_MAX_ROWS], starts[starts < _MAX_ROWS]
    fits = [_fit_output(v, starts) for v in residuals.T]
    # (1 - 1/q) A(q) v = (1 - (1 - rate) / q) e
    polynomials = np.zeros((len(fits), 1 + max(len(fit.coefs) for fit in fits)))
    for polynomial, fit in zip(polynomials, fits, strict=True):
        polynomial[: len(fit.coefs) + 1] = -np.convolve([1, -1], np.append(1, -fit.coefs))[1:]
    used = np.flatnonzero(polynomials.any(axis=0))
    return Disturbance(
        used + 1, polynomials.take(used, axis=1), np.array([fit.rate - 1 for fit in fits])
    )


def _fit_output(v: Floats, starts: Ints) -> _Fit:
    known = ~np.isnan(v)
    if known.sum() < _ROWS_PER_TERM or not np.abs(v[known]).max() > 0:
        return _Fit(0.0, _RATES[3], np.zeros(0))
    v = v / np.abs(v[known]).max()
    recent = list(range(1, min(_MAX_ORDER, known.sum() // _ROWS_PER_TERM) + 1))
    base = Lags.of({0: recent}).table(v[:, None], starts)
    seasons = seasonal_lags(v, base, starts, _LONGEST_SEASON)
    fits = [_fit_rate(v, starts, rate, recent, seasons) for rate in _RATES]
    best = min(fit.score for fit in fits)
    return next(fit for fit in fits if fit.score <= best + _TIE)


def _fit_rate(v: Floats, starts: Ints, rate: float, recent: list[int], seasons: list[int]) -> _Fit:
    known, distance = ~np.isnan(v), v.copy()
    distance[known] = scipy.signal.lfilter([1, -1], [1, rate - 1], v[known])
    while len(recent):  # missing samples may leave too few rows for the longer lags
        lags = np.array([*seasons, *recent])
        X = Lags.of({0: lags.tolist()}).table(distance[:, None], starts)
        rows = complete_rows(X, distance[:, None])
        if rows.sum() >= max(_ROWS_PER_TERM * len(recent) // 2, known.sum() // 4):
            break
        recent, seasons = recent[: len(recent) // (1 if seasons else 2)], []
    else:
        return _Fit(float(np.log(np.mean(distance[known] ** 2) + 1e-300)), rate, np.zeros(0))
    coefs, errors = _autoregression(X[rows], distance[rows], lags, len(seasons))
    impulse = np.eye(1, max(_HORIZONS))[0]
    response = scipy.signal.lfilter(
        [1, rate - 1], np.convolve([1, -1], np.append(1, -coefs)), impulse
    )
    variances = [np.mean(scipy.signal.lfilter(response[:k], 1, errors) ** 2) for k in _HORIZONS]
    return _Fit(float(np.log(np.add(variances, 1e-300)).mean()), rate, coefs)


def _autoregression(X: Floats, y: Floats, lags: Ints, fewest: int) -> tuple[Floats, Floats]:
    """Return the stable fit on the first lags that the Bayesian criterion picks, and its errors."""
    n, gram, right = len(y), X.T @ X, y @ X
    factor = np.linalg.cholesky(gram + (1e-12 * gram.trace() + 1e-300) * np.eye(len(lags)))
    explained = np.append(0, np.cumsum(np.linalg.solve(factor, right) ** 2))
    criterion = n * np.log(np.maximum(y @ y - explained, 1e-12 * (y @ y)) + 1e-300)
    criterion += np.arange(len(explained)) * np.log(n)
    for k in [*(fewest + np.argsort(criterion[fewest:])), 0]:
        own = np.linalg.solve(factor[:k, :k].T, np.linalg.solve(factor[:k, :k], right[:k]))
        coefs = np.bincount(lags[:k] - 1, own)
        response = scipy.signal.lfilter(
            [1], np.append(1, -coefs), np.eye(1, 2000 + 20 * len(coefs))[0]
        )
        if (
            np.abs(response[len(response) // 2 :]).max()
            < np.abs(response[: len(response) // 2]).max()
        ):
            break
    return coefs.astype(np.float64), y - X[:, :k] @ own
