"""Values reported beside the parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from epinfer.distributions.maths import NUMPY
from epinfer.linelist.model.delays import Delay, DelayLaw, law, timing


def _rule(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return shares and weights for averaging over a distribution, by its normal scores."""
    scores, weights = special.roots_hermitenorm(nodes)
    return special.ndtr(scores), weights / weights.sum()


_SHARES, _WEIGHTS = _rule(20)
_TIMING_SHARES, _TIMING_WEIGHTS = _rule(8)
_SHAPING = ("mu_inc", "sigma_inc", "skew_inc", "mu_delta", "sigma_delta", "skew_delta")


def mean_delay(part: DelayLaw) -> np.ndarray:
    """Return a delay's mean, in days."""
    return _typical_days(part) @ _WEIGHTS


def _typical_days(part: DelayLaw) -> np.ndarray:
    return part[0].quantile(_SHARES, *(np.asarray(x)[..., None] for x in part[1:]))


def derived_values(incubation: Delay, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the values that these parameters determine. Nobody transmits before infection."""
    names = [name for name in (*_SHAPING, "phi_inv_sqrt") if name in values]
    given = dict(zip(names, np.broadcast_arrays(*(values[n] for n in names)), strict=True))
    part = law(incubation, given, "inc")
    days = _typical_days(part)
    mean = days @ _WEIGHTS
    derived = {"k": 1 / given["phi_inv_sqrt"] ** 2} if "phi_inv_sqrt" in given else {}
    derived |= {
        "incubation_mean": mean,
        "incubation_q95": incubation.quantile(0.95, *part[1:]),
        "incubation_q99": incubation.quantile(0.99, *part[1:]),
    }
    if "mu_delta" in given:
        delta, variance, early = _timing(given, days)
        derived |= {
            "serial_mean": delta + mean,
            "serial_sd": np.sqrt(variance + (days - mean[..., None]) ** 2 @ _WEIGHTS),
            "generation_mean": delta + mean,
            "presymptomatic_share": early,
        }
    return derived


def _timing(given: Mapping[str, np.ndarray], incubations: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the mean and variance of delta, and the chance that it is negative."""
    delta = timing(NUMPY, {name: x[..., None] for name, x in given.items()})
    log_kept, log_late = (special.log_ndtr(-delta.score(NUMPY, x)[0]) for x in (-incubations, 0))
    first = second = np.zeros(())
    for share, weight in zip(_TIMING_SHARES, _TIMING_WEIGHTS, strict=True):
        x = delta.at_score(NUMPY, -special.ndtri_exp(log_kept + np.log(share)))
        first, second = first + weight * (x @ _WEIGHTS), second + weight * (x * x @ _WEIGHTS)
    return first, np.maximum(second - first**2, 0), np.expm1(log_late - log_kept) @ -_WEIGHTS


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
