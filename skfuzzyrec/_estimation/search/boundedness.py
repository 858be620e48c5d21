"""The boundedness check: a stress test that keeps default models from running away."""

import numpy as np

from ..._jit import Bools, Floats
from ..._model.loop import Loop
from ..._model.recursion import Segments, run
from .candidates import Candidate, tamed
from .data import EstimationData

_STRESS_ROWS = 4000  # ten runs: enough to meet a rare way out
_MARGIN = 2.0  # times the measured range, or the linear model's reach
EXAGGERATION = 2.0  # every other stress starts this many times as far from the mean as the record
_POINTS = 50  # of the record, at which the poles are looked at
_NEARLY_ALL = 0.8  # of those points
_RESTING = 100  # steps under constant inputs, by which a fast mode has settled or rings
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
        self._data, self._may_creep = data, creeps(linear, data)

    def admits(self, candidate: Candidate) -> bool:
        """Tell whether a candidate passes."""
        is_bounded = bool(np.all(self._stress.reach(candidate) <= self._limit))
        return is_bounded and (self._may_creep or not creeps(candidate, self._data))

    def strays(self, candidates: list[Candidate]) -> Bools:
        """Tell which are far from the others under stress.

        Training can steer a network along the record's one long run, and no other.
        """
        runs = np.array([self._stress.simulate(candidate) for candidate in candidates])
        squares = ((runs - np.median(runs, axis=0)) / self._spread) ** 2
        distances = np.sqrt(squares.mean(axis=1).max(axis=1))
        return distances > max(_LEEWAY, np.median(distances))

    def rings(self, candidate: Candidate) -> bool:
        """Tell whether hidden states are unstable where some of the record's inputs would rest.

        A spare state may ring in a small limit cycle, which costs no error but misleads control.
        """
        if not candidate.initial or not len(X := _points(candidate, self._data)):
            return False
        plant, n_lags = candidate.predictor.muted(), len(candidate.places)
        states, rows = plant.blank_states(len(X)), np.arange(len(X)).repeat(_RESTING)
        states[:, plant.hidden], visited = X[:, n_lags:], np.empty((len(rows), plant.n_state))
        run(plant, Segments(X[:, :n_lags].copy(), rows, rows, len(X)), states, visited)
        late = visited.reshape(len(X), _RESTING, -1)[:, _RESTING // 2 :]
        X[:, plant.wiring.features] = tamed(late.mean(axis=1))[:, plant.wiring.slots]
        return bool(_grows(candidate, X, self._data).any())


def creeps(candidate: Candidate, data: EstimationData) -> bool:
    """Tell whether a hidden mode grows e-fold within the record, nearly wherever the plant is.

    A slow one is not seen in the short runs of the stress, and a fitted initial state can
    balance on it for the length of the record.
    """
    if not candidate.initial or not len(X := _points(candidate, data)):
        return False
    return bool(np.mean(_grows(candidate, X, data)) >= _NEARLY_ALL)


def _points(candidate: Candidate, data: EstimationData) -> Floats:
    X = candidate.features(data)
    return X[:: 1 + len(X) // _POINTS].copy()


def _grows(candidate: Candidate, X: Floats, data: EstimationData) -> Bools:
    """Tell on which rows of features the largest pole grows e-fold within the longest segment."""
    predictor = candidate.predictor
    loop = Loop.undriven(predictor.wiring, X.shape[1])
    radii = np.abs(loop.poles(tamed(predictor.gradients(X)))).max(axis=1)
    return radii > 1 + 1 / (data.stops - data.starts).max()
