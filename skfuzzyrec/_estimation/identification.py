"""Identifying a dynamic model from a training record, for the horizon of its use."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from .._model.model import Model
from .._model.noise import Noise, silence
from .._model.predictor import Predictor, Wiring
from .assembly import member_of, model_of
from .family import Family, Fit
from .last_check import passes, run_error
from .linear import fit_linear
from .matrices import MANY_WEIGHTS
from .monotonicity import with_signs
from .one_step.noise_order import NoiseShape, add_noise
from .one_step.samples import Samples
from .search.adoption import adopted
from .search.candidates import Candidate, Recipe
from .search.data import SHORTEST_RUN
from .search.offer import Offer, check_search_size
from .search.search import search
from .search.stress import MARGIN, Stress
from .search.workers import Workers
from .solver import minimize
from .starts import Start, linear_start
from .structure.pruning import pruned
from .structure.selection import Selection, select_lags
from .task import Goal, Task

_FEWEST_ROWS = 20  # to hold some out
_MOST_NETWORKS = 7  # side by side; more gain nothing
_PENALTIES = (1.0, 10.0, 100.0, 1e4, 1e8)  # the last leaves the linear model
_CHECKED_ROWS = 5000  # of the record, in the stress test of a one-step fit
_NOISE_ROWS, _NOISE_STEPS = 40_000, 50  # for a noise network's few weights


class Identified(NamedTuple):
    """A model, and its first network as its estimator shows it."""

    model: Model
    fit: Fit
    samples: Samples  # that network's features in training


def identify(family: Family, task: Task, goal: Goal, workers: Workers) -> Identified:
    """Settle the structure, and train a model of it that has the known signs."""
    is_plain = task.request.is_settled and goal.horizon == 1
    order = np.arange(len(task.Y)) if is_plain else task.record.canonical_order(task.schema.outputs)
    task = task.take(order)
    found = _identify(family, task, goal, workers)
    if "support_" in found.fit.attributes:
        found.fit.attributes["support_"] = order[found.fit.attributes["support_"]]
    if not task.physics.signs.any():
        return found
    model = with_signs(found.model, task, goal.horizon)
    return found._replace(model=model, fit=found.fit._replace(net=model.members[0].predictor.net))


def _identify(family: Family, task: Task, goal: Goal, workers: Workers) -> Identified:
    goal = _settled(goal, family, task)
    _refuse_early(family, task, goal)
    selection = select_lags(
        task.schema, task.weighty_record, task.request, seasons=goal.horizon is not None
    )
    task = task.with_lags(selection.lags)
    if goal.horizon == 1:
        return _one_step(family, task, workers)
    task.schema.check_feedback()
    found = _searched(family, task, goal, selection.hopeful(), workers)
    if found is None:
        has_feedback = len(task.schema.wired(selection.lags).lag) > 0
        is_series = goal.every_horizon and not (has_feedback and selection.dead_times)
        return _one_step(_with_noise(family) if is_series else family, task, workers)
    if goal.horizon is None or len(found.model.members[0].predictor.disturbance.lags):
        return found
    if family.noise_shape.order == 0 or not task.estimation_data().anchored.any():
        return found
    return _best_at_horizon(found, family, task, goal.horizon, workers)


def _settled(goal: Goal, family: Family, task: Task) -> Goal:
    """Decide whether there may be hidden states, and whether the model is to run free."""
    if goal.n_states and family.stateless:
        raise ValueError(
            f"n_states={goal.n_states} needs the network's default form, but {family.stateless} "
            "is set. Leave one of them out."
        )
    if goal.every_horizon and task.schema.units is None and not goal.n_states:
        return goal._replace(horizon=1, every_horizon=False, n_states=0)
    has_lags = any(task.request.counts[s] is not None for s in task.schema.outputs)
    if goal.n_states is None and (has_lags or family.stateless or goal.horizon is not None):
        return goal._replace(n_states=0)
    if goal.n_states == 0:
        return goal
    # Hidden states are trained to run free; a disturbance model serves the shorter horizons.
    return goal._replace(horizon=None, every_horizon=goal.every_horizon or bool(goal.n_states))


def _refuse_early(family: Family, task: Task, goal: Goal) -> None:
    """Refuse so many outputs that one lag of each is too much, since choosing lags takes long."""
    n_outputs, fed = task.Y.shape[1], task.schema.wired(task.schema.lags).output
    n_fed = len(np.unique(fed))
    if goal.horizon == 1 or not len(task.schema.inputs):
        family.check_size(n_fed, n_outputs)
    else:
        check_search_size(n_fed, n_outputs)


def _is_linear(task: Task) -> bool:
    if len(task.schema.lags.lag) > MANY_WEIGHTS:  # finding out would take as long as the search
        return False
    samples = task.samples()
    return fit_linear(samples.X, samples.Y, samples.weight).exact


def _with_noise(family: Family) -> Family:
    """Return the family with a noise network, whose order is chosen unless the user gave it."""
    if family.has_noise_network:
        return family
    return family.changed(noise_shape=NoiseShape(None, 1, 2))


def _one_step(family: Family, task: Task, workers: Workers) -> Identified:
    """Fit by the paper's procedure; raise a default penalty until the model stops running away."""
    samples, schema = task.samples(), task.schema
    increments = task.increments(schema.lags)
    steps = increments.samples(samples)

    def fitted(own: Family) -> Fit:
        return increments.fit(own.fit_one_step(steps, workers.progress, chained=True), samples)

    fit = fitted(family)
    feedback, n_outputs = schema.wired(schema.lags), samples.Y.shape[1]
    if family.alpha is None and len(feedback.lag):
        start = linear_start(fit_linear(steps.X, steps.Y, steps.weight), family.kind)
        start = increments.start(start, samples.X)
        data = task.excerpt(_CHECKED_ROWS).estimation_data()

        def reach(net: object) -> float:
            predictor = Predictor.of(net, Wiring.of(n_outputs, feedback), n_outputs)
            return np.abs(Stress(data).run(Candidate(Recipe(0), data, predictor, start))).max()

        limit = MARGIN * max(reach(start.net), 1) if len(data.Y) else None
        for alpha in _PENALTIES:
            if limit is None or reach(fit.net) <= limit:
                break
            fit = fitted(family.changed(alpha=alpha))
    return Identified(task.model(fit.net, fit.noise, fit.moments), fit, samples)


