"""Cleaning: faults go, and whatever a plant could have done stays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import narx, rmse, tank, two_tanks
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression

from skfuzzyrec._records.cleaning import bridge_inputs, find_faults
from skfuzzyrec._records.excursions import bulk_range

ONE_RUN = np.zeros(1, dtype=np.int64)
N = 2000


def faults(signals, starts=ONE_RUN):
    """The last signal is the output."""
    return find_faults(signals, starts, [signals.shape[1] - 1])


def late(u, delay):
    return np.append(np.full(delay, u[0]), u[: len(u) - delay])


def lag(u, pole):
    return lfilter([1 - pole], [1, -pole], u - u[0]) + u[0]


def steps(rng, low, high):
    return np.repeat(rng.uniform(low, high, N), rng.integers(50, 70, N))[:N]


def heater(rng):
    steam, feed = steps(rng, 20, 80), steps(rng, 8, 14)
    heat = lag(9 * np.sqrt(late(steam, 5)) - 3 * late(feed, 18), 0.935)
    return np.c_[steam, feed, rng.normal(size=N), lag(heat + 50, 0.78) + rng.normal(0, 0.15, N)]


def sparse_heater(rng):
    signals = heater(rng)
    signals[np.arange(N) % 30 > 0, -1] = np.nan
    return signals


def quick(rng):
    u = rng.normal(10, 1, N)
    return np.c_[u, lag(late(u, 1), 0.5) + rng.normal(0, 0.05, N)]


def static(rng):
    u = rng.normal(10, 1, N)
    return np.c_[u, 2 * u + rng.normal(0, 0.1, N)]


def river(rng, pole=0.3, delay=1):
    rain = rng.exponential(6, N) * (rng.random(N) < 0.25)
    runoff = late(0.8 * np.maximum(rain - 15, 0) + 0.02 * rain, delay)
    return np.c_[rain, lfilter([1], [1, -pole], runoff) + rng.normal(0, 0.05, N)]


def pulses(rng, response, pole=0.0, delay=1, floor=0.0, count=20):
    u = rng.normal(0, floor, N)
    u[rng.choice(np.arange(10, N - 200), count, replace=False)] = rng.choice([-5, 5], count)
    return np.c_[u, lfilter([1], [1, -pole], late(response(u), delay)) + rng.normal(0, 0.02, N)]


def driven(rng, u, response, delay=1, pole=0.0):
    return np.c_[u, lag(late(response(u), delay), pole) + rng.normal(0, 0.01, N)]


def rectify(u):
    return np.maximum(u, 0)


def with_outlier(rng):
    u = rng.normal(size=N)
    u[700] = 25
    return u


def gated(rng):
    u = rng.normal(size=(N, 2))
    return np.c_[u, late(5.0 * (u > 1.3).all(axis=1), 2) + rng.normal(0, 0.05, N)]


def bypass(rng):
    signals = heater(rng)
    signals[:, 2] = (np.arange(N) >= 700) & (np.arange(N) < 900)
    signals[:, 3] += 150 * signals[:, 2]
    return signals


def shocks(rng, pole):
    kicks = rng.normal(size=N)
    kicks[100::300] += 60
    return lfilter([1], [1, -pole], kicks)[:, None]


def daily_peak(rng):
    return (rng.normal(size=N) + 30 * (np.arange(N) % 24 == 7))[:, None]


def ringing(rng):
    y = rng.normal(size=N)
    y[900:960] += 30 * np.hanning(60) * np.sin(2.1 * np.arange(60))
    return y[:, None]


def held(rng, spans, value=0.0, decimals=15):
    """A slow, noisy series that is forced to one value for some spans."""
    y = np.round(3 * np.sin(np.arange(N) / 50) + rng.normal(0, 0.05, N), decimals)
    for start, stop in spans:
        y[start:stop] = value
    return y[:, None]


def short_tail(rng):
    y = rng.uniform(-2, 2, (N, 1))
    y[900:904, 0] = 40 * 0.15 ** np.arange(4)
    return y


def batch(rng):
    y = np.r_[np.full(300, 5.0), np.zeros(50), np.linspace(0.002, 5, N - 350)]
    return (y + (y > 0) * rng.uniform(0, 0.001, N))[:, None]


def calm_spell(rng, level, stop):
    y = held(rng, [])
    y[700:stop] = rng.normal(level, 0.05, (stop - 700, 1))
    return y


def unequal_pulses(rng):
    u = np.zeros(N)
    u[10::40], u[25::400] = rng.uniform(1, 2, 50), -5
    return driven(rng, u, rectify, pole=0.5)


def spaced(rng):
    """Twenty strong triggers, and a weak one."""
    u = rng.normal(size=N)
    u[50::100], u[777] = 4, 1.5
    y = 5.0 * (u == 4)
    y[777] = 5
    return np.c_[u, late(y, 2) + rng.normal(0, 0.05, N)]


SOUND = {
    "ringing": ringing,
    "a steep start": lambda rng: (rng.normal(size=N) + 10 * (np.arange(N) < 2))[:, None],
    "a shock with a short tail": short_tail,
    "a leap to a usual limit": lambda rng: np.maximum(held(rng, [(160, 165)], -2.8), -2.8),
    "a batch that is emptied": batch,
    "a coarse sensor": lambda rng: held(rng, [(75, 80)], -0.95, decimals=1),
    "mostly at one value": lambda rng: held(rng, [(240, 1800)], 1.0),
    "a calm spell within the range": lambda rng: calm_spell(rng, 0, 1020),
    "mostly calm": lambda rng: calm_spell(rng, 9, N)[500:],
    "unequal pulses": unequal_pulses,
    "a weak trigger": spaced,
    "heater": heater,
    "sparse heater": sparse_heater,
    "floods": river,
    "flash floods": lambda rng: river(rng, pole=0),
    "late floods": lambda rng: river(rng, pole=0, delay=90),
    "rectified pulses": lambda rng: pulses(rng, rectify),
    "rectified pulses in noise": lambda rng: pulses(rng, rectify, pole=0.3, floor=0.1),
    "rectified pulses at once": lambda rng: pulses(rng, rectify, delay=0, floor=0.01),
    "squared pulses": lambda rng: pulses(rng, np.square, delay=45, floor=0.1),
    "saturated pulses": lambda rng: pulses(rng, np.tanh, pole=0.8, floor=0.3),
    "one late impulse": lambda rng: pulses(rng, np.abs, delay=45, count=1),
    "one slow impulse": lambda rng: pulses(rng, np.abs, pole=0.95, floor=0.01, count=1),
    "one large input": lambda rng: driven(rng, with_outlier(rng), np.positive, 3, 0.7),
    "dead zone": lambda rng: driven(rng, rng.normal(size=N), lambda u: u - np.clip(u, -2.5, 2.5)),
    "dead zone in steps": lambda rng: driven(rng, steps(rng, 0, 1), lambda u: rectify(u - 0.9)),
    "static steps": lambda rng: driven(rng, steps(rng, 0, 1), np.positive, 0),
    "kicks at steps": lambda rng: driven(rng, steps(rng, 0, 1), lambda u: u - late(u, 1)),
    "a step test": lambda rng: driven(rng, 1.0 * (np.arange(N) > 10), np.positive, 8),
    "a noisy step test": lambda rng: driven(
        rng, rng.normal(np.arange(N) > 400, 0.01), np.positive, 0
    ),
    "on and off": lambda rng: driven(
        rng, (steps(rng, 0, 1) > 0.3) * rng.normal(5, 0.01, N), np.positive, 2, 0.99
    ),
    "an idle switch": lambda rng: np.c_[
        rng.normal(5 * (steps(rng, 0, 1) > 0.3), 0.01), heater(rng)
    ],
    "two inputs at once": gated,
    "a bypass valve": bypass,
    "unmeasured shocks": lambda rng: shocks(rng, 0.3),
    "lasting shocks": lambda rng: shocks(rng, 0.8),
    "a daily peak": daily_peak,
    "a clipped sensor": lambda rng: np.clip(quick(rng), [0, 9.5], 20),
    "intermittent": lambda rng: (rng.exponential(size=N) * (rng.random(N) < 0.03))[:, None],
}


def put(rows, columns, value):
    def spoil(signals, rng):
        block = np.ix_(np.r_[rows], np.arange(signals.shape[1])[columns])
        signals[block] = value(signals[block], rng) if callable(value) else value

    return spoil


def scatter(signals, rng):
    signals[rng.random(signals.shape) < 0.03] = -9999


OUTPUT, FIRST, ALL = [-1], [0], slice(None)
FAULTY = {
    "spikes": (heater, put([0, 300, 301, 900, N - 1], OUTPUT, lambda y, rng: y + 60)),
    "spikes in a quick plant": (quick, put([300, 900], OUTPUT, lambda y, rng: y - 7)),
    "a spike among floods": (river, put([900], OUTPUT, -30)),
    "a spike long after a pulse": (
        lambda rng: np.c_[np.arange(N) == 860, heater(rng)],
        put([900], OUTPUT, -9999),
    ),
    "a spike in a smooth input": (
        lambda rng: driven(rng, lag(rng.normal(size=N), 0.9), np.positive, pole=0.5),
        put([900], FIRST, 1.8),
    ),
    "zeros near a noisy input's range": (
        lambda rng: driven(rng, rng.uniform(20, 80, N), np.positive, pole=0.5),
        put(slice(900, 920), FIRST, 0),
    ),
    "a burst while a noisy input leaps": (
        lambda rng: np.c_[np.r_[rng.random(900), 2, 2.1, 2, rng.random(N - 903)], heater(rng)],
        put(slice(900, 903), OUTPUT, 0),
    ),
    "three fill values": (heater, put(slice(900, 903), OUTPUT, -9999)),
    "ten zeros": (heater, put(slice(900, 910), OUTPUT, 0)),
    "a noisy burst": (heater, put(slice(900, 908), OUTPUT, lambda y, rng: y + 200)),
    "every fifth": (heater, put(slice(0, N, 5), OUTPUT, -9999)),
    "a sparse output": (sparse_heater, put([600, 630, 1500], OUTPUT, -9999)),
    "an input of a sparse output": (sparse_heater, put(slice(900, 903), FIRST, -9999)),
    "an input's fill values": (heater, put([300, 900, 901, 902], FIRST, -9999)),
    "an input's zeros": (heater, put(slice(900, 910), [1], 0)),
    "an input's spike": (quick, put([900], FIRST, 25)),
    "an idle input": (heater, put([900], [2], 9999)),
    "rain": (river, put([300, 900], FIRST, -999)),
    "a whole row": (heater, put([900], ALL, -9999)),
    "whole rows of a quick plant": (quick, put([300, 900, 901], ALL, -9999)),
    "a whole row of a static plant": (static, put([900], ALL, -9999)),
    "scattered": (heater, scatter),
    "a shutdown": (heater, put(slice(900, 1200), ALL, 0)),
    "a shutdown at the start": (heater, put(slice(0, 300), ALL, 0)),
    "a noisy shutdown": (
        heater,
        put(slice(900, 1200), [0, 1, 3], lambda x, rng: rng.normal([0, 0, 20], 0.15, x.shape)),
    ),
    "a dead sensor": (heater, put(slice(900, 1700), OUTPUT, 0)),
}


def spoilt(name, seed=0):
    """Return a record with faults, and where they are."""
    (plant, spoil), rng = FAULTY[name], np.random.default_rng(seed)
    sound = plant(rng)
    signals = sound.copy()
    spoil(signals, rng)
    return signals, (signals != sound) & ~np.isnan(signals)


@pytest.mark.parametrize("name", SOUND)
def test_what_a_plant_does_stays(name):
    assert not faults(SOUND[name](np.random.default_rng(0))).any()


@pytest.mark.parametrize("name", FAULTY)
def test_faults_go_and_nothing_else(name):
    signals, wrong = spoilt(name)
    signals.flags.writeable = False
    assert_array_equal(np.argwhere(faults(signals)), np.argwhere(wrong))


@pytest.mark.parametrize("name", [name for name in FAULTY if "static" not in name])
def test_units_do_not_matter(name):
    signals, wrong = spoilt(name)
    gains = np.array([7, 1e6, -3, 1, -1e-6])[-signals.shape[1] :]
    assert_array_equal(faults((signals + 300) * gains), wrong)


def test_the_lightest_rain_is_not_its_range():
    rain = np.r_[np.zeros(800), 0.001, np.linspace(0.01, 20, 200)]
    assert bulk_range(rain) == (0, 20)


def test_a_new_run_may_start_at_any_level():
    signals = heater(np.random.default_rng(0))
    signals[900:910, -1] += 200
    assert faults(signals).sum() == 10
    assert not faults(signals, np.array([0, 900, 910])).any()
    signals[900:910, -1] = -9999
    assert faults(signals, np.array([0, 900, 910])).sum() == 10


@pytest.mark.parametrize("n_rows", [1, 2, 19, 25, 60])
@pytest.mark.parametrize("value", [0.0, np.nan, None])
def test_short_constant_and_empty_signals_pass(n_rows, value):
    for columns in [0], [3], [0, 1, 2, 3]:
        signals = heater(np.random.default_rng(0))[:n_rows]
        if value is not None:
            signals[:, columns] = value
        assert not faults(signals).any()


def test_each_output_is_judged_on_its_own():
    signals = heater(np.random.default_rng(0))
    signals = np.c_[signals[:, -1] ** 2, signals]
    signals[500, 0] = signals[900, 4] = -9999
    assert np.argwhere(find_faults(signals, ONE_RUN, [4, 0])).tolist() == [[500, 0], [900, 4]]


@pytest.mark.parametrize("name", ["three fill values", "ten zeros", "an input's fill values"])
def test_a_fit_gives_the_clean_result_and_lists_the_rows(name):
    (dirty, wrong), sound = spoilt(name), heater(np.random.default_rng(0))
    model = narx(LinearRegression(), output_lags=2, input_lags=20, delay=1, horizon=1)
    clean = rmse(model.fit(sound, sound[:, -1]).simulate(sound), sound[:, -1])
    assert rmse(model.fit(dirty, dirty[:, -1]).simulate(sound), sound[:, -1]) < 1.1 * clean
    assert_array_equal(model.outliers_, np.flatnonzero(wrong.any(axis=1)))


def test_short_gaps_in_a_smooth_input_are_bridged_within_a_run():
    sound = np.sin(np.arange(200) / 20)[:, None].repeat(2, axis=1)
    signals = sound.copy()
    signals[[0, 20, 50, 51, 80, 81, 82, 100, 199]] = np.nan
    bridged = bridge_inputs(signals, np.array([0, 100]), [0])
    assert np.flatnonzero(np.isnan(bridged[:, 0])).tolist() == [0, 80, 81, 82, 100, 199]
    assert_allclose(bridged[[20, 50, 51], 0], sound[[20, 50, 51], 0], atol=0.003)
    assert_array_equal(bridged[:, 1], signals[:, 1])


def test_a_rough_input_is_bridged_only_where_it_holds_a_level():
    rng = np.random.default_rng(0)
    sound = np.c_[rng.normal(size=300), rng.normal(size=60).repeat(5)]
    signals = sound.copy()
    signals[[12, 20]] = np.nan
    bridged = bridge_inputs(signals, ONE_RUN, [0, 1])
    assert np.argwhere(np.isnan(bridged)).tolist() == [[12, 0], [20, 0], [20, 1]]
    assert bridged[12, 1] == sound[12, 1]


def test_training_for_a_free_run_keeps_the_rows_behind_a_bridge():
    X = tank(300).assign(pump=np.sin(np.arange(300) / 20))
    X.loc[10::10, "pump"] = np.nan
    model = narx(LinearRegression(), output_lags=2, input_lags=2, delay=1, horizon=None)
    assert model.fit(X, X.level).n_incomplete_ == 2


def test_a_fill_value_inside_the_range_is_found():
    X = two_tanks(2000)[0].rename(columns={"level": "y"})
    X["y"] -= X.y.mean()
    rows = np.flatnonzero((X.y.abs() > 0.5 * X.y.std()) & (X.y.abs() < 1.5 * X.y.std()))[20::90]
    X.loc[rows, "y"] = 0.0
    assert narx().fit(X, X.y).outliers_.tolist() == rows.tolist()
