"""Known signs, bounds and integrators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plants import mixer, narx, overflowing, rmse, silo, tank, valves
from sklearn.linear_model import Ridge

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor, load, save
from skfuzzyrec.control import Rollouts, initial_state, linearize, steady_state
from skfuzzyrec.export import to_casadi
from skfuzzyrec.streaming import Stream
from skfuzzyrec.uncertainty import PredictionIntervals

STRUCTURES = {
    "one step": {"output_lags": 2, "input_lags": 2, "delay": 1, "horizon": 1},
    "lags": {"output_lags": 2, "input_lags": 2, "delay": 1, "n_candidates": 2},
    "states": {"n_states": 2, "input_lags": 1, "delay": 1, "n_candidates": 2},
}
structures = pytest.mark.parametrize("structure", STRUCTURES.values(), ids=STRUCTURES)
KNOWN = {
    valves: {"monotonic_cst": {"main": 1, "trim": 1}},
    overflowing: {"bounds": {"y": (0, 2)}},
    silo: {"integrating": "y"},
}


@pytest.mark.parametrize("plant", KNOWN, ids=lambda plant: plant.__name__)
def test_true_knowledge_lowers_the_error_on_short_records(plant):
    (test, clean), ratios = plant(1000, 99), []
    for seed in range(8):
        X, errors = plant(150, seed)[0], []
        for known in {}, KNOWN[plant]:
            model = NARXRegressor(AdaptiveSlopeMLPRegressor(), **STRUCTURES["lags"], **known)
            model.set_params(random_state=0).fit(X, X.y)
            errors.append(rmse(model.simulate(test, warm_up=20), clean))
        ratios.append(errors[1] / errors[0])
    assert np.exp(np.log(ratios).mean()) < 0.85


@structures
def test_a_sign_holds_over_the_range_even_against_the_data(regressor, structure):
    X = mixer(300)  # p falls with b where b is negative, and q falls with a
    signs = {"b": {"p": 1}, "a": 1}
    plant = NARXRegressor(regressor, monotonic_cst=signs, **structure).fit(X, X[["p", "q"]])
    a, b = (np.linspace(X[name].min(), X[name].max(), 7) for name in "ab")
    grid = np.stack(np.meshgrid(a, b, indexing="ij"), axis=2).reshape(-1, 2)
    outputs = steady_state(plant, grid).outputs.reshape(7, 7, 2)
    assert np.diff(outputs, axis=0).min() > 0 and np.diff(outputs[..., 0], axis=1).min() > 0


def test_a_sign_that_already_holds_changes_nothing():
    X = tank()
    plain, signed = (narx(monotonic_cst=own).fit(X, X.level) for own in (None, [1, 0]))
    assert_allclose(signed.predict(X), plain.predict(X))


def agree(plant, test, tmp_path):
    """Check the other ways to run a model against its own."""
    save(plant, tmp_path / "model.skfr")
    assert_allclose(load(tmp_path / "model.skfr").simulate(test), plant.simulate(test))
    U, x, step = test.iloc[:30, :1].to_numpy(), initial_state(plant), to_casadi(plant)
    forecast, rollouts = np.asarray(plant.forecast(U)), Rollouts(plant, 30)
    outputs, slopes = rollouts.run(x, U)
    assert_allclose(outputs[:, 0], forecast, atol=1e-9)
    nudged = rollouts.run(x, U + 1e-7)[0] - rollouts.run(x, U - 1e-7)[0]
    assert_allclose(slopes.sum(axis=(2, 3)), nudged / 2e-7, atol=1e-4)
    for u, expected in zip(U, forecast, strict=True):
        x, y = step(x, u)
        assert float(y) == pytest.approx(expected, abs=1e-9)


@structures
def test_a_bound_always_holds(regressor, structure, tmp_path):
    X, test = overflowing(300, 0)[0], overflowing(300, 1)[0].assign(pump=lambda X: 2 * X.pump)
    plant = NARXRegressor(regressor, bounds={"y": (0, 2)}, **structure).fit(X, X.y)
    stream = Stream(plant)
    results = np.concatenate(
        [
            plant.predict(test),
            plant.simulate(test),
            plant.forecast(test[["pump"]].to_numpy()),
            [stream.step(row) for row in test.to_numpy()],
            steady_state(plant, [-1, 3]).outputs[:, 0],
            *(end[100:] for end in PredictionIntervals(plant, X).predict(test)),
        ]
    )
    assert (results.min(), results.max()) == (0, 2)
    agree(plant, test, tmp_path)


def test_a_bound_holds_for_other_regressors():
    X = overflowing(300, 0)[0]
    simulated = narx(Ridge(), bounds={1: (None, 2)}).fit(X, X.y).simulate(X)
    assert simulated.max() == 2 and simulated.min() < 0


@structures
def test_an_integrator_is_exact_and_blind_to_its_level(regressor, structure, tmp_path):
    X, (test, clean) = silo(600, 0, 0.02)[0], silo(300, 1, 0.02)
    plant = NARXRegressor(regressor, integrating="y", **structure).fit(X, X.y)
    poles = np.linalg.eigvals(linearize(plant, 0.3, 6.0).A)
    assert np.abs(poles - 1).min() < 1e-9
    low, high = (plant.simulate(test.assign(y=test.y + shift)) for shift in (0, 20))
    assert rmse(low, clean) < 0.5 * clean.std()
    assert rmse(high - 20, low) < 0.1 * clean.std()
    agree(plant, test, tmp_path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"monotonic_cst": {"level": 1}}, "names 'level', but the numeric inputs are"),
        ({"monotonic_cst": {"pump": 2}}, "takes 1, -1 or 0"),
        ({"monotonic_cst": [1]}, "has 1 values, but X has 2"),
        ({"bounds": {"pump": (0, 1)}}, "names 'pump', but the outputs are"),
        ({"bounds": {"level": (2, 1)}}, "takes .low, high."),
        ({"bounds": {"level": 0}}, "takes .low, high."),
        ({"bounds": {"level": (100, None)}}, "outside its bounds"),
        ({"integrating": "level", "output_lags": [2]}, "needs lag 1"),
        ({"integrating": "level", "estimator": Ridge()}, "integrating needs one of this package's"),
        ({"monotonic_cst": {"pump": 1}, "estimator": Ridge()}, "monotonic_cst needs one of this"),
    ],
)
def test_bad_knowledge_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        narx(**settings).fit(tank(), tank().level)
