import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import plain_kernel, rmse
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from statsmodels.stats.diagnostic import acorr_ljungbox

from skfuzzyrec import NARXEmbedding, SVRNeuroFuzzyRegressor
from skfuzzyrec.inspection import rule_coverage
from skfuzzyrec.kernels import BSplineKernel

PAPER = {
    "knot_spacing": 1.25,
    "epsilon": 0.122,
    "C": 2,
    "consequent": "constant",
    "max_rules": None,
    "alpha": 0,
    "selection": "first",
    "selection_size": 50,
}


def lagged(y):
    return np.c_[y[1:-1], y[:-2]], y[2:]


@pytest.mark.parametrize("dual_solver", ["libsvm", "cvxopt"])
def test_the_papers_network_is_equation_20_on_the_svrs_support(chan, dual_solver):
    X, y = lagged(chan[0].y)
    model = SVRNeuroFuzzyRegressor(**PAPER, noise_order=0, dual_solver=dual_solver).fit(X, y)
    svr = SVR(kernel=BSplineKernel(1.25), epsilon=0.122, C=2, tol=1e-8).fit(X[:50], y[:50])
    assert_array_equal(model.support_, svr.support_)
    assert_array_equal(model.centers_, X[model.support_])
    K = plain_kernel(X, model.centers_, 1.25)
    A = K / K.sum(axis=1, keepdims=True)
    assert_allclose(model.predict(X), A @ np.linalg.lstsq(A, model.predict(X))[0], atol=1e-9)
    assert rmse(model.predict(X), y) < 1.01 * rmse(A @ np.linalg.lstsq(A, y)[0], y)


@pytest.mark.parametrize("solver", ["newton", "gauss-newton"])
def test_the_papers_settings_come_near_the_floor(chan, solver):
    model = SVRNeuroFuzzyRegressor(**PAPER, noise_order=1, solver=solver).fit(*lagged(chan[0].y))
    X, y = lagged(chan[1].y)
    assert rmse(model.predict(X), y) ** 2 < 1.15 * np.mean(chan[1].innovations ** 2)


def test_defaults_come_near_the_floor_and_the_true_plant(chan, chan_pipeline):
    test, (X, _) = chan[1], lagged(chan[1].y)
    assert rmse(chan_pipeline.predict(test.record)[2:], test.y[2:]) ** 2 < 1.05 * np.mean(
        test.innovations**2
    )
    assert rmse(chan_pipeline[-1].predict_plant(X), test.plant(X)) < 0.02
    assert chan_pipeline[-1].n_incomplete_ == 2


@pytest.mark.parametrize(("colour", "order"), [([1], 0), ([1, 0.8], 1), ([1, 0.1, 0.7], 2)])
def test_moving_average_noise_is_found_and_whitened(colour, order):
    rng = np.random.default_rng(0)
    u, e = rng.normal(size=4000), rng.normal(0, 0.3, 4000)
    record = np.c_[lfilter([0, 1, 0.5], [1, -0.9, 0.3], u) + lfilter(colour, [1, -0.9, 0.3], e), u]
    model = make_pipeline(NARXEmbedding(), StandardScaler(), SVRNeuroFuzzyRegressor())
    errors = (model.fit(record[:2000], record[:2000, 0]).predict(record[2000:]) - record[2000:, 0])[
        10:
    ]
    assert model[-1].noise_order_ == order
    assert errors.std() == pytest.approx(0.3, abs=0.01)
    assert acorr_ljungbox(errors, [20]).lb_pvalue.item() > 0.01


def test_it_learns_a_nonlinear_noise_model():
    rng = np.random.default_rng(0)
    e = rng.normal(0, 0.5, 6000)
    y = lfilter([1], [1, -0.5], e + 0.6 * np.abs(np.append(0, e[:-1])))
    X, y = lagged(y)
    straight = SVRNeuroFuzzyRegressor(noise_order=1, max_rules=1).fit(X[:3000], y[:3000])
    bent = SVRNeuroFuzzyRegressor(noise_order=1, max_rules=1, noise_knots=5).fit(X[:3000], y[:3000])
    assert (
        rmse(bent.predict(X[3000:]), y[3000:]) < 0.51 < rmse(straight.predict(X[3000:]), y[3000:])
    )
    g = (bent.predict(X) - bent.predict_plant(X))[10:]
    assert rmse(g, 0.6 * np.abs(e[11:-1])) < 0.07


