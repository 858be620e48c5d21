"""Finding columns that were computed from an output, and would hand a free run its answer.

A plant without noise ties its input to its output just as exactly. So a column is taken for
derived only if no plant would do what it does, or if the record shows which way it goes.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from ..._jit import Floats, Ints
from ..._records.fill import complete_rows
from ..._records.lags import Lags
from ..._records.record import Record
from ..regression import correlations, standardized
from .dead_times import Scan

_MAX_ROWS, _FEWEST_ROWS = 4000, 40  # an exact relation shows in far fewer than the first
_ORDER = 4  # of the autoregression that whitens an output
_EXACT = 0.98  # the squared correlation of whitened signals that leaves room for rounding alone
_NEARLY = 0.8  # the same for a moving average, whose small steps suffer more from rounding
_SAME_UNITS = 0.05  # how far an average's gain may be from one
_QUICKEST = 0.75  # an exponential filter of a higher rate is too like a static plant
_LEFT_OVER = 0.1  # of the variance of an output's moves, in a sum of three signals
_STILL = 2 / 3  # a signal that stands on this share of the rows is a test's steps
_CHANCE = 4.0  # standard errors of a correlation


def find_derived(record: Record, inputs: list[int], outputs: Ints) -> dict[int, bool]:
    """Return the inputs that are an output filtered or combined, and whether that is sure.

    It is in doubt if a plant could do the inverse. `is_driven` then settles it.
    """
    record, found = record.take(np.arange(min(len(record.signals), _MAX_ROWS))), dict[int, bool]()
    logs = np.log(np.where(record.signals > 0, record.signals, np.nan))  # make products into sums
    for o in outputs:
        if (white := _whitened(record, o)) is None:
            continue
        for s in inputs:
            if filters := list(_filters(white[:, s], white[:, o])):
                found[s] = found.get(s, False) or any(filters)
        for signals in record.signals, logs:
            found |= dict.fromkeys(_sums(_moves(signals, record.starts), inputs, o), True)
    return found


def is_driven(record: Record, signal: int, others: list[int]) -> bool:
    """Tell whether a signal answers to another input, as whatever follows the output does."""
    target = np.array([signal])
    is_stepped = np.mean(np.diff(record.signals[:, signal]) == 0) > _STILL
    if is_stepped or not others or not Scan.is_possible(record, target):
        return False
    return bool(Scan(record, target, Scan.limit_of(record)).significant(dict.fromkeys(others, 1)))


def _whitened(record: Record, output: int) -> Floats | None:
    """Return all signals through the filter that leaves only the news of an output."""
    past = Lags.of({output: range(1, _ORDER + 1)}).table(record.signals, record.starts)
    y = record.signals[:, output]
    rows = complete_rows(past, y[:, None])
    if np.count_nonzero(rows) < _FEWEST_ROWS:
        return None
    coefs = np.linalg.lstsq(past[rows] - past[rows].mean(axis=0), y[rows] - y[rows].mean())[0]
    white = record.signals - sum(c * _shifted(record.signals, j + 1) for j, c in enumerate(coefs))
    return np.where((record.depth >= _ORDER)[:, None], white, np.nan)


def _filters(u: Floats, y: Floats) -> Iterator[bool]:
    """For each filter that turns y into u, tell whether it is an average: no plant undoes one."""
    du, dy = u - _shifted(u, 1), y - _shifted(y, 1)
    for own, source in (u, y), (u, dy), (du, y):  # a shift, a difference, a running total
        if any(_fit(own, _shifted(source, lag))[0] > _EXACT for lag in _peaks(own, source)):
            yield False
    newest, oldest = _peaks(du, y)
    share, gain = _fit(du, _shifted(y, newest) - _shifted(y, oldest))
    if oldest - newest > 1 and share > _NEARLY:
        yield abs(gain * (oldest - newest) - 1) < _SAME_UNITS
    for lag in 0, 1:
        share, rate = _fit(du, _shifted(y, lag) - _shifted(u, 1))
        if share > _EXACT and 0 < rate < _QUICKEST:
            yield True


def _sums(moves: Floats, inputs: list[int], output: int) -> Iterator[int]:
    """Yield the inputs that are the output plus or minus another signal.

    Of the three, the two that move independently are the originals.
    """
    dy, margin = moves[:, output], _CHANCE / np.sqrt(len(moves))
    alike = np.abs(correlations(np.sign(moves), np.sign(dy)))  # large steps count for no more
    for s in (s for s in inputs if alike[s] > margin):
        others = np.flatnonzero(alike + margin < alike[s])
        for rest in (moves[:, s] - dy, moves[:, s] + dy) if len(others) else ():
            dv = moves[:, others[np.abs(correlations(moves[:, others], rest)).argmax()]]
            rows = np.isfinite(rest + dv)
            if np.count_nonzero(rows) < _FEWEST_ROWS:
                continue
            left = min(np.sum((rest + sign * dv)[rows] ** 2) for sign in (-1, 1))
            with_input, with_output = np.abs(correlations(moves[:, [s, output]], dv))
            if left < _LEFT_OVER * np.sum(dy[rows] ** 2) and with_output + margin < with_input:
                yield s


def _peaks(u: Floats, y: Floats) -> tuple[int, int]:
    """Return the lags of y at which its covariance with u is highest, and lowest."""
    n = fft.next_fast_len(2 * len(u), real=True)
    a, b = fft.rfft(np.nan_to_num(standardized(np.column_stack([u, y]))).T, n)
    lags = np.arange(-len(u) // 2, len(u) // 2)
    covariance = fft.irfft(a * b.conj(), n)[lags]
    return int(lags[covariance.argmax()]), int(lags[covariance.argmin()])


def _fit(u: Floats, y: Floats) -> tuple[float, float]:
    """Return the share of u's variance that a straight line in y explains, and its slope."""
    rows = np.isfinite(u + y)
    if np.count_nonzero(rows) < _FEWEST_ROWS:
        return 0.0, 0.0
    (uu, uy), (_, yy) = np.cov(u[rows], y[rows])
    return (uy / uu * uy / yy, uy / yy) if uu > 0 and yy > 0 else (0.0, 0.0)


def _shifted(values: Floats, lag: int) -> Floats:
    shifted = np.roll(values, lag, axis=0)
    shifted[slice(lag) if lag >= 0 else slice(lag, None)] = np.nan
    return shifted


def _moves(signals: Floats, starts: Ints) -> Floats:
    moves = signals - _shifted(signals, 1)
    moves[starts] = np.nan
    return moves
