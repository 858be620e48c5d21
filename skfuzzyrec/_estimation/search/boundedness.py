"""The boundedness check: a stress test that keeps default models from running away."""

import numpy as np

from ..._jit import Bools, Floats
from .candidates import Candidate, tamed
from .data import EstimationData

_STRESS_ROWS = 4000  # ten runs: enough to meet a rare way out
_MARGIN = 2.0  # times the measured range, or the linear model's reach
EXAGGERATION = 2.0  # every other stress starts this many times as far from the mean as the record
_LEEWAY = 0.5  # of an output's deviation: sound candidates differ by less under stress


class Stress:
    """The record, then inputs like its own in a new order, from its states and from beyond them."""

    def __init__(
        self, data: EstimationData, rng: np.random.RandomState, exaggeration: float = 1.0
    ) -> None:
        imagined, self._rows = data.reshuffled(_STRESS_ROWS, rng)
        self._gains = np.where(np.arange(len(self._rows)) % 2, exaggeration, 1)[:, None]
        mean, lagged = data.table.mean(axis=0), ~data.is_input
        gains = np.repeat(self._gains, imagined.stops - imagined.starts, axis=0)
        imagined.table[:, lagged] = (mean + (imagined.table - mean) * gains)[:, lagged]
        self.record, self.data = data, data.joined(imagined)

    def prepared(self, candidate: Candidate) -> Candidate:
        """Return the candidate with an initial state for each of these segments."""
        if candidate.initial is None:
            return candidate
        visited, mean = candidate.trajectory(self.record)[1], candidate.initial.mean[0]
        imagined = mean + tamed(visited[self._rows] - mean) * self._gains
        return candidate.starting(np.vstack([candidate.initial.values, imagined]))

    def simulate(self, candidate: Candidate) -> Floats:
        """Return a candidate's free run, with any divergence as a huge number."""
        segments = self.data.columns(candidate.places).windows(None).segments
        simulated = self.prepared(candidate).simulate(segments)
        return tamed(simulated)


class BoundednessCheck:
    """Admits the candidates that stay near the measured range under stress.

    An integrator may wander as far as the `linear` model does. If that diverges, the plant
    is unstable, and all are admitted.
    """

    def __init__(self, data: EstimationData, linear: Candidate) -> None:
        self._stress = Stress(data, np.random.RandomState(0), EXAGGERATION)
        self._center, self._spread = data.Y.mean(axis=0), data.Y.std(axis=0) + 1e-300
        self._limit = _MARGIN * np.maximum(np.ptp(data.Y, axis=0), self._reach(linear))

    def admits(self, candidate: Candidate) -> bool:
        """Tell whether a candidate passes."""
        return bool(np.all(self._reach(candidate) <= self._limit))

    def strays(self, candidates: list[Candidate]) -> Bools:
        """Tell which are far from the others under stress.

        Training can steer a network along the record's one long run, and no other.
        """
        runs = np.array([self._stress.simulate(candidate) for candidate in candidates])
        squares = ((runs - np.median(runs, axis=0)) / self._spread) ** 2
        distances = np.sqrt(squares.mean(axis=1).max(axis=1))
        return distances > max(_LEEWAY, np.median(distances))

    def _reach(self, candidate: Candidate) -> Floats:
        return np.abs(self._stress.simulate(candidate) - self._center).max(axis=0)
