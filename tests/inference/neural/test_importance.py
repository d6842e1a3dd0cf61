"""The correction is exact from any proposal, and says what it took."""

import numpy as np
import pytest
from models import LINEAR, LINEAR_DATA, kalman, table
from scipy import stats

import epinfer as ei
from epinfer.inference.importance import adaptive
from epinfer.inference.importance.fitting import correct
from epinfer.inference.method import Context
from epinfer.inference.proposals.mixture import Mixture
from epinfer.inference.settings import ImportanceSettings
from epinfer.inference.weights import pareto_k
from epinfer.series import prepare

PROBLEM = prepare(LINEAR.with_parameters({"a": "Uniform(-1, 1)"}), LINEAR_DATA)
GRID = np.linspace(-1, 1, 401)[1::2]
LIKELIHOOD = np.exp([kalman(LINEAR_DATA.y, a)[0].sum() for a in GRID])
MEAN = np.average(GRID, weights=LIKELIHOOD)
SD = np.sqrt(np.average((GRID - MEAN) ** 2, weights=LIKELIHOOD))


def proposal(centre, scale):
    return Mixture(np.ones(1), np.array([[centre]], float), np.array([[[scale]]], float))


def assert_exact(fit):
    error = SD / np.sqrt(fit.diagnostics["ess"])
    assert fit.ok
    assert fit.diagnostics["ess"] >= 2500
    assert (fit.draws.a.mean(), fit.draws.a.std()) == pytest.approx((MEAN, SD), abs=4 * error)
    assert fit.log_evidence == pytest.approx(np.log(LIKELIHOOD.mean()), abs=0.08)


@pytest.mark.parametrize(
    ("centre", "scale", "route"),
    [(0.5, 1, "weighted"), (-3, 0.2, "adapted"), (0.5, 0.02, "adapted")],
)
def test_any_proposal_gives_the_kalman_posterior_and_evidence(centre, scale, route):
    fit = correct(PROBLEM, proposal(centre, scale), ImportanceSettings(), Context(1))
    assert_exact(fit)
    assert fit.diagnostics["route"] == route
    assert fit.diagnostics["pareto_k"] <= 0.7
    assert any("adapted" in note for note in fit.warnings) == (route == "adapted")


def test_weights_that_stay_poor_lead_to_pmcmc(monkeypatch):
    monkeypatch.setattr(adaptive, "USABLE", 1.0)
    monkeypatch.setattr(adaptive, "MOST_ADAPTATIONS", 1)
    fit = correct(PROBLEM, proposal(-3, 0.2), ImportanceSettings(), Context(1))
    assert_exact(fit)
    assert fit.diagnostics["route"] == "pmcmc"
    assert "particle MCMC, started from the best" in fit.warnings[-1]


def test_the_reported_errors_match_the_scatter_over_seeds():
    fits = [
        correct(PROBLEM, proposal(1, 1), ImportanceSettings(target_ess=500), Context(seed))
        for seed in range(60)
    ]
    means = [(f.draws.a.mean() - MEAN) / SD * np.sqrt(f.summary().ess_bulk[0]) for f in fits]
    evidence = [
        (f.log_evidence - np.log(LIKELIHOOD.mean())) / f.diagnostics["log_evidence_se"]
        for f in fits
    ]
    for scores in (means, evidence):
        assert np.mean(scores) == pytest.approx(0, abs=0.5)
        assert np.std(scores) == pytest.approx(1, abs=0.35)


def test_threads_do_not_change_the_result():
    one, two = (
        correct(PROBLEM, proposal(1, 1), ImportanceSettings(), Context(1, n)).draws for n in (1, 2)
    )
    assert one.equals(two)


def test_running_out_of_time_is_a_failure():
    fit = correct(PROBLEM, proposal(0.5, 1), ImportanceSettings(max_seconds=1e-9), Context(1))
    assert "Raise --max-seconds" in fit.failures[0]
    assert fit.log_evidence is None


def test_impossible_data_are_explained():
    model = ei.Model(
        parameters={"p": "Uniform(0, 1)"}, initial={"x": 10}, observe={"y": "Binomial(x, p)"}
    )
    with pytest.raises(ei.InputError, match="could not produce the data"):
        correct(
            prepare(model, table([1, 2], y=[3, 11])),
            proposal(0, 1),
            ImportanceSettings(),
            Context(1),
        )


@pytest.mark.parametrize("shape", [-0.5, 0.3, 1.0])
def test_pareto_k_reads_the_upper_tail(shape):
    weights = stats.genpareto(shape).rvs(100_000, random_state=1)
    assert pareto_k(np.log(weights) - 5000) == pytest.approx(shape, abs=0.2)


def test_pareto_k_takes_equal_and_zero_weights():
    assert pareto_k(np.zeros(1000)) < 0
    assert pareto_k(np.append(np.zeros(1000), np.full(1000, -np.inf))) < 0
    assert pareto_k(np.full(1000, -np.inf)) > 0.7
