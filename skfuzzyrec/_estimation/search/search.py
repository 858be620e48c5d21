"""The search: screens propose, candidates are trained, and one judge decides.

Linear models come first, then nonlinear ones, each a variation on a good earlier one. Now and then
the best candidate tries other inputs and dead times, and the contest goes on with any that are
better.
"""

from typing import NamedTuple

from ..family import Family
from ..structure.selection import DeadTimes
from .candidates import Candidate
from .contest import Budget, Contest
from .ending import best_linear, choose
from .offer import Offer
from .recipes import Job
from .revision import Revision, dead_times_of
from .training import train
from .workers import Workers

_REVISIONS = (0.0, 0.55)  # the shares of the budget after which the inputs are revised
_SPARE_INPUTS = 8  # that the screens doubt, and some candidates take all the same
_RESERVES = 3  # a fault that so many share belongs to their kind


class Outcome(NamedTuple):
    """What a search has found."""

    winners: list[Candidate]  # the model is their median
    reserves: list[Candidate]  # the best few, should that fail the last check
    linear: Candidate  # the best linear model
    plain: Candidate  # and the plainest
    feedback: bool  # whether an input reacts to the outputs


def search(family: Family, offer: Offer, workers: Workers, most_networks: int) -> Outcome | None:
    """Return the candidates that make the model; nothing if no input turns out to matter."""
    budget = Budget.of(offer)
    contest = _first_contest(family, offer, budget, workers)
    if contest.is_excerpt:  # the other half is for the winner, on all the rows
        budget.total /= 2
    contest.open()
    spare = [own for own in offer.selection.spare.items() if own[0] not in contest.dead_times]
    for share in _REVISIONS:
        contest.evolve(share)
        if not (revised := _revised(contest, dict(spare[:_SPARE_INPUTS]))):
            return None
        contest, spare = revised, []
    contest.evolve(1.0)
    winners = choose(contest.pool, contest.judge, 1 if contest.is_excerpt else most_networks)
    if contest.is_excerpt:
        winners = [_on_all_rows(contest, winners[0])]
    linear = best_linear(contest.pool, contest.judge)
    reserves = contest.ranking[:_RESERVES]
    return Outcome(winners, reserves, linear, contest.pool[0], contest.judge.feedback)


def _first_contest(family: Family, offer: Offer, budget: Budget, workers: Workers) -> Contest:
    """Return the contest for the screens' dead times, unless a linear model prefers short ones."""
    proposed, short = offer.selection.dead_times, offer.selection.short
    contest = Contest(family, offer, short, budget, workers)
    if short == proposed:
        return contest
    rival = contest.trial(proposed, [Job(contest.linear.recipe)])
    if not contest.judge.is_near(rival, contest.linear):
        return contest
    return Contest(family, offer, proposed, budget, workers)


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
    heirs = [pilot, *contest.ranking[:2]]
    contest = Contest(contest.family, offer, after, contest.budget, contest.workers)
    contest.enter(
        [Job(own.recipe, own, contest.can_continue(own)) for own in heirs if own.recipe.shape]
    )
    if after.keys() - before.keys():  # the earlier candidates could not see the whole plant
        contest.open()
    return contest


def _on_all_rows(contest: Contest, winner: Candidate) -> Candidate:
    """Return a candidate of an excerpt, trained on with the whole record."""
    winner = winner.moved_to(contest.offer.data(contest.dead_times).with_lags(winner.data.lags))
    work = 0 if contest.offer.goal.n_candidates else contest.budget.total
    return train(winner, contest.judge.horizon, max(int(work / winner.step_cost()), 5), 0.0)
