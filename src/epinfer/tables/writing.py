"""Files that are never left half written, and CSV that is safe to open in a spreadsheet."""

import csv
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from epinfer.errors import InputError
from epinfer.system.inputs import spare_inputs
from epinfer.tables.cells import Cell, escape_formula

_SPLIT = r"[;\t\n]"
_SPLIT_FORMULA = re.compile(_SPLIT + r'[ "\x00\xa0\ufeff]*[=+\-@]')


def check_file_destination(path: str | os.PathLike, overwrite: bool = False) -> None:
    """Raise the error that writing a file would, and write nothing."""
    file = Path(path).expanduser()
    spare_inputs(file)
    try:
        if file.exists() and not file.is_file():
            raise InputError(f"Cannot write {file}: it is a folder or a device. Name a file.")
        if file.exists() and not overwrite:
            raise InputError(
                f"{file} already exists. Choose another name, or replace it with --overwrite."
            )
        nearest = next(folder for folder in file.absolute().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from error


@contextmanager
def whole_file(path: str | os.PathLike, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes become the file only if the block ends without an error."""
    check_file_destination(path, overwrite)
    file = Path(path).expanduser().resolve()
    scratch = file.with_name(f".epinfer-writing-{secrets.token_hex(6)}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(file)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_csv(frame: pd.DataFrame, path: str | os.PathLike, overwrite: bool = False) -> None:
    """Write a table's columns as UTF-8 CSV, with numbers in full and missing cells empty."""
    safe, quoting = _with_text(frame, _safe), csv.QUOTE_MINIMAL
    cells = chain(safe.columns, *(column.tolist() for _, column in _text_columns(safe)))
    if any(isinstance(cell, str) and _SPLIT_FORMULA.search(cell) for cell in cells):
        safe, quoting = _safe_to_split(safe), csv.QUOTE_ALL
    with whole_file(path, overwrite) as stream:
        safe.to_csv(stream, index=False, lineterminator="\n", quoting=quoting)


def _safe(text: str) -> str:
    # Before Python 3.13, `csv` leaves a lone carriage return unquoted, where it ends the row.
    return escape_formula(re.sub(r"\r\n?", "\n", text))


def _safe_to_split(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table in which no formula follows a mark at which a spreadsheet may split cells.

    One that does not split at commas heeds quotation marks only at the start of a line. So in
    the later columns a zero-width space follows each mark. `read_table` takes it out.
    """
    later = _with_text(frame.iloc[:, 1:], lambda text: re.sub(_SPLIT, "\\g<0>\u200b", text))
    return pd.concat([frame.iloc[:, :1], later], axis="columns")


def _with_text(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Return a table with each heading or cell that is text changed."""

    def changed(cell: Cell) -> Cell:
        return change(cell) if isinstance(cell, str) else cell

    made = frame.rename(columns=changed)
    for position, column in _text_columns(frame):
        made.isetitem(position, column.astype(object).map(changed))
    return made


def _text_columns(frame: pd.DataFrame) -> list[tuple[int, pd.Series]]:
    return [(i, x) for i, (_, x) in enumerate(frame.items()) if x.dtype.kind not in "biufmM"]
