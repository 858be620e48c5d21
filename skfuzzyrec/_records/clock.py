"""Time: where a record's runs of evenly spaced samples start."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._jit import Bools, Floats, Ints
from . import calendars
from .tables import Table
from .times import BY_POSITION, DAY, SECOND, array_of, read_times, weekdays_of

_TOLERANCE = 0.4  # of a sampling step: wider than jitter and month lengths, less than a sample
_SAME_RATE = 0.15  # the most that two records' steps may differ: February is 10% short
_FIXED_FREQS = "D", "h", "min", "s", "ms", "us", "ns"
_LONGEST_BREAK = 5  # steps: a weekend between two holidays
_FEWEST_ROWS = 4  # to show a sampling rate
_WORKING_WEEK = "1111100"


class Clock(NamedTuple):
    """How a record is sampled, and where it begins and ends."""

    kind: str  # "position", "integer", "number", "datetime", "timedelta" or "period"
    step: float  # in nanoseconds for dates and durations; NaN if no two rows show it
    weekdays: bool  # daily samples that skip some days of each week
    first: tuple[str, float]  # the group and the time
    last: tuple[str, float]
    ends_on_friday: bool  # or on whichever day comes before the skipped ones
    calendar: tuple[str, str, str] | None  # the last label, the frequency and the time zone
    weekmask: str = _WORKING_WEEK  # with `weekdays`, the days that are sampled, from Monday
    days_off: int = 2  # with `ends_on_friday`, how many days are skipped next
    interleaved: bool = False  # the integers number the rows of mixed groups, and show no rate
    weak: bool = False  # an unnamed integer index, which may just number a frame's rows

    @property
    def period(self) -> float:
        """The sampling step: in seconds for dates, durations and periods; one if it is unknown."""
        return 1.0 if np.isnan(self.step) else self.step * self._tick / self._second

    @property
    def unit(self) -> str:
        """The name of the unit that `period` is in."""
        return "s" if self._second > 1 else "samples" if self.period == 1 else "time units"

    @property
    def _tick(self) -> float:
        """The nanoseconds in one unit of `step`; one where time has no unit."""
        if self.kind == "period" and self.calendar:
            return calendars.tick_of_periods(self.calendar[1])
        return 1.0

    @property
    def _second(self) -> int:
        return SECOND if self.kind in ("datetime", "timedelta", "period") else 1

    def continues(self, earlier: Clock) -> bool:
        """Tell whether this record's times prove that it directly follows another."""
        if self.kind != earlier.kind or self.kind == "position":
            return False
        if abs(self.step / earlier.step - 1) > _TOLERANCE or self._tick != earlier._tick:
            return False
        if self.calendar and earlier._offset is not None:
            due = earlier.following(1)[0].value
            # A calendar is exact, so only the time of day may jitter.
            return abs(self.first[1] - due) <= _TOLERANCE * np.fmin(earlier.step, DAY)
        gap = self.first[1] - earlier.last[1] - earlier.days_off * DAY * earlier.ends_on_friday
        return abs(gap / earlier.step - 1) <= _TOLERANCE

    def describe(self, tick: float) -> str:
        """Return a time in this clock's ticks as text."""
        if self.kind == "period" and self.calendar:
            return str(self.following(1)[0] + round((tick - self.last[1]) / self.step) - 1)
        if self.kind not in ("datetime", "timedelta"):
            return f"{tick:.15g}"
        if self.kind == "timedelta":
            return f"{tick / SECOND:.15g} s"
        if self.calendar and self.calendar[2]:
            import pandas as pd

            return str(pd.Timestamp(int(tick), tz="UTC").tz_convert(self.calendar[2]))
        return str(np.datetime64(int(tick), "ns").astype("datetime64[us]").item())

    def following(self, n: int) -> Any:
        """Return the pandas index of the n samples after the record."""
        import pandas as pd

        label, freq, zone = self.calendar or (self.last[1], "", "")
        if self.kind == "period":
            return pd.period_range(label, periods=n + 1, freq=freq)[1:]
        offset, step = self._offset, self.step
        if self.kind in ("position", "integer"):
            step = np.nan_to_num(step, nan=1)
        if offset is None and (freq or np.isnan(step)):
            raise ValueError(
                f"The times after {label} cannot be known: the record's follow no fixed rule, as "
                "with holidays, or are too few to show one. Give its index a freq, or pass the "
                "future as a DataFrame whose index holds the times."
            )
        if self.kind == "datetime":
            start = pd.Timestamp(label).tz_convert(zone) if zone else pd.Timestamp(label)
            offset = offset or ("B" if self.weekdays else pd.Timedelta(round(step)))
            dates = pd.date_range(start, periods=n + 1, freq=offset, nonexistent="shift_forward")
            return dates[1:] if dates[0] == start else dates[:n]
        times = self.last[1] + step * np.arange(1, n + 1)
        if self.kind == "timedelta":
            return pd.to_timedelta(times)
        return pd.Index(times if self.kind == "number" else times.round().astype(np.int64))

    @property
    def _offset(self) -> Any:
        """The pandas offset from each date to the next, if one is known."""
        freq = self.calendar[1] if self.calendar and self.kind == "datetime" else ""
        return calendars.decode(freq) if freq else None


