"""First guesses at a plant's hidden states: high-order linear models, reduced by balancing."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._jit import Floats, Ints, compiled
from ..._records.lags import Lags
from ..regression import standardized
from .candidates import Candidate, finite
from .data import EstimationData

_HIGH_ORDER = 32  # of the ARX model, so that noise does not bias it
_ROWS_PER_TERM = 8  # fewer make a regression fit the noise
_POINTS = 12  # at which a parent is linearised, to see which of its states matter
_MOST_FILTERS, _ROWS_PER_FILTER = 8, 10  # for each input; more are nearly dependent
_FASTEST, _SETTLING = 0.7, 6  # a time constant in samples; and so many of the slowest fit in a run
_BANK_RIDGE = 1e-4  # keeps neighbouring filters from cancelling each other
_DOUBLINGS = 12  # the Gramian sums 4,096 steps: two time constants of the largest pole
_LARGEST_POLE = 0.9995  # inside the unit circle, so that the Gramians exist
_RIDGE = 1e-9  # of the regressors' variance: lags of a smooth signal are nearly dependent
_MAX_STATES = 96  # before the reduction, whose cost grows with the cube


class Realization(NamedTuple):
    """x(k+1) = A x + B u and y = C x + ..., on standardised signals."""

    A: Floats
    B: Floats
    C: Floats


def first_guesses(data: EstimationData) -> list[Floats]:
    """Return the balanced states of two linear models of the data."""
    U, Y = _drive(data), standardized(data.Y)
    weight, everywhere = data.weight.mean(axis=1), np.ones(len(Y))
    order = int(np.clip(len(Y) // (_ROWS_PER_TERM * (U.shape[1] + Y.shape[1])), 2, _HIGH_ORDER))
    order = min(order, int((data.stops - data.starts).max()) // 2)
    systems = arx(U, Y, everywhere, data.starts, order), filter_bank(U, Y, weight, data.starts)
    return [
        _balanced(trajectory(own, U, data.starts), _gramian(own.A, own.C.T @ own.C))
        for own in systems
    ]


def inherited_states(parent: Candidate, data: EstimationData) -> Floats:
    """Return a trained candidate's hidden states on some rows, those that matter most first."""
    X, predictor = parent.features(), parent.predictor
    n, observability = predictor.n_hidden, np.zeros((predictor.n_hidden,) * 2)
    for slopes in finite(predictor.gradients(X[:: 1 + len(X) // _POINTS].copy()))[..., -n:]:
        C = slopes[:-n] / (parent.data.Y.std(axis=0)[:, None] + 1e-300)
        observability += _gramian(_stable(slopes[-n:]), C.T @ C)
    return _balanced(finite(parent.course(data)[1][:, predictor.hidden]), observability)


def random_states(
    data: EstimationData, states: Floats, n: int, rng: np.random.RandomState
) -> Floats:
    """Return first-order lags of random mixtures of the inputs and some other states."""
    U = np.hstack([_drive(data), standardized(states)])
    poles = np.exp(
        -1 / np.exp(rng.uniform(np.log(_FASTEST), np.log(_slowest(data.starts, U) / 3 + 1), n))
    )
    B = rng.standard_normal((n, U.shape[1])) ** 3
    lagged = trajectory(Realization(np.diag(poles), B, B), U, data.starts)
    return standardized(lagged + 1e-6 * rng.standard_normal(lagged.shape))  # if no input moves


def _drive(data: EstimationData) -> Floats:
    """Return the standardised inputs. In a time series its own past stands for them."""
    return standardized(data.table[:, data.is_input] if data.is_input.any() else data.table)


def _slowest(starts: Ints, U: Floats) -> float:
    return len(U) / len(starts) / _SETTLING + 1


def _stable(A: Floats) -> Floats:
    return A * min(1.0, _LARGEST_POLE / max(np.abs(linalg.eigvals(A)).max(), 1e-300))


def arx(U: Floats, Y: Floats, weight: Floats, starts: Ints, order: int) -> Realization:
    """Return a least-squares ARX model in observer form, with its poles made stable."""
    n_inputs, n_outputs = U.shape[1], Y.shape[1]
    order = max(min(order, _MAX_STATES // n_outputs), 1)
    past = Lags.of(dict.fromkeys(range(n_outputs + n_inputs), range(1, order + 1)))
    X = np.hstack([past.table(np.hstack([Y, U]), starts), U])
    coefs = _regress(X, Y, weight * ~np.isnan(X).any(axis=1))
    lagged = coefs[: len(past.lag)].reshape(-1, order, n_outputs).reshape(-1, order * n_outputs).T
    own, direct = lagged[:, :n_outputs], coefs[len(past.lag) :].T
    A = np.eye(len(own), k=n_outputs)
    A[:, :n_outputs] = own
    return Realization(_stable(A), lagged[:, n_outputs:] + own @ direct, np.eye(n_outputs, len(A)))


def filter_bank(U: Floats, Y: Floats, weight: Floats, starts: Ints) -> Realization:
    """Return the best mix of each input's first-order lags, from fast to as slow as the record.

    Unlike ARX it is blind to resonances, but is not biased by noise, and needs no past outputs.
    """
    n_states = min(_MAX_STATES, np.count_nonzero(weight) // _ROWS_PER_FILTER)
    count = int(np.clip(n_states // U.shape[1], 2, _MOST_FILTERS))
    poles = np.exp(-1 / np.geomspace(_FASTEST, _slowest(starts, U), count))
    A, B = np.diag(np.tile(poles, U.shape[1])), np.kron(np.eye(U.shape[1]), 1 - poles[:, None])
    states = trajectory(Realization(A, B, A), U, starts)
    coefs = _regress(np.hstack([states, U]), Y, weight, _BANK_RIDGE)
    return Realization(A, B, coefs[: len(A)].T)


def _balanced(states: Floats, observability: Floats) -> Floats:
    """Return mixtures of some states, those that matter most to the later outputs first.

    This is balanced truncation, with the states' covariance as the reachability Gramian.
    """
    states = states - states.mean(axis=0)
    power, axes = np.linalg.eigh(observability)
    seen = states @ (axes * np.sqrt(np.maximum(power, 0)))
    power, axes = np.linalg.eigh(seen.T @ seen)
    return standardized(seen @ axes[:, power > 1e-12 * power[-1]][:, ::-1])


def trajectory(system: Realization, U: Floats, starts: Ints) -> Floats:
    """Return the states on the record, with each run starting from the mean."""
    states = np.zeros((len(U), len(system.A)))
    states[1:] = U[:-1] @ system.B.T
    opens = np.zeros(len(U), dtype=bool)
    opens[starts] = True
    states[starts] = 0
    _propagate(np.ascontiguousarray(system.A.T), opens, states)
    return states


@compiled
def _propagate(transposed: Floats, opens: Floats, states: Floats) -> None:
    for k in range(1, len(states)):
        for j in range(0 if opens[k] else len(transposed)):
            before = states[k - 1, j]
            for i in range(len(transposed)):
                states[k, i] += transposed[j, i] * before


def _gramian(A: Floats, total: Floats) -> Floats:
    """Sum A'^k total A^k over 4,096 steps, by doubling."""
    for _ in range(_DOUBLINGS):
        total, A = total + A.T @ total @ A, A @ A
    return total


def _regress(X: Floats, Y: Floats, weight: Floats, ridge: float = _RIDGE) -> Floats:
    rows = weight > 0
    X, Y = X[rows] - X[rows].mean(axis=0), Y[rows]
    gram = X.T @ (X * weight[rows, None])
    gram.flat[:: len(gram) + 1] += ridge * weight.sum()
    return np.linalg.solve(gram, X.T @ (Y * weight[rows, None]))
