"""Exact draws for a whole block.

Each sampler takes the workspace, the number of groups, the offset of a row for its draws, and
those of its arguments. The work goes in short passes over the groups, which a processor overlaps
far better than one long one. The few lanes that they leave as NaN are finished afterwards.
"""

from typing import Any

from numba import types
from numba.cpython.unsafe import numbers
from numpy import int64, uint64

from epinfer.engine.compile.jit import inline
from epinfer.engine.random import quantiles_float32, streams
from epinfer.engine.random.quantiles import LEAST_EXPANDED, exact_count
from epinfer.engine.random.quantiles_float32 import MOST_SUMMED
from epinfer.engine.simd.intrinsics import (
    POINTER,
    floor,
    from_bits,
    greater,
    marks,
    narrow,
    where,
    widen,
    zeros_like,
)
from epinfer.engine.simd.lanes import (
    LANES,
    SCRATCH,
    STRIDE,
    Floats,
    groups,
    padded,
    single_groups,
    word_groups,
    words,
)
from epinfer.engine.simd.vectors import GROUP

trailing_zeros: Any = numbers.trailing_zeros

SAMPLER = types.void(POINTER, *[types.int64] * 4)
HELPERS = {"binomial": "counts", "poisson": "counts", "gamma": "try_gamma"}
"""What each sampler calls by name. Called directly, it would be optimised again for each."""


def by_name(name: str) -> Any:
    """Declare a sampler, for compiled code to call once `kernels.sampler` has loaded it."""
    return types.ExternalFunction(f"epinfer_{name}", SAMPLER)


_counts, _try_gamma = by_name("counts"), by_name("try_gamma")

SPARE, MEAN = SCRATCH, SCRATCH + STRIDE
OPEN, BITS, SIZE, CHANCE, LEFT, MASS, RATE, ODDS = (
    MEAN + STRIDE + row * LANES // 2 for row in range(8)
)
"""Half rows, of 32 bits a lane."""
NORMAL, RETRIED_SHAPE = LEFT, MEAN


def binomial(w: Floats, size: int, out: int, trials_row: int, p_row: int) -> None:
    trials, p, drawn = groups(w, trials_row), groups(w, p_row), groups(w, out)
    most = zeros_like(p[0])
    for g in range(size):
        groups(w, MEAN)[g], most = trials[g] * p[g], greater(p[g], most)
    if not marks(most > 0.5):
        _counts(w, size, out, MEAN, p_row)
        return
    for g in range(size):  # Where p is above ½, count the failures.
        groups(w, SPARE)[g] = lesser = where(p[g] > 0.5, 1 - p[g], p[g])
        groups(w, MEAN)[g] = trials[g] * lesser
    _counts(w, size, out, MEAN, SPARE)
    for g in range(size):
        drawn[g] = where(p[g] > 0.5, trials[g] - drawn[g], drawn[g])


def poisson(w: Floats, size: int, out: int, mean_row: int, _: int) -> None:
    for g in range(size):
        groups(w, SPARE)[g] = 0.0
    _counts(w, size, out, mean_row, SPARE)


def counts(w: Floats, size: int, out: int, mean_row: int, p_row: int) -> None:
    most = zeros_like(single_groups(w, SIZE)[0])
    least = most + MOST_SUMMED
    for g in range(size):
        single_groups(w, SIZE)[g] = mean = quantiles_float32.as_argument(groups(w, mean_row)[g])
        single_groups(w, CHANCE)[g] = quantiles_float32.as_argument(groups(w, p_row)[g])
        word_groups(w, BITS)[g] = streams.next_word(word_groups(w, 0))
        least, most = where(least < mean, least, mean), greater(most, mean)
    large, doubts = marks(most >= MOST_SUMMED), False
    if marks(least < LEAST_EXPANDED) or not large:
        doubts = _sum_terms(w, size, out, LEAST_EXPANDED if large else MOST_SUMMED)
    if large:
        doubts = _expand(w, size, out, mean_row) or doubts
    for j in range(_list_open(w, size, out) if doubts else 0):
        i = words(w, OPEN)[j]
        level = streams.fine_level(words(w, 0), i, words(w, BITS)[i])
        w[out + i] = exact_count(w[mean_row + i], w[p_row + i], level)


