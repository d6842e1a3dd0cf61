"""A quantity that a list cannot give is in none of a fit's outputs."""

import json
from importlib.resources import files
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from report.made import Reading, read
from typer.testing import CliRunner

import epinfer as ei
from epinfer import linelist
from epinfer.cli.app import app
from epinfer.inference.nuts import sampler
from epinfer.linelist.model.suiting import suited
from epinfer.linelist.results import young
from epinfer.linelist.results.withholding import unidentified

LISTS = Path(__file__).parent / "awkward"
BUNDLED, AS_OF = str(files("epinfer") / "examples/linelist_simulated.csv"), "2020-02-11"
SHORT = {"chains": 2, "draws": 100, "warmup": 100, "seed": 1, "progress": False}


def run(*words):
    return CliRunner().invoke(app, ["linelist", *map(str, words)], catch_exceptions=False)


def saved(folder):
    """The names that are estimated, the record and the page."""
    names = set(pd.read_csv(folder / "summary.csv")["parameter"])
    page = Reading((folder / "report.html").read_text(encoding="utf-8"))
    assert "could not be drawn" not in page.text
    return names, json.loads((folder / "run.json").read_bytes()), page


def test_with_no_windows_only_the_serial_interval_is_given(tmp_path):
    done = run("fit", LISTS / "no_windows.csv", "--complete", "--seed", 1, "--out", tmp_path)
    names, record, page = saved(tmp_path)
    assert done.exit_code == 0
    assert not [name for name in names if "inc" in name or "delta" in name or "presym" in name]
    assert "incubation_" not in done.stdout + page.text
    assert "Time to fall ill" not in page.text
    for text in (done.stderr, str(record["cautions"]), page.text):
        assert "no estimate of the incubation period" in text
    table, fit = pd.read_csv(LISTS / "no_windows.csv", parse_dates=["onset"]), ei.load(tmp_path)
    days = (table["onset"] - table["source"].map(table.set_index("id")["onset"])).dt.days
    assert np.median(fit.posterior["serial_mean"]) == pytest.approx(days.mean(), abs=days.sem())
    changes = ei.prior_sensitivity(fit).summary()
    assert any("mu_inc" in change for change in changes["change"])
    assert set(changes["parameter"]) == {name for name in names if "[" not in name}
    assert ("log_R[" in str(names), "log_R[" in done.stdout + page.text) == (True, False)


@pytest.mark.parametrize(
    ("count", "first", "last", "told"),
    [
        (1, 35, 0, False),
        (1, 4, 4, False),
        (50, 14, 0, False),  # The usual two weeks before onset give only an upper bound.
        (50, None, 2, False),
        (5, 4, 4, True),
        (20, 9, 3, True),
    ],
)
def test_incubation_is_withheld_unless_windows_narrow_it(count, first, last, told):
    table = pd.DataFrame({"onset": 50 + np.arange(50), "source": "imported"})
    for bound, days in (("exposure_lower", first), ("exposure_upper", last)):
        table[bound] = table["onset"][:count] - (np.nan if days is None else days)
    cases = ei.read_linelist(table, complete=True)
    assert ("incubation_mean" in unidentified(ei.LineListModel(), cases)) != told
    assert not unidentified(ei.LineListModel(priors="short"), cases)


def test_a_prior_on_incubation_splits_the_serial_interval():
    model = ei.LineListModel(priors={"mu_inc": "Normal(0.8, 0.1)"})
    fit = ei.fit(model, ei.read_linelist(LISTS / "no_windows.csv", complete=True), **SHORT)
    assert np.median(fit.posterior["mu_inc"]) == pytest.approx(0.8, abs=0.3)
    assert any("come from your priors" in text for text in fit.cautions)


@pytest.mark.parametrize("more", [[], ["--unlinked", "imported"], ["--unlinked", "untraced"]])
def test_onsets_alone_give_no_r(more, tmp_path):
    file, out = LISTS / "no_links_growing.csv", tmp_path / "fit"
    with pytest.raises(ei.InputError, match="neither R nor the delays"):
        run("fit", file, "--as-of", "2031-03-28", *more, "--out", out)
    assert not out.exists()


def test_one_link_among_untraced_cases_gives_no_r_and_no_forecast():
    table = pd.read_csv(LISTS / "no_links_growing.csv", dtype=str).assign(source="unknown")
    table.loc[[0, 5], "source"] = "index", table["id"][0]
    model = ei.LineListModel(priors="short", report_delay="none")
    fit = ei.fit(model, ei.read_linelist(table, as_of="2031-03-28"), **SHORT)
    assert not {"log_R_init", "log_R", "k", "rt", "forecast"} & {
        *fit.posterior,
        *fit.outputs,
        *fit.tables,
    }
    assert "hardly narrow R" in read(fit).text
    with pytest.raises(ei.InputError, match="hardly narrow R"):
        linelist.forecast(fit)


def test_windows_with_no_links_give_the_incubation_period_alone():
    cases = ei.read_linelist(BUNDLED, complete=True, columns={"source": "none"})
    fit = ei.fit(ei.LineListModel(), cases, **SHORT)
    assert {name for name in fit.posterior if "inc" not in name} == set()
    assert "Reproduction number" not in read(fit).headings
    with pytest.raises(ei.InputError, match="No case is linked"):
        linelist.forecast(fit)


