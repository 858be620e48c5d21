"""Finding the inputs that react to the outputs, as a controller's do, and their set points.

An input reacts if the outputs' past helps to predict it, which is Granger's test. A controller
without noise of its own escapes that test, since its own past tells as much. It shows in another
way: it follows the outputs' present closely, but for a few moves of its set point.
"""

from itertools import product

import numpy as np

from ..._jit import Floats, Ints
from ..._records.lags import Lags
from ..._records.record import Record
from ..regression import correlations, residuals, standardized

_PIECES, _FEWEST_ROWS, _MOST_ROWS = 4, 100, 2000  # a loop may be in manual for a part of the record
_MAX_ORDER, _MAX_TERMS, _ROWS_PER_TERM = 8, 64, 30  # the past must hold the inputs' own colour
_SURE = 12.0  # standard deviations of Granger's statistic; real signals are far from its theory
# Falls in the log variance of an input's errors. Weather and other common causes give an input
# that reacts to nothing up to about the first. A plant's feed-through gives the usual rows at most
# twice the fall of all the rows, and the second.
_STRONG, _LAWFUL = 0.1, 1.5
_NEGLIGIBLE = 0.01  # of an input's variance: a periodic input is predicted that well by anything
_CHANCE = 3.0  # standard errors of a correlation
_FREEDOM, _REWEIGHTINGS = 3, 15  # of the t distribution that finds the usual rows
_LAW_ORDER = 3  # a PID controller's, with a filter
_SLIGHT, _PLAIN = 1.1, 8.0  # ratios of mean square errors that show no effect, and a direct one
_ROUNDING = 1e-12  # of a signal's variance


def find_reacting(record: Record, inputs: list[int], outputs: Ints) -> set[int]:
    """Return the inputs that react to the outputs in some part of the record."""
    record = record._replace(signals=standardized(record.signals))
    found = _predicted(record.excerpt(_PIECES * _MOST_ROWS, _PIECES), inputs, outputs)
    return found | find_controlled(record, inputs, outputs)


def find_controlled(record: Record, inputs: list[int], outputs: Ints) -> set[int]:
    """Return the inputs that follow a controller's law."""
    record = record._replace(signals=standardized(record.signals))
    moves = np.diff(record.signals, axis=0, prepend=np.nan)
    return {s for s in inputs if _follows(record, moves, s, inputs, outputs)}


