"""Refusals that say how reading could go on, so that a check can find the problems behind them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from epinfer.errors import InputError
from epinfer.tables.cells import Cell, Place, quoted

MOST_LISTED = 20


class Question(InputError):
    """A table can mean two things, or has cells that mean nothing.

    `answer` holds reading options that would get past it, and `rows` the rows at fault.
    """

    def __init__(self, message: str, rows: Sequence[int] = (), **answer: Any) -> None:
        super().__init__(message)
        self.rows, self.answer = rows, answer


def likewise(rows: Sequence[int], cells: Sequence[Cell], place: Place) -> str:
    """A sentence that names the cells after the first, which have the same fault as it."""

    def describe(row: int) -> str:
        line = re.search(r".*, ((?:line|row|index) [^,]*)", place(row))
        return f"{quoted(cells[row])} ({line[1] if line else place(row)})"

    return f" Likewise {listed(rows[1:], describe)}." if len(rows) > 1 else ""


def listed(items: Sequence[Any], describe: Callable[[Any], str] = str) -> str:
    """The first items in words, and how many more there are."""
    more = f", and {len(items) - MOST_LISTED:,} more" if len(items) > MOST_LISTED else ""
    return ", ".join(map(describe, items[:MOST_LISTED])) + more
