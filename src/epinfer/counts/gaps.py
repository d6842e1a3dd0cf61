"""What an absent row or an empty cell means for a column that counts events."""

import numpy as np

from epinfer.counts.grid import Grid
from epinfer.counts.reading import Counts
from epinfer.counts.timeline import commonest
from epinfer.errors import InputError


def carried_rows(
    counts: Counts, name: str, filled: np.ndarray, grid: Grid, alone: bool
) -> np.ndarray:
    """For each grid row, whether it takes over the column's count from the row before.

    `alone` says that the model observes no other column.
    """
    meaning = counts.gap_meaning(name)
    if meaning is None:
        _refuse_unexplained(counts, name, filled, grid, alone)
    carried = np.zeros(len(grid.ends), bool)
    if meaning == "accumulated":
        carried[max(first_covered(filled, grid), 0) + 1 :] = True
        after_values = grid.data_rows[filled] + 1
        carried[after_values[after_values < len(carried)]] = False
    return carried


def first_covered(filled: np.ndarray, grid: Grid) -> int:
    """The grid row from which an accumulated column's first value counts.

    That is the table's first row, unless the column is, say, weekly among daily rows: then the
    first value covers a week like the rest. The answer is negative if the model starts later.
    """
    rows = np.flatnonzero(filled)
    if len(rows) < 2 or commonest(np.diff(rows)) == 1:
        return int(grid.data_rows[0])
    return int(grid.data_rows[rows[0]] - commonest(np.diff(grid.data_rows[rows])) + 1)


def _refuse_unexplained(
    counts: Counts, name: str, filled: np.ndarray, grid: Grid, alone: bool
) -> None:
    if (skips := (np.diff(grid.data_rows) > 1) & _any_later(filled)[1:]).any():
        row = counts.times.rows[skips.argmax() + 1]
        problem = f"{counts.table.place(row)}: more than one interval has passed since the last row"
    elif recurs(filled):
        problem = f"{counts.table.name}: the empty cells of '{name}' recur regularly"
    elif not alone and filled.sum() == 1 and filled.argmax() >= 6:
        problem = f"{counts.table.name}: the only value of '{name}' follows many empty cells"
    else:
        return
    raise InputError(
        f"{problem}, and '{name}' counts events. Say what a gap means: --gaps {name}=missing if "
        f"those counts were lost, or --gaps {name}=accumulated if the next value holds them."
    )


def _any_later(filled: np.ndarray) -> np.ndarray:
    return np.logical_or.accumulate(filled[::-1])[::-1]


def recurs(filled: np.ndarray) -> bool:
    """Whether empty cells follow a reporting pattern, even with exceptions such as holidays."""
    after_gap = np.flatnonzero(filled[1:] & ~filled[:-1]) + 1
    rows = np.flatnonzero(filled)
    if not len(after_gap) or len(rows) < 2:
        return False
    if commonest(np.diff(rows)) > 1 and (len(after_gap) > 1 or rows[1] - rows[0] >= 7):
        return True
    distances = np.diff(after_gap)
    if not len(distances):
        return False
    period = commonest(distances)
    repeats = np.sum(distances == period)
    return bool(repeats >= len(distances) / 2 and (repeats > 1 or period == 7))
