"""Deciding what a row's time stands for: its start or its end, and in which unit."""

import re
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.model import Model
from epinfer.model.parse.settings import DAYS_IN
from epinfer.model.parse.structure import Structure
from epinfer.model.parse.syntax import as_date
from epinfer.series.reading.periods import column_days
from epinfer.series.reading.table import Counts
from epinfer.series.reading.times import Times
from epinfer.series.time.timeline import SLACK, Timeline, commonest
from epinfer.tables import Question
from epinfer.tables.cells import words_of
from epinfer.tables.days import days
from epinfer.tables.weeks import numbering_shown, period_named

_DAYS = {"week": 7, "month": 365.25 / 12}
_ENDS_NAMED = {
    "start": r"\b(week|wk|month|period|date)?(start|beg[iu]n|commenc)|\b(from|first day|w c|wc|"
    r"(week|wk) ?(beg|comm?)|w b|d[eé]but|in[ií][cz]io|von|ab|desde|vanaf)\b|"
    r"(beginn|anfang|start)\b|\b(week of|semaine du|semana del?|settimana d[ae]l|woche vom)$",
    "end": r"\b(week|wk|month|period|date)?end(ing|ed|s|date)?\b|\b(to|until|last day|w e|we|"
    r"fin|fim|fine|bis)\b|ende\b",
}
_WEEK_ENDS: dict[tuple[str | None, str | None], str] = {
    ("iso", "Monday"): "start",
    ("iso", "Sunday"): "end",
    ("mmwr", "Sunday"): "start",
}


def in_model_time(counts: Counts, structure: Structure) -> Counts:
    """Convert times that are plain numbers to the model's unit, if they count weeks or months."""
    times, unit = counts.times, structure.time_unit
    if times.dated or unit is None or counts.period == "none":
        return counts
    named = period_named(times.name)
    period = "week" if times.yearless or (counts.weeks and named == "week") else counts.period
    in_turn = len(times.labels) > 1 and commonest(np.diff(times.labels)) == 1
    other = named not in (None, unit) and unit not in words_of(times.name)  # Not "day of month".
    if period is None and other and in_turn and counts.asking:
        raise Question(
            f"{counts.table.name}: the column '{times.name}' seems to number {named}s, but the "
            f"model's time is in {unit}s. Use --period {named} if it does, or --period none if "
            f"its numbers are {unit}s.",
            period="none",
        )
    if times.yearless and isinstance(structure.t0, datetime):
        raise InputError(
            f"{counts.table.name}: the weeks in '{times.name}' have no year, so they cannot be set "
            "against the model's t0, which is a date. Add a column of years, or make t0 a number."
        )
    if period is None or period == unit:
        return counts
    scale, times = _DAYS[period] / DAYS_IN[unit], in_model_unit(times, period, structure)
    low, high = (None if bound is None else bound * scale for bound in counts.window)
    closest = counts.closest * scale
    return replace(counts, times=times, window=(low, high), closest=closest, period=period)


def in_model_unit(times: Times, period: str | None, structure: Structure) -> Times:
    """Convert numbered weeks or months to the model's own time, at which each ends."""
    period, unit = "week" if times.yearless else period, structure.time_unit
    if times.dated or unit is None or period not in _DAYS or period == unit:
        return times
    labels = times.labels * (_DAYS[period] / DAYS_IN[unit])
    return times._replace(name=unit, labels=labels, yearless=False, heading=times.name)


def labelled_end(model: Model, counts: Counts, timeline: Timeline) -> str | None:
    """Return whether a time is the "start" or "end" of its row, if the user or the table says."""
    times = counts.times
    if counts.dates or times.period or (times.whole_days and timeline.interval <= 1):
        return counts.dates or "end"
    if named := _end_named(times.name) or _end_shown(counts, timeline):
        return named
    if counts.asking and times.dated and (opened := _seem_to_open(model, times, timeline)):
        raise Question(
            f"{counts.place(0)}: every date is {opened}, so each may be the start of its row and "
            "not the end. Say which with --dates start or --dates end.",
            dates="end",
        )
    return None


def _end_named(heading: str) -> str | None:
    named = [end for end, words in _ENDS_NAMED.items() if re.search(words, words_of(heading))]
    return named[0] if len(named) == 1 else None


def _end_shown(counts: Counts, timeline: Timeline) -> str | None:
    """Return the end shown by a column of first or last days, or by the kind of week named."""
    times, table = counts.times, counts.table
    if not times.whole_days or counts.across:
        return None
    for column in table.columns:
        if (named := _end_named(column)) and (beside := column_days(table, column)):
            leads = days(beside.values[times.rows]) - timeline.labels
            if not leads.any():
                return named
            length = (leads if named == "end" else -leads) + 0.5  # With or without the last day.
            if np.all(np.abs(length / timeline.interval - 1) < SLACK):
                return "start" if named == "end" else "end"
    numbering = numbering_shown(times.name)
    return _WEEK_ENDS.get((numbering, _weekday(times, timeline)))


def _weekday(times: Times, timeline: Timeline) -> str | None:
    """Return the weekday of weekly rows, if they keep to one."""
    names = pd.DatetimeIndex(times.labels).day_name().unique()
    return names[0] if timeline.interval == 7 and len(names) == 1 else None


def _seem_to_open(model: Model, times: Times, timeline: Timeline) -> str | None:
    """Describe dates on which periods often start, where it would matter to take them for ends."""
    dates, columns = pd.DatetimeIndex(times.labels), model.dynamics.columns.values()
    if len(dates) < 3 or not times.whole_days or not any(c.counts_interval for c in columns):
        return None
    if dates.is_month_start.all() and timeline.interval < 360:
        return "the first of a month"
    structure, weekday = model.structure, _weekday(times, timeline)
    anchors = structure.t0, structure.covariates, *map(as_date, structure.parameters.values())
    # A Sunday ends an ISO week, but as the name of a week it may be the first day of an MMWR one.
    opening = weekday == "Monday" or (weekday == "Sunday" and period_named(times.name) == "week")
    return f"a {weekday}" if opening and any(anchors) else None
