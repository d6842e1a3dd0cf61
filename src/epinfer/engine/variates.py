"""The arithmetic that turns one lane's noise into an exact count or gamma draw.

A count is binomial with some mean and p up to ½. The Poisson is the case p = 0.
"""

import math

from epinfer.engine.compiling import inline, routine
from epinfer.engine.functions import log_near, log_positive
from epinfer.engine.intrinsics import floor, sqrt, where

UNDECIDED = -1.0
LEAST_MEAN = 8.0
"""The error bound of `expanded_quantile` holds from this mean upwards."""
NEGLIGIBLE = 1e-18


@inline
def mass_ratio(rate: float, odds: float, k: float) -> float:
    """P(k) / P(k - 1), where odds is p / (1 - p) and rate is (mean + p) / (1 - p)."""
    return rate * (1 / k) - odds


@inline
def expanded_quantile(mean: float, p: float, z: float) -> tuple[float, float]:
    """How far above the mean lies the quantile that matches the normal quantile z, and a bound
    on the error. Rounded down, that quantile is the count.

    This is the normal asymptotic expansion of the inverse incomplete beta function. The tests
    hold the bound against that function, for every z that a stream can give, with room to spare.
    """
    q, zz = 1 - p, z * z
    sd = sqrt(mean * q)
    r = 1 / sd
    first = (2 + 2 * p + (q - p) * zz) * (1 / 6)
    second = z * (14 * p * q - 2 - (1 + 2 * p * q) * zz) * (1 / 72)
    third = (q - p) * (2 + p * q) * (zz * (7 + 3 * zz) - 16) * (1 / 1620)
    bound = (0.02 + zz * (0.02 + 0.002 * zz * zz)) * (r * r * r)
    return sd * z + (first + r * (second + r * third)), bound


@inline
def quick_count(mean: float, p: float, z: float) -> float:
    """The count at the normal quantile z, or UNDECIDED if the error could change the rounding."""
    excess, bound = expanded_quantile(mean, p, z)
    base = floor(mean)  # Set aside, so that a huge mean does not round the fraction away.
    rest = mean - base + excess
    steps = floor(rest - bound)
    return where(steps == floor(rest + bound), base + steps, UNDECIDED)


@routine
def summed_count(mean: float, p: float, z: float) -> float:
    """The count at the normal quantile z, by adding up probabilities from the mode outwards."""
    rate, odds, mode = (mean + p) / (1 - p), p / (1 - p), floor(mean + p)
    below, mass, k = 0.0, 1.0, mode
    while mass > NEGLIGIBLE and k > 0:
        mass *= k / (rate - odds * k)
        below, k = below + mass, k - 1
    above, mass, k = 0.0, 1.0, mode
    while mass > NEGLIGIBLE:
        mass *= mass_ratio(rate, odds, k + 1)
        above, k = above + mass, k + 1
    # What is left of the uniform once all the counts below k have taken their share.
    left = 0.5 * math.erfc(-z / math.sqrt(2)) * (below + 1 + above) - below
    mass, k = 1.0, mode
    while left < 0 and mass > NEGLIGIBLE and k > 0:
        mass *= k / (rate - odds * k)
        left, k = left + mass, k - 1
    while left > mass > NEGLIGIBLE and mass_ratio(rate, odds, k + 1) > 1e-9:
        left, mass, k = left - mass, mass * mass_ratio(rate, odds, k + 1), k + 1
    return k


@inline
def gamma_attempt(shape: float, z: float, u: float) -> float:
    """One try of Marsaglia and Tsang's method (2000) for a shape of at least 1, or UNDECIDED."""
    d = shape - 1 / 3
    step = z / sqrt(9 * d)
    # Their 1 - cube + log(cube), arranged so that nothing cancels at a huge shape.
    drop = 3 * (log_near(1 + step, step) - step) - step * step * (3 + step)
    rejected = (step <= -1) | (log_positive(u) > 0.5 * z * z + d * drop)
    return where(rejected, UNDECIDED, d * (1 + step) * (1 + step) * (1 + step))
