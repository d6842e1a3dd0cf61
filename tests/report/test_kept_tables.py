"""What a page shows is computed with the fit, and kept in it."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from models import LINEAR, LINEAR_DATA, REPORTS_FILE, SIR, kalman, table
from report.made import count_fit, read, without_computing

import epinfer as ei
from epinfer.counts import states
from epinfer.engine.filter.bootstrap import Filters
from epinfer.series import prepare

EXAMPLES = files("epinfer") / "examples"
STEADY = LINEAR.with_parameters({"a": "Uniform(0.7999, 0.8001)"})
QUICK = {"draws": 200, "seed": 1, "progress": False}


@pytest.fixture(scope="module")
def bare():
    return ei.fit(STEADY, LINEAR_DATA, method="pmcmc", states=False, **QUICK)


def test_kept_states_are_kalmans_and_are_saved(bare, tmp_path):
    assert "states" not in bare.outputs
    fit = ei.check_fit(bare)
    assert (fit.verdict, fit.passed) == (bare.verdict, bare.passed)
    assert fit.seconds.keys() >= {"checks", "states"}
    assert ei.check_fit(fit) is fit
    fit.save(tmp_path, report=False)
    last = pd.read_csv(tmp_path / "states.csv").query("quantity == 'x'").iloc[-1]
    _, means, variances = kalman(LINEAR_DATA.y)
    exact = means[-1] + np.sqrt(variances[-1]) * np.array([-0.674, 0, 0.674])
    error = 3.5 * 1.36 * np.sqrt(variances[-1] / 400)
    assert list(last[["lower_50", "median", "upper_50"]]) == pytest.approx(exact, abs=error)
    assert ei.load(tmp_path).tables["prior"]["a"].std() == pytest.approx(2e-4 / 12**0.5, rel=0.03)


def test_a_page_runs_no_filter_and_draws_nothing_at_random(bare):
    fit = count_fit(SIR, REPORTS_FILE, {"beta": 2.1, "gamma": 0.88})
    with without_computing():
        assert {"Fitted path", "Hidden states"} <= set(read(fit).headings)
        assert "This fit holds none" in read(bare).text


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), MemoryError()])
def test_a_fault_in_the_states_spares_the_draws(bare, monkeypatch, fault):
    def fail(*_, **__):
        raise fault

    monkeypatch.setattr(states, "trace", fail)
    fit = ei.check_fit(bare)
    assert fit.draws.equals(bare.draws)
    assert fit.verdict == bare.verdict
    assert any("MemoryError" in text for text in fit.warnings) == isinstance(fault, MemoryError)


def test_costly_states_take_a_tenth_of_the_fit_down_to_a_floor(bare, monkeypatch):
    monkeypatch.setattr(states, "SLIGHT_WORK", 1)

    def paths(failures=(), **diagnostics):
        fit = ei.check_fit(replace(bare, failures=failures, diagnostics=diagnostics))
        return fit.diagnostics.get("states", {}).get("paths")

    assert paths(filters=18_000) == 100
    assert paths(filters=100) == 48
    assert paths(filters=100, failures=("Out of time.",)) is None
    assert paths(filters=18_000, interrupted=True) is None


def test_states_stay_bounded_at_a_jump_and_say_that_they_are_rough(monkeypatch):
    y = np.append(np.zeros(39), 12)
    fit = ei.fit(STEADY, table(range(1, 41), y=y), particles=32, states=False, **QUICK)
    run, particles = Filters.run, []

    def counted(self, thetas, count, *rest):
        particles.extend([count] * len(thetas))
        return run(self, thetas, count, *rest)

    monkeypatch.setattr(Filters, "run", counted)
    fit = ei.check_fit(fit)
    assert 0 < sum(particles) <= 60 * 400 * 32
    assert "These bands are rough" in read(fit).text
    assert states.ROUGH in fit.warnings


def test_a_page_leads_with_r_now_and_ends_with_noise():
    model = ei.Model.from_file(EXAMPLES / "walk.toml")
    centres = {"drift_sd": 0.15, "R_start": 1.8, "k": 30}
    fit = count_fit(model, EXAMPLES / "walk_counts.csv", centres, settings={"particles": 160})
    page, now = read(fit), fit.outputs["states"].query("quantity == 'R'").iloc[-1]
    assert float(page.text.split("The fit puts R for ")[1].split(" at ")[1].split()[0]) == (
        pytest.approx(now["median"], rel=0.05)
    )
    assert page.text.index("R_start") < page.text.index("drift_sd")
    assert page.headings[1:3] == ["R over time", "Fitted path"]
    assert "R" in [ax.get_title("left") for ax in ei.plot(fit, "states").axes]


def test_an_r_that_counts_the_recovered_does_not_lead():
    definition = prepare(SIR, REPORTS_FILE).description()["definition"]
    definition = definition | {"define": {"R_total": "N - S - I"}}
    page = read(count_fit(ei.Model(**definition), REPORTS_FILE, {"beta": 2.1, "gamma": 0.88}))
    assert "The fit puts R0 at" in page.text
    assert "R_total for" not in page.text
