"""The bootstrap particle filter as one kernel, the same for every model.

A filter is cut into parts, and a block of threads takes each. A block moves and weighs its own
particles and leaves a summary of them. The next row begins by reading all the filter's summaries.
So a filter of one part runs from first row to last in one launch, and a larger one takes a launch
for each row, since only the end of a launch makes blocks wait for each other.

Whatever a row writes goes to side `row % 2` of its array, and is read in the next row.
"""

import math
from typing import Any

from epinfer.engine.filter_loops import ESS, LOG_LIKELIHOOD, MOMENTS, SHARE_LOST
from epinfer.engine.functions import exp, log
from epinfer.engine.gpu.draws import seed_stream
from epinfer.engine.gpu.particle import (
    CARRIED,
    STATUS_SLOT,
    WEIGHT_SLOT,
    advance,
    note_fault,
)
from epinfer.engine.gpu.together import (
    THREADS,
    accumulate,
    barrier,
    first_above,
    greatest,
    total,
)
from epinfer.engine.intrinsics import where
from epinfer.engine.lanes import Floats, splitmix, to_uniform
from epinfer.engine.layout import FIRST_STATE
from epinfer.model.dynamics import LOST

MOST_PARTS = 512
PEAK, WEIGHT, SQUARES, NUMBER_LOST, PART_MOMENTS = range(5)
"""A part's summary. Weights are relative to its peak, which is +inf after a failed check."""


def filter_block(
    block: int,
    thread: int,
    w: Floats,
    v: Floats,
    board: Floats,
    reach: Floats,
    cells: Floats,
    clock: Floats,
    ticks: Any,
    thetas: Floats,
    keys: Any,
    tables: Floats,
    running: Floats,
    summaries: Floats,
    records: Floats,
    totals: Floats,
    faults: Floats,
    resample_below: float,
    first_row: int,
    stop_row: int,
) -> None:
    """One thread's work. The row after the last only records the last.

    `w` and `v` are the thread's own stream and particle; `board` and `reach` are the block's.
    The arrays are described in `batches.FilterBatches`.
    """
    n, parts = tables.shape[3], summaries.shape[2]
    job, part = block // parts, block % parts
    size = (n + parts - 1) // parts
    start, stop = part * size, min(part * size + size, n)
    scribe = (part == 0) & (thread == 0)
    for row in range(first_row, stop_row):
        old, new = (row + 1) % 2, row % 2
        peak = whole = log_mean = offset = 0.0
        resampling = False
        if row > 0:
            peak = _peak(board, thread, summaries[job, old])
            if not -math.inf < peak < math.inf:
                _end(board, thread, summaries[job], part, row, peak, records[job], totals, job, n)
                return
            record = records[job, (row - 1) % records.shape[1]]
            whole, ess = _combine(board, reach, thread, summaries[job, old], peak)
            log_mean, resampling = peak + log(whole / n), ess < resample_below * n
            offset = to_uniform(splitmix(keys[job], -row))
            if part == 0:
                _record(board, thread, summaries[job, old], peak, whole, n, record)
            if scribe:
                record[LOG_LIKELIHOOD], record[ESS] = log_mean, ess
                totals[job] += log_mean
        if row == len(ticks):
            return
        best, tick, failed = -math.inf, -1, stop
        for i in range(start + thread, stop, THREADS):
            parent = i
            if resampling:
                point = (i + offset) / n * whole
                parent = _parent(reach, running[job, old], summaries[job, old], peak, size, point)
            for j in range(CARRIED):
                v[j] = tables[job, old, j, parent] if row > 0 else 0.0
            v[WEIGHT_SLOT] = where(resampling, 0.0, v[WEIGHT_SLOT] - log_mean)
            seed_stream(w, keys[job], row * n + i)
            tick = advance(w, v, thetas[job], cells[row], clock, ticks[row, 0], ticks[row, 1])
            if tick >= 0:
                best, failed = math.inf, i
                break
            for j in range(CARRIED):
                tables[job, new, j, i] = v[j]
            best = where(v[WEIGHT_SLOT] > best, v[WEIGHT_SLOT], best)
        best = greatest(board, thread, best)
        summary = summaries[job, new, part]
        if best < math.inf:
            _weigh(board, thread, tables[job, new], running[job, new], start, stop, best, summary)
        elif greatest(board, thread, -1.0 * failed) == -failed:
            note_fault(faults[job, part], tick, v)
        if thread == 0:
            summary[PEAK] = best
        barrier()


