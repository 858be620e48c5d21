import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import mixer, narx, plain_run, rmse, tank
from scipy.signal import butter, lfilter
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from skfuzzyrec import (
    AdaptiveSlopeMLPRegressor,
    DivergenceWarning,
    NARXEmbedding,
    SVRNeuroFuzzyRegressor,
)
from skfuzzyrec.control import steady_state

LAGS = [(1, 1), (1, 2), (0, 1), (0, 2)]


@pytest.fixture(params=["ours", "foreign"])
def anything(request, regressor):
    return regressor if request.param == "ours" else LinearRegression()


def test_fibonacci():
    plant = narx(LinearRegression(fit_intercept=False)).fit([[1], [1], [2], [3]])
    assert plant.n_incomplete_ == 2
    assert_allclose(plant.forecast(3), [5, 8, 13])


@pytest.mark.parametrize("horizon", [1, 4, None])
def test_a_pure_delay_is_exact_every_way(anything, horizon):
    u = np.random.default_rng(0).normal(size=120)
    X = np.c_[u, np.r_[0, 0, 0, u[:-3]]]
    plant = narx(anything, output_lags=1, input_lags=3, horizon=horizon).fit(X[:80], X[:80, 1])
    assert_allclose(plant.predict(X)[3:], X[3:, 1], atol=1e-8)
    assert_allclose(plant.simulate(X), X[:, 1], atol=1e-8)
    assert_allclose(plant.forecast(u[80:]), X[80:, 1], atol=1e-8)
    assert_allclose(plant.forecast(X[100:], history=X[:100]), X[100:, 1], atol=1e-8)


@pytest.mark.parametrize("output_lags", [0, 1])
def test_direct_feed_through(anything, output_lags):
    X = pd.DataFrame({"u": np.random.default_rng(0).normal(size=60)}).assign(y=lambda X: 2 * X.u)
    plant = narx(anything, output_lags=output_lags, input_lags=1, delay=0).fit(X, X.y)
    assert_allclose(plant.forecast([1, 5]), [2, 10], atol=1e-8)
    assert_allclose(plant.simulate(X), X.y, atol=1e-8)


@pytest.mark.parametrize("horizon", [2, 7, None])
def test_the_recursion_equals_a_plain_loop(regressor, horizon):
    X = tank(150)
    for estimator in regressor, make_pipeline(StandardScaler(), SVR()):
        if "noise_order" in estimator.get_params():
            estimator.set_params(noise_order=0)  # the plain loop has no noise state
        plant = narx(estimator).fit(X, X.level).set_params(horizon=horizon)
        step = getattr(plant.estimator_, "predict_plant", plant.estimator_.predict)
        if horizon is None:
            assert_allclose(plant.simulate(X), plain_run(step, X, 1, LAGS, 2, 150), atol=1e-10)
        else:
            expected = [
                plain_run(step, X, 1, LAGS, max(k - horizon + 1, 2), k + 1)[k]
                for k in range(2, 150)
            ]
            assert_allclose(plant.predict(X)[2:], expected, atol=1e-10)


def test_k_steps_start_from_the_noise_state(chan):
    y = chan[1].y[:60]
    plant = narx().fit(chan[0].record)
    one_step, f = plant.predict(y[:, None]), plant.estimator_.predict_plant
    expected = f(np.c_[one_step[2:-1], y[1:-2]])
    assert plant.estimator_.noise_order_ == 1
    assert_allclose(plant.set_params(horizon=2).predict(y[:, None])[3:], expected, atol=1e-10)
    assert_allclose(
        plant.forecast(2, history=y[:40, None]), [one_step[40], expected[38]], atol=1e-10
    )


def test_three_step_predictions_do_not_see_the_last_two_outputs(anything):
    X = tank(120)
    X.loc[[30, 51], "pump"] = np.nan
    plant = narx(anything, horizon=3, n_candidates=2).fit(X, X.level)
    before, after = plant.predict(X), plant.predict(X.assign(level=X.level + (X.index >= 50)))
    assert_array_equal(after[:53], before[:53])
    assert after[53] != before[53]


