"""The data convention: how a record's columns, runs and lags become features."""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .clock import Clock, Runs, check_gaps, find_runs
from .lags import Lags, expand
from .orders import choose_lags
from .roles import affine_map, find_outputs, is_leak, no_output_error, output_units
from .tables import Table


class Record(NamedTuple):
    """Signals in runs, after any history that the first run continues."""

    signals: Floats
    starts: Ints
    n_history: int = 0
    order: Ints | None = None  # the user's row for each row after the history

    @property
    def stops(self) -> Ints:
        """Where each run ends."""
        return np.append(self.starts[1:], len(self.signals))

    @property
    def depth(self) -> Ints:
        """How many rows of its run come before each row."""
        return np.arange(len(self.signals)) - np.repeat(self.starts, self.stops - self.starts)

    def arranged(self, values: Any) -> Any:
        """Bring values for the user's rows into this record's order."""
        return values if self.order is None else values[self.order]

    def restored(self, values: Any) -> Any:
        """Bring values for this record's rows back to the user's rows."""
        values = values[self.n_history :]
        return values if self.order is None else values[np.argsort(self.order)]

    def warm_up(self, n_rows: int) -> Ints:
        """Return the first rows of each run, not counting any history."""
        firsts = np.append(self.n_history, self.starts[1:])
        rows = firsts[:, None] + np.arange(n_rows)
        return rows[rows < self.stops[:, None]]

    def tail(self, n_rows: int) -> slice:
        """Return the end of the last run."""
        return slice(max(self.starts[-1], len(self.signals) - n_rows), None)


class Layout(NamedTuple):
    """All that is learnt about a record's structure."""

    columns: Ints  # each signal's column in X
    labels: list[Any]  # each signal's label
    outputs: Ints  # the signals that are measured outputs
    lags: Lags
    group: int | None
    time: int | str | None
    clock: Clock
    library: str | None
    history: Floats  # the end of the training record
    n_columns: int
    units: Floats | None  # the gains and offsets that turn the outputs into y, if any do
    flat: bool  # whether y was one-dimensional
    copies: bool  # whether some input is an output over again

    @property
    def inputs(self) -> Ints:
        """The signals that are not outputs."""
        return np.flatnonzero(np.bincount(self.outputs, minlength=len(self.columns)) == 0)

    @property
    def converts(self) -> bool:
        """Whether y is in other units than the output columns."""
        return self.units is not None and bool(np.any(self.units.T != (1, 0)))

    def in_target_units(self, signals: Floats) -> Floats:
        """Return signals with the outputs in y's units."""
        if self.units is not None and self.converts:
            signals = signals.copy()
            signals[:, self.outputs] = signals[:, self.outputs] * self.units[0] + self.units[1]
        return signals

    def read_outputs(self, table: Table) -> tuple[Record, Clock]:
        """Do `read` for a model whose history and outputs are in y's units."""
        if table.library and self.library:
            for column, label in zip(self.columns, self.labels, strict=True):
                if table.position(label, "The model") != column:
                    raise ValueError(
                        f"Column {label!r} must be at position {column}, as in training."
                    )
        if table.n_columns != self.n_columns:
            raise ValueError(
                f"X has {table.n_columns} columns, but the model has {self.n_columns}."
            )
        return self.read(table, convert=True)

    def read(self, table: Table, convert: bool = False) -> tuple[Record, Clock]:
        """Read a record, with the training record's end before it if it continues that."""
        runs = find_runs(table, self.group, self.time, self.clock)
        check_gaps(runs, table.n_rows, self.lags.longest)
        signals = table.signals(self.columns.tolist())
        record = _record(self.in_target_units(signals) if convert else signals, runs)
        if not runs.clock.continues(self.clock):
            return record, runs.clock
        signals, n = np.concatenate([self.history, record.signals]), len(self.history)
        return Record(signals, np.append(0, record.starts[1:] + n), n, runs.order), runs.clock

    def read_future(self, future: Any) -> tuple[Floats, Table | None]:
        """Return the signals of rows to come, with NaN for the outputs, given inputs or a count."""
        inputs, table = self.inputs, None
        if isinstance(future, int | np.integer):
            if future < 1:
                raise ValueError(f"The number of steps must be positive; got {future}.")
            signals = np.full((future, len(self.columns)), np.nan)
        else:
            if np.ndim(future) == 1:
                named = hasattr(future, "to_frame") and len(inputs) == 1 and self.library
                future = (
                    future.to_frame(self.labels[inputs[0]])
                    if named
                    else np.asarray(future)[:, None]
                )
            table = Table(future, "future")
            signals = np.full((table.n_rows, len(self.columns)), np.nan)
            if len(inputs):
                signals[:, inputs] = table.floats(self._input_positions(table))
            if (
                table.index is not None
                and self.time == "auto"
                and find_runs(table, None, "auto", self.clock).holes
            ):
                raise ValueError(
                    "The future inputs have a hole in time, which a forecast cannot cross."
                )
        for s in inputs:
            lags = self.lags.lag[self.lags.signal == s]
            if len(lags) and np.isnan(signals[: max(len(signals) - lags.min(), 0), s]).any():
                raise ValueError(
                    f"This forecast needs future values of the input {self.labels[s]!r}."
                )
        return signals, table

    def _input_positions(self, table: Table) -> list[int]:
        if table.library and self.library:
            return [table.position(self.labels[s], "The model") for s in self.inputs]
        if table.n_columns == len(self.inputs):
            return list(range(table.n_columns))
        if table.n_columns > self.columns.max():
            return self.columns[self.inputs].tolist()
        raise ValueError(
            f"future has {table.n_columns} columns, but the model has {len(self.inputs)} inputs."
        )

    def lags_by_label(self, signals: Ints) -> dict[Any, list[int]]:
        """Return some signals' lags, by label."""
        return {self.labels[s]: self.lags.lag[self.lags.signal == s].tolist() for s in signals}


