"""Simulating a record: where each run starts from, and what it may read."""

import warnings

import numpy as np

from .._jit import Floats
from .._records.record import History, Record
from .model import Model
from .prediction import run_free


def simulate(model: Model, record: Record, warm_up: int | None) -> Floats:
    """Run the plant free on a record's inputs, from the outputs in each run's first rows.

    A run with no such output goes on from its history, or else starts at rest. The outputs
    that were read are echoed.
    """
    outputs, inputs = model.schema.outputs, model.schema.used_inputs
    if np.isnan(record.own(record.signals)[:, inputs]).any():
        message = "The inputs have missing samples; the simulation uses estimates of them."
        warnings.warn(message, UserWarning, stacklevel=3)
    n_read = _rows_to_read(model, record, warm_up)
    read = record.between(record.firsts, record.firsts + n_read)
    echoes, started = record.signals[read][:, outputs], np.zeros(len(record.starts), dtype=bool)
    started[record.run_of(read[~np.isnan(echoes).all(axis=1)])] = True

    histories = dict(record.histories)
    if any(member.prior for member in model.members):  # the run's own outputs set hidden states
        histories |= {run: History(own.signals) for run, own in histories.items() if started[run]}
    for run in np.flatnonzero(~started).tolist():
        if run not in histories and any(m.predictor.n_state for m in model.members):
            firsts = model.first_known(record.alone(run))[0]
            histories[run] = model.at_rest(firsts[model.schema.inputs])
    whole = record.continuing(histories) if histories else record
    origins = whole.firsts + n_read * started
    lagged = np.maximum(origins, whole.starts + model.schema.lags.longest)
    if np.any(lagged > origins):  # the first lags reach rows whose outputs are not to be read
        whole = whole._replace(signals=whole.signals.copy())
        whole.signals[whole.between(origins, lagged)[:, None], outputs] = np.nan
    simulated = whole.own(run_free(model, whole, np.minimum(lagged, whole.stops), plant_only=True))
    echoed = read - np.cumsum(record.firsts - record.starts)[record.run_of(read)]
    simulated[echoed] = np.where(np.isnan(echoes), simulated[echoed], model.limited(echoes))
    return simulated if record.order is None else simulated[np.argsort(record.order)]


def _rows_to_read(model: Model, record: Record, warm_up: int | None) -> np.ndarray:
    """Return how many rows of each run have their outputs read. It is never all of a run."""
    lengths = record.stops - record.firsts
    if warm_up is None:
        continues = record.firsts > record.starts
        return np.where(lengths > model.warm_up, model.warm_up, lengths // 2 * ~continues)
    if not isinstance(warm_up, int | np.integer) or warm_up < 0:
        raise ValueError(f"warm_up must be a number of rows, or None; got {warm_up!r}.")
    if warm_up >= lengths.max():
        raise ValueError(
            f"warm_up={warm_up} leaves nothing to simulate: the longest run has {lengths.max()} "
            "rows. Pass a smaller warm_up, or a longer record."
        )
    return np.minimum(warm_up, lengths)
