"""Models with hidden states and a disturbance model, through every tool."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import mixer, narx, rmse, tank, wiener
from scipy import signal
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfuzzyrec import AdaptiveSlopeMLPRegressor as MLP
from skfuzzyrec import NARXRegressor, load, save
from skfuzzyrec import SVRNeuroFuzzyRegressor as Rules
from skfuzzyrec._estimation.search import ending
from skfuzzyrec._estimation.search.judge import Judge
from skfuzzyrec.control import initial_state, jacobian, linearize, steady_state
from skfuzzyrec.diagnostics import validate
from skfuzzyrec.inspection import extract_rules, rule_coverage
from skfuzzyrec.streaming import Stream
from skfuzzyrec.uncertainty import PredictionIntervals

KINDS = {
    "states": (Rules, wiener, {"n_states": 2}),
    "states beside lags": (MLP, wiener, {"n_states": 2, "output_lags": 2, "input_lags": [1, 3]}),
    "committee": (MLP, wiener, {}),
    "committee of rules": (Rules, wiener, {}),
    "own lags": (Rules, lambda **options: tank(noise=0.1, **options), {"output_lags": 2}),
    "two outputs": (MLP, mixer, {"n_states": 3}),
}


@functools.cache
def fitted(kind, **more):
    regressor, make, options = KINDS[kind]
    X, names = make(n=600), ["p", "q"] if make is mixer else make(n=9).columns[-1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Judge, "plausibility", lambda _, own, best: bool(own.recipe.shape))
        patch.setattr(ending, "_AFFORDABLE", 1e-9)  # no single network will do
        plant = NARXRegressor(regressor(), n_candidates=8, random_state=0, **options, **more)
        plant.fit(X, X[names])
    return plant, make(n=120, seed=1), names


@pytest.fixture(params=KINDS)
def case(request):
    return fitted(request.param)


def test_the_cases_are_what_they_are_called():
    assert [fitted(kind)[0].n_networks_ > 1 for kind in KINDS][:4] == [False, False, True, True]
    assert fitted("states")[0].n_states_ == 2 and fitted("states")[0].output_lags_ == {"y": []}
    assert fitted("states beside lags")[0].output_lags_ == {"y": [1, 2]}
    assert not any(m.predictor.wiring.measured_lags for m in fitted("own lags")[0]._model_.members)


def test_hidden_states_find_what_lags_cannot(regressor):
    train, test = wiener(), wiener(seed=1, noise=0)
    plant = NARXRegressor(regressor).fit(train, train.y)
    lagged = NARXRegressor(regressor, n_states=0, n_candidates=16).fit(train, train.y)
    assert plant.n_states_ and not lagged.n_states_
    assert rmse(plant.simulate(test), test.y) < min(0.5 * rmse(lagged.simulate(test), test.y), 0.02)


def test_stepping_the_state_is_predicting_and_forecasting(case):
    plant, X, names = case
    model, inputs = plant._model_, X.drop(columns=names).to_numpy()
    Y = X[names].to_numpy().reshape(len(X), -1)
    for measured, expected in (
        (True, plant.predict(X)[60:]),
        (False, plant.forecast(X[60:], history=X[:60])),
    ):
        x, stepped = initial_state(plant, X[:60]), []
        for u, y in zip(inputs[60:], Y[60:], strict=True):
            x, predicted = model.step(x, u, y if measured else None)
            stepped.append(predicted)
        assert_allclose(np.squeeze(stepped), expected, atol=1e-9)


def test_k_steps_are_the_end_of_a_forecast(case):
    plant, X, _ = case
    ahead = pickle.loads(pickle.dumps(plant)).set_params(horizon=7).predict(X)
    for row in plant.warm_up_, 80:
        assert_allclose(
            ahead[row + 6], plant.forecast(X[row : row + 7], history=X[:row]).iloc[-1], atol=1e-9
        )


def test_a_stream_is_the_batch_through_missing_samples(case):
    plant, X, _ = case
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1 * (X.index.to_numpy()[:, None] > 0))
    stream, rows, streamed = Stream(plant), X.to_numpy(), []
    for k in range(len(X) - 1):
        stream = pickle.loads(pickle.dumps(stream)) if k in (5, 50) else stream
        streamed.append(stream.step(rows[k], rows[k + 1]))
    assert_allclose(streamed, plant.predict(X)[1:], atol=1e-9)


@pytest.mark.parametrize("warm_up", [0, 1, 10, 50])
def test_a_simulation_reads_only_its_warm_up(case, warm_up):
    plant, X, names = case
    spoilt = X.copy()
    spoilt.loc[warm_up:, names] = 99.0
    simulated = plant.simulate(X, warm_up=warm_up)
    assert_array_equal(plant.simulate(spoilt, warm_up=warm_up), simulated)
    assert_array_equal(simulated[:warm_up], X[names][:warm_up])
    assert rmse(simulated[50:], X[names][50:]) < 0.15


def test_the_warm_up_finds_the_hidden_state():
    plant, X = fitted("states")[0], wiener(400, seed=2, noise=0)
    for first in range(50, 350, 50):
        piece = X[first : first + 30].reset_index(drop=True)
        assert rmse(plant.simulate(piece, warm_up=20)[20:], piece.y[20:]) < 0.05


def test_without_outputs_it_starts_at_rest_and_linearises_there(case):
    plant, X, names = case
    inputs = X.drop(columns=names)
    level = inputs.iloc[0]
    steps = np.outer(np.arange(30) >= 5, 1e-7 * np.arange(1, len(level) + 1))
    rest = steady_state(plant, level).outputs[0]
    simulated = plant.simulate(pd.DataFrame(level.to_numpy() + steps, columns=inputs.columns))
    response = signal.dlsim(linearize(plant, level), steps)[1]
    assert_allclose(simulated.to_numpy().reshape(30, -1) - rest, response, atol=2e-10)


def test_the_other_tools_take_it(case, tmp_path):
    plant, X, names = case
    save(plant, tmp_path / "plant.skfr")
    twin = load(tmp_path / "plant.skfr")
    assert_array_equal(twin.simulate(X), plant.simulate(X))
    assert_array_equal(twin.forecast(X.drop(columns=names)), plant.forecast(X.drop(columns=names)))
    assert_allclose(
        validate(plant, X, horizons=[None]).rmse.mean(),
        rmse(plant.simulate(X)[plant.warm_up_ :], X[names][plant.warm_up_ :]),
        rtol=0.2,
    )
    lower, _, upper = PredictionIntervals(plant, X).predict(X, 3)
    assert np.mean((lower <= X[names]) & (X[names] <= upper)) > 0.6
    n_lags = sum(map(len, (plant.input_lags_ | plant.output_lags_).values()))
    assert jacobian(plant, X).shape == (len(X), np.size(names), n_lags + plant.n_states_)


def test_rules_name_the_hidden_states():
    plant, X, _ = fitted("states")
    assert (
        "THEN state2[k+1] =" in str(extract_rules(plant, member=0))
        and np.median(rule_coverage(plant, X)) > 0.1
    )
    several = fitted("committee of rules")[0]
    assert f"Rule base 2 of {several.n_networks_}" in str(extract_rules(several, member=1))
    assert extract_rules(several, member=1).shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("most", [1, 2])
def test_max_networks_gives_one_network_where_the_default_has_several(most):
    several, X, names = fitted("committee")
    plant = fitted("committee", max_networks=most)[0]
    assert plant.n_networks_ == 1 < several.n_networks_
    assert rmse(plant.simulate(X), X[names]) < 1.5 * rmse(several.simulate(X), X[names])


def test_one_fit_is_sharp_one_step_ahead_and_forecasts_without_offset(regressor):
    def coloured(n, seed):
        noise = signal.lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(0, 0.02, n))
        return tank(n, seed, 0).assign(level=lambda X: X.level + noise)

    train, test = coloured(1000, 0), coloured(1000, 1)
    plant = NARXRegressor(regressor, n_candidates=8).fit(train, train.level)
    assert rmse(plant.predict(test)[30:], test.level[30:]) < 0.022
    loaded = test.assign(level=test.level + 0.5)
    assert (
        abs(np.mean(plant.forecast(loaded[700:900], history=loaded[:700]) - loaded.level[700:900]))
        < 0.06
    )


def test_threads_do_not_change_the_model():
    X = wiener(300)
    one, two = (
        NARXRegressor(n_candidates=12, n_jobs=n, random_state=0).fit(X, X.y) for n in (1, 2)
    )
    assert_array_equal(one.predict(X), two.predict(X))


@pytest.mark.parametrize("options", [{"output_lags": 2, "horizon": None}, {"n_states": 2}])
def test_scalers_do_not_stop_training_for_a_free_run(regressor, options):
    train, test = tank(600, 0, 0.15), tank(600, 1, 0)
    plant = NARXRegressor(make_pipeline(StandardScaler(), regressor), n_candidates=8, **options)
    assert rmse(plant.fit(train, train.level).simulate(test)[20:], test.level[20:]) < 0.04
    rows = np.ones((1, plant.estimator_.n_features_in_))
    net = plant._model_.members[0].predictor.net
    assert_allclose(np.ravel(plant.estimator_.predict(rows)), net.values(rows)[0])


def test_a_network_too_large_for_the_plain_fits_newton_steps_still_trains_for_a_free_run():
    train, test = tank(300, 0, 0.15), tank(300, 1, 0)
    one_step, free = (
        rmse(
            narx(MLP((210,)), horizon=h, n_candidates=1, random_state=0)
            .fit(train, train.level)
            .simulate(test),
            test.level,
        )
        for h in (1, None)
    )
    assert free < 0.7 * one_step


@pytest.mark.parametrize(
    ("estimator", "options", "cause"),
    [
        (MLP(newton=False), {"horizon": None}, "newton=False.*horizon=1"),
        (MLP((100, 100)), {"horizon": None}, "too many for Newton.*horizon=1"),
        (make_pipeline(PCA(), Rules()), {"horizon": 5}, "cannot see through.*horizon=1"),
        (LinearRegression(), {"n_states": 2}, "n_states=2 needs one of this package's"),
        (Rules(consequent="constant"), {"n_states": 2}, "n_states=2.*consequent"),
    ],
)
def test_what_cannot_be_trained_as_asked_is_refused(estimator, options, cause):
    with pytest.raises(ValueError, match=cause):
        NARXRegressor(estimator, **options).fit(tank(200), tank(200).level)
