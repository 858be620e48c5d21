"""How the perceptron is trained: passes of the second paper's rule, and starts for a search."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._jit import Floats
from .._model.networks.perceptron import Perceptron
from .._model.noise import silence
from .._records.fill import moments
from .._records.lags import Feedback
from .family import Fit
from .linear import Linear, fit_linear, unit_frame
from .objective import Prior
from .one_step import online
from .one_step.epochs import Passes, polish, run_epochs
from .one_step.noise_order import NoiseShape
from .one_step.samples import Progress, Samples
from .search.candidates import Candidate, Draw, Propose
from .solver import check_size
from .starts import count_weights, soften, start_perceptron

_WIDTH = 16  # neurons by default: two vectors' worth, and enough for a smooth plant
_NEWTON_WEIGHTS = 1200  # beyond this a Newton step costs more than many passes
_PASSES_BEFORE_NEWTON = 10  # enough to spread the neurons over the data
_MAX_WEIGHTS = 10**8  # 800 MB for each copy
_SEARCH_WEIGHTS = 600  # in the widest candidate of a search, which trains dozens
_START_ROWS = 2000  # of the one pass that starts a candidate
_USED_RANGE = 0.8  # of a nonlinear output's range; nearer its ends it is too flat to learn


@dataclass(frozen=True)
class PerceptronFamily:
    """The parameters of `AdaptiveSlopeMLPRegressor`, with None for each "auto"."""

    hidden: Any
    amplitude: float
    algorithm: str
    rate: float
    slope_rate: float
    squashed: bool
    skip: bool
    standardize: bool
    newton: bool | None
    alpha: float | None
    passes: Passes
    held_out: float  # the fraction of the rows, for early stopping
    random_state: Any
    noise_shape: NoiseShape = NoiseShape(0, 1, 2)

    def with_alpha(self, alpha: float) -> "PerceptronFamily":
        """Return the family with this penalty fixed."""
        return replace(self, alpha=alpha)

    def fit_one_step(self, samples: Samples, progress: Progress, chained: bool) -> Fit:
        """Make passes of the per-sample rule, then take Newton steps if the size allows."""
        rng = check_random_state(self.random_state)
        training, held_out = self._hold_out(samples)
        linear = self._coordinates(training)
        net, prior, learner = self.start(linear, rng)
        newton, passes = self._uses_newton(net), self.passes
        if newton:
            passes = passes._replace(most=min(passes.most, _PASSES_BEFORE_NEWTON))

        net, learner, curves = run_epochs(net, learner, training, held_out, passes, rng, progress)
        n_passes = len(curves.losses)
        if newton:
            net = polish(net, prior, training, held_out, self.alpha, curves, progress)
        attributes = {
            "_learner_": learner,
            "loss_curve_": curves.losses,
            "validation_scores_": curves.scores or None,
            "slope_curve_": np.array(curves.slopes),
            "n_iter_": n_passes,
        }
        return Fit(net, silence(len(linear.y_std)), linear.moments, attributes)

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
        linear, excerpt = self._coordinates(samples), samples.excerpt(_START_ROWS)
        widest = max(2, _SEARCH_WEIGHTS // (len(linear.power) + 1 + len(linear.y_std)))

        def propose(draw: Draw, rng: np.random.RandomState) -> Candidate:
            net, prior, learner = self.start(linear, rng, min(draw.n_units, widest), draw.whitening)
            check_size(len(net.theta), "Use fewer neurons, or horizon=1.")
            if draw.gentle:
                soften(net, prior)
            order = rng.permutation(len(excerpt.X))
            online.train_rows(net, learner, excerpt.X, excerpt.Y, excerpt.weight, order)
            alpha = draw.alpha if self.alpha is None else self.alpha
            return Candidate(net, prior, len(net.theta), alpha, learner)

        return propose

    def describe(self, candidate: Candidate, samples: Samples) -> dict[str, Any]:
        """Return the fitted attributes of a perceptron that came from `proposer`."""
        return _attributes(candidate.net, candidate.note, list(candidate.losses))

    def start(
        self,
        linear: Linear,
        rng: np.random.RandomState,
        width: int = _WIDTH,
        whitening: float | Floats = 0.0,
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
        return len(net.theta) <= _NEWTON_WEIGHTS if self.newton is None else self.newton


def _attributes(net: Perceptron, learner: online.Learner, losses: list[float]) -> dict[str, Any]:
    return {
        "_learner_": learner,
        "loss_curve_": losses,
        "validation_scores_": None,
        "slope_curve_": net.slopes[None, : net.n_slopes].copy(),
        "n_iter_": len(losses),
    }
