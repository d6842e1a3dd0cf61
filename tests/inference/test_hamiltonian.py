"""NUTS on count models, against conjugate answers, Kalman's filter and quadrature."""

import subprocess
import sys

import numpy as np
import pytest
from models import REPORTS_FILE, SIR, table
from scipy import special, stats

import epinfer as ei
from epinfer.engine.gradient.posterior import Posterior
from epinfer.inference.hamiltonian import chain, counts, sampler
from epinfer.inference.hamiltonian.curvature import Surveyor
from epinfer.inference.hamiltonian.target import UnservedError
from epinfer.inference.hamiltonian.transport import Transported
from epinfer.series import prepare

RATE = ei.Model(parameters={"rate": "Gamma(shape=2, rate=0.5)"}, observe={"y": "Poisson(rate)"})
COUNTS = table(range(1, 6), y=[3, 7, 4, 6, 2])
ONE_ZERO = table([1, 2], y=[0, np.nan])
WALK = ei.Model(
    t0=0,
    dt=1,
    parameters={"step": "HalfNormal(1)", "noise": "HalfNormal(1)"},
    initial={"x": 0},
    update={"x": "Normal(x, step)"},
    observe={"y": "Normal(x, noise)"},
)
EFFECTS, ERRORS = np.array([[28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]], float)


def fit(model, data, seed=1, **options):
    return ei.fit(model, data, seed=seed, progress=False, **{"states": False} | options)


def walk(step, noise, rows=30):
    rng = np.random.default_rng(3)
    return table(
        range(1, rows + 1), y=rng.normal(0, step, rows).cumsum() + rng.normal(0, noise, rows)
    )


def schools(errors):
    parameters = {
        "mu": "Normal(0, 5)",
        "tau": "HalfCauchy(5)",
        "effect": {"prior": "Normal(mu, tau)", "by": "school"},
        "error": {"values": errors.tolist(), "by": "school"},
    }
    keys = {"dimensions": {"school": [*"abcdefgh"]}, "observe": {"y": "Normal(effect, error)"}}
    cells = {f"y[{name}]": [y, np.nan] for name, y in zip("abcdefgh", EFFECTS, strict=True)}
    return ei.Model(parameters=parameters, **keys), table([1, 2], **cells)


def assert_right(result, logs, cell, **grids):
    """Hold a fit to a grid of the log joint density, within its own Monte Carlo errors."""
    assert result.method == "nuts"
    assert result.diagnostics["ess"] >= 1000
    weights, error = np.exp(logs - logs.max()), result.diagnostics["log_evidence_se"]
    assert error < 0.06
    exact = special.logsumexp(logs) + np.log(cell)
    assert result.log_evidence == pytest.approx(exact, abs=4 * error + 0.002)
    for name, grid in grids.items():
        values = np.broadcast_to(grid, logs.shape)
        for limit in result.draws[name].quantile([0.05, 0.5, 0.95]).items():
            share, reached = limit[0], np.average(values < limit[1], weights=weights)
            assert reached == pytest.approx(
                share, abs=4 * np.sqrt(share * (1 - share) / 1000) + 0.01
            )


def test_a_conjugate_posterior_and_its_evidence():
    rates, y = np.arange(0.001, 15, 0.002), COUNTS.y.to_numpy()[:, None]
    logs = stats.gamma.logpdf(rates, 2, scale=2) + stats.poisson.logpmf(y, rates).sum(axis=0)
    assert_right(result := fit(RATE, COUNTS), logs, 0.002, rate=rates)
    assert result.verdict == "passed"
    assert {"lp", "diverging", "energy", "n_steps"} <= {*result.sample_stats}


@pytest.mark.parametrize(("step", "noise"), [(0, 0.7), (0.5, 0.7), (1, 0.02)])
def test_a_walk_of_any_size_beside_its_noise_is_kalmans(step, noise):
    data, sds = walk(step, noise), np.arange(0.002, 2.5, 0.004)
    steps, noises = sds[:, None], sds[None]
    mean, variance, logs = 0, 0, stats.halfnorm.logpdf(steps) + stats.halfnorm.logpdf(noises)
    for y in data.y:
        variance = variance + steps**2
        spread = variance + noises**2
        logs = logs - 0.5 * (np.log(2 * np.pi * spread) + (y - mean) ** 2 / spread)
        mean, variance = mean + variance / spread * (y - mean), variance * noises**2 / spread
    assert_right(result := fit(WALK, data), logs, 0.004**2, step=steps, noise=noises)
    assert result.diagnostics["gradients"] < 300_000
    last = ei.states(result, seed=1, progress=False).values["x"][:, -1]
    weights = np.exp(logs - logs.max())
    centre = np.average(mean, weights=weights)
    sd = np.sqrt(np.average(variance + (mean - centre) ** 2, weights=weights))
    assert (last.mean(), last.std()) == pytest.approx((centre, sd), abs=0.15 * sd)


