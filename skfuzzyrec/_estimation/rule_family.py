"""How the neuro-fuzzy network is trained: the first paper's steps, and starts for a search."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._jit import Ints
from .._model.loop import Loop
from .._model.networks.rules import Rules
from .._model.networks.spline import kernel_matrix
from .._records.fill import moments
from .._records.lags import Feedback
from .._records.links import NO_LINKS, Links, find_links
from .._records.overwriting import influential_columns
from ..kernels import check_spacing
from .adam import Schedule
from .family import Describe, Family, Fit
from .likeness import FEW_WEIGHTS, Likeness
from .linear import Linear, fit_linear
from .local_rules import DEAR, FAITHFUL, Imitation, Trial
from .matrices import MANY_WEIGHTS
from .objective import Objective, Point
from .one_step import rulebase
from .one_step.noise_order import NoiseShape, add_noise
from .one_step.samples import Progress, Samples
from .one_step.support import DUAL_SOLVERS, covering_rows
from .perceptron_family import PerceptronFamily
from .solver import LevenbergMarquardt, Stop, check_size, minimize
from .starts import RULES_REMEDY, Propose, Shape, Start, blank_prior, linear_start, weight_groups
from .tables.large import count_rules, large_rules

_TUNING_ROWS = 4000  # enough to choose spacings, a penalty and a noise order
_ALONE_ROWS = 20_000  # for rows that stand alone: all the others would gain under 1% of their error
_MAX_SELECTION = 5000  # rows of the SVR's dense kernel matrix: 200 MB
_WEIGHT_BUDGET = 400  # by default; more make a Newton step slow
_MOST_SLOPED_RULES, _MOST_CONSTANT_RULES = 20, 100  # by default; more are not read
_FEWEST_RULES = 2  # one alone fires everywhere
_CONSTANT_RULES_PER_UNIT = 4  # about what it takes to do one sloped rule's work
# A rule has a slope for each pair of hidden states, so fewer measurements than this support few.
_SHORT, _STATE_RULES_PER_UNIT = 2500, 0.5
_FEW_RULES = (4, 8)  # to imitate a network: more are seldom read, and gain little
_FEWEST_TAUGHT, _MOST_TAUGHT = 4, 16  # rules to imitate a perceptron, which may bend sharply
_TUBE = 0.3  # of the linear model's error, so that most of what it misses is support
_NARROWEST_TUBE = 0.02  # of the output's deviation; in a narrower one every row is support


@dataclass(frozen=True)
class RuleFamily:
    """The parameters of `SVRNeuroFuzzyRegressor`, with None for each "auto"."""

    knot_spacing: Any
    epsilon: float | None
    C: float | None
    max_rules: int | None
    thinned: bool  # whether the support vectors may be thinned at all
    sloped: bool
    alpha: float | None
    noise_shape: NoiseShape
    selection: str
    selection_size: int
    dual_solver: str
    exact: bool
    max_iter: int
    tol: float
    has_noise_network: bool = True
    kind = Rules

    @property
    def is_sized(self) -> bool:
        """Whether the user has fixed the network's size."""
        return self.max_rules is not None or not self.thinned

    @property
    def stateless(self) -> str | None:
        """The setting that rules out hidden states, if one does."""
        settings = {
            "knot_spacing": self.knot_spacing is not None,
            'consequent="constant"': not self.sloped,
            "max_rules=None": not self.thinned,
            "noise_order": bool(self.noise_shape.order),
        }
        return next((name for name, is_set in settings.items() if is_set), None)

    @property
    def is_shaped(self) -> bool:
        """Whether any setting says what the rules are, or how they are trained."""
        given = self.alpha, self.epsilon, self.C
        return bool(self.is_sized or self.stateless) or any(own is not None for own in given)

    @property
    def searched(self) -> Family:
        """Itself if a setting shapes the rules, and otherwise perceptrons for rules to imitate.

        A neuron learns the direction in which the plant bends, whereas a premise lies along one
        variable, and the axes of hidden states mean nothing. So a search finds better perceptrons
        than rule bases in the same time.
        """
        return self if self.is_shaped else PerceptronFamily(noise_shape=self.noise_shape)

    def shuffler(self) -> np.random.RandomState:
        """Return a fixed random state, since a plain fit is deterministic."""
        return np.random.RandomState(0)

    def enlarged(
        self, samples: Samples, linear: Linear, rng: np.random.RandomState
    ) -> tuple[Schedule, Describe]:
        """Return many untrained rules, on rows from all over the table."""
        rows = rng.permutation(len(samples.X))[: count_rules(samples.X, samples.Y)]
        schedule = large_rules(linear, samples.X, rows)

        def describe(losses: list[float]) -> dict[str, Any]:
            sharpness = schedule.net.blocks().sharpness
            np.abs(sharpness, out=sharpness)  # the kernel is even, so training may flip a sign
            trained = linear_start(linear)._replace(net=schedule.net, note=samples.rows[rows])
            return self.describe(trained, losses, samples)

        return schedule, describe

    def adopted(self, trained: Start, samples: Samples, likeness: Callable[[], Likeness]) -> Start:
        """Return believable rules that do what a network does."""
        if not isinstance(trained.net, Rules):
            return self._taught(trained, samples, likeness())
        net, kept = self._believable(trained.net, samples, likeness(), is_searched=True)
        return trained._replace(net=net, note=trained.note[kept])

    def check_size(self, n_features: int, n_outputs: int) -> None:
        """Refuse what leaves no room for the linear path and the fewest rules."""
        n_models = 1 + min(self.max_rules or _FEWEST_RULES, _FEWEST_RULES)
        check_size(n_models * n_outputs * (1 + self.sloped * n_features), RULES_REMEDY)

    def changed(self, **settings: Any) -> RuleFamily:
        """Return the family with other settings."""
        return replace(self, **settings)

    def fit_one_step(self, samples: Samples, progress: Progress, chained: bool) -> Fit:
        """Train by the paper's procedure; `chained` vouches that the rows are in time order."""
        linear = fit_linear(samples.X, samples.Y, samples.weight)
        design = self._design(samples, linear)
        samples, links, noise = self._find_time(samples, linear, chained)
        support = self._support_vectors(samples, linear, design)

        excerpt = samples.excerpt(_TUNING_ROWS)
        objective, point, kept = rulebase.initial_weights(
            excerpt, linear, samples.X[support], design
        )

        plain = objective.resumed(point)
        is_small = objective.n_free <= MANY_WEIGHTS
        noisy = rulebase.tune_spacing(add_noise(objective, point, noise), design)
        point, n_steps = self._converge(samples.continued(noisy, self.exact and is_small), progress)
        net, support = point.net, support[kept]
        if len(links.targets) and is_small:
            own = excerpt.continued(noisy.resumed(point))
            loop = Loop.of_links(links, samples.X.shape[1])
            net, kept = self._believable(
                net, samples, Likeness(loop, excerpt.X, own, point.variance)
            )
            support = support[kept]
        attributes = {
            "support_": samples.rows[support],
            "centers_": samples.X[support] if net is point.net else net.centers(),
            "n_iter_": max(n_steps, 1),
            "_shares_": net.mean_shares(samples.X),
            "_links_": links,
        }
        if point.noise.order and not chained:
            # f is fitted beside g, so on its own it predicts worse than a network fitted alone.
            alone = samples.excerpt(_ALONE_ROWS).continued(rulebase.tune_spacing(plain, design))
            attributes["_alone_net_"] = minimize(alone, self.max_iter, self.tol).net
            attributes["_influential_"] = influential_columns(
                net.values, excerpt.X, point.noise.reach
            )
        return Fit(net, point.noise, linear.moments, attributes)

    def proposer(self, samples: Samples, linear: Linear, feedback: Feedback) -> Propose:
        """Return a way to start rule bases for a longer horizon."""
        design = self._design(samples, linear)
        per_unit = 1.0 if design.sloped else _CONSTANT_RULES_PER_UNIT
        if len(linear.y_std) > samples.Y.shape[1] and samples.Y.size < _SHORT:
            per_unit = _STATE_RULES_PER_UNIT
        support = self._support_vectors(samples, linear, design)

        def propose(shape: Shape, rng: np.random.RandomState) -> Start:
            wanted = int(np.ceil(shape.n_units * per_unit))
            own = (
                design._replace(max_rules=min(wanted, design.max_rules)) if self.thinned else design
            )
            net, prior, kept = rulebase.random_rules(
                linear, samples.X[support], feedback, own, shape, rng
            )
            n_free = len(net.theta) if design.spacing is None else net.n_proportional
            rows = samples.rows[support[kept]]
            if design.alpha is not None:
                return Start(net, prior, n_free, design.alpha, rows)
            return Start(net, prior, n_free, shape.alpha, rows, weight_groups(net))

        return propose

    def linear_as_own(self, net: Rules, samples: Samples, rng: np.random.RandomState) -> Start:
        """Return a linear network as a rule base with premises, but no rule."""
        scale = moments(samples.X).deviation
        premises = np.diag(1 / np.where(scale > 0, scale, np.inf))
        frame = net.frame._replace(mixing=np.hstack([net.frame.mixing, premises]))
        rules = Rules(frame, np.append(net.theta, np.ones(len(scale))), net.n_linear, 0)
        return Start(rules, blank_prior(len(rules.theta)), 0, 0.0, np.zeros(0, dtype=np.int64))

    def describe(self, trained: Start, losses: list[float], samples: Samples) -> dict[str, Any]:
        """Return the fitted attributes of a rule base that came from `proposer`."""
        links = self._links(samples)
        if len(trained.net.frame.y_scale) > samples.Y.shape[1]:  # no column measures a hidden state
            links = links._replace(targets=links.targets[:0])
        return {
            "support_": trained.note,
            "centers_": trained.net.centers(),
            "n_iter_": len(losses),
            "_shares_": trained.net.mean_shares(samples.X),
            "_links_": links,
        }

    def _taught(self, teacher: Start, samples: Samples, likeness: Likeness) -> Start:
        """Return the fewest rules, on support vectors, that do what a perceptron does."""
        linear = fit_linear(samples.X, samples.Y, samples.weight)
        support = self._support_vectors(samples, linear, self._design(samples, linear))
        imitation = Imitation.of(
            teacher.net, likeness.loop, samples.Y.shape[1], likeness.X, FAITHFUL
        )

        def trials(n_rules: int) -> Iterator[Trial]:
            yield from imitation.tied(imitation.start(samples.X[support], n_rules), moving=True)

        weights_per_rule = teacher.net.blocks().linear.size + samples.X.shape[1]
        most = int(np.clip(FEW_WEIGHTS // weights_per_rule - 1, _FEWEST_TAUGHT, _MOST_TAUGHT))
        few = most > _FEWEST_TAUGHT and imitation.as_good(trials(_FEWEST_TAUGHT), likeness)
        net, kept = few or imitation.fewest(trials(most), likeness, moving=True)[1]
        return Start(net, blank_prior(len(net.theta)), 0, 0.0, samples.rows[support[kept]])

    def _believable(
        self, net: Rules, samples: Samples, likeness: Likeness, is_searched: bool = False
    ) -> Trial:
        """Return rules whose conclusions suit a stable plant, and fewer if that costs nothing.

        A search has already chosen their number on held-out rows.
        """
        unchanged, moving = (net, np.arange(net.n_rules)), self.knot_spacing is None
        if not (self.sloped and net.n_rules and likeness.loop.drive.size) or self.alpha is not None:
            return unchanged
        imitation = Imitation.of(net, likeness.loop, samples.Y.shape[1], likeness.X)

        def fewer() -> Iterator[Trial]:
            for n_rules in _FEW_RULES if moving and not self.is_sized else ():
                if 2 * n_rules <= net.n_rules:
                    yield from imitation.tied(imitation.start(net.centers(), n_rules), moving=True)

        if not imitation.is_believable(net):
            trials = chain(fewer(), imitation.tied(unchanged, moving))
            cost, nearest = imitation.fewest(trials, likeness, moving)
            return nearest if cost < DEAR else unchanged
        if is_searched or not imitation.is_stable(net):
            return unchanged
        return imitation.as_good(fewer(), likeness) or unchanged

    def _converge(self, objective: Objective, progress: Progress) -> tuple[Point, int]:
        """Take Newton steps until the cost settles: the paper's steps 4 to 7."""
        solver = LevenbergMarquardt(objective, self.max_iter, self.tol)
        point = deque(progress(solver, "newton", self.max_iter + 1), maxlen=1)[0]
        if solver.stop is Stop.MAX_ITER:
            message = f"Training was still improving after max_iter={self.max_iter} steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=6)
        return point, solver.n_steps

    def _design(self, samples: Samples, linear: Linear) -> rulebase.Design:
        self.noise_shape.check()
        self.check_size(len(linear.power), len(linear.y_std))
        n_rows, n_features = samples.X.shape
        max_rules = self.max_rules if self.thinned else self.selection_size
        if max_rules is None:
            per_rule = len(linear.y_std) * (1 + self.sloped * len(linear.power))
            most = _MOST_SLOPED_RULES if self.sloped else _MOST_CONSTANT_RULES
            max_rules = int(np.clip(min(n_rows, _WEIGHT_BUDGET) // per_rule, _FEWEST_RULES, most))
        spacing = self.knot_spacing
        spacing = None if spacing is None else check_spacing(spacing, n_features)
        return rulebase.Design(spacing, max_rules, self.sloped, self.alpha)

    def _links(self, samples: Samples, chained: bool = False) -> Links:
        is_table = self.noise_shape.order == 0 and not chained
        return NO_LINKS if is_table else find_links(samples.X, samples.Y)

    def _find_time(
        self, samples: Samples, linear: Linear, chained: bool
    ) -> tuple[Samples, Links, NoiseShape]:
        """Find which rows follow each other, and so what noise model is possible."""
        shape, links = self.noise_shape, self._links(samples, chained)
        if shape.order is None and (linear.exact or not (chained or len(links.shifts))):
            shape = shape._replace(order=0)
        if not chained and len(links.targets):
            samples = samples._replace(follows=links.follows(samples.X, samples.Y))
        return samples, links, shape

    def _support_vectors(self, samples: Samples, linear: Linear, design: rulebase.Design) -> Ints:
        """Step 2: return the rows that are support vectors for any output."""
        size = min(self.selection_size, len(samples.X))
        if size > _MAX_SELECTION:
            raise ValueError(
                f"selection_size={size} needs a dense kernel matrix of that many rows and columns; "
                f"the limit is {_MAX_SELECTION}."
            )
        rows = np.arange(size) if self.selection == "first" else covering_rows(samples.X, size)
        points = rulebase.standardized(linear, samples.X[rows])
        points /= rulebase.spacings(linear, design.spacing)[1]
        kernel, active = kernel_matrix(points, points), np.zeros(len(rows), dtype=bool)
        for o, std in enumerate(linear.y_std[: samples.Y.shape[1]]):
            y = rulebase.rounded((samples.Y[rows, o] - linear.frame.y_center[o]) / std)
            tube = rulebase.rounded(max(_TUBE * linear.frame.y_scale[o] / std, _NARROWEST_TUBE))
            epsilon = tube if self.epsilon is None else self.epsilon / std
            bound = samples.weight[rows] * (1.0 if self.C is None else self.C / std)
            active |= DUAL_SOLVERS[self.dual_solver](kernel, y, bound, epsilon) != 0
        if not active.any() and self.epsilon is not None:
            message = f"epsilon={self.epsilon} covers all the data: no support vector, so no rule."
            warnings.warn(message, UserWarning, stacklevel=6)
        return rows[active]
