"""Reducing a linear model to the states that matter, by balanced truncation."""

import numpy as np
from scipy import linalg

from .._jit import Floats
from .linearization import StateSpace

# Of the largest Hankel singular value. No record shows a state that does less to the response.
_NEGLIGIBLE = 1e-5
_SETTLING = 1 - 1e-6  # a pole of a larger radius is kept as it is


def reduced(system: StateSpace, input_scale: Floats, output_scale: Floats) -> StateSpace:
    """Return a system with the same response and fewer states; itself if none is spare.

    The scales are the signals' usual sizes, so that their units do not decide what matters.
    """
    A, B, C, D = system = _connected(system)
    if not len(A):
        return system
    (slow, B_slow, C_slow), settling = _split(A, B * input_scale, C / output_scale[:, None])
    fast, B_fast, C_fast = _truncated(*settling)
    if len(slow) + len(fast) == len(A):
        return system
    B, C = np.vstack([B_slow, B_fast]), np.hstack([C_slow, C_fast])
    return StateSpace(linalg.block_diag(slow, fast), B / input_scale, C * output_scale[:, None], D)


def _connected(system: StateSpace) -> StateSpace:
    """Return a system without the states from which no path leads to an output."""
    A, B, C, D = system
    is_seen = C.any(axis=0)
    for _ in range(len(A)):
        is_seen |= A[is_seen].any(axis=0)
    return StateSpace(A[np.ix_(is_seen, is_seen)], B[is_seen], C[:, is_seen], D)


type _Modes = tuple[Floats, Floats, Floats]  # the matrices A, B and C of some of the modes


def _split(A: Floats, B: Floats, C: Floats) -> tuple[_Modes, _Modes]:
    """Return the modes that do not settle and those that do, whose responses add up."""
    A, (scale, _) = linalg.matrix_balance(A, permute=False, separate=True)
    T, basis, n = linalg.schur(A, sort=lambda real, imag: np.hypot(real, imag) > _SETTLING)
    B, C = basis.T @ (B / scale[:, None]), (C * scale) @ basis
    coupling = T[:n, n:]
    if coupling.size:
        coupling = linalg.solve_sylvester(T[:n, :n], -T[n:, n:], -coupling)
    slow = T[:n, :n], B[:n] - coupling @ B[n:], C[:, :n]
    return slow, (T[n:, n:], B[n:], C[:, :n] @ coupling + C[:, n:])


def _truncated(A: Floats, B: Floats, C: Floats) -> _Modes:
    """Return stable modes in balanced coordinates, without the negligible ones."""
    if not len(A):
        return A, B, C
    reached, seen = _gramian_root(A, B), _gramian_root(A.T, C.T)
    left, hankel, right = linalg.svd(seen.T @ reached)
    kept = hankel > _NEGLIGIBLE * hankel[0]
    scale = 1 / np.sqrt(hankel[kept])
    inward, outward = (seen @ left[:, kept] * scale).T, reached @ right[kept].T * scale
    return inward @ A @ outward, inward @ B, C @ outward


def _gramian_root(A: Floats, B: Floats) -> Floats:
    """Return a square root of the controllability Gramian."""
    values, vectors = linalg.eigh(linalg.solve_discrete_lyapunov(A, B @ B.T))
    return vectors * np.sqrt(np.maximum(values, 0))
