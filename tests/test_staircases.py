"""Outputs that a historian repeats between measurements."""

import pytest
from plants import heater, narx
from sklearn.linear_model import LinearRegression


def held(X, every=10):
    return X.assign(y=X.y.where(X.index % every == 0).ffill())


@pytest.mark.parametrize("every", [5, 30])
def test_a_laboratory_value_that_is_repeated_is_named(every):
    X = held(heater(1500)[0], every)
    with pytest.warns(UserWarning, match="'y' stands still.*mask"):
        narx(LinearRegression()).fit(X, X.y)


STAIRCASES = {
    "rounded": lambda X: (X.y / 4).round(),
    "a quick plant": lambda X: X.steam.shift(3).bfill() + X.feed,
    "mostly off": lambda X: (X.y - X.y.quantile(0.85)).clip(lower=0),
}


@pytest.mark.parametrize("name", STAIRCASES)
def test_other_staircases_get_no_warning(name, recwarn):
    X = heater(1500)[0].assign(y=STAIRCASES[name])
    narx(LinearRegression()).fit(X, X.y)
    narx(LinearRegression(), clean=False).fit(own := held(X), own.y)
    assert not recwarn
