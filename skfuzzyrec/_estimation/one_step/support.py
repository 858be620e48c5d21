"""Step 2: choose the rules' centres among the support vectors of an SVR."""

import warnings

import numpy as np
from scipy.linalg import lapack
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVR

from ..._jit import Floats, Ints

_UNCONVERGED = "The support-vector problem was not solved to its optimum. Try a smaller C."


def covering_rows(points: Floats, size: int) -> Ints:
    """Return at most `size` rows that span the record in time and each feature in range."""
    if len(points) <= size:
        return np.arange(len(points))
    extremes = np.unique([points.argmin(axis=0), points.argmax(axis=0)])[: size // 4]
    # Golden-ratio steps spread evenly without locking on to a period of the record.
    places = np.arange(size - len(extremes)) * 0.5 * (np.sqrt(5) - 1) % 1
    return np.union1d(extremes, (places * len(points)).astype(np.int64))


def dual_by_libsvm(kernel: Floats, y: Floats, bound: Floats, epsilon: float) -> Floats:
    """Return the dual coefficients (17) of scikit-learn's SVR; `bound` is C for each row."""
    svr = SVR(kernel="precomputed", epsilon=epsilon, max_iter=1000 * len(y))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svr.fit(kernel, y, sample_weight=bound)
    # libsvm holds the kernel in single precision, which huge coefficients magnify.
    if not svr.fit_status_ and np.abs(svr.dual_coef_).max(initial=0) > 1e5:
        warnings.warn(_UNCONVERGED, ConvergenceWarning, stacklevel=2)
    dual = np.zeros(len(y))
    dual[svr.support_] = svr.dual_coef_[0]
    return dual


def dual_by_qp(kernel: Floats, y: Floats, bound: Floats, epsilon: float) -> Floats:
    """Return the same coefficients from the quadratic programme (9), with their sum at zero."""
    from cvxopt import matrix, solvers, spmatrix  # GPL, so loaded only on request

    n, signs = len(y), np.repeat([1.0, -1.0], len(y))
    box = spmatrix([-1.0] * (2 * n) + [1.0] * (2 * n), range(4 * n), [*range(2 * n)] * 2)
    result = solvers.qp(
        matrix(np.block([[kernel, -kernel], [-kernel, kernel]]) + 1e-10 * np.eye(2 * n)),
        matrix(epsilon - signs * np.tile(y, 2)),
        box,
        matrix(np.concatenate([np.zeros(2 * n), bound, bound])),
        matrix(signs[None]),
        matrix(0.0),
        options={"show_progress": False, "abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10},
    )
    if result["status"] != "optimal":
        warnings.warn(_UNCONVERGED, ConvergenceWarning, stacklevel=2)
    alphas = np.array(result["x"]).ravel()
    # An interior-point solution is never exactly zero: at a bound, the bound's own
    # multiplier is the larger of the two.
    alphas[alphas < np.array(result["z"]).ravel()[: 2 * n]] = 0
    return alphas[:n] - alphas[n:]


DUAL_SOLVERS = {"libsvm": dual_by_libsvm, "cvxopt": dual_by_qp}


def most_distinct(kernel: Floats) -> Ints:
    """Order points by pivoted Cholesky: each is the one that those before it explain least.

    Points that add nothing, such as repeats, are left out.
    """
    centrality = 1e-9 * kernel.mean(axis=1)  # breaks ties, and starts in the middle
    _, pivots, rank, _ = lapack.dpstrf(kernel + np.diag(centrality), tol=1e-7)
    return pivots[:rank].astype(np.int64) - 1
