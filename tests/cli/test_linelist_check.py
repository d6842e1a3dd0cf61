from pathlib import Path

import pytest

from epinfer import linelist
from epinfer.errors import worded

MESSY = """id,onset,exposure,source
a,2020-03-13,,index
b,2020-03-18,2020-03-20,a
c,soon,2020-03-14,a
a,2020-03-19,2020-03-15,b
e,2020-03-21,2020-03-16,zed
f,2021-03-22,2020-03-17,a
g,2020-03-23,2020-03-18,h
h,2020-03-24,2020-03-19,g
i,2020-03-25,2020-03-19,
"""


def test_every_problem_is_listed_at_once_and_nothing_is_written(run, tmp_path):
    Path("cases.csv").write_text(MESSY)
    status, out, errors = run("linelist", "check", "cases.csv")
    assert status == 2
    assert "Columns used: id=id, onset=onset, exposure=exposure, source=source." in out
    causes = (
        "'soon'",
        "'a' is also at",
        "'zed'",
        "cycle",
        "case b (line 3)",
        "case f",
        "--unlinked",
    )
    assert [cause for cause in causes if cause not in errors] == []
    assert len(linelist.check("cases.csv").problems) == len(causes)
    assert [file.name for file in tmp_path.iterdir()] == ["cases.csv"]


def test_a_sound_list_passes_with_the_options_of_a_fit(run):
    Path("cases.csv").write_text("id,onset,source\na,3,index\nb,9,a\nc,later,a\nd,15,b\n")
    options = ("--as-of", "10", "--day-zero", "2020-03-01", "--na", "later", "--delays-only")
    status, out, _ = run("linelist", "check", "cases.csv", *options)
    assert status == 0
    assert out.startswith("cases.csv, as of 2020-03-11: 2 cases; 1 with a source")
    assert out.endswith("No problem was found.\n")


def test_a_list_that_gives_nothing_to_fit_is_a_problem(run):
    Path("cases.csv").write_text("id,onset\na,2020-03-13\nb,2020-03-18\n")
    status, _, errors = run("linelist", "check", "cases.csv")
    assert (status, "neither R nor the delays" in errors) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"), [("", "is empty"), ("id,ill\na,b", "--column onset=NAME")]
)
def test_a_list_that_cannot_be_read_gives_the_cause(run, text, cause):
    Path("cases.csv").write_text(text)
    status, out, errors = run("linelist", "check", "cases.csv")
    assert (status, out, cause in errors) == (2, "", True)
    assert worded(cause) in repr(linelist.check("cases.csv"))


def test_where_takes_any_value_of_a_repeated_column(run):
    rows = [f"{town}{i},2020-03-1{i},index,{town}" for town in "ABC" for i in range(4)]
    Path("cases.csv").write_text("\n".join(["id,onset,source,town", *rows]))
    _, out, _ = run("linelist", "check", "cases.csv", "--where", "town=A", "--where", "town=C")
    assert "8 cases" in out
