"""The support vector recurrent neuro-fuzzy network."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._base import NetworkRegressor
from ._estimation.one_step.noise_order import NoiseShape
from ._estimation.one_step.samples import chained_segments
from ._estimation.one_step.support import DUAL_SOLVERS
from ._estimation.rule_family import RuleFamily
from ._jit import Floats
from ._model.networks.protocol import Change
from ._model.predictor import Predictor, Wiring
from ._model.recursion import run
from ._records.fill import incomplete_rows
from ._records.links import Links
from ._records.overwriting import Errors, count_unvaried, overwritten
from ._records.tables import read_target
from ._sklearn import AUTO, NON_NEGATIVE, POSITIVE, count_from, given, one_of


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
        Keep at most this many support vectors, the most distinct. None keeps them all. "auto"
        keeps up to 20, but a plain table gets up to 160 rules if those do better.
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
        The rules' centres: those rows, unless training has moved them.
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

    _links_: Links
    # Only a plain fit with a noise model has these: a network for rows on their own, and
    # the features that matter.
    _alone_net_: Any = None
    _influential_: Any = None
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

        A row that follows no other gets the prediction of ``noise_order=0``. So do rows whose
        errors show that a column has been overwritten, as by scikit-learn's inspection tools.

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
        if not self.noise_order_:
            return self._held(filled, self._net_.values(filled))
        alone, influential = (self._alone_net_ or self._net_).values, self._influential_
        if y is not None:
            measured = read_target(y, table, len(self._noise_.reach))[0].copy()
        elif len(links.targets):
            measured = links.next_targets(X)
        else:
            return self._held(filled, alone(filled))
        follows = links.follows(X, None if y is None else measured, influential)
        estimated = slice(0) if complete else incomplete_rows(X)
        measured[estimated] = np.nan
        segments, n_outputs = chained_segments(filled, follows, measured), measured.shape[1]
        predictor = Predictor.of(self._net_, Wiring.of(n_outputs), n_outputs, self._noise_)
        predicted = run(predictor, segments, predictor.blank_states(segments.n_segments))
        trusted = links.proven(X, follows)
        if influential is not None:
            errors = Errors(measured - predicted, lambda rows: measured[rows] - alone(filled[rows]))
            n = count_unvaried(X, influential)
            trusted[overwritten(n, follows, errors, self._noise_.reach)] = False
            trusted[:n] &= links.follows(X[:n])  # a constant that breaks a link was put there
            trusted[estimated] = True  # so that a run's warm-up is predicted as in a stream
        lone = np.flatnonzero(~trusted)
        predicted[lone] = alone(filled[lone])
        return self._held(filled, predicted)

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

    def _change_networks(self, changes: list[Change]) -> None:
        before = self._net_
        super()._change_networks(changes)
        if self._net_ is not before:
            self._alone_net_ = self._influential_ = None  # they are of the plant as it was
            self.centers_ = self._net_.centers()

    def _family(self) -> RuleFamily:
        order = None if isinstance(self.noise_order, str) else int(self.noise_order)
        return RuleFamily(
            knot_spacing=given(self.knot_spacing),
            epsilon=given(self.epsilon),
            C=given(self.C),
            max_rules=given(self.max_rules),
            thinned=self.max_rules is not None,
            sloped=self.consequent == "linear",
            alpha=given(self.alpha),
            noise_shape=NoiseShape(order, int(self.noise_degree), int(self.noise_knots)),
            selection=self.selection,
            selection_size=self.selection_size,
            dual_solver=self.dual_solver,
            exact=self.solver == "newton",
            max_iter=self.max_iter,
            tol=self.tol,
        )
