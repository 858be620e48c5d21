"""A few operating regimes, each with a first-order model with dead time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.tree import DecisionTreeRegressor

from ._jit import Bools, Floats, Ints
from ._model.prediction import judged
from ._model.responses import local_responses
from ._view import view_of

_MOST_REGIMES, _MOST_SIGNALS = 7, 3  # what a reader can keep in mind
_POINTS, _LEAST_SHARE = 400, 0.03  # rows that are looked at, and of those in one regime
_TIMES = 20  # at which responses are compared, closer together early on
_LINEAR_PART = 0.3  # of the typical response: larger ones are compared by their ratio
_GOOD_ENOUGH, _WORTHWHILE = 0.07, 1.15  # a spread within regimes; and times the least possible
_UNSETTLED = 0.3  # a response that ends this far from its gain is an integrator's
_DIED_AWAY = 0.1  # of the slowest mode, by the end of the responses
_RAMP = 100  # samples after its dead time, by which an integrator's other lags have passed
_UNSTABLE = 1.001  # a pole's radius that is more than an integrator's rounding
_EARLY, _LATE = 1 - np.exp(-1 / 3), 1 - np.exp(-1)  # Smith's two points on a step response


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

        levels = [[*map(_named, self.conditions)], self.outputs, self.inputs]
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
            lines.append(f"Regime {r + 1} ({self.shares[r]:.0%} of the data): {_named(condition)}")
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
    dynamic, record = view.dynamic(), view.read(X)[1]
    schema, (_, spread) = dynamic.schema, dynamic.usual_signals()
    known = ~np.isnan(dynamic.held(record).signals[:, schema.used_inputs]).any(axis=1)
    rows = np.flatnonzero(judged(dynamic, record, 1, measured=False) & known)
    if not len(rows):
        raise ValueError(
            f"X has no row with all its inputs after the {dynamic.warm_up} of warm-up."
        )
    found = local_responses(dynamic, record, rows[:: 1 + len(rows) // _POINTS])
    sources = schema.used_inputs if len(schema.used_inputs) else schema.outputs
    units = np.nan_to_num(spread[sources], posinf=0) / dynamic.spread[:, None]
    used = np.append(schema.used_inputs, schema.outputs)
    names, signals = [str(schema.labels[s]) for s in used], found.signals[:, used]
    groups = _partition(signals, found.steps * units, found.radius > _UNSTABLE)

    numbers, fitted = [], np.zeros_like(found.steps)
    stable = found.radius <= _UNSTABLE
    for points, _ in groups:
        steps, gains = (np.median(own[points], axis=0) for own in (found.steps, found.gains))
        radius = np.median(found.radius[points])
        if min(radius, 1) ** len(steps) < _DIED_AWAY:  # so a gain near zero is no integrator's
            gains = np.where(_is_unsettled(steps[-1], gains), steps[-1], gains)
        numbers.append(_first_order(steps, gains))
        fitted[points] = _response(numbers[-1], len(steps))
        if radius > _UNSTABLE:
            numbers[-1][:], stable[points] = np.nan, False
    gains, lags, dead_times = np.moveaxis(np.array(numbers), 1, 0)
    misses, sizes = (
        np.linalg.norm(own[stable] * units) for own in (fitted - found.steps, found.steps)
    )
    period = schema.clock.period
    return Regimes(
        names[: len(schema.used_inputs)] or [f"disturbance of {name}" for name in view.outputs],
        view.outputs,
        [{names[j]: span for j, span in box.items()} for _, box in groups],
        np.array([len(points) / len(signals) for points, _ in groups]),
        [
            dict(zip(names, np.median(signals[points], axis=0).tolist(), strict=True))
            for points, _ in groups
        ],
        np.where(np.isinf(lags), gains / period, gains),
        lags * period,
        dead_times * period,
        float(misses / (sizes + 1e-300)),
    )


Box = dict[int, tuple[float, float]]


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


def _is_unsettled(last: Floats, gains: Floats) -> Bools:
    return np.abs(last - gains) > _UNSETTLED * np.abs(gains)


def _first_order(steps: Floats, gains: Floats) -> Floats:
    """Return the gains, time constants and dead times of some step responses, in samples."""
    numbers, last = np.zeros((3, *gains.shape)), len(steps) - 1
    for at in map(tuple, np.argwhere(steps[-1] != 0)):
        response, gain = steps[:, *at], gains[at]
        if _is_unsettled(response[-1], gain):
            middle = min(last, int(np.argmax(response != 0)) + _RAMP)
            rate = response[middle] - response[middle - 1]
            numbers[:, *at] = (
                rate,
                np.inf,
                max(middle - abs(response[middle] / (rate or 1)), 0),
            )
        else:
            risen = np.maximum.accumulate(response / gain)
            early, late = (_crossing(risen, level) for level in (_EARLY, _LATE))
            lag = min(1.5 * (late - early), late)
            numbers[:, *at] = gain, lag, late - lag
    return numbers


def _crossing(rising: Floats, level: float) -> float:
    k = int(np.searchsorted(rising, level))
    return k - (rising[k] - level) / (rising[k] - rising[k - 1]) if k else 0.0


def _response(numbers: Floats, n_steps: int) -> Floats:
    gains, lags, dead_times = numbers
    since = np.arange(n_steps)[:, None, None] - dead_times
    lagging = np.where(lags > 0, 1 - np.exp(-np.maximum(since, 0) / (lags + 1e-300)), since >= 0)
    return gains * np.where(np.isinf(lags), np.maximum(since, 0), lagging)


def _named(condition: dict[str, tuple[float, float]]) -> str:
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
