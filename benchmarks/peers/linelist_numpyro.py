"""The model of linelist.stan in plain NumPyro. Run this with an interpreter that has NumPyro:

    python linelist_numpyro.py CORES WARMUP DATA.json [DATA.json ...]

It fits each data set in turn with 4 chains of 1,000 draws, writes the draws to DATA.numpyro.npy,
and prints one line of JSON. Only the first fit compiles.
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
from numpyro.infer import MCMC, NUTS

CHAINS, DRAWS = 4, 1000
PRIORS = {
    "mu_inc": (dist.Normal, 3, 0.5),
    "sigma_inc": (dist.HalfNormal, 0.5),
    "mu_delta": (dist.Normal, 0, 5),
    "sigma_delta": (dist.HalfNormal, 1),
    "log_R_init": (dist.Normal, math.log(1.5), 1),
    "sigma_rw": (dist.HalfNormal, 0.2),
    "phi_inv_sqrt": (dist.HalfNormal, 1),
}


def model(data, cases, knots):
    p = {name: numpyro.sample(name, family(*rest)) for name, (family, *rest) in PRIORS.items()}
    f = dist.LogNormal(p["mu_inc"], p["sigma_inc"])
    steps = numpyro.sample("steps", dist.Normal().expand([knots - 1]))
    index_incubation = numpyro.sample("index_incubation", f)
    onset_share = numpyro.sample("onset_share", dist.Uniform().expand([cases]))
    exposure_share = numpyro.sample("exposure_share", dist.Uniform().expand([cases - 1]))

    source, week = data["source"] - 1, data["week"] - 1
    onset = data["onset_day"] + onset_share
    infection = data["exposure_start"] + data["exposure_width"] * exposure_share
    incubation = jnp.append(index_incubation, onset[1:] - infection)
    timing = dist.Normal(p["mu_delta"], p["sigma_delta"]).log_prob(infection - onset[source])
    allowed = jax.scipy.special.log_ndtr((incubation[source] + p["mu_delta"]) / p["sigma_delta"])
    numpyro.factor("delays", jnp.sum(f.log_prob(incubation[1:]) + timing - allowed))

    along = data["along_week"] + data["slope"] * onset_share
    walk = jnp.append(0, jnp.cumsum(steps))[week] + along * steps[week]
    mean = jnp.exp(p["log_R_init"] + p["sigma_rw"] * walk)
    counts = dist.NegativeBinomial2(mean, p["phi_inv_sqrt"] ** -2)
    numpyro.sample("offspring", counts, obs=data["offspring"])


def one_chain(warmup, cases, knots):
    """A whole chain as one function of its key and data, so that a refit compiles nothing."""

    def run(key, data):
        sampler = MCMC(NUTS(model), num_warmup=warmup, num_samples=DRAWS, progress_bar=False)
        sampler.run(key, data, cases, knots)
        draws = sampler.get_samples()
        return jnp.stack([draws[name] for name in PRIORS], 1), sampler.get_extra_fields()

    return jax.jit(run)


def main():
    cores, warmup, *files = sys.argv[1:]
    numpyro.enable_x64()
    chain, seconds, divergences = None, [], []
    for seed, file in enumerate(map(Path, files)):
        began, data = time.perf_counter(), json.loads(file.read_text())
        sizes = data.pop("cases"), data.pop("knots")
        data = {name: jnp.asarray(values) for name, values in data.items()}
        keys = list(jax.random.split(jax.random.key(seed), CHAINS))
        chain = chain or one_chain(int(warmup), *sizes).lower(keys[0], data).compile()
        with ThreadPoolExecutor(int(cores)) as pool:
            results = list(pool.map(_finished, [chain] * CHAINS, keys, [data] * CHAINS))
        seconds.append(time.perf_counter() - began)
        np.save(file.with_suffix(".numpyro.npy"), [draws for draws, _ in results])
        divergences.append(int(sum(extra["diverging"].sum() for _, extra in results)))
    record = {"seconds": seconds, "divergences": divergences, "version": numpyro.__version__}
    print(json.dumps(record))


def _finished(chain, key, data):
    return jax.device_get(chain(key, data))


if __name__ == "__main__":
    main()
