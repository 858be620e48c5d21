"""Inputs that are an output over again, and would hand a model what it is to predict."""

from typing import Any

import numpy as np
import scipy  # it loads `signal`, which is slow to import, on first use

from .._jit import Floats
from .roles import affine_map, varies

_MAX_ROWS = 20_000
_FEWEST_ROWS = 20  # for the order of the values to be no coincidence
_FEWEST_LEVELS = 4  # a signal with fewer is a relay or an alarm, and no measurement
_STRAY = 0.05  # the share of a copy's levels that faulty samples may put out of order
_FINE = 0.25  # a copy with this share of the output's levels is not coarsely rounded
_STRAIGHT = 0.999  # the correlation above which a relation is a change of units
_MEMORY = 0.3  # the correlation of successive levels above which a signal has dynamics


def find_leaks(
    signals: Floats, outputs: list[int], wanted: dict[int, tuple[Any, Any]]
) -> list[int]:
    """Return the outputs and their copies, given each signal's lags and delay as asked for.

    Data cannot tell a copy from the input of a static, noise-free plant. It is taken for
    one only where that is plausible, and only if lag 0 was asked for or left open.
    """
    inputs = [s for s in wanted if s not in outputs]
    leaks = list(outputs)
    for s in inputs:
        for o in outputs:
            if is_copy(signals[:, s], signals[:, o]):
                alone = not any(varies(signals[:, other]) for other in inputs if other != s)
                if not _is_static_plant(signals[:, s], signals[:, o], alone, *wanted[s]):
                    leaks.append(s)
                    break
    return leaks


def is_copy(signal: Floats, output: Floats) -> bool:
    """Tell whether a signal is the output in other units, rounded or not.

    Every change of units and every rounding keeps the order of the values, or reverses it.
    """
    u, y = _paired(signal, output)
    if not varies(u) or not varies(y):
        return False
    if (match := affine_map(y, u)) is not None:
        is_ramp = np.abs(np.diff(u, 2)).max(initial=0) <= 1e-9 * np.abs(u).max()
        return match == (1, 0) or not is_ramp  # any two ramps match
    moves = np.diff(y)
    if len(y) < _FEWEST_ROWS or moves.min() >= 0 or moves.max() <= 0:  # as do any two trends
        return False
    return _rises_with(u, y) or _rises_with(-u, y)


def is_lagged_copy(signal: Floats, output: Floats) -> bool:
    """Tell whether a signal is an output's own past, as a column made by `shift` is.

    A periodic input to a pure delay looks like one, but the output is then also its past.
    """
    u, y = signal[:_MAX_ROWS], output[:_MAX_ROWS]
    if len(y) < 2 * _FEWEST_ROWS:
        return False
    match = np.abs(
        scipy.signal.correlate(*(np.nan_to_num(np.diff(v)) for v in (u, y)), method="fft")
    )
    middle, most = len(match) // 2, len(y) // 2
    lag, lead = (1 + int(side[1:most].argmax()) for side in (match[middle:], match[middle::-1]))
    return is_copy(u[lag:], y[:-lag]) and not (is_copy(u, y) or is_copy(u[:-lead], y[lead:]))


def _rises_with(u: Floats, y: Floats) -> bool:
    n_levels, n_output_levels = len(np.unique(u)), len(np.unique(y))
    fewest = min(n_levels, n_output_levels)
    order = np.lexsort((u, y))
    rises, y = np.diff(u[order]), y[order]
    if fewest < _FEWEST_LEVELS or np.count_nonzero(rises < 0) > _STRAY * fewest:
        return False
    if n_levels >= _FINE * n_output_levels:
        return True
    # Rounding cuts a continuum into cells, but a quick plant's output clusters at each input level.
    cuts = np.flatnonzero(rises)
    widths = y[np.append(cuts, -1)] - y[np.append(0, cuts + 1)]
    return bool(np.median(y[cuts + 1] - y[cuts]) <= np.median(widths))


def _is_static_plant(signal: Floats, output: Floats, alone: bool, lags: Any, delay: Any) -> bool:
    u, y = _paired(signal, output)
    match = affine_map(y, u)
    if match == (1, 0):
        return False
    if match is None and _is_finer_curve(u, y):
        return True
    counted = isinstance(lags, str) or np.ndim(lags) == 0
    if counted and isinstance(delay, str):
        return alone and _is_test_signal(y)
    if not (np.array_equal(delay, 0) if counted else 0 in lags):
        return False
    if match is None and _is_curve(u, y):
        return True
    is_multiple = match is not None and abs(match[1]) <= 1e-6 * np.abs(u).max()
    return alone and (is_multiple or _is_test_signal(y))


def _is_finer_curve(u: Floats, y: Floats) -> bool:
    """Tell whether the output is a rounded curve of a signal, which then cannot be made from it."""
    line = np.polyval(np.polyfit(u - u.mean(), y, 1), u - u.mean())
    is_bent = np.quantile(np.abs(y - line), 1 - _STRAY) > np.diff(np.unique(y)).min()
    return bool(is_bent and len(np.unique(y)) < (1 - _STRAY) * len(np.unique(u)))


def _is_test_signal(y: Floats) -> bool:
    """Tell whether a signal is noise or random steps, as no dynamic plant's output is."""
    levels = y[np.diff(y, prepend=np.nan) != 0] - y.mean()
    return bool(levels[1:] @ levels[:-1] < _MEMORY * (levels @ levels))


def _is_curve(u: Floats, y: Floats) -> bool:
    """Tell whether the relation bends throughout, and not just by rounding or at a few faults."""
    central = np.all([np.clip(v, *np.quantile(v, [_STRAY, 1 - _STRAY])) == v for v in (u, y)], 0)
    unrounded = len(np.unique(u)) >= (1 - _STRAY) * len(np.unique(y))
    unrounded &= len(np.unique(y)) >= (1 - _STRAY) * len(np.unique(u))
    return bool(unrounded and abs(np.corrcoef(u[central], y[central])[0, 1]) < _STRAIGHT)


def _paired(signal: Floats, output: Floats) -> tuple[Floats, Floats]:
    """Return both signals on the rows where both are measured, thinned out if there are many."""
    rows = np.flatnonzero(~np.isnan(signal + output))
    rows = rows[:: len(rows) // _MAX_ROWS + 1]
    return signal[rows], output[rows]
