"""gzip, Parquet and standard input; formats that are no tables; users' words for missing cells."""

import gzip
import io
import json
import sys

import numpy as np
import pandas as pd
import pytest

from epinfer import InputError
from epinfer.tables import files, read_table

TEXT = b"date,place,cases\n2020-03-01,Z\xc3\xbcrich,14\n2020-03-08,Bern,\n"
FRAME = pd.read_csv(io.BytesIO(TEXT), parse_dates=["date"])
PACKED = {
    "gzip": gzip.compress(TEXT),
    "gzip in two parts": gzip.compress(TEXT[:20]) + gzip.compress(TEXT[20:]),
    "Parquet": FRAME.to_parquet(),
    "Parquet with an index": FRAME.set_index("date").to_parquet(),
    "Parquet with other types": FRAME.astype({"place": "category", "cases": "Int32"})
    .assign(date=FRAME.date.dt.date)
    .to_parquet(compression="zstd"),
}


def assert_is_the_table(read):
    assert read.columns == ("date", "place", "cases")
    assert read.dates("date").values.astype("M8[D]").astype(str).tolist() == [
        *("2020-03-01", "2020-03-08")
    ]
    assert read.text("place") == ["Zürich", "Bern"]
    np.testing.assert_array_equal(read.numbers("cases"), [14, np.nan])


@pytest.mark.parametrize("content", PACKED.values(), ids=PACKED)
def test_a_packed_file_is_known_by_its_content(table, content):
    assert_is_the_table(table(content))
    with pytest.raises(InputError, match=r"cases\.csv.*(gzip|Parquet)"):
        table(content[:-12])


@pytest.mark.parametrize("content", [TEXT, *PACKED.values()], ids=["text", *PACKED])
def test_standard_input_can_be_read_again(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    for _ in range(2):
        assert_is_the_table(read_table("-"))
    assert read_table("-").place(0).startswith("standard input, ")


def test_limits_hold_for_what_is_unpacked(table, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 5000)
    monkeypatch.setattr(files, "MAX_ROWS", 5000)
    for content in gzip.compress(TEXT * 500), pd.DataFrame({"a": [0] * 6000}).to_parquet():
        with pytest.raises(InputError, match="the limit"):
            table(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *((FRAME.to_json(orient=o, date_format="iso"), "JSON") for o in ("records", "values")),
        (FRAME.to_json(orient="records", lines=True, date_format="iso"), "JSON"),
        (json.dumps({"data": [{"cases": 1}]}, indent=2), "JSON"),
        ("<!DOCTYPE html>\n<html><body>Not found</body></html>", "a web page"),
    ],
)
def test_other_formats_get_their_true_cause(table, content, cause):
    with pytest.raises(InputError, match=f"cases.csv is {cause}"):
        table(content)


def test_a_heading_may_open_with_a_bracket(table):
    assert table("[week],[cases]\n1,2\n").numbers("[cases]") == 2


def test_the_users_words_for_missing_hold_in_every_kind_of_column(table):
    content = "id,onset,age\nn.k.,Pending,-99\nb,2020-01-02,-99.0\nc,N.K.,99\n"
    read = table(content, na=["N.K.", "pending", -99])
    assert read.text("id") == [None, "b", "c"]
    assert np.isnat(read.dates("onset").values).tolist() == [True, False, True]
    np.testing.assert_array_equal(read.numbers("age"), [np.nan, np.nan, 99])
    assert table(content, na="pending").text("onset") == [None, "2020-01-02", "N.K."]


def test_a_table_can_be_narrowed_and_keeps_its_options(table):
    first = table("place;n\na;1.250\nb;2.500\nb;x\n", decimal="comma", na="x")
    np.testing.assert_array_equal(
        read_table(first, where={"place": "b"}).numbers("n"), [2500, np.nan]
    )


@pytest.mark.parametrize("heading", ["onset.date", "Onset-Date", "Onset (date)", "onset..date."])
def test_punctuation_between_words_matches_an_underscore(table, heading):
    assert table(f"id,{heading}\n1,2020-01-01\n").find("onset_date") == heading


def test_the_nearest_spelling_of_a_heading_wins(table):
    assert table("onset.date,Onset date\n1,2\n").find("onset_date") == "Onset date"