def _searched(
    family: Family, task: Task, goal: Goal, selection: Selection, workers: Workers
) -> Identified | None:
    """Return the model that a search finds, or nothing where a fit one step ahead must do."""
    has_feedback = len(task.schema.wired(selection.lags).lag) > 0
    if not goal.n_states and (
        not has_feedback or (goal.every_horizon and not selection.dead_times)
    ):
        return None
    data = task.estimation_data()
    if not data.weight.any():
        raise task.too_incomplete()
    if goal.n_states and data.is_too_short:
        raise ValueError(
            f"n_states={goal.n_states} needs runs of {SHORTEST_RUN} rows beyond the longest lag, "
            "with measured outputs. Pass longer ones, or n_states=0."
        )
    if data.is_too_short or (
        not (goal.n_states or data.is_sparse)
        and (data.scored.sum() < _FEWEST_ROWS or _is_linear(task))
    ):
        return None
    offer = Offer.of(task, goal, pruned(selection, data, task.schema.outputs), data.is_sparse)
    is_fixed = family.is_sized or goal.n_states is not None
    most_networks = 1 if is_fixed else goal.max_networks or _MOST_NETWORKS
    searched = family if goal.n_states == 0 else family.searched
    if not (outcome := search(searched, offer, workers, most_networks)):
        return None
    rival = outcome.linear if outcome.feedback else outcome.plain
    disturbed = goal.every_horizon or goal.n_states is None
    plain = model_of(task.schema, [member_of(rival, False)], rival.data, disturbed)
    for chosen in chain(outcome.choices, [[outcome.linear], [rival]]):
        found = _finished(chosen, family, task, goal, workers)
        if passes(found.model, plain, task, goal.horizon, outcome.feedback):
            break
    return found


def _finished(
    chosen: list[Candidate], family: Family, task: Task, goal: Goal, workers: Workers
) -> Identified:
    """Return the model that is the median of some candidates."""
    schema = task.schema
    (first, samples), *others = workers.map(
        lambda winner, rng: adopted(winner, family, schema.inputs, goal.horizon, rng), chosen, None
    )
    closed = bool(first.predictor.noise.order)
    if family.noise_shape.order and not closed:
        noise = _fit_noise(first.trained, samples, family.noise_shape)
        first = first._replace(predictor=first.predictor._replace(noise=noise))
    disturbed = goal.every_horizon or goal.n_states is None
    members = [member_of(first, disturbed)]
    for other, own in others:
        shares = family.describe(other.trained, [], own).get("_shares_")
        members.append(member_of(other, disturbed)._replace(shares=shares))
    net, member = first.predictor.net, members[0]
    attributes = family.describe(first.trained, list(first.losses), samples)
    noise = (
        member.predictor.noise
        if not (closed or member.predictor.n_hidden)
        else silence(len(net.frame.y_scale))
    )
    model = model_of(schema, members, first.data, holds_inputs=disturbed)
    return Identified(model, Fit(net, noise, member.feature_moments, attributes), samples)


def _best_at_horizon(
    plain: Identified, family: Family, task: Task, horizon: int, workers: Workers
) -> Identified:
    """Let noise models compete: a few steps ahead they count, and a one-step fit has the best."""
    fit = plain.fit
    start = linear_start(fit_linear(plain.samples.X, plain.samples.Y, plain.samples.weight))
    fit = fit._replace(
        noise=_fit_noise(start._replace(net=fit.net), plain.samples, family.noise_shape)
    )
    if not fit.noise.order:
        return plain
    own = task.with_lags(plain.model.members[0].lags)
    noisy = plain._replace(model=own.model(fit.net, fit.noise, fit.moments), fit=fit)
    rivals = plain, noisy, _one_step(family, task, workers)
    return min(rivals, key=lambda rival: run_error(rival.model, task, horizon))


def _fit_noise(plant: Start, samples: Samples, shape: NoiseShape) -> Noise:
    """Return a noise network for a plant network that stays as it is."""
    frozen = samples.excerpt(_NOISE_ROWS).objective(plant.net, plant.prior, 0)
    objective = add_noise(frozen, frozen.at(frozen.start), shape)
    return minimize(objective, _NOISE_STEPS).noise if objective.noise.order else objective.noise
