"""Thinning out a long list of lags by orthogonal least squares, so that free runs can train."""

import numpy as np

from ..._jit import Floats, Ints
from ..regression import standardized
from ..search.data import EstimationData
from .orders import with_bumps
from .selection import Selection

# A list of more lags than the first is cut to the second, or to the third for each signal.
_MANY, _KEPT, _PER_SIGNAL = 64, 32, 2
_ROWS = 4000  # enough to tell which matter
_DEPENDENT = 1e-9  # of a lag's variance: the chosen ones leave only rounding error of it


def pruned(selection: Selection, data: EstimationData, outputs: Ints) -> Selection:
    """Return the selection with only the lags that help, if it has many. `data` has them all."""
    lags = selection.lags
    most = max(_KEPT, _PER_SIGNAL * len(np.unique(lags.signal)))
    if len(lags.lag) <= max(_MANY, most):
        return selection
    data = data.excerpt(_ROWS)
    newest = (np.diff(lags.signal, prepend=-1) != 0) & np.isin(lags.signal, outputs)
    X, Y = (standardized(own[data.scored]) for own in (data.table, data.Y))
    kept = lags.take(_forward_selection(X, Y, np.flatnonzero(newest).tolist(), most))
    firsts = {s: min(own) for s in selection.dead_times if (own := kept.of_signal(s))}
    return selection._replace(lags=kept, dead_times=firsts, rivals=[])


def _forward_selection(X: Floats, Y: Floats, forced: list[int], most: int) -> Ints:
    """Return the `forced` columns, and those that then lower the Bayesian criterion most."""
    (n, n_lags), terms = X.shape, standardized(with_bumps(X))
    price = Y.shape[1] * np.log(n) + 2 * np.log(n_lags)  # the second for being the best of many
    chosen: set[int] = set()
    while len(chosen) < most:
        sizes = np.einsum("ij,ij->j", terms, terms) + _DEPENDENT * n
        shares = (Y.T @ terms) ** 2 / sizes / ((Y**2).sum(axis=0)[:, None] + _DEPENDENT * n)
        gains = -n * np.log1p(-np.minimum(shares, 1 - _DEPENDENT)).sum(axis=0)
        if forced:
            best = n_lags + forced.pop()
        elif gains[best := int(gains.argmax())] < price:
            break
        chosen.add(best % n_lags)
        unit = terms[:, best] / np.sqrt(sizes[best])
        terms -= np.outer(unit, unit @ terms)
        Y = Y - np.outer(unit, unit @ Y)
    return np.array(sorted(chosen), dtype=np.int64)
