"""Adaptation, innovations and alarms."""

import copy
import pickle
from functools import cache

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import mixer, narx, rmse, tank, two_tanks
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skfuzzyrec import (
    AdaptiveSlopeMLPRegressor,
    NARXEmbedding,
    NARXRegressor,
    SVRNeuroFuzzyRegressor,
    load,
    save,
)
from skfuzzyrec.streaming import Stream
from skfuzzyrec.uncertainty import PredictionIntervals

TRAIN = two_tanks(1000)[0]
MODELS = {
    "rules, lags": lambda: narx(),
    "MLP, states": lambda: NARXRegressor(
        AdaptiveSlopeMLPRegressor(), n_states=2, n_candidates=4, random_state=0
    ),
}
models = pytest.mark.parametrize("name", MODELS)


@cache
def fitted(name):
    return MODELS[name]().fit(TRAIN, TRAIN.level)


def error(plant, gain):
    """Twenty steps ahead, on a fresh record."""
    X = two_tanks(1000, 7, gain=gain)[0]
    return rmse(copy.copy(plant).set_params(horizon=20).predict(X)[100:], X.level[100:])


def adapted(name, X):
    return copy.deepcopy(fitted(name)).partial_fit(X)


@models
@pytest.mark.parametrize("gain", [0.5, 1.5])
def test_adapting_halves_the_error_under_a_drift_in_gain(name, gain):
    X = two_tanks(1200, 3, gain=np.interp(np.arange(1200), [0, 500], [1, gain]))[0]
    assert error(adapted(name, X), gain) < 0.5 * error(fitted(name), gain)


@models
@pytest.mark.parametrize("column", [None, "pump", "level"])
def test_a_steady_plant_keeps_its_model_even_after_a_fill_value(name, column):
    X = two_tanks(700, 3)[0]
    X.loc[[149, 400], [column] if column else []] = -9999.0
    assert error(adapted(name, X), 1) < 1.1 * error(fitted(name), 1)


@models
@pytest.mark.parametrize("column", ["pump", "level"])
def test_a_fill_value_does_not_enter_an_adapting_streams_state(name, column):
    X = two_tanks(300, 3)[0]
    spoilt = X.copy()
    spoilt.loc[120, column] = -9999.0
    errors = []
    for rows in X, spoilt:
        stream = Stream(fitted(name), adapt=True)
        errors.append(rmse([stream.step(row) for row in rows.to_numpy()][125:-1], X.level[126:]))
    assert errors[1] < 1.1 * errors[0]


def test_the_split_into_calls_does_not_matter_and_survives_saving(tmp_path):
    X = two_tanks(400, 3, gain=0.6)[0].set_index(np.arange(5000, 5400))
    whole, plant = adapted("rules, lags", X), copy.deepcopy(fitted("rules, lags"))
    for part in X[:33], X[33:34], X[34:270], X[270:]:
        save(plant.partial_fit(part), tmp_path / "model.skfr")
        plant = load(tmp_path / "model.skfr")
    assert_array_equal(plant.predict(TRAIN), whole.predict(TRAIN))
    assert rmse(whole.predict(TRAIN), fitted("rules, lags").predict(TRAIN)) > 1e-3
    assert plant.forecast(1).index[0] == 5400
    assert_allclose(plant.forecast(1), plant.forecast(1, history=X))


WRAPPINGS = {
    "pipeline": lambda r: make_pipeline(MinMaxScaler(), NARXEmbedding(), StandardScaler(), r),
    "wrapped": lambda r: make_pipeline(StandardScaler(), narx(make_pipeline(MinMaxScaler(), r))),
}


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_the_adapted_model_comes_out_of_a_stream(wrap, regressor, tmp_path):
    plant, X = wrap(regressor).fit(TRAIN, TRAIN.level), two_tanks(420, 3, gain=0.6)[0]
    before, stream = plant.predict(X), Stream(plant, adapt=True)
    for k, row in enumerate(X[:-1].to_numpy()):
        stream = pickle.loads(pickle.dumps(stream)) if k == 170 else stream
        last = stream.step(row)
    save(stream.model, tmp_path / "model.skfr")
    after = load(tmp_path / "model.skfr").predict(X)
    assert_array_equal(plant.predict(X), before)
    assert after[-1] == pytest.approx(last, abs=1e-4)
    assert rmse(after[50:], X.level[50:]) < 0.8 * rmse(before[50:], X.level[50:])


