"""What `rt` reads from each kind of table, and the model file that it writes. Nothing is fitted."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import epinfer as ei
from epinfer.renewal.delays import read_delay
from epinfer.renewal.inputs import make_inputs
from epinfer.renewal.reading import read
from epinfer.renewal.text import ModelText

MONDAY = pd.Timestamp("2031-03-03")
CASES = [12, 30, 17, 25, 41, 19, 33, 28, 45, 22]
GENERATION = read_delay("Gamma(mean=5, sd=2)", "generation", "--generation")


def on(days):
    return MONDAY + pd.to_timedelta(np.asarray(days), "D")


def daily(cases=CASES, name="cases", **more):
    return pd.DataFrame({"date": on(range(len(cases))), name: cases, **more})


def series(table, **options):
    return read(table, **options)[""]().from_first_case()


def written(found):
    text = ModelText(found, GENERATION, []).body()
    return (model := ei.Model(**tomllib.loads(text))), make_inputs(model, found)


def triangle(cells):
    """A long table of each day's reports by delay."""
    day, late = (x.ravel() for x in np.indices(np.shape(cells)))
    return pd.DataFrame({"date": on(day), "report_date": on(day + late), "n": np.ravel(cells)})


def by_case(table):
    cases = table.loc[table.index.repeat(table["n"])].rename(columns={"date": "onset"})
    return cases.drop(columns="n").assign(age=40, id=range(len(cases))).reset_index(drop=True)


BY_SEX = pd.concat([daily(name="patients", sex=x) for x in "fm"]).rename(columns={"date": "onset"})


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (daily(name="flu"), {}),
        (daily(name="confirm", population=60_000, week=[1] * 7 + [2] * 3), {}),
        (daily(deaths=1)[::-1], {}),
        (daily(name="daily_cases", tests=range(10)), {}),
        (daily(name="a", b=range(10)), {"columns": {"cases": "a"}}),
        (daily()[["cases", "date"]], {}),
        (daily().set_index("date").T.rename(columns=lambda x: f"{x:%Y-%m-%d}"), {}),
        (daily([0, 0, 0, *CASES]).assign(date=on(range(-3, 10))), {}),
        (daily([*CASES, 9, 9]), {"as_of": "2031-03-12"}),
        (daily(np.cumsum([5, *CASES])).assign(date=on(range(-1, 10))), {"cumulative": True}),
        (daily().assign(date=lambda x: x.date + pd.Timedelta(hours=17)), {}),
        (pd.DataFrame({"id": range(sum(CASES)), "onset": on(np.repeat(range(10), CASES))}), {}),
        (pd.DataFrame({"sex": "f", "age": 30, "date": on(np.repeat(range(10), CASES))}), {}),
    ],
)
def test_the_counts_are_found(table, options):
    found = series(table, **options)
    assert found.cases[:, 0].tolist() == CASES
    assert list(found.times.labels) == list(on(range(10)))


