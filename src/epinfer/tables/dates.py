"""A column of dates, read in one order of day and month and one numbering of weeks throughout."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError
from epinfer.tables import slips
from epinfer.tables.cells import Cell, Place, as_text, is_missing, quoted
from epinfer.tables.questions import Question, likewise
from epinfer.tables.spellings import Spelling, spell
from epinfer.tables.weeks import Period, last_day, numbering_shown, period_named

ORDERS = {"dmy": "day first", "mdy": "month first"}
REPAIRS = ("swapped", "as-written")
"""What else `date_order` may say: whether a spreadsheet swapped days and months."""

_EXAMPLES = {"dmy": "13/01/2000", "mdy": "01/13/2000"}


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


def parse_date(text: str | date) -> date:
    """Return the date in an option, which must be written as YYYY-MM-DD."""
    if isinstance(text, date):
        return text.date() if isinstance(text, datetime) else text
    try:
        return datetime.strptime(str(text).strip(), "%Y-%m-%d").date()
    except ValueError:
        raise InputError(f"{quoted(text)} is not a date. Write it as YYYY-MM-DD.") from None


def spellings(
    cells: Iterable[Cell], hint: Period | None = None, from_1904: bool = False
) -> dict[int, Spelling | None]:
    """Return what each cell that is not missing could mean, by row."""
    texts = enumerate(map(as_text, cells))
    return {row: spell(text, hint, from_1904) for row, text in texts if not is_missing(text)}


def order_examples(cells: Sequence[Cell]) -> list[str]:
    """Return a made-up date for each order that a column shows, to stand for it as `others`."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    return [_EXAMPLES[order] for order in set(_votes(spellings(texts).values()))]


def passes_the_twelfth(cells: Sequence[Cell]) -> bool:
    """Test whether a date of certain order is past the 12th, as no swapped one can be."""
    found = (spell(as_text(cell)) for cell in cells)
    return any(s and not s.ordered and s.dmy and s.dmy.day > 12 for s in found)


def read_dates(
    cells: Sequence[Cell],
    heading: str,
    order: str | None,
    others: Sequence[Cell],
    place: Place,
    context: DateContext = DateContext(),  # noqa: B008
) -> Dates:
    """Read a column. `others` are related cells, which may settle an order that it leaves open."""
    found = _all_dates(cells, context.period or period_named(heading), context.from_1904, place)
    period, question = _one_period(found, cells, place), None
    if period == "week":
        moments, question = _week_ends(found, cells, heading, context, place)
    else:
        moments = _moments(found, cells, order if order in ORDERS else None, others, place)
    if period is None:
        moments = _unswapped(moments, found, cells, order, others, context, place)
        if zone := context.timezone:
            moments = {row: slips.in_zone(m, found[row].offset, zone) for row, m in moments.items()}
        else:
            slips.check_not_midnights(found, cells, place)
    values = np.full(len(cells), "NaT", dtype="datetime64[s]")
    values[list(moments)] = list(moments.values())
    has_times = any(moment.time() != time() for moment in moments.values())
    timed = np.zeros(len(cells), dtype=bool)
    timed[list(found)] = [has_times and spelling.timed for spelling in found.values()]
    return Dates(values, has_times, period, timed, question)


def _all_dates(
    cells: Sequence[Cell], hint: Period | None, from_1904: bool, place: Place
) -> dict[int, Spelling]:
    spelt = spellings(cells, hint, from_1904)
    found = {row: s for row, s in spelt.items() if s and (s.dmy or s.mdy)}
    if wrong := [row for row in spelt if row not in found]:
        first = spelt[wrong[0]]
        advice = (
            "Write a month as 2020-03, and an ISO week, which that year must have, as 2020-W13. "
            "--weeks says that cells such as 2020-13 are weeks."
            if first and first.period
            else "Write it as YYYY-MM-DD. If it means that the date is not known, pass it to --na."
        )
        raise Question(
            f"{place(wrong[0])}: {quoted(cells[wrong[0]])} is not a date. {advice}"
            + likewise(wrong, cells, place),
            wrong,
            na=[as_text(cells[row]) for row in wrong],
        )
    return found


def _one_period(
    found: Mapping[int, Spelling], cells: Sequence[Cell], place: Place
) -> Period | None:
    kinds = Counter(spelling.period for spelling in found.values())
    usual = max(kinds, key=kinds.__getitem__, default=None)
    if odd := [row for row, spelling in found.items() if spelling.period != usual]:
        raise Question(
            f"{place(odd[0])}: {quoted(cells[odd[0]])} names a {found[odd[0]].period or 'day'}, "
            f"but other cells in the column name {usual or 'day'}s.",
            odd,
        )
    return usual


