"""A table whose columns are interpreted only when asked for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from typing import Any, Self

import numpy as np

from epinfer.errors import InputError, listed, suggest
from epinfer.tables import numbers
from epinfer.tables.cells import (
    UNKNOWN,
    Cell,
    Place,
    Unsaved,
    as_text,
    group_key,
    is_missing,
    matching,
    quoted,
)
from epinfer.tables.dates import DateContext, Dates, are_dates, order_evidence, read_dates
from epinfer.tables.questions import PlacedCells, Question
from epinfer.tables.weeks import Period, period_named


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table as `read_table` found it. Rows keep the source's order and count from 0."""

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
    header_advice: str = ""
    """A sentence for the end of a refusal, where the header seems to take two rows."""
    _decimal: str | None = None
    _date_order: str | None = None
    _context: DateContext = field(default_factory=DateContext)
    _missing: frozenset[str] = frozenset()
    """The user's own words for a cell that is not known, as `group_key` gives them."""
    _hidden: frozenset[object] = frozenset()
    """The labels of the rows that a workbook hides."""
    _notes: tuple[str, ...] = ()
    _learnt: dict[Any, Any] = field(default_factory=dict)
    """Facts about whole columns, which all selections of rows share."""

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Table({self.name}: {len(self):,} rows of {', '.join(self.columns)})"

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about these rows, though it does not stop the reading."""
        labels = (self._labels[row] for row in self._rows) if self._hidden else ()
        if not (hidden := [label for label in labels if label in self._hidden]):
            return self._notes
        return (
            *self._notes,
            f"{self.name} has rows that are hidden or filtered out, and they are read like the "
            f"rest: {listed(hidden)}. To use only some rows, choose them with --where.",
        )

    def find(self, *aliases: str) -> str | None:
        """Return the column under the first of these names that it has, ignoring case and spacing.

        Spaces, points and hyphens between words match underscores.
        """
        for alias in aliases:
            if len(matches := matching(alias, self.columns)) > 1:
                advice = self.header_advice or " Rename all but one."
                raise InputError(f"{self.name} has {len(matches)} columns named '{alias}'.{advice}")
            if matches:
                return matches[0]
        return None

    def column(self, name: str) -> str:
        """Find a column that must be there."""
        if (found := self.find(name)) is None:
            hint = suggest(name, self.columns) + self.header_advice
            raise InputError(f"{self.name} has no column '{name}'. {hint}")
        return found

    def others(self, passing: Iterable[str] = ()) -> list[str]:
        """List the columns but those `passing`, and those whose heading is repeated."""
        times_named = Counter(chain(self.columns, passing))
        return [name for name in self.columns if times_named[name] == 1]

    def place(self, row: int, column: str | None = None) -> str:
        """Return where a row or cell is, as the user would look for it."""
        line = f"{self.name}, {self._row_word} {self._labels[self._rows[row]]}"
        return line if column is None else f"{line}, column '{self.column(column)}'"

    def written(self, column: str) -> list[str]:
        """Return a column's text, with each missing cell as it is spelt."""
        return [*map(as_text, self._selected(column))]

    def labels(self, column: str) -> list[str]:
        """Return a column's text as the source has it, whatever the user calls missing."""
        cells = self._cells[self.columns.index(self.column(column))]
        return [as_text(cells[row]) for row in self._rows]

    def calls_missing(self, text: str) -> bool:
        """Test whether text is one of the user's own words for a cell that is not known."""
        return group_key(text) in self._missing

    def text(self, column: str) -> list[str | None]:
        """Return a column as written, with None where a cell is missing."""
        with self._interpreting(column) as (cells, _):
            return [None if is_missing(text) else text for text in map(as_text, cells)]

    def numbers(self, column: str, counts: bool = False) -> np.ndarray:
        """Return a column as floats, with NaN where a cell is missing.

        `counts` says that whole numbers are expected, which settles what 1,234 means in a
        comma-separated file. It does not refuse fractions.
        """
        with self._interpreting(column) as (cells, place):
            decimal = self._decimal or numbers.choose_decimal(
                cells,
                self._of_whole(numbers.shown_mark, column),
                place,
                english=self._english,
                counts=counts,
            )
            return numbers.read_numbers(cells, decimal, place)

    def nothings(self, column: str) -> frozenset[str]:
        """Return which of "zero" and "blank" a column has in any row, selected or not."""
        return self._of_whole(numbers.nothings, column)

    def dates(
        self,
        column: str,
        beside: Iterable[str] = (),
        period: Period | None = None,
        monthly: bool = False,
    ) -> Dates:
        """Return a column as dates.

        Args:
            column: Its name.
            beside: Columns that may settle the order of day and month.
            period: What 202003 and 2020-03 count, if not what the heading says.
            monthly: Whether dates that all open a month are ordinary here.
        """
        evidence = [self._of_whole(order_evidence, name) for name in (column, *beside)]
        shown, unswapped = {kind for kinds, _ in evidence for kind in kinds}, evidence[0][1]
        context = self._context._replace(period=period, monthly=monthly, unswapped=unswapped)
        with self._interpreting(column) as (cells, place):
            return read_dates(cells, self.column(column), self._date_order, shown, place, context)

    def holds_dates(self, column: str, period: Period | None = None) -> bool:
        """Test whether a column of times should be read by `dates` rather than `numbers`."""
        hint = period or period_named(self.column(column))
        return are_dates(self._selected(column), column, hint)

    def where(self, column: str, wanted: object) -> Self:
        """Keep the rows whose cell is a value, or any of a list, ignoring case and spacing."""
        return self.take_groups(column, self.rows_with(column, wanted))

    def rows_with(self, column: str, wanted: object, private: bool = False) -> list[list[int]]:
        """Return the rows of a value, or of each in a list. No error shows `private` cells."""
        values = wanted if isinstance(wanted, list | tuple | set) else [wanted]
        groups, labels = self.group_rows(column), {group_key(as_text(v)): v for v in values}
        for label, value in labels.items():
            if label not in groups:
                texts = self.written(column)
                known = [] if private else [texts[rows[0]] for rows in groups.values()][:5000]
                raise InputError(
                    f"{self.name} has no row with {quoted(value)} in column "
                    f"'{self.column(column)}'. {suggest(as_text(value), known)}".strip()
                )
        return [groups[label] for label in labels]

    def group_rows(self, column: str) -> dict[str, list[int]]:
        """Return the rows for each `group_key` in a column, in one pass."""
        found, key_of = defaultdict(list), cache(group_key)
        with self._interpreting(column) as (cells, _):
            for row, text in enumerate(map(as_text, cells)):
                found[key_of(text)].append(row)
        return dict(found)

    def take_groups(self, column: str, groups: Sequence[Sequence[int]]) -> Self:
        """Return the rows of some of `group_rows`, with a note of labels that differ in case."""
        cells, notes = self._whole(column), list(self._notes)
        for rows in groups:
            spelt = dict.fromkeys(" ".join(as_text(cells[self._rows[row]]).split()) for row in rows)
            if len(spelt) > 1 and not numbers.looks_like_number(next(iter(spelt))):
                notes.append(
                    f"In column '{self.column(column)}' of {self.name}, "
                    f"{' and '.join(map(quoted, spelt))} are taken as one label."
                )
        return replace(self.take(sorted(chain(*groups))), _notes=tuple(notes))

    def take(self, rows: Iterable[int]) -> Self:
        """Return some of the rows, which must be given in order."""
        return replace(self, _rows=[self._rows[row] for row in rows])

    def with_column(self, column: str, cells: Sequence[Cell]) -> Self:
        """Return the selected rows of one column alone, with these cells in place of its own."""
        labels, rows = [self._labels[row] for row in self._rows], range(len(self))
        return replace(
            self, columns=(column,), _cells=[cells], _rows=rows, _labels=labels, _learnt={}
        )

    def headings_table(self, column: str, texts: Mapping[str, str]) -> "Table":
        """Make a one-column table, with a row for the text of each of these headings."""
        labels = [at for at, name in enumerate(self.columns, 1) if name in texts]
        rows = replace(self, _rows=range(len(labels)), _labels=labels, _row_word="heading")
        return rows.with_column(column, [texts[self.columns[at - 1]] for at in labels])

    def with_missing(self, words: Iterable[str]) -> Self:
        """Return the table with more words, each a `group_key`, for a cell that is not known."""
        missing = self._missing.union(words)
        return self if missing == self._missing else replace(self, _missing=missing, _learnt={})

    @contextmanager
    def _interpreting(self, column: str) -> Iterator[tuple[Sequence[Cell], Place]]:
        """Yield a column's cells and places. A refusal of the first gets the `header_advice`."""
        cells, place = self._selected(column), partial(self.place, column=column)
        if Unsaved in set(map(type, cells)):
            rows = [row for row, cell in enumerate(cells) if isinstance(cell, Unsaved)]
            raise InputError(
                f"{place(rows[0])}: this formula has no saved value. Open the workbook in a "
                "spreadsheet and save it, so that it is worked out."
                + PlacedCells(cells, place).likewise(rows)
            )
        try:
            yield cells, place
        except Question as error:
            if error.rows and self._rows[error.rows[0]] == 0:
                error.args = (f"{error.text}{self.header_advice}",)
            raise

    def _of_whole(self, fact: Callable[[Sequence[Cell]], Any], column: str) -> Any:
        if (key := (fact, self.columns.index(self.column(column)))) not in self._learnt:
            self._learnt[key] = fact(self._whole(column))
        return self._learnt[key]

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
