"""Turning a search's winners into networks of the user's kind."""

from functools import partial

import numpy as np

from ..._jit import Ints
from ..._model.loop import Loop
from ..._model.recursion import Segments
from ..family import Family
from ..likeness import Likeness
from ..objective import InitialStates
from ..one_step.samples import Samples
from .candidates import Candidate, finite
from .data import Criterion
from .stress import Stress
from .training import criterion_of

_ROWS = 9000  # a copy that is trained on fewer goes astray on the others
# A copy also follows the winner through so many rows of the stress test, which count for less.
_IMAGINED_ROWS, _IMAGINED_WEIGHT = 2000, 0.1
_HELD = 1e-9  # a spread that keeps an initial state where it is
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
    criterion, X = criterion_of(winner, horizon), winner.data.table
    variance = criterion.variance(finite(winner.predict(criterion.segments)))
    segments, weight = criterion.segments, criterion.weight
    if not (horizon or winner.recipe.one_step):
        winner, segments = _with_imagined_runs(winner)
        extra = [(0, len(segments.rows) - len(weight)), (0, 0)]
        weight = np.pad(weight, extra, constant_values=_IMAGINED_WEIGHT)
        X = winner.features(segments)
    if winner.initial:  # a copy gets the winner's initial states, so it must suit them as they are
        states = winner.initial.values
        held = _HELD * winner.initial.directions[:, :1]
        winner = winner._replace(initial=InitialStates(states, held, 0 * states[:, :1]))
    own = Criterion(segments, finite(winner.predict(segments)), weight)
    objective = winner.objective(own, floor=_NEAR_ENOUGH * variance)
    loop = Loop.of(winner.predictor.wiring, winner.data.lags, inputs)
    X = np.vstack([X, X + _SCATTER * (rng.permutation(X) - X.mean(axis=0))])
    return Likeness(loop, X, objective, variance)


def _with_imagined_runs(winner: Candidate) -> tuple[Candidate, Segments]:
    """Return the record's runs and then some of the stress test's, and the winner for them all."""
    data = winner.data
    stressed, imagined = Stress(data, _IMAGINED_ROWS, exaggeration=1.0).prepared(winner)
    table = np.vstack([data.table, imagined.table])
    starts = np.append(data.starts, len(data.table) + np.flatnonzero(imagined.depth == 0))
    if winner.initial and stressed.initial:
        winner = winner.starting(np.vstack([winner.initial.values, stressed.initial.values]))
    return winner, Segments.between(table, starts, np.append(starts[1:], len(table)))
