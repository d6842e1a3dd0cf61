"""`simulate`, `loglik` and `fit`, run as a user runs them."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from models import EXACT, REPORTS_FILE, SIR_FILE

import epinfer as ei
from epinfer.cli.simulate import parse_times

AT_TRUTH = "--set", "beta=2", "--set", "gamma=1"


def test_a_simulated_outbreak_can_be_fitted_as_it_stands(run):
    arguments = "--times", "2021-01-03:2021-05-16:7", *AT_TRUTH, "--seed", 4
    assert run("simulate", SIR_FILE, *arguments, "--out", "a.csv")[0] == 0
    status, out, _ = run("fit", SIR_FILE, "a.csv", "--set", "gamma=1", "--seed", 1, "--out", "fit")
    assert status == 0
    assert "beta" in out
    summary = pd.read_csv("fit/summary.csv", index_col="parameter")
    assert summary.lower_95["beta"] < 2 < summary.upper_95["beta"]
    assert list(pd.read_csv("fit/draws.csv"))[:-3] == ["chain", "draw", "beta", "R0", "R0_model"]
    record = json.loads(Path("fit/run.json").read_text())
    assert (record["method"], record["seed"], record["verdict"]) == ("pmcmc", 1, "passed")
    assert "the mean stay is longer than 1 / rate by 5% in I" in record["warnings"][0]
    assert {"compile", "inference", "states"} <= set(record["seconds"])
    assert "I" in set(pd.read_csv("fit/states.csv")["quantity"])
    assert ei.Model(**ei.load("fit").model["definition"]).fitted == ("beta",)


def test_the_report_can_be_skipped(run):
    quick = "--no-report", "--seed", 1, "--out"
    assert (
        run("fit", SIR_FILE, REPORTS_FILE, "--set", "gamma=1", "--no-states", *quick, "fit")[0] == 0
    )
    assert not Path("fit/states.csv").exists()
    assert run("forecast", "fit", "--horizon", 1, "--draws", 20, *quick, "ahead")[0] == 0
    assert [path.parent.name for path in sorted(Path().glob("*/run.json"))] == ["ahead", "fit"]
    assert not list(Path().glob("*/report.html"))


def test_loglik_prints_json_and_writes_each_time(run):
    status, out, _ = run(
        "loglik", SIR_FILE, REPORTS_FILE, *AT_TRUTH, "--json", "--seed", 1, "--out", "t.csv"
    )
    result, rows = json.loads(out), pd.read_csv("t.csv")
    assert status == 0
    assert result["log_likelihood"] == pytest.approx(EXACT.log_likelihood, abs=5 * result["se"])
    assert rows.log_likelihood.sum() == pytest.approx(result["log_likelihood"])
    assert {"week", "ess", "S", "S_sd"} <= set(rows)


def test_a_likelihood_of_zero_is_strict_json(run):
    _, out, err = run("loglik", SIR_FILE, REPORTS_FILE, *AT_TRUTH, "--set", "N=10", "--json")
    assert json.loads(out, parse_constant=pytest.fail)["log_likelihood"] == -float("inf")
    assert "week 1" in err


def test_a_failed_diagnostic_writes_the_results_and_exits_3(run):
    status, _, err = run("fit", SIR_FILE, REPORTS_FILE, "--draws", 50, "--out", "short")
    assert status == 3
    assert "Ask for more --draws" in err
    assert len(pd.read_csv("short/draws.csv")) == 200
    assert run("fit", SIR_FILE, REPORTS_FILE, "--out", "short")[0] == 2
    assert len(pd.read_csv("short/draws.csv")) == 200


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("loglik", SIR_FILE, REPORTS_FILE), "needs a value for beta, gamma"),
        (("loglik", SIR_FILE, REPORTS_FILE, "--set", "beta"), "NAME=VALUE"),
        (("loglik", "absent.toml", REPORTS_FILE), "absent.toml"),
        (("loglik", SIR_FILE, "absent.csv"), "absent.csv"),
        (("loglik", REPORTS_FILE, SIR_FILE), "not valid TOML"),
        (("loglik", SIR_FILE, REPORTS_FILE, *AT_TRUTH, "--gaps", "report=missing"), "'reports'"),
        (("fit", SIR_FILE, REPORTS_FILE, *AT_TRUTH, "--out", "x"), "nothing to fit"),
        (("simulate", SIR_FILE, "--times", "5:1", "--out", "x"), "--times"),
        (("simulate", SIR_FILE, "--times", "1:1e9", "--out", "x"), "limited"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run, words, message):
    status, _, err = run(*words)
    assert status == 2
    assert message in err
    assert not Path("x").exists()


def test_times_are_listed_without_rounding_error():
    assert parse_times("0.1:0.3:0.1") == [0.1, 0.2, 0.3]
    assert parse_times("7, 14,28") == [7, 14, 28]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_keeps_the_draws(tmp_path):
    # A job that a shell put in the background starts with SIGINT ignored.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    program = [sys.executable, "-c", f"{listen}; from epinfer.cli.app import main; main()"]
    words = ["fit", SIR_FILE, REPORTS_FILE, "--target-ess", "1e6", "--max-seconds", "60"]
    words += ["--out", tmp_path / "fit"]
    with subprocess.Popen([*program, *words], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "left" in line)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert process.returncode == 3
    assert pd.read_csv(tmp_path / "fit/draws.csv").beta.mean() == pytest.approx(
        EXACT.means[0], abs=0.1
    )


def test_help_loads_no_numerical_library():
    code = (
        "import sys, epinfer.cli.app; print({'numpy', 'pandas', 'numba', 'jax'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_states_and_forecasts_are_written_and_never_over_their_fit(run):
    run("fit", SIR_FILE, REPORTS_FILE, "--seed", 1, "--out", "fit")
    assert run("forecast", "fit", "--horizon", 2, "--set", "beta=0.7*beta", "--out", "on")[0] == 0
    forecast = pd.read_csv("on/forecast.csv")
    assert list(forecast)[:5] == ["week", "quantity", "median", "lower_95", "upper_95"]
    assert set(forecast.week) == {21, 22}
    assert len(pd.read_csv("on/paths.csv")) == 4000
    assert run("states", "fit", "--draws", 50, "--out", "hidden")[0] == 0
    assert {"S", "infection", "reports"} <= set(pd.read_csv("hidden/states.csv").quantity)
    assert run("forecast", "fit", "--horizon", 2, "--out", "fit", "--overwrite")[0] == 2
    assert ei.load("fit").ok


def test_the_starter_by_age_brings_its_tables_and_keeps_the_users(run):
    assert run("new", "ages")[0] == 0
    assert run("check", "ages.toml", "ages_counts.csv", "--out", "rows.csv")[0] == 0
    assert pd.read_csv("rows.csv")["deaths"].sum() == pd.read_csv("ages_counts.csv").deaths.sum()
    assert run("new", "ages", "--out", "own/model.toml")[0] == 0
    assert "rho[65+]" in ei.Model.from_file("own/model.toml").fitted
    Path("ages_people.csv").write_text("mine")
    assert run("new", "ages")[0] == 2
    assert Path("ages_people.csv").read_text() == "mine"


@pytest.mark.parametrize("kind", ["sir", "seir", "walk"])
def test_a_starter_runs_and_never_replaces_the_users_edits(run, kind):
    assert run("new", kind)[0] == 0
    (data,) = Path().glob("*.csv")
    runs = ei.simulate(ei.Model.from_file(f"{kind}.toml"), ei.read_counts(data), seed=1)
    assert set(pd.read_csv(data)) <= set(runs)
    Path(f"{kind}.toml").write_text("mine")
    assert run("new", kind)[0] == 2
    assert Path(f"{kind}.toml").read_text() == "mine"


def test_groups_are_fitted_in_one_command(run):
    reports = pd.read_csv(REPORTS_FILE)
    pd.concat({"a": reports, "b": reports}, names=["town"]).reset_index(0).to_csv(
        "long.csv", index=False
    )
    Path("towns.csv").write_text("town;rho\na;0,5\nb;0,45\n")
    words = "--by", "town", "--values", "towns.csv", "--seed", 1, "--out", "towns"
    assert run("fit", SIR_FILE, "long.csv", *words)[0] == 0
    means = pd.read_csv("towns/summary.csv").set_index(["group", "parameter"])["mean"]
    assert means["a", "beta"] == pytest.approx(EXACT.means[0], abs=0.03)
    assert means["b", "R0"] > means["a", "R0"] + 0.3


def test_a_run_that_fell_short_goes_on_from_its_checkpoint(run, monkeypatch):
    monkeypatch.setattr("epinfer.inference.pmcmc.checkpoint.SECONDS_BETWEEN", 0)
    words = "fit", SIR_FILE, REPORTS_FILE, "--out", "fit"
    assert run(*words, "--draws", 100)[0] == 3
    assert "went on from" in run(*words, "--draws", 100, "--overwrite")[2]
    status, _, err = run(*words, "--overwrite")
    assert (status, "went on from" in err) == (0, False)
    assert not Path("fit/checkpoint.npz").exists()


def test_the_line_list_starter_states_the_defaults(run):
    assert run("new", "linelist")[0] == 0
    assert ei.LineListModel(priors="linelist.toml") == ei.LineListModel()
    assert Path("linelist_simulated.csv").exists()


def test_count_fits_and_reports_do_not_load_jax():
    code = "import sys, epinfer as ei, epinfer.families.counts; ei.fit, ei.report.page, ei.plot"
    code += "; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
