import subprocess
import sys
import unicodedata

import numpy as np
import pytest

from epinfer import InputError
from epinfer.tables import files, read_table

HEADER = "date,region,cases,rate\n"
BODY = "2020-03-01,Zürich,14,0.25\n2020-03-08,Genève,,1.5\n2020-03-15,Zürich,1237,-12.125\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": EUROPEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": HEADER.upper() + BODY,
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "Weekly cases\n\n" + CLEAN,
    "padded title": "Weekly cases;;;\n;;;\n" + EUROPEAN,
    "title with commas": "Cases, by week, by region, 2020\n\n" + CLEAN,
    "comments": "# Exported 1 May, by hand, in haste, again\n# Source: clinics\n" + CLEAN,
    "details": "Exported,2020-05-01,Version,2\n\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "group names": "When,Where,How many,\n" + CLEAN,
    "row of dashes": HEADER + ",,-,-\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "total": CLEAN + "Total,,1251,\n",
    "footnotes": CLEAN + "Total,,1251,\n\nSource: clinics,,,\n* provisional\n",
    "footnote with commas": CLEAN + "Source: clinics, wards, homes, schools, others\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(table, content):
    read = table(content)
    assert [name.lower() for name in read.columns] == ["date", "region", "cases", "rate"]
    days = np.array(["2020-03-01", "2020-03-08", "2020-03-15"], dtype="datetime64[s]")
    np.testing.assert_array_equal(read.dates("date").values, days)
    assert read.text("region") == ["Zürich", "Genève", "Zürich"]
    np.testing.assert_array_equal(read.numbers("cases"), [14, np.nan, 1237])
    np.testing.assert_array_equal(read.numbers("rate"), [0.25, 1.5, -12.125])


@pytest.mark.parametrize("name", ["Ñuñoa", "décès €", "Бети", "東京都", "🦠", "Łódź"])
def test_utf8_is_never_taken_for_another_encoding(table, name):
    assert table(f"place,cases\n{name},1\nx,2\n").text("place") == [name, "x"]


def test_an_encoding_can_be_named(table):
    content = "place,cases\nМосква,1\n".encode("cp1251")  # noqa: RUF001
    assert table(content, encoding="cp1251").text("place") == ["Москва"]
    for wrong in ("utf-8", "no-such-thing"):
        with pytest.raises(InputError, match=f"as {wrong}.*encoding[=`]"):
            table(content, encoding=wrong)


def test_junk_in_unused_columns_does_not_matter(table):
    read = table('week,cases,note,note\n1,3,"big" cluster,#REF!\n2,4,5\'2" tall,1.2.3\n3,5\n')
    assert read.numbers("cases").tolist() == [3, 4, 5]
    with pytest.raises(InputError, match="2 columns named 'note'"):
        read.text("note")


def test_places_count_lines_as_an_editor_does(table):
    read = table('Title\n\nid,note,n\na,"two\nlines",1\n\nb,,x\n')
    assert read.place(0).endswith("cases.csv, line 4")
    with pytest.raises(InputError, match=r"cases\.csv, line 7, column 'n': 'x' is not"):
        read.numbers("N")


def test_a_text_only_table_keeps_its_first_rows(table):
    assert table("from,to,\na,b,by phone\n\nb,c,\n").text("from") == ["a", "b"]


def test_a_second_header_is_not_taken_for_the_first(table):
    with pytest.raises(InputError, match="line 4"):
        table("week,cases\n1,3\n\nweek,cases\n2,5\n").numbers("cases")


def test_a_header_may_start_with_a_hash(table):
    assert table("# cases,week\n3,1\n4,2\n").numbers("# cases").tolist() == [3, 4]


def test_a_last_case_with_only_an_id_is_kept(table):
    assert table("id,onset\nCase 1,2020-01-01\n\nCase 2,\n").text("id") == ["Case 1", "Case 2"]


def test_totals_that_form_a_group_are_kept(table):
    assert len(table("region,week\nA,1\nTotal,1\nA,2\nTotal,2\n")) == 4


def test_columns_are_found_loosely_but_exact_spelling_wins(table):
    read = table("Onset  Date ,i,I\n2020-01-01,1,2\n")
    assert read.find("onset", "onset_date") == "Onset  Date"
    assert read.find("report") is None
    assert (read.numbers("i")[0], read.numbers("I")[0]) == (1, 2)
    with pytest.raises(InputError, match="Did you mean 'Onset  Date'"):
        read.column("onset dat")


def test_ids_stay_as_written(table):
    assert table("id,n\n1,1\n01,1\n1.0,1\n1e5,1\nNA,1\n").text("id") == [
        *("1", "01", "1.0", "1e5", None)
    ]


def test_where_selects_rows_and_keeps_their_lines(table):
    content = "land,age,n\nNA,1.0,1\nZA,1,2\n na ,1,3\nNA,2,4\n"
    read = table(content, where={"Land": "NA", "age": 1})
    assert read.numbers("n").tolist() == [1, 3]
    assert read.place(1).endswith("line 4")
    assert len(table(content, where={"age": ["1", "2"]})) == 4
    with pytest.raises(InputError, match=r"no row with 'ZAF' .* Did you mean 'ZA'"):
        table(content, where={"land": "ZAF"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("week,cases\n", "no rows of data"),
        ("1,14\n2,37\n", "line 1: the table starts with values"),
        ("week,cases\n1,14\n2,1,237\n", "line 3: '237' lies beyond the 2 columns"),
        ("week,cases,note\n1,14,\n2,1,237,\n3,9,\n", "line 3: '1,237' may be one number"),
        ('week,cases,note\n1,3,"open\n2,4,x\n', "line 2: a quotation mark is not closed"),
        ('week,cases,note\n1,3,"open\n2,4,"x"\n', "line 2: a quotation mark is not closed"),
        ('week,note,cases\n1,x,3\n2,"open,4', "line 3: a quotation mark is not closed"),
        (bytes(range(256)) * 4, "encoding[=`]"),
        (b"PK\x03\x04 cut short", "as a workbook"),
    ],
)
def test_faults_are_named(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content)


def test_bad_sources_and_options(tmp_path, table):
    for source in (tmp_path / "absent.csv", tmp_path, [1, 2]):
        with pytest.raises(InputError):
            read_table(source)
    with pytest.raises(InputError, match=r"date_order[=`]"):
        table(CLEAN, date_order="ymd")
    with pytest.raises(InputError, match=r"decimal[=`]"):
        table(CLEAN, decimal=";")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(table, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 3)
    with pytest.raises(InputError, match="the limit"):
        table(CLEAN)


def test_reading_a_csv_and_importing_results_load_nothing_heavy(tmp_path):
    (tmp_path / "a.csv").write_text("week,cases\n1,2\n")
    code = (
        "import sys, epinfer.results, epinfer.tables as t; t.read_table('a.csv').numbers('cases');"
        "print({'scipy', 'xarray', 'arviz_stats', 'python_calamine', 'h5py'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"set()"


def test_a_header_is_found_above_a_row_with_no_values(table):
    content = "Exported:,2021-05-01\n\nday,cases,note\n#REF!,-,late\n2,125,\n"
    assert table(content).columns == ("day", "cases", "note")


def test_an_empty_row_under_the_header_hides_no_separator(tmp_path):
    (path := tmp_path / "t.csv").write_text(',Place,Tests\n""\n1,A; B,5\n2,C;D,6\n3,E,7\n')
    assert read_table(path).numbers("Tests").tolist() == [5, 6, 7]
