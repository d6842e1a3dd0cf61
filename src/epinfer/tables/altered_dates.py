"""Dates that a program changed on their way here: day and month swapped, or moved to UTC."""

from collections.abc import Mapping
from datetime import datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

from epinfer.tables.cells import Cell, Place, as_text
from epinfer.tables.date_formats import Spelling
from epinfer.tables.questions import PlacedCells, Question

Moments = Mapping[int, datetime]

FEWEST_SUSPECT_DATES = 4
_SWAP_ADVICE = (
    "Check them against the source. Use --date-order swapped to swap them back, or "
    "--date-order as-written if they are right."
)


def _is_converted(cell: Cell) -> bool:
    """Test whether a spreadsheet took a cell for a date."""
    return not isinstance(cell, str) or (len(text := as_text(cell)) == 5 and text.isdecimal())


def swapped(moment: datetime) -> datetime:
    """Exchange a moment's day and month."""
    return moment.replace(month=moment.day, day=moment.month)


def check_partly_converted(moments: Moments, column: PlacedCells) -> None:
    """Refuse real dates among text ones when a spreadsheet may have converted them wrongly.

    Given the wrong order, it leaves 13/02/2020 as text and makes 01/02/2020 the 2nd of January.
    """
    converted = {row: m for row, m in moments.items() if _is_converted(column.cells[row])}
    suspects = {row: m for row, m in converted.items() if m.day <= 12 and m.day != m.month}
    advice = _SWAP_ADVICE
    if any(moment.day > 12 for moment in converted.values()):
        # Some dates went in properly, so blame only those that would fit better swapped.
        sure = [moment for row, moment in moments.items() if row not in suspects]
        first, last = min(sure), max(sure)

        def outside(moment: datetime) -> timedelta:
            return max(first - moment, moment - last, timedelta())

        suspects = {row: m for row, m in suspects.items() if outside(swapped(m)) < outside(m)}
        advice = "Correct them, or use --date-order as-written if they are right."
    if suspects:
        shown = "; ".join(f"{column.place(r)} ({m:%d %B %Y})" for r, m in [*suspects.items()][:5])
        more = f"; and {len(suspects) - 5} more" if len(suspects) > 5 else ""
        raise Question(
            f"{shown}{more}: a spreadsheet converted these dates but left others as "
            f"text, so it may have swapped their days and months. {advice}",
            date_order="as-written",
        )


def check_wholly_converted(moments: Moments, place: Place, monthly: bool) -> None:
    """Refuse dates, none past the 12th, that would lie far closer together if swapped.

    `monthly` says that the first days of months are to be expected.
    """
    days = {datetime.combine(moment, time()) for moment in moments.values()}
    if len(days) < FEWEST_SUSPECT_DATES or (monthly and all(day.day == 1 for day in days)):
        return
    others = [*map(swapped, days)]
    if 3 * (max(others) - min(others)) < max(days) - min(days):
        raise Question(
            f"{place(next(iter(moments)))}: these dates run from {min(days):%d %B %Y} to "
            f"{max(days):%d %B %Y}, and none is past the 12th. A spreadsheet may have swapped the "
            f"day and month of dates from {min(others):%d %B %Y} to {max(others):%d %B %Y}. "
            + _SWAP_ADVICE,
            date_order="as-written",
        )


def check_not_midnights(found: Mapping[int, Spelling], column: PlacedCells) -> None:
    """Refuse UTC times that keep to one hour of the day, give or take summer time."""
    moments = {row: spelling.dmy or spelling.mdy for row, spelling in found.items()}
    clock = {row: 3600 * m.hour + 60 * m.minute + m.second for row, m in moments.items() if m}
    row = next((row for row in clock if clock[row] and found[row].offset == 0), None)
    if row is None or clock[row] % 900 or len({m.date() for m in moments.values() if m}) < 2:
        return
    seen = set(clock.values())
    if len(seen) <= 2 and all((other - clock[row]) % 86_400 in (0, 3600, 82_800) for other in seen):
        raise Question(
            f"{column.at(row)} and the other times look like local midnights "
            "written in UTC, which can put them on the wrong day. Name the local time zone, as in "
            "--timezone Europe/Berlin, or keep them as written with --timezone UTC.",
            timezone="UTC",
        )


def in_zone(moment: datetime, offset: int | None, zone: str) -> datetime:
    """Convert a moment to a zone's clock, if it has an `offset` from UTC, in minutes."""
    if offset is None or not datetime.min.year < moment.year < datetime.max.year:
        return moment
    stamped = moment.replace(tzinfo=timezone(timedelta(minutes=offset)))
    return stamped.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