def test_simulate_reads_only_each_runs_first_rows(anything):
    X = pd.concat([tank(80, seed).assign(run=seed) for seed in (0, 1)])
    plant = narx(anything, group="run").fit(X, X.level)
    simulated = plant.simulate(X.assign(level=X.level.where(X.index < 2)))
    pd.testing.assert_series_equal(simulated, plant.simulate(X))
    assert simulated.name == "level" and simulated.index.equals(X.index)
    assert_array_equal(simulated[X.index < 2], X.level[X.index < 2])
    assert_allclose(simulated.iloc[80:], plant.simulate(X.iloc[80:]), rtol=1e-12)
    at_rest = plant.simulate(X.assign(level=X.level.where(X.run == 0))).iloc[80:]
    assert_allclose(at_rest.iloc[:2], steady_state(plant, X.pump.iloc[80]).outputs.item())
    assert_allclose(at_rest, plant.simulate(X.iloc[80:].drop(columns="level")))
    with pytest.warns(UserWarning, match="inputs have missing samples"):
        assert plant.simulate(X.assign(pump=X.pump.where(X.index != 9))).notna().all()


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_continuing_block_is_predicted_as_within_the_whole(chan, horizon):
    X = pd.DataFrame({"y": chan[0].y})
    plant = narx(horizon=horizon, n_candidates=2, random_state=0).fit(X[:800])
    assert_allclose(plant.predict(X[800:]), plant.predict(X)[800:], atol=1e-10)


def test_training_for_the_horizon_pays_under_sensor_noise(regressor):
    train, test, clean = tank(600, 0, 0.15), tank(600, 1, 0.15), tank(600, 1, 0)
    if "noise_order" in regressor.get_params():
        regressor.set_params(noise_order=0)  # a noise model is the other cure
    errors = {
        horizon: rmse(
            narx(regressor, horizon=horizon, n_candidates=12)
            .fit(train, train.level)
            .simulate(test)[20:],
            clean.level[20:],
        )
        for horizon in (1, 10, None)
    }
    assert max(errors[10], errors[None]) < 0.7 * errors[1] and errors[None] < 0.04


def test_several_outputs_are_simulated_jointly(regressor):
    train, test = mixer(), mixer(seed=1)
    options = {"output_lags": 1, "input_lags": 1, "horizon": None, "n_candidates": 8}
    simulated = narx(regressor, **options).fit(train, train[["q", "p"]]).simulate(test)
    assert list(simulated) == ["q", "p"] and rmse(simulated, test[["q", "p"]]) < 0.1
    boosted = narx(GradientBoostingRegressor(), **options).fit(train, train[["q", "p"]])
    assert rmse(boosted.simulate(test[:60]), test[["q", "p"]][:60]) < 0.2


def test_results_come_in_the_targets_units(anything):
    X = tank(100)
    plain, scaled = (narx(anything).fit(X, y) for y in (X.level, 100 * X.level + 5))
    assert_allclose(scaled.simulate(X), 100 * plain.simulate(X) + 5, rtol=1e-6)
    assert_allclose(scaled.forecast(X.pump[:5]), 100 * plain.forecast(X.pump[:5]) + 5, rtol=1e-6)


def test_another_target_cannot_be_fed_back():
    X = tank(100)
    with pytest.raises(ValueError, match="cannot be fed back"):
        narx(output="level", horizon=None).fit(X, X.level**2)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(10, 40),
        pd.date_range("2020-01-31", periods=30, freq="ME"),
        pd.bdate_range("2020-01-01", periods=30),
        pd.date_range("2021-03-02", periods=30, tz="Europe/Berlin"),
        pd.period_range("2020Q1", periods=30, freq="Q"),
        pd.timedelta_range(0, periods=30, freq="10s"),
    ],
)
def test_a_forecast_continues_the_index(index):
    X = pd.DataFrame({"y": 0.9 ** np.arange(30)}, index=index)
    forecast = narx(output_lags=1).fit(X.iloc[:25]).forecast(5)
    assert list(forecast.index) == list(index[25:])
    assert_allclose(forecast, X.y.iloc[25:])


def test_a_forecast_asks_for_the_inputs_it_needs():
    X = pl.DataFrame(tank(100).to_dict("list"))
    plant = narx(LinearRegression(), delay=2).fit(X, X["level"])
    assert plant.forecast(2).to_list() == plant.forecast(X[:9].select("pump"))[:2].to_list()
    with pytest.raises(ValueError, match="future values of the input 'pump'"):
        plant.forecast(3)


