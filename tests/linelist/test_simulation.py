import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

from epinfer import InputError, LineListModel, read_linelist
from epinfer.cli.app import app
from epinfer.linelist import redraw_offspring, simulate_outbreak
from epinfer.linelist.density.problem import prepare
from epinfer.linelist.model.branching import People, Process

DELAYS = {"mu_inc": 1.6, "sigma_inc": 0.45, "mu_delta": 0.5, "sigma_delta": 2.5}
DELAYS |= {"skew_inc": 0, "skew_delta": 0}
TRUTH = DELAYS | {"log_R_init": 1.0, "phi_inv_sqrt": 0.5}
CONSTANT = LineListModel(rt="constant")


def test_nobody_transmits_before_being_infected():
    values = {name: np.array([x]) for name, x in TRUTH.items()}
    process, zeros = (
        Process(CONSTANT, values, np.zeros(1), np.random.default_rng(0)),
        np.zeros(5000),
    )
    new = process.infected_by(People(zeros.astype(int), zeros - 1, zeros, zeros))
    assert stats.kstest(new.infection, stats.truncnorm(-0.6, np.inf, 0.5, 2.5).cdf).pvalue > 0.01
    assert stats.kstest(np.log(new.onset - new.infection), stats.norm(1.6, 0.45).cdf).pvalue > 0.01


def test_subcritical_outbreaks_have_the_size_of_a_branching_process():
    values = TRUTH | {"log_R_init": np.log(0.5)}
    sizes = [len(simulate_outbreak(CONSTANT, values, days=150, seed=s).table) for s in range(500)]
    assert np.mean(sizes) == pytest.approx(2, abs=4 * np.sqrt(0.5625 / 0.125 / 500))
    assert np.mean(np.equal(sizes, 1)) == pytest.approx((4 / 4.5) ** 4, abs=0.087)


def test_a_runaway_outbreak_is_stopped_and_never_complete():
    outbreak = simulate_outbreak(CONSTANT, TRUTH, days=300, seed=1, max_cases=100)
    assert outbreak.stopped_by == "size"
    assert len(outbreak.cases().until(outbreak.as_of - pd.Timedelta(days=1))) < 100
    assert len(outbreak.cases()) == len(outbreak.table) >= 100
    with pytest.raises(InputError, match="not complete"):
        outbreak.cases(complete=True)


def test_wide_windows_are_placed_uniformly():
    exact, wide = (
        simulate_outbreak(CONSTANT, TRUTH, days=90, seed=1, window=w).table.dropna() for w in (1, 5)
    )
    offsets = (exact["exposure_lower"] - wide["exposure_lower"]).dt.days
    assert offsets.max() == 4
    assert stats.chisquare(np.bincount(offsets)).pvalue > 0.01


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from([0, 1, 4]), st.booleans())
def test_every_simulated_list_can_be_read_whole_and_prepared(seed, window, messy):
    values = {"q": 0.7, "mu_rep": 1.0} if messy else {}
    model = LineListModel(priors="short")
    outbreak = simulate_outbreak(model, values, days=60, seed=seed, window=window, max_cases=40)
    if len(outbreak.table):
        cases = outbreak.cases()
        assert len(cases) == len(outbreak.table)
        assert np.isfinite(prepare(outbreak.model, cases).start).all()


def test_redrawn_counts_are_negative_binomial_and_thinned_by_the_cut_off():
    table = pd.DataFrame({"onset": ["2020-03-01"] * 4000})
    cases = read_linelist(table, complete=True, unlinked="imported")
    counts = redraw_offspring(CONSTANT, cases, TRUTH, seed=1)[0].offspring
    assert counts.mean() == pytest.approx(np.e, abs=0.14)
    assert counts.var() == pytest.approx(np.e + np.e**2 / 4, rel=0.13)
    # With transmission at onset, half are ill one median incubation period later.
    values = TRUTH | {"mu_inc": np.log(20.5), "mu_delta": 0, "sigma_delta": 0.01}
    thinned = redraw_offspring(CONSTANT, cases.until("2020-03-21"), values, seed=1)[0].offspring
    assert thinned.mean() == pytest.approx(np.e / 2, abs=0.09)


def test_the_bundled_list_is_what_its_note_says(tmp_path, monkeypatch):
    examples = files("epinfer") / "examples"
    command = re.search(r"epinfer (linelist .*)", (examples / "linelist_simulated.md").read_text())
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, command[1].split()).exit_code == 0
    name = "linelist_simulated.csv"
    assert (tmp_path / name).read_text() == (examples / name).read_text()
