"""Trained posteriors against exact ones, and the ways in which neural posteriors go wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import epinfer as ei

SQUARE = {"a": ei.Uniform(-1, 1), "b": "Uniform(-1, 1)"}


def quick(source, like=None, **options):
    options = {"simulations": 5000, "estimator": "mdn", "members": 1, "seed": 1} | options
    return ei.train(source, like, progress=False, **options)


def folded(p, rng):
    """The sign of a is lost, and the last column never varies."""
    seen = rng.normal([np.abs(p["a"]), p["b"]], 0.1).T
    return np.column_stack([seen, np.full(len(seen), 0.1)])


@pytest.fixture(scope="module", params=["mdn", "flow"])
def square(request):
    return quick(ei.Simulator(folded, SQUARE), estimator=request.param, simulations=20_000)


def test_two_modes_and_a_bound(square):
    draws = square.sample([0.5, 0.95, 0.1], 10_000, seed=1)
    b = stats.truncnorm(-19.5, 0.5, 0.95, 0.1)
    assert (draws.a > 0).mean() == pytest.approx(0.5, abs=0.08)
    assert (draws.a.abs().mean(), draws.b.mean()) == pytest.approx((0.5, b.mean()), abs=0.02)
    assert (draws.a.abs().std(), draws.b.std()) == pytest.approx((0.1, b.std()), rel=0.15)


def test_log_prob_is_a_density_in_the_parameters_own_units(square):
    centres = np.linspace(-1, 1, 401)[1::2]
    grid = np.stack(np.meshgrid(centres, centres), axis=2).reshape(-1, 2)
    x = [0.5, 0.2, 0.1]
    logs = square.log_prob(grid, x)
    assert np.exp(logs).sum() * 0.01**2 == pytest.approx(1, abs=0.005)
    assert logs.max() == pytest.approx(np.log(0.5 / (2 * np.pi * 0.01)), abs=0.3)
    assert square.log_prob({"b": 0, "a": [1.01, 0.5]}, x)[0] == -np.inf
    mode = square.mode(x)
    assert square.log_prob(mode, x)[0] > logs.max() - 0.01
    assert (abs(mode.a), mode.b) == pytest.approx((0.5, 0.2), abs=0.06)


@pytest.mark.parametrize("x", [[50, -50, 0.1], [1e300, 1e300, 0.1], [-0.8, 0, 0.1], [0.5, 0, 7]])
def test_strange_data_give_draws_inside_the_prior_and_a_failure(square, x):
    fit = square.fit(x, 2000, seed=1)
    assert (fit.draws[["a", "b"]].abs() < 1).all(axis=None)
    assert "seen nothing like these data" in fit.failures[0]
    with pytest.warns(ei.UnlikeSimulationsWarning):
        assert np.isfinite(square.log_prob([0, 0], x)).all()


def test_simulated_data_pass_and_are_covered(square):
    rng = np.random.default_rng(5)
    truth = {name: rng.uniform(-1, 1, 1000) for name in "ab"}
    fits = square.fit(folded(truth, rng), 400, seed=1)
    assert sum(not fit.ok for fit in fits) <= 10
    ranks = np.array(
        [np.mean(fit.posterior["b"] < b) for fit, b in zip(fits, truth["b"], strict=True)]
    )
    assert np.mean(np.abs(ranks - 0.5) < 0.45) == pytest.approx(0.9, abs=0.04)


def test_data_of_another_design_are_refused(square):
    for x, message in (
        ([0.5, 0.2], r"shape \(3,\)"),
        ([0.5, None, 0.1], r"cell \[1\] is empty"),
        ([0.5, np.inf, 0.1], "infinite"),
    ):
        with pytest.raises(ei.InputError, match=message):
            square.sample(x)


def test_a_linear_normal_posterior_from_sorted_stored_arrays_in_awkward_units():
    rng = np.random.default_rng(1)
    theta = np.sort(rng.normal(1000, 1, 5000))[:, None] * [1, 0] + rng.normal(0, 1, (5000, 1)) * [
        0,
        1,
    ]
    mixing = np.array([[1, 1], [1, 0.5], [0, 1]])
    x = 1e-6 * rng.normal(theta @ mixing.T, 0.5)
    priors = {"a": ei.Normal(1000, 1), "b": ei.Normal(0, 1)}
    network = quick((pd.DataFrame(theta[:, ::-1], columns=["b", "a"]), x), priors=priors)
    seen, covariance = (
        np.array([1001, 1000.5, 0.2]),
        np.linalg.inv(np.eye(2) + 4 * mixing.T @ mixing),
    )
    draws = network.sample(1e-6 * seen, 20_000, seed=1)
    np.testing.assert_allclose(
        draws.mean(), covariance @ ([1000, 0] + 4 * mixing.T @ seen), 0, 0.04
    )
    np.testing.assert_allclose(draws.cov(), covariance, atol=0.015)


def test_small_counts_are_told_apart_beside_huge_ones():
    simulator = ei.Simulator(lambda p, rng: rng.poisson(np.exp(p["r"])), {"r": ei.Uniform(0, 20)})
    fit = ei.fit(simulator, 3, simulations=40_000, members=1, draws=100_000, seed=1, progress=False)
    grid = np.linspace(0, 5, 5001)
    exact = stats.poisson.pmf(3, np.exp(grid))
    mean = np.average(grid, weights=exact)
    assert fit.ok
    assert (fit.draws.r > 4).mean() < 5e-4
    assert fit.draws.r.mean() == pytest.approx(mean, abs=0.08)
    assert fit.draws.r.std() == pytest.approx(np.cov(grid, aweights=exact) ** 0.5, rel=0.12)


def three_counts(p, rng):
    return rng.poisson(p["rate"][:, None], (len(p["rate"]), 3))


@pytest.mark.parametrize("options", [{"like": [0, np.nan, 3]}, {"missing": 0.5}])
def test_empty_is_not_zero(options):
    simulator = ei.Simulator(three_counts, {"rate": ei.Gamma(shape=2, rate=1)})
    network = quick(simulator, simulations=20_000, **options)
    cases = [([0, np.nan, 3], stats.gamma(5, scale=1 / 3))]
    if "missing" in options:
        cases.append(([0, 0, 3], stats.gamma(5, scale=1 / 4)))
    else:
        with pytest.raises(ei.InputError, match=r"cell \[1\] has a value"):
            network.sample([0, 0, 3])
    for x, exact in cases:
        draws = network.sample(x, seed=1).rate
        assert (draws.mean(), draws.std()) == pytest.approx((exact.mean(), exact.std()), rel=0.1)


def test_failed_runs_are_counted_placed_and_conditioned_on():
    def function(p, rng):
        return np.where(p["a"] > 0.8, np.nan, rng.normal(p["a"], 0.2))

    fit = quick(ei.Simulator(function, {"a": ei.Uniform(0, 1)})).fit(0.8, seed=1)
    failed = fit.diagnostics["failed_simulations"]
    assert failed == pytest.approx(1000, abs=4 * 28)
    assert f"{failed:,} of 5,000 simulations failed, at a from 0.80" in fit.warnings[0]
    exact = stats.truncnorm(-4, 0, 0.8, 0.2)
    assert (fit.draws.a.mean(), fit.draws.a.std()) == pytest.approx(
        (exact.mean(), exact.std()), abs=0.02
    )


def test_a_whole_number_parameter():
    simulator = ei.Simulator(lambda p, rng: rng.normal(p["n"], 1), {"n": ei.Binomial(5, 0.4)})
    network, values = quick(simulator), np.arange(6)
    exact = stats.binom.pmf(values, 5, 0.4) * stats.norm.pdf(3.3, values)
    shares = np.bincount(network.sample(3.3, seed=1).n.astype(int), minlength=6) / 10_000
    np.testing.assert_allclose(shares, exact / exact.sum(), atol=0.05)
    assert list(network.log_prob([2.5, 6, -1], 3.3)) == [-np.inf] * 3


def test_a_long_series_is_summarised():
    def autoregression(p, rng):
        x = rng.normal(size=(200, len(p["phi"])))
        for t in range(1, 200):
            x[t] += p["phi"] * x[t - 1]
        return x.T

    network = quick(ei.Simulator(autoregression, {"phi": ei.Uniform(-0.9, 0.9)}))
    x = autoregression({"phi": np.full(50, 0.3)}, np.random.default_rng(2))
    squares = (x[:, :-1] ** 2).sum(axis=1)
    draws = network.sample(x, 1000, seed=1).phi.groupby("dataset")
    gaps = draws.mean() - (x[:, 1:] * x[:, :-1]).sum(axis=1) / squares
    assert np.sqrt(np.mean(gaps**2 * squares)) < 0.4
    assert np.mean(draws.std() * np.sqrt(squares)) == pytest.approx(1, abs=0.15)


def test_one_seed_gives_one_network_on_any_threads_and_leaves_jax_alone():
    import jax

    before = dict(jax.config.values)
    simulator, x = ei.Simulator(folded, SQUARE), [0.5, 0, 0.1]
    a, b, c = (
        quick(simulator, simulations=500, members=2, seed=seed, threads=threads).sample(x, seed=1)
        for seed, threads in ((1, 1), (1, 2), (2, 2))
    )
    assert a.equals(b)
    assert not a.equals(c)
    assert dict(jax.config.values) == before
