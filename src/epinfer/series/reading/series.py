"""One observed column's cells, as one value for each time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError, listed, suggest
from epinfer.series.reading.summing import Cells, add_up
from epinfer.series.reading.table import Counts
from epinfer.series.reading.times import refuse_repeats
from epinfer.series.reading.wide import rows_for
from epinfer.tables import Table
from epinfer.tables.cells import BLANKS, NULLS
from epinfer.tables.questions import Question


class ObservedColumn(NamedTuple):
    """A column in time order."""

    heading: str
    values: np.ndarray
    blank: np.ndarray
    """Which values are missing in a way that may stand for zero."""
    writes_zero: bool
    """Whether the column has a zero in any row of its file."""
    place: Callable[[int], str]
    notes: tuple[str, ...]


def read_series(
    counts: Counts, name: str, discrete: bool, alone: bool, skips: bool
) -> ObservedColumn:
    """Read a column, fill in its zeros if gaps are zeros, and add up the rows of each time.

    Args:
        counts: The table and options.
        name: The model's name for the column.
        discrete: Whether it must hold whole numbers.
        alone: Whether the model observes no other.
        skips: Whether some intervals have no row.
    """
    table, columns, slots = _source(counts, name, alone)
    values = np.concatenate([table.numbers(column, counts=discrete) for column in columns])
    nothings = frozenset().union(*map(table.nothings, columns))
    # R and databases write NA or NULL for every empty cell. Beside other gaps, it is "not known".
    words = BLANKS if nothings or skips else BLANKS | NULLS
    texts = (text.lower() for column in columns for text in table.written(column))
    blank = np.array([text in words for text in texts])
    meaning, notes = counts.gap_meaning(name), []
    if meaning == "zero" and blank.any():
        notes.append(f"Empty cells of {name} are taken as zeros: {blank.sum():,}.")
        values, blank = np.where(blank, 0, values), np.zeros_like(blank)
    first = np.unique(slots, return_index=True)[1]

    def place(time: int) -> str:
        column, row = divmod(int(first[time]), len(table))
        return table.place(row, columns[column])

    if len(first) < len(slots):
        cells = Cells(
            table, columns, counts.times.heading or counts.times.name, slots, values, blank
        )
        values, note = add_up(cells, name, meaning, "zero" in nothings, place)
        notes.append(note)
    else:
        values = values[first]
    if discrete:
        values = np.floor(values + 0.5) if counts.round else _whole(values, place)
    heading = name if counts.across else columns[0]
    return ObservedColumn(heading, values, blank[first], "zero" in nothings, place, tuple(notes))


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


def _whole(values: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    if wrong := np.flatnonzero(np.abs(values - np.rint(values)) > 1e-9).tolist():
        others = f" Nor are {listed(values[wrong[1:]].tolist())}." * (len(wrong) > 1)
        raise Question(
            f"{place(wrong[0])}: the model takes a count, but {values[wrong[0]]} is not a whole "
            f"number.{others} Use --round or a continuous distribution; or, if points group "
            "thousands, --decimal comma.",
            round=True,
        )
    return np.rint(values)