def _weigh(
    board: Floats,
    thread: int,
    table: Floats,
    weights: Floats,
    start: int,
    stop: int,
    peak: float,
    summary: Floats,
) -> None:
    """Summarise one part, and leave the running sum of its weights."""
    whole = squares = lost = 0.0
    for i in range(start + thread, stop, THREADS):
        weight = where(peak > -math.inf, exp(table[WEIGHT_SLOT, i] - peak), 0.0)
        weights[i] = weight
        whole, squares = whole + weight, squares + weight * weight
        lost += where(table[STATUS_SLOT, i] == LOST, 1.0, 0.0)
    states = (len(summary) - PART_MOMENTS) // 2
    if states > 0:
        whole = total(board, thread, whole)
    for j in range(states):
        mean = spread = 0.0
        for i in range(start + thread, stop, THREADS):
            mean += where(weights[i] > 0, weights[i] * table[FIRST_STATE + j, i], 0.0)
        mean = total(board, thread, mean) / where(whole > 0, whole, 1.0)
        for i in range(start + thread, stop, THREADS):
            gap = table[FIRST_STATE + j, i] - mean
            spread += where(weights[i] > 0, weights[i] * gap * gap, 0.0)
        spread = total(board, thread, spread)
        if thread == 0:
            summary[PART_MOMENTS + 2 * j], summary[PART_MOMENTS + 2 * j + 1] = mean, spread
    squares, lost = total(board, thread, squares), total(board, thread, lost)
    whole = accumulate(board, thread, weights, start, stop)
    if thread == 0:
        summary[WEIGHT], summary[SQUARES], summary[NUMBER_LOST] = whole, squares, lost


def _peak(board: Floats, thread: int, summaries: Floats) -> float:
    peak = -math.inf
    for part in range(thread, len(summaries), THREADS):
        peak = where(summaries[part, PEAK] > peak, summaries[part, PEAK], peak)
    return greatest(board, thread, peak)


def _combine(
    board: Floats, reach: Floats, thread: int, summaries: Floats, peak: float
) -> tuple[float, float]:
    """The whole weight and the effective sample size. `reach` gets the parts' running sum."""
    squares = 0.0
    for part in range(thread, len(summaries), THREADS):
        scale = exp(summaries[part, PEAK] - peak)
        reach[part] = scale * summaries[part, WEIGHT]
        squares += scale * scale * summaries[part, SQUARES]
    whole = accumulate(board, thread, reach, 0, len(summaries))
    return whole, whole * whole / total(board, thread, squares)


def _parent(
    reach: Floats, running: Floats, summaries: Floats, peak: float, size: int, point: float
) -> int:
    """Systematic resampling: the particle whose share of the whole weight holds `point`."""
    part = first_above(reach, 0, len(summaries), point)
    rest = (point - (reach[part - 1] if part > 0 else 0.0)) * exp(peak - summaries[part, PEAK])
    return first_above(running, part * size, min(part * size + size, len(running)), rest)


def _record(
    board: Floats, thread: int, summaries: Floats, peak: float, whole: float, n: int, record: Floats
) -> None:
    _record_lost(board, thread, summaries, n, record)
    for j in range((len(record) - MOMENTS) // 2):
        column = PART_MOMENTS + 2 * j
        mean = spread = 0.0
        for part in range(thread, len(summaries), THREADS):
            weight = exp(summaries[part, PEAK] - peak) * summaries[part, WEIGHT]
            mean += weight * summaries[part, column]
        mean = total(board, thread, mean) / whole
        for part in range(thread, len(summaries), THREADS):
            gap = summaries[part, column] - mean
            within, between = summaries[part, column + 1], summaries[part, WEIGHT] * gap * gap
            spread += exp(summaries[part, PEAK] - peak) * (within + between)
        spread = total(board, thread, spread)
        if thread == 0:
            record[MOMENTS + 2 * j], record[MOMENTS + 2 * j + 1] = mean, spread / whole


def _record_lost(board: Floats, thread: int, summaries: Floats, n: int, record: Floats) -> None:
    lost = 0.0
    for part in range(thread, len(summaries), THREADS):
        lost += summaries[part, NUMBER_LOST]
    lost = total(board, thread, lost)
    if thread == 0:
        record[SHARE_LOST] = lost / n


def _end(
    board: Floats,
    thread: int,
    summaries: Floats,
    part: int,
    row: int,
    peak: float,
    records: Floats,
    totals: Floats,
    job: int,
    n: int,
) -> None:
    """Stop a filter that has no weight left or has failed a check, for later launches too."""
    if thread == 0:
        summaries[row % 2, part, PEAK] = peak
    if part == 0 and totals[job] > -math.inf:
        record = records[(row - 1) % len(records)]
        _record_lost(board, thread, summaries[(row + 1) % 2], n, record)
        if thread == 0:
            record[LOG_LIKELIHOOD], record[ESS], totals[job] = -math.inf, 0.0, -math.inf
