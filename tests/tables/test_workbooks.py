from datetime import date, datetime

import numpy as np
import openpyxl
import pytest

from epinfer import InputError
from epinfer.tables import read_table


def test_cells_keep_their_types_and_rows_their_numbers(workbook):
    rows = [
        [],
        [None, "Outbreak"],
        [],
        [None, "id", "onset", "dose"],
        [None, 1, date(2020, 1, 2), 1.234],
        [None, "01", datetime(2020, 1, 3, 6), "#N/A"],
        [None, 2.5, "2020-01-04", "7"],
    ]
    table = read_table(workbook(cases=rows))
    assert table.columns == ("id", "onset", "dose")
    assert table.text("id") == ["1", "01", "2.5"]
    moments = [datetime(2020, 1, 2), datetime(2020, 1, 3, 6), datetime(2020, 1, 4)]
    assert table.dates("onset").values.tolist() == moments
    np.testing.assert_array_equal(table.numbers("dose"), [1.234, np.nan, 7])
    assert table.place(2, "dose").endswith("cases.xlsx, row 7, column 'dose'")


def test_an_error_cell_is_not_a_missing_one(workbook):
    with pytest.raises(InputError, match="row 2, column 'n': '#DIV/0!'"):
        read_table(workbook(cases=[["week", "n"], [1, "#DIV/0!"]])).numbers("n")


def test_numbers_stored_as_text_may_have_either_mark(workbook):
    with pytest.raises(InputError, match=r"row 2, column 'n'.*decimal[=`]"):
        read_table(workbook(cases=[["week", "n"], [1, "25.000"], [2, 14]])).numbers("n")


def test_sheets(workbook):
    north, south = [["week", "n"], [1, 5]], [["week", "n"], [1, 9]]
    assert (
        read_table(workbook(Blank=[], Notes=[["Read me"], ["first"]], North=north)).numbers("n")
        == 5
    )
    path = workbook(North=north, South=south)
    with pytest.raises(InputError, match="`sheet`: North, South"):
        read_table(path)
    for sheet in ("south", 2, "2"):
        assert read_table(path, sheet=sheet).numbers("n") == 9
    assert "sheet 'South', row 2" in read_table(path, sheet=2).place(0)
    with pytest.raises(InputError, match="Did you mean 'South'"):
        read_table(path, sheet="Suoth")


def test_a_merged_label_covers_its_rows_but_a_merged_count_is_refused(workbook):
    rows = [["region", "week", "n"], ["North", 1, 5], [None, 2], ["South", 1, 9]]
    table = read_table(workbook(merge=["A2:A3", "C2:C3"], cases=rows), where={"region": "North"})
    assert table.numbers("week").tolist() == [1, 2]
    with pytest.raises(InputError, match="row 3, column 'n': this number is merged"):
        table.numbers("n")


@pytest.mark.parametrize("options", [{}, {"date_order": "dmy"}, {"where": {"site": "b"}}])
def test_dates_that_a_spreadsheet_swapped_are_named(workbook, options):
    # Typed day first into a month-first spreadsheet: 1 February became 2 January.
    rows = [["site", "onset"], ["a", "30/01/2026"], ["b", date(2026, 1, 2)], ["a", "14/02/2026"]]
    with pytest.raises(InputError, match=r"row 3, column 'onset' \(02 January 2026\).*swapped"):
        read_table(workbook(cases=rows), **options).dates("onset")


def test_one_text_date_among_sound_ones_is_read(workbook):
    onsets = [date(2026, 1, 20), date(2026, 2, 3), "14/02/2026"]
    table = read_table(workbook(cases=[["id", "onset"], *enumerate(onsets)]))
    assert [moment.day for moment in table.dates("onset").values.tolist()] == [20, 3, 14]


def test_a_swapped_date_among_sound_ones_is_named(workbook):
    onsets = [date(2026, 1, 20), date(2026, 9, 2), "14/02/2026"]
    with pytest.raises(InputError, match=r"row 3.*swapped"):
        read_table(workbook(cases=[["id", "onset"], *enumerate(onsets)])).dates("onset")


def test_a_workbook_is_known_by_its_content(workbook, tmp_path):
    path = workbook(cases=[["week", "n"], [1, 5]]).rename(tmp_path / "cases.csv")
    assert read_table(path).numbers("n") == 5


@pytest.mark.parametrize("limit", ["workbooks.MAX_UNPACKED_BYTES", "files.MAX_CELLS"])
def test_limits(workbook, monkeypatch, limit):
    monkeypatch.setattr(f"epinfer.tables.{limit}", 3)
    with pytest.raises(InputError, match="the limit"):
        read_table(workbook(cases=[["week", "n"], [1, 5]]))


def test_a_far_off_cell_is_named_but_formatting_and_other_sheets_do_not_count(workbook):
    rows = [["week", "n"], [1, 5]]
    book = openpyxl.load_workbook(path := workbook(sound=rows, stray=rows))
    book["sound"]["CR1048576"].number_format = "0.00"
    book["stray"]["CR1048576"] = "x"
    book.save(path)
    assert read_table(path, sheet="sound").numbers("n") == 5
    with pytest.raises(InputError, match="sheet 'stray', reaches CR1048576"):
        read_table(path)
