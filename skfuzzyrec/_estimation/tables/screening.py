"""Finding the features that matter in a wide table, by forward selection."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ..._jit import Floats, Ints
from ..regression import standardized, without

WIDE = 12  # features: with fewer, a network finds the relevant ones itself
_MOST = 30  # are chosen; the weaker ones get a straight line
_LEVEL = 0.02  # the chance that a table of useless features has one chosen
# Of the table that is screened; features tried in pairs.
_MOST_VALUES, _MOST_PAIRED = 2 * 10**6, 500
_RIDGES = np.logspace(-3, 4, 15)  # times the rows: from least squares to nothing


class Screening(NamedTuple):
    """The features for the network, and the slopes of the others."""

    chosen: Ints
    slopes: Floats  # (n_features, n_outputs), in the user's units; zero for those chosen


def screen(X: Floats, Y: Floats, weight: Floats) -> Screening:
    """Choose features by their cubic effects, and by their products in pairs."""
    rows = slice(None, None, 1 + X.size // _MOST_VALUES)
    root, Z = np.sqrt(weight[rows, None]), standardized(X[rows])
    bent = np.tanh(Z / 2)
    effects = np.stack([Z, bent**2, bent**3], axis=2) * root[..., None]
    basis = root / np.linalg.norm(root)
    residual = without(Y[rows] * root, basis)
    chosen: list[int] = []
    while len(chosen) < _MOST and 3 * basis.shape[1] < len(Z):
        found = _best_feature(effects, residual, basis, chosen)
        columns = effects[:, found].reshape(len(Z), -1)
        if not found and Z.shape[1] <= _MOST_PAIRED and (found := _best_pair(bent, root, residual)):
            columns = bent[:, found].prod(axis=1, keepdims=True) * root
        if not found or np.linalg.norm(new := without(columns, basis)) < 1e-6:
            break
        vectors, sizes, _ = np.linalg.svd(new, full_matrices=False)
        basis = np.hstack([basis, vectors[:, sizes > 1e-8 * sizes[0]]])
        residual = without(residual, basis)
        chosen += [j for j in found if j not in chosen]
    others = np.setdiff1d(np.arange(X.shape[1]), chosen)
    slopes, deviation = np.zeros((X.shape[1], Y.shape[1])), X[rows].std(axis=0)
    slopes[others] = _ridge(
        without(effects[:, others, 0], basis), residual, len(Z) - basis.shape[1]
    )
    return Screening(
        np.sort(chosen).astype(np.int64), slopes / np.where(deviation > 0, deviation, 1)[:, None]
    )


def _best_feature(effects: Floats, residual: Floats, basis: Floats, chosen: list[int]) -> list[int]:
    """Return the feature that explains most of the residual, if that is significant."""
    n, n_features, k = effects.shape
    left = without(effects.reshape(n, -1), basis).reshape(effects.shape).transpose(1, 2, 0)
    products = left @ (residual / (residual.std(axis=0) + 1e-300))
    gram = left @ left.transpose(0, 2, 1) + 1e-9 * n * np.eye(k)
    scores = (products * np.linalg.solve(gram, products)).sum(axis=(1, 2)) * (
        1 - basis.shape[1] / n
    )
    scores[chosen] = 0
    best = int(scores.argmax())
    return [best] * bool(scores[best] > stats.chi2.isf(_LEVEL / n_features, k * residual.shape[1]))


def _best_pair(bent: Floats, root: Floats, residual: Floats) -> list[int]:
    """Return the two features whose product does, if that is significant."""
    scores = np.zeros((bent.shape[1],) * 2)
    for errors in residual.T:
        own = bent * errors[:, None] * root
        scores += (own.T @ bent) ** 2 / ((own**2).T @ bent**2 + 1e-300)
    np.fill_diagonal(scores, 0)
    is_clear = scores.max() > stats.chi2.isf(2 * _LEVEL / scores.size, residual.shape[1])
    return list(map(int, np.unravel_index(scores.argmax(), scores.shape))) * bool(is_clear)


def _ridge(Z: Floats, Y: Floats, freedom: int) -> Floats:
    """Return ridge regression's slopes, with the penalty of generalised cross-validation."""
    left, sizes, right = np.linalg.svd(Z, full_matrices=False)
    loads, shrinkage = left.T @ Y, sizes**2 / (sizes**2 + len(Z) * _RIDGES[:, None])
    squares = (Y**2).sum(axis=0) - (2 * shrinkage - shrinkage**2) @ loads**2
    best = (squares / np.maximum(freedom - shrinkage.sum(axis=1), 1)[:, None] ** 2).argmin(axis=0)
    return right.T @ (loads * shrinkage[best].T / (sizes[:, None] + 1e-300))
