"""The integral of a density, by bridge sampling (Meng and Wong 1996)."""

import math
from collections.abc import Callable

import numpy as np

from epinfer.distributions.maths import log_mean_exp
from epinfer.results import convergence

PROPOSALS, MOST_DRAWS, ITERATIONS = 1000, 4000, 200
LEAST_OVERLAP = 10
"""In effective draws. With fewer in common, neither the estimate nor its error means anything."""


def log_integral(
    log_density: Callable[[np.ndarray], np.ndarray],
    draws: np.ndarray,
    heights: np.ndarray,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Return the log of the integral and its standard error, which may be infinite.

    `draws` come from the density, in the order made, and are about standard normal. Half of them
    shape a normal proposal, and the others bridge to it. `heights` is the log density at each.
    """
    size, stride = draws.shape[1], len(draws) // MOST_DRAWS + 1
    draws, heights = draws[::stride], heights[::stride]
    shaping = np.arange(len(draws)) // 25 % 2 == 0
    if min(shaping.sum(), (~shaping).sum()) < 2 * LEAST_OVERLAP:
        return math.nan, math.inf
    mean, root = _normal(draws[shaping])
    constant = np.log(root.diagonal()).sum() + size / 2 * math.log(2 * math.pi)
    noise = rng.standard_normal((PROPOSALS, size))
    proposed = log_density(mean + noise @ root.T) + 0.5 * np.sum(noise**2, axis=1) + constant
    white = np.linalg.solve(root, (draws[~shaping] - mean).T)
    drawn = heights[~shaping] + 0.5 * np.sum(white**2, axis=0) + constant
    return _bridged(proposed, drawn) if proposed.max() > -np.inf else (math.nan, math.inf)


def _normal(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a normal to all but the far tails. Correlations shrink by as much as they are noise."""
    (n, size), (low, high) = draws.shape, np.quantile(draws, [0.16, 0.84], axis=0)
    draws = draws.clip(2 * low - high, 2 * high - low)
    mean, sd = draws.mean(axis=0), draws.std(axis=0) + 1e-300
    scaled = (draws - mean) / sd
    off = scaled.T @ scaled / n - np.eye(size)
    kept = max(1 - 1.5 * size * size / n / (np.sum(off**2) + 1e-300), 0)
    return mean, sd[:, None] * np.linalg.cholesky(np.eye(size) + kept * off)


def _bridged(proposed: np.ndarray, drawn: np.ndarray) -> tuple[float, float]:
    """Iterate to the optimal bridge, given the log ratios of the density to the proposal.

    The error is that of Frühwirth-Schnatter (2004).
    """
    estimate = float(np.median(drawn))
    for _ in range(ITERATIONS):
        over = proposed - np.logaddexp(proposed, estimate)
        under = estimate - np.logaddexp(drawn, estimate)
        estimate += (change := float(log_mean_exp(over) - log_mean_exp(under)))
        if abs(change) < 1e-7:
            break
    over, under = np.exp(over), np.exp(under)
    effective = np.fmin(convergence(under[None, :, None]).ess_bulk[0], len(under))
    if min(over.sum(), under.mean() * effective) < LEAST_OVERLAP:
        return estimate, math.inf
    variance = over.var() / over.mean() ** 2 / len(over)
    return estimate, math.sqrt(variance + under.var() / under.mean() ** 2 / effective)
