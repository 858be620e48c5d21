"""Turning a guess at the hidden states into a linear model that a network can start from."""

from typing import NamedTuple

import numpy as np

from ..._jit import Floats
from ..._model.networks.frame import Frame
from ..._records.fill import moments
from ..._records.lags import Feedback
from ..linear import Linear
from ..objective import InitialStates
from ..one_step.samples import Samples
from ..regression import with_fixed_signs
from .data import EstimationData

_INITIAL_SPREAD = 2.0  # standard deviations: a run often starts from an unusual state
_LEAST_SCALE = 1e-4  # of an output's or a state's deviation, however exact the linear model


class Linearization(NamedTuple):
    """A linear model over lags and hidden states, the features it visits, and its first states."""

    linear: Linear
    samples: Samples
    steps: Samples  # from the features to the outputs and the next states
    initial: InitialStates


def linearization(
    data: EstimationData, feedback: Feedback, states: Floats, outputs: Floats, levels: Floats
) -> Linearization:
    """Return the linear model that goes through these states and outputs.

    Its states are white and have uncorrelated increments, which parts the slow from the fast.
    Each state's scale is that of its increments, so that training leaves slow states slow.
    `levels` are the measured outputs, also where the data has their increments.
    """
    inside = np.ones(len(states), dtype=bool)
    inside[data.stops - 1] = False
    states, increments = _slow_features(states, inside)
    X, targets = np.hstack([data.table, states]), np.hstack([outputs, np.roll(states, -1, axis=0)])
    known = moments(X)
    scale = np.where(known.deviation > 0, known.deviation, np.inf)
    Z = np.column_stack([np.ones(len(X)), (X - known.mean) / scale])
    Z[:, 1 + feedback.feature] = 0  # the states already hold what past outputs would add
    center, rows = targets.mean(axis=0), Z[inside]
    gram = rows.T @ rows + 1e-9 * len(rows) * np.eye(Z.shape[1])
    coefs = np.linalg.solve(gram, rows.T @ (targets - center)[inside])
    n_outputs = data.Y.shape[1]
    errors = data.Y - (center + Z @ coefs)[:, :n_outputs]
    error = np.sqrt(
        (data.weight * errors**2).sum(axis=0) / np.maximum(data.weight.sum(axis=0), 1e-300)
    )
    y_std = np.append(data.Y.std(axis=0), np.ones(len(increments)))
    y_std[y_std == 0] = 1
    y_scale = np.maximum(np.append(error, increments), _LEAST_SCALE * y_std)
    frame = Frame(known.mean, np.diag(1 / scale), center, y_scale)
    linear = Linear(frame, (coefs / y_scale).T, np.ones(len(scale)), scale, y_std, known)
    samples = Samples.of(X, data.Y, np.ones(len(X)))._replace(rows=data.rows)
    steps = Samples.of(X, targets, inside * 1.0)
    initial = _initial_states(data._replace(Y=levels), feedback, states)
    return Linearization(linear, samples, steps, initial)


def _slow_features(states: Floats, inside: np.ndarray) -> tuple[Floats, Floats]:
    """Return the states in their new basis, and the standard deviation of each one's increments."""
    states = states - states.mean(axis=0)
    power, axes = np.linalg.eigh(states.T @ states / len(states))
    states = states @ (axes / np.sqrt(np.maximum(power, 1e-14 * power[-1]) + 1e-300))
    increments = np.diff(states, axis=0)[inside[:-1]]
    power, axes = np.linalg.eigh(increments.T @ increments / len(increments))
    return with_fixed_signs(states @ axes), np.sqrt(np.maximum(power, 0))


def _initial_states(data: EstimationData, feedback: Feedback, states: Floats) -> InitialStates:
    """Return the plant's first states: any past outputs, taken as steady, then the hidden ones."""
    n_outputs, y_std = data.Y.shape[1], np.append(data.Y.std(axis=0), np.ones(states.shape[1]))
    y_std[y_std == 0] = 1
    depths = np.ones(len(y_std), dtype=np.int64)
    depths[:n_outputs] = [
        feedback.lag[feedback.output == o].max(initial=0) for o in range(n_outputs)
    ]
    mean = np.append(data.Y.mean(axis=0), np.zeros(states.shape[1])).repeat(depths)
    values = np.hstack([data.Y, states])[data.starts].repeat(depths, axis=1)
    spread = _INITIAL_SPREAD * y_std.repeat(depths)
    return InitialStates(mean + 0 * values, np.diag(spread), (values - mean) / spread)