@pytest.mark.parametrize("shrink", [1, 2, 1000, [1000, 1, 1, 100, 1, 1000, 0.5, 10]])
def test_a_hierarchy_mixes_whether_its_data_are_weak_or_strong(shrink):
    errors = ERRORS / shrink
    mus, taus = np.arange(-15, 25, 0.05)[:, None], np.arange(0.02, 80, 0.04)
    logs = stats.norm.logpdf(mus, 0, 5) + stats.halfcauchy.logpdf(taus, scale=5)
    for y, error in zip(EFFECTS, errors, strict=True):
        logs = logs - 0.5 * (np.log(2 * np.pi * (v := taus**2 + error**2)) + (y - mus) ** 2 / v)
    assert_right(result := fit(*schools(errors)), logs, 0.05 * 0.04, mu=mus, tau=taus)
    assert result.diagnostics["gradients"] < 150_000


def test_modes_that_chains_seldom_cross_between_get_their_weights():
    model = ei.Model(parameters={"a": "Normal(0.5, 2)"}, observe={"y": "Normal(a * a - 2.5, 1)"})
    grid = np.arange(-4, 4, 0.001)
    logs = stats.norm.logpdf(grid, 0.5, 2) + stats.norm.logpdf(grid**2 - 2.5)
    assert_right(result := fit(model, ONE_ZERO), logs, 0.001, a=grid)
    assert any("2 separate modes" in note for note in result.warnings)


@pytest.mark.parametrize(
    ("prior", "theirs"),
    [("Cauchy(1, 2)", stats.cauchy(1, 2)), ("Beta(0.5, 3)", stats.beta(0.5, 3))],
)
def test_with_no_data_the_prior_comes_back(prior, theirs):
    result = fit(simple(prior, "Normal(a, 1)"), table([1, 2], y=np.nan))
    assert stats.kstest(result.draws.a, theirs.cdf).statistic < 0.05
    assert result.log_evidence == pytest.approx(0, abs=4 * result.diagnostics["log_evidence_se"])


def test_a_chain_that_cannot_start_says_so(monkeypatch):
    monkeypatch.setattr(chain, "SECONDS_A_TURN", 0.01)
    density = Posterior(prepare(RATE, COUNTS)).evaluator()
    stranded = chain.Chain(density, np.array([1e6]), chain.Tuning(20, 0.8, 10), seed=1)
    with pytest.raises(UnservedError, match="no gradient"):
        chain.advance([stranded], 10, 1, lambda: True)
    stranded.close()


def test_the_school_outbreak_matches_quadrature(shared):
    model = ei.Model.from_file(shared / "models" / "school.toml")
    draws = fit(model, shared / "data" / "school" / "in_bed.csv", target_ess=4000).draws
    exact = {"beta": (1.7349, 0.0528), "gamma": (0.5420, 0.0454), "R0": (3.222, 0.276)}
    for name, (mean, sd) in exact.items():
        assert (draws[name].mean(), draws[name].std()) == pytest.approx((mean, sd), abs=0.07 * sd)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", [(WALK, walk(0.5, 0.7, 6)), schools(ERRORS / 3)])
def test_a_transport_inverts_and_has_the_right_jacobian_and_gradient(case, seed):
    rng = np.random.default_rng(seed)
    target = counts.smooth_target(Posterior(prepare(*case)), rng)
    points = rng.normal(0, 0.5, (5, target.size))
    transport = Surveyor(target).transport(points, points[:2])
    density, y = Transported(target.density(), transport), rng.normal(0, 0.5, target.size)
    steps, (position,) = 1e-5 * np.eye(target.size), density.positions(y[None])
    (back,), (log_jacobian,) = transport.inverse(position[None])
    jacobian = (density.positions(y + steps) - density.positions(y - steps)) / 2e-5
    np.testing.assert_allclose(back, y, atol=1e-8)
    assert log_jacobian == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-5)
    height, gradient = density(y)
    assert height == pytest.approx(target.density()(position)[0] + log_jacobian)
    slopes = [(density(y + step)[0] - density(y - step)[0]) / 2e-5 for step in steps]
    np.testing.assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-5)


def logistic_map():
    x, rng = [0.3], np.random.default_rng(0)
    for _ in range(45):
        x.append(3.8 * x[-1] * (1 - x[-1]))
    keys = {"t0": 0, "dt": 1, "initial": {"x": 0.3}, "update": {"x": "r * x * (1 - x)"}}
    model = ei.Model(parameters={"r": "Uniform(3.5, 4)"}, observe={"y": "Normal(x, 0.3)"}, **keys)
    return model, table(range(1, 46), y=x[1:] + rng.normal(0, 0.3, 45))


