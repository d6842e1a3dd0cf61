"""`read_counts`: choosing a table's rows and reading their times."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from epinfer.errors import InputError, check_choice, check_options
from epinfer.series.reading.table import Counts
from epinfer.series.reading.times import first_column
from epinfer.series.reading.timing import Timing
from epinfer.series.reading.wide import dated_columns
from epinfer.tables import Table, TableSource, read_table

GAP_MEANINGS = ("missing", "accumulated", "zero")
_SPELLING = ("na", "date_order", "decimal", "encoding", "timezone")
TABLE_OPTIONS = ("covariates", "where", "sheet", "weeks", *_SPELLING)


def read_counts(
    source: TableSource,
    *,
    time: str | None = None,
    columns: Mapping[str, str] | None = None,
    interval: float | None = None,
    dates: str | None = None,
    gaps: str | Mapping[str, str] | None = None,
    round: bool = False,
    cumulative: bool | str | Sequence[str] | None = None,
    negative: str | None = None,
    sum: bool = False,
    first: str | date | float | None = None,
    last: str | date | float | None = None,
    weeks: str | None = None,
    period: str | None = None,
    covariates: TableSource | None = None,
    where: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    **reading: Any,
) -> Counts:
    """Read a table of counts, with its times down a column or its dates across the top.

    Args:
        source: A path, "-" for standard input, a DataFrame, an xarray object or a `Table`.
        time: The column of times. Default: the first. Years may have weeks or months beside them.
        columns: The table's name for a column or a dimension, by the model's name for it.
        interval: The time that one row covers, in the model's unit. Default: the commonest spacing.
        dates: Whether a row's time is the "end" or the "start" of its interval.
            Default: the end, unless the heading says otherwise.
        gaps: "missing", "accumulated" or "zero", for all columns or by column.
        round: Round counts to whole numbers.
        cumulative: Whether the counts are running totals, or the columns that are.
        negative: "missing" leaves out negative counts, as corrections.
        sum: Add up the rows of one time.
        first: The earliest time to use: a number, a date, or a week such as "2021-W03".
        last: The latest time to use.
        weeks: "iso" or "mmwr": the times are weeks, numbered in this way.
        period: "week", "month" or "none": what times such as 2021-01, 202101 or 1 number.
        covariates: The table of the model's covariates, time first.
        where: Keep only the rows with these values, in both tables.
        sheet: The sheet of a workbook.
        reading: `na`, `date_order`, `decimal`, `encoding` and `timezone`, as in `read_table`.

    Returns:
        The rows and their times. Questions about values, and about rows that share a time, wait
        until a model says what they mean.

    Example:
        >>> ei.read_counts("sir_reports.csv", last=10)
        Counts(sir_reports.csv: 10 rows by week)
    """
    _check_options(interval, dates, gaps, negative, period)
    table, beside = read_tables(source, covariates, where, sheet, weeks, **reading)
    if simulated := table.columns[1:2] == ("replicate",):  # As `simulate` writes it.
        table = read_table(table, date_order=reading.get("date_order") or "as-written")
    timing = Timing(table, period or ("week" if weeks else None), first, last, bool(cumulative))
    return Counts(
        **timing.read(time, where or ()),
        timing=timing,
        columns=dict(columns or {}),
        interval=interval,
        dates=dates,
        gaps=gaps,
        round=round,
        covariates=beside,
        cumulative=[cumulative] if isinstance(cumulative, str) else cumulative,
        negative=negative,
        sum=sum,
        weeks=weeks,
        period=period,
        asking=not simulated,
    )


def as_design(data: Counts | TableSource, **options: Any) -> Counts:
    """Read a table for its times and empty cells alone, so that its values raise no question."""
    return replace(data if isinstance(data, Counts) else read_counts(data, **options), asking=False)


def read_count_groups(source: TableSource, by: str, **options: Any) -> dict[str, Counts]:
    """Read a table as one `Counts` for each value of a column.

    Args:
        source: The table, as for `read_counts`.
        by: The column of groups. Covariates are split too, if they have that column.
        options: Those of `read_counts`.

    Returns:
        Each group's counts, by its label, ready for `fit_groups`.

    Example:
        >>> table = pd.DataFrame({"town": [*"aabb"], "week": [1, 2] * 2, "reports": [3, 9, 4, 7]})
        >>> list(ei.read_count_groups(table, "town"))
        ['a', 'b']
    """
    return {
        name: read_counts(table, **own)
        for name, (table, own) in split_groups(source, by, options).items()
    }


def split_groups(
    source: TableSource, by: str, options: Mapping[str, Any]
) -> dict[str, tuple[Table, dict[str, Any]]]:
    """Return each group's rows, with the options that `read_counts` needs for them."""
    table, rest = open_tables(source, options, [by])
    labels, members, beside = table.written(by), table.group_rows(by), rest["covariates"]
    if "" in members:
        raise InputError(f"{table.place(members[''][0], by)}: this row has no group.")
    split = beside.group_rows(by) if beside is not None and beside.find(by) else None
    groups = {}
    for key, rows in members.items():
        name, own = labels[rows[0]], beside
        if split is not None:
            if key not in split:
                raise InputError(f"{beside.name} has no rows for '{name}'.")
            own = beside.take(split[key])
        groups[name] = table.take_groups(by, [rows]), rest | {"covariates": own}
    return groups


def open_tables(
    source: Any, options: Mapping[str, Any], passing: Sequence[str] = ()
) -> tuple[Table, dict[str, Any]]:
    """Open the table of counts, and return it with the covariates and remaining options.

    `passing` are columns of labels, which cannot hold the times.
    """
    own = {name: value for name, value in options.items() if name in TABLE_OPTIONS}
    table, beside = read_tables(source, **own)
    rest = {name: value for name, value in options.items() if name not in own or name == "weeks"}
    passing = [*passing, *(options.get("where") or ())]
    if passing and not (options.get("time") or dated_columns(table)):
        rest["time"] = first_column(table, passing)
    return table, rest | {"covariates": beside}


def read_tables(
    source: Any,
    covariates: Any = None,
    where: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    weeks: str | None = None,
    **reading: Any,
) -> tuple[Table, Table | None]:
    """Return the counts and covariates, each cut down to the rows that `where` asks for."""
    check_options("read_counts", reading, _SPELLING)
    beside = None if covariates is None else read_table(covariates, weeks=weeks, **reading)
    for column, value in (where or {}).items():
        if beside is not None and beside.find(column):
            beside = beside.where(column, value)
    return read_table(source, where=where, sheet=sheet, weeks=weeks, **reading), beside


def _check_options(
    interval: float | None, dates: str | None, gaps: Any, negative: str | None, period: str | None
) -> None:
    if interval is not None and not 0 < interval < np.inf:
        raise InputError(f"The interval must be above 0, not {interval}.")
    check_choice("--dates", dates, ("end", "start"))
    check_choice("--negative", negative, ("missing",))
    check_choice("--period", period, ("week", "month", "none"))
    for meaning in gaps.values() if isinstance(gaps, Mapping) else [gaps] if gaps else []:
        check_choice("--gaps", meaning, GAP_MEANINGS)
