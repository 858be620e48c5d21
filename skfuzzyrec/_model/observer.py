"""Estimating the state at the start of a run, by an extended Kalman filter.

The sensitivity model carries a square root of the state's covariance forward, and
Potter's update takes in each measurement.
"""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, compiled, inlined
from .._records.fill import moments
from .networks.frame import add_scaled, dot
from .predictor import Predictor
from .recursion import Scratch, Segments
from .sensitivity import Tangents, restart, step_with_tangents

_SETTLING = 8  # measurements, after which the underweighting has halved, and then falls fast
_MOST_DIRECTIONS = 64  # a warm-up cannot pin down more, and a seasonal register has hundreds


class StatePrior(NamedTuple):
    """What training showed of the state, and of the noise that it is seen through."""

    mean: Floats  # (n_state,)
    directions: Floats  # (n_state, n_directions): a square root of the covariance
    variance: Floats  # (n_outputs,): of the one-step error
    # The share of a prediction's own variance that counts as noise too. It slows the filter, but
    # keeps precise early measurements from locking in the error of linearising far from the truth.
    underweighting: float = 1.0

    @classmethod
    def of(cls, states: Floats, variance: Floats) -> StatePrior:
        """Return the prior of the states that a record went through."""
        mean, covariance = moments(states)
        scale = np.sqrt(covariance.diagonal()) + 1e-300
        power, axes = np.linalg.eigh(covariance / scale / scale[:, None])
        root = scale[:, None] * axes * np.sqrt(np.maximum(power, 0))
        return cls(mean, np.ascontiguousarray(root[:, -_MOST_DIRECTIONS:]), variance + 1e-300)


class Workspace(NamedTuple):
    """The filter's settings, and the space that it works in."""

    variance: Floats
    underweighting: float
    tangents: Tangents
    slopes: Floats
    errors: Floats

    @classmethod
    def of(cls, predictor: Predictor, prior: StatePrior) -> Workspace:
        """Return that of a predictor."""
        tangents, n = Tangents.of(predictor, prior.directions, None), predictor.n_outputs
        slopes = np.empty((n, tangents.size))
        return cls(prior.variance, prior.underweighting, tangents, slopes, np.empty(n))


@inlined
def _update(
    tangents: Tangents, state: Floats, slopes: Floats, errors: Floats, o: int, noise: float
) -> None:
    """Take in one output's error, and correct the later outputs' errors and slopes to match."""
    n, own = tangents.size, slopes[o]
    doubt = dot(own, 0, own, 0, n)
    gain = 1.0 / (doubt + noise)
    shrinkage = gain / (1.0 + np.sqrt(gain * noise))
    for i in range(len(state) + len(errors) - o - 1):
        later = o + 1 + i - len(state)
        row = tangents.rows[tangents.places[i]] if i < len(state) else slopes[later]
        covariance = dot(row, 0, own, 0, n)
        if i < len(state):
            state[i] += covariance * gain * errors[o]
        else:
            errors[later] -= covariance * gain * errors[o]
        add_scaled(row, 0, -shrinkage * covariance, own, 0, n)


@compiled
def filter_steps(
    predictor: Predictor,
    segments: Segments,
    states: Floats,
    work: Scratch,
    space: Workspace,
    predicted: Floats,
    visited: Floats,
) -> None:
    """Do `estimate` in space that the caller provides."""
    variance, underweighting, tangents, slopes, errors = space
    n_seen = 0
    for step in range(len(segments.rows)):
        row, segment = segments.rows[step], segments.segment[step]
        state = states[segment]
        if step == 0 or segment != segments.segment[step - 1]:
            restart(tangents)
            n_seen = 0
        for i in range(visited.shape[1]):
            visited[step, i] = state[i]
        step_with_tangents(predictor, segments, row, state, work, tangents, predicted[step], slopes)
        for o in range(len(errors)):
            errors[o] = segments.measured[row, o] - predicted[step, o]
        for o in range(len(errors)):
            if np.isfinite(errors[o]):
                share = underweighting / (1.0 + (n_seen / _SETTLING) ** 2)
                doubt = dot(slopes[o], 0, slopes[o], 0, tangents.size)
                _update(tangents, state, slopes, errors, o, variance[o] + share * doubt)
                n_seen += 1


def estimate(
    predictor: Predictor, prior: StatePrior, segments: Segments, states: Floats, visited: Floats
) -> Floats:
    """Do `run` from states that are as uncertain as the prior, and correct them on the way."""
    predicted, work = np.empty((len(segments.rows), predictor.n_outputs)), Scratch.of(predictor)
    filter_steps(
        predictor, segments, states, work, Workspace.of(predictor, prior), predicted, visited
    )
    return predicted
