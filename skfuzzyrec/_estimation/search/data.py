"""Estimation data: segments of consecutive rows that a model can run through."""

from typing import NamedTuple

import numpy as np

from ..._jit import Bools, Floats, Ints
from ..._model.recursion import Segments
from ..._records.effects import interpolated
from ..._records.lags import Lags
from ..._records.record import Record, telling_rows
from ..objective import weighted_sum

SHORTEST_RUN = 8  # rows: on fewer, a free initial state can explain all the outputs
_OVERLAP = 5  # how many k-step windows run through each row
_EXCERPT_PIECES = 4  # few, since each has a transient to spend rows on
_GOLDEN = (np.sqrt(5) - 1) / 2  # steps of this size lock on to no period
_PLENTY = 0.25  # segments start only from measured lags if this share of the rows has them
_BY_ROW = "table", "Y", "weight", "anchored", "rows"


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

    def thinned(self, n_steps: int) -> Criterion:
        """Return about this many of the steps, in whole segments from all over the record."""
        share = n_steps / len(self.target)
        if share >= 1:
            return self
        steps = np.flatnonzero(self.segments.segment * _GOLDEN % 1 < share)
        return Criterion(self.segments.part(steps), self.target[steps], self.weight[steps])


class EstimationData(NamedTuple):
    """Rows whose inputs are known. A missing output is run through, and has no weight."""

    record: Record  # all the signals, with every missing sample filled in
    lags: Lags
    outputs: Ints
    table: Floats  # the lagged signals
    Y: Floats
    weight: Floats  # (n_rows, n_outputs)
    starts: Ints
    anchored: Bools  # the rows whose lagged outputs were all measured
    rows: Ints  # each row's position in the record

    @classmethod
    def of(cls, record: Record, lags: Lags, outputs: Ints, weight: Floats) -> EstimationData:
        """Tabulate a record's lags, and cut it wherever an input is missing."""
        measured = ~np.isnan(record.signals[:, outputs])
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
        if np.isnan(signals).any():
            signals = np.column_stack([interpolated(signal) for signal in signals.T])
        filled, starts = Record(signals, record.starts), np.flatnonzero(opens)
        data = cls(filled, lags, outputs, table[rows], Y, weight, starts, anchored[rows], rows)
        return data._trimmed()

    @property
    def is_input(self) -> Bools:
        """Which columns of the table are no past outputs."""
        return ~np.isin(self.lags.signal, self.outputs)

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

    def with_lags(self, lags: Lags) -> EstimationData:
        """Return the same rows with other lags. Before its run, a signal had its first value."""
        firsts = self.record.starts[self.record.run_of(self.rows)]
        rows = np.maximum(self.rows[:, None] - lags.lag, firsts[:, None])
        return self._replace(lags=lags, table=self.record.signals[rows, lags.signal])

    def origins(self, wanted: Ints) -> Ints:
        """Return each segment's start, and the first possible start from each wanted row on."""
        able = np.arange(len(self.Y)) if self.is_sparse else np.flatnonzero(self.anchored)
        places = np.searchsorted(able, wanted)
        return np.union1d(self.starts, able[places[places < len(able)]])

    def windows(self, length: int | None) -> Criterion:
        """Score every step of windows that lie end to end; with None, of whole segments."""
        starts = self.starts if length is None else self.origins(np.arange(0, len(self.Y), length))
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

    def excerpt(self, size: int) -> EstimationData:
        """Return at most about `size` rows, in long pieces spread over the record."""
        if len(self.Y) <= size:
            return self
        return self._take(telling_rows(self.table, size, _EXCERPT_PIECES))._trimmed()

    def _take(self, rows: Ints) -> EstimationData:
        starts = np.flatnonzero((np.diff(rows, prepend=-2) > 1) | np.isin(rows, self.starts))
        kept = {name: getattr(self, name)[rows] for name in _BY_ROW}
        return self._replace(starts=starts, **kept)

    def _trimmed(self) -> EstimationData:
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
