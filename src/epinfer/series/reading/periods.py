"""Times that are numbered weeks or months, of a year or a season, as agencies write them."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError
from epinfer.tables import Dates, Table, read_table
from epinfer.tables.cells import is_missing, quoted, words_of
from epinfer.tables.questions import Question
from epinfer.tables.weeks import NUMBERINGS, WEEK_WORD, Period, numbering_shown, period_named

_YEAR = re.compile(r"((?:18|19|20)\d\d)(?:\.0)?")
_WEEK = re.compile(rf"({WEEK_WORD})?[ _-]?(\d\d?)(?:\.0)?", re.I)
_POINTED = re.compile(r"((?:18|19|20)\d\d)[.,](\d\d?)")
_SEASON = re.compile(r"((?:19|20)\d\d) ?[-/\N{EN DASH}] ?((?:19|20)?\d\d)")
_OPENING_WEEKS = range(27, 41)
"""Agencies start a season anywhere from July to October."""
_SEASON_WORDS = "season|saison|temporada|stagione|winter"
_DATE = r"\b(date|datum|data|fecha|time|t)\b"
_DAY_HEADINGS = ("day", "tag", "jour", "dia", "día", "giorno")
_PERIOD_ADVICE = (
    "Say what they are: --weeks iso, --weeks mmwr, --period month, or --period none for numbers."
)


class TimeColumn(NamedTuple):
    """A column of times, written as `Table.dates` or `Table.numbers` reads them."""

    table: Table
    column: str
    year: str = ""
    """The heading of the column that gave the years."""
    yearless: bool = False
    """Whether the cells were weeks without a year, such as EW01, and are now their numbers."""


def time_column(table: Table, column: str, period: Period | None) -> TimeColumn:
    """Join years to weeks or months, and rewrite 2021.01 and EW01. `period` is the user's word."""
    texts = table.written(column)
    weeks = _week_numbers(texts)
    named = any(week[1] for week in weeks)
    years = (name for name in table.columns if _repeats_years(table, name))
    year = next(years, None) if named or (weeks and period == "week") else None
    if parts := ((year, column) if year else calendar_parts(table, column)):
        return _joined(table, *parts, weekly=bool(year) or period_named(parts[1]) == "week")
    seasonal = len(set(texts)) > 1 or re.search(_SEASON_WORDS, words_of(column))
    if seasonal and period != "month" and are_seasons(table, column):
        raise InputError(
            f"{table.place(0, column)}: {quoted(texts[0])} is a season, and no column numbers its "
            "weeks. Name the column of times with --time."
        )
    if named:
        return TimeColumn(table.with_column(column, [week[2] for week in weeks]), column, "", True)
    if (period or period_named(column)) and (cells := _unpointed(texts)):
        return TimeColumn(table.with_column(column, cells), column)
    return TimeColumn(table, column)


def calendar_parts(table: Table, column: str) -> tuple[str, ...]:
    """Return a column of years that repeat, with that of its weeks or months, and any days."""
    at = table.columns.index(column)
    if not _repeats_years(table, column):
        return ()
    for step in () if are_seasons(table, column) else (1, -1):
        beside = table.columns[at::step][1:3]
        if beside and period_named(beside[0]):
            daily = period_named(beside[0]) == "month" and beside[-1].lower() in _DAY_HEADINGS
            return column, *beside[: 1 + daily]
    weekly = (name for name in table.columns if period_named(name) == "week")
    return next(((column, name) for name in weekly if _week_numbers(table.written(name))), ())


def are_seasons(table: Table, column: str) -> bool:
    """Test whether each cell names two years running, under a heading that names no period."""
    found = map(_SEASON.fullmatch, set(table.written(column)))
    return not period_named(column) and all(m and (int(m[2]) - int(m[1])) % 100 == 1 for m in found)


def numbering_beside(table: Table, source: TimeColumn, period: Period | None) -> str | None:
    """Tell how weeks are numbered, from the years' heading or a column of first or last days."""
    if shown := numbering_shown(source.year):
        return shown
    for days in filter(None, (column_days(table, name) for name in table.columns)):
        fitting = []
        for kind in NUMBERINGS:
            ends = read_table(source.table, weeks=kind).dates(source.column, period=period).values
            leads = np.unique((ends - days.values) / np.timedelta64(1, "D")).tolist()
            fitting += [kind] * (leads in ([0], [6]))
        if len(fitting) == 1:
            return fitting[0]
    return None


