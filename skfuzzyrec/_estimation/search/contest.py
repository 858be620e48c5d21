"""A contest among the candidates that share one set of inputs and dead times, and so their rows."""

from collections.abc import Iterable, Iterator
from itertools import count, takewhile

import numpy as np

from ..family import Family
from ..structure.selection import DeadTimes
from .budget import EXCERPT, JOB_SHARE, LONG, Budget
from .candidates import Candidate, Recipe
from .ending import best_linear, ranked
from .factory import Factory
from .judge import MOST_DOUBT, Judge
from .offer import Offer
from .recipes import Job, Menu
from .training import shoot, train
from .workers import Workers

_AHEAD = 2  # jobs are drawn so far ahead of their results, so that threads have work
_FAIR_TRIAL = 8  # networks: where none of so many beats a linear model, more seldom do
_GREED = 0.3  # the chance of varying the best candidate, and failing that the next, and so on


class Contest:
    """Trains and judges candidates."""

    def __init__(
        self, family: Family, offer: Offer, dead_times: DeadTimes, budget: Budget, workers: Workers
    ) -> None:
        self.family, self.offer, self.dead_times = family, offer, dead_times
        self.budget, self.workers = budget, workers
        data = offer.data(dead_times)
        self.is_excerpt = len(data.Y) > LONG
        data = data.excerpt(EXCERPT) if self.is_excerpt else data
        self.menu = Menu.of(offer, dead_times, data.weight.sum())
        self.factory = Factory(family, offer, dead_times, data)
        self.judge = Judge(data, offer.goal.horizon, self.menu.feedback)
        self.pool: list[Candidate] = []
        self._continued: set[tuple[int, int, Recipe]] = set()

    @property
    def linear(self) -> Candidate:
        """The best linear candidate, with hidden states if any has them."""
        stateful = [own for own in self.pool if own.initial and not own.recipe.shape]
        return best_linear(stateful or self.pool, self.judge)

    @property
    def ranking(self) -> list[Candidate]:
        """The admissible candidates, the best first."""
        return ranked(self.pool, self.judge)

    @property
    def is_promising(self) -> bool:
        """Whether a network is the best so far, or too few have been tried to tell."""
        n_networks = sum(bool(own.recipe.shape) for own in self.pool)
        is_counted = self.budget.n_left < np.inf
        return bool(self.ranking[0].recipe.shape) or n_networks < _FAIR_TRIAL or is_counted

    def enter_linear(self, known: Candidate | None = None) -> None:
        """Enter the ARX models, and the linear state-space model that is `known` to be the best.

        Without one, their order rises until two more rungs gain nothing.
        """
        limit, merits = self.budget.spent + JOB_SHARE * self.budget.total, []
        self.enter([Job(recipe) for recipe in self.menu.baselines()])
        if known and known.initial:
            self.enter([self.heir(known)])
            return
        for rung in self.menu.ladder():
            merits.append(min(map(self.judge.merit, self.enter([Job(own) for own in rung]))))
            if self.budget.spent > limit or np.argmin(merits) < len(merits) - 2:
                break

    def open(self) -> None:
        """Enter the nonlinear openings: the first two, and then as many as there is work for."""
        jobs = enumerate(self.menu.openings(self.linear))
        self._enter_counted(job for i, job in jobs if i < _AHEAD or self.budget.allows(1 / 2))

    def evolve(self, share: float) -> None:
        """Enter variations on the best candidates, until this share of the budget is spent."""
        rng = self.workers.rng

        def job() -> Job:
            ranking = self.ranking
            parent = ranking[min(rng.geometric(_GREED), len(ranking)) - 1]
            return self.menu.variation(parent, self.linear, rng)

        jobs = (job() for _ in takewhile(lambda _: self.budget.allows(share), count()))
        self._enter_counted(filter(self._is_new, jobs))

    def reach_back(self) -> None:
        """Try the best candidate with earlier lags too: a smooth response starts unseen."""
        best = self.ranking[0]
        if self.menu.has_taps and max(self.dead_times.values()) > 1 and best.initial:
            self.enter([Job(best.recipe._replace(taps=2), best)])

    def enter(self, jobs: list[Job]) -> list[Candidate]:
        """Train and judge some candidates, and add them to the pool."""
        entered = self._counted(self.workers.map(self._judged, jobs, None))
        self.pool += entered
        return entered

    def pilot(self, dead_times: DeadTimes) -> Candidate:
        """Return a good candidate to revise, which has these inputs and a full noise model."""
        ranking = [own for own in self.ranking if not own.recipe.taps] or [self.linear]
        network = next((own for own in ranking if own.recipe.shape), ranking[0])
        is_same, colour, jobs = dead_times == self.dead_times, self.menu.colours[-1], []
        for parent in [network] if network is ranking[0] else [network, ranking[0]]:
            recipe = (
                parent.recipe if parent.recipe.one_step else parent.recipe._replace(colour=colour)
            )
            jobs.append(Job(recipe, parent, goes_on=is_same))
        if is_same:
            return min(self.enter(jobs), key=self.judge.merit)
        jobs.append(Job(self.menu.openings(self.linear)[0].recipe._replace(colour=colour)))
        possible = [job for job in jobs if self.offer.fits(dead_times, job.recipe)]
        return self.trial(dead_times, possible) if possible else network

    def trial(self, dead_times: DeadTimes, jobs: list[Job]) -> Candidate:
        """Return the best result of some jobs at any dead times, judged on this contest's rows."""
        factory = Factory(self.family, self.offer, dead_times, self.factory.data)
        results = self.workers.map(lambda job, rng: self._judged(job, rng, factory), jobs, None)
        return min(self._counted(results), key=self.judge.merit)

    def is_far_behind(self, other: Contest) -> bool:
        """Tell whether the best candidate is worse than another contest's, beyond any doubt."""
        own, theirs = (self.judge.merit(contest.ranking[0]) for contest in (self, other))
        return own > theirs + MOST_DOUBT

    def heir(self, candidate: Candidate) -> Job:
        """Return the job that brings a candidate of another contest into this one."""
        lags = self.offer.lags(self.dead_times, candidate.recipe)
        has_same_form = np.array_equal(lags.signal, candidate.data.lags.signal)
        return Job(candidate.recipe, candidate, goes_on=has_same_form)

    def _is_new(self, job: Job) -> bool:
        """Note a job, and tell whether its result is not yet known."""
        if not (job.parent and job.goes_on):
            return True
        key, known = (job.parent.lineage, len(job.parent.losses), job.recipe), len(self._continued)
        self._continued.add(key)
        return len(self._continued) > known

    def _enter_counted(self, jobs: Iterator[Job]) -> None:
        def counted() -> Iterator[Job]:
            while self.budget.n_left and not self.workers.stopped and (job := next(jobs, None)):
                self.budget.n_left -= 1
                yield job

        most = self.offer.goal.n_candidates or 100
        for candidate in self.workers.stream(self._judged, counted(), _AHEAD, "candidates", most):
            self.pool += self._counted([candidate])

    def _counted(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        candidates = list(candidates)
        self.budget.spent += sum(candidate.work for candidate in candidates)
        return candidates

    def _judged(
        self, job: Job, rng: np.random.RandomState, factory: Factory | None = None
    ) -> Candidate:
        factory, recipe, horizon = factory or self.factory, job.recipe, self.judge.horizon
        if job.parent and job.goes_on:
            candidate = job.parent.moved_to(factory.data_of(recipe))._replace(recipe=recipe, work=0)
        else:
            candidate = factory.new(recipe, rng, job.parent)._replace(
                lineage=rng.randint(2**31 - 1)
            )
            if not (recipe.n_states or recipe.one_step):
                candidate = shoot(candidate, horizon)
        n_steps = self.budget.n_steps(candidate)
        return self.judge.judged(
            train(candidate, horizon, n_steps if recipe.shape else n_steps // 2)
        )
