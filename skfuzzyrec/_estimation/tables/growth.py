"""Letting capacity follow the data: a large network, where a small one leaves a pattern."""

import numpy as np

from ..._jit import Bools, Floats, Ints
from ..._model.networks.protocol import Map
from ..adam import count_epochs, descend
from ..family import Fit, TableFamily
from ..linear import fit_linear
from ..one_step.samples import Progress, Samples
from ..one_step.support import covering_rows
from ..regression import standardized
from ..search.candidates import log_error

_FEWEST_ROWS = 400  # fewer cannot show a large network to be better
# Rows whose errors are compared, each with its nearest of so many.
_QUERIES, _NEIGHBOURS = 1000, 4000
_PATTERN, _STRONG_PATTERN = 2.5, 4.0  # standard errors of the correlation of neighbours' errors
_MOST_FLATTERY = 0.5  # in log error: a penalty leaves far fewer weights free than there are
_HELD_OUT, _JUDGED_AFTER = 0.1, 0.8  # of the rows judge a large network, so far into its training
_LUCK = 2.0  # over the root of those rows: the standard error of that judgement
_CACHED = 2**16  # distances at a time
_EXACT = 1e-4  # of the targets' deviation: a fit this close is left as it is


def grown(
    family: TableFamily, samples: Samples, small: Fit, errors: Floats, progress: Progress
) -> Fit | None:
    """Return a large network, unless there is no pattern for it or it does worse on new rows."""
    n = len(errors)
    if n < _FEWEST_ROWS or is_exact(small, samples):
        return None
    if (pattern := _resemblance(samples.X, errors)) < _PATTERN:
        return None
    rng, n_epochs = family.shuffler(), count_epochs(n)
    schedule, describe = family.enlarged(
        samples, fit_linear(samples.X, samples.Y, samples.weight), rng
    )
    kinds = _kinds(samples.X)
    held, n_judged = (rng.uniform(size=n) < _HELD_OUT)[kinds], int(_JUDGED_AFTER * n_epochs)
    if not 0 < held.mean() < 2 * _HELD_OUT:  # few rows differ
        return None
    epochs = [np.flatnonzero(~held)] * n_judged + [np.arange(n)] * (n_epochs - n_judged)
    losses = []
    for step in progress(descend(schedule, samples, epochs, rng), "adam", n_epochs):
        losses.append(step.loss)
        if len(losses) == n_judged and not _holds_up(
            step.net, family, samples, small, held, pattern
        ):
            return None
    if len(losses) < n_judged:  # a callback has stopped it
        return None
    return small._replace(net=schedule.net, attributes=describe(losses))


def _holds_up(
    large: Map, family: TableFamily, samples: Samples, small: Fit, held: Bools, pattern: float
) -> bool:
    """Tell whether a network is as good as a small one, on rows that it has not seen."""
    new = samples.take(np.flatnonzero(held))

    def is_matched(rival: Map, leeway: float = 0.0) -> bool:
        own, other = (
            log_error(new.weight @ (new.Y - net.values(new.X)) ** 2) for net in (large, rival)
        )
        return own < other + leeway + _LUCK / np.sqrt(len(new.X))

    # The small one has seen them, which flatters it by up to Akaike's term.
    flattery = min(2 * len(small.net.theta) / samples.Y.size, _MOST_FLATTERY)
    if is_matched(small.net, flattery * (pattern > _STRONG_PATTERN)):
        return True
    rest = samples.take(np.flatnonzero(~held))
    return is_matched(family.fit_one_step(rest, lambda items, *_: items, chained=False).net)


def _resemblance(X: Floats, errors: Floats) -> float:
    """Return how alike the errors of nearest neighbours are, in standard errors. Twins are one."""
    rows = covering_rows(X, _NEIGHBOURS)
    rows = rows[np.unique(_kinds(X[rows]))]
    Z, errors = standardized(X[rows]).astype(np.float32), standardized(errors[rows])
    queries, halves = covering_rows(X[rows], _QUERIES), (Z**2).sum(axis=1) / 2
    nearest = []
    for some in np.array_split(queries, 1 + len(queries) * len(Z) // _CACHED):
        closeness = Z[some] @ Z.T - halves
        closeness[np.arange(len(some)), some] = -np.inf
        nearest.append(closeness.argmax(axis=1))
    products = (errors[queries] * errors[np.concatenate(nearest)]).sum(axis=1)
    return float(products.sum() / (np.linalg.norm(products) + 1e-300))


def _kinds(X: Floats) -> Ints:
    """Return for each row the first that has the same features."""
    rows = np.ascontiguousarray(X).view(np.dtype((np.void, X.itemsize * X.shape[1])))[:, 0]
    _, firsts, kinds = np.unique(rows, return_index=True, return_inverse=True)
    return firsts[kinds]


def is_exact(fit: Fit, samples: Samples) -> bool:
    """Tell whether a fit leaves next to nothing."""
    some = slice(None, None, 1 + len(samples.X) // _QUERIES)
    errors = samples.Y[some] - fit.net.values(samples.X[some])
    return bool(np.all(np.abs(errors) <= _EXACT * samples.Y[some].std(axis=0)))
