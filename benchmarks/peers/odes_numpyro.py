"""school.toml and regions.toml in NumPyro. Run this with an interpreter that has NumPyro:

    python odes_numpyro.py MODEL DATA.json CORES CHAINS WARMUP DRAWS

It writes the draws to DATA.numpyro.npy, and prints one line of JSON, whose seconds leave out
compiling. The equations take fixed Dormand-Prince steps in a `scan`, which spares them an adaptive
solver's overhead. For three parameters, forward mode is the faster.
"""

import json
import math
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist
from numpyro import sample
from numpyro.infer import MCMC, NUTS, init_to_median


def solve(slope, y, data):
    """The states at the end of each day."""
    weights = np.array(data["tableau"]).T / data["steps"]

    def step(start, _):
        y, slopes = start, []
        for row in weights:
            slopes.append(slope(y))
            y = start + sum(w * x for w, x in zip(row, slopes, strict=False) if w)
        return y, y

    path = jax.lax.scan(step, y, length=data["days"] * data["steps"])[1]
    return path[data["steps"] - 1 :: data["steps"]]


def school(data):
    beta = sample("beta", dist.TruncatedNormal(2, 1, low=0))
    gamma = sample("gamma", dist.TruncatedNormal(0.4, 0.5, low=0))
    dispersion = sample("dispersion", dist.Exponential(5))

    def slope(y):
        infection = beta / 763 * y[0] * y[1]
        return jnp.stack([-infection, infection - gamma * y[1]])

    ill = solve(slope, jnp.array([762.0, 1.0]), data)[:, 1]
    sample("counts", dist.NegativeBinomial2(ill, 1 / dispersion), obs=np.array(data["counts"]))


def regions(data):
    people = np.array(data["people"], float)
    mu, tau = sample("mu", dist.Normal(math.log(1.4), 0.3)), sample("tau", dist.HalfNormal(0.2))
    mu_seeds = sample("mu_seeds", dist.Normal(math.log(2e-4), 1))
    tau_seeds, k = sample("tau_seeds", dist.HalfNormal(1)), sample("k", dist.LogNormal(2.5, 1))
    beta = sample("R", dist.LogNormal(mu, tau).expand(people.shape)) / (4 * people)
    seeds = sample("seeds", dist.LogNormal(mu_seeds, tau_seeds).expand(people.shape))

    def slope(y):
        infection, onset = beta * y[0] * y[2], y[1] / 3
        return jnp.stack([-infection, infection - onset, onset - y[2] / 4])

    first = jnp.minimum(seeds, 0.1) * people
    left = solve(slope, jnp.stack([people - 2 * first, first, first]), data).sum(axis=1)
    mean = 0.01 - 0.02 * jnp.diff(left, axis=0, prepend=people[None]).ravel()
    sample("counts", dist.NegativeBinomial2(mean, k), obs=np.array(data["counts"]))


def one_chain(model, data, warmup, draws):
    """A whole chain, compiled as one function of its key."""

    def run(key):
        settings = {"dense_mass": data["dense"], "forward_mode_differentiation": model is school}
        kernel = NUTS(model, init_strategy=init_to_median, **settings)
        sampler = MCMC(kernel, num_warmup=warmup, num_samples=draws, progress_bar=False)
        sampler.run(key, data)
        found = sampler.get_samples()
        columns = jnp.column_stack([found[name] for name in data["names"]])
        return columns, sampler.get_extra_fields()["diverging"].sum()

    return jax.jit(run).lower(jax.random.key(0)).compile()


def main():
    name, file, *numbers = sys.argv[1:]
    cores, chains, warmup, draws = map(int, numbers)
    numpyro.enable_x64()
    model = {"school": school, "regions": regions}[name]
    chain = one_chain(model, json.loads(Path(file).read_text()), warmup, draws)
    keys = list(jax.random.split(jax.random.key(1), chains))
    began = time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        results = list(pool.map(lambda key: jax.device_get(chain(key)), keys))
    seconds = time.perf_counter() - began
    np.save(Path(file).with_suffix(".numpyro.npy"), [found for found, _ in results])
    print(json.dumps({"seconds": seconds, "divergences": int(sum(x for _, x in results))}))


if __name__ == "__main__":
    main()
