"""The bootstrap particle filter as one kernel, the same for every model.

A filter is cut into parts, and a block of threads takes each. A block moves and weighs its own
particles and leaves a summary of them. The next row begins by reading all the filter's summaries.
So a filter of one part runs from first row to last in one launch, and a larger one takes a launch
for each row, since only the end of a launch makes blocks wait for each other.

Whatever a row writes goes to side `row % 2` of its array, and is read in the next row.
"""

import math
from typing import Any

from epinfer.engine.backends.gpu.draws import seed_stream
from epinfer.engine.backends.gpu.particle import CARRIED, WEIGHT_SLOT, advance, note_fault, share
from epinfer.engine.backends.gpu.reductions import THREADS, barrier, first_above, greatest
from epinfer.engine.backends.gpu.summaries import PEAK, conclude, summarise
from epinfer.engine.random.streams import splitmix, to_uniform
from epinfer.engine.simd.functions import exp
from epinfer.engine.simd.intrinsics import where
from epinfer.engine.simd.lanes import Floats

MOST_PARTS = 512


def filter_block(
    block: int,
    thread: int,
    stream: Any,
    v: Floats,
    board: Floats,
    reach: Floats,
    common: Floats,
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
    """Do one thread's share of a filter. The row after the last only records the last.

    `stream` and the particle `v` are the thread's own; `board`, `reach` and `common` are the
    block's. The other arrays are described in `batches.FilterBatches`.
    """
    n, parts = tables.shape[3], summaries.shape[2]
    job, part = block // parts, block % parts
    size = (n + parts - 1) // parts
    start, stop = part * size, min(part * size + size, n)
    for row in range(first_row, stop_row):
        old, new = (row + 1) % 2, row % 2
        peak = whole = log_mean = ess = 0.0
        if row > 0:
            record = records[job, (row - 1) % records.shape[1]]
            peak, whole, log_mean, ess = conclude(
                board, reach, thread, part, summaries[job], old, n, record, totals, job
            )
        if row == ticks.shape[0] or not -math.inf < peak < math.inf:
            return
        first, steps = ticks[row, 0], ticks[row, 1]
        for step in range(thread, steps + 1, THREADS):
            share(common, thetas[job], cells[row], clock, first, steps, first + step)
        barrier()
        resampling = (row > 0) & (ess < resample_below * n)
        offset = to_uniform(splitmix(keys[job], -row))
        best, tick, failed = -math.inf, -1, stop
        for i in range(start + thread, stop, THREADS):
            parent = i
            if resampling:
                point = (i + offset) / n * whole
                parent = _parent(reach, running[job, old], summaries[job, old], peak, size, point)
            _load(v, tables[job, old], parent, row)
            v[WEIGHT_SLOT] = where(resampling, 0.0, v[WEIGHT_SLOT] - log_mean)
            seed_stream(stream, keys[job], row * n + i)
            tick = advance(stream, v, common, thetas[job], cells[row], clock, first, steps)
            if tick >= 0:
                best, failed = math.inf, i
                break
            _store(v, tables[job, new], i)
            best = where(v[WEIGHT_SLOT] > best, v[WEIGHT_SLOT], best)
        best = greatest(board, thread, best)
        if best == math.inf and greatest(board, thread, -1.0 * failed) == -failed:
            note_fault(faults[job, part], tick, v)
        summary = summaries[job, new, part]
        summarise(board, thread, tables[job, new], running[job, new], start, stop, best, summary)


def _load(v: Floats, table: Floats, i: int, row: int) -> None:
    for j in range(CARRIED):
        v[j] = table[j, i] if row > 0 else 0.0


def _store(v: Floats, table: Floats, i: int) -> None:
    for j in range(CARRIED):
        table[j, i] = v[j]


def _parent(
    reach: Floats, running: Floats, summaries: Floats, peak: float, size: int, point: float
) -> int:
    """Find the particle whose share of the whole weight holds `point` (systematic resampling)."""
    part = first_above(reach, 0, summaries.shape[0], point)
    rest = (point - (reach[part - 1] if part > 0 else 0.0)) * exp(peak - summaries[part, PEAK])
    return first_above(running, part * size, min(part * size + size, running.shape[0]), rest)
