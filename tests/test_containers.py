"""Containers that hold missing samples in their own way, or that are no single table."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from plants import narx, tank
from sklearn.linear_model import LinearRegression

from skfuzzyrec import NARXEmbedding, SVRNeuroFuzzyRegressor

LAGS = {"output_lags": 1, "input_lags": 1, "delay": 1}
MODELS = {
    "wrapper": lambda: narx(LinearRegression(), **LAGS, horizon=1),
    "embedding": lambda: NARXEmbedding(**LAGS),
    "bare": SVRNeuroFuzzyRegressor,
}


def result(name, X, y):
    model = MODELS[name]().fit(X, y)
    return model.transform(X) if name == "embedding" else model.predict(X)


def masked(X, dtype=float):
    return np.ma.array(np.nan_to_num(X, nan=150).astype(dtype), mask=np.isnan(X))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "convert",
    [
        masked,
        lambda X: masked(X, int),
        lambda X: list(masked(X)) if X.ndim == 2 else masked(X),
        lambda X: np.where(np.isnan(X), pd.NA, X),
        lambda X: np.where(np.isnan(X), None, X).tolist(),
    ],
    ids=["masked", "masked integers", "masked rows", "pd.NA", "None"],
)
def test_masked_samples_are_missing(name, convert):
    X = (100 * tank(100)).round().to_numpy(copy=True)
    X[20, 0] = X[50, 1] = np.nan
    assert_array_equal(result(name, convert(X), convert(X[:, 1])), result(name, X, X[:, 1]))


def test_a_masked_weight_is_not_read():
    X = tank(50)
    with pytest.raises(ValueError, match="finite.*zero leaves a row out"):
        MODELS["bare"]().fit(X, X.level, sample_weight=np.ma.array(np.ones(50), mask=X.index == 7))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("X", "remedy"),
    [
        ([tank(30), tank(30)], "several runs.*concat.*group="),
        ([tank(30), tank(40)], "several runs"),
        ([tank(30).to_numpy(), tank(40).to_numpy()], "several runs"),
        ([np.ones(30), np.ones(40)], "several runs"),
        (np.ones((2, 30, 2)), "several runs"),
        (tank(30).to_dict("list"), r"DataFrame\(X\)"),
        (tank(30).to_records(), r"DataFrame\(X\)"),
        (pl.LazyFrame(tank(30).to_dict("list")), r"X\.collect"),
    ],
)
def test_what_is_no_single_table_is_told_how_to_become_one(name, X, remedy):
    with pytest.raises(ValueError, match=remedy):
        MODELS[name]().fit(X, np.ones(30))


def test_runs_joined_as_the_error_says_stay_apart():
    runs = [tank(30), tank(40)]
    X = pd.concat(runs, keys=range(len(runs)))
    assert MODELS["wrapper"]().fit(X, X.level).n_incomplete_ == 2


@pytest.mark.parametrize("name", ["wrapper", "embedding"])
def test_an_output_that_was_never_measured_is_named(name):
    X = tank(40)
    blank = X.assign(level=np.nan)
    for y in blank.level, X.level:
        with pytest.raises(ValueError, match="'level' holds only NaN"):
            MODELS[name]().fit(blank, y)
    with pytest.raises(ValueError, match="y holds only NaN"):
        MODELS[name]().fit(X.to_numpy(), blank.level.to_numpy())


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ("level", r"X\['level'\]"),
        (["high"] * 40, "of y holds text.*drop it.$"),
        (np.ones(39), "40 rows but y has 39.*NaN"),
        ([np.ones(10), np.ones(30)], "several runs"),
    ],
)
def test_a_bad_target_is_told_its_own_remedy(y, cause):
    with pytest.raises(ValueError, match=cause):
        MODELS["wrapper"]().fit(tank(40), y)


def test_a_blank_output_is_named_before_lags_are_chosen():
    with pytest.raises(ValueError, match="'level' holds only NaN"):
        NARXEmbedding(output="level", delay="auto").fit(tank(60).assign(level=np.nan))


def test_a_masked_future_input_is_missing():
    model = MODELS["wrapper"]().fit(tank(40), tank(40).level)
    with pytest.raises(ValueError, match="needs future values"):
        model.forecast(np.ma.array([1.0, 9.0, 1.0], mask=[0, 1, 0]))
