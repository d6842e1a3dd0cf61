"""Parameters and paths with named dimensions, from the prior to the saved folder."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import epinfer as ei
from epinfer.checks.studies.experiment import PriorExperiment
from epinfer.distributions.packing import Packer
from epinfer.model import Parameters

AGES = {"age": ["child", "adult"]}
QUIET = {"replicates": 60, "seed": 1, "threads": 1, "progress": False}


def by_age_and_date():
    rng = np.random.default_rng(1)
    means = {"rho": [0.1, 0.9], "C": [[1, 2], [3, 4]], "log_R": [5, 6, np.nan], "age": 7}
    posterior = {k: rng.normal(x, 1e-3, (2, 20, *np.shape(x))) for k, x in means.items()}
    dims = {"rho": ["age"], "C": ["age", "age"], "log_R": ["knot"]}
    coords = AGES | {"knot": np.datetime64("2020-01-05") + np.arange(0, 21, 7)}
    return ei.Fit(posterior=posterior, dims=dims, coords=coords, method="mine", seed=1)


def test_each_level_is_named_in_the_tables(tmp_path):
    by_age_and_date().save(tmp_path, report=False)
    expected = {"rho[child]": 0.1, "rho[adult]": 0.9, "C[child,child]": 1, "C[child,adult]": 2}
    expected |= {"C[adult,child]": 3, "C[adult,adult]": 4}
    expected |= {"log_R[2020-01-05]": 5, "log_R[2020-01-12]": 6, "age": 7}
    for means in (
        pd.read_csv(tmp_path / "summary.csv", index_col="parameter")["mean"],
        pd.read_csv(tmp_path / "draws.csv").iloc[:, 2:-3].mean(),
        ei.load(tmp_path).summary().set_index("parameter")["mean"],
    ):
        assert list(means.index) == list(expected)
        assert dict(means) == pytest.approx(expected, abs=1e-3)


def test_levels_are_coordinates_in_the_file(tmp_path):
    fit = by_age_and_date()
    replace(fit, posterior={k: x for k, x in fit.posterior.items() if k != "age"}).save(tmp_path)
    assert "rho[adult]" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        draws = tree["posterior"].dataset
        assert draws["rho"].sel(age="adult").mean() == pytest.approx(0.9, abs=1e-3)
        assert draws["C"].sel(age="adult", age_="child").mean() == pytest.approx(3, abs=1e-3)
        assert draws["log_R"].sel(knot="2020-01-12").mean() == pytest.approx(6, abs=1e-3)


def test_dates_do_not_drown_what_is_printed():
    shown = repr(by_age_and_date())
    assert ("rho[adult]" in shown, "log_R" in shown) == (True, False)


@pytest.mark.parametrize(
    ("age", "message"), [(["a", "b", "c"], "is shaped"), (["a", "a"], "more than one value")]
)
def test_levels_must_fit_the_draws(age, message):
    fit = by_age_and_date()
    with pytest.raises(ValueError, match=message):
        replace(fit, coords={**fit.coords, "age": age})


@given(st.lists(st.lists(st.integers(1, 3), max_size=3), max_size=3))
def test_gathering_undoes_flattening(shapes):
    rng = np.random.default_rng(1)
    arrays = {f"x{i}": rng.random((2, *shape)) for i, shape in enumerate(shapes)}
    packer = Packer.by_position({name: x.shape[1:] for name, x in arrays.items()})
    flat = packer.flatten(arrays)
    assert sum(x.size for x in arrays.values()) == 2 * len(flat)
    np.testing.assert_equal(packer.gather(flat), arrays)


def prior_of(**parameters):
    return Parameters(ei.Model(dimensions=AGES, parameters=parameters).structure, None).prior


def test_a_prior_with_levels_is_the_product_of_theirs():
    own = {"values": [ei.Normal(1, 2), ei.Normal(3, 4)], "by": "age"}
    prior = prior_of(mu=ei.Normal(0, 1), a={"prior": "Normal(mu, 0.5)", "by": "age"}, b=own)
    assert prior.names == ("mu", "a[child]", "a[adult]", "b[child]", "b[adult]")
    z = prior.draw(5, np.random.default_rng(1))
    values = prior.packer.gather(prior.constrain(z))
    expected = stats.norm.logpdf(values["mu"])
    expected += stats.norm.logpdf(values["a"], values["mu"][:, None], 0.5).sum(axis=1)
    expected += stats.norm.logpdf(values["b"], [1, 3], [2, 4]).sum(axis=1)
    assert prior.log_density(z) - prior.log_jacobian(z) == pytest.approx(expected)


def conjugate(data, rng):
    """Draw two means from their posterior, which is wrong for the second."""
    return rng.normal(data / 2 + [0, 1], 0.5**0.5, (1, 200, 2))


class Named(PriorExperiment):
    independent_draws = True
    prior = prior_of(mu={"prior": ei.Normal(0, 1), "by": "age"})

    def simulate(self, values, rng):
        return rng.normal(self.prior.packer.gather(values)["mu"])

    def fit(self, data, rng):
        levels = self.prior.packer._asdict()
        return ei.Fit(posterior={"mu": conjugate(data, rng)}, method="mine", seed=1, **levels)


class Numbered(ei.Experiment):
    independent_draws = True

    def draw(self, n, rng):
        return {"mu": rng.normal(size=(n, 2))}

    def simulate(self, values, rng):
        return rng.normal(values["mu"])

    def fit(self, data, rng):
        return {"mu": conjugate(data, rng)}


@pytest.mark.parametrize(
    ("experiment", "right", "wrong"),
    [(Named(), "mu[child]", "mu[adult]"), (Numbered(), "mu[0]", "mu[1]")],
)
def test_calibration_finds_the_level_that_is_wrong(experiment, right, wrong):
    study = ei.sbc(experiment, **QUIET)
    assert {right, wrong} <= set(study.summary()["parameter"])
    assert (right in study.verdict, wrong in study.verdict) == (False, True)


def test_paths_with_levels_reopen(tmp_path):
    values = {"I": np.arange(12).reshape(3, 2, 2), "path": np.ones((3, 2))}
    levels = {"dims": {"I": ["age"]}, "coords": AGES, "time_name": "week", "times": [1, 2]}
    made = ei.Paths(kind="states", values=values, parameters={}, seed=1, **levels)
    made.save(tmp_path, report=False)
    paths = ei.load(tmp_path)
    assert paths.summary().set_index(["quantity", "week"])["median"]["I[adult]", 2] == 7
    assert paths.samples()["I[child]"].tolist() == [0, 2, 4, 6, 8, 10]
    assert list(paths.coords["age"]) == AGES["age"]
    np.testing.assert_equal(dict(paths.values), values)


def test_a_likelihood_needs_no_value_for_what_only_a_prior_uses():
    pooled = {"mu": "Normal(0, 1)", "a": {"prior": "LogNormal(mu, 0.5)", "by": "age"}}
    model = ei.Model(dimensions=AGES, parameters=pooled, observe={"y": "Poisson(sum(a))"})
    data = pd.DataFrame({"t": [1, 2], "y": [3, 5]})
    found = ei.pfilter(model, data, {"a": [1, 3]}, particles=1).log_likelihood
    assert found == pytest.approx(stats.poisson.logpmf([3, 5], 4).sum())
    with pytest.raises(ei.InputError, match=r"needs a value for a\[adult\]\."):
        ei.pfilter(model, data, {"a[child]": 1})
