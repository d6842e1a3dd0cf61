from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from checks.toys import QUIET, RIGHT, meanings
from scipy import stats

import epinfer as ei
from epinfer import linelist

SHORT = ei.LineListModel(priors="short")
BUNDLED = str(files("epinfer") / "examples/linelist_simulated.csv")
TRUTH = {
    "mu_inc": 1.6,
    "sigma_inc": 0.45,
    "mu_delta": 0.5,
    "sigma_delta": 2.5,
    "log_R_init": 0.5,
    "sigma_rw": 0.15,
    "phi_inv_sqrt": 1.0,
}


def from_prior(cases, rng):
    return SHORT.prior.constrain(SHORT.prior.draw(100, rng))


def lists_given(**settings):
    """The lists that a study hands to its method."""
    seen = []

    def spy(cases, rng):
        seen.append(cases)
        return from_prior(cases, rng)

    return seen, ei.recover(SHORT, method=spy, seed=1, **settings, **QUIET)


@pytest.fixture(scope="module")
def fit():
    cases = ei.read_linelist(BUNDLED, as_of="2020-02-01")
    return linelist.fit(SHORT, cases, seed=1, chains=2, draws=500, draws_only=True)


def test_the_fit_is_calibrated_with_every_quantity_ranked():
    study = ei.sbc(SHORT, max_cases=25, replicates=20, chains=1, seed=1, **RIGHT)
    assert study.summary()["passed"].all()
    assert study.failed_refits == 0
    assert {*TRUTH, "k", "serial_mean", "R_latest", "rough_log_likelihood"} < set(study.quantities)


@pytest.mark.parametrize("window", [0, 1])
def test_returning_the_prior_is_caught_by_the_score(window):
    study = ei.sbc(SHORT, method=from_prior, window=window, replicates=60, seed=2, **RIGHT)
    assert meanings(study)["rough_log_likelihood"] == "ignores data"


def test_whole_outbreaks_are_as_of_a_date_and_rejections_are_reported():
    seen, study = lists_given(truth=TRUTH, replicates=30, max_cases=20)
    assert all(not cases.complete and 10 <= len(cases) <= 40 for cases in seen)
    assert study.share_rejected > 0.3  # Most die out at once: extinction has chance 1 / R.
    assert "distorts" in repr(study)
    assert set(TRUTH) < set(study.quantities)


def test_only_outbreaks_that_ended_are_complete():
    """With R = 5 and no superspreading, all but a first case without offspring take off."""
    truth = TRUTH | {"log_R_init": np.log(5), "sigma_rw": 0.001, "phi_inv_sqrt": 0.01}
    seen, study = lists_given(truth=truth, replicates=3, complete=True, min_cases=1, max_cases=8)
    assert all(cases.complete and len(cases) <= 2 for cases in seen)
    assert study.share_rejected > 0.95


def test_a_list_keeps_its_windows_and_gets_negative_binomial_counts():
    cases = ei.read_linelist(BUNDLED, complete=True)
    seen, study = lists_given(like=cases, truth=TRUTH | {"sigma_rw": 1e-6}, replicates=100)
    assert all(np.array_equal(x.onset, cases.onset) and x.sources == cases.sources for x in seen)
    counts, wanted = np.ravel([x.offspring for x in seen]), stats.nbinom(1, 1 / (1 + np.exp(0.5)))
    assert counts.mean() == pytest.approx(
        wanted.mean(), abs=4 * wanted.std() / np.sqrt(counts.size)
    )
    assert counts.std() == pytest.approx(wanted.std(), rel=0.08)
    assert study.quantities == ("log_R_init", "sigma_rw", "phi_inv_sqrt", "k")


def test_delays_without_a_truth_come_from_the_list_itself():
    cases = ei.read_linelist(BUNDLED, as_of="2020-02-01")
    _, study = lists_given(like=cases, truth={"log_R_init": 0.5, "mu_delta": 0.4}, replicates=1)
    delays = study.experiment["design"]["delays"]
    assert delays["mu_delta"] == 0.4
    assert delays["mu_inc"] == pytest.approx(1.6, abs=0.25)


