"""Time: where a record's runs of evenly spaced samples start."""

import re
from typing import Any, NamedTuple

import numpy as np

from .._jit import Ints
from .tables import Table

_DAY = 86_400 * 10**9
_TOLERANCE = 0.4  # of a sampling step: wider than jitter and month lengths, less than a sample
_BY_POSITION = "If the rows are consecutive samples anyway, pass time=None to use row positions."


class Clock(NamedTuple):
    """How a record is sampled, and where it begins and ends."""

    kind: str  # "position", "integer", "number", "datetime", "timedelta" or "period"
    step: float  # in nanoseconds for dates and durations; NaN if no two rows show it
    weekdays: bool  # daily samples that skip weekends
    first: tuple[str, float]  # the group and the time
    last: tuple[str, float]
    ends_on_friday: bool
    calendar: tuple[str, str, str] | None  # the last label, the frequency and the time zone

    @property
    def period(self) -> float:
        """The sampling step: in seconds for dates and durations, and one if it is unknown."""
        return (
            1.0
            if np.isnan(self.step)
            else self.step / (1e9 if self.kind in ("datetime", "timedelta") else 1)
        )

    def continues(self, earlier: "Clock") -> bool:
        """Tell whether this record's times prove that it directly follows another."""
        if self.kind != earlier.kind or self.kind == "position" or self.first[0] != earlier.last[0]:
            return False
        gap = self.first[1] - earlier.last[1] - 2 * _DAY * earlier.ends_on_friday
        same_rate = not abs(self.step / earlier.step - 1) > _TOLERANCE
        return same_rate and abs(gap / earlier.step - 1) <= _TOLERANCE

    def following(self, n: int) -> Any:
        """Return the pandas index of the n samples after the record."""
        import pandas as pd

        if self.calendar is None:
            times = self.last[1] + self.step * np.arange(1, n + 1)
            if self.kind == "timedelta":
                return pd.to_timedelta(times)
            return pd.Index(times if self.kind == "number" else times.round().astype(np.int64))
        label, freq, zone = self.calendar
        if self.kind == "period":
            return pd.period_range(label, periods=n + 1, freq=freq)[1:]
        start = pd.Timestamp(label).tz_convert(zone) if zone else pd.Timestamp(label)
        days, rest = divmod(round(np.nan_to_num(self.step, nan=_DAY)), _DAY)
        offset = freq or (
            "B" if self.weekdays else pd.Timedelta(days * _DAY + rest) if rest else f"{days}D"
        )
        return pd.date_range(start, periods=n + 1, freq=offset)[1:]


class Runs(NamedTuple):
    """A record cut at each change of experiment and each hole in time."""

    order: Ints | None  # brings each experiment's rows together; None if they are already
    starts: Ints
    holes: int  # how many of the starts are holes
    clock: Clock


def find_runs(table: Table, group: int | None, time: int | str | None, known: Clock | None) -> Runs:
    """Find the runs; `known` is the training record's clock, once there is one."""
    source: Any = table.column(time) if isinstance(time, int) else table.index if time else None
    outer = [] if group is None else [table.column(group)]
    if getattr(source, "nlevels", 1) > 1:  # the last level is time; the others name experiments
        *levels, source = (source.get_level_values(i) for i in range(source.nlevels))
        outer += levels
    kind, ticks, unit = _read_times(source, table.n_rows, named=isinstance(time, int))
    order, groups = _group_rows(outer, table.n_rows)
    rows = range(table.n_rows) if order is None else order
    if isinstance(ticks, range) and not outer:  # evenly spaced: two rows say it all
        gaps, within = np.full(min(len(ticks) - 1, 1), float(ticks.step)), np.ones(1, dtype=bool)
        within = within[: len(gaps)]
    else:
        gaps = np.diff(np.asarray(ticks)[slice(None) if order is None else order]) * float(unit)
        within = np.ones(len(gaps), dtype=bool)
        within[groups[1:] - 1] = False
    _check_order(gaps, within, rows, source)

    step = float(np.quantile(gaps[within], 0.5, method="lower")) if within.any() else np.nan
    if known is not None and known.kind == kind and kind not in ("position", "integer"):
        step = _check_step(step, known, len(gaps))
    weekdays = friday = False
    if kind == "datetime" and abs(step / _DAY - 1) <= _TOLERANCE:
        day = _weekdays(source)[rows]
        weekdays = bool(day.max() < 5 and (known is None or known.weekdays))
        gaps -= 2 * _DAY * (weekdays & (day[:-1] == 4))
        friday = bool(weekdays and day[-1] == 4)
    holes = np.flatnonzero(within & (np.abs(gaps / step - 1) > _TOLERANCE)) + 1
    if kind == "datetime" and getattr(source, "freq", None) is not None and not outer:
        holes = holes[:0]  # pandas vouches for the calendar, holidays included

    def mark(row: int) -> tuple[str, float]:
        label = repr([np.asarray(column[row : row + 1]).tolist() for column in map(_array, outer)])
        return label, np.asarray(ticks[row]).item() * unit

    calendar = _calendar(kind, source, int(rows[-1]), step)
    clock = Clock(kind, step, weekdays, mark(rows[0]), mark(rows[-1]), friday, calendar)
    return Runs(order, np.union1d(groups, holes), len(holes), clock)


