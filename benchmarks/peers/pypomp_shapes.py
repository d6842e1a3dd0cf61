"""The models of shapes.py in pypomp, with the command line of pypomp_models.py.

DATA_DIR holds a file MODEL.csv. All run in float32, which is pypomp's default and its fastest.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pypomp
from jax.scipy import special, stats
from pypomp.random import binominv
from pypomp_models import binomial, leavers, main, uniforms

GROUPS = range(8)
CONTACTS = 0.3 + np.exp(-np.abs(np.subtract.outer(GROUPS, GROUPS)))
CONTACTS = (CONTACTS / np.linalg.eigvalsh(CONTACTS).max()).round(4)


def leaving(u, n, rate, dt):
    return binomial(u, n, -jnp.expm1(-rate * dt))


def overdispersed(y, mean):
    """The part of the negative binomial's log density that varies by particle."""
    return -20 * jnp.log1p(mean / 20) - y * jnp.log1p(20 / mean)


def compartments(file, start, sums, nstep, step, means):
    counts = pd.read_csv(file, index_col="time").astype(float)
    log_choose = counts.map(lambda y: math.lgamma(y + 20) - math.lgamma(20) - math.lgamma(y + 1))
    start = {name: float(value) for name, value in (start | dict.fromkeys(sums, 0)).items()}

    def density(Y_, X_, theta_, covars, t):
        parts = (overdispersed(Y_[name], mean + 0.1) for name, mean in means(X_, theta_).items())
        return Y_["log_choose"] + sum(parts)

    return {
        "ys": counts.assign(log_choose=log_choose.sum(axis=1)),
        "t0": 0.0,
        "nstep": nstep,
        "statenames": list(start),
        "accumvars": sums,
        "rinit": lambda theta_, key, covars, t0: start,
        "rproc": step,
        "dmeas": density,
    }


@pypomp.vectorized
def erlang_step(X_, theta_, key, covars, t, dt):
    x, u = X_, uniforms(key, 10, X_["S"])
    contact = theta_["R0"] / 5 * (1 + 0.2 * jnp.cos(2 * jnp.pi * t / 365)) / 1e6
    infection = leaving(u[0], x["S"], contact * (x["I1"] + x["I2"] + x["I3"] + 1), dt)
    e1, e2 = leaving(u[1], x["E1"], 2 / 3, dt), leaving(u[2], x["E2"], 2 / 3, dt)
    i1, i2 = leaving(u[3], x["I1"], 0.6, dt), leaving(u[4], x["I2"], 0.6, dt)
    i3, admission = leavers(u[5:7], x["I3"], 0.6 * (1 - theta_["h"]), 0.6 * theta_["h"], dt)
    discharge, death = leavers(u[7:9], x["H"], 0.09, 0.01, dt)
    waning = leaving(u[9], x["R"], 1 / 200, dt)
    changes = {
        "S": waning - infection,
        "E1": infection - e1,
        "E2": e1 - e2,
        "I1": e2 - i1,
        "I2": i1 - i2,
        "I3": i2 - i3 - admission,
        "H": admission - discharge - death,
        "R": i3 + discharge - waning,
        "onsets": e2,
        "admitted": admission,
        "died": death,
    }
    return {name: x[name] + change for name, change in changes.items()}


def erlang(folder):
    def means(x, p):
        return {"cases": p["rho"] * x["onsets"], "admissions": x["admitted"], "deaths": x["died"]}

    start = {"S": 1e6 - 50, **dict.fromkeys(["E1", "E2", "I1", "I2", "I3"], 10), "H": 0, "R": 0}
    sums = ["onsets", "admitted", "died"]
    parts = compartments(folder / "erlang.csv", start, sums, 2, erlang_step, means)
    return {"R0": 1.6, "rho": 0.3, "h": 0.03}, parts


