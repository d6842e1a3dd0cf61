"""Each family's density, draws and coordinates, against SciPy."""

import math

import numpy as np
import pytest
from families import CASES, goodness_of_fit, label, scipy_log_density
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import epinfer as ei
from epinfer.distributions import FAMILIES, Prior
from epinfer.model import parse_distribution

TRUNCATED = [
    (ei.Normal(1, 2, lower=0), stats.truncnorm(-0.5, np.inf, 1, 2)),
    (ei.Normal(0, 1, upper=-1), stats.truncnorm(-np.inf, -1)),
    (ei.Normal(0, 1, lower=12, upper=13), stats.truncnorm(12, 13)),
    (ei.Exponential(mean=2, upper=3), stats.truncexpon(1.5, scale=2)),
    (ei.Uniform(0, 10, lower=-5, upper=4), stats.uniform(0, 4)),
    (ei.Weibull(shape=2, scale=3, lower=1, upper=6), stats.truncweibull_min(2, 1 / 3, 2, scale=3)),
    (ei.Gamma(mean=2, sd=2, upper=3), stats.truncexpon(1.5, scale=2)),
    (ei.StudentT(1, lower=0), stats.halfcauchy()),
    (ei.Cauchy(0, 3, lower=0), stats.halfcauchy(scale=3)),
]
EVERY = pytest.mark.parametrize(("ours", "theirs"), [*CASES, *TRUNCATED], ids=label)


def test_every_family_has_a_case():
    assert {ours.family for ours, _ in CASES} == set(FAMILIES)


@EVERY
def test_density_equals_scipys(ours, theirs):
    x = np.append(theirs.ppf([1e-9, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6]), [-3, 0.25, 1e4])
    np.testing.assert_allclose(ours.log_density(x), scipy_log_density(theirs, x), 1e-7, 1e-7)


@EVERY
def test_draws_follow_scipys(ours, theirs):
    assert goodness_of_fit(ours.sample(np.random.default_rng(1), 50_000), theirs) > 1e-4


@EVERY
def test_text_reads_back(ours, theirs):
    assert parse_distribution(repr(ours)) == ours


@pytest.mark.parametrize(("ours", "theirs"), [c for c in [*CASES, *TRUNCATED] if not c[0].discrete])
def test_density_in_unconstrained_coordinates_keeps_the_mass(ours, theirs):
    prior = Prior({"x": ours})
    low, high = prior.unconstrain({"x": theirs.ppf([0.1, 0.8])})[:, 0]
    mass = integrate.quad(lambda z: np.exp(prior.log_density(np.array([z]))), low, high)[0]
    assert abs(mass) == pytest.approx(0.7, abs=1e-6)


@given(st.sampled_from([c[0] for c in (*CASES, *TRUNCATED)]), st.floats(-8, 8))
def test_every_real_point_is_inside_the_prior(distribution, z):
    value = distribution.constrain(np.float64(z))[0]
    assert distribution.log_density(value) > -math.inf
    assert distribution.constrain(distribution.unconstrain(value))[0] == pytest.approx(value)


def test_rounded_normal_keeps_its_far_tails():
    assert ei.RoundedNormal(100, 10).log_density(160) == pytest.approx(-21.2, abs=0.02)
    far = ei.RoundedNormal(100, 1).log_density(160)
    assert far == pytest.approx(stats.norm.logsf(59.5))


def test_negative_binomial_at_its_limits():
    assert ei.NegBinomial(0, 5).log_density(np.array([0, 1])).tolist() == [0, -math.inf]
    counts = np.arange(30)
    for k in (1e16, math.inf):
        density = ei.NegBinomial(4.5, k).log_density(counts)
        np.testing.assert_allclose(density, stats.poisson.logpmf(counts, 4.5), atol=1e-12)


@given(st.floats(-3, 12), st.integers(0, 300))
def test_negative_binomial_equals_its_product_form(log10_k, count):
    k, mean = 10**log10_k, 20.0
    rising = math.fsum(math.log1p(j / k) for j in range(count))
    exact = rising - math.lgamma(count + 1) + count * math.log(mean)
    exact -= (count + k) * math.log1p(mean / k)
    assert ei.NegBinomial(mean, k).log_density(count) == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: ei.Uniform(2, 1), "high must be above low"),
        (lambda: ei.Normal(0, -1), "sd must be"),
        (lambda: ei.Binomial(2.5, 0.5), "whole number"),
        (lambda: ei.Gamma(shape=1), r"Gamma\(shape=, rate=\) or Gamma\(mean=, sd=\)"),
        (lambda: ei.Exponential(mean=1, rate=1), r"\(mean=\) or Exponential\(rate=\)"),
        (lambda: ei.LogNormal(1, sd=1), r"LogNormal\(meanlog, sdlog\) or"),
        (lambda: ei.Weibull(mean=1, sd=1e7), "a million times"),
        (lambda: ei.HalfNormal(1, upper=-1), "leave nothing"),
    ],
)
def test_impossible_arguments_are_refused(build, words):
    with pytest.raises(ei.InputError, match=words):
        build()


@pytest.mark.parametrize("z", [-1e3, -40.0, 40.0])
def test_a_far_point_stays_strictly_inside_its_bounds(z):
    assert 1 < ei.Uniform(1, 60).constrain(z)[0] < 60
    assert ei.Normal(0, 1, lower=2).constrain(z)[0] > 2
    assert ei.Binomial(5, 0.5).constrain(z)[0] == (5 if z > 0 else 0)
