"""The sections that hold a network, its noise network and its online learning state."""

from typing import Any

import numpy as np

from .._estimation.one_step.online import Learner
from .._model.networks.frame import Frame
from .._model.networks.perceptron import Perceptron
from .._model.networks.rules import Rules
from .._model.noise import MAX_WEIGHTS, Noise, blank_noise, silence
from .._records.fill import Moments
from .values import Section, need


def write_network(net: Any) -> Section:
    """Return the section of either kind of network."""
    if type(net) not in _WRITERS:
        raise TypeError(
            "save cannot hold a NARXRegressor whose network stands behind steps other than "
            "linear scalers. Use joblib or pickle for it."
        )
    return _WRITERS[type(net)](net, _write_frame(net))


def read_network(section: Section, n_features: int | None) -> Any:
    """Return the network of a section."""
    center = section.floats("input_offset", n_features)
    y_center = section.floats("output_offset", None)
    mixing = section.floats("input_projection", len(center), None)
    frame = Frame(center, mixing, y_center, section.floats("output_scale", len(y_center)))
    if section.get("carry") is not None:
        frame = frame._replace(carry=section.floats("carry", len(center), len(y_center)))
    n_linear = section.floats("linear", len(y_center), None).shape[1] - 1
    need(0 <= n_linear <= mixing.shape[1], "linear path")
    return _READERS[section["kind"]](section, frame, n_linear)


def _write_frame(net: Any) -> Section:
    return Section(
        input_offset=net.frame.center,
        input_projection=net.frame.mixing,
        output_offset=net.frame.y_center,
        output_scale=net.frame.y_scale,
        carry=net.frame.carry if len(net.frame.carry) else None,
        linear=net.blocks().linear,
    )


def _write_rules(net: Rules, common: Section) -> Section:
    blocks = net.blocks()
    return Section(
        common,
        kind="rules",
        consequents=blocks.weights,
        inverse_spacings=blocks.sharpness,
        centers=blocks.centers,
    )


def _read_rules(section: Section, frame: Frame, n_linear: int) -> Rules:
    n_premises = frame.mixing.shape[1] - n_linear
    centers = section.floats("centers", n_premises, None)
    consequents = section.floats("consequents", len(frame.y_scale), n_linear + 1, centers.shape[1])
    parts = section["linear"], consequents, section.floats("inverse_spacings", n_premises), centers
    return Rules(frame, np.concatenate(parts, axis=None), n_linear, centers.shape[1])


def _write_perceptron(net: Perceptron, common: Section) -> Section:
    return Section(
        common,
        kind="perceptron",
        output_weights=net.blocks().weights,
        layers=net.blocks().hidden,
        slopes=net.slopes,
        activation="tanh" if net.amplitude == 1 else "logistic",
        nonlinear_output=net.squashed,
    )


def _read_perceptron(section: Section, frame: Frame, n_linear: int) -> Perceptron:
    sizes, layers = [frame.mixing.shape[1]], section["layers"]
    for layer in layers:
        sizes.append(Section(layers=layer).floats("layers", sizes[-1] + 1, None).shape[1])
    weights = section.floats("output_weights", len(frame.y_scale), sizes[-1])
    sizes.append(len(weights))
    need(len(layers) and min(sizes), "layers")
    return Perceptron(
        frame,
        np.concatenate([section["linear"], weights, *layers], axis=None),
        n_linear,
        np.array(sizes),
        section.floats("slopes", sum(sizes[1:])),
        {"tanh": 1.0, "logistic": 0.5}[section["activation"]],
        bool(section["nonlinear_output"]),
    )


_WRITERS: dict[type, Any] = {Rules: _write_rules, Perceptron: _write_perceptron}
_READERS: dict[str, Any] = {"rules": _read_rules, "perceptron": _read_perceptron}


def write_noise(noise: Noise) -> Section | None:
    """Return the section of a noise network; None if it adds nothing."""
    if not noise.order:
        return None
    return Section(
        order=noise.order,
        degree=noise.degree,
        n_knots=noise.n_knots,
        outer_knot=noise.reach,
        weights=noise.theta,
    )


def read_noise(section: Section | None, n_outputs: int) -> Noise:
    """Return the noise network of a section."""
    if section is None:
        return silence(n_outputs)
    order = section.count("order", 1, 64)
    degree = section.count("degree", 1)
    n_knots = section.count("n_knots", 2)
    size = (n_knots + degree - 1) ** order
    need(size <= MAX_WEIGHTS, "noise network")
    noise = blank_noise(order, degree, n_knots, section.floats("outer_knot", n_outputs))
    return noise._replace(theta=section.floats("weights", n_outputs, size))


def write_moments(moments: Moments) -> Section:
    """Return the features' mean and covariance."""
    return Section(feature_mean=moments.mean, feature_covariance=moments.covariance)


def read_moments(section: Section, n: int) -> Moments:
    """Return the moments of n features."""
    return Moments(section.floats("feature_mean", n), section.floats("feature_covariance", n, n))


def write_learner(learner: Learner) -> Section:
    """Return the section of a perceptron's online learning state."""
    return Section(
        initial_rates=learner.first_rates,
        rates=learner.rates,
        gradient_trend=learner.trend,
        slope_rates=learner.slope_rates,
        least_slopes=learner.min_slopes,
        running_sums=learner.running,
    )


def read_learner(section: Section, net: Perceptron) -> Learner:
    """Return a perceptron's online learning state."""

    def optional(name: str, n: int) -> Any:
        return section.floats(name, n if len(section[name]) else 0)

    n_weights = len(net.theta)
    n_neurons = len(net.slopes)
    n_features, n_coords = net.frame.mixing.shape
    running = optional("running_sums", 1 + n_features + len(net.frame.y_scale))
    need(not len(running) or n_coords == n_features, "running_sums")
    return Learner(
        first_rates=section.floats("initial_rates", n_weights),
        rates=section.floats("rates", n_weights),
        trend=optional("gradient_trend", n_weights),
        slope_rates=optional("slope_rates", n_neurons),
        min_slopes=section.floats("least_slopes", n_neurons),
        running=running,
    )
