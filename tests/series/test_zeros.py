"""Gaps that are zeros, and zeros that are gaps."""

import numpy as np
import pandas as pd
import pytest
from agency import FILES, changed, daily, rate, read, seen
from hypothesis import given
from hypothesis import strategies as st

import epinfer as ei

UNWRITTEN = ["zeros_blank.csv", "zeros_dashed.csv", "zeros_absent.csv"]
WEEKENDS = [31, 28, 35, 30, 29, 0, 0, 95, 33, 31, 36, 30, 0, 0, 99, 35, 0, 66, 31, 0, 0, 101]


@pytest.mark.parametrize("name", UNWRITTEN)
def test_unwritten_zeros_are_asked_about(name):
    with pytest.raises(ei.InputError, match=r'line 3.*no zero.*\(32\).*gaps={"cases": "zero"}'):
        read(name)
    assert seen(name, gaps="zero") == seen("zeros_written.csv")
    assert rate(name, gaps={"cases": "zero"}) == pytest.approx(33 / 60)
    assert rate(name, gaps="missing") == pytest.approx(33 / 28)
    assert "32" in read(name, gaps="missing").warnings[0]


@pytest.mark.parametrize(
    "cases", [[1, 2, None, 0, 1, 3, 1, 2], [140, 152, None, 160, 171, 158, 149, 130]]
)
def test_a_gap_beside_a_zero_or_among_large_counts_is_missing(cases):
    assert read(daily(cases)).warnings == (
        "In 8 rows, cases has 1 missing cell. Missing is not zero.",
    )


def test_a_zero_of_another_place_shows_that_the_file_writes_zeros():
    both = pd.concat([daily([1, 2, None, 1, 3, 1], place="a"), daily([0] * 6, place="b")])
    assert len(seen(both, where={"place": "a"})) == 5


def test_a_word_for_unknown_is_never_a_zero():
    assert seen(daily(["1", "", "NA", "-", "x", "2"]), gaps="zero", na="x") == [
        (count, 1) for count in (1, 0, 0, 2)
    ]


@given(st.lists(st.sampled_from([0, 0, 0, 1, 2]), max_size=40), st.sampled_from(["D", "7D", "ME"]))
def test_absent_rows_come_back_as_zeros(middle, frequency):
    cases = [1, 2, *middle, 1]
    dates = pd.date_range("2020-01-31", periods=len(cases), freq=frequency)
    whole = pd.DataFrame({"date": dates, "cases": cases})
    interval = {"D": {"interval": 1}}.get(frequency, {})
    expected = seen(whole, gaps="zero", cumulative=False)
    assert [count for count, _ in expected] == cases
    assert seen(whole[whole.cases > 0], gaps="zero", cumulative=False, **interval) == expected


def test_the_commonest_spacing_may_span_absent_rows():
    table = pd.DataFrame({"day": [1, 3, 5, 6, 8, 10], "cases": [1, 2, 1, 1, 2, 1]})
    with pytest.raises(ei.InputError, match="absent rows"):
        read(table)
    assert rate(table, gaps="zero") == 8 / 10
    with pytest.raises(ei.InputError, match=r"interval[=`]"):
        read(table, gaps="zero", last=5)
    uneven = table.assign(day=[1, 3, 6, 8, 13, 15])
    with pytest.raises(ei.InputError, match=r"interval[=`]"):
        read(uneven, gaps="zero")
    assert rate(uneven, gaps="zero", interval=1) == 8 / 15


def test_zeros_reach_out_to_the_first_and_last_dates():
    options = {"gaps": "zero", "first": "2023-03-04", "last": "2023-03-10"}
    assert [count for count, _ in seen(daily([1, 2]), **options)] == [0, 0, 1, 2, 0, 0, 0]


def test_absent_rows_are_zeros_only_in_the_column_named():
    model = changed(observe={"cases": "Poisson(expected)", "deaths": "Poisson(expected)"})
    table = daily([1, 2, 0, 1], deaths=[3, 4, 5, 6]).drop(2)
    with pytest.raises(ei.InputError, match=r'gaps={"deaths": "missing"}'):
        read(table, model, gaps={"cases": "zero"})
    gaps = {"cases": "zero", "deaths": "accumulated"}
    assert seen(table, model, gaps=gaps) == [(1, 1), (2, 1), (0, 1), (1, 1)]
    assert seen(table, model, 1, gaps=gaps) == [(3, 1), (4, 1), (6, 2)]


def test_zeros_that_recur_weekly_are_days_without_a_report():
    with pytest.raises(ei.InputError, match=r'line 7.*recur weekly.*gaps={"cases": "accumulated"}'):
        read("weekend_zeros.csv")
    held = seen(daily(WEEKENDS), gaps="accumulated")
    assert [pair for pair in held if pair[1] > 1] == [(95, 3), (99, 3), (66, 2), (101, 3)]
    assert seen(daily(WEEKENDS), gaps="missing") == [(n, 1) for n in WEEKENDS if n]
    assert seen(daily(WEEKENDS), gaps="zero") == [(n, 1) for n in WEEKENDS]


@pytest.mark.parametrize(
    ("rows", "totals"), [(60, [700] * 3), (300, [700, 300, 20, 8]), (9, [650])]
)
def test_a_late_change_to_weekly_reports_is_noticed(rows, totals):
    each_day = [0, 1, 0, 2, 3, 4, 5, 9, 30, *np.random.default_rng(1).poisson(100, rows)]
    table = daily([*each_day, *(n for total in totals for n in [0] * 6 + [total])])
    with pytest.raises(ei.InputError, match=rf"index {len(each_day)}.* has zeros"):
        read(table)
    assert seen(table, gaps="accumulated") == [(n, 1) for n in each_day] + [(n, 7) for n in totals]


def test_a_model_that_knows_the_weekday_may_explain_them():
    model = changed(observe={"cases": "Poisson(expected * (weekday < 5))"})
    assert len(seen(daily(WEEKENDS), model)) == len(WEEKENDS)


@pytest.mark.parametrize(("mean", "size"), [(0.5, 100), (3, 100), (8, 0.5), (50, 0.3)])
def test_zeros_that_fall_by_chance_are_left_alone(mean, size):
    rng = np.random.default_rng(1)
    for cases in rng.negative_binomial(size, size / (size + mean), (15, 60)):
        assert read(daily(cases)).warnings == ()


def test_weekend_zeros_fit_as_well_as_the_days_that_they_hide():
    model = ei.Model.from_file(FILES / "daily_sir.toml")
    counts = ei.read_counts(FILES / "weekend_zeros.csv", gaps="accumulated")
    tight, loose = (
        ei.pfilter(model, counts, {"R0": 1.7, "rho": 0.2, "k": k}, seed=1).log_likelihood
        for k in (41, 0.5)
    )
    assert tight > loose + 20