class Runs(NamedTuple):
    """A record cut at each change of experiment and each hole in time."""

    order: Ints | None  # brings each experiment's rows together; None if they are already
    starts: Ints
    holes: int  # how many of the starts are holes
    clock: Clock
    groups: Ints  # where each experiment starts
    clock_of: Callable[[int], Clock]  # one experiment's own
    labels_of: Callable[[int], tuple[Any, ...]]


def find_runs(table: Table, group: int | None, time: int | str | None, known: Clock | None) -> Runs:
    """Find the runs; `known` is the training record's clock, once there is one."""
    source: Any = table.column(time) if isinstance(time, int) else table.index if time else None
    outer = [] if group is None else [table.column(group)]
    if getattr(source, "nlevels", 1) > 1:  # the last level is time; the others name experiments
        *levels, source = (source.get_level_values(i) for i in range(source.nlevels))
        outer += levels
    kind, ticks, unit = read_times(source, table.n_rows, named=isinstance(time, int))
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

    def labels_at(row: int) -> tuple[Any, ...]:
        return tuple(
            np.asarray(array_of(column)[int(row) : int(row) + 1]).tolist()[0] for column in outer
        )

    def mark(row: int) -> tuple[str, float]:
        return repr([[label] for label in labels_at(row)]), np.asarray(ticks[row]).item() * unit

    middle = (np.count_nonzero(within) - 1) // 2
    step = float(np.partition(gaps[within], middle)[middle]) if middle >= 0 else np.nan
    clock = Clock(kind, step, False, mark(rows[0]), mark(rows[-1]), False, None)
    if kind == "period":
        last = source.array[rows[-1]]
        step = last.freq.n if np.isnan(step) else step
        clock = clock._replace(step=float(step), calendar=(str(last), last.freqstr, ""))
    if kind == "integer" and order is not None and not isinstance(time, int):
        clock = clock._replace(interleaved=bool(np.all(np.diff(ticks) > 0)))
    if kind == "integer" and not isinstance(time, int) and getattr(source, "name", None) is None:
        clock = clock._replace(weak=True)
    if known is not None:
        enough = table.n_rows - len(groups) + 1 >= _FEWEST_ROWS
        clock = _at_known_rate(clock, known, enough or _states_rate(source, clock, known))
    if kind == "datetime" and abs(clock.step / DAY - 1) <= _TOLERANCE:
        clock, gaps = _without_days_off(clock, weekdays_of(source)[rows], gaps, within, known)
    holes = np.flatnonzero(within & (np.abs(gaps / clock.step - 1) > _TOLERANCE)) + 1
    if kind == "datetime" and table.library == "pandas":
        dates = calendars.dates_of(source)
        clock, holes = _by_calendar(
            clock, dates if order is None else dates[order], groups, holes, known
        )
    stops = np.append(groups[1:], table.n_rows)

    def clock_of(index: int) -> Clock:
        if len(groups) == 1:
            return clock
        first, last = int(rows[groups[index]]), int(rows[stops[index] - 1])
        return _ending_at(clock._replace(first=mark(first), last=mark(last)), source, last)

    starts = np.union1d(groups, holes) if len(holes) else groups
    return Runs(
        order, starts, len(holes), clock, groups, clock_of, lambda i: labels_at(rows[groups[i]])
    )


def _ending_at(clock: Clock, source: Any, row: int) -> Clock:
    """Return the clock with the calendar of an experiment that ends at this row."""
    if clock.calendar:
        last = (
            source.array[row] if clock.kind == "period" else calendars.dates_of(_at(source, row))[0]
        )
        label = str(last) if clock.kind == "period" else last.isoformat()
        clock = clock._replace(calendar=(label, *clock.calendar[1:]))
    if clock.weekdays:
        off = int(_days_off(clock.weekmask)[weekdays_of(_at(source, row))[0]])
        clock = clock._replace(ends_on_friday=bool(off), days_off=off)
    return clock


def _at(source: Any, row: int) -> Any:
    return getattr(source, "iloc", source)[row : row + 1]


def _days_off(weekmask: str) -> Ints:
    """Return how many days are skipped after each day of the week."""
    return np.array([(weekmask * 2).index("1", d + 1) - d - 1 for d in range(7)])


