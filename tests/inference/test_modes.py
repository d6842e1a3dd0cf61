"""Modes too narrow for a population to find, against their known masses."""

import numpy as np
import pytest
from models import REPORTS_FILE, SIR, table

import epinfer as ei
from epinfer.inference.importance.fitting import correct
from epinfer.inference.method import Context
from epinfer.inference.proposals.mixture import Mixture
from epinfer.inference.settings import ImportanceSettings
from epinfer.series import prepare

ONE_ZERO = table([1, 2], y=[0, np.nan])
NARROW = ei.Model(
    parameters={"a": "Uniform(-10, 10)"},
    observe={"y": "Normal(min(abs(a + 5) + 2.5, 100 * abs(a - 5)), 0.5)"},
)
BROAD_PART = f"(a + 4)**2 + (b + 4)**2 + {4 * np.log(40)}"
TWINS = ei.Model(
    parameters={"a": "Uniform(-10, 10)", "b": "Uniform(-10, 10)"},
    observe={"y": f"Normal(sqrt(min({BROAD_PART}, 1600 * ((a - 4)**2 + (b - 4)**2))), 1)"},
)


@pytest.mark.parametrize("method", ["pmcmc", "nuts"])
@pytest.mark.parametrize("seed", range(5))
def test_a_narrow_mode_that_holds_nearly_all_the_mass_is_found(seed, method):
    result = ei.fit(NARROW, ONE_ZERO, method=method, seed=seed, progress=False)
    assert (result.ok, result.method) == (True, method)
    assert result.draws.a.quantile([0.16, 0.84]).tolist() == pytest.approx([4.995, 5.005], abs=1e-3)
    assert result.log_evidence == pytest.approx(np.log(1 / 100 / 20), abs=0.06)


@pytest.mark.parametrize("method", ["pmcmc", "nuts"])
@pytest.mark.parametrize("seed", range(5))
def test_two_modes_of_equal_mass_and_very_unequal_width_get_half_each(seed, method):
    result = ei.fit(TWINS, ONE_ZERO, method=method, seed=seed, progress=False)
    assert (result.ok, result.method) == (True, method)
    assert (result.draws.a > 3.5).mean() == pytest.approx(0.5, abs=0.06)
    assert result.log_evidence == pytest.approx(
        np.log(2 * np.sqrt(2 * np.pi) / 1600 / 400), abs=0.06
    )


def test_the_exact_correction_finds_a_mode_that_its_proposal_lacks():
    problem = prepare(TWINS, ONE_ZERO)
    centre = problem.parameters.prior.unconstrain({"a": [-4], "b": [-4]})
    result = correct(
        problem,
        Mixture(np.ones(1), centre, 0.25 * np.eye(2)[None]),
        ImportanceSettings(),
        Context(1),
    )
    assert result.ok
    assert (result.draws.a > 3.5).mean() == pytest.approx(0.5, abs=0.05)


def test_a_search_that_finds_nothing_changes_no_draw(monkeypatch):
    searched = ei.fit(SIR, REPORTS_FILE, seed=1, target_ess=100, progress=False)
    monkeypatch.setattr("epinfer.inference.pmcmc.tempering.find_missed_modes", lambda *_: None)
    assert ei.fit(SIR, REPORTS_FILE, seed=1, target_ess=100, progress=False).draws.equals(
        searched.draws
    )
