"""A few operating regimes, each with a first-order model with dead time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.tree import DecisionTreeRegressor

from ._jit import Bools, Floats, Ints
from ._model.model import Model
from ._model.prediction import judged
from ._model.responses import Responses, local_responses
from ._process_model import ProcessModel, first_order, is_unsettled
from ._records.record import Record
from ._view import view_of

_MOST_REGIMES, _MOST_SIGNALS = 7, 3  # what a reader can keep in mind
_POINTS, _LEAST_SHARE = 400, 0.03  # rows that are looked at, and of those in one regime
_TIMES = 20  # at which responses are compared, closer together early on
_LINEAR_PART = 0.3  # of the typical response: larger ones are compared by their ratio
_GOOD_ENOUGH, _WORTHWHILE = 0.07, 1.15  # a spread within regimes; and times the least possible
_DIED_AWAY = 0.1  # of the slowest mode, by the end of the responses
_UNSTABLE = 1.001  # a pole's radius that is more than an integrator's rounding


@dataclass(frozen=True)
class Regimes:
    """A model's operating regimes. ``print`` gives them as text.

    Attributes
    ----------
    inputs, outputs : list of str
        The names. A time series has a disturbance for each output as its inputs.
    conditions : list of dict
        For each regime, the range ``(low, high)`` of up to three signals.
    shares : ndarray of shape (n_regimes,)
        The part of the record in each.
    points : list of dict
        A typical operating point of each.
    gains, time_constants, dead_times : ndarray of shape (n_regimes, n_outputs, n_inputs)
        In the record's units, with seconds for dates. An integrator's time constant is infinite,
        and its gain is for each unit of time. All are NaN where the model is unstable.
    error : float
        How far these step responses are from the model's stable ones, in relative root mean square.

    Examples
    --------
    >>> from skfuzzyrec.inspection import Regimes
    >>> hasattr(Regimes, "to_frame")
    True
    """

    inputs: list[str]
    outputs: list[str]
    conditions: list[dict[str, tuple[float, float]]]
    shares: Floats
    points: list[dict[str, float]]
    gains: Floats
    time_constants: Floats
    dead_times: Floats
    error: float

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each regime, output and input."""
        import pandas as pd

        levels = [[*map(in_words, self.conditions)], self.outputs, self.inputs]
        columns = {
            "gain": self.gains,
            "time constant": self.time_constants,
            "dead time": self.dead_times,
        }
        index = pd.MultiIndex.from_product(levels, names=["regime", "output", "input"])
        return pd.DataFrame({name: own.ravel() for name, own in columns.items()}, index)

    def __str__(self) -> str:
        lines = []
        for r, condition in enumerate(self.conditions):
            lines.append(
                f"Regime {r + 1} ({self.shares[r]:.0%} of the data): {in_words(condition)}"
            )
            for o, i in np.ndindex(self.gains.shape[1:]):
                numbers = (
                    own[r, o, i] for own in (self.gains, self.time_constants, self.dead_times)
                )
                lines.append(f"  {self.inputs[i]} to {self.outputs[o]}: {_described(*numbers)}")
        return "\n".join([*lines, f"These miss the model's step responses by {self.error:.0%}."])


def operating_regimes(model: Any, X: ArrayLike) -> Regimes:
    """Sum up any dynamic model as at most seven regimes, with gains, lags and dead times.

    Each row of the record stands for the steady state under its inputs, if there is one. A
    regression tree groups those by the model's response to small steps.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor`, or a Pipeline with an embedding.
    X : array-like or DataFrame
        A record that shows where the plant operates, such as the training record.

    Returns
    -------
    Regimes

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.inspection import operating_regimes
    >>> u = np.random.default_rng(0).normal(size=100)
    >>> X = np.c_[u, lfilter([0, 0, 0, 0.2], [1, -0.9], u)]
    >>> print(operating_regimes(NARXRegressor().fit(X, X[:, 1]), X))
    Regime 1 (100% of the data): everywhere
      x0 to x1: gain 2, time constant 9.5, dead time 2
    These miss the model's step responses by 0%.
    """
    view = view_of(model)
    dynamic = view.dynamic()
    schema, found = dynamic.schema, responses_along(dynamic, view.read(X)[1])
    used, units = np.append(schema.used_inputs, schema.outputs), usual_units(dynamic)
    regimes = regimes_of(found, used, units)

    shape, times = found.gains.shape[1:], np.arange(found.steps.shape[1], dtype=np.float64)
    numbers, fitted = np.full((len(regimes), *shape, 3), np.nan), np.zeros_like(found.steps)
    stable = found.radius <= _UNSTABLE
    for regime, own in zip(regimes, numbers, strict=True):
        stable[regime.points] &= regime.is_stable
        for o, i in np.ndindex(shape) if regime.is_stable else ():
            lag = first_order(regime.steps[:, o, i], float(regime.gains[o, i]))
            fitted[regime.points, :, o, i] = lag.step(times)
            own[o, i] = _numbers(lag.in_time_units(schema.clock.period))
    misses, sizes = (
        np.linalg.norm(own[stable] * units) for own in (fitted - found.steps, found.steps)
    )
    names = [str(label) for label in schema.labels]
    gains, lags, dead_times = np.moveaxis(numbers, -1, 0)
    return Regimes(
        [names[s] for s in schema.used_inputs] or [f"disturbance of {own}" for own in view.outputs],
        view.outputs,
        [{names[s]: span for s, span in regime.box.items()} for regime in regimes],
        np.array([len(regime.points) / len(found.signals) for regime in regimes]),
        [{names[s]: float(regime.center[s]) for s in used} for regime in regimes],
        gains,
        lags,
        dead_times,
        float(misses / (sizes + 1e-300)),
    )


