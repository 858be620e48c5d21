"""Estimation data: segments of consecutive rows that a model can run through."""

from typing import NamedTuple

import numpy as np

from ..._jit import Bools, Floats, Ints
from ..._model.recursion import Segments
from ..._records.lags import Lags
from ..._records.record import Record, spread_rows
from ..objective import weighted_sum

SHORTEST_RUN = 8  # rows: on fewer, a free initial state can explain all the outputs
_OVERLAP = 5  # how many k-step windows run through each row
_EXCERPT_PIECES = 4  # few, since each has a transient to spend rows on
_GOLDEN = (np.sqrt(5) - 1) / 2  # steps of this size lock on to no period
_PLENTY = 0.25  # segments start only from measured lags if this share of the rows has them
_PIECE, _PIECES_IN_A_ROW = 50, 8  # rows of the record that stay together when it is reshuffled
_AMPLITUDE = 0.25  # reshuffled inputs swing by up to this much more or less, as a logarithm


class Criterion(NamedTuple):
    """A prediction-error criterion: segments, with each step's targets and weights."""

    segments: Segments
    target: Floats
    weight: Floats

    def variance(self, predicted: Floats) -> Floats:
        """Return each output's weighted mean square error; infinite after a divergence."""
        with np.errstate(all="ignore"):
            squares = weighted_sum(self.weight, (self.target - predicted) ** 2)
            variance = squares / np.maximum(self.weight.sum(axis=0), 1e-300)
        return np.where(variance < np.inf, variance, np.inf)

    def roughness(self, predicted: Floats) -> Floats:
        """Return each output's mean square change in the error from one step to the next."""
        is_joined = np.diff(self.segments.segment)[:, None] == 0
        weight = np.minimum(self.weight[1:], self.weight[:-1]) * is_joined
        changes = self._replace(target=np.diff(self.target, axis=0), weight=weight)
        return changes.variance(np.diff(predicted, axis=0))

    def thinned(self, n_steps: int) -> "Criterion":
        """Return about this many of the steps, in whole segments from all over the record."""
        share = n_steps / len(self.target)
        if share >= 1:
            return self
        steps = np.flatnonzero(self.segments.segment * _GOLDEN % 1 < share)
        return Criterion(self.segments.part(steps), self.target[steps], self.weight[steps])

    def only(self, rows: Bools) -> "Criterion":
        """Return the criterion that scores just these rows."""
        return self._replace(weight=self.weight * rows[self.segments.rows, None])