@pytest.mark.parametrize(
    ("table", "options", "advice"),
    [
        (daily(name="a", b=range(10)), {}, "could be in 'a' or 'b'"),
        (daily(name="infections", total_tests=range(10)), {}, "'total_tests' or 'infections'"),
        (daily(name="in_hospital", deaths=range(10)), {}, "'deaths' or 'in_hospital'"),
        (daily()[["cases"]], {}, "no dates beside 'cases'"),
        (BY_SEX, {}, "could be in 'patients'"),
        (BY_SEX[1:], {}, "could be in 'patients'"),
        (pd.DataFrame({"onset": on([0, 0, 1]), "n_contacts": [4, 7, 1]}), {}, "row is one case"),
        (triangle(np.full((9, 3), 4)), {}, "reported=COLUMN"),
        (by_case(triangle(np.full((9, 3), 4))), {}, 'reported="none"'),
        (triangle(np.tile([9, 12, 13], (15, 1))), {"reported": "report_date"}, "released=COLUMN"),
        (triangle(np.tile([30, 9, 3], (15, 1))), {"released": "report_date"}, "reported=COLUMN"),
        (daily(report=on(range(-1, 9))), {"reported": "report"}, "index 0.*impossible"),
        (pd.DataFrame({"onset": on([-365, *range(9), *range(9)])}), {}, "365 days from the rest"),
        (pd.DataFrame({"a": on([0, 0, 1]), "b": on([2, 3, 3])}), {}, "time=COLUMN"),
        (pd.DataFrame({"date": on([0, 0, 1]), "kg": [60, 70, 80]}), {}, "each row is one case"),
        (daily().assign(date=on(range(0, 70, 7))), {}, 'dates="start"'),
        (daily([5, -2, 7, 9]), {}, "negative"),
        (daily().assign(date=pd.date_range("2031", periods=10, freq="ME")), {}, "too coarse"),
        (daily()[["date"]], {}, "no column of counts"),
        (daily([None] * 5), {}, "no column of counts"),
        (daily([0] * 9), {}, "no cases"),
        (daily([0, 0, 0, 3, 4]), {}, "at least 3"),
        (daily(place="a"), {"pool": "place"}, "under two places"),
        (daily(), {"by": "x", "pool": "x"}, "not both"),
    ],
)
def test_what_is_unclear_is_asked(table, options, advice):
    with pytest.raises(ei.InputError, match=advice):
        series(table, **options)


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.integers(3, 20))
def test_reports_releases_and_cases_give_one_triangle(seed, delays):
    cells = np.random.default_rng(seed).poisson(np.geomspace(12, 2, delays), (40, delays))
    cells[0, 0] += 1
    as_of, known = on([34])[0], np.add.outer(range(35), range(delays)) <= 34
    reports = series(triangle(cells), reported="report_date", as_of=as_of, cumulative=False)
    assert reports.cases[:, 0].tolist() == (cells[:35] * known).sum(axis=1).tolist()
    edges = reports.triangle.edges
    whole = np.add.reduceat(np.where(known, cells[:35], np.nan), edges[:-1], axis=1)
    np.testing.assert_array_equal(reports.triangle.cells[:, 0], whole)
    assert ((reports.triangle.pending > 0) == np.isnan(whole)).all()
    for other in (
        series(triangle(cells.cumsum(axis=1)), released="report_date", as_of=as_of),
        series(by_case(triangle(cells)), reported="report_date", as_of=as_of),
    ):
        np.testing.assert_array_equal(other.cases, reports.cases)
        np.testing.assert_array_equal(other.triangle.cells, reports.triangle.cells)


def test_releases_that_start_late_give_totals_and_corrections_are_netted():
    table = triangle(np.tile([50, 80, 100, *[95] * 30], (30, 1)))
    table = table[table["report_date"].between(*on([20, 29]))]
    found = series(table, released="report_date")
    assert found.cases[:, 0].tolist() == [95] * 27 + [100, 80, 50]
    rows = written(found)[1].table
    assert rows["cases"][:20].tolist() == [95] * 20
    assert rows.iloc[20, 2:].tolist() == [50, 30, 15]
    assert "Corrections took back" in found.notes[0]


def test_a_cell_whose_weekly_release_has_come_has_nothing_pending():
    table = triangle(np.tile(np.rint(200 * (1 - 0.8 ** np.arange(1, 31))), (60, 1)))
    table = table[table["report_date"].isin(on(range(3, 60, 7)))]
    found = series(table, released="report_date").triangle
    second_week = found.pending[-14:, found.labels.index("7 to 13")]
    np.testing.assert_allclose(second_week, [0] * 7 + [1] * 7, atol=0.02)


def test_an_unfinished_week_is_left_out_and_delays_count_weeks():
    weeks = np.repeat(range(0, 70, 7), 2)
    table = pd.DataFrame({"week_start": on(weeks), "cases": [30, 8] * 10})
    table["reported"] = on(weeks + [3, 12] * 10)
    found = series(table, reported="reported", as_of=on([64])[0])
    assert (found.interval, found.opens, found.triangle.labels) == (7, True, ["0", "1"])
    assert found.cases[:, 0].tolist() == [38] * 8 + [30]


