"""Finding the inputs that react to the outputs, as a controller's do.

This is Granger's test: the outputs' past helps to predict such an input, beyond the inputs'
own past. Its errors are taken as Student's t, since a set point's steps would otherwise
drown the controller's law.
"""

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


def _deviance(X: Floats, u: Floats) -> float:
    """Return minus twice the mean log likelihood of a regression with t errors."""
    weight, ridge = np.ones(len(u)), 1e-12 * len(u) * np.eye(X.shape[1])
    for _ in range(_REWEIGHTINGS):
        weighted = X * weight[:, None]
        squares = (u - X @ np.linalg.solve(weighted.T @ X + ridge, u @ weighted)) ** 2
        scale = np.mean(weight * squares) + 1e-12
        weight = (_FREEDOM + 1) / (_FREEDOM + squares / scale)
    return float(np.log(scale) + (_FREEDOM + 1) * np.log1p(squares / scale / _FREEDOM).mean())
