"""The bootstrap particle filter's compiled loops, the same for every model."""

import math
from typing import NamedTuple

import numpy as np

from epinfer.engine.compile.jit import routine
from epinfer.engine.compile.kernels import call_kernel, retire_padding
from epinfer.engine.compile.layout import FIRST_STATE, WEIGHT_ROW
from epinfer.engine.filter.resampling import count, greatest, moments, resample, weigh
from epinfer.engine.random.streams import splitmix, to_uniform
from epinfer.engine.simd.intrinsics import pointer
from epinfer.engine.simd.lanes import (
    LANES,
    STRIDE,
    aligned_zeros,
    groups,
    padded,
    seed_streams,
    words,
)
from epinfer.engine.simd.vectors import GROUP
from epinfer.model.lower.dynamics import LOST

LOG_LIKELIHOOD, ESS, SHARE_LOST, MOMENTS = range(4)
"""The columns of a filter's record. From `MOMENTS` on come each state's mean and variance."""


class Plan(NamedTuple):
    """What all the filters of a batch share."""

    kernel: int
    rows: np.ndarray
    clock: np.ndarray
    first_ticks: np.ndarray
    steps: np.ndarray
    resample_below: float


class Cloud(NamedTuple):
    """One filter's particles. Its arrays are padded to whole groups."""

    particles: int
    tables: np.ndarray
    """(2, carried values, particles). Row r is written to table r % 2."""
    weights: np.ndarray
    ancestors: np.ndarray
    """Words that say who each particle descends from in the other table."""
    resampled: np.ndarray
    """One flag: whether the last row ended by resampling."""


class Sample(NamedTuple):
    """Some of each row's particles, as they stand before the row's data weigh them."""

    wanted: np.ndarray
    """Which of the carried values to keep."""
    values: np.ndarray
    """(filters, rows, wanted values, particles)."""


NO_SAMPLE = Sample(np.zeros(0, np.int64), np.zeros((0, 0, 0, 0)))


def new_cloud(carried: int, particles: int) -> Cloud:
    width = padded(particles)
    tables = aligned_zeros(2 * carried * width).reshape(2, carried, width)
    ancestors = aligned_zeros(width // 2 + 1)
    return Cloud(particles, tables, aligned_zeros(width), ancestors, np.zeros(1, bool))


@routine
def move(
    plan: Plan, cloud: Cloud, space: np.ndarray, theta: np.ndarray, key: int, row: int, block: int
) -> int:
    """Take one block of particles through a row. Returns -1, or the tick of a failed check."""
    _, carried, width = cloud.tables.shape
    w, start = pointer(space, 0), block * LANES
    n = min(LANES, width - start)
    ancestors = words(pointer(cloud.ancestors, 0), start // 2)
    for j in range(carried):
        lanes = WEIGHT_ROW + j * STRIDE
        # After resampling, every particle is alive and has a log weight of 0.
        if row == 0 or (cloud.resampled[0] and j < FIRST_STATE):
            for g in range(n // GROUP):
                groups(w, lanes)[g] = 0.0
        else:
            old = pointer(cloud.tables, ((row + 1) % 2 * carried + j) * width)
            for g in range(0, n, 8):
                for i in range(8):
                    w[lanes + g + i] = old[ancestors[g + i]]
    retire_padding(w, min(LANES, cloud.particles - start))
    seed_streams(w, key, row * (width // LANES + 1) + block)
    cells, clock = pointer(plan.rows, row * plan.rows.shape[1]), pointer(plan.clock, 0)
    arguments = w, n, pointer(theta, 0), cells, clock, plan.first_ticks[row], plan.steps[row]
    tick = call_kernel(plan.kernel, arguments)
    for j in range(carried):
        new = groups(pointer(cloud.tables, (row % 2 * carried + j) * width), start)
        for g in range(n // GROUP):
            new[g] = groups(w, WEIGHT_ROW + j * STRIDE)[g]
    return tick


@routine
def reweigh(plan: Plan, cloud: Cloud, record: np.ndarray, key: int, row: int) -> float:
    """Record a row and choose the next one's ancestors. Returns the row's log-likelihood."""
    _, carried, width = cloud.tables.shape
    n, size, table = cloud.particles, width // GROUP, row % 2 * carried * width
    log_weights, statuses = pointer(cloud.tables, table), pointer(cloud.tables, table + width)
    weights, ancestors = pointer(cloud.weights, 0), pointer(cloud.ancestors, 0)
    record[row, SHARE_LOST] = count(statuses, size, LOST) / n
    peak = greatest(log_weights, size)
    if peak == -math.inf:
        record[row, LOG_LIKELIHOOD], record[row, ESS] = -math.inf, 0.0
        return -math.inf
    total, squares = weigh(log_weights, size, peak, weights)
    log_mean, ess = peak + math.log(total / n), total * total / squares
    record[row, LOG_LIKELIHOOD], record[row, ESS] = log_mean, ess
    for j in range((record.shape[1] - MOMENTS) // 2):
        state = pointer(cloud.tables, table + (FIRST_STATE + j) * width)
        mean, variance = moments(state, size, weights, total)
        record[row, MOMENTS + 2 * j], record[row, MOMENTS + 2 * j + 1] = mean, variance
    cloud.resampled[0] = ess < plan.resample_below * n
    if cloud.resampled[0]:
        resample(weights, size, n, total, to_uniform(splitmix(key, -row)), ancestors)
    else:
        for i in range(width):
            words(ancestors, 0)[i] = min(i, n - 1)
            log_weights[i] -= log_mean
    return log_mean


@routine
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
    sample: Sample,
    start: int,
    stride: int,
) -> None:
    """One thread's share of a batch of whole filters. One that fails a check gets NaN."""
    blocks = (cloud.particles + LANES - 1) // LANES
    for job in range(start, len(thetas), stride):
        total, row = 0.0, 0
        while row < len(plan.steps) and total > -math.inf:
            if move_blocks(plan, cloud, space, thetas[job], keys[job], row, 0, blocks) >= 0:
                total = math.nan
            else:
                size = sample.values.shape[3]
                for j in range(len(sample.wanted)):
                    for i in range(size):
                        place = row % 2, sample.wanted[j], i * cloud.particles // size
                        sample.values[job, row, j, i] = cloud.tables[place]
                total += reweigh(plan, cloud, records[job % len(records)], keys[job], row)
            row += 1
        totals[job] = total
