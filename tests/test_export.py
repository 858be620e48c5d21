"""The exported models against the fitted ones."""

import ctypes
import functools
import subprocess

import casadi
import control
import numpy as np
import pytest
from numpy.testing import assert_allclose
from plants import mixer, narx, tank
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_states import KINDS, fitted

from skfuzzyrec import AdaptiveSlopeMLPRegressor as MLP
from skfuzzyrec import SVRNeuroFuzzyRegressor as Rules
from skfuzzyrec.control import initial_state, steady_state
from skfuzzyrec.export import to_c, to_casadi, to_control
from skfuzzyrec.streaming import Stream

PLAIN = {
    "noise network": Rules(noise_order=2, noise_degree=3, noise_knots=3),
    "constant rules": Rules(consequent="constant", noise_order=1),
    "scaled": make_pipeline(StandardScaler(), MLP(random_state=0)),
    "deep": MLP((5, 3), activation="logistic", nonlinear_output=True, skip=False, random_state=0),
}


@functools.cache
def case_of(kind):
    if kind in KINDS:
        return fitted(kind)
    X, names = mixer(noise=0.1), ["p", "q"]
    return narx(PLAIN[kind]).fit(X, X[names]), mixer(120, seed=1, noise=0.1), names


@pytest.fixture(params=[*KINDS, *PLAIN])
def case(request):
    return case_of(request.param)


def test_stepping_casadi_or_control_is_forecasting(case):
    plant, X, names = case
    U, x = X[60:].drop(columns=names), initial_state(plant, X[:60])
    expected = plant.forecast(U, history=X[:60]).to_numpy().reshape(60, -1)
    assert_allclose(
        to_casadi(plant).mapaccum(60)(x, U.to_numpy().T)[1].full().T, expected, atol=1e-10
    )
    system = to_control(plant)
    response = control.input_output_response(system, np.arange(60), U.to_numpy().T, x)
    assert_allclose(response.y.T, expected, atol=1e-10)
    assert system.input_labels == list(U)


def compiled(plant, folder, **options):
    source, _ = to_c(plant, folder, **options)
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-Wno-unused", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, source, "-o", folder / "plant.so", "-lm"], check=True)
    assert "alloc(" not in source.read_text().replace("_alloc_mem(", "")
    return ctypes.CDLL(folder / "plant.so")


@pytest.mark.parametrize(("dtype", "tolerance"), [("double", 1e-9), ("float", 1e-3)])
def test_the_c_code_is_the_stream(case, dtype, tolerance, tmp_path):
    plant, X, names = case
    X, kind = X.copy(), {"double": np.float64, "float": np.float32}[dtype]
    X.loc[[70, 71, 90], names] = np.nan
    library, stream = compiled(plant, tmp_path, dtype=dtype, history=X[:60]), Stream(plant, X[:60])
    U, Y = (np.array(own, kind, order="C") for own in (X.drop(columns=names), X[np.ravel(names)]))
    x, (y, early) = initial_state(plant).astype(kind), np.empty((2, Y.shape[1]), kind)
    library.plant_init(x.ctypes)
    for k in range(60, 119):
        library.plant_predict(x.ctypes, U[k].ctypes, early.ctypes)
        library.plant_step(x.ctypes, U[k].ctypes, None if k == 90 else Y[k].ctypes, y.ctypes)
        if k > 60:
            assert_allclose([y, early], np.tile(stream.prediction, (2, 1)), atol=tolerance)
        stream.step(X.iloc[k], X.iloc[k + 1])


def test_column_names_stay_text(tmp_path):
    X = tank().set_axis(['*/ #error "ü" ??/\n{name}', "level.1"], axis=1)
    plant = narx().fit(X, X["level.1"])
    compiled(plant, tmp_path, name="tank_2")
    assert '[0] "level.1"' in (tmp_path / "tank_2.h").read_text()
    assert to_control(plant).output_labels == ["level_1"]


def test_ipopt_steers_the_model_to_a_set_point(regressor):
    X = tank()
    plant = narx(regressor).fit(X, X.level)
    moves = casadi.MX.sym("u", 1, 25)
    levels = to_casadi(plant).mapaccum(25)(initial_state(plant), moves)[1]
    cost = casadi.sumsqr(levels - 1.5) + 0.1 * casadi.sumsqr(casadi.diff(moves))
    quiet = {"ipopt.print_level": 0, "ipopt.sb": "yes", "print_time": False}
    solver = casadi.nlpsol("mpc", "ipopt", {"x": moves.T, "f": cost}, quiet)
    pump = solver(x0=1.0, lbx=0.5, ubx=2.0)["x"].full().ravel()
    assert solver.stats()["success"]
    assert_allclose(plant.forecast(pump)[-5:], 1.5, atol=0.01)
    assert_allclose(steady_state(plant, pump[-5:]).outputs, 1.5, atol=0.03)


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(tmp_path):
    X = tank()
    with pytest.raises(TypeError, match="to_control"):
        to_c(narx(Ridge()).fit(X, X.level), tmp_path)
    for options in {"name": "../plant"}, {"dtype": "int"}:
        with pytest.raises(ValueError, match="must be"):
            to_c(narx().fit(X, X.level), tmp_path, **options)
    assert not list(tmp_path.iterdir())
