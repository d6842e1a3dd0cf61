import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from epinfer import InputError, LineListModel, read_linelist
from epinfer.linelist.data.cases import day_number
from epinfer.linelist.density.problem import prepare

FIRST = "a,2020-03-01,,,"


def march(*days):
    return [day_number("2020-03-01") - 1 + day for day in days]


def test_a_date_is_its_whole_day_and_a_time_is_exact(read):
    cases = read(FIRST, "b,2020-03-09,2020-03-02 06:00,2020-03-03 12:00,a")
    assert cases.onset.tolist() == [march(1, 2), march(9, 10)]
    assert cases.exposure.tolist() == [[-np.inf, np.inf], march(2.25, 3.5)]


def test_the_user_must_say_whether_the_outbreak_is_over():
    with pytest.raises(InputError, match="complete=True"):
        read_linelist(pd.DataFrame({"onset": ["2020-03-01"]}))


def test_exposure_past_onset_and_onset_before_the_sources_are_legitimate(read):
    cases = read("a,2020-03-05,,,", "b,2020-03-04,2020-03-01,2020-03-09,a")
    assert cases.sources == ((), (0,))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["b,2020-03-04,2020-03-05,2020-03-06,a"], r"after onset.*case b.*line 3"),
        (["b,2020-03-09,2020-03-05,2020-03-04,a"], r"line 3.*ends before it starts"),
        (["b,2020-03-04,,,b"], r"line 3.*its own source"),
        (["b,2020-03-04,,,c", "c,2020-03-05,,,b"], r"cycle.*line 3.*line 4"),
        (["a,2020-03-04,,,"], r"line 3.*'a' is also at.*line 2"),
        (["b,2020-03-04,,,z"], r'line 3.*.z..*absent_sources="add"'),
        ([",2020-03-04,,,a"], r"line 3.*no id"),
        (["b,2020-03-09,2020-03-08,2020-03-08,a", "c,2020-03-06,,,b"], r"line 3.*line 4.*contra"),
        (["b,2020-03-04,,,a/imported"], r"line 3.*marked 'imported'"),
        (["1,2020-03-02,,,a", "01,2020-03-02,,,a", "c,2020-03-09,,,1.0"], r"could mean 1 or 01"),
    ],
)
def test_faults_name_their_rows(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(FIRST, *rows)


@pytest.mark.parametrize(("name", "source"), [("01", "1"), ("1", "1.0"), ("1.0", "01"), ("A", "a")])
def test_links_survive_a_spreadsheet(read, name, source):
    assert read(f"{name},2020-03-01,,,", f"2,2020-03-05,,,{source}").sources == ((), (0,))


def test_an_iso_date_among_day_first_dates(read):
    cases = read("a,25/01/2026,,,", "b,2026-02-01,,,a")
    assert cases.onset[1, 0] == day_number("2026-02-01")


def test_dates_that_fit_both_orders_are_asked_about(read):
    with pytest.raises(InputError, match=r"date_order[=`]"):
        read("a,01/02/2026,,,", "b,05/02/2026,,,a")
    settled = read("a,01/02/2026,,,", "b,05/02/2026,28/01/2026,,a")
    assert settled.onset[0, 0] == day_number("2026-02-01")


def test_dates_that_a_workbook_swapped_are_named(tmp_path):
    onsets = ["25/01/2026", "28/01/2026", pd.Timestamp("2026-01-02")]
    pd.DataFrame({"id": list("abc"), "onset": onsets}).to_excel(tmp_path / "x.xlsx", index=False)
    with pytest.raises(InputError, match=r"row 4.*swapped"):
        read_linelist(tmp_path / "x.xlsx", complete=True)


def test_offspring_must_be_whole(read):
    with pytest.raises(InputError, match=r"line 2, column 'offspring'.*2\.244"):
        read("a,2020-03-01,2.244", header="id,onset,offspring")


def test_columns_are_recognised_or_mapped(read):
    rows = ("a,2020-03-01,", "b,2020-03-05,a")
    assert read(*rows, header="Patient ID,dt_onset,Infector").sources == ((), (0,))
    roles = {"id": "nr", "onset": "ill", "source": "by"}
    assert read(*rows, header="nr,ill,by", columns=roles).sources == ((), (0,))
    with pytest.raises(InputError, match=r'columns={"onset": '):
        read(*rows, header="nr,ill,by")


def test_candidates_come_from_a_cell_or_from_contacts(read):
    rows = (FIRST, "b,2020-03-02,,,a")
    contacts = pd.DataFrame({"from": ["b", "a", "a"], "to": ["c", "c", "healthy"]})
    joined = read(*rows, "c,2020-03-09,,,", contacts=contacts)
    assert joined.sources[2] == read(*rows, "c,2020-03-09,,,b/a").sources[2] == (1, 0)
    assert "healthy" in repr(joined)
    assert read(*rows, "c,2020-03-09,,,b/a", sources="first").sources[2] == (1,)


def test_a_candidate_infected_too_late_is_ruled_out(read):
    cases = read(FIRST, "b,2020-03-19,2020-03-15,2020-03-15,a", "c,2020-03-09,,,b/a")
    assert cases.sources[2] == (0,)
    assert "ruled out for: c" in repr(cases)


def test_too_many_assignments_are_refused(read):
    cases = read(FIRST, "b,2020-03-02,,,a", *(f"c{i},2020-03-09,,,a/b" for i in range(13)))
    with pytest.raises(InputError, match='sources="first"'):
        prepare(LineListModel(), cases)


def test_alternatives_are_left_out_by_name(read):
    cases = read(FIRST, "b,2020-03-05,,,a", "b_alt,2020-03-06,,,a", "c,,,,b_alt")
    assert cases.ids == ("a", "b", "c")
    assert cases.sources == ((), (0,), (1,))
    assert [name for name, _ in cases.left_out] == ["b_alt"]


def test_an_absent_source_is_added_only_on_request(read):
    cases = read(FIRST, "b,2020-03-09,,,z", absent_sources="add")
    assert (cases.ids, cases.sources[1]) == (("a", "b", "z"), (2,))
    assert cases.until("2020-03-05").ids == ("a",)


def test_a_case_whose_source_is_unseen_never_becomes_an_import(read):
    rows = (FIRST, "b,2020-03-09,,,a", "c,2020-03-08,,,b", "d,2020-03-08,,,c", "e,2020-03-08,,,a")
    cases = read(*rows, "f,,,,a", as_of="2020-03-08")
    assert (cases.ids, cases.cutoff) == (("a", "e"), *march(9))
    assert {name for name, _ in cases.left_out} == set("bcdf")


def test_report_dates_decide_who_is_seen(read):
    rows = ("a,2020-03-01,2020-03-03,", "b,2020-03-04,2020-03-09,a", "c,,2020-03-08,a")
    cases = read(*rows, header="id,onset,report,source", as_of="2020-03-08")
    assert cases.ids == ("a", "c")
    assert cases.left_out == (("b", "as not yet reported"),)


def test_cases_without_a_source_are_classified(read):
    rows = [f"c{day},2020-03-0{day},,," for day in range(1, 6)]
    with pytest.raises(InputError, match=r"unlinked[=`]"):
        prepare(LineListModel(), read(*rows))
    assert read(*rows, unlinked="untraced").untraced.tolist() == [False, True, True, True, True]
    marked = read(*rows, unlinked="untraced", imported={"id": "c3"})
    assert marked.untraced.tolist() == [False, True, False, True, True]
    assert read(FIRST, "b,2020-03-05,,,Unknown", "c,2020-03-05,,,index").untraced.tolist() == [
        0,
        1,
        0,
    ]


def test_mers_as_reported_at_the_end_of_may(shared):
    files = shared / "data/mers"
    cases = read_linelist(files / "linelist.csv", as_of="2015-05-31")
    assert len(cases) == 15  # Fourteen with an onset date, and one without.
    assert np.isfinite(cases.onset[:, 0]).sum() == 14


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 99)), max_size=12), st.integers(0, 25))
def test_as_of_keeps_exactly_the_cases_with_a_seen_line_of_sources(rows, last):
    days, sources, seen = [0], [None], [True]
    for day, pick in rows:
        sources.append(pick % len(days))
        days.append(day)
        seen.append(day <= last and seen[sources[-1]])
    start = pd.Timestamp("2020-03-01")
    table = pd.DataFrame({"id": range(len(days)), "source": sources})
    table["onset"] = start + pd.to_timedelta(days, "D")
    cases = read_linelist(table[::-1], as_of=start + pd.Timedelta(days=last))
    assert set(cases.ids) == {str(case) for case in np.flatnonzero(seen)}
    assert cases.links.sum() == len(cases) - 1


def test_reading_does_not_import_jax():
    code = "import sys, epinfer as e; e.read_linelist; e.LineListModel(); "
    code += "sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
