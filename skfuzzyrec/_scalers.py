"""Seeing through a pipeline's scalers, by folding them into the plant behind them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from ._base import NetworkRegressor
from ._jit import Floats
from ._model.noise import Noise, silence
from ._records.fill import Moments


class _Foreign(NamedTuple):
    """Another library's regressor, behind an affine map of its features."""

    regressor: Any
    gain: Floats
    offset: Floats

    def predict(self, X: Floats) -> Floats:
        X = X * self.gain + self.offset
        if not hasattr(self.regressor, "feature_names_in_"):
            return self.regressor.predict(X)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return self.regressor.predict(X)


def steps_of(model: Any) -> list[Any]:
    """Return a model's steps, with nested pipelines laid flat."""
    if not isinstance(model, Pipeline):
        return [] if model in (None, "passthrough") else [model]
    return [step for _, own in model.steps for step in steps_of(own)]


def scaling_of(steps: list[Any], n: int) -> tuple[Floats, Floats] | None:
    """Return the gain and offset that a chain of scalers applies; None for any other step."""
    gain, offset = np.ones(n), np.zeros(n)
    for step in steps:
        if isinstance(step, MinMaxScaler) and not step.clip:
            gain, offset = gain * step.scale_, offset * step.scale_ + step.min_
        elif isinstance(step, StandardScaler | RobustScaler | MaxAbsScaler):
            center = (
                step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
            )
            scale = 1.0 if step.scale_ is None else step.scale_
            gain, offset = gain / scale, (offset - (0.0 if center is None else center)) / scale
        else:
            return None
    return gain, offset


def unscaled(moments: Moments, gain: Floats, offset: Floats) -> Moments:
    """Return the moments of x, given those of ``gain * x + offset``."""
    return Moments((moments.mean - offset) / gain, moments.covariance / gain / gain[:, None])


def fold(
    steps: list[Any], gain: Floats, offset: Floats, n_outputs: int = 1
) -> tuple[Any, Noise, Moments | None]:
    """Return the plant and noise that equal these steps on ``gain * features + offset``."""
    scaling = scaling_of(steps[:-1], len(gain))
    if scaling is None or not isinstance(steps[-1], NetworkRegressor):
        chain = (
            Pipeline([(str(i), step) for i, step in enumerate(steps)]) if steps[1:] else steps[0]
        )
        return _Foreign(chain, gain, offset), silence(n_outputs), None
    gain, offset = gain * scaling[0], offset * scaling[0] + scaling[1]
    net, frame = steps[-1]._net_, steps[-1]._net_.frame
    frame = frame._replace(
        center=(frame.center - offset) / gain, mixing=frame.mixing * gain[:, None]
    )
    return net._replace(frame=frame), steps[-1]._noise_, unscaled(steps[-1]._moments_, gain, offset)
