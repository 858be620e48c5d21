"""Columns that tell of the output without acting on the plant, and plants that look like them."""

import numpy as np
import pandas as pd
import pytest
from plants import delayed, heater, lagging, rmse
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

from skfuzzyrec import NARXRegressor
from skfuzzyrec._estimation.structure.selection import find_roles
from skfuzzyrec._records.record import Record
from skfuzzyrec.control import linearize

AVERAGES = {
    "moving average": lambda X: X.y.rolling(5).mean(),
    "long and rounded": lambda X: X.y.rolling(30).mean().round(2),
    "of the past": lambda X: X.y.shift().rolling(10).mean(),
    "centred": lambda X: X.y.rolling(5, center=True).mean(),
    "exponential": lambda X: X.y.ewm(alpha=0.2).mean(),
}
DERIVED = AVERAGES | {
    "moving sum": lambda X: X.y.rolling(8).sum(),
    "difference": lambda X: X.y.diff(),
    "rate of change": lambda X: 60 * X.y.diff().shift(-1),
    "next value": lambda X: X.y.shift(-1),
    "running total": lambda X: X.y.cumsum(),
    "gap to an input": lambda X: X.steam - X.y,
    "the same, reversed": lambda X: (X.y - X.steam).round(2),
    "product": lambda X: 4.2 * X.y * X.feed,
    "ratio": lambda X: X.y / X.steam,
}


def disturbed_heater(n=1500):
    X = heater(n)[0]
    return X.assign(y=X.y + lagging(np.random.default_rng(1).normal(0, 5, n), 30))


def used(X, **options):
    model = NARXRegressor(LinearRegression(), horizon=1, **options).fit(X, X.y)
    return {name for name, lags in model.input_lags_.items() if lags}


def dropped(X):
    """Return the columns, before the last, that are not even offered to the search."""
    inputs = list(range(X.shape[1] - 1))
    found = find_roles(Record.of_run(X.to_numpy()), inputs, inputs, np.array([len(inputs)]))[0]
    return set(X.columns[list(found)])


@pytest.mark.parametrize("name", DERIVED)
def test_a_column_computed_from_the_output_is_no_input(name):
    X = disturbed_heater().assign(extra=DERIVED[name])
    assert dropped(X[["steam", "feed", "extra", "y"]]) == {"extra"}
    assert used(X) == {"steam", "feed"}


@pytest.mark.parametrize("name", AVERAGES)
def test_an_average_is_found_without_another_input(name):
    assert not used(disturbed_heater().assign(extra=AVERAGES[name])[["extra", "y"]])


def test_a_column_computed_within_each_run_is_found_despite_gaps():
    X = disturbed_heater().assign(run=np.arange(1500) // 100)
    X.loc[7::53, "y"] = np.nan
    X["extra"] = X.groupby("run").y.diff()
    assert used(X, group="run") == {"steam", "feed"}


def test_a_derived_column_can_be_asked_for():
    X = disturbed_heater().assign(extra=AVERAGES["of the past"])
    assert used(X, input_lags={"steam": "auto", "extra": 1}) == {"steam", "extra"}


@pytest.mark.parametrize("seed", range(200))
def test_no_input_of_a_plant_is_dropped(seed):
    rng, n = np.random.default_rng(seed), 600

    def signal():
        noise = rng.normal(size=n)
        kinds = noise, lagging(noise, 10), noise.repeat(20)[:n], np.sin(np.arange(n) / noise[0])
        return kinds[rng.integers(4)] + rng.choice([0, 10])

    def response(u):
        poles = [[], [1.0], rng.uniform(-0.9, 0.95, rng.integers(1, 3))][rng.integers(3)]
        taps = [[1.0], [-1.0], [2.0], rng.normal(size=2), np.ones(4) / 4][rng.integers(5)]
        return lfilter(taps, np.atleast_1d(np.poly(poles)), delayed(u, rng.integers(3)))

    a, b = signal(), signal()
    y = response(a) + rng.integers(2) * response(b)
    y += rng.choice([0, 0.001, 0.1]) * y.std() * rng.normal(size=n)
    X = pd.DataFrame({"a": a, "b": b, "noisy a": a + 0.3 * a.std() * rng.normal(size=n), "y": y})
    assert not dropped(X) & {"a", "b"}


@pytest.mark.parametrize("combine", [np.add, np.subtract, np.multiply, np.divide])
def test_a_static_plant_keeps_both_its_inputs(combine):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 500))
    assert not dropped(pd.DataFrame({"a": a, "b": b, "y": combine(a, b)}))


