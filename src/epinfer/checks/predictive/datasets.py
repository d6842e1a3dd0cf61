"""A posterior predictive check as ArviZ's groups, each simulation under its posterior draw."""

from typing import Any

import numpy as np

from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.counts.quantities import as_integers
from epinfer.distributions.packing import Packer
from epinfer.inference.hamiltonian.latents import whole_draws
from epinfer.results import Fit

MOST_VALUES = 1_000_000
"""The simulated values that a fit keeps, unless one draw from each chain has more."""


def simulated_draws(fit: Fit, n: int, seed: int) -> np.ndarray:
    """Choose n of a fit's pooled draws: a random draw of every chain, then another, and so on.

    However few are used, the chains then have the same draws, as ArviZ's arrays need.
    """
    chains, draws = fit.shape
    order = np.random.default_rng([seed, 1]).permutation(whole_draws(fit))
    return np.resize(order[:, None] + draws * np.arange(chains), n)


def arviz_groups(fit: Fit, check: PredictiveCheck) -> dict[str, Any]:
    """Make `observed_data`, `posterior_predictive` and, if it has one, `log_likelihood`."""
    from epinfer.results.netcdf import dataset

    parts, chains, draws = check.replicated, fit.shape[0], len(whole_draws(fit))
    affordable = max(MOST_VALUES // (chains * sum(x.values[0].size for x in parts)), 1)
    count = min((len(parts[0].values) - 1) // chains, draws, affordable)
    numbers = simulated_draws(fit, chains * count, check.seed)[::chains]
    rows = chains * np.argsort(numbers) + np.arange(chains)[:, None]
    leading = {"chain": np.arange(chains), "draw": np.sort(numbers)}
    dims, coords = {}, dict[str, Any]()
    for x in parts:  # A column with gaps of its own has an axis of its own.
        free = x.axis not in leading and not any(x.axis in other.levels for other in parts)
        shared = free and np.array_equal(coords.get(x.axis, x.at), x.at)
        dim = x.axis if shared else f"{x.name}_{x.axis}"
        dims[x.name] = [dim, *x.levels]
        coords |= {dim: x.at, **x.levels}
    packer, values = Packer(dims, coords), {x.name: as_integers(x.values) for x in parts}
    logs = {x.name: x.log_likelihood[rows] for x in parts if x.log_likelihood is not None}
    simulated = {name: x[1:][rows] for name, x in values.items()}
    groups = {
        "observed_data": dataset({name: x[0] for name, x in values.items()}, {}, packer),
        "posterior_predictive": dataset(simulated, leading, packer),
        "log_likelihood": dataset(logs, leading, packer),
    }
    return {name: group for name, group in groups.items() if all(group.sizes.values()) and group}
