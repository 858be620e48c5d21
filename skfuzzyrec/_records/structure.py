"""Learning a record's schema: its signals' roles, its sampling and the lags asked for."""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats
from .categories import Categories, coded, find_categories, sources
from .clock import Runs, check_gaps, find_runs
from .endings import usual_leaps
from .lags import Lags, expand
from .leaks import find_leaks, is_lagged_copy
from .parsing import in_runs
from .record import Record
from .roles import affine_map, check_measured, find_outputs, no_output_error, output_units
from .schema import Schema
from .tables import Table

_USUAL_LAGS = 2  # stand in for "auto" while the record's length is checked


class LagRequest(NamedTuple):
    """The lags that the user asked for, by signal. None stands for "auto"."""

    counts: dict[int, Any]  # each a number of lags, or the lags themselves
    delays: dict[int, int | None]
    leaks: list[int]  # the outputs and their copies

    @property
    def is_settled(self) -> bool:
        """Whether nothing is left to choose."""
        return all(own is not None for own in [*self.counts.values(), *self.delays.values()])

    def lags_of(self, signal: int, delay: int | None, count: int = 1) -> list[int]:
        """Return a signal's lags from this dead time on; `count` stands in for "auto"."""
        spec = self.counts[signal]
        return expand(count if spec is None else spec, 1 if delay is None else delay, "lags")


def learn_schema(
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
) -> tuple[Schema, Record, LagRequest, Runs]:
    """Settle the parameters that the time-aware estimators share, on a training record.

    With no `output`, every column takes `input_lags`. Without `copies`, an input that is
    the output over again is left out: in a free run it would leak the measurements.
    Unless the request is settled, the schema's lags are only stand-ins.
    """
    group = None if group is None else table.position(group, "group")
    if time is not None:
        time = "auto" if isinstance(time, str) and time == "auto" else table.position(time, "time")
    runs, column_labels = find_runs(table, group, time, None), table.labels
    categories = find_categories(table, (group, time))
    input_lags, delay = (_for_levels(spec, table, categories) for spec in (input_lags, delay))
    table = coded(table, column_labels, categories)
    columns, signals, outputs = _signals(table, (group, time), Y, y_labels, output, input_lags)
    record, labels = in_runs(signals, runs), [table.labels[j] for j in columns]
    check_measured(signals[:, outputs], [labels[s] for s in outputs])

    wanted: dict[int, tuple[Any, Any]] = {}
    for s in [] if output is None else outputs:
        wanted[s] = _for_column(output_lags, table, columns[s], "output_lags", 0), 1
    for s in (s for s in range(len(columns)) if s not in wanted):
        own = _for_column(input_lags, table, columns[s], "input_lags", 0)
        wanted[s] = own, _for_column(delay, table, columns[s], "delay", 1)
    leaks = find_leaks(signals, outputs, wanted)
    request, per_signal = LagRequest({}, {}, leaks), {}
    usual = int(np.clip((record.stops - record.starts).max() - 1, 1, _USUAL_LAGS))
    for s, (spec, first) in wanted.items():
        name = "lags" if output is None else "output_lags" if s in outputs else "input_lags"
        own = None if isinstance(spec, str) else expand(spec, 0, name)
        request.counts[s] = None if own is None else spec
        request.delays[s] = None if isinstance(first, str) else expand([first], 0, "delay")[0]
        if own is not None and (np.ndim(spec) or not own):  # exact lags have no use for a delay
            request.delays[s] = min(own, default=1)
        per_signal[s] = request.lags_of(s, request.delays[s], usual)
        if s in leaks and 0 in per_signal[s]:
            raise ValueError(
                f"Column {labels[s]!r} is the measured output, so at lag 0 it would leak the "
                "value to be predicted. Use lags of 1 or more, or drop the column."
            )
        if copies or s in outputs:
            continue
        past = (is_lagged_copy(record.signals[:, s], record.signals[:, o]) for o in outputs)
        if s in leaks or (own is None and any(past)):
            request.counts[s], request.delays[s], per_signal[s] = 0, 1, []

    lags = Lags.of(per_signal)
    _check_length(lags, record, runs)
    schema = Schema(
        columns=np.array(columns),
        labels=labels,
        outputs=np.array(outputs, dtype=np.int64),
        lags=lags,
        group=group,
        time=time,
        clock=runs.clock,
        library=table.library,
        n_columns=table.n_columns,
        units=output_units(signals[:, outputs], Y),
        flat=len(outputs) == 1 if Y is None else flat,
        copies=any(min(per_signal[s], default=0) > 0 for s in leaks if s not in outputs),
        column_labels=column_labels,
        categories=categories,
        leaps=usual_leaps(record, np.array(outputs or range(len(columns)))),
        n_rows=table.n_rows,
    )
    return schema, record, request, runs


def _signals(
    table: Table, reserved: tuple, Y: Floats | None, y_labels: Any, output: Any, input_lags: Any
) -> tuple[list[int], Floats, list[int]]:
    """Return the columns in use, their values, and which of them are outputs."""
    columns = [j for j in range(table.n_columns) if j not in reserved]
    auto = output is None or (isinstance(output, str) and output == "auto")
    several = np.iterable(output) and not isinstance(output, str)
    keys = [] if auto else list(output) if several else [output]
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


def _for_levels(spec: Any, table: Table, categories: Categories) -> Any:
    """Return a setting by column, with a categorical column's holding for each of its levels."""
    if not isinstance(spec, dict) or not categories:
        return spec
    by_place = {table.position(key, "A setting"): own for key, own in spec.items()}
    places = enumerate(sources(table.n_columns, categories))
    return {j: by_place[source] for j, source in places if source in by_place}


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
