"""Columns of the `category` dtype, as operating modes: each level is a signal of zeros and ones."""

from collections.abc import Collection, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._jit import Floats
from .tables import Table, is_missing

Categories = dict[int, list[Any]]  # the levels seen in training, by column


def find_categories(table: Table, reserved: Collection[Any] = ()) -> Categories:
    """Return the levels that occur in each categorical column that is not `reserved`."""
    if table.library is None:
        return {}
    found = {}
    for j, kind in enumerate(
        table.data.dtypes if table.library == "pandas" else table.data.schema.values()
    ):
        if j not in reserved and str(kind).lower().startswith(("categor", "enum")):
            values = np.asarray(table.column(j), dtype=object)
            levels = sorted(set(values[~is_missing(values)].tolist()), key=str)
            found[j] = [own if isinstance(own, int | float | str) else str(own) for own in levels]
    return {j: levels for j, levels in found.items() if levels}


def coded_labels(labels: Sequence[Any], categories: Categories) -> list[Any]:
    """Return the coded table's labels. A first level takes its column's place; others go last."""
    labels = list(labels)
    for j, levels in categories.items():
        names = [f"{labels[j]}={level}" for level in levels]
        labels[j], labels[len(labels) :] = names[0], names[1:]
    return labels


def sources(n_columns: int, categories: Categories) -> list[int]:
    """Return the user's column that each column of the coded table comes from."""
    return [*range(n_columns), *(j for j, levels in categories.items() for _ in levels[1:])]


def indicators(values: Any, levels: list[Any], label: Any) -> Floats:
    """Return a column of zeros and ones for each level, with NaN where a value is missing."""
    values = np.asarray(values, dtype=object)
    lost, place = is_missing(values), {level: i for i, level in enumerate(levels)}
    codes = np.array([place.get(v, place.get(str(v), -1)) for v in values[~lost]], dtype=np.int64)
    if np.any(codes < 0):
        raise ValueError(
            f"Column {label!r} holds {values[~lost][codes.argmin()]!r}, but training saw only "
            f"{levels}. Fit on a record that has this mode, or drop those rows."
        )
    columns = np.full((len(values), len(levels)), np.nan)
    columns[~lost] = np.eye(len(levels))[codes]
    return columns


def coded(table: Table, labels: Sequence[Any], categories: Categories) -> Table:
    """Return a table with the categorical columns that it has replaced by their indicators."""
    if not categories:
        return table
    if table.library is None:
        if table.n_columns != len(labels):
            return table
        data = np.array(table.data, dtype=object)
        for j, levels in categories.items():
            columns = indicators(data[:, j], levels, labels[j])
            data[:, j] = columns[:, 0]
            data = np.hstack([data, columns[:, 1:]])
        return Table(data, table.role)
    frame = table.data
    for j, levels in categories.items():
        if labels[j] in table.labels:
            columns = indicators(table.column(table.labels.index(labels[j])), levels, labels[j])
            names = coded_labels([labels[j]], {0: levels})
            frame = _with_columns(frame, labels[j], dict(zip(names, columns.T, strict=True)))
    return Table(frame if table.library == "pandas" else frame.to_native(), table.role)


def _with_columns(frame: Any, label: Any, columns: dict[str, Floats]) -> Any:
    """Return a frame with the first of some columns in another's place, and the rest at its end."""
    renaming = {label: next(iter(columns))}
    if not isinstance(frame, nw.DataFrame):
        return frame.rename(columns=renaming).assign(**columns)
    series = (nw.new_series(*pair, backend=frame.implementation) for pair in columns.items())
    return frame.rename(renaming).with_columns(*series)
