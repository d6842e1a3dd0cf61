"""Reading a table as one model needs it, after which nothing is left to ask."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from epinfer.errors import InputError, listed, suggest
from epinfer.model import Model
from epinfer.series.reading.absent_rows import ModelRows, every_interval, finest
from epinfer.series.reading.cells import Cells
from epinfer.series.reading.columns import ColumnReading
from epinfer.series.reading.covariates import read_covariates
from epinfer.series.reading.levels.layout import dimensions_of
from epinfer.series.reading.observed import Tally
from epinfer.series.reading.sources import Sources, placed_for
from epinfer.series.reading.table import Counts, ModelCounts, owner_of, timed_table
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
    _check_names(model, counts)
    counts = spans.in_model_time(placed_for(model, counts), model.structure)
    usual, least = (
        Timeline(model.structure, counts, f, from_t0=False) for f in (commonest, finest)
    )
    problems: list[InputError] = []
    dates: str | None = "end"
    readings, covariates = dict[str, ColumnReading](), None
    with _noting(problems):
        dates = spans.labelled_end(model, counts, usual)
    filling = any(counts.gap_meaning(name) == "zero" for name in model.dynamics.columns)
    own = ModelRows(counts.times, np.arange(len(counts.times.labels)))
    rows = every_interval(counts, least) if filling else own
    interval = (least if filling else usual).interval
    skips = np.append(False, np.diff(usual.labels) > (1 + SLACK) * interval)
    sources = Sources(model, counts)
    read = partial(ColumnReading, model, counts, rows=rows, skips=skips, finest=least)
    for name in model.structure.observe:
        with _noting(problems):
            readings |= _read_levels(sources.cells(name), read, problems)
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
    if problems := [*{problem.text: problem for problem in problems}.values()]:
        text = "\n".join(problem.text for problem in problems)
        raise Questions(text, tuple(problems)) if problems[1:] else problems[0]
    notes += sources.notes + _added_up(note for each in readings.values() for note in each.notes)
    kept = _kept(counts, times, readings, first)
    return replace(
        kept, dates=dates or "end", covariates=covariates, notes=(*dict.fromkeys(notes),)
    )


def _read_levels(
    parts: Mapping[str, Cells], read: Callable[..., ColumnReading], problems: list[InputError]
) -> dict[str, ColumnReading]:
    """Read each level of one observed column, and add each question that any raises, once."""
    readings, raised = dict[str, ColumnReading](), {name: list[InputError]() for name in parts}
    for name, cells in parts.items():
        with _noting(raised[name]):
            readings[name] = read(name, cells)
    known = np.ma.masked_invalid([reading.values for reading in readings.values()])
    whole = np.ma.filled(known.sum(axis=0), np.nan)
    for name, reading in readings.items():
        reading.find_unreported_days(whole)
        raised[name] += reading.questions
    alike = defaultdict[str, dict[str, InputError]](dict)
    for name, errors in raised.items():
        for error in errors:
            alike[repr(getattr(error, "answer", None))].setdefault(name, error)
    for each in alike.values():
        name, error = next(iter(each.items()))
        if name != owner_of(name):
            levels = "every level" if len(each) == len(parts) else listed(each, 3)
            error.args = (f"{error.text} This concerns {levels}.",)
        problems.append(error)
    return readings


def _added_up(notes: Iterable[str | Tally]) -> list[str]:
    """Return each note once, with the counts of all levels together."""
    counts = Counter[str]()
    for note in (notes := list(notes)):
        if isinstance(note, Tally):
            counts[note.text] += note.cells
    said = (note for note in notes if isinstance(note, str) or note.cells)
    return [
        note if isinstance(note, str) else f"{note.text}: {counts[note.text]:,}." for note in said
    ]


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
                    f"{reading.name} would be set against {covered / timeline.interval:.0%} of an "
                    "interval. If each time is the start of its row, use --dates start. If it is "
                    "the end, move t0 earlier, or use --dates end to leave this count out.",
                    dates="end",
                )
            reading.leave_out(first)
            reading.notes.append(
                f"The first value of {reading.name} is left out, as it counts from before the "
                "model starts. To use it, move t0 an interval earlier."
            )


def _check_names(model: Model, counts: Counts) -> None:
    """Refuse an option that names a column which the model does not observe."""
    named = [*(counts.gaps if isinstance(counts.gaps, Mapping) else ())]
    named += [] if isinstance(counts.cumulative, bool | None) else counts.cumulative
    observed, dimensions = [*model.structure.observe, *model.dynamics.columns], dimensions_of(model)
    renamed = (name for name in counts.columns if name not in dimensions)
    for name in (*renamed, *(x for x in named if x not in counts.columns.values())):
        if name not in observed:
            raise InputError(
                f"The model does not observe '{name}'. {suggest(name, dict.fromkeys(observed))}"
            )


@contextmanager
def _noting(problems: list[InputError]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(error)