@inline
def _sum_terms(w: Floats, size: int, out: int, limit: float) -> bool:
    """Draw for the lanes whose mean is below `limit`. True if any is left in doubt."""
    means, p, bits = single_groups(w, SIZE), single_groups(w, CHANCE), word_groups(w, BITS)
    left, mass = single_groups(w, LEFT), single_groups(w, MASS)
    rate, odds = single_groups(w, RATE), single_groups(w, ODDS)
    for g in range(size):
        mean = where(means[g] < limit, means[g], 0.0)
        left[g], mass[g], rate[g], odds[g] = quantiles_float32.start_sum(
            mean, p[g], quantiles_float32.level_of(bits[g])
        )
    total = zeros_like(means[0])
    for g in range(size):
        mean = where(means[g] < limit, means[g], 0.0)
        count = quantiles_float32.finish_sum(mean, left[g], mass[g], rate[g], odds[g])
        groups(w, out)[g], total = widen(count), total + count
    return marks(total != total) != 0


@inline
def _expand(w: Floats, size: int, out: int, mean_row: int) -> bool:
    """Draw for the lanes whose mean is at least `LEAST_EXPANDED`. True if any is left in doubt."""
    means, p, z = single_groups(w, SIZE), single_groups(w, CHANCE), single_groups(w, NORMAL)
    precise, drawn, total = groups(w, mean_row), groups(w, out), zeros_like(means[0])
    for g in range(size):
        z[g] = quantiles_float32.normal_at(quantiles_float32.level_of(word_groups(w, BITS)[g]))
    for g in range(size):
        base, large = floor(precise[g]), means[g] >= LEAST_EXPANDED
        steps = quantiles_float32.expanded_steps(means[g], p[g], narrow(precise[g] - base), z[g])
        drawn[g] = where(large, base + widen(steps), drawn[g])
        total = where(large, total + steps, total)
    return marks(total != total) != 0


@inline
def _list_open(w: Floats, size: int, out: int) -> int:
    """List in `OPEN` the lanes that have no draw yet, and count them."""
    drawn, found = groups(w, out), 0
    for g in range(size):
        lanes = int64(marks(drawn[g] != drawn[g]))
        while lanes:
            words(w, OPEN)[found] = g * GROUP + trailing_zeros(lanes)
            lanes, found = lanes & (lanes - 1), found + 1
    return found


def gamma(w: Floats, size: int, out: int, shape_row: int, _: int) -> None:
    """Draw gammas of shape at least 1. Rejected lanes are packed together to try again."""
    _try_gamma(w, size, out, shape_row, 0)
    rejected = _list_open(w, size, out)
    while rejected:
        for j in range(rejected):
            w[RETRIED_SHAPE + j] = w[shape_row + words(w, OPEN)[j]]
        _try_gamma(w, padded(rejected) // GROUP, SPARE, RETRIED_SHAPE, 0)
        for j in range(rejected):
            w[out + words(w, OPEN)[j]] = w[SPARE + j]
        rejected = _list_open(w, size, out)


def try_gamma(w: Floats, size: int, out: int, shape_row: int, _: int) -> None:
    drawn, shapes = groups(w, out), groups(w, shape_row)
    normal(w, size, out, 0, 0)
    for g in range(size):
        drawn[g] = streams.gamma_attempt(word_groups(w, 0), shapes[g], drawn[g])


@inline
def normal(w: Floats, size: int, out: int, _: int, __: int) -> None:
    """Draw standard normals. With an odd number of groups, the last pair fills an unused one."""
    drawn = groups(w, out)
    for g in range(0, size, 2):
        drawn[g], drawn[g + 1] = streams.normal_pair(word_groups(w, 0))


def uniform(w: Floats, size: int, out: int, _: int, __: int) -> None:
    for g in range(size):
        groups(w, out)[g] = streams.uniform(word_groups(w, 0))


def fill(w: Floats, size: int, out: int, bits: int, _: int) -> None:
    """Put the float with these bits in every lane."""
    for g in range(size):
        groups(w, out)[g] = from_bits(uint64(bits))
