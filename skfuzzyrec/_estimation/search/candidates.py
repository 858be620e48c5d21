"""One network on its way to being trained for a horizon."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._jit import Bools, Floats
from ..._model.networks.protocol import Network
from ..._model.predictor import Predictor, Wiring
from ..._model.recursion import Segments
from ..linear import Linear
from ..objective import Objective, Prior
from ..solver import LevenbergMarquardt, minimize
from ..starts import linear_network
from .data import Stretches, Trial

_WINDOWS = (1, 8, 40, 200, 1000, 5000)


class Candidate(NamedTuple):
    """A network, how to train it, and how it has done."""

    net: Any  # either kind of network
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

    def objective(self, trial: Trial) -> Objective:
        """Return the objective of training it on a trial."""
        predictor = Predictor.of(self.net, trial.wiring, trial.target.shape[1])
        return Objective(
            predictor,
            self.prior,
            trial.segments,
            trial.target,
            trial.weight,
            self.n_free,
            self.alpha,
            first_damping=10.0,
        )

    def linear_only(self) -> "Candidate":
        """Return it as the linear model, with nothing else left to train."""
        net = self.net._replace(theta=self.net.theta.copy())
        net.blocks().linear[:], net.blocks().weights[:] = net.blocks(self.prior.mean).linear, 0
        return self._replace(net=net, n_free=net.blocks().linear.size)

    def imitating(self, trial: Trial) -> "Candidate":
        """Return it trained on targets without noise, which need little penalty."""
        return self._replace(net=minimize(self._replace(alpha=0.1).objective(trial), 25).net)

    def error(self, trial: Trial) -> float:
        """Return its log error on a trial."""
        return log_error(trial.variance(trial.predict(self.net)))

    def cost(self, data: Stretches) -> float:
        """Return the work of one Newton step, in about nanoseconds.

        A count, not a clock, so that a fit gives the same model on every machine.
        """
        size, (n_rows, n_outputs) = self.n_free, data.Y.shape
        per_row = 200 + size * (2 + 0.1 * len(data.feedback.lag)) + 0.02 * size**2
        return 2.5e5 + n_rows * n_outputs * per_row + 0.02 * size**3


class Draw(NamedTuple):
    """The choices that make one candidate differ from another."""

    n_units: int
    whitening: float | Floats
    alpha: float
    gentle: bool = False  # broad units with large weights: nearly polynomial, so it extrapolates


# An estimator's way of starting a network; it overrides whatever its parameters fix.
Propose = Callable[[Draw, np.random.RandomState], Candidate]


def log_error(variance: Floats) -> float:
    """Return the mean over outputs of the log mean square error."""
    return float(np.log(variance + 1e-300).mean())


def window_cap(data: Stretches, linear: Linear) -> int | None:
    """Return the longest window to train on, if the plant never forgets its state.

    Long windows are there to average out sensor noise. In an integrator they also pile
    errors up into a few drifts, which a network would learn by heart. So the windows stop
    growing once the linear model's error over them is ten times its one-step error.
    """
    net, rows = linear_network(linear), np.zeros(max(200, len(data.Y) // 100), dtype=np.int64)
    nudged = data.table[:1].copy()
    nudged[:, data.feedback.feature] += linear.y_std[data.feedback.output]
    wiring = Wiring.of(len(linear.y_std), data.feedback)
    before, after = (
        Trial(Segments(table, rows, rows, 1), wiring, data.Y, data.weight).predict(net)[-1]
        for table in (data.table, nudged)
    )
    with np.errstate(invalid="ignore"):
        if not np.any(np.abs(np.abs(after - before) / linear.y_std - 1) < 0.2):
            return None
    trials = ((length, data.pieces(length)) for length in _WINDOWS)
    drifting = (
        n
        for n, own in trials
        if np.any(own.variance(own.predict(net)) > 100 * linear.frame.y_scale**2)
    )
    return next(drifting, None)


class Curriculum:
    """Trains on ever longer windows, and last at the horizon of use or on windows of `cap`."""

    def __init__(
        self, data: Stretches, horizon: int | None, cap: int | None, staged: bool = True
    ) -> None:
        self.data, self.horizon, self.cap, self.final = data, horizon, cap, data.ahead(horizon)
        capped = cap is not None and cap <= self.final.segments.depth.max()
        self.last = data.pieces(cap) if capped else self.final
        self.longest = int(self.last.segments.depth.max()) + 1
        lengths = [n for n in _WINDOWS if n == 1 or 3 * n < self.longest]
        self.stages = {n: data.pieces(n) for n in lengths if staged}

    def continued(self, data: Stretches) -> "Curriculum":
        """Return the last stage alone, on other data."""
        return Curriculum(data, self.horizon, self.cap, staged=False)

    def n_steps(self, patience: float) -> float:
        """Return the most Newton steps that `train` takes, counted in passes over the rows."""
        return patience * (10 * len(self.stages) + 25 * len(self.final.weight) / len(self.data.Y))

    def train(
        self,
        candidate: Candidate,
        held: Bools,
        patience: float = 1.0,
        skip: int = 0,
        slack: float = 0.0,
    ) -> Candidate:
        """Return the candidate at its best on the `held` rows, which it does not learn from.

        The first `skip` stages are left out. A later network is preferred if its log error
        is within `slack` of the best.
        """
        training, judging = self.final.only(~held), self.final.only(held)
        losses = list(candidate.losses)

        def assessed(net: Network, predicted: Floats | None = None) -> Candidate:
            if predicted is None or self.last is not self.final:
                predicted = self.final.predict(net)
            held_out, seen = judging.variance(predicted), training.variance(predicted)
            losses.append(0.5 * float(seen.mean()))
            return candidate._replace(
                net=net, held_out=log_error(held_out), seen=log_error(seen), losses=tuple(losses)
            )

        checkpoints = []
        for length, trial in list(self.stages.items())[skip:]:
            # Over short windows noise hides the nonlinearity, and the full penalty would erase it.
            alpha = candidate.alpha * min(1.0, np.sqrt(length / min(40, self.longest)))
            net = minimize(
                candidate._replace(alpha=alpha).objective(trial.only(~held)), int(10 * patience)
            ).net
            candidate = assessed(net)
            checkpoints.append(candidate)
        if checkpoints and candidate.seen > min(c.seen for c in checkpoints) + 1:
            candidate = min(checkpoints, key=lambda c: c.seen)  # a later stage lost its stability
        steps = LevenbergMarquardt(
            candidate.objective(self.last.only(~held)), int(25 * patience), 1e-3 / patience**2
        )
        checkpoints += (assessed(point.net, point.predicted) for point in steps)
        best = min(c.held_out for c in checkpoints)
        return next(c for c in reversed(checkpoints) if c.held_out <= best + slack)
