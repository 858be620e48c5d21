"""Following a plant that drifts, by moving-horizon estimation of a model's gains and weights.

Every so many samples, a challenger is fitted to the recent ones but the last. It takes over
only if it predicts those last ones clearly better. So a steady plant keeps its model.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._jit import Floats
from .._model.member import Member
from .._model.model import Model
from .._model.prediction import ahead
from .._model.predictor import Predictor
from .._model.recursion import Segments
from .._records.cleaning import find_used_faults
from .._records.clock import Runs
from .._records.endings import find_endings, joins, last_runs
from .._records.fill import complete_rows
from .._records.record import History, Record
from .gains import recalibrated
from .refitting import refitting
from .search.candidates import log_error
from .search.data import Criterion, EstimationData
from .solver import minimize

PERIOD = 50  # samples between challenges
_WINDOW, _JUDGED = 600, 100  # the samples that a challenger learns from, and is judged on
_WINDOWS = (250, _WINDOW)  # after a sudden change, only the samples since then tell of the plant
_FEWEST = 40  # measurements to learn from, and to judge on
_HORIZON = 20  # steps, at which a model is judged beside one step
# Falls in the mean of those log errors that chance seldom gives. New weights may do harm where the
# plant has not lately been, so they must gain the second until it is known to drift.
_CLEAR, _VERY_CLEAR = 0.4, 1.0
_STEPS = 6  # a refit is nearly linear, and starts near its end
# The pull towards the old weights. A target that is no signal has no gain to refit first, so its
# weights must move further.
_ALPHA, _TARGET_ALPHA = 30.0, 1.0
# A sample this many standard deviations from both the training mean and the last sound sample is a
# fill value, unless there has been no sound one for so many rows.
_ABSURD, _PATIENCE = 30.0, 100


class Course(NamedTuple):
    """How adaptation has gone so far."""

    n_new: int = 0  # samples since the last challenge
    drifts: bool = False  # whether a challenger has ever won


class Adapter(NamedTuple):
    """A model, and the latest samples of its plant."""

    model: Model
    signals: Floats
    course: Course

    @classmethod
    def of(cls, model: Model, signals: Floats, course: Course) -> Adapter:
        """Return the adapter that goes on from some samples."""
        if not all(member.predictor.net.compiled for member in model.members):
            raise TypeError(
                "Only this package's regressors can adapt, with nothing but linear scalers before "
                "them."
            )
        return cls(model, signals[-_WINDOW - model.warm_up :], course)

    def screened(self, signals: Floats) -> Floats:
        """Return the next samples, with NaN for absurd values: those cannot wait for cleaning."""
        center, spread = self.model.usual_signals()
        joined, n = np.concatenate([self.signals, signals]), len(self.signals)
        for row, s in np.argwhere(np.abs(signals - center) > _ABSURD * spread):
            before = joined[max(n + row - _PATIENCE, 0) : n + row, s]
            is_near = np.abs(before - signals[row, s]) <= _ABSURD * spread[s]
            if not (is_near.any() or np.isnan(before).sum() == _PATIENCE):
                joined[n + row, s] = np.nan
        return joined[n:]

    def after(self, signals: Floats) -> Adapter:
        """Return the adapter once it has seen more samples, however they are split into calls."""
        model, recent, (n_new, drifts) = self
        while len(signals):
            now, signals = np.split(signals, [PERIOD - n_new])
            recent = np.concatenate([recent, now])[-_WINDOW - model.warm_up :]
            n_new = (n_new + len(now)) % PERIOD
            if not n_new:
                winner = _challenged(model, _cleaned(model, recent), drifts)
                model, drifts = winner, drifts or winner is not model
        return Adapter(model, recent, Course(n_new, drifts))


def _challenged(model: Model, signals: Floats, drifts: bool) -> Model:
    """Return the model, or a refit that has proved better: of its gains, then of its weights."""
    n, record = len(signals), Record.of_run(signals)
    n_held = min(_JUDGED, n // 2)
    held, lengths = np.arange(n) >= n - n_held, {min(own + model.warm_up, n) for own in _WINDOWS}
    least = _error(model, record, held)
    if np.isnan(least):
        return model
    best = model
    trials = {length: recalibrated(model, signals[-length:-n_held], _HORIZON) for length in lengths}
    errors = {length: _error(own, record, held) for length, own in trials.items()}
    length = min(sorted(errors), key=errors.__getitem__)
    recent = np.arange(n) >= n - length  # a fault of the model in one regime is no drift
    lasting = _error(model, record, recent) - _error(trials[length], record, recent) > _CLEAR
    if lasting and errors[length] < least - _CLEAR:
        best, least = trials[length], errors[length]
        model = recalibrated(best, signals[-length:], _HORIZON)
    margin = _CLEAR if drifts else _VERY_CLEAR
    if _error(_refitted(best, signals[:-n_held]), record, held) < least - margin:
        model = _refitted(model, signals)
    return model


def _cleaned(model: Model, signals: Floats) -> Floats:
    schema, record = model.schema, Record.of_run(signals.copy())
    record.signals[find_used_faults(schema, record)] = np.nan
    return record.holding(schema.used_inputs).signals


def _error(model: Model, record: Record, rows: np.ndarray) -> float:
    """Return the log error on some rows, as the mean of one step's and several steps'."""
    Y = record.signals[:, model.schema.outputs]
    rows = rows & (record.depth >= model.warm_up) & ~np.isnan(Y).any(axis=1)
    if np.count_nonzero(rows) < _FEWEST:
        return np.nan
    errors = (np.nan_to_num(ahead(model, record, k) - Y, nan=np.inf)[rows] for k in (1, _HORIZON))
    return float(np.mean([log_error(np.mean(own**2, axis=0)) for own in errors]))


def _refitted(model: Model, signals: Floats) -> Model:
    """Return the model with each member refitted on a run."""
    record, weight = Record.of_run(signals), np.ones(len(signals))

    def refit(member: Member) -> Predictor:
        data = EstimationData.of(record, member.lags, model.schema.outputs, weight)
        if np.count_nonzero(data.scored) < _FEWEST:
            return member.predictor
        # An output-error model runs free; the others start afresh from their measured lags.
        criterion = data.windows(None if member.prior else _HORIZON)
        objective = refitting(member, member.predictor.muted(), criterion, alpha=_ALPHA)
        if member.prior:
            objective = replace(
                objective, initial=minimize(replace(objective, n_free=0), 2).initial
            )
        return member.predictor._replace(net=minimize(objective, _STEPS).net)

    return model.with_predictors(map(refit, model.members))


def follow(model: Model, record: Record, runs: Runs, course: Course) -> tuple[Model, Course]:
    """Adapt to a record; return the model that ends with it, and how that has gone."""
    endings, lasts = dict(model.endings), set(last_runs(runs).tolist())
    histories: dict[int, History] = {}
    spans = zip(record.starts, record.firsts, record.stops, strict=True)
    for run, (start, first, stop) in enumerate(spans):
        past, new = record.signals[start:first], record.signals[first:stop]
        ending = endings.get(runs.clock.first[0]) if run == 0 else None
        is_untimed = runs.clock.kind == "position" or runs.clock.weak
        if ending and is_untimed and joins(ending.history.signals, new[0], model.schema.leaps):
            past = ending.history.signals
        adapter = Adapter.of(model, past, course)
        model, recent, course = adapter.after(adapter.screened(new))
        if run in lasts:
            histories[run] = History(recent)
    endings |= find_endings(record, runs, histories.__getitem__)
    return model._replace(endings=endings), course


def follow_target(model: Model, record: Record, Y: Floats) -> Model:
    """Refit the output weights of a model whose target is no signal of the record."""
    (member,), X = model.members, model.schema.lags.table(record.signals, record.starts)
    X, Y = record.own(X), record.arranged(Y)
    if not (rows := complete_rows(X, Y)).any():
        return model
    steps = np.arange(np.count_nonzero(rows))
    criterion = Criterion(Segments(X[rows], steps, steps, len(steps)), Y[rows], np.ones(len(steps)))
    plant = member.predictor.muted()
    floor = plant.net.frame.y_scale**2
    objective = refitting(member, plant, criterion, alpha=_TARGET_ALPHA, floor=floor)
    return model.with_predictors([member.predictor._replace(net=minimize(objective, _STEPS).net)])