def test_divergence_is_reported_and_ranked_last(anything):
    plant = narx(anything, output_lags=1, horizon=None).fit(1.5 ** np.arange(25)[:, None])
    with pytest.warns(DivergenceWarning, match=r"diverged at step \d\d;") as caught:
        simulated = plant.simulate(np.ones((2000, 1)))
    step = np.isnan(simulated).argmax()
    assert f"step {step};" in str(caught[0].message) and np.isnan(simulated[step:]).all()
    assert_allclose(simulated[:step], 1.5 ** np.arange(step), rtol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_a_search_survives_divergence(scoring):
    X = np.r_[1.5 ** np.arange(20), np.random.default_rng(0).normal(size=2000)][:, None]
    grid = {"estimator": [LinearRegression(), SVR()]}
    search = GridSearchCV(
        narx(output_lags=1, horizon=None),
        grid,
        cv=[(np.arange(20), np.arange(20, 2020))],
        scoring=scoring,
        refit=False,
    )
    assert search.fit(X, X[:, 0]).cv_results_["rank_test_score"].tolist() == [2, 1]


@pytest.mark.parametrize("horizon", [1, 5, None])
def test_cross_validation_with_string_scorers(horizon):
    X = tank(300)
    plant = narx(horizon=horizon, n_candidates=4, random_state=0).set_params(estimator__max_rules=4)
    assert (
        cross_validate(plant, X, X.level, cv=TimeSeriesSplit(2), scoring="r2")["test_score"].min()
        > 0.9
    )


def test_k_steps_take_k_calls_of_a_foreign_predict(monkeypatch):
    X, calls = tank(300), []
    plant = narx(LinearRegression(), horizon=7).fit(X, X.level)
    monkeypatch.setattr(plant.estimator_, "predict", lambda X: calls.append(1) or X[:, 0])
    plant.predict(X)
    assert len(calls) == 7


@pytest.mark.parametrize("fault", ["spikes", "gaps"])
def test_dirty_training_data(regressor, fault):
    train, test, rng = tank(800, noise=0.02), tank(seed=1, noise=0.02), np.random.default_rng(0)
    plant = narx(regressor, horizon=None, n_candidates=8)
    clean = rmse(plant.fit(train, train.level).simulate(test), test.level)
    assert not len(plant.outliers_)
    spikes = [100, 101, 420, 799] if fault == "spikes" else []
    train.loc[spikes, "level"] += 10 * train.level.std()
    train = train.mask((rng.random(train.shape) < 0.05) & (fault == "gaps"))
    assert rmse(plant.fit(train, train.level).simulate(test), test.level) < 1.25 * clean
    assert plant.outliers_.tolist() == spikes


def test_an_impulse_response_is_no_spike():
    rng = np.random.default_rng(0)
    u = 50.0 * (rng.random(500) < 0.01)
    X = np.c_[u, np.roll(u, 1) + rng.normal(size=500)]
    assert not len(narx(LinearRegression()).fit(X, X[:, 1]).outliers_)


def test_the_wrapper_and_the_pipeline_fit_the_same_one_step_model(chan, chan_pipeline):
    plant = narx(SVRNeuroFuzzyRegressor()).fit(chan[0].record)
    assert_allclose(
        plant.predict(chan[1].record)[4:], chan_pipeline.predict(chan[1].record)[4:], atol=1e-10
    )
    assert plant.output_lags_ == NARXEmbedding().fit(chan[0].record).output_lags_ == {"x0": [1, 2]}


@pytest.mark.parametrize("n_rows", [15, 300])
@pytest.mark.parametrize(
    "estimator",
    [SVRNeuroFuzzyRegressor(consequent="constant"), AdaptiveSlopeMLPRegressor(skip=False)],
)
def test_networks_without_a_linear_path_train_for_a_free_run(estimator, n_rows):
    X = tank(n_rows)
    plant = narx(estimator, horizon=None, n_candidates=8, random_state=0)
    assert plant.fit(X, X.level).score(X, X.level) > 0.9


def test_an_integrator_does_not_drift_on_new_inputs(regressor):
    def cart(seed):
        noise, speed = np.random.default_rng(seed).normal(0, 3, 1500), np.zeros(1500)
        u = lfilter(*butter(2, [0.005, 0.05], "bandpass"), noise)
        for k in range(1, 1500):
            speed[k] = 0.9 * speed[k - 1] - 0.03 * np.tanh(3 * speed[k - 1]) + 0.1 * u[k - 1]
        return np.c_[u, speed.cumsum()]

    plant = narx(regressor, output=1, input_lags=1, horizon=None, n_candidates=8).fit(cart(0))
    assert plant.score(cart(1)) > 0.99
