"""The large networks that a table gets if a small one leaves something to learn."""

import numpy as np

from ..._jit import Floats, Ints
from ..._model.networks.perceptron import Perceptron
from ..adam import Schedule
from ..linear import Linear
from ..starts import start_perceptron, start_rules

# Rates and decays are those that did best over the public tables.
_LAYERS, _STEP_UNITS = (72, 32), 64  # so many of the first layer start as steps in one feature
_STEP_WIDTHS = 0.7  # a step's slope, for each step that its feature has
_RATE, _DEEP_RATE, _DECAY = 0.014, 0.007, 1e-5
_GIVEN_DECAY = 2.0  # over the rows
_RULES_PER_ROOT, _MOST_RULES, _MOST_WEIGHTS = 3.5, 160, 4000  # of the rows; more gain little
_SPACING = 0.4  # deviations, times the root of the feature count
_CONSTANT_RATE, _SLOPE_RATE, _CENTER_RATE, _SHARPNESS_RATE = 0.1, 0.012, 0.06, 0.025
_LINEAR_RATE, _RULE_DECAY = 0.005, 2e-3


def along_features(linear: Linear) -> Linear:
    """Return the same fit on the standardised features, in which steps and rules are aligned."""
    deviation = np.where(np.isinf(linear.scale), 0, linear.scale)
    slopes = linear.theta[:, 1:] @ linear.frame.mixing.T * deviation
    frame = linear.frame._replace(mixing=np.diag(1 / linear.scale))
    return linear._replace(
        frame=frame, theta=np.c_[linear.theta[:, 0], slopes], power=np.ones(len(deviation))
    )


def given_perceptron(net: Perceptron, n_rows: int) -> Schedule:
    """Return the schedule of a user's sizes, which decay more since nothing checks them."""
    schedule = _schedule(net._replace(theta=net.theta.copy()))
    schedule.decays[:] = _GIVEN_DECAY / n_rows
    net.blocks(schedule.decays).linear[:] = 0
    return schedule


def _schedule(net: Perceptron) -> Schedule:
    rates, decays = np.full(len(net.theta), _DEEP_RATE), np.full(len(net.theta), _DECAY)
    net.blocks(rates).hidden[0][:] = _RATE
    net.blocks(decays).hidden[0][:] = net.blocks(decays).linear[:] = 0
    return Schedule(net, rates, decays)


def large_perceptron(linear: Linear, X: Floats, rng: np.random.RandomState) -> Schedule:
    """Return two layers. The first cuts each feature at its quantiles, as trees would."""
    linear = along_features(linear)
    schedule = _schedule(start_perceptron(linear, _LAYERS, rng)[0])
    first, rates = (schedule.net.blocks(own).hidden[0] for own in (None, schedule.rates))
    n = _STEP_UNITS // X.shape[1]
    places = np.quantile(
        (X - linear.frame.center) / linear.scale, (np.arange(n) + 0.5) / max(n, 1), axis=0
    )
    for j, own in enumerate(places.T):
        units, slope = slice(j * n, (j + 1) * n), _STEP_WIDTHS * n
        first[:, units] = 0
        first[0, units], first[1 + j, units] = -slope * own, slope
        rates[[0, 1 + j], units] *= max(slope / 2, 1)
    return schedule


def count_rules(X: Floats, Y: Floats) -> int:
    """Return how many rules a table gets."""
    per_rule = Y.shape[1] * (X.shape[1] + 1) + X.shape[1]
    return int(min(_RULES_PER_ROOT * np.sqrt(len(X)), _MOST_RULES, _MOST_WEIGHTS // per_rule))


def large_rules(linear: Linear, X: Floats, rows: Ints) -> Schedule:
    """Return narrow rules, one on each of some rows."""
    linear = along_features(linear)
    spacing = np.full(X.shape[1], _SPACING * np.sqrt(X.shape[1]))
    net = start_rules(linear, linear.frame.mixing, X[rows], spacing)[0]
    rates, decays = np.zeros((2, len(net.theta)))
    own = net.blocks(rates)
    own.linear[:], own.weights[:, 0], own.weights[:, 1:] = _LINEAR_RATE, _CONSTANT_RATE, _SLOPE_RATE
    own.sharpness[:], own.centers[:] = _SHARPNESS_RATE / spacing, _CENTER_RATE
    net.blocks(decays).weights[:] = _RULE_DECAY
    return Schedule(net, rates, decays)
