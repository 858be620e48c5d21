"""Plants with many signals or lags."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plants import narx, rmse
from scipy.linalg import block_diag
from scipy.signal import lfilter
from sklearn.datasets import make_friedman1

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor, SVRNeuroFuzzyRegressor
from skfuzzyrec._estimation import gram, identification, matrices
from skfuzzyrec._estimation.one_step import rulebase
from skfuzzyrec._estimation.one_step.samples import Samples
from skfuzzyrec._estimation.search import budget
from skfuzzyrec._estimation.starts import blank_prior
from skfuzzyrec._model.noise import blank_noise
from skfuzzyrec._model.sensitivity import sensitivities


def coupled(n_signals, n=600, delay=1):
    """Outputs, then as many inputs. Each output has its own input and its neighbour's."""
    rng = np.random.default_rng(0)
    U = rng.normal(size=(n, n_signals))
    push = np.tanh(U) + 0.5 * np.roll(np.tanh(U), 1, axis=1)
    Y = lfilter([0] * delay + [0.4], [1, -0.7], push, axis=0)
    return np.c_[Y + 0.02 * rng.normal(size=Y.shape), U]


def test_many_lags_are_thinned_to_those_that_help(regressor):
    X = coupled(1, 1500, delay=57)
    plant = narx(regressor, horizon=None, output_lags=100, input_lags=100, n_candidates=2)
    plant.fit(X[:1000], X[:1000, 0])
    assert 57 in plant.input_lags_["x1"]
    assert len(plant.input_lags_["x1"] + plant.output_lags_["x0"]) < 20
    assert rmse(plant.simulate(X)[1000:], X[1000:, 0]) < 0.03


def test_a_search_that_is_too_large_is_refused_before_it_trains(monkeypatch):
    monkeypatch.setattr(identification, "search", None)
    X = coupled(24)
    with pytest.raises(ValueError, match="the limit is 4000. Model fewer outputs"):
        narx(horizon=None).fit(X, X[:, :24])


@pytest.mark.parametrize("horizon", [1, "auto"])
def test_too_many_outputs_are_refused_before_lags_are_chosen(monkeypatch, horizon):
    monkeypatch.setattr(identification, "select_lags", None)
    X = coupled(40, 100)[:, :41]
    with pytest.raises(ValueError, match="the limit is 4000"):
        NARXRegressor(horizon=horizon).fit(X, X[:, :40])


def test_a_wide_plant_gets_by_on_its_first_candidates(monkeypatch):
    monkeypatch.setattr(budget, "_WORK", 2e8)
    X = coupled(3)
    plant = NARXRegressor(AdaptiveSlopeMLPRegressor(random_state=0), n_states=0)
    assert rmse(plant.fit(X[:400], X[:400, :3]).simulate(X)[400:], X[400:, :3]) < 0.06


@pytest.mark.parametrize("noise_order", [0, 2])
def test_the_sparse_gram_matrix_is_the_full_one(regressor, noise_order):
    X = coupled(3, 300)
    samples = Samples.of(X[:-1], X[1:, :3].copy(), np.linspace(1, 2, 299))
    net = regressor.fit(samples.X, samples.Y)._net_
    noise = blank_noise(noise_order, 1, 2, np.ones(3)) if noise_order else None
    objective = samples.objective(net, blank_prior(len(net.theta)), len(net.theta), noise)
    point = objective.at(objective.start + 0.01)
    states = point.predictor.blank_states(1)
    blocks = sensitivities(
        point.predictor, objective.segments, states, np.zeros((states.size, 0)), len(net.theta)
    )
    roots = np.sqrt(samples.weight[:, None] / point.variance)
    J = np.vstack([own * roots[steps, :, None] for steps, own in blocks]).reshape(roots.size, -1)
    hessian, descent, _ = replace(objective, exact=False).quadratic(point)
    assert_allclose(hessian, J.T @ J, atol=1e-9 * hessian.max())
    assert_allclose(descent, (roots * (samples.Y - point.predicted)).ravel() @ J, atol=1e-6)


def test_a_sketch_is_near_the_matrix_and_keeps_the_initial_state_exact():
    rng = np.random.default_rng(0)
    J, errors = rng.normal(size=(4000, 4, 202)), rng.normal(size=(4000, 4))
    J[100:, :, :2] = 0  # the initial state is forgotten
    J[100:, :, 2] = 0  # and so is a parameter
    sums = gram.Gram(202, 2, 1, np.full(4, 4000))
    for rows in np.split(np.arange(4000), 40):
        sums.add(J[rows], errors[rows], np.ones((100, 4)), 0 * rows)
    (matrix, descent), flat = sums.sums(), J.reshape(-1, 202)[:, 2:]
    exact = flat.T @ flat
    assert_allclose(descent, errors.ravel() @ flat)
    assert_allclose(matrix[0], exact[0])
    ratios = np.linalg.eigvals(np.linalg.solve(exact, matrix)).real
    assert 0.5 < ratios.min() < 0.9 < 1.1 < ratios.max() < 1.6


def test_independent_parts_give_the_whole_solution(monkeypatch):
    rng = np.random.default_rng(0)
    order, right = rng.permutation(12), rng.normal(size=(12, 2))
    hessian = block_diag(*(A @ A.T for A in rng.normal(size=(3, 4, 4))))[order][:, order]
    monkeypatch.setattr(matrices, "MANY_WEIGHTS", 5)
    assert len(matrices._parts(hessian)) == 3
    expected = np.linalg.solve(hessian + np.eye(12), right)
    assert_allclose(matrices.solve(hessian, np.ones(12), right), expected)
    assert matrices.solve(-hessian, np.zeros(12), right) is None
    values, vectors = matrices.eigenpairs(hessian)
    assert_allclose(vectors * values @ vectors.T, hessian, atol=1e-12)


def test_spacings_are_trained_only_where_features_differ(chan, monkeypatch):
    model = SVRNeuroFuzzyRegressor().fit(*make_friedman1(500, 7, random_state=0))
    assert model.knot_spacing_[5:].min() > 2 * model.knot_spacing_[:3].max()
    monkeypatch.setattr(rulebase, "tuning_steps", None)
    train, test = chan
    plant = narx().fit(train.record)
    assert rmse(plant.predict(test.record)[2:], test.y[2:]) < 1.03 * test.innovations.std()
