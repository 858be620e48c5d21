"""Reading the user's tables as records of a known schema."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._jit import Floats
from .clock import Clock, Runs, check_gaps, find_runs
from .record import History, Record
from .schema import Schema
from .tables import Table, unmasked


def in_runs(signals: Floats, runs: Runs) -> Record:
    """Return the record of some signals, with each experiment's rows together."""
    return Record(signals if runs.order is None else signals[runs.order], runs.starts, runs.order)


def read_record(
    schema: Schema, table: Table, history: History, convert: bool = True
) -> tuple[Record, Clock]:
    """Read a record, after the training record's `history` if it continues that.

    With `convert`, its outputs are put in y's units.
    """
    runs = find_runs(table, schema.group, schema.time, schema.clock)
    check_gaps(runs, table.n_rows, schema.lags.longest)
    signals = table.signals(schema.columns.tolist())
    record = in_runs(schema.in_target_units(signals) if convert else signals, runs)
    continues = runs.clock.continues(schema.clock)
    return record.continuing({0: history} if continues else {}), runs.clock


def check_columns(schema: Schema, table: Table) -> None:
    """Refuse a table whose columns are not the training record's."""
    if table.library and schema.library:
        for column, label in zip(schema.columns, schema.labels, strict=True):
            if table.position(label, "The model") != column:
                raise ValueError(f"Column {label!r} must be at position {column}, as in training.")
    if table.n_columns != schema.n_columns:
        raise ValueError(f"X has {table.n_columns} columns, but the model has {schema.n_columns}.")


def with_blank_signals(schema: Schema, X: Any) -> Any:
    """Return X with NaN in place of any outputs and unused inputs that it leaves out."""
    if np.ndim(X) == 1:
        X = X.to_frame() if hasattr(X, "to_frame") else np.asarray(unmasked(X))[:, None]
    table = Table(X)
    if table.n_columns >= schema.n_columns:
        return X
    if table.library and schema.library:
        frame = nw.from_native(X, eager_only=True)
        labels, spare = list(table.labels), set(range(len(schema.labels))) - set(schema.used_inputs)
        for s in sorted(s for s in spare if schema.labels[s] not in labels):
            labels.insert(schema.columns[s], schema.labels[s])
            frame = frame.with_columns(nw.lit(np.nan).alias(schema.labels[s]))
        return frame.select(nw.col(labels)).to_native()
    if table.library or table.n_columns + len(schema.outputs) != schema.n_columns:
        return X
    places = np.sort(schema.columns[schema.outputs]) - np.arange(len(schema.outputs))
    return np.insert(table.data.astype(np.result_type(table.data, float)), places, np.nan, axis=1)


def read_future(schema: Schema, future: Any) -> tuple[Floats, Table | None]:
    """Return the signals of rows to come, with NaN for the outputs, given inputs or a count."""
    inputs, table = schema.used_inputs, None
    if isinstance(future, int | np.integer):
        if future < 1:
            raise ValueError(f"The number of steps must be positive; got {future}.")
        signals = np.full((future, len(schema.columns)), np.nan)
    else:
        if np.ndim(future) == 1:
            named = hasattr(future, "to_frame") and len(inputs) == 1 and schema.library
            future = (
                future.to_frame(schema.labels[inputs[0]])
                if named
                else np.asarray(unmasked(future))[:, None]
            )
        table = Table(future, "future")
        signals = np.full((table.n_rows, len(schema.columns)), np.nan)
        if len(inputs):
            signals[:, inputs] = table.floats(_input_positions(schema, table))
        timed = table.index is not None and schema.time == "auto"
        if timed and find_runs(table, None, "auto", schema.clock).holes:
            raise ValueError(
                "The future inputs have a hole in time, which a forecast cannot cross."
            )
    for s in inputs:
        if np.isnan(signals[: max(len(signals) - min(schema.lags.of_signal(s)), 0), s]).any():
            raise ValueError(
                f"This forecast needs future values of the input {schema.labels[s]!r}."
            )
    return signals, table


def _input_positions(schema: Schema, table: Table) -> list[int]:
    """Return where a table of future inputs has each input that the model uses."""
    inputs, used = schema.inputs, schema.used_inputs
    if table.library and schema.library:
        return [table.position(schema.labels[s], "The model") for s in used]
    if table.n_columns == len(inputs):
        return np.searchsorted(inputs, used).tolist()
    if table.n_columns > schema.columns.max():
        return schema.columns[used].tolist()
    raise ValueError(
        f"future has {table.n_columns} columns, but the model has {len(inputs)} inputs."
    )
