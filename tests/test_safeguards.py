"""Each of these fails if the safeguard that it names is switched off."""

import numpy as np
import pandas as pd
import pytest
from plants import delayed, heater, lagging, narx, rmse, tank
from scipy.signal import lfilter

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor, SVRNeuroFuzzyRegressor
from skfuzzyrec._estimation import identification
from skfuzzyrec._estimation.search import contest, revision, search
from skfuzzyrec._estimation.search.contest import Contest
from skfuzzyrec._estimation.search.stress import Stress
from skfuzzyrec.datasets import make_chan


def misjudge(monkeypatch, change):
    """Let a function alter each nonlinear candidate after it has been judged."""
    judged = Contest._judged

    def altered(self, *job):
        candidate = judged(self, *job)
        return change(self, candidate) if candidate.recipe.shape else candidate

    monkeypatch.setattr(Contest, "_judged", altered)


def scaled(candidate, factor):
    net = candidate.predictor.net._replace(theta=candidate.predictor.net.theta.copy())
    net.blocks().linear[:] *= factor
    return candidate.with_net(net)


def flattered(candidate, gain):
    scores = {name: getattr(candidate.score, name) - gain for name in ("plant", "one_step", "seen")}
    return candidate._replace(score=candidate.score._replace(**scores))


def test_the_search_refuses_a_runaway_however_well_it_scores(regressor, monkeypatch):
    def runaway(own, candidate):
        candidate = scaled(candidate, 5)
        stressed = Stress(own.judge.data).run(candidate)
        return flattered(candidate._replace(score=candidate.score._replace(stressed=stressed)), 9)

    misjudge(monkeypatch, runaway)
    monkeypatch.setattr(identification, "passes", lambda *_: True)
    X, test = tank(), tank(seed=1)
    plant = narx(regressor, horizon=None, n_candidates=4).fit(X, X.level)
    assert rmse(plant.simulate(test), test.level) < 0.3 * test.level.std()


def test_the_most_typical_of_equal_candidates_is_chosen(monkeypatch):
    count = iter(range(100))

    def first_strays(own, candidate):
        first = candidate.score if (n := next(count)) == 0 else own.pool[-1].score
        candidate = scaled(candidate, 0.8) if n == 4 else candidate
        score = first._replace(stressed=Stress(own.judge.data).run(candidate))
        return flattered(candidate._replace(score=score), 1e-3 * (n == 4)) if n > 1 else candidate

    misjudge(monkeypatch, first_strays)
    monkeypatch.setattr(contest.Judge, "plausibility", lambda _, own, best: bool(own.recipe.shape))
    monkeypatch.setattr(identification, "passes", lambda *_: True)
    X, test = tank(), tank(seed=1, noise=0)
    plant = narx(AdaptiveSlopeMLPRegressor(random_state=0), horizon=None, n_candidates=5)
    assert rmse(plant.fit(X, X.level).simulate(test), test.level) < 0.03


@pytest.mark.parametrize("factor", [0.5, 5], ids=["worse than linear", "diverging"])
def test_the_last_check_falls_back_on_a_linear_model(regressor, factor, monkeypatch):
    misjudge(monkeypatch, lambda _, candidate: flattered(scaled(candidate, factor), 9))
    X, test = tank(), tank(seed=1)
    plant = narx(regressor, horizon=None, n_candidates=2).fit(X, X.level)
    assert rmse(plant.simulate(test), test.level) < 0.3 * test.level.std()


def test_the_last_check_tries_other_networks_before_a_linear_model(monkeypatch):
    verdicts = iter([False, False])
    monkeypatch.setattr(identification, "passes", lambda *_: next(verdicts, True))
    X = tank()
    assert narx(horizon=None, n_candidates=4, random_state=0).fit(X, X.level).estimator_.n_rules_


def test_a_network_that_gains_only_in_its_free_run_gives_way_to_the_linear_model(monkeypatch):
    def lucky(own, candidate):
        linear = min((c for c in own.pool if not c.recipe.shape), key=own.judge.merit).score
        return candidate._replace(score=linear._replace(plant=linear.plant - 0.8))

    misjudge(monkeypatch, lucky)
    X = tank()
    plant = narx(horizon=None, n_candidates=2, random_state=0).fit(X, X.level)
    assert plant.estimator_.n_rules_ == 0


def test_a_short_dead_time_is_tried_beside_a_long_one(monkeypatch):
    select = identification.select_lags

    def misled(*arguments, **options):
        selection = select(*arguments, **options)
        return selection._replace(dead_times={0: 200}, rivals=[selection.dead_times])

    monkeypatch.setattr(identification, "select_lags", misled)
    X = tank(600)
    assert NARXRegressor(n_candidates=1, random_state=0).fit(X, X.level).delay_["pump"] <= 2


