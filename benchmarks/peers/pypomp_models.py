"""The benchmark models in pypomp. Run this with an interpreter that has pypomp:

    python pypomp_models.py filter MODEL DATA_DIR PARTICLES REPLICATES CORES

DATA_DIR holds the folders sir/ and london/. It prints one line of JSON, whose `seconds` are
the median of up to seven calls after the first, so that compiling is left out.
"""

import argparse
import json
import math
import os
import statistics
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import pandas as pd
import pypomp
import pypomp.functional
from jax.scipy import special, stats
from pypomp.random import binominv, fast_gamma, poissoninv

LONDON = {
    "R0": 56.8,
    "mu": 0.02,
    "sigma": 28.9,
    "gamma": 30.4,
    "alpha": 0.976,
    "iota": 2.9,
    "rho": 0.488,
    "noise_sd": 0.0878,
    "psi": 0.116,
    "cohort": 0.557,
    "amplitude": 0.554,
    "S_0": 0.0297,
    "E_0": 5.17e-5,
    "I_0": 5.14e-5,
    "R_0": 0.97,
}
TERMS = ((7, 100), (115, 199), (252, 300), (308, 356))


def uniforms(key, draws, like):
    """All of a step's uniforms in one call, which is how pypomp's samplers run fastest."""
    return jax.random.uniform(key, (draws, *like.shape), minval=2.0**-25)


def binomial(u, n, p):
    return binominv(u, n, jnp.broadcast_to(p, u.shape))


def leavers(u, n, rate, death_rate, dt):
    """Those who move on and those who die, in one Euler-multinomial draw."""
    total = rate + death_rate
    per_rate = -jnp.expm1(-total * dt) / total
    moved = binomial(u[0], n, rate * per_rate)
    return moved, binomial(u[1], n - moved, death_rate * per_rate / (1 - rate * per_rate))


# pypomp matches these functions' arguments by name. Nothing reads the recovered, so no model
# here spends time on counting them.
def sir_start(theta_, key, covars, t0):
    return {"S": theta_["N"] - theta_["I0"], "I": theta_["I0"], "infected": 0.0}


@pypomp.vectorized
def sir_step(X_, theta_, key, covars, t, dt):
    u = uniforms(key, 2, X_["S"])
    infection = binomial(u[0], X_["S"], -jnp.expm1(-theta_["beta"] * X_["I"] / theta_["N"] * dt))
    recovery = binomial(u[1], X_["I"], -jnp.expm1(-theta_["gamma"] * dt))
    return {
        "S": X_["S"] - infection,
        "I": X_["I"] + infection - recovery,
        "infected": X_["infected"] + infection,
    }


def binomial_reports(Y_, X_, theta_, covars, t):
    return stats.binom.logpmf(Y_["reports"], X_["infected"], theta_["rho"])


def overdispersed_reports(Y_, X_, theta_, covars, t):
    """The negative binomial, arranged so that float32 loses nothing that varies by particle."""
    y, k, mean = Y_["reports"], 20.0, theta_["rho"] * X_["infected"] + 1e-6
    return Y_["log_choose"] - k * jnp.log1p(mean / k) - y * jnp.log1p(k / mean)


def sir(file, population, infectives, density):
    reports = pd.read_csv(file, index_col="week").astype(float)
    reports["log_choose"] = [
        math.lgamma(y + 20) - math.lgamma(20) - math.lgamma(y + 1) for y in reports["reports"]
    ]
    values = {"beta": 2.0, "gamma": 1.0, "rho": 0.5, "N": population, "I0": infectives}
    return values, {
        "ys": reports,
        "t0": 0.0,
        "nstep": 10,
        "statenames": ["S", "I", "infected"],
        "accumvars": ["infected"],
        "rinit": sir_start,
        "rproc": sir_step,
        "dmeas": density,
    }


def london_start(theta_, key, covars, t0):
    people = covars["pop"] / sum(theta_[f"{state}_0"] for state in "SEIR")
    return {state: jnp.round(people * theta_[f"{state}_0"]) for state in "SEI"} | {"recovered": 0.0}


