"""What programs do to a table on its way here."""

import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import epinfer as ei
from epinfer import InputError
from epinfer.tables import read_table

SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text", "manifest")
)
KIND = "application/vnd.oasis.opendocument.spreadsheet"
COVERED = "<table:covered-table-cell/>"


def days(dates):
    return dates.values.astype("datetime64[D]").astype(str).tolist()


def cell(value, more=""):
    kind = "string" if isinstance(value, str) else "float"
    number = f' office:value="{value}"' * (kind == "float")
    opening = f'<table:table-cell office:value-type="{kind}"{number} {more}>'
    return f"{opening}<text:p>{value}</text:p></table:table-cell>"


def open_document(*rows, hidden=None):
    body = "".join(
        f"""<table:table-row {'table:visibility="filter"' * (i == hidden)}>{"".join(row)}"""
        "</table:table-row>"
        for i, row in enumerate([[cell("region"), cell("week"), cell("n")], *rows])
    )
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", KIND)
        archive.writestr("META-INF/manifest.xml", f"<manifest:manifest {SPACES}/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {SPACES}><office:body><office:spreadsheet>"
            f'<table:table table:name="Cases">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return stream.getvalue()


def test_cells_merged_in_an_open_document_are_read_as_in_excel(table):
    two = 'table:number-rows-spanned="2"'
    content = open_document(
        [cell("North", two), cell(1), cell(5, two)], [COVERED, cell(2), COVERED]
    )
    north = table(content, where={"region": "North"})
    assert north.numbers("week").tolist() == [1, 2]
    with pytest.raises(InputError, match="row 3, column 'n': this number is merged"):
        north.numbers("n")


def test_a_formula_with_no_value_is_named(table, workbook):
    formula = '<table:table-cell table:formula="of:=1+2"/>'
    content = open_document([cell("North"), cell(1), cell(5)], [cell("North"), cell(2), formula])
    for read in table(content), read_table(workbook(cases=[["week", "n"], [1, 5], [2, "=1+2"]])):
        assert read.numbers("week").tolist() == [1, 2]
        with pytest.raises(InputError, match="row 3, column 'n': this formula has no saved value"):
            read.numbers("n")


def test_hidden_rows_are_named(table, workbook):
    rows = [[cell("North"), cell(week), cell(5)] for week in (1, 2, 3)]
    book = openpyxl.load_workbook(path := workbook(cases=[["week", "n"], [1, 5], [2, 5], [3, 5]]))
    book.active.row_dimensions[3].hidden = True
    book.save(path)
    for read in table(open_document(*rows, hidden=2)), read_table(path):
        found = ei.check(ei.Model(observe={"n": "Poisson(5)"}), read, time="week")
        assert len(found.rows) == 3
        assert "hidden or filtered out, and they are read like the rest: 3." in found.warnings[0]


def test_a_bare_day_number_follows_the_workbooks_epoch(workbook):
    path = workbook(cases=[["id", "onset"], ["a", 43_000], ["b", 43_001]])
    assert days(read_table(path).dates("onset"))[0] == "2017-09-22"
    book = openpyxl.load_workbook(path)
    book.epoch = CALENDAR_MAC_1904
    book.save(path)
    assert days(read_table(path).dates("onset"))[0] == "2021-09-23"


def test_a_whole_column_with_day_and_month_swapped_is_asked_about(workbook):
    path = workbook(cases=[["id", "onset"], *([k, date(2020, k, 3)] for k in range(1, 12))])
    with pytest.raises(InputError, match='date_order="swapped"'):
        read_table(path).dates("onset")
    assert days(read_table(path, date_order="swapped").dates("onset"))[-1] == "2020-03-11"
    assert days(read_table(path, date_order="as-written").dates("onset"))[-1] == "2020-11-03"


def test_local_midnights_in_utc_are_asked_about(column):
    cells = "2020-03-28T23:00:00Z", "2020-03-29T22:00:00Z"
    with pytest.raises(InputError, match=r"timezone[=`]"):
        column(*cells).dates("x")
    berlin = column(*cells, timezone="Europe/Berlin").dates("x")
    assert berlin.values.tolist() == [datetime(2020, 3, 29), datetime(2020, 3, 30)]
    assert days(column("2020-03-28T00:00:00Z", "2020-03-29T00:00Z").dates("x"))[0] == "2020-03-28"


def test_one_line_in_another_encoding_keeps_its_label(table):
    content = "place,n\nZürich,1\nZürich,2\n".encode() + "Zürich,3\n".encode("cp1252")
    assert table(content).text("place") == ["Zürich"] * 3


def test_labels_that_differ_only_in_case_are_named(table):
    towns = table("town,day,n\nUpton,1,4\nUPTON,2,5\n")
    (counts,) = ei.read_count_groups(towns, "town").values()
    (note,) = ei.check(ei.Model(observe={"n": "Poisson(5)"}), counts).warnings
    assert "'Upton' and 'UPTON' are taken as one label" in note


def test_where_selects_the_rows_of_a_table(table):
    towns = table("town,day,n\na,1,4\na,2,5\nb,3,6\nb,4,7\n")
    assert ei.read_counts(towns, where={"town": "b"}).times.labels.tolist() == [3, 4]


@pytest.mark.parametrize(
    "header",
    [",North,North\ndate,cases,deaths", "date,North,\n,cases,deaths", "date,cases,deaths\n,n,n"],
)
def test_a_header_of_two_rows_is_named(table, header):
    model = ei.Model(time_unit="day", observe={"north_cases": "Poisson(5)"})
    with pytest.raises(InputError, match="header seems to take two rows"):
        ei.pfilter(model, ei.read_counts(table(f"{header}\n2020-03-14,4,1\n2020-03-15,5,0\n")))
