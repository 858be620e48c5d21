"""A model's step as CasADi expressions, which serve for optimisation and for C."""

from functools import reduce
from typing import Any

import casadi as ca
import numpy as np

from ._model.model import Model
from ._model.networks.perceptron import Perceptron
from ._model.networks.rules import FLOOR, Rules
from ._model.networks.warped import Warped
from ._model.noise import Noise
from ._model.predictor import Predictor, noise_depths

Expression = Any  # a casadi.SX column


def step(model: Model, x: Expression, u: Expression, y: Expression | None) -> list[Expression]:
    """Return the next state and the predicted outputs, as `Model.step` does."""
    line, sizes = model.delay_line, [member.predictor.n_state for member in model.members]
    elements = _elements(x)
    recent = dict(zip(zip(line.signal, line.lag, strict=True), elements[sum(sizes) :], strict=True))
    recent |= {(s, 0): value for s, value in zip(model.schema.inputs, _elements(u), strict=True)}
    following, predictions = [], []
    for member, stop, size in zip(model.members, np.cumsum(sizes), sizes, strict=True):
        lagged = [recent.get(key) for key in zip(member.lags.signal, member.lags.lag, strict=True)]
        state, predicted = _member_step(member.predictor, elements[stop - size : stop], lagged, y)
        following += state
        predictions.append(predicted)
    following += [recent[s, lag - 1] for s, lag in zip(line.signal, line.lag, strict=True)]
    return [ca.vertcat(ca.SX(0, 1), *following), _median(predictions)]


def _member_step(
    predictor: Predictor, state: list, lagged: list, measured: Expression | None
) -> tuple[list, Expression]:
    wiring, disturbance, n_outputs = predictor.wiring, predictor.disturbance, predictor.n_outputs
    features: list = [*lagged, *[None] * predictor.n_hidden]
    for feature, slot in zip(wiring.features, wiring.slots, strict=True):
        features[feature] = state[slot]
    channels = _elements(_network(predictor.net, ca.vertcat(ca.SX(0, 1), *features)))

    channels[:n_outputs] = [_limited(predictor, o, channels[o]) for o in range(n_outputs)]
    n_residuals, n_errors = noise_depths(predictor)
    depths = [*np.diff(wiring.bounds), *[n_residuals] * n_outputs, *[n_errors] * n_outputs]
    registers = [state[stop - n : stop] for stop, n in zip(np.cumsum(depths), depths, strict=True)]
    fed, new_residuals, new_errors, predicted = list(channels), [], [], []
    for o in range(n_outputs):
        residuals, errors = registers[len(channels) + o :: n_outputs]
        prediction = channels[o] + _noise(predictor.noise, o, errors)
        for lag, weight in zip(disturbance.lags, disturbance.autoregressive[o], strict=True):
            prediction += weight * residuals[lag - 1]
        if errors:
            prediction += disturbance.moving_average[o] * errors[0]
        y = prediction = _limited(predictor, o, prediction)
        if measured is not None:
            y = ca.if_else(ca.fabs(measured[o]) < np.inf, measured[o], prediction)
        fed[o] = y if wiring.measured_lags else channels[o]
        new_residuals.append(y - channels[o])
        new_errors.append(y - prediction)
        predicted.append(prediction)
    pairs = zip([*fed, *new_residuals, *new_errors], registers, strict=True)
    return [value for new, old in pairs for value in [new, *old][:-1]], ca.vertcat(*predicted)


def _limited(predictor: Predictor, output: int, value: Expression) -> Expression:
    low, high = predictor.limits[output] if len(predictor.limits) else (-np.inf, np.inf)
    value = ca.fmax(value, low) if low > -np.inf else value
    return ca.fmin(value, high) if high < np.inf else value


def _network(net: Any, features: Expression) -> Expression:
    if isinstance(net, Warped):
        pairs = zip(_elements(features), *net.warp, strict=True)
        warped = (ca.asinh(gain * x + offset) if bent else x for x, bent, gain, offset in pairs)
        net, features = net.net, ca.vertcat(*warped)
    if type(net) not in _NETWORKS:
        raise TypeError(
            "Only this package's regressors can be exported, with nothing but linear scalers "
            "before them. to_control takes any model."
        )
    frame = net.frame
    coordinates = ca.mtimes(frame.mixing.T, features - frame.center)
    terms = ca.vertcat(1, coordinates[: net.n_linear, 0])
    carried = ca.mtimes(frame.carried_slopes, features - frame.center)
    return frame.y_center + frame.y_scale * _NETWORKS[type(net)](net, coordinates, terms) + carried


def _rules(net: Rules, coordinates: Expression, terms: Expression) -> Expression:
    blocks, strengths = net.blocks(), ca.SX.ones(net.n_rules)
    premises = _elements(coordinates)[net.n_linear :]
    for premise, centers, sharpness in zip(premises, blocks.centers, blocks.sharpness, strict=True):
        distance = ca.fabs((premise - centers) * sharpness)
        strengths *= ca.fmax(2 - distance, 0) ** 3 / 4 - ca.fmax(1 - distance, 0) ** 3
    shares = strengths / ca.fmax(ca.sum1(strengths), FLOOR)
    blend = [ca.dot(terms, ca.mtimes(weights, shares)) for weights in blocks.weights]
    return ca.mtimes(blocks.linear, terms) + ca.vertcat(*blend)


def _perceptron(net: Perceptron, coordinates: Expression, terms: Expression) -> Expression:
    blocks, a, activity = net.blocks(), net.amplitude, coordinates
    *slopes, output_slopes = np.split(net.slopes, np.cumsum(net.sizes[1:-1]))
    for layer, own in zip(blocks.hidden, slopes, strict=True):
        activity = 1 - a + a * ca.tanh(ca.mtimes(layer.T, ca.vertcat(1, activity)) * (a * own))
    outputs = ca.mtimes(blocks.linear, terms) + ca.mtimes(blocks.weights, activity)
    return 1 - a + a * ca.tanh(outputs * (a * output_slopes)) if net.squashed else outputs


_NETWORKS: dict[type, Any] = {Rules: _rules, Perceptron: _perceptron}


def _noise(noise: Noise, output: int, errors: list) -> Expression:
    if not noise.order:
        return 0

    def splines(error: Expression) -> Expression:
        inside = ca.fmin(ca.fmax(error / noise.reach[output], -1), 1)
        position = (inside + 1) * (noise.n_knots - 1) / 2 + noise.degree
        return _cardinal(noise.degree, position - np.arange(noise.n_knots + noise.degree - 1))

    basis = reduce(ca.kron, map(splines, errors[: noise.order]))
    return ca.dot(ca.SX(noise.theta[output]), basis - noise.origin)


def _cardinal(degree: int, t: Expression) -> Expression:
    """Return the B-spline on the knots 0 to degree + 1, by Cox-de Boor."""
    if degree == 1:
        return ca.fmax(1 - ca.fabs(t - 1), 0)
    rising, falling = _cardinal(degree - 1, t), _cardinal(degree - 1, t - 1)
    return (t * rising + (degree + 1 - t) * falling) / degree


def _median(values: list[Expression]) -> Expression:
    """Return the middle one of an odd number, by bubbling the larger half to the end."""
    values = list(values)
    for stop in range(len(values) - 1, len(values) // 2 - 1, -1):
        for i in range(stop):
            a, b = values[i : i + 2]
            values[i : i + 2] = ca.fmin(a, b), ca.fmax(a, b)
    return values[len(values) // 2]


def _elements(column: Expression) -> list:
    return [column[i] for i in range(column.numel())]
