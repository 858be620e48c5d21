"""Recognising a record that needs no parsing: one new run, whose columns are the signals."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._jit import Floats
from .endings import Endings
from .fill import writable_rows
from .schema import Schema


class PlainReader:
    """Reads a float array, or a pandas frame with a range index, as `read_record` would."""

    def __init__(self, schema: Schema, endings: Endings) -> None:
        self._labels, clock = schema.column_labels, schema.clock
        self._is_plain = len(schema.columns) == len(self._labels) and not (
            schema.categories or schema.converts
        )
        self._is_counted = schema.library == "pandas" and (clock.kind, clock.step) == ("integer", 1)
        self._followers = {ending.clock.last[1] + 1 for ending in endings.values()}

    def read(self, X: Any) -> Floats | None:
        """Return the signals, or None if X is any other record. They may not be finite."""
        if self._is_counted and nw.dependencies.is_pandas_dataframe(X):
            index = X.index
            is_new = getattr(index, "step", None) == 1 and index.start not in self._followers
            X = X.to_numpy() if is_new and X.columns.tolist() == self._labels else None
        if not self._is_plain or type(X) is not np.ndarray or X.dtype != np.float64:
            return None
        return writable_rows(X) if X.shape[1:] == (len(self._labels),) and len(X) else None
