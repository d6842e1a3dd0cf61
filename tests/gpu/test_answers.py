"""The GPU's kernels against answers that are known by other means."""

import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
from families import goodness_of_fit
from gpu.cases import (
    FRAGILE,
    OPERANDS,
    OPERATIONS,
    SAMPLER_DESIGN,
    ZEROS,
)
from models import (
    ANSWERS,
    EXACT,
    LINEAR,
    LINEAR_DATA,
    REPORTS_FILE,
    SIR,
    TRUTH,
    kalman,
    reference,
    table,
)
from scipy import stats

import epinfer as ei
from epinfer.engine.backends.devices import filters_on, simulations_on
from epinfer.engine.backends.gpu import filters, simulator
from epinfer.series import prepare

MEANS = [0.01, 1, 7.99, 12, 19.99, 20, 50, 1e3, 1e7]


def draw(size=100_000, n=10, p=0.5, mean=1, shape=1):
    thetas = np.tile([n, p, mean, shape], (size, 1))
    cells = simulations_on("gpu", SAMPLER_DESIGN, None).cells(thetas, np.random.default_rng(3))
    return pd.DataFrame(cells[:, 0], columns=SAMPLER_DESIGN.columns)


@pytest.mark.parametrize("p", [1e-6, 0.1, 0.5, 0.5001, 0.97])
@pytest.mark.parametrize("mean", MEANS)
def test_binomial(gpu, mean, p):
    n = np.ceil(mean / min(p, 1 - p))
    assert goodness_of_fit(draw(n=n, p=p).binomial.to_numpy(), stats.binom(n, p)) > 1e-5


@pytest.mark.parametrize("size", MEANS)
def test_the_other_samplers_and_their_independence(gpu, size):
    draws = draw(mean=size, shape=size + 0.1)
    families = stats.poisson(size), stats.gamma(size + 0.1), stats.norm(), stats.uniform()
    for name, family in zip(draws.columns[1:], families, strict=True):
        assert goodness_of_fit(draws[name].to_numpy(), family) > 1e-5
    neighbours = np.corrcoef(np.hstack([draws[1:], draws[:-1]]).T)
    assert np.abs(neighbours - np.eye(10)).max() < 5 / np.sqrt(len(draws))


def test_certain_outcomes(gpu):
    assert not draw(1000, p=0, mean=0)[["binomial", "poisson"]].any(axis=None)
    assert (draw(1000, n=2**33, p=1).binomial == 2**33).all()


def test_every_operation_gives_what_it_does_on_the_cpu(gpu):
    problem = prepare(OPERATIONS, table([1, 2], y=0))
    states = [("state", name) for name in OPERATIONS.structure.initial]
    ours, theirs = (
        simulations_on(device, problem, 1).run(OPERANDS, states * 2, np.random.default_rng(0))
        for device in ("gpu", "cpu")
    )
    np.testing.assert_allclose(ours, theirs, 1e-13, 1e-15)


def test_an_ode_is_solved(gpu):
    leaving = {"from": "I", "per_capita": "r * t if t < 1.5 else 1"}
    keys = {"t0": 0, "parameters": {"r": "Uniform(0, 5)"}, "initial": {"I": 100}}
    model = ei.Model(process="ode", **keys, flows={"out": leaving}, observe={"y": "Poisson(out)"})
    last = ei.simulate(model, [1, 2], n=50, seed=1, device="gpu").query("time == 2")
    np.testing.assert_allclose(last["I"], 100 * np.exp(-1.125 * last["r"] - 0.5), 1e-5)


def test_simulated_outbreaks_are_like_the_cpus(gpu):
    ours, theirs = (
        ei.simulate(SIR, [1, 2, 3, 6], n=20_000, gaps="missing", seed=seed, device=device)
        for seed, device in enumerate(("gpu", "cpu"))
    )
    assert ours.dtypes.equals(theirs.dtypes)
    for name in ("reports", "S", "I", "infection"):
        assert stats.ks_2samp(ours[name][3::4], theirs[name][3::4]).pvalue > 1e-3


