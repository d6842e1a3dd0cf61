"""Models with the structures that infections take, each with an R0 worked out by hand."""

import math

import numpy as np
import pandas as pd

import epinfer as ei
from epinfer.counts.reproduction import Reproduction
from epinfer.series import prepare

DT, N = 0.25, 10**13
CONTACTS, PEOPLE = np.array([[8.0, 4.0], [1.0, 9.0]]), np.array([2e12, 8e12])


def stay(rate):
    """Return the mean stay under a rate, in Euler steps."""
    return DT / -math.expm1(-rate * DT)


def exposure(rate):
    """Return the part of a step that someone spends before leaving at a rate."""
    return -math.expm1(-rate * DT) / (rate * DT)


def radius(matrix):
    return np.abs(np.linalg.eigvals(matrix)).max()


def flow(origin, target, **keys):
    return {"from": origin, "to": target} | keys


def model(flows=None, initial=None, parameters=None, **keys):
    """Return an SIR model with contact rate b and a stay of 4, and these changes."""
    flows = {
        "infection": flow("S", "I", per_capita="b * I / N"),
        "recovery": flow("I", "R", mean=4),
    } | (flows or {})
    flows = {k: {x: y for x, y in v.items() if y is not None} for k, v in flows.items() if v}
    return ei.Model(
        dt=DT,
        parameters={"b": 0.5, "N": N} | (parameters or {}),
        initial={"I": 10**5, "S": "N - I", "R": 0} | (initial or {}),
        flows=flows,
        observe={"y": "Poisson(1)"},
        **keys,
    )


def force(text):
    return {"infection": flow("S", "I", per_capita=text)}


def _demography():
    deaths = {f"death_{x}": flow(x, None, per_capita=0.05) for x in "SEIR"}
    return deaths | {
        "births": flow(None, "S", total="0.05 * (S + E + I + R)"),
        "infection": flow("S", "E", per_capita="b * I / (S + E + I + R)"),
        "onset": flow("E", "I", per_capita=0.5),
        "recovery": flow("I", "R", per_capita=0.25),
        "waning": flow("R", "S", mean=1e4),
    }


_ALIVE = math.exp(-0.1 * DT)
_ENDED = 1 - _ALIVE * (1 - 2 * DT / 4)
_BY_AGE = {
    "dimensions": {"age": ["young", "old"]},
    "parameters": {
        "N": {"values": PEOPLE.tolist(), "by": "age"},
        "C": {"values": CONTACTS.tolist(), "by": ["age", "age"]},
    },
}
_MIXING = np.diag(PEOPLE) @ CONTACTS @ np.diag(1 / PEOPLE) / 10
_LEAVING = np.array([[1 - _ALIVE * (1 - DT / 4), 0], [_ALIVE - 1, DT / 4]])

