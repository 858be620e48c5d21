"""The sensitivity models against finite differences, and the noise splines against scipy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from skfuzzyrec._estimation.linear import fit_linear
from skfuzzyrec._estimation.objective import InitialStates, Objective
from skfuzzyrec._estimation.solver import minimize
from skfuzzyrec._estimation.starts import start_perceptron, start_rules
from skfuzzyrec._model.noise import POLE_LIMIT, blank_noise, silence, stable_fraction
from skfuzzyrec._model.predictor import Disturbance, Predictor, Wiring
from skfuzzyrec._model.recursion import Segments
from skfuzzyrec._records.lags import Feedback

N = 700  # several blocks of sensitivities


def problem(kind, n_outputs, noise_shape=None, simulate=False, **options):
    rng = np.random.RandomState(0)
    X, Y, weight = rng.normal(size=(N, 4)), rng.normal(size=(N, n_outputs)), rng.uniform(0.5, 2, N)
    linear = fit_linear(X, Y, weight)
    if kind in ("linear", "constant"):
        net, prior = start_rules(linear, np.eye(4), X[:11], np.full(4, 1.5), kind == "linear")
    else:
        net, prior = start_perceptron(linear, (9, 3), rng, 0.5, kind == "skip", kind == "squashed")
        net.slopes[:] = rng.uniform(0.5, 2, len(net.slopes))
    net.theta[:] += 0.05 * rng.normal(size=len(net.theta))
    noise = silence(n_outputs)
    if noise_shape:
        noise = blank_noise(*noise_shape, np.full(n_outputs, 3.0))
        noise.theta[:] = 0.2 * rng.normal(size=noise.theta.shape)
    bounds = np.array([0, 300]), np.array([300, N])
    segments, wiring = Segments.between(X, *bounds, Y), Wiring.of(n_outputs)
    if simulate:
        feedback = Feedback(*np.array([[0, 1], [0, n_outputs - 1], [1, 3]]))
        segments, wiring = Segments.between(X, *bounds), Wiring.of(n_outputs, feedback)
    n_free = net.n_proportional if options.get("exact") else len(net.theta)
    return Objective(
        Predictor.of(net, wiring, n_outputs, noise), prior, segments, Y, weight, n_free, **options
    )


def slope(function, x, direction, h=1e-6):
    return (function(x + h * direction) - function(x - h * direction)) / (2 * h)


@pytest.mark.parametrize("kind", ["linear", "constant", "skip", "squashed"])
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(
    ("noise_shape", "simulate"), [(None, False), ((2, 2, 3), False), (None, True)]
)
def test_gradient_and_gauss_newton_matrix(kind, n_outputs, noise_shape, simulate):
    objective = problem(kind, n_outputs, noise_shape, simulate)
    point = objective.at(objective.start)
    matrix, descent, _ = objective.quadratic(point)
    for direction in np.random.default_rng(1).normal(size=(3, len(descent))):
        expected = slope(lambda x: objective.at(x).loss, point.offsets, direction)
        assert_allclose(
            2 * (objective.penalty * point.offsets - descent) @ direction, expected, rtol=1e-4
        )
        change = slope(lambda x: objective.at(x).predicted, point.offsets, direction)
        assert_allclose(
            direction @ matrix @ direction,
            np.sum(objective.weight @ change**2 / point.variance),
            rtol=1e-4,
        )


@pytest.mark.parametrize("kind", ["linear", "skip"])
@pytest.mark.parametrize("disturbed", [False, True])
def test_gradient_with_hidden_and_initial_states(kind, disturbed):
    rng, plain = np.random.default_rng(0), problem(kind, 3)  # one output, and two states
    wiring = Wiring.of(1, Feedback(*np.array([[0], [0], [2]])), range(2, 4), False)
    predictor, Y = Predictor.of(plain.net, wiring, 1), plain.target[:, :1].copy()
    measured = np.where(rng.random(Y.shape) < 0.2, np.nan, Y)[: N * disturbed]
    if disturbed:
        model = Disturbance(np.array([1, 3]), np.array([[0.5, 0.2]]), np.array([-0.4]))
        predictor = predictor._replace(disturbance=model)
    table, bounds = plain.segments.table[:, :2].copy(), np.array([[0, 300], [300, N]])
    n = predictor.n_plant
    initial = InitialStates(*(rng.normal(size=shape) for shape in [(2, n), (n, 3), (2, 3)]))
    segments = Segments.between(table, *bounds, measured)
    objective = Objective(
        predictor, plain.prior, segments, Y, plain.weight, plain.n_free, initial=initial
    )
    point = objective.at(objective.start)
    _, descent, by_state = objective.quadratic(point)

    direction = rng.normal(size=len(descent))
    expected = slope(lambda x: objective.at(x).loss, point.offsets, direction)
    assert_allclose(-2 * descent @ direction, expected, rtol=1e-4)

    def loss(offsets):
        return objective.at(point.offsets, initial._replace(offsets=offsets)).loss

    direction = rng.normal(size=initial.offsets.shape)
    expected = slope(loss, initial.offsets, direction)
    assert_allclose(-2 * np.sum(by_state[:, :, -1] * direction), expected, rtol=1e-4)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("noise_shape", [(1, 1, 2), (2, 1, 2), (1, 3, 5), (3, 2, 3)])
def test_exact_hessian(n_outputs, noise_shape):
    objective = problem("linear", n_outputs, noise_shape, exact=True)
    point = objective.at(objective.start)

    def descent(x):  # at the starting point's noise level
        return objective.quadratic(objective.at(x)._replace(variance=point.variance))[1]

    direction = np.random.default_rng(1).normal(size=len(point.offsets))
    expected = -slope(descent, point.offsets, direction, 1e-7)
    tolerance = 1e-5 * np.abs(expected).max()
    assert_allclose(objective.quadratic(point)[0] @ direction, expected, atol=tolerance)
    cheap = replace(objective, exact=False).quadratic(point)[0]
    assert np.abs(cheap @ direction - expected).max() > 100 * tolerance


def test_solver_finds_the_least_squares_optimum():
    objective = problem("constant", 1, exact=True)
    strengths = objective.net.strengths(objective.segments.table)
    basis = np.c_[np.ones(N), strengths / np.maximum(strengths.sum(axis=1, keepdims=True), 0.01)]
    root = np.sqrt(objective.weight)[:, None]
    best = basis @ np.linalg.lstsq(basis * root, objective.target * root)[0]
    assert_allclose(minimize(objective, 50, 0.0).predicted, best, atol=1e-5)


@pytest.mark.parametrize(("degree", "n_knots"), [(1, 2), (1, 5), (2, 4), (3, 6)])
def test_noise_basis_is_scipys_and_is_clamped(degree, n_knots):
    noise = blank_noise(2, degree, n_knots, np.array([2.0]))
    knots = -2 + 4 / (n_knots - 1) * np.arange(-degree, n_knots + degree)
    spline = BSpline(knots, np.eye(n_knots + degree - 1), degree)
    E = np.random.default_rng(0).uniform(-3, 3, (50, 2))
    a, b = spline(np.clip(E, -2, 2).T)
    values = noise.design(0, E) + noise.origin
    assert_allclose(values, np.einsum("ki,kj->kij", a, b).reshape(50, -1), atol=1e-13)
    assert_allclose(values.sum(axis=1), 1)
    da = spline(E[:, 0], 1) * (np.abs(E[:, :1]) < 2)
    assert_allclose(
        noise.design(0, E, 0), np.einsum("ki,kj->kij", da, b).reshape(50, -1), atol=1e-12
    )
    assert not noise.design(0, np.zeros((1, 2))).any()


@pytest.mark.parametrize("order", [1, 2, 4])
def test_stable_fraction_against_roots(order):
    for gains in np.random.default_rng(0).normal(size=(30, 1, order)):
        fraction = stable_fraction(gains, np.empty((2, order)))
        radius = np.abs(np.roots([1, *fraction * gains[0]])).max()
        assert radius <= POLE_LIMIT and (fraction == 1 or radius > POLE_LIMIT - 1e-6)
