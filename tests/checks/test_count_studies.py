import numpy as np
import pandas as pd
import pytest
from checks.toys import QUIET, RIGHT, meanings
from models import LINEAR, LINEAR_DATA, REPORTS_FILE, SIR, TRUTH, kalman

import epinfer as ei

AUTOREGRESSION = LINEAR.with_parameters({"a": "Uniform(-0.9, 0.9)"})
GRID = np.linspace(-0.9, 0.9, 60, endpoint=False)


def by_grid(data, rng):
    logs = np.array([kalman(data["y"].to_numpy(), a + 0.015)[0].sum() for a in GRID])
    weights = np.exp(logs - logs.max())
    return rng.choice(GRID, 300, p=weights / weights.sum()) + 0.03 * rng.random(300)


def from_prior(data, rng):
    return {"beta": rng.uniform(0.5, 5, 200), "gamma": rng.uniform(0.2, 3, 200)}


@pytest.fixture(scope="module")
def network():
    return ei.train(AUTOREGRESSION, LINEAR_DATA, simulations=4000, seed=1, progress=False)


def test_the_kalman_posterior_passes():
    assert ei.sbc(AUTOREGRESSION, LINEAR_DATA, method=by_grid, seed=1, **RIGHT).passed


def test_pmcmc_passes_with_so_few_particles_that_its_stored_estimates_are_lucky():
    settings = {"particles": 4, "population": 40, "draws": 300, "target_ess": 20}
    study = ei.sbc(AUTOREGRESSION, LINEAR_DATA, replicates=120, seed=2, **settings, **RIGHT)
    assert study.summary()["passed"].all()
    assert study.quantities == ("a", "log_likelihood")


@pytest.mark.parametrize("population", [1000, 1_000_000])
def test_returning_the_prior_is_caught_even_where_filters_collapse(population):
    model = SIR.with_parameters({"N": population, "rho": 0.5 if population == 1000 else 1})
    study = ei.sbc(model, REPORTS_FILE, method=from_prior, replicates=60, seed=3, **RIGHT)
    assert meanings(study) == {"beta": "", "gamma": "", "R0": "", "log_likelihood": "ignores data"}


def test_draws_outside_the_prior_are_judged_and_not_run():
    def wild(data, rng):
        return {"beta": rng.normal(2, 3, 200), "gamma": rng.normal(1, 2, 200)}

    study = ei.sbc(SIR, REPORTS_FILE, method=wild, replicates=40, seed=4, **QUIET)
    assert study.failed_refits == 0
    assert not study.passed


def test_the_data_give_the_design_and_not_the_values():
    seen = []

    def spy(data, rng):
        seen.append(data)
        return by_grid(data, rng)

    tables = LINEAR_DATA, LINEAR_DATA.assign(y=LINEAR_DATA["y"] + 100)
    first, second = (
        ei.sbc(AUTOREGRESSION, t, method=spy, replicates=2, seed=5, **QUIET) for t in tables
    )
    assert first.replicates == second.replicates
    assert first.experiment == second.experiment
    assert seen[0].isna().equals(LINEAR_DATA.isna())


def test_recovery_reports_derived_values():
    study = ei.recover(
        SIR, REPORTS_FILE, truth=TRUTH, replicates=3, target_ess=100, seed=6, **QUIET
    )
    table = study.summary().set_index("parameter")
    assert table["truth"].to_dict() == {"beta": 2, "gamma": 1, "R0": 2}
    assert (table["bias"].abs() < table["width"]).all()
    assert not table["barely_informed"].any()


def test_a_prior_that_depends_on_the_truth_sees_it():
    model = LINEAR.with_parameters({"a": "Uniform(0.1, 0.9)", "q": "Uniform(a, a + 0.01)"})

    def guess(data, rng):
        return {"a": rng.random(20), "q": rng.random(20)}

    study = ei.recover(model, LINEAR_DATA, truth={"a": 0.5}, method=guess, replicates=9, **QUIET)
    assert study.coverage["truth"].between(0.5, 0.51).all()


def test_runs_that_break_require_are_redrawn_with_their_parameters():
    keys = AUTOREGRESSION.to_dict() | {"require": ["a < 0"]}
    study = ei.sbc(ei.Model(**keys), LINEAR_DATA, method=by_grid, replicates=60, seed=7, **QUIET)
    assert study.share_rejected == pytest.approx(0.5, abs=0.18)
    assert all(one.quantities["a"]["truth"] < 0 for one in study.replicates)
    assert "broke require" in study.warnings[-1]


def test_a_trained_network_is_checked_on_its_own_design(network):
    study = ei.sbc(network, replicates=400, seed=8, **QUIET)
    assert study.method == "npe"
    assert study.summary()["coverage_90"][0] == pytest.approx(0.9, abs=0.06)
    again = ei.sbc(AUTOREGRESSION, LINEAR_DATA, method=network, replicates=3, seed=8, **QUIET)
    assert again.replicates == study.replicates[:3]


def test_the_corrected_network_matches_the_kalman_posterior(network):
    settings = {"truth": {"a": 0.4}, "replicates": 12, "seed": 9, **QUIET}
    corrected = ei.recover(network, method="npe-is", **settings).coverage
    wanted = ei.recover(AUTOREGRESSION, LINEAR_DATA, method=by_grid, **settings).coverage
    errors = (corrected["mean"] - wanted["mean"]) / wanted["sd"]
    assert errors.abs().max() < 4 * np.sqrt(1 / 300 + 1 / 300)
    assert (corrected["sd"] / wanted["sd"]).mean() == pytest.approx(1, abs=0.07)


def test_a_network_for_another_design_is_refused(network):
    longer = pd.DataFrame({"t": range(1, 12), "y": 0.0})
    with pytest.raises(ei.InputError, match="trained on 8 rows"):
        ei.sbc(AUTOREGRESSION, longer, network=network, **QUIET)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"like": None}, "needs like="),
        ({"method": "npe_is"}, "Did you mean 'npe-is'"),
        ({"particle": 10}, "Did you mean 'particles'"),
        ({"model": SIR.with_parameters(TRUTH)}, "every parameter is fixed"),
        ({"model": "sir.toml"}, "Model.from_file"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ei.InputError, match=message):
        ei.sbc(**{"model": SIR, "like": REPORTS_FILE, **arguments}, **QUIET)