def test_groups_of_a_list_all_run_to_its_last_day():
    cases = pd.DataFrame({"onset": on([0, 1, 1, 2, 0, 9]), "ward": [*"aaaabb"]})
    found = {name: make() for name, make in read(cases, by="ward").items()}
    assert found["a"].cases[:, 0].tolist() == [1, 2, 1] + [0] * 7
    assert "no report dates" in found["b"].cautions[0]


@pytest.mark.parametrize("row", [0, 20, 38, 41])
def test_a_backlog_is_asked_about_and_left_out(row):
    cases = np.random.default_rng(row).poisson(300, 42)
    cases[row] *= 3
    with pytest.raises(ei.InputError, match=f"on {on([row])[0]:%Y-%m-%d}.*outliers="):
        series(daily(cases))
    assert series(daily(cases), outliers="keep").cases[row, 0] == cases[row]
    rows = written(series(daily(cases), outliers="drop"))[1].table
    assert np.flatnonzero(rows["cases"].isna()).tolist() == [row]


@pytest.mark.parametrize("week", [[1] * 7, [3, 1, 1, 1, 1, 0, 0], [7] + [0] * 6])
@pytest.mark.parametrize(("first", "growth"), [(0.5, 0), (2, 0.25), (5000, -0.15)])
def test_growth_and_weekdays_are_no_backlog(week, first, growth):
    means = first * np.exp(growth * np.arange(36)) * np.resize(week, 36)
    cases = np.random.default_rng(0).negative_binomial(30, 30 / (30 + means))
    assert np.nansum(series(daily(cases), cumulative=False).cases) == cases.sum()


def test_labels_stay_text_in_the_model_file():
    labels = ["01", 'a"]\\ #', "x = 1\n[observe]", "=1+1", "Łódź, \x7f"]
    table = pd.concat([daily(**{"__import__('os')": x}) for x in [*labels, "Total"]])
    model, inputs = written(series(table, pool="__import__('os')"))
    assert model.to_dict()["dimensions"] == {"place": [" ".join(x.split()) for x in labels]}
    assert (inputs.table.iloc[:, 1:].to_numpy().T == CASES).all()


def test_the_written_command_repeats_what_gaps_mean():
    table = daily([10, 12, 9, 11, 14, None, None, 35, 13, -4, 12, 10, None, None, 31])
    model, inputs = written(series(table, gaps="accumulated", negative="missing"))
    assert "data.csv --gaps accumulated --negative missing --out" in inputs.command
    rows = ei.check(model, inputs.table, gaps="accumulated", negative="missing").rows.dropna()
    assert ((rows.last_day - rows.first_day).dt.days + 1).tolist() == [1] * 5 + [3, 1, 1, 1, 3]


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        (ei.Gamma(shape=2, rate=0.5), stats.gamma(2, scale=2)),
        ("LogNormal(Normal(1.6, 0.1), 0.4)", stats.lognorm(0.4, scale=np.exp(1.6))),
        ("Weibull(shape=2, scale=Uniform(5, 7), longest=21)", stats.weibull_min(2, scale=6)),
        ("Uniform(2, 8)", stats.uniform(2, 6)),
    ],
)
def test_a_delay_has_the_moments_of_its_central_values(text, truth):
    delay = read_delay(text, "d", "--delay")
    assert (delay.mean, delay.variance) == pytest.approx(truth.stats(), rel=0.02)


def test_a_prior_that_reaches_below_zero_is_cut_there():
    found = read_delay("Gamma(mean=Normal(5, 2), sd=Normal(2, 0.1))", "d", "--delay").parameters
    assert ["lower=0" in prior for prior in found.values()] == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "Normal(5, 1)",
        "Gamma(shape=1.4, rate=Normal(0.38, 0.25))",
        "Gamma(5, 2)",
        "Gamma(mean=x, sd=1)",
        "-1",
        "open('f')",
        'Gamma(")\n',
        "",
    ],
)
def test_a_wrong_delay_names_its_option(text):
    with pytest.raises(ei.InputError, match=r"^`delay` cannot be"):
        read_delay(text, "d", "--delay")
