"""The dates that follow a record, and the records that continue it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as arrow
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas import offsets
from plants import narx
from sklearn.linear_model import LinearRegression

from skfuzzyrec import NARXEmbedding, load, save

HOLIDAYS = ["2026-01-06", "2026-01-20", "2026-02-04", "2026-02-17", "2026-02-18", "2026-03-03"]


def dates(freq, start="2026-01-01", **options):
    return pd.date_range(start, periods=45, freq=freq, **options)


# These can be told from the dates alone.
EVIDENT = {
    "quarter starts": dates("QS"),
    "quarter starts from February": dates("QS-FEB"),
    "quarter ends": dates("QE"),
    "years": dates("YS"),
    "month ends at noon": dates("ME", "2026-01-31 12:00"),
    "the 15th": dates(pd.DateOffset(months=1), "2026-01-15"),
    "the 15th, twice a year": dates(pd.DateOffset(months=6), "2026-01-15"),
    "the 30th": dates(pd.DateOffset(months=1, day=30), "2026-01-30"),
    "last working days": dates("BME"),
    "first working days of quarters": dates("BQS"),
    "third Fridays": dates("WOM-3FRI"),
    "twice a month": dates("SMS"),
    "four weeks": dates("28D"),
    "thirty days": dates("30D"),
    "weeks over a clock change": dates("W", tz="Europe/Berlin"),
    "days over a clock change": dates("D", "2026-02-22", tz="Europe/Berlin"),
    "days in a dateutil zone": dates("D", "2026-02-22", tz="dateutil/Europe/Berlin"),
    "hours over a clock change": dates("h", "2026-03-27 14:00", tz="Europe/Berlin"),
    "a working week": dates("B"),
    "a six-day week": dates(offsets.CustomBusinessDay(weekmask="1111110")),
    "Sunday to Thursday": dates(offsets.CustomBusinessDay(weekmask="1111001")),
    "quarters of an hour": dates("15min"),
}
STATED = EVIDENT | {
    "holidays": dates(offsets.CustomBusinessDay(holidays=HOLIDAYS)),
    "a calendar": dates(offsets.CustomBusinessDay(calendar=np.busdaycalendar("1111110", HOLIDAYS))),
    "opening hours": dates(offsets.BusinessHour(start="07:00", end="13:00")),
    "a month and a day": dates(pd.DateOffset(months=1, days=1)),
    "periods": pd.period_range("2026-01-01", periods=45, freq="15min"),
    "monthly periods": pd.period_range("2026-01", periods=45, freq="M"),
}


def ramp(index):
    return pd.DataFrame({"y": np.arange(len(index), dtype=float)}, index=index)


def bare(index):
    return pd.DatetimeIndex(index, freq=None)


def fitted(X, **options):
    model = narx(LinearRegression(), output_lags=1, input_lags=1, delay=1, horizon=1)
    return model.set_params(**options).fit(X, X["y"])


def check_next_dates(index, expected, cuts=range(30, 37)):
    X = ramp(index)
    for cut in cuts:
        forecast = fitted(X.iloc[:cut]).forecast(8)
        assert list(forecast.index) == list(expected[cut : cut + 8])
        embedding = NARXEmbedding(output_lags=1).fit(X.iloc[:cut])
        assert_array_equal(embedding.transform(X.iloc[cut:])[:, 0], X.y[cut - 1 : -1])
        assert embedding.transform(X.iloc[cut : cut + 1])[0, 0] == cut - 1
        assert np.isnan(embedding.transform(X.iloc[cut + 1 :])[0, 0])


@pytest.mark.parametrize("name", STATED)
def test_a_stated_frequency_gives_the_next_dates(name):
    check_next_dates(STATED[name], STATED[name])


@pytest.mark.parametrize("name", EVIDENT)
def test_an_evident_frequency_gives_the_next_dates(name):
    check_next_dates(bare(EVIDENT[name]), EVIDENT[name])


@pytest.mark.parametrize("name", ["quarter starts", "the 15th", "four weeks"])
def test_a_hole_does_not_hide_the_frequency(name):
    index = EVIDENT[name].delete(25)
    check_next_dates(index, index, cuts=[30])


@pytest.mark.parametrize("name", ["the 15th", "days over a clock change", "a six-day week"])
def test_arrow_timestamps(name):
    index = EVIDENT[name]
    dtype = pd.ArrowDtype(arrow.timestamp("us", index.tz and str(index.tz)))
    check_next_dates(pd.Index(index, dtype=dtype), index)


def test_dates_as_objects_and_in_a_column():
    index = EVIDENT["the 15th"]
    check_next_dates(pd.Index(index.date), index, cuts=[30])
    X = ramp(index).reset_index(names="t")
    assert list(fitted(X[:30], time="t").forecast(3).index) == list(index[30:33])


@pytest.mark.parametrize("name", ["holidays", "opening hours", "the 15th", "a six-day week"])
def test_a_saved_model_keeps_its_calendar(name, tmp_path):
    X = ramp(STATED[name])
    save(NARXEmbedding(output_lags=1).fit(X.iloc[:30]), tmp_path / "model.skfr")
    clock = load(tmp_path / "model.skfr")._schema_.clock
    assert list(clock.following(15)) == list(X.index[30:])


def test_a_later_record_is_read_by_the_training_calendar():
    index = STATED["holidays"]
    X = ramp(bare(index))
    embedding = NARXEmbedding(output_lags=1).fit(ramp(index[:10]))
    assert_array_equal(embedding.transform(X.iloc[10:])[:, 0], X.y[9:-1])
    forecast = fitted(ramp(index[:10])).forecast(9, history=X.iloc[28:30])
    assert list(forecast.index) == list(index[30:39])


@pytest.mark.parametrize(
    "index",
    [
        bare(STATED["holidays"]),
        bare(dates("MS") + pd.to_timedelta(np.arange(45) ** 2 % 5, "D")),
    ],
)
def test_dates_that_cannot_be_known_are_not_made_up(index):
    X = ramp(index)
    model = fitted(X.iloc[:40])
    with pytest.raises(ValueError, match="cannot be known.*freq.*DataFrame"):
        model.forecast(2)
    assert_allclose(model.forecast(X.iloc[40:42]), [40, 41])


def test_five_days_from_monday_are_no_working_week():
    index = bare(dates("D", "2026-01-05"))
    check_next_dates(index, index, cuts=[5])


def test_a_later_day_of_the_month_does_not_continue():
    embedding = NARXEmbedding(output_lags=1).fit(ramp(dates("MS")[:12]))
    assert np.isnan(embedding.transform(ramp(dates(pd.DateOffset(months=1), "2027-01-10")))[0, 0])


def test_a_six_day_week_in_polars():
    X = pl.DataFrame({"t": EVIDENT["a six-day week"].to_numpy(), "y": np.arange(45.0)})
    for cut in range(30, 36):
        embedding = NARXEmbedding(output_lags=1, time="t").fit(X[:cut])
        assert_array_equal(embedding.transform(X[cut:])[:, 0], np.arange(cut - 1, 44))
