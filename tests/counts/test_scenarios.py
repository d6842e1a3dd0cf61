"""Paths and scenarios by level, on a model whose future can be worked out by hand."""

import numpy as np
import pandas as pd
import pytest
import strata
from models import table

import epinfer as ei
from epinfer.cli.options import pairs

AGES, CONTACTS = ["young", ">=65"], np.array([[2.0, 1.0], [3.0, 5.0]])
MODEL = ei.Model(
    time_unit="day",
    dt=1,
    dimensions={"age": AGES},
    parameters={
        "noise": "Uniform(1, 2)",
        "rho": {"values": [0.5, 0.25], "by": "age"},
        "missed": "1 - rho",
        "contacts": {"values": CONTACTS.tolist(), "by": ["age", "age"]},
        "w": {"values": [1, 2, 3, 4, 5, 6, 7], "by": "weekday"},
        "only_young": {"values": [1, 1], "by": "age"},
        "wait": 2,
    },
    initial={"X": {"values": [1, 10], "by": "age"}},
    update={"X": "X + 1"},
    totals={"met": "contacts @ X", "unseen": "missed * X", "daily": "w * only_young['young']"},
    observe={"y": "Normal(rho * delayed(met, wait), noise)"},
)
DAYS = pd.date_range("2031-03-03", periods=6)  # From a Monday.


def x_on(day):
    return np.array([1.0, 10.0]) + day


@pytest.fixture(scope="module")
def fit():
    runs = ei.simulate(MODEL, DAYS, {"noise": 1.5}, seed=1)
    data = table(DAYS, **{f"y[{age}]": runs[f"y[{age}]"] for age in AGES})
    return ei.fit(MODEL, data, draws=100, seed=1, threads=1, states=False, progress=False)


def ahead(fit, scenario, horizon=2):
    """Return the first path. Without noise, all are the same."""
    paths = ei.forecast(fit, horizon, {"noise": 0} | scenario, draws=3, threads=1, progress=False)
    return {name: x[0] for name, x in paths.values.items()}


@pytest.mark.parametrize(
    ("scenario", "rho", "missed"),
    [
        ({}, [0.5, 0.25], [0.5, 0.75]),
        ({"rho": 0.2}, [0.2, 0.2], [0.8, 0.8]),
        ({"rho[>=65]": 0.1, "rho": 0.2}, [0.2, 0.1], [0.8, 0.9]),
        ({"rho[young]": "rho / 5"}, [0.1, 0.25], [0.9, 0.75]),
        ({"rho": "rho['young'] if age == '>=65' else 0"}, [0, 0.5], [1, 0.5]),
        ({"rho": {">=65": 0.3, "young": "2 * rho"}}, [1, 0.3], [0, 0.7]),
        ({"rho": pd.Series({">=65": 0.3, "young": 0.4})}, [0.4, 0.3], [0.6, 0.7]),
        ({"missed[young]": 0, "rho": 0.2}, [0.2, 0.2], [0, 0.8]),
    ],
)
def test_a_scenario_changes_the_levels_that_it_names(fit, scenario, rho, missed):
    found = ahead(fit, scenario)
    np.testing.assert_allclose(found["y"], [rho * (CONTACTS @ x_on(day)) for day in (4, 5)])
    np.testing.assert_allclose(found["unseen"], [missed * x_on(day) for day in (6, 7)])


CLOSED = pd.DataFrame([[7, 0], [1, 4]], pd.Index(AGES[::-1], name="age"), AGES)


