from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from epinfer import InputError
from epinfer.tables import read_table

DAYS = pd.date_range("2020-03-01", periods=3)


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame({"date": DAYS, "n": [1, None, 3]}),
        pd.DataFrame({"date": DAYS.date, "n": pd.array([1, None, 3], dtype="Int64")}),
        pd.DataFrame({"date": DAYS.tz_localize("Asia/Tokyo"), "n": ["1", "NA", 3]}),
        pd.DataFrame({"date": DAYS, "n": [1, None, 3]}, index=[7, 5, 9]),
        pd.DataFrame({"date": DAYS, "n": [1, None, 3]}).set_index("date", drop=False),
        pd.DataFrame({"n": [1, None, 3]}, index=DAYS),
        pd.DataFrame({"n": [1, None, 3]}, index=DAYS.to_period("D")),
        pd.Series([1, None, 3], index=DAYS.strftime("%Y-%m-%d"), name="n"),
    ],
)
def test_time_comes_first_wherever_it_was_kept(source):
    table = read_table(source)
    time, count = table.columns
    assert table.holds_dates(time)
    assert table.dates(time).values.tolist() == [datetime(2020, 3, day) for day in (1, 2, 3)]
    np.testing.assert_array_equal(table.numbers(count), [1, np.nan, 3])


def test_a_numeric_index_is_time_when_named_or_beside_a_single_column():
    frame = pd.DataFrame({"a": [5, 6], "b": [7, 8]}, index=[1, 2])
    assert read_table(frame).columns == ("a", "b")
    assert read_table(frame.rename_axis("week")).columns == ("week", "a", "b")
    assert read_table(frame[["a"]]).numbers("index").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("frequency", "period", "day"), [("M", "month", 31), ("W", "week", 1), ("W-SAT", None, 7)]
)
def test_periods(frequency, period, day):
    dates = read_table(pd.DataFrame({"when": DAYS[:1].to_period(frequency)})).dates("when")
    assert (dates.period, dates.values.tolist()) == (period, [datetime(2020, 3, day)])


def test_ids_that_became_floats_lose_their_point():
    assert read_table(pd.DataFrame({"id": [1, 2], "by": [None, 1]})).text("by") == [None, "1"]


def test_places_use_the_index_and_unused_columns_may_hold_anything():
    frame = pd.DataFrame({"n": [1, "many"], "junk": [[1, 2], {"a": 1}]}, index=["p", "q"])
    with pytest.raises(InputError, match="the DataFrame, index q, column 'n': 'many'"):
        read_table(frame).numbers("n")


def test_an_empty_frame_is_refused():
    with pytest.raises(InputError, match="no rows"):
        read_table(pd.DataFrame())