def test_several_outputs_adapt():
    X, drifted = mixer(), mixer(900, 1).assign(a=lambda X: 2 * X.a)
    plant = narx().fit(X, X[["p", "q"]])
    before = rmse(plant.predict(drifted)[600:], drifted[["p", "q"]][600:])
    after = plant.partial_fit(drifted[:600]).predict(drifted)
    assert rmse(after[600:], drifted[["p", "q"]][600:]) < 0.3 * before


def test_a_first_partial_fit_is_a_fit_and_other_regressors_have_none():
    X = tank()
    assert_array_equal(narx().partial_fit(X, X.level).predict(X), narx().fit(X, X.level).predict(X))
    assert not hasattr(narx(Ridge()), "partial_fit")
    with pytest.raises(TypeError, match="Only this package's regressors can adapt"):
        Stream(narx(Ridge()).fit(X, X.level), adapt=True)


@pytest.mark.parametrize("rate", [0.05, 0.01])
def test_innovations_are_standard_and_alarms_have_their_rate(rate):
    X = tank(7000, 1, noise=0.03)
    stream = Stream(narx().fit(X[:2000], X.level[:2000]), X[2000:3000], false_alarm_rate=rate)
    seen = [(stream.step(row), stream.innovation, stream.alarm) for row in X[3000:].to_numpy()]
    _, innovations, alarms = np.transpose(seen)
    assert innovations.std() == pytest.approx(1, abs=0.05)
    assert alarms.mean() == pytest.approx(rate, abs=3 * np.sqrt(rate / 4000))


@pytest.mark.parametrize("adapt", [False, True])
def test_a_fault_raises_the_alarm_and_does_not_blunt_it(adapt):
    X, raised = tank(400, 1), {}
    stream = Stream(
        narx(SVRNeuroFuzzyRegressor(noise_order=0)).fit(tank(), tank().level), adapt=adapt
    )
    X.loc[200, "level"], X.loc[250, "level"] = -9999, np.nan
    X.loc[300, "level"] += 0.3
    assert np.isnan(stream.innovation)
    for k, row in enumerate(X.to_numpy()):
        stream.step(row)
        raised[k] = stream.alarm
    assert raised[200] and raised[300] and not (raised[250] or raised[199] or raised[0])


def test_a_memory_mapped_stream_runs(tmp_path):
    stream = Stream(fitted("MLP, states"), history=TRAIN)
    joblib.dump(stream, tmp_path / "stream")
    assert joblib.load(tmp_path / "stream", mmap_mode="r").step([1, 1]) == stream.step([1, 1])


@pytest.mark.parametrize("horizon", [1, 5, 20])
def test_intervals_keep_their_coverage_when_the_noise_changes_and_never_look_ahead(horizon):
    intervals = PredictionIntervals(narx().fit(tank(), tank().level), tank(seed=1))
    X = tank(800, 2, noise=0.06)
    lower, _, upper = intervals.predict(X, horizon)
    assert 0.85 < np.mean(((lower <= X.level) & (X.level <= upper))[30:]) < 0.95
    X.loc[500:, "level"] += 1
    assert_array_equal(intervals.predict(X, horizon).upper[: 500 + horizon], upper[: 500 + horizon])


def test_widths_follow_the_operating_point(regressor):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (4000, 1))
    y = 5 * X[:, 0] + (0.1 + 0.4 * X[:, 0]) * rng.normal(size=4000)
    intervals = PredictionIntervals(regressor.fit(X[:1000], y[:1000]), X[1000:], y[1000:])
    lower, _, upper = intervals.predict([[0.1], [0.9]])
    assert_allclose(upper - lower, 2 * 1.645 * np.array([0.14, 0.46]), rtol=0.2)


def test_a_target_that_is_no_column_is_followed_too():
    X = tank(600)
    plant = narx(output="level").fit(X, X.level**2)
    assert plant.partial_fit(X, 2 * X.level**2).score(X, 2 * X.level**2) > 0.95


def test_intervals_open_again_after_a_stretch_of_exact_predictions():
    walk = np.random.default_rng(0).normal(size=(3, 1000)).cumsum(axis=1)
    plant = narx(LinearRegression(fit_intercept=False), output_lags=1).fit(walk[0, :, None])
    y = np.r_[np.zeros(5000), walk[2, :200]]
    lower, _, upper = PredictionIntervals(plant, walk[1, :, None]).predict(y[:, None])
    assert np.mean(((lower <= y) & (y <= upper))[5000:]) > 0.75
