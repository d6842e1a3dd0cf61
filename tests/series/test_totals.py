"""Running totals, corrections, sums over rows, and dates across the top."""

import numpy as np
import pandas as pd
import pytest
from agency import FILES, changed, daily, days, read, seen
from hypothesis import given
from hypothesis import strategies as st

import epinfer as ei

MIXED = changed(
    observe={"cases": "Poisson(expected)", "deaths": "Poisson(expected)", "beds": "Poisson(rate)"}
)


def test_a_running_total_is_asked_about_and_gives_the_new_counts():
    with pytest.raises(ei.InputError, match=r"running total.*cumulative=True.*cumulative=False"):
        read("running_total.csv")
    new = read(pd.read_csv(FILES / "new_cases.csv")[1:])
    differenced = read("running_total.csv", cumulative=True)
    np.testing.assert_array_equal(differenced.row_table(), new.row_table())
    np.testing.assert_array_equal(differenced.timeline.labels, new.timeline.labels)
    assert seen("running_total.csv", cumulative=False)[:3] == [(6, 1), (9, 1), (12, 1)]


@pytest.mark.parametrize("size", [5, 1e6])
def test_the_totals_of_an_epidemic_are_told_from_its_counts(size):
    rng, t = np.random.default_rng(2), np.arange(40)
    for peak in range(10, 45, 3):
        mean = 2 + 150 * np.exp(-(((t - peak) / 12) ** 2))
        cases = rng.negative_binomial(size, size / (size + mean))
        assert ei.check(changed(), daily(cases)).ok
        assert "running total" in ei.check(changed(), daily(cases.cumsum())).problems[0]


@pytest.mark.parametrize(
    ("heading", "totals"),
    [
        ("total_cases", [14, 39, 103, 209, 389]),
        ("cases", [14, 39, 103, 209, 389, 450, 470, 474, 474]),
        ("cases", np.repeat([1, 2, 3, 4], [8, 9, 20, 30])),
        ("cases", np.repeat([1, 3, 2, 4], [8, 9, 20, 30])),
    ],
)
def test_short_or_slow_totals_are_asked_about(heading, totals):
    with pytest.raises(ei.InputError, match="looks like a running total"):
        read(daily(totals).rename(columns={"cases": heading}), columns={"cases": heading})


def test_growth_alone_is_not_suspect():
    rng = np.random.default_rng(3)
    assert seen(daily([3, 8, 26, 76, 225, 298]))
    assert seen(daily([50 + day % 7 for day in range(18)]))
    for growth in (0.05, 0.1, 0.2, 0.3):
        assert seen(daily(rng.poisson(20 * np.exp(growth * np.arange(30)))))


def test_a_heading_may_give_a_total_away_and_a_state_may_be_one():
    table = daily([3, 8, 9]).rename(columns={"cases": "cumCases"})
    with pytest.raises(ei.InputError, match="'cumCases' looks like a running total"):
        read(table, columns={"cases": "cumCases"})
    assert len(seen("running_total.csv", changed(observe={"cases": "Poisson(x + 1)"}))) == 40


@given(
    st.lists(st.tuples(st.integers(1, 50), st.integers(1, 4)), min_size=2, max_size=20),
    st.booleans(),
)
def test_each_difference_covers_the_time_since_the_last_total(steps, absent):
    totals = pd.Series(100 + np.cumsum([0, 7, *(n for n, _ in steps)]))
    totals.index = np.cumsum([0, 1, *(length for _, length in steps)])
    totals = totals if absent else totals.reindex(range(totals.index[-1] + 1))
    table = pd.DataFrame({"day": totals.index, "cases": totals.to_numpy()})
    assert seen(table, cumulative=True) == [(7, 1), *steps]


def test_totals_that_start_late_or_with_a_gap():
    assert seen(daily([None, None, 50, 54, 60]), cumulative=True) == [(4, 1), (6, 1)]
    assert seen(daily([50, 0, 0, 54, 60, 61, 63]).drop([1, 2]), cumulative=True)[0] == (4, 3)
    held = seen(daily([None, 2, None, 5]), cumulative=True, gaps="zero")
    assert held == [(2, 1), (0, 1), (3, 1)]


def test_the_total_before_the_first_date_is_used():
    table = daily([5, 9, 16, 24, 30], deaths=[1, 2, 3, 4, 5], beds=[7, 6, 5, 4, 3])
    problem = read(table, MIXED, cumulative=["cases"], first="2023-03-08")
    assert problem.values.T.tolist() == [[7, 8, 6], [3, 4, 5], [5, 4, 3]]
    assert days(table, MIXED, cumulative=["cases"], first="2023-03-08")[0] == ["2023-03-08"] * 2


