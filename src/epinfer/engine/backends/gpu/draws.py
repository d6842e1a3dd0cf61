"""One thread's exact draws: the passes of `samplers`, for a single particle."""

from typing import Any

from numpy import uint64

from epinfer.engine.random.quantiles import exact_count
from epinfer.engine.random.quantiles_float32 import (
    MOST_SUMMED,
    as_argument,
    expanded_steps,
    finish_sum,
    level_of,
    normal_at,
    start_sum,
)
from epinfer.engine.random.streams import (
    Stream,
    fine_level,
    gamma_attempt,
    next_word,
    normal,
    splitmix,
)
from epinfer.engine.simd.functions import NAN
from epinfer.engine.simd.intrinsics import floor, narrow, where, widen, word


def seed_stream(stream: Stream, key: Any, number: int) -> None:
    """Start a stream from the stretch of `key`'s sequence that belongs to `number`."""
    a, b = splitmix(key, 2 * number + 1), splitmix(key, 2 * number + 2)
    stream[0], stream[1] = word(a), word(a >> uint64(32))
    stream[2], stream[3] = word(b), word(b >> uint64(32))


def binomial(stream: Stream, trials: float, p: float) -> float:
    lesser = where(p > 0.5, 1 - p, p)
    count = _count(stream, trials * lesser, lesser)
    return where(p > 0.5, trials - count, count)


def poisson(stream: Stream, mean: float) -> float:
    return _count(stream, mean, 0.0)


def gamma(stream: Stream, shape: float) -> float:
    drawn = NAN
    while drawn != drawn:
        drawn = gamma_attempt(stream, shape, normal(stream))
    return drawn


def _count(stream: Stream, mean: float, p: float) -> float:
    bits, size, chance = next_word(stream), as_argument(mean), as_argument(p)
    if size < narrow(MOST_SUMMED):
        left, mass, rate, odds = start_sum(size, chance, level_of(bits))
        count = widen(finish_sum(size, left, mass, rate, odds))
    else:
        base, z = floor(mean), normal_at(level_of(bits))
        count = base + widen(expanded_steps(size, chance, narrow(mean - base), z))
    return count if count == count else exact_count(mean, p, fine_level(stream, 0, bits))
