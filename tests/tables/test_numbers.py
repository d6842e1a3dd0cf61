import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epinfer import InputError
from epinfer.tables.numbers import choose_decimal, read_numbers


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1,234", "0.125"], [1234, 0.125]),
        (["1,234", "1234,567"], [1.234, 1234.567]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1,234.5", "12,34,567"], [1234.5, 1234567]),
        (["1\u00a0234,5", "1 000", "2'500"], [1234.5, 1000, 2500]),
        (["1e3", "+2,5E-1", "\u22123", "\uff11\uff12"], [1000, 0.25, -3, 12]),
        (["TRUE", "false"], [1, 0]),
        (["0", "", "NA", "n/a", "#N/A", "NaN", "-", ".", "null"], [0] + [np.nan] * 8),
    ],
)
def test_spellings(column, cells, values):
    np.testing.assert_array_equal(column(*cells).numbers("x"), values)


@pytest.mark.parametrize(
    "cell", ["<5", "12*", "12²", "5%", "1_000", "inf", "1e999", "#DIV/0!", "3 4", "1-2", "0x10"]
)
def test_what_is_not_a_number_is_refused(column, cell):
    with pytest.raises(InputError, match="line 3, column 'x'"):
        column("1", cell).numbers("x")


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)]
)
def test_an_open_mark_is_asked_for(column, cell, point, comma):
    for counts in (False, True):
        with pytest.raises(
            InputError, match=rf"line 3, column 'x': '{cell}' could be .*decimal[=`]"
        ):
            column("7", cell).numbers("x", counts=counts)
    assert column(cell, decimal="point").numbers("x") == point
    assert column(cell, decimal=",").numbers("x") == comma


def test_commas_between_fields_make_a_point_decimal(column):
    # The caller can then refuse 2.244 as a count, and it never becomes 2244.
    assert column("7", "2.244", separator=",").numbers("x", counts=True).tolist() == [7, 2.244]
    assert column("7", "1,234", separator=",").numbers("x", counts=True).tolist() == [7, 1234]
    for cell, counts in (("1,234", False), ("2.000", True)):
        with pytest.raises(InputError, match=r"decimal[=`]"):
            column("7", cell, separator=",").numbers("x", counts=counts)


def test_two_marks_in_one_column_are_refused(column):
    with pytest.raises(InputError, match=r"line 3.*decimal mark is ','"):
        column("0,5", "0.75").numbers("x")


def test_unselected_rows_settle_the_mark(column):
    assert column("1.234", "0,5", "junk", where={"id": "row0"}).numbers("x") == 1234


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.integers(-(10**8), 10**8) | st.integers(-2000, 2000), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
)
def test_a_column_is_read_rightly_or_asked_about(wholes, places, marks):
    values = [whole / 10**places for whole in wholes]
    style = str.maketrans(dict(zip(",.", marks, strict=True)))
    cells = [f"{value:,.{places}f}".translate(style) for value in values]
    assert read_numbers(cells, marks[1], str).tolist() == values
    try:
        mark = choose_decimal(cells, None, str, english=False, counts=False)
    except InputError:
        assert places in (0, 3)
    else:
        assert read_numbers(cells, mark, str).tolist() == values
