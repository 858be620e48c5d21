"""Copies of the output, and the static plants that look like them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plants import narx, tank
from sklearn.linear_model import LinearRegression

from skfuzzyrec import NARXRegressor
from skfuzzyrec._records.leaks import is_lagged_copy

COPIES = {
    "itself": lambda y: y,
    "a multiple": lambda y: 100 * y,
    "negated": lambda y: -y,
    "with an offset": lambda y: 1.8 * y + 32,
    "rounded": lambda y: (1.8 * y + 32).round(2),
    "coarsely rounded": lambda y: (-3.28 * y).round(),
    "single precision": lambda y: (y + 273.15).astype("float32"),
    "with gaps": lambda y: (100 * y).round().mask(y.index < 20),
    "with a fill value": lambda y: (100 * y).mask(y.index == 50, -9999),
}


def fit(X, delay, **options):
    model = narx(LinearRegression(), output_lags=1, input_lags=1, delay=delay, horizon=1)
    return model.set_params(**options).fit(X, X.iloc[:, 1])


def with_gauge(copy):
    return tank().assign(gauge=lambda X: copy(X.level))


@pytest.mark.parametrize("delay", [1, "auto"])
@pytest.mark.parametrize("copy", [*COPIES.values(), np.log], ids=[*COPIES, "logarithm"])
def test_a_copy_is_no_input(copy, delay):
    X = with_gauge(copy)
    lags = fit(X, delay).input_lags_
    assert lags["pump"] and not lags["gauge"]
    assert not fit(X[["gauge", "level"]], delay).input_lags_["gauge"]


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_at_lag_zero_is_refused(name):
    for options in {"delay": 0}, {"delay": 1, "input_lags": [0, 2]}:
        with pytest.raises(ValueError, match="'gauge'.*leak"):
            fit(with_gauge(COPIES[name]), **options)


def test_the_output_may_be_the_rounded_one():
    X = with_gauge(lambda y: (100 * y).round()).round({"level": 1})
    assert not fit(X, 1).input_lags_["gauge"]


def static(u, gain=2.0, offset=0.0):
    return pd.DataFrame({"u": u, "y": gain * u + offset})


NOISE = np.random.default_rng(0).normal(size=400)
STEPS = NOISE[:40].repeat(10)


@pytest.mark.parametrize("u", [NOISE, STEPS, np.sign(STEPS)], ids=["noise", "steps", "binary"])
@pytest.mark.parametrize("delay", [0, "auto"])
@pytest.mark.parametrize("offset", [0, 5])
def test_a_static_gain_fits(u, delay, offset):
    model = fit(static(u, offset=offset).assign(still=1.0), delay)
    assert model.input_lags_["u"] == [0]
    assert_allclose(model.estimator_.coef_[:2], [0, 2], atol=1e-9)


def test_a_static_gain_of_a_smooth_input_has_to_be_asked_for():
    X = static(np.sin(np.arange(400) / 9))
    assert fit(X, 0).input_lags_ == {"u": [0]}
    assert fit(X, "auto").input_lags_ == {"u": []}
    assert fit(X.assign(other=NOISE), 0, input_lags={"u": 1}).input_lags_ == {"u": [0]}


def test_a_static_curve_fits():
    X = pd.DataFrame({"u": NOISE, "y": np.tanh(NOISE), "other": STEPS})
    assert fit(X, 0).input_lags_["u"] == [0]


@pytest.mark.parametrize(
    "X",
    [
        static(np.round(STEPS)).assign(y=lambda X: X.y + 0.01 * NOISE, other=STEPS[::-1]),
        static(NOISE).assign(y=lambda X: X.y + 0.01 * NOISE[::-1], other=STEPS),
        pd.DataFrame({"u": np.arange(400.0), "y": np.sqrt(np.arange(400))}),
        static(np.arange(400.0), offset=3),
        pd.DataFrame({"u": [1, 3, 2, 5, 4, 6], "y": [1, 4, 2, 9, 5, 11]}),
        tank().assign(pump=lambda X: 1.0 * (X.level < 1.5)),
        tank().assign(level=lambda X: X.level.round()),
    ],
    ids=[
        "quick steps",
        "quick noise",
        "two trends",
        "two ramps",
        "few rows",
        "a relay",
        "a coarse output",
    ],
)
def test_a_real_input_is_no_copy(X):
    assert fit(X, 1).input_lags_[X.columns[0]] == [1]


@pytest.mark.parametrize("lag", [1, 3, 24])
@pytest.mark.parametrize("units", [lambda y: y, lambda y: (1.8 * y + 32).round(2)])
def test_the_outputs_own_past_is_no_input(lag, units):
    X = tank(noise=0.05)
    plant = NARXRegressor(n_candidates=1).fit(X.assign(old=units(X.level).shift(lag)), X.level)
    assert plant.input_lags_["old"] == [] and plant.input_lags_["pump"]


def test_a_periodic_input_to_a_pure_delay_is_not_the_outputs_past():
    u = np.tile(np.random.default_rng(0).normal(size=10), 30)
    assert not is_lagged_copy(u, np.roll(u, 7))