def check_gaps(runs: Runs, n_rows: int, max_lag: int) -> None:
    """Refuse a record that holes in time leave mostly without history."""
    kept = np.maximum(np.diff(runs.starts, append=n_rows) - max_lag, 0).sum()
    without_holes = n_rows - max_lag * (len(runs.starts) - runs.holes)
    if runs.holes > 2 and kept < without_holes / 2:
        raise ValueError(
            f"The time index has {runs.holes} gaps, so frequent that only {kept} of {n_rows} rows "
            f"keep {max_lag} samples of history. Resample the record evenly. {_BY_POSITION}"
        )


def _array(column: Any) -> Any:
    return getattr(column, "array", column)


def _read_times(source: Any, n_rows: int, named: bool) -> tuple[str, Any, int]:
    """Return the kind of time, each row's tick, and the length of a tick."""
    if source is None:
        return "position", range(n_rows), 1
    if hasattr(source, "step") and hasattr(source, "stop"):
        return "integer", range(source.start, source.stop, source.step), 1
    array = _array(source)
    if str(array.dtype).startswith("period") and not array.isna().any():
        return "period", array.asi8, 1
    values = np.asarray(array.tz_convert(None) if getattr(array, "tz", None) else array)
    if values.dtype == object and hasattr(values[0], "isoformat"):
        values = values.astype("datetime64[us]")
    elif values.dtype == object and isinstance(values[0], int | float):
        values = values.astype(np.float64)
    if values.dtype.kind not in "iufMm":
        if named or re.match(r"\d+[-/.:]\d+[-/.:]\d+", str(values[0])):
            raise ValueError(
                f"The times are text, such as {values[0]!r}. Parse them first, for example "
                f"with pandas.to_datetime. {_BY_POSITION}"
            )
        return "position", range(n_rows), 1
    if np.isnan(values).any():
        raise ValueError(f"The time of row {np.isnan(values).argmax()} is missing. {_BY_POSITION}")
    if values.dtype.kind == "f":
        return "number", values.astype(np.float64), 1
    if values.dtype.kind in "iu":
        return "integer", values.astype(np.int64), 1
    unit = np.timedelta64(1, np.datetime_data(values.dtype)[0])  # type: ignore[call-overload]
    kind = "datetime" if values.dtype.kind == "M" else "timedelta"
    return kind, values.view(np.int64), int(unit.astype("timedelta64[ns]").astype(np.int64))


def _group_rows(columns: list[Any], n_rows: int) -> tuple[Ints | None, Ints]:
    """Return the order that brings each group's rows together, and where each then starts."""
    if not columns:
        return None, np.zeros(1, dtype=np.int64)
    codes = np.zeros(n_rows, dtype=np.int64)
    for column in columns:
        labels = np.asarray(column)
        missing = column.isna() if hasattr(column, "isna") else labels != labels
        if labels.dtype == object and not np.any(missing):
            missing = [label is None for label in labels]
        if np.any(missing):
            raise ValueError(f"The group of row {np.argmax(missing)} is missing.")
        own = np.unique(
            labels.astype(str) if labels.dtype == object else labels, return_inverse=True
        )
        _, first, codes = np.unique(codes * n_rows + own[1], return_index=True, return_inverse=True)
    codes = first[codes]  # groups in order of appearance
    order = None if np.all(np.diff(codes) >= 0) else np.argsort(codes, kind="stable")
    return order, np.flatnonzero(np.diff(np.sort(codes), prepend=-1))


def _check_order(gaps: Any, within: Any, rows: Any, source: Any) -> None:
    wrong = np.flatnonzero(within & (gaps <= 0))
    if not len(wrong):
        return
    before, here = (_array(source)[int(rows[wrong[0] + i])] for i in (0, 1))
    if gaps[wrong[0]] == 0:
        raise ValueError(f"The time {here} is repeated. Drop or merge the repeats. {_BY_POSITION}")
    raise ValueError(
        f"The rows aren't in time order: {here} follows {before}. Sort them by time, split "
        f"without shuffling, and name separate experiments with group=. {_BY_POSITION}"
    )


def _check_step(step: float, known: Clock, n_gaps: int) -> float:
    if n_gaps > 2 and abs(step / known.step - 1) > 0.15:
        unit = known.step / known.period
        raise ValueError(
            f"This record has a sample every {step / unit:g}, but the model was fitted with one "
            f"every {known.step / unit:g}{' seconds' * (unit > 1)}. Resample it. {_BY_POSITION}"
        )
    return known.step


def _weekdays(source: Any) -> Ints:
    """Return each local date's day of the week, with Monday as zero."""
    array = _array(source)
    if getattr(array, "tz", None):
        array = array.tz_localize(None)
    elif getattr(array.dtype, "time_zone", None):
        array = array.dt.replace_time_zone(None)
    return (np.asarray(array).astype("datetime64[D]").astype(np.int64) + 3) % 7


def _calendar(kind: str, source: Any, row: int, step: float) -> tuple[str, str, str] | None:
    if kind not in ("datetime", "period") or not hasattr(getattr(source, "array", None), "asi8"):
        return None
    last, days = source.array[row], step / _DAY
    if kind == "period":
        return str(last), last.freqstr, ""
    freq = getattr(source, "freqstr", None) or ""
    if not freq and days > 27 and days % 7 and (last.is_month_start or last.is_month_end):
        freq = f"{round(days / 30.44)}{'MS' if last.is_month_start else 'ME'}"
    return last.isoformat(), freq, getattr(last.tz, "key", None) or getattr(last.tz, "zone", "")
