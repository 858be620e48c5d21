"""Complete training rows for one-step prediction."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._jit import Bools, Floats, Ints
from ..._model.noise import Noise, silence
from ..._model.recursion import Course, Network, windows
from ..objective import Objective, Prior

# Wraps a loop to report its progress, given its name and its greatest length.
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


class Samples(NamedTuple):
    """Features, targets and positive weights, and which rows follow the one before."""

    X: Floats
    Y: Floats
    weight: Floats
    follows: Bools
    rows: Ints  # each row's position in the user's X

    def take(self, rows: np.ndarray) -> "Samples":
        """Return the rows at these increasing positions, with weights that average one."""
        if len(rows) == len(self.X):
            return self._replace(weight=self.weight / self.weight.mean())
        follows = self.follows[rows] & (np.diff(rows, prepend=-2) == 1)
        weight = self.weight[rows]
        return Samples(self.X[rows], self.Y[rows], weight / weight.mean(), follows, self.rows[rows])

    def excerpt(self, size: int) -> "Samples":
        """Return at most about `size` rows, in stretches spread over the record."""
        if len(self.X) <= size:
            return self
        firsts = np.linspace(0, len(self.X) - size // 20, 20).astype(np.int64)
        return self.take(np.unique(firsts[:, None] + np.arange(size // 20)))

    def objective(
        self, net: Network, prior: Prior, n_free: int, noise: Noise | None = None, **options: Any
    ) -> Objective:
        """Return the one-step prediction-error objective on these rows."""
        course = chained_course(self.X, self.follows, self.Y)
        noise = noise or silence(self.Y.shape[1])
        return Objective(net, noise, prior, course, self.Y, self.weight, n_free, **options)

    def continued(self, objective: Objective, exact: bool = False) -> Objective:
        """Return an objective that was tuned on an excerpt, on all these rows."""
        floor = objective.floor * objective.n_scored / len(self.X)
        parts = objective.net, objective.prior, objective.n_free, objective.noise
        return self.objective(
            *parts, alpha=objective.alpha, floor=floor, exact=exact, first_damping=1e-3
        )


def chained_course(X: Floats, follows: Bools, measured: Floats) -> Course:
    """Return a course through every row, that restarts wherever a row does not follow."""
    starts = np.flatnonzero(~follows)
    return Course(X, *windows(starts, np.append(starts[1:], len(X))), measured=measured)
