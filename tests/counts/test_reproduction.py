"""Reproduction numbers against hand formulas, and against the growth of simulations."""

import math
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from infections import (
    CASES,
    DT,
    N,
    basic,
    exposure,
    flow,
    force,
    growth,
    many_ages,
    model,
    problem_for,
    radius,
    stay,
)

import epinfer as ei
from epinfer.counts.arnoldi import spectral_radius
from epinfer.counts.reproduction import Reproduction, with_basic
from epinfer.model.reproduction.infection import Unclear

EXAMPLES = files("epinfer") / "examples"


def effective(model, **states):
    problem = problem_for(model)
    paths = {("state", name): np.full((1, 1), float(x)) for name, x in states.items()}
    return Reproduction(problem).effective(problem.parameters.complete({}, 1), paths)[0, 0]


@pytest.mark.parametrize("case", CASES)
def test_r0_matches_the_hand_formula(case):
    changes, per_contact = CASES[case]
    assert basic(model(**changes)) == pytest.approx(0.5 * per_contact, rel=1e-6)


@pytest.mark.parametrize("case", ["births and deaths", "vectors", "a delayed flow"])
def test_simulations_grow_only_above_one(case):
    made = model(**CASES[case][0])
    below, above = (growth(made, {"b": 0.5 * r / basic(made)}) for r in (0.997, 1.003))
    assert below < 0 < above


def test_sixteen_ages_grow_only_above_one(shared):
    made = many_ages(shared)
    below, above = (growth(made, {"q": 0.04 * r / basic(made)}) for r in (0.997, 1.003))
    assert below < 0 < above


def test_an_ode_has_the_textbook_numbers():
    made = model(**CASES["births and deaths"][0], process="ode")
    assert basic(made) == pytest.approx(0.5 * 0.5 / 0.55 / 0.3)
    assert effective(made, S=400, E=100, I=300, R=200) == pytest.approx(0.4 * basic(made))
    staged = model(**CASES["death during stages"][0], process="ode")
    assert basic(staged) == pytest.approx(0.5 / 0.6 * (1 + 0.5 / 0.6))


def test_the_effective_number_is_at_the_current_rates():
    made = model(force("b * I / (S + I + R) * exp(-I / 500)"))
    rate = 0.5 * 0.3 * math.exp(-0.6)
    expected = 400 * -math.expm1(-rate * DT) / (300 * DT / 4)  # Infections over recoveries.
    assert effective(made, S=400, I=300, R=300) == pytest.approx(expected)


def test_levels_that_do_not_mix_each_have_a_number():
    made = model(
        initial={"I": {"values": 10, "by": "strain"}, "S": {"values": "N - 20", "by": []}},
        parameters={"b": {"values": [0.5, 0.7], "by": "strain"}},
        dimensions={"strain": ["old", "new"]},
    )
    assert basic(made) == pytest.approx([2, 2.8])


def test_strains_in_compartments_of_their_own_give_the_largest():
    flows = {"second": flow("S", "J", per_capita="0.3 * J / N"), "end": flow("J", "R", mean=10)}
    assert basic(model(flows, {"J": 0})) == pytest.approx(3)


def test_infected_births_are_new_infections():
    assert basic(model({"births": flow(None, "I", total="0.01 * I")})) == pytest.approx(2.04)


def test_covariates_are_read_at_the_start():
    table = pd.DataFrame({"t": [0, 4], "mobility": [0.8, 0.1]})
    made = model(force("b * mobility * I / N"), covariates=["mobility"])
    assert basic(made, table) == pytest.approx(1.6)


