"""The cells of one quantity, each with its time, its levels and its place in the user's file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from epinfer.series.reading.times import refuse_repeats
from epinfer.tables import Table
from epinfer.tables.cells import BLANKS, NULLS

UNLABELLED, TOTAL = -1, -2
"""Codes for what is no level. Each spelling of a total has its own, from `TOTAL` down, and a label
that says "not known" has one past the last level's."""


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """Some cells of a table. Each array has an entry for each."""

    table: Table
    headings: tuple[str, ...]
    nothings: frozenset[str]
    """Which of "zero" and "blank" these columns have, in any row of the file."""
    levels: Mapping[str, np.ndarray]
    """By dimension, the position of each cell's level, or one of the codes above."""
    row: np.ndarray
    column: np.ndarray
    """A position in `headings`."""
    slot: np.ndarray
    """The place of the cell's time among all times."""
    values: np.ndarray
    blank: np.ndarray
    null: np.ndarray
    short: np.ndarray
    """Whether the cell is part of a sum over levels that lacks one of them."""
    labelling: tuple[str, ...] = ()
    """The columns that gave the levels."""

    @classmethod
    def read(cls, table: Table, headings: Sequence[str], slots: np.ndarray, counts: bool) -> Self:
        """Read whole columns. `slots` broadcasts to a line for each, with an entry for each row."""
        values = np.concatenate([table.numbers(name, counts=counts) for name in headings])
        texts = [text.lower() for name in headings for text in table.written(name)]
        blank, null = (np.array([text in words for text in texts]) for words in (BLANKS, NULLS))
        nothings = frozenset().union(*map(table.nothings, headings))
        column, row = np.divmod(np.arange(len(values)), len(table))
        slot = np.broadcast_to(slots, (len(headings), len(table))).ravel()
        whole = np.zeros(len(values), bool)
        return cls(table, (*headings,), nothings, {}, row, column, slot, values, blank, null, whole)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def filled(self) -> np.ndarray:
        return ~np.isnan(self.values)

    def take(self, which: Any) -> Self:
        """Return some of the cells, by position or mask."""
        arrays: dict[str, Any] = {
            name: x[which] for name, x in vars(self).items() if isinstance(x, np.ndarray)
        }
        return replace(self, levels={dim: x[which] for dim, x in self.levels.items()}, **arrays)

    def without(self, dimension: str) -> Self:
        """Return the cells with one dimension forgotten."""
        return replace(self, levels={d: x for d, x in self.levels.items() if d != dimension})

    def groups(self) -> np.ndarray:
        """Number the cells from 0, so that those of one time and one set of levels are alike."""
        keys = self.slot
        for codes in self.levels.values():
            codes = codes - codes.min(initial=0)
            keys = keys * (codes.max(initial=0) + 1) + codes
        return np.unique(keys, return_inverse=True)[1]

    def place(self, cell: Any) -> str:
        """Return where a cell is."""
        return self.table.place(int(self.row[cell]), self.headings[self.column[cell]])

    def refuse_repeats(self, passing: Sequence[str], summable: bool) -> None:
        """Refuse rows that share their time and levels."""
        first = self.take(self.column == self.column[:1])  # Rows that repeat do so in any column.
        refuse_repeats(self.table.take(first.row), first.groups(), passing, summable)
