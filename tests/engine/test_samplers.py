"""The compiled samplers against SciPy, in each regime and on both sides of each boundary."""

import numpy as np
import pandas as pd
import pytest
from families import (
    CASES,
    goodness_of_fit,
    label,
    negative_binomial,
    rounded_normal,
    scipy_log_density,
)
from scipy import stats

import epinfer as ei
from epinfer.engine.filter.bootstrap import Filters, new_keys
from epinfer.engine.random.quantiles import LEAST_EXPANDED
from epinfer.engine.random.quantiles_float32 import MOST_SUMMED
from epinfer.engine.simd.lanes import LANES
from epinfer.engine.simd.vectors import GROUP
from epinfer.engine.simulator import Simulations
from epinfer.series import prepare

MEANS = [0.01, 1, 5, 12, 50, 1e3, 1e7]
MEANS += [edge + side for edge in (LEAST_EXPANDED, MOST_SUMMED) for side in (-0.01, 0, 0.01)]


def problem_for(family, names):
    listed = ", ".join(f"{name}=a{j}" for j, name in enumerate(names))
    parameters = {f"a{j}": 1 for j in range(len(names))}
    model = ei.Model(t0=0, parameters=parameters, observe={"y": f"{family}({listed})"})
    return prepare(model, pd.DataFrame({"t": [1], "y": [0]}))


def draw(family, size=200_000, /, **arguments):
    """Draws through a kernel. An argument may differ from lane to lane."""
    thetas = np.column_stack([np.broadcast_to(a, size) for a in arguments.values()])
    simulations = Simulations(problem_for(family, arguments))
    return simulations.cells(thetas, np.random.default_rng(3))[:, 0, 0]


@pytest.mark.parametrize(("ours", "theirs"), CASES, ids=label)
def test_each_family_draws_from_scipys_and_has_its_density(ours, theirs):
    assert goodness_of_fit(draw(ours.family, **ours.arguments), theirs) > 1e-4
    problem, theta = problem_for(ours.family, ours.arguments), [[*ours.arguments.values()]]
    x = np.append(theirs.ppf([1e-6, 0.2, 0.7, 1 - 1e-6]), -1)
    rng = np.random.default_rng(0)
    compiled = [Filters(problem.with_values(y)).run(theta, 8, new_keys(rng, 1))[0] for y in x]
    np.testing.assert_allclose(compiled, scipy_log_density(theirs, x), 1e-9, 1e-9)


@pytest.mark.parametrize("mean", MEANS)
def test_poisson(mean):
    assert goodness_of_fit(draw("Poisson", mean=mean), stats.poisson(mean)) > 1e-4


@pytest.mark.parametrize("p", [1e-6, 0.1, 0.5, 0.5001, 0.97])
@pytest.mark.parametrize("mean", MEANS)
def test_binomial(mean, p):
    n = max(np.ceil(mean / min(p, 1 - p)), 1)
    assert goodness_of_fit(draw("Binomial", n=n, p=p), stats.binom(n, p)) > 1e-5


@pytest.mark.parametrize("shape", [0.02, 0.5, 0.999, 1, 1.001, 7, 1e4, 1e15])
def test_gamma(shape):
    theirs = stats.gamma(shape) if shape < 1e9 else stats.norm(shape, shape**0.5)
    assert goodness_of_fit(draw("Gamma", shape=shape, scale=1), theirs) > 1e-4


@pytest.mark.parametrize(
    ("family", "arguments", "theirs"),
    [
        ("NegBinomial", {"mean": 30, "k": 0.05}, negative_binomial(30, 0.05)),
        ("NegBinomial", {"mean": 1e6, "k": 20}, negative_binomial(1e6, 20)),
        ("NegBinomial", {"mean": 9, "k": 1e16}, stats.poisson(9)),
        ("NegBinomial", {"mean": 9, "k": np.inf}, stats.poisson(9)),
        ("BetaBinomial", {"n": 900, "a": 0.002, "b": 0.003}, stats.betabinom(900, 0.002, 0.003)),
        ("RoundedNormal", {"mean": 500, "sd": 0.6}, rounded_normal(500, 0.6)),
    ],
)
def test_compound_families_at_their_extremes(family, arguments, theirs):
    assert goodness_of_fit(draw(family, **arguments), theirs) > 1e-4


def test_lanes_of_every_regime_share_a_block():
    cases = [(1000, 0.999), (10**10, 1e-9), (50, 0.3), (17, 0.5), (10**6, 0.2), (3, 0.6), (9, 0.01)]
    n, p = np.tile(cases, (60_000, 1)).T
    draws = draw("Binomial", len(n), n=n, p=p).reshape(-1, len(cases))
    for column, case in zip(draws.T, cases, strict=True):
        assert goodness_of_fit(column, stats.binom(*case)) > 1e-4
    assert np.abs(np.corrcoef(draws.T) - np.eye(len(cases))).max() < 4.5 / np.sqrt(len(draws))


@pytest.mark.parametrize(
    ("family", "arguments"), [("Poisson", {"mean": 1e6}), ("Normal", {"mean": 1e6, "sd": 1e3})]
)
def test_lanes_that_share_a_stream_are_independent(family, arguments):
    pairs = draw(family, LANES * 2000, **arguments).reshape(-1, 2, GROUP)
    a, b = (stats.norm.cdf(pairs[:, half].ravel(), 1e6, 1e3) for half in (0, 1))
    assert stats.chisquare(np.histogram2d(a, b, 8, [[0, 1], [0, 1]])[0].ravel()).pvalue > 1e-4


def test_binomial_with_more_trials_than_32_bits_hold():
    n = 2**33
    assert not draw("Binomial", n=n, p=0).any()
    assert (draw("Binomial", n=n, p=1) == n).all()
    for p in (2.5e-10, 0.1):
        draws, variance = draw("Binomial", n=n, p=p), n * p * (1 - p)
        assert draws.mean() == pytest.approx(n * p, abs=4 * np.sqrt(variance / len(draws)))
        assert draws.var() == pytest.approx(variance, rel=0.02)


def test_degenerate_arguments_give_a_point_mass():
    assert not draw("NegBinomial", 1000, mean=0, k=2).any()
    assert not draw("Gamma", 1000, shape=0, scale=1).any()
    assert (draw("RoundedNormal", 1000, mean=4.2, sd=0) == 4).all()
