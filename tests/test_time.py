"""The data convention: runs, gaps, clocks and leaks."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import narx, tank
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    TimeSeriesSplit,
    cross_validate,
    train_test_split,
)
from sklearn.pipeline import make_pipeline

from skfuzzyrec import LagEmbedding, NARXEmbedding
from skfuzzyrec.control import linearize


class Recorder(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_ = np.c_[X, y]
        return self

    def predict(self, X):
        return X[:, 0]


@pytest.fixture(params=["lag", "narx", "wrapper"])
def pairs(request):
    """Returns the complete (features, y) rows that each time-aware estimator makes."""

    def pairs(X, y, lags=1, **options):
        if request.param == "wrapper":
            return (
                narx(Recorder(), output_lags=lags, input_lags=lags, **options)
                .fit(X, y)
                .estimator_.rows_
            )
        embedding = LagEmbedding(lags, **options)
        if request.param == "narx":
            embedding = NARXEmbedding(output_lags=lags, input_lags=lags, **options)
        rows = np.c_[embedding.fit_transform(X, y), np.asarray(y)]
        assert len(rows) == len(X)
        return rows[~np.isnan(rows).any(axis=1)]

    return pairs


def ramp(index):
    return pd.DataFrame({"y": np.arange(len(index), dtype=float)}, index=index)


TWO_RUNS = pd.DataFrame({"y": [1, 2, 3, 4, 101, 102, 103, 104], "run": list("aaaabbbb")})


@pytest.mark.parametrize(
    ("X", "group"),
    [
        (TWO_RUNS, "run"),
        (pl.DataFrame(TWO_RUNS.to_dict("list")), "run"),
        (TWO_RUNS.to_numpy(), 1),
        (TWO_RUNS.set_axis([0, 1, 2, 3] * 2), "run"),
        (TWO_RUNS.iloc[[0, 4, 1, 5, 2, 6, 3, 7]].reset_index(drop=True), "run"),
        (TWO_RUNS.assign(k=[0, 1, 2, 3] * 2).set_index(["run", "k"]), None),
    ],
)
def test_lags_never_cross_runs(pairs, X, group):
    rows = pairs(X, np.asarray(X)[:, 0].astype(float), group=group)
    assert len(rows) == 6
    assert_array_equal(rows[:, 1] - rows[:, 0], 1)


def test_nor_do_they_inside_cross_validation():
    X = pd.DataFrame({"y": np.r_[1:16, 101:116], "run": np.repeat([0, 1], 15)})
    model = narx(Recorder(), output_lags=1, group="run")
    for fitted in cross_validate(model, X, X.y, cv=KFold(5), return_estimator=True)["estimator"]:
        assert_array_equal(np.diff(fitted.estimator_.rows_), 1)


def test_a_missing_sample_costs_its_rows(pairs):
    X = ramp(range(20)).replace(10, np.nan)
    assert len(pairs(X, X.y, lags=3)) == 13


def test_the_regressors_count_what_they_leave_out(regressor):
    X = ramp(range(20)).replace(10, np.nan)
    model = make_pipeline(NARXEmbedding(output_lags=3), regressor).fit(X, X.y)
    assert model[-1].n_incomplete_ == 7
    assert model.score(X, X.y) == pytest.approx(1)
    assert np.isfinite(model.predict(X)).all()


JITTER = pd.to_timedelta(np.arange(200) + np.random.default_rng(0).normal(0, 0.05, 200), "s")
REGULAR = {
    "monthly": pd.date_range("2020-01-31", periods=40, freq="ME"),
    "business": pd.bdate_range("2020-01-01", periods=40),
    "business, far east": pd.bdate_range("2020-01-01", periods=40, tz="Asia/Tokyo"),
    "daily over DST": pd.date_range("2021-03-10", periods=40, tz="Europe/Berlin"),
    "hourly over DST": pd.date_range("2021-10-30", periods=60, freq="h", tz="Europe/Berlin"),
    "jitter": pd.Timestamp("2020-01-01") + JITTER,
    "durations": JITTER,
    "periods": pd.period_range("2020Q1", periods=30, freq="Q"),
    "seconds": pd.Index(np.arange(50) * 0.1),
    "dates": pd.Index(pd.date_range("2020-01-01", periods=30).date),
    "times of day": pd.Index(pd.date_range("2020-01-01 08:00", periods=30, freq="min").time),
    "every tenth": pd.RangeIndex(0, 300, 10),
}


@pytest.mark.parametrize("name", REGULAR)
def test_regular_sampling_has_no_false_gaps(pairs, name):
    X = ramp(REGULAR[name][np.arange(len(REGULAR[name])).tolist()])
    X.index = pd.Index(list(X.index))  # without any stated frequency
    assert len(pairs(X, X.y)) == len(X) - 1
    assert len(pairs(X.reset_index(names="t"), X.y.to_numpy(), time="t")) == len(X) - 1
    holed = X.drop(X.index[12])
    assert len(pairs(holed, holed.y)) == len(X) - 3


@pytest.mark.parametrize("name", REGULAR)
@pytest.mark.parametrize("cut", [18, 19, 20, 21, 22])
def test_history_carries_over_only_where_the_index_proves_it(name, cut):
    X = ramp(REGULAR[name])
    embedding = NARXEmbedding().fit(X.iloc[:cut])
    assert_array_equal(embedding.transform(X.iloc[cut:]), NARXEmbedding().fit_transform(X)[cut:])
    assert np.isnan(embedding.transform(X.iloc[cut + 1 :])[0]).all()
    assert np.isnan(
        embedding.set_params(time=None).fit(X.iloc[:cut]).transform(X.iloc[cut:])[0]
    ).all()


def test_a_two_hour_hole(pairs):
    minutes = pd.date_range("2024-05-01", periods=300, freq="min")
    X = ramp(minutes).drop(minutes[100:220])
    assert_array_equal(np.diff(pairs(X, X.y)), np.ones((178, 1)))
    polars = pl.DataFrame({"t": X.index.to_numpy(), "y": X.y.to_numpy()})
    assert len(pairs(polars, polars["y"], time="t")) == 178


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (train_test_split(ramp(range(50)), random_state=0)[0], "aren't in time order"),
        (ramp(range(50))[::-1], "aren't in time order"),
        (ramp(pd.date_range("2024-01-01", periods=50))[::-1], "aren't in time order"),
        (
            ramp(pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-02", "2024-01-03"])),
            "2024-01-02.* repeated",
        ),
        (ramp(range(300)).sample(100, random_state=0).sort_index(), "gaps, so frequent.*time=None"),
        (ramp(range(3)), "has 3 sample.* up to 3"),
        (ramp([f"2024-01-{day:02}" for day in range(1, 20)]), "times are text"),
        (ramp([0, 1, np.nan, 3, 4]), "time of row 2 is missing"),
    ],
)
def test_bad_time_is_refused_with_its_cause(pairs, X, cause):
    with pytest.raises(ValueError, match=cause):
        pairs(X, X.y, lags=3)


def test_another_sampling_rate_is_refused():
    embedding = NARXEmbedding().fit(ramp(pd.date_range("2024", periods=30, freq="s")))
    with pytest.raises(ValueError, match="every 2, .* every 1 seconds"):
        embedding.transform(ramp(pd.date_range("2025", periods=30, freq="2s")))


def periods(freq, n=30):
    return pd.period_range("2026-01-01", periods=n, freq=freq)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pd.RangeIndex(30), pd.RangeIndex(0, 120, 4)),
        (pd.Index(np.arange(0, 120, 4)), pd.Index(np.arange(30))),
        (pd.RangeIndex(30), pd.Index(np.arange(30) / 2)),
        (periods("h"), periods("D")),
        (periods("h"), periods("D", 2)),
        (periods("15min"), periods("5min")),
        (periods("h"), periods("D").to_timestamp()),
    ],
)
def test_so_is_another_rate_of_integers_or_periods(first, second):
    embedding = NARXEmbedding().fit(ramp(first))
    with pytest.raises(ValueError, match="has a sample every .* Resample"):
        embedding.transform(ramp(second))


def test_one_rate_may_be_written_in_several_ways():
    embedding = NARXEmbedding(output_lags=1).fit(ramp(periods("h")))
    for index in periods("60min"), periods("h").to_timestamp(), pd.RangeIndex(30):
        assert_array_equal(embedding.transform(ramp(index))[1:, 0], np.arange(29))


def test_the_row_numbers_of_interleaved_groups_are_no_rate():
    X = ramp(range(40)).assign(run=[0, 1] * 20)
    embedding = NARXEmbedding(output_lags=1, group="run").fit(X, X.y)
    alone = X[X.run == 0].reset_index(drop=True)
    assert_array_equal(embedding.transform(alone)[1:, 0], alone.y[:-1])


@pytest.mark.parametrize(("freq", "seconds"), [("15min", 900), ("D", 86_400), ("Y", 31_557_600)])
def test_the_step_of_periods_is_in_seconds(freq, seconds):
    X = tank(60).set_axis(periods(freq, 60))
    model = narx(output_lags=1, input_lags=1, delay=1, horizon=1).fit(X, X.level)
    assert linearize(model, [1.0]).dt == seconds


@pytest.mark.parametrize(
    "spelling",
    ["%d %b %Y %H:%M:%S", "%Y-%m", "%m/%Y", "%B %Y", "%b-%y", "%d%b%Y", "%Y%m%d", "%Y%m%dT%H%M%SZ"]
    + ["%A, %B %d", "%H:%M", "%I %p", "%Y", "%G-W%V", "%YQ1", "Q1 %Y", "%YM%m", "%d.%m.%y", "%j"]
    + ["%d. März %Y", "%Y年%m月%d日", "%Y_%m_%d", "%j days", "%j.5 s", "%b"],
)
def test_times_as_text_are_refused(spelling):
    times = pd.date_range("2026-03-02 08:00", periods=20, freq="400D")[::-1]
    labels = [datetime.datetime.strftime(time, spelling) for time in times]
    for index in pd.Index(labels), pd.CategoricalIndex(labels):
        with pytest.raises(ValueError, match="times are text.*to_datetime"):
            NARXEmbedding().fit(ramp(index))


@pytest.mark.parametrize("label", ["row{}", "s{:03}", "sample {}", "market-{}", "{}x7f"])
def test_other_labels_are_positions(label):
    X = ramp([label.format(k) for k in range(20)])
    assert_array_equal(NARXEmbedding(output_lags=1).fit_transform(X)[1:, 0], X.y[:-1])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([datetime.timedelta(seconds=k) for k in range(20)], dtype=object),
        pd.Index(list(pd.date_range("2026", periods=20, tz="Asia/Tokyo")), dtype=object),
        pd.Index(list(periods("D", 20)), dtype=object),
        pd.interval_range(0, 20),
    ],
    ids=["durations", "zoned", "periods", "intervals"],
)
def test_times_as_objects_are_checked_for_order(index):
    with pytest.raises(ValueError, match="aren't in time order|times are text"):
        NARXEmbedding().fit(ramp(index[::-1]))


def test_times_of_day_that_pass_midnight_are_told_to_add_the_date():
    X = ramp(pd.date_range("2026-01-01 23:50", periods=30, freq="min").time)
    with pytest.raises(ValueError, match="midnight, add the date"):
        NARXEmbedding().fit(X)


def test_y_is_never_paired_by_position_against_its_index(pairs, regressor):
    X = tank(50)
    for fit in pairs, regressor.fit:
        with pytest.raises(ValueError, match="index of y differs"):
            fit(X, X.level.sample(frac=1, random_state=0))


@pytest.mark.parametrize("copy", [lambda y: y, lambda y: 1.8 * y + 32])
def test_the_output_at_lag_zero_is_refused_by_name(copy):
    X = tank(50).assign(gauge=lambda X: copy(X.level))
    for model in NARXEmbedding(delay=0), narx(delay=0), LagEmbedding({"gauge": [0, 1]}):
        with pytest.raises(ValueError, match="'gauge'.*leak"):
            model.fit(X, X.level)
    for model in (
        NARXEmbedding(output_lags=[0, 1]),
        narx(output_lags=[0]),
        LagEmbedding([0]),
    ):
        with pytest.raises(ValueError, match="'level'.*leak"):
            model.fit(X[["pump", "level"]], X.level)
    assert narx(LinearRegression()).fit(X, X.level).input_lags_["gauge"] == []


def test_a_record_without_its_output_is_told_how():
    X = tank(50).assign(valve=np.arange(50))
    with pytest.raises(ValueError, match=r"must hold the measured output.*X\.assign"):
        NARXEmbedding().fit(X[["pump", "valve"]], X.level)


def test_names_lags_and_scaled_outputs():
    X = tank(30).assign(valve=np.arange(30.0) ** 2, note="ok")
    embedding = NARXEmbedding(output_lags=[1, 3], input_lags={"pump": 2, "valve": [5]}, delay=0)
    features = embedding.set_output(transform="pandas").fit_transform(
        X, (3 * X.level - 7).rename("z")
    )
    shifts = {"level[k-1]": X.level.shift(1), "level[k-3]": X.level.shift(3), "pump[k]": X.pump}
    pd.testing.assert_frame_equal(
        features,
        pd.DataFrame(shifts | {"pump[k-1]": X.pump.shift(), "valve[k-5]": X.valve.shift(5)}),
    )


@pytest.mark.parametrize(
    "options",
    [
        {"output_lags": -1},
        {"input_lags": [-1]},
        {"delay": -1},
        {"output_lags": 1.5},
        {"delay": "x"},
    ],
)
def test_bad_lags_name_their_parameter(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        NARXEmbedding(**options).fit(tank(30), tank(30).level)


def test_the_estimate_is_the_conditional_mean():
    X = tank(300) + 300
    plain = NARXEmbedding(input_lags=0).fit_transform(X, X.level)
    filled = NARXEmbedding(input_lags=0, fill="estimate").fit_transform(X, X.level)
    assert_allclose(filled[0], plain[2:].mean(axis=0))
    assert_allclose(
        filled[1, 1], LinearRegression().fit(plain[2:, :1], plain[2:, 1]).predict(plain[1:2, :1])[0]
    )


@pytest.mark.parametrize("scoring", [None, "neg_root_mean_squared_error"])
@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_search_finds_the_dead_time(regressor, scoring, as_array, wrapped):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"u": rng.normal(size=300), "y": 0.05 * rng.normal(size=300)})
    for k in range(4, 300):
        X.loc[k, "y"] += 0.5 * X.y[k - 1] + np.tanh(X.u[k - 4])
    model, name = narx(regressor, input_lags=1), "delay"
    if not wrapped:
        model, name = make_pipeline(NARXEmbedding(input_lags=1), regressor), "narxembedding__delay"
    search = GridSearchCV(
        model, {name: range(1, 7)}, cv=TimeSeriesSplit(2), scoring=scoring, error_score="raise"
    )
    assert search.fit(X.to_numpy() if as_array else X, X.y).best_params_ == {name: 4}
    assert NARXEmbedding(output_lags="auto", input_lags="auto", delay="auto").fit(
        X, X.y
    ).input_lags_ == {"u": [4]}
