import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from epinfer import InputError
from epinfer.tables import read_table, write_csv
from epinfer.tables.cells import is_missing


def test_text_stays_text_and_reads_back(tmp_path):
    ids = ["=1+1", "+1", "-2", "@sum", "'=1", "'tis", "<script>", "a,b", 'say "hi"']
    write_csv(pd.DataFrame({"=id": pd.Categorical(ids), "x": -1.5}), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as stream:
        rows = list(csv.reader(stream))
    assert not any(row[0].startswith(tuple("=+-@")) for row in rows)
    assert rows[1] == ["'=1+1", "-1.5"]
    assert read_table(tmp_path / "a.csv").text("=id") == ids


def test_a_carriage_return_cannot_start_a_formula_on_a_new_row(tmp_path):
    write_csv(pd.DataFrame({"id": ["a\r=1+1", "\t=2"], "x": 1}), tmp_path / "a.csv")
    assert read_table(tmp_path / "a.csv").text("id") == ["a\n=1+1", "=2"]


words = st.text("ab1é=+-@'\",;|#\t\n .", min_size=1, max_size=8).map(str.strip)
pieces = st.lists(st.sampled_from(["a", "=1+1", "@x", *';\t\n", ']), min_size=1, max_size=5)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.lists(pieces.map("".join), min_size=6, max_size=6, unique=True))
@example(["a;=1+1", "b;=1+1;", "c\t@x", 'd;"=1+1', "e", "f\n=1+1"])
def test_no_formula_starts_where_a_spreadsheet_splits_otherwise(tmp_path, texts):
    frame = pd.DataFrame([texts[2:4], texts[4:]], columns=texts[:2])
    write_csv(frame, tmp_path / "a.csv", overwrite=True)
    for delimiter in ",;\t":
        with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as stream:
            cells = [cell for row in csv.reader(stream, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_text_that_could_be_split_reads_back(tmp_path):
    frame = pd.DataFrame({"group": ["a;=1+1", "b"], "note": ["c;-1", None], "x": [0.1, np.nan]})
    write_csv(frame, tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")[["group", "x"]].equals(frame[["group", "x"]])
    assert read_table(tmp_path / "a.csv").text("note") == ["c;-1", None]


rows = st.tuples(words.filter(lambda text: not is_missing(text)), st.floats(allow_infinity=False))


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(rows, min_size=1, max_size=6))
def test_round_trip(tmp_path, rows):
    frame = pd.DataFrame(rows, columns=["id", "x"]).assign(day=pd.Timestamp("2020-01-02"))
    write_csv(frame, tmp_path / "a.csv", overwrite=True)
    table = read_table(tmp_path / "a.csv")
    assert table.text("id") == frame["id"].tolist()
    np.testing.assert_array_equal(table.numbers("x"), frame["x"])
    np.testing.assert_array_equal(table.dates("day").values, frame["day"])


def test_a_file_is_replaced_only_when_asked_and_only_whole(tmp_path, monkeypatch):
    path = tmp_path / "new" / "a.csv"
    write_csv(pd.DataFrame({"x": [1]}), path)
    with pytest.raises(InputError, match="overwrite=True"):
        write_csv(pd.DataFrame({"x": [2]}), path)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_csv(pd.DataFrame({"x": [2]}), path, overwrite=True)
    assert path.read_text() == "x\n1\n"
    assert list(path.parent.iterdir()) == [path]


def test_impossible_destinations(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "a.csv"):
        with pytest.raises(InputError, match="Cannot write"):
            write_csv(pd.DataFrame({"x": [1]}), path, overwrite=True)
