"""Priors that reach further than a float or a model can, against conjugate answers."""

import numpy as np
import pytest
from models import table
from scipy import integrate, special, stats

import epinfer as ei
from epinfer.distributions import Prior

COUNTS = table(range(1, 31), y=np.random.default_rng(1).poisson(20, 30))


def fit(priors, observed, data, seed=1, **options):
    model = ei.Model(parameters=priors, observe={"y": observed})
    return ei.fit(model, data, seed=seed, progress=False, **options)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_mass_that_underflows_to_zero_counts_in_the_evidence(seed):
    prior = {"rate": "Gamma(shape=0.001, rate=0.001)"}
    result = fit(prior, "Poisson(rate)", table(range(1, 31), y=0), seed)
    assert result.ok
    assert result.log_evidence == pytest.approx(0.001 * np.log(0.001 / 30.001), abs=0.04)
    assert (result.draws.rate < 1e-100).mean() == pytest.approx(0.797, abs=0.05)


def test_mass_that_rounds_to_one_counts_too():
    result = fit({"p": "Beta(0.01, 0.02)"}, "Binomial(10, p)", table([1, 2], y=10), target_ess=5000)
    exact = special.betaln(20.01, 0.02) - special.betaln(0.01, 0.02)
    assert result.log_evidence == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize(
    "part",
    [ei.Gamma(shape=0.002, rate=3), ei.Gamma(shape=0.002, rate=3, upper=2), ei.Beta(0.003, 0.02)],
)
def test_unconstrained_draws_follow_their_density_beside_a_pole(part):
    prior, z = Prior({"x": part}), np.sinh(np.linspace(-11, 11, 200_001))
    mass = integrate.cumulative_trapezoid(np.exp(prior.log_density(z[:, None])), z, initial=0)
    assert mass[-1] == pytest.approx(1, abs=1e-4)
    draws = prior.draw(20_000, np.random.default_rng(1))[:, 0]
    assert stats.kstest(draws, lambda x: np.interp(x, z, mass)).pvalue > 0.001


@pytest.mark.parametrize("method", ["pmcmc", "nuts"])
@pytest.mark.parametrize("seed", range(4))
def test_proposals_at_which_the_model_cannot_run_are_rejected_and_counted(seed, method):
    result = fit({"rate": "LogNormal(0, 12)"}, "Poisson(rate)", COUNTS, seed, method=method)
    rates = np.linspace(14, 26, 2001)
    joint = stats.poisson.pmf(COUNTS.y.to_numpy()[:, None], rates).prod(axis=0)
    joint *= stats.lognorm.pdf(rates, 12)
    assert result.ok
    assert result.log_evidence == pytest.approx(np.log(np.trapezoid(joint, rates)), abs=0.05)
    assert result.draws.rate.mean() == pytest.approx(np.average(rates, weights=joint), abs=0.1)
    count = result.diagnostics["impossible_proposals"]
    assert count > 0
    assert method == "nuts" or any(f"could not run at {count:,} of" in x for x in result.warnings)


@pytest.mark.parametrize("method", ["pmcmc", "nuts"])
@pytest.mark.parametrize("seed", range(3))
def test_it_is_an_error_where_the_prior_has_real_mass(seed, method):
    with pytest.raises(ei.ModelError, match="mean in y must be between 0 and"):
        fit({"rate": "Normal(20, 10)"}, "Poisson(rate)", COUNTS, seed, method=method)


def test_simulations_from_a_priors_far_tail_are_left_out():
    model = ei.Model(parameters={"rate": "Normal(20, 7)"}, observe={"y": "Poisson(rate)"})
    check = ei.prior_predictive(model, COUNTS, n=20_000, seed=1)
    assert len(check.simulated) == pytest.approx(20_000 * stats.norm.cdf(20 / 7), abs=25)
    with pytest.raises(ei.ModelError, match="mean in y must be between 0 and"):
        ei.prior_predictive(model.with_parameters({"rate": "Normal(20, 10)"}), COUNTS, seed=1)


def test_a_tail_that_makes_a_later_prior_impossible_is_passed_over():
    priors = {"top": "Normal(3, 1)", "x": "Uniform(0, top)"}
    draws = fit(priors, "Normal(x, 1)", table([1, 2], y=np.nan), target_ess=3000).draws
    assert (draws.top.mean(), draws.x.mean()) == pytest.approx((3, 1.5), abs=0.08)
    with pytest.raises(ei.ModelError, match="high must be above low"):
        fit(priors | {"top": "Normal(1, 1)"}, "Normal(x, 1)", table([1, 2], y=1))
