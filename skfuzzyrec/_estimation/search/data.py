"""Training data for multi-step prediction: stretches of rows that a model can run through."""

from typing import NamedTuple

import numpy as np

from ..._jit import Bools, Floats, Ints
from ..._model.networks.protocol import Network
from ..._model.predictor import Predictor, Wiring
from ..._model.recursion import Segments, run
from ..._records.lags import NO_FEEDBACK, Feedback

_OVERLAP = 5  # how many k-step windows run through each row


class Trial(NamedTuple):
    """A course, with each step's target and weight."""

    segments: Segments
    wiring: Wiring
    target: Floats
    weight: Floats

    def predict(self, net: Network) -> Floats:
        """Return a network's prediction at each step."""
        predictor = Predictor.of(net, self.wiring, self.target.shape[1])
        return run(predictor, self.segments, predictor.blank_states(self.segments.n_segments))

    def variance(self, predicted: Floats) -> Floats:
        """Return each output's weighted mean square error; infinite after a divergence."""
        with np.errstate(all="ignore"):
            variance = self.weight @ (self.target - predicted) ** 2 / self.weight.sum()
        return np.where(variance < np.inf, variance, np.inf)

    def only(self, rows: Bools) -> "Trial":
        """Return the trial that scores just these rows."""
        return self._replace(weight=self.weight * rows[self.segments.rows])


class Stretches(NamedTuple):
    """Consecutive rows with known inputs. A missing output is predicted through, unscored."""

    table: Floats
    Y: Floats
    weight: Floats
    starts: Ints
    feedback: Feedback

    @classmethod
    def of(
        cls, table: Floats, Y: Floats, weight: Floats, feedback: Feedback, ready: Bools
    ) -> "Stretches":
        """Cut a lag table up; `ready` marks the rows that are past their run's warm-up."""
        lost, index = np.isnan(table), np.arange(len(table))
        opens = ready & ~lost.any(axis=1)
        lost[:, feedback.feature] = False
        blocked = ~ready | lost.any(axis=1)
        last_open = np.maximum.accumulate(np.where(opens, index, -1))
        rows = np.flatnonzero(last_open > np.maximum.accumulate(np.where(blocked, index, -1)))
        weight = weight[rows] * ~np.isnan(Y[rows]).any(axis=1)
        starts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
        weight /= weight[weight > 0].mean()
        return cls(table[rows], np.nan_to_num(Y[rows]), weight, starts, feedback)

    @property
    def stops(self) -> Ints:
        """Where each stretch ends."""
        return np.append(self.starts[1:], len(self.Y))

    def _origins(self, stride: int) -> Ints:
        """Return each stretch's start, and a row with measured lags about every `stride`."""
        opens = np.flatnonzero(~np.isnan(self.table[:, self.feedback.feature]).any(axis=1))
        wanted = np.searchsorted(opens, np.arange(0, opens[-1] + 1, stride))
        return np.union1d(self.starts, opens[wanted])

    def pieces(self, length: int | None) -> Trial:
        """Score every step of windows that lie end to end; with None, of whole stretches."""
        starts = self.starts if length is None else self._origins(length)
        segments = Segments.between(self.table, starts, np.append(starts[1:], len(self.Y)))
        feedback = self.feedback if len(starts) < len(self.Y) else NO_FEEDBACK
        return Trial(segments, Wiring.of(self.Y.shape[1], feedback), self.Y, self.weight)

    def ahead(self, horizon: int | None) -> Trial:
        """Score each row `horizon` steps ahead, or for long horizons up to a fifth fewer."""
        if horizon is None:
            return self.pieces(None)
        stride = -(-horizon // _OVERLAP)
        starts = self._origins(stride)
        stops = np.minimum(
            starts + horizon, self.stops[np.searchsorted(self.starts, starts, "right") - 1]
        )
        fresh = np.append(True, stops[1:] > stops[:-1])
        starts, stops = starts[fresh], stops[fresh]
        segments = Segments.between(self.table, starts, stops)
        rows = segments.rows
        scored = rows >= np.repeat(np.append(0, stops[:-1]), stops - starts)
        return Trial(
            segments,
            Wiring.of(self.Y.shape[1], self.feedback),
            self.Y[rows],
            self.weight[rows] * scored,
        )

    def excerpt(self, size: int) -> "Stretches":
        """Return at most about `size` rows, in long pieces spread over the record."""
        if len(self.Y) <= size:
            return self
        firsts = np.linspace(0, len(self.Y) - size // 4, 4).astype(np.int64)
        rows = np.unique(firsts[:, None] + np.arange(size // 4))
        ready = (np.diff(rows, prepend=-2) == 1) & ~np.isin(rows, self.starts)
        return self.of(self.table[rows], self.Y[rows], self.weight[rows], self.feedback, ready)

    def reshuffled(self, n_rows: int, rng: np.random.RandomState) -> "Stretches":
        """Return inputs like the record's, in a new order and at other amplitudes, unscored."""
        length = min(50, len(self.Y) // 3 + 1)
        opens = np.flatnonzero(~np.isnan(self.table).any(axis=1))
        firsts = rng.choice(opens[opens <= max(len(self.Y) - length, opens[0])], n_rows // length)
        table = self.table[(firsts[:, None] + np.arange(length)).ravel()]
        inputs = np.setdiff1d(np.arange(table.shape[1]), self.feedback.feature)
        gains = np.exp(rng.uniform(-0.25, 0.25, len(firsts))).repeat(length)[:, None]
        mean = self.table[:, inputs].mean(axis=0)
        table[:, inputs] = mean + (table[:, inputs] - mean) * gains
        Y, starts = np.zeros((len(table), self.Y.shape[1])), np.arange(0, len(table), 8 * length)
        return Stretches(table, Y, np.zeros(len(table)), starts, self.feedback)

    def joined(self, other: "Stretches") -> "Stretches":
        """Return both sets of stretches."""
        table, Y, weight = (np.concatenate(pair) for pair in zip(self[:3], other[:3], strict=True))
        return Stretches(
            table, Y, weight, np.append(self.starts, other.starts + len(self.Y)), self.feedback
        )
