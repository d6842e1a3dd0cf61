"""Dates that cannot be right or are far from the rest, and dates that go unused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import epinfer as ei
from epinfer import InputError, linelist, read_linelist
from epinfer.linelist.data.cases import bounded

FIRST = "a,2020-03-01,,,index"


def undated(cases):
    return [cases.ids[case] for case in np.flatnonzero(~bounded(cases.onset))]


def test_a_mistyped_year_stops_the_reading_and_names_the_case(lists):
    file = lists / "year_mistyped.csv"
    with pytest.raises(InputError, match=r"case c21 \(line 22\) falls ill on 2024-04-03"):
        read_linelist(file, as_of="2023-04-20")
    dropped = read_linelist(file, complete=True, outliers="drop")
    assert (undated(dropped), dropped.links.sum()) == (["c21"], 24)
    assert not undated(read_linelist(file, complete=True, outliers="keep"))


@given(
    st.integers(0, 24), st.sampled_from([-365, 365, 3650]), st.sampled_from(["onset", "exposure"])
)
def test_any_one_mistyped_year_is_blamed_on_its_case(row, days, column):
    onsets = pd.date_range("2020-03-13", periods=25, freq="2D")
    table = pd.DataFrame({"id": range(25), "onset": onsets})
    table["exposure"] = onsets - pd.to_timedelta(3 + np.arange(25) % 5, "D")
    table.loc[row, column] += pd.Timedelta(days=days)
    cases = read_linelist(table, complete=True, outliers="drop", impossible="drop")
    assert [name for name, _ in cases.left_out] == [str(row)]


@pytest.mark.parametrize(("row", "days"), [(0, -365), (5, 365), (29, 365), (29, 31)])
def test_in_a_long_outbreak_the_links_show_a_slip(row, days):
    onsets = pd.Series(pd.date_range("2020-03-13", periods=15, freq="40D").repeat(2))
    onsets[1::2] += pd.to_timedelta(4 + np.arange(15) % 4, "D")
    onsets[row] += pd.Timedelta(days=days)
    sources = [case - 1 if case % 2 else "index" for case in range(30)]
    table = pd.DataFrame({"id": range(30), "onset": onsets, "source": sources})
    assert str(row) in undated(read_linelist(table, complete=True, outliers="drop"))


def test_a_report_a_year_out_is_named_and_a_late_one_is_not(read):
    rows = [f"c{day},2020-03-{day},2020-03-{day + 2}" for day in range(10, 22)]
    assert len(read(*rows, "x,2020-03-15,2020-05-20", header="id,onset,report")) == 13
    with pytest.raises(InputError, match=r"case x .* between onset and report"):
        read(*rows, "x,2020-03-15,2019-03-17", header="id,onset,report")


def test_sound_lists_are_seldom_asked_about():
    rng, asked = np.random.default_rng(1), 0
    for _ in range(200):
        count, start = rng.choice([5, 12, 40, 150]), pd.Timestamp("2020-03-13")
        exposed = rng.integers(0, 60, count)
        ill = exposed + rng.lognormal(np.log(rng.choice([2, 7, 21])), 0.6, count).round()
        days = {"exposure": exposed, "onset": ill}
        table = pd.DataFrame({name: start + pd.to_timedelta(x, "D") for name, x in days.items()})
        asked += not linelist.check(table).ok
    assert asked <= 2


def test_an_outcome_before_onset_is_named_and_can_be_left_out(lists):
    file = lists / "outcome_before_onset.csv"
    as_delay = {"exposure": "date_of_onset", "onset": "date_of_outcome"}
    for columns in ({}, as_delay):
        with pytest.raises(InputError, match=r'case 2 \(line 3\).*impossible="drop"'):
            read_linelist(file, complete=True, columns=columns)
        cases = read_linelist(file, complete=True, columns=columns, impossible="drop")
        assert cases.ids == ("1", "3", "4", "5")
    assert len(read_linelist(file, complete=True, columns={"outcome": "none"})) == 5


def test_every_impossible_row_is_listed_and_keeps_its_link_when_dropped(read):
    late = [f"x{i},2020-03-04,2020-03-05,2020-03-06,a" for i in range(30)]
    rows = (FIRST, *late, "y,2020-03-09,2020-03-05,2020-03-04,a", "z,2020-03-12,,,y")
    with pytest.raises(InputError) as error:
        read(*rows)
    assert all(f"(line {line})" in str(error.value) for line in range(3, 34))
    cases = read(*rows, impossible="drop")
    assert (len(undated(cases)), cases.links[0], cases.sources[-1]) == (31, 31, (31,))


def test_an_unused_column_of_later_dates_is_asked_about(lists):
    file, when = lists / "confirmation_ignored.csv", {"as_of": "2031-03-15"}
    with pytest.raises(InputError, match=r'columns={"report": "Date_confirmation"}.*"none"'):
        ei.fit(ei.LineListModel(), read_linelist(file, **when))
    assert len(read_linelist(file, columns={"report": "Date_confirmation"}, **when)) == 6
    assert linelist.check(file, columns={"report": "none"}, **when).ok
    assert linelist.check(file, complete=True).ok


@pytest.mark.parametrize(
    ("heading", "cell", "asked"),
    [
        ("Meldedatum", "2020-03-20", True),
        ("sample taken", "20/03/2020", True),
        ("Date reported to disease control", "2020-03-20", True),
        ("date_confirmed_by_contact_tracing", "2020-03-20", True),
        ("Date of confirmation (first contact)", "2020-03-20", True),
        ("DateResultsReleased", "2020-03-20", True),
        ("virus_isolation_date", "2020-03-20", True),
        ("seen", "2020-03-10", False),
        ("date of death", "2020-03-20", False),
        ("isolation", "2020-03-20", False),
        ("age", "40", False),
    ],
)
def test_which_columns_may_hold_report_dates(read, heading, cell, asked):
    cases = read(f"2020-03-15,{cell}", header=f"onset,{heading}", as_of="2020-03-30")
    assert cases.report_like == (heading,) * asked


def test_report_dates_are_asked_about_beside_an_empty_column_and_among_numbered_days(read):
    header = "onset,report_date,confirmed"
    assert read("2020-03-15,,2020-03-20", header=header).report_like == ("confirmed",)
    assert read("2020-03-15,2020-03-19,2020-03-20", header=header).report_like == ()
    assert read("2,8,40", "3,9,35", header="onset,confirmed,age").report_like == ("confirmed",)


_CELLS = st.sampled_from(
    ["", "a", "b", "c/a", "index", "NK", "2020-03-15", "2020-03-20", "2021-03-01", "4"]
)
_HEADINGS = [
    "id",
    "source",
    "related",
    "exposure",
    "exposure_end",
    "report",
    "z",
    "death",
    "infector_onset",
    "seen",
]


@given(st.data(), st.sampled_from([{}, {"as_of": "2020-03-18"}, {"impossible": "drop"}]))
def test_a_check_passes_only_what_can_be_read(data, options):
    headings = ["onset", *data.draw(st.lists(st.sampled_from(_HEADINGS), unique=True, max_size=4))]
    row = st.lists(_CELLS, min_size=len(headings), max_size=len(headings))
    table = pd.DataFrame(data.draw(st.lists(row, min_size=1, max_size=4)), columns=headings)
    checked = linelist.check(table, **options)
    try:
        cases = read_linelist(table, complete="as_of" not in options, **options)
    except InputError as error:
        assert set(error.problems) <= set(checked.problems)  # noqa: PT017
    else:
        assert cases.ids == checked.cases.ids


def test_the_day_of_an_export_and_an_unreadable_outcome_stop_nothing(read):
    rows = (f"2020-03-{day},2020-04-15" for day in range(13, 19))
    assert read(*rows, header="onset,updated").report_like == ()
    assert len(read("7,2020-03-01", "9,2020-03-02", header="onset,death")) == 2
