"""A table whose columns are interpreted only when asked for."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np

from epinfer.errors import InputError, suggest
from epinfer.tables.cells import UNKNOWN, Cell, as_text, folded, is_missing, quoted
from epinfer.tables.dates import Dates, read_dates, spellings
from epinfer.tables.numbers import choose_decimal, looks_like_number, read_numbers, shown_mark

_SAMPLED_ROWS = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Made by `read_table`. Rows keep the source's order and count from 0."""

    name: str
    """The source, for messages."""
    columns: tuple[str, ...]
    _cells: Sequence[Sequence[Cell]]
    """Each column in full, whichever rows are selected."""
    _rows: Sequence[int]
    _labels: Sequence[object]
    """What the user calls each row of the source."""
    _row_word: str
    _english: bool
    """Whether commas separate the fields, which makes a decimal point likely."""
    _decimal: str | None = None
    _date_order: str | None = None
    _missing: frozenset[str] = frozenset()
    """The user's own words for a cell that is not known, as `group_key` gives them."""
    _learnt: dict[Any, Any] = field(default_factory=dict)
    """Facts about whole columns, which all selections of rows share."""

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Table({self.name}: {len(self):,} rows of {', '.join(self.columns)})"

    def find(self, *aliases: str) -> str | None:
        """The column under the first of these names that it has, ignoring case and spacing.

        Spaces, points and hyphens between words match underscores.
        """
        for alias in aliases:
            alike = ([n for n in self.columns if key(n) == key(alias)] for key in _LIKENESSES)
            matches = next(filter(None, alike), [])
            if len(matches) > 1:
                raise InputError(
                    f"{self.name} has {len(matches)} columns named '{alias}'. Rename all but one."
                )
            if matches:
                return matches[0]
        return None

    def column(self, name: str) -> str:
        """Like `find`, for a column that must be there."""
        if (found := self.find(name)) is None:
            raise InputError(f"{self.name} has no column '{name}'. {suggest(name, self.columns)}")
        return found

    def place(self, row: int, column: str | None = None) -> str:
        """Where a row or cell is, as the user would look for it."""
        line = f"{self.name}, {self._row_word} {self._labels[self._rows[row]]}"
        return line if column is None else f"{line}, column '{self.column(column)}'"

    def text(self, column: str) -> list[str | None]:
        """A column as written, with None where a cell is missing."""
        return [None if is_missing(text) else text for text in map(as_text, self._selected(column))]

    def numbers(self, column: str, counts: bool = False) -> np.ndarray:
        """A column as floats, with NaN where a cell is missing.

        `counts` says that whole numbers are expected, which settles what 1,234 means in a
        comma-separated file. It does not refuse fractions.
        """
        cells, place = self._selected(column), partial(self.place, column=column)
        decimal = self._decimal or choose_decimal(
            cells, self._of_whole(shown_mark, column), place, english=self._english, counts=counts
        )
        return read_numbers(cells, decimal, place)

    def dates(self, column: str, beside: Iterable[str] = ()) -> Dates:
        """A column as dates. The columns `beside` it may settle the order of day and month."""
        others = [cell for name in (column, *beside) for cell in self._of_whole(_distinct, name)]
        place = partial(self.place, column=column)
        return read_dates(
            self._selected(column), self.column(column), self._date_order, others, place
        )

    def holds_dates(self, column: str) -> bool:
        """Whether a column of times should be read by `dates` rather than `numbers`."""
        cells = self._selected(column)
        cells = [*cells[: -1 : 1 + len(cells) // _SAMPLED_ROWS], *cells[-1:]]
        found = spellings(cells, self.column(column))
        dated = {row for row, spelling in found.items() if spelling}
        numeric = {row for row in found if looks_like_number(as_text(cells[row]))}
        if dated - numeric:
            # In a mixture the larger part wins, so that the error names the odd cell out.
            return len(dated) >= len(numeric - dated)
        # 20200301 and a spreadsheet's 43891 are dates, unless the heading says otherwise.
        return bool(dated) and dated == numeric and folded(column) != "t"

    def where(self, column: str, wanted: object) -> Self:
        """The rows whose cell equals a value, or any of a list, ignoring case and spacing."""
        values = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
        groups = self.group_rows(column)
        labels = {group_key(as_text(value)): value for value in values}
        for label, value in labels.items():
            if label not in groups:
                cells = self._selected(column)
                known = [as_text(cells[rows[0]]) for rows in groups.values()][:5000]
                raise InputError(
                    f"{self.name} has no row with {quoted(value)} in column "
                    f"'{self.column(column)}'. {suggest(as_text(value), known)}"
                )
        return self.take(sorted(row for label in labels for row in groups[label]))

    def group_rows(self, column: str) -> dict[str, list[int]]:
        """The rows for each `group_key` in a column, in one pass."""
        found, key_of = defaultdict(list), cache(group_key)
        for row, text in enumerate(map(as_text, self._selected(column))):
            found[key_of(text)].append(row)
        return dict(found)

    def combined(self, column: str, form: Callable[..., str], *parts: str) -> Self:
        """The table with a column's cells made by `form` from the texts of `parts`."""
        if (key := (form, column, parts)) not in self._learnt:
            cells, texts = list(self._cells), (map(as_text, self._whole(part)) for part in parts)
            cells[self.columns.index(self.column(column))] = list(map(form, *texts))
            self._learnt[key] = {"_cells": cells, "_learnt": {}}
        return replace(self, **self._learnt[key])

    def take(self, rows: Iterable[int]) -> Self:
        return replace(self, _rows=[self._rows[row] for row in rows])

    def with_missing(self, words: Iterable[str]) -> Self:
        """The table with more words, each a `group_key`, for a cell that is not known."""
        missing = self._missing.union(words)
        return self if missing == self._missing else replace(self, _missing=missing, _learnt={})

    def _of_whole(self, fact: Callable[[Sequence[Cell]], Any], column: str) -> Any:
        if (fact, column) not in self._learnt:
            self._learnt[fact, column] = fact(self._whole(column))
        return self._learnt[fact, column]

    def _whole(self, column: str) -> Sequence[Cell]:
        cells = self._cells[at := self.columns.index(self.column(column))]
        if self._missing and at not in self._learnt:
            key_of = cache(group_key)
            self._learnt[at] = [
                UNKNOWN if key_of(as_text(c)) in self._missing else c for c in cells
            ]
        return self._learnt.get(at, cells)

    def _selected(self, column: str) -> Sequence[Cell]:
        cells = self._whole(column)
        return cells if len(cells) == len(self) else [cells[row] for row in self._rows]


def _distinct(cells: Sequence[Cell]) -> list[Cell]:
    return list(dict.fromkeys(cells))


def _loose(name: str) -> str:
    return folded(name).replace(" ", "_")


def _looser(name: str) -> str:
    """R writes a point for each space or bracket of a heading."""
    return re.sub(r"[ ._()-]+", "_", folded(name)).strip("_") or name


_LIKENESSES: tuple[Callable[[str], str], ...] = (str, _loose, _looser)


def group_key(text: str) -> str:
    """What spellings of one label share. A column with an empty cell often comes back from a
    program with 1 written as 1.0."""
    return folded(text.removesuffix(".0") if looks_like_number(text) else text)
