"""Reading the rows that are to be forecast, and checking whose future they are."""

from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .calendars import UNKNOWN
from .categories import coded
from .clock import Clock, Runs, find_runs
from .endings import Ending, Endings
from .parsing import as_table, in_runs
from .record import History, Record
from .schema import Schema
from .tables import Table

_HOLIDAYS = 7  # steps: the longest break that is taken for them
_SHOWN = 5  # experiments in a message
_REMEDY = "Pass the rows before them as history=, or an array, which has no times."


class Future(NamedTuple):
    """Rows to come, after the histories that they continue. Their outputs are NaN."""

    record: Record
    endings: list[Ending]  # of its runs
    table: Table | None  # None if it was a number of steps


def read_future(schema: Schema, future: Any, endings: Endings) -> Future:
    """Read future inputs, or a number of steps for every experiment."""
    if isinstance(future, int | np.integer):
        if future < 1:
            raise ValueError(f"The number of steps must be positive; got {future}.")
        signals = np.full((future * len(endings), len(schema.columns)), np.nan)
        own = [*endings.values()]
        record, table = Record(signals, future * np.arange(len(own))), None
        histories = [ending.history for ending in own]
    else:
        table = coded(as_table(schema, future, "future"), schema.column_labels, schema.categories)
        signals = np.full((table.n_rows, len(schema.columns)), np.nan)
        if len(inputs := schema.used_inputs):
            signals[:, inputs] = table.floats(input_positions(schema, table, inputs))
        record, own, histories = _in_experiments(schema, table, signals, endings)
    _check_inputs(schema, record)
    for history in histories:
        if len(history.signals) < schema.lags.longest:
            raise ValueError(
                f"The history ends in a run of {len(history.signals)} rows, but the lags need "
                f"{schema.lags.longest}. Pass a longer one as history=."
            )
    return Future(record.continuing(dict(enumerate(histories))), own, table)


def input_positions(schema: Schema, table: Table, used: Ints) -> list[int]:
    """Return where a table of future inputs has each input that the model uses."""
    if not len(used) or (table.library and schema.library):
        return [table.position(schema.labels[s], "The model") for s in used]
    if table.n_columns == len(schema.inputs):
        return np.searchsorted(schema.inputs, used).tolist()
    if table.n_columns > schema.columns.max():
        return schema.columns[used].tolist()
    raise ValueError(
        f"future has {table.n_columns} columns, but the model has {len(schema.inputs)} inputs. "
        "Pass just the inputs, or all the record's columns."
    )


def _position(schema: Schema, table: Table, column: Any) -> int | None:
    """Return where the future has the record's group or time column, if it does."""
    if not isinstance(column, int):
        return None
    if table.library and schema.library:
        label = schema.column_labels[column]
        return table.labels.index(label) if label in table.labels else None
    return column if table.n_columns == schema.n_columns else None


def _in_experiments(
    schema: Schema, table: Table, signals: Floats, endings: Endings
) -> tuple[Record, list[Ending], list[History]]:
    """Return the future in runs, the ending that each continues, and the history to start from."""
    group, time = _position(schema, table, schema.group), _position(schema, table, schema.time)
    indexed = schema.time == "auto" and table.index is not None
    if group is not None and indexed and schema.clock.weak and table.index.nlevels == 1:
        indexed = False  # it numbers the rows of all the experiments together
    if group is None and time is None and not indexed and len(endings) == 1:
        (ending,) = endings.values()
        return Record.of_run(signals), [ending], [ending.history]
    runs = find_runs(table, group, "auto" if indexed else time, schema.clock)
    clocks = [runs.clock_of(index) for index in range(len(runs.groups))]
    if runs.holes:
        raise ValueError(_hole_message(table, runs, time))
    own = [_ending_of(runs.labels_of(i), clock, endings) for i, clock in enumerate(clocks)]
    return (
        in_runs(signals, runs),
        own,
        [_history(schema, *pair) for pair in zip(own, clocks, strict=True)],
    )


def _hole_message(table: Table, runs: Runs, time: int | None) -> str:
    row = int(np.setdiff1d(runs.starts, runs.groups)[0])
    times = np.asarray(table.index if time is None else table.column(time))
    after = times[row if runs.order is None else runs.order[row]]
    return (
        f"The future has a hole in time before {after}, "
        "which a forecast cannot cross. Add the missing rows with their inputs, or stop before it."
    )


def _ending_of(labels: tuple[Any, ...], clock: Clock, endings: Endings) -> Ending:
    if clock.first[0] in endings:
        return endings[clock.first[0]]
    fitting = [
        own
        for own in endings.values()
        if len(endings) == 1 or (not clock.weak and clock.continues(own.clock))
    ]
    if len(fitting) == 1 and not (labels and fitting[0].labels):
        return fitting[0]
    known = ", ".join(_name(own.labels) for own in list(endings.values())[:_SHOWN])
    known += ", ..." * (len(endings) > _SHOWN)
    if labels:
        raise ValueError(
            f"The future is of experiment {_name(labels)}, but the history has only {known}. "
            "Pass that experiment's past as history=."
        )
    raise ValueError(
        f"The history has several experiments ({known}), and the future does not say which it "
        "continues. Give it their column or index level too, or pass one of them as history=."
    )


def _name(labels: tuple[Any, ...]) -> str:
    return repr(labels[0] if len(labels) == 1 else labels)


def _history(schema: Schema, ending: Ending, clock: Clock) -> History:
    """Return the history that rows with this clock follow, or refuse them."""
    earlier, history = ending.clock, ending.history
    numbers = {"integer", "number"}
    if {clock.kind, earlier.kind} <= numbers:
        clock = clock._replace(kind=earlier.kind)
    is_default = clock.weak and (clock.first[1] == 0 or earlier.kind not in numbers)
    if (
        "position" in (clock.kind, earlier.kind)
        or clock.continues(earlier)
        or is_default
        or (earlier.weak and clock.kind not in numbers)
    ):
        return history
    if clock.kind == earlier.kind and not np.isnan(earlier.step):
        steps = (clock.first[1] - earlier.last[1]) / earlier.step
        # Where the calendar is unknown, a few days off may be holidays.
        if earlier.calendar and earlier.calendar[1] == UNKNOWN and 0 < steps <= _HOLIDAYS:
            return history
        # The history may end with these very rows, whose outputs were not yet known.
        kept = len(history.signals) + round(steps) - 1
        unknown = np.isnan(history.signals[:, schema.outputs])
        if (
            steps < 0.5
            and not earlier.weekdays
            and kept >= max(history.first, 1)
            and unknown[kept:].all()
        ):
            return history._replace(signals=history.signals[:kept])
    raise ValueError(
        f"The future starts at {clock.describe(clock.first[1])}, but the history ends at "
        f"{earlier.describe(earlier.last[1])}, and a forecast has to follow on from it. {_REMEDY}"
    )


def _check_inputs(schema: Schema, record: Record) -> None:
    """Refuse a future that lacks an input which reaches the outputs within it."""
    lost = np.isnan(record.signals)
    for s in schema.used_inputs:
        if (
            lost[:, s].any()
            and lost[
                record.between(record.starts, record.stops - min(schema.lags.of_signal(s))), s
            ].any()
        ):
            raise ValueError(
                f"This forecast needs future values of the input {schema.labels[s]!r}. Pass them "
                "for every row, in place of a number of steps or of NaN."
            )