@pytest.mark.parametrize(
    ("scenario", "contacts"),
    [
        ({"contacts": "0.5 * contacts"}, CONTACTS / 2),
        ({"contacts[young,>=65]": 0}, [[2, 0], [3, 5]]),
        ({"contacts[young]": "contacts / 2"}, [[1, 0.5], [3, 5]]),
        ({"contacts": CLOSED}, [[1, 4], [7, 0]]),
        ({"contacts": "closed.csv"}, [[1, 4], [7, 0]]),
    ],
)
def test_a_new_matrix_acts_from_the_last_row_on(fit, scenario, contacts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CLOSED.to_csv("closed.csv")
    met = [CONTACTS @ x_on(4), CONTACTS @ x_on(5), contacts @ x_on(6)]
    np.testing.assert_allclose(ahead(fit, scenario, 3)["y"], np.array(met) * [0.5, 0.25])


def test_a_forecast_keeps_the_table_of_its_scenario(fit, tmp_path):
    ei.forecast(fit, 1, {"contacts": CLOSED}, draws=3, progress=False).save(tmp_path, report=False)
    settings = ei.load(tmp_path).settings
    assert settings["scenario"] == {"contacts": "a table"}
    assert settings["tables"]["contacts"]["values"] == [[1, 4], [7, 0]]


@pytest.mark.parametrize("wait", [1, 5])
def test_a_changed_delay_reads_the_past_however_far_back(fit, wait):
    expected = [[0.5, 0.25] * (CONTACTS @ x_on(day - wait)) for day in (6, 7)]
    np.testing.assert_allclose(ahead(fit, {"wait": wait})["y"], expected)


def test_a_weekday_can_change_alone(fit):
    np.testing.assert_allclose(ahead(fit, {"w[Monday]": 9})["daily"], [7, 9])


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ({"w[Friday]": 9}, r"w\[Friday\] cannot alter"),
        ({"only_young[>=65]": 2, "rho": 1}, r"only_young\[>=65\] cannot alter"),
        ({"rho[old]": 0.1}, "'old' is not a level of age"),
        ({"noise": "rho"}, "noise has no levels of age"),
        ({"contacts[young]": [1, 2]}, "takes one value"),
        ({"rho": [1, 2, 3]}, "lists 3 where age has 2"),
        ({"contacts": CLOSED.rename(columns={"young": "child"})}, "child|young"),
    ],
)
def test_scenarios_by_level_that_mean_nothing_are_refused(fit, scenario, words):
    with pytest.raises(ei.InputError, match=words):
        ei.forecast(fit, 2, scenario)


def test_an_option_may_name_a_level_that_holds_an_equals_sign():
    given = ["rho[>=65]=rho['a'] * (age == 'b')", "q = w['a']==1"]
    assert pairs("--set", given) == {"rho[>=65]": "rho['a'] * (age == 'b')", "q": "w['a']==1"}


def test_a_forecast_goes_on_as_an_unbroken_run_would(monkeypatch):
    """With no data to weigh, a run that stops and goes on has the law of one that does not."""
    monkeypatch.setattr("epinfer.model.parameters.BATCH_CELLS", 1)
    monkeypatch.setattr("epinfer.counts.states.TRACED_AT_ONCE", 300_000)
    fit, n = strata.fit(), 1500
    truth = {name: np.full((1, 8, *x.shape[2:]), x[0, 0]) for name, x in fit.posterior.items()}
    data = fit.tables["data"][:6]
    data.iloc[:, 1:] = np.nan
    kept = {"dims": fit.dims, "coords": fit.coords, "model": fit.model, "tables": {"data": data}}
    blind = ei.Fit(posterior=truth, method="mine", seed=1, **kept)
    ahead = ei.forecast(blind, 3, draws=n, particles=32, seed=1, threads=1, progress=False)
    values = {name: fit.scalars[name][0, 0] for name in strata.model().fitted}
    runs = ei.simulate(strata.model(), strata.DAYS[:9], values, n=n, seed=2, threads=1)
    for name in ("recovery[<b>]", "force[65+]", "deaths", "infection[=1+1]", "I[65+]"):
        ours, whole = ahead.scalars[name], runs[name].to_numpy().reshape(n, -1)[:, -3:]
        np.testing.assert_allclose(
            (ours - whole).mean(0) / whole.std(0), 0, atol=4 * (2 / n) ** 0.5
        )
        np.testing.assert_allclose(ours.std(0) / whole.std(0), 1, atol=0.12)
