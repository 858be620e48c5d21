"""Finding the columns that were computed from an output, and would hand a free run its answer.

Such a column is a function of the output exactly, to its rounding, and so it carries the sensor's
own noise. No measured cause does, since the sensor adds that noise later. But a plant without noise
is just as exact, so the record must also show which way the relation goes.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from ..._jit import Floats, Ints
from ..._records.excursions import covered, stretches
from ..._records.record import Record
from ..regression import correlations, residuals, standardized
from .dead_times import Scan
from .feedback import find_controlled

_PIECES = 6  # of the record, in each of which a formula is tried by itself
_WINDOW = range(-3, 9)  # the output's lags that any formula may use; longer ones are searched for
_OWN_LAGS = range(1, 4)  # these make a recursive filter, and a moving sum, short
_DEGREE = 5  # of the polynomial that stands in for a curve
_PARTNERS = 3  # the other columns that a formula may use
_ROUNDING = 5.0  # times the variance of rounding: a recursion adds up the errors of its own lags
_EXACT = 1e-4  # of the variance of a column's news: what a polynomial leaves of a curve
_SAME_LEVEL = 0.03  # of the variance of the output's slow part: an average's is nearer to it
_SMOOTHER = 0.95  # an average's news is less than this share of the output's
_CLEARLY = 3.0  # a ratio of variances, or of statistics, that leaves no doubt
_CHANCE = 5.0  # standard errors of a correlation


class _Formula(NamedTuple):
    """How exactly an output gives a column."""

    share: float  # of the record's pieces
    partners: list[int]  # the fewest other columns that it takes


def find_computed(record: Record, free: list[int], inputs: list[int], outputs: Ints) -> set[int]:
    """Return the `free` inputs that are formulas in an output.

    A controller's output is one only between the moves of its set point, and stays.
    """
    signals, moves = record.signals, np.diff(record.signals, axis=0)
    found = {s for s in free for o in outputs if _repeats(signals[:, s], signals[:, o])}
    news = np.nan_to_num(_news(record, list(range(signals.shape[1]))))

    @cache
    def own_news(output: int) -> Floats:
        left = residuals(_lagged(record, signals[:, output], _WINDOW), news)
        return np.nan_to_num(standardized(left))

    # Of two columns that give each other, the later one is taken for the formula.
    for s in (s for s in reversed(free) if np.mean(np.abs(moves[:, s]) > 0) > 1 / _PIECES):
        echoes = (_echoes(*np.sign(moves[:, [s, o]]).T) for o in outputs)  # steps count for no more
        output = outputs[np.argmax([np.abs(own).max() for own in echoes])]
        others = [other for other in inputs if other != s and other not in found]
        likeness = np.abs(own_news(output)[:, s] @ own_news(output))[others]
        likeliest = [others[i] for i in np.argsort(-likeness)[:_PARTNERS]]
        share, partners = _formula(record, s, output, likeliest)
        if share and _is_average(record, s, output):
            found.add(s)
        if (
            share == 1
            and s not in found
            and (_is_mixture(record, s, output, partners) or _is_effect(record, s, output, others))
        ):
            found.add(s)
    return found


def _formula(record: Record, s: int, output: int, partners: list[int]) -> _Formula:
    """Return the most exact way to give a signal: in its own units, or in logarithms."""
    signal, y = record.signals[:, s].copy(), record.signals[:, output]
    still = stretches(np.diff(signal) == 0)  # there it is not, or not yet, worked out
    signal[covered(still[np.diff(still)[:, 0] > len(_WINDOW)] + np.arange(2), len(y))] = np.nan
    if len(levels := np.unique(signal)) < len(_WINDOW):
        return _Formula(0.0, [])
    columns = np.column_stack([signal, y, record.signals[:, partners]])
    rounding = _ROUNDING * np.nanmin(np.diff(levels)) ** 2 / 12
    forms = [(columns, rounding)]
    if not np.any(columns[:, :2] <= 0):  # logarithms make products into sums
        logs = np.log(np.where(columns > 0, columns, np.nan))
        forms.append((logs, rounding * np.nanmean(signal**-2.0)))
    share, places = max(
        _fit(record._replace(signals=standardized(own)), floor / np.nanvar(own[:, 0]))
        for own, floor in forms
    )
    return _Formula(share, [partners[place - 2] for place in places])


def _fit(record: Record, rounding: float) -> _Formula:
    """Regress a standardised signal on its past, on the second signal, and on any of the others."""
    (target, y), signals = record.signals.T[:2], np.nan_to_num(record.signals)
    past, partners = _lagged(record, target, _OWN_LAGS), list(range(2, signals.shape[1]))
    terms = _output_terms(record, target, past, y)
    plain = {p: _lagged(record, signals[:, p], range(2)) for p in partners}
    whole = np.column_stack([target, past, terms, *plain.values()])
    rows = np.flatnonzero(np.isfinite(whole).all(axis=1))
    if not (n_pieces := min(len(rows) // (2 * (whole.shape[1] + _PARTNERS)), _PIECES)):
        return _Formula(0.0, [])

    def left(*columns: Floats) -> Floats:
        X, pieces = np.column_stack([past, *columns]), np.array_split(rows, n_pieces)
        squares = [np.sum(residuals(X[own], target[own]) ** 2) for own in pieces]
        return np.array(squares) / (len(pieces[0]) - X.shape[1] - 1) + 1e-13

    limit = np.maximum(rounding, _EXACT * left())

    def given(some: list[int]) -> Floats:
        return left(terms, *(plain[p] for p in some), signals[:, some] * y[:, None])

    def share(some: list[int]) -> float:
        """Return the share of the pieces that are exact, and need the output and the partners."""
        exact, without_output = given(some), left(*(plain[p] for p in some))
        fewer = np.minimum(without_output, given([])) if some else without_output
        return float(np.mean((exact < limit) & (fewer > _CLEARLY * exact)))

    if not np.any(given(partners) < limit):
        return _Formula(0.0, [])
    subsets = [[], *([p] for p in partners), partners]
    return max((_Formula(share(some), some) for some in subsets), key=lambda own: own.share)


def _output_terms(record: Record, target: Floats, past: Floats, y: Floats) -> Floats:
    """Return the output's nearby lags and powers, and its lags at both ends of any long window."""
    powers = (_lagged(record, np.tanh(y / 4) ** n, range(2)) for n in range(2, _DEGREE + 1))
    terms = np.hstack([_lagged(record, y, _WINDOW), *powers])
    for _ in range(2):
        echoes = _echoes(residuals(np.hstack([past, terms]), target), np.diff(y, prepend=np.nan))
        if not np.abs(echoes).max() > _CHANCE * echoes.std():
            break
        lag = int(np.abs(echoes).argmax()) - len(echoes) // 2
        terms = np.hstack([terms, _lagged(record, y, range(lag - 1, lag + 3))])
    return terms