def loop(seed=0, integral=0.08, n=1500):
    """A historian's four tags of a control loop, whose plant has a gain of 1.5."""
    rng = np.random.default_rng(seed)
    aims, load = np.repeat(rng.uniform(-1, 1, n), 60)[:n], rng.normal(0, 0.01, n).cumsum()
    x, total, rows = 0.0, 0.0, []
    for aim, own in zip(aims, load, strict=True):
        y = x + 0.01 * rng.normal()
        total += integral * (aim - y)
        valve = 0.8 * (aim - y) + total
        rows.append((aim, valve, aim - y, y))
        x = 0.9 * x + 0.15 * (valve + own)
    return pd.DataFrame(rows, columns=["set point", "valve", "error", "y"])


@pytest.mark.parametrize("decimals", [3, 15])
@pytest.mark.parametrize("integral", [0.08, 0])
def test_a_loop_gives_the_plant_alone(integral, decimals):
    X = loop(integral=integral).round(decimals)
    assert dropped(X) == {"set point", "error"}


@pytest.mark.parametrize("name", [name for name in DERIVED if name != "long and rounded"])
def test_a_column_computed_in_a_loop_is_no_input(name):
    X = loop()[["valve", "y"]] + 5
    X["extra"] = DERIVED[name](X.assign(steam=X.valve, feed=X.valve))
    assert dropped(X[["valve", "extra", "y"]]) == {"extra"}


def test_a_loop_without_noise_keeps_its_valve_and_its_load():
    rng, x, rows = np.random.default_rng(0), 0.0, []
    for aim, load in zip(rng.normal(size=25).repeat(60), rng.normal(size=1500), strict=True):
        rows.append((valve := 0.8 * (aim - x), load, x))
        x = 0.9 * x + 0.15 * (valve + load)
    assert not dropped(pd.DataFrame(rows, columns=["valve", "load", "y"]))


def test_the_model_of_a_loop_has_the_gain_of_its_plant():
    X = loop().round(3)
    model = NARXRegressor(n_candidates=4, random_state=0).fit(X, X.y)
    assert [name for name, lags in model.input_lags_.items() if lags] == ["valve"]
    assert linearize(model, {"valve": 0}).step(n=31)[1][1][30, 0] == pytest.approx(1.436, rel=0.1)


def test_a_set_point_stays_where_the_valve_is_not_recorded():
    assert dropped(loop().drop(columns="valve")) == {"error"}


def test_a_measured_input_is_no_set_point():
    rng = np.random.default_rng(0)
    force = lagging(rng.normal(size=2000), 20)
    y = delayed(lagging(force, 3), 1) + 0.01 * rng.normal(size=2000)
    drive = 3 * (force - y) + 0.01 * rng.normal(size=2000)
    assert not dropped(pd.DataFrame({"force": force, "drive": drive, "y": y}))


def test_an_input_that_acts_at_once_is_no_set_point():
    rng = np.random.default_rng(0)
    inlet = rng.normal(size=100).repeat(10)
    heat = 0.2 * rng.normal(size=1000) - inlet  # a feedforward controller, with dither
    assert not dropped(pd.DataFrame({"inlet": inlet, "heat": heat, "y": inlet + 0.3 * heat}))


def test_a_linear_model_does_not_balance_on_an_unstable_mode():
    train, test = (loop(seed)[["set point", "y"]] for seed in (0, 1))
    model = NARXRegressor(n_candidates=4, random_state=0).fit(train, train.y)
    assert rmse(model.simulate(test), test.y) < 0.04


def test_a_few_rows_prove_no_sum():
    a, b, y = np.random.default_rng(0).normal(size=(3, 500))
    a[:3], b[:3], y[:3] = [0, 5.1, 10], [0, 5, 10], [0, 0.1, 0]
    y[3:200] = np.nan  # the later rows are measured, but none beside a known b
    b[200:] = np.nan
    y[200:] = a[200:] + y[200:]
    assert not dropped(pd.DataFrame({"a": a, "b": b, "y": y}))
