"""Years in one column, with weeks, months or days in others."""

from datetime import date

import pandas as pd
import pytest

import epinfer as ei
from epinfer.series import prepare, restore

WEEKS = {"Year": [2020, 2020, 2021], "ISO week": [52, 53, 1]}
SUNDAYS = ["2020-12-27", "2021-01-03", "2021-01-10"]
MONTH_ENDS = ["2019-12-31", "2020-01-31", "2020-02-29"]


@pytest.mark.parametrize(
    ("columns", "options", "days"),
    [
        (WEEKS, {}, SUNDAYS),
        (
            {"week": ["W52", "week 53", "01"], "yr": WEEKS["Year"]},
            {"time": "yr", "weeks": "iso"},
            SUNDAYS,
        ),
        ({"year": [2019, 2020, 2020], "month": [12, 1, 2]}, {}, MONTH_ENDS),
        ({"year": [2019, 2020, 2020], "month": ["Dec", "Jan", "February"]}, {}, MONTH_ENDS),
        ({"year": [2019, 2020, 2020], "month": [12, 1, 2], "Day": [31, 31, 29]}, {}, MONTH_ENDS),
    ],
)
def test_the_columns_make_dates(columns, options, days):
    counts = ei.read_counts(pd.DataFrame(columns).assign(y=1), **options)
    assert counts.times.labels.astype("M8[D]").astype(str).tolist() == days


def test_numbers_that_can_be_times_on_their_own_stay_numbers():
    yearly = pd.DataFrame({"year": [2019, 2020], "month": 6, "y": 1})
    assert ei.read_counts(yearly).times.labels.tolist() == [2019, 2020]
    weekly = pd.DataFrame({"year": 2020, "week": [5, 6], "y": 1})
    assert ei.read_counts(weekly, time="week").times.labels.tolist() == [5, 6]


def test_covariates_may_be_dated_likewise_and_a_fit_keeps_both():
    model = ei.Model(time_unit="week", covariates=["u"], observe={"y": "Poisson(u)"})
    table = pd.DataFrame(WEEKS)
    problem = prepare(model, table.assign(y=1), table.assign(u=[4, 5, 6]))
    for each in problem, restore(problem.description(), problem.tables()):
        assert each.clock[each.grid.last_ticks, model.dynamics.clock.index("u")].tolist() == [
            4,
            5,
            6,
        ]


def test_covariates_that_lead_with_the_models_time_keep_to_it():
    model = ei.Model(time_unit="week", covariates=["u"], observe={"y": "Poisson(u)"})
    covariates = pd.DataFrame({"t": [0, 9], "year": 1999, "week": [1, 10], "u": 4})
    problem = prepare(model, pd.DataFrame(WEEKS).assign(y=1), covariates)
    assert problem.tables()["covariates"].t.tolist() == [0, 9]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"year": [2013, 2013], "week": [52, 53]}, "index 1, column 'week': '2013 week 53' is not"),
        ({"year": [2015, 2015, 2016], "week": [51, 52, 1]}, 'weeks="iso" or weeks="mmwr"'),
        ({"year": [2020, None, 2020], "week": [1, 2, 3]}, "index 1.*is not a date"),
        ({"week": [51, 52, 1], "year": [2019, 2019, 2020]}, "name that with `time`"),
    ],
)
def test_doubtful_weeks_are_refused(columns, words):
    with pytest.raises(ei.InputError, match=words):
        ei.read_counts(pd.DataFrame(columns).assign(y=1))


@pytest.mark.parametrize("spelling", ["{}/{:.2}", "{}-{:.2}", "{}/20{:.2}"])
@pytest.mark.parametrize(("opening", "length"), [(40, 8), (40, 33), (40, 70), (27, 70), (36, 52)])
def test_a_seasons_weeks_fall_in_their_own_years(spelling, opening, length):
    sundays = pd.date_range(date.fromisocalendar(2010, opening, 7), periods=length, freq="7D")
    years, weeks, _ = sundays.isocalendar().to_numpy().T
    seasons = [spelling.format(year, str(year - 1999)) for year in years - (weeks < opening)]
    table = pd.DataFrame({"Season": seasons, "Week": weeks, "y": 1})
    for rows in (table, table[::-1]):
        assert (ei.read_counts(rows, weeks="iso").times.labels == sundays).all()


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"Season": "2010/11", "Week": range(1, 53)}, "in which year of a season"),
        ({"Season": "2010/11", "Month": [11, 12]}, "'2010/11' is a season"),
        ({"years": ["2010-11", "2011-12"]}, "'2010-11' is a season"),
    ],
)
def test_a_season_is_never_a_month(columns, words):
    with pytest.raises(ei.InputError, match=words):
        ei.read_counts(pd.DataFrame(columns).assign(y=1), weeks="iso")


def test_months_that_look_like_seasons_can_be_declared():
    table = pd.DataFrame({"date": ["2010-11", "2011-12"], "y": 1})
    labels = ei.read_counts(table, period="month").times.labels
    assert labels.astype("M8[D]").astype(str).tolist() == ["2010-11-30", "2011-12-31"]
