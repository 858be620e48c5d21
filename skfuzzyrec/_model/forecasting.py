"""Forecasting: continuing a history over future inputs."""

from typing import Any, NamedTuple

from .._records.clock import Clock
from .._records.parsing import read_future
from .._records.record import History
from .model import Model
from .prediction import run_free
from .results import reported


class End(NamedTuple):
    """Where a record ends, and in what container it came."""

    history: History
    clock: Clock
    library: str | None


def end_of(model: Model, history: Any) -> End:
    """Return the end of a record, or with None of the training record."""
    end = End(model.history, model.schema.clock, model.schema.library)
    if history is not None:
        table, record, clock = model.read(history, "history")
        end = End(model.history_of(record, len(record.starts) - 1), clock, table.library)
    if len(end.history.signals) < model.schema.lags.longest:
        raise ValueError(
            f"The history ends in a run of {len(end.history.signals)} rows, but the lags need "
            f"{model.schema.lags.longest}."
        )
    return end


def forecast(model: Model, future: Any, history: Any) -> Any:
    """Continue a history, or the training record, over future inputs or a count of steps."""
    schema, (end, clock, library) = model.schema, end_of(model, history)
    signals, given = read_future(schema, future)
    record = model.record_of(end, signals)
    predicted = record.own(run_free(model, record, record.firsts))
    if given is not None and given.library:
        return reported(schema, predicted, given.library, given.index)
    index = clock.following(len(signals)) if library == "pandas" else None
    return reported(schema, predicted, library, index)
