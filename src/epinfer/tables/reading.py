"""`read_table`, the one entry point for every table that a user brings."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias
from zoneinfo import ZoneInfo

import pandas as pd

from epinfer.errors import InputError, check_choice
from epinfer.system.inputs import STANDARD_INPUT
from epinfer.tables.cells import as_text, group_key
from epinfer.tables.dates import ORDERS, REPAIRS
from epinfer.tables.files import read_bytes, read_text
from epinfer.tables.frames import array_table, frame_table, is_array, parquet_table
from epinfer.tables.layout import table_in
from epinfer.tables.table import Table
from epinfer.tables.weeks import NUMBERINGS

TableSource: TypeAlias = str | os.PathLike | pd.DataFrame | pd.Series | Table

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_SIGNATURE = b"PAR1\x15"
_DECIMALS = {None: None, ".": ".", "point": ".", ",": ",", "comma": ","}


def read_table(
    source: TableSource,
    *,
    where: Mapping[str, object] | None = None,
    sheet: str | int | None = None,
    na: str | float | Iterable[str | float] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    weeks: str | None = None,
    timezone: str | None = None,
) -> Table:
    """Read delimited text, a workbook, Parquet or a DataFrame.

    Args:
        source: A path, which may be gzipped; "-" for standard input; a DataFrame; or a `Table`.
        where: Keep the rows that have each column's value, or one of a list of values.
        sheet: A workbook's sheet, by name or by position from 1.
        na: One or more further words, or codes such as -99, for a cell that is not known.
        date_order: "dmy" or "mdy", where the dates leave it open. Where they look as if a
            spreadsheet swapped day and month, "swapped" or "as-written".
        decimal: "point" or "comma", or the mark itself, where the numbers leave it open.
        encoding: The encoding of text that is in neither Unicode nor Windows-1252.
        weeks: "iso" or "mmwr": how weeks are numbered.
        timezone: A zone such as "Europe/Berlin", into which to convert times that state theirs.

    Returns:
        The cells, which are read as text, numbers or dates only when asked for.

    Example:
        >>> from epinfer.tables import read_table
        >>> read_table("sir_reports.csv", where={"week": 2}).numbers("reports")
        array([37.])
    """
    check_choice("--date-order", date_order, (*ORDERS, *REPAIRS))
    check_choice("--weeks", weeks, NUMBERINGS)
    _check_zone(timezone)
    if decimal not in _DECIMALS:
        raise InputError(f"--decimal must be point or comma, not {decimal!r}.")
    table = source_table(source, sheet, encoding)
    for column, wanted in (where or {}).items():
        table = table.where(column, wanted)
    words = [na] if isinstance(na, str | int | float) else na or ()
    context = table._context
    return replace(
        table.with_missing({group_key(as_text(word)) for word in words}),
        _decimal=_DECIMALS[decimal] or table._decimal,
        _date_order=date_order or table._date_order,
        _context=context._replace(
            weeks=weeks or context.weeks, timezone=timezone or context.timezone
        ),
    )


def _check_zone(name: str | None) -> None:
    try:
        if name is not None:
            ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"--timezone must name a zone, such as Europe/Berlin or UTC, not {name!r}."
        ) from None


def source_table(
    source: object, sheet: str | int | None = None, encoding: str | None = None, corner: str = ""
) -> Table:
    """Read a source by what it holds, whatever its extension.

    `corner` heads the rows' labels where nothing else does, so that they are never left out.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source)
        unnamed = corner and frame.index.names == [None]
        return frame_table(frame.rename_axis(index=corner) if unnamed else frame)
    if is_array(source):
        return array_table(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A table must be a path or a DataFrame, not a {type(source).__name__}.")
    name = "standard input" if (path := Path(source)) == STANDARD_INPUT else str(path)
    data = read_bytes(name, path)
    if data.startswith(_PARQUET_SIGNATURE):
        return parquet_table(name, data)
    if not data.startswith(_WORKBOOK_SIGNATURES):
        return table_in(read_text(name, data, encoding), corner)
    from epinfer.tables.workbooks import read_workbook

    return table_in(read_workbook(name, data, sheet), corner)