def test_the_model_predicts_its_own_simulation_and_not_altered_counts(fit):
    check = ei.posterior_predictive(fit, seed=1)
    assert check.series == ("incubation", "serial interval", "offspring")
    assert check.ok
    cases = fit.tables["cases"]
    assert check.bands.groupby("series")["observed"].sum().max() == len(cases)
    altered = replace(fit, tables={"cases": cases.assign(offspring=4.0)})
    assert "offspring: share with none is lower" in ei.posterior_predictive(altered, seed=1).verdict


def test_predicted_delays_allow_for_the_cut_off():
    """Of those infected on the day a week before the cut-off, only the quick are listed."""
    exposure = dict.fromkeys(["exposure_lower", "exposure_upper"], "2020-01-01")
    table = pd.DataFrame({"id": range(40), "onset": "2020-01-05", **exposure, "source": "imported"})
    model = SHORT.with_priors(TRUTH | {"mu_inc": "Normal(2, 1e-6)", "skew_inc": 0})
    check = ei.prior_predictive(model, ei.read_linelist(table, as_of="2020-01-07"), n=500, seed=2)
    start, days = np.linspace(0.0005, 0.9995, 1000)[:, None], np.arange(8)
    below = stats.lognorm.cdf(days - start, 0.45, scale=np.exp(2))
    later = np.diff(below)[:, 1:]  # Those ill on the day of exposure are not checked.
    wanted = np.mean(later @ days[1:-1] / later.sum(axis=1))
    assert check.simulated["incubation: mean"].mean() == pytest.approx(wanted, abs=0.04)


def test_windows_that_are_cut_at_onset_are_not_taken_for_short_incubation():
    rng, first = np.random.default_rng(0), pd.Timestamp("2020-01-01")
    ill = np.floor(rng.uniform(0, 5, 600) + rng.lognormal(1.6, 0.45, 600))
    # Half were exposed for five days. The rest live with the source, so their windows run to onset.
    days = {"onset": ill, "exposure_upper": np.where(np.arange(600) % 2, ill, np.minimum(ill, 4))}
    table = pd.DataFrame({name: first + pd.to_timedelta(x, "D") for name, x in days.items()})
    cases = ei.read_linelist(table.assign(exposure_lower=first), complete=True)
    model = ei.LineListModel(
        delays_only=True, priors={"mu_inc": "Normal(1.6, 1e-6)", "sigma_inc": 0.45}
    )
    assert ei.prior_predictive(model, cases, n=500, seed=1).ok


def test_priors_for_another_disease_are_flagged():
    cases = ei.read_linelist(BUNDLED, as_of="2020-02-11")
    assert ei.prior_predictive(SHORT, cases, seed=3).ok
    wrong = SHORT.with_priors({"mu_inc": "Normal(3, 0.1)"})
    assert "incubation: mean is lower" in ei.prior_predictive(wrong, cases, seed=3).verdict


def test_outbreaks_from_the_prior_die_out_as_a_branching_process_does():
    model = SHORT.with_priors(TRUTH | {"log_R_init": np.log(0.5)} | {"sigma_rw": 1e-6})
    check = ei.prior_predictive(model, n=400, days=200, seed=4)
    assert np.mean(check.simulated["cases"] == 1) == pytest.approx(1 / 1.5, abs=0.095)
    assert "No data" in check.verdict


def test_reweighting_agrees_with_a_refit_under_the_stronger_prior(fit):
    stronger = {"mu_inc": f"Normal(1.6, {0.2 / 2**0.5})", "sigma_rw": "Gamma(shape=7, scale=0.1)"}
    refitted = ei.prior_sensitivity(fit, {"stronger": stronger}, seed=5).summary()
    powered = ei.prior_sensitivity(fit).summary().set_index(["change", "parameter"])
    row = powered.loc["stronger prior on sigma_rw", "sigma_rw"]
    other = refitted.set_index("parameter").loc["sigma_rw"]
    assert (row["shift"], row["width_ratio"]) == pytest.approx(
        (other["shift"], other["width_ratio"]), abs=0.2
    )
    assert row["sensitive"]
    assert not powered.loc["stronger prior on sigma_rw", "mu_inc"]["sensitive"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"like": BUNDLED}, "takes no list"),
        ({"method": "pmcmc"}, "Choose from: nuts"),
        ({"max_case": 20}, "Did you mean 'max_cases'"),
        ({"max_cases": 5}, "at least 10"),
        ({"chains": 0}, "chains must be"),
        ({"window": -1}, "window must be"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(ei.InputError, match=message):
        ei.sbc(SHORT, **settings, **QUIET)
