"""Refusals that say how reading could go on, so that a check can find the problems behind them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from epinfer.errors import InputError, listed
from epinfer.tables.cells import Cell, Place, as_text, quoted


class Question(InputError):
    """A table can mean two things, or has cells that mean nothing.

    `answer` holds reading options that would get past it, and `rows` the rows at fault.
    """

    def __init__(self, message: str, rows: Sequence[int] = (), **answer: Any) -> None:
        super().__init__(message)
        self.rows, self.answer = rows, answer


@dataclass
class PlacedCells:
    """A column's cells with their places, for messages that point at them."""

    cells: Sequence[Cell]
    place: Place

    def at(self, row: int) -> str:
        """Return a cell's place and its text, which open a message."""
        return f"{self.place(row)}: {quoted(self.cells[row])}"

    def question(self, rows: Sequence[int], fault: str, *, na: bool = False) -> Question:
        """Return a refusal of cells that share a fault. With `na`, they may be read as missing."""
        answer = {"na": [as_text(self.cells[row]) for row in rows]} if na else {}
        return Question(f"{self.at(rows[0])} {fault}{self.likewise(rows)}", rows, **answer)

    def likewise(self, rows: Sequence[int]) -> str:
        """Return a sentence that names the cells after the first, which have the same fault."""

        def describe(row: int) -> str:
            line = re.search(r".*, ((?:line|row|index) [^,]*)", self.place(row))
            return f"{quoted(self.cells[row])} ({line[1] if line else self.place(row)})"

        return f" Likewise {listed(rows[1:], describe=describe)}." if len(rows) > 1 else ""
