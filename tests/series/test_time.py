"""How rows, dates, gaps and covariates line up with a model's time."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import arrivals, table
from scipy import stats

import epinfer as ei
from epinfer.series import prepare, restore

TWO_COLUMNS = arrivals(observe={"deaths": "Poisson(arrive)", "beds": "Poisson(X)"})


def expected(model, data, **reading):
    """The mean of the Poisson that each row's 1 is compared with, from its log-likelihood."""
    terms = ei.pfilter(model, ei.read_counts(data, **reading), particles=8).by_time.log_likelihood
    means = np.arange(1, 4000)
    return [
        int(means[np.abs(stats.poisson.logpmf(1, means) - x).argmin()]) if x else 0 for x in terms
    ]


def test_each_row_covers_one_interval_however_early_the_start():
    data = table([7, 14, 28], y=1)
    assert expected(arrivals(t0=-100), data, gaps="missing") == [70, 70, 70]
    assert expected(arrivals(t0=-100), data, gaps="accumulated") == [70, 70, 140]
    assert expected(arrivals(t0=1), data, gaps="missing") == [60, 70, 70]
    with pytest.raises(ei.InputError, match=r'index 2.*gaps={"y": "missing"}'):
        expected(arrivals(), data)


def test_weekly_deaths_beside_daily_beds():
    days = np.arange(1, 22)
    data = table(days, deaths=np.where(days % 7 == 0, 1, np.nan), beds=np.nan)
    with pytest.raises(ei.InputError, match="empty cells of 'deaths' recur regularly"):
        expected(TWO_COLUMNS, data)
    assert expected(TWO_COLUMNS, data, gaps={"deaths": "accumulated"})[6::7] == [70, 70, 70]
    assert expected(TWO_COLUMNS, data, gaps="missing")[6::7] == [10, 10, 10]


def test_a_first_weekly_value_is_never_set_against_one_day():
    days = np.arange(1, 16)
    data = table(days, deaths=np.where(days % 7 == 1, 1, np.nan), beds=np.nan)
    early = ei.Model(**TWO_COLUMNS.to_dict() | {"t0": -30})
    assert expected(early, data, gaps="accumulated")[::7] == [70, 70, 70]
    assert expected(TWO_COLUMNS, data, gaps="accumulated")[::7] == [0, 70, 70]
    assert "left out" in prepare(TWO_COLUMNS, ei.read_counts(data, gaps="accumulated")).warnings[0]


@pytest.mark.parametrize(
    ("cells", "asks"),
    [
        ("11111..11111..1", True),
        ("......1......1.......1.....1", True),
        ("1.1.1.1", True),
        ("..1", False),
        ("111.1111111..111", False),
        ("11111.....", False),
    ],
)
def test_only_patterned_gaps_need_explaining(cells, asks):
    data = table(range(1, len(cells) + 1), y=[1 if cell == "1" else None for cell in cells])
    if asks:
        with pytest.raises(ei.InputError, match=r"gaps[=`]"):
            prepare(arrivals(), data)
    else:
        assert expected(arrivals(), data) == [10 * (cell == "1") for cell in cells]


def test_a_state_needs_no_word_on_gaps():
    assert expected(arrivals(observe={"y": "Poisson(X)"}), table([1, 2, 9], y=1)) == [10, 20, 90]


def test_steps_are_counted_by_an_integer():
    problem = prepare(arrivals(dt=0.1), table(0.3 * np.arange(1, 200), y=1))
    assert set(problem.grid.steps) == {3}
    assert {2.3, 2.7} <= set(prepare(arrivals(dt=0.1), table([1, 2, 3], y=1)).clock[:, 0])


@given(st.lists(st.floats(0.01, 20), min_size=1, max_size=8), st.floats(0.05, 5))
def test_each_spacing_takes_the_fewest_equal_steps(spacings, dt):
    model = arrivals(t0=0, dt=dt, observe={"y": "Poisson(X)"})
    problem = prepare(model, table(np.cumsum(spacings), y=1))
    for spacing, steps, first in zip(
        spacings, problem.grid.steps, problem.grid.first_ticks, strict=True
    ):
        assert (steps - 1) * dt < spacing <= steps * dt * (1 + 2e-6)
        assert problem.clock[first : first + steps, 1].sum() == pytest.approx(spacing)


@pytest.mark.parametrize(
    ("dates", "reading", "days"),
    [
        (["2021-01-31", "2021-02-28", "2021-03-31", "2021-04-30"], {}, [31, 28, 31, 30]),
        (["2021-01-01", "2021-02-01", "2021-03-01"], {"dates": "start"}, [31, 28, 31]),
        (["2021-02", "2021-03", "2021-05"], {"gaps": "missing"}, [28, 31, 31]),
        (["2021-03-15", "2021-04-15", "2021-05-15"], {}, [28, 31, 30]),
        (["2020-W53", "2021-W01", "2021-W02"], {}, [7, 7, 7]),
    ],
)
def test_calendar_months_and_weeks_are_evenly_spaced(dates, reading, days):
    assert expected(arrivals(), table(dates, y=1), **reading) == [10 * n for n in days]


