"""`check`, and the tables that must never be questioned."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from agency import FILES, RATE, changed, daily, read

import epinfer as ei
from epinfer.inference.neural.designs import CountDesign, design_from_json
from epinfer.series import prepare, restore

EXAMPLES = files("epinfer") / "examples"
THREE = changed(observe=dict.fromkeys(["cases", "deaths", "tests"], "Poisson(expected)"))


def test_every_problem_is_listed_at_once(tmp_path):
    lines = [
        "date,cases,deaths",
        *(f"2023-03-{day:02},{day % 4},{day % 3}" for day in range(1, 13)),
    ]
    lines[2], lines[4] = "2023-02-30,1,1", "2023-03-04,<5,1"
    lines[6], lines[8], lines[9] = "2023-03-06,-2,1", "2023-03-08,1,2.5", "2023-03-09,n/k,-1"
    (tmp_path / "cases.csv").write_text("\n".join(lines))
    found = ei.check(THREE, tmp_path / "cases.csv")
    expected = [
        "line 3, column 'date': '2023-02-30' is not a date",
        "line 5, column 'cases': '<5' is not a finite number",
        "line 9, column 'deaths': the model takes a count, but 2.5",
        "no column 'tests'",
        "line 7, column 'cases': the count, -2, is negative",
        "line 10, column 'deaths': the count, -1, is negative",
    ]
    assert all(words in text for words, text in zip(expected, found.problems, strict=True))
    assert "'n/k' (line 10)" in found.problems[1]
    assert (found.ok, found.rows) == (False, None)


def test_the_rows_show_what_each_value_covers():
    found = ei.check(RATE, daily([5, 6, 0, 0, 21, None, 9]).drop([2, 3]), gaps="accumulated")
    assert found.rows.first_day.dt.day.tolist() == [6, 7, 8, 11, 11]
    assert found.rows.last_day.dt.day.tolist() == [6, 7, 10, 11, 12]
    assert "1 missing cell and 2 skipped intervals" in found.read[0]
    assert "The first row covers 2023-03-06, and the last 2023-03-11 to 2023-03-12" in repr(found)
    numbered = ei.check(RATE, pd.DataFrame({"day": [7, 14], "cases": [3, 4]}))
    assert numbered.rows.to_dict("list") == {"day": [7, 14], "cases": [3, 4]}


def test_each_group_is_checked():
    table = pd.concat([daily([4, -1, 3], town="Upton"), daily([4, 2, 3], town="Downham")])
    (problem,) = ei.check(RATE, table, by="town").problems
    assert problem.startswith("Upton: ")
    rows = ei.check(RATE, table, by="town", negative="missing").rows
    assert rows.town.tolist() == ["Upton"] * 3 + ["Downham"] * 3


@pytest.mark.parametrize(
    ("name", "data"), [("sir", "sir_reports"), ("seir", "seir_counts"), ("walk", "walk_counts")]
)
def test_the_starters_raise_no_question(name, data):
    found = ei.check(ei.Model.from_file(EXAMPLES / f"{name}.toml"), EXAMPLES / f"{data}.csv")
    assert (found.problems, found.warnings) == ((), ())


@pytest.mark.parametrize("frequency", ["D", "MS", pd.DateOffset(months=1)])
def test_a_simulation_means_what_it_says(tmp_path, frequency):
    model = changed(
        totals={"expected": "rate * (t + 9) * dt"},
        observe={"cases": "Binomial(round(expected), 1)"},
    )
    times = pd.date_range("2023-01-03", periods=8 if frequency != "D" else 60, freq=frequency)
    simulated = ei.simulate(model, times, {"rate": 10})
    simulated.to_csv(tmp_path / "run.csv", index=False)
    assert ei.check(model, tmp_path / "run.csv").rows.cases.tolist() == simulated.cases.tolist()
    assert not ei.check(model, simulated[["date", "cases"]]).ok


@pytest.mark.parametrize("name", ["zeros_blank", "running_total", "weekend_zeros", "week_start"])
def test_a_result_saved_before_there_were_questions_opens_as_it_was(name):
    table = pd.read_csv(FILES / f"{name}.csv", parse_dates=[0])
    saved = {
        "kind": "counts",
        "definition": RATE.to_dict(),
        "reading": {"interval": None, "dates": "end", "gaps": {}},
        "periods": {"data": None},
    }
    problem = restore(saved, {"data": table})
    np.testing.assert_array_equal(problem.values[:, 0], table.cases)
    assert problem.description() == saved
    assert problem.timeline.ends[0] == problem.timeline.labels[0] + 1


def test_a_saved_network_reads_new_tables_as_it_read_the_first():
    trained = CountDesign(read(daily([5, 9, 16, 24]), cumulative=True))
    reopened = design_from_json(trained.to_json())
    assert reopened.prepare(daily([1, 2, 4, 8])).values.ravel().tolist() == [1, 2, 4]


def test_a_checkpoint_answers_for_the_table_that_it_was_made_from(tmp_path, monkeypatch):
    monkeypatch.setattr("epinfer.inference.pmcmc.checkpoint.SECONDS_BETWEEN", 0)
    options = {"checkpoint": tmp_path / "state", "draws": 200, "seed": 1, "progress": False}
    first = ei.fit(RATE, ei.read_counts(FILES / "zeros_blank.csv", gaps="missing"), **options)
    resumed = ei.fit(RATE, FILES / "zeros_blank.csv", **options)
    assert resumed.draws.equals(first.draws)
    assert any("--gaps cases=zero" in text for text in resumed.warnings)
    with pytest.raises(ei.InputError, match="running total"):
        ei.fit(RATE, FILES / "running_total.csv", **options)


class Recording(ThreadPoolExecutor):
    sent = b""

    def submit(self, function, /, *arguments):
        self.sent += pickle.dumps(arguments)
        return super().submit(function, *arguments)


def test_only_what_the_model_uses_travels():
    model = changed(covariates=["u"], observe={"cases": "Poisson(u * expected)"})
    towns = [daily(["4", "2", "3"], town=town, u=1, nurse="SECRET") for town in ("a", "b")]
    table = pd.concat([*towns, daily(["987654"] * 3, town="c", u=1, nurse="x")])
    table = table.assign(wanted=(table.town != "c") * 1)
    options = {"where": {"wanted": 1}, "covariates": table}
    with Recording(1) as executor:
        groups = ei.read_count_groups(table, "town", **options)
        fits = ei.fit_groups(model, groups, executor=executor, draws=100, seed=1, progress=False)
    assert len(fits) == 2
    sent = executor.sent + pickle.dumps(prepare(model, groups["a"]))
    assert b"cases" in executor.sent
    assert [word for word in (b"SECRET", b"987654", b"nurse") if word in sent] == []


@pytest.mark.parametrize(
    ("name", "options", "total"),
    [
        (
            "flusight/final.csv",
            {"columns": {"cases": "value"}, "by": "location", "round": True},
            None,
        ),
        ("germany/admissions.csv", {"columns": {"cases": "admissions"}, "sum": True}, 65_908),
        ("italy/cases.csv", {"columns": {"cases": "confirm"}}, 240_581),
        ("consett/cases.csv", {"period": "week"}, 521),
    ],
)
def test_real_series_raise_no_question(shared, name, options, total):
    found = ei.check(RATE, shared / "data" / name, **options)
    assert found.problems == ()
    assert found.rows.cases.sum() == (total or pd.read_csv(shared / "data" / name).value.sum())
