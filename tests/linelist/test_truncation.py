"""The quadratures, against SciPy's adaptive ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import log_ndtr
from linelist.skewed import Skewed, clock
from scipy import integrate, stats

from epinfer.distributions import Gamma
from epinfer.distributions.maths import JAX
from epinfer.linelist.density import truncation
from epinfer.linelist.density.observation import observation_delay
from epinfer.linelist.density.reporting import Clock
from epinfer.linelist.density.whitening import knot_grid
from epinfer.linelist.model import delays
from epinfer.linelist.model.skew import SinhArcsinh


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


@jax.jit
def share_seen(mu_inc, sigma_inc, mu, sigma, incubation, left, log_kept):
    wait = observation_delay((delays.LogNormalDelay(), mu_inc, sigma_inc), None)
    delta = SinhArcsinh.of(JAX, mu, sigma)
    return truncation.observed_share(wait, left[None], incubation[None], delta, log_kept[None])[0]


@pytest.mark.parametrize(
    "values",
    [
        (1.6, 0.45, 0.5, 2.5, 4.0),
        (3.0, 0.3, 0.2, 0.05, 20.0),
        (0.7, 0.1, 0.0, 8.0, 2.0),
        (1.0, 1.3, 2.0, 4.0, 0.5),
        (2.0, 0.4, -12.0, 1.0, 3.0),
    ],
)
@pytest.mark.parametrize("left", [0.3, 4.0, 12.0, 30.0, 400.0])
def test_share_of_offspring_seen(values, left):
    mu_inc, sigma_inc, mu, sigma, incubation = values
    delta = stats.truncnorm((-incubation - mu) / sigma, np.inf, mu, sigma)
    x = np.linspace(max(-incubation, mu - 12 * sigma), min(left, max(mu, 0) + 12 * sigma), 40_001)
    ill = stats.lognorm(sigma_inc, scale=np.exp(mu_inc)).cdf(left - x)
    expected = abs(integrate.simpson(delta.pdf(x) * ill, x=x))
    log_kept = stats.norm.logcdf((incubation + mu) / sigma)
    found = share_seen(*jnp.array([*values, left, log_kept]))
    assert found == pytest.approx(expected, rel=1e-3, abs=2 * truncation.LEAST)


def test_the_gradient_with_nodes_held_still_is_that_of_the_integral():
    point = np.array([1.6, 0.45, 0.5, 2.5, 2.0, 4.0, -0.2])
    slopes = [(share_seen(*point + h) - share_seen(*point - h)) / 0.01 for h in 0.005 * np.eye(7)]
    gradient = jax.jit(jax.grad(lambda x: share_seen(*x)))(point)
    assert np.array(gradient) == pytest.approx(np.array(slopes), rel=2e-3)


@pytest.mark.parametrize("report", [stats.lognorm(0.9, scale=3), stats.gamma(0.8, scale=0.5)])
def test_incubation_plus_reporting(report):
    if report.dist.name == "gamma":
        part = delays.known_delay(Gamma(shape=0.8, scale=0.5))
    else:
        part = delays.LogNormalDelay(), np.log(3), 0.9
    days, incubation = np.array([1.0, 3, 6, 10, 25, 80]), stats.lognorm(0.45, scale=np.exp(1.6))

    @jax.jit
    def below(own, other):
        wait = observation_delay((delays.LogNormalDelay(), *own), (part[0], *other))
        return wait.below(jnp.log(days))

    x = days[:, None] * np.linspace(0, 1, 20_001)
    expected = integrate.simpson(incubation.pdf(x) * report.cdf(days[:, None] - x), x=x)
    assert np.array(below((1.6, 0.45), part[1:])) == pytest.approx(expected, rel=1e-3, abs=1e-6)


@jax.jit
def seen_by_day_20(skew, walk, days):
    paced = Clock.of({"report_walk": walk}, knot_grid(np.arange(0.0, 22, 3), 0)).since(
        jnp.array(20.0)
    )
    parts = (delays.FlexibleDelay(), 1.6, 0.45, skew), (delays.FlexibleDelay(), 1.5, 0.7, skew)
    return observation_delay(*parts, paced).below(jnp.log(days))


@pytest.mark.parametrize("skew", [-0.8, -0.3, 0.3])
@pytest.mark.parametrize("change", [-2, 1, 4])
def test_incubation_plus_reporting_at_a_changing_pace(skew, change):
    walk, days = change * np.clip(np.arange(16) - 4, 0, 2) / 2, np.array([3.0, 6, 10, 15, 25, 80])
    reading, x = clock(np.arange(0, 22, 3), walk[:8]), days[:, None] * np.linspace(0, 1, 5001)
    reported = Skewed(1.5, 0.7, skew, True).cdf(reading(20) - reading(20 - days[:, None] + x))
    expected = integrate.simpson(Skewed(1.6, 0.45, skew, True).pdf(x) * reported, x=x)
    assert np.array(seen_by_day_20(skew, walk, days)) == pytest.approx(expected, rel=0.01, abs=1e-4)


@pytest.mark.parametrize(
    "values", [(1.6, 0.45, 0.5, 2.5), (3.0, 0.3, 0.2, 0.6), (2.2, 0.6, 5.0, 4.0)]
)
def test_the_grid_gives_each_case_its_own_integral(values):
    rng = np.random.default_rng(0)
    left, incubation = rng.exponential(20, 2000), rng.lognormal(*values[:2], 2000)
    exact, by_grid = both_ways(*values, left, incubation)
    assert np.array(by_grid) == pytest.approx(np.array(exact), abs=5e-4)


@jax.jit
def both_ways(mu_inc, sigma_inc, mu, sigma, left, incubation):
    wait = observation_delay((delays.LogNormalDelay(), mu_inc, sigma_inc), None)
    given, log_kept = (
        (wait, left, incubation, SinhArcsinh.of(JAX, mu, sigma)),
        log_ndtr((incubation + mu) / sigma),
    )
    return truncation.observed_share(*given, log_kept), truncation.observed_share_by_grid(*given)