@pytest.mark.parametrize("threshold", [0, 0.5, 1])
def test_the_mean_likelihood_is_kalmans_at_any_resampling_threshold(gpu, threshold):
    options = {"particles": 20, "replicates": 40_000, "resample_below": threshold}
    result = ei.pfilter(LINEAR, LINEAR_DATA, seed=1, device="gpu", **options)
    assert result.se < 0.02
    assert result.log_likelihood == pytest.approx(kalman(LINEAR_DATA.y)[0].sum(), abs=4 * result.se)


def test_a_million_particles_give_kalmans_terms_and_states(gpu):
    result = ei.pfilter(LINEAR, LINEAR_DATA, particles=1_000_003, seed=1, device="gpu")
    terms, means, variances = kalman(LINEAR_DATA.y)
    np.testing.assert_allclose(result.by_time.log_likelihood, terms, atol=0.008)
    np.testing.assert_allclose(result.states.x, means, atol=0.006)
    np.testing.assert_allclose(result.states.x_sd, np.sqrt(variances), rtol=0.008)
    assert result.by_time.ess[2] == pytest.approx(1_000_003)


@pytest.mark.parametrize("name", ["sir", "sir_large", "consett"])
def test_published_log_likelihoods(gpu, request, name):
    replicates = 8 if gpu.threads == 1 else 1000
    options = {"particles": 4000, "replicates": replicates, "seed": 1, "device": "gpu"}
    result = ei.pfilter(*reference(request, name), **options)
    answer, error = ANSWERS[name].log_likelihood, ANSWERS[name].error
    assert result.log_likelihood == pytest.approx(answer, abs=4 * np.hypot(error, result.se))


def test_london_measles(card, request):
    options = {"particles": 10_000, "replicates": 32, "seed": 1, "device": "gpu"}
    result = ei.pfilter(*reference(request, "london_measles"), **options)
    assert result.log_likelihood == pytest.approx(ANSWERS["london_measles"].log_likelihood, abs=2.5)


def test_londons_first_year_has_the_cpus_likelihood(gpu, shared, request):
    model, data = reference(request, "london_measles")[0], shared / "data/london"
    year, covariates = pd.read_csv(data / "cases.csv")[:52], data / "covariates.csv"
    options = {"particles": 1100, "replicates": 8, "covariates": covariates, "seed": 1}
    ours, theirs = (ei.pfilter(model, year, device=d, **options) for d in ("gpu", "cpu"))
    assert abs(ours.log_likelihood - theirs.log_likelihood) < 4 * np.hypot(ours.se, theirs.se)


def test_estimates_are_as_noisy_as_the_cpus(gpu):
    options = {"particles": 100, "replicates": 1000, "seed": 1}
    ours, theirs = (
        ei.pfilter(SIR, REPORTS_FILE, TRUTH, device=d, **options) for d in ("gpu", "cpu")
    )
    assert stats.ks_2samp(ours.replicates, theirs.replicates).pvalue > 1e-3


def test_a_result_does_not_depend_on_its_batch(gpu, monkeypatch):
    def results():
        filtered = ei.pfilter(SIR, REPORTS_FILE, TRUTH, particles=50, replicates=7, **options)
        return filtered.replicates, filtered.table, ei.simulate(SIR, [1, 2], n=500, **options)

    options = {"seed": 1, "device": "gpu"}
    together = results()
    for module in (filters, simulator):
        monkeypatch.setattr(module, "batch_bytes", lambda _: 12_000)
    apart = results()
    assert together[0] == apart[0]
    assert len(set(apart[0])) == 7
    assert together[1].equals(apart[1])
    assert together[2].equals(apart[2])


def test_an_empty_batch_has_no_results(gpu):
    problem, rng = prepare(SIR, REPORTS_FILE), np.random.default_rng(0)
    none = np.zeros((0, len(problem.parameters.names)))
    assert filters_on("gpu", problem, 1).run(none, 10, np.zeros(0, np.uint64)).shape == (0,)
    assert simulations_on("gpu", problem, 1).cells(none, rng).shape == (0, 20, 1)


