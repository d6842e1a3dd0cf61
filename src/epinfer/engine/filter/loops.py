"""The bootstrap particle filter's compiled loops, the same for every model."""

import math
from typing import NamedTuple

import numpy as np

from epinfer.engine.compile.jit import inline, routine
from epinfer.engine.compile.kernels import call_kernel, retire_padding
from epinfer.engine.compile.layout import FIRST_STATE, WEIGHT_ROW
from epinfer.engine.filter.resampling import count, greatest, moments, resample, weigh
from epinfer.engine.random.streams import splitmix, to_uniform
from epinfer.engine.runner import Schedule
from epinfer.engine.simd.intrinsics import pointer
from epinfer.engine.simd.lanes import (
    LANES,
    STRIDE,
    Floats,
    aligned_zeros,
    groups,
    padded,
    seed_streams,
    words,
)
from epinfer.engine.simd.vectors import GROUP
from epinfer.model.lower.status import LOST

LOG_LIKELIHOOD, ESS, SHARE_LOST, MOMENTS = range(4)
"""The columns of a filter's record. From `MOMENTS` on come each state's mean and variance."""

Records = np.ndarray | None
"""The records for filters to fill in, if any are wanted."""


class FilterState(NamedTuple):
    """One filter's particles. Its arrays are padded to whole groups."""

    n: int
    tables: np.ndarray
    """(2, carried values, particles). Row r is written to table r % 2."""
    weights: np.ndarray
    ancestors: np.ndarray
    """Words that say who each particle descends from in the other table."""
    resampled: np.ndarray
    """One flag: whether the last row ended by resampling."""


class Predictive(NamedTuple):
    """Some of each row's particles, as they stand before the row's data weigh them."""

    wanted: np.ndarray
    """Which of the carried values to keep."""
    values: np.ndarray
    """(filters, rows, wanted values, particles)."""


NO_PREDICTIVE = Predictive(np.zeros(0, np.int64), np.zeros((0, 0, 0, 0)))


def new_records(filters: int, rows: int, states: int = 0) -> np.ndarray:
    """Make blank records, shaped (filters, rows, columns), with moments for the first states."""
    return np.full((filters, rows, MOMENTS + 2 * states), np.nan)


def new_state(carried: int, particles: int) -> FilterState:
    width = padded(particles)
    tables = aligned_zeros(2 * carried * width).reshape(2, carried, width)
    ancestors = aligned_zeros(width // 2 + 1)
    return FilterState(particles, tables, aligned_zeros(width), ancestors, np.zeros(1, bool))


@routine
def propagate(
    schedule: Schedule,
    state: FilterState,
    space: np.ndarray,
    theta: np.ndarray,
    key: int,
    row: int,
    blocks: tuple[int, int],
) -> int:
    """Take a range of blocks of particles through a row. Returns -1, or a failed check's tick."""
    _, carried, width = state.tables.shape
    w, first, steps = pointer(space, 0), schedule.first_ticks[row], schedule.steps[row]
    cells, clock = pointer(schedule.rows, row * schedule.rows.shape[1]), pointer(schedule.clock, 0)
    for block in range(blocks[0], blocks[1]):
        start = block * LANES
        n = min(LANES, width - start)
        _inherit(w, state, row, start, n)
        retire_padding(w, min(LANES, state.n - start))
        seed_streams(w, key, row * (width // LANES + 1) + block)
        tick = call_kernel(schedule.kernel, (w, n, pointer(theta, 0), cells, clock, first, steps))
        if tick >= 0:
            return tick
        for j in range(carried):
            new = groups(pointer(state.tables, (row % 2 * carried + j) * width), start)
            for g in range(n // GROUP):
                new[g] = groups(w, WEIGHT_ROW + j * STRIDE)[g]
    return -1


@inline
def _inherit(w: Floats, state: FilterState, row: int, start: int, n: int) -> None:
    """Copy into the workspace the values of n particles' ancestors."""
    _, carried, width = state.tables.shape
    ancestors = words(pointer(state.ancestors, 0), start // 2)
    for j in range(carried):
        lanes = WEIGHT_ROW + j * STRIDE
        # After resampling, every particle is alive and has a log weight of 0.
        if row == 0 or (state.resampled[0] and j < FIRST_STATE):
            for g in range(n // GROUP):
                groups(w, lanes)[g] = 0.0
        else:
            old = pointer(state.tables, ((row + 1) % 2 * carried + j) * width)
            for g in range(0, n, 8):
                for i in range(8):
                    w[lanes + g + i] = old[ancestors[g + i]]


@routine
def update(schedule: Schedule, state: FilterState, record: np.ndarray, key: int, row: int) -> float:
    """Weigh a row's particles, record it, and resample. Returns the row's log-likelihood."""
    _, carried, width = state.tables.shape
    n, size, table = state.n, width // GROUP, row % 2 * carried * width
    log_weights, statuses = pointer(state.tables, table), pointer(state.tables, table + width)
    weights, ancestors = pointer(state.weights, 0), pointer(state.ancestors, 0)
    record[row, SHARE_LOST] = count(statuses, size, LOST) / n
    peak = greatest(log_weights, size)
    if peak == -math.inf:
        record[row, LOG_LIKELIHOOD], record[row, ESS] = -math.inf, 0.0
        return -math.inf
    total, squares = weigh(log_weights, size, peak, weights)
    log_mean, ess = peak + math.log(total / n), total * total / squares
    record[row, LOG_LIKELIHOOD], record[row, ESS] = log_mean, ess
    for j in range((record.shape[1] - MOMENTS) // 2):
        values = pointer(state.tables, table + (FIRST_STATE + j) * width)
        mean, variance = moments(values, size, weights, total)
        record[row, MOMENTS + 2 * j], record[row, MOMENTS + 2 * j + 1] = mean, variance
    state.resampled[0] = ess < schedule.resample_below * n
    if state.resampled[0]:
        resample(weights, size, n, total, to_uniform(splitmix(key, -row)), ancestors)
    else:
        for i in range(width):
            words(ancestors, 0)[i] = min(i, n - 1)
            log_weights[i] -= log_mean
    return log_mean


def run_filters(
    schedule: Schedule,
    state: FilterState,
    space: np.ndarray,
    thetas: np.ndarray,
    keys: np.ndarray,
    records: np.ndarray,
    totals: np.ndarray,
    predictive: Predictive,
    start: int,
    stride: int,
) -> None:
    """Run one thread's share of a batch of whole filters. One that fails a check gets NaN."""
    blocks = 0, (state.n + LANES - 1) // LANES
    for job in range(start, len(thetas), stride):
        total, row = 0.0, 0
        while row < len(schedule.steps) and total > -math.inf:
            if propagate(schedule, state, space, thetas[job], keys[job], row, blocks) >= 0:
                total = math.nan
            else:
                size = predictive.values.shape[3]
                for j in range(len(predictive.wanted)):
                    for i in range(size):
                        place = row % 2, predictive.wanted[j], i * state.n // size
                        predictive.values[job, row, j, i] = state.tables[place]
                total += update(schedule, state, records[job % len(records)], keys[job], row)
            row += 1
        totals[job] = total
