"""The noise model, the adaptive penalties and the judge, against plain versions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import delayed, lagging, tank
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor
from skfuzzyrec._estimation import whitening
from skfuzzyrec._estimation.search.candidates import Recipe
from skfuzzyrec._estimation.search.contest import Contest
from skfuzzyrec._estimation.search.recipes import RANDOM
from skfuzzyrec._estimation.search.training import criterion_of, objective_of, train
from skfuzzyrec._estimation.starts import Shape


def slow_noise(n, seed=0, pole=0.95):
    shocks, white = np.random.default_rng(seed).normal(size=(2, n))
    return (lfilter([1], [1, -pole], shocks) + white)[:, None]


def test_whitening_is_the_exact_likelihood_across_gaps_and_runs(monkeypatch):
    monkeypatch.setattr(whitening, "_TIME_CONSTANTS", np.array([20.0]))
    monkeypatch.setattr(whitening, "_RATIOS", np.array([10.0]))
    errors, segment = slow_noise(200), np.arange(200) // 120
    known = np.random.default_rng(1).random(200) > 0.2
    innovations = whitening.fit_whitening(errors, known[:, None], segment, 10).apply(errors)
    covariance = 10 * toeplitz(np.exp(-np.arange(200) / 20)) * np.equal.outer(segment, segment)
    factor = np.linalg.cholesky((covariance + np.eye(200))[known][:, known])
    expected = np.linalg.solve(factor, errors[known]) * np.exp(np.log(factor.diagonal()).mean())
    assert_allclose(innovations[known], expected)
    assert not innovations[~known].any()


def test_whitening_finds_the_innovations_and_leaves_white_noise_alone():
    weight, segment = np.ones((5000, 1)), np.zeros(5000, dtype=int)
    errors = slow_noise(5000)
    innovations = whitening.fit_whitening(errors, weight, segment, np.inf).apply(errors)[:, 0]
    assert abs(np.corrcoef(innovations[1:], innovations[:-1])[0, 1]) < 0.08
    assert not whitening.fit_whitening(slow_noise(5000, pole=0), weight, segment, np.inf).sections


def opened(X, monkeypatch):
    """Return the first contest of a default fit, before its nonlinear candidates."""

    def stop(self):
        raise StopIteration(self)

    monkeypatch.setattr(Contest, "open", stop)
    with pytest.raises(StopIteration) as stopped:
        NARXRegressor(AdaptiveSlopeMLPRegressor(), random_state=0).fit(X, X.iloc[:, -1])
    return stopped.value.value


def test_the_whitened_gradient_matches_finite_differences(monkeypatch):
    X = tank(300).assign(level=lambda X: X.level + 0.01 * slow_noise(300)[:, 0])
    recipe = Recipe(2, Shape(3, 0.0, 1.0, 1.0), np.inf, RANDOM)
    candidate = train(opened(X, monkeypatch).factory.new(recipe, np.random.RandomState(0)), None, 5)
    objective = objective_of(candidate, criterion_of(candidate, None))
    assert objective.whitening.sections
    point, nudges = objective.at(objective.start), 1e-6 * np.eye(len(objective.start))
    slopes = [
        objective.at(point.offsets + h).loss - objective.at(point.offsets - h).loss for h in nudges
    ]
    descent = objective.quadratic(point).descent - objective.penalty * point.offsets
    assert_allclose(np.array(slopes) / -4e-6, descent, atol=1e-5 * np.abs(descent).max())


@pytest.mark.parametrize("recipe", [Recipe(2), Recipe(0)], ids=["states", "lags"])
def test_forgetting_a_block_is_nearly_training_without_it(recipe, monkeypatch):
    own = opened(tank(160, noise=0.05), monkeypatch)
    candidate = train(own.factory.new(recipe, np.random.RandomState(0)), None, 60, 0.0)
    data, blocks, ramp = candidate.data, own.judge._blocks, np.arange(len(candidate.data.Y))
    seen = (data.Y - candidate.course()[0])[:, 0]
    trend = np.polyfit(ramp, seen, 1)[0] * (ramp - ramp.mean())
    errors = []
    for block in range(8):
        others = data._replace(weight=data.weight * (blocks != block)[:, None])
        refitted = train(candidate._replace(data=others, damping=None), None, 60, 0.0)
        errors.append(((data.Y - refitted.course()[0])[:, 0] - trend)[blocks == block])
    expected = np.log([np.mean(own**2) + 0.05 * seen.var() for own in errors])
    in_sample = np.log(
        [np.mean((seen - trend)[blocks == b] ** 2) + 0.05 * seen.var() for b in range(8)]
    )
    found = own.judge.judged(candidate).score.plant
    assert np.abs(found - expected).mean() < 0.35 * np.abs(in_sample - expected).mean()


def test_adaptive_penalties_keep_a_large_network_from_the_noise(monkeypatch):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 200)).repeat(4, axis=1)
    y = lagging(delayed(np.tanh(3 * a) + b, 1), 3) + rng.normal(0, 0.02, len(a))
    own = opened(pd.DataFrame({"a": a, "b": b, "y": y}), monkeypatch)
    recipe = Recipe(2, Shape(12, 0.0, 0.3, 1.0), 0.0, RANDOM)
    candidate, errors = own.factory.new(recipe, np.random.RandomState(0)), []
    clean = lagging(delayed(np.tanh(3 * a) + b, 1), 3)[candidate.data.rows]
    for groups in (), candidate.start.groups:
        start = candidate._replace(start=candidate.start._replace(groups=groups))
        errors.append(np.std(train(start, None, 80, 0.0).course()[0][:, 0] - clean))
    assert errors[1] < 0.85 * errors[0]


def test_robust_weights_pass_over_an_upset(monkeypatch):
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 60).repeat(10)
    clean = lagging(delayed(u, 1), 4)
    y = clean + rng.normal(0, 0.01, 600) + 0.3 * np.sin(np.arange(600) / 20) * (np.arange(600) < 60)
    own, errors = opened(pd.DataFrame({"u": u, "y": y}), monkeypatch), []
    for robust in False, True:
        candidate = own.factory.new(Recipe(1, robust=robust), np.random.RandomState(0))
        simulated = train(candidate, None, 30, 0.0).course()[0][:, 0]
        errors.append(np.abs(simulated - clean[candidate.data.rows])[100:].mean())
    assert errors[1] < 0.2 * errors[0]


def test_the_order_of_the_experiments_changes_nothing():
    runs = [tank(n, seed).assign(run=seed) for seed, n in enumerate([150, 90, 150, 200])]
    fits = [
        NARXRegressor(group="run", n_candidates=3, random_state=0).fit(X, X.level)
        for X in (pd.concat(own, ignore_index=True) for own in (runs, runs[::-1]))
    ]
    assert_array_equal(*(own.simulate(tank(seed=9).assign(run=9)) for own in fits))


def test_rows_of_negligible_weight_do_not_choose_the_dead_time():
    u, e = np.random.default_rng(0).normal(size=(2, 1500))
    is_junk = np.arange(1500) < 1000
    X = pd.DataFrame({"u": u, "y": np.where(is_junk, delayed(u, 20), delayed(u, 3)) + 0.1 * e})
    plant = NARXRegressor(horizon=1).fit(X, X.y, sample_weight=np.where(is_junk, 1e-6, 1))
    assert plant.input_lags_["u"] == [3]
