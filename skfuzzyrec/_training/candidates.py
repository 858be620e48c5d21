"""One network on its way to being trained for a horizon."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._jit import Bools, Floats
from .._networks.noise import silence
from .._networks.recursion import Network
from .newton import newton_steps
from .objective import Objective, Prior
from .stretches import Stretches, Trial


class Candidate(NamedTuple):
    """A network, how to train it, and how it has done."""

    net: Network
    prior: Prior
    n_free: int
    alpha: float
    note: Any = None  # whatever its estimator needs in order to adopt it
    held_out: float = np.inf  # log mean square errors, averaged over the outputs
    seen: float = np.inf
    losses: tuple[float, ...] = ()  # half the mean square training error at each checkpoint

    @property
    def merit(self) -> float:
        """Lower is better. The training error tells a sound fit from a lucky one."""
        return self.held_out + 0.5 * self.seen

    def cost(self, data: Stretches) -> float:
        """Return the work of one Newton step, in about nanoseconds.

        A count, not a clock, so that a fit gives the same model on every machine.
        """
        size, (n_rows, n_outputs) = self.n_free, data.Y.shape
        per_row = 200 + size * (2 + 0.1 * len(data.feedback)) + 0.02 * size**2
        return 2.5e5 + n_rows * n_outputs * per_row + 0.02 * size**3


class Draw(NamedTuple):
    """The choices that make one candidate differ from another."""

    n_units: int
    whitening: float
    alpha: float


# An estimator's way of starting a network; it overrides whatever its parameters fix.
Propose = Callable[[Draw, np.random.RandomState], Candidate]


def log_error(variance: Floats) -> float:
    """Return the mean over outputs of the log mean square error."""
    return float(np.log(variance + 1e-300).mean())


def descend(
    candidate: Candidate, trial: Trial, n_steps: int, tol: float = 1e-3, leniency: float = 1.0
) -> Iterator[tuple[Network, Floats]]:
    """Yield the network and its predictions along Newton's path."""
    net, prior, n_free, alpha = candidate[:4]
    noise = silence(trial.target.shape[1])
    objective = Objective(net, noise, prior, *trial, n_free, alpha * leniency, first_damping=10.0)
    return ((point.net, point.predicted) for point in newton_steps(objective, n_steps, tol))


class Curriculum:
    """Trains on ever longer windows, and last at the horizon of use."""

    def __init__(self, data: Stretches, horizon: int | None) -> None:
        self.data, self.final = data, data.ahead(horizon)
        longest = int(self.final.course.depth.max()) + 1
        lengths = [1, *(8 * 5**i for i in range(5))]
        self.stages = {n: data.pieces(n) for n in lengths if n == 1 or 3 * n < longest}
        self.longest = longest

    def n_steps(self, patience: float) -> int:
        """Return the most Newton steps that `train` takes."""
        return int(patience * (10 * len(self.stages) + 25 * len(self.final.weight) / len(self.data.Y)))

    def train(
        self, candidate: Candidate, held: Bools | None = None, patience: float = 1.0, skip: int = 0
    ) -> Candidate:
        """Return the candidate at its best on the `held` rows, which it does not learn from.

        With none held, it is judged on all the rows. The first `skip` stages are left out.
        """
        seen = np.ones(len(self.data.Y), dtype=bool) if held is None else ~held
        training, judging = self.final.only(seen), self.final.only(seen if held is None else held)
        best, losses = None, list(candidate.losses)

        def consider(net: Network, predicted: Floats) -> Candidate:
            variances = judging.variance(predicted), training.variance(predicted)
            losses.append(0.5 * float(variances[1].mean()))
            now = Candidate(net, *candidate[1:5], *map(log_error, variances), tuple(losses))
            return now if best is None or now.held_out < best.held_out else best

        for length, trial in list(self.stages.items())[skip:]:
            # Over short windows noise hides the nonlinearity, and the full penalty would erase it.
            leniency = min(1.0, np.sqrt(length / min(40, self.longest)))
            for net, _ in descend(candidate, trial.only(seen), int(10 * patience), 1e-3, leniency):
                candidate = candidate._replace(net=net)
            best = consider(candidate.net, self.final.predict(candidate.net))
        if best is not None and best.seen < consider_start(training, candidate) - 1:
            candidate = best
        for net, predicted in descend(candidate, training, int(25 * patience), 1e-3 / patience):
            best = consider(net, predicted)
        return best


def consider_start(training: Trial, candidate: Candidate) -> float:
    return log_error(training.variance(training.predict(candidate.net)))
