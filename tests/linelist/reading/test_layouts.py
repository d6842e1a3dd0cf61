"""Pairs, numbered days, headings, and words for a missing date."""

from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import epinfer as ei
from epinfer import InputError, read_linelist
from epinfer.linelist.data.cases import day_number
from epinfer.linelist.reading import dates_by_case

PAIRS = "infector,infectee,infector_onset,infectee_onset"


def serial_intervals(cases):
    case, source = cases.edges
    return (cases.onset[case, 0] - cases.onset[source, 0]).tolist()


def test_pairs_give_the_serial_interval_and_no_r(lists):
    cases = read_linelist(lists / "pairs.csv", complete=True)
    assert (len(cases), np.mean(serial_intervals(cases))) == (36, 5.75)
    fit = ei.fit(ei.LineListModel(), cases, seed=1, chains=2, draws=300)
    assert np.median(fit.posterior["serial_mean"]) == pytest.approx(5.75, abs=0.3)
    assert "log_R_init" not in fit.posterior


@pytest.mark.parametrize(
    "header",
    [
        PAIRS,
        "Index ID,Secondary ID,Index case onset date,Secondary case onset date",
        "source_case,id,source_onset,onset",
        "primaryCase,secondaryCase,onsetPrimary,onsetSecondary",
    ],
)
def test_a_chain_of_pairs_has_each_person_once(read, header):
    cases = read("a,b,2020-03-01,2020-03-05", "b,c,2020-03-05,2020-03-14", header=header)
    assert (cases.ids, cases.sources, cases.paired) == (("b", "c", "a"), ((2,), (0,), ()), True)
    assert serial_intervals(cases) == [4, 9]


def test_pairs_need_no_ids_and_may_have_windows(read):
    header = "infector_onset,infectee_onset,infectee_exposure_start,infectee_exposure_end"
    cases = read(
        "2020-03-01,2020-03-05,2020-03-01,2020-03-02", "2020-03-01,2020-02-28,,", header=header
    )
    assert (len(cases), serial_intervals(cases)) == (4, [4, -2])
    assert np.diff(cases.exposure[0]) == 2


def test_an_infectee_in_two_pairs_has_candidates(read):
    cases = read("a,c,2020-03-01,2020-03-09", "b,c,2020-03-02,2020-03-09", header=PAIRS)
    assert (cases.ids, cases.sources[0]) == (("c", "a", "b"), (1, 2))


def test_a_person_with_two_onsets_is_named(read):
    with pytest.raises(InputError, match=r"case a \(line 2.*differ on its onset"):
        read("a,b,2020-03-01,2020-03-05", "a,c,2020-03-02,2020-03-09", header=PAIRS)


def test_pairs_give_r_once_they_are_said_to_be_the_whole_outbreak(lists):
    assert not read_linelist(lists / "pairs.csv", complete=True).shows_spread
    assert read_linelist(lists / "pairs.csv", complete=True, unlinked="imported").shows_spread


def test_a_list_that_repeats_its_sources_onsets_is_not_pairs(read):
    rows = ("a,2020-03-01,,", "b,2020-03-05,a,2020-03-01")
    cases = read(*rows, header="id,onset,infector,infector_onset")
    assert (cases.ids, cases.shows_spread) == (("a", "b"), True)


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 9)), min_size=1, max_size=12))
def test_pairs_read_as_the_list_that_they_come_from(steps):
    onsets, rows = [pd.Timestamp("2020-03-13")], []
    for case, (pick, days) in enumerate(steps, 1):
        onsets.append(onsets[source := pick % case] + pd.Timedelta(days=days))
        rows.append((source, case, onsets[source], onsets[case]))
    cases = read_linelist(pd.DataFrame(rows, columns=PAIRS.split(",")), complete=True)
    assert len(cases) == len(onsets)
    assert serial_intervals(cases) == [days for _, days in steps]


def test_numbered_days_are_whole_days(lists):
    cases = read_linelist(lists / "day_numbers.csv", complete=True)
    assert cases.onset.tolist() == [[7, 8], [11, 12], [13, 14], [14, 15]]
    assert cases.exposure.tolist() == [[0, 1], [3, 6], [4, 5], [6, 10]]
    assert "day 0 as 1970-01-01" in repr(cases)


@pytest.mark.parametrize("as_of", [11, "11", "2020-03-12"])
def test_numbered_days_take_an_origin_and_a_cut_off(lists, as_of):
    cases = read_linelist(lists / "day_numbers.csv", as_of=as_of, day_zero="2020-03-01")
    assert (cases.ids, cases.as_of) == (("1", "2"), date(2020, 3, 12))
    control = dates_by_case(lists / "day_numbers.csv", "exposure_upper", cases)
    assert control == {"1": date(2020, 3, 1), "2": date(2020, 3, 6)}


def test_fractions_of_days_are_exact_and_days_may_be_negative(read):
    cases = read("a,-20.5,-26", "b,4,-2", header="id,Day of onset,exposure")
    assert cases.onset == pytest.approx(np.array([[-20.5, -20.5], [4, 4]]), abs=1e-5)
    assert cases.exposure.tolist() == [[-26, -25], [-2, -1]]


@pytest.mark.parametrize("numbers", ["2019 2020", "0 1 1", "328 402", "3.28 4.02", "28.03 2.04"])
def test_numbers_that_may_not_be_days_are_asked_about(read, numbers):
    with pytest.raises(InputError, match=r"day_zero[=`]"):
        read(*numbers.split(), header="onset")
    assert read(*numbers.split(), header="onset", day_zero="2020-01-01").day_zero == 18262


