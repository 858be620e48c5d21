"""The first paper's training procedure, a function for each step."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._jit import Floats, Ints
from ..._model.networks.rules import Rules
from ..._model.networks.spline import kernel_matrix
from ..._records.lags import Feedback
from ..evidence import Evidence, tuning_steps, weigh
from ..linear import Linear
from ..matrices import MANY_WEIGHTS
from ..objective import Objective, Point, Prior
from ..solver import minimize, promised_gain
from ..starts import GENTLE, Shape, start_rules
from .samples import Samples
from .support import most_distinct

# Knot spacings to try, in standard deviations times the root of the feature count.
_SPACINGS = (2.0, 1.0, 0.5, 0.25)
_SPACING_RANGE = 1.2, 2.0  # of a search's rules, against the usual: a free run favours broad ones
_GENTLE_SPACING, _GENTLE_WEIGHTS = 2.5, 30  # nearly polynomial rules differ little, so weigh more
# Spacings are trained if that promises a fall in the loss of the first, plus the second a row.
_CHANCE, _WORTHWHILE = 15.0, 0.003
_NOISELESS = 0.01  # of the linear model's mean square error: what is left below that is misfit
_TUNING = 3, 5  # rounds, and steps in each: only the proportions have to show
_WIDENING, _WIDENINGS = 1.4, 4  # half octaves: the evidence is flat over finer steps


class Design(NamedTuple):
    """The choices that shape a rule base."""

    spacing: Floats | None  # in the features' units; None to learn it
    max_rules: int
    sloped: bool
    alpha: float | None  # None to set it by the evidence


def rounded(values: Any) -> Any:
    """Round standardised values, so that a change of units cannot flip a tie."""
    return np.round(values * 2**16) / 2**16


def standardized(linear: Linear, X: Floats) -> Floats:
    """Return rows with zero mean and unit variance."""
    return rounded((X - linear.frame.center) / linear.scale)


def spacings(linear: Linear, given: Floats | None) -> list[Floats]:
    """Return the standardised knot spacings to try; the second is the usual one."""
    if given is not None:
        return [np.where(np.isinf(linear.scale), 1.0, given / linear.scale)] * 2
    return [np.full(len(linear.scale), s * np.sqrt(len(linear.scale))) for s in _SPACINGS]


def thin(points: Floats, spacing: Floats, max_rules: int) -> Ints:
    """Return which of the points to keep as centres."""
    if len(points) <= max_rules:
        return np.arange(len(points))
    return np.sort(most_distinct(kernel_matrix(points / spacing, points / spacing))[:max_rules])


def initial_weights(
    samples: Samples, linear: Linear, vectors: Floats, design: Design
) -> tuple[Objective, Point, Ints]:
    """Step 3: fit the weights by ridge regression, at the most probable knot spacing.

    Also returns which of the support vectors became centres.
    """
    points, trials = standardized(linear, vectors), []
    for spacing in spacings(linear, design.spacing)[: None if design.spacing is None else 1]:
        kept = thin(points, spacing, design.max_rules)
        net, prior = start_rules(
            linear, np.diag(1 / linear.scale), vectors[kept], spacing, design.sloped
        )
        evidence = weigh(samples.objective(net, prior, net.n_proportional), design.alpha)
        trials.append((evidence, kept))
        if len(trials) > 1 and evidence.score > trials[-2][0].score:
            break
    (objective, offsets, _), kept = min(trials, key=lambda trial: trial[0].score)
    return objective, objective.at(offsets), kept


def tune_spacing(objective: Objective, design: Design) -> Objective:
    """Give each feature its own knot spacing, if the evidence favours that.

    Training the spacings with the weights finds their proportions, but makes them too
    narrow, since narrow rules need smaller weights. The evidence sets their common scale.
    """
    if design.spacing is not None or objective.n_free > MANY_WEIGHTS:
        return objective

    def assessed(start: Objective, net: Rules) -> Evidence:
        start = replace(start, predictor=start.predictor._replace(net=net), n_free=objective.n_free)
        return weigh(start.resumed(minimize(start, 2)), design.alpha)

    n_free = objective.n_free + len(objective.net.frame.center)
    if not _is_worth_tuning(replace(objective, n_free=n_free)):
        return weigh(objective, design.alpha).objective if objective.noise.order else objective
    best = assessed(objective, objective.net)
    *_, (tuned, point) = tuning_steps(
        replace(best.objective, n_free=n_free), design.alpha, *_TUNING
    )
    tuned, net, score = tuned.resumed(point), point.net, np.inf
    price = 2.0 * (n_free - objective.n_free)
    for _ in range(_WIDENINGS):
        trial = assessed(tuned, net)
        if trial.score > score:
            break
        if trial.score + price < best.score:
            best, price = trial, 0.0
        tuned, score = trial.objective, trial.score
        net = tuned.net._replace(theta=tuned.net.theta.copy())
        sharpness, lowest = net.blocks().sharpness, net.blocks(tuned.prior.lowest).sharpness
        sharpness[:] = np.maximum(sharpness / _WIDENING, lowest)
    return best.objective


def _is_worth_tuning(free: Objective) -> bool:
    """Make a score test of the spacings. It holds only where the errors are noise."""
    point = free.at(free.start)
    if np.any(point.variance < _NOISELESS * free.net.frame.y_scale**2):
        return True
    return promised_gain(free, point) > _CHANCE + _WORTHWHILE * free.n_scored


def random_rules(
    linear: Linear,
    vectors: Floats,
    feedback: Feedback,
    design: Design,
    shape: Shape,
    rng: np.random.RandomState,
) -> tuple[Rules, Prior, Ints]:
    """Return one of the many rule bases that a search for a longer horizon tries.

    Successive lags of a smooth output are almost equal, so rules on them cannot tell
    rising from falling. A whitened shape has premises on their differences instead.
    """
    premises, gentle = np.eye(len(linear.scale)), shape.sharpness <= GENTLE
    if design.spacing is None and shape.whitening:
        for (newer, output), (older, same) in pairwise(
            zip(feedback.feature, feedback.output, strict=True)
        ):
            if (
                output == same
                and np.isfinite(linear.scale[feedback.feature[feedback.output == output]]).all()
            ):
                premises[[newer, older], older] = 1, -1
    variance = np.einsum("ij,ik,kj->j", premises, linear.moments.covariance, premises)
    premises /= np.sqrt(np.where(variance > 0, variance, np.inf))
    spacing = spacings(linear, design.spacing)[1]
    if design.spacing is None:
        spacing = spacing * (
            _GENTLE_SPACING if gentle else rng.uniform(*_SPACING_RANGE) / shape.sharpness
        )
    some = np.sort(rng.permutation(len(vectors))[: max(len(vectors) // 2, design.max_rules)])
    points = rounded((vectors[some] - linear.frame.center) @ premises)
    kept = some[thin(points, spacing, design.max_rules)]
    net, prior = start_rules(
        linear, premises, vectors[kept], spacing, design.sloped, shape.whitening
    )
    net.blocks(prior.spread).weights[:] *= _GENTLE_WEIGHTS if gentle else 1
    return net, prior, kept
