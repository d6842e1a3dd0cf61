"""One thread's exact draws: the loops of `samplers`, for a single particle.

`w` is the thread's random stream, as a workspace of one lane.
"""

from typing import Any

from epinfer.engine.functions import exp, log1p
from epinfer.engine.intrinsics import from_bits, where
from epinfer.engine.lanes import Floats, normal, splitmix, uniform
from epinfer.engine.samplers import LARGEST, MOST_TERMS, SHRINK, SUMMING_MEAN, _within
from epinfer.engine.variates import UNDECIDED, gamma_attempt, mass_ratio, quick_count, summed_count

STREAM_WORDS = 4
UNROLLED = 16
"""Terms in a loop of fixed length, which the compiler writes out with no division left."""


def seed_stream(w: Floats, key: Any, number: int) -> None:
    """Start a stream from the stretch of `key`'s sequence that belongs to `number`."""
    for word in range(STREAM_WORDS):
        w[word] = from_bits(splitmix(key, STREAM_WORDS * number + word + 1))


def binomial(w: Floats, trials: float, p: float, log_q: float) -> float:
    n, chance = _within(trials, 0.0, LARGEST), _within(p, 0.0, 1.0)
    mirrored = chance > 0.5
    if mirrored:
        chance, log_q = 1 - chance, log1p(chance - 1)
    count = _count(w, n * chance, chance, where(n * chance > 0, n * log_q, 0.0))
    return where(mirrored, n - count, count)


def poisson(w: Floats, mean: float) -> float:
    possible = _within(mean, 0.0, LARGEST)
    return _count(w, possible, 0.0, -possible)


def gamma(w: Floats, shape: float) -> float:
    possible, drawn = _within(shape, 1.0, 1e308), UNDECIDED
    while drawn == UNDECIDED:
        drawn = gamma_attempt(possible, normal(w, 0), uniform(w, 0))
    return drawn


def _count(w: Floats, mean: float, p: float, log_zero: float) -> float:
    if mean < SUMMING_MEAN:
        return _sum_terms(mean, p, exp(log_zero), uniform(w, 0))
    z = normal(w, 0)
    count = quick_count(mean, p, z)
    return summed_count(mean, p, z) if count == UNDECIDED else count


def _sum_terms(mean: float, p: float, at_zero: float, u: float) -> float:
    over_q = 1 / (1 - p)
    rate, odds = (mean + p) * over_q, p * over_q
    left, mass, k = u * SHRINK - at_zero, at_zero, float(UNROLLED)
    for term in range(1, UNROLLED + 1):
        if not left > 0:
            return term - 1.0
        mass *= mass_ratio(rate, odds, term)
        left -= mass
    while left > 0 and k < MOST_TERMS:
        k += 1
        mass *= mass_ratio(rate, odds, k)
        left -= mass
    return k
