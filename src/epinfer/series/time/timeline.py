"""Where a table's rows fall in a model's time.

Positions are on the table's own axis: its numbers, or for dates, days since 1970. They become
the model's t only at the end, so that whole days stay exact in any time unit.
"""

import datetime
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.model.parse.settings import DAYS_IN
from epinfer.model.parse.structure import Structure
from epinfer.series.reading.table import Counts
from epinfer.series.reading.times import Times
from epinfer.tables.days import days, moment_text, moments

TOLERANCE = 1e-6
SLACK = 0.15
"""Rows this much of an interval further apart still follow each other: times get rounded."""

_LAST_DAY = 2_932_896  # The end of the year 9999.


def commonest(values: np.ndarray) -> float:
    """Return the most frequent value, allowing for rounding error; the least, if several tie."""
    ordered = np.sort(values)
    groups = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1e-5 * ordered[1:]) + 1)
    return float(np.median(max(groups, key=len)))


class Timeline:
    """The start of the model, the end of each row, and the reporting interval."""

    def __init__(
        self,
        structure: Structure,
        counts: Counts,
        usual: Callable[[np.ndarray], float] = commonest,
        from_t0: bool = True,
    ) -> None:
        """Place the rows. `usual` picks the interval from their spacings; `from_t0` heeds t0."""
        times, t0 = counts.times, structure.t0
        self.dated = times.dated
        self.source, self._unit = counts.table.name, structure.time_unit
        self._t0_date = t0 if isinstance(t0, datetime.datetime) else None
        self._scale = self._days_in_unit() if self.dated else 1.0
        self.labels = self.positions(times.labels)
        self._months, self._month_ends = _calendar_months(times, counts.interval, usual)
        self.interval = self._interval(counts, times, usual)
        self.ends = self._ends(times, counts.dates)
        self.start = self._start(t0 if from_t0 or np.isnan(self.interval) else None)
        self._origin = self.start if self.dated else 0.0

    def positions(self, labels: np.ndarray) -> np.ndarray:
        """Return the positions of times as a table has them."""
        return days(labels) if self.dated else labels

    def t(self, position: Any) -> Any:
        """Return the model's time at a position."""
        return (position - self._origin) / self._scale

    def span(self, length: Any) -> Any:
        """Return a distance between positions, in the model's unit."""
        return length / self._scale

    def position_of_day(self, day: Any) -> Any:
        """Return the position of a date, given as days since 1970."""
        return day if self.dated else (day - self._first_day()) / self._days_in_unit()

    def day_at(self, position: Any) -> Any:
        """Return the inverse of `position_of_day`."""
        return position if self.dated else self._first_day() + position * self._days_in_unit()

    def position_of_t(self, t: Any) -> Any:
        """Return the inverse of `t`."""
        return t * self._scale + self._origin

    def time_of(self, date: datetime.datetime) -> float:
        """Return the model's time on a date."""
        return float(self.t(self.position_of_day(days(date))))

    def shifted(self, position: float, intervals: int) -> float:
        """Return the position so many reporting intervals later."""
        if not self._months:
            return position + intervals * self.interval
        # Moving the last day of a month would not give the last day of another.
        closing = self._month_ends and pd.Timestamp(moments(position)).is_month_end
        lead = 1 - position % 1 if closing else 0
        offset = pd.DateOffset(months=intervals * self._months)
        return float(days(pd.Timestamp(moments(position + lead)) + offset)) - lead

    def earlier_end(self, end: float, intervals: int) -> float:
        """Return the end of the interval that is so many before the one ending at `end`."""
        past_label = self._past_label if self._months else 0
        return self.shifted(end - past_label, -intervals) + past_label

    def extended(self, intervals: int) -> "Timeline":
        """Return a copy with more rows after the last."""
        longer, later = copy(self), range(1, intervals + 1)
        longer.labels = np.append(self.labels, [self.shifted(self.labels[-1], k) for k in later])
        longer.ends = np.append(self.ends, [self.earlier_end(self.ends[-1], -k) for k in later])
        return longer

    @property
    def has_calendar(self) -> bool:
        return self.dated or self._t0_date is not None

    @property
    def times(self) -> np.ndarray:
        """The rows' times as a table shows them."""
        return moments(self.labels) if self.dated else self.labels

    def describe(self, position: float) -> str:
        """Return a position in words."""
        if not self.dated or abs(position) > _LAST_DAY:
            return f"t = {self.t(position):.10g}"
        return f"t = {self.t(position):.10g} ({moment_text(moments(position))})"

    def _interval(self, counts: Counts, times: Times, usual: Callable) -> float:
        spacings = np.diff(self.labels)
        if counts.interval is not None:
            interval = counts.interval * self._scale
            if len(spacings) and commonest(spacings) < interval / (1 + SLACK):
                raise InputError(
                    f"The rows of {self.source} are {self.span(commonest(spacings)):g} apart in "
                    f"the model's time, so they cannot each cover {counts.interval:g}."
                )
            return interval
        if self._months:
            return self._months * 365.25 / 12
        if times.period == "week":
            return 7.0
        return usual(spacings) if len(spacings) else np.nan

    def _ends(self, times: Times, dates: str | None) -> np.ndarray:
        opens = dates == "start" and times.period is None
        self._past_label = 1.0 if times.whole_days and not opens else 0.0
        if not opens:
            return self.labels + self._past_label
        self._need_interval()
        ends = np.array([self.shifted(label, 1) for label in self.labels])
        following = np.append(self.labels[1:], np.inf)
        return np.where(following - ends < SLACK * self.interval, following, ends)

    def _start(self, t0: float | datetime.datetime | None) -> float:
        if t0 is None:
            self._need_interval()
            return self.earlier_end(self.ends[0], 1)
        if isinstance(t0, datetime.datetime):
            start = float(days(t0)) if self.dated else 0.0
        elif self.dated:
            raise InputError(
                f"{self.source} has dates, so the model's t0 must be a date too, not {t0:g}. "
                "Without t0, the model starts one interval before the first row."
            )
        else:
            start = t0
        if start > self.ends[0]:
            raise InputError(
                f"The model's t0, {t0}, is after the first row of {self.source}. "
                "Move t0 earlier, or leave out the rows before it with --first."
            )
        if np.isnan(self.interval):
            self.interval = self.ends[0] - start or 1.0
        return start

    def _need_interval(self) -> None:
        if np.isnan(self.interval):
            raise InputError(f"{self.source} has one row. Say what it covers with --interval.")

    def _days_in_unit(self) -> float:
        if self._unit is None:
            raise InputError(
                f"To use dates with {self.source}, the model must say what its rates are per: "
                'put time_unit = "day", "week" or "year" above its first [section].'
            )
        return DAYS_IN[self._unit]

    def _first_day(self) -> float:
        if self._t0_date is None:
            raise InputError(
                f"The model or its covariates use dates or weekdays, but the times in "
                f"{self.source} are numbers. Give t0 as a date, to say when t is 0."
            )
        return float(days(self._t0_date))


def _calendar_months(times: Times, interval: float | None, usual: Callable) -> tuple[int, bool]:
    """Count the months between rows that keep to the calendar, and test if they end months."""
    if interval is None and times.period == "month":
        return 1, True
    if not times.dated or interval is not None or times.period or len(times.labels) < 2:
        return 0, False
    dates = pd.DatetimeIndex(times.labels)
    month_ends = bool(dates.is_month_end.all())
    steps = np.diff(times.labels.astype("datetime64[M]").astype(int))
    if not (month_ends or dates.day.nunique() == 1) or 0 in steps:
        return 0, False
    return int(usual(steps)), month_ends
