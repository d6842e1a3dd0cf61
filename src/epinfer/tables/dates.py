"""A column of dates, read in one order of day and month and one numbering of weeks throughout."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import NamedTuple

import numpy as np

from epinfer.tables import altered_dates
from epinfer.tables.cells import Cell, Place, as_text, folded, is_missing
from epinfer.tables.date_formats import Spelling, spell
from epinfer.tables.numbers import looks_like_number
from epinfer.tables.questions import PlacedCells, Question
from epinfer.tables.weeks import Period, last_day, numbering_shown, period_named

ORDERS = {"dmy": "day first", "mdy": "month first"}
REPAIRS = ("swapped", "as-written")
"""What else `date_order` may say: whether a spreadsheet swapped days and months."""

_SAMPLED_ROWS = 2000
_DAY_ADVICE = "Write it as YYYY-MM-DD. If it means that the date is not known, pass it to --na."
_PERIOD_ADVICE = (
    "Write a month as 2020-03, and an ISO week, which that year must have, as 2020-W13. "
    "--weeks says that cells such as 2020-13 are weeks."
)


class Dates(NamedTuple):
    """A column of dates, by the clock as written unless a time zone was named."""

    values: np.ndarray
    """datetime64[s], with NaT where a cell is missing."""
    has_times: bool
    """Whether any cell has a time of day other than midnight."""
    period: Period | None
    """Set when the cells name whole weeks or months. `values` are then their last days."""
    timed: np.ndarray
    """Which cells give a time of day. None do unless `has_times`."""
    question: Question | None = None
    """What to ask where nothing shows how weeks are numbered. `values` then follow ISO."""


class DateContext(NamedTuple):
    """What the user, the file and the caller say about a column's dates."""

    weeks: str | None = None
    timezone: str | None = None
    title: str = ""
    from_1904: bool = False
    """Whether the workbook counts its day numbers from 1904."""
    period: Period | None = None
    """What 202003 and 2020-03 count, if not what the heading says."""
    monthly: bool = False
    """Whether the first days of months are to be expected."""
    unswapped: bool = False
    """Whether other rows show that no spreadsheet swapped the whole column's days and months."""


def _spellings(
    cells: Iterable[Cell], hint: Period | None = None, from_1904: bool = False
) -> dict[int, Spelling | None]:
    """Return what each cell that is not missing could mean, by row."""
    texts = enumerate(map(as_text, cells))
    return {row: spell(text, hint, from_1904) for row, text in texts if not is_missing(text)}


