"""The widths of intervals: by the operating point, and then by the errors as they come in."""

from typing import NamedTuple

import numpy as np

from ._jit import Floats, compiled

_KNOTS = (0.02, 0.35, 0.65, 0.98)  # quantiles; beyond the outer ones a width stays as it is
_FLOOR = 0.05  # of the mean error, added to each so that its logarithm has no long tail
_CHANCE = 3.0  # times what chance would explain is discounted from the operating point's effect
# After a miss the log width rises by this, over the root of the horizon, and after a hit it falls
# by a ninth as much at 90%. Errors further ahead come later and in longer bursts.
_STEP = 0.25
_MEMORY = 0.04  # a new error's weight in their recent size
_LEAST = 0.03  # of each of those two factors: a stretch of exact predictions must not close a width


class Cases(NamedTuple):
    """Predictions of one output at one horizon, in time order."""

    predicted: Floats
    move: Floats  # from the last measurement that each had; zero if there is none
    error: Floats  # NaN where it is unknown


class Widths(NamedTuple):
    """How large a calibration record's errors were, by the predicted level and move."""

    knots: Floats  # (2, n_knots)
    effects: Floats  # on the log width, at those knots
    quantile: float  # of the errors over that effect
    mean: float  # of the same

    @classmethod
    def of(cls, cases: Cases, coverage: float) -> Widths:
        """Fit the effects by least squares, and take the split-conformal quantile."""
        cases = Cases(*(part[~np.isnan(cases.error)] for part in cases))
        n, sizes = len(cases.error), np.abs(cases.error)
        if (rank := int(np.ceil(coverage * (n + 1)))) > n:
            raise ValueError(
                f"The calibration record gives {n} errors at this horizon, too few for a "
                f"coverage of {coverage}. Use a longer record or a shorter horizon."
            )
        knots = effects = np.zeros((2, len(_KNOTS)))
        if np.isfinite(sizes).all() and sizes.any():
            variables = _variables(cases)
            knots = np.quantile(variables, _KNOTS, axis=1).T
            effects = _effects(variables, knots, np.log(sizes + _FLOOR * sizes.mean()))
        scores = np.sort(sizes / cls(knots, effects, 1, 1).local(cases))
        return cls(
            knots, effects, scores[rank - 1], np.minimum(scores, 2 * scores[rank - 1]).mean()
        )

    def local(self, cases: Cases) -> Floats:
        """Return the width for each operating point."""
        triples = zip(_variables(cases), self.knots, self.effects, strict=True)
        return self.quantile * np.exp(sum(np.interp(*own) for own in triples))

    def adaptive(self, cases: Cases, horizon: int, coverage: float) -> Floats:
        """Return each case's width, from the errors that were known `horizon` cases before."""
        local, factors = self.local(cases), np.ones(len(cases.error))
        if 0 < self.quantile < np.inf:
            scores = np.abs(cases.error) / local
            _track(scores, horizon, 1 - coverage, self.mean / self.quantile, factors)
        return local * factors


def _variables(cases: Cases) -> Floats:
    return np.nan_to_num([cases.predicted, np.abs(cases.move)])


def _effects(variables: Floats, knots: Floats, target: Floats) -> Floats:
    """Return a piecewise linear fit in each variable, shrunk as far as chance could explain it."""
    pairs, target = zip(variables, knots, strict=True), target - target.mean()
    X = np.column_stack([np.interp(x, own, hat) for x, own in pairs for hat in np.eye(len(own))])
    X -= X.mean(axis=0)
    effects = np.linalg.solve(X.T @ X + np.eye(X.shape[1]), target @ X)
    fit, left = X @ effects, target - X @ effects
    memory = max(left[1:] @ left[:-1] / (left @ left + 1e-300), 0)
    by_chance = X.shape[1] * left.var() * (1 + memory) / (1 - memory)
    return effects.reshape(knots.shape) * max(1 - _CHANCE * by_chance / (fit @ fit + 1e-300), 0)


@compiled
def _track(scores: Floats, delay: int, misses: float, usual: float, factors: Floats) -> None:
    """Scale by the recent errors' size, and steer the share of misses by integral action.

    The second is adaptive conformal inference. `scores` are errors over the unscaled widths.
    """
    size, integral, step = 1.0, 0.0, _STEP / np.sqrt(delay)
    for k in range(delay, len(scores)):
        score, issued = scores[k - delay], factors[k - delay]
        if not np.isnan(score):
            size += _MEMORY * (min(score, 3 * factors[k - 1]) / usual - size)
            size = max(size, _LEAST)
            integral = max(integral + step * ((score > issued) - misses), np.log(_LEAST))
        factors[k] = size * np.exp(integral)
