"""The multilayer perceptron with adaptive activation slopes."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._base import NetworkRegressor
from ._estimation.one_step import online
from ._estimation.one_step.epochs import Passes
from ._estimation.perceptron_family import PerceptronFamily
from ._jit import Floats
from ._records.fill import complete_rows
from ._records.tables import read_target, read_weights
from ._sklearn import AUTO, FRACTION, NON_NEGATIVE, POSITIVE, count_from, fitting, given, one_of

_AMPLITUDES = {"tanh": 1.0, "logistic": 0.5}


class AdaptiveSlopeMLPRegressor(NetworkRegressor):
    """A perceptron whose neurons learn their own slopes, sample by sample.

    `fit` runs the per-sample rule over the data and then, by default, finishes with damped
    Newton steps. `partial_fit` makes it an online adaptive filter.

    Parameters
    ----------
    hidden_layer_sizes : "auto", int or sequence of int, default="auto"
        The neurons in each hidden layer. "auto" is one layer of 16. A plain table gets layers
        of 72 and 32 if those do better, and a search in `NARXRegressor` chooses the width.
    activation : {"tanh", "logistic"}, default="tanh"
        The neurons' nonlinearity.
    algorithm : {"bpas", "fadbd", "dbd", "bp"}, default="bpas"
        What adapts beside the weights: the slopes, both slopes and learning rates, the
        learning rates (delta-bar-delta), or nothing.
    learning_rate_init : float, default=0.01
        The weights' learning rate, eta.
    slope_rate : float, default=0.01
        The slopes' learning rate.
    nonlinear_output : bool, default=False
        Whether the output neurons are nonlinear too, as in the paper.
    skip : bool, default=True
        Whether a linear path leads from the inputs straight to the outputs.
    standardize : bool, default=True
        Whether the network works on scaled inputs and outputs. If `partial_fit` starts the
        model, the scaling follows the samples seen so far.
    newton : "auto" or bool, default="auto"
        Whether `fit` finishes with Newton steps. "auto" does up to 1,200 weights, and beyond
        that finishes with Adam.
    alpha : "auto" or float, default="auto"
        The weight decay in those steps. "auto" takes the most probable value.
    max_iter : int, default=200
        The most passes over the data; at most 10 unless `newton` is False.
    tol : float, default=1e-4
        Stop after 10 passes that lower the error by less than this fraction.
    early_stopping : bool, default=False
        Whether to hold out the end of the data and keep the weights that do best on it.
    validation_fraction : float, default=0.1
        The fraction held out.
    shuffle : bool, default=True
        Whether each pass of `fit` takes the rows in a new order.
    random_state : int, RandomState or None, default=None
        Seeds the first weights and the shuffling.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, for features and a linear output in the user's
        units. A neuron gives ``activation(slope * (inputs @ coef + intercept))``.
    slopes_ : list of ndarray
        Each nonlinear layer's slopes.
    skip_coef_ : ndarray of shape (n_features, n_outputs)
        The linear path, which adds to the output layer's input.
    loss_curve_ : list of float
        Half the mean square error, after each pass and then each Newton step. After training
        for a horizon it has the steps of the first network, each on its own criterion.
    slope_curve_ : ndarray of shape (n_passes, n_slopes)
        All the slopes after each pass of `fit`.
    validation_scores_ : list of float or None
        With `early_stopping`, R2 on the held-out rows beside each loss.
    errors_ : ndarray
        Each row's a-priori error in the last call of `partial_fit`.
    n_iter_ : int
        The number of passes, or of those steps.
    n_incomplete_ : int
        The number of training rows left out because they held a NaN.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skfuzzyrec import AdaptiveSlopeMLPRegressor
    >>> X, y = make_friedman1(600, random_state=0)
    >>> model = AdaptiveSlopeMLPRegressor(random_state=0).fit(X[:500], y[:500])
    >>> model.score(X[500:], y[500:]) > 0.99
    True
    """

    _learner_: online.Learner
    loss_curve_: list[float]
    n_iter_: int
    _parameter_constraints = {
        "hidden_layer_sizes": [AUTO, count_from(1), "array-like"],
        "activation": [one_of(*_AMPLITUDES)],
        "algorithm": [one_of("bpas", "fadbd", "dbd", "bp")],
        "learning_rate_init": [POSITIVE],
        "slope_rate": [NON_NEGATIVE],
        "nonlinear_output": ["boolean"],
        "skip": ["boolean"],
        "standardize": ["boolean"],
        "newton": [AUTO, "boolean"],
        "alpha": [AUTO, NON_NEGATIVE],
        "max_iter": [count_from(1)],
        "tol": [NON_NEGATIVE],
        "early_stopping": ["boolean"],
        "validation_fraction": [FRACTION],
        "shuffle": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        activation: str = "tanh",
        *,
        algorithm: str = "bpas",
        learning_rate_init: float = 0.01,
        slope_rate: float = 0.01,
        nonlinear_output: bool = False,
        skip: bool = True,
        standardize: bool = True,
        newton: bool | str = "auto",
        alpha: float | str = "auto",
        max_iter: int = 200,
        tol: float = 1e-4,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        shuffle: bool = True,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.algorithm = algorithm
        self.learning_rate_init = learning_rate_init
        self.slope_rate = slope_rate
        self.nonlinear_output = nonlinear_output
        self.skip = skip
        self.standardize = standardize
        self.newton = newton
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.shuffle = shuffle
        self.random_state = random_state

    def predict(self, X: ArrayLike) -> Floats:
        """Predict each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features. A NaN is replaced by its conditional mean given the rest of its row.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        X, complete = self._read(X)[1:]
        X = X if complete else self._moments_.fill(X)
        return self._held(X, self._net_.values(X))

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from each row once, in order, and put the a-priori errors in `errors_`.

        The weights do not depend on how the rows are split between calls.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features. A row that holds a NaN is skipped, and its error is NaN.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A factor on each row's step.

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            return self._start_online(X, y, sample_weight)
        table, X, _ = self._read(X)
        Y = read_target(y, table, len(self._noise_.reach))[0]
        weight = read_weights(sample_weight, table)
        rows = np.flatnonzero(complete_rows(X, Y) & (weight > 0))
        net, learner = online.copied(self._net_, self._learner_)
        errors = online.train_rows(net, learner, X, Y, weight, rows)
        self._net_, self._learner_, self.errors_ = net, learner, self._shaped(errors)
        self._envelope_ = None  # of the targets as they were
        if len(learner.running):
            self._moments_ = online.running_moments(net, learner)
        if len(rows):
            self.loss_curve_.append(0.5 * float(np.mean(errors[rows] ** 2)))
        self.n_iter_ += 1
        self.n_incomplete_ += len(X) - len(rows)
        return self

    def with_slopes(self, slopes: Any) -> Self:
        """Return the isomorphic network that has other slopes.

        By equation (5), it predicts the same and goes on learning the same in `partial_fit`:
        each neuron's weights are divided by the change in its slope, and their learning
        rates by its square.

        Parameters
        ----------
        slopes : float or list of array-like
            One positive slope for all, or arrays shaped like `slopes_`.

        Returns
        -------
        AdaptiveSlopeMLPRegressor
            A fitted copy.
        """
        n = sum(map(len, self.slopes_))
        values = np.hstack([*slopes] if np.iterable(slopes) else [slopes])
        if len(values) not in (1, n) or not np.all((values > 0) & (values < np.inf)):
            raise ValueError(f"slopes must be one positive number, or {n} of them; got {slopes!r}.")
        twin, wanted = copy.deepcopy(self), np.ones(len(self._net_.slopes))
        wanted[:n] = values
        twin._net_, twin._learner_ = online.with_slopes(self._net_, self._learner_, wanted)
        return twin

    def to_referent(self) -> Self:
        """Return the isomorphic network whose slopes are all one.

        ``referent.with_slopes(self.slopes_)`` converts it back.

        Returns
        -------
        AdaptiveSlopeMLPRegressor
            A fitted copy.
        """
        return self.with_slopes(1.0)

    @property
    def coefs_(self) -> list[Floats]:
        """Each layer's weights."""
        return [layer[1:] for layer in self._net_.layers()[1:]]

    @property
    def intercepts_(self) -> list[Floats]:
        """Each layer's biases."""
        return [layer[0] for layer in self._net_.layers()[1:]]

    @property
    def skip_coef_(self) -> Floats:
        """The linear path's weights."""
        return self._net_.layers()[0]

    @property
    def slopes_(self) -> list[Floats]:
        """Each nonlinear layer's slopes."""
        layers = np.split(self._net_.slopes.copy(), np.cumsum(self._net_.sizes[1:-1]))
        return layers if self._net_.squashed else layers[:-1]

    def _family(self) -> PerceptronFamily:
        return PerceptronFamily(
            hidden=given(self.hidden_layer_sizes),
            amplitude=_AMPLITUDES[self.activation],
            algorithm=self.algorithm,
            rate=self.learning_rate_init,
            slope_rate=self.slope_rate,
            squashed=bool(self.nonlinear_output),
            skip=bool(self.skip),
            standardize=bool(self.standardize),
            newton=None if isinstance(self.newton, str) else bool(self.newton),
            alpha=given(self.alpha),
            passes=Passes(self.max_iter, self.tol, self.shuffle),
            held_out=self.validation_fraction if self.early_stopping else 0.0,
            random_state=self.random_state,
        )

    @fitting
    def _start_online(self, X: Any, y: Any, sample_weight: Any) -> Self:
        table = self._read(X, reset=True)[0]
        Y, self._y_labels_, self._flat_ = read_target(y, table)
        self.n_incomplete_ = 0
        self._keep(self._family().fit_nothing(table.n_columns, Y.shape[1]))
        return self.partial_fit(X, y, sample_weight)
