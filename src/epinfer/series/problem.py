"""A model lined up with a table of counts: everything that the engine needs to run it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError, counted, listed
from epinfer.model import Model, Parameters
from epinfer.model.graph.nodes import Key
from epinfer.series.reading.counts import read_counts
from epinfer.series.reading.covariates import with_covariate_levels
from epinfer.series.reading.for_model import read_for_model
from epinfer.series.reading.table import Counts, ModelCounts, owner_of, saved_table
from epinfer.series.time.clock import lay_out, make_clock
from epinfer.series.time.grid import Grid, carried_rows, even_step
from epinfer.series.time.timeline import SLACK, Timeline
from epinfer.tables import TableSource
from epinfer.tables.days import moment_text, moments


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A model lined up with its counts, as `prepare` makes it."""

    model: Model
    counts: ModelCounts
    parameters: Parameters
    timeline: Timeline
    grid: Grid
    clock: np.ndarray
    values: np.ndarray
    """The data, a row for each time and a column for each of `columns`; NaN where missing."""
    carried: np.ndarray
    """For each grid row and column, whether the row takes over the count before it."""
    warnings: tuple[str, ...]
    left_out: Mapping[tuple[int, int], float]
    """Cells that were read but are missing from `values`. Their places say what the rest cover."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.model.dynamics.columns)

    @property
    def particle_work(self) -> int:
        """The cost of one particle over all rows: steps times flows and updates.

        Budgets are counted in this unit, of a few nanoseconds, so that no result depends on timing.
        """
        return len(self.clock) * self.model.dynamics.step_work

    @property
    def skipped(self) -> int:
        """How many intervals between the first row and the last have no row."""
        rows = self.grid.data_rows
        return int(rows[-1] - rows[0] + 1 - len(rows))

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to another process as the inputs alone."""
        return _prepared_with, (self.model, self.counts, self.values)

    def with_values(self, values: np.ndarray) -> "Problem":
        """Return the same design with other data, such as a simulation's."""
        values = np.asarray(values, float).reshape(self.values.shape)
        return replace(self, values=values, left_out=dict.fromkeys(self.left_out, 0.0))

    def extended(self, intervals: int) -> "Problem":
        """Return the same problem with more rows, each covering one interval, for a forecast."""
        timeline = self.timeline.extended(intervals)
        grid = lay_out(self.model, self.counts, timeline, _by_interval(self.model))
        if self.model.structure.delays:
            even_step(timeline, grid, self.model.structure.dt)
        added = np.zeros((intervals, len(self.columns)))
        values, carried = np.vstack([self.values, added]), np.vstack([self.carried, added])
        clock = make_clock(self.model, self.counts, timeline, grid, values)
        return replace(
            self, timeline=timeline, grid=grid, clock=clock, values=values, carried=carried
        )

    def row_table(self) -> np.ndarray:
        """Tabulate what kernels read of each grid row: `follows`, each `datum`, then `carry`."""
        data = np.full(self.carried.shape, np.nan)
        data[self.grid.data_rows] = self.values
        follows = np.ones((len(data), 1))
        follows[0] = self.grid.aligned
        return np.hstack([follows, data, self.carried])

    def inputs_at(self, theta: np.ndarray, ticks: Any, rows: Any = 0) -> dict[Key, Any]:
        """Return what graphs read apart from a particle: parameters, the clock and rows of data."""
        parts = (
            ("parameter", self.parameters.names, theta),
            ("clock", self.model.dynamics.clock, self.clock[ticks]),
            ("datum", self.columns, self.values[rows]),
        )
        return {(kind, n): x[..., j] for kind, names, x in parts for j, n in enumerate(names)}

    def describe_row(self, row: int) -> str:
        """Return the time of one of the table's rows, in words."""
        times = self.counts.times
        if times.dated:
            return moment_text(moments(self.timeline.labels[row]))
        return f"{times.name} {times.labels[row]:.10g}"

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the data and covariates that the model reads, for a result to keep."""
        times = self.counts.times
        data = pd.DataFrame(self.values, columns=list(self.columns), copy=True)
        for cell, value in self.left_out.items():
            data.iloc[cell] = value
        data.insert(0, free_name(times.name, self.columns), times.labels)
        if not (beside := self.counts.covariates):
            return {"data": data}
        columns = {beside.times.name: beside.times.labels}
        columns |= {name: beside.numbers(name) for name in beside.columns}
        return {"data": data, "covariates": pd.DataFrame(columns)}

    def description(self) -> dict[str, Any]:
        """Return the model and the reading of `tables`, as JSON values for a result to keep."""
        counts = self.counts
        reading = {"interval": counts.interval, "dates": counts.dates, "gaps": counts.gaps}
        periods = {"data": counts.times.period}
        if covariates := counts.covariates:
            periods["covariates"] = covariates.times.period
        model = self.model.to_dict()
        found = {"kind": "counts", "definition": model, "reading": reading, "periods": periods}
        # A study resumes by this description, so it holds no more than it must.
        options = {k: v for k, v in counts.options.items() if k not in ("columns", "round")}
        if options.get("gaps") in ("missing", "accumulated", counts.gaps):
            del options["gaps"]
        extra = {"closing": counts.closing, "options": options}
        return found | {name: dict(value) for name, value in extra.items() if value}


def check_model(model: object) -> None:
    """Refuse what is not a `Model`."""
    if not isinstance(model, Model):
        raise InputError(f"Expected a Model, not {model!r}. To read one, use Model.from_file.")


def prepare(
    model: Model, data: Counts | TableSource, covariates: TableSource | None = None
) -> Problem:
    """Check a table against a model, and work out the rows, steps and covariates."""
    check_model(model)
    given = data if isinstance(data, Counts) else read_counts(data)
    given = given.with_covariates(covariates)
    model = with_covariate_levels(model, given)
    counts = read_for_model(model, given)
    structure, columns = model.structure, model.dynamics.columns
    timeline = Timeline(structure, counts)
    grid = lay_out(model, counts, timeline, _by_interval(model))
    if structure.delays and (step := even_step(timeline, grid, structure.dt)) != structure.dt:
        return prepare(model.with_keys(dt=step), counts)  # A delay's weights are for this step.
    if model.dynamics.lagged:
        _check_even(given, counts, timeline, grid)
    values = np.empty((len(grid.data_rows), len(columns)))
    carried, warnings = np.zeros((len(grid.ends), len(columns))), [*counts.doubts, *counts.notes]
    left_out = {}
    for j, (name, column) in enumerate(columns.items()):
        values[:, j] = counts.table.numbers(name)
        if not (column.counts_interval and counts.gap_meaning(name) == "accumulated"):
            continue
        filled, closing = ~np.isnan(values[:, j]), counts.closing.get(name, ())
        carried[:, j], first = carried_rows(filled, closing, grid)
        cell = int(filled.argmax()), j
        if first < 0 and structure.t0 is None and cell[0] < min(closing, default=len(filled)):
            left_out[cell], values[cell] = values[cell], np.nan
            warnings.append(
                f"The first value of {owner_of(name)} is left out, as it counts from before the "
                "model starts. To use it, give the model a t0."
            )
    _check_shared_gaps(model, counts, carried)
    parameters = Parameters(structure, timeline.time_of)
    clock = make_clock(model, counts, timeline, grid, values)
    made = Problem(model, counts, parameters, timeline, grid, clock, values, carried, (), left_out)
    return replace(made, warnings=(*dict.fromkeys(warnings), *_missing_notes(made)))


def _check_shared_gaps(model: Model, counts: ModelCounts, carried: np.ndarray) -> None:
    """Refuse gaps that differ between the levels of a column which counts across its levels."""
    names = list(model.dynamics.columns)
    for name, column in model.dynamics.observed.items():
        own = [names.index(x) for x in model.structure.observed.names(name) if column.mixes_levels]
        if np.ptp(carried[:, own], axis=1).any() if own else False:
            raise InputError(
                f"{counts.table.name}: each level of {name} counts events in others, so the gaps "
                "that a later value covers must be the same in all. Use --gaps missing."
            )


def _missing_notes(problem: Problem) -> list[str]:
    """Return a sentence for each column that lacks values, with all its levels together."""
    notes, model, rows = [], problem.model, len(problem.values)
    empty = dict(zip(problem.columns, np.isnan(problem.values).sum(axis=0).tolist(), strict=True))
    for name in model.structure.observe:
        scalars = model.structure.observed.names(name)
        seen = [scalar for scalar in scalars if empty[scalar] < rows]
        if unseen := [scalar for scalar in scalars if empty[scalar] == rows]:
            which = listed(unseen, 5) if seen else name
            notes.append(f"Every cell of {which} is empty, so it tells the model nothing.")
        events = model.dynamics.columns[scalars[0]].counts_interval
        if seen and (gaps := gaps_in_words(sum(empty[x] for x in seen), problem.skipped * events)):
            held = events and "accumulated" in map(problem.counts.gap_meaning, seen)
            meaning = "The next value holds a gap's counts" if held else "Missing is not zero"
            notes.append(f"In {rows:,} rows, {name} has {gaps}. {meaning}.")
    return notes


def gaps_in_words(missing: int, absent: int) -> str:
    kinds = {"missing cell": missing, "skipped interval": absent}
    return " and ".join(counted(n, kind) for kind, n in kinds.items() if n)


def restore(description: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> Problem:
    """Return the problem that a result was made from, given its `description` and `tables`."""
    periods = description["periods"]
    kept = {name: saved_table(f"the saved {name}", tables[name], periods[name]) for name in periods}
    counts = ModelCounts(
        kept["data"],
        kept["data"].times,
        covariates=kept.get("covariates"),
        closing=description.get("closing", {}),
        options=description.get("options", {}),
        **description["reading"],
    )
    return prepare(_model_from(json.dumps(description["definition"])), counts)


@lru_cache(maxsize=4)
def _model_from(definition: str) -> Model:
    """Build a model once: a report restores its fit often, and kernels are slow to make."""
    return Model(**json.loads(definition))


def _prepared_with(model: Model, counts: Counts, values: np.ndarray) -> Problem:
    return replace(prepare(model, counts), values=values)


def _by_interval(model: Model) -> bool:
    """Test whether it matters how time divides into reporting intervals."""
    columns = model.dynamics.columns.values()
    counting = any(column.counts_interval for column in columns)
    return counting or model.dynamics.lagged or not columns


def free_name(name: str, taken: Any) -> str:
    """Return a column name that is not yet taken."""
    return free_name(f"{name}_", taken) if name in taken else name


def _check_even(given: Counts, counts: ModelCounts, timeline: Timeline, grid: Grid) -> None:
    if (short := np.diff(grid.ends) < (1 - SLACK) * timeline.interval).any():
        row = int(np.searchsorted(grid.data_rows, short.argmax() + 1))
        own = np.flatnonzero(given.times.labels == counts.times.labels[row])
        place = given.place(int(own[0])) if len(own) else counts.place(row)
        raise InputError(
            f"{place}: this is not a whole number of intervals after the row "
            "before, which the model's lag needs. Check the time, or set --interval."
        )
