"""Whose future a forecast is, and what a block that follows the training record may know."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import narx, rmse, tank
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit, cross_validate

from skfuzzyrec import NARXEmbedding, load, save
from skfuzzyrec.control import initial_state
from skfuzzyrec.streaming import Stream
from skfuzzyrec.uncertainty import PredictionIntervals

DAYS = pd.date_range("2026-01-01", periods=30)
RAMP = pd.DataFrame({"y": np.arange(30.0)}, index=DAYS)
PANEL = pd.DataFrame(
    {
        "y": [1.0, 2, 3, 4, 101, 102, 103, 104],
        "run": list("aaaabbbb"),
        "day": [*DAYS[:4], *DAYS[2:6]],
    }
)


def line(**options):
    return narx(LinearRegression(), output_lags=1, **options)


@pytest.mark.parametrize("first", [2, 9, 11, 20])
@pytest.mark.parametrize(
    ("index", "time"),
    [
        (DAYS, "auto"),
        (DAYS.to_period(), "auto"),
        (DAYS.tz_localize("Asia/Tokyo"), "auto"),
        (DAYS, "t"),
    ],
)
def test_rows_that_do_not_follow_are_refused_with_both_dates(first, index, time):
    X = RAMP.set_axis(index) if time == "auto" else RAMP.reset_index(names="t")
    plant = line(time=time).fit(X[:10], X.y[:10])
    assert_allclose(plant.forecast(X[10:12]), [10, 11])
    with pytest.raises(ValueError, match=f"starts at 2026-01-{first + 1:02}.*ends at 2026-01-10"):
        plant.forecast(X[first : first + 2])


def test_row_numbers_must_follow_unless_they_start_afresh():
    X = RAMP.reset_index(drop=True)
    plant = line().fit(X[:10])
    assert_allclose(plant.forecast(X[:2]), [10, 11])
    with pytest.raises(ValueError, match="starts at 20, but the history ends at 9"):
        plant.forecast(X[20:22])


def test_last_rows_without_an_output_can_be_forecast():
    X = RAMP[:10].mask(RAMP[:10] >= 8)
    plant = line().fit(X)
    assert_allclose(plant.forecast(X[8:]), [8, 9])
    assert_allclose(plant.forecast(RAMP[9:12], history=X), [9, 10, 11])
    assert plant.forecast(1).to_dict() == {DAYS[10]: pytest.approx(10)}
    with pytest.raises(ValueError, match="starts at 2026-01-08"):
        plant.forecast(X[7:])


@pytest.mark.parametrize("form", ["pandas", "polars", "levels", "file"])
def test_each_group_goes_on_from_its_own_end(form, tmp_path):
    future = pd.DataFrame({"run": list("bab"), "day": DAYS[[6, 4, 7]]})
    X, options = PANEL, {"group": "run", "time": "day"}
    if form == "levels":
        X = X.set_index(["run", "day"])
        future = future.assign(y=0).set_index(["run", "day"])
        options = {}
    if form == "polars":
        X, future = pl.from_pandas(X), pl.from_pandas(future)
    plant = narx(output_lags=1, **options).fit(X, X["y"])
    if form == "file":
        save(plant, tmp_path / "panel.skfr")
        plant = load(tmp_path / "panel.skfr")
    assert_allclose(plant.forecast(future), [105, 5, 106])
    assert_allclose(plant.forecast(2), [5, 6, 105, 106])
    if form != "polars":
        assert plant.forecast(1).index.tolist() == [("a", DAYS[4]), ("b", DAYS[6])]


def test_groups_without_times():
    plant = line(group="run").fit(PANEL[["y", "run"]], PANEL.y)
    assert_allclose(plant.forecast(pd.DataFrame({"run": ["a", "b"]})), [5, 105])
    history = PANEL[["y", "run"]].assign(y=PANEL.y + 10)
    assert_allclose(plant.forecast(pd.DataFrame({"run": ["a"]}), history=history), [15])
    with pytest.raises(ValueError, match="experiment 'c', but the history has only 'a', 'b'"):
        plant.forecast(pd.DataFrame({"run": ["c"]}))
    with pytest.raises(ValueError, match="does not say which"):
        plant.forecast(pd.DataFrame({"y": [0.0]}))
    for tool in initial_state, Stream:
        with pytest.raises(ValueError, match="2 experiments"):
            tool(plant, history)


def test_every_group_continues_in_predict_and_transform():
    later = pd.DataFrame({"y": [5.0, 105], "run": ["a", "b"], "day": DAYS[[4, 6]]})
    options = {"group": "run", "time": "day"}
    assert_allclose(line(**options, horizon=None).fit(PANEL, PANEL.y).predict(later), [5, 105])
    assert_array_equal(
        NARXEmbedding(**options).fit(PANEL, PANEL.y).transform(later), [[4, 3], [104, 103]]
    )


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([10, 11, 12, 14], "hole in time before 2026-01-15.*Add"),
        ([11, 10], "2026-01-11.* follows.*Sort"),
    ],
)
def test_a_future_with_a_bad_time_column(rows, cause):
    X = RAMP.reset_index(names="t")
    with pytest.raises(ValueError, match=cause):
        line(time="t").fit(X[:10], X.y[:10]).forecast(X.iloc[rows])


def seasonal(n=400):
    noise = np.random.default_rng(0).normal(0, 0.3, n).cumsum()
    return pd.DataFrame({"y": np.sin(np.arange(n) * np.pi / 12) + noise})


def test_a_short_fold_scores_the_error_of_a_forecast():
    X, plant = seasonal(), narx(LinearRegression(), output_lags=[1, 24, 48], horizon=None)
    folds = TimeSeriesSplit(3, test_size=24)
    result = cross_validate(
        plant, X, X.y, cv=folds, scoring="neg_root_mean_squared_error", return_estimator=True
    )
    for fitted, score, (_, test) in zip(
        result["estimator"], result["test_score"], folds.split(X), strict=True
    ):
        assert -score == pytest.approx(rmse(fitted.forecast(24), X.y[test]))
        assert_allclose(fitted.simulate(X.iloc[test]), fitted.forecast(24))


@pytest.mark.parametrize("horizon", [24, None])
@pytest.mark.parametrize("n_rows", [24, 60])
def test_a_fold_that_is_mostly_warm_up_is_refused(horizon, n_rows):
    X = seasonal().to_numpy()
    plant = narx(LinearRegression(), output_lags=[1, 48], horizon=horizon).fit(X[:300])
    with pytest.raises(ValueError, match=f"of these {n_rows} rows are warm-up"):
        plant.predict(X[300 : 300 + n_rows])


def test_a_short_simulation_is_no_echo():
    X = seasonal().to_numpy()
    plant = narx(LinearRegression(), output_lags=[1, 48]).fit(X[:300])
    spoilt = np.r_[X[300:312], np.full((12, 1), 99.0)]
    assert_array_equal(plant.simulate(X[300:324]), plant.simulate(spoilt))
    with pytest.raises(ValueError, match="warm_up=24 leaves nothing to simulate"):
        plant.simulate(X[300:324], warm_up=24)


def test_a_horizon_set_after_the_fit_still_reaches_back_into_the_training_record():
    X = tank(300)
    plant = narx().fit(X[:200], X.level[:200]).set_params(horizon=12)
    assert_allclose(plant.predict(X[200:]), plant.predict(X)[200:], atol=1e-10)


def test_neighbours_in_one_frame_do_not_continue_each_other():
    X = pd.concat([tank(200), tank(200, seed=1) + [0, 1]], ignore_index=True)
    for model, method in (narx(), "predict"), (NARXEmbedding(), "transform"):
        apply = getattr(model.fit(X[:200], X.level[:200]), method)
        assert_array_equal(apply(X[200:]), apply(X[200:].reset_index(drop=True)))
    named = X.rename_axis("sample")  # a name makes the index a clock
    assert not np.isnan(
        NARXEmbedding().fit(named[:200], named.level[:200]).transform(named[200:])
    ).any()


def test_intervals_widen_with_each_experiments_own_steps():
    walks = np.random.default_rng(0).normal(size=(2, 400)).cumsum(axis=1)
    X = pd.DataFrame({"y": walks.ravel(), "run": np.repeat(["a", "b"], 400)})
    intervals = PredictionIntervals(line(group="run").fit(X, X.y), X)
    lower, _, upper = intervals.forecast(pd.DataFrame({"run": list("ababab")}))
    widths = np.reshape(upper - lower, (3, 2))
    assert_allclose(widths[:, 0], widths[:, 1])
    assert_allclose(widths[:, 0], 2 * 1.645 * np.sqrt([1, 2, 3]), rtol=0.12)


def test_a_future_may_be_nothing_but_its_dates():
    plant = line().fit(RAMP[:10])
    forecast = plant.forecast(pd.DataFrame(index=DAYS[10:12]))
    assert_allclose(forecast, [10, 11])
    assert forecast.index.equals(DAYS[10:12])
    with pytest.raises(ValueError, match=r"2026-01-21.*2026-01-10"):
        plant.forecast(pd.DataFrame(index=DAYS[20:22]))


@pytest.mark.parametrize("freq", ["h", "2D", "W", "MS"])
@pytest.mark.parametrize("stated", [True, False])
def test_a_short_future_at_another_rate_is_refused(freq, stated):
    plant = line().fit(RAMP.set_axis(pd.date_range(end="2026-01-31", periods=30)))
    dates = pd.date_range("2026-02-01", periods=2, freq=freq)
    with pytest.raises(ValueError, match=r"Resample|hole"):
        plant.forecast(pd.DataFrame(index=dates if stated else list(dates)))
