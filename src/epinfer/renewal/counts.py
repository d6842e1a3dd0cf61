"""Reading plain counts for `rt`, through the reader of count models and all its questions."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np

from epinfer.errors import InputError
from epinfer.model import Model
from epinfer.renewal.series import Series
from epinfer.renewal.spikes import settle_spikes
from epinfer.series import prepare, read_counts
from epinfer.tables import Table
from epinfer.tables.days import days
from epinfer.tables.labels import is_total, label_key, label_text

SHORTEST_MONTH = 28.5
"""Rows of four weeks are still of one length."""


def reading_model(dated: bool = True, places: tuple[str, ...] = ()) -> Model:
    """Return a stand-in for the model, which cannot be written until the table is read.

    Like the model, it counts events, knows the weekday, and minds which end of a row a date is.
    """
    by = {"by": ["place"] * bool(places)}
    return Model(
        time_unit="day",
        dimensions={"place": list(places)} if places else None,
        parameters={"anchor": date(2000, 1, 1)} if dated else None,
        initial={"rate": {"values": 1, **by}},
        totals={"events": "rate * dt"},
        observe={"cases": "Poisson(events + weekday)" if dated else "Poisson(events)"},
    )


def places_in(table: Table, column: str) -> tuple[str, ...]:
    """List the labels in a column, each once, but for those of totals."""
    labels = [text for text in dict.fromkeys(table.labels(column)) if text]
    kept = (x for x in labels if not (is_total(x, column) or table.calls_missing(x)))
    spelt = {label_key(text): label_text(text) for text in reversed([*kept])}
    if len(spelt) < 2:
        raise InputError(f"{table.name} has under two places in '{column}', so none to pool.")
    return tuple(reversed(spelt.values()))


def read_series(
    table: Table,
    column: str | None,
    pool: str | None,
    as_of: date | None,
    outliers: str | None,
    options: Mapping[str, Any],
) -> Series:
    """Read a column of counts. With `as_of`, only the rows that had ended by then are kept."""
    places = places_in(table, pool) if pool else ()
    named = {name: x for name, x in (("cases", column), ("place", pool)) if x}
    counts = read_counts(table, **{**options, "columns": named})
    if as_of and not counts.times.dated:
        raise InputError(f"The times in {table.name} are no dates. Use --last in place of --as-of.")
    if as_of and not (counts.window[1] is not None and counts.window[1] < np.datetime64(as_of)):
        counts = read_counts(table, **{**options, "columns": named, "last": as_of})
    problem = prepare(reading_model(counts.times.dated, places), counts)
    seen, interval = problem.counts, problem.timeline.interval
    if interval >= SHORTEST_MONTH:
        raise InputError(f"{table.name} has months or longer rows, which are too coarse for this.")
    labels = seen.times.labels
    labels = labels.astype("datetime64[D]").astype(labels.dtype) if seen.times.dated else labels
    steps = np.diff(days(labels) if seen.times.dated else labels)
    if np.any((steps < 1) | (steps % 1 > 0)):
        raise InputError(
            f"The rows of {table.name} must be whole days apart, as days or weeks are."
        )
    opens, cases = (
        seen.dates == "start",
        np.column_stack([*map(seen.table.numbers, problem.columns)]),
    )
    ended = np.ones(len(labels), bool)
    if as_of and opens:
        ended = days(labels) + round(interval) - 1 <= days(as_of)
    series = Series(
        source=table.name,
        times=seen.times._replace(labels=labels, whole_days=seen.times.dated).take(ended),
        interval=round(interval),
        cases=cases[ended],
        opens=opens,
        places=places,
        gaps=seen.gaps if isinstance(seen.gaps, Mapping) else {},
        closing={name: [x for x in rows if x < ended.sum()] for name, rows in seen.closing.items()},
        notes=problem.warnings,
    )
    return settle_spikes(series, outliers, [*problem.model.dynamics.columns])
