"""Revising the inputs and their dead times, by what a trained candidate does with others.

The linearised model ranks every change at once, at the cost of one free run for each. The most
promising ones are then trained, and kept if the trained candidate bears them out.
"""

from collections.abc import Iterable

import numpy as np

from ..._jit import Floats
from ..._records.lags import Lags
from ..matrices import solve
from ..structure.selection import DeadTimes, Selection
from .budget import Budget
from .candidates import Candidate, finite
from .judge import Judge
from .training import criterion_of, objective_of, train

_SHIFTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)  # samples, either way
_ROUNDS, _STEPS = 6, 10  # of changes, and the Newton steps that follow each
# A change in the loss that shows nothing: what chance gives, and what misfit gives for each value.
_CHANCE, _MISFIT = 8.0, 0.004
_NEEDED = 0.25  # an input is plainly needed if losing it promises such a rise in the log error


class Revision:
    """Changes a candidate's inputs, as far as the user has left them open."""

    def __init__(self, judge: Judge, selection: Selection, budget: Budget) -> None:
        self.judge, self.selection, self.budget = judge, selection, budget
        self._n_values = float(judge.data.weight.sum())
        self._tie = _CHANCE + _MISFIT * self._n_values

    def shifted(self, candidate: Candidate) -> Candidate:
        """Return a judged candidate at the dead times that suit it best."""
        tried, earliest = set[tuple[int, int]](), self.selection.earliest
        for _ in self._rounds():
            now = dead_times_of(candidate)
            moves = [
                (s, now[s] + shift)
                for s in earliest.keys() & now.keys()
                for shift in (*_SHIFTS, *np.negative(_SHIFTS).tolist())
                if now[s] + shift >= earliest[s] and (s, now[s] + shift) not in tried
            ]
            rises = self._rises(candidate, (_at(candidate, dict([move])) for move in moves))
            changes = dict(moves[i] for i in np.argsort(-rises) if rises[i] < -self._tie)
            if not changes:
                break
            tried |= set(changes.items())
            trial, candidate, rise = self._compared(_at(candidate, changes), candidate)
            if rise < -self._tie and self.judge.merit(trial) < self.judge.merit(candidate):
                candidate = trial
        return candidate

    def idle(self, candidate: Candidate) -> set[int]:
        """Return the inputs that a judged candidate does as well without."""
        idle, waiting = (
            set[int](),
            sorted(self.selection.optional & dead_times_of(candidate).keys()),
        )
        for _ in self._rounds():
            rises = self._rises(candidate, (_without(candidate, [s]) for s in waiting))
            if not np.any(rises < _NEEDED * self._n_values):
                break
            slight = [s for s, rise in zip(waiting, rises, strict=True) if rise < self._tie]
            for going in [slight] * (len(slight) > 1) + [[waiting[rises.argmin()]]]:
                trial, candidate, rise = self._compared(_without(candidate, going), candidate)
                # The screens' word counts too: an input that they doubt must help on held-out rows.
                gain = (self.judge.merit(trial) - self.judge.merit(candidate)) * self._n_values
                is_doubted = self.selection.backed.isdisjoint(going)
                if min(rise, gain if is_doubted else np.inf) < self._tie * (
                    len(going) + (not is_doubted)
                ):
                    candidate, idle = trial, idle | set(going)
                    break
            waiting = [s for s in waiting if s not in going]
        return idle

    def _rounds(self) -> Iterable[int]:
        """Yield the first round, and more while they take under a tenth of the budget."""
        limit = self.budget.spent + self.budget.total / 10
        return (i for i in range(_ROUNDS) if self.budget.spent < limit)

    def _compared(
        self, changed: Candidate, candidate: Candidate
    ) -> tuple[Candidate, Candidate, float]:
        """Train a candidate on, with and without a change. Also returns the rise in its loss."""
        changed = self._trained(changed)
        candidate = candidate if candidate.is_settled else self._trained(candidate)
        return changed, candidate, (changed.score.seen - candidate.score.seen) * self._n_values

    def _trained(self, candidate: Candidate) -> Candidate:
        candidate = train(candidate._replace(work=0, damping=None), self.judge.horizon, _STEPS)
        candidate = self.judge.judged(candidate)
        self.budget.spent += candidate.work
        return candidate

    def _rises(self, candidate: Candidate, changed: Iterable[Candidate]) -> Floats:
        """Return by how much each change would raise the loss, after one Newton step."""
        criterion = criterion_of(candidate, self.judge.horizon)
        segments, objective = criterion.segments, objective_of(candidate, criterion)
        point = objective.at(objective.start)
        runs = [own.predict(segments._replace(table=own.data.table)) for own in changed]
        if not runs or point.loss == np.inf:
            return np.full(len(runs), np.inf)
        errors = criterion.target[..., None] - finite(np.dstack([point.predicted, *runs]))
        errors = objective.whitening.apply(errors)
        with np.errstate(all="ignore"):
            descents = objective.descents(point, errors)
            descents -= (objective.penalty * point.offsets)[:, None]
            steps = solve(objective.quadratic(point).hessian, objective.penalty + 1, descents)
            losses = np.einsum("ij,ijk->k", criterion.weight / point.variance, errors**2)
            losses -= 0 if steps is None else (steps * descents).sum(axis=0)
        return np.nan_to_num(losses[1:] - losses[0], nan=np.inf, posinf=np.inf)


def dead_times_of(candidate: Candidate) -> DeadTimes:
    """Return the shortest lag of each of a candidate's inputs."""
    lags = candidate.data.lags
    return {s: min(lags.of_signal(s)) for s in lags.signal[candidate.data.is_input].tolist()}


def _at(candidate: Candidate, dead_times: DeadTimes) -> Candidate:
    """Return the candidate with some inputs at other dead times."""
    (signal, lag), now = candidate.data.lags, dead_times_of(candidate)
    shifts = [dead_times[s] - now[s] if s in dead_times else 0 for s in signal]
    return candidate._replace(data=candidate.data.with_lags(Lags(signal, lag + shifts)))


def _without(candidate: Candidate, inputs: list[int]) -> Candidate:
    """Return the candidate with some inputs held at their means."""
    data = candidate.data
    table = np.where(np.isin(data.lags.signal, inputs), data.table.mean(axis=0), data.table)
    return candidate._replace(data=data._replace(table=table))
