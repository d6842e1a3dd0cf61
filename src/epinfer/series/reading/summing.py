"""Adding up the rows of one time, without counting a total twice or passing off part as all."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError
from epinfer.series.time.gaps import GapQuestion
from epinfer.tables import Table
from epinfer.tables.cells import TOTALS, folded, quoted, words_of

_TOTALS = {*TOTALS, "all", "all ages", "overall", "both", "gesamt", "tous", "todos", "00+"}
_VERSIONS = {"release", "released", "release date", "as of", "issue", "version", "vintage"}
_FEWEST_TIMES = 6
"""So many sums that equal one of their rows are no coincidence."""


class Cells(NamedTuple):
    """A series' cells, column after column."""

    table: Table
    columns: tuple[str, ...]
    time_name: str
    slots: np.ndarray
    """The place of each cell's time."""
    values: np.ndarray
    blank: np.ndarray


def add_up(
    cells: Cells, name: str, meaning: str | None, writes_zero: bool, place: Callable[[int], str]
) -> tuple[np.ndarray, str]:
    """Return each time's sum, which is missing if a part is, and a note of what was done."""
    labels = cells.table.others([*cells.columns, cells.time_name])
    _refuse_totals(cells, labels)
    sizes, known = np.bincount(cells.slots), np.bincount(cells.slots, ~np.isnan(cells.values))
    sums = np.bincount(cells.slots, np.nan_to_num(cells.values))
    # Where rows are cases or clusters, their number varies, and none can be called absent.
    short = (sizes < sizes.max()) & bool(labels and np.mean(sizes == sizes.max()) > 2 / 3)
    if meaning is None:
        small = not writes_zero and np.any(cells.values <= 2)
        doubtful = short | (small & (np.bincount(cells.slots, cells.blank) > 0))
        if doubtful.any():
            time = int(doubtful.argmax())
            raise GapQuestion(
                f"{place(time)}: this time has {known[time]:.0f} of the usual {sizes.max()} counts "
                "to add up. Use --gaps zero if the rest are zeros, or --gaps missing to leave out "
                "such times.",
                gaps={name: "missing"},
            )
    partial = (known < sizes) | (short & (meaning == "missing"))
    sums[(known == 0) if meaning == "accumulated" else partial] = np.nan
    each = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
    return sums, f"Each value of {name} is the sum of {each} rows."


def _refuse_totals(cells: Cells, labels: list[str]) -> None:
    """Refuse rows that repeat the others or hold their sum, as their labels or values show."""
    advice = "so --sum would count twice. Choose rows with --where COLUMN=VALUE."
    table, values, times = cells.table, np.nan_to_num(cells.values), cells.slots.max() + 1
    for column in labels:
        texts = table.written(column)
        if words_of(column) in _VERSIONS and len(set(texts)) > 1:
            raise InputError(
                f"{table.name}: '{column}' marks versions of the same counts, {advice}"
            )
        totals = {text for text in set(texts) if folded(text) in _TOTALS}
        rows = [row for row, text in enumerate(texts) if text in totals]
        if times / 2 < len(rows) * len(cells.columns) and len(rows) < len(texts):
            place = table.place(rows[0], column)
            raise InputError(f"{place}: {quoted(texts[rows[0]])} marks a total, {advice}")
    sums, largest = np.bincount(cells.slots, values), np.zeros(times)
    np.maximum.at(largest, cells.slots, values)
    telling = np.bincount(cells.slots, values > 0) > 2
    halves = np.abs(2 * largest - sums) <= 0.005 * sums
    if telling.sum() >= _FEWEST_TIMES and np.mean(halves[telling]) > 0.9:
        cell = np.flatnonzero((telling & halves)[cells.slots] & (values == largest[cells.slots]))[0]
        place = table.place(cell % len(table))
        raise InputError(
            f"{place}: rows like this are the sum of the others at their time, {advice}"
        )
