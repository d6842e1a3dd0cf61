"""A block's workspace, and the random stream of each lane in it.

A block is up to `LANES` particles that advance together. Its workspace `w` is one run of floats
cut into rows, one value a lane, so that `w[ROW + i]` belongs to lane i. With rows at constant
offsets LLVM can see that they never overlap, and vectorises a loop over lanes without checks.
"""

import math
from typing import Any

import numpy as np
from numpy import uint64

from epinfer.engine.compiling import inline, routine
from epinfer.engine.functions import log_positive, sine
from epinfer.engine.intrinsics import absolute, from_bits, sqrt, to_bits

Floats = Any
"""A pointer to float64, in compiled code."""

LANES = 256
VECTOR = 8
STRIDE = LANES + VECTOR  # Not a power of two, so that rows fall in different cache sets.

STREAM = 0  # Four rows: each lane's xoshiro256++ state.
ARGUMENT = 4 * STRIDE  # Three rows: a sampler's arguments, which it may overwrite.
DRAWN = 7 * STRIDE  # A sampler's result.
SCRATCH = 8 * STRIDE  # Five rows for a sampler's own use.
NOISE = SCRATCH
FIRST_MODEL_ROW = 13


def new_workspace(rows: int) -> np.ndarray:
    """A workspace that starts on a cache line."""
    spare = np.zeros(rows * STRIDE + VECTOR)
    return spare[-spare.ctypes.data // 8 % VECTOR :][: rows * STRIDE]


@inline
def padded(n: int) -> int:
    """n rounded up to whole vectors."""
    return (n + VECTOR - 1) & -VECTOR


@inline
def splitmix(key: Any, position: int) -> Any:
    """The output of SplitMix64 at any position of the sequence that `key` seeds."""
    z = uint64(key) + uint64(position) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@routine
def seed_streams(w: Floats, n: int, key: Any, block: int) -> None:
    """Start the lanes' streams from the stretch of `key`'s sequence that belongs to `block`."""
    for word in range(4):
        for i in range(padded(n)):
            position = (4 * block + word) * LANES + i + 1
            w[STREAM + word * STRIDE + i] = from_bits(splitmix(key, position))


@inline
def _rotate(x: Any, by: int) -> Any:
    return (x << uint64(by)) | (x >> uint64(64 - by))


@inline
def next_bits(w: Floats, i: int) -> Any:
    """The next output of lane i's xoshiro256++ generator (Blackman and Vigna, 2021)."""
    a, b = to_bits(w[STREAM + i]), to_bits(w[STREAM + STRIDE + i])
    c, d = to_bits(w[STREAM + 2 * STRIDE + i]), to_bits(w[STREAM + 3 * STRIDE + i])
    w[STREAM + i] = from_bits(a ^ d ^ b)
    w[STREAM + STRIDE + i] = from_bits(b ^ c ^ a)
    w[STREAM + 2 * STRIDE + i] = from_bits(c ^ a ^ (b << uint64(17)))
    w[STREAM + 3 * STRIDE + i] = from_bits(_rotate(d ^ b, 45))
    return _rotate(a + d, 23) + a


@inline
def to_uniform(bits: Any) -> float:
    """One of 2⁵² evenly spaced values strictly between 0 and 1."""
    return from_bits((bits >> uint64(12)) | to_bits(1.0)) - (1 - 2.0**-53)


@inline
def uniform(w: Floats, i: int) -> float:
    return to_uniform(next_bits(w, i))


@inline
def normal_pair(w: Floats, i: int) -> tuple[float, float]:
    """Two independent standard normal draws, by Box and Muller's transform."""
    radius, bits = sqrt(-2 * log_positive(uniform(w, i))), next_bits(w, i)
    angle = math.pi * (to_uniform(bits) - 0.5)
    # The angle covers half the circle, and a bit that it did not use picks the half.
    signed = from_bits(to_bits(radius) ^ (bits << uint64(63)))
    return radius * sine(angle), signed * sine(0.5 * math.pi - absolute(angle))


@inline
def normal(w: Floats, i: int) -> float:
    return normal_pair(w, i)[0]


@routine
def fill_normals(w: Floats, n: int) -> None:
    """A normal draw in `NOISE` for each lane, at half the cost, as one stream serves two."""
    half = padded((n + 1) // 2)
    for i in range(half):
        w[NOISE + i], w[NOISE + STRIDE + i] = normal_pair(w, i)
    for i in range(half):
        w[NOISE + half + i] = w[NOISE + STRIDE + i]
