"""Training one candidate: a NARX model by multiple shooting, or a state-space model whole."""

from typing import NamedTuple

import numpy as np

from ..._jit import Bools, Ints
from ..._model.noise import blank_noise
from ..._model.predictor import Disturbance, Predictor, Wiring
from ..._records.lags import Feedback, Lags
from ..family import Family
from ..increments import Increments
from ..linear import Linear, fit_linear
from ..one_step.samples import Samples
from ..solver import TOLERANCE, LevenbergMarquardt, minimize
from ..starts import Propose, linear_start
from ..task import Task
from .candidates import Candidate, Recipe
from .data import Criterion, EstimationData
from .state_space import Linearization, first_guesses, linearization
from .validation import Validation

_FEWEST_WINDOWS = 8  # a stage of multiple shooting keeps this many, however long they are
_RUNAWAY = 1e6  # in deviations: a first guess whose states go this far is unstable
_WINDOWS = (1, 8, 40, 200, 1000)  # each about five times the last: near enough to converge
_SHOOTING_STEPS, _SHOOTING_VALUES = 10, 4000  # on each of those: they only have to come near
_VALUES_PER_WEIGHT = 5  # but with fewer they learn the noise
_BASELINE_STEPS = 12  # a linear model needs few
_NOISE_WINDOW = 40  # over shorter windows noise hides the nonlinearity, so the penalty eases
_LINEAR_STEPS = 4  # on a first guess's linear model; more fit it to the record's drifts
_LINEAR_ALPHA = 1.0  # holds that model near its guess
_FEWEST_STEPS, _STEPS = 6, 60  # on the last criterion
_PATIENCE = 10  # steps without a better held-out error, after which a candidate is overfitting
_PROMISE = 0.6  # the training error's share in judging whether to go on
_BETTER = 0.005  # a fall in the log error that counts
_CHECK_EVERY = 2  # steps
_LOST = 1.0  # a rise in the log training error that means that stability was lost
_NOISE_ORDER, _NOISE_REACH = 2, 6.0  # of a closed-loop model: linear over this many deviations
_HALF_WAY = -0.5  # the first guess at its moving average, between white noise and a random walk


class Structure(NamedTuple):
    """A set of lags, and the data and starts of the candidates that read them."""

    places: Ints
    feedback: Feedback
    data: EstimationData
    increments: Increments

    @property
    def stepped(self) -> EstimationData:
        """The data with any integrators' increments in place of their levels."""
        table, Y = self.increments.rows(self.data.table, self.data.Y)
        return self.data._replace(table=table, Y=Y)


