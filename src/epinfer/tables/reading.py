"""The one entry point for every table that a user brings."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from epinfer.errors import InputError
from epinfer.tables.dates import ORDERS
from epinfer.tables.files import Grid, read_bytes, read_text
from epinfer.tables.frames import frame_table
from epinfer.tables.layout import table_in
from epinfer.tables.table import Table

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DECIMALS = {None: None, ".": ".", "point": ".", ",": ",", "comma": ","}


def read_table(
    source: str | os.PathLike | pd.DataFrame | pd.Series,
    *,
    where: Mapping[str, object] | None = None,
    sheet: str | int | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read delimited text, a workbook or a DataFrame.

    `where` keeps the rows that have each column's value. The other options are needed only when
    a file leaves them open: `sheet` is a name or a position from 1, `date_order` is "dmy" or
    "mdy", and `decimal` is "point" or "comma", or the mark itself.
    """
    if date_order is not None and date_order not in ORDERS:
        raise InputError(f"--date-order must be dmy or mdy, not {date_order!r}.")
    if decimal not in _DECIMALS:
        raise InputError(f"--decimal must be point or comma, not {decimal!r}.")
    if isinstance(source, pd.DataFrame | pd.Series):
        table = frame_table(pd.DataFrame(source))
    elif isinstance(source, str | os.PathLike):
        table = table_in(_read_file(Path(source), sheet, encoding))
    else:
        raise InputError(f"A table must be a path or a DataFrame, not a {type(source).__name__}.")
    for column, wanted in (where or {}).items():
        table = table.where(column, wanted)
    return replace(table, _decimal=_DECIMALS[decimal], _date_order=date_order)


def _read_file(path: Path, sheet: str | int | None, encoding: str | None) -> Grid:
    """Read a file by what it holds, whatever its extension."""
    if not (data := read_bytes(path)).startswith(_WORKBOOK_SIGNATURES):
        return read_text(str(path), data, encoding)
    from epinfer.tables.workbooks import read_workbook

    return read_workbook(str(path), data, sheet)
