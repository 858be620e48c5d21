"""Judging a candidate on held-out blocks, each of which it meets as a new record."""

import numpy as np

from ..._jit import Bools, Floats, Ints
from ..._model.observer import StatePrior, estimate
from ..._model.recursion import Segments, run
from ..._records.record import rows_between
from .candidates import HUGE, Candidate, log_error, tamed
from .data import Criterion, EstimationData

N_FOLDS = 4
_BLOCKS_PER_FOLD = 2  # so that no fold holds all of one regime
_WARM_UP, _WARM_UP_SAMPLES = 20, 4  # the rows, and the measurements, that set a state
_WARM_UP_SHARE = 3  # at most a third of a segment goes to that
_LAST_SHARE = 0.1  # of the rows are held out from the final training


class Validation:
    """Folds of some estimation data, and candidates' errors on them.

    With a `horizon` the errors are that many steps ahead, and with None of free runs. With
    `corrected` they are one step ahead, noise model included.
    """

    def __init__(self, data: EstimationData, horizon: int | None, corrected: bool = False) -> None:
        self.data, self.horizon, self.corrected = data, horizon, corrected
        scored, lengths = np.cumsum(data.scored), data.stops - data.starts
        self.warm_up = max(_WARM_UP, _WARM_UP_SAMPLES * len(scored) // int(scored[-1]))
        openings = data.starts + np.minimum(self.warm_up, lengths // _WARM_UP_SHARE)
        # The rows that set a segment's initial state are always trained on, and never judged.
        self._judged = np.ones(len(scored), dtype=bool)
        self._judged[rows_between(data.starts, openings)] = False
        scored = np.cumsum(data.scored & self._judged)
        n_blocks = N_FOLDS * _BLOCKS_PER_FOLD
        block = np.minimum(np.maximum(scored - 1, 0) * n_blocks // scored[-1], n_blocks - 1)
        self.folds = [(block % N_FOLDS == f) & self._judged for f in reversed(range(N_FOLDS))]
        self.last_rows = (scored > (1 - _LAST_SHARE) * scored[-1]) & self._judged
        self._origins = data.origins(np.union1d(openings, np.flatnonzero(np.diff(block)) + 1))
        begins = data.starts[np.searchsorted(data.starts, self._origins, "right") - 1]
        begins = np.maximum(self._origins - self.warm_up, begins)
        measured = data.measured().segments.measured
        self._warm_ups = Segments.between(data.table, begins, self._origins, measured)
        self._criteria: dict[bytes, Criterion] = {}

    def criterion(self, places: Ints) -> Criterion:
        """Return the criterion that judges a model of these lags."""
        if (key := places.tobytes()) not in self._criteria:
            data = self.data.columns(places)
            if self.corrected:
                criterion = data.measured()
            else:
                criterion = data.ahead(self.horizon) if self.horizon else data.cut_at(self._origins)
            self._criteria[key] = criterion.only(self._judged)
        return self._criteria[key]

    def assessed(self, candidate: Candidate, held: Bools) -> Candidate:
        """Return the candidate with its errors on the held-out rows and on the others."""
        criterion = self.criterion(candidate.places)
        predicted = self._predict(candidate, criterion.segments)
        held_out, seen = (criterion.only(rows).variance(predicted) for rows in (held, ~held))
        return candidate._replace(held_out=log_error(held_out), seen=log_error(seen))

    def roughness(self, candidate: Candidate) -> float:
        """Return the log mean square of the changes in a candidate's errors, on all rows."""
        criterion = self.criterion(candidate.places)
        return log_error(criterion.roughness(tamed(self._predict(candidate, criterion.segments))))

    def n_independent(self, candidate: Candidate) -> float:
        """Return how many independent samples a candidate's errors are worth."""
        criterion = self.criterion(candidate.places)
        errors = criterion.target - self._predict(candidate, criterion.segments)
        errors = tamed(errors[criterion.weight.any(axis=1)])
        memory = np.mean(
            (errors[1:] * errors[:-1]).sum(axis=0) / ((errors**2).sum(axis=0) + 1e-300)
        )
        return float(len(errors) * (1 - memory**2) / (1 + memory**2))

    def _predict(self, candidate: Candidate, segments: Segments) -> Floats:
        predictor, data = candidate.predictor, self.data
        if self.corrected or self.horizon:
            return run(predictor, segments, predictor.blank_states(segments.n_segments))
        visited = np.empty((len(data.Y), predictor.n_plant))
        whole = Criterion(
            Segments.between(segments.table, data.starts, data.stops), data.Y, data.weight
        )
        variance = whole.variance(candidate.simulate(whole.segments, visited))
        visited = visited[~np.isnan(visited).any(axis=1)]
        if not len(visited) or not max(variance.max(), np.abs(visited).max()) < HUGE:
            return np.full_like(data.Y, np.inf)
        plant = predictor.muted()._replace(wiring=predictor.wiring._replace(measured_lags=False))
        prior = StatePrior.of(visited, variance)
        warm = self._warm_ups._replace(table=segments.table)
        states = np.tile(prior.mean, (segments.n_segments, 1))
        estimate(plant, prior, warm, states, np.empty((len(warm.rows), 0)))
        return run(plant, segments, states)
