"""The covariates' table: which of its columns holds the times, and what the model reads of it."""

from itertools import chain

from epinfer.errors import InputError, listed
from epinfer.model import Model
from epinfer.series.reading.periods import calendar_parts
from epinfer.series.reading.table import Counts, ModelCounts, TimedTable, timed_table
from epinfer.series.reading.times import refuse_repeats, row_times
from epinfer.series.time.spans import in_model_unit
from epinfer.tables import Table
from epinfer.tables.weeks import period_named


def read_covariates(model: Model, counts: Counts) -> TimedTable | None:
    """Return the model's covariates in time order, if it has any."""
    if not (names := model.structure.covariates):
        return None
    if (table := counts.covariates) is None:
        raise InputError(
            f"The model needs {listed(names)}. Give their table with --covariates FILE."
        )
    if isinstance(table, TimedTable):
        return timed_table(table.name, table.times, {name: table.numbers(name) for name in names})
    options = counts.options if isinstance(counts, ModelCounts) else vars(counts)
    column = _time_column(model, counts, table)
    period = counts.times.period if column == table.find(counts.times.name) else None
    weeks = counts.times.numbering or options.get("weeks")
    times = row_times(table, column, period=period, weeks=weeks)
    refuse_repeats(table, times.labels, [column, *names], summable=False)
    times = times.in_order()
    columns = {name: table.numbers(name)[times.rows] for name in names}
    if times.yearless or period_named(column) == options.get("period"):
        times = in_model_unit(times, options.get("period"), model.structure)
    return timed_table(table.name, times, columns)


def _time_column(model: Model, counts: Counts, table: Table) -> str:
    """Choose the covariates' column of times.

    Dated counts look for dates first. After that comes the column named as their times are, and
    then the first that `where` has not narrowed to one value.
    """
    used = {table.find(name) for name in model.structure.covariates}
    varied = [name for name in table.columns if name not in used and len(set(table.text(name))) > 1]
    alike = [name for name in varied if name == table.find(counts.times.name)]
    column = next(chain(alike, varied, table.columns))
    if not counts.times.dated:
        return column
    dates = (name for name in (*alike, *varied) if table.holds_dates(name))
    years = (name for name in table.columns if column in calendar_parts(table, name))
    return next(chain(dates, years), column)
