"""Making a model of trained predictors: their disturbance models, and how they start."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._jit import Floats
from .._model.member import Member
from .._model.model import Model
from .._model.observer import StatePrior
from .._model.predictor import Predictor
from .._model.recursion import run
from .._records.fill import moments
from .._records.lags import Lags
from .._records.schema import Schema
from .disturbance import fit_disturbance
from .search.candidates import HUGE, Candidate, log_error
from .search.data import EstimationData

_MAX_ROWS = 30_000  # enough to show the disturbance and the states
_WARM_UP, _WARM_UP_SAMPLES = 20, 3  # the rows, and the measurements, that set a state
_WARM_UP_SHARE = 4  # at most a quarter of a run goes to that


class _Corrected(NamedTuple):
    error: float
    predictor: Predictor
    prior: StatePrior | None


def member_of(candidate: Candidate, data: EstimationData, lags: Lags, disturbed: bool) -> Member:
    """Return a candidate as a member; if `disturbed`, with the best disturbance model.

    A NARX model may run on its measured outputs or on its own. The first suits noise that
    enters the plant, and the second noise on its sensor.
    """
    own, predictor = data.columns(candidate.places), candidate.predictor
    member = Member(lags.take(candidate.places), moments(own.table), predictor)
    if not candidate.initial and (not disturbed or predictor.noise.order):
        return member
    ways = []  # for `measured_lags`
    if not (candidate.initial or own.is_sparse):
        ways.append(True)
    if candidate.initial or (len(predictor.wiring.features) and own.is_input.any()):
        ways.append(False)
    best = min((_corrected(candidate, own, way) for way in ways or [True]), key=lambda c: c.error)
    return member._replace(predictor=best.predictor, prior=best.prior)


def _corrected(candidate: Candidate, data: EstimationData, measured_lags: bool) -> _Corrected:
    plant = candidate.predictor.muted()
    plant = plant._replace(wiring=plant.wiring._replace(measured_lags=measured_lags))
    criterion = data.measured()
    segments = criterion.segments.part(slice(_MAX_ROWS))
    measured = segments.measured[:_MAX_ROWS]

    def follow(predictor: Predictor, visited: Floats | None = None) -> Floats:
        states = predictor.blank_states(segments.n_segments)
        if candidate.initial:
            states[:, : predictor.n_plant] = candidate.initial.values
        return measured - run(predictor, segments, states, visited)

    residuals = follow(plant)
    if not np.all(np.abs(residuals[~np.isnan(measured)]) < HUGE):
        return _Corrected(np.inf, plant, None)
    predictor = plant._replace(disturbance=fit_disturbance(residuals, data.starts))
    visited = np.empty((len(measured), 0 if measured_lags else predictor.n_state))
    variance = np.nansum(follow(predictor, visited) ** 2, axis=0) / np.maximum(
        np.isfinite(measured).sum(axis=0), 1
    )
    if measured_lags:
        return _Corrected(log_error(variance), predictor, None)
    # A new record's noise state owes nothing to how far the plant model strayed in training.
    plant_states, noise_states = np.hsplit(
        visited[~np.isnan(visited).any(axis=1)], [predictor.n_plant]
    )
    plant_prior, noise_prior = (
        StatePrior.of(own, variance) for own in (plant_states, noise_states)
    )
    mean = np.append(plant_prior.mean, 0 * noise_prior.mean)
    prior = StatePrior(
        mean, block_diag(plant_prior.directions, noise_prior.directions), plant_prior.variance
    )
    return _Corrected(log_error(variance), predictor, prior)


def model_of(
    schema: Schema, members: list[Member], data: EstimationData, holds_inputs: bool
) -> Model:
    """Return the model that is the median of some members."""
    lags = Lags.union([m.lags for m in members], [*schema.outputs, *schema.inputs])
    warm_up, spread = lags.longest, data.Y.std(axis=0)
    if any(member.prior for member in members):
        gap = len(data.Y) // int(np.count_nonzero(data.scored))
        most = int((data.stops - data.starts).max()) // _WARM_UP_SHARE
        warm_up += max(min(max(_WARM_UP, _WARM_UP_SAMPLES * gap), most), 1)
    center = data.Y.mean(axis=0)
    spread = np.where(spread > 0, spread, np.maximum(np.abs(center), 1))
    return Model(
        schema._replace(lags=lags), tuple(members), center, spread, warm_up, holds_inputs, {}
    )
