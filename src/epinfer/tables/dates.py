"""A column of dates, read in one order of day and month throughout."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError
from epinfer.tables.cells import Cell, Place, as_text, is_missing, quoted
from epinfer.tables.spellings import Period, Spelling, spell

ORDERS = {"dmy": "day first", "mdy": "month first"}
_HEADINGS: dict[Period, str] = {
    "week": "week|wk|woche|semaine|semana|settimana",
    "month": "month|monat|mois",
}


class Dates(NamedTuple):
    """A column of dates, by the clock as written: time zones are not converted."""

    values: np.ndarray
    """datetime64[s], with NaT where a cell is missing."""
    has_times: bool
    """Whether any cell has a time of day other than midnight."""
    period: Period | None
    """Set when the cells name whole weeks or months. `values` are then their last days."""
    timed: np.ndarray
    """Which cells give a time of day. None do unless `has_times`."""


def parse_date(text: str | date) -> date:
    """The date in an option, which must be written as YYYY-MM-DD."""
    if isinstance(text, date):
        return text.date() if isinstance(text, datetime) else text
    try:
        return datetime.strptime(str(text).strip(), "%Y-%m-%d").date()
    except ValueError:
        raise InputError(f"{quoted(text)} is not a date. Write it as YYYY-MM-DD.") from None


def period_named(heading: str) -> Period | None:
    """Whether a heading speaks of weeks or months."""
    found = (kind for kind, words in _HEADINGS.items() if re.search(words, heading.lower()))
    return next(found, None)


def spellings(cells: Iterable[Cell], heading: str = "") -> dict[int, Spelling | None]:
    """What each cell that is not missing could mean, by row."""
    hint, texts = period_named(heading), enumerate(map(as_text, cells))
    return {row: spell(text, hint) for row, text in texts if not is_missing(text)}


def read_dates(
    cells: Sequence[Cell], heading: str, order: str | None, others: Sequence[Cell], place: Place
) -> Dates:
    """Read a column. `others` are related cells, which may settle an order that it leaves open."""
    found = _all_dates(cells, heading, place)
    period = _one_period(found, cells, place)
    if order is None:
        order = _choose_order(found, cells, others, place)
        _check_year_is_last(found, order, cells, place)
    moments = {row: getattr(spelling, order) for row, spelling in found.items()}
    for row, moment in moments.items():
        if moment is None:
            raise InputError(
                f"{place(row)}: {quoted(cells[row])} is not a date with the {ORDERS[order]}. "
                "A column must keep to one order, which --date-order can name."
            )
    if any(map(_is_converted, (cells[row] for row in found))) and _has_leftovers(found, others):
        _check_not_swapped(moments, cells, place)
    values = np.full(len(cells), "NaT", dtype="datetime64[s]")
    values[list(moments)] = list(moments.values())
    has_times = any(moment.time() != time() for moment in moments.values())
    timed = np.zeros(len(cells), dtype=bool)
    timed[list(found)] = [has_times and spelling.timed for spelling in found.values()]
    return Dates(values, has_times, period, timed)


def _all_dates(cells: Sequence[Cell], heading: str, place: Place) -> dict[int, Spelling]:
    found = {}
    for row, spelling in spellings(cells, heading).items():
        if spelling is None or not (spelling.dmy or spelling.mdy):
            advice = (
                "Write a month as 2020-03, and an ISO week, which that year must have, as 2020-W13."
                if spelling and spelling.period
                else "Write it as YYYY-MM-DD, or leave the cell empty if it is not known."
            )
            raise InputError(f"{place(row)}: {quoted(cells[row])} is not a date. {advice}")
        found[row] = spelling
    return found


def _one_period(
    found: Mapping[int, Spelling], cells: Sequence[Cell], place: Place
) -> Period | None:
    kinds = [spelling.period for spelling in found.values()]
    usual = max(dict.fromkeys(kinds), key=kinds.count, default=None)
    for row, spelling in found.items():
        if spelling.period != usual:
            raise InputError(
                f"{place(row)}: {quoted(cells[row])} names a {spelling.period or 'day'}, but other "
                f"cells in the column name {usual or 'day'}s."
            )
    return usual


def _votes(found: Iterable[Spelling | None]) -> list[str]:
    """The order of each date that can be read in only one."""
    return ["dmy" if s.dmy else "mdy" for s in found if s and bool(s.dmy) != bool(s.mdy)]


def _choose_order(
    found: Mapping[int, Spelling], cells: Sequence[Cell], others: Iterable[Cell], place: Place
) -> str:
    if votes := _votes(found.values()):
        return max(ORDERS, key=votes.count)
    row = next((row for row, spelling in found.items() if spelling.dmy != spelling.mdy), None)
    if row is None:
        return "dmy"
    if len(agreed := set(_votes(spellings(others).values()))) == 1:
        return agreed.pop()
    raise InputError(
        f"{place(row)}: {quoted(cells[row])} could be {found[row].dmy:%d %B} or "
        f"{found[row].mdy:%d %B}, and no other date settles it. Use --date-order dmy for day "
        "first, or --date-order mdy for month first."
    )


def _check_year_is_last(
    found: Mapping[int, Spelling], order: str, cells: Sequence[Cell], place: Place
) -> None:
    """Refuse dates such as 20-03-15 that lie closer together with the year read first."""
    ordered = {row: spelling for row, spelling in found.items() if spelling.ordered}
    first = [spelling.ymd for spelling in ordered.values() if spelling.ymd]
    last = [getattr(spelling, order) for spelling in ordered.values()]
    complete = ordered and len(first) == len(last) and all(last)
    if complete and max(first) - min(first) < max(last) - min(last):
        row = next(iter(ordered))
        raise InputError(
            f"{place(row)}: {quoted(cells[row])} may have its year first. Write years with four "
            f"digits, or confirm that they come last with --date-order {order}."
        )


def _has_leftovers(found: Mapping[int, Spelling], others: Sequence[Cell]) -> bool:
    """Whether there are text dates that a spreadsheet might have been unable to convert."""
    if any(spelling.ordered for spelling in found.values()):
        return True
    early = all(spelling.dmy and spelling.dmy.day <= 12 for spelling in found.values())
    return early and bool(_votes(spellings(c for c in others if isinstance(c, str)).values()))


def _check_not_swapped(
    moments: Mapping[int, datetime], cells: Sequence[Cell], place: Place
) -> None:
    """Refuse real dates among text ones when a spreadsheet may have converted them wrongly.

    Given the wrong order, it leaves 13/02/2020 as text and makes 01/02/2020 the 2nd of January.
    """
    converted = {row: m for row, m in moments.items() if _is_converted(cells[row])}
    suspects = {row: m for row, m in converted.items() if m.day <= 12 and m.day != m.month}
    if any(moment.day > 12 for moment in converted.values()):
        # Some dates went in properly, so blame only those that would fit better swapped.
        sure = [moment for row, moment in moments.items() if row not in suspects]
        first, last = min(sure), max(sure)

        def outside(moment: datetime) -> timedelta:
            return max(first - moment, moment - last, timedelta())

        suspects = {
            row: m
            for row, m in suspects.items()
            if outside(m.replace(month=m.day, day=m.month)) < outside(m)
        }
    if suspects:
        shown = "; ".join(f"{place(row)} ({m:%d %B %Y})" for row, m in list(suspects.items())[:5])
        more = f"; and {len(suspects) - 5} more" if len(suspects) > 5 else ""
        raise InputError(
            f"{shown}{more}: a spreadsheet converted these dates but left others as "
            "text, so it may have swapped their days and months. Check them against the source, "
            "and write the whole column as YYYY-MM-DD."
        )


def _is_converted(cell: Cell) -> bool:
    return not isinstance(cell, str) or (len(text := as_text(cell)) == 5 and text.isdecimal())
