from datetime import date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epinfer import InputError
from epinfer.tables import parse_date
from epinfer.tables.dates import read_dates


def days(dates):
    return np.datetime_as_string(dates.values, "D").tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("2020-03-15", "2020/3/15", "2020.03.15", "20200315", "2020年3月15日", "2020-W11-7"),
        *("15/03/2020", "3/15/2020", "15.03.2020", "15. 3. 2020", "15-03-20", "43905"),
        *("15 Mar 2020", "15-MAR-20", "15mar2020", "March 15, 2020", "Sunday, 15th March 2020"),
        *("2020-03-15 00:00:00", "2020-03-15T00:00:00Z", "3/15/2020 12:00 AM", "2020-Mar-15"),
    ],
)
def test_spellings_of_a_day(column, cell):
    table = column(cell, "NA")
    dates = table.dates("x")
    assert table.holds_dates("x")
    assert (days(dates), dates.has_times, dates.period) == (["2020-03-15", "NaT"], False, None)


def test_times_of_day_are_kept_as_written(column):
    dates = column("2020-03-15T23:30:10+02:00", "15/03/2020 1:05 pm", "2020-03-16").dates("x")
    expected = [(3, 15, 23, 30, 10), (3, 15, 13, 5), (3, 16)]
    assert dates.values.tolist() == [datetime(2020, *parts) for parts in expected]
    assert dates.has_times
    assert dates.timed.tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("heading", "cells", "period", "ends"),
    [
        ("x", ["2020-W01", "2020w53", "W1 2021"], "week", ["01-05", "01-03", "01-10"]),
        ("year_week", ["2020-03", "202014"], "week", ["01-19", "04-05"]),
        ("x", ["2020-02", "Feb 2021", "12/2021"], "month", ["02-29", "02-28", "12-31"]),
        ("month", ["202012", "202101"], "month", ["12-31", "01-31"]),
    ],
)
def test_periods_resolve_to_their_last_day(column, heading, cells, period, ends):
    table = column(*cells, heading=heading)
    assert table.holds_dates(heading)
    assert table.dates(heading).period == period
    assert [day[5:] for day in days(table.dates(heading))] == ends


def test_an_iso_date_among_day_first_dates_keeps_its_meaning(column):
    dates = column("13/01/2026", "2026-02-01", "03/02/2026").dates("x")
    assert days(dates) == ["2026-01-13", "2026-02-01", "2026-02-03"]


def test_an_open_order_is_asked_for(column):
    cells = ("01/01/2020", "01/02/2020", "2020-03-20")
    with pytest.raises(InputError, match=r'line 3, column .x.: .01/02/2020. .* date_order="dmy"'):
        column(*cells).dates("x")
    assert days(column(*cells, date_order="dmy").dates("x"))[1] == "2020-02-01"
    assert days(column(*cells, date_order="mdy").dates("x"))[1] == "2020-01-02"


def test_only_related_cells_settle_the_order(table):
    content = "id,onset,report\na,01/02/2020,02/13/2020\n"
    with pytest.raises(InputError, match=r"date_order[=`]"):
        table(content).dates("onset")
    assert days(table(content).dates("onset", beside=["report"])) == ["2020-01-02"]
    selected = table(content + "b,13/02/2020,\n", where={"id": "a"})
    assert days(selected.dates("onset")) == ["2020-02-01"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["02/13/2020", "14/02/2020", "15/02/2020"], "line 2.*not a date with the day first"),
        (["2021-02-28", "2021-02-29"], "line 3.*not a date"),
        (["2021-W52", "2021-W53"], "line 3.*ISO week"),
        (["2020-12", "2020-13"], "line 3.*2020-W13"),
        (["2020-03", "2020-03-01", "2020-03-02"], "line 2.*names a month"),
        (["2020-03-01", "15 March"], "line 3.*not a date"),
        (["2020-03-01", "12"], "line 3.*not a date"),
        (["20-03-01", "20-03-08", "20-03-15"], "year first"),
    ],
)
def test_faults_name_the_cell(column, cells, message):
    table = column(*cells)
    assert table.holds_dates("x")
    with pytest.raises(InputError, match=message):
        table.dates("x")


@pytest.mark.parametrize(
    "cells", [["1", "2"], ["1950.01", "1950.03"], ["2019", "2020"], ["0", "40000"], ["1", "x"]]
)
def test_numbers_are_not_dates(column, cells):
    assert not column(*cells).holds_dates("x")


def test_a_column_named_t_may_hold_any_numbers(column):
    assert not column("43905", "43912", heading="t").holds_dates("t")


def test_options_take_iso_dates_only():
    assert parse_date(" 2020-02-01") == parse_date(datetime(2020, 2, 1, 9)) == date(2020, 2, 1)
    for text in ("01/02/2020", "2020-02-30", "2020-02", ""):
        with pytest.raises(InputError, match="YYYY-MM-DD"):
            parse_date(text)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.dates(date(1951, 1, 1), date(2048, 1, 1)),
    st.lists(st.integers(0, 300), min_size=1, max_size=5),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%Y%m%d", "%G-W%V-%u"]),
)
def test_a_column_is_read_rightly_or_asked_about(start, offsets, form):
    dates = [start + timedelta(offset) for offset in offsets]
    cells, expected = [day.strftime(form) for day in dates], [str(day) for day in dates]
    assert days(read_dates(cells, "", "mdy" if form[1] == "m" else "dmy", [], str)) == expected
    try:
        outcome = days(read_dates(cells, "", None, [], str))
    except InputError as error:
        outcome = str(error)
    assert outcome == expected or "date_order" in outcome
