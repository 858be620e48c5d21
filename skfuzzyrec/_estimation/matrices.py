"""Solving with a Hessian. A large one is split into any parts that do not touch each other."""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from .._jit import Floats, Ints

MANY_WEIGHTS = 1200  # beyond this a Newton step takes a good part of a second
JITTER = 1e-13  # lifts the diagonal clear of its own rounding error


def solve(hessian: Floats, ridge: Floats, right: Floats) -> Floats | None:
    """Solve with `ridge` added to the diagonal; None unless that is positive definite."""
    if not len(hessian):
        return right
    if parts := _parts(hessian):
        solution = np.empty(right.shape)
        for own in parts:
            if (piece := solve(hessian[np.ix_(own, own)], ridge[own], right[own])) is None:
                return None
            solution[own] = piece
        return solution
    matrix = hessian.copy()
    matrix.flat[:: len(matrix) + 1] = hessian.diagonal() * (1 + JITTER) + ridge
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    return None if failed else lapack.dpotrs(factor, right, lower=True)[0]


def eigenpairs(hessian: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues and eigenvectors, in no particular order."""
    if not (parts := _parts(hessian)):
        return np.linalg.eigh(hessian)
    values, vectors = np.empty(len(hessian)), np.zeros(hessian.shape)
    for own in parts:
        values[own], vectors[np.ix_(own, own)] = np.linalg.eigh(hessian[np.ix_(own, own)])
    return values, vectors


def _parts(hessian: Floats) -> list[Ints]:
    """Return the independent groups of weights, as several outputs have; or else nothing."""
    if len(hessian) <= MANY_WEIGHTS or hessian[-1].all():
        return []
    n, labels = connected_components(csr_array(hessian != 0), directed=False)
    return [np.flatnonzero(labels == i) for i in range(n)] if n > 1 else []
