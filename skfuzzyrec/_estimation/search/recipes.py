"""The recipes that a search tries: linear ones, openings, and variations on the best so far."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..starts import GENTLE, Shape
from ..structure.selection import DeadTimes
from .candidates import Candidate, Recipe
from .offer import ORDERS, Offer

ARX, FILTER_BANK, RANDOM = range(3)  # the first guesses at hidden states
_COLOURS = (0.0, 10.0, 300.0, np.inf)  # from an output-error fit to a Box-Jenkins fit
_LINEAR_STATES = (1, 2, 3, 4, 6, 8, 12, 16, 22, 30)  # for one output; each other adds one
_UNITS = (3, 5, 8, 12)  # more overfit a short record, and train too slowly on a long one
_WHITENINGS = (0.0, 0.5, 1.0)  # from a NARX model's raw lags to their uncorrelated combinations
_ALPHAS = (0.3, 1.0, 1.0, 5.0)  # the penalties that training starts from
_SHARPNESSES = (GENTLE, 0.5, 0.5, 1.0, 1.0, 2.0, 2.0)  # from nearly polynomial to nearly switching
_CAUTIONS = (2.0, 5.0, 5.0, 10.0)  # about the logarithm of the rows, as in the Bayesian criterion
_VARIED = 0.4  # the chance that a variation redraws each choice
# A variation trains its parent on, takes after it, takes after the linear model, starts afresh
# with a like recipe, or starts afresh with any number of states. These are the chances.
_MOVES = {"go on": 0.25, "inherit": 0.25, "linear": 0.1, "afresh": 0.25, "explore": 0.15}


class Job(NamedTuple):
    """A candidate to make. It takes after any parent, or with `goes_on` is that trained on."""

    recipe: Recipe
    parent: Candidate | None = None
    goes_on: bool = False


class Menu(NamedTuple):
    """What a contest may choose among."""

    n_outputs: int
    variants: list[int]  # the orders on offer for NARX models
    states: range  # and the numbers of hidden states
    colours: Sequence[float]
    feedback: bool  # whether an input reacts to the outputs
    has_taps: bool  # whether any input's lags are open

    @classmethod
    def of(cls, offer: Offer, dead_times: DeadTimes, n_values: float) -> Menu:
        """Return the menu for these inputs, on so many measurements."""
        narx = [Recipe(0, variant=variant) for variant in range(len(ORDERS) * offer.has_narx)]
        distinct = {
            repr(offer.lags(dead_times, own)): own.variant
            for own in reversed(narx)
            if offer.fits(dead_times, own) or not own.variant
        }
        horizon, states = offer.goal.horizon, offer.states(dead_times, n_values)
        feedback = not horizon and not offer.selection.reacting.isdisjoint(dead_times)
        colours = _COLOURS[:1] if horizon else _COLOURS[-1:] if feedback else _COLOURS
        has_taps = bool(offer.selection.optional & offer.selection.earliest.keys())
        variants = sorted(distinct.values())
        return cls(len(offer.task.schema.outputs), variants, states, colours, feedback, has_taps)

    def baselines(self) -> list[Recipe]:
        """Return the linear NARX recipes. The first is plain least squares."""
        recipes = [Recipe(0, variant=variant, one_step=True) for variant in self.variants]
        if self.feedback:
            return recipes + [own._replace(colour=np.inf) for own in recipes]
        return recipes + [Recipe(0, variant=variant) for variant in self.variants[:1]]

    def ladder(self) -> list[list[Recipe]]:
        """Return the linear state-space recipes, in rungs of rising order."""
        orders = sorted({self._states(n) for n in _LINEAR_STATES}) if self.states else []
        starts = (self._colour(3), ARX), (self._colour(1), FILTER_BANK)
        return [[Recipe(n, None, colour, variant) for colour, variant in starts] for n in orders]

    def probes(self) -> list[Job]:
        """Return a few quick jobs, by which to compare two sets of dead times."""
        network = Recipe(0, Shape(5, 0.0, 1.0, 1.0), self._colour(2))
        linear = [*self.baselines()[:1], *(rung[0] for rung in self.ladder()[2:3])]
        return [self._job(1, network), self._job(2, network), *map(Job, linear)]

    def openings(self, linear: Candidate) -> list[Job]:
        """Return the nonlinear jobs to try first: between them they suit most plants."""
        n = max(linear.recipe.n_states - self.n_outputs + 1, 1)
        return [
            self._job(3, Recipe(0, Shape(8, 0.0, 1.0, 1.0), self._colour(2))),
            self._job(n, Recipe(0, Shape(5, 0.0, 1.0, 1.0), self._colour(2)), linear),
            self._job(0, Recipe(0, Shape(8, 0.5, 0.5, 1.0), self._colour(1), variant=2)),
            self._job(4, Recipe(0, Shape(8, 0.0, 1.0, 2.0), self._colour(1), taps=2)),
            self._job(2, Recipe(0, Shape(5, 0.0, 1.0, 0.5), self._colour(3), robust=True)),
            self._job(0, Recipe(0, Shape(8, 0.5, 1.0, GENTLE), self._colour(0))),
            self._job(n + 1, Recipe(0, Shape(8, 0.0, 1.0, 0.5), self._colour(1)), linear),
        ]

    def variation(self, parent: Candidate, linear: Candidate, rng: np.random.RandomState) -> Job:
        """Return a job that changes something about a good candidate."""

        def varied(options: Any, old: Any = None) -> Any:
            fresh = options[rng.randint(len(options))]
            return fresh if old is None or rng.uniform() < _VARIED else old

        old, move = parent.recipe, rng.choice(list(_MOVES), p=list(_MOVES.values()))
        recipe = old._replace(
            colour=old.colour if old.one_step else varied(self.colours, old.colour),
            robust=varied((False, True), old.robust),
            caution=varied(_CAUTIONS, old.caution),
        )
        if move == "go on" and (recipe != old or not parent.is_settled):
            return Job(recipe, parent, goes_on=True)
        shapes = _UNITS, _WHITENINGS, _ALPHAS, _SHARPNESSES
        recipe = recipe._replace(
            shape=Shape(*map(varied, shapes, old.shape or [None] * len(shapes), strict=True)),
            variant=varied(range(len(ORDERS)), old.variant),
            taps=varied((0, 0, 1, 2), old.taps),
        )
        n_states = old.n_states and max(old.n_states - self.n_outputs + varied((0, 1, 1, 2, 2)), 1)
        if move == "explore":
            n_states = varied((0, 2, 3, 4, 5))
        source = {"go on": parent, "inherit": parent, "linear": linear}.get(move)
        return self._job(n_states, recipe, source)

    def _job(self, n_states: int, recipe: Recipe, parent: Candidate | None = None) -> Job:
        """Return the job on offer that is nearest to one of so many states for one output."""
        recipe = recipe._replace(taps=recipe.taps * self.has_taps)
        if self.states and (n_states or not self.variants):
            shape = recipe.shape and recipe.shape._replace(whitening=0.0)
            changes: dict[str, Any] = {"shape": shape, "variant": RANDOM, "one_step": False}
            return Job(recipe._replace(n_states=self._states(n_states or 2), **changes), parent)
        variant = recipe.variant if recipe.variant in self.variants else 0
        return Job(recipe._replace(n_states=0, variant=variant, one_step=self.feedback))

    def _colour(self, place: int) -> float:
        return self.colours[min(place, len(self.colours) - 1)]

    def _states(self, n_for_one_output: int) -> int:
        return min(max(n_for_one_output + self.n_outputs - 1, self.states[0]), self.states[-1])
