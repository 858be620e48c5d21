"""Refitting a model by a gain and an offset on each signal: few numbers, that hold everywhere."""

import numpy as np
from scipy.optimize import least_squares

from .._jit import Floats, Ints
from .._model.member import Member
from .._model.model import Model
from .._model.prediction import run_windows
from .._model.predictor import Predictor
from .._records.record import Record

_SPREAD = 0.3  # of a log gain, and of an offset in deviations: about what a drift may change
_PRIOR = 0.1  # its weight is slight, since the errors shrink far below their first size
_EVALUATIONS = 6  # of the errors and their slopes: the problem is nearly linear
_SETTLED = 0.02  # a relative fall in the squared errors that is worth no further step
_DIVERGED = 1e3  # deviations


def recalibrated(model: Model, signals: Floats, horizon: int) -> Model:
    """Return the model that best predicts a run, in windows of `horizon` steps."""
    record = Record.of_run(signals)
    used = np.union1d(model.schema.outputs, model.schema.used_inputs)
    origins = np.arange(model.warm_up, len(signals), horizon)
    stops, muted = np.append(origins[1:], len(signals)), np.ones(len(origins), dtype=bool)
    Y = signals[model.warm_up :, model.schema.outputs]
    center, spread = model.usual_signals()

    def changed(offsets: Floats) -> Model:
        gain, shift = np.ones(len(center)), np.zeros(len(center))
        log_gain, move = _SPREAD * offsets.reshape(2, -1)
        gain[used], shift[used] = np.exp(log_gain), move * np.nan_to_num(spread[used], posinf=0)
        offset = center * (1 - gain) + shift
        return model.with_predictors(_seeing(model, own, gain, offset) for own in model.members)

    def errors(offsets: Floats) -> Floats:
        predicted = run_windows(changed(offsets), record, origins, stops, muted=muted)
        relative = np.nan_to_num((predicted - Y) / model.spread, nan=_DIVERGED)
        return np.where(np.isnan(Y), 0, np.clip(relative, -_DIVERGED, _DIVERGED))

    start = np.zeros(2 * len(used))
    # A window's errors are worth about one sample.
    scale = np.sqrt(horizon * np.mean(errors(start) ** 2, axis=0)) + 1e-12

    def residuals(offsets: Floats) -> Floats:
        return np.append(errors(offsets) / scale, _PRIOR * offsets)

    return changed(least_squares(residuals, start, ftol=_SETTLED, max_nfev=_EVALUATIONS).x)


def _seeing(model: Model, member: Member, gain: Floats, offset: Floats) -> Predictor:
    """Return the predictor for which ``gain * signals + offset`` behave as the signals did."""
    predictor, outputs, n_hidden = member.predictor, model.schema.outputs, member.predictor.n_hidden

    def padded(signals: Ints) -> tuple[Floats, Floats]:
        return np.append(gain[signals], np.ones(n_hidden)), np.append(
            offset[signals], np.zeros(n_hidden)
        )

    net = predictor.net.behind(*padded(member.lags.signal))
    return predictor._replace(net=net._replace(frame=net.frame.undone(*padded(outputs))))