@pypomp.vectorized
def ages_step(X_, theta_, key, covars, t, dt):
    """A loop over the groups runs faster than stacking them and multiplying by the matrix."""
    u, gamma, after = uniforms(key, 48, X_["S0"]), theta_["gamma"], {}
    for a in GROUPS:
        s, e, i, h, r = (X_[f"{state}{a}"] for state in "SEIHR")
        v, met = u[6 * a : 6 * a + 6], sum(CONTACTS[a, b] * X_[f"I{b}"] for b in GROUPS)
        infection = leaving(v[0], s, theta_["beta"] / 1e5 * met, dt)
        onset = leaving(v[1], e, 1 / 3, dt)
        recovery, admission = leavers(v[2:4], i, gamma, gamma * 0.005 * (a + 1), dt)
        discharge, waning = leaving(v[4], h, 0.1, dt), leaving(v[5], r, 1 / 300, dt)
        after |= {
            f"S{a}": s + waning - infection,
            f"E{a}": e + infection - onset,
            f"I{a}": i + onset - recovery - admission,
            f"H{a}": h + admission - discharge,
            f"R{a}": r + recovery + discharge - waning,
            f"onsets{a}": onset,  # A row is one step long.
        }
    return after


def ages(folder):
    def means(x, p):
        return {f"cases{a}": p["rho"] * x[f"onsets{a}"] for a in GROUPS}

    each = {"S": 1e5 - 10, "E": 0, "I": 10, "H": 0, "R": 0}
    start = {f"{state}{a}": value for state, value in each.items() for a in GROUPS}
    sums = [f"onsets{a}" for a in GROUPS]
    parts = compartments(folder / "ages.csv", start, sums, 1, ages_step, means)
    return {"beta": 0.5, "rho": 0.3, "gamma": 0.25}, parts


@pypomp.vectorized
def nation_step(X_, theta_, key, covars, t, dt):
    """Counting those who have left S, not those in it, keeps small changes within float32."""
    u = uniforms(key, 2, X_["I"])
    draw = partial(binominv, order=0, exact_max=1)  # Counts this large need no more.
    infection = draw(u[0], 3e8 - X_["ever"], -jnp.expm1(-theta_["beta"] * X_["I"] / 3e8 * dt))
    recovery = draw(u[1], X_["I"], -jnp.expm1(-theta_["gamma"] * dt))
    changes = {"ever": infection, "I": infection - recovery, "infected": infection}
    return {name: X_[name] + change for name, change in changes.items()}


def nation(folder):
    def means(x, p):
        return {"cases": 0.5 * x["infected"]}

    start = {"ever": 1000, "I": 1000}
    parts = compartments(folder / "nation.csv", start, ["infected"], 10, nation_step, means)
    return {"beta": 2.0, "gamma": 1.0}, parts


def one_state(file, start, step, density):
    @pypomp.vectorized
    def rproc(X_, theta_, key, covars, t, dt):
        return {"x": step(X_["x"], theta_, jax.random.normal(key, X_["x"].shape))}

    return {
        "ys": pd.read_csv(file, index_col="time").astype(float),
        "t0": 0.0,
        "nstep": 1,
        "statenames": ["x"],
        "rinit": lambda theta_, key, covars, t0: {"x": start(key)},
        "rproc": rproc,
        "dmeas": lambda Y_, X_, theta_, covars, t: density(Y_["y"], X_["x"], theta_),
    }


def ricker(folder):
    return {"log_r": 3.8, "sigma": 0.3, "phi": 10.0}, one_state(
        folder / "ricker.csv",
        lambda key: 7.0,
        lambda x, p, noise: x * jnp.exp(p["log_r"] - x + p["sigma"] * noise),
        lambda y, x, p: special.xlogy(y, p["phi"] * x) - p["phi"] * x - special.gammaln(y + 1),
    )


def linear(folder):
    return {"a": 0.8, "q": 0.3}, one_state(
        folder / "linear_5000.csv",
        jax.random.normal,
        lambda x, p, noise: p["a"] * x + p["q"] * noise,
        lambda y, x, p: stats.norm.logpdf(y, x),
    )


MODELS = {"erlang": erlang, "ages": ages, "nation": nation, "ricker": ricker, "linear_5000": linear}

if __name__ == "__main__":
    main(MODELS)
