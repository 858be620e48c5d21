"""With no settings: inputs, dead times, seasons, feedback and sparse or short records."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plants import delayed, heater, lagging, mixer, rmse, tank, wiener
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXEmbedding, NARXRegressor
from skfuzzyrec._estimation.structure import dead_times, selection
from skfuzzyrec.control import linearize, steady_state
from skfuzzyrec.diagnostics import validate

AUTO = {"output_lags": "auto", "input_lags": "auto", "delay": "auto"}


def chosen(X, **options):
    return NARXEmbedding(**AUTO | options).fit(X, X.y)


def with_junk(X, seed=0):
    noise = np.random.default_rng(100 + seed).normal(size=(2, len(X)))
    return X.assign(white=noise[0], walk=noise[1].cumsum(), still=1.0)


def test_the_heater_uses_only_steam_and_feed(regressor):
    train, (test, clean) = with_junk(heater()[0]), heater(2000, seed=1)
    plant = NARXRegressor(regressor).fit(train, train.y)
    assert [name for name, lags in plant.input_lags_.items() if lags] == ["steam", "feed"]
    assert rmse(plant.simulate(with_junk(test, 1))[50:], clean[50:]) < 0.08
    assert rmse(plant.simulate(test[["steam", "feed"]]), clean) < 0.08


def test_a_dead_time_of_45():
    train, (test, clean) = heater(dead_times=(45, 18))[0], heater(2000, 1, (45, 18))
    plant = NARXRegressor(AdaptiveSlopeMLPRegressor(), random_state=0).fit(train, train.y)
    assert rmse(plant.simulate(test)[100:], clean[100:]) < 0.1
    assert 43 <= plant.delay_["steam"] <= 45


@pytest.mark.parametrize("dead_time", [0, 1, 45, 300, 1200])
@pytest.mark.parametrize("seed", range(3))
def test_dead_times_are_found_among_junk(dead_time, seed):
    delays = chosen(with_junk(heater(4000, seed, (dead_time, 18))[0], seed)).delay_
    assert delays.keys() == {"steam", "feed"}
    assert_allclose([delays["steam"], delays["feed"]], [dead_time, 18], atol=1)


def test_validation_tells_of_a_dead_time_that_is_wrong():
    X = heater(dead_times=(90, 18))[0]
    plant = NARXRegressor(LinearRegression(), output_lags=4, input_lags=2, delay=18).fit(X, X.y)
    assert any("steam" in test.name and 90 in test.lags for test in validate(plant, X).failed)


def test_a_limit_on_the_dead_time_never_binds_silently(monkeypatch):
    for module in dead_times, selection:
        monkeypatch.setattr(module, "LONGEST_DEAD_TIME", 40)
    X = heater(dead_times=(45, 18))[0]
    with pytest.warns(UserWarning, match=r"dead time of \['steam'\] is 40 samples"):
        chosen(X)
    X = pd.DataFrame({"u": np.random.default_rng(0).normal(size=900)})
    with pytest.warns(UserWarning, match="No input moves the output within 40 samples"):
        chosen(X.assign(y=lagging(delayed(X.u.to_numpy(), 400), 3)))


@pytest.mark.parametrize("seed", range(3))
def test_two_large_events_do_not_make_a_dead_time(seed):
    rng = np.random.default_rng(seed)
    u, v, e = rng.normal(size=(3, 1500))
    v[300:305] += 30
    e[900:905] += 8
    assert chosen(pd.DataFrame({"u": u, "v": v, "y": lagging(delayed(u, 2) + e, 5)})).delay_ == {
        "u": 2
    }


@pytest.mark.parametrize(
    "effect", [lambda a, b: a**2 + b, lambda a, b: a * b], ids=["even", "product"]
)
def test_an_input_without_a_linear_effect_is_kept(effect):
    a, b, c, e = np.random.default_rng(0).normal(size=(4, 1000))
    y = lagging(effect(delayed(a, 1), delayed(b, 3)), 2) + 0.02 * e
    lags = chosen(pd.DataFrame({"a": a, "b": b, "c": c, "y": y})).input_lags_
    assert 1 in lags["a"] and 3 in lags["b"] and not lags["c"]


def test_an_input_that_moves_only_outside_the_excerpt_is_kept():
    u, v = np.random.default_rng(0).normal(size=(2, 40_000))
    v[:15_000] = v[25_000:] = 0
    assert chosen(pd.DataFrame({"u": u, "v": v, "y": lagging(delayed(u + v, 1), 3)})).input_lags_[
        "v"
    ]


@pytest.mark.parametrize("evenly", [True, False])
def test_a_lab_value_on_every_30th_row(evenly):
    (train, _), (test, clean) = heater(6000), heater(2000, seed=1)
    gaps = np.full(200, 30) if evenly else np.random.default_rng(0).integers(10, 50, 200)
    train["y"] = train.y.where(train.index.isin(np.cumsum(gaps)))
    plant = NARXRegressor(AdaptiveSlopeMLPRegressor(), random_state=0).fit(train, train.y)
    assert rmse(plant.simulate(test[["steam", "feed"]]), clean) < 0.3
    with pytest.raises(ValueError, match='seldom measured.*horizon="auto"'):
        plant.set_params(horizon=1).fit(train, train.y)


@pytest.mark.parametrize("seed", range(3))
def test_a_single_step_is_enough(regressor, seed):
    u = np.r_[np.zeros(10), np.ones(200)]
    y = 2 * lagging(delayed(u, 8), 25) + np.random.default_rng(seed).normal(0, 0.01, 210)
    plant = NARXRegressor(regressor).fit(pd.DataFrame({"u": u, "y": y}), y)
    assert plant.delay_ == {"u": 8}
    assert steady_state(plant, 0.5).outputs.item() == pytest.approx(1, abs=0.02)


def test_a_single_step_shows_a_long_dead_time():
    u = np.r_[np.zeros(10), np.ones(400)]
    y = 2 * lagging(delayed(u, 80), 25) + np.random.default_rng(0).normal(0, 0.01, 410)
    assert chosen(pd.DataFrame({"u": u, "y": y})).delay_ == {"u": 80}


@pytest.mark.parametrize("n_rows", [30, 60, 120])
def test_a_short_record_does_as_well_as_least_squares(regressor, n_rows):
    test, ratios = tank(400, 99, 0), []
    for seed in range(4):
        train = tank(n_rows, seed, 0.03)
        ours, arx = (
            rmse(NARXRegressor(*own, **lags).fit(train, train.level).simulate(test), test.level)
            for own, lags in (
                ([regressor], {}),
                ([LinearRegression()], {"output_lags": 2, "input_lags": 2, "delay": 1}),
            )
        )
        ratios.append(ours / arx)
    assert np.exp(np.log(ratios).mean()) < 1.05


def under_pi_control(dither=0.0, n=3000):
    rng = np.random.default_rng(0)
    target = np.repeat(rng.uniform(-1, 1, n), 100) * (not dither)
    load = rng.normal(0, 0.02, n).cumsum()
    x, integral, rows = 0.0, 0.0, []
    for k in range(n):
        y = x + 0.01 * rng.normal()
        integral += 0.08 * (target[k] - y)
        rows.append((0.8 * (target[k] - y) + integral + dither * rng.normal(), y))
        x = 0.9 * x + 0.15 * (rows[-1][0] + load[k])
    return pd.DataFrame(rows, columns=["u", "y"])


@pytest.mark.parametrize(("horizon", "dither"), [("auto", 0), (None, 0), ("auto", 0.1)])
def test_a_plant_under_pi_control(regressor, horizon, dither):
    X = under_pi_control(dither)
    plant = NARXRegressor(regressor, horizon=horizon, n_candidates=8).fit(X, X.y)
    assert plant.delay_ == {"u": 1}
    assert linearize(plant, 0.0).step(n=31)[1][0][30, 0] == pytest.approx(1.436, rel=0.05 + dither)
    assert validate(plant, X).feedback == ["u"] and "Feedback was found" in str(validate(plant, X))


@pytest.mark.parametrize("horizon", ["auto", None])
def test_an_unstable_plant_under_pd_control(regressor, horizon):
    rng = np.random.default_rng(0)
    target, (u, y) = np.repeat(rng.uniform(-1, 1, 40), 50), np.zeros((2, 2000))
    for k in range(2, 2000):
        y[k] = 2.02 * y[k - 1] - y[k - 2] + 0.01 * u[k - 1] + 1e-3 * rng.normal()
        u[k] = 10 * (target[k] - y[k]) - 40 * (y[k] - y[k - 1])
    plant = NARXRegressor(regressor, horizon=horizon, n_candidates=8).fit(np.c_[u, y], y)
    poles = np.linalg.eigvals(linearize(plant, 0.0, 0.0).A)
    assert np.abs(poles).max() == pytest.approx(1.152, abs=0.01)


def test_an_open_loop_shows_no_feedback_and_keeps_its_feed_through():
    rng = np.random.default_rng(0)
    u = lfilter([1], [1, -0.7], rng.normal(size=1500))
    X = pd.DataFrame({"u": u, "y": lfilter([1, -0.8], [1, -0.5], u) + 0.1 * rng.normal(size=1500)})
    plant = NARXRegressor(LinearRegression()).fit(X, X.y)
    assert plant.delay_ == {"u": 0} and not validate(plant, X).feedback


def test_seasonal_lags_forecast_a_day_ahead(regressor):
    rng, hours = np.random.default_rng(0), np.arange(24 * 7 * 30)
    week = np.tile(rng.normal(size=24), 7) * np.repeat([1, 1, 1, 1, 1, 0.4, 0.2], 24)
    y = np.tile(week, 30) + lfilter([1], [1, -0.9], rng.normal(0, 0.1, len(hours)))
    X = pd.DataFrame({"y": y + rng.normal(0, 0.05, len(y))})
    by_hand = NARXRegressor(
        LinearRegression(), output_lags=[1, 2, 3, 24, 25, 167, 168, 169, 336, 337]
    )
    ours, theirs = (
        rmse(own.fit(X[:4000]).set_params(horizon=24).predict(X)[4000:], X.y[4000:])
        for own in (NARXRegressor(regressor), by_hand)
    )
    assert ours < 1.1 * theirs


def test_rows_of_zero_weight_play_no_part_in_the_choice():
    X = heater(2000)[0]
    running = ~X.index.isin(range(700, 1000))
    spoilt, plant = X.mul(running, axis=0), NARXRegressor(LinearRegression(), clean=False)
    weighted = plant.fit(spoilt, spoilt.y, sample_weight=running * 1.0).input_lags_
    assert weighted == plant.fit(X[running], X.y[running]).input_lags_
    assert weighted["feed"][0] == pytest.approx(18, abs=1)


@pytest.mark.parametrize("run_length", [3, 5, 12])
def test_many_short_runs_give_a_model(regressor, run_length):
    X, test = tank(600).assign(run=np.arange(600) // run_length), tank(seed=1).assign(run=0)
    plant = NARXRegressor(regressor, group="run", n_candidates=4).fit(X, X.level)
    assert rmse(plant.simulate(test), test.level) < 0.2 * test.level.std()


def test_an_unstable_mode_does_not_win_on_short_runs():
    X, weight = mixer(80, seed=8), np.random.default_rng(8).random(80) > 0.1
    y = X[["p", "q"]]
    plant = NARXRegressor(n_candidates=1, random_state=0).fit(X, y, sample_weight=weight)
    assert rmse(plant.simulate(X), y) < y.std().max()


def test_hidden_states_for_a_record_whose_input_never_moves():
    X = wiener(100).assign(u=1.0)
    plant = NARXRegressor(n_states=2, n_candidates=1, random_state=0).fit(X, X.y)
    assert rmse(plant.predict(X)[30:], X.y[30:]) < X.y.std()


@pytest.mark.parametrize("seed", [3, 7])
def test_a_noise_model_reads_the_lags_that_the_search_chose(seed):
    X = tank(80, seed)
    X.loc[26:, "level"] = 1.0  # the search then prefers the wider lags
    plant = NARXRegressor(horizon=3, n_candidates=4, random_state=0).fit(X, X.level)
    assert plant.score(X) > 0.9
