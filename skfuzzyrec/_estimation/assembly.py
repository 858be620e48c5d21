"""Making a model of trained predictors: their disturbance models, and how they start."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._jit import Floats
from .._model.member import Member
from .._model.model import Model
from .._model.observer import StatePrior, estimate
from .._model.predictor import Predictor
from .._model.recursion import Segments, run
from .._records.fill import moments
from .._records.lags import Lags
from .._records.schema import Schema
from .disturbance import fit_disturbance
from .search.candidates import HUGE, Candidate, log_error
from .search.data import Criterion, EstimationData

_MAX_ROWS = 30_000  # enough to show the disturbance and the states
_WARM_UP, _WARM_UP_SAMPLES = 20, 3  # the rows, and the measurements, that set a state
_WARM_UP_SHARE = 4  # at most a quarter of a run goes to that
# The filter's underweighting is chosen among these, by so many restarts from so few measurements.
_UNDERWEIGHTINGS, _RESTARTS, _SHORT_WARM_UP = (1.0, 0.1, 0.01, 0.0), 64, 10


class _Corrected(NamedTuple):
    error: float
    predictor: Predictor
    prior: StatePrior | None


def member_of(candidate: Candidate, disturbed: bool) -> Member:
    """Return a candidate as a member; if `disturbed`, with the best disturbance model.

    A NARX model may run on its measured outputs or on its own. The first suits noise that
    enters the plant, and the second noise on its sensor.
    """
    own, predictor = candidate.data, candidate.predictor
    member = Member(own.lags, moments(own.table), predictor)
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
        return _Corrected(
            log_error(variance) + _restart_error(predictor, None, data), predictor, None
        )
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
    priors = [prior._replace(underweighting=own) for own in _UNDERWEIGHTINGS]
    errors = [_restart_error(predictor, own, data) for own in priors]
    return _Corrected(log_error(variance) + min(errors), predictor, priors[np.argmin(errors)])


def _restart_error(predictor: Predictor, prior: StatePrior | None, data: EstimationData) -> float:
    """Return the log error of short free runs after short warm-ups, all over the record."""
    n_rows = _SHORT_WARM_UP * len(data.Y) // int(np.count_nonzero(data.scored))
    starts = np.unique(np.linspace(0, len(data.Y) - 1, _RESTARTS).astype(np.int64))
    stops = data.stops[np.searchsorted(data.starts, starts, "right") - 1]
    starts, stops = (own[stops - starts > n_rows] for own in (starts, stops))
    if not len(starts):
        return 0.0
    measured = data.measured().segments.measured
    warm_ups = Segments.between(data.table, starts, starts + n_rows, measured)
    if prior is None:
        run(predictor, warm_ups, states := predictor.blank_states(len(starts)))
    else:
        states = np.tile(prior.mean, (len(starts), 1))
        estimate(predictor, prior, warm_ups, states, np.empty((len(warm_ups.rows), 0)))
    runs = Segments.between(data.table, starts + n_rows, np.minimum(starts + 4 * n_rows, stops))
    criterion = Criterion(runs, data.Y[runs.rows], data.weight[runs.rows])
    return log_error(criterion.variance(run(predictor, runs, states)))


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
