"""Whole fits. Each shape of list costs a compile, so the tests share a few."""

import json
from dataclasses import replace
from functools import partial
from importlib.resources import files

import jax
import numpy as np
import pandas as pd
import pytest
from linelist.skewed import Skewed
from report.made import read
from scipy import stats
from typer.testing import CliRunner

import epinfer as ei
from epinfer import linelist
from epinfer.cli.app import app
from epinfer.linelist import fitting
from epinfer.linelist.data.cases import day_number
from epinfer.linelist.density.posterior import LineListDensity
from epinfer.linelist.density.problem import prepare

BUNDLED, AS_OF = str(files("epinfer") / "examples/linelist_simulated.csv"), "2020-02-11"
TRUTH = {"mu_inc": 1.6, "sigma_inc": 0.45, "mu_delta": 0.5, "sigma_delta": 2.5, "phi_inv_sqrt": 1}


@pytest.fixture(scope="module")
def live():
    return ei.fit(ei.LineListModel(), ei.read_linelist(BUNDLED, as_of=AS_OF), seed=1)


def run(*words):
    return CliRunner().invoke(app, ["linelist", *map(str, words)], catch_exceptions=False)


def test_epuyen_matches_the_published_summary(shared):
    folder = shared / "data/epuyen"
    cases = ei.read_linelist(folder / "linelist.csv", complete=True, sources="first")
    fit = ei.fit(ei.LineListModel(priors="andes", knots="2018-11-12:2019-02-04"), cases, seed=1)
    assert fit.ok
    assert fit.outputs["left_out"]["id"].tolist() == ["29_alt", "33_alt", "34_alt"]
    names = ["incubation_mean", "incubation_q95", "incubation_q99", "mu_delta", "sigma_delta"]
    ours = [fit.posterior[name] for name in (*names, "serial_mean", "serial_sd", "k")]
    ours += list(np.exp(np.moveaxis(fit.posterior["log_R"], 2, 0)))
    published = pd.read_csv(folder / "published_summary.csv").query("section != 'diagnostics'")
    for draws, (_, row) in zip(ours, published.iterrows(), strict=True):
        for column, share in (("median", 0.5), ("lower_95", 0.025), ("upper_95", 0.975)):
            error = np.sqrt(share * (1 - share) * (1 / 1671 + 1 / fit.diagnostics["ess"]))
            assert np.mean(draws < row[column]) == pytest.approx(share, abs=4 * error)


def test_a_live_fit_recovers_the_truth(live):
    assert live.ok
    for name, value in TRUTH.items():
        assert 0.005 < np.mean(live.posterior[name] < value) < 0.995
    assert live.posterior["mu_inc"].std() < 0.15
    assert any("Reporting is taken as immediate" in text for text in live.warnings)
    assert live.outputs["rt"].query(f"date > '{AS_OF}'")["prior_driven"].all()
    assert not jax.config.jax_enable_x64


def test_one_seed_gives_one_result_at_any_thread_count():
    inputs = ei.LineListModel(), ei.read_linelist(BUNDLED, as_of=AS_OF)
    short = {"seed": 3, "warmup": 40, "draws": 20, "draws_only": True}
    one, three = (linelist.fit(*inputs, threads=threads, **short) for threads in (1, 3))
    pd.testing.assert_frame_equal(one.draws, three.draws, check_exact=True)


