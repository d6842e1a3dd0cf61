"""One small model with levels, and one fit of it, which the tests of its results share."""

from functools import cache

import pandas as pd

import epinfer as ei

AGES = ["=1+1", "<b>", "65+"]
PEOPLE = [3000, 5000, 2000]
CONTACTS = [[6.0, 3.0, 0.5], [1.8, 6.0, 1.0], [0.75, 2.5, 3.0]]
TRUTH = {"q": 0.05, "rho[=1+1]": 0.2, "rho[<b>]": 0.35}
DAYS = pd.date_range("2031-03-03", periods=16)


@cache
def model():
    """It has stages, a delay, a walk, a weekday effect, and a column named as a flow."""
    return ei.Model(
        time_unit="day",
        dt=1,
        dimensions={"age": AGES},
        parameters={
            "N": {"values": PEOPLE, "by": "age"},
            "contacts": {"values": CONTACTS, "by": ["age", "age"]},
            "q": "LogNormal(log(0.05), 0.2)",
            "rho": {"prior": "Beta(4, 8)", "by": "age"},
            "rho[65+]": 0.5,
            "missed": "1 - rho",
            "w": {"values": [1, 1, 1, 1, 1, 0.5, 0.5], "by": "weekday"},
            "wait": 2,
            "drift": 0.01,
            "seeds": 0.01,
        },
        initial={"I": "round(seeds * N)", "S": "N - I"},
        define={"force": "q * exp(RandomWalk(0, drift)) * (contacts @ (I / N))"},
        flows={
            "infection": {"from": "S", "to": "I", "per_capita": "force"},
            "recovery": {"from": "I", "mean": 4, "stages": 2},
        },
        observe={
            "infection": "NegBinomial(w * rho * infection + 0.1, 20)",
            "deaths": "Poisson(0.02 * sum(delayed(recovery, wait, longest=5)) + 0.01)",
        },
    )


@cache
def data():
    runs = ei.simulate(model(), DAYS, TRUTH, seed=1)
    return runs[["date", *model().dynamics.columns]]


@cache
def fit():
    return ei.fit(model(), data(), target_ess=400, seed=1, threads=1, progress=False)