def _record(signals: Floats, runs: Runs) -> Record:
    return Record(
        signals if runs.order is None else signals[runs.order], runs.starts, 0, runs.order
    )


def learn_layout(
    table: Table,
    Y: Floats | None,
    y_labels: list[Any] | None,
    flat: bool,
    *,
    output: Any = None,
    output_lags: Any = None,
    input_lags: Any,
    delay: Any = 1,
    group: Any,
    time: Any,
    copies: bool = True,
) -> tuple[Layout, Record]:
    """Settle the parameters that the time-aware estimators share, on a training record.

    With no `output`, every column takes `input_lags`. Without `copies`, an input that is
    the output over again is left out: in a free run it would leak the measurements.
    """
    group = None if group is None else table.position(group, "group")
    if time is not None:
        time = "auto" if isinstance(time, str) and time == "auto" else table.position(time, "time")
    runs = find_runs(table, group, time, None)
    columns, signals, outputs = _signals(table, (group, time), Y, y_labels, output, input_lags)
    record, labels = _record(signals, runs), [table.labels[j] for j in columns]

    wanted: dict[int, tuple[Any, Any]] = {}
    for s in [] if output is None else outputs:
        wanted[s] = _for_column(output_lags, table, columns[s], "output_lags", 0), 1
    for s in (s for s in range(len(columns)) if s not in wanted):
        own = _for_column(input_lags, table, columns[s], "input_lags", 0)
        wanted[s] = own, _for_column(delay, table, columns[s], "delay", 1)
    leaks = [
        s for s in wanted if any(s == o or is_leak(signals[:, s], signals[:, o]) for o in outputs)
    ]
    if any(isinstance(value, str) for pair in wanted.values() for value in pair):
        wanted = choose_lags(record.signals, record.starts, outputs, wanted, leaks)
    per_signal = {}
    for s, (spec, first) in wanted.items():
        name = "lags" if output is None else "output_lags" if s in outputs else "input_lags"
        per_signal[s] = expand(spec, expand([first], 0, "delay")[0], name)
        if s in leaks and 0 in per_signal[s]:
            raise ValueError(
                f"Column {labels[s]!r} is the measured output, so at lag 0 it would leak the "
                "value to be predicted. Use lags of 1 or more, or drop the column."
            )
        if not copies and s in leaks and s not in outputs:
            per_signal[s] = []

    lags = Lags.of(per_signal)  # type: ignore[arg-type]
    _check_length(lags, record, runs)
    history = record.signals[record.tail(lags.longest)].copy()
    return Layout(
        columns=np.array(columns),
        labels=labels,
        outputs=np.array(outputs, dtype=np.int64),
        lags=lags,
        group=group,
        time=time,
        clock=runs.clock,
        library=table.library,
        history=history,
        n_columns=table.n_columns,
        units=output_units(signals[:, outputs], Y),
        flat=len(outputs) == 1 if Y is None else flat,
        copies=any(min(per_signal[s], default=0) > 0 for s in leaks if s not in outputs),
    ), record


