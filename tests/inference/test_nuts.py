"""NUTS on targets with known answers."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from epinfer.inference.nuts.sampler import NUTSSampler, NUTSSettings
from epinfer.inference.nuts.target import DifferentiableTarget
from epinfer.results import convergence

SDS = np.array([0.01, 1.0, 30.0])
CORRELATION = np.array([[1, 0.95, -0.3], [0.95, 1, -0.2], [-0.3, -0.2, 1]])


def normal(x, data, tuning):
    gap = x - data["mean"]
    return -0.5 * gap @ data["precision"] @ gap


def funnel(x, data, tuning):
    return -0.5 * x[0] ** 2 - 0.5 * jnp.sum((x[1:] * jnp.exp(-x[0])) ** 2) - (len(x) - 1) * x[0]


def sample(target, draws, threads=1):
    sampler = NUTSSampler(target, NUTSSettings(4, 400, draws, 0.9, 600), 1, threads)
    sampler.warm_up()
    return sampler.draw()


def assert_standard_normal(z):
    """Check some quantiles of (chain, draw, quantity), each within its Monte Carlo error."""
    for level in (-2, -1, 0, 1, 2):
        below, share = (z < level).astype(float), stats.norm.cdf(level)
        error = np.sqrt(share * (1 - share) / convergence(below).ess_bulk)
        assert (error < 0.02).all()
        assert (np.abs(below.mean(axis=(0, 1)) - share) < 4 * error).all()


def correlated(mean):
    data = {"mean": mean, "precision": np.linalg.inv(CORRELATION * np.outer(SDS, SDS))}
    return DifferentiableTarget(normal, np.zeros(3), np.ones(3), data)


@pytest.mark.parametrize("mean", [np.zeros(3), np.array([0.5, -2, 100])])
def test_a_correlated_normal_with_unequal_scales(mean):
    run = sample(correlated(mean), 1000)
    z = (run.heads - mean) / SDS
    assert_standard_normal(z)
    np.testing.assert_allclose(np.corrcoef(z.reshape(-1, 3).T), CORRELATION, atol=0.07)
    assert not run.stats["diverging"].any()
    assert run.stats["n_steps"].mean() < 20  # So the metric was learnt.


def test_a_funnel_with_latent_coordinates():
    run = sample(DifferentiableTarget(funnel, np.zeros(3), np.ones(1)), 5000)
    assert run.heads.shape == (4, 5000, 1)
    assert_standard_normal(np.dstack([run.heads, run.thinned[..., 1:] * np.exp(-run.heads)]))
    assert not run.stats["diverging"].any()


def test_threads_change_no_draw():
    one, two = (sample(correlated(np.zeros(3)), 50, threads).heads for threads in (1, 2))
    np.testing.assert_array_equal(one, two)
