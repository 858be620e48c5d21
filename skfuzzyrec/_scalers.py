"""Seeing through a pipeline's scalers, by folding them into the map behind them."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from ._base import NetworkRegressor
from ._estimation.family import Scaling
from ._jit import Floats
from ._model.networks.foreign import Foreign
from ._model.networks.warped import Warped
from ._model.noise import Noise
from ._records.fill import Moments

SCALERS = MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler


class Folded(NamedTuple):
    """Fitted steps as one map. Only this package's regressors have the other two parts."""

    net: Any
    noise: Noise | None = None
    moments: Moments | None = None


def steps_of(model: Any) -> list[Any]:
    """Return a model's steps, with nested pipelines laid flat."""
    if not isinstance(model, Pipeline):
        return [] if model in (None, "passthrough") else [model]
    return [step for _, own in model.steps for step in steps_of(own)]


def are_linear(steps: list[Any]) -> bool:
    """Tell whether these steps only scale and shift each column."""
    return all(isinstance(step, SCALERS) and not getattr(step, "clip", False) for step in steps)


def scaling_of(scalers: list[Any], n: int) -> Scaling:
    """Return what a chain of fitted linear scalers does to n columns."""
    gain, offset = np.ones(n), np.zeros(n)
    for step in scalers:
        scale = 1.0 if step.scale_ is None else step.scale_
        if isinstance(step, MinMaxScaler):
            gain, offset = gain * scale, offset * scale + step.min_
        else:
            centered = getattr(step, "with_mean", False)
            center = step.mean_ if centered else getattr(step, "center_", None)
            gain, offset = gain / scale, (offset - (0.0 if center is None else center)) / scale
    return Scaling(gain, offset)


def learn_scaling(scalers: list[Any], X: Floats) -> Scaling:
    """Fit a chain of linear scalers, and return what they do."""
    for step in scalers:
        X = np.asarray(step.fit_transform(X))
    return scaling_of(scalers, X.shape[1])


def fold(steps: list[Any], before: Scaling, sizes: Floats | None = None) -> Folded:
    """Return the map that applies a scaling and then these steps, to features of these sizes."""
    *scalers, last = steps
    if not (are_linear(scalers) and isinstance(last, NetworkRegressor)):
        chain = Pipeline([(str(i), step) for i, step in enumerate(steps)]) if scalers else last
        return Folded(Foreign(chain, *before, sizes))
    gain, offset = scaling_of(scalers, len(before.gain))
    whole = Scaling(before.gain * gain, before.offset * gain + offset)
    if last._warp_:
        return Folded(Warped(last._warp_, last._net_, last._moments_).behind(*whole), last._noise_)
    return Folded(last._net_.behind(*whole), last._noise_, last._moments_.behind(*whole))
