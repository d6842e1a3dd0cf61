"""Reading a table as one model needs it, after which nothing is left to ask."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from epinfer.errors import InputError, suggest
from epinfer.model import Model
from epinfer.series.reading.absent_rows import ModelRows, every_interval, finest
from epinfer.series.reading.columns import ColumnReading
from epinfer.series.reading.covariates import read_covariates
from epinfer.series.reading.table import Counts, ModelCounts, timed_table
from epinfer.series.reading.times import Times
from epinfer.series.time import spans
from epinfer.series.time.timeline import SLACK, TOLERANCE, Timeline, commonest
from epinfer.tables import Question

_REPEATED = ("columns", "round", "cumulative", "negative", "sum", "weeks", "period", "gaps")


class Questions(Question):
    """Several problems that one pass over a table met."""

    def __init__(self, message: str, each: tuple[InputError, ...] = ()) -> None:
        super().__init__(message)
        self.each = each


def read_for_model(model: Model, counts: Counts) -> ModelCounts:
    """Apply the options to the model's columns, or raise all that they leave open."""
    if isinstance(counts, ModelCounts):
        return replace(counts, covariates=read_covariates(model, counts))
    _check_names(counts, list(model.dynamics.columns))
    counts = spans.in_model_time(counts, model.structure)
    usual, least = (
        Timeline(model.structure, counts, f, from_t0=False) for f in (commonest, finest)
    )
    problems: list[InputError] = []
    dates: str | None = "end"
    readings, covariates = {}, None
    with _noting(problems):
        dates = spans.labelled_end(model, counts, usual)
    filling = any(counts.gap_meaning(name) == "zero" for name in model.dynamics.columns)
    own = ModelRows(counts.times, np.arange(len(counts.times.labels)))
    rows = every_interval(counts, least) if filling else own
    interval = (least if filling else usual).interval
    skips = np.append(False, np.diff(usual.labels) > (1 + SLACK) * interval)
    for name in model.dynamics.columns:
        with _noting(problems):
            readings[name] = ColumnReading(model, counts, name, rows, skips, least)
            problems += readings[name].questions
    with _noting(problems):
        covariates = read_covariates(model, counts)
    tables = filter(None, (counts.table, counts.covariates))
    # Results keep these notes, and should not give away the user's folders.
    notes = [note.replace(t.name, Path(t.name).name) for t in tables for note in t.notes]
    if dates == "start" and not counts.dates:
        notes.append(f"Each time is the start of its row, as the heading '{rows.times.name}' says.")
    first = _first_row(counts, rows.times, readings, least)
    times = rows.times._replace(labels=rows.times.labels[first:])
    with _noting(problems):
        if counts.asking and model.structure.t0 is not None:
            seen = replace(counts, times=times, dates=dates)
            _check_first_counts(model, seen, readings, first)
    if problems:
        text = "\n".join(problem.text for problem in problems)
        raise Questions(text, tuple(problems)) if problems[1:] else problems[0]
    notes += [note for reading in readings.values() for note in reading.notes]
    kept = _kept(counts, times, readings, first)
    return replace(
        kept, dates=dates or "end", covariates=covariates, notes=(*dict.fromkeys(notes),)
    )


def _kept(
    counts: Counts, times: Times, readings: Mapping[str, ColumnReading], first: int
) -> ModelCounts:
    """Return the columns from their `first` row on, with what their gaps mean."""
    values, gaps, closing = {}, {}, {}
    for name, reading in readings.items():
        values[name], closed = reading.values[first:], np.flatnonzero(reading.closing) - first
        if reading.accumulated or reading.meaning == "missing":
            gaps[name] = "accumulated" if reading.accumulated else "missing"
        if reading.accumulated and (closed >= -1).any():
            closing[name] = closed[closed >= -1].tolist()
    options = {name: value for name in _REPEATED if (value := getattr(counts, name))}
    options |= {"cumulative": False} if counts.cumulative is False else {}
    table = timed_table(counts.table.name, times, values)
    return ModelCounts(
        table, table.times, interval=counts.interval, gaps=gaps, closing=closing, options=options
    )


def _first_row(
    counts: Counts, times: Times, readings: Mapping[str, ColumnReading], timeline: Timeline
) -> int:
    """Find the first row to keep. One that only opens a total goes, if the next follows."""
    low = counts.window[0]
    early = 0 if low is None else int(np.searchsorted(times.labels, low))
    for reading in readings.values():
        known = reading.closing[:early] | ~np.isnan(reading.values[:early])
        reading.leave_out(np.flatnonzero(known))
    first = max(early - 1, 0)
    empty = all(np.isnan(reading.values[first]) for reading in readings.values())
    opens_total = empty and any(reading.differenced for reading in readings.values())
    if not opens_total or len(times.labels) < first + 3:
        return first
    labels = timeline.positions(times.labels[first:])
    follows = abs(timeline.shifted(labels[0], 1) - labels[1]) <= TOLERANCE * timeline.interval
    unchanged = abs(commonest(np.diff(labels[1:])) / timeline.interval - 1) < 0.1
    return first + bool(follows and unchanged)


def _check_first_counts(
    model: Model, counts: Counts, readings: Mapping[str, ColumnReading], first: int
) -> None:
    """Leave out, or ask about, counts of events that partly came before the model starts."""
    timeline = Timeline(model.structure, counts)
    covered = timeline.ends[0] - timeline.start
    if covered >= (1 - SLACK) * np.diff(timeline.ends).min(initial=timeline.interval):
        return
    for name, reading in readings.items():
        if model.dynamics.columns[name].counts_interval and reading.values[first] > 0:
            if counts.dates is None:
                raise Question(
                    f"{counts.place(0)}: the model's t0 is after this row begins, so its count of "
                    f"{name} would be set against {covered / timeline.interval:.0%} of an "
                    "interval. If each time is the start of its row, use --dates start. If it is "
                    "the end, move t0 earlier, or use --dates end to leave this count out.",
                    dates="end",
                )
            reading.leave_out(first)
            reading.notes.append(
                f"The first value of {name} is left out, as it counts from before the model "
                "starts. To use it, move t0 an interval earlier."
            )


def _check_names(counts: Counts, observed: list[str]) -> None:
    """Refuse an option that names a column which the model does not observe."""
    named = [*(counts.gaps if isinstance(counts.gaps, Mapping) else ())]
    named += [] if isinstance(counts.cumulative, bool | None) else counts.cumulative
    for name in (*counts.columns, *(x for x in named if x not in counts.columns.values())):
        if name not in observed:
            raise InputError(f"The model does not observe '{name}'. {suggest(name, observed)}")


@contextmanager
def _noting(problems: list[InputError]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(error)