def _week_ends(
    found: Mapping[int, Spelling],
    cells: Sequence[Cell],
    heading: str,
    context: DateContext,
    place: Place,
) -> tuple[dict[int, datetime], Question | None]:
    weeks = {row: spelling.week for row, spelling in found.items() if spelling.week}
    iso_form = any(spelling.iso_form for spelling in found.values())
    numbering = context.weeks or numbering_shown(weeks.values(), iso_form, heading, context.title)
    ends = {}
    for row, week in weeks.items():
        if (day := last_day(week, numbering or "iso")) is None:
            raise Question(
                f"{place(row)}: {quoted(cells[row])} is not a date, as {week[0]} has no "
                f"{(numbering or 'iso').upper()} week {week[1]}. Check the cell, and --weeks.",
                [row],
            )
        ends[row] = datetime.combine(day, time())
    if numbering:
        return ends, None
    row = next(row for row, week in weeks.items() if week[1] < 53 or last_day(week, "mmwr"))
    return ends, Question(
        f"{place(row)}: week {weeks[row][1]} of {weeks[row][0]} ends on {ends[row]:%A %d %B} as an "
        f"ISO week, and on {last_day(weeks[row], 'mmwr'):%A %d %B} as an MMWR week, the "
        "epidemiological week of the Americas. Say which with --weeks iso or --weeks mmwr.",
        weeks="iso",
    )


def _moments(
    found: Mapping[int, Spelling],
    cells: Sequence[Cell],
    order: str | None,
    others: Sequence[Cell],
    place: Place,
) -> dict[int, datetime]:
    if order is None:
        order = _choose_order(found, cells, others, place)
        _check_year_is_last(found, order, cells, place)
    moments = {row: getattr(spelling, order) for row, spelling in found.items()}
    if wrong := [row for row, moment in moments.items() if moment is None]:
        raise Question(
            f"{place(wrong[0])}: {quoted(cells[wrong[0]])} is not a date with the {ORDERS[order]}. "
            "A column must keep to one order, which --date-order can name."
            + likewise(wrong, cells, place),
            wrong,
        )
    return moments


def _votes(found: Iterable[Spelling | None]) -> list[str]:
    """Return the order of each date that can be read in only one."""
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
    raise Question(
        f"{place(row)}: {quoted(cells[row])} could be {found[row].dmy:%d %B} or "
        f"{found[row].mdy:%d %B}, and no other date settles it. Use --date-order dmy for day "
        "first, or --date-order mdy for month first.",
        date_order=min(ORDERS, key=lambda order: _span(getattr(s, order) for s in found.values())),
    )


def _span(moments: Iterable[datetime]) -> float:
    ordered = sorted(moments)
    return (ordered[-1] - ordered[0]).total_seconds()


def _check_year_is_last(
    found: Mapping[int, Spelling], order: str, cells: Sequence[Cell], place: Place
) -> None:
    """Refuse dates such as 20-03-15 that lie closer together with the year read first."""
    ordered = {row: spelling for row, spelling in found.items() if spelling.ordered}
    first = [spelling.ymd for spelling in ordered.values() if spelling.ymd]
    last = [getattr(spelling, order) for spelling in ordered.values()]
    if ordered and len(first) == len(last) and all(last) and _span(first) < _span(last):
        row = next(iter(ordered))
        raise Question(
            f"{place(row)}: {quoted(cells[row])} may have its year first. Write years with four "
            f"digits, or confirm that they come last with --date-order {order}.",
            date_order=order,
        )


def _unswapped(
    moments: dict[int, datetime],
    found: Mapping[int, Spelling],
    cells: Sequence[Cell],
    order: str | None,
    others: Sequence[Cell],
    context: DateContext,
    place: Place,
) -> dict[int, datetime]:
    """Swap days and months back if the user asks, and refuse dates that look swapped."""
    fixed = {row: moment for row, moment in moments.items() if not found[row].ordered}
    early = all(moment.day <= 12 for moment in fixed.values())
    if order == "swapped" and early and not context.unswapped:
        return moments | {row: slips.swapped(moment) for row, moment in fixed.items()}
    if order == "as-written":
        return moments
    leftovers = len(fixed) < len(moments) or (early and _votes(spellings(others).values()))
    if leftovers and any(slips.is_converted(cells[row]) for row in found):
        slips.check_partly_converted(moments, cells, place)
    if early and not context.unswapped:
        slips.check_wholly_converted(fixed, place, context.monthly)
    return moments