def _numbers(lag: ProcessModel) -> tuple[float, float, float]:
    return lag.gain, np.inf if lag.integrates else lag.time_constant, lag.dead_time


type Box = dict[int, tuple[float, float]]  # the range of each of a few signals


class Regime(NamedTuple):
    """Some operating points with like responses, and the median of those."""

    box: Box
    points: Ints
    center: Floats  # of all the signals
    steps: Floats  # (n_steps, n_outputs, n_inputs)
    gains: Floats  # (n_outputs, n_inputs)
    is_stable: bool


def responses_along(model: Model, record: Record) -> Responses:
    """Return the model's responses at operating points from all over a record."""
    known = ~np.isnan(model.held(record).signals[:, model.schema.used_inputs]).any(axis=1)
    rows = np.flatnonzero(judged(model, record, 1, measured=False) & known)
    if not len(rows):
        raise ValueError(f"X has no row with all its inputs after the {model.warm_up} of warm-up.")
    return local_responses(model, record, rows[:: 1 + len(rows) // _POINTS])


def usual_units(model: Model) -> Floats:
    """Return what turns each gain into deviations of its output for a deviation of its input."""
    schema, spread = model.schema, model.usual_signals()[1]
    sources = schema.used_inputs if len(schema.used_inputs) else schema.outputs
    return np.nan_to_num(spread[sources], posinf=0) / model.spread[:, None]


def regimes_of(found: Responses, premises: Ints, units: Floats) -> list[Regime]:
    """Group operating points by some of their signals, into regimes with like responses."""
    regimes, unstable = [], found.radius > _UNSTABLE
    for points, box in _partition(found.signals[:, premises], found.steps * units, unstable):
        center, steps, gains, radius = (np.median(own[points], axis=0) for own in found)
        has_settled = min(float(radius), 1) ** len(steps) < _DIED_AWAY
        if has_settled:  # so a gain near zero is no integrator's
            gains = np.where(is_unsettled(steps[-1], gains), steps[-1], gains)
        box = {int(premises[j]): span for j, span in box.items()}
        regimes.append(Regime(box, points, center, steps, gains, bool(radius <= _UNSTABLE)))
    return regimes


def _partition(signals: Floats, steps: Floats, unstable: Bools) -> list[tuple[Ints, Box]]:
    """Return the points and the signals' ranges of as few regimes as tell the responses apart."""
    times = np.unique(np.geomspace(1, steps.shape[1], _TIMES).astype(np.int64)) - 1
    typical = np.median(np.abs(steps[:, -1]), axis=0).max() + 1e-300
    targets = np.arcsinh(steps[:, times].reshape(len(steps), -1) / (_LINEAR_PART * typical))
    # Unstable responses differ wildly, and all say the same: the last target.
    targets[unstable] = np.median(targets, axis=0)
    targets = np.column_stack([targets, unstable])
    center, scale = signals.mean(axis=0), signals.std(axis=0) + 1e-300
    Z = (signals - center) / scale
    options = {"max_depth": _MOST_SIGNALS, "min_samples_leaf": _LEAST_SHARE}
    trees = [
        DecisionTreeRegressor(max_leaf_nodes=n, random_state=0, **options).fit(Z, targets)
        for n in range(2, _MOST_REGIMES + 1)
    ]
    fits = [targets.mean(axis=0), *(tree.predict(Z).reshape(targets.shape) for tree in trees)]
    spreads = np.sqrt([np.mean((targets - fit) ** 2, axis=0) for fit in fits])
    kinds = spreads[:, :-1].max(axis=1), spreads[:, -1]
    chosen = max(int(np.argmax(own <= max(_GOOD_ENOUGH, _WORTHWHILE * own.min()))) for own in kinds)
    if not chosen:
        return [(np.arange(len(Z)), {})]
    tree, leaves = trees[chosen - 1].tree_, trees[chosen - 1].apply(Z)

    def below(node: int, box: Box) -> list[tuple[Ints, Box]]:
        if tree.children_left[node] < 0:
            return [(np.flatnonzero(leaves == node), box)]
        j = int(tree.feature[node])
        cut = float(center[j] + scale[j] * tree.threshold[node])
        (low, high) = box.get(j, (-np.inf, np.inf))
        left = below(tree.children_left[node], box | {j: (low, cut)})
        return left + below(tree.children_right[node], box | {j: (cut, high)})

    return below(0, {})


def in_words(condition: dict[str, tuple[float, float]]) -> str:
    """Return the ranges of some signals as a phrase."""

    def span(name: str, low: float, high: float) -> str:
        if np.isinf(low) or np.isinf(high):
            return f"{name} up to {high:.4g}" if np.isinf(low) else f"{name} above {low:.4g}"
        return f"{name} from {low:.4g} to {high:.4g}"

    return ", ".join(span(name, *ends) for name, ends in condition.items()) or "everywhere"


def _described(gain: float, lag: float, dead_time: float) -> str:
    if np.isnan(gain) or not gain:
        return "unstable" if gain else "no effect"
    if np.isinf(lag):
        return f"integrates at {gain:.3g} for each unit of time, dead time {dead_time:.3g}"
    return f"gain {gain:.3g}, time constant {lag:.3g}, dead time {dead_time:.3g}"
