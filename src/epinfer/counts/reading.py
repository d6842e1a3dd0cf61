"""A table of counts over time, with what the user has said about it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from epinfer.counts.times import Times, first_column, read_times
from epinfer.errors import InputError, suggest
from epinfer.tables import Table, read_table

TableSource: TypeAlias = str | os.PathLike | pd.DataFrame
GAP_MEANINGS = ("missing", "accumulated")
_FRACTION = (
    "is not a whole number. Use --round or a continuous distribution; or, if points group "
    "thousands, --decimal comma"
)
_FILE_OPTIONS = ("na", "date_order", "decimal", "encoding", "timezone")


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Made by `read_counts`. A model decides which of its columns are read."""

    table: Table
    times: Times
    columns: Mapping[str, str] = field(default_factory=dict)
    interval: float | None = None
    dates: str = "end"
    gaps: str | Mapping[str, str] | None = None
    round: bool = False
    covariates: Table | None = None

    def __repr__(self) -> str:
        return f"Counts({self.table.name}: {len(self.table):,} rows by {self.times.name})"

    def with_covariates(self, source: TableSource | Table | None) -> "Counts":
        if source is None:
            return self
        return replace(self, covariates=source if isinstance(source, Table) else read_table(source))

    def values(self, name: str, discrete: bool) -> np.ndarray:
        """The cells of one of the model's observed columns, in time order; NaN where missing."""
        column = self._column(name)
        values = self.table.numbers(column, counts=discrete)
        if discrete:
            values = self._whole(np.floor(values + 0.5) if self.round else values, column)
        return values[self.times.rows]

    def gap_meaning(self, name: str) -> str | None:
        if not isinstance(self.gaps, Mapping):
            return self.gaps
        return self.gaps.get(self.columns.get(name, name)) or self.gaps.get(name)

    def _column(self, name: str) -> str:
        found = (
            self.table.column(self.columns[name]) if name in self.columns else self.table.find(name)
        )
        if found == self.times.name:
            raise InputError(
                f"{self.table.name}: '{found}' cannot hold both the times and the counts. Put the "
                "times first, or name their column with --time."
            )
        if found is None:
            others = [column for column in self.table.columns if column != self.times.name]
            raise InputError(
                f"{self.table.name} has no column '{name}', which the model observes. "
                f"{suggest(name, others)} To match them, use --column {name}=COLUMN."
            )
        return found

    def _whole(self, values: np.ndarray, column: str) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            fractional = np.abs(values - np.rint(values)) > 1e-9
        for wrong, advice in (
            (values < 0, "is negative. Correct it, or empty the cell if the count is unknown"),
            (fractional, _FRACTION),
        ):
            if wrong.any():
                row = int(wrong.argmax())
                place = self.table.place(row, column)
                raise InputError(f"{place}: the model takes a count, but {values[row]} {advice}.")
        return np.rint(values)


def read_counts(
    source: TableSource | Table,
    *,
    time: str | None = None,
    columns: Mapping[str, str] | None = None,
    interval: float | None = None,
    dates: str = "end",
    gaps: str | Mapping[str, str] | None = None,
    round: bool = False,
    covariates: TableSource | Table | None = None,
    where: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    **reading: Any,
) -> Counts:
    """Read a table with one row a time, from a file or a DataFrame.

    Args:
        time: The column of times. Default: the first. Years may have weeks or months beside them.
        columns: The table's name for a column, by the model's name for it.
        interval: The time that one row covers, in the model's unit. Default: the commonest spacing.
        dates: Whether a row's time is the "end" or the "start" of its interval.
        gaps: "missing" or "accumulated", for all columns or by column.
        round: Round counts to whole numbers.
        covariates: The table of the model's covariates, time first.
        where: Keep only the rows with these values, in both tables.
        sheet: The sheet of a workbook.
        reading: `na`, `date_order`, `decimal` and `encoding`, for files that are ambiguous.
    """
    _check_options(interval, dates, gaps)
    table, beside = _tables(source, covariates, where or {}, sheet, reading)
    column = table.column(time) if time else first_column(table, where or ())
    times = read_times(table, column, named=bool(time))
    return Counts(table, times, dict(columns or {}), interval, dates, gaps, round, beside)


def read_count_groups(source: TableSource, by: str, **options: Any) -> dict[str, Counts]:
    """Read a long table as one `Counts` for each value of the column `by`.

    It takes `read_counts`'s options. Covariates are split too, if they have that column.
    """
    reading = {name: options.pop(name) for name in _FILE_OPTIONS if name in options}
    where, time = options.pop("where", None) or {}, options.pop("time", None)
    covariates, sheet = options.pop("covariates", None), options.pop("sheet", None)
    table, beside = _tables(source, covariates, where, sheet, reading)
    time, labels = time or first_column(table, [by, *where]), table.text(by)
    members = table.group_rows(by)
    if "" in members:
        raise InputError(f"{table.place(members[''][0], by)}: this row has no group.")
    split = beside.group_rows(by) if beside is not None and beside.find(by) else None
    groups = {}
    for key, rows in members.items():
        name, own = labels[rows[0]] or key.upper(), beside  # NA may be Namibia.
        if beside is not None and split is not None:
            if key not in split:
                raise InputError(f"{beside.name} has no rows for '{name}'.")
            own = beside.take(split[key])
        groups[name] = read_counts(table.take(rows), time=time, covariates=own, **options)
    return groups


def _tables(
    source: Any, covariates: Any, where: Mapping[str, Any], sheet: str | None, reading: dict
) -> tuple[Table, Table | None]:
    """The counts and covariates, each cut down to the rows that `where` asks for."""
    beside = None if covariates is None else read_table(covariates, **reading)
    for column, value in where.items():
        if beside is not None and beside.find(column):
            beside = beside.where(column, value)
    return read_table(source, where=where, sheet=sheet, **reading), beside


def _check_options(interval: float | None, dates: str, gaps: Any) -> None:
    if interval is not None and not 0 < interval < np.inf:
        raise InputError(f"The interval must be above 0, not {interval}.")
    if dates not in ("end", "start"):
        raise InputError(f"dates must be 'end' or 'start', not {dates!r}.")
    for meaning in gaps.values() if isinstance(gaps, Mapping) else [gaps] if gaps else []:
        if meaning not in GAP_MEANINGS:
            raise InputError(f"A gap is 'missing' or 'accumulated', not {meaning!r}.")
