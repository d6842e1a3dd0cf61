"""Particle MCMC and importance sampling on targets that have no filter."""

import numpy as np
import pytest
from scipy import stats

import epinfer as ei
from epinfer.distributions import Prior
from epinfer.inference.importance.fitting import correct
from epinfer.inference.method import Context
from epinfer.inference.pmcmc.fitting import pmcmc
from epinfer.inference.proposals.mixture import Mixture
from epinfer.inference.settings import ImportanceSettings, PMCMCSettings
from epinfer.inference.target import Target

X = np.column_stack([np.ones(6), np.arange(6.0)])
Y = np.array([0.3, 1.4, 1.7, 3.2, 3.6, 5.3])
COVARIANCE = np.linalg.inv(X.T @ X + np.eye(2))
MEAN = COVARIANCE @ X.T @ Y
LOG_EVIDENCE = stats.multivariate_normal(np.zeros(6), X @ X.T + np.eye(6)).logpdf(Y)


class NoisyRegression(Target):
    """A conjugate regression, whose likelihood is multiplied by noise of mean 1."""

    def __init__(self, variance):
        super().__init__(Prior({"a": ei.Normal(0, 1), "b": ei.Normal(0, 1)}))
        self.variance = variance

    def estimate(self, values, particles, rng):
        exact = stats.norm.logpdf(Y, np.column_stack([values["a"], values["b"]]) @ X.T).sum(axis=1)
        variance = self.variance / particles
        return exact + rng.normal(-variance / 2, variance**0.5, len(exact))


class TwoModes(Target):
    """An exact likelihood, with a quarter of the mass in a needle."""

    def estimate(self, values, particles, rng):
        x = values["x"]
        return np.logaddexp(np.log(3) + stats.norm.logpdf(x, -4), stats.norm.logpdf(x, 5, 0.005))


def by_pmcmc(target):
    return pmcmc(target, PMCMCSettings(), Context(1))


def by_importance(target):
    d = len(target.prior.names)
    first = Mixture(np.ones(1), np.full((1, d), -0.5), 0.3 * np.eye(d)[None])
    return correct(target, first, ImportanceSettings(), Context(1))


@pytest.mark.parametrize("method", [by_pmcmc, by_importance])
@pytest.mark.parametrize("variance", [0, 100])
def test_a_regression_gets_its_conjugate_posterior(method, variance):
    fit = method(NoisyRegression(variance))
    draws, sds = fit.draws[["a", "b"]].to_numpy(), np.sqrt(np.diag(COVARIANCE))
    assert fit.ok
    assert {"ess", "r_hat"} <= set(fit.diagnostics)
    assert (np.abs(draws.mean(axis=0) - MEAN) < 4 * sds / np.sqrt(fit.diagnostics["ess"])).all()
    np.testing.assert_allclose(np.cov(draws.T), COVARIANCE, rtol=0.15)
    assert fit.log_evidence == pytest.approx(LOG_EVIDENCE, abs=0.1)


def test_particles_are_tuned_to_the_noise():
    noise = np.sqrt(400 / by_pmcmc(NoisyRegression(400)).settings["particles"])
    assert 0.55 < noise < 1.1


@pytest.mark.parametrize("method", [by_pmcmc, by_importance])
def test_a_narrow_mode_gets_its_share(method):
    fit = method(TwoModes(Prior({"x": ei.Uniform(-10, 10)})))
    assert (fit.draws.x > 4).mean() == pytest.approx(0.25, abs=0.05)


def test_a_target_that_cannot_name_its_data_refuses_a_checkpoint(tmp_path):
    with pytest.raises(NotImplementedError, match="NoisyRegression"):
        pmcmc(NoisyRegression(0), PMCMCSettings(), Context(1), checkpoint=tmp_path / "state")
