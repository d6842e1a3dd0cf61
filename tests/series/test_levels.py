"""Counts and covariates by level: every layout gives the numbers that it was made from."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import epinfer as ei
from epinfer.series import prepare, restore
from epinfer.series.reading.group_values import group_models

AGES, AREAS = ["0-4", "5-9", "10+"], ["North", "South East"]
DATES = pd.date_range("2031-03-03", periods=6).strftime("%Y-%m-%d")
CASES = np.array([[12, 30, 7], [15, 22, 0], [9, 41, 11], [20, 35, 6], [14, 28, 9], [18, 33, 5]])
DEATHS = CASES // 3
LONG = pd.DataFrame(
    {"date": DATES.repeat(3), "age": AGES * 6, "cases": CASES.ravel(), "deaths": DEATHS.ravel()}
)
WIDE = pd.DataFrame(CASES, pd.Index(DATES, name="date"), AGES)
TOTALS = LONG.groupby("date", as_index=False)[["cases", "deaths"]].sum()


def model(observe, by="age", **keys):
    return ei.Model(
        time_unit="day",
        dt=1,
        dimensions={"age": AGES, "area": AREAS},
        parameters={"rate": {"prior": "Uniform(1, 50)", "by": by}},
        initial={"X": 0},
        flows={"arrival": {"to": "X", "total": "rate"}},
        observe=observe,
        **keys,
    )


BY_AGE = model({"cases": "Poisson(arrival)"})
BOTH = model({"cases": "Poisson(arrival)", "deaths": "Poisson(sum(arrival) / 3)"})
GRID = model({"cases": "Poisson(arrival)"}, ["age", "area"])
TESTED = model({"cases": "Poisson(arrival * tests)"}, covariates=["tests"])


def seen(model, table, **options):
    return prepare(model, ei.read_counts(table, **options)).values


def problems(model, table, **options):
    return ei.check(model, table, **options).problems


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        LONG.sample(frac=1, random_state=1)[["age", "cases", "date"]],
        LONG.iloc[:, [2, 3, 1, 0]],
        LONG.rename(columns={"age": "Age group"}).replace({"5-9": " 5 \u2013 9"}),
        pd.concat([LONG, TOTALS.assign(age="All ages")]),
        pd.concat([LONG, TOTALS]),
        WIDE.iloc[:, ::-1].assign(Total=CASES.sum(1)),
        *(WIDE.rename(columns=form.format) for form in ("cases[{}]", "Cases_{}", "{} cases")),
        WIDE.rename(columns="cases (age {})".format).assign(cases=CASES.sum(1), cases_rate=0.5),
        WIDE.set_axis(["cases_0_4", "cases.5.9", "cases_10plus"], axis=1),
        WIDE.T.rename_axis(index="age", columns=None),
        LONG.set_index(["age", "date"]).to_xarray(),
        LONG.set_index(["date", "age"]).to_xarray().cases,
    ],
)
def test_each_layout_gives_the_same_counts(table):
    assert (seen(BY_AGE, table) == CASES).all()


@settings(max_examples=12)
@given(st.randoms(), st.sampled_from([[], ["age"], ["area"], ["area", "age"]]))
def test_two_dimensions_may_each_be_long_or_wide(random, across):
    counts = np.random.default_rng(random.randrange(99)).integers(10, 99, (6, 3, 2))
    index = pd.MultiIndex.from_product([DATES, AGES, AREAS], names=["date", "age", "area"])
    table = pd.DataFrame({"cases": counts.ravel()}, index)
    table = (table.unstack(across) if across else table).sample(frac=1, random_state=1)
    assert (seen(GRID, table, cumulative=False) == counts.reshape(6, 6)).all()


def test_levels_that_are_numbers_are_not_taken_for_times():
    doses = ei.Model(
        dimensions={"dose": [0, 1, 2]},
        parameters={"mean": {"values": [1, 2, 3], "by": "dose"}},
        observe={"cases": "Poisson(mean)"},
    )
    table = pd.DataFrame(
        {"dose": [0, 1, 2] * 6, "day": np.arange(18) // 3 + 1, "cases": LONG.cases}
    )
    assert (seen(doses, table) == CASES).all()


def test_options_work_by_level():
    sexes = pd.concat([LONG.assign(sex="f"), LONG.assign(sex="m", cases=1)])
    assert (seen(BY_AGE, sexes, sum=True) == CASES + 1).all()
    assert (seen(BY_AGE, sexes, where={"sex": "f"}, first=DATES[2]) == CASES[2:]).all()
    assert (prepare(BY_AGE, ei.read_count_groups(sexes, "sex")["f"]).values == CASES).all()
    (question,) = problems(BY_AGE, sexes)
    assert "They differ in" in question
    renamed = LONG.rename(columns={"cases": "n", "age": "band"}).assign(other=LONG.age[::-1].values)
    assert (seen(BY_AGE, renamed, columns={"cases": "n", "age": "band"}) == CASES).all()
    kids = WIDE.rename(columns={"0-4": "kids"})
    assert (seen(BY_AGE, kids, columns={"cases[0-4]": "kids"}) == CASES).all()


def test_running_totals_are_asked_about_once():
    table = LONG.assign(cumulative=CASES.cumsum(0).ravel())
    (question,) = problems(BY_AGE, table, columns={"cases": "cumulative"})
    assert "running total" in question
    assert question.endswith("every level.")
    found = seen(BY_AGE, table, columns={"cases": "cumulative"}, cumulative="cases")
    assert (found == CASES[1:]).all()


def test_absent_rows_of_a_level_are_gaps():
    table, lost = LONG.drop([0, 5, 16]), np.isin(np.arange(18), [0, 5, 16]).reshape(6, 3)
    (question,) = problems(BY_AGE, table)
    assert "no row for cases[0-4]" in question
    assert (seen(BY_AGE, table, gaps={"cases": "zero"}) == np.where(lost, 0, CASES)).all()
    found = ei.check(BY_AGE, table, gaps="zero").warnings
    assert found == ("Levels of cases with no row are taken as zeros: 3.",)
    mixed = seen(BY_AGE, table, gaps={"cases": "missing", "cases[10+]": "zero"})
    np.testing.assert_equal(mixed, np.where(lost, [np.nan, np.nan, 0], CASES))


def test_a_small_level_shares_the_days_without_a_report():
    counts = np.random.default_rng(1).poisson([60, 80, 0.6], (42, 3))
    counts[6::7] = 0
    table = pd.DataFrame(counts, pd.date_range("2031-03-03", periods=42, name="date"), AGES)
    assert len(problems(BY_AGE, table)) == 1
    assert ((np.arange(42) % 7 == 6) == np.isnan(seen(BY_AGE, table, gaps="missing")).T).all()


def with_deaths(cells):
    return LONG.assign(deaths=np.ravel(cells))


ALL_DEATHS = DEATHS.sum(1)
REPEATED = with_deaths(ALL_DEATHS.repeat(3))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (LONG, {}),
        (REPEATED, {}),
        (REPEATED, {"sum": True}),
        (with_deaths(np.where([0, 1, 0], ALL_DEATHS[:, None], np.nan)), {}),
        (pd.concat([LONG, TOTALS.assign(age="Total")]), {}),
        (pd.concat([LONG, TOTALS.assign(age="Total"), TOTALS.assign(age="all")]), {"sum": True}),
        (pd.concat([LONG, TOTALS]), {}),
        (pd.concat([LONG.assign(deaths=None), TOTALS.assign(cases=None)]), {}),
        (pd.concat([LONG, TOTALS.assign(age="0-99")]), {"na": "0-99"}),
        (
            pd.concat([with_deaths(DEATHS - [1, 0, 0]), TOTALS.assign(age="unknown", deaths=1)]),
            {"na": "unknown"},
        ),
        (WIDE.assign(deaths=ALL_DEATHS), {}),
        (LONG.pivot(index="date", columns="age"), {}),
        (LONG.melt(["date", "age"]).pivot(index=["date", "variable"], columns="age").value, {}),
        (LONG.melt(["date", "age"]).pivot(index=["variable", "age"], columns="date").value, {}),
    ],
)
def test_a_column_of_all_ages_is_counted_once(table, options):
    assert (seen(BOTH, table, **options) == np.column_stack([CASES, ALL_DEATHS])).all()


def test_a_doubtful_column_of_all_ages_is_asked_about():
    slip = with_deaths(REPEATED.deaths + (np.arange(18) == 4))
    unlabelled = pd.concat([LONG, TOTALS.assign(deaths=100)])
    for table, label, expected in ((slip, "0-4", ALL_DEATHS), (unlabelled, "all", 100)):
        (question,) = problems(BOTH, table)
        assert f'"deaths[{label}]"' in question
        assert (seen(BOTH, table, columns={"deaths": f"deaths[{label}]"})[:, 3] == expected).all()
    assert (seen(BOTH, unlabelled, sum=True)[:, 3] == ALL_DEATHS + 100).all()
    oldest = model({"deaths": 'Poisson(arrival["10+"])'})
    assert "several values of 'deaths'" in problems(oldest, LONG)[0]
    assert (seen(oldest, LONG, where={"age": "10+"})[:, 0] == DEATHS[:, 2]).all()


def test_single_deaths_among_blanks_are_not_taken_for_one_repeated():
    table = with_deaths(np.tile([1, 1, np.nan, np.nan, 1, 1], 3))
    assert "several values of 'deaths'" in problems(BOTH, table, gaps="zero")[0]
    assert (seen(BOTH, table, gaps="zero", sum=True)[:, 3] == 2).all()
    assert (seen(BOTH, with_deaths(np.zeros(18)))[:, 3] == 0).all()


def test_a_sum_that_lacks_a_level_is_a_gap():
    deaths = model({"deaths": "Poisson(sum(arrival))"})
    assert "2 of the usual 3" in problems(deaths, LONG.drop(4))[0]
    assert np.isnan(seen(deaths, LONG.drop(4), gaps="missing")[:, 0]).tolist() == [0, 1, 0, 0, 0, 0]
    assert "no 'deaths' for age '10+'" in problems(deaths, LONG[LONG.age != "10+"])[0]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (LONG[LONG.age != "5-9"], "no 'cases' for age '5-9'"),
        (WIDE.drop(columns="5-9"), "no 'cases' for age '5-9'"),
        (LONG.replace({"5-9": "05-Sep"}), "line 3, column 'age': '05-Sep' looks like '5-9'"),
        (WIDE.rename(columns={"5-9": "9-May"}), "'9-May' looks like '5-9'"),
        (LONG.replace({"10+": "10-14"}), "line 4, column 'age': '10-14' is not a level"),
        (WIDE.assign(**{"20-29": 1}), "'20-29' is not a level"),
        (LONG.replace({41: -41}), "line 9, column 'cases': the count, -41, is negative"),
        (pd.concat([LONG, LONG[4:5]]), "line 20: this repeats the time of"),
        (LONG.assign(age=["0-4", None, None] * 6), "line 3, column 'age': the label of age is"),
        (TOTALS, "does not give 'cases' by age"),
    ],
)
def test_faults_name_their_level_and_line(table, words, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=table.index.name == "date")
    assert words in problems(BY_AGE, tmp_path / "t.csv")[0]


def test_bare_levels_do_not_serve_two_columns():
    twice = model({"cases": "Poisson(arrival)", "deaths": "Poisson(arrival)"})
    assert len(problems(twice, WIDE)) == 2


def test_a_check_is_brief():
    found = ei.check(BOTH, LONG.replace({41: None}), gaps={"cases": "missing"})
    assert found.read[1].startswith(
        f"cases, by age: from 0 to 35, with a sum of {CASES.sum() - 41}"
    )
    assert "By age: X." in found.read
    assert len(found.preamble) < 10


TESTS = LONG[["date", "age"]].assign(tests=np.arange(18.0) + 1)


@pytest.mark.parametrize("table", [TESTS[::-1], TESTS.pivot(index="date", columns="age")])
def test_a_covariate_takes_its_tables_dimension_and_is_restored(table):
    problem = prepare(TESTED, LONG, table)
    for each in (
        problem,
        prepare(TESTED, problem.counts),
        restore(problem.description(), problem.tables()),
    ):
        assert (each.tables()["covariates"]["tests[5-9]"] == [2, 5, 8, 11, 14, 17]).all()
        assert (each.values == CASES).all()


def test_covariates_have_the_levels_that_the_model_gives_them():
    repeated = prepare(TESTED, LONG, TESTS.assign(tests=np.arange(18) // 3))
    assert repeated.tables()["covariates"]["tests"].tolist() == [*range(6)]
    stated = TESTED.with_keys(covariates={"tests": {"by": "age"}})
    with pytest.raises(ei.InputError, match=r"no 'tests' for age '10\+'"):
        prepare(stated, LONG, TESTS[TESTS.age != "10+"])


def test_each_group_has_its_own_values_by_level():
    long = pd.DataFrame({"town": [*"aaabbb"], "age": AGES + AGES[::-1], "rate": range(1, 7)})
    wide = long.pivot(index="town", columns="age").rate.rename(columns="rate[{}]".format)
    for values in (long, wide):
        parameters = prepare(group_models(BY_AGE, ["b"], values)["b"], LONG).parameters
        assert parameters.complete({}, 1).tolist() == [[6, 5, 4]]


def test_a_simulation_reads_back():
    tested = model({"cases": "Poisson(sum(arrival) * tests)"}, covariates=["tests"])
    run = ei.simulate(tested, DATES, {"rate": 5}, covariates=TESTS, seed=1)
    found = prepare(tested, run, TESTS).values
    assert (found == run[[f"cases[{age}]" for age in AGES]].to_numpy()).all()
    assert found[-1].sum() > 100
