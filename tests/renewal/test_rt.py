"""`rt` from end to end, against epidemics whose R and final counts are known."""

import json
import shlex
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.conftest import run  # noqa: F401

import epinfer as ei

GENERATION, DELAY = "Gamma(mean=5, sd=2.5)", "Gamma(mean=6, sd=3)"
QUIET = {"seed": 1, "progress": False}
BOUNDS = ["median", "lower_95", "upper_95", "lower_90", "upper_90", "lower_50", "upper_50"]
DATES = pd.date_range("2031-03-03", periods=56)
WEEK = np.array([1.4, 1.2, 1.1, 1, 1, 0.7, 0.6])[DATES.day_of_week]


def steady(growth, first=200, days=56):
    return first * np.exp(growth * np.arange(days))


def lotka(growth, mean=5, sd=2.5):
    """R for steady growth with a gamma generation time (Wallinga and Lipsitch, 2007)."""
    return (1 + growth * sd**2 / mean) ** (mean / sd) ** 2


def counts(means, **more):
    return pd.DataFrame({"date": DATES, "cases": np.random.default_rng(0).poisson(means), **more})


def holds(table, truth):
    return ((table["lower_95"] <= truth) & (truth <= table["upper_95"])).to_numpy()


def test_steady_growth_gives_lotkas_r_from_the_first_day_and_the_files_refit(run):  # noqa: F811
    counts(steady(0.06) * WEEK).to_csv("cases.csv", index=False)
    given = "--generation", GENERATION, "--delay", DELAY, "--set", "noise=HalfNormal(0.1)"
    status, printed, _ = run("rt", "cases.csv", *given, "--seed", 1, "--out", "out")
    assert (status, "2031-04-27" in printed) == (0, True)
    found = {x: pd.read_csv(f"out/{x}.csv") for x in ("rt", "growth", "infections", "forecast")}
    assert list(found["rt"]) == list(pd.read_csv("out/nowcast.csv")) == ["date", *BOUNDS]
    np.testing.assert_allclose(found["rt"]["median"], lotka(0.06), rtol=0.04)
    assert holds(found["growth"], 0.06).all()
    # Cases lag infections by the delay's moment generating function.
    infections = steady(0.06) * lotka(0.06, 6, 3)
    np.testing.assert_allclose(found["infections"]["median"][:-7], infections[:-7], rtol=0.04)
    assert found["forecast"]["date"][0] == "2031-04-28"
    ahead = steady(0.06, days=70)[56:] * WEEK[:14]
    np.testing.assert_allclose(found["forecast"]["median"], ahead, rtol=0.15)
    widths = found["rt"]["upper_95"] - found["rt"]["lower_95"]
    assert widths.iloc[-1] > 1.5 * widths[30]
    assert "The chance that it was above 1" in Path("out/report.html").read_text()

    text = Path("out/model.toml").read_text()
    assert 'noise = "HalfNormal(0.1)"' in text
    words = [f"out/{x}" if "." in x else x for x in shlex.split(text.splitlines()[1][1:])[1:]]
    assert run(*words, "--seed", 2, "--no-report", "--no-states")[0] == 0
    first, again = (ei.load(x).summary().set_index("parameter") for x in ("out", "refit"))
    assert (abs(first["mean"] - again["mean"]) < 0.25 * first["sd"]).all()


def test_weekly_counts_date_r_by_the_last_day_and_an_uncertain_generation_widens_it():
    weekly = np.rint(steady(0.04, days=70).reshape(-1, 7).sum(axis=1))
    table = pd.DataFrame({"week_start": pd.date_range("2031-03-03", periods=10, freq="7D")})
    fit = ei.rt(table.assign(n=weekly), "Gamma(mean=Uniform(2, 8), sd=2.5)", DELAY, **QUIET)
    middle = fit.outputs["rt"].iloc[4]
    assert middle["date"] == pd.Timestamp("2031-04-06")
    assert middle["median"] == pytest.approx(lotka(0.04), rel=0.02)
    assert middle["upper_90"] > lotka(0.04, 7.5) > lotka(0.04, 2.5) > middle["lower_90"]
    assert fit.outputs["forecast"]["date"].tolist()[::3] == [
        *pd.to_datetime(["2031-05-12", "2031-06-02"])
    ]


def test_closed_weekends_are_forecast_as_closed():
    means = steady(0) * np.array([3, 1, 1, 1, 1, 0, 0])[DATES.day_of_week]
    ahead = ei.rt(counts(means), GENERATION, DELAY, **QUIET).outputs["forecast"][:7]
    np.testing.assert_allclose(ahead["median"].astype(float), means[:7], rtol=0.1)
    assert (ahead["upper_90"] <= 1.4 * means[:7] + 1).all()


