"""Rules that can be believed, operating regimes, and reports on wide plants."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plants import delayed, heater, lagging, narx, silo, two_tanks
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from skfuzzyrec import NARXEmbedding, NARXRegressor, SVRNeuroFuzzyRegressor
from skfuzzyrec.control import steady_state
from skfuzzyrec.diagnostics import validate
from skfuzzyrec.inspection import extract_rules, operating_regimes
from skfuzzyrec.plotting import MembershipDisplay, ResidualCorrelationDisplay

X = two_tanks()[0]


@pytest.mark.parametrize(
    "model",
    [
        narx(),
        make_pipeline(NARXEmbedding(), SVRNeuroFuzzyRegressor()),
        narx(horizon=None, random_state=0),
    ],
    ids=["one step", "pipeline", "free run"],
)
def test_rules_on_lags_are_stable_and_have_the_plants_sign(model):
    rules = extract_rules(model.fit(X, X.level), member=0)
    for a1, a2, b1, b2 in rules.coefs[rules.shares >= 0.02, 0]:
        assert np.abs(np.roots([1, -a1, -a2])).max() < 1 and b1 + b2 > 0


def test_rules_on_hidden_states_are_too():
    plant = NARXRegressor(random_state=0).fit(X, X.level)
    assert plant.n_states_
    for member in range(plant.n_networks_):
        rules = extract_rules(plant, member=member)
        is_state = np.char.startswith(rules.features, "state")
        for coefs in rules.coefs[rules.shares >= 0.02] if is_state.any() else ():
            A, B, C, D = (
                coefs[rows][:, own]
                for rows in (slice(1, None), [0])
                for own in (is_state, ~is_state)
            )
            assert np.abs(np.linalg.eigvals(A)).max() < 1
            assert (C @ np.linalg.solve(np.eye(len(A)) - A, B) + D).sum() > 0
    assert "The noise model adds to level: " in str(rules)


def test_the_printed_noise_model_is_the_models():
    rng = np.random.default_rng(0)
    u, e = rng.normal(size=(2, 3000))
    record = pd.DataFrame({"u": u, "y": np.roll(u, 1) + e + 0.6 * np.roll(e, 1)})
    plant = narx(SVRNeuroFuzzyRegressor(noise_order=1), output_lags=0, bounds={"y": (None, 9)})
    noise, _, bound = extract_rules(plant.fit(record, record.y), member=0).notes
    assert float(noise.split()[-2]) == pytest.approx(0.6, abs=0.05) and noise.endswith("e[k-1]")
    assert bound == "y is held between -inf and 9."


def test_regimes_have_the_plants_gains_in_its_units(regressor):
    record = heater(3000)[0].set_index(pd.date_range("2026-01-01", periods=3000, freq="10s"))
    regimes = operating_regimes(
        NARXRegressor(regressor, n_candidates=8).fit(record, record.y), record
    )
    assert 1 < len(regimes.shares) <= 7 and max(map(len, regimes.conditions)) <= 3
    steam = np.array([point["steam"] for point in regimes.points])
    assert_allclose(regimes.gains[:, 0, 0], 4.5 / np.sqrt(steam), rtol=0.15)
    assert_allclose(regimes.gains[:, 0, 1], -3, rtol=0.15)
    assert_allclose(regimes.time_constants, 155, rtol=0.2)
    assert_allclose(regimes.dead_times[:, 0] - [50, 180], 20, atol=20)
    assert regimes.error < 0.1 and f"{regimes.error:.0%}" in str(regimes)
    assert regimes.to_frame().shape == (2 * len(steam), 3)


def test_regimes_of_an_integrator_and_of_an_unstable_model():
    record = silo(300, 0, 0)[0]
    record["y"] = np.cumsum(0.3 * delayed(record.feed.to_numpy(), 3))
    regimes = operating_regimes(narx(output_lags=1, delay=3).fit(record, record.y), record)
    assert_allclose(
        [regimes.gains, regimes.time_constants, regimes.dead_times],
        [[[[0.3]]], [[[np.inf]]], [[[2]]]],
    )
    growth = 1.05 ** np.arange(60.0)[:, None]
    assert "unstable" in str(operating_regimes(narx(output_lags=1).fit(growth), growth))


def test_an_unstable_region_is_a_regime_and_spoils_no_other():
    u, y = np.random.default_rng(0).uniform(0, 1, 1500), np.zeros(1500)
    for k in range(1, 1500):
        y[k] = (0.4 + 0.67 * u[k - 1]) * y[k - 1] + 0.2 * u[k - 1]
    record = pd.DataFrame({"u": u, "y": y})
    exact = make_pipeline(PolynomialFeatures(), LinearRegression())
    regimes = operating_regimes(narx(exact, output_lags=1, input_lags=1).fit(record, y), record)
    unstable = np.isnan(regimes.gains).ravel()
    assert 0.03 < regimes.shares[unstable].sum() < 0.15
    assert np.count_nonzero(~unstable) > 2


def test_a_stable_plant_without_a_steady_gain_does_not_integrate():
    u = np.random.default_rng(0).normal(size=400)
    record = pd.DataFrame({"u": u, "y": lfilter([0, 1, -0.99999], [1, -0.9], u)})
    regimes = operating_regimes(narx(output_lags=1).fit(record, record.y), record)
    assert np.isfinite(regimes.time_constants).all() and abs(regimes.gains.item()) < 0.01


def test_a_default_model_of_a_calm_plant_has_no_ringing_state():
    record = pd.read_csv(Path(__file__).parents[1] / "docs" / "tank.csv", index_col="time")[:700]
    plant = NARXRegressor(time=None, random_state=4).fit(record, record.level)
    assert steady_state(plant, np.linspace(0.6, 1.7, 23)).stable.all()


def test_six_inputs_stay_legible_and_the_fault_is_named():
    rng = np.random.default_rng(0)
    record = pd.DataFrame(rng.normal(size=(2000, 6)), columns=list("abcdef"))
    drive = np.tanh(record.sum(axis=1) / 2).to_numpy()
    record["y"] = lagging(delayed(drive, 1), 3) + 0.1 * np.roll(record.d, 9)
    plant = narx().fit(record, record.y)
    report = validate(plant, record, horizons=[1])
    assert "y: the residuals still depend on d" in report.verdict
    assert f"A test fails below p = {0.05 / len(report.tests):.2g}" in str(report)
    assert len(str(extract_rules(plant, member=0)).splitlines()) < 110
    assert len(str(extract_rules(plant)).splitlines()) < 70
    residuals = ResidualCorrelationDisplay(report.tests).plot()
    memberships = MembershipDisplay.from_estimator(plant)
    assert residuals.figure_.get_figheight() < 9 > memberships.figure_.get_figheight()
    assert any(ax.get_title().startswith("e with d ") for ax in residuals.ax_)
    assert memberships.figure_.axes[-1].get_legend().get_texts()[0].get_text().startswith("rule 1")
    plt.close("all")


def test_a_gentle_plant_gets_few_rules_with_few_conditions():
    u, e = np.random.default_rng(0).normal(size=(2, 1500))
    record = pd.DataFrame({"u": u, "y": lagging(delayed(np.tanh(u / 2), 1), 2)})
    record["y"] += lfilter([0.03], [1, -np.exp(-0.5)], e)
    rules = extract_rules(narx().fit(record, record.y), member=0)
    assert len(rules.centers) <= 8 and "u[k-1]" in rules.premises and len(rules.premises) < 4