def test_the_noise_term_is_bounded_and_dies_out(chan, chan_pipeline):
    record = chan[1].record.copy()
    record[100] += 1e3
    noise = chan_pipeline.predict(record) - chan_pipeline[-1].predict_plant(
        chan_pipeline[0].transform(record)
    )
    assert np.abs(noise).max() < 1
    assert_allclose(
        chan_pipeline.predict(record)[300:], chan_pipeline.predict(chan[1].record)[300:], atol=1e-9
    )


def test_rows_out_of_order_are_predicted_alone(chan, chan_pipeline):
    model, (X, _) = chan_pipeline[-1], lagged(chan[1].y)
    plain = SVRNeuroFuzzyRegressor(noise_order=0).fit(*lagged(chan[0].y))
    axis = np.linspace(-1, 1, 21)
    grid = np.array(np.meshgrid(axis, axis)).reshape(2, -1).T
    shuffled = np.random.default_rng(0).permutation(X)
    for rows in shuffled, grid, grid[:, ::-1], X[::-1], np.ones((9, 2)):
        assert_allclose(model.predict(rows), plain.predict(rows), atol=1e-9)
    assert rmse(model.predict(X), model.predict_plant(X)) > 0.05
    curve = partial_dependence(model, X, [0], grid_resolution=3)
    expected = [plain.predict(np.c_[0 * X[:, 0] + v, X[:, 1]]).mean() for v in curve.grid_values[0]]
    assert_allclose(curve.average[0], expected)


def test_without_proof_of_order_auto_is_off_and_an_explicit_order_is_trusted():
    rng = np.random.default_rng(0)
    u, e = rng.normal(size=(1500, 1)), rng.normal(0, 0.3, 1500)
    y = np.tanh(u[:, 0]) + lfilter([1, 0.8], 1, e)
    assert SVRNeuroFuzzyRegressor().fit(u, y).noise_order_ == 0
    assert SVRNeuroFuzzyRegressor().fit(np.c_[u[1:], y[:-1]], y[1:]).noise_order_ == 0
    model = SVRNeuroFuzzyRegressor(noise_order=1).fit(u, y)
    assert_allclose(model.predict(u), SVRNeuroFuzzyRegressor().fit(u, y).predict(u), atol=1e-9)
    assert rmse(model.predict(u, y=y), y) < 0.31
    later = np.where(np.arange(1500) >= 50, 9, y)
    assert_array_equal(model.predict(u, y=later)[:51], model.predict(u, y=y)[:51])


@pytest.mark.parametrize("consequent", ["linear", "constant"])
def test_far_from_the_data_the_fallback_is_continuous_and_visible(consequent):
    X = np.linspace(0, 1, 100)[:, None]
    model = SVRNeuroFuzzyRegressor(consequent=consequent).fit(X, np.sin(6 * X[:, 0]))
    coarse, fine = (
        np.abs(np.diff(model.predict(np.linspace(0, 5, n)[:, None]))).max() for n in (10**4, 10**5)
    )
    assert fine < 0.2 * coarse
    assert rule_coverage(model, [[5.0]]) == 0 and rule_coverage(model, X).min() > 0.5


def test_a_tube_wider_than_the_data(chan):
    X, y = lagged(chan[0].y)
    with pytest.warns(UserWarning, match="epsilon=50"):
        model = SVRNeuroFuzzyRegressor(epsilon=50).fit(X, y)
    assert model.n_rules_ == 0 and model.score(X, y) > 0.8


def test_near_duplicates_with_a_huge_C_end_with_a_warning():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(20, 2)), 5, axis=0) + 1e-7 * rng.normal(size=(100, 2))
    with pytest.warns(ConvergenceWarning):
        model = SVRNeuroFuzzyRegressor(C=1e9).fit(X, rng.normal(size=100))
    assert np.isfinite(model.predict(X)).all()


def test_a_parallel_search_keeps_centres_not_rows():
    X = np.random.default_rng(0).uniform(-2, 2, (6000, 2))
    grid = {"knot_spacing": [0.01, 1.0]}
    search = GridSearchCV(SVRNeuroFuzzyRegressor(), grid, cv=2, n_jobs=2).fit(
        X, np.sin(2 * X[:, 0])
    )
    assert search.best_params_ == {"knot_spacing": 1.0}
    assert len(pickle.dumps(search.best_estimator_)) < 8000


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"noise_order": 12, "noise_knots": 9}, r"9\*\*12 weights"),
        ({"selection_size": 6000}, "selection_size"),
        ({"max_rules": None, "epsilon": 0}, "too many for Newton"),
    ],
)
def test_settings_that_cannot_fit_are_refused(parameters, cause):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=cause):
        SVRNeuroFuzzyRegressor(**parameters).fit(rng.normal(size=(6000, 30)), rng.normal(size=6000))
