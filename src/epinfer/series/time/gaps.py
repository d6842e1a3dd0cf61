"""What an absent row or an empty cell means for a column that counts events."""

from collections.abc import Sequence

import numpy as np

from epinfer.series.reading.table import Counts
from epinfer.series.time.grid import Grid
from epinfer.series.time.timeline import commonest
from epinfer.tables import Question


class GapQuestion(Question):
    """A question about rows that are absent."""


def carried_rows(filled: np.ndarray, closing: Sequence[int], grid: Grid) -> tuple[np.ndarray, int]:
    """Mark the grid rows that take over the count before them, and give `first_covered`.

    `closing` are empty rows that the next value does not cover.
    """
    ending = filled.copy()
    ending[[row for row in closing if row >= 0]] = True
    first = int(grid.data_rows[0]) if -1 in closing else first_covered(ending, grid)
    carried = np.zeros(len(grid.ends) + 1, bool)
    carried[max(first, 0) + 1 :] = True
    carried[grid.data_rows[ending] + 1] = False
    return carried[:-1], first


def first_covered(filled: np.ndarray, grid: Grid) -> int:
    """Return the grid row from which an accumulated column's first value counts.

    That is the table's first row, unless the column is, say, weekly among daily rows: then the
    first value covers a week like the rest. The answer is negative if the model starts later.
    """
    rows = np.flatnonzero(filled)
    if len(rows) < 2 or commonest(np.diff(rows)) == 1:
        return int(grid.data_rows[0])
    return int(grid.data_rows[rows[0]] - commonest(np.diff(grid.data_rows[rows])) + 1)


def unexplained(
    counts: Counts, name: str, filled: np.ndarray, skips: np.ndarray, alone: bool
) -> list[Question]:
    """Return what to ask about gaps that are not scattered.

    `skips` says which rows follow absent ones, and `alone` that the model observes no other column.
    """
    kind = Question
    if (skips := skips & _any_later(filled)).any():
        kind, place = GapQuestion, counts.place(int(skips.argmax()))
        problem = f"{place}: more than one interval has passed since the last row"
    elif recurs(filled):
        problem = f"{counts.table.name}: the empty cells of '{name}' recur regularly"
    elif not alone and filled.sum() == 1 and filled.argmax() >= 6:
        problem = f"{counts.table.name}: the only value of '{name}' follows many empty cells"
    else:
        return []
    message = (
        f"{problem}, and '{name}' counts events. Say what a gap means: --gaps {name}=missing if "
        f"those counts were lost, --gaps {name}=accumulated if the next value holds them, or "
        f"--gaps {name}=zero if there were none."
    )
    return [kind(message, gaps={name: "missing"})]


def _any_later(filled: np.ndarray) -> np.ndarray:
    return np.logical_or.accumulate(filled[::-1])[::-1]


def recurs(filled: np.ndarray) -> bool:
    """Test whether empty cells follow a reporting pattern, despite exceptions like holidays."""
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
