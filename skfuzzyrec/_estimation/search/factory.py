"""Making untrained candidates: from least squares, from a guess at the states, or from a parent."""

from functools import cache

import numpy as np

from ..._jit import Floats
from ..._model.noise import blank_noise
from ..._model.predictor import Disturbance, Predictor, Wiring
from ..family import Family
from ..linear import Linear, fit_linear
from ..one_step.samples import Samples
from ..one_step.support import covering_rows
from ..solver import minimize
from ..starts import Propose, Start, linear_start
from ..structure.selection import DeadTimes
from .candidates import FIRST_DAMPING, Candidate, Recipe, finite
from .data import EstimationData
from .offer import Offer
from .realization import first_guesses, inherited_states, random_states
from .recipes import RANDOM
from .state_space import linearization

_NOISE_ORDER, _NOISE_REACH = 2, 6.0  # of a one-step model: linear over this many deviations
_RECURRENT = 0.4  # scales the weights that bend the hidden states, whose errors add up over a run
# A child first imitates its parent's steps: on so many rows, in so many Newton steps, and to
# this share of the linear model's error.
_IMITATED_ROWS, _IMITATION_STEPS, _PRECISION = 300, 12, 0.02


class Factory:
    """Makes the candidates of one set of dead times, which all have the same rows."""

    def __init__(
        self, family: Family, offer: Offer, dead_times: DeadTimes, data: EstimationData
    ) -> None:
        self.family, self.offer, self.dead_times, self.data = family, offer, dead_times, data
        self._narx, self._guesses = cache(self._narx_start), cache(self._first_guesses)

    def data_of(self, recipe: Recipe) -> EstimationData:
        """Return the rows with the lags that a recipe reads."""
        return self.data.with_lags(self.offer.lags(self.dead_times, recipe))

    def new(
        self, recipe: Recipe, rng: np.random.RandomState, parent: Candidate | None = None
    ) -> Candidate:
        """Return an untrained candidate. One with hidden states can take after a parent's."""
        if not recipe.n_states:
            return self._narx_candidate(recipe, rng)
        data = self.data_of(recipe)
        if parent is None or not parent.initial:
            guess = data.Y[:, :0] if recipe.variant == RANDOM else self._guesses()[recipe.variant]
            return self._through(recipe, data, guess, self._stepped(data).Y, rng, imitates=False)
        # A model that reads past outputs is started on the measured ones.
        outputs = finite(parent.course(data)[0]) if data.is_input.all() else self._stepped(data).Y
        states = inherited_states(parent, data)
        return self._through(recipe, data, states, outputs, rng, imitates=bool(parent.recipe.shape))

    def _stepped(self, data: EstimationData) -> EstimationData:
        """Return data with any integrators' increments in place of their levels."""
        table, Y = self.offer.task.increments(data.lags).rows(data.table, data.Y)
        return data._replace(table=table, Y=Y)

    def _first_guesses(self) -> list[Floats]:
        return first_guesses(self._stepped(self.data_of(Recipe(1))))

    def _narx_start(self, variant: int, taps: int) -> tuple[EstimationData, Linear, Propose]:
        data = self.data_of(Recipe(0, variant=variant, taps=taps))
        steps, rows = self._stepped(data), data.is_sparse | data.complete
        weight = rows * np.maximum(data.weight.mean(axis=1), data.is_sparse)
        samples = Samples.of(steps.table, steps.Y, weight)
        samples = samples._replace(rows=data.rows[samples.rows])
        linear = fit_linear(samples.X, samples.Y, samples.weight)
        return data, linear, self.family.proposer(samples, linear, data.lags.feedback(data.outputs))

    def _narx_candidate(self, recipe: Recipe, rng: np.random.RandomState) -> Candidate:
        data, linear, propose = self._narx(recipe.variant, recipe.taps)
        kind, n_outputs = self.family.kind, len(data.outputs)
        start = propose(recipe.shape, rng) if recipe.shape else linear_start(linear, kind)
        candidate = self._wired(recipe, data, start, range(0))
        if not (recipe.one_step and recipe.colour):
            return candidate
        # The noise model is a moving average about a level that follows the errors half way.
        noise = blank_noise(_NOISE_ORDER, 1, 2, _NOISE_REACH * linear.frame.y_scale)
        level = Disturbance(np.ones(1, np.int64), np.ones((n_outputs, 1)), np.full(n_outputs, -0.5))
        predictor = candidate.predictor._replace(noise=noise, disturbance=level)
        return candidate._replace(predictor=predictor)

    def _through(
        self,
        recipe: Recipe,
        data: EstimationData,
        states: Floats,
        outputs: Floats,
        rng: np.random.RandomState,
        imitates: bool,
    ) -> Candidate:
        """Return a candidate whose steps go through the first of these states, and the outputs."""
        steps, feedback = self._stepped(data), data.lags.feedback(data.outputs)
        states = states[:, : recipe.n_states]
        extra = random_states(steps, states, recipe.n_states - states.shape[1], rng)
        guess = linearization(steps, feedback, np.hstack([states, extra]), outputs, data.Y)
        start = linear_start(guess.linear, self.family.kind)._replace(alpha=1.0)
        if recipe.shape:
            start = self.family.proposer(guess.samples, guess.linear, feedback)(recipe.shape, rng)
            start.net.blocks(start.prior.spread).weights[len(data.outputs) :] *= _RECURRENT
        # The linear model is the mean of its weights' prior, whatever the penalty on the others.
        start.net.blocks(start.prior.shrunk).linear[:] = 1 / (start.alpha or 1)
        n_steps = _IMITATION_STEPS * (imitates and bool(recipe.shape))
        start = _imitating(start, guess.steps) if n_steps else start
        hidden = range(len(data.lags.lag), guess.samples.X.shape[1])
        candidate = self._wired(recipe, data, start, hidden)._replace(initial=guess.initial)
        return candidate._replace(work=n_steps * candidate.step_cost(2 * _IMITATED_ROWS))

    def _wired(
        self, recipe: Recipe, data: EstimationData, start: Start, hidden: range
    ) -> Candidate:
        task, n_outputs = self.offer.task, len(data.outputs)
        start = task.increments(data.lags).start(start, data.table)
        wiring = Wiring.of(n_outputs, data.lags.feedback(data.outputs), hidden, not hidden)
        predictor = Predictor.of(start.net, wiring, n_outputs)._replace(limits=task.physics.limits)
        return Candidate(recipe, data, predictor, start)


def _imitating(start: Start, steps: Samples) -> Start:
    """Return a network that is fitted to some steps from state to state, each by itself."""
    some = steps.take(covering_rows(steps.X, _IMITATED_ROWS))
    floor = (_PRECISION * start.net.frame.y_scale) ** 2
    objective = some.objective(start.net, start.prior, start.n_free, alpha=start.alpha, floor=floor)
    objective.first_damping = FIRST_DAMPING * len(some.X)
    return start._replace(net=minimize(objective, _IMITATION_STEPS).net)
