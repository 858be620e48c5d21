"""Where each experiment of a record ends, and which later records go on from there."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .clock import Clock, Runs
from .record import History, Record

_MAX_ROWS = 100_000  # enough to show how a signal moves
_RARE, _MARGIN = 0.999, 2.0  # a join may leap twice as far as all but a thousandth of the samples
_ROUNDING = 1e-9


class Ending(NamedTuple):
    """The end of one experiment."""

    labels: tuple[Any, ...]  # what names it
    clock: Clock
    history: History


Endings = dict[str, Ending]  # by the text of their labels


def find_endings(record: Record, runs: Runs, history_of: Callable[[int], History]) -> Endings:
    """Return each experiment's ending, given a way to the history of one of the record's runs."""
    endings = {}
    for index, run in enumerate(last_runs(runs).tolist()):
        clock, labels = runs.clock_of(index), runs.labels_of(index)
        plain = tuple(own if isinstance(own, int | float | str) else str(own) for own in labels)
        endings[clock.last[0]] = Ending(plain, clock, history_of(run))
    return endings


def last_runs(runs: Runs) -> Ints:
    """Return the last run of each experiment."""
    return np.append(np.searchsorted(runs.starts, runs.groups[1:]), len(runs.starts)) - 1


def usual_leaps(record: Record, signals: Ints) -> Floats:
    """Return for each signal the largest first and second differences to be expected of it.

    Those of all other signals are infinite.
    """
    leaps = np.full((2, record.signals.shape[1]), np.inf)
    run = record.run_of(np.arange(min(len(record.signals), _MAX_ROWS)))
    for s in signals:
        rows = np.flatnonzero(~np.isnan(record.signals[:_MAX_ROWS, s]))
        y = record.signals[rows, s]
        for order in 1, 2:
            moves = np.abs(np.diff(y, order))[run[rows[order:]] == run[rows[:-order]]]
            if len(moves):
                rare = np.quantile(moves, _RARE, method="higher")
                leaps[order - 1, s] = _MARGIN * rare + _ROUNDING * np.abs(y).max()
    return leaps


def continued_runs(
    record: Record, runs: Runs, endings: Endings, leaps: Floats
) -> dict[int, History]:
    """Return the history of each run whose time proves that it goes on from an ending.

    An unnamed integer index may only number the rows of a frame in which other experiments
    are neighbours. It counts if the signals do not leap at the join.
    """
    histories = {}
    for index, run in enumerate(np.searchsorted(runs.starts, runs.groups).tolist()):
        if runs.clock.kind == "position":
            break
        clock = runs.clock_of(index)
        ending = endings.get(clock.first[0])
        if ending is None or not clock.continues(ending.clock):
            continue
        if not clock.weak or joins(
            ending.history.signals, record.signals[record.starts[run]], leaps
        ):
            histories[run] = ending.history
    return histories


def joins(before: Floats, first: Floats, leaps: Floats) -> bool:
    """Tell whether a row could follow some others, without a leap in any signal."""
    for s in np.flatnonzero(np.isfinite(leaps[0] + first)):
        y = np.append(before[~np.isnan(before[:, s]), s][-2:], first[s])
        if any(
            np.abs(np.diff(y, order)[-1:]).max(initial=0) > leaps[order - 1, s] for order in (1, 2)
        ):
            return False
    return True
