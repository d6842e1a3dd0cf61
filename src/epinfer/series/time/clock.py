"""The time, step length, weekday and covariates at every tick."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from epinfer.errors import InputError
from epinfer.model import Model
from epinfer.model.graph.nodes import Key, Node, inputs_of
from epinfer.model.lower.dynamics import Dynamics
from epinfer.series.reading.table import ModelCounts, TimedTable
from epinfer.series.reading.times import Times
from epinfer.series.time.grid import Grid, make_grid, tick_positions, with_cuts
from epinfer.series.time.timeline import SLACK, TOLERANCE, Timeline
from epinfer.tables.days import days, first_days

THURSDAY = 3  # The weekday of 1 January 1970.


def lay_out(model: Model, counts: ModelCounts, timeline: Timeline, by_interval: bool) -> Grid:
    """Return a model's rows and steps.

    An ODE in which nothing works by steps needs them only where its covariates or weekday change.
    """
    structure, dynamics = model.structure, model.dynamics
    if dynamics.stepped:
        return make_grid(timeline, structure.dt, by_interval)
    longest = timeline.span(np.diff(timeline.ends).max(initial=(1 + SLACK) * timeline.interval))
    tested = structure.require and structure.dt_given
    grid = make_grid(timeline, structure.dt if tested else longest, by_interval)
    used, cuts = {*inputs_of(dynamics.solve.values())}, [np.empty(0)]
    if ("clock", "weekday") in used:
        first, last = (timeline.day_at(x) for x in (timeline.start, timeline.ends[-1]))
        cuts.append(timeline.position_of_day(np.arange(np.ceil(first), last)))
    if table := counts.covariates:
        opens, labels, _ = _edges(table.times, timeline)
        for name, how in structure.covariates.items():
            for element in (x for x in structure.elements(name) if ("clock", x) in used):
                filled = ~np.isnan(table.numbers(element))
                cuts.append((labels if how == "linear" else opens)[filled])
    return with_cuts(grid, timeline, np.concatenate(cuts))


def make_clock(
    model: Model, counts: ModelCounts, timeline: Timeline, grid: Grid, values: np.ndarray
) -> np.ndarray:
    """Return a row for each tick, and a column for each of `model.dynamics.clock`.

    What cannot be known is NaN, once it is clear that the likelihood does not need it.
    """
    positions, lengths = tick_positions(grid, timeline.start)
    dt = np.where(lengths > 0, timeline.span(lengths), model.structure.dt)
    # A row ends as the next day begins, but its weekday and covariates are those of its own date.
    dated = positions.copy()
    dated[grid.last_ticks] += timeline.labels[0] - timeline.ends[0]
    dated[grid.last_ticks[grid.data_rows]] = timeline.labels
    using = partial(_ticks_using, _readers(model.dynamics, grid, ~np.isnan(values)), len(dated))
    weekday = np.full_like(dated, np.nan)
    if timeline.has_calendar or using("weekday").any():
        weekday = (np.floor(timeline.day_at(dated) + 1e-7) + THURSDAY) % 7
    columns = [timeline.t(positions), dt, weekday]
    if table := counts.covariates:
        solver = {*inputs_of(model.dynamics.solve.values())}, "clock", _step_ticks(grid)
        solving, middles = partial(_ticks_using, [solver], len(dated)), positions + lengths / 2
        for name, how in model.structure.covariates.items():
            for element in model.structure.elements(name):
                columns.append(_covariate(table, element, how, timeline, dated, using(element)))
                if model.structure.ode:  # It reads a covariate all through a step.
                    _covariate(table, element, how, timeline, middles, solving(element))
        for element in model.structure.elements(*model.structure.sloped):
            columns.append(_slope(table, element, timeline, positions, lengths))
    elapsed = timeline.span(positions - timeline.start)
    for every in model.dynamics.walk_periods:
        before, after = (np.floor(x / every + TOLERANCE) for x in (elapsed, elapsed + dt))
        columns.append(after - before)
    within = timeline.t(positions - 1e-6 * counts.times.whole_days)
    return np.stack([*columns, within], axis=1)


def _slope(
    table: TimedTable, name: str, timeline: Timeline, opens: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Return the slope of a linear covariate over steps. Past its last row it is level."""
    values, labels = table.numbers(name), _edges(table.times, timeline)[1]
    filled = ~np.isnan(values)
    first, last = (np.interp(x, labels[filled], values[filled]) for x in (opens, opens + lengths))
    return (last - first) / timeline.span(np.where(lengths > 0, lengths, 1))


def _covariate(
    table: TimedTable, name: str, how: str, timeline: Timeline, at: np.ndarray, needed: np.ndarray
) -> np.ndarray:
    """Return a covariate at some positions. Its filled cells must span those that are `needed`."""
    values = table.numbers(name)
    filled = ~np.isnan(values)
    if not filled.any():
        raise InputError(f"{table.name}: the column '{name}' must hold finite numbers.")
    opens, labels, closes = (edge[filled] for edge in _edges(table.times, timeline))
    slack = TOLERANCE * timeline.interval
    outside = (at < opens[0] - slack) | (at > closes[-1] + slack)
    if (outside & needed).any():
        first, last = timeline.describe(opens[0]), timeline.describe(labels[-1])
        raise InputError(
            f"{table.name} gives {name} from {first} to {last}, but the model needs it at "
            f"{timeline.describe(at[outside & needed][0])}. Add rows to cover that time."
        )
    if how == "linear":
        return np.where(outside, np.nan, np.interp(at, labels, values[filled]))
    latest = np.searchsorted(opens - slack, at, "right") - 1
    return np.where(outside, np.nan, values[filled][latest])


def _edges(times: Times, timeline: Timeline) -> tuple[np.ndarray, ...]:
    """Return where each row's day or period opens, where its label lies, and where it closes."""
    if not times.dated:
        return (timeline.position_of_t(times.labels),) * 3
    opens, labels = first_days(times.labels, times.period), days(times.labels)
    closes = labels + 0.999 * times.whole_days
    return tuple(map(timeline.position_of_day, (opens, labels, closes)))


Readers = list[tuple[set[Key], str, Any]]
"""For each part of a model: its inputs, the kind of them that is meant, and its ticks."""


def _step_ticks(grid: Grid) -> np.ndarray:
    return np.setdiff1d(np.arange(1, grid.last_ticks[-1]), grid.last_ticks, assume_unique=True)


def _readers(dynamics: Dynamics, grid: Grid, filled: np.ndarray) -> Readers:
    last, steps = grid.last_ticks, _step_ticks(grid)
    readers: list[tuple[Iterable[Node], str, Any]] = [
        (dynamics.start.values(), "clock", 0),
        (dynamics.in_step, "clock", steps),
        (dynamics.step.values(), "next", steps + 1),
        (dynamics.roll.values(), "clock", np.append(last[:-1], 0) if grid.aligned else last[:-1]),
    ]
    cells = dict(zip(dynamics.columns, filled.T, strict=True))
    for name, column in dynamics.observed.items():
        rows = np.any([cells[x] for x in dynamics.structure.observed.names(name)], axis=0)
        readers.append(([column.log_density], "clock", last[grid.data_rows[rows]]))
    return [({*inputs_of(nodes)}, kind, ticks) for nodes, kind, ticks in readers]


def _ticks_using(readers: Readers, size: int, name: str) -> np.ndarray:
    """Mark the ticks at which the model reads a clock value."""
    using = np.zeros(size, bool)
    for keys, kind, ticks in readers:
        using[ticks] |= (kind, name) in keys
    return using