@pytest.mark.parametrize(
    "changes",
    [
        {"initial": {"S": "round(0.3 * N)"}},
        {"initial": {"S": "N / 2 - I", "R": "N / 2"}},
        {"initial": {"I": "N / 50", "S": "N"}},
        {"initial": {"I": "1 + Poisson(5)"}},
        {"flows": {"infection": flow(None, "I", total="b * I * (N - I - R) / N")}},
        {"initial": {"S": 900, "I": 1, "R": 500}, "flows": force("b * I / (S + I + R)")},
        {
            "initial": {"S": "N / 2 - I", "R": "N / 2"},
            "flows": {"again": flow("R", "I", per_capita="0.1 * b * I / N")},
        },
        {
            "initial": {"S": "N / 2 - I", "V": "N / 2"},
            "flows": {"vaccination": flow("S", "V", count=0)},
        },
    ],
)
def test_r0_makes_everyone_susceptible(changes):
    assert basic(model(**changes)) == pytest.approx(2)


def test_people_keep_their_levels():
    made = model(
        force("b * open * sum(I) / N")
        | {"vaccination": flow('S["none"]', 'S["one"]', per_capita=0.1)},
        {"I": {"values": 0, "by": "dose"}, "S": {"values": [N * 0.75, N / 4], "by": "dose"}},
        {"open": {"values": [1, 0.2], "by": "dose"}},
        dimensions={"dose": ["none", "one"]},
    )
    assert basic(made) == pytest.approx(2 * (0.75 * exposure(0.1) + 0.25 * 0.2))


def test_each_level_is_filled_to_its_own_population():
    changes, per_contact = CASES["contacts"]
    start = {"S": "round(N * (0.2 if age == 'young' else 0.6))", "I": "N / 1e6"}
    assert basic(model(**changes, initial=start)) == pytest.approx(0.5 * per_contact)


def test_infection_may_leave_one_level_alone():
    made = model(
        {"infection": flow('S["none"]', "I", per_capita="b * I / N")},
        {"I": {"values": 0, "by": []}, "S": {"values": [N * 0.75, N / 4], "by": "dose"}},
        dimensions={"dose": ["none", "one"]},
    )
    assert basic(made) == pytest.approx(1.5)


def test_a_power_of_one_is_linear():
    assert basic(model(force("b * (I + 2)**a / N"), parameters={"a": 1})) == pytest.approx(2)


@pytest.mark.parametrize(
    "changes",
    [
        {"flows": force("b * I**0.97 / N")},
        {"flows": force("b * (I + 2)**a / N"), "parameters": {"a": 0.97}},
        {"flows": force("b * I**2 / N")},
        {"flows": force("b * sqrt(I) / N")},
        {"flows": force("b * I / N / Gamma(mean=1, sd=0.5)")},
        {"flows": force("0.1")},
        {"flows": force("0.1") | {"births": flow(None, "S", total="0.1 * (S + I + R)")}},
        {"flows": {"recovery": None}},
        {"flows": {"recovery": flow("I", "R", count="round(delayed(infection, 4))")}},
        {"flows": {"recovery": flow("I", "R", count=5)}},
        {"flows": force("exp(x) * I / N"), "initial": {"x": "Normal(0, 1)"}},
        {"initial": {"S": 5000}},
        {
            "flows": {"infection": flow(None, "I", total="b * I * (N - I - R) / N")},
            "initial": {"R": "N / 2"},
        },
        {"flows": force("c * I"), "parameters": {"c": "b / N"}, "initial": {"S": "N / 2"}},
        {
            "flows": {
                "infection": flow("S", "E", per_capita="b * I / N"),
                "onset": flow("E", "I", count="min(E, Poisson(delayed(infection, 3)))"),
            },
            "initial": {"E": 0},
        },
    ],
)
def test_no_number_is_given_where_it_could_be_wrong(changes):
    with pytest.raises(Unclear):
        basic(model(**changes))


def test_hundreds_of_levels_match_the_whole_matrix():
    rng = np.random.default_rng(1)
    contacts, travel = rng.random((12, 12)), np.eye(20) + 0.001 * rng.random((20, 20))
    local = rng.uniform(0.9, 1.1, 20)
    made = model(
        force("b * local * (T @ (C @ (I / N)))"),
        {"I": {"values": 1, "by": ["age", "place"]}},
        {
            "C": {"values": contacts.tolist(), "by": ["age", "age"]},
            "T": {"values": travel.tolist(), "by": ["place", "place"]},
            "local": {"values": local.tolist(), "by": "place"},
        },
        dimensions={"age": [f"a{k}" for k in range(12)], "place": [f"p{k}" for k in range(20)]},
    )
    expected = 2 * radius(np.kron(contacts, local[:, None] * travel))
    assert basic(made) == pytest.approx(expected, rel=1e-4)


