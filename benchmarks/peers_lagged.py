"""The peers that regress on lagged signals: scikit-learn's, fastcan and SysIdentPy.

A peer takes the record's own lags, or lags up to n if its name ends in "lag n". "d3" is a
polynomial of degree 3, and "sim" is training on the simulation error.
"""

from functools import partial
from math import comb

import numpy as np
import pandas as pd
from fastcan.narx import make_narx
from peers import Peer, Simulator
from records import Plant, inputs, outputs
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

from skfuzzyrec import NARXRegressor

TERMS = {2: 15, 3: 30}  # by degree: fastcan's number of terms, and SysIdentPy's most
# fastcan's simulation training has no penalty, and overfits a short record if it runs longer:
# on the cascaded tanks, 100 evaluations give 1.6 times the test error of 50.
EVALUATIONS = 50
FEWEST_ROWS, MOST_ROWS, SVR_ROWS = 3000, 20_000, 5000
# The sizes of the table of candidate terms, in entries, that each library searches in seconds.
FASTCAN_ENTRIES, SYSIDENTPY_ENTRIES = 50_000_000, 1_000_000


def _longest(plant: Plant) -> int:
    return max(plant.output_lags, plant.delay + plant.input_lags - 1)


def _starts(simulator: Simulator, longest: int) -> list[Simulator]:
    """Start a model that needs `longest` outputs from the first skipped rows, and from the last."""

    def simulate(first: bool, u: np.ndarray, y_start: np.ndarray) -> np.ndarray:
        y_start = np.nan_to_num(y_start[:longest] if first else y_start)  # 0 is the training mean
        rows = np.arange(len(y_start) - longest, len(u)).clip(0)  # too few repeat the first row
        simulated = simulator(u[rows], y_start[rows[:longest]])
        return np.vstack([y_start, simulated[longest:]])

    return [partial(simulate, first) for first in (True, False)]


def _recursive(
    regressor: BaseEstimator, max_rows: int | None, train: pd.DataFrame, plant: Plant
) -> list[Simulator]:
    u_names, y_names = inputs(train), outputs(train)
    train = train[[*u_names, *y_names, "segment"]][:max_rows]
    model = NARXRegressor(regressor, horizon=1, output=y_names, group="segment", **plant.lags)
    model.fit(train)

    def simulate(u: np.ndarray, y_start: np.ndarray) -> np.ndarray:
        test = pd.DataFrame(u, columns=u_names).join(pd.DataFrame(y_start, columns=y_names))
        return np.asarray(model.simulate(test.assign(segment=0))).reshape(len(u), -1)

    return _starts(simulate, _longest(plant))


def _sysidentpy(degree: int, train: pd.DataFrame, plant: Plant) -> list[Simulator]:
    """Fit FROLS to each output on its own, with the number of terms chosen by AIC."""
    lead = 1 - min(plant.delay, 1)  # FROLS has no lag 0, so the inputs move a row forward

    def moved(u: np.ndarray) -> np.ndarray:
        return np.vstack([u[lead:], u[len(u) - lead :]])

    n_inputs, first = len(inputs(train)), plant.delay + lead
    lags = list(range(first, first + plant.input_lags))
    n_candidates = comb(plant.output_lags + n_inputs * plant.input_lags + degree, degree)
    # It knows neither gaps nor segments, so the complete rows are joined end to end.
    train = train.dropna()[: np.clip(SYSIDENTPY_ENTRIES // n_candidates, FEWEST_ROWS, MOST_ROWS)]
    models = [
        FROLS(
            ylag=plant.output_lags,
            xlag=lags if n_inputs == 1 else [lags] * n_inputs,
            order_selection=True,
            n_info_values=TERMS[degree],
            basis_function=Polynomial(degree),
            estimator=LeastSquares(),
        ).fit(X=moved(train[inputs(train)].to_numpy()), y=train[[name]].to_numpy())
        for name in outputs(train)
    ]

    def simulate(u: np.ndarray, y_start: np.ndarray) -> np.ndarray:
        runs = [model.predict(X=moved(u), y=y_start[:, [i]]) for i, model in enumerate(models)]
        return np.hstack(runs)

    return _starts(simulate, max(plant.output_lags, *lags))


def _fastcan(degree: int, simulation: bool, train: pd.DataFrame, plant: Plant) -> list[Simulator]:
    """Fit a polynomial whose terms are selected from every lag up to the longest."""
    n_inputs, n_outputs = len(inputs(train)), len(outputs(train))
    n_lagged = (n_inputs + n_outputs) * _longest(plant) + n_inputs * (plant.delay == 0)
    n_candidates = comb(n_lagged + degree, degree)  # with the intercept
    train = train[: max(FASTCAN_ENTRIES // n_candidates, FEWEST_ROWS)]
    train = train[:MOST_ROWS] if simulation else train
    u, y = train[inputs(train)].to_numpy(), train[outputs(train)].to_numpy()
    sessions = train.groupby("segment").size().to_numpy()
    model = make_narx(
        u,
        y,
        min(TERMS[degree], 2 * n_candidates // 3),  # two-level inputs make some redundant
        _longest(plant),
        degree,
        session_sizes=sessions,
        include_zero_delay=[plant.delay == 0] * n_inputs,
        verbose=0,
    )
    options = {"coef_init": "one_step_ahead", "max_nfev": EVALUATIONS} if simulation else {}
    try:
        model.fit(u, y, session_sizes=sessions, **options)
    except ValueError as error:
        if "not finite" not in str(error) and "infs or NaNs" not in str(error):
            raise
        return [lambda u, _: np.full((len(u), n_outputs), np.nan)]  # its training diverged
    return _starts(model.predict, model.max_delay_)


def _at_lag(n: int, peer: Peer, train: pd.DataFrame, plant: Plant) -> list[Simulator]:
    delay = min(plant.delay, 1)
    return peer(train, plant._replace(output_lags=n, input_lags=n + 1 - delay, delay=delay))


_LBFGS = MLPRegressor(
    hidden_layer_sizes=(16,), activation="tanh", solver="lbfgs", max_iter=500, random_state=0
)
_AT_OWN_LAGS: dict[str, Peer] = {
    "linear ARX": partial(_recursive, LinearRegression(), None),
    "SVR": partial(_recursive, SVR(), SVR_ROWS),
    "SVR C=10": partial(_recursive, SVR(C=10, epsilon=0.01), SVR_ROWS),
    "MLPRegressor": partial(_recursive, MLPRegressor(random_state=0), MOST_ROWS),
    "MLPRegressor lbfgs": partial(_recursive, _LBFGS, MOST_ROWS),
    "SysIdentPy d2": partial(_sysidentpy, 2),
    "SysIdentPy d3": partial(_sysidentpy, 3),
    "fastcan d2": partial(_fastcan, 2, False),
    "fastcan d3": partial(_fastcan, 3, False),
    "fastcan d2 sim": partial(_fastcan, 2, True),
    "fastcan d3 sim": partial(_fastcan, 3, True),
}
_OTHER_LAGS = {
    "linear ARX": [2, 8, 16],
    "SVR": [8],
    "MLPRegressor": [8],
    "MLPRegressor lbfgs": [8],
    "fastcan d2": [2, 8],
    "fastcan d2 sim": [8],
}
PEERS = _AT_OWN_LAGS | {
    f"{name} lag {n}": partial(_at_lag, n, _AT_OWN_LAGS[name])
    for name, lags in _OTHER_LAGS.items()
    for n in lags
}
