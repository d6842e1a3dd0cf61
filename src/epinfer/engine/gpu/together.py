"""What the threads of one block work out together.

Every thread of the block must make each call. Sums run in one fixed order, with no atomic
operations, so one seed gives one result.
"""

import math

from epinfer.engine.intrinsics import where
from epinfer.engine.lanes import Floats

THREADS = 128
"""In a block."""


def barrier() -> None:
    """Wait for the block's other threads, and see what they have written."""


def greatest(board: Floats, thread: int, value: float) -> float:
    board[thread] = value
    barrier()
    peak = -math.inf
    for other in range(THREADS):
        peak = where(board[other] > peak, board[other], peak)
    barrier()
    return peak


def sums(board: Floats, thread: int, value: float) -> tuple[float, float]:
    """The sum over the threads before this one, and over all."""
    board[thread] = value
    barrier()
    before = reached = 0.0
    for other in range(THREADS):
        before = where(other == thread, reached, before)
        reached += board[other]
    barrier()
    return before, reached


def total(board: Floats, thread: int, value: float) -> float:
    return sums(board, thread, value)[1]


def accumulate(board: Floats, thread: int, x: Floats, start: int, stop: int) -> float:
    """Replace x[start:stop] by its running sum, which stays exactly level across a zero."""
    each = (stop - start + THREADS - 1) // THREADS
    first = start + thread * each
    last = min(first + each, stop)
    barrier()
    reached = 0.0
    for i in range(first, last):
        reached += x[i]
        x[i] = reached
    before, whole = sums(board, thread, reached)
    for i in range(first, last):
        x[i] += before
    barrier()
    return whole


def first_above(x: Floats, start: int, stop: int, value: float) -> int:
    """Where a running sum passes `value`. Rounding cannot lead it to an item of no weight."""
    low, high = start, stop - 1
    end = x[high]
    while low < high:
        middle = (low + high) >> 1
        if x[middle] > value or x[middle] == end:
            high = middle
        else:
            low = middle + 1
    return low