def _signals(
    table: Table, reserved: tuple, Y: Floats | None, y_labels: Any, output: Any, input_lags: Any
) -> tuple[list[int], Floats, list[int]]:
    """Return the columns in use, their values, and which of them are outputs."""
    columns = [j for j in range(table.n_columns) if j not in reserved]
    auto = output is None or (isinstance(output, str) and output == "auto")
    keys = (
        []
        if auto
        else list(output)
        if np.iterable(output) and not isinstance(output, str)
        else [output]
    )
    named = [table.position(key, "output") for key in keys]
    if not columns or len(set(named) & set(columns)) < len(named):
        raise ValueError("The output, group and time must be different columns of X.")
    if isinstance(input_lags, dict):  # columns that it leaves out need not be numbers
        listed = {table.position(key, "input_lags") for key in input_lags} | set(named)
        columns = [j for j in columns if j in listed or (auto and _is_target(table, j, Y))]
    signals = table.floats(columns)
    if not auto:
        outputs = [columns.index(j) for j in named]
        if Y is None or Y.shape[1] != len(outputs):
            return columns, signals, outputs
        found = find_outputs(signals[:, outputs], [table.labels[j] for j in named], Y, y_labels)
        return columns, signals, outputs if None in found else [outputs[i or 0] for i in found]
    found = [None]
    if Y is not None:
        found = find_outputs(signals, [table.labels[j] for j in columns], Y, y_labels)
    if None in found and output is not None and len(columns) > 1:
        raise no_output_error(table, Y is not None)
    if None in found and output is not None:
        found = [0]
    return columns, signals, [j for j in found if j is not None]


def _is_target(table: Table, column: int, Y: Floats | None) -> bool:
    try:
        values = table.floats([column])[:, 0]
    except ValueError:
        return False
    return Y is not None and any(affine_map(values, y) for y in Y.T)


def _for_column(spec: Any, table: Table, column: int, parameter: str, default: int) -> Any:
    if isinstance(spec, dict):
        spec = {table.position(key, parameter): own for key, own in spec.items()}.get(
            column, default
        )
    if isinstance(spec, str) and spec != "auto":
        raise ValueError(f"{parameter} takes numbers or 'auto'; got {spec!r}.")
    return spec


def _check_length(lags: Lags, record: Record, runs: Runs) -> None:
    if not len(lags.lag):
        raise ValueError("These lags leave no features: ask for at least one.")
    check_gaps(runs, len(record.signals), lags.longest)
    longest_run = int((record.stops - record.starts).max())
    if longest_run <= lags.longest:
        raise ValueError(
            f"The record's longest run has {longest_run} sample(s), but lags up to {lags.longest} "
            f"need at least {lags.longest + 1}."
        )
