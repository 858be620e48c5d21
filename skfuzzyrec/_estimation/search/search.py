"""The search over structures: linear, NARX and state-space candidates compete on held-out error.

The linear baseline comes first. Then generations of nonlinear candidates follow, one for
each fold, each a variation on a good earlier one. The best form a committee that is
distilled, unless the record is long enough for one network to be trained on and on.
"""

from collections.abc import Iterator
from itertools import compress, cycle, takewhile

import numpy as np

from .baselines import Baseline, Job, best_baseline, retrained, typical
from .boundedness import BoundednessCheck
from .candidates import Candidate, Recipe
from .committee import distil
from .data import EstimationData
from .race import race
from .recipes import Menu
from .training import Trainer
from .validation import N_FOLDS, Validation
from .workers import Workers

LONG, EXCERPT = 30_000, 18_000  # rows of a long record, and of the candidates' part of it
# The budget for a thousand measurements, in the units of `Candidate.step_cost`; it grows
# with this power of their number, up to this many.
_WORK, _GROWTH, _MOST_MEASUREMENTS = 3.0e9, 0.65, 100_000
_NARROW_GROWTH = 0.25  # with one set of lags there is little to search
_GENERATIONS_SHARE = 0.25  # of the budget, on a long record; the race has the rest
_TEACHING_SHARE = 0.25  # on top of the budget, on a short one
_CANDIDATE_SHARE = 0.6  # of the budget, at most
# A plant is wide if the budget pays for fewer steps of its linear model than this. It gets one
# candidate for each fold, and then a race with so many budgets.
_WIDE_STEPS, _WIDE_RACE = 600, 1.5
_FINALISTS, _WIDE_FINALISTS = 4, 2  # two halvings leave one; a wide plant's ranks seldom change
_MOST_CANDIDATES = 80  # on very short records, where work is cheap
_ENOUGH_TO_GIVE_UP = 24  # candidates, if they gain next to nothing over the linear model
_PROMISING = 1.0  # a fall in the log training error that shows something nonlinear to be found
_GREED = 0.3  # the chance of varying the best recipe, and failing that the next, and so on
_EXPLORATION = 0.2  # the share of random recipes
# Each fold gives the committee its best few by held-out error, and its best few by that plus
# the training error: the first are cautious, the second have learnt the rare events.
_MEMBERS, _SEEN_SHARES = 2, (0.1, 1.0)
_OUTCLASSED = 3.0  # in log training error: a fold's best may be that far behind another's
_NEAR = 1.0  # in log error: those further behind their fold's best stay out
# In log error, a nonlinear model must gain the first, plus the second over the root of the
# number of independent held-out errors: about what luck gives the best of many.
_TIE, _LUCK, _FEWEST_INDEPENDENT = 0.03, 0.5, 4.0
_ROUGHER = 1.75  # in log error: learning three folds of four by heart gains only 1.4
_RINGING = 0.1  # in log error: a candidate that rings must gain this over one that does not
_MIDDLING = 4.0  # a middling candidate needs to gain only a quarter of that

Pools = list[list[Candidate]]  # each fold's bounded candidates


class Search:
    """Finds the networks of one model."""

    def __init__(
        self, trainer: Trainer, menu: Menu, record: EstimationData, workers: Workers
    ) -> None:
        self.trainer, self.menu, self.record, self.workers = trainer, menu, record, workers
        self.validation = trainer.validation
        self.is_long = len(record.Y) > len(self.validation.data.Y)
        is_narrow = (menu.n_narx_lags, menu.n_state_lags) == (1, 0) and not self.is_long
        growth = _NARROW_GROWTH if is_narrow else _GROWTH
        self.budget = _WORK * (np.clip(record.Y.size, 1000, _MOST_MEASUREMENTS) / 1000) ** growth
        self.spent = 0.0

    def run(self, n_candidates: int | None, most_networks: int) -> list[Candidate]:
        """Return the candidates whose median is the model, with initial states for the record."""
        validation, quick = self.validation, (n_candidates or N_FOLDS) < N_FOLDS
        folds = validation.folds[: 1 if quick else N_FOLDS]
        recipes = self.menu.baselines()
        simplest = self.trainer.untrained(recipes[0], folds[0], np.random.RandomState(0))
        is_wide = self.budget < _WIDE_STEPS * simplest.step_cost(len(validation.data.Y))
        linear = best_baseline(recipes, folds, self._train_all, validation, hurried=is_wide)
        check = BoundednessCheck(validation.data, linear.whole)
        n_held = max(validation.n_independent(linear.by_fold[0]) / N_FOLDS, _FEWEST_INDEPENDENT)
        margin = _TIE + _LUCK / np.sqrt(n_held)
        pools = self._evolve(linear, check, n_candidates or (N_FOLDS if is_wide else None), margin)
        whole = (
            Validation(self.record, validation.horizon, validation.corrected)
            if self.is_long
            else validation
        )
        if not _gain(pools, linear) > margin:
            if self.is_long:
                return [retrained(linear.whole, whole, moved=True)]
            return [typical(linear, validation)]
        if most_networks == 1 and not (self.is_long or validation.horizon or validation.corrected):
            pools = _without_strays(pools, check)  # there will be no others to outvote one
        if self.is_long or is_wide or quick or validation.corrected:
            left = _WIDE_RACE * self.budget if is_wide else max(self.budget - self.spent, 0)
            budget = 0 if n_candidates else left  # a count is for speed
            entrants = [candidate for candidate in _committee(pools) if candidate.recipe.shape]
            n_finalists = _WIDE_FINALISTS if is_wide else _FINALISTS
            return [race(entrants, (validation, whole), check, self.workers, budget, n_finalists)]
        teachers = _committee(_without_rough(pools, validation) if most_networks > 1 else pools)
        budget = _TEACHING_SHARE * self.budget
        return distil(teachers, validation, check, most_networks, self.workers, budget)

    def _train(self, job: Job, rng: np.random.RandomState) -> Candidate:
        return self.trainer.train(*job, rng, _CANDIDATE_SHARE * self.budget)

    def _train_all(self, jobs: list[Job]) -> list[Candidate]:
        trained = self.workers.map(self._train, jobs, None)
        self.spent += sum(candidate.work for candidate in trained)
        return trained

    def _evolve(
        self, linear: Baseline, check: BoundednessCheck, count: int | None, margin: float
    ) -> Pools:
        """Train `count` candidates, or as many as the budget pays for, on each fold in turn."""
        pools, openings, rng = [[c] for c in linear.by_fold], self.menu.openings(), self.workers.rng
        limit = self.budget * (_GENERATIONS_SHARE if self.is_long else 1) - self.spent
        most, works = count or _MOST_CANDIDATES, list[float]()
        is_calm = not check.rings(linear.whole)

        def is_enough(n: int) -> bool:
            if count or n < len(openings) or n % len(pools):
                return False
            hopeless = n >= _ENOUGH_TO_GIVE_UP and _is_hopeless(pools, linear, margin)
            return hopeless or bool(n * np.mean(works) > limit)

        def jobs() -> Iterator[Job]:
            for i in takewhile(lambda n: not is_enough(n), range(most)):
                is_opening = i < len(openings)
                recipe = (
                    openings[i] if is_opening else self.menu.draw(rng, _parent(pools, linear, rng))
                )
                yield recipe, self.validation.folds[i % len(pools)]

        def judged(job: Job, rng: np.random.RandomState) -> tuple[Candidate, bool]:
            candidate = self._train(job, rng)
            is_sound = candidate.merit < np.inf and check.admits(candidate)
            if is_sound and is_calm and check.rings(candidate):
                candidate = candidate._replace(held_out=candidate.held_out + _RINGING)
            return candidate, is_sound

        results = self.workers.stream(judged, jobs(), N_FOLDS, "candidates", most)
        for pool, (candidate, is_sound) in zip(cycle(pools), results):
            works.append(candidate.work)
            pool += [candidate] * is_sound
        self.spent += sum(works)
        return pools


