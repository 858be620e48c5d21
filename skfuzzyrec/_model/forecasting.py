"""Forecasting: continuing each experiment of a history over future inputs."""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .._records.endings import Ending, Endings
from .._records.future import read_future
from .._records.record import History
from .model import Model
from .prediction import run_free
from .results import reported


class Origin(NamedTuple):
    """Where an experiment's forecast starts."""

    experiment: str
    signals: Floats  # just before it
    n_dropped: int  # the history's last rows that are forecast again


class Forecast(NamedTuple):
    """A forecast as the user gets it, and for each row its step and which origin it is from."""

    outputs: Any
    depth: Ints
    run: Ints
    origins: list[Origin]


def forecast(model: Model, future: Any, history: Any) -> Forecast:
    """Continue a history, or the training record, over future inputs or a count of steps."""
    schema, (endings, library) = model.schema, _endings(model, history)
    record, own, table = read_future(schema, future, endings)
    predicted = record.restored(run_free(model, record, record.firsts))
    depth = record.restored(
        np.arange(len(record.signals)) - np.repeat(record.firsts, record.stops - record.starts)
    )
    run, pasts = record.restored(record.for_rows(np.arange(len(own)))), record.histories.values()
    origins = [
        Origin(end.clock.last[0], past.signals, len(end.history.signals) - len(past.signals))
        for end, past in zip(own, pasts, strict=True)
    ]
    if table is not None and table.library:
        return Forecast(
            reported(schema, predicted, table.library, table.index), depth, run, origins
        )
    lengths = (record.stops - record.firsts).tolist()
    index = following_index(own, lengths) if library == "pandas" and record.order is None else None
    return Forecast(reported(schema, predicted, library, index), depth, run, origins)


def last_history(model: Model, history: Any) -> History:
    """Return the end of a record of one experiment, or with None of the training record."""
    endings = _endings(model, history)[0]
    if len(endings) > 1:
        raise ValueError(
            f"The history has {len(endings)} experiments, each with a state of its own. Pass the "
            "rows of one as history=."
        )
    return next(iter(endings.values())).history


def _endings(model: Model, history: Any) -> tuple[Endings, str | None]:
    if history is None:
        return model.endings, model.schema.library
    table, record, runs = model.read(history, "history")
    return model.endings_of(record, runs), table.library


def following_index(endings: list[Ending], lengths: list[int]) -> Any:
    """Return the pandas index of the rows after some endings."""
    import pandas as pd

    times = [ending.clock.following(n) for ending, n in zip(endings, lengths, strict=True)]
    if len(times) == 1:
        return times[0]
    rows = [
        (*ending.labels, time) for ending, own in zip(endings, times, strict=True) for time in own
    ]
    return pd.MultiIndex.from_tuples(rows)
