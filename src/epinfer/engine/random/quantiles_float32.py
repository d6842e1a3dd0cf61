"""Quantiles of a count in float32, each either the exact one or NaN.

Nearly every level lies far from a step of the distribution function, and float32 then finds the
same count as float64 at a fraction of the cost. The margins here bound its errors, so a level
within a margin of a step is left to `quantiles.exact_count`. Terms are as in that module.
"""

import math
from typing import Any

import numpy as np

from epinfer.engine.compile.jit import inline
from epinfer.engine.random.quantiles import DEEPEST, expanded_quantile, normal_quantile, sure_floor
from epinfer.engine.simd.functions import NAN
from epinfer.engine.simd.intrinsics import (
    absolute,
    fitted,
    from_bits,
    lesser_word,
    marks,
    narrow,
    rint,
    signed32,
    to_bits,
    where,
    word,
    zeros_like,
)

MOST_SUMMED = 16.0
"""While every lane's mean is below this, going term by term is the quicker way."""
SUM_ERROR = 1e-6
"""Times 1 + mean, the margin of a sum of probabilities."""
Z_ERROR = 1e-6
"""Times 1 + |z|, the margin of a normal quantile and the arithmetic that follows it."""

MOST_TERMS = 60
TERM_BITS = 63
"""The bits of a remainder that give way to its term's number."""
ABOVE_SUBNORMAL = 1e-30
"""Keeps a fading probability from the tiniest floats, which many processors take slowly."""
_INVERSES = 1 / np.arange(1, MOST_TERMS + 1, dtype=np.float32)
_ONE, _ROOT_HALF = (int(np.float32(x).view(np.uint32)) for x in (1, 0.5**0.5))

_exp2_fit = fitted(lambda x: 2**x, -0.5, 0.5, 6)
_log2_fit = fitted(lambda f: math.log2(1 + f) / f, 0.5**0.5 - 1, 2**0.5 - 1, 8)
_log2_zero_fit = fitted(lambda p: math.log2(1 - p) / p, 0, 0.5, 9)


@inline
def exp2(x: float) -> float:
    """Return 2ˣ for x from -126 to 127."""
    k = rint(x)
    return _exp2_fit(x - k) * from_bits(word(to_bits(k + (2.0**23 + 127)) << 23))


@inline
def log2(x: float) -> float:
    """Return log₂ x for a positive, normal x."""
    exponent = word(to_bits(x) + (_ONE - _ROOT_HALF)) >> 23
    f = from_bits(word(to_bits(x) - (exponent << 23) + _ONE)) - 1.0
    return signed32(word(exponent - 127)) + f * _log2_fit(f)


@inline
def inverse(x: float) -> float:
    return 1.0 / x


@inline
def as_argument(x: float) -> float:
    """Narrow an argument to float32.

    A negative one or NaN becomes 0; a check deals with that lane.
    """
    return where(narrow(x) > 0.0, narrow(x), 0.0)


@inline
def level_of(bits: Any) -> float:
    return signed32(bits) * 2.0**-32 + 2.0**-33


@inline
def start_sum(mean: float, p: float, level: float) -> tuple[float, float, float, float]:
    """Return the level less P(0); P(0); and `rate` and `odds`, for P(k) / P(k - 1)."""
    mass, over_q = exp2(mean * _log2_zero_fit(p)), inverse(1.0 - p)
    # With the margin added, a level in doubt is one that only just outlasts its last term.
    left = where(level < 0.0, level + 1.0, level) + (SUM_ERROR + SUM_ERROR * mean) - mass
    return left, mass, (mean + p) * over_q, p * over_q


@inline
def finish_sum(mean: float, left: float, mass: float, rate: float, odds: float) -> float:
    """Return the count, for a mean below `MOST_SUMMED`.

    Each remainder takes its term's number in its lowest bits. Negative floats are large as words,
    so the least word ends up holding the last positive remainder and the number that goes with it.
    """
    least, k = word(to_bits(zeros_like(mean) + 2.0) | TERM_BITS), word(0)
    while k < MOST_TERMS and marks(left > 0.0):
        lately = word(to_bits(left) & ~TERM_BITS)
        for term in range(4):
            lately = lesser_word(lately, to_bits(left) & ~TERM_BITS | term)
            mass = mass * (rate * _INVERSES[k + term] - odds) + ABOVE_SUBNORMAL
            left = left - mass
        least, k = lesser_word(least, lately | k), word(k + 4)
    sure = from_bits(least) > 2.0 * SUM_ERROR + 2.0 * SUM_ERROR * mean
    return where(sure, signed32(word((least + 1) & TERM_BITS)), NAN)


@inline
def normal_at(level: float) -> float:
    """Return the normal's quantile, or NaN in the far tails."""
    tail = absolute(level)
    depth = -2.0 - log2(tail - tail * tail)
    lower = where(depth < DEEPEST, normal_quantile(tail, depth), NAN)
    return where(level < 0.0, -lower, lower)


@inline
def expanded_steps(mean: float, p: float, fraction: float, z: float) -> float:
    """Return the count less the whole part of the mean, which must be at least `LEAST_EXPANDED`."""
    excess, bound = expanded_quantile(mean, p, z, Z_ERROR + Z_ERROR * absolute(z))
    return sure_floor(fraction + excess, bound)
