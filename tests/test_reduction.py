"""Linear models that have the order that matters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from plants import delayed, lagging, narx
from scipy import linalg, signal
from sklearn.linear_model import LinearRegression

from skfuzzyrec._model.linearization import StateSpace
from skfuzzyrec._model.reduction import reduced
from skfuzzyrec.control import linearize


def impulses(system):
    return np.array(signal.dimpulse((*system, 1), n=40)[1])


@given(seed=st.integers(0, 10**6), pole=st.sampled_from([0.8, 1.0, 1.03]))
def test_spare_states_go_in_any_units_and_the_response_stays(seed, pole):
    rng = np.random.default_rng(seed)
    A = linalg.block_diag(pole, [[0.5, 0.6], [-0.6, 0.5]], np.diag(rng.uniform(-0.9, 0.9, 4)))
    B, C = rng.uniform(0.5, 1, (7, 2)), rng.uniform(0.5, 1, (2, 7))
    B[3:5], C[:, 5:] = 0, 0
    states, inputs, outputs = (10 ** rng.uniform(-4, 4, n) for n in (7, 2, 2))
    basis = states[:, None] * linalg.qr(rng.normal(size=(7, 7)))[0]
    inverse = linalg.inv(basis)
    system = StateSpace(
        basis @ A @ inverse, basis @ B / inputs, outputs[:, None] * C @ inverse, np.zeros((2, 2))
    )
    small, units = reduced(system, inputs, outputs), inputs[:, None, None] / outputs
    assert len(small.A) == 3
    assert_allclose(impulses(small) * units, impulses(system) * units, atol=1e-5)


def test_an_output_in_small_units_keeps_its_state():
    system = StateSpace(np.diag([0.9, 0.5]), np.eye(2), np.diag([1, 1e-9]), np.zeros((2, 2)))
    assert_array_equal(reduced(system, np.ones(2), np.array([1, 1e-9])).A, system.A)


def test_an_unstable_network_that_gives_no_output_is_left_out():
    system = StateSpace(np.diag([0.9, 1.2]), np.ones((2, 1)), np.eye(1, 2), np.zeros((1, 1)))
    assert reduced(system, np.ones(1), np.ones(1)).A.tolist() == [[0.9]]


def test_a_model_with_too_many_lags_linearises_to_the_plants_order():
    u = np.random.default_rng(0).normal(size=300)
    X = pd.DataFrame({"u": u, "y": 2 * lagging(delayed(u, 1), 5)})
    plant = narx(LinearRegression(), output_lags=6, input_lags=6).fit(X, X.y)
    system = linearize(plant, 0.0)
    assert system.A.item() == pytest.approx(np.exp(-1 / 5))
    assert (system.C @ system.B).item() / (1 - system.A.item()) == pytest.approx(2)
