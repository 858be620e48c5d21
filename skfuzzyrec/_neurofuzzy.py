"""The support vector recurrent neuro-fuzzy network."""

import warnings
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from ._base import NetworkRegressor
from ._estimation.linear import Linear, fit_linear
from ._estimation.objective import Objective, Point
from ._estimation.one_step import rulebase
from ._estimation.one_step.noise_order import NoiseShape, add_noise
from ._estimation.one_step.samples import Progress, Samples, chained_course
from ._estimation.one_step.support import DUAL_SOLVERS, covering_rows
from ._estimation.search.candidates import Candidate, Draw, Propose
from ._estimation.solver import minimize, newton_steps
from ._jit import Floats, Ints
from ._model.networks.spline import kernel_matrix
from ._model.recursion import plant_values, run
from ._records.fill import incomplete_rows
from ._records.links import NO_LINKS, find_links
from ._records.tables import read_target
from ._sklearn import AUTO, NON_NEGATIVE, POSITIVE, count_from, one_of
from .kernels import check_spacing

_TUNING_ROWS = 4000
_MAX_SELECTION = 5000


class SVRNeuroFuzzyRegressor(NetworkRegressor):
    """Fuzzy rules centred on support vectors, with a model of correlated noise.

    The prediction is f(X) + g(past errors). The plant f is a normalised B-spline network
    over a global linear model, which takes over where no rule fires. The noise network g
    is used when a feature is the previous row's target, as after `NARXEmbedding`.

    Parameters
    ----------
    knot_spacing : "auto", float or array-like of shape (n_features,), default="auto"
        The kernel's knot spacing in the features' units. "auto" learns one per feature.
    epsilon : "auto" or float, default="auto"
        The half-width of the SVR's tube, in the target's units.
    C : "auto" or float, default="auto"
        The bound on each dual coefficient, as in `sklearn.svm.SVR`: the paper's C / N.
    max_rules : "auto", int or None, default="auto"
        Keep at most this many support vectors, the most distinct. None keeps them all.
    consequent : {"linear", "constant"}, default="linear"
        A rule concludes a linear model (Takagi-Sugeno) or, as in the paper, a constant.
    alpha : "auto" or float, default="auto"
        How strongly the rules are shrunk towards the global model. "auto" takes the most
        probable value; the paper's is 0.
    noise_order : "auto" or int, default="auto"
        The number of past errors that g sees. "auto" chooses from 0 to 3 where the
        features show the rows' order, and is 0 elsewhere.
    noise_knots : int, default=2
        The number of knots for each past error. With two, g is linear in each.
    noise_degree : int, default=1
        The degree of g's B-splines, which is their order less one.
    selection : {"cover", "first"}, default="cover"
        Seek support vectors among rows from all over the record, or as in the paper
        among its first.
    selection_size : int, default=200
        The number of those rows.
    dual_solver : {"libsvm", "cvxopt"}, default="libsvm"
        Solve the dual problem by scikit-learn's SVR, or as a quadratic programme.
    solver : {"newton", "gauss-newton"}, default="newton"
        Train with the exact Hessian, or without its second-order sensitivities.
    max_iter : int, default=50
        The most steps of the final training.
    tol : float, default=1e-3
        Stop when a step lowers the cost by less than this fraction.
    random_state : int, RandomState or None, default=None
        Seeds training for a longer horizon in `NARXRegressor`. A plain fit is deterministic.

    Attributes
    ----------
    support_ : ndarray of shape (n_rules,)
        The training rows that gave the rules.
    centers_ : ndarray of shape (n_rules, n_features)
        The rules' centres: those rows, unless training for a longer horizon moved them.
    knot_spacing_ : ndarray of shape (n_features,)
        The knot spacing of each premise.
    n_rules_, noise_order_, n_iter_ : int
        The number of rules, of past errors in g and of final training steps.
    n_incomplete_ : int
        The number of training rows left out because they held a NaN.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skfuzzyrec import NARXEmbedding, SVRNeuroFuzzyRegressor
    >>> from skfuzzyrec.datasets import make_chan
    >>> data = make_chan(p=0.8, random_state=0)
    >>> model = make_pipeline(NARXEmbedding(), SVRNeuroFuzzyRegressor())
    >>> model.fit(data.record, data.y)[-1].noise_order_
    1
    """

    _parameter_constraints = {
        "knot_spacing": [AUTO, POSITIVE, "array-like"],
        "epsilon": [AUTO, NON_NEGATIVE],
        "C": [AUTO, POSITIVE],
        "max_rules": [AUTO, count_from(1), None],
        "consequent": [one_of("linear", "constant")],
        "alpha": [AUTO, NON_NEGATIVE],
        "noise_order": [AUTO, count_from(0)],
        "noise_knots": [count_from(2)],
        "noise_degree": [count_from(1)],
        "selection": [one_of("cover", "first")],
        "selection_size": [count_from(1)],
        "dual_solver": [one_of(*DUAL_SOLVERS)],
        "solver": [one_of("newton", "gauss-newton")],
        "max_iter": [count_from(1)],
        "tol": [NON_NEGATIVE],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        knot_spacing: Any = "auto",
        epsilon: float | str = "auto",
        C: float | str = "auto",
        max_rules: int | str | None = "auto",
        consequent: str = "linear",
        alpha: float | str = "auto",
        noise_order: int | str = "auto",
        noise_knots: int = 2,
        noise_degree: int = 1,
        selection: str = "cover",
        selection_size: int = 200,
        dual_solver: str = "libsvm",
        solver: str = "newton",
        max_iter: int = 50,
        tol: float = 1e-3,
        random_state: Any = None,
    ) -> None:
        self.knot_spacing = knot_spacing
        self.epsilon = epsilon
        self.C = C
        self.max_rules = max_rules
        self.consequent = consequent
        self.alpha = alpha
        self.noise_order = noise_order
        self.noise_knots = noise_knots
        self.noise_degree = noise_degree
        self.selection = selection
        self.selection_size = selection_size
        self.dual_solver = dual_solver
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def predict(self, X: ArrayLike, *, y: ArrayLike | None = None) -> Floats:
        """Predict each row one step ahead, with the noise term where rows follow each other.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features. A NaN is replaced by its conditional mean given the rest of its row.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The measured outputs, for when no feature holds them. Only earlier rows' values
            enter a prediction.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        table, X, complete = self._read(X)
        filled, links = X if complete else self._moments_.fill(X), self._links_
        if not self.noise_order_ or (y is None and not len(links.targets)):
            return self._shaped(plant_values(self._net_, filled))
        if y is None:
            measured, follows = np.roll(links.previous_targets(X), -1, axis=0), links.follows(X)
        else:
            measured = read_target(y, table, len(self._noise_.reach))[0].copy()
            follows = links.follows(X, measured)
        if not complete:
            measured[incomplete_rows(X)] = np.nan
        predicted = run(self._net_, self._noise_, chained_course(filled, follows, measured))[0]
        doubtful = np.flatnonzero(follows & ~links.proven(X, follows))
        predicted[doubtful] = plant_values(self._net_, filled[doubtful])
        return self._shaped(predicted)

    @property
    def n_rules_(self) -> int:
        """The number of rules."""
        return self._net_.n_rules

    @property
    def noise_order_(self) -> int:
        """The number of past errors that the noise network sees."""
        return self._noise_.order

    @property
    def knot_spacing_(self) -> Floats:
        """The knot spacing of each premise, in the features' units."""
        return self._net_.premises().spacing

    def _fit_one_step(self, samples: Samples, progress: Progress, chained: bool) -> None:
        linear = fit_linear(samples.X, samples.Y, samples.weight)
        design = self._design(samples, linear)
        samples, noise = self._find_time(samples, linear, chained)
        support = self._support_vectors(samples, linear, design)

        excerpt = samples.excerpt(_TUNING_ROWS)
        objective, point, kept = rulebase.initial_weights(
            excerpt, linear, samples.X[support], design
        )
        objective = rulebase.tune_spacing(add_noise(objective, point, noise), design)
        objective = samples.continued(objective, exact=self.solver == "newton")
        point = self._converge(objective, progress)

        self.support_, self.centers_ = samples.rows[support[kept]], samples.X[support[kept]]
        self._shares_ = point.net.mean_shares(samples.X)
        self._keep(point.net, linear, point.noise)

    def _converge(self, objective: Objective, progress: Progress) -> Point:
        """Take Newton steps until the cost settles: the paper's steps 4 to 7."""
        steps = progress(
            newton_steps(objective, self.max_iter, self.tol), "newton", self.max_iter + 1
        )
        n_steps, point = deque(enumerate(steps), maxlen=1)[0]
        if n_steps == self.max_iter:
            message = f"Training was still improving after max_iter={self.max_iter} steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
        self.n_iter_ = max(n_steps, 1)
        return point

    def _noise_shape(self) -> NoiseShape:
        order = None if isinstance(self.noise_order, str) else int(self.noise_order)
        return NoiseShape(order, int(self.noise_degree), int(self.noise_knots))

    def _design(self, samples: Samples, linear: Linear) -> rulebase.Design:
        self._noise_shape().check()
        n_rows, n_features = samples.X.shape
        sloped, max_rules = self.consequent == "linear", self.max_rules or self.selection_size
        if isinstance(max_rules, str):
            per_rule = samples.Y.shape[1] * (1 + sloped * len(linear.power))
            max_rules = int(np.clip(min(n_rows, 400) // per_rule, 2, 20 if sloped else 100))
        auto = isinstance(self.knot_spacing, str)
        spacing = None if auto else check_spacing(self.knot_spacing, n_features)
        return rulebase.Design(spacing, max_rules, sloped, self._alpha)

    def _find_time(
        self, samples: Samples, linear: Linear, chained: bool
    ) -> tuple[Samples, NoiseShape]:
        """Find which rows follow each other, and so what noise model is possible."""
        shape = self._noise_shape()
        self._links_ = links = NO_LINKS if shape.order == 0 else find_links(samples.X, samples.Y)
        if shape.order is None and (linear.exact or not (chained or len(links.shifts))):
            shape = shape._replace(order=0)
        follows = links.follows(samples.X, samples.Y)
        if chained or not len(links.targets):
            follows = samples.follows
        return samples._replace(follows=follows), shape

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
        for o, std in enumerate(linear.y_std):
            y = rulebase.rounded((samples.Y[rows, o] - linear.frame.y_center[o]) / std)
            tube = rulebase.rounded(max(0.3 * linear.frame.y_scale[o] / std, 0.02))
            epsilon = tube if isinstance(self.epsilon, str) else self.epsilon / std
            bound = samples.weight[rows] * (1.0 if isinstance(self.C, str) else self.C / std)
            active |= DUAL_SOLVERS[self.dual_solver](kernel, y, bound, epsilon) != 0
        if not active.any() and not isinstance(self.epsilon, str):
            message = f"epsilon={self.epsilon} covers all the data: no support vector, so no rule."
            warnings.warn(message, UserWarning, stacklevel=5)
        return rows[active]

    def _proposer(self, samples: Samples, linear: Linear, feedback: Ints) -> Propose:
        design = self._design(samples, linear)
        support = self._support_vectors(samples, linear, design)
        if not isinstance(self.max_rules, str):  # the user's limit stands in for the default one
            design = design._replace(max_rules=self.max_rules or len(support))

        def propose(draw: Draw, rng: np.random.RandomState) -> Candidate:
            limit = (
                design.max_rules
                if self.max_rules is None
                else draw.n_units * (1 if design.sloped else 4)
            )
            own = design._replace(max_rules=min(limit, design.max_rules))
            net, prior, kept = rulebase.random_rules(
                linear, samples.X[support], feedback, own, draw, rng
            )
            n_free = len(net.theta) if design.spacing is None else net.n_proportional
            alpha = draw.alpha if design.alpha is None else design.alpha
            return Candidate(net, prior, n_free, alpha, support[kept])

        return propose

    def _adopt(self, candidate: Candidate, samples: Samples, linear: Linear, noisy: bool) -> None:
        samples, shape = self._find_time(samples, linear, chained=True)
        if shape.order is None and not noisy:
            shape = shape._replace(order=0)
        frozen = samples.excerpt(10 * _TUNING_ROWS).objective(candidate.net, candidate.prior, 0)
        objective = add_noise(frozen, frozen.at(frozen.start), shape)
        noise = (
            minimize(objective, self.max_iter, self.tol).noise if objective.noise.order else None
        )
        self.support_, self.centers_ = samples.rows[candidate.note], candidate.net.centers()
        self.n_iter_, self._shares_ = len(candidate.losses), candidate.net.mean_shares(samples.X)
        self._keep(candidate.net, linear, noise)
