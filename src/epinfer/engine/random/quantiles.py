"""Quantiles of a count in float64, one at a time. They settle what float32 leaves in doubt.

A count is binomial with some mean and p up to ½. The Poisson is the case p = 0. A level is a
probability written so that both tails keep their digits: itself up to ½, and less 1 above.
"""

import math
from statistics import NormalDist

from epinfer.engine.compile.jit import inline, routine
from epinfer.engine.simd.functions import (
    LOG_ROOT_TWO_PI,
    NAN,
    ROOT_HALF,
    exp,
    log_near,
    log_positive,
)
from epinfer.engine.simd.intrinsics import absolute, fitted, floor, sqrt, where

LEAST_EXPANDED = 8.0
"""The error bound of `expanded_quantile` holds from this mean upwards."""
MOST_FROM_ZERO = 256.0
"""Up to this mean, the terms of `_from_zero` stay within float64's range."""
LARGEST = 2.0**53
NEGLIGIBLE = 1e-18
SHRINK = 1 - 2.0**-41
"""Keeps the largest level below the rounded sum of the probabilities."""

DEEPEST = 12.0
"""The `depth` to which `normal_quantile` holds, which leaves out 1 level in 8,000."""


def _quantile_ratio(shifted: float) -> float:
    central = math.sqrt(1 - 2 ** (-shifted - DEEPEST / 2))
    return NormalDist().inv_cdf((1 + central) / 2) / central


_quantile_fit = fitted(_quantile_ratio, -DEEPEST / 2, DEEPEST / 2, 12)


@inline
def normal_quantile(tail: float, depth: float) -> float:
    """Return the normal's quantile at a `tail` up to ½, to 1e-7.

    `depth` is -log₂ 4 tail (1 - tail).
    """
    return (2.0 * tail - 1.0) * _quantile_fit(depth - 0.5 * DEEPEST)


@inline
def inverse_root(x: float) -> float:
    return 1.0 / sqrt(x)


@inline
def expanded_quantile(mean: float, p: float, z: float, z_error: float) -> tuple[float, float]:
    """Return a count's quantile less its mean, and a bound on the error.

    The quantile matches the normal quantile z, and rounded down it is the count.

    This is the normal asymptotic expansion of the inverse incomplete beta function. The tests
    hold the bound against that function, with room to spare.
    """
    q, zz = 1.0 - p, z * z
    r = inverse_root(mean * q)
    sd = mean * q * r
    first = (2.0 + 2.0 * p + (q - p) * zz) * (1 / 6)
    second = z * (14.0 * p * q - 2.0 - (1.0 + 2.0 * p * q) * zz) * (1 / 72)
    third = (q - p) * (2.0 + p * q) * (zz * (7.0 + 3.0 * zz) - 16.0) * (1 / 1620)
    bound = (0.02 + zz * (0.02 + 0.002 * zz * zz)) * (r * r * r) + sd * z_error
    return sd * z + (first + r * (second + r * third)), bound


@inline
def sure_floor(x: float, bound: float) -> float:
    """Round x down, or give NaN if an error within the bound could change that."""
    whole = floor(x - bound)
    return where(x + bound < whole + 1.0, whole, NAN)


@routine
def exact_count(mean: float, p: float, level: float) -> float:
    """Return the least count at which the distribution function reaches the level."""
    if not (0 < mean <= LARGEST and 0 <= p <= 0.5):
        return 0.0
    u = where(level < 0, 1 + level, level) * SHRINK
    if mean < MOST_FROM_ZERO:
        return _from_zero(mean, p, u)
    excess, bound = expanded_quantile(mean, p, _exact_normal_quantile(level), 0.0)
    base = floor(mean)  # Set aside, so that a huge mean does not round the fraction away.
    steps = sure_floor(mean - base + excess, bound)
    return base + steps if steps == steps else _from_mode(mean, p, u)


@inline
def _exact_normal_quantile(level: float) -> float:
    """Find the normal quantile by Newton's method, in one step except in the far tails."""
    tail, step = absolute(level), 1.0
    depth = -log_positive(4 * tail * (1 - tail)) * (1 / math.log(2))
    z = normal_quantile(tail, where(depth < DEEPEST, depth, DEEPEST))
    while absolute(step) > 2e-7:
        step = (0.5 * math.erfc(-z * ROOT_HALF) - tail) * exp(0.5 * z * z + LOG_ROOT_TWO_PI)
        z = z - step
    return where(level < 0, -z, z)


@inline
def _from_zero(mean: float, p: float, u: float) -> float:
    """Take probabilities off u. At k, both are scaled by k! / (1 + mean)ᵏ, to need no division."""
    scale = 1 / (1 + mean)
    rate, odds = (mean + p) * (scale / (1 - p)), p * (scale / (1 - p))
    mass = exp(mean * where(p > NEGLIGIBLE, log_near(1 - p, -p) / p, -1.0))
    left, k = u - mass, 0.0
    while left > 0 and mass > 0:
        k = k + 1
        mass = mass * (rate - odds * k)
        left = left * (k * scale) - mass
    return k


@inline
def _from_mode(mean: float, p: float, u: float) -> float:
    """Add up probabilities from the mode outwards, and then walk from it to the count."""
    rate, odds, mode = (mean + p) / (1 - p), p / (1 - p), floor(mean + p)
    below, mass, k = 0.0, 1.0, mode
    while mass > NEGLIGIBLE and k > 0:
        mass = mass * k / (rate - odds * k)
        below, k = below + mass, k - 1
    above, mass, k = 0.0, 1.0, mode
    while mass > NEGLIGIBLE:
        mass = mass * (rate / (k + 1) - odds)
        above, k = above + mass, k + 1
    # What is left of u once all the counts below k have taken their share.
    left, mass, k = u * (below + 1 + above) - below, 1.0, mode
    while left < 0 and mass > NEGLIGIBLE and k > 0:
        mass = mass * k / (rate - odds * k)
        left, k = left + mass, k - 1
    while left > mass > NEGLIGIBLE:
        left, mass, k = left - mass, mass * (rate / (k + 1) - odds), k + 1
    return k
