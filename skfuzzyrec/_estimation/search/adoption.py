"""Turning a search's winners into networks of the user's kind."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._model.loop import Loop
from ..._records.schema import Schema
from ..family import Family
from ..likeness import Likeness
from ..one_step.samples import Samples
from .candidates import Candidate, log_error
from .committee import Median
from .data import EstimationData
from .training import training_criterion
from .validation import Validation

_ROWS, _FEWEST_SCORED = 4000, 50  # enough to compare two networks on
_NEAR_ENOUGH = 0.1  # of a winner's own mean square error: a nearer copy earns little


class Adoption(NamedTuple):
    """The user's family, and the data that its networks must fit as the winners do."""

    family: Family
    schema: Schema  # with the lags of the data
    data: EstimationData
    validation: Validation  # on that, or on an excerpt of it

    def of(self, winner: Candidate, rng: np.random.RandomState) -> tuple[Candidate, Samples]:
        """Return a winner as a network of the family, and its features on the data."""
        samples = self._samples(winner)
        if winner.recipe.shape is None:
            start = self.family.linear_as_own(winner.predictor.net, samples, rng)
        else:
            start = self.family.adopted(winner.trained, samples, lambda: self._likeness(winner))
        return winner.with_net(start.net)._replace(start=start), samples

    def _samples(self, winner: Candidate) -> Samples:
        data, own = self.data, self.data.columns(winner.places)
        X, rows = own.table, own.is_sparse | own.complete
        if winner.initial:
            X = np.hstack([X, winner.trajectory(data)[1][:, winner.predictor.hidden]])
        samples = Samples.of(X, own.Y, rows * 1.0)
        return samples._replace(
            rows=data.rows[samples.rows],
            follows=samples.follows & ~np.isin(samples.rows, data.starts),
        )

    def _likeness(self, winner: Candidate) -> Likeness:
        validation, lags = self.validation, self.schema.lags.take(winner.places)
        if np.count_nonzero((excerpt := self.data.excerpt(_ROWS)).scored) >= _FEWEST_SCORED:
            validation = Validation(excerpt, validation.horizon, validation.corrected)
        if validation.data is not self.data:
            winner = winner.moved_to(training_criterion(winner, validation, validation.last_rows))
        alone = Median([winner], validation, np.random.RandomState(0))
        variance = validation.data.Y.var(axis=0)
        variance *= np.exp(min(winner.held_out, winner.seen) - log_error(variance))
        objective = replace(alone.objective(winner), floor=_NEAR_ENOUGH * variance)
        loop = Loop.of(winner.predictor.wiring, lags, self.schema.inputs)
        return Likeness(loop, alone.features(winner), objective, variance)
