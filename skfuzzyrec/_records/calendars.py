"""The calendar of a pandas index: the offset that leads from each date to the next.

pandas is optional, so it is imported only once a record has shown that it is there.
"""

import datetime
import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from .times import DAY

UNKNOWN = "?"  # in place of a frequency, where the dates follow no rule that can be told
_RECENT = 64  # dates are enough to tell a rule by
_MONTH = 30.44  # days
_JITTER = 0.05  # of a step


def encode(offset: Any) -> str:
    """Return an offset's alias, or its class and arguments where the alias leaves some out."""
    from pandas.tseries.frequencies import to_offset

    try:
        if to_offset(offset.freqstr) == offset:
            return offset.freqstr
    except ValueError:
        pass
    arguments = {"n": offset.n, "normalize": offset.normalize} | offset.kwds
    calendar = arguments.pop("calendar", None)
    if calendar is not None:
        arguments |= {"weekmask": calendar.weekmask * 1, "holidays": calendar.holidays}
    try:
        arguments = {k: v for k, v in arguments.items() if not _is_zero_duration(v)}
        return json.dumps([type(offset).__name__, arguments], default=_plain)
    except TypeError:
        return UNKNOWN


def decode(freq: str) -> Any:
    """Return the offset that `encode` wrote, or None if it is unknown."""
    import pandas as pd

    try:
        if not freq.startswith("["):
            return pd.tseries.frequencies.to_offset(freq)
        name, arguments = json.loads(freq)
    except ValueError:
        return None
    kind = getattr(pd.offsets, name, None)
    is_offset = isinstance(kind, type) and issubclass(kind, pd.offsets.BaseOffset)
    return kind(**arguments) if is_offset else None  # type: ignore[misc]


def _is_zero_duration(value: Any) -> bool:
    return isinstance(value, datetime.timedelta) and not value


def _plain(value: Any) -> Any:
    if isinstance(value, datetime.time):
        return value.strftime("%H:%M")
    if isinstance(value, np.ndarray):
        return (value.astype(str) if value.dtype.kind == "M" else value).tolist()
    raise TypeError(value)


def dates_of(source: Any) -> Any:
    """Return a pandas index or column of dates as a DatetimeIndex."""
    import pandas as pd

    if isinstance(source, pd.DatetimeIndex):
        return source
    values = getattr(source.array, "left", source.array)
    try:
        return pd.DatetimeIndex(values)
    except TypeError, ValueError:  # each has its own offset from UTC
        return pd.to_datetime(values, utc=True)


def zone_of(date: Any) -> str:
    """Return a name for a timestamp's time zone; none for a fixed offset, which its label holds."""
    if path := getattr(date.tz, "_filename", None):
        return "dateutil/" + path.split("zoneinfo/")[-1]
    return getattr(date.tz, "key", None) or getattr(date.tz, "zone", None) or ""


def infer(dates: Any, step: float, weekmask: str | None, known: str) -> str:
    """Return the frequency of one experiment's dates, which is empty if it is a fixed duration.

    The `known` one of the training record is tried first.
    """
    import pandas as pd

    recent = dates[-_RECENT:].tz_localize(None)
    offset = decode(known) if known else None
    fixed = isinstance(offset, pd.offsets.Tick) and step < DAY
    if offset is not None and not fixed and _fits(recent, offset):
        return known
    days = step / DAY
    if not days > 1 - _JITTER:
        return ""
    if weekmask:  # one absent working day may be a holiday, and then more will come
        working = pd.offsets.CustomBusinessDay(weekmask=weekmask)
        every = dates.tz_localize(None).to_numpy().astype("datetime64[D]")
        whole = np.busday_count(every[0], every[-1], weekmask) < len(every)
        return ("B" if weekmask == "1111100" else encode(working)) if whole else UNKNOWN
    if len(recent) < 2:
        return known
    for offset in _offsets(recent, days):
        if _fits(recent, offset):
            return encode(offset)
    spacing = np.diff(recent.to_numpy()) / np.timedelta64(1, "D")
    drifts = days > _MONTH / 3 and np.abs(spacing - days * np.rint(spacing / days)).max() >= 0.5
    return UNKNOWN if drifts else ""


def _offsets(dates: Any, days: float) -> Iterator[Any]:
    """Yield the offsets that have about this spacing, the most usual first."""
    from pandas import offsets

    last, months = dates[-1], round(days / _MONTH)
    if months:
        yield from (offsets.MonthBegin(months), offsets.MonthEnd(months))
        yield offsets.DateOffset(months=months, day=int(dates.day.max()))
    if abs(days - round(days)) < _JITTER:
        yield offsets.Day(round(days))
    if months:
        yield from (offsets.BusinessMonthBegin(months), offsets.BusinessMonthEnd(months))
        yield offsets.WeekOfMonth(months, week=min((last.day - 1) // 7, 3), weekday=last.weekday())
        yield offsets.LastWeekOfMonth(months, weekday=last.weekday())
    if round(2 * days / _MONTH) == 1:
        middle = max((day for day in dates.day if 1 < day < 28), default=15)
        yield offsets.SemiMonthBegin(day_of_month=middle)
        yield offsets.SemiMonthEnd(day_of_month=middle)


def _fits(dates: Any, offset: Any) -> bool:
    """Tell whether the dates are those of an offset, less any holes."""
    import pandas as pd

    return bool(dates.isin(pd.date_range(dates[0], dates[-1], freq=offset)).all())


@cache
def tick_of_periods(freq: str) -> float:
    """Return the mean length in nanoseconds of what the ordinals of such periods count."""
    import pandas as pd

    first = pd.Period("2000-01-01", freq=freq)
    later = first + max(48 // first.freq.n, 1)  # whole leap cycles of months, quarters and years
    return (later.start_time - first.start_time).value / (later.ordinal - first.ordinal)
