"""Levels, values and matrices are matched by label, however their table is laid out."""

from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from epinfer import InputError
from epinfer.tables.levels import label_text, read_by_level, read_levels

LEVELS = {"age": ("0-4", "5-9", "10+"), "area": ("01", "NA"), "dose": ("0", "1")}
MATRIX = "age,0-4,5-9,10+\n0-4,1,2,3\n5-9,4,5,6\n10+,7,8,9\n"
PEOPLE = "age,people\n0-4,10\n5-9,20\n10+,30\n"
NINE = np.arange(1.0, 10).reshape(3, 3)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return path

    return save


def test_labels_stay_text_in_their_order(saved):
    path = saved("Area,n\nNA,1\n01,2\n36061,3\n na ,4\nAll areas,5\nA\u2013B,6\n")
    assert read_levels(path, "area") == ("NA", "01", "36061", "A-B")
    assert [*map(label_text, (1, 1.0, np.float64(2), 0.5, " a  b"))] == [
        "1",
        "1",
        "2",
        "0.5",
        "a b",
    ]


@pytest.mark.parametrize(
    "text",
    [
        PEOPLE,
        "People\n\nAGE;name;people\n10+;c;30,0\nAll ages;d;60\n 0\u20134 ;a;10\n5 - 9;b;20\n",
        '"","band","people"\n"1","5-9",20\n"2","0-4",10\n"3","10+",30\n',
        "10+,0-4,5-9,Total\n30,10,20,60\n",
    ],
)
def test_values_are_matched_by_label(saved, text):
    assert read_by_level(saved(text), ["age"], LEVELS, None).tolist() == [10, 20, 30]


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        ",10+,0-4,5-9\n5-9,6,4,5\n0-4,3,1,2\n10+,9,7,8\n",
        MATRIX.replace("age,0-4,5-9,10+", "from/to,X0.4,X5.9,X10."),
        MATRIX.replace("age,0-4,5-9,10+", "age,0 4,5_9,10plus"),
        *(
            f"{header}\n"
            + "".join(f"{a},{b},{n}\n" for n, (a, b) in enumerate(product(*[LEVELS["age"]] * 2), 1))
            for header in ("age,age,n", "from,to,n", "age,contact_age,n")
        ),
    ],
)
def test_a_matrix_has_rows_then_columns(saved, text):
    assert (read_by_level(saved(text), ["age", "age"], LEVELS, None) == NINE).all()


def test_labels_that_are_numbers_are_not_taken_for_values(saved):
    frame = pd.DataFrame([[1, 0], [5, 1]], index=[1, 0], columns=[0, 1])
    for source in (saved(",0,1\n1,1,0\n0,5,1\n"), frame):
        assert read_by_level(source, ["dose"] * 2, LEVELS, None).tolist() == [[5, 1], [1, 0]]
    assert read_by_level(pd.Series({1: 7, 0: 8}), ["dose"], LEVELS, None).tolist() == [8, 7]
    assert read_by_level(saved("area,n\nNA,3\n1,4\n"), ["area"], LEVELS, "N").tolist() == [4, 3]


@settings(max_examples=15)
@given(st.permutations(list(LEVELS)), st.permutations(range(12)), st.sampled_from(list(LEVELS)))
def test_any_order_and_layout_give_the_same_array(by, rows, across):
    array = xr.DataArray(np.arange(12.0).reshape(3, 2, 2), {k: [*v] for k, v in LEVELS.items()})
    long = array.to_series().iloc[rows]
    for source in (array, long, long.reset_index(name="n"), long.unstack(across)):
        assert (read_by_level(source, by, LEVELS, None) == array.transpose(*by).values).all()


def test_an_array_may_name_its_second_axis_otherwise():
    ages = [*LEVELS["age"]]
    array = xr.DataArray(NINE[:, ::-1], {"age": ages, "other": ages[::-1]})
    assert (read_by_level(array, ["age", "age"], LEVELS, None) == NINE).all()
    with pytest.raises(InputError, match="no labels for its dimension 'age'"):
        read_by_level(xr.DataArray([1, 2, 3], dims="age"), ["age"], LEVELS, None)


@pytest.mark.parametrize("date", ["05-Sep", "9-May", "2031-05-09", "9/5/2031", "45905", "05. Sep"])
def test_a_label_that_became_a_date_is_named(saved, date):
    path = saved(PEOPLE.replace("5-9", date))
    with pytest.raises(InputError, match=f"line 3, column 'age': '{date}'.* into a date"):
        read_levels(path, "age")
    with pytest.raises(InputError, match=f"line 3, column 'age': '{date}' looks like '5-9'"):
        read_by_level(path, ["age"], LEVELS, None)
    with pytest.raises(InputError, match=f"headings: '{date}' looks like '5-9'"):
        read_by_level(saved(MATRIX.replace("5-9", date)), ["age", "age"], LEVELS, None)


def test_a_date_cell_in_a_workbook_is_named(tmp_path):
    frame = pd.DataFrame({"band": ["0-4", datetime(2014, 10, 1)], "n": [1, 2]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match=r"row 3.*'2014-10-01' looks like '10-14'"):
        read_by_level(tmp_path / "t.xlsx", ["band"], {"band": ["0-4", "10-14"]}, None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PEOPLE.replace("5-9,20\n", ""), "t.csv has no row for age '5-9'"),
        (PEOPLE + "11-12,1\n", "line 5, column 'age': '11-12' is not a level of age"),
        (PEOPLE + "0-4,1\n", "line 5: age '0-4' is given again, after line 2"),
        (PEOPLE.replace("20", ""), "line 3, column 'people': this cell is empty"),
        (PEOPLE.replace("20", "many"), "line 3, column 'people': 'many' is not a number"),
        ("age,a,b\n0-4,1,2\n", "several columns of values: 'a' and 'b'"),
        ("people\n10\n20\n30\n", "needs a column named 'age'"),
        ("age\tn\n0-4\t1.200\n5-9\t3\n10+\t4\n", "could be 1.2 or 1200. Write it"),
        (MATRIX.replace("10+", "10-99", 1), "'10-99' is not a level.*the same labels"),
        ("age,0-4,5-9\n0-4,1,2\n5-9,4,5\n10+,7,8\n", r"no column for age '10\+'.*the same labels"),
        (MATRIX.replace("10+", "5-9", 1), "two columns for age '5-9'"),
    ],
)
def test_faults_are_named(saved, text, words):
    with pytest.raises(InputError, match=words):
        read_by_level(saved(text), ["age"] * (1 + text.startswith("age,0")), LEVELS, None)
