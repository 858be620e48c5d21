"""Noticing that a column of a lag table was overwritten, so that past errors are not noise."""

from collections.abc import Callable

import numpy as np

from .._jit import Bools, Floats

_REACH = 4.0  # a noise network's outer knots, in standard deviations of the plant's errors
_SLIGHT = 0.3  # of that deviation: a column that moves the prediction less hardly matters
_WINDOW = 100  # rows of errors are judged at a time
_LARGEST = 10.0  # deviations: one wild sample counts for no more than this
_CHANCE = 3.0  # standard errors, which a mean square may stray by chance


def influential_columns(plant: Callable[[Floats], Floats], X: Floats, reach: Floats) -> Bools:
    """Mark the columns whose values, swapped between distant rows, move the prediction."""
    usual, swapped = plant(X), np.roll(X, len(X) // 2, axis=0)
    shifts = [plant(np.where(own, swapped, X)) - usual for own in np.eye(X.shape[1], dtype=bool)]
    return (np.sqrt(np.mean(np.square(shifts), axis=1)) > _SLIGHT * reach / _REACH).any(axis=1)


def unvaried(X: Floats) -> Bools:
    """Mark the rows up to which some column has had one value only."""
    moved = np.abs(np.diff(X, axis=0, prepend=X[:1])) > 0
    first_move = np.where(moved.any(axis=0), moved.argmax(axis=0), len(X))
    return np.arange(len(X)) < first_move.max(initial=0)


def overwritten(
    constant: Bools, follows: Bools, chained: Floats, alone: Floats, reach: Floats
) -> Bools:
    """Mark the rows before which the errors were too large to be the training record's noise.

    `chained` and `alone` are the errors with and without the noise term. Larger errors may
    just be a noisier record, so there must be a second sign: the noise term makes them worse,
    as after a permutation, or a column has been `constant`, as in partial dependence.
    """
    # A row's error shows only in the row that follows it.
    known = np.append(follows[1:], False) & ~np.isnan(chained).any(axis=1)
    n = _recent_sum(known)
    squares = (np.minimum((e * _REACH / reach) ** 2, _LARGEST**2) for e in (chained, alone))
    with_noise, without = (_recent_sum(np.where(known, s.mean(axis=1), 0)) for s in squares)
    margin = 1 + _CHANCE * np.sqrt(2 / np.maximum(n, 1))
    return (with_noise > margin * n) & (constant | (with_noise > without))


def _recent_sum(values: np.ndarray) -> Floats:
    """Return for each row the sum over the rows just before it."""
    total = np.append(np.zeros(_WINDOW + 1), np.cumsum(values))
    return total[_WINDOW:-1] - total[: len(values)]
