"""Networks for a `Model`: accuracy, the design that they keep to, and the commands."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from models import EXACT, REPORTS_FILE, SIR, SIR_FILE, table
from scipy import stats

import epinfer as ei
from epinfer.inference.method import Context
from epinfer.inference.neural.verifying import verified
from epinfer.series import prepare

REPORTS = pd.read_csv(REPORTS_FILE)
"""Of beta and gamma, from a grid of likelihoods."""


def command(*arguments):
    program = [sys.executable, "-c", "from epinfer.cli.app import main; main()"]
    return subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("sir") / "network"
    done = command("train", SIR_FILE, REPORTS_FILE, "--simulations=8000", "--seed=1", "--out", out)
    assert done.returncode == 0, done.stderr
    return out


@pytest.fixture(scope="module")
def network(folder):
    return ei.load(folder)


def test_the_network_is_near_the_exact_posterior(network):
    fit = ei.fit(SIR, REPORTS, method="npe", network=network, verify=False, seed=1)
    draws = fit.draws[["beta", "gamma"]]
    assert fit.ok
    np.testing.assert_allclose(draws.mean(), EXACT.means, atol=0.07)
    np.testing.assert_allclose(draws.std(), EXACT.sds, rtol=0.25)
    np.testing.assert_allclose(fit.draws.R0, draws.beta / draws.gamma)


def test_a_network_far_from_the_exact_posterior_gives_the_corrected_draws():
    options = {"simulations": 100, "members": 1, "effort": 0.1, "seed": 1, "progress": False}
    fit = ei.fit(SIR, REPORTS, method="npe", draws=3000, **options)
    assert fit.ok
    assert (fit.method, len(fit.draws)) == ("npe-is", 3000)
    assert any("these are the corrected draws" in note for note in fit.warnings)
    np.testing.assert_allclose(fit.draws[["beta", "gamma"]].mean(), EXACT.means, atol=0.025)
    np.testing.assert_allclose(fit.draws[["beta", "gamma"]].std(), EXACT.sds, rtol=0.08)


@pytest.mark.parametrize(
    ("shift", "stretch", "method"),
    [(0, 1, "npe"), (0.25, 1, "npe-is"), (0, 1.2, "npe-is"), (0, 0.8, "npe-is")],
)
def test_a_verified_fit_is_right_to_a_fifth_of_an_sd(shift, stretch, method):
    model = ei.Model(parameters={"x": "Normal(0, 1)"}, observe={"y": "Normal(x, 1)"})
    normal = stats.norm(1 + shift / 2, stretch / 2)
    posterior = SimpleNamespace(
        sample=lambda n, rng: normal.rvs((n, 1), rng),
        draws=lambda n, rng: normal.rvs((1, n, 1), rng),
        log_density=lambda z: normal.logpdf(z[:, 0]),
    )
    rough = ei.Fit(posterior={"x": normal.rvs((1, 4000), 1)}, method="npe", seed=1)
    problem = prepare(model, table([1, 2, 3], y=4 / 3))
    fit = verified(rough, problem, posterior, Context(rough.seed, 1))
    assert fit.method == method
    assert (fit.draws.x.mean(), fit.draws.x.std()) == pytest.approx((1, 0.5), abs=0.04)


def test_a_network_that_the_filter_cannot_check_fails(folder, monkeypatch):
    monkeypatch.setattr("epinfer.inference.importance.fitting.BUDGET", 0)
    options = {"method": "npe", "network": folder, "seed": 1, "progress": False}
    assert "could not be checked" in ei.fit(SIR, REPORTS, **options).failures[0]
    assert ei.fit(SIR, REPORTS, verify=False, **options).ok


def test_weighting_makes_it_exact(folder, tmp_path):
    options = "--method=npe-is", "--network", folder, "--seed=1", "--out", tmp_path
    done = command("fit", SIR_FILE, REPORTS_FILE, *options)
    assert done.returncode == 0, done.stderr
    assert "Pareto k" in done.stderr
    fit = ei.load(tmp_path)
    assert (fit.method, fit.diagnostics["route"]) == ("npe-is", "weighted")
    np.testing.assert_allclose(fit.draws[["beta", "gamma"]].mean(), EXACT.means, atol=0.02)
    np.testing.assert_allclose(fit.draws[["beta", "gamma"]].std(), EXACT.sds, rtol=0.07)
    assert fit.log_evidence == pytest.approx(EXACT.log_evidence, abs=0.1)
    assert fit.summary().ess_bulk.between(2500, 5000).all()


def test_data_in_range_but_of_the_wrong_shape_fail(folder, tmp_path):
    REPORTS.assign(reports=[0, 20] * 10).to_csv(tmp_path / "odd.csv", index=False)
    options = "--method=npe", "--network", folder, "--out", tmp_path / "fit"
    done = command("fit", SIR_FILE, tmp_path / "odd.csv", *options)
    assert done.returncode == 3
    assert "seen nothing like these data" in done.stderr
    assert len(pd.read_csv(tmp_path / "fit/draws.csv")) == 10_000


def test_tables_and_arrays_one_or_many_give_the_same(network):
    values, other = REPORTS.reports.to_numpy(), REPORTS.assign(reports=REPORTS.reports // 2)
    theta = {"beta": 2, "gamma": 1}
    alone = [network.log_prob(theta, data)[0] for data in (REPORTS, other)]
    for several in ([REPORTS_FILE, other], np.stack([values, values // 2])):
        np.testing.assert_allclose(network.log_prob(theta, several), alone, rtol=1e-4)
    assert network.sample(values, 5, seed=1).equals(network.sample(REPORTS[::-1], 5, seed=1))
    assert network.fit([REPORTS, other], 10)[1].tables["data"].reports[3] == values[3] // 2


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (SIR, REPORTS[:15], "trained on 20 rows"),
        (SIR, REPORTS.assign(week=REPORTS.week * 2), "other times"),
        (SIR, REPORTS.assign(reports=REPORTS.reports.mask(REPORTS.week == 3)), "week 3 is empty"),
        (SIR.with_parameters({"rho": 0.6}), REPORTS, "rho = 0.5, and this one has 0.6"),
        (SIR.with_parameters({"beta": "Uniform(1, 5)"}), REPORTS, "beta = Uniform"),
    ],
)
@pytest.mark.parametrize("method", ["npe", "npe-is"])
def test_another_design_is_refused(network, model, data, message, method):
    with pytest.raises(ei.InputError, match=message):
        ei.fit(model, data, method=method, network=network)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"simulations": 1000}, "trained already"), ({"chains": 2}, "no setting 'chains'")],
)
def test_settings_that_would_be_ignored_are_refused(network, options, message):
    with pytest.raises(ei.InputError, match=message):
        ei.fit(SIR, REPORTS, method="npe", network=network, **options)


def test_a_saved_network_holds_none_of_the_data(folder):
    saved = json.loads((folder / "run.json").read_text())
    assert set(saved["design"]["tables"]["data"]["reports"]) == {0}


def test_using_a_network_needs_no_jax(folder):
    code = f"import sys, epinfer as ei; ei.load({str(folder)!r}).fit({REPORTS_FILE!r})"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'jax' not in sys.modules"], check=True)


@pytest.mark.parametrize(
    "times",
    [
        [f"2020-W{week}" for week in (50, 51, 52, 53)],
        ["2020-01", "2020-02", "2020-03", "2020-04"],
        ["2020-03-01", "2020-03-02", "2020-03-03", "2020-03-04"],
    ],
)
def test_dates_covariates_empty_cells_and_require_survive_saving(times, tmp_path):
    model = ei.Model(
        time_unit="day",
        covariates={"scale": "constant"},
        require=["x < 9"],
        parameters={"top": "Uniform(8, 12)", "rate": "Uniform(0, top)"},
        initial={"x": "rate"},
        observe={"y": "Poisson(scale * x)"},
    )
    data, scales = table(times, y=[0, np.nan, 3, 2]), table(times, scale=[1, 2, 1, 2])
    settings = {"simulations": 3000, "members": 1, "effort": 0.5, "seed": 1, "progress": False}
    trained = ei.train(model, data, covariates=scales, **settings)
    trained.save(tmp_path)
    fit = ei.fit(
        model, data, covariates=scales, method="npe", network=tmp_path, verify=False, seed=1
    )
    assert fit.draws.equals(trained.fit(data, seed=1).draws)
    assert any("simulations failed, at rate from 9" in text for text in fit.warnings)
    # A flat prior and 5 counts from an exposure of 4 give Gamma(6, rate 4).
    assert (fit.draws.rate.mean(), fit.draws.rate.std()) == pytest.approx((1.5, 0.61), abs=0.2)
    with pytest.raises(ei.InputError, match="covariates"):
        ei.fit(model, data, covariates=scales.assign(scale=1), method="npe", network=tmp_path)
