"""The one judge: every candidate's errors on blocks of rows that it is made to forget.

A candidate is trained on all the rows. One Gauss-Newton step then takes out what a block taught
it, and the linearised model predicts that block. This is blocked cross-validation at about the
cost of three training steps, and it puts all candidates to the same test on the whole record.
"""

from functools import reduce

import numpy as np

from ..._jit import Floats
from ..._records.record import rows_between
from ..matrices import solve
from ..objective import Objective, Point, Quadratic, with_initial_prior
from ..solver import eliminate
from ..whitening import fit_whitening
from .candidates import HUGE, Candidate, Score, finite, log_error
from .data import Criterion, EstimationData
from .stress import Stress, lingers
from .training import criterion_of, objective_of

N_BLOCKS = 8  # each is long beside the plant's memory, and leaves enough to learn from
_WARM_UP = 10  # measurements that set a segment's state, and so are never held out
_NUDGE = 1e-5  # of a step, for the finite difference along it
_ROUNDING = 1e-11  # of the matrix, which has lost some digits with the block
_RESTRAINT = 3.0  # added to the penalty in that step, since a network is linear only so far
_PLANT_SHARE = 2 / 3  # of a score; the rest is the one-step error, which luck moves less
_QUIET = 0.05  # of the whole record's mean square error, is added to each block's
# Forgetting a block leaves the structure that it helped to choose, so that has a price besides:
# for each state, and for bending at all, as likelihood-ratio statistics.
_STATE_PRICE, _NETWORK_PRICE = 10.0, 40.0
_CROWDED = 4.0  # the most that a record's being short multiplies a network's price by
# In the log error of a free run. A mode as slow as the record can follow a drift through every
# block, and would replay it on a new record. A true integrator gains far more than this.
_LINGERING = 1.0
_DOUBT, MOST_DOUBT = 2.0, 0.6  # between two candidates: in standard errors, and in log error
_COST = 4  # of judging, in training steps