@pypomp.vectorized
def london_step(X_, theta_, key, covars, t, dt):
    p, phase = theta_, t - jnp.floor(t)
    day = 365.25 * phase
    in_term = sum((first <= day) & (day <= last) for first, last in TERMS)
    season = jnp.where(in_term, 1 + p["amplitude"] * 0.2411 / 0.7589, 1 - p["amplitude"])
    contact = p["R0"] * season * -jnp.expm1(-(p["gamma"] + p["mu"]) * dt) / dt
    school_entry = jnp.where(jnp.abs(phase - 251 / 365) < dt / 2, p["cohort"], 0)
    births = covars["birthrate"] * ((1 - p["cohort"]) * dt + school_entry)

    key, noise_key = jax.random.split(key)
    u = uniforms(key, 7, X_["S"])
    variance = p["noise_sd"] ** 2
    noise = fast_gamma(noise_key, jnp.full_like(X_["S"], dt / variance)) * variance / dt
    force = contact * (X_["I"] + p["iota"]) ** p["alpha"] / covars["pop"] * noise
    infection, dead_s = leavers(u[0:2], X_["S"], force, p["mu"], dt)
    onset, dead_e = leavers(u[2:4], X_["E"], p["sigma"], p["mu"], dt)
    recovery, dead_i = leavers(u[4:6], X_["I"], p["gamma"], p["mu"], dt)
    return {
        "S": X_["S"] + poissoninv(u[6], jnp.full_like(u[6], births)) - infection - dead_s,
        "E": X_["E"] + infection - onset - dead_e,
        "I": X_["I"] + onset - recovery - dead_i,
        "recovered": X_["recovered"] + recovery,
    }


def london_cases(Y_, X_, theta_, covars, t):
    """The difference is taken in the nearer tail, where it keeps its digits."""
    expected = theta_["rho"] * X_["recovered"]
    spread = jnp.sqrt(expected * (1 - theta_["rho"] + theta_["psi"] ** 2 * expected))
    gap = jnp.abs(Y_["cases"] - expected)
    inside = special.ndtr((0.5 - gap) / spread) - special.ndtr((-0.5 - gap) / spread)
    return jnp.log(jnp.where(Y_["cases"] > 0, inside, special.ndtr((0.5 - expected) / spread)))


def london(folder):
    # Whole years come off the times, as float32 resolves only about an hour near 1950.
    cases, covariates = (
        pd.read_csv(folder / name, index_col="time").astype(float).rename(lambda t: t - 1950)
        for name in ("cases.csv", "covariates.csv")
    )
    return LONDON, {
        "ys": cases,
        "covars": covariates,
        "t0": 2 * cases.index[0] - cases.index[1],
        "nstep": 7,
        "statenames": ["S", "E", "I", "recovered"],
        "accumvars": ["recovered"],
        "rinit": london_start,
        "rproc": london_step,
        "dmeas": london_cases,
    }


MODELS = {
    "sir": lambda data: sir(data / "sir/reports.csv", 1e3, 10.0, binomial_reports),
    "sir_large": lambda data: sir(
        data / "sir/reports_large.csv", 1e6, 100.0, overdispersed_reports
    ),
    "london_measles": lambda data: london(data / "london"),
}


def use_cores(cores, devices):
    """Start again with a JAX device per core, since importing pypomp has fixed their number.

    pypomp runs each parameter set's replicates on one device.
    """
    if os.environ.get("JAX_NUM_CPU_DEVICES") != str(devices):
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
        settings = {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | settings)


def timed(call):
    times = []
    while len(times) < 8 and sum(times[1:]) < 2:
        key, start = jax.random.key(len(times)), time.perf_counter()
        call(key)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def bare_seconds(model, values, particles, filters):
    """Through the functional interface, which keeps no results."""
    struct = model.to_struct()
    thetas = jnp.array([[values[name] for name in struct.param_names]] * filters)

    def call(key):
        keys = jax.random.split(key, (filters, 1))
        jax.block_until_ready(pypomp.functional.pfilter(struct, thetas, particles, keys))

    return timed(call)


def main(models):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["filter"])
    parser.add_argument("model", choices=models)
    parser.add_argument("data", type=Path)
    for name in ("particles", "replicates", "cores"):
        parser.add_argument(name, type=int)
    parser.add_argument("--gpu", action="store_true", help="use one GPU in place of the cores")
    args = parser.parse_args()

    # pypomp runs parameter sets together, and the replicates of each in turn.
    devices = args.replicates if args.gpu else math.gcd(args.cores, args.replicates)
    if not args.gpu:
        use_cores(args.cores, devices)
    elif jax.default_backend() != "gpu":
        sys.exit("This interpreter's JAX finds no GPU. It needs jax[cuda12].")
    values, parts = models[args.model](args.data)
    model = pypomp.Pomp(theta=pypomp.PompParameters([values] * devices), **parts)

    each = args.replicates // devices
    seconds = timed(lambda key: model.pfilter(args.particles, reps=each, key=key))
    logs = model.results_history[-1].logLiks.values.ravel().tolist()
    bare = (
        {"bare_seconds": bare_seconds(model, values, args.particles, devices)} if args.gpu else {}
    )
    print(json.dumps({"seconds": seconds, "replicates": logs, **bare}))


if __name__ == "__main__":
    main(MODELS)
