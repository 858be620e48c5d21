"""Turning a search's winners into networks of the user's kind."""

from functools import partial

import numpy as np

from ..._jit import Ints
from ..._model.loop import Loop
from ..family import Family
from ..likeness import Likeness
from ..one_step.samples import Samples
from .candidates import Candidate, finite
from .data import Criterion
from .stress import Stress
from .training import criterion_of

_ROWS = 4000  # enough to compare two networks on
_SCATTER = 0.5  # of the features' spread: a copy must also hold this far off the beaten track
_NEAR_ENOUGH = 0.1  # of a winner's own mean square error: a nearer copy earns little


def adopted(
    winner: Candidate, family: Family, inputs: Ints, horizon: int | None, rng: np.random.RandomState
) -> tuple[Candidate, Samples]:
    """Return a winner as a network of the family, and its features on its data."""
    samples = _samples(winner)
    if winner.recipe.shape is None:
        start = family.linear_as_own(winner.predictor.net, samples, rng)
    else:
        start = family.adopted(
            winner.trained, samples, partial(_likeness, winner, inputs, horizon, rng)
        )
    return winner.with_net(start.net)._replace(start=start), samples


def _samples(winner: Candidate) -> Samples:
    data = winner.data
    X, rows = data.table, data.is_sparse | data.complete
    if winner.initial:
        X = np.hstack([X, winner.course()[1][:, winner.predictor.hidden]])
    samples = Samples.of(X, data.Y, rows * 1.0)
    follows = samples.follows & ~np.isin(samples.rows, data.starts)
    return samples._replace(rows=data.rows[samples.rows], follows=follows)


def _likeness(
    winner: Candidate, inputs: Ints, horizon: int | None, rng: np.random.RandomState
) -> Likeness:
    """Return what it takes to give the winner's own predictions."""
    if (excerpt := winner.data.excerpt(_ROWS)).scored.any():
        winner = winner.moved_to(excerpt)
    criterion = criterion_of(winner, horizon)
    predicted = finite(winner.predict(criterion.segments))
    variance = criterion.variance(predicted)
    own = Criterion(criterion.segments, predicted, criterion.weight)
    objective = winner.objective(own, floor=_NEAR_ENOUGH * variance)
    loop = Loop.of(winner.predictor.wiring, winner.data.lags, inputs)
    X = winner.data.table
    if not (horizon or winner.recipe.one_step):
        X = np.vstack([winner.features(), Stress(winner.data).features(winner)])
    X = np.vstack([X, X + _SCATTER * (rng.permutation(X) - X.mean(axis=0))])
    return Likeness(loop, X, objective, variance)
