"""Checking that a loaded model's arrays fit together, since compiled code trusts their sizes."""

from typing import Any

import numpy as np

from ._base import NetworkRegressor
from ._embedding import Lagged
from ._estimation.starts import count_weights
from ._model.networks.rules import Rules
from ._narx import NARXRegressor
from ._sklearn import learnt


def check_consistent(estimator: Any) -> None:
    """Raise ValueError unless every size and index in a fitted estimator is in range."""
    if isinstance(estimator, NetworkRegressor) and learnt(estimator):
        _check_regressor(estimator)
    if isinstance(estimator, Lagged) and learnt(estimator):
        _check_lagged(estimator)


def _need(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"its {what} do not fit together")


def _shapes(what: str, *pairs: tuple[Any, tuple[int, ...]]) -> None:
    _need(all(array.shape == shape and array.dtype == np.float64 for array, shape in pairs), what)


def _within(values: Any, stop: float, what: str) -> None:
    _need(np.all((np.asarray(values) >= 0) & (np.asarray(values) < stop)), what)


def _check_regressor(model: Any) -> None:
    net, noise, frame = model._net_, model._noise_, model._net_.frame
    d, m, width = model.n_features_in_, len(frame.y_scale), frame.mixing.shape[1]
    _shapes(
        "scalings",
        (frame.center, (d,)),
        (frame.mixing, (d, width)),
        (frame.y_center, (m,)),
        (frame.y_scale, (m,)),
    )
    _within(net.n_linear, width + 1, "coordinates")
    if isinstance(net, Rules):
        _within(net.n_rules, np.inf, "rules")
        _shapes(
            "rules",
            (net.theta, ((m * (net.n_linear + 1) + width - net.n_linear) * (net.n_rules + 1),)),
        )
        for links, n_sources in zip(model._links_, (m, d), strict=True):
            _shapes("links", (links, (len(links), 5)))
            _within(links[:, 0], d, "links")
            _within(links[:, 1], n_sources, "links")
        _need(len(model._links_.targets) in (0, m), "links")
    else:
        sizes, learner = net.sizes, model._learner_
        _need(len(sizes) > 2 and sizes.min() > 0 and (sizes[0], sizes[-1]) == (width, m), "layers")
        weights, neurons = (count_weights(sizes, net.n_linear),), (int(sizes[1:].sum()),)
        _shapes(
            "layers", (net.theta, weights), (learner.rates, weights), (learner.first_rates, weights)
        )
        _shapes("slopes", (net.slopes, neurons), (learner.min_slopes, neurons))
        optional = (
            (learner.trend, weights),
            (learner.slope_rates, neurons),
            (learner.running, (1 + d + m,)),
        )
        _shapes("learning rates", *(pair for pair in optional if pair[0].shape != (0,)))
        _need(not len(learner.running) or width == d, "scalings")
    _need(0 <= noise.order <= 64 and noise.degree > 0 and noise.n_knots > 1, "noise settings")
    size = (noise.n_knots + noise.degree - 1) ** noise.order if noise.order else 0
    _shapes("noise weights", (noise.reach, (m,)), (noise.theta, (m, size)), (noise.origin, (size,)))


def _check_lagged(model: Any) -> None:
    layout, n = model._layout_, len(model._layout_.columns)
    lags, outputs = layout.lags, layout.outputs
    _need(lags.signal.shape == lags.lag.shape == (len(lags.lag),), "lags")
    _need(all(array.dtype == np.int64 for array in (*lags, outputs, layout.columns)), "lags")
    _within(lags.lag, 2**31, "lags")
    _within(np.append(lags.signal, outputs), n, "signals")
    _within(layout.columns, layout.n_columns, "columns")
    _need(len(set(outputs)) == len(outputs) and np.all(lags.feedback(outputs)[:, 2] > 0), "outputs")
    _need(len(set(layout.columns)) == n, "columns")
    _shapes(
        "history and lags",
        (layout.history, (len(layout.history), n)),
        (model._moments_.mean, lags.lag.shape),
    )
    if isinstance(model, NARXRegressor):
        inner = model.estimator_
        _need(
            isinstance(inner, NetworkRegressor) and inner.n_features_in_ == len(lags.lag),
            "lags and network",
        )
        _need(
            layout.units is None or len(inner._noise_.reach) == len(outputs), "outputs and network"
        )
