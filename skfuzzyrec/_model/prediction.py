"""Running a model over records: one step ahead, k steps ahead or free."""

import numpy as np

from .._jit import Bools, Floats, Ints
from .._records.record import Record, rows_between
from .median import median
from .model import Model
from .recursion import Segments, run

_MAX_STEPS = 2**22  # in one batch of windows, to bound memory
RUNAWAY = 4e6  # standard deviations of the output in training


def ahead(model: Model, record: Record, horizon: int | None) -> Floats:
    """Predict each row from the measurements `horizon` rows before it, or run free.

    A run's first rows are its warm-up, and are predicted one step ahead. Rows that
    follow them by less than the horizon are predicted from them.
    """
    if horizon is not None and not (isinstance(horizon, int | np.integer) and horizon > 0):
        raise ValueError(f"horizon must be a positive integer or None; got {horizon!r}.")
    if horizon is None:
        return run_free(model, record, free_origins(model, record))
    if horizon == 1:
        record = model.held(record)
        return median([model.filter(i, record).predicted for i in range(len(model.members))])
    reach, ready, stops = min(horizon, len(record.signals)), model.ready(record), record.stops
    lasts = np.maximum(stops - reach, ready)
    origins = record.between(np.minimum(record.firsts, ready), lasts + 1)
    out = np.full((len(record.signals), len(model.center)), np.nan)
    for some in np.array_split(origins, 1 + len(origins) * reach // _MAX_STEPS):
        runs = record.run_of(some)
        ends = np.where(some < ready[runs], some + 1, np.minimum(some + reach, stops[runs]))
        predicted, rows = run_windows(model, record, some, ends), rows_between(some, ends)
        kept = np.repeat(some == ready[runs], ends - some)
        kept[np.cumsum(ends - some) - 1] = True
        out[rows[kept]] = predicted[kept]
    return out


def run_free(model: Model, record: Record, origins: Ints, plant_only: bool = False) -> Floats:
    """Run free from a row in each run on, and predict the run's earlier rows one step ahead.

    A run that goes straight on from its history keeps its noise state, as a forecast does,
    unless `plant_only`. The others are simulations of the plant alone.
    """
    firsts, stops = record.firsts, record.stops
    starts = record.between(firsts, origins + 1)
    runs = record.run_of(starts)
    ends = np.where(starts < origins[runs], starts + 1, stops[runs])
    muted = (starts == origins[runs]) & (plant_only | (starts > firsts[runs]))
    predicted = run_windows(model, record, starts, ends, origins, muted)
    if not record.histories:
        return predicted
    out = np.full((len(record.signals), len(model.center)), np.nan)
    out[rows_between(firsts, stops)] = predicted
    return out


def run_windows(
    model: Model,
    record: Record,
    origins: Ints,
    stops: Ints,
    ready: Ints | None = None,
    muted: Bools | None = None,
) -> Floats:
    """Run free from each of some increasing rows to its stop; return every step's prediction.

    A window starts from the measurements before it, without their noise state if it is
    `muted`. Predictions are NaN from where a window diverges.
    """
    record, ready = model.held(record), model.ready(record) if ready is None else ready
    reached = record.starts.copy()
    reached[record.run_of(origins)] = origins + 1
    seen = record.signals[record.between(record.starts, reached - 1)]
    predictions = []
    for i, member in enumerate(model.members):
        table = model.table(member, record, ready)
        if model.is_tabulated(member, seen):
            states = member.fresh_states(len(origins))
        else:
            sighted = table if np.all(reached <= ready + 1) else model.table(member, record)
            states = model.filter(i, record, sighted, ready, reached, origins).visited
        predictor = member.predictor
        if muted is not None:
            states[muted, predictor.n_plant :] = 0
        segments = Segments.between(table.values, origins, stops)
        predicted = run(predictor, segments, states)
        if len(predictor.wiring.features):
            _mark_divergence(model, predicted, segments)
        predictions.append(predicted)
    return median(predictions)


def judged(model: Model, record: Record, horizon: int | None, measured: bool = True) -> Bools:
    """Mark the rows that `ahead` predicts at the full horizon, and whose outputs are known."""
    firsts = free_origins(model, record) if horizon is None else model.ready(record) + horizon - 1
    rows = np.arange(len(record.signals)) >= record.for_rows(np.maximum(firsts, record.firsts))
    return rows & ~(measured & np.isnan(record.signals[:, model.schema.outputs]).any(axis=1))


def free_origins(model: Model, record: Record) -> Ints:
    """Return the row from which each run goes free: after its warm-up, or after its history."""
    return np.maximum(model.ready(record), record.firsts)


def _mark_divergence(model: Model, predicted: Floats, segments: Segments) -> None:
    sound = np.abs(predicted - model.center) <= RUNAWAY * model.spread
    if not sound.all():
        steps = np.arange(len(sound))
        since = steps - np.maximum.accumulate(np.where(sound.all(axis=1), -len(sound), steps))
        predicted[since <= segments.depth] = np.nan
