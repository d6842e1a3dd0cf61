"""Count models of other shapes than those the engine was tuned on, each with a known truth."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

import epinfer as ei


@dataclass(frozen=True)
class Shape:
    model: ei.Model
    truth: dict
    rows: int

    def data(self):
        run = ei.simulate(self.model, range(1, self.rows + 1), self.truth, seed=1)
        return run[["time", *self.model.structure.observe]]


def flow(origin, target, rate):
    return {"from": origin, "to": target, "per_capita": rate}


def erlang():
    """SEIR with two latent and three infectious stages, waning immunity and three columns."""
    stages = {"E1": "2 / 3", "E2": "2 / 3", "I1": "3 / 5", "I2": "3 / 5", "I3": "3 / 5 * (1 - h)"}
    order = [*stages, "R"]
    model = ei.Model(
        dt=0.5,
        parameters={"R0": "Uniform(1, 4)", "rho": "Beta(2, 3)", "h": "Beta(1, 20)", "N": 10**6},
        initial={"S": "N - 50", **dict.fromkeys(stages, 10), "H": 0, "R": 0},
        define={"force": "R0 / 5 * (1 + 0.2 * cos(2 * pi * t / 365)) * (I1 + I2 + I3 + 1) / N"},
        flows={
            "infection": flow("S", "E1", "force"),
            **{f"leave_{a}": flow(a, b, stages[a]) for a, b in pairwise(order)},
            "admission": flow("I3", "H", "3 / 5 * h"),
            "discharge": flow("H", "R", 0.09),
            "death": flow("H", None, 0.01),
            "waning": flow("R", "S", "1 / 200"),
        },
        observe={
            "cases": "NegBinomial(rho * leave_E2 + 0.1, 20)",
            "admissions": "NegBinomial(admission + 0.1, 20)",
            "deaths": "NegBinomial(death + 0.1, 20)",
        },
    )
    return Shape(model, {"R0": 1.6, "rho": 0.3, "h": 0.03}, 365)


def ages(groups=8):
    """Age groups that mix by a contact matrix, with six flows and one column each."""
    each = range(groups)
    contacts = 0.3 + np.exp(-np.abs(np.subtract.outer(each, each)))
    contacts /= np.linalg.eigvalsh(contacts).max()
    initial, define, flows = {}, {}, {}
    for a in each:
        initial |= {f"S{a}": "N - 10", f"E{a}": 0, f"I{a}": 10, f"H{a}": 0, f"R{a}": 0}
        define[f"met{a}"] = " + ".join(f"{contacts[a, b]:.4f} * I{b}" for b in each)
        flows |= {
            f"infection{a}": flow(f"S{a}", f"E{a}", f"beta * met{a} / N"),
            f"onset{a}": flow(f"E{a}", f"I{a}", "1 / 3"),
            f"recovery{a}": flow(f"I{a}", f"R{a}", "gamma"),
            f"admission{a}": flow(f"I{a}", f"H{a}", f"gamma * {0.005 * (a + 1):.3f}"),
            f"discharge{a}": flow(f"H{a}", f"R{a}", 0.1),
            f"waning{a}": flow(f"R{a}", f"S{a}", "1 / 300"),
        }
    parameters = {"beta": "Uniform(0.2, 1)", "rho": "Beta(2, 3)", "gamma": 0.25, "N": 100_000}
    observe = {f"cases{a}": f"NegBinomial(rho * onset{a} + 0.1, 20)" for a in each}
    keys = {"initial": initial, "define": define, "flows": flows, "observe": observe}
    return Shape(ei.Model(dt=1, parameters=parameters, **keys), {"beta": 0.5, "rho": 0.3}, 100)


def nation():
    """An SIR among 300 million, with counts far past what float32 holds."""
    model = ei.Model(
        dt=0.1,
        parameters={"beta": "Uniform(0.5, 5)", "gamma": "Uniform(0.2, 3)", "N": 300_000_000},
        initial={"S": "N - 1000", "I": 1000},
        flows={"infection": flow("S", "I", "beta * I / N"), "recovery": flow("I", None, "gamma")},
        observe={"cases": "NegBinomial(0.5 * infection + 0.1, 20)"},
    )
    return Shape(model, {"beta": 2, "gamma": 1}, 30)


def ten_parameters():
    priors = {
        "beta": ("LogNormal(log(0.5), 0.5)", 0.6),
        "sigma": ("LogNormal(log(0.25), 0.3)", 0.25),
        "gamma": ("LogNormal(log(0.2), 0.3)", 0.2),
        "rho": ("Beta(2, 2)", 0.4),
        "fatality": ("Beta(1, 30)", 0.02),
        "h": ("Beta(1, 10)", 0.05),
        "stay": ("Uniform(3, 15)", 8),
        "k": ("LogNormal(2, 1)", 15),
        "drop": ("Uniform(0, 1)", 0.25),
        "seeds": ("Uniform(5, 100)", 30),
    }
    model = ei.Model(
        dt=0.5,
        parameters={name: prior for name, (prior, _) in priors.items()} | {"N": 200_000},
        initial={"I": "round(seeds)", "E": "I", "S": "N - E - I", "H": 0},
        flows={
            "infection": flow("S", "E", "beta * (drop if t >= 35 else 1) * I / N"),
            "onset": flow("E", "I", "sigma"),
            "recovery": flow("I", None, "gamma * (1 - h)"),
            "admission": flow("I", "H", "gamma * h"),
            "discharge": flow("H", None, "1 / stay"),
        },
        observe={
            "cases": "NegBinomial(rho * onset + 0.1, k)",
            "beds": "NegBinomial(H + 0.1, 50)",
            "deaths": "Poisson(fatality * recovery + 0.01)",
        },
    )
    return Shape(model, {name: truth for name, (_, truth) in priors.items()}, 70)


def ricker():
    model = ei.Model(
        parameters={"log_r": "Uniform(2, 5)", "sigma": "Uniform(0.05, 1)", "phi": "Uniform(4, 20)"},
        initial={"N": 7},
        update={"N": "N * exp(log_r - N + Normal(0, sigma))"},
        observe={"y": "Poisson(phi * N)"},
    )
    return Shape(model, {"log_r": 3.8, "sigma": 0.3, "phi": 10}, 50)


def linear(rows):
    model = ei.Model(
        parameters={"a": "Uniform(-1, 1)", "q": "HalfNormal(1)"},
        initial={"x": "Normal(0, 1)"},
        update={"x": "Normal(a * x, q)"},
        observe={"y": "Normal(x, 1)"},
    )
    return Shape(model, {"a": 0.8, "q": 0.3}, rows)


SHAPES = {
    "erlang": erlang,
    "ages": ages,
    "nation": nation,
    "ten_parameters": ten_parameters,
    "ricker": ricker,
    "linear_5": lambda: linear(5),
    "linear_5000": lambda: linear(5000),
}
