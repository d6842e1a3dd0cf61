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
MONDAYS = ["2023-03-06", "2023-03-13", "2023-03-20"]
ANCHORED = changed(t0=datetime.date(2023, 1, 1))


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
    with pytest.raises(ei.InputError, match='weeks="iso" or weeks="mmwr"'):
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
    with pytest.raises(ei.InputError, match=r"weeks[=`]"):
        read(f"weeks_{name}.csv")
    assert rate(f"weeks_{name}.csv", weeks="iso") == 6
    assert days(f"weeks_{name}.csv", weeks="mmwr")[9] == ["2021-03-07", "2021-03-13"]
    assert rate(pd.read_csv(FILES / f"weeks_{name}.csv"), weeks="iso") == 6


@pytest.mark.parametrize(
    "heading", ["EW", "SE", "KW", "semana", "Semaine", "epi_week", "YW", "tydzien"]
)
@pytest.mark.parametrize("cells", [["2021-01", "2021-02", "2021-03"], [202101, 202102, 202103]])
def test_a_heading_in_any_language_makes_weeks(heading, cells):
    found = ei.check(changed(), under(heading, cells))
    assert "weeks=" in found.problems[0] if heading != "KW" else found.ok
    assert rate(under(heading, cells), weeks="iso") == 60 / 21


def test_weeks_with_no_year_are_seven_days_apart():
    assert rate("weeks_named.csv") == 6
    assert rate("weeks_named.csv", changed(time_unit="week")) == 42
    with pytest.raises(ei.InputError, match="have no year"):
        read("weeks_named.csv", changed(t0=datetime.date(2021, 1, 1)))
    numbers = under("week", [1, 2, 3])
    with pytest.raises(ei.InputError, match='period="week"'):
        read(numbers)
    assert (rate(numbers, period="week"), rate(numbers, period="none")) == (60 / 21, 20)
    assert rate(numbers, changed(time_unit="week")) == 20


def test_covariates_number_their_weeks_as_the_counts_do():
    model = changed(covariates={"u": "constant"}, observe={"cases": "Poisson(u * expected)"})
    for times, options in (
        ({"week": [1, 2, 3]}, {"period": "week"}),
        ({"year": 2026, "week": [1, 2, 3]}, {"weeks": "mmwr"}),
        ({"periode": ["2026-01", "2026-02", "2026-03"]}, {"weeks": "mmwr"}),
    ):
        table = pd.DataFrame(times).assign(cases=[14, 25, 21], u=[4, 5, 6])
        problem = read(table, model, covariates=table, **options)
        at_rows = problem.clock[problem.grid.last_ticks, model.dynamics.clock.index("u")]
        assert at_rows.tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    "heading",
    [
        *("week_start", "Week beginning", "WeekCommencing", "w/c", "start date", "Week of"),
        *("wk_beg", "week_comm", "semaine_du", "Woche ab", "MMWR week"),
    ],
)
def test_a_heading_says_that_dates_start_their_weeks(heading):
    assert days(under(heading, SUNDAYS))[0] == ["2023-03-05", "2023-03-11"]
    assert days(under(heading, SUNDAYS), dates="end")[0] == ["2023-02-27", "2023-03-05"]


@pytest.mark.parametrize("heading", ["date", "week_ending", "Week end date", "week"])
def test_other_dates_end_their_weeks(heading):
    assert days(under(heading, SUNDAYS))[0] == ["2023-02-27", "2023-03-05"]


def test_dates_on_which_no_period_ends_are_asked_about():
    firsts = under("date", ["2023-01-01", "2023-02-01", "2023-03-01"])
    with pytest.raises(ei.InputError, match='dates="start"'):
        read(firsts)
    assert days(firsts, dates="start")[1] == ["2023-02-01", "2023-02-28"]


@pytest.mark.parametrize(
    ("heading", "dates"),
    [("week", MONDAYS), ("date", MONDAYS), ("epiweek", SUNDAYS), ("Week (Sunday)", SUNDAYS)],
)
def test_days_that_open_weeks_are_asked_about_where_it_matters(heading, dates):
    with pytest.raises(ei.InputError, match=r'every date is a .*dates="start"'):
        read(under(heading, dates), ANCHORED)
    assert days(under(heading, dates), ANCHORED, dates="start")[0][0] == dates[0]
    assert rate(under(heading, dates)) == 60 / 21


@pytest.mark.parametrize(
    ("heading", "beside", "first_day"),
    [
        ("date", {}, "2023-02-27"),
        ("ISO week", {}, "2023-02-27"),
        ("date", {"week_end": ["2023-03-11", "2023-03-18", "2023-03-25"]}, "2023-03-05"),
        ("week", {"week_end": SUNDAYS}, "2023-02-27"),
        ("week", {"from": ["2023-02-27", *MONDAYS[:2]]}, "2023-02-27"),
        ("date", {"week_start": SUNDAYS}, "2023-03-05"),
        ("date", {"end of study": "2023-12-31"}, "2023-02-27"),
    ],
)
def test_the_table_may_show_which_end_a_sunday_is(heading, beside, first_day):
    assert days(under(heading, SUNDAYS).assign(**beside), ANCHORED)[0][0] == first_day


def test_a_first_count_is_never_set_against_part_of_its_interval():
    table = under("day", [7, 14, 21])
    with pytest.raises(ei.InputError, match="against 43% of an interval"):
        read(table, changed(t0=4))
    assert seen(table, changed(t0=4), dates="end") == [(25, 7), (21, 7)]
    assert seen(table, changed(t0=1))[0] == (14, 6)


def test_an_epi_week_may_be_either_kind_however_it_is_written():
    table = under("epiweek", ["2026-W01", "2026-W02"])
    with pytest.raises(ei.InputError, match="as an MMWR week"):
        read(table)
    assert days(table, weeks="mmwr")[0] == ["2026-01-04", "2026-01-10"]


def test_cells_that_may_be_weeks_or_months_are_asked_about():
    cells = ["2021-01", "2021-02", "2021-03"]
    with pytest.raises(ei.InputError, match="may be a month or a week"):
        read(under("periode", cells))
    assert rate(under("periode", cells), weeks="iso") == 60 / 21
    assert rate(under("periode", cells), period="month") == 60 / 90
    assert rate(under("date", cells)) == rate(under("month", cells)) == 60 / 90
    assert rate(under("periode", ["2020-12", "2021-01", "2021-02"])) == 60 / 90


def test_the_first_and_last_rows_may_be_named_as_the_table_names_them():
    weeks = under("week", ["2021-01", "2021-02", "2021-03", "2021-04"])
    for kind in ("iso", "mmwr"):
        assert seen(weeks, weeks=kind, first="2021-W02", last="2021-03") == [(25, 7), (21, 7)]
    months = weeks.rename(columns={"week": "month"})
    assert seen(months, first="2021-02", last="Mar 2021") == [(25, 28), (21, 31)]


@pytest.mark.parametrize("name", ["week_start", "t0_at_first_row"])
def test_a_first_count_is_never_set_against_no_time(name):
    model, table = ei.Model.from_file(FILES / f"{name}.toml"), pd.read_csv(FILES / f"{name}.csv")
    table.columns = ["time", "cases"]
    with pytest.raises(ei.InputError, match=r't0 is after this row begins.*dates="start"'):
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
