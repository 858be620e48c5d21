"""Recognising time in a bare feature matrix, from columns that are shifted copies."""

from typing import NamedTuple

import numpy as np

from .._jit import Bools, Floats, compiled

_SAMPLE = 256  # rows are enough to tell a copy
_MOSTLY = 0.75  # of them must match; the others may start new runs


class Links(NamedTuple):
    """Which columns repeat something from the previous row, up to scale and offset.

    Each row of both arrays is (column, source, gain, offset, tolerance): the column equals
    ``gain * source + offset``.
    """

    targets: Floats  # one row an output, or none; the source is an output
    shifts: Floats  # the source is another column

    def next_targets(self, X: Floats) -> Floats:
        """Return y(k) as row k + 1 shows it."""
        targets = np.full((len(X), len(self.targets)), np.nan)
        for o, (column, _, gain, offset, _) in enumerate(self.targets.tolist()):
            targets[:-1, o] = (X[1:, int(column)] - offset) / gain
        return targets

    def follows(self, X: Floats, Y: Floats | None = None, influential: Bools = None) -> Bools:
        """Tell for each row whether it follows the one before; so, if no column can show it.

        A link may be broken if one of its columns is not `influential`, as long as another
        link carries a new value over.
        """
        follows = np.ones(len(X), dtype=bool)
        follows[0] = False
        if len(self.shifts):
            needed = np.ones(len(self.shifts), dtype=bool)
            if influential is not None:
                needed = influential[self.shifts[:, :2].astype(np.int64)].all(axis=1)
            _check(X, X, self.shifts, needed, follows)
        if Y is not None and len(self.targets):
            _check(X, Y, self.targets, np.ones(len(self.targets), dtype=bool), follows)
        return follows

    def proven(self, X: Floats, follows: Bools) -> Bools:
        """Tell where following is no coincidence, as it is here and there in a grid or shuffle.

        It takes a chain that begins with a warm-up or has three links, and along which the
        lagged output has changed.
        """
        proven = follows.copy()
        if len(self.shifts):
            _prove(X, int(self.targets[0, 0]), follows, proven)
        return proven


NO_LINKS = Links(np.zeros((0, 5)), np.zeros((0, 5)))


@compiled
def _check(X: Floats, source: Floats, links: Floats, needed: Bools, follows: Bools) -> None:
    for k in range(1, len(X)):
        shown = carried = broken = False
        for i in range(len(links)):
            column, tolerance = int(links[i, 0]), links[i, 4]
            expected = links[i, 2] * source[k - 1, int(links[i, 1])] + links[i, 3]
            miss = abs(X[k, column] - expected)
            shown |= miss <= tolerance
            carried |= miss <= tolerance and abs(X[k, column] - X[k - 1, column]) > tolerance
            broken |= miss > tolerance
            follows[k] &= not (needed[i] and miss > tolerance)
        follows[k] &= carried if broken else shown


@compiled
def _prove(X: Floats, column: int, follows: Bools, proven: Bools) -> None:
    changed, links = False, 0
    for k in range(1, len(X)):
        links += 1
        for j in range(X.shape[1]):
            links += 3 * np.isnan(X[k - 1, j])
        links *= follows[k]
        changed = follows[k] and (changed or abs(X[k, column] - X[k - 1, column]) > 0)
        proven[k] = changed and links >= 3


def shows_order(X: Floats, Y: Floats) -> bool:
    """Tell whether a table is one of lags: its first output, or column, returns a row later."""
    return any(_best_copy(X, source, 0, own) for source, own in ((Y[:, 0], -1), (X[:, 0], 0)))


def find_links(X: Floats, Y: Floats) -> Links:
    """Look for each output's previous value among the columns, then for shifted columns."""
    targets = [_best_copy(X, Y[:, o], o) for o in range(Y.shape[1])]
    if None in targets:
        return NO_LINKS
    shifts = [_best_copy(X, X[:, j], j, exclude=j) for j in range(X.shape[1])]
    return Links(np.array(targets), np.array([s for s in shifts if s]).reshape(-1, 5))


def _best_copy(X: Floats, source: Floats, label: int, exclude: int = -1) -> tuple | None:
    """Return the link for the column that repeats `source` a row later, if there is one.

    Medians make the match hold although some rows start new runs. Only rows beside a
    move of the source count: where it stands still, every lag of it matches.
    """
    moves = np.flatnonzero(np.abs(np.diff(source[:-1])) > 0)
    moves = moves[:: 2 * len(moves) // _SAMPLE + 1]
    rows = np.append(moves, moves + 1)
    rows = rows[np.isfinite(X[rows + 1]).all(axis=1)]
    rows = rows[np.argsort(source[rows])]
    a, B, half = source[rows], X[rows + 1], len(rows) // 2
    if half < 5 or a[0] == a[-1]:
        return None
    run = a[-half:] - a[:half]
    gain = _middle((B[-half:] - B[:half])[run > 0] / run[run > 0, None])
    misses = B - gain * a[:, None]
    offset = _middle(misses)
    misses = np.abs(misses - offset)
    # Allows for single precision, but never so loosely that another lag would pass.
    spread = np.abs(gain) * (a[-1] - a[0])
    tolerance = np.minimum(1e-6 * (spread + np.abs(B).max(axis=0)), 1e-3 * spread)
    matches = (misses < tolerance).mean(axis=0)
    matches[np.arange(len(matches)) == exclude] = 0
    best = int(matches.argmax())
    if matches[best] < _MOSTLY:
        return None
    return best, label, gain[best], offset[best], tolerance[best]


def _middle(values: Floats) -> Floats:
    return np.partition(values, len(values) // 2, axis=0)[len(values) // 2]
