"""Categorical columns as operating modes, and other labels that can be misread."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import delayed, lagging, mixer, narx, rmse, tank
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler

from skfuzzyrec import NARXEmbedding, NARXRegressor, load, save
from skfuzzyrec.control import jacobian, linearize, steady_state
from skfuzzyrec.plotting import SimulationDisplay
from skfuzzyrec.streaming import Stream

OFFSETS = {"idle": 0.0, "high": 3.0, "low": -1.0}


def switched(n=400, seed=0):
    rng = np.random.default_rng(seed)
    mode, u = np.repeat(rng.choice(list(OFFSETS), n), 20)[:n], rng.normal(size=n)
    y = lagging(delayed(u + [OFFSETS[m] for m in mode], 1), 2) + 1e-3 * rng.normal(size=n)
    return pd.DataFrame({"mode": pd.Categorical(mode), "u": u, "y": y})


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_category_is_a_mode_in_every_use(form, tmp_path):
    train, test = form(switched()), form(switched(100, 1))
    save(NARXRegressor(n_candidates=4, random_state=0).fit(train, train["y"]), tmp_path / "plant")
    plant = load(tmp_path / "plant")
    assert rmse(plant.simulate(test), test["y"]) < 0.01
    assert rmse(plant.simulate(test[["mode", "u"]])[20:], test["y"][20:]) < 0.01
    assert rmse(plant.forecast(test[["mode", "u"]][60:], history=test[:60]), test["y"][60:]) < 0.01
    assert_allclose(
        steady_state(plant, {"mode": ["high", "low"], "u": 0}).outputs[:, 0], [3, -1], atol=0.01
    )
    stream = Stream(plant)
    streamed = [stream.step(row) for row in switched(100, 1).to_dict("records")]
    assert_allclose(streamed[:-1], plant.predict(test)[1:], atol=1e-9)


def test_levels_are_matched_by_name_and_a_new_one_is_refused():
    X = switched()
    embedding = NARXEmbedding(output_lags=1, input_lags={"mode": 1}).fit(X, X.y)
    assert list(embedding.get_feature_names_out()) == [
        "y[k-1]",
        "mode=high[k-1]",
        "mode=idle[k-1]",
        "mode=low[k-1]",
    ]
    recoded = X.assign(mode=X["mode"].cat.reorder_categories(["low", "idle", "high"]))
    for other in recoded, X.astype({"mode": str}):
        assert_array_equal(embedding.transform(other), embedding.transform(X))
    assert np.isnan(embedding.transform(X.assign(mode=X["mode"].mask(X.index == 5)))[6, 1:]).all()
    with pytest.raises(ValueError, match="'mode' holds 'off', but training saw only"):
        embedding.transform(X.assign(mode="off"))
    with pytest.raises(ValueError, match="'mode'.*dtype \"category\""):
        narx().fit(X.astype({"mode": str}), X.y)


def test_a_bare_regressor_takes_a_category(regressor, tmp_path):
    X = switched()[["mode", "u"]].assign(mode=lambda X: X["mode"].cat.rename_categories([7, 1, 4]))
    y = X.u + X["mode"].map({7: 3, 1: 0, 4: -1}).astype(float)
    save(regressor.fit(X, y), tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict(X), y, atol=1e-3)
    assert regressor.n_features_in_ == 2 and jacobian(regressor, X).shape == (400, 1, 4)


def test_a_categorical_group_is_no_mode():
    X = switched().assign(run=pd.Categorical(np.repeat(["a", "b"], 200)))
    assert not any("run" in name for name in narx(group="run").fit(X, X.y).input_lags_)


def test_an_operating_point_is_read_by_label():
    X = mixer()
    plant = narx().fit(X, X[["p", "q"]])
    point, outputs = pd.Series({"b": 0.4, "a": -0.2}), pd.Series({"q": 0.3, "p": 0.1})
    assert_array_equal(
        steady_state(plant, point).outputs, steady_state(plant, [[-0.2, 0.4]]).outputs
    )
    assert_array_equal(
        linearize(plant, point, outputs).A, linearize(plant, [-0.2, 0.4], [0.1, 0.3]).A
    )


@pytest.mark.parametrize(
    "scaler", [s for s in (MaxAbsScaler, MinMaxScaler) if hasattr(s(), "clip")]
)
def test_a_clipping_scaler_clips(regressor, scaler):
    X = tank(200)
    for model in (
        narx(make_pipeline(scaler(clip=True), regressor)),
        make_pipeline(NARXEmbedding(), scaler(clip=True), regressor),
    ):
        model.fit(X, X.level)
        assert_allclose(*(Stream(model, X + shift).prediction for shift in (10, 20)))


@pytest.mark.parametrize("noise", [0, 0.01, 0.1])
def test_an_integrator_is_steady_only_where_its_input_balances_it(regressor, noise):
    u, e = np.random.default_rng(0).normal(size=(2, 1000))
    X = pd.DataFrame({"u": u + 2, "y": np.r_[0, u[:-1].cumsum()] + noise * e})
    result = steady_state(
        NARXRegressor(regressor, n_candidates=4).fit(X, X.y), [2.0, 2.1, 3.0, -30.0]
    )
    assert np.isnan(result.outputs[:, 0]).tolist() == [False, True, True, True]
    assert not result.stable.any()


def test_a_stream_takes_any_missing_value_and_names_text():
    X = tank(100)
    plant = narx(LinearRegression()).fit(X, X.level)
    expected = Stream(plant, X).step({"pump": 1.0, "level": np.nan})
    for sample in (
        {"pump": 1, "level": pd.NA},
        [1, None],
        pd.Series([1, pd.NA], X.columns),
        np.ma.masked_equal([1, 0], 0),
    ):
        assert Stream(plant, X).step(sample) == expected
    with pytest.raises(ValueError, match="'level' of the sample holds text"):
        Stream(plant, X).step({"pump": 1, "level": "high"})


def test_cleaning_has_an_off_switch():
    X = tank(300)
    X.loc[100, "level"] = 50
    assert narx().fit(X, X.level).outliers_.tolist() == [100]
    assert not len(narx(clean=False).fit(X, X.level).outliers_)


def test_plots_show_readable_local_times():
    X = tank(100)
    timed = X.set_axis(pd.timedelta_range(0, periods=100, freq="10s"))
    ax = SimulationDisplay.from_estimator(narx().fit(timed, timed.level), timed).ax_
    assert ax.get_xlabel() == "time, min" and ax.lines[0].get_xdata()[6] == 1
    zoned = pl.from_pandas(
        X.assign(t=pd.date_range("2026-01-01 09:00", periods=100, freq="min", tz="Asia/Tokyo"))
    )
    ax = SimulationDisplay.from_estimator(narx(time="t").fit(zoned, zoned["level"]), zoned).ax_
    assert ax.lines[0].get_xdata()[0] == np.datetime64("2026-01-01T09:00")
