"""The quick ways to simulate and forecast give what the general ones do, or leave it to them."""

import functools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from plants import mixer, narx, tank, wiener

from skfuzzyrec import AdaptiveSlopeMLPRegressor as MLP
from skfuzzyrec import DivergenceWarning, NARXRegressor
from skfuzzyrec import SVRNeuroFuzzyRegressor as Rules
from skfuzzyrec._model.forecasting import forecast
from skfuzzyrec._model.simulation import simulate

SEARCH = {"n_candidates": 4, "random_state": 0}
MODELS = {
    "lags": (narx(MLP(random_state=0), output_lags=[1, 3], delay=0), tank, "level"),
    "noise": (narx(Rules(noise_order=2), delay=3, bounds={1: (1, 2.5)}), tank, "level"),
    "disturbance": (narx(horizon="auto", output_lags=1, input_lags=5, **SEARCH), tank, "level"),
    "states": (NARXRegressor(MLP(), n_states=2, **SEARCH), wiener, "y"),
    "committee": (NARXRegressor(**SEARCH), wiener, "y"),
    "two outputs": (NARXRegressor(MLP(), **SEARCH), mixer, ["p", "q"]),
}


@functools.cache
def fitted(name):
    plant, make, output = MODELS[name]
    train = make(200, noise=0.05)
    return plant.fit(train.to_numpy(), train[output].to_numpy()), make(3000, 1).to_numpy()


def general(plant, X, warm_up=None):
    return simulate(plant._model_, plant._read(X)[1], warm_up).squeeze()


@settings(max_examples=80)
@given(
    st.sampled_from(list(MODELS)),
    st.sampled_from([6, 15, 60, 700, 2900]),
    st.sampled_from([None, 1, 5, 40]),
    st.none() | st.tuples(st.integers(-6, 5), st.integers(0, 1)),
)
@pytest.mark.filterwarnings("ignore:The inputs have missing samples")
def test_they_agree_with_the_general_way(name, n, warm_up, lost):
    plant, X = fitted(name)
    history, future, longer = X[:n].copy(), X[n : n + 20], X[: n + 50].copy()
    if lost:
        history[lost[0], -lost[1]] = longer[lost[0], -lost[1]] = np.nan
    assert_allclose(plant.simulate(longer, warm_up=warm_up), general(plant, longer, warm_up))
    for past in None, history:
        expected = forecast(plant._model_, future, past).outputs
        assert_allclose(plant.forecast(future, history=past), expected)


@pytest.mark.parametrize("name", MODELS)
def test_they_are_taken(name):
    plant, X = fitted(name)
    shortcuts = plant._shortcuts()
    assert shortcuts.simulate(X, None) is not None
    assert shortcuts.forecast(X[:5], None) is not None
    assert shortcuts.forecast(X[:5], X) is not None


def test_a_frame_that_continues_the_training_record_starts_from_its_end():
    X = tank(300)
    plant, later = narx().fit(X[:200], X.level[:200]), X[200:]
    assert plant._shortcuts().simulate(later.reset_index(drop=True), None).name == "level"
    assert plant._shortcuts().simulate(later, None) is None
    with pytest.raises(ValueError, match="feature names"):
        plant.simulate(X[["level", "pump"]])


def test_a_divergence_and_an_infinity_are_still_reported():
    X = np.c_[np.cos(np.arange(60.0)), 1.1 ** np.arange(60.0)]
    plant = narx(output_lags=1).fit(X, X[:, 1])
    with pytest.warns(DivergenceWarning):
        assert np.isnan(plant.forecast(np.zeros(400))[-1])
    X[-1, 1] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        plant.simulate(X)


def test_a_refit_or_a_copy_does_not_use_those_of_the_old_model():
    X = tank().to_numpy()
    plant = narx().fit(X, X[:, 1])
    before = plant.simulate(X)
    assert_array_equal(pickle.loads(pickle.dumps(plant)).simulate(X), before)
    plant.fit(X[::2], X[::2, 1])
    assert_array_equal(plant.simulate(X), general(plant, X))
    assert not np.allclose(plant.simulate(X), before)


def test_threads_can_share_a_model():
    plant, X = fitted("states")
    records = [X[i:] for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for X, simulated in zip(records, list(pool.map(plant.simulate, records)), strict=True):
            assert_array_equal(simulated, plant.simulate(X))
