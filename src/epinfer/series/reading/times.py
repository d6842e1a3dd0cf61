"""The times of a table's rows: one column of numbers or dates, or a year beside a week or month."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from epinfer.errors import InputError, listed
from epinfer.series.reading import periods
from epinfer.tables import Table, parse_date, read_table
from epinfer.tables.cells import folded, quoted, words_of
from epinfer.tables.date_formats import is_value, spell
from epinfer.tables.numbers import looks_like_number
from epinfer.tables.questions import Question
from epinfer.tables.weeks import Period, last_day

_TIME = re.compile(r"\b(t|time|date|day|week|wk|month|year)s?\b")


class Times(NamedTuple):
    """A table's time column: row by row, or once `in_order`, each time once."""

    name: str
    labels: np.ndarray
    """Floats or datetime64."""
    rows: np.ndarray
    """The table's row for each label; the first, where several have that time."""
    whole_days: bool = False
    period: str | None = None
    """'week' or 'month', where each label is the last day of one."""
    yearless: bool = False
    """Whether the numbers were written as weeks, such as EW01."""
    heading: str = ""
    """The table's name for the column, where `name` is no longer that."""

    @property
    def dated(self) -> bool:
        return self.labels.dtype.kind == "M"

    @property
    def numbering(self) -> str | None:
        """How the weeks are numbered, if the labels end numbered weeks."""
        if self.period != "week":
            return None
        return "iso" if pd.Timestamp(self.labels[0]).day_name() == "Sunday" else "mmwr"

    def take(self, which: Any) -> "Times":
        """Return some of the times, by position or mask."""
        return self._replace(labels=self.labels[which], rows=self.rows[which])

    def in_order(self) -> "Times":
        """Return each time once, earliest first."""
        return self.take(np.unique(self.labels, return_index=True)[1])


def first_column(table: Table, passing: Iterable[str]) -> str:
    """Return the first column, passing over those that only say which rows these are.

    A first column that cannot hold times, such as a place's name, gives way to one of dates.
    """
    labels = {table.find(name) for name in passing}
    columns = [column for column in table.columns if column not in labels] or table.columns
    valued = (
        name
        for name in columns
        if any(map(is_value, set(table.written(name)))) or periods.are_seasons(table, name)
    )
    found = next(valued, columns[0])
    if holds_text_dates(table, found) or periods.calendar_parts(table, found):
        return found
    timely = _distinct(table, found) or _TIME.search(words_of(found))
    signs = found == columns[0], bool(timely), table.holds_dates(found)
    if sum(signs) > 1:
        return found
    dated = [name for name in table.others() if holds_text_dates(table, name)]
    sure = len(dated) == 1 and (found != columns[0] or _distinct(table, dated[0]))
    return dated[0] if sure else columns[0]


def _distinct(table: Table, column: str) -> bool:
    return len(set(table.written(column))) == len(table)


def holds_text_dates(table: Table, column: str) -> bool:
    """Test for dates that are not numbers, as a population may pass for a spreadsheet's day."""
    return table.holds_dates(column) and not all(map(looks_like_number, table.written(column)))


def row_times(
    table: Table,
    column: str,
    named: bool = False,
    period: str | None = None,
    weeks: str | None = None,
) -> Times:
    """Return each row's time.

    Args:
        table: The rows.
        column: Where their times are.
        named: Whether the user chose that column.
        period: The user's word for what the times number: "week", "month" or "none".
        weeks: The numbering to take for weeks whose table shows none.
    """
    if not len(table):
        raise InputError(f"{table.name} has no rows.")
    rows, hint = np.arange(len(table)), cast(Period | None, None if period == "none" else period)
    if period == "none" and all(map(looks_like_number, table.written(column))):
        return Times(column, table.numbers(column), rows)
    source = periods.time_column(table, column, hint)
    if source.table.holds_dates(source.column, hint):
        dates = source.table.dates(source.column, period=hint, monthly=True)
        if dates.question:
            if not (weeks := periods.numbering_beside(table, source, hint) or weeks):
                raise dates.question
            dates = read_table(source.table, weeks=weeks).dates(source.column, period=hint)
        times = Times(source.column, dates.values, rows, not dates.has_times, dates.period)
    else:
        times = Times(column, _numeric_times(source.table, column, named), rows)
    if absent := np.flatnonzero(~np.isfinite(times.labels)).tolist():
        others = f" Nor have {len(absent) - 1:,} more." * (len(absent) > 1)
        place = table.place(absent[0], times.name)
        raise Question(f"{place}: this row has no time.{others}{table.header_advice}", absent)
    if not times.dated:
        periods.refuse_calendar_numbers(table, column, times.labels, asking=folded(column) != "t")
    return times._replace(yearless=source.yearless)


def refuse_repeats(
    table: Table, labels: np.ndarray, passing: Sequence[str], summable: bool
) -> None:
    """Refuse rows that share a time, and name the columns, but those `passing`, that part them."""
    order = np.argsort(labels, kind="stable")
    if not (same := labels[order][1:] == labels[order][:-1]).any():
        return
    first, second = order[same.argmax() :][:2].tolist()
    pair = table.take([first, second])
    cells = {n: pair.written(n) for n in table.others(passing)}
    apart = [f"{n} ({quoted(a)} and {quoted(b)})" for n, (a, b) in cells.items() if a != b]
    raise Question(
        f"{table.place(second)}: this repeats the time of {table.place(first)}"
        + f", and {same.sum() - 1:,} more rows repeat one" * bool(same.sum() > 1)
        + (f". They differ in {listed(apart[:3])}" if apart else "")
        + ". If the table holds several places or groups, choose one with --where COLUMN=VALUE"
        + ", fit each with --by COLUMN, or add them up with --sum" * summable
        + ("; if the times are in another column, name it with --time." if summable else "."),
        sum=summable or None,
    )


def bounds(times: Times, first: Any, last: Any) -> tuple[Any, Any]:
    """Return `first` and `last` as labels. A last date includes its whole day."""
    low, high = _bound(times, "--first", first), _bound(times, "--last", last)
    if times.dated and high is not None:
        high += np.timedelta64(86_399, "s")
    if low is not None and high is not None and low > high:
        raise InputError(f"--first, {first}, is after --last, {last}.")
    return low, high


def _bound(times: Times, option: str, given: str | date | float | None) -> Any:
    if given is None:
        return None
    try:
        bound = np.datetime64(_day(times, given), "s") if times.dated else float(cast(Any, given))
    except (TypeError, ValueError):
        bound = np.nan
    if not np.isfinite(bound):
        form = "a date, written YYYY-MM-DD" if times.dated else "a number"
        form += f", or a {times.period}" if times.period else ""
        raise InputError(
            f"{option} must be {form}, like the times in '{times.name}', not {quoted(given)}."
        )
    return bound


def _day(times: Times, given: Any) -> date | None:
    """Return a date, or the last day of a week or month that is written as the table's are."""
    spelt = spell(str(given), cast(Period | None, times.period))
    if not (spelt and times.period and spelt.period == times.period):
        return parse_date(given)
    return last_day(spelt.week, str(times.numbering)) if spelt.week else spelt.dmy


def _numeric_times(table: Table, column: str, named: bool) -> np.ndarray:
    try:
        return table.numbers(column)
    except Question as error:
        advice = "" if named else " Times come first; to use another column, name it with --time."
        error.args = (f"{error.text}{advice}",)
        raise
