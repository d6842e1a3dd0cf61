"""A test that values are uniform on [0, 1], by simultaneous bands on their ECDF.

The test is that of Säilynoja, Bürkner and Vehtari (2022). At each point of a grid the number of
values below it is binomial. The statistic is the smallest two-sided tail probability among them,
so unlike Kolmogorov-Smirnov it is as sensitive near 0 and 1 as in the middle. Its distribution
is computed exactly, where the bands in arviz-stats come without a p-value.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

CELLS = 100
GRID = np.arange(1, CELLS) / CELLS
TINIEST = 1e-100
"""Smaller tail probabilities are not told apart."""


class Band(NamedTuple):
    """The least and most values allowed at or below each point of `GRID`."""

    lower: np.ndarray
    upper: np.ndarray


def counts_below(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(values), GRID, side="right")


def p_value(values: np.ndarray) -> float:
    """Return the chance that the ECDF of as many uniform values strays this far anywhere."""
    n = len(values)
    if not n:
        return np.nan
    tail = max(_tails(counts_below(values), n).min(), TINIEST)
    return min(_escape(_pointwise(n, tail * (1 + 1e-9)), n), 1.0)


@lru_cache(maxsize=32)
def band(n: int, level: float) -> Band:
    """Find the band that an ECDF of n values leaves just when `p_value` is under `level`."""
    safe, unsafe = np.log(level / CELLS), 0.0
    for _ in range(24):
        middle = (safe + unsafe) / 2
        if _escape(_pointwise(n, np.exp(middle)), n) < level:
            safe = middle
        else:
            unsafe = middle
    return _pointwise(n, np.exp(safe))


def _tails(counts: np.ndarray, n: int) -> np.ndarray:
    return 2 * np.minimum(special.bdtr(counts, n, GRID), special.bdtr(n - counts, n, GRID[::-1]))


def _pointwise(n: int, tail: float) -> Band:
    """Find by bisection the counts whose two-sided tail probability is above `tail`."""
    outside, inside = np.full(len(GRID), -1), np.full(len(GRID), n)
    while (inside - outside > 1).any():
        middle = (outside + inside + 1) // 2
        allowed = 2 * special.bdtr(middle, n, GRID) > tail
        outside, inside = np.where(allowed, outside, middle), np.where(allowed, middle, inside)
    return Band(inside, n - inside[::-1])


def _escape(limits: Band, n: int) -> float:
    """Return the chance that the ECDF of n uniform values leaves a band.

    The counts are a Poisson process given its total, so each step is one convolution. Summing
    the paths as they leave keeps small chances accurate.
    """
    rate = n / CELLS
    step = _poisson(np.arange(min(n, int(rate + 25 * np.sqrt(rate) + 100)) + 1), rate)
    counts, weights, escaped = np.zeros(1, int), np.ones(1), 0.0
    for point, lower, upper in zip(GRID, *limits, strict=True):
        weights = np.convolve(weights, step)[: n + 1 - counts[0]]
        counts = counts[0] + np.arange(len(weights))
        out = (counts < lower) | (counts > upper)
        escaped += weights[out] @ _poisson(n - counts[out], n * (1 - point))
        counts, weights = counts[~out], weights[~out]
        if not len(counts):
            break
    return float(escaped / _poisson(np.array(n), n))


def _poisson(counts: np.ndarray, mean: float) -> np.ndarray:
    return np.exp(counts * np.log(mean) - mean - special.gammaln(counts + 1))


def binomial_interval(successes: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the exact (Clopper-Pearson) 95% interval for a share."""
    lower = special.betaincinv(successes, trials - successes + 1, 0.025)
    upper = special.betaincinv(successes + 1, trials - successes, 0.975)
    return np.where(successes > 0, lower, 0.0), np.where(successes < trials, upper, 1.0)


def binomial_range(n: int, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where a binomial count lies at least 95% of the time, for each chance."""
    below = special.bdtr(np.arange(n + 1)[:, None], n, np.atleast_1d(chance))
    return (below < 0.025).sum(axis=0), (below < 0.975).sum(axis=0)
