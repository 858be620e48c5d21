"""Correlation tests on residuals. A NaN is a missing sample."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, stats

from ._jit import Floats, Ints


@dataclass(frozen=True)
class CorrelationTest:
    """The correlations of the residuals with an earlier signal, and a test that all are zero.

    Attributes
    ----------
    kind : {"whiteness", "input", "nonlinearity"}
        The fault that it looks for.
    output, name : str
        The output whose residuals e are tested, and what is correlated.
    lags, values : ndarray
        The lags, and the correlation at each.
    band : ndarray
        The size that 5% of the correlations exceed by chance.
    statistic, pvalue : float
        The portmanteau statistic, which is Ljung and Box's for whiteness, and its p-value.
    input : str or None
        The input that it is about, if any.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> from skfuzzyrec.diagnostics import validate
    >>> record = make_chan(random_state=0).record
    >>> validate(NARXRegressor().fit(record), record).tests[0].kind
    'whiteness'
    """

    kind: str
    output: str
    name: str
    lags: Ints
    values: Floats
    band: Floats
    statistic: float
    pvalue: float
    input: str | None = None


def _correlate(
    kind: str, output: str, name: str, now: Floats, then: Floats, lags: Ints
) -> CorrelationTest:
    present = [(~np.isnan(x)).astype(float) for x in (now, then)]
    a, b = (np.nan_to_num(x - np.nanmean(x)) for x in (now, then))

    def products(x: Floats, z: Floats) -> Floats:
        return np.array([x[k:] @ z[: len(z) - k] for k in lags])

    n = np.sqrt(present[0].sum() * present[1].sum())
    values = products(a, b) / np.sqrt((a @ a) * (b @ b))
    variance = np.maximum(products(*present), 1) / (n * (n + 2 * (kind == "whiteness")))
    statistic = float(np.sum(values**2 / variance))
    pvalue = float(stats.chi2.sf(statistic, len(lags)))
    return CorrelationTest(
        kind, output, name, lags, values, 1.96 * np.sqrt(variance), statistic, pvalue
    )


def _whitened(x: Floats) -> Floats:
    """Return the innovations of an autoregression, since colour would void the test's level."""
    order = min(8, int(np.count_nonzero(~np.isnan(x))) // 25)
    x = x - np.nanmean(x)
    past = np.lib.stride_tricks.sliding_window_view(np.append(np.full(order, np.nan), x), order + 1)
    known = past[~np.isnan(past).any(axis=1)][:50_000]
    if not order or len(known) < 5 * order:
        return x
    return past[:, -1] - past[:, :-1] @ linalg.lstsq(known[:, :-1], known[:, -1])[0]


def _tamed(x: Floats) -> Floats:
    """Clip the long tail of a square or product, which would raise false alarms."""
    return np.clip(x, *(np.nanmean(x) + np.array([-3, 3]) * np.nanstd(x)))


def _varies(x: Floats, size: float) -> bool:
    return bool(np.count_nonzero(~np.isnan(x)) > 2 and np.nanstd(x) > 1e-9 * size)


def residual_tests(
    output: str, e: Floats, size: float, inputs: dict[str, Floats], n_lags: int, first_lag: int
) -> list[CorrelationTest]:
    """Test one output's residuals; none if they are mere rounding error beside its `size`.

    The nonlinear tests are Billings and Voon's. Cross-correlations are between whitened
    signals, as in Haugh's test, and start at `first_lag`.
    """
    if not _varies(e, size):
        return []
    lags, e = np.arange(1, n_lags + 1), e - np.nanmean(e)
    tests = [_correlate("whiteness", output, "e with past e", e, e, lags)]
    white, power = _whitened(e), _whitened(e**2)
    pairs: list[tuple] = (
        [] if inputs else [("nonlinearity", "e with past e²", white, e**2, lags, None)]
    )
    for name, u in inputs.items():
        u, own = u - np.nanmean(u), lags - 1 + first_lag
        pairs += [
            ("input", f"e with {name}", white, u, own, name),
            ("nonlinearity", f"e with past e·{name}", white, e * u, lags, name),
            ("nonlinearity", f"e with {name}²", white, u**2, own, name),
            ("nonlinearity", f"e² with {name}²", power, u**2, own, name),
        ]
    for kind, name, now, then, own, about in pairs:
        if _varies(fresh := _whitened(then), np.nanmax(np.abs(then))):
            if kind == "nonlinearity":
                now, fresh = _tamed(now), _tamed(fresh)
            tests.append(replace(_correlate(kind, output, name, now, fresh, own), input=about))
    return tests


def late_input_test(output: str, name: str, e: Floats, u: Floats, lags: Ints) -> CorrelationTest:
    """Test residuals against an input at some long lags."""
    test = _correlate("input", output, f"e with {name}, later", _whitened(e), _whitened(u), lags)
    return replace(test, input=name)
