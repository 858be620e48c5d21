"""Noticing that a column of a lag table was overwritten, so that past errors are not noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._jit import Bools, Floats, Ints, compiled, inlined

REACH = 4.0  # a noise network's outer knots, in standard deviations of the plant's errors
_SLIGHT = 0.3  # of that deviation: a column that moves the prediction less hardly matters
_WINDOW = 100  # rows of errors are judged at a time
_LARGEST = 10.0  # deviations: one wild sample counts for no more than this
_CHANCE = 3.0  # standard errors, which a mean square may stray by chance


class Errors(NamedTuple):
    """The prediction errors with the noise term, and a way to get some rows' errors without."""

    chained: Floats
    alone: Callable[[Bools], Floats]


def influential_columns(plant: Callable[[Floats], Floats], X: Floats, reach: Floats) -> Bools:
    """Mark the columns whose values, swapped between distant rows, move the prediction."""
    usual, swapped = plant(X), np.roll(X, len(X) // 2, axis=0)
    shifts = [plant(np.where(own, swapped, X)) - usual for own in np.eye(X.shape[1], dtype=bool)]
    return (np.sqrt(np.mean(np.square(shifts), axis=1)) > _SLIGHT * reach / REACH).any(axis=1)


@compiled
def count_unvaried(X: Floats, columns: Bools) -> int:
    """Return the number of first rows in which one of these columns has had one value only."""
    n = 1
    for j in range(X.shape[1]):
        k = 1
        while columns[j] and k < len(X) and not abs(X[k, j] - X[k - 1, j]) > 0:
            k += 1
        n = max(n, k)
    return n


def overwritten(n_constant: int, follows: Bools, errors: Errors, reach: Floats) -> Ints:
    """Return the rows before which the errors were too large to be the training record's noise.

    Larger errors may just be a noisier record, so there must be a second sign: the noise term
    makes them worse, as after a permutation, or a column has been constant, as in partial
    dependence.
    """
    sums, judged = np.empty((2, len(follows))), np.zeros(len(follows), dtype=bool)
    rows = np.empty(len(follows), dtype=np.int64)
    rows = rows[: _suspects(errors.chained, follows, reach, sums[0], rows, judged)]
    if not len(rows):
        return rows
    alone = np.zeros_like(errors.chained)
    alone[judged] = errors.alone(judged)
    _suspects(
        alone + 0 * errors.chained, follows, reach, sums[1], np.empty(len(alone), np.int64), judged
    )
    return rows[(rows < n_constant) | (sums[0, rows] > sums[1, rows])]


@inlined
def _square(errors: Floats, follows: Bools, reach: Floats, k: int) -> float:
    """Return a row's mean square error in deviations. It shows only in the row that follows."""
    total = 0.0
    for o in range(len(reach)):
        square = (errors[k, o] * REACH / reach[o]) ** 2
        total += _LARGEST**2 if square > _LARGEST**2 else square
    return total / len(reach) if follows[k + 1] else np.nan


@compiled
def _suspects(
    errors: Floats, follows: Bools, reach: Floats, sums: Floats, rows: Ints, judged: Bools
) -> int:
    """Sum the squares before each row. List the rows where they are too large, and count those.

    Also marks the rows that such a sum is over.
    """
    total, n, count, marked = 0.0, 0, 0, 0
    for k in range(1, len(errors)):
        for row, sign in (k - 1, 1), (k - 1 - _WINDOW, -1):
            square = _square(errors, follows, reach, row) if row >= 0 else np.nan
            if not np.isnan(square):
                total, n = total + sign * square, n + sign
        sums[k] = total
        if n and total > n and (total - n) ** 2 > 2 * n * _CHANCE**2:
            for row in range(max(marked, k - _WINDOW), k):
                judged[row] = True
            rows[count], count, marked = k, count + 1, k
    return count