def test_only_counts_of_events_are_differenced():
    problem = read(daily([5, 9, 16], deaths=[1, 2, 4], beds=[7, 6, 5]), MIXED, cumulative=True)
    np.testing.assert_array_equal(problem.values.T, [[np.nan, 4, 7], [np.nan, 1, 2], [7, 6, 5]])
    with pytest.raises(ei.InputError, match="no running total"):
        read(daily([5, 9, 4, 8, 3, 9] * 3), cumulative=True, negative="missing")


def test_a_correction_is_left_out():
    with pytest.raises(ei.InputError, match=r'line 4.*-4, is negative.*negative="missing"'):
        read("negative_correction.csv")
    for gaps in (None, "accumulated", "zero"):
        kept = seen("negative_correction.csv", negative="missing", gaps=gaps)
        assert kept == [(12, 1), (15, 1), (17, 1), (14, 1)]
    falling = daily([10, 20, 15, None, 25, 0, 31])
    with pytest.raises(ei.InputError, match=r"index 2.*total falls.*index 5"):
        read(falling, cumulative=True)
    assert seen(falling, cumulative=True, negative="missing") == [(10, 1), (10, 2), (6, 2)]


def test_one_season_is_chosen():
    table = pd.read_csv(FILES / "two_winters.csv")
    winter = table[table.date.between("2023-09-02", "2024-03-30")]
    assert seen("two_winters.csv", first="2023-09-02", last="2024-03-30") == seen(winter)
    assert seen(pd.DataFrame({"day": range(9), "cases": ["x", *range(8)]}), first=2, last="3") == [
        (1, 1),
        (2, 1),
    ]
    for options, words in [
        ({"first": "2030-01-01"}, "It runs from 2022-09-03 to 2024-05-18"),
        ({"first": "3"}, "`first` must be a date"),
        ({"first": "2024-01-01", "last": "2023-01-01"}, "is after `last`"),
    ]:
        with pytest.raises(ei.InputError, match=words):
            read("two_winters.csv", **options)


def test_rows_of_one_time_are_added_up():
    with pytest.raises(ei.InputError, match=r"differ in age.*sum=True"):
        read("by_age.csv")
    sums = pd.read_csv(FILES / "by_age.csv").groupby("date").cases.sum()
    assert seen("by_age.csv", sum=True) == [(n, 1) for n in sums]
    assert seen("by_age.csv", sum=True, where={"age": ["0-17", "65+"]})[0] == (14, 1)


def test_a_sum_is_never_partial_or_double():
    parts = [daily(np.arange(8) % 3 + 10 * k, age=k) for k in (1, 2, 3)]
    table = pd.concat(parts, ignore_index=True)
    with pytest.raises(ei.InputError, match="2 of the usual 3"):
        read(table.drop(9), sum=True)
    assert seen(table.drop(9), sum=True, gaps="zero")[1] == (42, 1)
    assert len(seen(table.drop(9), sum=True, gaps="missing")) == 7
    assert len(seen(table.assign(cases=table.cases.drop(9)), sum=True)) == 7
    with pytest.raises(ei.InputError, match="'released' marks versions"):
        read(table.rename(columns={"age": "released"}), sum=True)
    assert len(ei.check(changed(), table.drop(9)).problems) == 1
    for label in ("Total", "everyone"):
        total = daily(sum(part.cases for part in parts), age=label)
        with pytest.raises(ei.InputError, match="count twice"):
            read(pd.concat([table, total]), sum=True)


def test_dates_may_run_across_the_top():
    alba = {"where": {"country": "Alba"}, "cumulative": True}
    assert seen("wide.csv", **alba) == [(3, 1), (4, 1), (7, 1), (8, 1)]
    assert days("wide.csv", **alba)[0] == ["2023-03-11"] * 2
    assert [n for n, _ in seen("wide.csv", sum=True, cumulative=True)] == [4, 4, 10, 10]
    groups = ei.read_count_groups(FILES / "wide.csv", "country", cumulative=True)
    assert ei.check(changed(), groups["Borea"]).rows.cases.tolist() == [1, 0, 3, 2]
    with pytest.raises(ei.InputError, match=r"Country \('Alba' and 'Borea'\).*where[=`]"):
        read("wide.csv")


def test_each_measure_may_have_a_row():
    days = {"2023-03-01": [1, 2, 3], "2023-03-02": [4, 5, 6]}
    table = pd.DataFrame({"measure": ["Beds", "cases", "died"], **days})
    assert read(table, MIXED, columns={"deaths": "died"}).values.tolist() == [[2, 3, 1], [5, 6, 4]]
