"""Values reported beside the parameters."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from epinfer.linelist.model.delays import Delay

# Averages over the incubation period are taken at these normal scores.
_SCORES, _WEIGHTS = special.roots_hermitenorm(20)
_SHARES, _WEIGHTS = special.ndtr(_SCORES), _WEIGHTS / _WEIGHTS.sum()


def derived_values(incubation: Delay, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the values that these parameters determine. Nobody transmits before infection."""
    wanted = ("mu_inc", "sigma_inc", "mu_delta", "sigma_delta", "phi_inv_sqrt")
    names = [name for name in wanted if name in values]
    given = dict(zip(names, np.broadcast_arrays(*(values[n] for n in names)), strict=True))
    mu, sigma = given["mu_inc"], given["sigma_inc"]
    days = incubation.quantile(_SHARES, mu[..., None], sigma[..., None])
    mean = days @ _WEIGHTS
    derived = {"k": 1 / given["phi_inv_sqrt"] ** 2} if "phi_inv_sqrt" in given else {}
    derived |= {
        "incubation_mean": mean,
        "incubation_q95": incubation.quantile(0.95, mu, sigma),
        "incubation_q99": incubation.quantile(0.99, mu, sigma),
    }
    if "mu_delta" in given:
        centre, spread = given["mu_delta"][..., None], given["sigma_delta"][..., None]
        room = (days + centre) / spread
        log_kept = special.log_ndtr(room)
        hazard = np.exp(-0.5 * room**2 - log_kept) / math.sqrt(2 * math.pi)
        lift = hazard @ _WEIGHTS
        variance = given["sigma_delta"] ** 2 * ((1 - room * hazard) @ _WEIGHTS - lift**2)
        interval = given["mu_delta"] + given["sigma_delta"] * lift + mean
        derived |= {
            "serial_mean": interval,
            "serial_sd": np.sqrt(variance + (days - mean[..., None]) ** 2 @ _WEIGHTS),
            "generation_mean": interval,
            "presymptomatic_share": np.expm1(special.log_ndtr(centre / spread) - log_kept)
            @ -_WEIGHTS,
        }
    return derived


def share_behind(r: Any, k: Any, spread: Any = 0.8) -> np.ndarray:
    """Return the smallest share of cases that causes `spread` of all transmission.

    Cases are ranked by their number of offspring, and those at the boundary count in part.
    """
    from scipy.stats import nbinom

    k = np.minimum(k, 1e8)
    p = k / (k + r)
    # The infector of a random case has one offspring more than a NegBinomial(k + 1) draw.
    edge = nbinom.ppf(1 - spread, k + 1, p) + 1
    return nbinom.sf(edge, k, p) + (spread - nbinom.sf(edge - 1, k + 1, p)) * r / edge