class EstimationData(NamedTuple):
    """Rows whose inputs are known. A missing output is run through, and has no weight."""

    table: Floats  # the lagged signals, with missing outputs interpolated
    is_input: Bools  # for each of its columns
    Y: Floats  # likewise interpolated
    weight: Floats  # (n_rows, n_outputs)
    starts: Ints
    anchored: Bools  # the rows whose lagged outputs were all measured
    rows: Ints  # each row's position in the record

    @classmethod
    def of(cls, record: Record, lags: Lags, outputs: Ints, weight: Floats) -> "EstimationData":
        """Tabulate a record's lags, and cut it wherever an input is missing."""
        is_input, measured = ~np.isin(lags.signal, outputs), ~np.isnan(record.signals[:, outputs])
        signals, table = record.signals, lags.table(record.signals, record.starts)
        anchored: Bools = ~np.isnan(table).any(axis=1)
        if not measured.all():
            signals = _interpolated(record, outputs)
            table = lags.table(signals, record.starts)
        usable = ~np.isnan(table).any(axis=1) & ~np.isnan(signals[:, outputs]).any(axis=1)
        rows = np.flatnonzero(usable & (weight > 0))
        opens = (np.diff(rows, prepend=-2) > 1) | np.isin(rows, record.starts)
        weight = weight[rows, None] * measured[rows]
        weight /= weight[weight > 0].mean() if weight.any() else 1
        Y = np.ascontiguousarray(signals[rows][:, outputs])
        return cls(
            table[rows], is_input, Y, weight, np.flatnonzero(opens), anchored[rows], rows
        )._trimmed()

    @property
    def stops(self) -> Ints:
        """Where each segment ends."""
        return np.append(self.starts[1:], len(self.Y))

    @property
    def scored(self) -> Bools:
        """The rows where some output is measured."""
        return self.weight.any(axis=1)

    @property
    def complete(self) -> Bools:
        """The rows where every output and its lags were measured."""
        return self.anchored & self.weight.all(axis=1)

    @property
    def is_sparse(self) -> bool:
        """Whether the outputs are measured too seldom for their lags to start a segment."""
        return bool(self.anchored.mean() < _PLENTY)

    @property
    def is_too_short(self) -> bool:
        """Whether no segment is long enough to judge a free run on."""
        rows = np.flatnonzero(self.scored)
        depth = rows - self.starts[np.searchsorted(self.starts, rows, "right") - 1]
        return bool(depth.max(initial=-1) + 1 < SHORTEST_RUN)

    def columns(self, places: Ints) -> "EstimationData":
        """Return the data with just some of its lags."""
        if len(places) == len(self.is_input):
            return self
        return self._replace(table=self.table.take(places, axis=1), is_input=self.is_input[places])

    def origins(self, wanted: Ints) -> Ints:
        """Return each segment's start, and the first possible start from each wanted row on."""
        able = np.arange(len(self.Y)) if self.is_sparse else np.flatnonzero(self.anchored)
        places = np.searchsorted(able, wanted)
        return np.union1d(self.starts, able[places[places < len(able)]])

    def windows(self, length: int | None) -> Criterion:
        """Score every step of windows that lie end to end; with None, of whole segments."""
        starts = self.starts if length is None else self.origins(np.arange(0, len(self.Y), length))
        return self.cut_at(starts)

    def cut_at(self, starts: Ints) -> Criterion:
        """Score every step of the windows that start at these rows."""
        segments = Segments.between(self.table, starts, np.append(starts[1:], len(self.Y)))
        return Criterion(segments, self.Y, self.weight)

    def measured(self) -> Criterion:
        """Score each row one step ahead, with the measurements correcting the state."""
        whole = self.windows(None)
        measured = np.where(self.weight > 0, self.Y, np.nan)
        return whole._replace(segments=whole.segments._replace(measured=measured))

    def ahead(self, horizon: int) -> Criterion:
        """Score each row `horizon` steps ahead, or for long horizons up to a fifth fewer."""
        starts = self.origins(np.arange(0, len(self.Y), -(-horizon // _OVERLAP)))
        ends = self.stops[np.searchsorted(self.starts, starts, "right") - 1]
        stops = np.minimum(starts + horizon, ends)
        fresh = np.append(True, stops[1:] > stops[:-1])
        starts, stops = starts[fresh], stops[fresh]
        segments = Segments.between(self.table, starts, stops)
        scored = segments.rows >= np.repeat(np.append(0, stops[:-1]), stops - starts)
        return Criterion(
            segments, self.Y[segments.rows], self.weight[segments.rows] * scored[:, None]
        )

    def excerpt(self, size: int) -> "EstimationData":
        """Return at most about `size` rows, in long pieces spread over the record."""
        if len(self.Y) <= size:
            return self
        return self._take(spread_rows(len(self.Y), size, _EXCERPT_PIECES))._trimmed()

    def reshuffled(self, n_rows: int, rng: np.random.RandomState) -> tuple["EstimationData", Ints]:
        """Return the record's inputs in a new order and at other amplitudes, without targets.

        Also returns the record's row at which each new segment starts.
        """
        length = min(_PIECE, len(self.Y) // 3 + 1)
        firsts = rng.randint(len(self.Y) - length + 1, size=n_rows // length)
        rows = (firsts[:, None] + np.arange(length)).ravel()
        gains = np.exp(rng.uniform(-_AMPLITUDE, _AMPLITUDE, len(firsts))).repeat(length)[:, None]
        mean = self.table.mean(axis=0)
        table = mean + (self.table[rows] - mean) * np.where(self.is_input, gains, 1)
        starts, blank = np.arange(0, len(rows), _PIECES_IN_A_ROW * length), 0 * self.Y[rows]
        data = EstimationData(
            table, self.is_input, blank, blank, starts, self.anchored[rows], self.rows[rows]
        )
        return data, rows[starts]

    def joined(self, other: "EstimationData") -> "EstimationData":
        """Return both sets of segments."""
        return EstimationData(
            np.concatenate([self.table, other.table]),
            self.is_input,
            np.concatenate([self.Y, other.Y]),
            np.concatenate([self.weight, other.weight]),
            np.append(self.starts, other.starts + len(self.Y)),
            np.append(self.anchored, other.anchored),
            np.append(self.rows, other.rows),
        )

    def _take(self, rows: Ints) -> "EstimationData":
        starts = np.flatnonzero((np.diff(rows, prepend=-2) > 1) | np.isin(rows, self.starts))
        kept = self.table[rows], self.is_input, self.Y[rows], self.weight[rows]
        return EstimationData(*kept, starts, self.anchored[rows], self.rows[rows])

    def _trimmed(self) -> "EstimationData":
        """Let each segment start from measured lags, unless those are rare."""
        if not len(self.Y) or self.is_sparse or self.anchored[self.starts].all():
            return self
        rows = np.arange(len(self.Y))
        last = np.maximum.accumulate(np.where(self.anchored, rows, -1))
        return self._take(rows[last >= np.repeat(self.starts, self.stops - self.starts)])


def _interpolated(record: Record, outputs: Ints) -> Floats:
    """Return the signals with each run's missing outputs interpolated, where it has any."""
    signals = record.signals.copy()
    for start, stop in zip(record.starts, record.stops, strict=True):
        for y in (signals[start:stop, s] for s in outputs):
            lost = np.isnan(y)
            if lost.any() and not lost.all():
                y[lost] = np.interp(np.flatnonzero(lost), np.flatnonzero(~lost), y[~lost])
    return signals
