"""The boundedness check: a stress test that keeps default models from running away."""

import numpy as np

from ..._jit import Floats
from .candidates import Candidate, tamed
from .data import EstimationData

_STRESS_ROWS = 4000  # ten runs: enough to meet a rare way out
_MARGIN = 2.0  # times the measured range, or the linear model's reach
EXAGGERATION = 2.0  # every other stress starts this many times as far from the mean as the record
# A model strays if the stress takes it this many times as far from the linear model as the
# record does, and also further than this many of the output's standard deviations.
_STRAYING, _LEEWAY = 3.0, 1.0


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
    is unstable, and all are admitted. A network that is to run free `alone`, with no others
    to outvote it, must not stray from the linear model much further than it does on the
    record: training can steer it along one long run, and no other.
    """

    def __init__(self, data: EstimationData, linear: Candidate, alone: bool = False) -> None:
        self._stress = Stress(data, np.random.RandomState(0), EXAGGERATION)
        self._center, self._n_rows = data.Y.mean(axis=0), len(data.Y)
        self._linear = self._stress.simulate(linear) - self._center
        self._reach = _MARGIN * np.maximum(np.ptp(data.Y, axis=0), np.abs(self._linear).max(axis=0))
        swing = np.maximum(data.Y.std(axis=0), _rms(self._linear[self._n_rows :]))
        self._leeway = _LEEWAY * swing if alone else np.inf

    def admits(self, candidate: Candidate) -> bool:
        """Tell whether a candidate passes."""
        simulated = self._stress.simulate(candidate) - self._center
        usual, stressed = map(_rms, np.split(simulated - self._linear, [self._n_rows]))
        strays = stressed > np.maximum(_STRAYING * usual, self._leeway)
        return bool(np.all(np.abs(simulated) <= self._reach) and not strays.any())


def _rms(values: Floats) -> Floats:
    return np.sqrt((values**2).sum(axis=0) / max(len(values), 1))
