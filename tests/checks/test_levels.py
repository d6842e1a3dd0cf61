"""Checks and methods on models with levels."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import strata
from scipy import stats

import epinfer as ei
from epinfer.checks.predictive.one_step import DRAWS, check_one_step
from epinfer.inference.settings import PMCMCSettings, starting_points
from epinfer.series import prepare

PLACES, ROWS = [f"p{n}" for n in range(160)], 21
MEANS = np.geomspace(0.5, 200, len(PLACES))


@cache
def wide():
    parameters = {"scale": "Gamma(shape=2, rate=2)", "mu": {"values": [*MEANS], "by": "place"}}
    observe = {"y": "Poisson(scale * mu)"}
    keys = {"time_unit": "day", "dimensions": {"place": PLACES}}
    return ei.Model(**keys, parameters=parameters, observe=observe)


def wide_problem(factors=1.0, seed=0):
    y = np.random.default_rng(seed).poisson(MEANS * factors, (ROWS, len(PLACES)))
    data = pd.DataFrame(y, columns=[f"y[{place}]" for place in PLACES])
    data.insert(0, "date", pd.date_range("2031-03-03", periods=ROWS))
    return prepare(wide(), data)


def at_the_truth(problem):
    thetas = problem.parameters.complete({"scale": np.ones(DRAWS)}, DRAWS)
    return check_one_step(problem, thetas, None, np.random.default_rng(1), 1)


def fit_of(problem, **posterior):
    about = {"model": problem.description(), "tables": problem.tables()}
    packed = problem.parameters.prior.packer.fields({k: x[None] for k, x in posterior.items()})
    return ei.Fit(**packed, method="exact", seed=1, **about)


def changed(factor, rows=slice(None), place=slice(None)):
    factors = np.ones((ROWS, len(PLACES)))
    factors[rows, place] = factor
    return factors


@pytest.mark.parametrize("seed", range(3))
def test_a_right_model_of_160_levels_raises_no_alarm(seed):
    found = at_the_truth(wide_problem(seed=seed))
    assert (found.failures, found.cautions) == ([], [])


@pytest.mark.parametrize(
    ("factors", "words"),
    [
        (changed(1.6, place=100), "does not fit y[p100]: "),
        (changed(3.5, 9, 100), "does not fit y[p100]: at 2031-03-12 the value"),
        (changed(1.04, slice(10, None)), "does not fit y: from 2031-03-1"),
    ],
    ids=["one level", "one cell", "too little to see in any level"],
)
def test_the_one_step_check_names_what_misfits(factors, words):
    assert words in at_the_truth(wide_problem(factors)).failures[0]


@pytest.mark.parametrize(("factor", "side"), [(1, ""), (1.4, "higher"), (0.65, "lower")])
def test_simulations_find_one_odd_level_among_160(factor, side):
    fit = fit_of(wide_problem(changed(factor, place=100)), scale=np.ones(10))
    check = ei.posterior_predictive(fit, n=500, seed=1, threads=1)
    assert (len(check.summary()), check.ok, check.warnings) == (10, not side, ())
    assert (f"y[p100]: total (oddest of 160) is {side}" in check.verdict) == bool(side)
    assert check.simulated["y: total"].mean() == pytest.approx(ROWS * MEANS.sum(), rel=0.001)


def test_a_fit_keeps_its_checks_by_level():
    fit, columns = strata.fit(), [f"infection[{age}]" for age in strata.AGES]
    observed, simulated = (fit.datasets[x] for x in ("observed_data", "posterior_predictive"))
    assert simulated["infection"].dims == ("chain", "draw", "date", "age")
    np.testing.assert_array_equal(
        observed["infection"].sel(age=strata.AGES), strata.data()[columns]
    )
    total = fit.outputs["predictions"].query("quantity == 'infection'")
    np.testing.assert_array_equal(total["observed"], strata.data()[columns].sum(axis=1))


@pytest.mark.parametrize("levels", [2, 40])
def test_sensitivity_powers_the_levels_together_while_the_draws_can_carry_it(levels):
    model = ei.Model(
        dimensions={"place": PLACES[:levels]},
        parameters={"x": {"prior": "Normal(0, 1)", "by": "place"}},
        observe={"y": "Normal(sum(x), 1)"},
    )
    draws = np.random.default_rng(1).normal(0.5, 0.5, (levels, 8000))
    problem = prepare(model, pd.DataFrame({"t": [1, 2], "y": 0.0}))
    table = ei.prior_sensitivity(fit_of(problem, **dict(zip(model.fitted, draws, strict=True))))
    table = table.summary().set_index(["change", "parameter"])
    row = table.loc["stronger prior on x" + "[p1]" * (levels > 2), "x[p1]"]
    exact = stats.norm(0.5 * 4 / 5, 5**-0.5)  # The precision of 4 gains 1.
    assert row["shift"] == pytest.approx((exact.mean() - 0.5) / 0.5, abs=0.04)
    assert row["width_ratio"] == pytest.approx(exact.std() / 0.5, abs=0.04)


@pytest.mark.parametrize(
    ("rho", "expected"),
    [
        ({"rho": 0.2}, [0.2, 0.2]),
        ({"rho[<b>]": 0.3, "rho": 0.2}, [0.2, 0.3]),
        ({"rho": {"<b>": 0.3, "=1+1": 0.2}}, [0.2, 0.3]),
        ({"rho": pd.Series({"<b>": 0.3, "=1+1": 0.2})}, [0.2, 0.3]),
        ({"rho": [0.2, 0.3, 0.5]}, [0.2, 0.3]),
    ],
)
def test_a_start_is_given_by_level(rho, expected):
    prior = prepare(strata.model(), strata.data()).parameters.prior
    values = prior.constrain(starting_points({"q": 0.05} | rho, prior))
    np.testing.assert_allclose(np.ravel([*values.values()]), [0.05, *expected])
    assert starting_points(strata.fit().posterior, prior).shape == (len(strata.fit().draws), 3)
    assert list(PMCMCSettings(proposal={"rho": 2, "q": 1}).walk_sds(prior.names)) == [1, 2, 2]


def test_a_truth_is_given_by_level():
    def true_draws(data):
        return strata.fit()

    options = {"method": true_draws, "replicates": 1, "threads": 1, "progress": False}
    for truth in ({"rho": 0.2, "rho[<b>]": 0.3}, {"rho": {"<b>": 0.3, "=1+1": 0.2}}):
        study = ei.recover(strata.model(), strata.data(), truth=truth, **options)
        found = study.summary().set_index("parameter")["truth"]
        assert found[["rho[=1+1]", "rho[<b>]", "missed[<b>]"]].tolist() == [0.2, 0.3, 0.7]
        assert study.settings["drawn"] == ["q"]


def test_values_are_reported_alike_in_batches(monkeypatch):
    monkeypatch.setattr("epinfer.model.parameters.BATCH_CELLS", 1000)
    fit, parameters = strata.fit(), prepare(strata.model(), strata.data()).parameters
    found = parameters.reported({name: fit.scalars[name] for name in parameters.prior.names})
    np.testing.assert_array_equal(found["missed[<b>]"], 1 - fit.scalars["rho[<b>]"])


def test_a_comparison_takes_every_level_of_a_name():
    draws = strata.fit().draws
    found = ei.compare(draws[:100], draws[-100:], parameters=["rho"]).summary()
    assert list(found["parameter"]) == [f"rho[{age}]" for age in strata.AGES]


def test_a_model_and_its_fit_need_none_of_its_files(tmp_path):
    pd.DataFrame(strata.CONTACTS, strata.AGES, strata.AGES).to_csv(file := tmp_path / "c.csv")
    model = strata.model().with_parameters({"contacts": file})
    fit = fit_of(
        prepare(model, strata.data()), **{k: x[0] for k, x in strata.fit().scalars.items()}
    )
    fit.save(tmp_path / "fit", report=False)
    sent = pickle.dumps(prepare(model, strata.data()))  # As to a Dask worker.
    file.unlink()
    assert pickle.loads(sent).model.to_dict() == strata.model().to_dict()
    options = {"draws": 20, "particles": 64, "seed": 1, "threads": 1, "progress": False}
    before, after = (ei.forecast(x, 2, **options) for x in (fit, ei.load(tmp_path / "fit")))
    assert after.samples().equals(before.samples())


def test_a_network_keeps_its_levels_and_refuses_another_matrix(tmp_path):
    options = {"seed": 1, "threads": 1, "progress": False}
    training = {"simulations": 300, "estimator": "mdn", "members": 1, "effort": 0.05}
    ei.train(strata.model(), strata.data(), **training, **options).save(tmp_path)
    network = ei.load(tmp_path)
    fit = network.fit(strata.data(), 50, seed=1)
    assert (fit.posterior["rho"].shape, list(fit.coords["age"])) == ((1, 50, 3), strata.AGES)
    other = strata.model().with_parameters({"contacts": np.transpose(strata.CONTACTS)})
    with pytest.raises(ei.InputError, match="trained on a model with other values of contacts"):
        ei.fit(other, strata.data(), method="npe", network=network, **options)
