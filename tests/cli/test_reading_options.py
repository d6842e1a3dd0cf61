"""`epinfer check`, and the reading options on every command that reads counts."""

import json
from pathlib import Path

import pytest
from agency import FILES
from scipy import stats

RATE = FILES / "rate.toml"
ALBA = FILES / "wide.csv", "--where", "country=Alba", "--cumulative"


def test_check_writes_the_rows(run):
    status, output, _ = run("check", RATE, *ALBA, "--out", "rows.csv")
    assert status == 0
    assert "The first row covers 2023-03-11" in output
    assert Path("rows.csv").read_text().splitlines() == [
        "first_day,last_day,cases",
        *(f"2023-03-{day},2023-03-{day},{n}" for day, n in zip(range(11, 15), "3478", strict=True)),
    ]
    assert run("check", RATE, *ALBA, "--out", "rows.csv")[0] == 2


def test_check_lists_problems_and_writes_nothing(run):
    Path("cases.csv").write_text("date,cases\n2023-03-01,x\n2023-03-02,-3\n2023-03-03,4\n")
    status, _, errors = run("check", RATE, "cases.csv", "--out", "rows.csv")
    assert (status, Path("rows.csv").exists()) == (2, False)
    assert all(words in errors for words in ("2 problems", "--na", "--negative missing"))
    assert run("check", RATE, "cases.csv", "--na", "x", "--negative", "missing")[0] == 0


@pytest.mark.parametrize(
    ("words", "counts", "days"),
    [
        (ALBA, [3, 4, 7, 8], 1),
        (["wide.csv", "--column", "cases=Alba", "--cumulative-column", "cases"], [3, 4, 7, 8], 1),
        (
            ["zeros_absent.csv", "--gaps", "cases=zero", "--last", "2023-03-04", "--interval", 1],
            [1, 0, 1, 0],
            1,
        ),
        (["running_total.csv", "--no-cumulative", "--last", "2023-03-02"], [6, 9], 1),
        (["weeks_as_numbers.csv", "--weeks", "mmwr", "--last", "2021-01-16"], [12, 3], 7),
        (
            ["negative_correction.csv", "--negative", "missing", "--first", "2023-03-03"],
            [17, 14],
            1,
        ),
        (
            [
                "by_age.csv",
                "--sum",
                "--where",
                "age=0-17",
                "--where",
                "age=65+",
                "--last",
                "2023-03-02",
            ],
            [14, 17],
            1,
        ),
    ],
)
def test_the_likelihood_is_that_of_the_right_counts(run, words, counts, days):
    status, output, errors = run(
        "loglik", RATE, FILES / words[0], *words[1:], "--set", "rate=4", "--json"
    )
    assert status == 0
    assert "missing cell" in errors
    assert "The first row covers 202" in errors
    expected = stats.poisson.logpmf(counts, 4 * days).sum()
    assert json.loads(output)["log_likelihood"] == pytest.approx(expected)


@pytest.mark.parametrize("command", ["fit", "loglik", "train"])
def test_a_command_that_uses_the_values_asks(run, command):
    status, _, errors = run(command, RATE, FILES / "running_total.csv", "--out", "out")
    assert (status, "--cumulative" in errors) == (2, True)


def test_a_study_takes_the_options_and_asks_nothing_of_values(run):
    study = "--truth", "rate=3", "--replicates", 2, "--no-report", "--threads", 1, "--seed", 1
    words = "recover", RATE, FILES / "running_total.csv", "--last", "2023-03-30", *study
    status, _, errors = run(*words, "--out", "out")
    assert (status, "Read 30 rows" in errors) == (0, True)


def test_a_fit_of_differenced_totals_forecasts_new_counts(run):
    assert run("fit", RATE, *ALBA, "--seed", 1, "--out", "fit", "--no-report")[0] == 0
    assert run("forecast", "fit", "--horizon", 1, "--out", "next", "--no-report")[0] == 0
    assert "2023-03-15" in Path("next/forecast.csv").read_text()


def test_groups_say_what_was_read(run):
    words = "fit", RATE, FILES / "wide.csv", "--by", "country", "--cumulative", "--seed", 1
    status, _, errors = run(*words, "--out", "fits", "--no-report")
    assert (status, "Alba and Borea: Read 4 rows" in errors) == (0, True)
