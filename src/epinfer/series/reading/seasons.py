"""Weeks that are numbered within a season, such as 2010/11."""

import re
from collections.abc import Sequence

from epinfer.errors import InputError
from epinfer.tables import Table
from epinfer.tables.weeks import period_named

_SEASON = re.compile(r"((?:19|20)\d\d) ?[-/\N{EN DASH}] ?((?:19|20)?\d\d)")
_OPENING_WEEKS = range(27, 41)
"""Agencies start a season anywhere from July to October."""


def are_seasons(table: Table, column: str) -> bool:
    """Test whether each cell names two years running, under a heading that names no period."""
    found = map(_SEASON.fullmatch, set(table.written(column)))
    return not period_named(column) and all(m and (int(m[2]) - int(m[1])) % 100 == 1 for m in found)


def season_years(table: Table, column: str, weeks: Sequence[int]) -> list[str]:
    """Return the year of each row's week. The rows' order shows where a summer week belongs."""
    rows = [(int(text[:4]), week) for text, week in zip(table.written(column), weeks, strict=True)]
    spans = {}
    for opening in _OPENING_WEEKS:
        times = [53 * (year + (week < opening)) + week for year, week in dict.fromkeys(rows)]
        if sorted(times) in (times, times[::-1]) or not set(weeks) & set(_OPENING_WEEKS[:-1]):
            spans[tuple(year + (week < opening) for year, week in rows)] = max(times) - min(times)
    closest = [years for years, span in spans.items() if span == min(spans.values())]
    if len(closest) != 1:
        raise InputError(
            f"{table.name}: nothing shows in which year of a season in '{column}' its summer weeks "
            "fall. Put the rows in order of time, or add a column of years and name it with --time."
        )
    return [*map(str, closest[0])]