def test_a_row_runs_to_the_end_of_its_date():
    model = arrivals(t0=datetime.date(2021, 3, 1), observe={"y": "Poisson(X)"})
    data = table(["2021-03-07", "2021-03-14"], y=1)
    assert expected(model, data) == [70, 140]
    assert expected(model, data, dates="start") == [130, 200]
    assert expected(model, table(["2021-W09", "2021-W10"], y=1), dates="start") == [70, 140]


@pytest.mark.parametrize(("unit", "day"), [("day", 1), ("week", 1 / 7), ("year", 1 / 365.25)])
def test_a_date_parameter_takes_effect_on_its_day(unit, day):
    model = arrivals(
        time_unit=unit,
        dt=day,
        parameters={"closure": datetime.date(2021, 1, 1)},
        flows={"arrive": {"to": "X", "count": "t >= closure"}},
    )
    dates = pd.date_range("2021-01-01", periods=40)
    for k in range(0, 40, 3):
        run = ei.simulate(model, dates, {"closure": str(dates[k].date())})
        assert run.arrive.tolist() == [0] * k + [1] * (40 - k)


def test_weekday_is_that_of_the_rows_own_date():
    model = arrivals(
        flows={"arrive": {"to": "X", "count": "weekday"}}, observe={"y": "Binomial(weekday, 1)"}
    )
    dates = pd.date_range("2021-03-04", periods=9)
    run = ei.simulate(model, dates)
    assert run.arrive.tolist() == run.y.tolist() == dates.day_of_week.tolist()


COVARIATES = arrivals(
    covariates={"pop": "linear", "tests": "constant"},
    flows={"arrive": {"to": "X", "count": "pop"}},
    observe={"y": "Binomial(tests, 1)"},
)


def test_covariates_interpolate_as_asked():
    covariates = table([0, 2, 4], pop=[0, 20, 0], tests=[5, 6, 7])
    run = ei.simulate(COVARIATES, [1, 2, 3, 4], covariates=covariates)
    assert run.arrive.tolist() == [0, 10, 20, 10]
    assert run.y.tolist() == [5, 6, 6, 7]
    with pytest.raises(ei.InputError, match=r"gives tests from t = 0 to t = 4.* at t = 5"):
        ei.simulate(COVARIATES, [1, 2, 3, 4, 5], covariates=covariates)
    with pytest.raises(ei.InputError, match=r"covariates[=`]"):
        ei.simulate(COVARIATES, [1, 2])


def test_dated_covariates_belong_to_their_own_date():
    dates = pd.date_range("2021-03-04", periods=3)
    run = ei.simulate(COVARIATES, dates, covariates=table(dates, pop=[3, 1, 4], tests=[5, 9, 2]))
    assert (run.arrive.tolist(), run.y.tolist()) == ([3, 1, 4], [5, 9, 2])


def test_where_selects_rows_in_both_tables():
    places = {"place": ["north", "south"] * 2}
    data = table([1, 1, 2, 2], y=[5, 6, 7, 8], **places)
    covariates = pd.DataFrame({**places, "t": [0, 0, 2, 2], "pop": 1, "tests": [1, 6, 1, 8]})
    counts = ei.read_counts(data, covariates=covariates, where={"place": "south"})
    assert ei.pfilter(COVARIATES, counts).log_likelihood == pytest.approx(0, abs=1e-12)


