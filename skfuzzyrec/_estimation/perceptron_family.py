"""How the perceptron is trained: passes of the second paper's rule, and starts for a search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._model.networks.perceptron import Perceptron
from .._model.noise import silence
from .._records.fill import moments
from .._records.lags import Feedback
from .adam import MOST_EPOCHS, Schedule, count_epochs, descend
from .family import Describe, Fit
from .likeness import Likeness
from .linear import Linear, fit_linear, unit_frame
from .matrices import MANY_WEIGHTS
from .objective import Prior
from .one_step import online
from .one_step.epochs import Curves, Passes, fit_with_noise, polish, run_epochs
from .one_step.noise_order import NoiseShape
from .one_step.samples import Progress, Samples
from .solver import check_size
from .starts import Propose, Shape, Start, count_weights, sharpen, start_perceptron, weight_groups
from .tables.large import given_perceptron, large_perceptron

_WIDTH = 16  # neurons by default: two vectors' worth, and enough for a smooth plant
_PASSES_BEFORE_NEWTON = 10  # enough to spread the neurons over the data
_MAX_WEIGHTS = 10**8  # 800 MB for each copy
_SEARCH_WEIGHTS = 320  # in the widest candidate of a search, which trains dozens
_START_ROWS = 2000  # of the one pass that starts a candidate
_FEWEST_NEURONS = 2  # one cannot make a bump
_QUIET = 0.1  # scales a new network's effect on hidden states, where errors add up
_SCATTER = 2.0  # and this its biases, so that its neurons bend in different places
_USED_RANGE = 0.8  # of a nonlinear output's range; nearer its ends it is too flat to learn


@dataclass(frozen=True)
class PerceptronFamily:
    """The parameters of `AdaptiveSlopeMLPRegressor`, with None for each "auto"."""

    hidden: Any = None
    amplitude: float = 1.0
    algorithm: str = "bpas"
    rate: float = 0.01
    slope_rate: float = 0.01
    squashed: bool = False
    skip: bool = True
    standardize: bool = True
    newton: bool | None = None
    alpha: float | None = None
    passes: Passes = Passes(MOST_EPOCHS, 1e-4, shuffle=True)
    held_out: float = 0.0  # the fraction of the rows, for early stopping
    random_state: Any = None
    noise_shape: NoiseShape = NoiseShape(0, 1, 2)
    has_noise_network: bool = False
    kind = Perceptron

    @property
    def is_sized(self) -> bool:
        """Whether the user has fixed the network's size."""
        return self.hidden is not None

    @property
    def stateless(self) -> str | None:
        """The setting that rules out hidden states, if one does."""
        settings = {
            "skip=False": not self.skip,
            "nonlinear_output=True": self.squashed,
            "standardize=False": not self.standardize,
        }
        return next((name for name, is_set in settings.items() if is_set), None)

    @property
    def is_shaped(self) -> bool:
        """Whether any setting says what the network is, or how it is trained."""
        given = self.is_sized, self.stateless, self.newton is not None, self.alpha is not None
        is_usual = (self.amplitude, self.algorithm, self.held_out) == (1, "bpas", 0)
        return any(given) or not is_usual or self.passes.most < MOST_EPOCHS

    @property
    def searched(self) -> PerceptronFamily:
        """Itself."""
        return self

    def shuffler(self) -> np.random.RandomState:
        """Return the user's random state."""
        return check_random_state(self.random_state)

    def enlarged(
        self, samples: Samples, linear: Linear, rng: np.random.RandomState
    ) -> tuple[Schedule, Describe]:
        """Return a large untrained perceptron."""
        schedule = large_perceptron(linear, samples.X, rng)
        learner = online.start_learner(schedule.net, self.algorithm, self.rate, self.slope_rate)
        return schedule, partial(_attributes, schedule.net, learner)

    def adopted(self, trained: Start, samples: Samples, likeness: Callable[[], Likeness]) -> Start:
        """Return the perceptron as it is."""
        return trained

    def check_size(self, n_features: int, n_outputs: int) -> None:
        """Refuse nothing, since Adam takes any size."""

    def changed(self, **settings: Any) -> PerceptronFamily:
        """Return the family with other settings."""
        return replace(self, **settings)

    def fit_one_step(self, samples: Samples, progress: Progress, chained: bool) -> Fit:
        """Make passes of the per-sample rule, then take Newton steps or else Adam's."""
        rng = check_random_state(self.random_state)
        training, held_out = self._hold_out(samples)
        linear = self._coordinates(training)
        net, prior, learner = self.start(linear, rng)
        newton, passes = self._uses_newton(net), self.passes
        if self.newton is not False:
            passes = passes._replace(most=min(passes.most, _PASSES_BEFORE_NEWTON))

        net, learner, curves = run_epochs(net, learner, training, held_out, passes, rng, progress)
        n_passes = len(curves.losses)
        if newton:
            net = polish(net, prior, training, held_out, self.alpha, curves, progress)
        elif self.newton is None:
            net = self._descend(net, training, curves, rng, progress)
        noise = silence(len(linear.y_std))
        if newton and chained and self.noise_shape.order != 0 and not linear.exact:
            net, noise = fit_with_noise(net, prior, training, self.alpha, self.noise_shape)
        attributes = {
            "_learner_": learner,
            "loss_curve_": curves.losses,
            "validation_scores_": curves.scores or None,
            "slope_curve_": np.array(curves.slopes),
            "n_iter_": n_passes,
        }
        return Fit(net, noise, linear.moments, attributes)

    def fit_nothing(self, n_features: int, n_outputs: int) -> Fit:
        """Return the network that `partial_fit` starts from."""
        if self.standardize and self.squashed:
            raise ValueError(
                "A nonlinear output needs the targets' range, which is unknown before they arrive. "
                "Call fit first, or scale the data yourself and pass standardize=False."
            )
        blank = unit_frame(moments(np.zeros((1, n_features))), n_outputs)
        net, _, learner = self.start(blank, check_random_state(self.random_state))
        if self.standardize:
            net.frame.y_scale[:] = 0  # nothing is known yet
            learner = learner._replace(running=np.zeros(1 + n_features + n_outputs))
        return Fit(net, silence(n_outputs), blank.moments, _attributes(net, learner, []))

    def proposer(self, samples: Samples, linear: Linear, feedback: Feedback) -> Propose:
        """Return a way to start perceptrons for a longer horizon, which takes Newton steps."""
        if self.newton is False:
            raise ValueError(
                "newton=False trains one step ahead only, and such a model may run free badly. "
                'Pass horizon=1 to NARXRegressor, or leave newton on "auto".'
            )
        has_states, excerpt = len(linear.y_std) > samples.Y.shape[1], samples.excerpt(_START_ROWS)
        linear = linear if has_states else self._coordinates(samples)
        widest = max(
            _FEWEST_NEURONS, _SEARCH_WEIGHTS // (len(linear.power) + 1 + len(linear.y_std))
        )

        def propose(shape: Shape, rng: np.random.RandomState) -> Start:
            net, prior, learner = self.start(
                linear, rng, min(shape.n_units, widest), shape.whitening
            )
            check_size(len(net.theta), "Use fewer neurons, or horizon=1.")
            sharpen(net, prior, shape.sharpness)
            if has_states:  # they have no targets, and must start on the linear model's course
                net.blocks().weights[:] *= _QUIET
                net.blocks().hidden[0][0] *= _SCATTER
            else:
                order = rng.permutation(len(excerpt.X))
                online.train_rows(net, learner, excerpt.X, excerpt.Y, excerpt.weight, order)
            if self.alpha is not None:
                return Start(net, prior, len(net.theta), self.alpha, learner)
            return Start(net, prior, len(net.theta), shape.alpha, learner, weight_groups(net))

        return propose

    def linear_as_own(self, net: Perceptron, samples: Samples, rng: np.random.RandomState) -> Start:
        """Return a linear network as a perceptron with a skip path and weightless neurons."""
        ones, theta = np.ones(net.n_linear), net.blocks().linear
        linear = Linear(net.frame, theta, ones, ones, net.frame.y_scale, moments(samples.X))
        own, prior, learner = replace(self, skip=True, squashed=False).start(
            linear, rng, _FEWEST_NEURONS
        )
        own.blocks().weights[:] = 0
        return Start(own, prior, 0, 0.0, learner)

    def describe(self, trained: Start, losses: list[float], samples: Samples) -> dict[str, Any]:
        """Return the fitted attributes of a perceptron that came from `proposer`."""
        return _attributes(trained.net, trained.note, list(losses))

    def start(
        self,
        linear: Linear,
        rng: np.random.RandomState,
        width: int = _WIDTH,
        whitening: float = 0.0,
    ) -> tuple[Perceptron, Prior, online.Learner]:
        """Return an untrained network; `width` counts only if the user gave no sizes."""
        hidden = np.atleast_1d(width if self.hidden is None else self.hidden)
        if hidden.ndim > 1 or not len(hidden) or hidden.dtype.kind not in "iu" or hidden.min() < 1:
            raise ValueError(
                f"hidden_layer_sizes must hold positive integers; got {self.hidden!r}."
            )
        size = count_weights([len(linear.power), *hidden, len(linear.y_std)], 0)
        if size > _MAX_WEIGHTS:
            raise ValueError(
                f"hidden_layer_sizes={self.hidden!r} gives {size} weights: too many to hold."
            )
        shape = self.amplitude, self.skip, self.squashed
        net, prior = start_perceptron(linear, hidden.tolist(), rng, *shape, whitening)
        return net, prior, online.start_learner(net, self.algorithm, self.rate, self.slope_rate)

    def _descend(
        self,
        net: Perceptron,
        samples: Samples,
        curves: Curves,
        rng: np.random.RandomState,
        progress: Progress,
    ) -> Perceptron:
        """Finish a network that is too large for Newton's method by Adam."""
        schedule = given_perceptron(net, len(samples.X))
        n_epochs = min(count_epochs(len(samples.X)), self.passes.most - len(curves.losses))
        epochs = [np.arange(len(samples.X))] * n_epochs
        for step in progress(descend(schedule, samples, epochs, rng), "adam", len(epochs)):
            if curves.record(step.net, step.loss):
                net = net._replace(theta=schedule.net.theta.copy())
        return net

    def _hold_out(self, samples: Samples) -> tuple[Samples, Samples | None]:
        if not self.held_out:
            return samples, None
        rows = np.arange(len(samples.X))
        cut = len(rows) - max(round(self.held_out * len(rows)), 1)
        if cut < 1:
            raise ValueError(
                f"Early stopping leaves none of the {len(rows)} sample(s) to train on."
            )
        return samples.take(rows[:cut]), samples.take(rows[cut:])

    def _coordinates(self, samples: Samples) -> Linear:
        """Return the network's frame, with the start of its linear path."""
        if not self.standardize:
            return unit_frame(moments(samples.X, samples.weight), samples.Y.shape[1])
        linear = fit_linear(samples.X, samples.Y, samples.weight)
        if self.squashed:
            low, span = samples.Y.min(axis=0), np.ptp(samples.Y, axis=0)
            scale = np.where(span > 0, span, 1) / (2 * _USED_RANGE * self.amplitude)
            return linear.rescaled(low + span / 2 - (1 - self.amplitude) * scale, scale)
        return linear if self.skip else linear.rescaled(linear.frame.y_center, linear.y_std)

    def _uses_newton(self, net: Perceptron) -> bool:
        if self.newton:
            check_size(len(net.theta), "Use fewer neurons, or newton=False.")
        return len(net.theta) <= MANY_WEIGHTS if self.newton is None else self.newton


def _attributes(net: Perceptron, learner: online.Learner, losses: list[float]) -> dict[str, Any]:
    return {
        "_learner_": learner,
        "loss_curve_": losses,
        "validation_scores_": None,
        "slope_curve_": net.slopes[None, : net.n_slopes].copy(),
        "n_iter_": len(losses),
    }
