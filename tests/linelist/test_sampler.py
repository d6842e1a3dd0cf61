"""The sampler's budget, its warm-up and its checks of mixing."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from report.made import read

import epinfer as ei
from epinfer import linelist
from epinfer.inference.nuts import chain, sampler
from epinfer.inference.nuts.metric import Preconditioner
from epinfer.linelist.results import diagnostics
from epinfer.results import convergence

BUNDLED = str(files("epinfer") / "examples/linelist_simulated.csv")
INPUTS = ei.LineListModel(report_delay="none"), ei.read_linelist(BUNDLED, as_of="2020-02-11")


def test_a_budget_that_ends_in_warm_up_gives_the_cause_and_no_estimate():
    fit = ei.fit(*INPUTS, seed=1, max_seconds=1e-9, progress=False)
    assert "stopped the run in warm-up" in fit.failures[0]
    assert fit.summary()["parameter"].tolist() == ["log_density"]
    assert "--max-seconds" in read(fit).text
    with pytest.raises(ei.InputError, match=r"max_seconds[=`]"):
        linelist.forecast(fit)


def test_a_budget_that_ends_while_sampling_keeps_the_draws(monkeypatch):
    def seconds(self):
        return 1e6 if self.chains[0].count == sampler.CHUNK else 0

    monkeypatch.setattr(sampler.NUTSSampler, "seconds", property(seconds))
    fit = ei.fit(*INPUTS, seed=1, chains=1, progress=False)
    made = fit.posterior["mu_inc"].shape[1]
    assert made <= sampler.CHUNK
    assert f"stopped the run at {made} draws" in fit.failures[0]
    assert "--draws" not in " ".join(fit.failures)


@pytest.mark.parametrize("seconds", [0, -1, np.nan, "long"])
def test_a_budget_must_be_a_positive_number(seconds):
    with pytest.raises(ei.InputError, match="max_seconds"):
        ei.fit(*INPUTS, max_seconds=seconds)


def test_pauses_to_read_the_clock_change_no_draw(monkeypatch):
    short = {"seed": 3, "warmup": 40, "draws": 30, "draws_only": True}
    usual = linelist.fit(*INPUTS, **short)
    monkeypatch.setattr(chain, "SECONDS_A_CALL", 0)
    pd.testing.assert_frame_equal(linelist.fit(*INPUTS, **short).draws, usual.draws)


def test_a_long_warm_up_pools_all_its_draws(monkeypatch):
    pooled, estimate = [], sampler.estimate

    def counted(positions, *rest):
        pooled.append(positions.shape[1])
        return estimate(positions, *rest)

    monkeypatch.setattr(sampler, "estimate", counted)
    linelist.fit(*INPUTS, seed=1, chains=1, warmup=1000, draws=10, draws_only=True)
    assert pooled == [50, 150, 250, 300]


def test_the_metric_of_a_normal_is_found_from_few_draws():
    rng, start = np.random.default_rng(0), Preconditioner(np.eye(3), np.ones(1))
    covariance = np.array([[4, 1.8, 0, 0], [1.8, 1, 0, 0], [0, 0, 1e-4, 0], [0, 0, 0, 9]])
    positions = rng.multivariate_normal(np.zeros(4), covariance, (2, 100))
    found = sampler.estimate(positions, -positions @ np.linalg.inv(covariance), start)
    whitened = np.linalg.solve(covariance[:3, :3], found.dense @ found.dense.T)
    assert np.linalg.eigvals(whitened).real == pytest.approx(1, abs=0.3)
    assert found.diagonal == pytest.approx(3, rel=0.05)


def test_chains_that_mix_except_in_a_tail_fail():
    draws = np.sort(np.random.default_rng(0).normal(size=(4, 1000)))
    for row, rng in zip(draws, np.random.default_rng(1).spawn(4), strict=True):
        # Each half of a chain visits the lowest twentieth just once, and stays there.
        low, rest = rng.permutation(row[:50]), rng.permutation(row[50:])
        row[:] = np.concatenate([low[:25], rest[:475], low[25:], rest[475:]])
    found = diagnostics.mixing({"x": draws}, ["x"])
    assert found["ess"] < 400 < convergence(draws[..., None]).ess_bulk[0]
    found |= {"r_hat": 1.0, "divergences": 0}
    (failure,) = diagnostics.failures(found, {"lp": np.zeros((4, 1000))})
    assert "the ends of some interval" in failure
    assert not diagnostics.mixed(found)
