"""A filter's weights after one row: their sums, the states' moments, and the next ancestors.

Arrays are aligned, and padded to whole groups with lanes of no weight. Sums run in one fixed order.
"""

from epinfer.engine.compile.jit import inline, routine
from epinfer.engine.simd.functions import exp
from epinfer.engine.simd.intrinsics import (
    greater,
    last_lane,
    running_max,
    running_sum,
    to_word,
    where,
    zeros_like,
)
from epinfer.engine.simd.lanes import Floats, groups, word_groups, words
from epinfer.engine.simd.vectors import GROUP


@inline
def _total(x: float) -> float:
    return last_lane(running_sum(x))


@routine
def greatest(x: Floats, size: int) -> float:
    peaks = groups(x, 0)[0]
    for g in range(size):
        peaks = greater(groups(x, 0)[g], peaks)
    return last_lane(running_max(peaks))


@routine
def count(x: Floats, size: int, value: float) -> float:
    counts = zeros_like(groups(x, 0)[0])
    for g in range(size):
        counts = where(groups(x, 0)[g] == value, counts + 1, counts)
    return _total(counts)


@routine
def weigh(log_weights: Floats, size: int, peak: float, weights: Floats) -> tuple[float, float]:
    """Fill in the weights relative to the peak, and give their sum and sum of squares."""
    totals = squares = zeros_like(groups(weights, 0)[0])
    for g in range(size):
        groups(weights, 0)[g] = weight = exp(groups(log_weights, 0)[g] - peak)
        totals, squares = totals + weight, squares + weight * weight
    return _total(totals), _total(squares)


@routine
def moments(states: Floats, size: int, weights: Floats, total: float) -> tuple[float, float]:
    x, weight = groups(states, 0), groups(weights, 0)
    sums = squares = zeros_like(x[0])
    for g in range(size):
        sums = where(weight[g] > 0, sums + weight[g] * x[g], sums)
    mean = _total(sums) / total
    for g in range(size):
        squares = where(weight[g] > 0, squares + weight[g] * (x[g] - mean) * (x[g] - mean), squares)
    return mean, _total(squares) / total


@routine
def resample(weights: Floats, size: int, n: int, total: float, u: float, ancestors: Floats) -> None:
    """Resample systematically: mark where each parent's children start, and fill from the marks.

    A parent without children is overwritten by the next, and one without weight marks a spare
    place. The marks' places are kept over the weights that have been read.
    """
    scale, reached, spare = n / total, u, float(size * GROUP)
    for g in range(size):
        share = groups(weights, 0)[g] * scale
        so_far = running_sum(share)
        start = so_far - share + reached
        word_groups(weights, 0)[g] = to_word(where((share > 0) & (start < n), start, spare))
        word_groups(ancestors, 0)[g] = 0
        reached += last_lane(so_far)
    for i in range(n):
        words(ancestors, 0)[words(weights, 0)[i]] = i
    parent = words(ancestors, 0)[0]
    for g in range(size):
        parents = running_max(word_groups(ancestors, 0)[g])
        word_groups(ancestors, 0)[g] = greater(parents, parent)
        parent = max(parent, last_lane(parents))
