"""Tables that have their dates across the top, and a row for each place or measure."""

import re
from collections.abc import Sequence

import numpy as np

from epinfer.series.reading.times import Times, row_times
from epinfer.tables import Table
from epinfer.tables.cells import group_key, is_missing
from epinfer.tables.date_formats import spell
from epinfer.tables.numbers import looks_like_number
from epinfer.tables.questions import Question
from epinfer.tables.weeks import period_named

_R_PREFIX = re.compile(r"^X(?=\d)")


def dated_columns(table: Table) -> tuple[str, ...]:
    """List the columns headed by dates, if they are most of the table and hold numbers."""
    found = tuple(name for name in table.columns if spell(_R_PREFIX.sub("", name)))
    if len(found) < 2:
        return ()
    cells = [text for text in table.written(found[0]) if not is_missing(text)]
    if 2 * sum(map(looks_like_number, cells)) < len(cells):
        return ()
    others = table.others(found)[:1]
    if others and (table.holds_dates(others[0]) or period_named(others[0])):
        return ()  # Times run down the table too, as in a triangle of reports.
    if all(map(looks_like_number, found)):
        # Five digits may be a spreadsheet's day number, but more often they are a place's code.
        even = len(found) > 2 and len(set(np.diff(heading_times(table, found).labels))) == 1
        return found if even else ()
    return found


def heading_times(table: Table, columns: tuple[str, ...]) -> Times:
    """Return the time of each of these columns."""
    headings = table.headings_table("date", {name: _R_PREFIX.sub("", name) for name in columns})
    try:
        return row_times(headings, "date", named=True)
    except Question as error:
        error.rows = ()  # They are not the table's own rows.
        raise


def rows_labelled(table: Table, columns: Sequence[str], name: str) -> list[int]:
    """Return the rows that are labelled `name` in some column other than these."""
    for label in table.others(columns):
        if group_key(name) in map(group_key, set(table.written(label))):
            return table.group_rows(label)[group_key(name)]
    return []