@pytest.mark.parametrize("wrong", [{0: 3}, {0: 5, 1: 4}, {0: 3, 1: 4, 2: 1}, {}], ids=repr)
def test_trained_candidates_put_the_screens_right(wrong, monkeypatch):
    select = identification.select_lags

    def misled(*arguments, **options):
        spare = {s: own for s, own in {0: 3, 1: 4, 2: 1}.items() if s not in wrong}
        return select(*arguments, **options)._replace(dead_times=wrong, rivals=[], spare=spare)

    monkeypatch.setattr(identification, "select_lags", misled)
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(-1, 1, (3, 60)).repeat(12, axis=1)
    y = lagging(delayed(a, 3) * (1 + delayed(b, 4)), 4) + rng.normal(0, 0.02, len(a))
    X = pd.DataFrame({"a": a, "b": b, "c": c, "y": y})
    plant = NARXRegressor(AdaptiveSlopeMLPRegressor(), n_candidates=6, random_state=0).fit(X, y)
    assert plant.delay_ == pytest.approx({"a": 3, "b": 4}, abs=1)


def test_a_series_beside_an_idle_column_has_no_input():
    e, u = np.random.default_rng(0).normal(size=(2, 600))
    X = pd.DataFrame({"u": u, "y": lfilter([1], [1, -0.8], e)})
    assert not NARXRegressor(n_candidates=2, random_state=0).fit(X, X.y).delay_


def test_a_one_step_fit_that_runs_away_gets_a_stronger_penalty(monkeypatch):
    X = tank()
    plain = narx(SVRNeuroFuzzyRegressor(noise_order=0)).fit(X, X.level)
    monkeypatch.setattr(identification, "MARGIN", 0.0)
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
    monkeypatch.setattr(contest, "LONG", 2000)
    monkeypatch.setattr(contest, "EXCERPT", 1200)
    seen = []
    misjudge(monkeypatch, lambda _, candidate: seen.append(candidate.data.rows) or candidate)
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(0, 1, 1000), 5) * np.repeat([1, 3], 2500)  # large moves come late
    X = pd.DataFrame({"u": u, "y": lfilter([0, 0.3], [1, -0.7], np.tanh(u))})
    X["y"] += rng.normal(0, 0.005, len(u))
    plant = NARXRegressor(regressor, n_candidates=4, **options).fit(X, X.y)
    assert max(map(len, seen)) <= 1200 and np.ptp(seen[0]) > 4000
    assert rmse(plant.simulate(X), X.y) < 0.015


def test_an_input_that_moves_only_outside_those_pieces_is_learnt(monkeypatch):
    monkeypatch.setattr(contest, "LONG", 2000)
    monkeypatch.setattr(contest, "EXCERPT", 1200)
    u, v, e = np.random.default_rng(0).normal(size=(3, 5000))
    v[:600] = v[900:] = 0
    X = pd.DataFrame({"u": u, "v": v, "y": lagging(delayed(u + v, 1), 3) + 0.01 * e})
    plant = NARXRegressor(n_candidates=1, random_state=0).fit(X, X.y)
    assert rmse(plant.simulate(X), X.y) < 0.012


def test_a_resonant_plant_starts_right_from_ten_rows():
    rng = np.random.default_rng(0)
    poles = 0.995 * np.exp(1j * np.array([0.3, -0.3, 0.9, -0.9, 1.7, -1.7]))
    u = rng.normal(size=1600)
    y = lfilter([0, 1], np.poly(poles).real, u)
    X = pd.DataFrame({"u": u, "y": y / y.std() + rng.normal(0, 1e-3, len(u))})
    plant = NARXRegressor(n_states=6, n_candidates=1, random_state=0).fit(X[:1000], X.y[:1000])
    test = X[1200:].reset_index(drop=True)
    assert rmse(plant.simulate(test, warm_up=10), test.y) < 0.01


def test_a_slow_heater_runs_true_on_a_long_record():
    X, (test, clean) = heater(3000)[0], heater(3000, 5)
    plant = NARXRegressor(n_candidates=8, random_state=0).fit(X, X.y)
    assert rmse(plant.simulate(test)[60:], clean[60:]) < 0.2


def test_a_revision_that_ruins_the_model_is_undone(monkeypatch):
    monkeypatch.setattr(revision.Revision, "idle", lambda *_: {0})
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 50)).repeat(12, axis=1)
    y = lagging(delayed(a + b, 1), 4) + rng.normal(0, 0.02, len(a))
    X = pd.DataFrame({"a": a, "b": b, "y": y})
    assert list(NARXRegressor(n_candidates=2, random_state=0).fit(X, y).delay_) == ["a", "b"]


