"""The validation report, the intervals and the displays."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plants import mixer, narx, rmse, tank
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.stattools import acf, ccf

from skfuzzyrec import AdaptiveSlopeMLPRegressor, SVRNeuroFuzzyRegressor, plotting
from skfuzzyrec._correlation import _whitened, residual_tests
from skfuzzyrec.datasets import make_chan
from skfuzzyrec.diagnostics import validate
from skfuzzyrec.uncertainty import PredictionIntervals


def test_statistics_against_statsmodels():
    e, u = np.random.default_rng(0).normal(size=(2, 400))
    own, cross = residual_tests("y", e, 1, {"u": u}, 15, 1)[:2]
    expected = acorr_ljungbox(e, [15])
    assert_allclose([own.statistic, own.pvalue], expected.iloc[0])
    assert_allclose(own.values, acf(e, nlags=15)[1:])
    assert_allclose(cross.values, ccf(_whitened(e)[8:], _whitened(u)[8:], adjusted=False)[1:16])


@pytest.mark.parametrize("kind", ["none", "white", "smooth", "steps", "gaps"])
def test_false_alarm_rates(kind):
    rng, results = np.random.default_rng(0), []
    for _ in range(400):
        e, u = rng.normal(size=(2, 600))
        u = {"smooth": lfilter([1], [1, -1.8, 0.81], u), "steps": np.repeat(u[:60], 10)}.get(
            kind, u
        )
        e[rng.random(600) < 0.05 * (kind == "gaps")] = np.nan
        results.append(residual_tests("y", e, 1, {} if kind == "none" else {"u": u}, 20, 1))
    for tests in zip(*results, strict=True):
        assert 0.015 < np.mean([test.pvalue < 0.05 for test in tests]) < 0.09
        assert 0.035 < np.mean([np.abs(test.values) > test.band for test in tests]) < 0.06


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("colour", "whiteness"), ("lag", "input"), ("square", "nonlinearity"), ("", None)],
)
def test_each_fault_is_told(fault, kind):
    e, u = np.random.default_rng(1).normal(size=(2, 1500))
    extra = {"colour": np.roll(e, 5), "lag": np.roll(u, 6), "square": np.roll(u, 1) ** 2}.get(
        fault, 0
    )
    X = np.c_[u, lfilter([1], [1, -0.5], np.roll(u, 1) + 0.5 * extra + e)]
    report = validate(narx(LinearRegression()).fit(X, X[:, 1]), X)
    assert kind in {test.kind for test in report.failed} if kind else "no fault" in str(report)


def test_a_random_walk_shows_no_skill():
    X = pd.DataFrame({"price": np.random.default_rng(0).normal(size=2000).cumsum()})
    plant = narx().fit(X[:1500])
    assert plant.score(X[1500:]) > 0.9
    assert (
        "price: no skill over repeating the last value"
        in validate(plant, X[1500:], horizons=[1, 5]).verdict
    )


def test_errors_by_horizon_against_plain_sums():
    train, X = tank(), tank(seed=1)
    plant, arx = (narx(own).fit(train, train.level) for own in (None, LinearRegression()))
    table = validate(plant, X, train=train, horizons=[5, None, 10**6]).to_frame().loc["level"]
    five = [own.set_params(horizon=5).predict(X) for own in (plant, arx)]
    assert_allclose(
        table.loc["5"], [rmse(own[6:], X.level[6:]) for own in (five[0], X.level.shift(5), five[1])]
    )
    free = plant.simulate(X)[2:], X.level[1], arx.simulate(X)[2:]
    assert_allclose(table.loc["free run"], [rmse(own, X.level[2:]) for own in free])
    assert len(table) == 2


def test_a_bare_regressor_gets_one_step_results(regressor):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (3000, 1))
    y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.1, 3000)
    regressor.fit(X[:1000], y[:1000])
    assert "better than linear ARX" in validate(regressor, X[1000:], y[1000:]).verdict
    lower, _, upper = PredictionIntervals(regressor, X[1000:], y[1000:]).predict(X)
    assert_allclose(upper - lower, 2 * 0.1645, rtol=0.05)


@pytest.mark.parametrize("horizon", [1, 5, 20])
def test_intervals_cover(chan, chan_pipeline, horizon):
    test = make_chan(5000, p=0.8, random_state=2)
    intervals = PredictionIntervals(chan_pipeline, chan[1].record)
    lower, predicted, upper = intervals.predict(test.record, horizon)
    assert 0.87 < np.mean(((lower <= test.y) & (test.y <= upper))[30:]) < 0.93
    ahead = intervals.forecast(20, history=test.record[:100])
    assert_allclose(
        [own[horizon - 1] for own in ahead],
        [lower[99 + horizon], predicted[99 + horizon], upper[99 + horizon]],
        atol=0.01,
    )


def test_too_little_calibration_is_refused(chan, chan_pipeline):
    with pytest.raises(ValueError, match="too few"):
        PredictionIntervals(chan_pipeline, chan[1].record[:15]).forecast(20)


def test_displays_draw_the_models_numbers_and_keep_names_as_text():
    X = mixer(200).rename(columns={"p": r"cost $\oops$", "a": "_$a^$"})
    y = X.iloc[:, 2:]
    plant = narx(SVRNeuroFuzzyRegressor(max_rules=3)).fit(X, y)
    mlp = narx(AdaptiveSlopeMLPRegressor(random_state=0)).fit(X, y)
    displays = [
        plotting.SimulationDisplay.from_estimator(plant, X),
        plotting.ResidualCorrelationDisplay.from_estimator(plant, X),
        plotting.IterativeMapDisplay.from_estimator(plant, X),
        plotting.MembershipDisplay.from_estimator(plant),
        plotting.TrainingCurveDisplay.from_estimator(mlp),
    ]
    for display in displays:
        display.figure_.canvas.draw()
    assert_allclose(displays[0].ax_[1].lines[1].get_ydata()[2:], plant.simulate(X).q[2:])
    assert displays[0].ax_[0].get_ylabel() == r"cost $\oops$"
    assert_allclose(displays[2].ax_.lines[2].get_xydata(), plant.estimator_.centers_[:, [1, 0]])
    assert len(displays[3].ax_[0].lines) == 3
    assert_allclose(displays[4].ax_[0].lines[0].get_ydata(), mlp.estimator_.loss_curve_)
    plt.close("all")
