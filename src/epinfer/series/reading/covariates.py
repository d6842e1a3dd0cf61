"""The covariates' table: which of its columns holds the times, and what the model reads of it."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from epinfer.errors import InputError, listed
from epinfer.model import Model
from epinfer.series.reading.cells import Cells
from epinfer.series.reading.levels.layout import Layout, by_scalar, dimensions_of, own_levels
from epinfer.series.reading.levels.margins import Margin
from epinfer.series.reading.periods import calendar_parts
from epinfer.series.reading.table import Counts, ModelCounts, TimedTable, timed_table
from epinfer.series.reading.times import row_times
from epinfer.series.time.spans import in_model_unit
from epinfer.tables import Table
from epinfer.tables.weeks import period_named


def with_covariate_levels(model: Model, counts: Counts) -> Model:
    """Give each covariate that states no dimension those by which its table varies it."""
    structure, table = model.structure, counts.covariates
    bare = [name for name in structure.covariates if name not in structure.packer.dims]
    if table is None or not (bare and dimensions_of(model)):
        return model
    if isinstance(table, TimedTable):
        layout = Layout(model, table, {}, ())
        found = {name: [*next(iter(layout.headings(name, ()).values()), ())] for name in bare}
    else:
        source = _Source(model, counts, table)
        found = {name: source.dimensions(name) for name in bare}
    if not any(found.values()):
        return model
    stated = {}
    for name, how in structure.covariates.items():
        by = [*(found.get(name) or structure.packer.dims.get(name, ()))]
        stated[name] = {"by": by, "interpolation": how} if by else how
    return model.with_keys(covariates=stated)


def read_covariates(model: Model, counts: Counts) -> TimedTable | None:
    """Return the model's covariates in time order, if it has any, with a column for each level."""
    if not (names := model.structure.covariates):
        return None
    if (table := counts.covariates) is None:
        raise InputError(
            f"The model needs {listed(names)}. Give their table with --covariates FILE."
        )
    if isinstance(table, TimedTable):
        scalars = [scalar for name in names for scalar in model.structure.packer.names(name)]
        return timed_table(table.name, table.times, {name: table.numbers(name) for name in scalars})
    source = _Source(model, counts, table)
    columns = {scalar: x for name in names for scalar, x in source.columns(name).items()}
    return timed_table(table.name, source.times, columns)


class _Source:
    """A user's table of covariates, with its times read."""

    def __init__(self, model: Model, counts: Counts, table: Table) -> None:
        options = counts.options if isinstance(counts, ModelCounts) else vars(counts)
        renamed = options.get("columns", {})
        labels = [renamed.get(dim, dim) for dim in dimensions_of(model)] + [*dimensions_of(model)]
        self.column = column = _time_column(model, counts, table, labels)
        period = counts.times.period if column == table.find(counts.times.name) else None
        weeks = counts.times.numbering or options.get("weeks")
        each = row_times(table, column, period=period, weeks=weeks)
        self.times = each.in_order()
        self.slots = np.searchsorted(self.times.labels, each.labels)
        if each.yearless or period_named(column) == options.get("period"):
            self.times = in_model_unit(self.times, options.get("period"), model.structure)
        self.structure, self.layout = model.structure, Layout(model, table, renamed, [column])

    def dimensions(self, name: str) -> list[str]:
        """List the dimensions whose levels have values of their own."""
        cells = self._cells(name, ())
        margins = (Margin(cells, dim, len(self.layout.axes[dim].labels)) for dim in cells.levels)
        return [margin.dimension for margin in margins if _varies(margin)]

    def columns(self, name: str) -> dict[str, np.ndarray]:
        """Return the values of each of a covariate's scalars, with NaN where a time has none."""
        layout, packer = self.layout, self.structure.packer
        dims = packer.dims.get(name, ())
        cells = own_levels(self._cells(name, dims), dims, layout)
        for dim in dims:
            if absent := layout.absent(cells, dim, layout.table):
                raise InputError(layout.lacks(name, dim, absent))
        for dim in [dim for dim in cells.levels if dim not in dims]:
            cells = _one_value(name, Margin(cells, dim, len(layout.axes[dim].labels)))
        cells.refuse_repeats([self.column, *self.structure.covariates], summable=False)
        columns = {scalar: np.full(len(self.times.labels), np.nan) for scalar in packer.names(name)}
        for values, part in zip(columns.values(), by_scalar(cells, dims, layout), strict=True):
            values[part.slot] = part.values
        return columns

    def _cells(self, name: str, dims: Sequence[str]) -> Cells:
        layout = self.layout
        others = (x for x in self.structure.covariates if x != name)
        found = layout.headings(name, dims)
        if not found and all(layout.table.find(x) or layout.headings(x, ()) for x in others):
            found = layout.headings("", dims)
        if not found and any(dim not in layout.columns for dim in dims):
            raise InputError(layout.wanting(name, dims, self.structure.packer.names(name)[0]))
        found = found or {layout.table.column(name): {}}
        cells = Cells.read(layout.table, [*found], self.slots, counts=False)
        return layout.labelled(cells, [*found.values()], dims)


def _varies(margin: Margin) -> bool:
    """Test whether levels have values of their own: some differ, or they are given apart."""
    given = margin.cells.take((margin.codes >= 0) & margin.cells.filled)
    if len(set(given.levels[margin.dimension])) < 2:
        return False
    levels = Margin(given, margin.dimension, margin.size)
    return levels.repeated() is None or len(given) < 2 * len(set(levels.groups))


def _one_value(name: str, margin: Margin) -> Cells:
    if (cells := margin.totals()) is None and (cells := margin.repeated()) is None:
        raise InputError(
            f"{margin.cells.table.name} has several values of '{name}' at one time, by "
            f"{margin.dimension}. Add that to the covariate's `by`, or choose rows with --where."
        )
    return cells


def _time_column(model: Model, counts: Counts, table: Table, labels: Sequence[str]) -> str:
    """Choose the covariates' column of times.

    Dated counts look for dates first. After that comes the column named as their times are, and
    then the first that `where` has not narrowed to one value.
    """
    used = {table.find(name) for name in model.structure.covariates}
    used |= set(map(table.find, labels)) - {table.find(counts.times.name)}
    varied = [name for name in table.columns if name not in used and len(set(table.text(name))) > 1]
    alike = [name for name in varied if name == table.find(counts.times.name)]
    column = next(chain(alike, varied, table.columns))
    if not counts.times.dated:
        return column
    dates = (name for name in (*alike, *varied) if table.holds_dates(name))
    years = (name for name in table.columns if column in calendar_parts(table, name))
    return next(chain(dates, years), column)
