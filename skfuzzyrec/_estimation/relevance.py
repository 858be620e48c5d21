"""Automatic relevance determination: a penalty for each group of weights, set by the evidence.

A group is the weights of one feature, one unit or one channel. Those that the record has no use
for are shrunk away, so a plant that bends in one place gets a network that bends in that one place.
"""

import numpy as np
from scipy.linalg import lapack

from .._jit import Floats
from .objective import Quadratic
from .solver import eliminate
from .starts import Start

_HEDGE = 0.1  # each group counts this many imagined weights that fit its present penalty
_FASTEST = 10.0  # a penalty changes by at most this factor at a time
_RANGE = 1e-4, 1e6  # of a penalty, over its first value
_JITTER = 1e-6  # fixes the directions that neither the record nor a penalty does


def reweighed(trained: Start, quadratic: Quadratic, n_values: float, redundancy: float) -> Start:
    """Return a network with new penalties, by MacKay's fixed-point rule.

    `redundancy` is how many rows count as one, which is more where their errors are correlated.
    """
    prior, n = trained.prior, trained.n_free
    if not trained.groups or not n:
        return trained
    penalty = trained.alpha * prior.shrunk[:n]
    determined = np.clip(1 - penalty * _variances(quadratic, penalty), 0, 1)
    redundancy *= n_values / max(n_values - determined.sum(), 1)  # a fit hides some of the noise
    squares = ((trained.net.theta - prior.mean) / prior.spread)[:n] ** 2
    shrunk = prior.shrunk.copy()
    for groups in trained.groups:
        own = groups[:n]
        wanted = np.bincount(own, determined) + _HEDGE
        found = np.bincount(own, trained.alpha * shrunk[:n] * squares / redundancy) + _HEDGE
        factors = np.clip(wanted / found, 1 / _FASTEST, _FASTEST)[own]
        shrunk[:n] = np.where(own > 0, np.clip(shrunk[:n] * factors, *_RANGE), shrunk[:n])
    return trained._replace(prior=prior._replace(shrunk=shrunk))


def _variances(quadratic: Quadratic, penalty: Floats) -> Floats:
    """Return the posterior variances of the network's weights, which are the last parameters."""
    hessian = quadratic.hessian.copy()
    if len(quadratic.initial):
        hessian -= eliminate(quadratic.initial, 0.0)[1][:-1, :-1]
    ridge = np.append(np.ones(len(hessian) - len(penalty)), penalty)
    hessian.flat[:: len(hessian) + 1] += ridge + _JITTER + 1e-12 * hessian.diagonal()
    factor, failed = lapack.dpotrf(hessian, lower=True, clean=True)
    if failed:
        return np.zeros(len(penalty))
    return (lapack.dtrtri(factor, lower=True)[0] ** 2).sum(axis=0)[-len(penalty) :]