def simple(prior, observed, **keys):
    return ei.Model(parameters={"a": prior}, observe={"y": observed}, **keys)


@pytest.mark.parametrize(
    ("model", "data", "reason"),
    [
        (simple("Uniform(0, 6)", "Poisson(3 if t < a else 5)"), COUNTS, "a comparison"),
        (simple("Poisson(4)", "Poisson(a + 1)"), COUNTS, "a is a whole number"),
        (simple("Normal(0, 1)", "Normal(a, 1)", require=["a > 0"]), ONE_ZERO, "a wall"),
        (simple("Uniform(0, 40)", "Normal(sin(a), 0.2)"), ONE_ZERO, "many separate modes"),
        (*logistic_map(), "chaotic"),
    ],
)
def test_it_gives_way_to_particle_mcmc_and_says_why(model, data, reason):
    result = fit(model, data, draws=100, max_seconds=20)
    assert result.method == "pmcmc"
    assert any(reason in note and "by particle MCMC" in note for note in result.warnings)


def test_a_fit_that_cannot_give_way_fails(monkeypatch):
    monkeypatch.setattr("epinfer.inference.hamiltonian.fitting.MOST_FOR_PMCMC", 0)
    result = fit(simple("Normal(0, 1)", "Normal(a, 1)", require=["a > 0"]), ONE_ZERO, draws=100)
    assert (result.method, result.log_evidence) == ("nuts", None)
    assert any("diverged" in text for text in result.failures)


@pytest.mark.parametrize("option", [{"particles": 1}, {"population": 100}, {"start": {"rate": 4}}])
def test_particle_mcmcs_own_options_ask_for_it(option):
    result = fit(RATE, COUNTS, draws=20, **option)
    assert result.method == "pmcmc"
    assert not any("NUTS" in note for note in result.warnings)


@pytest.mark.parametrize(
    ("model", "data", "options", "words"),
    [
        (SIR, REPORTS_FILE, {}, "random whole numbers"),
        (RATE, COUNTS, {"particles": 10}, "no setting 'particles'"),
        (RATE, COUNTS, {"target_accept": 1}, "between 0 and 1"),
        (RATE, COUNTS, {"warmup": 0}, "at least 20"),
    ],
)
def test_refusals(model, data, options, words):
    with pytest.raises(ei.InputError, match=words):
        fit(model, data, method="nuts", **options)


def test_a_seed_gives_one_result_whatever_the_threads_and_pauses(monkeypatch):
    first = fit(WALK, data := walk(0.5, 0.7), threads=1, target_ess=200)
    monkeypatch.setattr(chain, "SECONDS_A_TURN", 0.001)
    again = fit(WALK, data, threads=3, target_ess=200)
    assert again.draws.equals(first.draws)
    assert again.log_evidence == first.log_evidence
    assert not fit(WALK, data, seed=2, target_ess=200).draws.equals(first.draws)


def test_ctrl_c_keeps_the_draws_so_far():
    def press(stage, done):
        if stage.startswith("Sampling"):
            raise KeyboardInterrupt

    result = ei.fit(RATE, COUNTS, seed=1, progress=press)
    assert result.diagnostics["interrupted"]
    assert result.shape == (4, sampler.PILOT - 1)
    assert "was interrupted" in result.failures[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"max_seconds": 1e-9}, "Warm-up ended"), ({"draws": 20}, "Ask for more --draws")],
)
def test_a_run_that_falls_short_fails(options, words):
    result = fit(WALK, walk(0.5, 0.7), **options)
    assert words in result.failures[0]
    assert result.log_evidence is None


def test_a_saved_fit_gives_the_same_paths_and_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("epinfer.engine.runner.kernel_for", None)
    result = fit(WALK, walk(0.5, 0.7), states=True)
    assert (result.verdict, "states" in result.outputs) == ("passed", True)
    result.save(tmp_path, report=False)
    for draw in (ei.states, lambda x, **more: ei.forecast(x, 2, **more)):
        ours, again = (
            draw(x, draws=50, seed=1, progress=False) for x in (result, ei.load(tmp_path))
        )
        assert ours.samples().equals(again.samples())


def test_a_fit_imports_neither_jax_nor_arviz_and_leaves_nutpie_whole():
    code = """
import sys, pandas, epinfer as ei
model = ei.Model(parameters={"rate": "Gamma(shape=2, rate=0.5)"}, observe={"y": "Poisson(rate)"})
ei.fit(model, pandas.DataFrame({"t": [1, 2], "y": [3, 4]}), progress=False)
assert not {"jax", "arviz", "arviz_stats"} & sys.modules.keys()
import nutpie
assert nutpie.__version__
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_studies_take_it_by_default():
    study = ei.sbc(WALK, like=walk(1, 1, 8), replicates=40, seed=1, threads=1, progress=False)
    assert (study.method, study.passed) == ("nuts", True)
