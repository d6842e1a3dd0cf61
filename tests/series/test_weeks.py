"""Which days a row covers, however its week or month is written."""

import datetime

import pandas as pd
import pytest
from agency import FILES, changed, days, rate, read, seen
from hypothesis import given
from hypothesis import strategies as st

import epinfer as ei
from epinfer.tables.weeks import last_day

VISITS = {"columns": {"cases": "visits"}}
SUNDAYS = ["2023-03-05", "2023-03-12", "2023-03-19"]


def under(heading, times):
    return pd.DataFrame({heading: times, "cases": [14, 25, 21, 17][: len(times)]})


@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)))
def test_a_week_holds_its_days(day):
    assert last_day(day.isocalendar()[:2], "iso") == day + datetime.timedelta(6 - day.weekday())
    # An MMWR week belongs to the year of its Wednesday.
    saturday = day + datetime.timedelta((5 - day.weekday()) % 7)
    wednesday = saturday - datetime.timedelta(3)
    assert last_day((wednesday.year, (wednesday.timetuple().tm_yday + 6) // 7), "mmwr") == saturday


def test_weeks_are_asked_about_unless_the_file_shows_their_kind():
    with pytest.raises(ei.InputError, match="--weeks iso or --weeks mmwr"):
        read("mmwr_2026.csv", **VISITS)
    assert days("mmwr_2026.csv", weeks="mmwr", **VISITS)[0] == ["2026-01-04", "2026-01-10"]
    assert days("mmwr_2026.csv", weeks="iso", **VISITS)[0] == ["2025-12-29", "2026-01-04"]
    assert days("mmwr_week_53.csv", **VISITS)[3] == ["2025-12-28", "2026-01-03"]
    assert {length for _, length in seen("mmwr_week_53.csv", **VISITS)} == {7}
    with pytest.raises(ei.InputError, match="2025 has no ISO week 53"):
        read("mmwr_week_53.csv", weeks="iso", **VISITS)


@pytest.mark.parametrize(
    ("columns", "end"),
    [
        ({"MMWR Year": 2026, "MMWR Week": [1, 2]}, "2026-01-10"),
        ({"year": 2026, "week": [1, 2], "ending": ["2026-01-10", "2026-01-17"]}, "2026-01-10"),
        ({"year": 2026, "week": [1, 2], "from": ["2025-12-29", "2026-01-05"]}, "2026-01-04"),
        ({"Jahr": 2026, "KW": [1, 2]}, "2026-01-04"),
        ({"week": ["2026-W01", "2026-W02"]}, "2026-01-04"),
    ],
)
def test_headings_and_neighbouring_dates_show_the_kind(columns, end):
    assert days(pd.DataFrame(columns).assign(cases=[14, 25]))[0][1] == end


@pytest.mark.parametrize("name", ["like_months", "with_point", "as_numbers"])
def test_numbered_weeks_are_weeks(name):
    with pytest.raises(ei.InputError, match="--weeks"):
        read(f"weeks_{name}.csv")
    assert rate(f"weeks_{name}.csv", weeks="iso") == 6
    assert days(f"weeks_{name}.csv", weeks="mmwr")[9] == ["2021-03-07", "2021-03-13"]
    assert rate(pd.read_csv(FILES / f"weeks_{name}.csv"), weeks="iso") == 6


@pytest.mark.parametrize("heading", ["EW", "SE", "KW", "semana", "Semaine", "epi_week"])
@pytest.mark.parametrize("cells", [["2021-01", "2021-02", "2021-03"], [202101, 202102, 202103]])
def test_a_heading_in_any_language_makes_weeks(heading, cells):
    found = ei.check(changed(), under(heading, cells))
    assert "--weeks" in found.problems[0] if heading != "KW" else found.ok
    assert rate(under(heading, cells), weeks="iso") == 60 / 21


def test_weeks_with_no_year_are_seven_days_apart():
    assert rate("weeks_named.csv") == 6
    assert rate("weeks_named.csv", changed(time_unit="week")) == 42
    with pytest.raises(ei.InputError, match="have no year"):
        read("weeks_named.csv", changed(t0=datetime.date(2021, 1, 1)))
    numbers = under("week", [1, 2, 3])
    with pytest.raises(ei.InputError, match="--period week"):
        read(numbers)
    assert (rate(numbers, period="week"), rate(numbers, period="none")) == (60 / 21, 20)
    assert rate(numbers, changed(time_unit="week")) == 20


def test_covariates_number_their_weeks_as_the_counts_do():
    model = changed(covariates={"u": "constant"}, observe={"cases": "Poisson(u * expected)"})
    for times, options in (
        ({"week": [1, 2, 3]}, {"period": "week"}),
        ({"year": 2026, "week": [1, 2, 3]}, {"weeks": "mmwr"}),
    ):
        table = pd.DataFrame(times).assign(cases=[14, 25, 21], u=[4, 5, 6])
        problem = read(table, model, covariates=table, **options)
        at_rows = problem.clock[problem.grid.last_ticks, model.dynamics.clock.index("u")]
        assert at_rows.tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    "heading", ["week_start", "Week beginning", "WeekCommencing", "w/c", "start date", "Week of"]
)
def test_a_heading_says_that_dates_start_their_weeks(heading):
    assert days(under(heading, SUNDAYS))[0] == ["2023-03-05", "2023-03-11"]
    assert days(under(heading, SUNDAYS), dates="end")[0] == ["2023-02-27", "2023-03-05"]


@pytest.mark.parametrize("heading", ["date", "week_ending", "Week end date", "week"])
def test_other_dates_end_their_weeks(heading):
    assert days(under(heading, SUNDAYS))[0] == ["2023-02-27", "2023-03-05"]


def test_dates_on_which_no_period_ends_are_asked_about():
    firsts = under("date", ["2023-01-01", "2023-02-01", "2023-03-01"])
    mondays = under("week", ["2023-03-06", "2023-03-13", "2023-03-20"])
    for table in (firsts, mondays):
        with pytest.raises(ei.InputError, match="--dates start"):
            read(table, changed(t0=datetime.date(2022, 1, 1)))
    assert days(firsts, dates="start")[1] == ["2023-02-01", "2023-02-28"]
    assert rate(mondays) == 60 / 21


@pytest.mark.parametrize("name", ["week_start", "t0_at_first_row"])
def test_a_first_count_is_never_set_against_no_time(name):
    model, table = ei.Model.from_file(FILES / f"{name}.toml"), pd.read_csv(FILES / f"{name}.csv")
    table.columns = ["time", "cases"]
    with pytest.raises(ei.InputError, match=r"t0 is this row's own time.*--dates start"):
        read(table, model)
    assert seen(table, model, dates="start") == [(n, 7) for n in table.cases]
    assert seen(table, model, dates="end") == [(n, 7) for n in table.cases[1:]]


def test_a_start_at_the_first_row_suits_a_state_or_a_count_of_none():
    assert (
        len(seen(under("day", [0, 7, 14]), changed(t0=0, observe={"cases": "Poisson(rate)"}))) == 3
    )
    assert seen(under("day", [0, 7]).assign(cases=[0, 9]), changed(t0=0)) == [(0, 0), (9, 7)]


@pytest.mark.parametrize(
    "columns",
    [
        {"country": "Alba", "population": 45_000, "cases": [3, 4, 5], "date": SUNDAYS},
        {"cases": [3, 3, 5], "date": SUNDAYS},
        {"place": "Alba", "Meldejahr": 2023, "MW": [9, 10, 11], "cases": [3, 4, 5]},
    ],
)
def test_dates_are_found_behind_columns_that_cannot_be_times(columns):
    table = pd.DataFrame(columns).assign(population=45_000)
    assert [last for _, last in days(table)] == SUNDAYS
