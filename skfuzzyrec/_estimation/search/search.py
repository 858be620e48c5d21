"""The search: screens propose, candidates are trained, and one judge decides.

Linear models come first, then nonlinear ones, each a variation on a good earlier one. Now and then
the best candidate tries other inputs and dead times, and the contest goes on with any that are
better.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..family import Family
from ..structure.selection import DeadTimes
from .budget import Budget
from .candidates import Candidate
from .contest import Contest
from .ending import best_linear, choose
from .offer import Offer
from .revision import Revision, dead_times_of
from .training import train
from .workers import Workers

_REVISIONS = (0.0, 0.55)  # the shares of the budget after which the inputs are revised
_SPARE_INPUTS = 8  # that the screens doubt, and some candidates take all the same
_HEIRS = 3  # the best candidates, which go on with any new inputs and dead times
_CHOICES = 3  # a fault that so many share belongs to their kind


class Outcome(NamedTuple):
    """What a search has found."""

    choices: Iterator[list[Candidate]]  # each makes a model, by its median; the best comes first
    linear: Candidate  # the best linear model
    plain: Candidate  # and the plainest
    feedback: bool  # whether an input reacts to the outputs


def search(family: Family, offer: Offer, workers: Workers, most_networks: int) -> Outcome | None:
    """Return the candidates that make the model; nothing if no input turns out to matter."""
    budget = Budget.of(offer)
    dead_times = _best_proposal(family, offer, budget, workers)
    contest = Contest(family, offer, dead_times, budget, workers)
    contest.enter_linear()
    if contest.is_excerpt:  # the other half is for the winner, on all the rows
        budget.total /= 2
    contest.open()
    spare = [own for own in offer.selection.spare.items() if own[0] not in contest.dead_times]
    for share in _REVISIONS:
        contest.evolve(share)
        if not (revised := _revised(contest, dict(spare[:_SPARE_INPUTS]))):
            return None
        contest, spare = revised, []
    contest.reach_back()
    if contest.is_promising:
        contest.evolve(1.0)
    linear = best_linear(contest.pool, contest.judge)
    return Outcome(
        _choices(contest, most_networks), linear, contest.pool[0], contest.judge.feedback
    )


def _choices(contest: Contest, most_networks: int) -> Iterator[list[Candidate]]:
    """Yield the winners, and then the winners among the other networks, should those fail."""
    pool = contest.pool
    for _ in range(_CHOICES):
        winners = choose(pool, contest.judge, 1 if contest.is_excerpt else most_networks)
        yield [_on_all_rows(contest, winners[0])] if contest.is_excerpt else winners
        failed = {own.lineage for own in winners if own.recipe.shape}
        pool = [own for own in pool if own.lineage not in failed or not own.recipe.shape]


def _best_proposal(family: Family, offer: Offer, budget: Budget, workers: Workers) -> DeadTimes:
    """Return the screens' first choice of dead times, unless trained candidates prefer a rival."""
    first, rivals = offer.selection.dead_times, offer.selection.rivals
    if not rivals:
        return first
    shortest = {s: min(own[s] for own in [first, *rivals]) for s in first}
    contest = Contest(family, offer, shortest, budget, workers)
    trials = [contest.trial(own, contest.menu.probes()) for own in [first, *rivals]]
    best = int(np.argmin([contest.judge.merit(own) for own in trials]))
    return first if contest.judge.is_near(trials[0], trials[best]) else rivals[best - 1]


def _revised(contest: Contest, spare: DeadTimes) -> Contest | None:
    """Return the contest for the inputs and dead times that a trained candidate prefers."""
    offer, before = contest.offer, contest.dead_times
    if contest.workers.stopped or not (offer.selection.earliest or offer.selection.optional):
        return contest
    revision = Revision(contest.judge, offer.selection, contest.budget)
    pilot = revision.shifted(contest.pilot(before))
    if spare:
        wider = revision.shifted(
            contest.pilot(dict(sorted((dead_times_of(pilot) | spare).items())))
        )
        pilot = pilot if contest.judge.is_near(pilot, wider) else wider
    idle = revision.idle(pilot)
    after = {s: own for s, own in dead_times_of(pilot).items() if s not in idle}
    if not after and not offer.selection.backed and not offer.goal.n_states:
        return None
    if after == before or not after or offer.data(after).is_too_short:
        return contest
    heirs = [own for own in [pilot, *contest.ranking[:_HEIRS]] if own.recipe.shape]
    successor = Contest(contest.family, offer, after, contest.budget, contest.workers)
    has_new_inputs = bool(after.keys() - before.keys())
    successor.enter_linear(None if has_new_inputs else contest.linear)
    successor.enter([successor.heir(own) for own in heirs])
    if has_new_inputs:  # the earlier candidates could not see the whole plant
        successor.open()
    return contest if successor.is_far_behind(contest) else successor


def _on_all_rows(contest: Contest, winner: Candidate) -> Candidate:
    """Return a candidate of an excerpt, trained on with the whole record."""
    winner = winner.moved_to(contest.offer.data(contest.dead_times).with_lags(winner.data.lags))
    work = 0 if contest.offer.goal.n_candidates else contest.budget.total
    return train(winner, contest.judge.horizon, max(int(work / winner.step_cost()), 5), 0.0)