def test_rows_may_be_unsorted_and_columns_named_otherwise():
    data = pd.DataFrame({"Seen": [3, 12], "notes": ["late", None], "Day": [2, 1]})
    counts = ei.read_counts(data, time="day", columns={"y": "seen"})
    terms = ei.pfilter(arrivals(), counts).by_time.log_likelihood
    np.testing.assert_allclose(terms, stats.poisson.logpmf([12, 3], 10))


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (
            "day,y\n1,2\n2,2.244\n",
            {},
            r"line 3, column 'y'.*2.244 is not a whole number.*round=True",
        ),
        ("day,y\n1,2\n2,-4\n", {}, r"line 3, column 'y'.*negative"),
        ("day,y\n1,2\n1,4\n", {}, r"line 3.*repeats the time of .*line 2"),
        ("day,y\n1,2\n,4\n", {}, r"line 3.*no time"),
        ("day,why\n1,2\n2,4\n", {}, r'no column .y..*columns={"y": COLUMN}'),
        ("y,day\n1,2\n2,4\n", {}, r"both the times and the counts"),
        ("day,y\n1,2\n", {}, r"interval[=`]"),
        ("day,y\n1,2\n2,4\n", {"t0": 1.5}, r"after the first row"),
        ("day,y\n1,2\n2,4\n", {"dt": 1e-9}, r"limit of 10,000,000 steps"),
        ("day,y\n1,2\n2,4\n", {"parameters": {"a": "2020-01-01"}}, r"Give t0 as a date"),
        ("day,y\n2020-01-01,2\n2020-01-02,4\n", {"t0": 0}, r"t0 must be a date"),
        ("day,y\n2020-01-01,2\n2020-01-02,4\n", {"time_unit": None}, r"time_unit"),
    ],
)
def test_mistakes_in_a_table_are_named(tmp_path, text, keys, message):
    (tmp_path / "cases.csv").write_text(text)
    with pytest.raises(ei.InputError, match=message):
        prepare(arrivals(**keys), tmp_path / "cases.csv")


def test_round_rounds():
    counts = ei.read_counts(table([1, 2], y=[2.244, 2.5]), round=True)
    assert prepare(arrivals(), counts).values.ravel().tolist() == [2, 3]


def test_a_saved_problem_comes_back_the_same_though_a_value_was_left_out():
    days = np.arange(1, 13)
    data = table(days, deaths=np.where(days % 7 == 4, 1, np.nan), beds=3)
    problem = prepare(TWO_COLUMNS, ei.read_counts(data, gaps="accumulated"))
    again = restore(problem.description(), problem.tables())
    np.testing.assert_array_equal(again.row_table(), problem.row_table())
    assert again.warnings == problem.warnings != ()


def test_a_weekly_column_covers_a_week_among_weekdays_and_when_it_starts_late():
    model, days = ei.Model(**TWO_COLUMNS.to_dict() | {"t0": -30}), np.arange(1, 43)
    weekdays = days[days % 7 < 5]
    for times, weekly in ((weekdays, weekdays % 7 == 1), (days, (days % 7 == 0) & (days > 25))):
        data = table(times, deaths=np.where(weekly, 1, np.nan), beds=np.nan)
        assert set(expected(model, data, gaps="accumulated")) == {0, 70}


def test_a_lone_weekly_value_beside_daily_ones_needs_explaining():
    with pytest.raises(ei.InputError, match=r"gaps[=`]"):
        prepare(TWO_COLUMNS, table(range(1, 10), deaths=[None] * 6 + [4, None, None], beds=1))


@pytest.mark.parametrize("test", ["t >= change", "t > change", "not t < change", "t - change >= 0"])
def test_an_observation_changes_on_the_named_day(test):
    model = arrivals(
        parameters={"change": "2024-03-04"},
        define={"after": test, "day": "weekday"},
        observe={"y": "Binomial(t, after)"},
    )
    run = ei.simulate(model, pd.date_range("2024-03-02", periods=4))
    assert run.y.tolist() == [0, 0, 3, 4]
    assert run.day.tolist() == [5, 6, 0, 1]


def test_a_named_week_or_month_is_the_interval_however_sparse_the_rows():
    weeks, months = ["2020-W01", "2020-W03", "2020-W05"], ["2023-10", "2023-12", "2024-02"]
    assert expected(arrivals(), table(weeks, y=1), gaps="missing") == [70, 70, 70]
    assert expected(arrivals(), table(months, y=1), gaps="missing") == [310, 310, 290]


@pytest.mark.parametrize("times", [[50, 51, 52, 1, 2], [202052, 202053, 202101], [11, 12, 1]])
def test_week_numbers_that_pass_new_year_are_refused(times):
    with pytest.raises(ei.InputError, match="New Year"):
        ei.read_counts(table(times, y=1))


@pytest.mark.parametrize("text", ["2024/11/15", "15-11-2024", "15/11/24", "20241115", "45357"])
def test_a_misspelt_date_never_becomes_a_number(text):
    with pytest.raises(ei.ModelError, match="2020-11-15"):
        arrivals(parameters={"change": "2024-03-04"}).with_parameters({"change": text})


def test_covariates_go_by_their_dates_and_are_needed_only_where_cells_are_filled():
    model = arrivals(covariates=["tests"], observe={"y": "Binomial(tests, 1)"})
    cells = [None, None, 30, 40, 50]
    both = pd.DataFrame({"n": range(5), "date": pd.date_range("2024-03-01", periods=5)})
    both = both.assign(y=cells, tests=cells)
    counts = ei.read_counts(both[1:], time="date", covariates=both.rename(columns={"date": "day"}))
    assert ei.pfilter(model, counts).log_likelihood == pytest.approx(0, abs=1e-12)
