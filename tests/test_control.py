"""Rollouts and responses, against forecasts, finite differences and scipy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plants import narx, tank
from scipy import signal
from sklearn.linear_model import LinearRegression
from test_export import PLAIN, case_of
from test_states import KINDS

from skfuzzyrec.control import (
    Rollouts,
    frequency_response,
    initial_state,
    steady_state,
    step_response,
)
from skfuzzyrec.plotting import BodeDisplay, StepResponseDisplay


@pytest.mark.parametrize("kind", [*KINDS, *PLAIN])
def test_rollouts_are_forecasts_with_their_derivatives(kind):
    plant, X, names = case_of(kind)
    U, x = X.drop(columns=names).to_numpy(), initial_state(plant, X[:60])
    rollouts, batch = Rollouts(plant, 12), np.array([U[60:72], U[80:92]])
    outputs, slopes = rollouts.run(x, batch)
    for own, inputs in zip(outputs, batch, strict=True):
        expected = np.reshape(plant.forecast(inputs, history=X[:60]).to_numpy(), own.shape)
        assert_allclose(own, expected, atol=1e-10)
    push = 1e-6 * np.random.default_rng(0).normal(size=batch.shape)
    change = (rollouts.run(x, batch + push)[0] - rollouts.run(x, batch - push)[0]) / 2
    assert_allclose(np.einsum("bkoji,bji->bko", slopes, push), change, atol=1e-11)
    following, predicted = rollouts.update(x, U[60], X[names].iloc[60])
    assert_allclose(following, initial_state(plant, X[:61]), atol=1e-9)
    assert_allclose(predicted, outputs[0, 0], atol=1e-10)


def test_rollouts_refuse_what_compiled_code_would_misread():
    X = tank()
    plant = narx().fit(X, X.level)
    rollouts, x = Rollouts(plant, 5), initial_state(plant)
    for state, inputs in (
        (x[1:], np.ones((5, 1))),
        (x, np.ones((4, 1))),
        (x, np.full((5, 1), np.nan)),
    ):
        with pytest.raises(ValueError, match="must"):
            rollouts.run(state, inputs)
    with pytest.raises(TypeError, match="forecast"):
        Rollouts(narx(LinearRegression()).fit(X, X.level), 5)


def test_the_responses_of_a_linear_plant_are_scipys():
    u, den = np.random.default_rng(0).normal(size=(2, 200)), [1, -1.2, 0.5]
    nums = [0, 1, 0.3], [0, 0, -2]
    y = sum(signal.lfilter(num, den, own) for num, own in zip(nums, u, strict=True))
    X = pd.DataFrame(
        {"a": u[0], "$b_": u[1], "y": y}, pd.date_range("2026", periods=200, freq="5s")
    )
    plant, point = narx(LinearRegression()).fit(X, y), {"$b_": 1.0, "a": 0.5}
    time, change = step_response(plant, point, {"$b_": 3, "a": 2}, 30)
    omega, response = frequency_response(plant, point)
    assert time[1] == 5 and omega[-1] == pytest.approx(np.pi / 5)
    for i, (num, size) in enumerate(zip(nums, (2, 3), strict=True)):
        assert_allclose(change[:, 0, i], signal.lfilter(num, den, np.full(30, size)), atol=1e-8)
        assert_allclose(response[:, 0, i], signal.freqz(num, den, 5 * omega)[1], atol=1e-6)
    step, bode = (
        StepResponseDisplay.from_estimator(plant, point, [2, 3], 30),
        BodeDisplay.from_estimator(plant, point),
    )
    assert_allclose(step.ax_.lines[1].get_ydata(), change[:, 0, 1])
    assert_allclose(bode.ax_[0].lines[0].get_ydata(), abs(response[:, 0, 0]))
    assert [text.get_text() for text in step.ax_.get_legend().get_texts()] == ["a", "$b_"]


def test_a_large_step_ends_on_the_steady_state_curve(regressor):
    X = tank()
    plant = narx(regressor).fit(X, X.level)
    low, high = steady_state(plant, [0.9, 1.5]).outputs
    assert_allclose(step_response(plant, 0.9, 0.6, 300).change[-1, 0], high - low, rtol=1e-6)
    assert_allclose(high - low, 1.5**2 - 0.9**2, rtol=0.05)
