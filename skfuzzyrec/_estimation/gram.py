"""Summing the Gauss-Newton matrix Phi'Phi, a block of sensitivities at a time."""

import numpy as np

from .._jit import Floats, Ints, compiled
from .._model.networks.frame import add_scaled, put_scaled
from .._model.predictor import Predictor

_FOLDED_SIZE = 200  # columns, from which the matrix takes most of a step's time
_ROWS_PER_COLUMN = 6  # a matrix of so many random rows gives steps that are nearly as good
_FORGOTTEN = 0.01  # of the initial state's largest effect


class Gram:
    """Phi'Phi and Phi'e over the parameters, and each segment's rows of them for its initial state.

    The first `n_directions` columns of a block are those of the initial state. With several
    outputs and many columns, Phi'Phi is estimated from random signed sums of the outputs' rows
    (a count sketch). Phi'e stays exact, so the solver ends at the same point.
    """

    def __init__(self, size: int, n_directions: int, n_segments: int, counts: Floats) -> None:
        self._matrix, self._descent = np.zeros((size, size)), np.zeros(size)
        self.initial = np.zeros((n_segments if n_directions else 0, n_directions, size + 1))
        spare = min(int(counts.sum()) // (_ROWS_PER_COLUMN * size), len(counts))
        self._fold, self._largest = spare if size >= _FOLDED_SIZE else 1, 0.0
        self._rng = np.random.default_rng(0) if self._fold > 1 else None

    def add(self, block: Floats, errors: Floats, scales: Floats | None, segment: Ints) -> None:
        """Add a block of shape (steps, outputs, columns). This overwrites it."""
        errors, n = errors.flatten(), errors.size
        if scales is not None:
            n = _keep_scored(block, errors, scales, segment, self.initial)
        if n:
            rows = block.reshape(-1, len(self._descent))[:n]
            self._descent += errors[:n] @ rows
            rows = self._sketch(rows)
            self._matrix += rows.T @ rows  # unlike SciPy's BLAS, this lets other threads run

    def _sketch(self, rows: Floats) -> Floats:
        if self._rng is None:
            return rows
        effect = np.abs(rows[:, : self.initial.shape[1]]).max(initial=0)
        self._largest = max(self._largest, effect)
        if effect > _FORGOTTEN * self._largest:  # eliminating that state needs its rows exactly
            return rows
        n = len(rows) // self._fold
        signs = self._rng.choice([-1.0, 1.0], (n, 1, self._fold))
        sums = signs @ rows[: n * self._fold].reshape(n, self._fold, rows.shape[1])
        return np.vstack([sums[:, 0], rows[n * self._fold :]])

    def sums(self) -> tuple[Floats, Floats]:
        """Return Phi'Phi and Phi'e."""
        r = self.initial.shape[1]
        return np.ascontiguousarray(self._matrix[r:, r:]), self._descent[r:]


class SparseGram:
    """The same without feedback, where no output depends on another's own weights."""

    initial = np.zeros((0, 0, 1))

    def __init__(self, predictor: Predictor, n_free: int) -> None:
        net, n_outputs = predictor.net, predictor.n_outputs
        owners = np.full(len(net.theta), -1)
        for o in range(n_outputs):
            net.blocks(owners).linear[o] = net.blocks(owners).weights[o] = o
        owners = np.r_[np.arange(n_outputs).repeat(len(predictor.noise.origin)), owners[:n_free]]
        columns = [np.flatnonzero((owners == o) | (owners < 0)) for o in range(n_outputs)]
        self._columns, self._size = np.array(columns), len(owners)
        self._parts = np.zeros((n_outputs, len(columns[0]) + 1, len(columns[0]) + 1))

    def add(self, block: Floats, errors: Floats, scales: Floats | None, segment: Ints) -> None:
        """Add a block of shape (steps, outputs, columns)."""
        places = self._columns + self._size * np.arange(len(self._columns))[:, None]
        rows = np.dstack([block.reshape(len(block), -1).take(places, axis=1), errors])
        rows = (rows if scales is None else rows * scales[..., None]).transpose(1, 0, 2)
        self._parts += rows.transpose(0, 2, 1) @ rows

    def sums(self) -> tuple[Floats, Floats]:
        """Return Phi'Phi and Phi'e."""
        matrix, descent = np.zeros((self._size, self._size)), np.zeros(self._size)
        for own, part in zip(self._columns, self._parts, strict=True):
            matrix[np.ix_(own, own)] += part[:-1, :-1]
            descent[own] += part[-1, :-1]
        return matrix, descent


@compiled
def _keep_scored(
    block: Floats, residuals: Floats, scales: Floats, segment: Ints, initial: Floats
) -> int:
    """Weight the scored rows and residuals, move them to the front, and return their number.

    Also adds their products with the initial state's columns to their segment's sums.
    """
    n_steps, n_outputs, size = block.shape
    n = 0
    for step in range(n_steps):
        for o in range(n_outputs):
            scale, here = scales[step, o], step * n_outputs + o
            if scale == 0.0:
                continue
            if scale != 1.0 or n != here:
                put_scaled(block, n * size, scale, block, here * size, size)
                residuals[n] = scale * residuals[here]
            row = block[n // n_outputs, n % n_outputs]
            for i in range(initial.shape[1]):
                add_scaled(initial[segment[step], i], 0, row[i], row, 0, size)
                initial[segment[step], i, size] += row[i] * residuals[n]
            n += 1
    return n
