"""Weighted draws, and whether their weights can be trusted."""

from typing import NamedTuple

import numpy as np

from epinfer.distributions.maths import log_mean_exp
from epinfer.inference.target import Points, Proposal

WORST_K = 0.7
"""Past this Pareto k, the mean of some weights settles too slowly to use."""
FEWEST_FOR_A_TAIL = 30


class WeightedSample(NamedTuple):
    """An importance sample."""

    z: np.ndarray
    log_likelihood: np.ndarray
    log_weight: np.ndarray

    def join(self, *others: "WeightedSample") -> "WeightedSample":
        """Return this sample followed by the others."""
        return WeightedSample(*map(np.concatenate, zip(self, *others, strict=True)))

    def weights(self, power: float = 1.0) -> np.ndarray:
        """Return the weights to a power, scaled so that the largest is 1 unless all are 0."""
        top = self.log_weight.max()
        return np.exp(power * (self.log_weight - top)) if top > -np.inf else np.zeros(len(self.z))

    @property
    def ess(self) -> float:
        return effective_size(self.weights())

    @property
    def efficiency(self) -> float:
        return self.ess / len(self.z)

    def tempered(self, size: float) -> np.ndarray:
        """Return the weights, flattened no more than is needed to give this effective size."""
        for power in np.geomspace(1, 1e-9, 120):
            if effective_size(weights := self.weights(power)) >= size:
                break
        return weights

    def steady_log_mean(self) -> float:
        """Return the log of the mean weight, once the greatest few are cut down to the next."""
        cut = np.minimum(self.log_weight, np.quantile(self.log_weight, 0.98, method="lower"))
        return float(log_mean_exp(cut))

    def log_evidence(self) -> tuple[float, float]:
        """Return the log of the mean weight, and its standard error."""
        weights = self.weights()
        error = weights.std() / weights.mean() / np.sqrt(len(weights))
        return float(self.log_weight.max() + np.log(weights.mean())), float(error)


def weigh(points: Points, proposal: Proposal, power: float = 1.0) -> WeightedSample:
    """Weight points as draws from a proposal, with the likelihood raised to a power."""
    log_weight = points.log_density(power)
    possible = log_weight > -np.inf
    with np.errstate(all="ignore"):
        log_weight[possible] -= proposal.log_density(points.z[possible])
    return WeightedSample(points.z, points.log_likelihood, log_weight)


def effective_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def truncated(weights: np.ndarray) -> np.ndarray:
    """Truncate weights, so that none can swamp the rest (Ionides 2008)."""
    return np.minimum(weights, weights.sum() / np.sqrt(len(weights)))


def least_ess(values: np.ndarray, rows: np.ndarray) -> float:
    """Return the least of resampled rows' own effective size and each column's bulk one."""
    from arviz_stats.base import array_stats  # Slow to import.

    draws = values[rows].T.clip(-1e300, 1e300)
    varying = draws[draws.min(axis=1) < draws.max(axis=1), None]
    sizes = array_stats.ess(varying, method="bulk") if len(varying) else []
    return float(min([effective_size(np.bincount(rows)), *sizes]))


def pareto_k(log_weights: np.ndarray) -> float:
    """Return the shape of the weights' upper tail."""
    from arviz_stats.base import array_stats  # Slow to import.

    logs = log_weights[log_weights > -np.inf]
    if len(logs) < FEWEST_FOR_A_TAIL:
        return np.inf
    logs = logs - logs.max()
    if np.mean(logs > -1e-9) > min(3 / np.sqrt(len(logs)), 0.2) - 2 / len(logs):
        return -np.inf  # The whole tail is tied at the top, which arviz-stats refuses.
    with np.errstate(all="ignore"):
        k = float(array_stats.psislw(-logs)[1])  # It takes the negative of the log weights.
    return np.inf if np.isnan(k) else k


def resample(weights: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Resample systematically. The rows stay in order, so that repeats are neighbours."""
    reach = np.cumsum(weights)
    return np.searchsorted(reach, (np.arange(n) + 1 - rng.random()) / n * reach[-1])