def refuse_calendar_numbers(table: Table, column: str, times: np.ndarray, asking: bool) -> None:
    """Refuse numbers that stand for weeks or months, and would be reordered or spaced wrongly.

    Unless `asking`, only those that pass New Year are refused.
    """
    steps = np.diff(times)
    wraps = (times[1:] == 1) & np.isin(times[:-1], (12, 52, 53)) & (times[:-1] >= times.max() - 1)
    if wraps.any() and np.all(wraps | (steps > 0)) and np.sum(times == 1) == 1:
        raise InputError(
            f"{table.place(int(wraps.argmax()) + 1, column)}: these look like weeks or months that "
            "pass New Year. Write them as 2020-W52 or 2020-12, or number them straight on; or if "
            "a neighbouring column holds their years, name that with --time."
        )
    codes = np.round(times if times[0] > 9999 else 100 * times, 6)
    within = codes % 100
    if not np.all((codes > 190000) & (codes < 220000) & np.isin(within, range(1, 54))):
        return
    row = int(np.argmax(codes // 100 != codes[0] // 100))
    in_turn = np.sum(np.diff(np.unique(codes)) == 1) >= max(2, len(np.unique(codes)) / 2)
    if (times[0] > 9999 and (row or asking)) or (asking and in_turn):
        raise Question(
            f"{table.place(row, column)}: these look like years with their weeks or months"
            f"{', which pass New Year' * bool(row)}. {_PERIOD_ADVICE}",
            weeks="iso",
        )


def refuse_doubtful_months(table: Table, column: str, months: np.ndarray) -> None:
    """Refuse cells such as 2021-01 that may as well be weeks: no heading or New Year shows."""
    unsaid = not (period_named(column) or re.search(_DATE, words_of(column)))
    numbered = all(re.fullmatch(r"\d+[-/]\d+", text) for text in table.written(column))
    if unsaid and numbered and len(np.unique(months.astype("datetime64[Y]"))) == 1:
        raise Question(
            f"{table.place(0, column)}: {quoted(table.written(column)[0])} may be a month or a "
            "week. Say which with --period month, --weeks iso or --weeks mmwr.",
            period="month",
        )


def column_days(table: Table, column: str) -> Dates | None:
    """Return a column's dates, if it plainly holds days."""
    try:
        dates = table.dates(column) if table.holds_dates(column) else None
    except InputError:
        return None  # The column is not one that was asked for.
    return dates if dates and not dates.period else None


def _week_numbers(texts: Sequence[str]) -> list[re.Match]:
    """Return each cell's word and number, or nothing unless all are weeks' numbers."""
    found = list(takewhile(bool, map(_WEEK.fullmatch, texts)))
    return [*filter(None, found)] if len(found) == len(texts) else []


def _repeats_years(table: Table, column: str) -> bool:
    distinct = {text for text in table.written(column) if not is_missing(text)}
    years = all(map(_YEAR.fullmatch, distinct)) or are_seasons(table, column)
    return years and 0 < len(distinct) < len(table)


def _joined(table: Table, year: str, *within: str, weekly: bool) -> TimeColumn:
    if table.holds_dates(within[0]):
        return TimeColumn(table, within[0], year)
    cells, years = [], table.written(year)
    if are_seasons(table, year):
        weeks = [int(match[2]) for match in _week_numbers(table.written(*within))]
        years = _season_years(table, year, weeks)
    for parts in zip(years, *map(table.written, within), strict=True):
        texts = [text.removesuffix(".0") for text in parts]
        week = _WEEK.fullmatch(texts[1])
        # A bare W beside a column of years is no sign of ISO weeks, as it is in 2020-W11.
        cells.append(
            f"{texts[0]} week {week[2] if week else texts[1]}" if weekly else "-".join(texts)
        )
    joined = table.with_column(within[-1], cells)
    joined.dates(within[-1], monthly=True)  # Names any cell that is no date.
    return TimeColumn(joined, within[-1], year)


def _season_years(table: Table, column: str, weeks: Sequence[int]) -> list[str]:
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


def _unpointed(texts: Sequence[str]) -> list[str]:
    """Rewrite 2021.01 as 2021-01, or return nothing unless all cells are like that.

    2021.1 is week 10 once a program has taken it for a number, and otherwise week 1.
    """
    found = [match for match in map(_POINTED.fullmatch, texts) if match]
    if len(found) < len(texts):
        return []
    padded = [(int(match[1]), int(match[2].ljust(2, "0"))) for match in found]
    plain = [(int(match[1]), int(match[2])) for match in found]

    def scatter(weeks: list[tuple[int, int]]) -> tuple[int, int]:
        places = {53 * year + number for year, number in weeks}
        return -len(places), max(places) - min(places)

    readings = [padded] if any(match[2][0] == "0" for match in found) else [plain, padded]
    possible = [weeks for weeks in readings if all(1 <= number <= 53 for _, number in weeks)]
    return [f"{year}-{number:02}" for year, number in min(possible, key=scatter, default=[])]