class Judge:
    """Scores candidates on some rows, at a horizon or, with None, in a free run.

    Under `feedback` a free run rewards the wrong plant, so only the one-step error counts.
    """

    def __init__(self, data: EstimationData, horizon: int | None, feedback: bool) -> None:
        self.data, self.horizon, self.feedback = data, horizon, feedback
        self._stress, self._n_values = Stress(data), data.weight.sum()
        self._rounding = 1e-20 * data.Y.var(axis=0) + 1e-300
        warm_up = _WARM_UP * len(data.Y) // np.count_nonzero(data.scored)
        is_judged = data.scored.copy()
        openings = data.starts + np.minimum(warm_up, (data.stops - data.starts) // 3)
        is_judged[rows_between(data.starts, openings)] = False
        is_judged = is_judged if is_judged.any() else data.scored
        count = np.cumsum(is_judged)
        self.n_blocks = min(N_BLOCKS, int(count[-1]))
        self._blocks = np.where(is_judged, (count - 1) * self.n_blocks // count[-1], self.n_blocks)

    def merit(self, candidate: Candidate) -> float:
        """Return a judged candidate's mean log error and the price of its size. Lower is better."""
        recipe = candidate.recipe
        price = _STATE_PRICE * ((recipe.n_states or 2) + bool(recipe.taps)) + _NETWORK_PRICE * bool(
            recipe.shape
        )
        if recipe.shape:  # with nearly as many weights as values, it can learn them by heart
            price *= self._n_values / max(
                self._n_values - candidate.start.n_free, self._n_values / _CROWDED
            )
        return float(self._by_use(candidate.score).mean() + price / self._n_values)

    def plausibility(self, candidate: Candidate, best: Candidate) -> float:
        """Return the odds that a candidate is truly as good as the best, from how blocks differ."""
        differences = self._by_use(candidate.score) - self._by_use(best.score)
        doubt = min(_DOUBT * differences.std() / np.sqrt(max(self.n_blocks - 1, 1)), MOST_DOUBT)
        return float(np.exp(min(self.merit(best) - self.merit(candidate), 0) / (doubt + 1e-12)))

    def is_near(self, candidate: Candidate, best: Candidate) -> bool:
        """Tell whether a candidate is at least half as plausible as the best."""
        return self.plausibility(candidate, best) > 1 / 2

    def is_alike(self, candidate: Candidate, linear: Candidate) -> bool:
        """Tell whether a candidate is no better than a linear one, but for luck in its free run."""
        own, theirs = candidate.score, linear.score
        is_level = abs(own.seen - theirs.seen) * self._n_values < _NETWORK_PRICE
        return bool(is_level and np.mean(theirs.plant - own.plant) < _LINGERING)

    def judged(self, candidate: Candidate) -> Candidate:
        """Return a candidate with its score."""
        training, data = criterion_of(candidate, self.horizon), candidate.data
        use = data.ahead(self.horizon) if self.horizon else data.windows(None)
        nudged = self._forgetting(candidate, objective_of(candidate, training))
        errors, colour = self._errors(candidate, nudged, use), 0 if self.horizon else np.inf
        if not self.horizon:
            errors -= _trend(errors[..., -1], use)[..., None]
        whitening = fit_whitening(errors[..., -1], use.weight, use.segments.segment, colour)
        ways = [self._scores(whitening.apply(errors), use)]
        if candidate.recipe.one_step and not self.horizon:
            ways.append(self._scores(self._errors(candidate, nudged, training), training))
        one_step, seen = min(ways, key=lambda way: way[1])
        is_slow = not self.horizon and lingers(candidate)
        plant = self._scores(errors, use)[0] + _LINGERING * is_slow
        score = Score(plant, one_step, seen, self._stress.run(candidate), is_slow)
        return candidate._replace(score=score, work=candidate.work + _COST * candidate.step_cost())

    def _by_use(self, score: Score) -> Floats:
        share = 0.0 if self.feedback else _PLANT_SHARE
        return share * score.plant + (1 - share) * score.one_step

    def _forgetting(self, candidate: Candidate, objective: Objective) -> list[Candidate | None]:
        """Return the candidate, nudged towards what it would be without each block."""
        point = objective.at(objective.start)
        if point.loss == np.inf:
            return [None] * self.n_blocks
        parts = objective.parts(point, self._blocks[objective.segments.rows])
        whole = Quadratic(*(reduce(np.add, own) for own in zip(*parts, strict=True)))
        whole = with_initial_prior(whole._replace(initial=whole.initial.copy()), point.initial)
        nudged = [_without(part, whole, objective, point) for part in parts[: self.n_blocks]]
        nudged += [point] * (self.n_blocks - len(nudged))
        return [own and candidate.at(own) for own in nudged]

    def _errors(
        self, candidate: Candidate, nudged: list[Candidate | None], criterion: Criterion
    ) -> Floats:
        """Return the errors without each block, and last with all: (steps, outputs, blocks + 1)."""
        predicted = finite(candidate.predict(criterion.segments))
        errors = np.full((len(nudged) + 1, *predicted.shape), HUGE)
        errors[-1] = criterion.target - predicted
        for own, out in zip(nudged, errors, strict=False):
            if own is not None:
                out[:] = errors[-1] - (finite(own.predict(criterion.segments)) - predicted) / _NUDGE
        return finite(np.moveaxis(errors, 0, 2))

    def _scores(self, errors: Floats, criterion: Criterion) -> tuple[Floats, float]:
        """Return each block's held-out log error, and the log error on all the rows when seen."""
        blocks, n = self._blocks[criterion.segments.rows], self.n_blocks
        squares = criterion.weight * errors[np.arange(len(blocks)), :, blocks] ** 2
        sums, counts = (
            np.array([np.bincount(blocks, column, n)[:n] for column in own.T])
            for own in (squares, criterion.weight)
        )
        seen = criterion.variance(criterion.target - errors[..., -1]) + self._rounding
        # A block where the plant rests can have next to no error, and must not decide alone.
        held_out = sums / np.maximum(counts, 1e-300) + _QUIET * seen[:, None]
        return np.log(held_out).mean(axis=0), log_error(seen)


def _trend(errors: Floats, criterion: Criterion) -> Floats:
    """Return the ramp that all runs' errors share. No model gets credit for following a drift."""
    weight, depth = criterion.weight, criterion.segments.depth[:, None]
    ramp = depth - (weight * depth).sum(axis=0) / (weight.sum(axis=0) + 1e-300)
    return ramp * (weight * ramp * errors).sum(axis=0) / ((weight * ramp**2).sum(axis=0) + 1)


def _without(part: Quadratic, whole: Quadratic, objective: Objective, point: Point) -> Point | None:
    """Return a point a little way along the Newton step that takes a block out of the loss."""
    hessian, descent, initial = whole.hessian - part.hessian, -part.descent, point.initial
    if not np.isfinite(hessian.trace() + whole.initial.sum()):
        return None
    if initial:
        rest = whole.initial - part.initial
        rest[:, :, -1] = -part.initial[:, :, -1]
        reply, removed = eliminate(rest, _ROUNDING * whole.initial[:, :, : len(rest[0])].max())
        hessian, descent = hessian - removed[:-1, :-1], descent - removed[:-1, -1]
    ridge = (
        objective.penalty
        + _RESTRAINT * bool(objective.alpha)
        + _ROUNDING * (whole.hessian.diagonal() + 1e5)
    )
    if (step := solve(hessian, ridge, descent)) is None:
        return None
    if initial:
        initial = initial._replace(offsets=initial.offsets + _NUDGE * reply @ np.append(-step, 1))
    predictor = objective.predictor_at(point.offsets + _NUDGE * step)
    return point._replace(predictor=predictor, initial=initial)