@pytest.mark.parametrize("threshold", [0, 1])
def test_breaking_require_gives_zero_weight_and_is_reported(gpu, threshold):
    options = {"particles": 200_000, "resample_below": threshold, "seed": 1, "device": "gpu"}
    result = ei.pfilter(FRAGILE, ZEROS[:2], **options)
    assert result.log_likelihood == pytest.approx(np.log(0.25), abs=0.015)
    assert result.states.x[1] == pytest.approx(np.sqrt(2 / np.pi), abs=0.01)
    assert result.by_time.lost[0] == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("particles", [100, 3000])
@pytest.mark.parametrize(
    "inputs",
    [
        (SIR, table([1, 2, 3], reports=[0, 11, 0]), TRUTH | {"N": 10}),
        (FRAGILE, ZEROS, {"least": 9}),
    ],
)
def test_a_likelihood_of_zero_is_explained_as_on_the_cpu(gpu, inputs, particles):
    ours, theirs = (ei.pfilter(*inputs, particles=particles, device=d) for d in ("gpu", "cpu"))
    assert ours.log_likelihood == -np.inf
    assert ours.warnings == theirs.warnings
    assert np.array_equal(ours.by_time.lost, theirs.by_time.lost, equal_nan=True)


@pytest.mark.parametrize(
    "run",
    [
        lambda **o: ei.pfilter(FRAGILE, ZEROS, {"breaks": 6}, particles=50, replicates=3, **o),
        lambda **o: ei.pfilter(FRAGILE, ZEROS, {"breaks": 2}, particles=5000, **o),
        lambda **o: ei.pfilter(SIR, REPORTS_FILE, TRUTH | {"rho": 1.5}, **o),
        lambda **o: ei.simulate(SIR, [1, 2], TRUTH | {"gamma": -1}, n=300, **o),
    ],
)
def test_a_models_error_has_the_cpus_message(gpu, run):
    messages = []
    for device in ("gpu", "cpu"):
        with pytest.raises(ei.ModelError) as caught:
            run(device=device, seed=1)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_two_models_kernels_cached_by_separate_runs_stay_apart():
    script = textwrap.dedent("""
        import sys, epinfer as ei
        from epinfer.engine.backends.gpu import host, machine
        machine.find_gpu = host.Host
        for step in sys.argv[1:]:
            model = ei.Model(t0=0, initial={"x": 0}, update={"x": f"x + {step}"})
            print(ei.simulate(model, [1], device="gpu").x[0])
    """)
    for steps in (["1.0"], ["2.0"], ["1.0", "2.0"]):
        printed = subprocess.check_output([sys.executable, "-c", script, *steps], text=True)
        assert printed.split() == steps


def assert_sirs_posterior(fit, size):
    assert fit.ok
    assert fit.settings["device"] == "gpu"
    for name, mean, sd in zip(("beta", "gamma"), EXACT.means, EXACT.sds, strict=True):
        assert fit.draws[name].mean() == pytest.approx(mean, abs=4 * sd / np.sqrt(size))
        assert fit.draws[name].std() == pytest.approx(sd, rel=4 / np.sqrt(size))
    assert fit.log_evidence == pytest.approx(EXACT.log_evidence, abs=0.15)


def test_pmcmc_gives_the_sir_posterior(gpu):
    # The defaults for a GPU would keep one core busy for minutes.
    options = {"chains": 4, "population": 200, "target_ess": 400} if gpu.threads == 1 else {}
    fit = ei.fit(SIR, REPORTS_FILE, seed=1, device="gpu", progress=False, **options)
    assert_sirs_posterior(fit, options.get("target_ess", 1000))


def test_npe_is_gives_the_sir_posterior(card):
    fit = ei.fit(SIR, REPORTS_FILE, method="npe-is", seed=1, device="gpu", progress=False)
    assert fit.diagnostics["route"] == "weighted"  # So the network learnt it too.
    assert_sirs_posterior(fit, 2500)
