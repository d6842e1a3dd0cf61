"""Which stretch of the model's time a row's label stands for."""

import re
from datetime import datetime

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.model import Model
from epinfer.model.parse.structure import DAYS_IN, Structure, as_date
from epinfer.series.reading.table import Counts
from epinfer.series.reading.times import Times
from epinfer.series.time.timeline import SLACK, Timeline, commonest
from epinfer.tables import Question
from epinfer.tables.cells import words_of
from epinfer.tables.weeks import period_named

_DAYS = {"week": 7, "month": 365.25 / 12}
_ENDS_NAMED = {
    "start": r"\b(week|wk|month|period|date)?(start|beg[iu]n|commenc)|\b(from|first day|w c|wc|"
    r"week of$|d[eé]but|in[ií][cz]io|von)\b|(beginn|anfang|start)\b",
    "end": r"\b(week|wk|month|period|date)?end(ing|ed|s|date)?\b|\b(to|until|last day|w e|we|"
    r"fin|fim|fine|bis)\b|ende\b",
}


def numbered_period(counts: Counts, structure: Structure) -> str | None:
    """Whether times that are plain numbers count weeks or months, and not the model's unit."""
    times, unit = counts.times, structure.time_unit
    if times.dated or unit is None or counts.period == "none":
        return None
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
    return None if period == unit else period


def in_model_unit(times: Times, period: str | None, structure: Structure) -> Times:
    """Numbered weeks or months as the model's own time, at which each ends."""
    period, unit = "week" if times.yearless else period, structure.time_unit
    if times.dated or unit is None or period not in _DAYS or period == unit:
        return times
    labels = times.labels * (_DAYS[period] / DAYS_IN[unit])
    return times._replace(name=unit, labels=labels, yearless=False, heading=times.name)


def labelled_end(model: Model, counts: Counts, timeline: Timeline) -> str | None:
    """Whether a time is the "start" or the "end" of its row, if the user or the table says."""
    times = counts.times
    if counts.dates or times.period or (times.whole_days and timeline.interval <= 1):
        return counts.dates or "end"
    named = [end for end, words in _ENDS_NAMED.items() if re.search(words, words_of(times.name))]
    if len(named) == 1:
        return named[0]
    if counts.asking and times.dated and (opened := _seem_to_open(model, times, timeline)):
        raise Question(
            f"{counts.place(0)}: every date is {opened}, so each may be the start of its row and "
            "not the end. Say which with --dates start or --dates end.",
            dates="end",
        )
    return None


def _seem_to_open(model: Model, times: Times, timeline: Timeline) -> str | None:
    """Dates on which nobody ends a period, where it would matter to take them for ends."""
    dates, columns = pd.DatetimeIndex(times.labels), model.dynamics.columns.values()
    if len(dates) < 3 or not times.whole_days or not any(c.counts_interval for c in columns):
        return None
    if dates.is_month_start.all() and timeline.interval < 360:
        return "the first of a month"
    structure = model.structure
    anchors = structure.t0, structure.covariates, *map(as_date, structure.parameters.values())
    weekly = timeline.interval == 7 and period_named(times.name) == "week"
    return "a Monday" if weekly and any(anchors) and (dates.day_of_week == 0).all() else None


def precedes_model(timeline: Timeline) -> bool:
    """Whether the model starts so late that it has next to none of the first row's interval."""
    share = (timeline.ends[0] - timeline.start) / timeline.interval
    return share < SLACK or (timeline.start == timeline.labels[0] and share < 1 - SLACK)


def late_start(counts: Counts, timeline: Timeline, name: str) -> Question:
    """What to ask about a first count that `precedes_model`."""
    covered = timeline.span(timeline.ends[0] - timeline.start)
    return Question(
        f"{counts.place(0)}: the model's t0 is this row's own time, so its count of {name} would "
        f"be set against {covered / timeline.span(timeline.interval):.0%} of an interval. If each "
        "time is the start of its row, use --dates start. If it is the end, move t0 an interval "
        "earlier, or use --dates end to leave this count out.",
        dates="end",
    )
