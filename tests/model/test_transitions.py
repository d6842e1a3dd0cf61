"""Flows as rates and stoichiometry, against hand-written equations and simulated steps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import epinfer as ei
from epinfer.model.graph.evaluation import evaluate
from epinfer.model.graph.nodes import inputs_of

DT = 0.001
START = {"S": 6 * 10**11, "I": 3 * 10**11, "R": 10**11}
KEYS = {
    "dt": DT,
    "t0": 0,
    "parameters": {"beta": 2.0, "stay": 0.8, "fatal": 0.25, "mu": 0.3},
    "initial": START,
    "define": {"N": "S + I + R"},
    "flows": {
        "infection": {"from": "S", "to": "I", "per_capita": "beta * I / N"},
        "recovery": {"from": "I", "to": "R", "mean": "stay"},
        "leaving": {"from": "S", "per_capita": "mu"},
        "death": {"from": "I", "mean": "stay", "share": "fatal"},
        "moving": {"from": "I", "per_capita": "mu"},
        "birth": {"to": "S", "total": "mu * N"},
    },
}
MODEL = ei.Model(**KEYS)


def transitions(model):
    return {t.flow.name: t for group in model.dynamics.transitions.values() for t in group}


def drift(states, parameters):
    """Each flow's propensity, and each compartment's rate of change."""
    inputs = {("state", name): x for name, x in states.items()}
    inputs |= {("parameter", name): x for name, x in parameters.items()}
    rates, change = {}, dict.fromkeys(states, 0.0)
    for name, transition in transitions(MODEL).items():
        (rates[name],) = evaluate([transition.propensity], inputs)  # It has no way to draw.
        for compartment, sign in transition.stoichiometry.items():
            change[compartment] += sign * rates[name]
    return rates, change


@given(*[st.floats(0.01, 1)] * 7)
def test_rates_times_stoichiometry_are_the_differential_equations(s, i, r, beta, stay, fatal, mu):
    parameters = {"beta": beta, "stay": stay, "fatal": fatal, "mu": mu}
    force = beta * i / (s + i + r)
    assert drift({"S": s, "I": i, "R": r}, parameters)[1] == pytest.approx(
        {
            "S": mu * (i + r) - force * s,
            "I": force * s - i / stay - mu * i,
            "R": (1 - fatal) * i / stay,
        }
    )


def test_a_short_step_moves_as_many_as_the_rates_expect():
    rates, change = drift(START, KEYS["parameters"])
    mean = ei.simulate(MODEL, [DT], n=100, seed=1).mean()
    assert {name: mean[name] / DT for name in rates} == pytest.approx(rates, rel=1e-3)
    moved = {name: (mean[name] - size) / DT for name, size in START.items()}
    assert moved == pytest.approx(change, rel=2e-3)


def test_a_count_names_the_flows_that_it_reads_and_has_no_rate():
    traced = {"from": "I", "to": "R", "count": "Binomial(infection, 0.5)"}
    found = transitions(ei.Model(**KEYS | {"flows": {"traced": traced} | KEYS["flows"]}))["traced"]
    assert inputs_of([found.amount]) == [("count", "infection")]
    assert found.propensity is None
    assert found.stoichiometry == {"I": -1, "R": 1}
    assert not np.any([t.amount.random for t in transitions(MODEL).values()])
