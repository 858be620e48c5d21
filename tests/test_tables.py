"""The bare regressors on plain tables: wide, heavy-tailed and rich ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import rmse
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfuzzyrec import AdaptiveSlopeMLPRegressor, SVRNeuroFuzzyRegressor, load, save
from skfuzzyrec.control import jacobian
from skfuzzyrec.inspection import extract_rules, rule_coverage


def reloaded(model, tmp_path):
    save(model, tmp_path / "model.skfr")
    return load(tmp_path / "model.skfr")


def test_the_features_that_matter_are_found(regressor, tmp_path):
    X, y = make_friedman1(2000, n_features=120, noise=1, random_state=0)
    assert regressor.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9
    assert np.abs(jacobian(regressor, X[:50])[:, 0, 5:]).mean() < 0.1
    assert_array_equal(reloaded(regressor, tmp_path).predict(X), regressor.predict(X))


def test_screening_keeps_a_pure_product_and_many_weak_slopes(regressor):
    X = np.random.default_rng(0).normal(size=(3000, 60))
    y = X[:, 0] * X[:, 1] + 0.08 * X[:, 2:].sum(axis=1)
    assert regressor.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.95


def log_normal(n, seed):
    rng = np.random.default_rng(seed)
    X = np.exp(2 * rng.normal(size=(n, 2)))
    y = np.log(X[:, 0]) + np.sin(np.log(X[:, 1])) + 0.2 * rng.normal(size=n)
    return pd.DataFrame(X, columns=["a", "b"]), y


@pytest.mark.parametrize("scaled", [False, True])
def test_heavy_tails_are_warped_and_the_tools_see_through_that(regressor, scaled, tmp_path):
    model = make_pipeline(*[StandardScaler()] * scaled, regressor).fit(*log_normal(1000, 0))
    X, y = log_normal(1000, 1)
    assert model.score(X, y) > 0.97
    assert_array_equal(reloaded(model, tmp_path).predict(X), model.predict(X))
    rows = X[:20]
    slopes = (model.predict(rows * [1 + 1e-5, 1]) - model.predict(rows)) / (1e-5 * rows.a)
    assert_allclose(jacobian(model, rows)[:, 0, 0], slopes, rtol=1e-3)
    if isinstance(regressor, SVRNeuroFuzzyRegressor):
        assert extract_rules(model, X).features[0].startswith("asinh(")
        assert np.median(rule_coverage(model, X)) > 0.5


def test_a_straight_line_in_a_heavy_tailed_feature_stays_straight(regressor):
    X = log_normal(1000, 0)[0]
    y = 3 * X.a + np.random.default_rng(0).normal(size=1000)
    assert rmse(regressor.fit(X, y).predict(3 * X), 9 * X.a) < 0.5


def test_no_prediction_is_far_outside_while_the_features_are_inside(regressor):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (300, 1)) + rng.normal(0, 0.01, (300, 2))
    y = np.exp(50 * (X[:, 0] - X[:, 1])) + rng.normal(0, 0.01, 300)
    corners = np.array([[0.1, 0.9], [0.9, 0.1]])
    assert np.abs(regressor.fit(X, y).predict_plant(corners)).min() > 2 * y.max()
    assert (
        regressor.predict(corners).min() > -1 and regressor.predict(corners).max() < 1.5 * y.max()
    )
    assert_array_equal(regressor.predict(9 * corners), regressor.predict_plant(9 * corners))


def test_capacity_follows_the_data(regressor, tmp_path):
    rng = np.random.default_rng(0)
    X, e = rng.uniform(-1, 1, (7000, 3)), rng.normal(0, 0.1, 7000)
    y = np.sin(9 * X[:, 0]) * np.sin(7 * X[:, 1]) + np.floor(4 * X[:, 2]) / 4 + e
    smooth = clone(regressor).fit(X[:5000], (X**2).sum(axis=1)[:5000] + e[:5000])
    peer = HistGradientBoostingRegressor().fit(X[:5000], y[:5000])
    error = rmse(regressor.fit(X[:5000], y[:5000]).predict(X[5000:]), y[5000:])
    assert error < min(rmse(peer.predict(X[5000:]), y[5000:]), 0.2)
    assert len(regressor._net_.theta) > 4 * len(smooth._net_.theta)
    assert_array_equal(reloaded(regressor, tmp_path).predict(X), regressor.predict(X))


def test_twin_rows_of_pure_noise_do_not_earn_a_large_network_that_overfits(regressor):
    rng = np.random.default_rng(0)
    X, fresh = rng.normal(size=(2, 3000, 4))
    y = X[:, 0] + rng.normal(size=3000)
    X[:300], y[:300] = X[300:600], y[300:600]
    assert rmse(regressor.fit(X, y).predict(fresh), fresh[:, 0]) < 0.2


def test_a_perceptron_too_large_for_newton_is_trained_well():
    X, y = make_friedman1(4000, noise=1, random_state=0)
    errors = [
        rmse(
            AdaptiveSlopeMLPRegressor((60, 40), newton=own, random_state=0)
            .fit(X[:3000], y[:3000])
            .predict(X[3000:]),
            y[3000:],
        )
        for own in ("auto", False)
    ]
    assert errors[0] < min(errors[1], 1.25)
