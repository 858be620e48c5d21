"""The linear baseline: the best linear model by cross-validation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._jit import Bools
from ..solver import minimize
from .boundedness import Stress, creeps
from .candidates import Candidate, Recipe
from .committee import Median
from .training import training_criterion
from .validation import Validation

_KEPT = 5  # after two folds have shown which recipes are hopeless
_PARAMETER_PRICE = 3.0  # over the rows: a little above Akaike's
_TIE = 0.025  # in log error; within it the simpler recipe wins
_RIVAL = 0.3  # in log error; within it a recipe has a say in what is typical
_ODD = 0.1  # of the held-out mean square error: a model this far from its rivals is a fluke
# On short runs an unstable mode can fit by luck. So a model that goes this many ranges away
# under stress must gain this much in log error, as it does where the plant is unstable.
_RUNAWAY, _RUNAWAY_PRICE = 100.0, 2.0
_STEPS = 10  # on all the rows, after the fit on a fold

Job = tuple[Recipe, Bools]  # with the rows to hold out
Train = Callable[[list[Job]], list[Candidate]]


class Baseline(NamedTuple):
    """A linear recipe's candidates."""

    by_fold: list[Candidate]
    whole: Candidate  # trained on every row


def best_baseline(
    recipes: list[Recipe], folds: list[Bools], train: Train, validation: Validation, hurried: bool
) -> Baseline:
    """Return the simplest of the best recipes, which come the simplest first.

    Slow modes can fit a record's drifts, pass a fold by luck and then run away. So a winner
    that is far from the median of its near rivals gives way to the most typical of them.
    If `hurried`, the first fold alone decides.
    """
    data = validation.data
    runaways: set[Recipe] = set()
    price, stress = _PARAMETER_PRICE / data.weight.sum(), Stress(data, np.random.RandomState(0))

    def runs_away(linear: Candidate) -> bool:
        limit = _RUNAWAY * np.ptp(data.Y, axis=0)
        return not validation.corrected and bool(np.any(stress.reach(linear) > limit))

    def score(trained: list[Candidate]) -> float:
        first, error = trained[0], np.mean([c.held_out for c in trained])
        n_free = first.start.n_free - first.predictor.n_hidden**2  # less the basis
        return float(error + price * n_free + _RUNAWAY_PRICE * (first.recipe in runaways))

    def baseline(trained: list[Candidate]) -> Baseline:
        first, whole = trained[0], retrained(trained[0], validation)
        is_spoilt = runs_away(whole) > runs_away(first) or creeps(whole, data) > creeps(first, data)
        return Baseline(trained, first if is_spoilt else whole)

    results: list[list[Candidate]] = [[] for _ in recipes]
    for i, held in enumerate(folds):
        trained = train(
            [(own, held) for own in ([c.recipe for c, *_ in results] if i else recipes)]
        )
        results = [[*earlier, own] for earlier, own in zip(results, trained, strict=True)]
        runaways |= {own.recipe for own in trained if i == 0 and runs_away(own)}
        if i == (0 if hurried else 1):
            ranked = np.argsort([*map(score, results)])[: 1 if hurried else _KEPT]
            results = [results[k] for k in np.sort(ranked)]
    best = min(map(score, results))
    rivals = [baseline(own) for own in results if score(own) <= best + _RIVAL]
    winner = next(own for own in rivals if score(own.by_fold) <= best + _TIE)
    if len(rivals) < 3 or validation.corrected:
        return winner
    place = next(i for i, own in enumerate(rivals) if own is winner)
    return rivals[_unless_odd(place, [own.whole for own in rivals], best, validation)]


def _unless_odd(favourite: int, fits: list[Candidate], error: float, validation: Validation) -> int:
    """Return the favourite, or the fit nearest their median if it is a fluke beside this error."""
    median = Median(fits, validation, np.random.RandomState(0))
    distances = [median.error(median.predict(fit)) for fit in fits]
    return favourite if distances[favourite] < error + np.log(_ODD) else int(np.argmin(distances))


def typical(linear: Baseline, validation: Validation) -> Candidate:
    """Return the model of all the rows, unless that has left its folds' models to fit a drift.

    An ARX model does so with its spare lags. A state-space model's order was chosen to have none.
    """
    if len(linear.by_fold) < 3 or validation.corrected or linear.whole.initial:
        return linear.whole
    fits = [linear.whole, *linear.by_fold]
    return fits[_unless_odd(0, fits, float(np.mean([c.held_out for c in fits[1:]])), validation)]


def retrained(linear: Candidate, validation: Validation, moved: bool = False) -> Candidate:
    """Return a linear model trained on every row; `moved` if those are not its own data."""
    criterion = training_criterion(linear, validation, np.zeros(len(validation.data.Y), dtype=bool))
    linear = linear.moved_to(criterion) if moved else linear
    return linear.at(minimize(linear.objective(criterion), _STEPS))
