"""The noise model on a bare lag table, under scikit-learn's tools."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import rmse
from scipy.signal import lfilter
from sklearn.inspection import partial_dependence, permutation_importance

from skfuzzyrec import SVRNeuroFuzzyRegressor, load, save

TABLES = {
    "two lags": ["y1", "y2", "u1", "u2", "junk1", "junk2"],
    "one lag of each input": ["y1", "y2", "u1", "junk1"],
}


def table(columns, seed, n=1500, noise=0.3, colour=0.8, hold=1, gain=1.0):
    """y(k) = 0.9 y(k-1) - 0.3 y(k-2) + u(k-1) + moving-average noise."""
    rng = np.random.default_rng(seed)
    u, junk, e = rng.normal(size=(3, n))
    u = u.repeat(hold)[:n]
    y = lfilter([1], [1, -0.9, 0.3], lfilter([0, gain], 1, u) + lfilter([1, colour], 1, noise * e))
    signals = {"y": y, "u": u, "junk": junk}
    return np.column_stack([np.roll(signals[c[:-1]], int(c[-1])) for c in columns])[2:], y[2:]


@pytest.fixture(scope="module", params=TABLES)
def case(request):
    columns = TABLES[request.param]
    model = SVRNeuroFuzzyRegressor().fit(*table(columns, 0))
    assert model.noise_order_
    return columns, model, SVRNeuroFuzzyRegressor(noise_order=0).fit(*table(columns, 0))


def test_rows_alone_are_predicted_as_without_a_noise_model(case):
    columns, model, plain = case
    X, y = table(columns, 1)
    shuffled = np.random.default_rng(0).permutation(X)
    for rows in shuffled, X[::-1], X[::2], X[:1]:
        assert_allclose(model.predict(rows), plain.predict(rows), atol=1e-9)
    assert rmse(model.predict(X), y) < 0.31 < rmse(plain.predict(X), y)
    assert rmse(plain.predict(X), y) < rmse(model.predict_plant(X), y)


def importances(model, X, y):
    scoring = "neg_root_mean_squared_error"
    return permutation_importance(model, X, y, scoring=scoring, random_state=0).importances_mean


def test_a_column_that_hardly_matters_has_no_importance(case):
    columns, model, _ = case
    idle = [c.startswith("junk") or c == "u2" for c in columns]
    assert_allclose(importances(model, *table(columns, 1))[idle], 0, atol=0.003)


def test_a_permuted_column_is_not_corrected_for(case):
    columns, model, plain = case
    X, y = table(columns, 1)
    X[:, 2] = np.random.default_rng(0).permutation(X[:, 2])
    assert rmse(model.predict(X), y) < 1.02 * rmse(plain.predict(X), y)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(("colour", "hold", "gain"), [(0.8, 1, 1), (-0.6, 1, 1), (0.8, 20, 1)])
def test_partial_dependence_has_the_plants_slope(name, colour, hold, gain):
    X, y = table(TABLES[name], 0, colour=colour, hold=hold, gain=gain)
    model = SVRNeuroFuzzyRegressor().fit(X, y)
    plain = SVRNeuroFuzzyRegressor(noise_order=0).fit(X, y)
    slopes = []
    for own in model, plain:
        curve = partial_dependence(own, X, [2], grid_resolution=5)
        slopes.append(np.polyfit(curve.grid_values[0], curve.average[0], 1)[0])
    assert model.noise_order_
    assert slopes[0] == pytest.approx(gain if hold == 1 else slopes[1], abs=0.04)


def test_a_broken_link_gives_away_a_weak_column_that_is_held_constant():
    X, y = table(TABLES["two lags"], 0, gain=0.15)
    curve = partial_dependence(SVRNeuroFuzzyRegressor().fit(X, y), X, [2], grid_resolution=5)
    assert np.polyfit(curve.grid_values[0], curve.average[0], 1)[0] == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize("options", [{"noise": 0.9}, {"hold": 1500}], ids=["noisier", "held input"])
def test_a_real_record_keeps_the_noise_term(case, options):
    columns, model, _ = case
    X, y = table(columns, 1, **options)
    assert rmse(model.predict(X), y) < 1.04 * options.get("noise", 0.3)


def test_a_held_junk_column_does_not_vouch_for_shuffled_rows():
    columns = TABLES["two lags"]
    model = SVRNeuroFuzzyRegressor().fit(*table(columns, 0))
    X = table(columns, 1)[0]
    X[:, 2:] = 0.5
    assert not model._links_.follows(X[::-1].copy(), None, np.zeros(6, dtype=bool)).any()


def test_no_prediction_reads_a_later_row(case):
    columns, model, _ = case
    X = table(columns, 1)[0]
    X[300:, 2] = np.random.default_rng(0).permutation(X[300:, 2])
    for stop in 5, 290, 305, 320:
        assert_array_equal(model.predict(X[:stop]), model.predict(X)[:stop])


def test_the_row_alone_network_is_saved_and_checked(case, tmp_path):
    columns, model, _ = case
    X, path = table(columns, 1)[0][::-1], tmp_path / "model.skfr"
    save(model, path)
    loaded = load(path)
    assert_array_equal(loaded.predict(X), model.predict(X))
    loaded._influential_ = loaded._influential_[1:]
    with pytest.raises(ValueError, match="would not load again.*do not fit"):
        save(loaded, path)
    assert_array_equal(load(path).predict(X), model.predict(X))
