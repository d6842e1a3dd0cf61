"""Particle MCMC, against posteriors that are known by other means."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from families import CASES, label
from models import EXACT, LINEAR, LINEAR_DATA, REFERENCE, REPORTS_FILE, SIR, kalman, table
from scipy import stats

import epinfer as ei
from epinfer.inference.filter_target import FilterTarget
from epinfer.inference.particle_count import extrapolated_particles
from epinfer.series import prepare


def fit(model, data, **options):
    usual = {"method": "pmcmc", "seed": 1, "progress": False, "states": False}
    return ei.fit(model, data, **usual | options)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_sir_posterior_with_default_settings(seed):
    result = fit(SIR, REPORTS_FILE, seed=seed)
    draws, summary = result.draws[["beta", "gamma"]], result.summary()
    np.testing.assert_allclose(draws.mean(), EXACT.means, atol=0.03)
    np.testing.assert_allclose(draws.std(), EXACT.sds, rtol=0.1)
    assert draws.beta.corr(draws.gamma) == pytest.approx(EXACT.correlation, abs=0.04)
    assert result.log_evidence == pytest.approx(EXACT.log_evidence, abs=0.06)
    assert result.ok
    assert summary.r_hat.max() < 1.01
    assert summary.ess_bulk.min() >= 1000
    assert result.draws.R0.equals(draws.beta / draws.gamma)


@pytest.mark.parametrize("options", [{}, {"particles": 6}, {"proposal": {"a": 1.5, "q": 1.0}}])
def test_a_linear_gaussian_posterior_equals_the_grid_of_kalman_likelihoods(options):
    model = LINEAR.with_parameters({"a": "Uniform(-1, 1)", "q": "LogNormal(0, 0.7)"})
    result = fit(model, LINEAR_DATA, target_ess=3000, **options)
    a, q = np.meshgrid(np.linspace(-0.99, 0.99, 100), np.arange(0.02, 8, 0.04))
    log_likelihood = np.vectorize(lambda a, q: kalman(LINEAR_DATA.y, a, q)[0].sum())
    mass = np.exp(log_likelihood(a, q)) * stats.lognorm.pdf(q, 0.7)
    for name, grid in {"a": a, "q": q}.items():
        mean = np.average(grid, weights=mass)
        sd = np.sqrt(np.average((grid - mean) ** 2, weights=mass))
        assert result.draws[name].mean() == pytest.approx(mean, abs=4 * sd / np.sqrt(3000))
        assert result.draws[name].std() == pytest.approx(sd, rel=0.07)


@pytest.mark.parametrize(
    ("prior", "theirs"),
    [*CASES, (ei.Normal(1, 2, lower=0, upper=4), stats.truncnorm(-0.5, 1.5, 1, 2))],
    ids=label,
)
def test_with_every_observation_missing_the_prior_comes_back(prior, theirs):
    model = ei.Model(parameters={"x": prior}, observe={"y": "Normal(x, 1)"})
    result = fit(model, table([1, 2], y=np.nan), target_ess=4000)
    cuts = theirs.ppf([0.05, 0.25, 0.5, 0.75, 0.95])
    shares = (result.draws.x.to_numpy()[:, None] <= cuts).mean(axis=0)
    np.testing.assert_allclose(shares, theirs.cdf(cuts), atol=4 * 0.5 / np.sqrt(4000))
    assert result.log_evidence == pytest.approx(0, abs=0.03)


def test_a_prior_that_depends_on_another_comes_back_too():
    priors = {"top": "Uniform(1, 3)", "x": "Uniform(0, top)"}
    model = ei.Model(parameters=priors, observe={"y": "Normal(x, 1)"})
    draws = fit(model, table([1, 2], y=np.nan), target_ess=4000).draws
    assert draws.top.mean() == pytest.approx(2, abs=0.04)
    assert (draws.x / draws.top).mean() == pytest.approx(0.5, abs=0.02)


def test_separate_modes_get_their_right_shares():
    model = ei.Model(parameters={"x": "Normal(0.5, 2)"}, observe={"y": "Normal(x**2, 0.2)"})
    draws = fit(model, table([1, 2], y=4), target_ess=3000).draws
    assert (draws.x > 0).mean() == pytest.approx(1 / (1 + np.exp(-0.5)), abs=0.035)


def test_data_far_outside_the_prior_still_get_the_conjugate_answer():
    model = ei.Model(parameters={"x": "Normal(0, 1)"}, observe={"y": "Normal(x, 0.1)"})
    result = fit(model, table([1, 2], y=20))
    assert result.ok
    assert result.draws.x.mean() == pytest.approx(20 * 200 / 201, abs=0.01)


def test_proposals_that_cannot_give_the_data_are_rejected():
    model = ei.Model(parameters={"n": "Uniform(0, 12)"}, observe={"y": "Binomial(floor(n), 0.9)"})
    assert fit(model, table([1, 2], y=11)).draws.n.min() >= 11
    with pytest.raises(ei.InputError, match=r"any of .* starting points.*y = 13 \(they predict"):
        fit(model, table([1, 2], y=13))


def test_consett_converges_along_its_ridge(shared):
    model = ei.Model.from_file(REFERENCE / "consett.toml")
    result = fit(model, shared / "data/consett/cases.csv")
    assert result.ok
    assert result.draws.beta.quantile(0.975) > 3 * result.draws.beta.quantile(0.025)


def test_one_seed_gives_one_fit_at_any_thread_count():
    one, two = (fit(SIR, REPORTS_FILE, threads=n, target_ess=100) for n in (1, 2))
    assert one.draws.equals(two.draws)


def test_each_choice_can_be_overridden():
    start = {"beta": 3, "gamma": 1.6}
    result = fit(SIR, REPORTS_FILE, chains=3, draws=300, particles=100, population=150, start=start)
    assert result.posterior["beta"].shape == (3, 300)
    assert (result.settings["particles"], result.settings["population"]) == (100, 150)
    assert result.draws.beta.mean() == pytest.approx(EXACT.means[0], abs=0.06)
    assert "Ask for more --draws" in result.failures[0]


def test_a_spent_budget_is_a_failure_with_advice():
    result = fit(SIR, REPORTS_FILE, max_seconds=1e-3)
    assert "Warm-up ended" in result.failures[0]
    assert "Raise --max-seconds" in result.failures[-1]
    assert result.log_evidence is None


def test_a_fit_that_cannot_finish_in_its_budget_stops_at_once(monkeypatch):
    monkeypatch.setattr(FilterTarget, "seconds_per_particle", 1 / 64)
    result = fit(SIR, REPORTS_FILE, max_seconds=600)
    assert "a filter takes 1 s, and a fit would take over 2 hours" in result.failures[0]
    assert result.diagnostics["filters"] < 500


def test_the_particles_for_a_long_series_are_foreseen_from_few():
    model, rng = LINEAR.with_parameters({"a": "Uniform(-1, 1)"}), np.random.default_rng(1)
    target = FilterTarget(
        prepare(model, ei.simulate(LINEAR, range(1, 1001), seed=1)[["time", "y"]])
    )
    z = target.prior.unconstrain({"a": [0.8]})
    foreseen = extrapolated_particles(target, z[0], 64, rng)
    assert 1 < target.replicates(z, 40, foreseen, rng).std() < 2.5


def test_a_filter_that_no_particles_can_steady_is_named(monkeypatch):
    monkeypatch.setattr("epinfer.inference.particle_count.MOST_PARTICLES", 256)
    model = LINEAR.with_parameters({"a": "Uniform(-1, 1)", "r": 1e-4})
    assert "Even 256 particles" in fit(model, LINEAR_DATA).failures[0]


def test_the_effective_size_matches_the_scatter_over_seeds():
    grid = np.linspace(-1, 1, 401)[1::2]
    mass = np.exp([kalman(LINEAR_DATA.y, a)[0].sum() for a in grid])
    model, scores = LINEAR.with_parameters({"a": "Uniform(-1, 1)"}), []
    for seed in range(40):
        row = fit(model, LINEAR_DATA, seed=seed, particles=16, draws=500).summary().iloc[0]
        scores.append((row["mean"] - np.average(grid, weights=mass)) / row.sd * row.ess_bulk**0.5)
    assert np.mean(scores) == pytest.approx(0, abs=0.55)
    assert np.std(scores) == pytest.approx(1, abs=0.4)


def test_an_interruption_keeps_the_draws_so_far():
    stages = []

    def interrupt(stage, done):
        stages.append(stage)
        if "left" in stage:
            raise KeyboardInterrupt

    result = fit(SIR, REPORTS_FILE, progress=interrupt)
    assert "interrupted" in result.failures[0]
    assert result.draws.beta.mean() == pytest.approx(EXACT.means[0], abs=0.1)
    assert any("Warm-up" in stage for stage in stages)


def test_a_long_run_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr("epinfer.inference.pmcmc.chains.MOST_KEPT", 500)
    result = fit(SIR, REPORTS_FILE, target_ess=500, target_r_hat=1.002)
    assert result.settings["thinning"] > 1
    assert result.posterior["beta"].shape[1] <= 500
    assert result.draws.gamma.mean() == pytest.approx(EXACT.means[1], abs=0.03)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"particle": 10}, "Did you mean 'particles'"),
        ({"method": "pmcm"}, "Did you mean 'pmcmc'"),
        ({"chains": 0}, "at least 1"),
        ({"target_r_hat": 1}, "above 1"),
        ({"start": {"beta": 2}}, "gamma"),
        ({"start": {"beta": 9, "gamma": 1}}, "beta lies outside"),
    ],
)
def test_wrong_settings_are_refused(options, words):
    with pytest.raises(ei.InputError, match=words):
        fit(SIR, REPORTS_FILE, **options)


def test_the_thin_end_of_a_ridge_is_not_missed():
    """Chains that never reach a tail pass every diagnostic, so only a known answer shows it."""
    model = ei.Model(
        t0=0,
        parameters={"beta": "Uniform(1, 30)", "eta": "Uniform(0.02, 1)", "rho": "Uniform(0, 0.9)"},
        observe={"a": "Normal(log(beta * eta), 0.03)", "b": "Normal(log(eta * rho), 0.1)"},
    )
    data = table([1], a=np.log(2), b=np.log(0.04))
    eta = np.concatenate([fit(model, data, seed=seed).draws.eta for seed in range(4)])
    # Between the priors' limits, eta's density falls as 1 / eta².
    assert np.mean(eta > 0.6) / np.mean((eta > 0.2) & (eta < 0.6)) == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize(
    ("start", "observed", "wanted", "unwanted"),
    [
        ("Normal(0, 1)", "Poisson(exp(x + a))", "NegBinomial in place of Poisson", "dt"),
        ("Normal(0, 1)", "NegBinomial(exp(x + a), 5)", "more spread", "NegBinomial"),
        ("0", "NegBinomial(exp(x + a), 5)", "more cores", "particles"),
    ],
)
def test_advice_fits_the_model(monkeypatch, start, observed, wanted, unwanted):
    monkeypatch.setattr(FilterTarget, "seconds_per_particle", 1 / 64)
    model = ei.Model(
        parameters={"a": "Normal(0, 1)"}, initial={"x": start}, observe={"y": observed}
    )
    (advice,) = fit(model, table([1, 2], y=2), max_seconds=600).failures
    assert wanted in advice
    assert unwanted not in advice


def test_a_longer_step_is_advised_only_with_its_cost(monkeypatch):
    monkeypatch.setattr(FilterTarget, "seconds_per_particle", 1 / 64)
    assert "but lengthens each stay" in fit(SIR, REPORTS_FILE, max_seconds=600).failures[0]


def test_retuning_does_not_read_the_clock(monkeypatch):
    options, stages, began = {"particles": 3, "max_seconds": 1000}, [], time.monotonic()

    def until_retuned(stage, _):
        stages.append(stage.split()[0])
        if "Tuning" in stages and stages[-3:] == ["Sampling"] * 3:
            raise KeyboardInterrupt

    first = fit(SIR, REPORTS_FILE, progress=until_retuned, **options)
    assert "Tuning" in stages
    stages.clear()
    late = SimpleNamespace(monotonic=lambda: began + 400 * (stages.count("Sampling") > 1))
    monkeypatch.setattr("epinfer.inference.pmcmc.run.time", late)
    assert fit(SIR, REPORTS_FILE, progress=until_retuned, **options).draws.equals(first.draws)
