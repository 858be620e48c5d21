"""The boundedness check: a stress test that keeps default models from running away."""

import numpy as np

from ..._jit import Bools, Floats
from ..._model.loop import Loop
from .candidates import Candidate, tamed
from .data import EstimationData

_STRESS_ROWS = 4000  # ten runs: enough to meet a rare way out
_MARGIN = 2.0  # times the measured range, or the linear model's reach
EXAGGERATION = 2.0  # every other stress starts this many times as far from the mean as the record
_POINTS = 50  # of the record, at which the poles are looked at
_SELDOM, _NEARLY_ALL = 0.03, 0.8  # shares of those points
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

    def reach(self, candidate: Candidate) -> Floats:
        """Return how far each output gets from its mean in the record."""
        return np.abs(self.simulate(candidate) - self.record.Y.mean(axis=0)).max(axis=0)


class BoundednessCheck:
    """Admits the candidates that stay near the measured range under stress.

    An integrator may wander as far as the `linear` model does. If that diverges, the plant
    is unstable, and all are admitted.
    """

    def __init__(self, data: EstimationData, linear: Candidate) -> None:
        self._stress = Stress(data, np.random.RandomState(0), EXAGGERATION)
        self._spread = data.Y.std(axis=0) + 1e-300
        self._limit = _MARGIN * np.maximum(np.ptp(data.Y, axis=0), self._stress.reach(linear))
        self._may_creep = self._creeps(linear)

    def admits(self, candidate: Candidate) -> bool:
        """Tell whether a candidate passes."""
        is_bounded = bool(np.all(self._stress.reach(candidate) <= self._limit))
        return is_bounded and (self._may_creep or not self._creeps(candidate))

    def strays(self, candidates: list[Candidate]) -> Bools:
        """Tell which are far from the others under stress.

        Training can steer a network along the record's one long run, and no other.
        """
        runs = np.array([self._stress.simulate(candidate) for candidate in candidates])
        squares = ((runs - np.median(runs, axis=0)) / self._spread) ** 2
        distances = np.sqrt(squares.mean(axis=1).max(axis=1))
        return distances > max(_LEEWAY, np.median(distances))

    def is_calm(self, candidate: Candidate) -> bool:
        """Tell whether it is locally stable nearly everywhere.

        A spare state may ring in a small limit cycle, which costs no error but misleads control.
        """
        return self._unstable_share(candidate, 1.0) <= _SELDOM

    def _creeps(self, candidate: Candidate) -> bool:
        """Tell whether a mode grows e-fold within the record, nearly wherever the plant is.

        A slow one is not seen in the short runs of the stress, and a fitted initial state can
        balance on it for the length of the record.
        """
        record = self._stress.record
        least = 1 + 1 / (record.stops - record.starts).max()
        return bool(candidate.initial) and self._unstable_share(candidate, least) >= _NEARLY_ALL

    def _unstable_share(self, candidate: Candidate, least: float) -> float:
        """Return the share of the record where a pole's radius is above `least`."""
        if not len(X := candidate.features(self._stress.record)):
            return 0.0
        predictor = candidate.predictor
        slopes = predictor.gradients(X[:: 1 + len(X) // _POINTS])
        poles = Loop.undriven(predictor.wiring, X.shape[1]).poles(slopes)
        return float(np.mean(np.abs(poles).max(axis=1, initial=0) > least))
