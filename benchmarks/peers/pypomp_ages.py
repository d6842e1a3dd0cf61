"""The reference model ages.toml in pypomp, with the command line of pypomp_models.py.

DATA_DIR holds the folder ages/. It runs in float32, which is pypomp's default and its fastest.
"""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pypomp
from pypomp_models import binomial, main, uniforms
from pypomp_shapes import overdispersed
from scipy.special import gammaln

GROUPS = range(16)
STATES = "S", "E1", "E2", "I", "onsets"


def ages(data):
    people = pd.read_csv(data / "ages/people.csv", index_col="age").population
    contacts = pd.read_csv(data / "ages/contacts.csv", index_col="age").loc[people.index]
    per_infective = contacts[people.index].to_numpy() / people.to_numpy()
    cases = pd.read_csv(data / "ages/cases.csv").pivot(index="date", columns="age", values="cases")
    cases = cases[people.index].set_axis([f"cases{a}" for a in GROUPS], axis=1).astype(float)
    cases.index = pd.Index(7.0 * np.arange(1, len(cases) + 1), name="time")
    log_choose = (gammaln(cases + 20) - gammaln(20) - gammaln(cases + 1)).sum(axis=1)

    def start(theta_, key, covars, t0):
        found = {}
        for a, size in enumerate(people):
            seeds = jnp.round(theta_["seeds"] * size)
            values = size - 2 * seeds, seeds, 0.0, seeds, 0.0
            found |= {f"{state}{a}": x for state, x in zip(STATES, values, strict=True)}
        return found

    @pypomp.vectorized
    def step(X_, theta_, key, covars, t, dt):
        """With 16 groups, stacking them runs a little faster than a loop over them."""
        s, e1, e2, i, onsets = (jnp.stack([X_[f"{x}{a}"] for a in GROUPS]) for x in STATES)
        u, force = uniforms(key, 4, s), theta_["q"] * (per_infective @ i)
        infection, recovery = binomial(u[0], s, -jnp.expm1(-force * dt)), binomial(u[1], i, dt / 4)
        progress, onset = binomial(u[2], e1, 2 * dt / 3), binomial(u[3], e2, 2 * dt / 3)
        exposed = e1 + infection - progress, e2 + progress - onset
        after = zip(
            STATES, (s - infection, *exposed, i + onset - recovery, onsets + onset), strict=True
        )
        return {f"{state}{a}": x[a] for state, x in after for a in GROUPS}

    def density(Y_, X_, theta_, covars, t):
        means = (theta_[f"rho{a}"] * X_[f"onsets{a}"] + 0.1 for a in GROUPS)
        return Y_["log_choose"] + sum(
            overdispersed(Y_[f"cases{a}"], x) for a, x in enumerate(means)
        )

    reported = {f"rho{a}": float(x) for a, x in enumerate(np.linspace(0.1, 0.4, 16))}
    return {"q": 0.04, "seeds": 1e-4, **reported}, {
        "ys": cases.assign(log_choose=log_choose),
        "t0": 0.0,
        "nstep": 14,
        "statenames": [f"{state}{a}" for state in STATES for a in GROUPS],
        "accumvars": [f"onsets{a}" for a in GROUPS],
        "rinit": start,
        "rproc": step,
        "dmeas": density,
    }


if __name__ == "__main__":
    main({"ages": ages})
