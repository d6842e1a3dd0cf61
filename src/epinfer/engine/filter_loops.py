"""The bootstrap particle filter's compiled loops, the same for every model."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy import uint64

from epinfer.engine.compiling import OPTIONS, routine
from epinfer.engine.functions import exp
from epinfer.engine.intrinsics import pointer, where
from epinfer.engine.kernels import call_kernel
from epinfer.engine.lanes import LANES, STRIDE, Floats, padded, seed_streams
from epinfer.engine.layout import FIRST_STATE, WEIGHT_ROW
from epinfer.engine.streams import splitmix, to_uniform
from epinfer.model.dynamics import LOST

LOG_LIKELIHOOD, ESS, SHARE_LOST, MOMENTS = range(4)
"""The columns of a filter's record. From `MOMENTS` on come each state's mean and variance."""

# Sums are split across vector lanes in one fixed order, so results stay repeatable.
_reduction = register_jitable(fastmath={"reassoc", "contract", "nsz"}, **OPTIONS)


class Plan(NamedTuple):
    """What all the filters of a batch share."""

    kernel: int
    rows: np.ndarray
    clock: np.ndarray
    first_ticks: np.ndarray
    steps: np.ndarray
    resample_below: float


class Cloud(NamedTuple):
    """One filter's particles."""

    tables: np.ndarray
    """(2, carried values, padded particles). Row r is written to table r % 2."""
    weights: np.ndarray
    ancestors: np.ndarray
    """Who each particle descends from in the other table."""


def new_cloud(carried: int, particles: int) -> Cloud:
    width = padded(particles)
    return Cloud(np.empty((2, carried, width)), np.empty(particles), np.zeros(width + 1, np.uint32))


@routine
def move(
    plan: Plan, cloud: Cloud, space: np.ndarray, theta: np.ndarray, key: int, row: int, block: int
) -> int:
    """Take one block of particles through a row. Returns -1, or the tick of a failed check."""
    _, carried, width = cloud.tables.shape
    w, start = pointer(space, 0), block * LANES
    n = min(LANES, width - start)
    for j in range(carried):
        lanes = pointer(space, WEIGHT_ROW + j * STRIDE)
        old = pointer(cloud.tables, ((row + 1) % 2 * carried + j) * width)
        for i in range(n):
            lanes[i] = old[cloud.ancestors[uint64(start + i)]] if row else 0.0
    seed_streams(w, key, row * (width // LANES + 1) + block)
    cells, clock = pointer(plan.rows, row * plan.rows.shape[1]), pointer(plan.clock, 0)
    arguments = w, n, pointer(theta, 0), cells, clock, plan.first_ticks[row], plan.steps[row]
    tick = call_kernel(plan.kernel, arguments)
    for j in range(carried):
        lanes = pointer(space, WEIGHT_ROW + j * STRIDE)
        new = pointer(cloud.tables, (row % 2 * carried + j) * width + start)
        for i in range(n):
            new[i] = lanes[i]
    return tick


@routine
def reweigh(plan: Plan, cloud: Cloud, record: np.ndarray, key: int, row: int) -> float:
    """Record a row and choose the next one's ancestors. Returns the row's log-likelihood."""
    _, carried, width = cloud.tables.shape
    n, table = len(cloud.weights), row % 2 * carried * width
    log_weights, weights = pointer(cloud.tables, table), pointer(cloud.weights, 0)
    record[row, SHARE_LOST] = _count(pointer(cloud.tables, table + width), n, LOST) / n
    peak = _greatest(log_weights, n)
    if peak == -math.inf:
        record[row, LOG_LIKELIHOOD], record[row, ESS] = -math.inf, 0.0
        return -math.inf
    for i in range(n):
        weights[i] = exp(log_weights[i] - peak)
    total, squares = _sums(weights, n)
    log_mean, ess = peak + math.log(total / n), total * total / squares
    record[row, LOG_LIKELIHOOD], record[row, ESS] = log_mean, ess
    for j in range((record.shape[1] - MOMENTS) // 2):
        state = pointer(cloud.tables, table + (FIRST_STATE + j) * width)
        mean, variance = _moments(state, weights, n, total)
        record[row, MOMENTS + 2 * j], record[row, MOMENTS + 2 * j + 1] = mean, variance
    if ess < plan.resample_below * n:
        _resample(cloud.ancestors, weights, n, total, to_uniform(splitmix(key, -row)))
        for i in range(n):
            log_weights[i] = 0.0
    else:
        for i in range(n):
            cloud.ancestors[i] = i
            log_weights[i] -= log_mean
    return log_mean


@routine
def _resample(ancestors: np.ndarray, weights: Floats, n: int, total: float, u: float) -> None:
    """Systematic resampling without a branch: mark where each parent's children start, then fill.

    A parent without children is overwritten by the next; the last parent has some weight.
    """
    last = n - 1
    while weights[last] == 0:
        last -= 1
    for i in range(n):
        ancestors[i] = 0
    scale, reached = n / total, 0.0
    for i in range(last + 1):
        ancestors[uint64(min(int(reached * scale + u), n))] = i
        reached += weights[i]
    parent = ancestors[0]
    for i in range(n):
        parent = max(parent, ancestors[i])
        ancestors[i] = parent
    ancestors[n] = 0


@register_jitable(fastmath={"nnan", "nsz"}, **OPTIONS)
def _greatest(x: Floats, n: int) -> float:
    peak = -math.inf
    for i in range(n):
        peak = where(x[i] > peak, x[i], peak)
    return peak


@routine
def _count(x: Floats, n: int, value: float) -> int:
    count = 0
    for i in range(n):
        count += x[i] == value
    return count


@_reduction
def _sums(weights: Floats, n: int) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(n):
        total += weights[i]
        squares += weights[i] * weights[i]
    return total, squares


@_reduction
def _moments(x: Floats, weights: Floats, n: int, total: float) -> tuple[float, float]:
    mean = variance = 0.0
    for i in range(n):
        mean += where(weights[i] > 0, weights[i] * x[i], 0.0)
    mean /= total
    for i in range(n):
        variance += where(weights[i] > 0, weights[i] * (x[i] - mean) * (x[i] - mean), 0.0)
    return mean, variance / total


def move_blocks(
    plan: Plan,
    cloud: Cloud,
    space: np.ndarray,
    theta: np.ndarray,
    key: int,
    row: int,
    start: int,
    stop: int,
) -> int:
    """One thread's share of a row of one large filter."""
    for block in range(start, stop):
        tick = move(plan, cloud, space, theta, key, row, block)
        if tick >= 0:
            return tick
    return -1


def run_filters(
    plan: Plan,
    cloud: Cloud,
    space: np.ndarray,
    thetas: np.ndarray,
    keys: np.ndarray,
    records: np.ndarray,
    totals: np.ndarray,
    start: int,
    stride: int,
) -> tuple[int, int]:
    """One thread's share of a batch of whole filters. Returns the filter and tick of any fault."""
    blocks = (len(cloud.weights) + LANES - 1) // LANES
    for job in range(start, len(thetas), stride):
        totals[job] = 0.0
        for row in range(len(plan.steps)):
            for block in range(blocks):
                tick = move(plan, cloud, space, thetas[job], keys[job], row, block)
                if tick >= 0:
                    return job, tick
            totals[job] += reweigh(plan, cloud, records[job % len(records)], keys[job], row)
            if totals[job] == -math.inf:
                break
    return -1, -1
