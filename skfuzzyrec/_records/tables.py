"""Reading the user's arrays and data frames, and labelling results like them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from .._jit import Bools, Floats
from .fill import writable_rows

_SMALL = 2000  # values: converting so few takes no longer than asking pandas for their types


class Table:
    """An array or a data frame of any library, read column by column."""

    def __init__(self, X: Any, role: str = "X") -> None:
        self.role, self.has_gaps = role, False
        self.index: Any = None
        self.library: str | None = None
        if not _is_plain(X):
            _check_container(X, role)
            X = unmasked(X)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind == "f":
            self.data: Any = np.asarray(X)
        elif nw.dependencies.is_pandas_dataframe(X):
            self.data, self.index, self.library = X, X.index, "pandas"
        elif nw.dependencies.is_into_dataframe(X):
            self.data = nw.from_native(X, eager_only=True)
            self.library = self.data.implementation.value
        else:
            if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
                X = np.array(X, dtype=object)  # keeps numbers beside text as numbers
            self.data = check_array(X, dtype=None, ensure_all_finite=False, input_name=role)
        self.n_rows, self.n_columns = self.data.shape
        if not self.n_rows or not (self.n_columns or role == "future"):  # its index may be all
            raise ValueError(f"{role} is empty: its shape is {self.data.shape}.")

    @cached_property
    def labels(self) -> list[Any]:
        """The columns' own labels, or x0, x1, ... for an array."""
        return list(self.data.columns) if self.library else default_names(self.n_columns)

    def position(self, key: Any, parameter: str) -> int:
        """Return where the column with this name or position stands."""
        if self.library and key in self.labels:
            return self.labels.index(key)
        if isinstance(key, int | np.integer) and -self.n_columns <= key < self.n_columns:
            return int(key) % self.n_columns
        known = self.labels if self.library else f"0 to {self.n_columns - 1}"
        raise ValueError(f"{parameter} names column {key!r}, but {self.role} has columns {known}.")

    def column(self, position: int) -> Any:
        """Return one column as it is: a pandas or narwhals series, or an array."""
        return self.data.iloc[:, position] if self.library == "pandas" else self.data[:, position]

    def is_blank(self, position: int) -> bool:
        """Tell whether a column holds nothing but missing values."""
        return bool(is_missing(np.asarray(self.column(position), dtype=object)).all())

    def floats(self, positions: Sequence[int] | None = None) -> Floats:
        """Return columns as a C-ordered float64 matrix, which callers must not write to."""
        return writable_rows(self.signals(positions))

    def signals(self, positions: Sequence[int] | None = None) -> Floats:
        """Do `floats`, in whichever memory order saves a copy."""
        wanted = range(self.n_columns) if positions is None else positions
        whole = self._as_array()
        if whole is not None and whole.dtype.kind in "biuf":
            values = whole.astype(np.float64, copy=False)
            if positions is not None and list(wanted) != list(range(self.n_columns)):
                values = values[:, wanted]
        else:
            values = np.column_stack([self._numbers(j) for j in wanted])
        self.has_gaps = not np.isfinite(values).all()
        if self.has_gaps and np.isinf(values).any():
            row, j = np.argwhere(np.isinf(values))[0]
            raise ValueError(
                f"Column {self.labels[wanted[j]]!r} of {self.role} holds an infinity at row "
                f"{row}. Mark a missing sample with NaN."
            )
        return values

    def _as_array(self) -> np.ndarray | None:
        """Return the whole table as an array, if that is cheap."""
        if self.library != "pandas":
            return None if self.library else self.data
        is_small = self.n_rows * self.n_columns <= _SMALL
        is_cheap = is_small or all(kind == np.float64 for kind in self.data.dtypes)
        return self.data.to_numpy() if is_cheap else None

    def _numbers(self, position: int) -> Floats:
        column = self.column(position)
        values = np.asarray(column)
        if values.dtype == object:
            values = np.where(is_missing(values), np.nan, values)
        odd = values.dtype.kind not in "biufO" or (
            values.dtype == object and any(isinstance(v, str) or _is_time(v) for v in values)
        )
        if odd:
            other_uses = (
                '. If it names an operating mode, give it the dtype "category". An embedding or '
                "NARXRegressor also takes it as time= or group="
            )
            raise ValueError(
                f"Column {self.labels[position]!r} of {self.role} holds text, dates or other "
                "values that are not real numbers. Convert or drop it"
                f"{other_uses * (self.role == 'X')}."
            )
        return values.astype(np.float64, copy=False)


def unmasked(values: Any) -> Any:
    """Return a masked array, or a list of masked rows, with NaN for the masked samples."""
    if isinstance(values, list | tuple) and len(values) and np.ma.isMaskedArray(values[0]):
        values = np.ma.array(values)
    if not np.ma.isMaskedArray(values):
        return values
    data = np.asarray(values)
    if not np.ma.is_masked(values):
        return data
    return np.where(values.mask, np.nan, data if data.dtype.kind in "biuf" else data.astype(object))