class Trainer:
    """Makes candidates from recipes, on one set of estimation data."""

    def __init__(
        self,
        family: Family,
        validation: Validation,
        task: Task,
        narx_lags: list[Lags],
        state_lags: list[Lags],
    ) -> None:
        self.family, self.validation, data = family, validation, validation.data
        lags, self.limits = task.schema.lags, task.physics.limits

        def structure(own: Lags) -> Structure:
            places, feedback = lags.places(own), own.feedback(task.schema.outputs)
            return Structure(places, feedback, data.columns(places), task.increments(own))

        self.narx, self.state_space = [*map(structure, narx_lags)], [*map(structure, state_lags)]
        self._narx_starts = [self._narx_start(own) for own in self.narx]
        self.guesses = [first_guesses(own.stepped) for own in self.state_space]

    def train(
        self, recipe: Recipe, held: Bools, rng: np.random.RandomState, work: float
    ) -> Candidate:
        """Return a new candidate at its best on the `held` rows, which it does not learn from.

        Each stage takes fewer steps where those on the whole data would cost more than `work`.
        """
        candidate, checkpoints = self.untrained(recipe, held, rng), []
        affordable = int(work / candidate.step_cost(len(self.validation.data.Y)))
        if not (recipe.n_states or self.validation.corrected):
            n_steps = int(np.clip(affordable // 3, _FEWEST_STEPS // 2, _SHOOTING_STEPS))
            checkpoints = self._shoot(candidate, held, rng, n_steps)
            candidate = checkpoints[-1] if checkpoints else candidate
            if checkpoints and candidate.seen > min(c.seen for c in checkpoints) + _LOST:
                candidate = min(checkpoints, key=lambda c: c.seen)._replace(work=candidate.work)
        most = _STEPS if recipe.shape or self.validation.corrected else _BASELINE_STEPS
        last = finish(candidate, self.validation, held, min(max(affordable, _FEWEST_STEPS), most))
        rivals = checkpoints if recipe.shape else []  # a baseline is what its recipe says
        return min([last, *rivals], key=lambda c: c.merit)._replace(work=last.work)

    def untrained(self, recipe: Recipe, held: Bools, rng: np.random.RandomState) -> Candidate:
        """Return a candidate that is still its linear model."""
        if recipe.n_states:
            return self._state_space_candidate(recipe, held, rng)
        return self._narx_candidate(recipe, rng)

    def _narx_start(self, structure: Structure) -> tuple[Linear, Propose]:
        data = structure.stepped
        rows = data.is_sparse | data.complete
        samples = Samples.of(
            data.table, data.Y, rows * np.maximum(data.weight.mean(axis=1), data.is_sparse)
        )
        samples = samples._replace(rows=data.rows[samples.rows])
        linear = fit_linear(samples.X, samples.Y, samples.weight)
        return linear, self.family.proposer(samples, linear, structure.feedback)

    def _narx_candidate(self, recipe: Recipe, rng: np.random.RandomState) -> Candidate:
        places, feedback, data, increments = self.narx[recipe.lags]
        linear, propose = self._narx_starts[recipe.lags]
        start = (
            propose(recipe.shape, rng) if recipe.shape else linear_start(linear, self.family.kind)
        )
        start = increments.start(start, data.table)
        n_outputs = data.Y.shape[1]
        predictor = Predictor.of(start.net, Wiring.of(n_outputs, feedback), n_outputs)
        predictor = predictor._replace(limits=self.limits)
        if self.validation.corrected:
            noise = blank_noise(_NOISE_ORDER, 1, 2, _NOISE_REACH * linear.frame.y_scale)
            predictor = predictor._replace(
                noise=noise, disturbance=_drift(n_outputs, 1 + _HALF_WAY)
            )
        return Candidate(recipe, places, predictor, start)

    def _shoot(
        self, candidate: Candidate, held: Bools, rng: np.random.RandomState, n_steps: int
    ) -> list[Candidate]:
        """Multiple shooting: train on ever longer windows, and return the candidate after each."""
        data = self.narx[candidate.recipe.lags].data
        limits = candidate.recipe.memory, self.validation.horizon, (data.stops - data.starts).max()
        longest, checkpoints = min(filter(None, limits)), []
        fewest_rows = _VALUES_PER_WEIGHT * candidate.start.n_free // data.Y.shape[1]
        # Windows shorter than the gaps between measurements would learn the interpolation.
        gap = len(data.Y) // np.count_nonzero(data.scored)
        lengths = [n for n in _WINDOWS if n >= gap and (n == 1 or 3 * n < longest)]
        first = rng.randint(2) if candidate.recipe.shape and len(lengths) > 2 else 0
        for length in lengths[first:]:
            alpha = candidate.start.alpha * min(1.0, np.sqrt(length / min(_NOISE_WINDOW, longest)))
            n_rows = max(_SHOOTING_VALUES // data.Y.shape[1], _FEWEST_WINDOWS * length)
            criterion = data.windows(length).only(~held).thinned(max(n_rows, fewest_rows))
            solver = LevenbergMarquardt(candidate.objective(criterion, alpha=alpha), n_steps)
            for point in solver:
                candidate = candidate.after_step(point.variance) if solver.n_steps else candidate
            work = candidate.work + (solver.n_steps + 1) * candidate.step_cost(
                len(criterion.target)
            )
            candidate = self.validation.assessed(candidate.at(point)._replace(work=work), held)
            checkpoints.append(candidate)
        return checkpoints

    def _state_space_candidate(
        self, recipe: Recipe, held: Bools, rng: np.random.RandomState
    ) -> Candidate:
        structure, guesses = self.state_space[recipe.lags], self.guesses[recipe.lags]
        data, states = structure.stepped, guesses[recipe.realization]
        states = (
            states if states.shape[1] >= recipe.n_states else max(guesses, key=lambda x: x.shape[1])
        )
        guess = linearization(
            data, structure.feedback, states[:, : recipe.n_states], data.Y, structure.data.Y
        )
        candidate = self._from_guess(recipe._replace(shape=None), structure, guess, rng)
        if recipe.shape is None:
            return candidate
        criterion = training_criterion(candidate, self.validation, held)
        candidate = candidate.at(minimize(candidate.objective(criterion), _LINEAR_STEPS))
        simulated, visited = candidate.trajectory(self.validation.data)
        if np.abs(visited).max() < _RUNAWAY:
            fed = candidate.features(self.validation.data)[:, : len(structure.places)]
            outputs = structure.increments.rows(fed, simulated)[1]
            hidden = candidate.predictor.hidden
            guess = linearization(
                data, structure.feedback, visited[:, hidden], outputs, structure.data.Y
            )
        work = 2 * (_LINEAR_STEPS + 1) * candidate.step_cost(len(data.Y))
        return self._from_guess(recipe, structure, guess, rng)._replace(work=work)

    def _from_guess(
        self, recipe: Recipe, structure: Structure, guess: Linearization, rng: np.random.RandomState
    ) -> Candidate:
        start = linear_start(guess.linear, self.family.kind)._replace(alpha=_LINEAR_ALPHA)
        if recipe.shape:
            start = self.family.proposer(guess.samples, guess.linear, structure.feedback)(
                recipe.shape, rng
            )
        start.net.blocks(start.prior.shrunk).linear[:] = 1  # the linear model is the prior's mean
        start = structure.increments.start(start, structure.data.table)
        n_outputs, n_lags = structure.data.Y.shape[1], len(structure.places)
        hidden = range(n_lags, guess.samples.X.shape[1])
        predictor = Predictor.of(
            start.net, Wiring.of(n_outputs, structure.feedback, hidden, False), n_outputs
        )._replace(limits=self.limits)
        if recipe.memory:
            predictor = predictor._replace(disturbance=_drift(n_outputs, 1 / recipe.memory))
        return Candidate(recipe, structure.places, predictor, start, guess.initial)


def _drift(n_outputs: int, rate: float) -> Disturbance:
    """Return the disturbance whose level follows the errors at this rate: a high-pass filter."""
    return Disturbance(np.ones(1, np.int64), np.ones((n_outputs, 1)), np.full(n_outputs, rate - 1))


def training_criterion(candidate: Candidate, validation: Validation, held: Bools) -> Criterion:
    """Return the last criterion that a candidate is trained on."""
    data, memory = validation.data.columns(candidate.places), candidate.recipe.memory
    if validation.corrected or (memory and candidate.initial):
        return data.measured().only(~held)
    if validation.horizon and (memory or np.inf) >= validation.horizon:
        return data.ahead(validation.horizon).only(~held)
    return data.windows(memory).only(~held)


def finish(
    candidate: Candidate,
    validation: Validation,
    held: Bools,
    n_steps: int,
    slack: float = 0.0,
) -> Candidate:
    """Train until the candidate's merit stops improving, and return it at its best.

    A later candidate is preferred if its merit is within `slack` of the best.
    """
    criterion = training_criterion(candidate, validation, held)
    scale = max(n_steps / _STEPS, 1)
    solver = LevenbergMarquardt(candidate.objective(criterion), n_steps, TOLERANCE / scale**2)
    checkpoints, record, since = [], np.inf, 0
    for point in solver:
        candidate = candidate.at(point)
        candidate = (
            candidate.after_step(point.variance)
            if solver.n_steps or not candidate.losses
            else candidate
        )
        if solver.n_steps % _CHECK_EVERY == 0:
            checkpoints.append(candidate := validation.assessed(candidate, held))
            # While the training error falls fast, the held-out one may yet follow.
            if (promise := candidate.held_out + _PROMISE * candidate.seen) < record - _BETTER:
                record, since = promise, solver.n_steps
            if solver.n_steps - since >= _PATIENCE * scale:
                break
    if solver.n_steps % _CHECK_EVERY:
        checkpoints.append(validation.assessed(candidate, held))
    best = min(c.merit for c in checkpoints)
    work = candidate.work + (solver.n_steps + 1) * candidate.step_cost(len(criterion.target))
    return next(c for c in reversed(checkpoints) if c.merit <= best + slack)._replace(work=work)
