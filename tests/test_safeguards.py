"""Each of these fails if the safeguard that it names is switched off."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from plants import heater, narx, rmse, tank
from scipy.signal import lfilter

from skfuzzyrec import NARXRegressor, SVRNeuroFuzzyRegressor
from skfuzzyrec._estimation import identification
from skfuzzyrec._estimation.search import baselines
from skfuzzyrec._estimation.search.boundedness import BoundednessCheck
from skfuzzyrec._estimation.search.data import Criterion, EstimationData
from skfuzzyrec._estimation.search.search import _without_strays
from skfuzzyrec._estimation.search.training import Trainer
from skfuzzyrec._estimation.search.validation import Validation
from skfuzzyrec._model.recursion import Segments
from skfuzzyrec._records.lags import Lags
from skfuzzyrec._records.record import Record
from skfuzzyrec.datasets import make_chan


def test_the_search_refuses_a_runaway_however_well_it_scores(regressor, monkeypatch):
    train = Trainer.train

    def unstable(self, recipe, held, rng, work):
        candidate = train(self, recipe, held, rng, work)
        if recipe.shape is None:
            return candidate
        net = candidate.predictor.net._replace(theta=candidate.predictor.net.theta.copy())
        net.blocks().linear[:] *= 5
        predictor = candidate.predictor._replace(net=net)
        return candidate._replace(predictor=predictor, held_out=-50.0, seen=-50.0)

    monkeypatch.setattr(Trainer, "train", unstable)
    X, test = tank(), tank(seed=1)
    plant = narx(regressor, horizon=None, n_candidates=4).fit(X, X.level)
    assert rmse(plant.simulate(test), test.level) < 0.3 * test.level.std()


def test_a_network_that_strays_in_range_is_told_from_the_others():
    signals = np.random.default_rng(0).normal(size=(300, 2))
    lags = Lags.of({0: [1], 1: [1]})
    data = EstimationData.of(Record.of_run(signals), lags, np.array([0]), np.ones(300))

    def model(under_stress):
        def simulate(segments):
            return np.where(segments.rows < len(data.Y), 0, under_stress)[:, None]

        return SimpleNamespace(places=np.arange(2), initial=None, simulate=simulate)

    check, pool = BoundednessCheck(data, model(0.0)), [*map(model, [0, 2.0, 2.1, 2.2, 5.0, 1.9])]
    assert all(map(check.admits, pool)) and not check.admits(model(50.0))
    assert _without_strays([pool], check) == [[pool[i] for i in (0, 1, 2, 3, 5)]]


def test_a_network_that_is_lucky_on_the_level_but_misses_the_changes_is_no_teacher(monkeypatch):
    train = Trainer.train

    def lucky(self, recipe, held, rng, work):
        candidate = train(self, recipe, held, rng, work)
        if recipe.shape is None or held is self.validation.folds[0]:
            return candidate
        net = candidate.predictor.net._replace(theta=0.7 * candidate.predictor.net.theta)
        return candidate.with_net(net)._replace(held_out=candidate.held_out - 0.5)

    monkeypatch.setattr(Trainer, "train", lucky)
    X, test = tank(noise=0.001), tank(seed=1, noise=0.001)
    plant = NARXRegressor(n_candidates=8, random_state=0).fit(X, X.level)
    assert rmse(plant.simulate(test), test.level) < 0.1


def test_the_linear_model_stands_if_every_network_is_rough(monkeypatch):
    monkeypatch.setattr(Validation, "roughness", lambda _, c: 5.0 * bool(c.recipe.shape))
    X = tank()
    plant = NARXRegressor(n_candidates=4, random_state=0).fit(X, X.level)
    low, middle, high = (plant.simulate(X[["pump"]] * 0 + u).iloc[-1] for u in (0.5, 1, 1.5))
    assert high - middle == pytest.approx(middle - low, rel=0.02)


def test_roughness_skips_missing_outputs_and_the_joins_of_runs():
    errors = np.array([1.0, 3, 50, 4, 100, 96])[:, None]
    weight = np.array([1.0, 1, 0, 1, 1, 1])[:, None]
    segments = Segments.between(errors, np.array([0, 4]), np.array([4, 6]))
    assert Criterion(segments, errors, weight).roughness(0 * errors) == (2**2 + 4**2) / 2


@pytest.mark.parametrize(("steps", "n_lags"), [(False, 1), (True, 3)])
def test_only_an_input_that_jumps_is_offered_spare_lags(steps, n_lags, monkeypatch):
    offers, make_offer = [], identification.make_offer
    monkeypatch.setattr(
        identification, "make_offer", lambda *a: offers.append(make_offer(*a)) or offers[-1]
    )
    k, noise = np.arange(600), np.random.default_rng(0).normal(0, 0.01, 600)
    u = np.sin(k / 11) + np.sin(k / 29)
    u = np.sign(u) if steps else u
    X = pd.DataFrame({"u": u, "y": lfilter([0, 0.2], [1, -0.8], u + noise)})
    NARXRegressor(delay=1, n_states=0, n_candidates=1, random_state=0).fit(X, X.y)
    assert len(offers[0][0].narx[-1].of_signal(0)) == n_lags


def test_a_linear_model_that_leaves_its_folds_is_not_kept(monkeypatch):
    retrained = baselines.retrained

    def drifted(linear, validation):
        whole = retrained(linear, validation)
        net = whole.predictor.net._replace(theta=0.8 * whole.predictor.net.theta)
        return whole._replace(predictor=whole.predictor._replace(net=net))

    monkeypatch.setattr(baselines, "retrained", drifted)
    u, e = np.random.default_rng(0).normal(size=(2, 500))
    y = lfilter([0, 1], [1, -0.8], u)
    X = pd.DataFrame({"u": u, "y": y + 0.1 * e})
    plant = narx(horizon=None, n_candidates=4, random_state=0).fit(X, X.y)
    assert rmse(plant.simulate(X), y) < 0.04


def test_a_one_step_fit_that_runs_away_gets_a_stronger_penalty(monkeypatch):
    X = tank()
    plain = narx(SVRNeuroFuzzyRegressor(noise_order=0)).fit(X, X.level)
    monkeypatch.setattr(BoundednessCheck, "admits", lambda self, candidate: False)
    tamed = narx(SVRNeuroFuzzyRegressor(noise_order=0)).fit(X, X.level)

    def bend(plant):
        low, middle, high = plant.estimator_.predict(np.outer([1.0, 1.5, 2.0], np.ones(4)))
        return abs(low - 2 * middle + high)

    assert bend(tamed) < 1e-3 * bend(plain)


def test_the_noise_filter_keeps_its_pole_off_the_unit_circle():
    u, e = np.random.default_rng(0).normal(size=(2, 3000))
    y = u + 0.3 * lfilter([1, -1], [1], e)  # its best predictor has a pole at one
    noise = SVRNeuroFuzzyRegressor(noise_order=1).fit(u[:, None], y)._noise_
    pole = -(noise.design(0, np.zeros((1, 1)), 0) @ noise.theta[0]).item()
    assert 0.9 < pole <= 0.97 + 1e-9


def test_a_noise_model_wins_where_it_helps_at_a_finite_horizon():
    train, test = make_chan(p=1.0, random_state=0), make_chan(3000, p=1.0, random_state=1)

    def error(**options):
        regressor = SVRNeuroFuzzyRegressor(random_state=0, **options)
        plant = narx(regressor, horizon=2, n_candidates=4).fit(train.record)
        return rmse(plant.predict(test.record)[10:], test.y[10:])

    assert error() < 0.98 * error(noise_order=0)


@pytest.mark.parametrize("options", [{"n_states": 2}, {"output_lags": 2}], ids=["states", "lags"])
def test_a_long_record_is_searched_on_pieces_from_all_over_it(regressor, options, monkeypatch):
    monkeypatch.setattr(identification, "LONG", 2000)
    monkeypatch.setattr(identification, "EXCERPT", 1200)
    seen, train = [], Trainer.train

    def watched(self, *job):
        seen.append(self.validation.data.rows)
        return train(self, *job)

    monkeypatch.setattr(Trainer, "train", watched)
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(0, 1, 1000), 5) * np.repeat([1, 3], 2500)  # large moves come late
    X = pd.DataFrame({"u": u, "y": lfilter([0, 0.3], [1, -0.7], np.tanh(u))})
    X["y"] += rng.normal(0, 0.005, len(u))
    plant = NARXRegressor(regressor, n_candidates=4, **options).fit(X, X.y)
    assert max(map(len, seen)) <= 1200 and np.ptp(seen[0]) > 4000
    assert rmse(plant.simulate(X), X.y) < 0.015


def test_a_slow_unstable_state_is_refused():
    X, (test, clean) = heater(3000)[0], heater(3000, 5)
    plant = NARXRegressor(n_candidates=8, random_state=0).fit(X, X.y)
    assert rmse(plant.simulate(test)[60:], clean[60:]) < 0.2