def is_missing(values: np.ndarray) -> Bools:
    """Mark None and NaN, and pandas' own missing values if pandas is in use."""
    pandas = nw.dependencies.get_pandas()
    return pandas.isna(values) if pandas else np.array([v is None or v != v for v in values])


def _is_plain(X: Any) -> bool:
    """Tell whether this is an array of floats that needs no closer look."""
    return type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim <= 2


def _check_container(X: Any, role: str) -> None:
    """Refuse what is no single table, saying how to make one of it."""
    if isinstance(X, Mapping) and not hasattr(X, "shape"):
        raise ValueError(f"{role} is a dict. Make a table of it, as with pandas.DataFrame({role}).")
    if isinstance(X, np.ndarray) and X.dtype.names:
        raise ValueError(f"{role} is a structured array. Pass pandas.DataFrame({role}).")
    if nw.dependencies.is_polars_lazyframe(X):
        raise ValueError(f"{role} is a lazy frame. Pass {role}.collect().")
    is_list = isinstance(X, list | tuple) and len(X) > 0
    if (np.ndim(X[0]) + 1 if is_list else getattr(X, "ndim", 2)) > 2 or (is_list and _is_ragged(X)):
        raise ValueError(
            f"{role} must be one table with a row for each sample, but it holds several runs, or "
            "rows of different lengths. Join runs with pandas.concat(runs, keys=range(len(runs))), "
            "or stack them with a column that numbers them, and name that with group=."
        )


def _is_ragged(rows: Sequence[Any]) -> bool:
    return len({len(row) if hasattr(row, "__len__") else None for row in rows}) > 1


def _is_time(value: Any) -> bool:
    return hasattr(value, "isoformat") or hasattr(value, "total_seconds")


def default_names(n: int) -> list[str]:
    """Return scikit-learn's names for unnamed columns."""
    return [f"x{j}" for j in range(n)]


def read_target(
    y: Any, table: Table, n_outputs: int | None = None
) -> tuple[Floats, list[Any] | None, bool]:
    """Return y as a matrix, its columns' labels if it has any, and whether it was 1-D."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    _check_index(y, table, "y")
    if isinstance(y, str):
        raise ValueError(f"y must hold the output's values, as X[{y!r}] does, and not its name.")
    if not _is_plain(y):
        _check_container(y, "y")
        y = unmasked(y)
    flat, labels = (np.ndim(y) if hasattr(y, "shape") else np.asarray(y).ndim) == 1, None
    if flat and hasattr(y, "to_frame"):
        labels, y = (None if y.name in (None, "") else [y.name]), y.to_frame("y")
    elif flat:
        y = np.asarray(y)[:, None]
    target = Table(y, "y")
    if target.n_rows != table.n_rows:
        raise ValueError(
            f"X has {table.n_rows} rows but y has {target.n_rows}. Give y a value for each row, "
            "with NaN where it was not measured."
        )
    if n_outputs not in (None, target.n_columns):
        raise ValueError(
            f"y has {target.n_columns} columns, but the model has {n_outputs} outputs."
        )
    return target.floats(), (target.labels if target.library and not flat else labels), flat


def read_weights(sample_weight: Any, table: Table) -> Floats:
    """Return one non-negative weight per row."""
    if sample_weight is None:
        return np.ones(table.n_rows)
    _check_index(sample_weight, table, "sample_weight")
    weight = np.asarray(unmasked(sample_weight), dtype=np.float64)
    if weight.shape not in ((), (table.n_rows,)):
        raise ValueError(f"sample_weight has shape {weight.shape}, not ({table.n_rows},).")
    if not np.all((weight >= 0) & (weight < np.inf)):
        raise ValueError("sample_weight must be finite and not negative; zero leaves a row out.")
    if not weight.any():
        raise ValueError("sample_weight is zero for every row; at least one must be non-zero.")
    return np.full(table.n_rows, weight)


def _check_index(other: Any, table: Table, role: str) -> None:
    indexed = table.index is not None and hasattr(other, "iloc") and len(other) == table.n_rows
    if indexed and not other.index.equals(table.index):
        raise ValueError(
            f"The index of {role} differs from that of X, so their rows may not belong together. "
            f"Align them with {role}.loc[X.index], or pass {role}.to_numpy() to pair by position."
        )


def labelled(values: Floats, labels: Sequence[Any], library: str | None, index: Any = None) -> Any:
    """Return a result as an array, series or frame of the given library."""
    if library is None:
        return values
    if library == "pandas":
        import pandas as pd

        if values.ndim == 1:
            return pd.Series(values, index=index, name=labels[0], copy=False)
        return pd.DataFrame(values, index=index, columns=list(labels))
    columns = dict(zip(labels, values.reshape(len(values), -1).T, strict=True))
    frame = nw.from_dict(columns, backend=library)  # type: ignore[arg-type]
    return (frame.get_column(labels[0]) if values.ndim == 1 else frame).to_native()
