"""An observed column's cells, added up where need be, as one value for each time."""

import numpy as np

from epinfer.errors import InputError, listed, suggest
from epinfer.series.reading.table import Counts
from epinfer.series.reading.times import Times, refuse_repeats
from epinfer.series.reading.wide import rows_for
from epinfer.tables import Table
from epinfer.tables.cells import BLANKS, NULLS, TOTALS, folded, quoted, words_of
from epinfer.tables.questions import Question

_TOTALS = {*TOTALS, "all", "all ages", "overall", "both", "gesamt", "tous", "todos", "00+"}
_VERSIONS = {"release", "released", "release date", "as of", "issue", "version", "vintage"}
_FEWEST_TIMES = 6
"""So many sums that equal one of their rows are no coincidence."""


class GapQuestion(Question):
    """A question about rows that are absent."""


class ObservedColumn:
    """A column in time order, with its zeros filled in if gaps are zeros.

    Args:
        counts: The table and options.
        name: The model's name for the column.
        discrete: Whether it must hold whole numbers.
        alone: Whether the model observes no other.
        skips: Whether some intervals have no row.
    """

    def __init__(self, counts: Counts, name: str, discrete: bool, alone: bool, skips: bool) -> None:
        table, columns, slots = self._table, self._columns, self._slots = _source(
            counts, name, alone
        )
        self.name, self.meaning, self.notes = name, counts.gap_meaning(name), list[str]()
        self.heading = name if counts.across else columns[0]
        self._first = np.unique(slots, return_index=True)[1]
        values = np.concatenate([table.numbers(column, counts=discrete) for column in columns])
        nothings = frozenset().union(*map(table.nothings, columns))
        self.writes_zero = "zero" in nothings
        """Whether the column has a zero in any row of its file."""
        # R and databases write NA or NULL for every empty cell. Beside other gaps, it is "unknown".
        words = BLANKS if nothings or skips else BLANKS | NULLS
        blank = np.array([t.lower() in words for column in columns for t in table.written(column)])
        if self.meaning == "zero" and blank.any():
            self.notes.append(f"Empty cells of {name} are taken as zeros: {blank.sum():,}.")
            values, blank = np.where(blank, 0, values), np.zeros_like(blank)
        self.blank = blank[self._first]
        """Which values are missing in a way that may stand for zero."""
        shared = len(self._first) < len(slots)
        self.values = self._sums(values, blank, counts.times) if shared else values[self._first]
        if discrete:
            self.values = np.floor(self.values + 0.5) if counts.round else self._whole()

    def place(self, time: int) -> str:
        """Return where the first cell of a time is."""
        column, row = divmod(int(self._first[time]), len(self._table))
        return self._table.place(row, self._columns[column])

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

    def _sums(self, values: np.ndarray, blank: np.ndarray, times: Times) -> np.ndarray:
        """Return each time's sum, which is missing if a part is."""
        slots, meaning = self._slots, self.meaning
        labels = self._table.others([*self._columns, times.heading or times.name])
        self._refuse_totals(np.nan_to_num(values), labels)
        sizes, known = np.bincount(slots), np.bincount(slots, ~np.isnan(values))
        sums = np.bincount(slots, np.nan_to_num(values))
        # Where rows are cases or clusters, their number varies, and none can be called absent.
        short = (sizes < sizes.max()) & bool(labels and np.mean(sizes == sizes.max()) > 2 / 3)
        small = not self.writes_zero and np.any(values <= 2)
        doubtful = short | (small & (np.bincount(slots, blank) > 0))
        if meaning is None and doubtful.any():
            time = int(doubtful.argmax())
            raise GapQuestion(
                f"{self.place(time)}: this time has {known[time]:.0f} of the usual {sizes.max()} "
                "counts to add up. Use --gaps zero if the rest are zeros, or --gaps missing to "
                "leave out such times.",
                gaps={self.name: "missing"},
            )
        partial = (known < sizes) | (short & (meaning == "missing"))
        sums[(known == 0) if meaning == "accumulated" else partial] = np.nan
        each = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
        self.notes.append(f"Each value of {self.name} is the sum of {each} rows.")
        return sums

    def _refuse_totals(self, values: np.ndarray, labels: list[str]) -> None:
        """Refuse rows that repeat the others or hold their sum, as their labels or values show."""
        advice = "so --sum would count twice. Choose rows with --where COLUMN=VALUE."
        table, slots, times = self._table, self._slots, len(self._first)
        for column in labels:
            texts = table.written(column)
            if words_of(column) in _VERSIONS and len(set(texts)) > 1:
                raise InputError(
                    f"{table.name}: '{column}' marks versions of the same counts, {advice}"
                )
            totals = {text for text in set(texts) if folded(text) in _TOTALS}
            rows = [row for row, text in enumerate(texts) if text in totals]
            if times / 2 < len(rows) * len(self._columns) and len(rows) < len(texts):
                place = table.place(rows[0], column)
                raise InputError(f"{place}: {quoted(texts[rows[0]])} marks a total, {advice}")
        sums, largest = np.bincount(slots, values), np.zeros(times)
        np.maximum.at(largest, slots, values)
        telling = np.bincount(slots, values > 0) > 2
        halves = np.abs(2 * largest - sums) <= 0.005 * sums
        if telling.sum() >= _FEWEST_TIMES and np.mean(halves[telling]) > 0.9:
            cell = np.flatnonzero((telling & halves)[slots] & (values == largest[slots]))[0]
            place = table.place(cell % len(table))
            raise InputError(
                f"{place}: rows like this are the sum of the others at their time, {advice}"
            )


def _source(counts: Counts, name: str, alone: bool) -> tuple[Table, tuple[str, ...], np.ndarray]:
    """Return the table and columns that hold the cells, and for each cell the place of its time."""
    table, times = counts.table, counts.times
    if not counts.across:
        slots = np.argsort(times.rows) if counts.slots is None else counts.slots
        return table, (_column(counts, name),), slots
    table = rows_for(
        table, counts.across, counts.columns.get(name, name), alone and name not in counts.columns
    )
    if not counts.sum:
        refuse_repeats(table, np.zeros(len(table)), counts.across, True)
    return table, counts.across, np.repeat(np.arange(len(times.labels)), len(table))


def _column(counts: Counts, name: str) -> str:
    table, time = counts.table, counts.times.heading or counts.times.name
    found = table.column(counts.columns[name]) if name in counts.columns else table.find(name)
    if found == time:
        raise InputError(
            f"{table.name}: '{found}' cannot hold both the times and the counts. Put the "
            "times first, or name their column with --time."
        )
    if found is None:
        others = [column for column in table.columns if column != time]
        raise InputError(
            f"{table.name} has no column '{name}', which the model observes. "
            f"{suggest(name, others)} To match them, use --column {name}=COLUMN."
            + table.header_advice
        )
    return found
