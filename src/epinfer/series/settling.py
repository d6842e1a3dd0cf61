"""Reading a table as one model needs it, after which nothing is left to ask."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from epinfer.errors import InputError, suggest
from epinfer.model import Model
from epinfer.series.reading.absent import Rows, every_interval, finest
from epinfer.series.reading.columns import ColumnReader, Reading
from epinfer.series.reading.covariates import read_covariates
from epinfer.series.reading.table import Counts, Settled
from epinfer.series.reading.times import Times, timed_table
from epinfer.series.time import spans
from epinfer.series.time.timeline import TOLERANCE, Timeline, commonest
from epinfer.tables import Question

_REPEATED = ("columns", "round", "cumulative", "negative", "sum", "weeks", "period", "gaps")


class Questions(Question):
    """Several problems that one pass over a table met."""

    def __init__(self, message: str, each: tuple[InputError, ...] = ()) -> None:
        super().__init__(message)
        self.each = each


def settle(model: Model, counts: Counts) -> Settled:
    """Apply the options to the model's columns, or raise all that they leave open."""
    if isinstance(counts, Settled):
        return replace(counts, covariates=read_covariates(model, counts))
    _check_names(counts, list(model.dynamics.columns))
    counts = _in_model_time(model, counts)
    usual, least = (
        Timeline(model.structure, counts, f, from_t0=False) for f in (commonest, finest)
    )
    problems: list[InputError] = []
    dates: str | None = "end"
    readings, covariates = {}, None
    with _noting(problems):
        dates = spans.labelled_end(model, counts, usual)
    filling = any(counts.gap_meaning(name) == "zero" for name in model.dynamics.columns)
    own = Rows(counts.times, np.arange(len(counts.times.labels)))
    rows = every_interval(counts, least) if filling else own
    reader = ColumnReader(model, counts, rows, least if filling else usual, least)
    for name in model.dynamics.columns:
        with _noting(problems):
            readings[name] = reader.read(name)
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
    return _settled(
        counts, times, readings, first, dates=dates or "end", covariates=covariates, notes=notes
    )


def _settled(
    counts: Counts,
    times: Times,
    readings: Mapping[str, Reading],
    first: int,
    notes: list[str],
    **more: Any,
) -> Settled:
    table = timed_table(
        counts.table.name, times, {n: r.values[first:] for n, r in readings.items()}
    )
    carrying = {name: reading for name, reading in readings.items() if reading.accumulated}
    closing = {n: np.flatnonzero(r.closing) - first for n, r in carrying.items()}
    lost = {name: "missing" for name in readings if counts.gap_meaning(name) == "missing"}
    gaps = {
        n: "accumulated" if n in carrying else lost[n] for n in readings if n in lost | carrying
    }
    options = {name: value for name in _REPEATED if (value := getattr(counts, name))}
    return Settled(
        table,
        table.times,
        interval=counts.interval,
        gaps=gaps,
        closing={name: kept for name, at in closing.items() if (kept := at[at >= -1].tolist())},
        options=options | {"cumulative": False} if counts.cumulative is False else options,
        notes=(*dict.fromkeys([*notes, *(note for r in readings.values() for note in r.notes)]),),
        **more,
    )


def _in_model_time(model: Model, counts: Counts) -> Counts:
    if not (period := spans.numbered_period(counts, model.structure)):
        return counts
    one = spans.in_model_unit(counts.times._replace(labels=np.ones(1)), period, model.structure)
    low, high = (None if bound is None else bound * one.labels[0] for bound in counts.window)
    times = spans.in_model_unit(counts.times, period, model.structure)
    return replace(
        counts,
        times=times,
        window=(low, high),
        closest=counts.closest * one.labels[0],
        period=period,
    )


def _first_row(
    counts: Counts, times: Times, readings: Mapping[str, Reading], timeline: Timeline
) -> int:
    """Find the first row to keep. One that only opens a total goes, if the next follows."""
    low = counts.window[0]
    early = 0 if low is None else int(np.searchsorted(times.labels, low))
    for reading in readings.values():
        known = reading.closing[:early] | ~np.isnan(reading.values[:early])
        reading.leave_out(np.flatnonzero(known))
    first = max(early - 1, 0)
    empty = all(np.isnan(reading.values[first]) for reading in readings.values())
    if (
        not (empty and any(r.differenced for r in readings.values()))
        or len(times.labels) < first + 3
    ):
        return first
    labels = timeline.positions(times.labels[first:])
    follows = abs(timeline.shifted(labels[0], 1) - labels[1]) <= TOLERANCE * timeline.interval
    unchanged = abs(commonest(np.diff(labels[1:])) / timeline.interval - 1) < 0.1
    return first + bool(follows and unchanged)


def _check_first_counts(
    model: Model, counts: Counts, readings: Mapping[str, Reading], first: int
) -> None:
    """Leave out, or ask about, counts of events that partly came before the model starts."""
    timeline = Timeline(model.structure, counts)
    if not spans.precedes_model(timeline):
        return
    for name, reading in readings.items():
        if model.dynamics.columns[name].counts_interval and reading.values[first] > 0:
            if counts.dates is None:
                raise spans.late_start(counts, timeline, name)
            reading.leave_out(first)
            reading.notes.append(
                f"The first value of {name} is left out, as it counts from before the model "
                "starts. To use it, move t0 an interval earlier."
            )


def _check_names(counts: Counts, observed: list[str]) -> None:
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
