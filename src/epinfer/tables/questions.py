"""Refusals that say how reading could go on, so that a check can find the problems behind them."""

import re
from collections.abc import Sequence
from typing import Any

from epinfer.errors import InputError, listed
from epinfer.tables.cells import Cell, Place, quoted


class Question(InputError):
    """A table can mean two things, or has cells that mean nothing.

    `answer` holds reading options that would get past it, and `rows` the rows at fault.
    """

    def __init__(self, message: str, rows: Sequence[int] = (), **answer: Any) -> None:
        super().__init__(message)
        self.rows, self.answer = rows, answer


def likewise(rows: Sequence[int], cells: Sequence[Cell], place: Place) -> str:
    """Return a sentence that names the cells after the first, which have the same fault as it."""

    def describe(row: int) -> str:
        line = re.search(r".*, ((?:line|row|index) [^,]*)", place(row))
        return f"{quoted(cells[row])} ({line[1] if line else place(row)})"

    return f" Likewise {listed(rows[1:], describe=describe)}." if len(rows) > 1 else ""
