"""The times of a table's rows: one column of numbers or dates, or a year beside a week or month."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError
from epinfer.tables import Table
from epinfer.tables.weeks import period_named

_YEAR = re.compile(r"(18|19|20)\d\d")
_DAY_HEADINGS = ("day", "tag", "jour", "dia", "día", "giorno")


class Times(NamedTuple):
    """A table's time column, in order."""

    name: str
    labels: np.ndarray
    """Floats or datetime64."""
    rows: np.ndarray
    """The table's row for each label."""
    whole_days: bool = False
    period: str | None = None
    """'week' or 'month', where each label is the last day of one."""

    @property
    def dated(self) -> bool:
        return self.labels.dtype.kind == "M"


def first_column(table: Table, passing: Iterable[str]) -> str:
    """The first column, passing over those that only say which rows these are."""
    labels = {table.find(name) for name in passing}
    return next((column for column in table.columns if column not in labels), table.columns[0])


def read_times(table: Table, column: str, named: bool = False) -> Times:
    """A column as distinct times in order. `named` says that the user chose it."""
    if not len(table):
        raise InputError(f"{table.name} has no rows.")
    if parts := calendar_parts(table, column):
        return _joined_times(table, *parts)
    if table.holds_dates(column):
        dates = table.dates(column, monthly=True)
        labels, whole_days, period = dates.values, not dates.has_times, dates.period
    else:
        labels, whole_days, period = _numeric_times(table, column, named), False, None
    if (absent := ~np.isfinite(labels)).any():
        raise InputError(f"{table.place(int(absent.argmax()), column)}: this row has no time.")
    if labels.dtype.kind == "f":
        _refuse_calendar_numbers(table, column, labels)
    rows = np.argsort(labels, kind="stable")
    if (same := labels[rows][1:] == labels[rows][:-1]).any():
        first, second = rows[same.argmax() :][:2]
        raise InputError(
            f"{table.place(second, column)}: this repeats the time of {table.place(first)}. "
            "If the table holds several places or groups, choose one with --where COLUMN=VALUE "
            "or fit each with --by COLUMN; if the times are in another column, name it with --time."
        )
    return Times(column, labels[rows], rows, whole_days, period)


def _numeric_times(table: Table, column: str, named: bool) -> np.ndarray:
    try:
        return table.numbers(column)
    except InputError as error:
        advice = "" if named else " Times come first; to use another column, name it with --time."
        raise InputError(f"{error}{advice}") from None


def _refuse_calendar_numbers(table: Table, column: str, times: np.ndarray) -> None:
    """Week or month numbers that pass New Year would be reordered, or spaced wrongly."""
    steps, within = np.diff(times), times % 100
    wraps = (times[1:] == 1) & np.isin(times[:-1], (12, 52, 53)) & (times[:-1] >= times.max() - 1)
    if wraps.any() and np.all(wraps | (steps > 0)) and np.sum(times == 1) == 1:
        row = int(wraps.argmax()) + 1
    elif np.all((times > 190000) & (times < 220000) & (within >= 1) & (within <= 53)):
        row = int(np.argmax(times // 100 != times[0] // 100))
    else:
        return
    if row:
        raise InputError(
            f"{table.place(row, column)}: these look like weeks or months that pass New Year. "
            "Write them as 2020-W52 or 2020-12, or number them straight on; or if a "
            "neighbouring column holds their years, name that with --time."
        )


def calendar_parts(table: Table, column: str) -> tuple[str, ...]:
    """For a column of years that repeat: it, the week or month beside it, and any day."""
    at = table.columns.index(column)
    for step in (1, -1):
        beside = table.columns[at::step][1:3]
        if beside and period_named(beside[0]) and _repeats_years(table.text(column)):
            daily = period_named(beside[0]) == "month" and beside[-1].lower() in _DAY_HEADINGS
            return column, *beside[: 1 + daily]
    return ()


def _repeats_years(texts: list[str | None]) -> bool:
    distinct = {text for text in texts if text}
    return 0 < len(distinct) < len(texts) and all(map(_YEAR.fullmatch, distinct))


def _joined_times(table: Table, year: str, *within: str) -> Times:
    weekly = period_named(within[0]) == "week"
    parts = ([text.removesuffix(".0") for text in table.written(n)] for n in (year, *within))
    joined = table.with_column(within[-1], [*map(_week if weekly else _date, *parts)])
    joined.dates(within[-1], monthly=True)  # Names any cell that is no date.
    times = read_times(joined, within[-1])
    if weekly:
        _refuse_other_weeks(table, times, f"{year} {within[0]}")
    return times


def _week(year: str, week: str) -> str:
    return f"{year}-W{week.lower().removeprefix('week').lstrip('w ')}"


def _date(*parts: str) -> str:
    return "-".join(parts)


def _refuse_other_weeks(table: Table, times: Times, headings: str) -> None:
    """MMWR weeks are numbered like ISO weeks, but other years have 53 of them."""
    before = (times.labels[1:] - np.timedelta64(7, "D")).tolist()
    skipped = np.diff(times.labels) == np.timedelta64(14, "D")
    lacking = [i + 1 for i in np.flatnonzero(skipped) if before[i].isocalendar().week == 53]
    if lacking or "mmwr" in headings.lower():
        raise InputError(
            f"{table.place(times.rows[lacking[0] if lacking else 0], times.name)}: these may be "
            "MMWR weeks, and only ISO weeks can be read by number. Give each week's last day as a "
            "date, or add an empty row for a week 53 that was lost."
        )