def test_numbers_are_not_days_beside_dates_or_under_weeks_or_as_codes(read):
    with pytest.raises(InputError, match="'exposure_date' holds dates, but the onsets are numbers"):
        read("7,2020-03-01", "9,2020-03-02", header="onset,exposure_date")
    with pytest.raises(InputError, match="neither dates nor numbers of days"):
        read("7", "9", header="week", columns={"onset": "week"})
    with pytest.raises(InputError, match=r'columns={"exposure": "none"}'):
        read(*(f"{day},{day % 2}" for day in range(5, 12)), header="onset,exposure")


def test_a_spreadsheets_day_numbers_are_still_dates(read):
    assert read("43891", "43905", header="onset").onset[0, 0] == day_number("2020-03-01")


def test_usual_words_for_a_missing_date_need_no_option(lists):
    cases = read_linelist(lists / "missing_words.csv", complete=True)
    assert cases.ids == ("1", "4")
    assert "read as missing: 'NK' and 'n.a'" in repr(cases)


def test_other_words_are_all_listed_and_go_to_na(read):
    rows = ("NK,2020-03-01,,,index", "b,soon,,,NK", "c,999,,,NK", "d,2020-03-09,,,999")
    with pytest.raises(InputError, match=r"line 3.*'soon'.*na[=`].*'999' \(line 4"):
        read(*rows)
    cases = read(*rows, na=["soon", 999])
    assert (cases.sources, cases.unmarked) == (((), (0,), (0,), ()), {"d"})


@pytest.mark.parametrize(
    "heading",
    ["onset.date", "OnsetDate", "Date of symptoms onset", "SYMPTOM-ONSET (date)", "dtOnset"],
)
def test_headings_are_matched_by_their_words(read, heading):
    cases = read("a,2020-03-15,2020-03-10", header=f"case.id,{heading},ExposureDate")
    assert dict(cases.columns) == {"id": "case.id", "onset": heading, "exposure": "ExposureDate"}


def test_two_headings_with_the_same_words_are_asked_about(read):
    with pytest.raises(InputError, match=r'columns={"onset": "OnsetDate"}'):
        read("2020-03-15,2020-03-16", header="OnsetDate,DateOnset")


def test_a_heading_of_an_event_with_no_dates_is_passed_over(read):
    cases = read("2020-03-15,measles,1", header="onset,infection,reported")
    assert cases.columns == (("onset", "onset"),)


def test_onsets_all_on_the_third_of_a_month_are_asked_about(read):
    rows = [f"2020-{month:02}-03" for month in range(1, 12)]
    with pytest.raises(InputError, match='date_order="swapped"'):
        read(*rows, header="onset")
    cases = read(*rows, header="onset", date_order="swapped")
    assert (cases.onset[:, 0] - day_number("2020-03-01")).tolist() == list(range(11))


def test_local_midnights_in_utc_are_asked_about(read):
    rows = ("2020-03-13T23:00:00Z", "2020-03-17T23:00:00Z")
    with pytest.raises(InputError, match=r"timezone[=`]"):
        read(*rows, header="onset")
    cases = read(*rows, header="onset", timezone="Europe/Berlin")
    assert (cases.onset[0] - day_number("2020-03-14")).tolist() == [0, 1]


def test_hidden_rows_are_named_without_the_files_folder(tmp_path):
    table = pd.DataFrame({"id": list("abc"), "onset": pd.date_range("2020-03-13", periods=3)})
    with pd.ExcelWriter(tmp_path / "x.xlsx", engine="openpyxl") as writer:
        table.to_excel(writer, index=False)
        writer.book.active.row_dimensions[3].hidden = True
    cases = read_linelist(tmp_path / "x.xlsx", complete=True)
    assert len(cases) == 3
    assert cases.remarks(named=False)[0].startswith("x.xlsx has rows that are hidden")


def test_a_word_for_missing_that_is_also_an_id_never_cuts_a_link(read):
    rows = ("99,2020-03-01,,,", "b,99,,,index")
    assert read(*rows, na=99).ids == ("99",)
    with pytest.raises(InputError, match=r"line 4.*'99' is an id, but is also given to `na`"):
        read(*rows, "c,2020-03-05,,,99", na=99)


def test_pairs_with_no_infectors_ids_never_give_r(read):
    row, dates = "a,b,2020-03-01,2020-03-05", "infector_onset,infectee_onset"
    assert read(row, header=f"from,to,{dates}", unlinked="imported").shows_spread
    assert not read(row, header=f"p,q,{dates}", unlinked="imported").shows_spread


def test_a_duration_or_a_visit_is_no_exposure(read):
    assert not read("7,2", "9,3", header="onset,exposure_days").exposed.any()
    assert not read("2020-03-15,2020-03-15", header="onset,first_contact").exposed.any()


def test_an_empty_column_of_onsets_is_named(read):
    with pytest.raises(InputError, match="no case has an onset date"):
        read("a,,3,4,")


def test_weeks_of_no_known_numbering_are_asked_about(read):
    rows = ("2026 week 1", "2026 week 2")
    with pytest.raises(InputError, match=r"weeks[=`]"):
        read(*rows, header="onset")
    assert read(*rows, header="onset", weeks="mmwr").onset[0, 0] == day_number("2026-01-04")


def test_a_day_number_in_a_1904_workbook_counts_from_1904(tmp_path):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    for row in (["id", "onset"], ["a", 42441], ["b", 42445]):
        book.active.append(row)
    book.save(tmp_path / "x.xlsx")
    assert read_linelist(tmp_path / "x.xlsx", complete=True).onset[0, 0] == day_number("2020-03-13")
