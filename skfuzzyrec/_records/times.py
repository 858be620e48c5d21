"""Reading an index or a column of times as numbers."""

import datetime
import re
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._jit import Ints

SECOND = 10**9
DAY = 86_400 * SECOND
BY_POSITION = "If the rows are consecutive samples anyway, pass time=None to use row positions."

_NAMES = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
)
_TEXT_TIME = re.compile(
    rf"""
      \d:\d\d | \d[-/.]\d+[-/.]\d                    # a time of day or a date, anywhere
    | (?<![a-z]) ({_NAMES}) (?![a-z])                # a month or a day by name
    | ^ (\d\d?\.?\s+)? [^\W\d]+\.?,?\s+ (19|20)\d\d $  # a month in any language, and a year
    | ^ (19|20)\d\d [^\W\d] \d\d? ([^\W\d]|$)        # a year and its quarter, month or week
    | ^ (q|w|fy|week)? [-+]? \d [-\d\s/.,_tzqw]*     # digits and separators, perhaps with a unit
        ([num]?s|sec|min|h|d|[ap]m|(second|minute|hour|day)s?)? $
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Times(NamedTuple):
    """Each row's time, as a count of ticks."""

    kind: str  # "position", "integer", "number", "datetime", "timedelta" or "period"
    ticks: Any  # an array, or a range
    unit: int = 1  # the nanoseconds in a tick of a date or a duration


def array_of(column: Any) -> Any:
    """Return a column's values, to be indexed by position."""
    return getattr(column, "array", column)


def read_times(source: Any, n_rows: int, named: bool) -> Times:
    """Read an index, or a column that the user has `named` as time."""
    if source is None:
        return Times("position", range(n_rows))
    if hasattr(source, "step") and hasattr(source, "stop"):
        return Times("integer", range(source.start, source.stop, source.step))
    array = array_of(source)
    array = getattr(array, "left", array)  # of intervals
    if hasattr(array, "isna"):
        _check_present(array.isna())
    if str(array.dtype).startswith("period"):
        return Times("period", array.asi8)
    values = np.asarray(array.tz_convert(None) if getattr(array, "tz", None) else array)
    if values.dtype == object:
        _check_present([value is None for value in values])
        values = _from_objects(values)
    if values.dtype.kind not in "iufMm":
        _check_labels(values, named)
        return Times("position", range(n_rows))
    _check_present(np.isnan(values))
    if values.dtype.kind == "f":
        return Times("number", values.astype(np.float64))
    if values.dtype.kind in "iu":
        return Times("integer", values.astype(np.int64))
    unit = np.timedelta64(1, np.datetime_data(values.dtype)[0])  # type: ignore[call-overload]
    kind = "datetime" if values.dtype.kind == "M" else "timedelta"
    return Times(kind, values.view(np.int64), int(unit.astype("timedelta64[ns]").astype(np.int64)))


def local_times(array: Any) -> Any:
    """Return pandas or polars times as the local clock shows them."""
    if getattr(array, "tz", None):
        return array.tz_localize(None)
    return (
        array.dt.replace_time_zone(None)
        if getattr(getattr(array, "dtype", None), "time_zone", None)
        else array
    )


def weekdays_of(source: Any) -> Ints:
    """Return each local date's day of the week, with Monday as zero."""
    values = np.asarray(local_times(array_of(source)))
    if values.dtype == object:
        return np.array([value.weekday() for value in values])
    return (values.astype("datetime64[D]").astype(np.int64) + 3) % 7  # 1970 began on a Thursday


def _from_objects(values: np.ndarray) -> np.ndarray:
    """Convert Python's times and numbers to NumPy's, and leave anything else."""

    def are(kind: Any) -> bool:
        return all(isinstance(value, kind) for value in values)

    if are(datetime.time):
        day = datetime.date.min
        moments = [datetime.datetime.combine(day, value, tzinfo=None) for value in values]
        return np.array(moments, "datetime64[us]") - np.datetime64(day)
    if are(datetime.timedelta):
        return values.astype("timedelta64[us]")
    if are(datetime.date):
        zoned = getattr(values[0], "tzinfo", None) is not None
        utc = [v.replace(tzinfo=None) - v.utcoffset() for v in values] if zoned else values
        return np.array(utc, "datetime64[us]")
    return values.astype(np.float64) if are(Real) else values


def _check_present(missing: Any) -> None:
    if np.any(missing):
        raise ValueError(
            f"The time of row {np.argmax(missing)} is missing. Drop that row, or fill in its "
            f"time. {BY_POSITION}"
        )


def _check_labels(values: np.ndarray, named: bool) -> None:
    """Refuse labels that may be times, since their order would go unchecked."""
    texts = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values[[0, -1]]]
    if named and not isinstance(texts[0], str):
        raise ValueError(
            f"The time column holds values such as {texts[0]!r}. Convert them all to numbers, "
            f"dates or durations. {BY_POSITION}"
        )
    if named or all(_TEXT_TIME.search(str(text).strip()) for text in texts):
        raise ValueError(
            f"The times are text, such as {str(texts[0])!r}. Parse them first, for example with "
            f"pandas.to_datetime, to_timedelta or to_numeric. {BY_POSITION}"
        )
