"""Batch training of a perceptron: passes of the per-sample rule, then Newton steps."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from ..._model.networks.perceptron import Perceptron
from ..._model.noise import Noise
from ..evidence import tuning_steps, weigh
from ..objective import Objective, Point, Prior
from ..solver import LevenbergMarquardt, minimize
from .noise_order import NoiseShape, add_noise
from .online import Learner, copied, train_rows
from .samples import Progress, Samples, Step

_FIRST_DAMPING = 10.0  # a few passes leave the weights far from the optimum
_PATIENCE = 10  # passes without a gain, as in scikit-learn's MLPRegressor
# The evidence takes the hidden neurons as given, though they too have adapted to the noise.
_CAUTION = 3.0
_TUNING_ROWS, _TUNING_ROWS_PER_WEIGHT = 5000, 20  # enough to settle the penalty
_FIRST_ALPHA = 0.3  # near what the evidence usually picks
_ROUNDS, _ROUND_STEPS, _FINAL_STEPS = 6, 10, 15  # more seldom lower the error by 1%


class Passes(NamedTuple):
    """How long to make passes, and in what order."""

    most: int
    tol: float
    shuffle: bool


class Curves:
    """The course of training, and the network that has done best on held-out rows."""

    def __init__(self, held_out: Samples | None) -> None:
        self.held_out = held_out
        self.losses: list[float] = []
        self.scores: list[float] = []
        self.slopes: list[np.ndarray] = []
        self._errors: list[float] = []

    def record(self, net: Perceptron, loss: float) -> bool:
        """Add a point; tell whether this network is the one to keep."""
        self.losses.append(float(loss))
        if self.held_out is None:
            self._errors.append(loss)
            return True
        X, Y, weight = self.held_out.X, self.held_out.Y, self.held_out.weight
        squares = weight @ (Y - net.values(X)) ** 2
        spread = weight @ (Y - np.average(Y, axis=0, weights=weight)) ** 2
        self._errors.append(float(np.mean(squares / np.where(spread > 0, spread, 1))))
        self.scores.append(float(1 - self._errors[-1]))
        return self._errors[-1] <= min(self._errors)

    def stalled(self, tol: float) -> bool:
        """Tell whether the last passes have brought no real gain."""
        earlier, recent = self._errors[:-_PATIENCE], self._errors[-_PATIENCE:]
        return bool(earlier) and min(recent) > min(earlier) * (1 - tol)


def run_epochs(
    net: Perceptron,
    learner: Learner,
    samples: Samples,
    held_out: Samples | None,
    passes: Passes,
    rng: np.random.RandomState,
    progress: Progress,
) -> tuple[Perceptron, Learner, Curves]:
    """Pass over the rows until the error stalls."""
    X, Y, weight = samples.X, samples.Y, samples.weight
    curves, best = Curves(held_out), copied(net, learner)
    for _ in progress(repeat(Step(net), passes.most), "passes", passes.most):
        order = rng.permutation(len(X)) if passes.shuffle else np.arange(len(X))
        errors = train_rows(net, learner, X, Y, weight, order)
        curves.slopes.append(net.slopes[: net.n_slopes].copy())
        if curves.record(net, 0.5 * np.mean(weight @ errors**2) / len(X)):
            best = copied(net, learner)
        if curves.stalled(passes.tol):
            break
    return *best, curves


def polish(
    net: Perceptron,
    prior: Prior,
    samples: Samples,
    held_out: Samples | None,
    alpha: float | None,
    curves: Curves,
    progress: Progress,
) -> Perceptron:
    """Finish with Newton steps: on an excerpt while the penalty settles, then on every row."""
    excerpt = samples.excerpt(max(_TUNING_ROWS, _TUNING_ROWS_PER_WEIGHT * len(net.theta)))
    objective = excerpt.objective(
        net,
        prior,
        len(net.theta),
        alpha=_FIRST_ALPHA if alpha is None else alpha,
        first_damping=_FIRST_DAMPING,
    )

    def step(current: Objective, point: Point) -> Step:
        return Step(point.net, 0.5 * float(np.mean(point.variance - current.floor)))

    def steps() -> Iterator[Step]:
        for tuned, point in tuning_steps(objective, alpha, _ROUNDS, _ROUND_STEPS, _CAUTION):
            yield step(tuned, point)
        if excerpt is not samples:
            whole = samples.continued(tuned.resumed(point))
            yield from (step(whole, point) for point in LevenbergMarquardt(whole, _FINAL_STEPS))

    for own in progress(steps(), "newton", _ROUNDS * (_ROUND_STEPS + 1) + _FINAL_STEPS + 1):
        if curves.record(own.net, own.loss):
            net = own.net
    return net


def fit_with_noise(
    net: Perceptron, prior: Prior, samples: Samples, alpha: float | None, shape: NoiseShape
) -> tuple[Perceptron, Noise]:
    """Train a perceptron on beside the first paper's noise network, if its errors have colour."""
    excerpt = samples.excerpt(max(_TUNING_ROWS, _TUNING_ROWS_PER_WEIGHT * len(net.theta)))
    objective = weigh(
        excerpt.objective(net, prior, len(net.theta), alpha=_FIRST_ALPHA), alpha
    ).objective
    objective.alpha *= _CAUTION if alpha is None else 1
    objective = add_noise(objective, objective.at(objective.start), shape)
    if not objective.noise.order:
        return net, objective.noise
    point = minimize(samples.continued(objective), _FINAL_STEPS)
    return point.net, point.noise
