"""The stretch of time that each cell stands for, from dates or from numbers of days."""

import re
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from epinfer.errors import InputError, listed
from epinfer.linelist.data.bounds import INSTANT
from epinfer.linelist.data.cases import EPOCH, OPEN, Note, day_date, day_number
from epinfer.linelist.model.questions import column_option
from epinfer.linelist.reading.log import ReadingLog, spot
from epinfer.tables import Table
from epinfer.tables.cells import NOT_GIVEN, folded, quoted, words_of
from epinfer.tables.date_formats import SERIALS
from epinfer.tables.days import days, first_days
from epinfer.tables.numbers import looks_like_number
from epinfer.tables.weeks import period_named

ONSETS = ("onset", "onset_lower", "onset_upper")


def holds_times(table: Table, column: str) -> bool:
    """Test whether a column holds dates."""
    return table.with_missing(NOT_GIVEN).holds_dates(column)


def holds_days(table: Table, column: str) -> bool:
    """Test whether most of a column is numbers, all too small for a spreadsheet's dates."""
    texts = [text for text in table.with_missing(NOT_GIVEN).text(column) if text]
    numbers = [text for text in texts if looks_like_number(text)]
    wholes = (re.match(r"\D?(\d*)", text) for text in numbers)
    small = all(float(whole[1] or 0) < SERIALS[0] for whole in wholes if whole)
    return 2 * len(numbers) > len(texts) and small and not holds_times(table, column)


class TimeReader:
    """Reads a list's columns of times, which are all dates or all numbers of days."""

    def __init__(self, table: Table, beside: Sequence[str], day_zero: float | None) -> None:
        self._written, self.table = table, table.with_missing(NOT_GIVEN)
        self.beside, self.day_zero = beside, day_zero

    def holds_times(self, column: str) -> bool:
        return (holds_times if self.day_zero is None else holds_days)(self.table, column)

    def cells(self, column: str, found: ReadingLog) -> np.ndarray:
        """Read the instant, day, week or month that each cell names; NaN where it is missing."""
        if said := sorted({t for t in self._written.text(column) if t and folded(t) in NOT_GIVEN}):
            found.notes.append(
                Note(f"In '{column}', read as missing: {listed(map(quoted, said))}.")
            )
        if self.day_zero is None:
            return self._from_dates(column, found)
        if holds_times(self.table, column):
            raise InputError(
                f"{self.table.name}: '{column}' holds dates, but the onsets are numbers. Give "
                "both in one form, or name other columns with --column ROLE=NAME."
            )
        numbers = found.answering(Table.numbers, self.table, column)
        huge = np.abs(numbers) >= SERIALS[0]
        places = (spot(self.table, row, column) for row in np.flatnonzero(huge).tolist())
        found.fault(self.table, (f"{place}: this is too many days" for place in places))
        starts = np.where(huge, np.nan, numbers) + self.day_zero
        return np.column_stack([starts, starts + (not np.nansum(starts % 1))])

    def windows(
        self, roles: Mapping[str, str], event: str, found: ReadingLog
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's [start, end) for an event, and whether it ends before it starts.

        The bounds are used where they are given, and otherwise the event's date.
        """
        lower, upper, day = (
            self.cells(roles[role], found)
            if role in roles
            else np.full((len(self.table), 2), np.nan)
            for role in (f"{event}_lower", f"{event}_upper", event)
        )
        window = np.column_stack([lower[:, 0], upper[:, 1]])
        window = np.where(np.isnan(window), day, window)
        # A window that ends as it starts is an exact time, unless its end is a whole earlier day.
        instant = window[:, 0] == window[:, 1]
        backwards = (window[:, 1] < window[:, 0]) | (instant & (upper[:, 1] > upper[:, 0]))
        window[instant, 1] += INSTANT
        for side, other in (("lower", "upper"), ("upper", "lower")):
            if f"{event}_{side}" in roles and not roles.keys() & {event, f"{event}_{other}"}:
                text = f"There is a column for {event}_{side} but none for {event}_{other}"
                found.notes.append(Note(f"{text}, so that bound is open."))
        return np.where(np.isnan(window), OPEN, window), backwards

    def _from_dates(self, column: str, found: ReadingLog) -> np.ndarray:
        dates = found.answering(lambda t, c: t.dates(c, beside=self.beside), self.table, column)
        if dates.question:
            found.problems.append(dates.question.text)
        ends = days(dates.values) + ~dates.timed
        return np.column_stack([first_days(dates.values, dates.period), ends])


def day_zero_of(
    table: Table, roles: Mapping[str, str], given: str | date | None, found: ReadingLog
) -> float | None:
    """Return the time of day 0, if the onsets are numbers of days."""
    columns = [roles[role] for role in ONSETS if role in roles]
    if (column := next((c for c in columns if holds_days(table, c)), None)) is None:
        if given is not None:
            raise InputError(f"--day-zero is for numbered days, but {table.name} has dates.")
        return None
    if period_named(column) or re.search(r"\b(year|hour)", words_of(column)):
        raise InputError(
            f"{table.name}: by its heading, '{column}' holds neither dates nor numbers of days. "
            "Name a column that does, with --column onset=NAME."
        )
    if given is None and (other := _other_meaning(table, column)):
        found.problems.append(
            f"{table.name}: the numbers in '{column}' could be {other}. If they count days, give "
            "the date of day 0 with --day-zero DATE. If not, name a column of dates with "
            "--column onset=NAME."
        )
    zero = day_number(EPOCH if given is None else given)
    advice = " --day-zero DATE sets another." * (given is None)
    text = f"Times are numbers of days. Results show day 0 as {day_date(zero)}.{advice}"
    found.notes.append(Note(text))
    return zero


def doubt_codes(table: Table, role: str, column: str, found: ReadingLog) -> None:
    """Ask about a column of day numbers that has so few values that they may be codes."""
    texts = [text for text in table.text(column) if text]
    if len(set(texts)) <= 3 and len(texts) > 2 * len(set(texts)):
        found.problems.append(
            f"{table.name}: the numbers in '{column}' could be days or codes. Use "
            f"{column_option(role, column)} if they are days, and --column {role}=none if not."
        )


def _other_meaning(table: Table, column: str) -> str | None:
    """Return what else all of a column's numbers could be."""
    texts = [text for text in table.text(column) if text and looks_like_number(text)]
    month, day = r"(0?[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
    forms = {
        "codes for no and yes": "[01]",
        "years": r"(19|20)\d\d",
        "months and days": rf"{month}{day}|{month}[.,]({day}|[1-9])",
        "days and months": r"(0?[1-9]|[12]\d|3[01])[.,](0[1-9]|1[0-2]?)",
    }
    return next((k for k, form in forms.items() if all(re.fullmatch(form, t) for t in texts)), None)
