"""The groups that ArviZ needs for its predictive plots and for cross-validation."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import epinfer as ei
from epinfer.checks.predictive import datasets
from epinfer.series import prepare

GROWTH = """
time_unit = "day"
t0 = 2020-03-02
[parameters]
r = "Uniform(1, 2)"
[initial]
x = 10
[update]
x = "{update}"
[observe]
cases = "Poisson(x)"
gauge = "Normal(r, 0.000001)"
"""
DATES = pd.date_range("2020-03-02", periods=6)
DATA = pd.DataFrame(
    {"date": DATES, "cases": [12, 15, 16, 22, 24, 31], "gauge": [np.nan, 1.2, 1.2, 1.2, 1.2, 1.2]}
)


def checked(folder, update="r * x", draws=700):
    """Check and save a fit whose draws the gauge gives away."""
    (folder / "growth.toml").write_text(GROWTH.format(update=update))
    problem = prepare(ei.Model.from_file(folder / "growth.toml"), DATA)
    posterior = {"r": np.random.default_rng(1).uniform(1.1, 1.3, (3, draws))}
    about = {"model": problem.description(), "tables": problem.tables()}
    fit = ei.Fit(posterior=posterior, method="pmcmc", seed=1, **about)
    ei.check_fit(fit, states=False).save(folder / "fit", report=False)
    return xr.load_datatree(folder / "fit" / "fit.nc")


@pytest.mark.parametrize(("draws", "kept"), [(700, 666), (50, 50)])
def test_each_simulation_and_likelihood_lies_under_its_own_draw(tmp_path, draws, kept):
    tree = checked(tmp_path, draws=draws)
    observed, simulated = tree["observed_data"], tree["posterior_predictive"]
    assert observed["cases"].to_series().to_dict() == dict(zip(DATES, DATA["cases"], strict=True))
    assert (simulated["cases"].dims, simulated["cases"].shape) == (
        ("chain", "draw", "date"),
        (3, kept, 6),
    )
    assert list(simulated["gauge_date"].values) == list(DATES[1:])
    r = tree["posterior"]["r"].sel(draw=simulated["draw"].values)
    assert abs(simulated["gauge"] - r).max() < 1e-5
    exact = stats.poisson.logpmf(DATA["cases"], 10 * r.values[..., None] ** np.arange(1, 7))
    np.testing.assert_allclose(tree["log_likelihood"]["cases"], exact, 1e-9)
    for name, group in ei.load(tmp_path / "fit").datasets.items():
        assert group.equals(tree[name].to_dataset())


def test_likelihoods_add_up_to_the_filters_across_gaps_and_lags(tmp_path):
    text = GROWTH.format(update="r * x").replace("Poisson(x)", "Poisson(x / 2 + lag(x, 1) + t)")
    (tmp_path / "lagged.toml").write_text(text.replace("0.000001", "0.1"))
    model, data = ei.Model.from_file(tmp_path / "lagged.toml"), DATA.drop(index=3)
    fit = ei.fit(model, data, draws=20, seed=1, states=False, progress=False)
    logs = fit.datasets["log_likelihood"].sel(chain=1, draw=7)
    exact = ei.pfilter(model, data, {"r": fit.posterior["r"][1, 7]}, particles=1)
    assert sum(float(x.sum()) for x in logs.values()) == pytest.approx(exact.log_likelihood)


def test_random_states_leave_no_pointwise_likelihood(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MOST_VALUES", 1000)
    tree = checked(tmp_path, update="Poisson(r * x)")
    assert "log_likelihood" not in tree
    assert 900 < sum(x.size for x in tree["posterior_predictive"].values()) <= 1000