def test_a_forecast_is_the_same_at_any_thread_count(live):
    one, three = (linelist.forecast(live, horizon=5, paths=2500, seed=1, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.paths, three.paths)


def test_a_candidate_is_weighted_by_k_plus_its_other_offspring(tmp_path):
    rows = [("=1+1", "2020-03-01", None), ("<script>", "2020-03-01", None)]
    rows += [(f"c{i}", "2020-03-22", "=1+1") for i in range(5)]
    table = pd.DataFrame(
        [*rows, ("x", "2020-03-22", "=1+1/<script>")], columns=["id", "onset", "source"]
    )
    priors = {"mu_inc": 3, "sigma_inc": 0.2, "mu_delta": 0, "sigma_delta": 0.5}
    model = ei.LineListModel(
        rt="constant", priors=priors | {"preset": "andes", "phi_inv_sqrt": 0.3**-0.5}
    )
    table.loc[2:, ["exposure_lower", "exposure_upper"]] = "2020-03-01"
    fit = ei.fit(model, ei.read_linelist(table, complete=True), seed=1)
    assert fit.outputs["sources"]["probability"].tolist() == pytest.approx(
        [0.946, 0.054], abs=0.008
    )
    # Two cases with six offspring between them, and six with none.
    log_r = np.linspace(-5, 6, 2001)
    weight = (
        stats.norm(np.log(1.5), 1).pdf(log_r) * np.exp(6 * log_r) / (0.3 + np.exp(log_r)) ** 8.4
    )
    mean = np.average(log_r, weights=weight)
    sd = np.sqrt(np.average((log_r - mean) ** 2, weights=weight))
    draws, error = fit.posterior["log_R_init"], 4 * sd / np.sqrt(fit.diagnostics["ess"])
    assert (draws.mean(), draws.std()) == pytest.approx((mean, sd), abs=error)
    fit.save(tmp_path / "fit")
    assert "x,'=1+1," in (tmp_path / "fit/sources.csv").read_text()


def test_the_gradient_through_chains_of_infection_matches_finite_differences():
    days = [0, 2, 1, 3, 3, 5, 4, 6, 7]
    table = pd.DataFrame(
        {"id": list("abcdefghi"), "source": [None, *"abc", "b/d", *"ef", "e/g", "h"]}
    )
    table["onset"] = pd.Timestamp("2020-03-01") + pd.to_timedelta(days, "D")
    problem = prepare(ei.LineListModel(delays_only=True), ei.read_linelist(table, complete=True))
    rng = np.random.default_rng(0)
    with jax.enable_x64(True):
        compiled = jax.jit(jax.value_and_grad(LineListDensity(problem.structure)))
        both = partial(compiled, data=problem.data)
        for _ in range(10):
            x = rng.normal(problem.start, 0.5)
            step = 1e-6 * rng.normal(size=len(x))
            slope = (both(x + step)[0] - both(x - step)[0]) / 2
            assert float(slope) == pytest.approx(float(both(x)[1] @ step), rel=1e-4)


@pytest.mark.parametrize("control", [None, "2020-02-10"])
def test_a_forecast_matches_the_formula_at_one_draw(live, control):
    cases = linelist.restore(live)[1]
    state = live.tables["states"].iloc[: len(cases)]
    at = {name: x[0, 0] for name, x in live.posterior.items()}
    knots = [day_number(knot) for knot in live.settings["knots"]]
    r, k = np.exp(np.interp(state["onset"], knots, at["log_R_init"] + at["walk"])), at["k"]
    onset, early = state[["onset", "incubation"]].to_numpy(float).T[..., None]
    timing = Skewed(at["mu_delta"], at["sigma_delta"], at["skew_delta"])
    delta = timing.ppf(1 - timing.sf(-early) * np.arange(0.5, 4000) / 4000)
    incubation = Skewed(at["mu_inc"], at["sigma_inc"], at["skew_inc"], of_log=True)
    unseen = incubation.sf(cases.cutoff - onset - delta)
    assert state["share_seen"].to_numpy() == pytest.approx(1 - unseen.mean(axis=1), abs=1e-3)
    allowed = onset + delta <= (day_number(control) if control else np.inf)
    shape = k + state["offspring"]
    scale = r / (k + r * state["share_seen"]) * (unseen * allowed).mean(axis=1)
    mean, variance = (shape * scale).sum(), (shape * scale * (1 + scale)).sum()

    one = replace(live, tables={**live.tables, "states": state})
    scenario = "control" if control else "known"
    made = linelist.forecast(one, scenario=scenario, control=control, horizon=90, seed=1)
    totals = made.paths.sum(axis=1)
    assert totals.mean() == pytest.approx(mean, abs=4 * np.sqrt(variance / len(totals)))
    assert totals.var() == pytest.approx(variance, rel=0.12)
    assert made.no_further_case == pytest.approx(np.prod((1 + scale) ** -shape), abs=0.01)


def test_all_generations_multiply_the_total_by_one_over_one_minus_r(live):
    log_r = np.full_like(live.posterior["log_R_init"], np.log(0.5))
    still = {name: 1e-9 * live.posterior[name] for name in ("walk", "sigma_rw")}
    waning = replace(live, posterior={**live.posterior, "log_R_init": log_r, **still})
    known, every = (
        linelist.forecast(waning, scenario=name, horizon=200, seed=1).paths.sum(axis=1)
        for name in ("known", "all")
    )
    assert every.mean() == pytest.approx(2 * known.mean(), abs=4 * every.std() / np.sqrt(2000))


def test_the_commands_fit_forecast_and_replay(live, tmp_path):
    file = tmp_path / "cases.csv"
    table = pd.read_csv(BUNDLED)
    table.assign(isolated="2020-01-01", name="private").to_csv(file, index=False)
    done = run("fit", file, "--as-of", AS_OF, "--seed", 1, "--out", tmp_path / "fit")
    assert done.exit_code == 0
    r, days = (np.median(live.posterior[name]) for name in ("R_recent", "incubation_mean"))
    assert f"R for onsets on {live.diagnostics['R_date']}: {r:.2f} (95%" in done.stdout
    assert f"Mean incubation period: {days:.1f} days" in done.stdout
    pd.testing.assert_frame_equal(ei.load(tmp_path / "fit").draws, live.draws)
    assert list(pd.read_csv(tmp_path / "fit/rt.csv"))[:4] == [
        "date",
        "median",
        "lower_95",
        "upper_95",
    ]
    assert b"private" not in (tmp_path / "fit/fit.nc").read_bytes()

    control = ("--scenario", "control", "--control", "isolated")
    assert run("forecast", tmp_path / "fit", *control, "--out", tmp_path / "next").exit_code == 0
    assert json.loads((tmp_path / "next/run.json").read_text())["no_further_case"] > 0.99

    dates = ("--dates", "2020-02-09:2020-02-10:1", "--horizon", 2)
    assert run("replay", file, *dates, "--seed", 1, "--out", tmp_path / "replay").exit_code == 0
    totals = pd.read_csv(tmp_path / "replay/totals.csv")
    assert totals["observed"][0] == len(table) - totals["cases"][0]
    assert np.isnan(totals["observed"][1])
    assert ei.load(tmp_path / "replay").totals["upper_95"].equals(totals["upper_95"])
    assert totals["lower_95"][0] <= totals["observed"][0] <= totals["upper_95"][0]


def test_a_forecast_reopens_without_the_cases(live, tmp_path):
    stops = dict.fromkeys(linelist.restore(live)[1].ids[:2], pd.Timestamp(AS_OF)) | {"x": pd.NA}
    made = linelist.forecast(live, scenario="control", control=stops, paths=50, seed=1)
    made.save(tmp_path, report=False)
    found = ei.load(tmp_path)
    assert (type(found), repr(found), found.fit) == (linelist.Forecast, repr(made), None)
    assert (found.verdict, found.settings) == ("caution", made.settings)
    pd.testing.assert_frame_equal(found.table, made.table)
    np.testing.assert_array_equal(found.paths, made.paths, strict=True)
    assert "on their own dates" in read(found).text


@pytest.mark.parametrize("day", [None, "2020-01-01", AS_OF])
def test_no_file_of_a_forecast_or_replay_names_a_case(day, tmp_path):
    table = pd.read_csv(BUNDLED, dtype=str)[1:]
    names = {name: f"Zelda {name}" for name in table["id"]}
    cases = ei.read_linelist(table.replace({"id": names, "source": names}), as_of=AS_OF)
    model, stops = ei.LineListModel(report_delay="none"), dict.fromkeys(cases.ids[1:], AS_OF)
    asked, short = {"scenario": "control", "control": stops}, {"seed": 1, "draws": 50}
    if day:
        made = linelist.replay(model, cases, [day], **asked, **short)
    else:
        made = linelist.forecast(linelist.fit(model, cases, **short), paths=50, **asked)
    made.save(tmp_path)
    assert not [file.name for file in tmp_path.iterdir() if b"Zelda" in file.read_bytes()]
    assert ei.load(tmp_path).settings["control"] == {"dates": len(stops)}


def test_a_replay_gives_the_findings_of_a_fit_on_that_date():
    model = ei.LineListModel(priors={"mu_inc": 2.3, "sigma_inc": 0.2}, report_delay="none")
    cases, short = ei.read_linelist(BUNDLED, as_of=AS_OF), {"seed": 1, "draws": 50}
    fit = ei.fit(model, cases, progress=False, **short)
    made = linelist.replay(model, cases, [AS_OF], horizon=2, **short)
    for result in (fit, made):
        assert "incubation: mean is lower" in result.failures[-1]


def test_no_states_leaves_out_the_short_forecast(live, tmp_path):
    short = "--draws", 50, "--seed", 1, "--no-report"
    run("fit", BUNDLED, "--as-of", AS_OF, *short, "--no-states", "--out", tmp_path)
    assert {"forecast", "spread"} <= live.tables.keys() - ei.load(tmp_path).tables.keys()


def test_arviz_is_given_each_cases_offspring(live):
    tree, table = live.to_arviz(), pd.read_csv(BUNDLED)
    counts = tree["observed_data"]["offspring"]
    assert sorted(counts.values) == sorted((table["source"] == x).sum() for x in table["id"])
    assert tree["posterior_predictive"]["offspring"].shape == (4, 500, len(table))
    assert "log_likelihood" not in tree


def test_a_replay_passes_over_a_date_with_no_answer_and_can_be_silent(capsys, tmp_path):
    cases = ei.read_linelist(pd.read_csv(BUNDLED)[1:], as_of=AS_OF)  # So the index is first.
    inputs = ei.LineListModel(report_delay="none"), cases
    made = linelist.replay(*inputs, ["2020-01-01", AS_OF], seed=1, draws=50, progress=False)
    assert capsys.readouterr().err == ""
    for name in ("median", "R_median"):
        assert made.totals[name].isna().tolist() == [True, False]
    assert any("no forecast as of 2020-01-01" in text for text in made.cautions)
    made.save(tmp_path, report=False)
    pd.testing.assert_frame_equal(ei.load(tmp_path).totals, made.totals)
    assert "No forecast" in read(ei.load(tmp_path)).text


def test_too_few_draws_fail_a_diagnostic(tmp_path):
    done = run("fit", BUNDLED, "--as-of", AS_OF, "--draws", 20, "--out", tmp_path / "fit")
    assert done.exit_code == 3
    assert "effective draws" in done.stderr


def test_default_chains_run_on_until_they_mix(monkeypatch):
    monkeypatch.setattr(fitting, "DRAWS", 50)
    fit = ei.fit(ei.LineListModel(), ei.read_linelist(BUNDLED, as_of=AS_OF), seed=1)
    assert fit.diagnostics["stride"] in (4, 8)
    assert fit.posterior["mu_inc"].shape == (4, 50)
    # Each kept time must belong with the parameters of its own draw.
    states = fit.tables["states"].groupby("draw")["share_seen"].mean()
    assert np.corrcoef(states, fit.posterior["serial_mean"].ravel()[states.index])[0, 1] < -0.9


def test_a_grid_is_used_only_if_it_agrees_with_the_integrals(live, monkeypatch):
    inputs = ei.LineListModel(), ei.read_linelist(BUNDLED, as_of=AS_OF)
    short = {"seed": 3, "chains": 2, "warmup": 100, "draws": 300, "draws_only": True}
    exact = linelist.fit(*inputs, **short)
    monkeypatch.setattr("epinfer.linelist.density.problem.LONG_LIST", 1)
    by_grid = linelist.fit(*inputs, **short)
    assert not by_grid.draws.equals(exact.draws)
    for name in ("mu_inc", "mu_delta", "log_R_init"):
        draws, known = by_grid.posterior[name], live.posterior[name]
        expected = pytest.approx((known.mean(), known.std()), abs=4 * known.std() / np.sqrt(400))
        assert (draws.mean(), draws.std()) == expected
    monkeypatch.setattr(fitting, "MOST_GRID_ERROR", 0)
    assert linelist.fit(*inputs, **short).draws.equals(exact.draws)
