"""Reductions over the threads of one block: maximum, sum, prefix sum and binary search.

Every thread of the block must make each call. Sums run in one fixed order, with no atomic
operations, so one seed gives one result.
"""

import math

from epinfer.engine.simd.intrinsics import where
from epinfer.engine.simd.lanes import Floats

THREADS = 128
"""In a block."""
TEAMS = 8
"""Threads' values are combined within teams, and then across them."""
BOARD = THREADS + TEAMS


def barrier() -> None:
    """Wait for the block's other threads, and see what they have written."""


def greatest(board: Floats, thread: int, value: float) -> float:
    board[thread] = value
    barrier()
    if thread < TEAMS:
        board[THREADS + thread] = _greatest(board, thread * (THREADS // TEAMS), THREADS // TEAMS)
    barrier()
    return _greatest(board, THREADS, TEAMS)


def _greatest(board: Floats, start: int, n: int) -> float:
    peak = -math.inf
    for i in range(n):
        peak = where(board[start + i] > peak, board[start + i], peak)
    return peak


def total(board: Floats, thread: int, value: float) -> float:
    """Sum a value over the block.

    The board is left with each team's running sum, and then each team's total.
    """
    board[thread] = value
    barrier()
    if thread < TEAMS:
        reached = 0.0
        for member in range(THREADS // TEAMS):
            i = thread * (THREADS // TEAMS) + member
            board[i], reached = reached, reached + board[i]
        board[THREADS + thread] = reached
    barrier()
    whole = 0.0
    for team in range(TEAMS):
        whole += board[THREADS + team]
    return whole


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
    whole, earlier_teams = total(board, thread, reached), 0.0
    for team in range(thread // (THREADS // TEAMS)):
        earlier_teams += board[THREADS + team]
    for i in range(first, last):
        x[i] = earlier_teams + (board[thread] + x[i])
    barrier()
    return whole


def first_above(x: Floats, start: int, stop: int, value: float) -> int:
    """Find where a running sum passes `value`. Rounding cannot lead to an item of no weight."""
    low, high = start, stop - 1
    end = x[high]
    while low < high:
        middle = (low + high) >> 1
        if x[middle] > value or x[middle] == end:
            high = middle
        else:
            low = middle + 1
    return low
