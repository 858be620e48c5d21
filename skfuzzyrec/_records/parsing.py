"""Reading the user's tables as records of a known schema."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._jit import Floats
from .categories import coded, sources
from .clock import Runs, check_gaps, find_runs
from .endings import Endings, continued_runs
from .record import Record
from .schema import Schema
from .tables import Table, unmasked


def in_runs(signals: Floats, runs: Runs) -> Record:
    """Return the record of some signals, with each experiment's rows together."""
    return Record(signals if runs.order is None else signals[runs.order], runs.starts, runs.order)


def read_record(
    schema: Schema, table: Table, endings: Endings, convert: bool = True
) -> tuple[Record, Runs]:
    """Read a record, with the history of each experiment that continues one of the `endings`.

    With `convert`, its outputs are put in y's units.
    """
    table = coded(table, schema.column_labels, schema.categories)
    if convert:
        check_columns(schema, table)
    runs = find_runs(table, schema.group, schema.time, schema.clock)
    check_gaps(runs, table.n_rows, schema.lags.longest)
    signals, leaps = table.signals(schema.columns.tolist()), schema.leaps
    if convert and schema.converts:
        signals = schema.in_target_units(signals)
        leaps = np.abs(schema.in_target_units(leaps) - schema.in_target_units(np.zeros_like(leaps)))
    record = in_runs(signals, runs)
    return record.continuing(continued_runs(record, runs, endings, leaps)), runs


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
    table, labels = as_table(schema, X), schema.column_labels
    if table.n_columns >= len(labels):
        return X
    if table.library and schema.library:
        origins = np.array(sources(len(labels), schema.categories))
        needed = {*origins[schema.columns[schema.used_inputs]], schema.group, schema.time}
        blank = [own for j, own in enumerate(labels) if j not in needed and own not in table.labels]
        order = [own for own in labels if own in blank or own in table.labels]
        order += [own for own in table.labels if own not in labels]
        if table.library == "pandas":
            return table.data.reindex(columns=order)
        return (
            table.data.with_columns(nw.lit(np.nan).alias(own) for own in blank)
            .select(order)
            .to_native()
        )
    if table.library or table.n_columns + len(schema.outputs) != len(labels):
        return X
    places = np.sort(schema.columns[schema.outputs]) - np.arange(len(schema.outputs))
    return np.insert(table.data.astype(np.result_type(table.data, float)), places, np.nan, axis=1)


def as_table(schema: Schema, X: Any, role: str = "X") -> Table:
    """Return X as a table. A series or a flat sequence is the plant's only input."""
    is_list = isinstance(X, list | tuple | range) and len(X) > 0
    if (np.ndim(X[0]) == 0) if is_list else len(getattr(X, "shape", ())) == 1:
        inputs = schema.used_inputs
        if hasattr(X, "to_frame") and schema.library and len(inputs) == 1:
            X = X.to_frame(schema.labels[inputs[0]])
        else:
            X = np.asarray(unmasked(X))[:, None]
    return Table(X, role)
