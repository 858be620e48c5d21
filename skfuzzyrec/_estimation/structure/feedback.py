"""Finding the inputs that react to the outputs, as a controller's do.

This is Granger's test: the outputs' past helps to predict such an input, beyond the inputs'
own past. Its errors are taken as Student's t, since a set point's steps would otherwise
drown the controller's law.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from ..._jit import Floats, Ints
from ..._records.fill import complete_rows
from ..._records.lags import Lags
from ..._records.record import Record
from ..regression import standardized

_MAX_ROWS = 4000  # a controller shows in far fewer
_MAX_ORDER, _MAX_TERMS, _ROWS_PER_TERM = 16, 64, 40  # the past must hold the inputs' own colour
_FREEDOM = 3  # of the t distribution: as heavy as it can be with a finite variance
_REWEIGHTINGS = 10  # enough for Student's t weights to settle
_SURE = 12.0  # standard deviations of the statistic; real signals are far from its theory
# Gains in log likelihood for each row, doubled. Weather and other common causes give an
# input that reacts to nothing up to about 0.1.
_STRONG, _EXACT_LAW = 0.13, 3.0

# An input that explains this share of an output's news, and yet follows no exact law, is taken
# to drive it, as a force does an acceleration.
_DIRECT = 0.6
_TRACKING = 0.8  # of a set point's variance: the mean square control error is less
_LAW_ORDER = 2  # a PID controller's
_SLIGHT = 1.1  # a ratio of mean square errors that shows no effect
_ROUNDING = 1e-12  # of a signal's variance
_LAWFUL = 0.5  # the control error leaves this share of what either of its parts leaves, or less


class Reaction(NamedTuple):
    """How an input reacts to the outputs."""

    strong: bool  # beyond what a common cause would give
    # Whether it moves against its own later effect within a sample, as negative feedback
    # does. A plant's direct feed-through goes the same way as that effect.
    instant: bool


def find_feedback(record: Record, inputs: Ints, outputs: Ints) -> dict[int, Reaction]:
    """Return the inputs that the outputs' past helps to predict."""
    signals = standardized(record.signals[:_MAX_ROWS, np.append(inputs, outputs)])
    n_rows, n_signals = signals.shape
    order = max(min(_MAX_ORDER, min(n_rows // _ROWS_PER_TERM, _MAX_TERMS) // n_signals), 2)
    lags = Lags.of(dict.fromkeys(range(n_signals), range(1, order + 1)))
    past = lags.table(signals, record.starts[record.starts < n_rows])
    rows = complete_rows(past, signals)
    if np.count_nonzero(rows) < 4 * len(lags.lag):
        return {}
    past = np.column_stack([np.ones(n_rows), past])[rows]
    U, Y = np.hsplit(signals[rows], [len(inputs)])
    coefs = np.linalg.lstsq(past, np.hstack([U, Y]))[0]
    news_u, news_y = np.hsplit(np.hstack([U, Y]) - past @ coefs, [len(inputs)])
    own, freedom, found = 1 + order * len(inputs), order * len(outputs), {}
    for i, (s, u) in enumerate(zip(inputs.tolist(), U.T, strict=True)):
        with_past = _deviance(past, u)
        gain = _deviance(past[:, :own], u) - with_past
        is_sure = gain * len(u) > freedom + _SURE * np.sqrt(2 * freedom)
        at_once, next_sample = news_u[:, i] @ news_y, coefs[1 + i * order, len(inputs) :]
        powers = news_u[:, i] @ news_u[:, i] * (news_y**2).sum(axis=0)
        drives = bool(np.any(at_once**2 >= _DIRECT * powers))
        if (is_sure or not drives) and with_past - _deviance(np.hstack([past, Y]), u) > _EXACT_LAW:
            found[s] = Reaction(strong=True, instant=True)
        elif is_sure:
            found[s] = Reaction(gain > _STRONG, bool(not drives and at_once @ next_sample < 0))
    return found


def find_set_points(record: Record, free: list[int], inputs: list[int], outputs: Ints) -> set[int]:
    """Return the `free` inputs whose distance from an output moves another input, as in a loop.

    They act on the plant only through that input. With them, a model would be of the loop.
    """
    signals, found = record.signals[:_MAX_ROWS], set()
    starts, lags = record.starts[record.starts < _MAX_ROWS], range(_LAW_ORDER + 1)
    for s, o in product(free, outputs.tolist()):
        if not _is_tracked(*signals[np.isfinite(signals[:, s] + signals[:, o])][:, [s, o]].T):
            continue
        for u in set(inputs) - {s}:
            table = Lags.of({u: lags, s: lags, o: lags}).table(signals, starts)
            table = table[np.isfinite(table).all(axis=1)]
            if len(table) >= _ROWS_PER_TERM and _is_law(*np.hsplit(table - table.mean(axis=0), 3)):
                found.add(s)
    return found


def _is_tracked(aim: Floats, y: Floats) -> bool:
    """Tell whether a signal is mostly steps and ramps, which an output stays near."""
    if len(y) < _ROWS_PER_TERM or not np.mean((aim - y) ** 2) < _TRACKING * aim.var():
        return False
    return bool(np.median(np.diff(aim, 2) ** 2) <= _ROUNDING * aim.var())


def _is_law(U: Floats, R: Floats, Y: Floats) -> bool:
    """Tell whether an input follows the control error. Each array has a signal's newest lags."""

    def left(signal: Floats, *columns: Floats) -> float:
        X = np.hstack([signal[:, 1:], *columns])
        return float(np.sum((signal[:, 0] - X @ np.linalg.lstsq(X, signal[:, 0])[0]) ** 2))

    is_direct = left(Y, U[:, 1:], R[:, 1:]) > _SLIGHT * left(Y, U[:, 1:], R)
    if is_direct or left(U) < _SLIGHT * left(U, R):  # the signal moves the plant, or not the input
        return False
    by_error, by_both = left(U, R - Y, np.diff(Y)), left(U, R, Y) + _ROUNDING * left(U)
    return by_error < min(_LAWFUL * left(U, R), _LAWFUL * left(U, Y), _SLIGHT * by_both)


def _deviance(X: Floats, u: Floats) -> float:
    """Return minus twice the mean log likelihood of a regression with t errors."""
    weight, ridge = np.ones(len(u)), 1e-12 * len(u) * np.eye(X.shape[1])
    for _ in range(_REWEIGHTINGS):
        weighted = X * weight[:, None]
        squares = (u - X @ np.linalg.solve(weighted.T @ X + ridge, u @ weighted)) ** 2
        scale = np.mean(weight * squares) + 1e-12
        weight = (_FREEDOM + 1) / (_FREEDOM + squares / scale)
    return float(np.log(scale) + (_FREEDOM + 1) * np.log1p(squares / scale / _FREEDOM).mean())
