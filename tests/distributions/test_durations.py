"""Families given by their mean and sd, and the stop-loss transform, against quadrature."""

import math

import jax
import numpy as np
import pytest
from families import label
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import epinfer as ei
from epinfer.distributions import NUMPY
from epinfer.distributions.maths import JAX

BY_MOMENTS = (ei.Gamma, ei.LogNormal, ei.Weibull)


@pytest.mark.parametrize("family", BY_MOMENTS)
def test_a_density_has_the_mean_and_sd_asked_for(family):
    density = family(mean=5, sd=2).log_density
    moments = [integrate.quad(lambda x, n=n: x**n * np.exp(density(x)), 0, 200)[0] for n in (1, 2)]
    assert moments == pytest.approx([5, 29], rel=1e-8)


@given(st.floats(-2.3, 1.3))
def test_a_weibulls_shape_is_recovered_from_its_moments(log10_inverse):
    inverse = 10**log10_inverse
    mean = 3 * special.gamma(1 + inverse)
    ratio = special.gammaln(1 + 2 * inverse) - 2 * special.gammaln(1 + inverse)
    found = ei.Weibull(mean=mean, sd=mean * math.sqrt(math.expm1(ratio))).standard(NUMPY)
    assert found == pytest.approx((1 / inverse, 3), rel=1e-9)


@pytest.mark.parametrize("family", BY_MOMENTS)
def test_without_spread_all_mass_is_at_the_mean(family):
    point = family(mean=3, sd=0)
    assert point.sample(np.random.default_rng(1), 2).tolist() == [3, 3]
    assert point.log_density(np.array([2, 3])).tolist() == [-math.inf, math.inf]
    assert point.stop_loss(np.array([0, 1, 4])).tolist() == [3, 2, 0]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ei.Gamma(mean=6, sd=3), stats.gamma(4, scale=1.5)),
        (ei.Gamma(shape=0.4, rate=2), stats.gamma(0.4, scale=0.5)),
        (ei.LogNormal(1, 0.5), stats.lognorm(0.5, scale=np.e)),
        (ei.Weibull(shape=0.8, scale=4), stats.weibull_min(0.8, scale=4)),
        (ei.Weibull(shape=30, scale=4), stats.weibull_min(30, scale=4)),
        (ei.Exponential(rate=3), stats.expon(scale=1 / 3)),
        (ei.HalfNormal(2), stats.halfnorm(scale=2)),
        (ei.Uniform(1, 3), stats.uniform(1, 2)),
    ],
    ids=label,
)
def test_stop_loss_is_the_integral_of_the_survival_function(ours, theirs):
    x = np.array([0, 0.01, *theirs.isf([0.9, 0.3, 1e-3, 1e-30])])
    exact = [integrate.quad(theirs.sf, a, theirs.isf(1e-45), epsabs=0, epsrel=1e-10)[0] for a in x]
    np.testing.assert_allclose(ours.stop_loss(x), exact, rtol=1e-8)


@pytest.mark.parametrize("family", BY_MOMENTS)
def test_stop_loss_has_gradients_from_0_to_the_far_tail(family):
    def total(moments, xp):
        return family(mean=moments[0], sd=moments[1]).stop_loss(np.array([0, 2, 1e4]), xp).sum()

    at = np.array([3.0, 4.0])
    slopes = [(total(at + h, NUMPY) - total(at - h, NUMPY)) / 2e-5 for h in 1e-5 * np.eye(2)]
    with jax.enable_x64():
        found = jax.jit(jax.grad(lambda moments: total(moments, JAX)))(at)
    np.testing.assert_allclose(found, slopes, rtol=1e-6)


@pytest.mark.parametrize("other", [ei.Normal(5, 1), ei.Gamma(mean=5, sd=1, upper=9)], ids=str)
def test_other_families_are_no_delay(other):
    with pytest.raises(ei.InputError, match=r"cannot be a delay\. Use Gamma, LogNormal"):
        other.stop_loss(1.0)