def _repeats(signal: Floats, output: Floats) -> bool:
    """Tell whether a signal mostly holds the output's earlier readings, as a moving median does."""
    (values, firsts), known = (
        np.unique(output, return_index=True),
        np.flatnonzero(~np.isnan(signal)),
    )
    if 2 * len(values) < np.count_nonzero(~np.isnan(output)):
        return False  # a coarse sensor repeats itself by chance
    places = np.minimum(np.searchsorted(values, signal[known]), len(values) - 1)
    is_read = (values[places] == signal[known]) & (firsts[places] <= known)
    return bool(2 * is_read.sum() > len(known) and len(set(places[is_read])) > _CHANCE**2)


def _is_average(record: Record, s: int, output: int) -> bool:
    """Tell whether a signal keeps to an output's level and is smoother, as no plant's input is."""
    pair = record.signals[:, [s, output]]
    pair = pair[~np.isnan(pair).any(axis=1) & (np.diff(pair[:, 0], prepend=np.nan) != 0)]
    slow = ndimage.uniform_filter1d(pair, len(pair) // _PIECES + 1, axis=0)
    is_level = np.mean(np.diff(slow) ** 2) < _SAME_LEVEL * slow[:, 1].var()
    own, theirs = np.nanmedian(np.abs(_news(record, [s, output])), axis=0)
    return bool(is_level and own + _EXACT * pair[:, 1].std() < _SMOOTHER * theirs)


def _is_mixture(record: Record, s: int, output: int, partners: list[int]) -> bool:
    """Tell whether a partner's moves show in a signal more than in the output.

    Of three signals that give each other, the two that move independently are the originals.
    """
    news = _news(record, [s, output, *partners])
    own, theirs = (np.abs(correlations(news[:, 2:], news[:, i])) for i in range(2))
    return bool(np.any(own > theirs + _CHANCE / np.sqrt(len(news))))


def _is_effect(record: Record, s: int, output: int, others: list[int]) -> bool:
    """Tell whether the other inputs show that a signal comes after the output, and not before.

    A loop is driven by its own noise, so there it is enough that the signal never moves first.
    """
    controlled = find_controlled(record, [s, *others], np.array([output]))
    if controlled == {s}:
        return False
    echoes = np.abs(_echoes(*_news(record, [s, output]).T))
    is_behind = echoes.argmax() >= len(echoes) // 2
    return bool(controlled and is_behind) or _is_driven(record, s, output, others)


def _is_driven(record: Record, s: int, output: int, others: list[int]) -> bool:
    """Tell whether a signal answers to the other inputs about as clearly as the output does."""
    gains = []
    for target, first in (np.array([s]), 1), (np.array([output]), 0):
        if not Scan.is_possible(record, target):
            return False
        found = Scan(record, target, Scan.limit_of(record)).significant(
            dict.fromkeys(others, first)
        )
        gains.append(max((own.gain for own in found.values()), default=0))
    return bool(_CLEARLY**2 * gains[0] > gains[1] > 0)


def _news(record: Record, signals: list[int]) -> Floats:
    """Return what each of some signals' own past does not tell of it."""
    columns = record.signals.T[signals]
    return np.column_stack([residuals(_lagged(record, own, _OWN_LAGS), own) for own in columns])


def _echoes(signal: Floats, source: Floats) -> Floats:
    """Return the correlations with a source's lags, up to a third of the record either way."""
    n, reach = fft.next_fast_len(2 * len(signal), real=True), len(signal) // 3
    a, b = fft.rfft(np.nan_to_num(standardized(np.column_stack([signal, source]))).T, n)
    return fft.irfft(a * b.conj(), n)[np.arange(-reach, reach + 1)] / len(signal)


def _lagged(record: Record, signal: Floats, lags: range) -> Floats:
    """Return a signal's past or future, with NaN beyond its run."""
    rows = np.arange(len(signal))[:, None] - lags
    starts, stops = (record.for_rows(own)[:, None] for own in (record.starts, record.stops))
    return np.where((starts <= rows) & (rows < stops), signal[rows % len(signal)], np.nan)
