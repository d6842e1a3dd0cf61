import numpy as np
import pandas as pd
import pytest
from models import REPORTS_FILE, SIR, table
from scipy import stats

import epinfer as ei
from epinfer.series import prepare

RATE = ei.Model(
    time_unit="day",
    dt=1,
    parameters={"rate": "Gamma(shape=20, rate=2)"},
    initial={"x": 0},
    update={"x": "x"},
    observe={"y": "Poisson(rate)"},
)


def conjugate_fit(data):
    """The exact posterior, with the model and data as any fit holds them."""
    problem, y = prepare(RATE, data), data["y"].dropna()
    shape, rate = 20 + y.sum(), 2 + len(y)
    draws = np.random.default_rng(0).gamma(shape, 1 / rate, (1, 20_000))
    held = {"model": problem.description(), "tables": problem.tables()}
    return ei.Fit(posterior={"rate": draws}, method="exact", seed=0, **held), shape, rate


def test_prior_predictions_are_negative_binomial():
    data = pd.DataFrame({"t": range(1, 6), "y": [9, np.nan, 14, 12, 16]})
    check = ei.prior_predictive(RATE, data, n=20_000, seed=1)
    one, total = stats.nbinom(20, 2 / 3), stats.nbinom(20, 2 / 6)
    assert list(check.bands["at"]) == [1, 3, 4, 5]
    for column, share in (("lower_95", 0.025), ("median", 0.5), ("upper_95", 0.975)):
        assert check.bands[column].to_numpy() == pytest.approx(one.ppf(share), abs=1)
    row = check.summary().iloc[0]
    assert (row["statistic"], row["observed"]) == ("y: total", 51)
    assert row["p_value"] == pytest.approx(2 * total.sf(50), abs=0.022)
    assert check.ok


def test_a_prior_that_rules_the_data_out_is_flagged():
    check = ei.prior_predictive(SIR.with_parameters({"beta": "Uniform(0.1, 0.2)"}), REPORTS_FILE)
    assert not check.ok
    assert "reports: total is higher" in check.verdict


def test_posterior_predictions_use_a_saved_fit_with_weeks(tmp_path):
    weeks = [f"2024-W{week:02}" for week in range(1, 31)]
    data = pd.DataFrame({"week": weeks, "y": np.random.default_rng(2).poisson(15, 30)})
    fit, shape, rate = conjugate_fit(data)
    fit.save(tmp_path, report=False)
    check = ei.posterior_predictive(tmp_path, n=20_000, seed=2)
    total, wanted = check.simulated["y: total"], stats.nbinom(shape, rate / (rate + 30))
    assert total.mean() == pytest.approx(wanted.mean(), abs=4 * wanted.std() / np.sqrt(20_000))
    assert total.std() == pytest.approx(wanted.std(), rel=0.02)
    assert list(check.bands["observed"]) == list(data["y"])
    assert check.ok


def test_noise_beyond_the_model_is_flagged():
    y = np.random.default_rng(3).negative_binomial(2, 2 / 12, 40)
    check = ei.posterior_predictive(
        conjugate_fit(pd.DataFrame({"t": range(40), "y": y}))[0], seed=3
    )
    assert "y: roughness is higher" in check.verdict
    assert "y: total" not in check.verdict


def test_a_fit_without_a_model_is_refused():
    with pytest.raises(ei.InputError, match="does not hold"):
        ei.posterior_predictive(ei.Fit(posterior={"a": np.zeros((1, 9))}, method="m", seed=0))


@pytest.mark.parametrize(("rows", "sensitive"), [(2, True), (400, False)])
def test_sensitivity_matches_the_conjugate_posteriors(rows, sensitive):
    fit, shape, rate = conjugate_fit(pd.DataFrame({"t": range(rows), "y": 13}))
    result, base = ei.prior_sensitivity(fit), stats.gamma(shape, scale=1 / rate)
    table = result.summary()
    assert list(table["change"]) == ["weaker prior on rate", "stronger prior on rate"]
    for row, power in zip(table.itertuples(), (0.5, 2), strict=True):
        other = stats.gamma(shape + 19 * (power - 1), scale=1 / (rate + 2 * (power - 1)))
        assert row.shift == pytest.approx((other.median() - base.median()) / base.std(), abs=0.04)
        assert row.width_ratio == pytest.approx(other.std() / base.std(), abs=0.04)
    assert ("depend on the priors: rate" in repr(result)) == sensitive


def prior_only_fit(priors, **draws):
    problem = prepare(ei.Model(parameters=priors, observe={"y": "Poisson(1)"}), table([1, 2], y=1))
    posterior = {name: x[None] for name, x in draws.items()}
    made = {"model": problem.description(), "tables": problem.tables()}
    return ei.Fit(posterior=posterior, method="exact", seed=1, **made)


@pytest.mark.parametrize(("centre", "flagged"), [(3, False), (4.9, True), (6, True)])
def test_mass_at_a_uniform_priors_bound_is_flagged(centre, flagged):
    draws = stats.truncnorm.rvs(-np.inf, (5 - centre) / 0.3, centre, 0.3, 4000, random_state=1)
    table = ei.prior_sensitivity(prior_only_fit({"x": "Uniform(0, 5)"}, x=draws)).summary()
    assert list(table.change[table.sensitive]) == ["no bound at 5 on x"] * flagged


def test_powering_a_dependent_prior_leaves_its_parent_alone_when_there_are_no_data():
    rng = np.random.default_rng(1)
    tau = rng.lognormal(0, 1, 20_000)
    priors = {"tau": "LogNormal(0, 1)", "x": "Normal(0, tau)"}
    table = ei.prior_sensitivity(prior_only_fit(priors, tau=tau, x=rng.normal(0, tau))).summary()
    table = table.set_index(["change", "parameter"])
    for change in ("weaker prior on x", "stronger prior on x"):
        assert table.loc[change, "tau"]["shift"] == pytest.approx(0, abs=0.04)
    assert table.loc["stronger prior on x", "x"]["width_ratio"] == pytest.approx(0.5**0.5, abs=0.04)
