"""An observed column's cells, added up where need be, as one value for each time."""

from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError, listed
from epinfer.series.reading.cells import Cells
from epinfer.series.reading.table import Counts, owner_of
from epinfer.tables.cells import TOTALS, folded, quoted, words_of
from epinfer.tables.questions import Question

_TOTALS = {*TOTALS, "all", "all ages", "overall", "both", "gesamt", "tous", "todos", "00+"}
_VERSIONS = {"release", "released", "release date", "as of", "issue", "version", "vintage"}
_FEWEST_TIMES = 6
"""So many sums that equal one of their rows are no coincidence."""


class GapQuestion(Question):
    """A question about rows that are absent."""


class Tally(NamedTuple):
    """A note that ends in a count, which the levels of a column add to."""

    text: str
    cells: int


class ObservedColumn:
    """A column in time order, with its zeros filled in if gaps are zeros.

    Args:
        counts: The table and options.
        name: The model's name for the column, or for one level of it.
        cells: Its cells.
        discrete: Whether it must hold whole numbers.
        skips: Whether some intervals have no row.
    """

    def __init__(
        self, counts: Counts, name: str, cells: Cells, discrete: bool, skips: bool
    ) -> None:
        self._counts, self._cells, self.notes = counts, cells, list[str | Tally]()
        self.name, self.meaning = owner_of(name), counts.gap_meaning(name)
        self.heading = name if counts.across or not len(cells) else cells.headings[cells.column[0]]
        self._times, self._first, self._slots = np.unique(cells.slot, True, True)
        self.absent = np.isin(np.arange(len(counts.times.labels)), self._times, invert=True)
        """Which times have rows only for other levels."""
        self.writes_zero = "zero" in cells.nothings
        """Whether the column has a zero in any row of its file."""
        # R and databases write NA or NULL for every empty cell. Beside other gaps, it is "unknown".
        other_gaps = bool(cells.nothings or skips or self.absent.any())
        values, blank = cells.values, cells.blank | (cells.null & (not other_gaps))
        if zeros := self.meaning == "zero":
            self.notes += [
                Tally(f"Empty cells of {self.name} are taken as zeros", blank.sum()),
                Tally(f"Levels of {self.name} with no row are taken as zeros", self.absent.sum()),
            ]
            values, blank = np.where(blank, 0, values), np.zeros_like(blank)
        self.blank = np.zeros_like(self.absent)
        """Which values are missing in a way that may stand for zero."""
        self.blank[self._times] = blank[self._first]
        shared = len(self._first) < len(cells) or cells.short.any()
        self.values = np.full(len(self.absent), 0.0 if zeros else np.nan)
        self.values[self._times] = self._sums(values, blank) if shared else values[self._first]
        if discrete:
            self.values = np.floor(self.values + 0.5) if counts.round else self._whole()

    def place(self, time: int) -> str:
        """Return where the first cell of a time is, or failing that its first row."""
        if self.absent[time]:
            return self._counts.place(time)
        return self._cells.place(self._first[np.searchsorted(self._times, time)])

    def _whole(self) -> np.ndarray:
        values = self.values
        if wrong := np.flatnonzero(np.abs(values - np.rint(values)) > 1e-9).tolist():
            others = f" Nor are {listed(values[wrong[1:]].tolist())}." * (len(wrong) > 1)
            raise Question(
                f"{self.place(wrong[0])}: the model takes a count, but {values[wrong[0]]} is not a "
                f"whole number.{others} Use --round or a continuous distribution; or, if points "
                "group thousands, --decimal comma.",
                round=True,
            )
        return np.rint(values)

    def _sums(self, values: np.ndarray, blank: np.ndarray) -> np.ndarray:
        """Return each time's sum, which is missing if a part is."""
        slots, meaning, cells, times = self._slots, self.meaning, self._cells, self._counts.times
        sizes, known = np.bincount(slots), np.bincount(slots, ~np.isnan(values))
        sums, short = np.bincount(slots, np.nan_to_num(values)), np.bincount(slots, cells.short) > 0
        if self._counts.sum:
            passing = [*cells.headings, *cells.labelling, times.heading or times.name]
            labels = cells.table.others(passing)
            self._refuse_totals(np.nan_to_num(values), labels)
            # Where rows are cases or clusters, their number varies, and none can be called absent.
            short |= (sizes < sizes.max()) & bool(labels and np.mean(sizes == sizes.max()) > 2 / 3)
        small = not self.writes_zero and np.any(values <= 2)
        doubtful = short | (small & (np.bincount(slots, blank) > 0))
        if meaning is None and doubtful.any():
            time = int(doubtful.argmax())
            raise GapQuestion(
                f"{cells.place(self._first[time])}: this time has {known[time]:.0f} of the usual "
                f"{sizes.max()} counts to add up. Use --gaps zero if the rest are zeros, or --gaps "
                "missing to leave out such times.",
                gaps={self.name: "missing"},
            )
        partial = (known < sizes) | (short & (meaning == "missing"))
        sums[(known == 0) if meaning == "accumulated" else partial] = np.nan
        each = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
        parts = "rows" if self._counts.sum else "levels"
        self.notes.append(f"Each value of {self.name} is the sum of {each} {parts}.")
        return sums

    def _refuse_totals(self, values: np.ndarray, labels: list[str]) -> None:
        """Refuse rows that repeat the others or hold their sum, as their labels or values show."""
        advice = "so --sum would count twice. Choose rows with --where COLUMN=VALUE."
        rows, row_of = np.unique(self._cells.row, return_inverse=True)
        table, slots, times = self._cells.table.take(rows), self._slots, len(self._first)
        for column in labels:
            texts = table.written(column)
            if words_of(column) in _VERSIONS and len(set(texts)) > 1:
                raise InputError(
                    f"{table.name}: '{column}' marks versions of the same counts, {advice}"
                )
            totals = {text for text in set(texts) if folded(text) in _TOTALS}
            marked = np.array([text in totals for text in texts])
            if times / 2 < marked[row_of].sum() and not marked.all():
                place, text = table.place(row := int(marked.argmax()), column), texts[row]
                raise InputError(f"{place}: {quoted(text)} marks a total, {advice}")
        sums, largest = np.bincount(slots, values), np.zeros(times)
        np.maximum.at(largest, slots, values)
        telling = np.bincount(slots, values > 0) > 2
        halves = np.abs(2 * largest - sums) <= 0.005 * sums
        if telling.sum() >= _FEWEST_TIMES and np.mean(halves[telling]) > 0.9:
            cell = np.flatnonzero((telling & halves)[slots] & (values == largest[slots]))[0]
            place = table.place(row_of[cell])
            raise InputError(
                f"{place}: rows like this are the sum of the others at their time, {advice}"
            )
