"""A record as the models see it: signals in runs, each after any history that it continues."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints

_GLIMPSE = 64  # rows at the start of a run, which tell it from the others
_UNSEEN = 0.3  # an excerpt misses a signal if it has less than this share of its deviation


class History(NamedTuple):
    """The end of a run, which a later record may continue."""

    signals: Floats
    # The state of each member of the model before row `first`. With none, the model
    # starts afresh at the first row.
    states: tuple[Floats, ...] = ()
    first: int = 0


class Record(NamedTuple):
    """Signals in runs of evenly spaced samples."""

    signals: Floats
    starts: Ints
    order: Ints | None = None  # the user's row for each of the record's own
    histories: dict[int, History] = {}  # by run; their rows stand before the run's own

    @classmethod
    def of_run(cls, signals: Floats) -> Record:
        """Return the record of one run."""
        return cls(signals, np.zeros(1, dtype=np.int64))

    @property
    def stops(self) -> Ints:
        """Where each run ends."""
        return np.append(self.starts[1:], len(self.signals))

    @property
    def firsts(self) -> Ints:
        """Where each run's own rows start."""
        firsts = self.starts.copy()
        for run, history in self.histories.items():
            firsts[run] += len(history.signals)
        return firsts

    @property
    def depth(self) -> Ints:
        """How many rows of its run come before each row."""
        return np.arange(len(self.signals)) - self.for_rows(self.starts)

    def for_rows(self, values: Any) -> Any:
        """Repeat each run's value for each of its rows."""
        return np.repeat(values, self.stops - self.starts, axis=0)

    def run_of(self, rows: Ints) -> Ints:
        """Return the run that each of these rows is in."""
        return np.searchsorted(self.starts, rows, "right") - 1

    def between(self, starts: Ints, stops: Ints) -> Ints:
        """Return the rows from a start to a stop in each run, as far as the run goes."""
        return rows_between(starts, np.clip(stops, starts, np.maximum(self.stops, starts)))

    def arranged(self, values: Any) -> Any:
        """Bring values for the user's rows into this record's order."""
        return values if self.order is None else values[self.order]

    def own(self, values: Any) -> Any:
        """Drop the histories' rows."""
        if not any(self.histories):
            return values[self.firsts[0] :]
        return values[rows_between(self.firsts, self.stops)]

    def restored(self, values: Any) -> Any:
        """Bring values for this record's rows back to the user's rows."""
        values = self.own(values)
        return values if self.order is None else values[np.argsort(self.order)]

    def continuing(self, histories: dict[int, History]) -> Record:
        """Return the record with these histories before its runs, in place of any that it has."""
        if not histories and not self.histories:
            return self
        firsts, stops = self.firsts, self.stops
        pieces, lengths = [], stops - firsts
        for run, (first, stop) in enumerate(zip(firsts, stops, strict=True)):
            if run in histories:
                pieces.append(histories[run].signals)
                lengths[run] += len(pieces[-1])
            pieces.append(self.signals[first:stop])
        return Record(np.concatenate(pieces), np.cumsum(lengths) - lengths, self.order, histories)

    def alone(self, run: int) -> Record:
        """Return one run, with its history."""
        history = {0: self.histories[run]} if run in self.histories else {}
        signals = self.signals[self.starts[run] : self.stops[run]]
        return Record.of_run(signals)._replace(histories=history)

    def excerpt(self, n_rows: int, n_pieces: int) -> Record:
        """Return at most about `n_rows` rows, in pieces spread over the record."""
        if len(self.signals) <= n_rows:
            return self
        return self.take(spread_rows(len(self.signals), n_rows, n_pieces))

    def canonical_order(self, outputs: Ints) -> Ints:
        """Return the rows with the runs in an order that depends on their outputs alone.

        It is as good as random, and the same in any units.
        """
        firsts = np.minimum(self.starts + _GLIMPSE, self.stops)
        heads = [
            self.signals[start:stop, outputs]
            for start, stop in zip(self.starts, firsts, strict=True)
        ]
        keys = [
            (zlib.crc32(own.argsort(axis=0, kind="stable").tobytes()), np.nansum(own))
            for own in heads
        ]
        runs = sorted(range(len(keys)), key=keys.__getitem__)
        return rows_between(self.starts[runs], self.stops[runs])

    def take(self, rows: Ints) -> Record:
        """Return a copy of some rows. A run starts wherever any were left out."""
        opens = (np.diff(rows, prepend=-2) != 1) | np.isin(rows, self.starts)
        return Record(self.signals[rows], np.flatnonzero(opens))

    def holding(self, signals: Ints) -> Record:
        """Return the record with each missing sample of some signals held from the one before."""
        lost = np.isnan(self.signals[:, signals])
        if not lost.any():
            return self
        lost[self.starts] = False
        rows = np.maximum.accumulate(np.arange(len(lost))[:, None] * ~lost, axis=0)
        held = self.signals.copy()
        held[:, signals] = self.signals[rows, signals]
        return self._replace(signals=held)


def rows_between(starts: Ints, stops: Ints) -> Ints:
    """Return the rows from each start to its stop, one stretch after another."""
    if len(starts) == 1:
        return np.arange(starts[0], stops[0])
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)


def spread_rows(n_rows: int, n_kept: int, n_pieces: int) -> Ints:
    """Return about `n_kept` of the rows, in evenly spaced pieces of consecutive ones."""
    firsts = np.linspace(0, n_rows - n_kept // n_pieces, n_pieces).astype(np.int64)
    return np.unique(firsts[:, None] + np.arange(n_kept // n_pieces))


def telling_rows(signals: Floats, n_kept: int, n_pieces: int) -> Ints:
    """Return the `spread_rows`, and a piece for each of a few signals that move elsewhere."""
    if len(signals) <= n_kept:
        return np.arange(len(signals))
    rows, length = spread_rows(len(signals), n_kept, n_pieces), n_kept // n_pieces
    for signal in signals.T:
        known = ~np.isnan(signal)
        distance = np.abs(np.where(known, signal - signal[known.argmax()], 0))
        if len(rows) < 2 * n_kept and distance[rows].std() < _UNSEEN * distance.std():
            moves = np.cumsum(np.abs(np.diff(distance, prepend=0)))
            first = int(np.argmax(moves[length // 2 :] - moves[: -(length // 2)])) - length // 4
            rows = np.union1d(rows, np.clip(first + np.arange(length), 0, len(signal) - 1))
    return rows
