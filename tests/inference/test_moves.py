"""Each move keeps the posterior, and each proposal's density is that of its draws."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import table
from scipy import stats

import epinfer as ei
from epinfer.distributions import Prior
from epinfer.inference.filter_target import FilterTarget
from epinfer.inference.pmcmc.moves import MetropolisKernel
from epinfer.inference.proposals.defensive import FittedMixtures
from epinfer.inference.proposals.transforms import QuadraticShear
from epinfer.series import prepare

CONJUGATE = ei.Model(parameters={"x": "Normal(0, 1)"}, observe={"y": "Normal(x, 1)"})
POSTERIOR = stats.norm(2 / 3, 3**-0.5)


def banana(n, d, rng):
    x = rng.standard_normal((n, d)) * np.geomspace(1, 0.05, d)
    x[:, 1:] += x[:, :1] + 0.3 * x[:, :1] ** 2
    return x


@pytest.mark.parametrize("log_spacing", [np.nan, -4.0, -2.5, -1.0])
def test_exact_draws_stay_exact_under_a_poor_proposal(log_spacing):
    target, rng = FilterTarget(prepare(CONJUGATE, table([1, 2], y=1)), 1), np.random.default_rng(1)
    mixtures = FittedMixtures.fit(target.prior, rng.normal(0, 0.4, (200, 1)), None, rng, np.eye(1))
    kernel = MetropolisKernel(target, mixtures, 1, 1.0, log_spacing=log_spacing)
    z = POSTERIOR.rvs((5000, 1), rng)
    move = kernel.independence_steps if np.isnan(log_spacing) else kernel.importance_steps
    moved, _ = move(target.evaluate(z, 1, rng), 3, rng)
    assert moved.accepted.mean() > 0.1
    for step in moved.points.z.reshape(3, -1):
        assert stats.kstest(step, POSTERIOR.cdf).pvalue > 0.001


@settings(max_examples=15, deadline=None, derandomize=True)
@given(d=st.integers(1, 9), seed=st.integers(0, 1000))
def test_a_bend_can_be_undone_and_keeps_volumes(d, seed):
    x = banana(300, d, np.random.default_rng(seed))
    shear = QuadraticShear.fit(x, np.full(300, 1 / 300))
    np.testing.assert_allclose(shear.unwarp(shear.warp(3 * x)), 3 * x, atol=1e-8)
    steps = 1e-5 * np.eye(d)
    jacobian = (shear.warp(x[0] + steps) - shear.warp(x[0] - steps)) / 2e-5
    assert np.linalg.det(jacobian) == pytest.approx(1, abs=1e-5)


def test_a_proposal_on_a_bounded_ridge_has_the_density_that_it_claims():
    prior, rng = Prior({"a": ei.Uniform(0, 1), "b": ei.Normal(0, 2)}), np.random.default_rng(1)
    mixtures = FittedMixtures.fit(prior, banana(1000, 2, rng), None, rng, np.eye(2))
    assert mixtures.shear.curves.any()
    proposal = mixtures.proposal(prior)
    z = proposal.sample(40_000, rng)
    z = z[~np.isnan(z).any(axis=1)]
    truth = stats.norm.pdf(z[:, 0]) * stats.norm.pdf(z[:, 1], z[:, 0] + 0.3 * z[:, 0] ** 2, 0.05)
    assert np.sum(truth / np.exp(proposal.log_density(z))) / 40_000 == pytest.approx(1, abs=0.02)