def test_a_second_opinion_finds_the_dead_time_under_a_few_sines():
    rng, time = np.random.default_rng(0), np.arange(-200, 900)
    u = np.sin(np.outer(time, 2 * np.pi / 300 * np.arange(1, 7)) + rng.uniform(0, 7, 6)).sum(axis=1)
    y = lagging(delayed(np.maximum(u, 0), 20), 8) + rng.normal(0, 0.005, len(u))
    X = pd.DataFrame({"u": u, "y": y})[200:]
    plant = NARXRegressor(AdaptiveSlopeMLPRegressor(), n_candidates=4, random_state=0)
    assert plant.fit(X, X.y).delay_["u"] == pytest.approx(20, abs=1)


def test_a_model_of_slow_noise_leaves_no_offset():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 60).repeat(15)
    y = lagging(delayed(u, 1), 4) + np.cumsum(rng.normal(0, 0.02, len(u)))
    X = pd.DataFrame({"u": u, "y": y})
    plant = NARXRegressor(n_states=1, n_candidates=1, random_state=0).fit(X, y)
    assert abs(np.mean((plant.simulate(X) - y)[50:])) < 0.03


def test_a_search_runs_no_job_twice_and_ends_early_on_a_linear_plant(monkeypatch):
    continued, budgets, judged = [], [], contest.Contest._judged

    def noted(own, job, *arguments):
        budgets.append(own.budget)
        if job.goes_on and own.budget.spent < own.budget.total / 2:
            continued.append((job.parent.lineage, job.parent.losses, job.recipe))
        return judged(own, job, *arguments)

    monkeypatch.setattr(contest.Contest, "_judged", noted)
    monkeypatch.setattr(search, "_revised", lambda own, _: own)
    u, e = np.random.default_rng(0).normal(size=(2, 150))
    X = pd.DataFrame({"u": u, "y": lagging(delayed(u, 1), 3) + 0.05 * e})
    NARXRegressor(random_state=0).fit(X, X.y)
    assert len(set(continued)) == len(continued) > 3
    assert budgets[-1].spent < 0.7 * budgets[-1].total


def test_taught_rules_do_what_the_perceptrons_of_the_search_do():
    X, test = tank(), tank(seed=1, noise=0)
    rules, neurons = (
        NARXRegressor(own, n_candidates=4, random_state=0).fit(X, X.level)
        for own in (None, AdaptiveSlopeMLPRegressor())
    )
    assert 0 < rules.estimator_.n_rules_ == len(rules.estimator_.support_) <= 16
    assert rmse(rules.simulate(test), neurons.simulate(test)) < 0.02 * test.level.std()


def test_taught_rules_follow_their_teacher_from_its_initial_states_and_under_stress(monkeypatch):
    pairs, adopted = [], identification.adopted

    def noted(winner, *arguments):
        pairs.append((winner, (result := adopted(winner, *arguments))[0]))
        return result

    monkeypatch.setattr(identification, "adopted", noted)
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, (8, 20)).repeat(5, axis=1)
    ringing = lfilter([0, 0.1], [1, -1.8, 0.95], np.tanh(3 * u), zi=rng.normal(size=(8, 2)))[0]
    y = np.tanh(ringing / 2).ravel() + rng.normal(0, 0.005, u.size)
    X = pd.DataFrame({"u": u.ravel(), "y": y, "run": np.arange(8).repeat(100)})
    NARXRegressor(group="run", n_states=3, n_candidates=3, random_state=0).fit(X, X.y)
    (teacher, rules), stress = pairs[0], Stress(pairs[0][0].data)
    error = rmse(teacher.course()[0], teacher.data.Y)
    assert rmse(rules.course()[0], teacher.course()[0]) < 0.5 * error
    assert np.median(np.abs(stress.run(rules) - stress.run(teacher))) * np.ptp(y) < error


def test_a_revision_may_drop_the_one_input_that_reacts(monkeypatch):
    select = identification.select_lags

    def misled(*arguments, **options):
        selection = select(*arguments, **options)
        return selection._replace(dead_times={0: 1, 1: 1}, rivals=[], reacting={1})

    monkeypatch.setattr(identification, "select_lags", misled)
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 60)).repeat(12, axis=1)
    y = lagging(delayed(a, 1), 4) + lfilter([0.02], [1, -0.95], rng.normal(size=len(a)))
    X = pd.DataFrame({"a": a, "b": b, "y": y})
    assert list(NARXRegressor(n_candidates=2, random_state=0).fit(X, y).delay_) == ["a"]
