"""Any model as a few rules whose conclusions are process models."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from plants import delayed, lagging, narx, rmse, two_tanks
from scipy import signal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from skfuzzyrec import (
    AdaptiveSlopeMLPRegressor,
    NARXEmbedding,
    NARXRegressor,
    SVRNeuroFuzzyRegressor,
    load,
    save,
)
from skfuzzyrec._process_model import simplest
from skfuzzyrec.inspection import ProcessModel, RuleBase, extract_rules

TIMES = np.arange(400.0)


def moves(seed, n=60):
    return np.random.default_rng(seed).uniform(-1, 1, n).repeat(20)


@given(T=st.floats(2, 30), damping=st.sampled_from([0.1, 0.5, 1, 3]), lead=st.integers(-20, 20))
def test_a_step_response_against_scipy(T, damping, lead):
    expected = signal.step(([3 * lead, 3][not lead :], [T**2, 2 * damping * T, 1]), T=TIMES)[1]
    assert_allclose(ProcessModel(3, T, 5, damping, lead).step(TIMES + 5), expected, atol=1e-6)


@pytest.mark.parametrize(
    "truth",
    [
        ProcessModel(2, 12, 7),
        ProcessModel(2, 6, 0, direct=0.3),
        ProcessModel(-1, 15, 3.5, 1.3),
        ProcessModel(5, 3, 20, 0.15),
        ProcessModel(1, 12, 2, 1.1, -15),
    ],
    ids=["lag", "direct", "two lags", "resonance", "inverse response"],
)
def test_the_simplest_form_is_found(truth):
    found = simplest(truth.step(TIMES), truth.gain, 0)
    assert (found.damping is None, not found.lead) == (truth.damping is None, not truth.lead)
    assert_allclose(found.time_constants, truth.time_constants, rtol=0.05)
    assert found.dead_time == pytest.approx(truth.dead_time, abs=0.3)
    assert_allclose([found.lead, found.direct], [truth.lead, truth.direct], rtol=0.05)


def test_the_overshoot_is_the_textbooks():
    expected = np.exp(-np.pi * 0.3 / np.sqrt(1 - 0.3**2))
    assert ProcessModel(-2, 4, 1, 0.3).overshoot == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        narx(LinearRegression(), input_lags=5),
        make_pipeline(
            StandardScaler().set_output(transform="pandas"),
            NARXEmbedding(input_lags=5),
            SVRNeuroFuzzyRegressor(),
        ),
    ],
    ids=["dynamic", "pipeline"],
)
def test_a_linear_model_is_one_rule_in_the_records_units(model):
    a, b = 100 + 10 * moves(0), moves(1)
    y = 50 + 0.2 * lagging(delayed(a - 100, 3), 5) - 3 * lagging(delayed(b, 1), 12)
    X = pd.DataFrame({"a": a, "b": b, "y": y}, pd.date_range("2026", periods=len(y), freq="10s"))
    rules = extract_rules(model.fit(X[30:], X.y[30:]))
    table = rules.to_frame()
    assert_allclose(table[["gain", "time_constant"]], [[0.2, 50], [-3, 120]], rtol=0.01)
    assert_allclose(table.dead_time, [20, 0], atol=0.5)
    assert "gain 0.2 y per a, time constant 50 s, dead time 20 s" in str(rules)
    assert_allclose(rules.simulate(X[["a", "b"]])[100:], X.y[100:], atol=0.01)


def test_the_default_model_has_few_rules_with_the_plants_gains(regressor):
    X = two_tanks()[0]
    plant = NARXRegressor(regressor, n_candidates=6).fit(X, X.level)
    rules = extract_rules(plant)
    assert 1 < len(rules.rules) <= 7 and "state" not in str(rules)
    for rule in rules.rules:
        assert rule.responses["pump"].gain == pytest.approx(2 * rule.center["pump"], rel=0.15)
        assert rule.level == pytest.approx(rule.center["pump"] ** 2, abs=0.1 * X.level.std())
    distance = rmse(rules.simulate(X), plant.simulate(X[["pump"]])) / X.level.std()
    assert rules.distances["level"] == pytest.approx(distance, rel=0.02) and distance < 0.1


@pytest.mark.parametrize("bends_first", [True, False], ids=["valve", "sensor"])
def test_the_rules_are_blended_where_the_plant_bends(bends_first):
    u = moves(0)
    lagged = lagging(delayed(np.exp(1.5 * u) if bends_first else u, 1), 10)
    X = pd.DataFrame({"u": u, "y": lagged if bends_first else np.exp(1.5 * lagged)})
    X["y"] += np.random.default_rng(1).normal(0, 0.005, len(X))
    plant = NARXRegressor(AdaptiveSlopeMLPRegressor(), n_states=1, n_candidates=4, random_state=0)
    assert extract_rules(plant.fit(X, X.y)).distances["y"] < 0.05


def test_each_output_has_its_own_rules():
    u = moves(0)
    X = pd.DataFrame({"u": u, "p": lagging(delayed(u, 1), 3), "q": lagging(delayed(u**2, 1), 6)})
    exact = make_pipeline(PolynomialFeatures(), LinearRegression())
    rules = extract_rules(narx(exact, output_lags=1, input_lags=1).fit(X, X[["p", "q"]]))
    counts = rules.to_frame().groupby("output").size()
    assert counts.p == 1 < counts.q <= 7
    assert rmse(rules.simulate(X)[50:], X[["p", "q"]][50:]) < 0.02


def test_an_integrator_starts_each_run_at_its_first_output():
    u = moves(0, 20)
    X = pd.DataFrame({"u": u, "y": np.cumsum(0.3 * delayed(u, 1) - 0.01), "run": 0})
    rules = extract_rules(narx(output_lags=1, input_lags=1, group="run").fit(X, X.y))
    assert "gain 0.3 y per u per sample" in str(rules)
    both = pd.concat([X, X.assign(y=X.y + 40, run=1)])
    assert_allclose(rules.simulate(both), both.y, atol=0.01 * X.y.std())


def test_a_model_that_diverges_says_so():
    u = np.random.default_rng(0).normal(size=2000)
    y = np.zeros(len(u))
    for k in range(1, len(u)):
        u[k - 1] -= y[k - 1]
        y[k] = 1.6 * y[k - 1] + u[k - 1]
    rules = extract_rules(narx(output_lags=1, input_lags=1).fit(np.c_[u, y], y))
    assert "is unstable" in str(rules) and "diverges" in str(rules)


def test_a_saved_model_gives_the_same_rules(tmp_path):
    X = two_tanks()[0]
    plant = narx(AdaptiveSlopeMLPRegressor(random_state=0)).fit(X, X.level)
    save(plant, tmp_path / "plant.skfr")
    before, after = (extract_rules(own) for own in (plant, load(tmp_path / "plant.skfr")))
    assert_array_equal(before.simulate(X), after.simulate(X))


def test_a_file_without_training_rows_needs_a_record():
    folder = Path(__file__).parent / "fixtures"
    X = pd.read_csv(folder / "version2.csv")[["u", "y"]]
    assert isinstance(extract_rules(load(folder / "version2_rules.skfr")), RuleBase)
    plant = load(folder / "version2_mlp.skfr")
    with pytest.raises(ValueError, match="Pass a record"):
        extract_rules(plant)
    assert extract_rules(plant, X).distances["y"] < 0.2


@pytest.mark.parametrize("lag", [1.5, 2.5, 4])
def test_a_slight_inverse_response_is_not_taken_for_a_dead_time(lag):
    response = ProcessModel(1, lag, 2, 1.2, -0.6 * lag).step(TIMES[:40])
    assert simplest(response, 1, 0).lead == pytest.approx(-0.6 * lag, rel=0.1)
