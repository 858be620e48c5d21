"""Complete training rows for one-step prediction."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._jit import Bools, Floats, Ints
from ..._model.networks.protocol import Network
from ..._model.noise import Noise
from ..._model.predictor import Predictor, Wiring
from ..._model.recursion import Segments
from ..._records.fill import complete_rows
from ..._records.record import spread_rows
from ..objective import NEAR_DAMPING, Objective, Prior

_EXCERPTS = 20  # enough to visit every regime of a record, each long enough to show its noise

# Wraps a loop to report its progress, given its name and its greatest length.
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


class Step(NamedTuple):
    """A step in training, for those who follow its progress."""

    net: Any
    loss: float = np.nan


class Samples(NamedTuple):
    """Features, targets and positive weights, and which rows follow the one before."""

    X: Floats
    Y: Floats
    weight: Floats
    follows: Bools
    rows: Ints  # each row's position in the user's X

    @classmethod
    def of(cls, X: Floats, Y: Floats, weight: Floats) -> Samples:
        """Return the rows that have a positive weight and hold no NaN."""
        rows = np.arange(len(X))
        return cls(X, Y, weight, rows > 0, rows).take(rows[complete_rows(X, Y) & (weight > 0)])

    def take(self, rows: np.ndarray) -> Samples:
        """Return the rows at these increasing positions, with weights that average one."""
        if len(rows) == len(self.X):
            return self._replace(weight=self.weight / self.weight.mean())
        follows = self.follows[rows] & (np.diff(rows, prepend=-2) == 1)
        weight = self.weight[rows]
        return Samples(self.X[rows], self.Y[rows], weight / weight.mean(), follows, self.rows[rows])

    def excerpt(self, size: int) -> Samples:
        """Return at most about `size` rows, in stretches spread over the record."""
        if len(self.X) <= size:
            return self
        return self.take(spread_rows(len(self.X), size, _EXCERPTS))

    def objective(
        self, net: Network, prior: Prior, n_free: int, noise: Noise | None = None, **options: Any
    ) -> Objective:
        """Return the one-step prediction-error objective on these rows."""
        predictor = Predictor.of(net, Wiring.of(self.Y.shape[1]), self.Y.shape[1], noise)
        segments = chained_segments(self.X, self.follows, self.Y)
        return Objective(predictor, prior, segments, self.Y, self.weight, n_free, **options)

    def continued(self, objective: Objective, exact: bool = False) -> Objective:
        """Return an objective that was tuned on an excerpt, on all these rows."""
        floor = objective.floor * objective.n_scored / len(self.X)
        parts = objective.net, objective.prior, objective.n_free, objective.noise
        return self.objective(
            *parts, alpha=objective.alpha, floor=floor, exact=exact, first_damping=NEAR_DAMPING
        )


def chained_segments(X: Floats, follows: Bools, measured: Floats) -> Segments:
    """Return segments through every row, that restart wherever a row does not follow."""
    segment = np.cumsum(~follows) - 1
    return Segments(X, np.arange(len(X)), segment, int(segment[-1]) + 1, measured)