def test_counts_with_no_noise_pass_the_checks():
    table = pd.DataFrame({"day": range(56), "cases": np.rint(steady(0.06, 20))})
    fit = ei.rt(table, GENERATION, cumulative=False, **QUIET)
    assert [*fit.failures, *fit.cautions] == []


def test_late_reports_do_not_lower_r_and_the_nowcast_holds_the_final_counts():
    rng, shares = np.random.default_rng(0), np.array([10, 25, 20, 12, 8, 6, 5, 5, 4, 3, 2]) / 100
    final = rng.poisson(steady(0.04)[:42] * WEEK[:42])
    day, late = np.indices((42, 11)).reshape(2, -1)
    reports = DATES[day] + pd.to_timedelta(late, "D")
    reports += pd.to_timedelta(1 * (reports.day_of_week == 6), "D")  # None comes on a Sunday.
    table = pd.DataFrame({"date": DATES[day], "seen": reports})
    table["cases"] = rng.multinomial(final, shares).ravel()
    fit = ei.rt(table, GENERATION, DELAY, reported="seen", as_of=DATES[39], sum=True, **QUIET)
    assert fit.ok
    assert fit.outputs["latest"]["median"][0] == pytest.approx(lotka(0.04), rel=0.1)
    nowcast = fit.outputs["nowcast"]
    assert nowcast["lower_95"][:25].tolist() == nowcast["upper_95"][:25].tolist() == [*final[:25]]
    assert holds(nowcast[30:], final[30:40]).sum() >= 8
    np.testing.assert_allclose(nowcast["median"].astype(float), final[:40], rtol=0.15)
    assert "Nowcast for 11 Apr 2031" in ei.report.page(fit).html


def test_a_young_list_whose_reports_quicken_fails():
    """Only 21 more cases came in the next week."""
    file = Path(__file__).parents[1] / "linelist/awkward/reporting_speeds_up.csv"
    known = {"reported": "report_date", "as_of": "2031-03-28", "target_ess": 100}
    fit = ei.rt(file, GENERATION, DELAY, **known, target_r_hat=1.05, chains=2, **QUIET)
    assert "if reporting has quickened" in fit.failures[-1]


def test_places_are_fitted_apart_or_lend_each_other_their_turn(tmp_path):
    course = np.exp(0.08 * np.minimum(np.arange(56), 60 - np.arange(56)))
    sizes = {"<b>City": 300, "01": 0.6, "Empty": 0}
    table = pd.concat([counts(size * course, town=name) for name, size in sizes.items()])
    apart = ei.rt(table, GENERATION, DELAY, by="town", out=tmp_path, **QUIET)
    assert (list(apart), "no cases" in apart.errors["Empty"]) == (["<b>City", "01"], True)
    assert json.loads((tmp_path / "run.json").read_text())["ok"] is False
    saved = pd.read_csv(tmp_path / "rt.csv", dtype={"town": str})
    assert (list(saved)[:2], set(saved["town"])) == (["town", "date"], set(apart))
    assert (tmp_path / "01" / "model.toml").exists()
    with pytest.raises(ei.InputError, match="Name one group's folder"):
        ei.load(tmp_path)
    pooled = ei.rt(table, GENERATION, DELAY, pool="town", where={"town": [*apart]}, **QUIET)
    pages = (tmp_path / "report.html").read_text(), ei.report.page(pooled).html
    assert all("&lt;b&gt;City" in page and "<b>City" not in page for page in pages)
    assert "growing in none of the 2 places" in pages[1]
    alone, helped = (
        x.outputs["rt"].query("town == '01'").set_index("date").loc[DATES[30]]
        for x in (apart, pooled)
    )
    assert helped["lower_95"] < lotka(-0.08) < helped["upper_95"]
    assert abs(helped["median"] - lotka(-0.08)) < abs(alone["median"] - lotka(-0.08))


def test_italy_agrees_with_epinow2(shared):
    delays = "LogNormal(1.621, 0.418)", "LogNormal(mean=2, sd=1)"
    file = shared / "data/italy/cases.csv"
    fit = ei.rt(file, ei.Gamma(shape=1.4, rate=0.384), delays, last="2020-04-21", **QUIET)
    assert fit.ok
    assert fit.outputs["latest"]["median"][0] == pytest.approx(0.87, abs=0.08)


def test_the_benchmarks_baseline_is_epiestims(monkeypatch):
    """The figures are from `estimate_R` in EpiEstim 2.2-4, given the same weights."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    cases = pd.read_csv(files("epinfer") / "examples/daily_cases.csv")["cases"].to_numpy()
    expected = [[0.64167028, 0.69311116, 0.74723063], [1.17490775, 1.28809218, 1.40832291]]
    np.testing.assert_allclose(__import__("rt_epidemics").cori(cases).T[[20, 55]], expected, 1e-7)
