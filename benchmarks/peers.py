"""Other libraries' models, behind one interface, on standardised signals."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from fastcan.narx import make_narx
from records import Plant
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

from skfuzzyrec import NARXRegressor

# Takes a test segment's (u, y), and returns the free run from its first outputs.
Simulator = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _recursive(regressor: object, rows: int | None, train: pd.DataFrame, plant: Plant) -> Simulator:
    record = train[["u", "y", "segment"]].to_numpy()[:rows]
    model = NARXRegressor(regressor, output=1, group=2, **plant.lags).fit(record)
    return lambda u, y: model.simulate(np.column_stack([u, y, 0 * u]))


def _frols(degree: int, n_terms: int, train: pd.DataFrame, plant: Plant) -> Simulator:
    lead = 1 - min(plant.delay, 1)  # FROLS has no lag 0, so the input moves a row forward

    def moved(u: np.ndarray) -> np.ndarray:
        return np.append(u[lead:], u[len(u) - lead :])[:, None]

    first, train = plant.delay + lead, train[:20_000]
    lags = list(range(first, first + plant.input_lags))
    size = plant.output_lags + plant.input_lags
    model = FROLS(
        ylag=plant.output_lags,
        xlag=lags,
        order_selection=False,
        n_terms=min(n_terms, size * (size + 1) // 2),
        basis_function=Polynomial(degree),
        estimator=LeastSquares(),
    ).fit(X=moved(train.u.to_numpy()), y=train[["y"]].to_numpy())
    return lambda u, y: model.predict(X=moved(u), y=y[: model.max_lag, None]).ravel()


def _fastcan(
    degree: int, n_terms: int, simulate: bool, train: pd.DataFrame, plant: Plant
) -> Simulator:
    train = train[: 20_000 if simulate else 30_000]
    u, y = train[["u"]].to_numpy(), train.y.to_numpy()
    sessions = train.groupby("segment").size().to_numpy()
    longest = max(plant.output_lags, plant.delay + plant.input_lags - 1)
    model = make_narx(
        u,
        y,
        n_terms,
        longest,
        degree,
        session_sizes=sessions,
        include_zero_delay=[plant.delay == 0],
        verbose=0,
    )
    options = {"coef_init": "one_step_ahead", "max_nfev": 100} if simulate else {}
    model.fit(u, y, session_sizes=sessions, **options)
    return lambda u, y: model.predict(u[:, None], y_init=y[: model.max_delay_])


PEERS = {
    "linear ARX": partial(_recursive, LinearRegression(), None),
    "SVR": partial(_recursive, SVR(), 5000),
    "SVR, C=10": partial(_recursive, SVR(C=10, epsilon=0.01), 5000),
    "MLPRegressor": partial(_recursive, MLPRegressor(random_state=0), None),
    "MLPRegressor, lbfgs": partial(
        _recursive,
        MLPRegressor(
            hidden_layer_sizes=(16,),
            activation="tanh",
            solver="lbfgs",
            max_iter=500,
            random_state=0,
        ),
        None,
    ),
    "SysIdentPy d2": partial(_frols, 2, 15),
    "SysIdentPy d3": partial(_frols, 3, 30),
    "fastcan d2": partial(_fastcan, 2, 15, False),
    "fastcan d3": partial(_fastcan, 3, 30, False),
    "fastcan d2 sim": partial(_fastcan, 2, 15, True),
    "fastcan d3 sim": partial(_fastcan, 3, 30, True),
}


def fit_peer(name: str, train: pd.DataFrame, plant: Plant) -> Callable[[pd.DataFrame], np.ndarray]:
    """Fit a peer, and return its simulator of test segments in the record's own units."""
    mean, std = train[["u", "y"]].mean(), train[["u", "y"]].std()
    with warnings.catch_warnings(action="ignore"):
        try:
            simulator = PEERS[name](train.assign(**(train[["u", "y"]] - mean) / std), plant)
        except ValueError as error:
            if "not finite" not in str(error):
                raise
            return lambda test: np.full(len(test), np.nan)  # its simulation training diverged

    def simulate(test: pd.DataFrame) -> np.ndarray:
        u, y = ((test[column].to_numpy() - mean[column]) / std[column] for column in "uy")
        with warnings.catch_warnings(action="ignore"):
            return simulator(u, y) * std.y + mean.y

    return simulate