def check_gaps(runs: Runs, n_rows: int, max_lag: int) -> None:
    """Refuse a record that holes in time leave mostly without history."""
    kept = np.maximum(np.diff(runs.starts, append=n_rows) - max_lag, 0).sum()
    without_holes = n_rows - max_lag * (len(runs.starts) - runs.holes)
    if runs.holes > 2 and kept < without_holes / 2:
        raise ValueError(
            f"The time index has {runs.holes} gaps, so frequent that only {kept} of {n_rows} rows "
            f"keep {max_lag} samples of history. Resample the record evenly. {BY_POSITION}"
        )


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
            raise ValueError(
                f"The group of row {np.argmax(missing)} is missing. Name one, or drop it."
            )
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
    before, here = (array_of(source)[int(rows[wrong[0] + i])] for i in (0, 1))
    if gaps[wrong[0]] == 0:
        raise ValueError(f"The time {here} is repeated. Drop or merge the repeats. {BY_POSITION}")
    if hasattr(here, "hour") and not hasattr(here, "day"):
        raise ValueError(
            f"The rows aren't in time order: {here} follows {before}. If the record passes "
            f"midnight, add the date to each time of day; otherwise sort it. {BY_POSITION}"
        )
    raise ValueError(
        f"The rows aren't in time order: {here} follows {before}. Sort them by time, split "
        f"without shuffling, and name separate experiments with group=. {BY_POSITION}"
    )


def _states_rate(source: Any, clock: Clock, known: Clock) -> bool:
    """Tell whether an index's `freq` shows that its spacing is no weekend or holiday."""
    freq = getattr(source, "freq", None)
    if freq is None or clock.kind != "datetime" or np.isnan(clock.step):
        return False
    is_other = not known.calendar or calendars.encode(freq) != known.calendar[1]
    return freq.rule_code in _FIXED_FREQS or (is_other and clock.step > _LONGEST_BREAK * known.step)


def _at_known_rate(clock: Clock, known: Clock, enough: bool) -> Clock:
    """Return the clock with the training record's step, or refuse one that shows another."""
    numbers = {"integer", "number"}
    comparable = {clock.kind, known.kind} <= numbers or clock._second == known._second == SECOND
    if not comparable or clock.interleaved or known.interleaved or np.isnan(known.step):
        return clock
    enough |= clock._tick != known._tick and clock.kind == known.kind  # a period states its length
    # Holes can make a few rows look slower, but not faster.
    enough |= clock.period < (1 - _TOLERANCE) * known.period and not np.isnan(clock.step)
    if enough and abs(clock.period / known.period - 1) > _SAME_RATE:
        raise ValueError(
            f"This record has a sample every {clock.period:g}, but the model was fitted with one "
            f"every {known.period:g}{' seconds' * (known._second > 1)}. Resample it. {BY_POSITION}"
        )
    return clock._replace(step=known.step * (known._tick / clock._tick))


def _without_days_off(
    clock: Clock, day: Ints, gaps: Floats, within: Bools, known: Clock | None
) -> tuple[Clock, Floats]:
    """Find the days of the week that daily samples always skip, and take them out of the gaps."""
    sampled = np.bincount(day, minlength=7) > 0
    if known is None:
        weekmask = "".join(map(str, sampled * 1))
        skips = np.count_nonzero(within & (gaps > (1 + _TOLERANCE) * DAY))
        # One missing weekend is a working week, but another day has to be missing twice.
        if sampled.all() or skips < (2 if sampled[5:].any() else 1):
            return clock, gaps
        if skips == 1:
            weekmask = _WORKING_WEEK
    elif known.weekdays and all(known.weekmask[d] == "1" for d in np.flatnonzero(sampled)):
        weekmask = known.weekmask
    else:
        return clock, gaps
    off = _days_off(weekmask)[day]
    clock = clock._replace(
        weekdays=True, weekmask=weekmask, ends_on_friday=bool(off[-1]), days_off=int(off[-1])
    )
    return clock, gaps - DAY * off[:-1]


def _by_calendar(
    clock: Clock, dates: Any, groups: Ints, holes: Ints, known: Clock | None
) -> tuple[Clock, Ints]:
    """Give the clock its calendar, and keep the holes that this does not account for."""
    if dates.freq is not None:  # pandas vouches for it, holidays included
        freq, holes = calendars.encode(dates.freq), holes[:0]
    else:
        weekmask = clock.weekmask if clock.weekdays else None
        earlier = known.calendar[1] if known and known.calendar and known.kind == clock.kind else ""
        freq = calendars.infer(dates[groups[-1] :], clock.step, weekmask, earlier)
    clock = clock._replace(calendar=(dates[-1].isoformat(), freq, calendars.zone_of(dates[-1])))
    if len(holes) and (offset := clock._offset) is not None:
        local = dates.tz_localize(None)
        holes = holes[[local[row - 1] + offset != local[row] for row in holes]]
    return clock, holes
