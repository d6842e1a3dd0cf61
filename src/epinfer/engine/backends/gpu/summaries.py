"""A filter's weights: summed within each part, and then across the parts."""

import math

from epinfer.engine.backends.gpu.particle import STATUS_SLOT, WEIGHT_SLOT
from epinfer.engine.backends.gpu.reductions import THREADS, accumulate, barrier, greatest, total
from epinfer.engine.compile.layout import FIRST_STATE
from epinfer.engine.filter.loops import ESS, LOG_LIKELIHOOD, MOMENTS, SHARE_LOST
from epinfer.engine.simd.functions import exp, log
from epinfer.engine.simd.intrinsics import where
from epinfer.engine.simd.lanes import Floats
from epinfer.model.lower.status import LOST

PEAK, WEIGHT, SQUARES, NUMBER_LOST, PART_MOMENTS = range(5)
"""A part's summary. Weights are relative to its peak, which is +inf after a failed check."""


def summarise(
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
    if thread == 0:
        summary[PEAK] = peak
    if peak == math.inf:
        barrier()
        return
    whole = squares = lost = 0.0
    for i in range(start + thread, stop, THREADS):
        weight = where(peak > -math.inf, exp(table[WEIGHT_SLOT, i] - peak), 0.0)
        weights[i] = weight
        whole, squares = whole + weight, squares + weight * weight
        lost += where(table[STATUS_SLOT, i] == LOST, 1.0, 0.0)
    states = (summary.shape[0] - PART_MOMENTS) // 2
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
    barrier()


def conclude(
    board: Floats,
    reach: Floats,
    thread: int,
    part: int,
    sides: Floats,
    side: int,
    n: int,
    record: Floats,
    totals: Floats,
    job: int,
) -> tuple[float, float, float, float]:
    """Return a finished row's peak, whole weight, log-likelihood and effective sample size.

    Every part works them out, and the first records them. An infinite peak ends the filter, and
    is passed on so that later launches stop too.
    """
    summaries = sides[side]
    peak = _peak(board, thread, summaries)
    whole, log_mean, ess = 0.0, -math.inf, 0.0
    if -math.inf < peak < math.inf:
        whole, ess = _combine(board, reach, thread, summaries, peak)
        log_mean = peak + log(whole / n)
    elif thread == 0:
        sides[1 - side, part, PEAK] = peak
    if part == 0 and peak < math.inf and totals[job] > -math.inf:
        _record_lost(board, thread, summaries, n, record)
        if whole > 0:
            _record_moments(board, thread, summaries, peak, whole, record)
        if thread == 0:
            record[LOG_LIKELIHOOD], record[ESS] = log_mean, ess
            totals[job] += log_mean
    return peak, whole, log_mean, ess


def _peak(board: Floats, thread: int, summaries: Floats) -> float:
    peak = -math.inf
    for part in range(thread, summaries.shape[0], THREADS):
        peak = where(summaries[part, PEAK] > peak, summaries[part, PEAK], peak)
    return greatest(board, thread, peak)


def _combine(
    board: Floats, reach: Floats, thread: int, summaries: Floats, peak: float
) -> tuple[float, float]:
    """Return the whole weight and the effective sample size.

    `reach` gets the parts' running sum.
    """
    squares = 0.0
    for part in range(thread, summaries.shape[0], THREADS):
        scale = exp(summaries[part, PEAK] - peak)
        reach[part] = scale * summaries[part, WEIGHT]
        squares += scale * scale * summaries[part, SQUARES]
    whole = accumulate(board, thread, reach, 0, summaries.shape[0])
    return whole, whole * whole / total(board, thread, squares)


def _record_moments(
    board: Floats, thread: int, summaries: Floats, peak: float, whole: float, record: Floats
) -> None:
    for j in range((record.shape[0] - MOMENTS) // 2):
        column = PART_MOMENTS + 2 * j
        mean = spread = 0.0
        for part in range(thread, summaries.shape[0], THREADS):
            weight = exp(summaries[part, PEAK] - peak) * summaries[part, WEIGHT]
            mean += weight * summaries[part, column]
        mean = total(board, thread, mean) / whole
        for part in range(thread, summaries.shape[0], THREADS):
            gap = summaries[part, column] - mean
            within, between = summaries[part, column + 1], summaries[part, WEIGHT] * gap * gap
            spread += exp(summaries[part, PEAK] - peak) * (within + between)
        spread = total(board, thread, spread)
        if thread == 0:
            record[MOMENTS + 2 * j], record[MOMENTS + 2 * j + 1] = mean, spread / whole


def _record_lost(board: Floats, thread: int, summaries: Floats, n: int, record: Floats) -> None:
    lost = 0.0
    for part in range(thread, summaries.shape[0], THREADS):
        lost += summaries[part, NUMBER_LOST]
    lost = total(board, thread, lost)
    if thread == 0:
        record[SHARE_LOST] = lost / n