def are_dates(cells: Sequence[Cell], heading: str, hint: Period | None) -> bool:
    """Test whether a column of times holds dates rather than numbers, by a sample of it."""
    cells = [*cells[: -1 : 1 + len(cells) // _SAMPLED_ROWS], *cells[-1:]]
    found = _spellings(cells, hint)
    dated = {row for row, spelling in found.items() if spelling}
    numeric = {row for row in found if looks_like_number(as_text(cells[row]))}
    if dated - numeric:
        # In a mixture the larger part wins, so that the error names the odd cell out.
        return len(dated) >= len(numeric - dated)
    # 20200301 and a spreadsheet's 43891 are dates, unless the heading says otherwise.
    return bool(dated) and dated == numeric and folded(heading) != "t"


def order_evidence(cells: Sequence[Cell]) -> tuple[set[str], bool]:
    """Return the orders of day and month that a column shows, and whether it is unswapped.

    It is if a date of certain order is past the 12th, as no swapped one can be.
    """
    found = [*filter(None, map(spell, set(map(as_text, cells))))]
    return set(_votes(found)), any(not s.ordered and s.dmy and s.dmy.day > 12 for s in found)


def read_dates(
    cells: Sequence[Cell],
    heading: str,
    order: str | None,
    shown: Collection[str],
    place: Place,
    context: DateContext = DateContext(),  # noqa: B008
) -> Dates:
    """Read a column. `shown` are the orders of related cells, which may settle its own."""
    column, question = _DateColumn(cells, place, heading, shown, context), None
    period, found = column.period(), column.found
    if period == "week":
        moments, question = column.week_ends()
    else:
        moments = column.moments(order if order in ORDERS else column.order())
    if period is None:
        moments = column.unswapped(moments, order)
        if zone := context.timezone:
            moments = {
                r: altered_dates.in_zone(m, found[r].offset, zone) for r, m in moments.items()
            }
        else:
            altered_dates.check_not_midnights(found, column)
    values = np.full(len(cells), "NaT", dtype="datetime64[s]")
    values[list(moments)] = list(moments.values())
    has_times = any(moment.time() != time() for moment in moments.values())
    timed = np.zeros(len(cells), dtype=bool)
    timed[list(found)] = [has_times and spelling.timed for spelling in found.values()]
    return Dates(values, has_times, period, timed, question)


@dataclass
class _DateColumn(PlacedCells):
    """Cells that are all dates or missing. `found` has what each date could mean, by row."""

    heading: str
    shown: Collection[str]
    context: DateContext

    def __post_init__(self) -> None:
        hint = self.context.period or period_named(self.heading)
        spelt = _spellings(self.cells, hint, self.context.from_1904)
        self.found = {row: s for row, s in spelt.items() if s and (s.dmy or s.mdy)}
        if wrong := [row for row in spelt if row not in self.found]:
            advice = _PERIOD_ADVICE if (first := spelt[wrong[0]]) and first.period else _DAY_ADVICE
            raise self.question(wrong, f"is not a date. {advice}", na=True)

    def period(self) -> Period | None:
        """Return the period that all the cells name, or None for days."""
        kinds = Counter(spelling.period for spelling in self.found.values())
        usual = max(kinds, key=kinds.__getitem__, default=None)
        if odd := [row for row, spelling in self.found.items() if spelling.period != usual]:
            raise Question(
                f"{self.at(odd[0])} names a {self.found[odd[0]].period or 'day'}, "
                f"but other cells in the column name {usual or 'day'}s.",
                odd,
            )
        return usual

    def week_ends(self) -> tuple[dict[int, datetime], Question | None]:
        """Return each week's last day, and a question if nothing shows how weeks are numbered."""
        weeks = {row: spelling.week for row, spelling in self.found.items() if spelling.week}
        iso_form = any(spelling.iso_form for spelling in self.found.values())
        shown = numbering_shown(self.heading, self.context.title, weeks.values(), iso_form)
        numbering, ends = self.context.weeks or shown, {}
        for row, week in weeks.items():
            if (day := last_day(week, numbering or "iso")) is None:
                raise Question(
                    f"{self.at(row)} is not a date, as {week[0]} has no "
                    f"{(numbering or 'iso').upper()} week {week[1]}. Check the cell, and --weeks.",
                    [row],
                )
            ends[row] = datetime.combine(day, time())
        if numbering:
            return ends, None
        row, week = next((r, w) for r, w in weeks.items() if w[1] < 53 or last_day(w, "mmwr"))
        return ends, Question(
            f"{self.place(row)}: week {week[1]} of {week[0]} ends on {ends[row]:%A %d %B} as an "
            f"ISO week, and on {last_day(week, 'mmwr'):%A %d %B} as an MMWR week, the "
            "epidemiological week of the Americas. Say which with --weeks iso or --weeks mmwr.",
            weeks="iso",
        )

    def moments(self, order: str) -> dict[int, datetime]:
        """Return each date, read in this order of day and month."""
        moments = {row: getattr(spelling, order) for row, spelling in self.found.items()}
        if wrong := [row for row, moment in moments.items() if moment is None]:
            advice = "A column must keep to one order, which --date-order can name."
            raise self.question(wrong, f"is not a date with the {ORDERS[order]}. {advice}")
        return moments

    def order(self) -> str:
        """Return the order of day and month that this column shows, or else related cells."""
        votes = _votes(self.found.values())
        row = next((row for row, s in self.found.items() if s.dmy != s.mdy), None)
        if not votes and row is not None and len(self.shown) != 1:
            raise Question(
                f"{self.at(row)} could be {self.found[row].dmy:%d %B} or "
                f"{self.found[row].mdy:%d %B}, and no other date settles it. Use --date-order dmy "
                "for day first, or --date-order mdy for month first.",
                date_order=min(ORDERS, key=lambda order: _span(self.moments(order).values())),
            )
        order = "dmy" if row is None else max(ORDERS, key=(votes or [*self.shown]).count)
        self._check_year_is_last(order)
        return order

    def _check_year_is_last(self, order: str) -> None:
        """Refuse dates such as 20-03-15 that lie closer together with the year read first."""
        ordered = {row: spelling for row, spelling in self.found.items() if spelling.ordered}
        first = [spelling.ymd for spelling in ordered.values() if spelling.ymd]
        last = [getattr(spelling, order) for spelling in ordered.values()]
        if ordered and len(first) == len(last) and all(last) and _span(first) < _span(last):
            raise Question(
                f"{self.at(min(ordered))} may have its year first. Write years with four "
                f"digits, or confirm that they come last with --date-order {order}.",
                date_order=order,
            )

    def unswapped(self, moments: dict[int, datetime], order: str | None) -> dict[int, datetime]:
        """Swap days and months back if the user asks, and refuse dates that look swapped."""
        fixed = {row: moment for row, moment in moments.items() if not self.found[row].ordered}
        early = all(moment.day <= 12 for moment in fixed.values())
        if order == "swapped" and early and not self.context.unswapped:
            return moments | {row: altered_dates.swapped(moment) for row, moment in fixed.items()}
        if order == "as-written":
            return moments
        if len(fixed) < len(moments) or (early and self.shown):
            altered_dates.check_partly_converted(moments, self)
        if early and not self.context.unswapped:
            altered_dates.check_wholly_converted(fixed, self.place, self.context.monthly)
        return moments


def _votes(found: Iterable[Spelling]) -> list[str]:
    """Return the order of each date that can be read in only one."""
    return ["dmy" if s.dmy else "mdy" for s in found if bool(s.dmy) != bool(s.mdy)]


def _span(moments: Collection[datetime]) -> timedelta:
    return max(moments) - min(moments)
