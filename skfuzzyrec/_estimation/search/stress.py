"""The stress test: a run on inputs like the record's own, in a new order and at other sizes."""

import numpy as np

from ..._jit import Floats
from ..._model.loop import Loop
from ..._model.recursion import Segments
from .candidates import HUGE, Candidate, finite
from .data import EstimationData

_ROWS, _RUNS = 4000, 4  # enough to meet a rare way out, and to let a slow mode grow
_PIECE = 50  # rows of the record that stay together
_AMPLITUDE = 0.25  # a piece's inputs swing by up to this much more or less, as a logarithm
_EXAGGERATION = 2.0  # every other run starts this many times as far from the mean as the record
_POINTS = 12  # of the record, at which the poles are looked at
_TIME_CONSTANTS = 2.0  # a run that is shorter than so many has not seen a mode settle
MARGIN = 2.0  # a model may go this many times as far as the outputs' range, or the linear model


class Stress:
    """The same imagined runs for all the candidates on some rows."""

    def __init__(
        self, data: EstimationData, n_rows: int = _ROWS, exaggeration: float = _EXAGGERATION
    ) -> None:
        rng, length = np.random.RandomState(0), min(_PIECE, len(data.Y) // 3 + 1)
        firsts = rng.randint(len(data.Y) - length + 1, size=n_rows // length)
        self._rows = (firsts[:, None] + np.arange(length)).ravel()
        gains = np.exp(rng.uniform(-_AMPLITUDE, _AMPLITUDE, len(firsts)))
        self._gains = gains.repeat(length)[:, None]
        self._starts = np.arange(_RUNS) * (len(firsts) // _RUNS) * length
        self._stops = np.append(self._starts[1:], len(self._rows))
        self._leaps = np.where(np.arange(_RUNS) % 2, exaggeration, 1.0)[:, None]
        self._center, self._range = data.Y.mean(axis=0), np.ptp(data.Y, axis=0) + 1e-300

    def prepared(self, candidate: Candidate) -> tuple[Candidate, Segments]:
        """Return the candidate with a first state for each run, and the runs over its lags."""
        data, mean = candidate.data, candidate.data.table.mean(axis=0)
        leaps = self._leaps.repeat(self._stops - self._starts, axis=0)
        table = mean + (data.table[self._rows] - mean) * np.where(data.is_input, self._gains, leaps)
        if candidate.initial:
            usual, visited = candidate.initial.mean[0], candidate.course()[1]
            states = finite(visited[self._rows[self._starts]])
            candidate = candidate.starting(usual + (states - usual) * self._leaps)
        return candidate, Segments.between(table, self._starts, self._stops)

    def run(self, candidate: Candidate) -> Floats:
        """Return the outputs' distances from their means in the record, in their ranges there."""
        candidate, segments = self.prepared(candidate)
        distances = finite(candidate.predict(segments)) - self._center
        return distances / np.maximum(self._range, np.abs(distances).max(axis=0) / HUGE)


def lingers(candidate: Candidate) -> bool:
    """Tell whether a candidate has a mode that its record is too short to see settle."""
    X, predictor, data = candidate.features(), candidate.predictor, candidate.data
    if not len(X):
        return True
    slopes = finite(predictor.gradients(X[:: 1 + len(X) // _POINTS].copy()))
    radii = np.abs(Loop.undriven(predictor.wiring, X.shape[1]).poles(slopes)).max(axis=1, initial=0)
    return bool(np.median(radii) > 1 - _TIME_CONSTANTS / (data.stops - data.starts).max())
