"""The recipes that a search may try: linear baselines, random ones, and variations on the best."""

from typing import Any, NamedTuple

import numpy as np

from ..starts import GENTLE, Shape
from .candidates import Recipe

_EXTRA_STATES = (0, 1, 2, 3, 4, 5, 7, 11)  # beyond one for each output
_FIRST_EXTRA_STATES = (1, 2, 2, 3, 3, 4, 5)  # most plants need few
_N_REALIZATIONS = 3  # first guesses at the states, from ARX models and a filter bank
_UNITS = (3, 5, 8, 12)  # more overfit a short record, and train too slowly on a long one
_WHITENINGS = (0.0, 0.5, 1.0)  # from the raw lags to their uncorrelated combinations
# From nearly polynomial units to nearly switching ones.
_SHARPNESSES = (GENTLE, 0.5, 1.0, 1.0, 2.0)
# A state's slightest change adds up over a run, so hidden states need the stronger penalty.
_NARX_ALPHAS, _STATE_ALPHAS = (0.1, 0.5, 2.5, 10.0), (0.3, 1.0, 3.0, 10.0, 30.0)
# Mostly whole runs, since few records drift.
_NARX_MEMORIES, _STATE_MEMORIES = (None, None, None, None, 200, 40), (None, None, None, 30, 5)
_NARX_SHARE = 0.3  # of random recipes, where hidden states are allowed too
_VARIED = 0.3  # the chance that a variation redraws each choice
# Their states are those beyond one for each output.
_OPENINGS = (
    Recipe(3, 1, 1, None, Shape(8, 0.0, 1.0, 1.0)),
    Recipe(0, 1, 0, None, Shape(8, 0.5, 0.5, 1.0)),
    Recipe(2, 0, 2, None, Shape(5, 0.0, 3.0, 1.0)),
    Recipe(1, 0, 0, None, Shape(8, 0.0, 1.0, 2.0)),
    Recipe(5, 1, 1, None, Shape(12, 0.0, 0.3, 1.0)),
    Recipe(3, 2, 1, None, Shape(8, 0.0, 1.0, 0.5)),
    Recipe(0, 0, 0, 200, Shape(3, 0.5, 2.5, 2.0)),
    Recipe(2, 1, 0, 30, Shape(3, 0.0, 10.0, 1.0)),
)
_NARX_OPENINGS = (
    Recipe(0, 1, 0, None, Shape(12, 1.0, 0.1, 1.0)),
    Recipe(0, 0, 0, None, Shape(8, 0.5, 1.0, GENTLE)),
    Recipe(0, 1, 0, None, Shape(5, 0.0, 0.5, 1.0)),
    Recipe(0, 0, 0, None, Shape(8, 0.5, 0.5, 1.0)),
    Recipe(0, 1, 0, None, Shape(5, 0.0, 10.0, GENTLE)),
    Recipe(0, 0, 0, 200, Shape(3, 0.5, 2.5, 2.0)),
    Recipe(0, 1, 0, None, Shape(20, 1.0, 0.1, 1.0)),
    Recipe(0, 0, 0, None, Shape(5, 1.0, 1.0, GENTLE)),
)


class Menu(NamedTuple):
    """What a search may choose among."""

    n_outputs: int
    n_narx_lags: int  # the sets of lags on offer for NARX models
    n_state_lags: int  # and for state-space models
    n_states: int | None  # if the user has fixed it
    most_states: int
    whole: bool  # whether the criterion leaves no choice of memory

    def baselines(self) -> list[Recipe]:
        """Return the linear recipes, the simplest first."""
        memories = [None] if self.whole else [1, None]
        recipes = [
            Recipe(0, i, memory=memory) for i in range(self.n_narx_lags) for memory in memories
        ]
        for n in dict.fromkeys(self._orders((0, 1, 2, 3)) if self.n_state_lags else ()):
            recipes += [Recipe(n, realization=r) for r in (0, _N_REALIZATIONS - 1)]
        return recipes

    def openings(self) -> list[Recipe]:
        """Return the nonlinear recipes to try first: between them they suit most plants."""
        recipes = []
        for recipe in _OPENINGS if self.n_state_lags else _NARX_OPENINGS:
            recipe = recipe._replace(memory=None if self.whole else recipe.memory)
            if not recipe.n_states and self.n_narx_lags:
                recipes.append(recipe._replace(lags=min(recipe.lags, self.n_narx_lags - 1)))
            else:
                (n_states,) = self._orders((recipe.n_states,))
                lags = min(recipe.lags, self.n_state_lags - 1)
                recipes.append(recipe._replace(n_states=n_states, lags=lags))
        return recipes

    def draw(self, rng: np.random.RandomState, like: Recipe | None = None) -> Recipe:
        """Return a random nonlinear recipe, or a variation on one."""

        def choose(options: Any, old: Any) -> Any:
            fresh = options[rng.randint(len(options))]
            return old if like and rng.uniform() > _VARIED else fresh

        narx = not self.n_state_lags or (self.n_narx_lags > 0 and rng.uniform() < _NARX_SHARE)
        narx = not like.n_states if like else narx
        old = like or Recipe(0)
        shape = old.shape or Shape(_UNITS[rng.randint(len(_UNITS))], 0.5, 3.0, 1.0)
        shape = Shape(
            choose(_UNITS, shape.n_units),
            choose(_WHITENINGS, shape.whitening) if narx else 0.0,
            choose(_NARX_ALPHAS if narx else _STATE_ALPHAS, shape.alpha),
            choose(_SHARPNESSES, shape.sharpness),
        )
        memory = (
            None if self.whole else choose(_NARX_MEMORIES if narx else _STATE_MEMORIES, old.memory)
        )
        if narx:
            return Recipe(0, choose(range(self.n_narx_lags), old.lags), 0, memory, shape)
        orders = self._orders(_FIRST_EXTRA_STATES)
        if like:  # a neighbouring order
            ladder = sorted(set(self._orders(_EXTRA_STATES)))
            at = ladder.index(like.n_states)
            orders = ladder[max(at - 1, 0) : at] + ladder[at + 1 : at + 3] or ladder
        lags = choose(range(self.n_state_lags), old.lags)
        realization = choose(range(_N_REALIZATIONS), old.realization)
        return Recipe(choose(orders, old.n_states), lags, realization, memory, shape)

    def _orders(self, extras: tuple[int, ...]) -> list[int]:
        return [self.n_states or min(self.n_outputs + extra, self.most_states) for extra in extras]
