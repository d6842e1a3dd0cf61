"""The time, step length, weekday and covariates at every tick."""

import numpy as np
import pandas as pd

from epinfer.counts.grid import Grid, tick_positions
from epinfer.counts.reading import Times, read_times
from epinfer.counts.timeline import TOLERANCE, Timeline, days
from epinfer.errors import InputError
from epinfer.model import Model
from epinfer.model.dynamics import Dynamics
from epinfer.model.graph import inputs_of
from epinfer.tables import Table

THURSDAY = 3  # The weekday of 1 January 1970.


def make_clock(
    model: Model, timeline: Timeline, grid: Grid, covariates: Table | None
) -> np.ndarray:
    """A row for each tick, and a column for each of `model.dynamics.clock`."""
    positions, lengths = tick_positions(grid, timeline.start)
    dt = np.where(lengths > 0, timeline.span(lengths), model.structure.dt)
    # A row ends as the next day begins, but its weekday and covariates are those of its own date.
    dated = positions.copy()
    dated[grid.last_ticks] += timeline.labels[0] - timeline.ends[0]
    dated[grid.last_ticks[grid.data_rows]] = timeline.labels
    weekday = np.zeros_like(dated)
    if _ticks_using(model.dynamics, grid, "weekday").any():
        weekday = (np.floor(timeline.day_at(dated) + 1e-7) + THURSDAY) % 7
    columns = [timeline.t(positions), dt, weekday]
    if covariates is not None and model.structure.covariates:
        times = covariate_times(covariates)
        for name, how in model.structure.covariates.items():
            needed = dated[_ticks_using(model.dynamics, grid, name)]
            knots, values = _covariate(covariates, times, name, how, timeline, needed)
            columns.append(_interpolate(dated, knots, values, how))
    elif model.structure.covariates:
        names = ", ".join(model.structure.covariates)
        raise InputError(f"The model needs {names}. Give their table with --covariates FILE.")
    return np.stack(columns, axis=1)


def covariate_frame(model: Model, covariates: Table) -> pd.DataFrame:
    """The part of the covariates' table that the model reads."""
    times = covariate_times(covariates)
    columns = {name: covariates.numbers(name)[times.rows] for name in model.structure.covariates}
    return pd.DataFrame({times.name: times.labels, **columns})


def covariate_times(table: Table) -> Times:
    """The first column, passing over any that `where` has narrowed to one value."""
    varied = (name for name in table.columns if len(set(table.text(name))) > 1)
    return read_times(table, next(varied, table.columns[0]))


def _covariate(
    table: Table, times: Times, name: str, how: str, timeline: Timeline, needed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and values of a covariate's filled cells, which must span `needed`."""
    values = table.numbers(name)[times.rows]
    filled = ~np.isnan(values)
    if not filled.any() or np.isinf(values).any():
        raise InputError(f"{table.name}: the column '{name}' must hold finite numbers.")
    opens, labels, closes = (edge[filled] for edge in _edges(times, timeline))
    slack = TOLERANCE * timeline.interval
    outside = needed[(needed < opens[0] - slack) | (needed > closes[-1] + slack)]
    if len(outside):
        first, last = timeline.describe(opens[0]), timeline.describe(labels[-1])
        raise InputError(
            f"{table.name} gives {name} from {first} to {last}, but the model needs it at "
            f"{timeline.describe(outside[0])}. Add rows to cover that time."
        )
    return (opens - slack if how == "constant" else labels), values[filled]


def _edges(times: Times, timeline: Timeline) -> tuple[np.ndarray, ...]:
    """Where each row's day or period opens, where its label lies, and where it closes."""
    if not times.dated:
        return (timeline.position_of_t(times.labels),) * 3
    labels = days(times.labels)
    opens = labels - 6 if times.period == "week" else labels
    if times.period == "month":
        opens = days(times.labels.astype("datetime64[M]"))
    closes = labels + 0.999 * times.whole_days
    return tuple(map(timeline.position_of_day, (opens, labels, closes)))


def _interpolate(at: np.ndarray, knots: np.ndarray, values: np.ndarray, how: str) -> np.ndarray:
    if how == "linear":
        return np.interp(at, knots, values)
    return values[np.maximum(np.searchsorted(knots, at, side="right") - 1, 0)]


def _ticks_using(dynamics: Dynamics, grid: Grid, name: str) -> np.ndarray:
    """Whether the model reads a clock value, at each tick."""
    last = grid.last_ticks
    steps = np.setdiff1d(np.arange(1, last[-1]), last)
    using = np.zeros(last[-1] + 1, bool)
    for program, kind, ticks in (
        (dynamics.start, "clock", 0),
        (dynamics.step, "clock", steps),
        (dynamics.step, "next", steps + 1),
        (dynamics.roll, "clock", np.append(last[:-1], 0) if grid.aligned else last[:-1]),
        (dynamics.weigh, "clock", last[grid.data_rows]),
    ):
        using[ticks] |= (kind, name) in inputs_of(program.values())
    return using
