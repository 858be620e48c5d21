"""Values and tables as users have them, through every estimator."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import mixer, narx, tank
from sklearn.base import clone
from sklearn.datasets import load_diabetes, make_friedman1, make_regression
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from skfuzzyrec import LagEmbedding, NARXEmbedding, NARXRegressor


@pytest.fixture(params=["bare", "lag", "pipeline", "wrapped", "free run", "no settings"])
def model(request, regressor):
    return {
        "bare": regressor,
        "lag": make_pipeline(LagEmbedding(), regressor),
        "pipeline": make_pipeline(NARXEmbedding(), regressor),
        "wrapped": narx(regressor),
        "free run": narx(regressor, horizon=None, n_candidates=4),
        "no settings": NARXRegressor(regressor, n_candidates=4),
    }[request.param]


def whole_numbers():
    X = (100 * tank(150)).round()
    return X.assign(on=(X.pump > 120) * 1.0)


def read_only(X):
    X = X.to_numpy().copy()
    X.flags.writeable = False
    return X


def test_every_container_gives_the_float64_result(model):
    X = whole_numbers()
    expected = clone(model).fit(X.to_numpy(), X.level.to_numpy()).predict(X.to_numpy())
    for other in (
        X.astype({"pump": int, "level": "float32", "on": bool}),
        X.astype({"pump": "Int64", "level": "Float64", "on": "boolean"}),
        pl.DataFrame(X.to_dict("list")),
        X.to_numpy(np.float32),
        X.to_numpy(int),
        np.asfortranarray(X),
        read_only(X),
        X.to_numpy().tolist(),
    ):
        before = np.array(other, dtype=float)
        assert_array_equal(clone(model).fit(other, X.level.tolist()).predict(other), expected)
        assert_array_equal(np.array(other, dtype=float), before)


def test_nulls_are_missing_samples(model):
    X = whole_numbers()
    X.iloc[[20, 90], [0, 2]] = np.nan
    expected = clone(model).fit(X, X.level).predict(X)
    nullable = X.astype({"pump": "Int64", "on": "boolean"})
    for other in (
        nullable,
        pl.DataFrame(nullable.astype(object).where(X.notna(), None).to_dict("list")),
    ):
        assert_array_equal(clone(model).fit(other, other["level"]).predict(other), expected)


def test_constant_and_duplicated_columns(model):
    X = tank(200).assign(twin=lambda X: X.pump, still=0.1)
    assert model.fit(X, X.level).score(X, X.level) > 0.98


def test_a_constant_output(model):
    X = tank(80).assign(level=0.3)
    assert_allclose(model.fit(X, X.level).predict(X), 0.3)


def test_more_features_than_rows(model):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(15, 40))).add_prefix("c")
    predicted = model.fit(X, X.c0).predict(X + 0.1)
    assert np.abs(predicted).max() < 10


@pytest.mark.parametrize("odd", ["high", "1.5", pd.Timestamp("2024-01-01"), np.inf, 1j])
def test_a_bad_column_is_named(model, odd):
    X = tank(40)
    with pytest.raises(ValueError, match="'remark'"):
        model.fit(X.assign(remark=odd), X.level)


def test_a_column_missing_at_predict_is_named(model):
    X = tank(60)
    with pytest.raises(ValueError, match="pump"):
        model.fit(X, X.level).predict(X[["level"]])


def test_two_outputs(model):
    X = mixer(300)
    assert model.fit(X, X[["q", "p"]]).predict(X).shape == (300, 2)
    assert model.score(X, X[["q", "p"]]) > 0.97


def test_zero_weights_are_the_same_as_leaving_rows_out(regressor):
    X, weight = tank(200), np.random.default_rng(0).uniform(0.5, 2, 200)
    weight[50:70] = weight[130] = 0
    kept, features = weight > 0, NARXEmbedding().fit_transform(X, X.level)
    for model, rows in (
        (regressor, features),
        (narx(regressor), X),
        (narx(regressor, horizon=None, n_candidates=4), X),
    ):
        spoilt = np.array(rows)
        spoilt[~kept] = 99.0
        spoilt = pd.DataFrame(spoilt, columns=X.columns) if rows is X else spoilt
        weighted = clone(model).fit(spoilt, X.level.where(kept, 99.0), sample_weight=weight)
        dropped = clone(model).fit(rows[kept], X.level[kept], sample_weight=weight[kept])
        assert_allclose(weighted.predict(rows), dropped.predict(rows), atol=1e-9)


def test_weights_count(regressor):
    X, y = np.tile(np.linspace(0, 1, 50), 2)[:, None], np.repeat([0.0, 1.0], 50)
    assert_allclose(regressor.fit(X, y, sample_weight=1 + 2 * y).predict(X), 0.75, atol=0.02)


def test_a_failed_fit_leaves_the_estimator_as_it_was(regressor, monkeypatch):
    X = tank(100)

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    for model in regressor, narx(regressor), NARXRegressor(regressor, n_candidates=1):
        fitted = clone(model).fit(X, X.level)
        before = fitted.predict(X)
        with monkeypatch.context() as patch:
            patch.setattr(type(regressor), "_keep", interrupt)
            for own in model, fitted:
                with pytest.raises(KeyboardInterrupt):
                    own.fit(X.assign(extra=1.0), X.level)
        assert_array_equal(fitted.predict(X), before)
        assert not [name for name in vars(model) if name.endswith("_")]
        with pytest.raises(NotFittedError):
            model.predict(X)


@pytest.mark.parametrize(
    ("data", "least"),
    [
        (make_friedman1(440, noise=1, random_state=0), 0.88),
        (make_regression(440, 30, noise=10, random_state=0), 0.99),
        (load_diabetes(return_X_y=True), 0.5),
    ],
)
def test_as_a_drop_in_regressor(regressor, data, least):
    X, y = data
    assert regressor.fit(X[:330], y[:330]).score(X[330:], y[330:]) > least