def _gain(pools: Pools, linear: Baseline) -> float:
    """Return by how much nonlinear candidates beat the linear model on a typical fold.

    The best candidate owes some of its gain to luck, and the middling one none.
    """
    gains = []
    for pool, own in zip(pools, linear.by_fold, strict=True):
        best = min(pool, key=lambda c: c.merit).held_out
        middling = np.median([c.held_out for c in pool[1:] or pool])
        gains.append(max(own.held_out - best, _MIDDLING * (own.held_out - middling)))
    return float(np.median(np.nan_to_num(gains)))


def _is_hopeless(pools: Pools, linear: Baseline, margin: float) -> bool:
    """Tell whether the candidates gain little on held-out rows, and on their own rows too."""
    pairs = zip(pools, linear.by_fold, strict=True)
    learnt = [own.seen - min(pool, key=lambda c: c.merit).seen for pool, own in pairs]
    return _gain(pools, linear) < margin / 3 and not np.median(learnt) > _PROMISING


def _parent(pools: Pools, linear: Baseline, rng: np.random.RandomState) -> Recipe | None:
    """Return the recipe to vary: one that gained much over its fold's linear model, or none."""
    pairs = zip(pools, linear.by_fold, strict=True)
    losses = [(np.nan_to_num(c.merit - own.merit), c.recipe) for pool, own in pairs for c in pool]
    ranked = [recipe for _, recipe in sorted(losses, key=lambda pair: pair[0])]
    rank = min(rng.geometric(_GREED), len(ranked)) - 1
    return None if rng.uniform() < _EXPLORATION else ranked[rank]


def _without_strays(pools: Pools, check: BoundednessCheck) -> Pools:
    """Return the pools without the nonlinear candidates that leave the others under stress."""
    strays = iter(check.strays([candidate for pool in pools for candidate in pool[1:]]))
    return [[linear, *(c for c in others if not next(strays))] for linear, *others in pools]


def _without_rough(pools: Pools, validation: Validation) -> Pools:
    """Return the pools without candidates that miss the outputs' changes far more than the best.

    A slow plant's level can come out right by luck on a few blocks, and its changes cannot.
    """
    roughness = [np.array([*map(validation.roughness, pool)]) for pool in pools]
    limit = min(map(min, roughness)) + _ROUGHER
    kept = [[*compress(pool, own <= limit)] for pool, own in zip(pools, roughness, strict=True)]
    return [pool for pool in kept if pool]


def _committee(pools: Pools) -> list[Candidate]:
    """Return the best few of each fold."""
    members = []
    for pool in pools:
        chosen = {int(np.argmin([c.merit for c in pool]))}
        for share in _SEEN_SHARES:
            errors = np.array([c.held_out + share * c.seen for c in pool])
            chosen |= {
                int(i) for i in errors.argsort()[:_MEMBERS] if errors[i] < errors.min() + _NEAR
            }
        members += [pool[i] for i in sorted(chosen)]
    return [one for one in members if not any(_outclasses(other, one) for other in members)]


def _outclasses(one: Candidate, other: Candidate) -> bool:
    """Tell whether one is far better, and not just because it has learnt the record by heart."""
    return one.seen + _OUTCLASSED < other.seen and one.held_out + _NEAR < other.held_out