def test_a_young_list_whose_reporting_speeds_up_holds_its_next_week(tmp_path):
    cases = ei.read_linelist(LISTS / "reporting_speeds_up.csv", as_of="2031-03-28")
    fit = ei.fit(ei.LineListModel(), cases, **SHORT | {"draws": 300})
    total = linelist.forecast(fit, horizon=7, seed=1).totals.iloc[0]
    assert total["lower_95"] <= 21 <= total["upper_95"]
    delay = fit.outputs["reporting"].set_index("date")["median"]
    assert delay["2031-03-28"] < delay["2031-03-14"] / 2
    assert fit.diagnostics["R_date"] < "2031-03-20"
    far = linelist.forecast(fit, horizon=28, paths=1000, seed=1).totals.iloc[0]
    assert far["upper_95"] > 8 * far["median"]  # So the fit's own forecast stops sooner.
    assert fit.diagnostics["forecast"]["horizon"] < 28
    page = read(fit)
    assert all(text in page.text for text in ("Nowcast", "Onset to report", "Largest sources"))
    assert "could not be drawn" not in page.text


def test_a_list_too_young_fails_early_with_no_estimate(tmp_path, monkeypatch):
    monkeypatch.setattr(sampler, "PATIENCE", 0)
    monkeypatch.setattr(young, "FAILURE_SEEN", 0.5)
    file, out = LISTS / "reporting_speeds_up.csv", tmp_path / "fit"
    done = run("fit", file, "--as-of", "2031-03-28", "--chains", 2, "--seed", 1, "--out", out)
    names, record, page = saved(out)
    assert done.exit_code == 3
    assert "too young" in record["failures"][0]
    assert record["failures"][0] in done.stderr
    assert "too young" in page.text
    assert names == {"log_density"}
    assert "log_R" not in ei.load(out).posterior
    assert ei.load(out).posterior["log_density"].shape == (2, sampler.CHUNK)
    assert not (out / "rt.csv").exists()
    assert not {"Reproduction number", "Forecast", "Estimates"} & set(page.headings)
    assert "95% interval " not in page.text.partition("Epidemic curve")[0]
    with pytest.raises(ei.InputError, match="too young"):
        run("forecast", out, "--out", tmp_path / "next")


def test_with_no_report_dates_the_latest_days_have_no_r():
    cases = ei.read_linelist(BUNDLED, as_of=AS_OF)
    unsaid, none = (
        ei.fit(ei.LineListModel(report_delay=x), cases, **SHORT) for x in (None, "none")
    )
    given, whole = (fit.outputs["rt"].set_index("date")["median"] for fit in (unsaid, none))
    # A week for late reports, and the serial interval, which is close to five and a half days.
    serial = round(np.median(unsaid.posterior["serial_mean"]))
    last = pd.Timestamp(AS_OF) - pd.Timedelta(days=7 + serial)
    assert serial in (5, 6)
    assert given.last_valid_index() == last
    pd.testing.assert_series_equal(given.dropna(), whole[:last])
    assert whole.notna().all()
    medians = unsaid.summary().set_index("parameter")["median"].filter(like="log_R[")
    at_knots = given[unsaid.settings["knots"]].dropna()
    assert len(at_knots) < len(unsaid.settings["knots"])
    assert dict(np.exp(medians)) == pytest.approx(
        {f"log_R[{date:%Y-%m-%d}]": r for date, r in at_knots.items()}
    )
    later = slice(last + pd.Timedelta(days=1), None)
    assert unsaid.to_arviz()["posterior"]["log_R"].sel(knot=later).isnull().all()
    assert f"on {last.day} Jan 2020, the last onset" in read(unsaid).text
    assert not any("--report-delay" in text for text in none.warnings)
    assert linelist.restore(none)[0].report_delay == "none"


def test_no_reporting_delay_is_refused_if_the_list_shows_one():
    cases = ei.read_linelist(LISTS / "reporting_speeds_up.csv", as_of="2031-03-28")
    with pytest.raises(ei.InputError, match="reported on a later day"):
        ei.fit(ei.LineListModel(report_delay="none"), cases)


def test_equal_delays_converge_whatever_jax_is_set_to():
    cases = ei.read_linelist(LISTS / "equal_delays.csv", complete=True)
    before = jax.config.jax_numpy_rank_promotion
    jax.config.update("jax_numpy_rank_promotion", "raise")
    try:
        fit = ei.fit(ei.LineListModel(), cases, seed=1, progress=False)
    finally:
        jax.config.update("jax_numpy_rank_promotion", before)
    assert fit.ok
    assert np.median(fit.posterior["incubation_mean"]) == pytest.approx(5, abs=0.1)
    assert "incubation periods are all alike, at about 5 days" in fit.cautions[0]


def test_reports_on_the_day_of_onset_leave_no_delay_to_fit():
    cases = ei.read_linelist(LISTS / "same_day_reports.csv", as_of="2023-04-15")
    model, (caution,) = suited(ei.LineListModel(), cases)
    assert "mu_rep" not in model.parameters(cases)
    assert "reporting delays are all alike" in caution


def test_an_ordinary_list_is_fitted_as_asked():
    model = ei.LineListModel()
    assert suited(model, ei.read_linelist(BUNDLED, as_of=AS_OF)) == (model, [])