@given(st.integers(1, 30), st.floats(0.1, 1), st.integers(0, 1000))
def test_arnoldi_finds_the_spectral_radius(size, filled, seed):
    rng = np.random.default_rng(seed)
    matrices = rng.random((3, size, size)) * (rng.random((3, size, size)) < filled)
    matrices += np.eye(size) * rng.random((3, size, 1)) / 10
    found = spectral_radius(lambda x: np.einsum("pij,pj->pi", matrices, x), (3, size))
    assert found == pytest.approx([*map(radius, matrices)], rel=2e-3)


@pytest.fixture(scope="module")
def fit():
    made = ei.Model.from_file(Path(__file__).parents[1] / "reference/sir.toml")
    return ei.fit(made, EXAMPLES / "sir_reports.csv", seed=1, threads=1, progress=False)


def expected_along(paths, beta):
    """Return R for the SIR, which is infections over recoveries in the next step."""
    gamma, values = paths.parameters["gamma"][:, None], paths.values
    infected = np.maximum(values["I"], 1e-6)
    infections = values["S"] * -np.expm1(-beta[:, None] * infected / 1000 * 0.1)
    return infections / (infected * -np.expm1(-gamma * 0.1))


def test_a_fit_reports_both_numbers_beside_the_users_own(fit, tmp_path):
    draws = fit.draws
    assert draws["R0"].equals(draws["beta"] / draws["gamma"])
    np.testing.assert_allclose(draws["R0_model"], draws.beta * 0.1 / -np.expm1(-0.1 * draws.gamma))
    assert "Rt_model" in {*fit.outputs["states"]["quantity"]}
    fit.save(tmp_path / "fit", report=False)
    assert ei.check_fit(tmp_path / "fit").draws.equals(draws)


def test_states_and_scenarios_have_the_effective_number(fit):
    options = {"draws": 20, "seed": 1, "threads": 1, "progress": False}
    past, ahead = ei.states(fit, **options), ei.forecast(fit, 3, {"beta": "2 * beta"}, **options)
    for paths, factor in (past, 1), (ahead, 2):
        expected = expected_along(paths, factor * paths.parameters["beta"])
        np.testing.assert_allclose(paths.values["Rt_model"], expected, rtol=1e-6)


def test_simulate_follows_a_walk_as_its_rows_see_it():
    made = model(force("walk * I / N"), define={"walk": "exp(RandomWalk(log(0.25), 0.1, every=2))"})
    runs = ei.simulate(made, range(1, 9), n=3, seed=1, threads=1, reproduction=True)
    np.testing.assert_allclose(runs["Rt_model"], 4 * runs["walk"], rtol=1e-5)
    np.testing.assert_allclose(runs["R0_model"], 1)


def checked(made):
    draws = {name: np.full((1, 4), 2.0) for name in made.fitted}
    return with_basic(ei.Fit(posterior=draws, method="mine", seed=1), problem_for(made))


def test_a_users_name_is_never_taken_and_a_wrong_r0_gets_a_note():
    flows = force("R0 * 2 * I / N") | {"recovery": flow("I", "R", per_capita=2)}
    found = checked(model(flows, parameters={"R0": "Uniform(1, 3)", "R0_model": 7}))
    assert found.draws["R0_model_"][0] == pytest.approx(4 * stay(2))
    assert "R0_model_ is 27% above R0" in found.warnings[0]


def test_a_fit_records_why_it_has_no_r0():
    found = checked(model(force("b * I**0.9 / N"), parameters={"b": "Uniform(1, 3)"}))
    assert "R0_model" not in found.posterior
    assert "power of the infected" in found.diagnostics["R0_model"]