def _predicted(record: Record, inputs: list[int], outputs: Ints) -> set[int]:
    """Return the inputs that pass Granger's test."""
    signals, n_signals = record.signals, len(inputs) + len(outputs)
    order = max(min(_MAX_ORDER, min(len(signals) // _ROWS_PER_TERM, _MAX_TERMS) // n_signals), 2)
    lags = Lags.of(dict.fromkeys([*inputs, *outputs], range(1, order + 1)))
    past, U = lags.table(signals, record.starts), signals[:, inputs]
    rows = ~np.isnan(past.sum(axis=1) + U.sum(axis=1))
    if not inputs or (n := np.count_nonzero(rows)) < 4 * len(lags.lag):
        return set()
    own, both = (
        np.mean(residuals(past[rows, :k], U[rows]) ** 2, axis=0) + _NEGLIGIBLE
        for k in (order * len(inputs), None)
    )
    freedom = order * len(outputs)
    least = max(_STRONG, (freedom + _SURE * np.sqrt(2 * freedom)) / n)
    return {s for s, gain in zip(inputs, np.log(own / both), strict=True) if gain > least}


def _follows(record: Record, moves: Floats, s: int, inputs: list[int], outputs: Ints) -> bool:
    """Tell whether the outputs' present explains an input's usual moves far better than all."""
    signals, lags = record.signals, range(_LAW_ORDER + 1)
    rows = np.flatnonzero(np.abs(moves[:, s]) > 0)  # in manual, or at a limit, it stands still
    signs = np.sign(moves[:, [s, *outputs]][rows])
    # The output's moves show in a proportional action's moves, and in an integral action's turns.
    turns = np.sign(np.diff(moves[:, s], prepend=np.nan)[rows])
    alike = np.abs([correlations(signs[:, 1:], own) for own in (signs[:, 0], turns)]).max(axis=0)
    if alike.max() * np.sqrt(len(rows)) < _CHANCE:
        return False
    output = outputs[alike.argmax()]
    # Of the other inputs, a controller may feed forward one that is always moving.
    others = [i for i in inputs if i != s and np.mean(moves[:, i] == 0) < 0.5]
    likeness = np.abs(correlations(moves[:, others], moves[:, s]))
    forward = {others[int(likeness.argmax())]: lags} if others else {}
    for extra in [{}, forward][: 1 + len(forward)]:
        table = Lags.of({s: lags, **extra, output: lags[::-1]}).table(signals, record.starts)[rows]
        table = table[~np.isnan(table).any(axis=1)]
        n_pieces = min(len(table) // _FEWEST_ROWS, _PIECES)
        pieces = [own[:_MOST_ROWS] for own in np.array_split(table, n_pieces)] if n_pieces else []
        for piece in pieces + [table[:_MOST_ROWS]] * (n_pieces > 1):
            before, after = (_variances(piece[:, 1:end], piece[:, 0]) for end in (-1, None))
            overall, usual = np.log(before / after)
            if usual > 2 * overall + _LAWFUL:
                return True
    return False


def _variances(X: Floats, u: Floats) -> Floats:
    """Return the variance of a regression's errors, and their squared scale as Student's t."""
    squares = residuals(X, u) ** 2
    overall = scale = squares.mean() + _ROUNDING
    for _ in range(_REWEIGHTINGS):
        weight = (_FREEDOM + 1) / (_FREEDOM + squares / scale)
        squares = residuals(X, u, weight) ** 2
        scale = np.mean(weight * squares) + _ROUNDING
    return np.array([overall, scale])


def find_loops(
    record: Record, free: list[int], inputs: list[int], outputs: Ints
) -> dict[int, set[int]]:
    """Return the `free` inputs that are set points, each with the inputs that follow its error.

    A set point acts on the plant only through those. With it, a model would be of the loop.
    """
    record, loops = record.excerpt(_PIECES * _MOST_ROWS, _PIECES), dict[int, set[int]]()
    signals, lags = record.signals, range(_LAW_ORDER)
    for s, o in product(free, outputs.tolist()):
        if not _is_tracked(*signals[np.isfinite(signals[:, s] + signals[:, o])][:, [s, o]].T):
            continue
        for u in set(inputs) - {s}:
            table = Lags.of({u: lags, s: lags, o: lags}).table(signals, record.starts)
            is_moving = np.diff(table[:, :_LAW_ORDER]).all(axis=1)
            if len(table := table[np.isfinite(table).all(axis=1) & is_moving]) < _ROWS_PER_TERM:
                continue
            U, R, Y = np.hsplit(table, 3)
            if _is_law(U, R, Y) and not _is_error(U, R - Y):
                loops.setdefault(s, set()).add(u)
    return loops


def _is_tracked(aim: Floats, y: Floats) -> bool:
    """Tell whether a signal is mostly steps and ramps, about an output's own level."""
    if len(y) < _ROWS_PER_TERM or not abs(np.mean(aim - y)) < y.std():
        return False
    return bool(np.median(np.diff(aim, 2) ** 2) <= _ROUNDING * aim.var())


def _is_error(signal: Floats, error: Floats) -> bool:
    """Tell whether a signal is the control error itself, and no controller's answer to it."""
    return bool(np.mean((np.abs(signal) - np.abs(error)) ** 2) < _NEGLIGIBLE * error.var())


def _is_law(U: Floats, R: Floats, Y: Floats) -> bool:
    """Tell whether an input follows the control error. Each array has a signal's newest lags."""

    def left(signal: Floats, *columns: Floats) -> float:
        X, scale = np.hstack([signal[:, 1:], *columns]), signal[:, 0].std() + 1e-300
        return float(np.mean(residuals(X, signal[:, 0] / scale) ** 2) + _ROUNDING)

    without, with_past, with_all = (left(Y, U[:, 1:], R[:, k:]) for k in (_LAW_ORDER, 1, 0))
    if (
        with_past > _SLIGHT * with_all or without > _PLAIN * with_all
    ):  # the signal moves the plant itself
        return False
    by_error = left(U, R - Y, np.diff(Y))
    return _SLIGHT * by_error < min(left(U, R), left(U, Y), _SLIGHT**2 * left(U, R, Y))