# Each has the changes to `model`, and R0 / b.
CASES = {
    "rate": ({"flows": {"recovery": flow("I", "R", per_capita=0.8)}}, stay(0.8)),
    "stages and shares": (
        {
            "flows": {
                "infection": flow("S", "E", per_capita="b * (I + 0.5 * A) / N"),
                "onset": flow("E", "I", mean=2, stages=3, share=0.6),
                "silent": flow("E", "A", mean=2, stages=3),
                "clearing": flow("A", "R", mean=3, stages=2),
            },
            "initial": {"E": 0, "A": 0},
        },
        0.6 * 4 + 0.4 * 0.5 * 3,
    ),
    "death during stages": (
        {
            "flows": {
                "recovery": flow("I", "R", mean=4, stages=2),
                "death": flow("I", None, per_capita=0.1),
            }
        },
        DT / _ENDED * (1 + _ALIVE * 2 * DT / 4 / _ENDED),
    ),
    "births and deaths": (
        {"flows": _demography(), "initial": {"E": 0}},
        exposure(0.05) * 0.5 / 0.55 * stay(0.3),
    ),
    "contacts": ({"flows": force("b / 10 * (C @ (I / N))"), **_BY_AGE}, 4 * radius(_MIXING)),
    "ageing of the infected": (
        {
            "flows": force("b / 10 * (C @ (I / N))")
            | {"ageing": {"from": "I", "along": "age", "per_capita": 0.1}},
            **_BY_AGE,
        },
        radius(_MIXING @ np.linalg.inv(_LEAVING) * DT),
    ),
    "imports in the force": ({"flows": force("b * (I + 3) / N")}, 4),
    "imports as a flow, and waning": (
        {
            "flows": {
                "imports": flow("S", "I", per_capita="1 / N"),
                "waning": flow("R", "S", mean=50),
            }
        },
        4,
    ),
    "counters": (
        {
            "flows": {
                "noticed": flow(None, "C", count="Binomial(infection, 0.3)"),
                "reported": flow("C", "D", mean=9),
            },
            "initial": {"C": 0, "D": 0},
        },
        4,
    ),
    "gamma noise": ({"flows": force("b * I / N * Gamma(shape=0.5, scale=3)")}, 6),
    "lognormal noise": ({"flows": force("b * I / N * exp(Normal(0, 0.5))")}, 4 * math.exp(0.125)),
    "caution after deaths": ({"flows": force("b * (I + 1) / N * exp(-9 * R / N)")}, 4),
    "a shrinking population": ({"flows": force("b * (I + 1) / (N - R)")}, 4),
    "a random walk": ({"flows": force("exp(RandomWalk(log(b), 0.001)) * I / N")}, 4),
    "a delayed state": ({"flows": force("b * delayed(I, Gamma(mean=3, sd=1)) / N")}, 4),
    "a delayed flow": (
        {"flows": force("b * delayed(infection, Gamma(mean=3, sd=1), before=1e5) / dt / N")},
        1,
    ),
    "a lagged flow": ({"flows": force("b * (I + lag(infection, 2)) / N")}, 5),
    "a chain binomial": (
        {
            "flows": {
                "infection": flow("S", "I", count="Binomial(S, 1 - exp(-b * I / N * dt))"),
                "recovery": flow("I", "R", count="Binomial(I, 0.1)"),
            }
        },
        10 * DT,
    ),
    "a branching process": ({"flows": {"infection": flow(None, "I", total="b * I")}}, 4),
    "water": (
        {
            "flows": force("b * W / (1e16 + W)"),
            "initial": {"W": 0},
            "update": {"W": "W + (1000 * I - W / 2) * dt"},
        },
        8,
    ),
    "tracing": (
        {
            "flows": {
                "infection": flow("S", "E", per_capita="b * (I + 0.2 * Q) / N"),
                "onset": flow("E", "I", mean=2),
                "tracing": flow("E", "Q", per_capita="I / N"),
                "release": flow("Q", "R", mean=7),
            },
            "initial": {"E": 0, "Q": 0},
        },
        4,
    ),
    "treatment that fails": (
        {
            "flows": {
                "treatment": flow("I", "T", per_capita="0.1 + I / N"),
                "relapse": flow("T", "I", mean=2),
            },
            "initial": {"T": 0},
        },
        4 / _ALIVE,
    ),
    "reactive vaccination": (
        {
            "flows": {
                "vaccination": flow("S", "V", per_capita="I / N"),
                "breakthrough": flow("V", "I", per_capita="0.3 * b * I / N"),
            },
            "initial": {"V": 0},
        },
        4,
    ),
}

VECTORS = {
    "flows": {
        "infection": flow("S", "I", per_capita="b * Y / N"),
        "biting": flow("X", "Y", per_capita="b * I / N"),
        "renewal": flow("Y", "X", mean=3),
    },
    "initial": {"Y": 0, "X": "2 * N"},
}
CASES["vectors"] = VECTORS, math.sqrt(4 * 3 * 2)


def growth(model, values, runs=64):
    """Return the log of the ratio of infections in two stretches, after the start is forgotten."""
    table = ei.simulate(model, range(1, 121), values, n=runs, seed=1, threads=1)
    daily = table.filter(regex=r"^infection").sum(axis=1).groupby(table["time"]).sum()
    return math.log(daily.iloc[80:].sum() / daily.iloc[40:80].sum())


def problem_for(model, covariates=None):
    data = pd.DataFrame({"t": range(1, 5), **dict.fromkeys(model.dynamics.columns, 0)})
    return prepare(model, data, covariates)


def basic(model, covariates=None):
    problem = problem_for(model, covariates)
    return Reproduction(problem).basic([problem.parameters.complete({}, 1)])[0]


def many_ages(shared):
    """Return the reference model of 16 ages, with so many people that few are ever infected."""
    people = pd.read_csv(shared / "data/ages/people.csv").eval("population = population * 1e6")
    many = {"table": people, "column": "population", "by": "age"}
    values = {"N": many, "q": 0.04, "seeds": 1e-7, "rho": 0.2, "k": 20}
    return ei.Model.from_file(shared / "models/ages.toml").with_parameters(values)
