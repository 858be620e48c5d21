"""Rules, Jacobians, linearisation and streaming, from every kind of model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plants import mixer, narx, plain_kernel, tank
from scipy import signal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler

from skfuzzyrec import (
    AdaptiveSlopeMLPRegressor,
    LagEmbedding,
    NARXEmbedding,
    SVRNeuroFuzzyRegressor,
)
from skfuzzyrec.control import jacobian, linearize, steady_state
from skfuzzyrec.inspection import extract_rules, rule_coverage
from skfuzzyrec.streaming import Stream

X = tank(500)
FEATURES = NARXEmbedding().set_output(transform="pandas").fit_transform(X, X.level)
WRAPPINGS = {
    "pipeline": lambda r: make_pipeline(NARXEmbedding(), r),
    "lags": lambda r: make_pipeline(LagEmbedding({"level": 2, "pump": 2}), r),
    "scaled": lambda r: make_pipeline(MinMaxScaler(), NARXEmbedding(), StandardScaler(), r),
    "wrapped": narx,
    "wrapped pipeline": lambda r: narx(make_pipeline(RobustScaler(), r)),
    "scaled wrapper": lambda r: make_pipeline(StandardScaler(), narx(r)),
}
wrappings = pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)


def evaluate(table, rows, output):
    """Evaluate a table of rules by hand."""
    rules = table.drop("else")
    variables = [[rows[name] for name in premise.split(" - ")] for premise in table["if"]]
    premises = np.column_stack([own[0] - sum(own[1:]) for own in variables])
    strength = plain_kernel(premises, rules["if"].to_numpy(), rules["spacing"].to_numpy()[0])
    strength = np.c_[strength, np.maximum(0.01 - strength.sum(axis=1), 0)]
    conclusions = table[f"then {output}"]
    local = rows.assign(**{"1": 1.0})[conclusions.columns].to_numpy() @ conclusions.to_numpy().T
    return (strength * local).sum(axis=1) / strength.sum(axis=1)


@wrappings
@pytest.mark.parametrize("consequent", ["linear", "constant"])
def test_rules_are_in_the_users_names_and_units(wrap, consequent):
    model = wrap(SVRNeuroFuzzyRegressor(consequent=consequent, noise_order=0)).fit(X, X.level)
    rules = extract_rules(model, member=0)
    assert_allclose(
        evaluate(rules.to_frame(), FEATURES[2:], "level"), model.predict(X)[2:], atol=1e-9
    )
    assert "level[k-1] is about" in str(rules) and "THEN level =" in str(rules)
    assert_allclose(extract_rules(model, X, member=0).shares, rules.shares, atol=0.01)
    assert np.median(rule_coverage(model, X)) > 0.5 and not rule_coverage(model, X + 50)[2:].any()


@pytest.mark.parametrize("seed", range(3))
def test_rules_trained_for_a_free_run_reproduce_predict_plant_even_far_away(seed):
    train = mixer(300)
    plant = narx(
        SVRNeuroFuzzyRegressor(max_rules=5), horizon=None, n_candidates=4, random_state=seed
    )
    plant.fit(train, train[["p", "q"]])
    rows = NARXEmbedding(output=["p", "q"]).set_output(transform="pandas").fit_transform(train)[2:]
    rows = pd.concat([rows, 4 * rows, 40 * rows])
    table = extract_rules(plant, member=0).to_frame()
    assert len(table) <= 6
    assert_allclose(
        evaluate(table, rows, "q"), plant.estimator_.predict_plant(rows.to_numpy())[:, 1], atol=1e-8
    )
    assert_allclose(plant.estimator_._net_.strengths(plant.estimator_.centers_).diagonal(), 1)


def test_rules_of_a_bare_regressor_with_a_constant_column():
    rows = FEATURES[2:].assign(still=3.0)
    model = SVRNeuroFuzzyRegressor().fit(rows, X.level[2:])
    assert_allclose(
        evaluate(extract_rules(model, member=0).to_frame(), rows, "level"),
        model.predict_plant(rows),
        atol=1e-9,
    )


def test_what_has_no_rules_says_so():
    for model in (
        AdaptiveSlopeMLPRegressor(),
        make_pipeline(PolynomialFeatures(), SVRNeuroFuzzyRegressor()),
    ):
        with pytest.raises(TypeError, match="rules come from"):
            extract_rules(model.fit(X[["pump"]], X.level))


def test_jacobian_against_finite_differences(regressor):
    rows = FEATURES[2:].to_numpy()
    model = make_pipeline(StandardScaler(), regressor).fit(
        rows, np.c_[X.level[2:], X.pump[2:] ** 2]
    )
    plant = lambda rows: model[-1].predict_plant(model[0].transform(rows))  # noqa: E731
    expected = (
        np.stack([plant(rows + h) - plant(rows - h) for h in 1e-6 * np.eye(4)], axis=2) / 2e-6
    )
    assert_allclose(jacobian(model, rows), expected, atol=1e-5)


@wrappings
def test_the_steady_state_curve_is_the_tanks(wrap, regressor):
    model = wrap(regressor).fit(quiet := tank(500, noise=1e-4), quiet.level)
    curve = steady_state(model, {"pump": [1.0, 1.2, 1.4]})
    assert_allclose(curve.outputs[:, 0], [1.0, 1.44, 1.96], atol=0.01)
    assert curve.stable.all()


@pytest.mark.parametrize("input_lags", [[0, 1], [1, 3]])
def test_linearisation_against_a_small_step(regressor, input_lags):
    train = mixer().set_axis(pd.date_range("2024", periods=500, freq="5s"))
    for estimator in regressor, make_pipeline(PolynomialFeatures(), LinearRegression()):
        plant = narx(estimator, input_lags=input_lags).fit(train, train[["p", "q"]])
        u, step = np.array([0.2, 0.4]), np.outer(np.arange(30) >= 5, [1e-6, -2e-6])
        y = steady_state(plant, [u]).outputs[0]
        record = pd.DataFrame(np.c_[u + step, np.tile(y, (30, 1))], columns=train.columns)
        system = linearize(plant, u)
        assert system.dt == 5
        assert_allclose(signal.dlsim(system, step)[1], plant.simulate(record) - y, atol=1e-10)


def test_an_integrator_has_no_steady_state():
    u = np.random.default_rng(0).normal(size=100)
    record = np.c_[u, np.r_[0, np.cumsum(u[:-1])]]
    plant = narx(output_lags=1, input_lags=1).fit(record, record[:, 1])
    assert np.isnan(steady_state(plant, [1.0]).outputs).all()
    assert_allclose(np.linalg.eigvals(linearize(plant, 0.0, 3.0).A).max(), 1)


@wrappings
def test_a_stream_equals_the_batch_and_survives_pickling(wrap, regressor):
    model = wrap(regressor).fit(X, X.level)
    test, stream, streamed = tank(100, seed=1), Stream(model), []
    for k, (_, sample) in enumerate(test.iterrows()):
        stream = pickle.loads(pickle.dumps(stream)) if k == 50 else stream
        streamed.append(stream.step(sample if k % 2 else sample.to_numpy()))
    assert_allclose(streamed[:-1], model.predict(test)[1:], atol=1e-9)
    continued = Stream(model, history=test[:60])
    assert_allclose(
        [continued.prediction, continued.step(dict(test.iloc[60]))], streamed[59:61], atol=1e-9
    )


def test_a_bad_sample_leaves_the_stream_as_it_was():
    stream = Stream(plant := narx().fit(X, X.level), history=X[:10])
    for bad, cause in (
        (np.array([1, np.inf]), "infinity"),
        ([1.0], "2 columns"),
        ({"pump": 1}, "level"),
    ):
        with pytest.raises(ValueError, match=cause):
            stream.step(bad)
    assert stream.step(X.iloc[10].to_numpy()) == pytest.approx(plant.predict(X)[11])
