"""Random streams: xoshiro128++ (Blackman and Vigna, 2021), seeded by SplitMix64.

A stream is four words, or four vectors of words for a group of independent streams.
"""

import math
from typing import Any

from numpy import uint64

from epinfer.engine.compile.jit import inline
from epinfer.engine.simd.functions import NAN, log_near, log_positive, sine
from epinfer.engine.simd.intrinsics import absolute, from_bits, signed64, sqrt, to_bits, where, word

Stream = Any
STREAM_WORDS = 4


@inline
def splitmix(key: Any, position: int) -> Any:
    """Return the output of SplitMix64 at any position of the sequence that `key` seeds."""
    z = uint64(key) + uint64(position) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@inline
def to_uniform(bits: Any) -> float:
    """Turn 64 bits into one of 2⁵² evenly spaced values strictly between 0 and 1."""
    return from_bits((bits >> uint64(12)) | to_bits(1.0)) - (1 - 2.0**-53)


@inline
def next_word(stream: Stream) -> Any:
    a, b, c, d = stream[0], stream[1], stream[2], stream[3]
    ac, bd, total = word(a ^ c), word(b ^ d), word(a + d)
    stream[0], stream[1], stream[2] = word(a ^ bd), word(b ^ ac), word(ac ^ word(b << 9))
    stream[3] = word((bd << 11) | (bd >> 21))
    return word(word((total << 7) | (total >> 25)) + a)


@inline
def fine_level(state: Any, lane: int, bits: Any) -> float:
    """Add digits to a word's level (see `quantiles`), for the rare draw that needs them.

    They are seeded by any two words of `state`, one stream's or a group's, which stays as it is:
    rounding decides which draws need them, and must not decide later draws.
    """
    key = uint64(state[1]) << uint64(32) | uint64(state[2])
    return (signed64(bits) + to_uniform(splitmix(key, lane))) * 2.0**-32


@inline
def uniform(stream: Stream) -> float:
    """Draw one of 2⁵² evenly spaced values strictly between 0 and 1."""
    high = signed64(next_word(stream)) * 2.0**-32 + (0.5 + 2.0**-53)
    return high + signed64(word(next_word(stream) >> 12)) * 2.0**-52


@inline
def normal_pair(stream: Stream) -> tuple[float, float]:
    """Draw two independent standard normals, by Box and Muller's transform."""
    radius, turn = sqrt(-2 * log_positive(uniform(stream))), 2 * uniform(stream) - 1
    # The size of `turn` picks an angle in half the circle, and its sign picks the half.
    angle = math.pi * (absolute(turn) - 0.5)
    across = sine(0.5 * math.pi - absolute(angle))
    return radius * sine(angle), where(turn < 0, -radius, radius) * across


@inline
def normal(stream: Stream) -> float:
    return normal_pair(stream)[0]


@inline
def gamma_attempt(stream: Stream, shape: float, z: float) -> float:
    """Try Marsaglia and Tsang's method (2000) once from a normal draw z; NaN if it rejects.

    A shape below 1 is made harmless, and the model's checks deal with that lane.
    """
    d = where((shape >= 1) & (shape < 1e308), shape, 1.0) - 1 / 3
    step = z / sqrt(9 * d)
    # Their 1 - cube + log(cube), arranged to keep its digits at a huge shape.
    drop = 3 * (log_near(1 + step, step) - step) - step * step * (3 + step)
    kept = (step > -1) & (log_positive(uniform(stream)) <= 0.5 * z * z + d * drop)
    return where(kept, d * (1 + step) * (1 + step) * (1 + step), NAN)
