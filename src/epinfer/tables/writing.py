"""Files that are never left half written, and CSV that is safe to open in a spreadsheet."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from epinfer.errors import InputError
from epinfer.inputs import spare_inputs
from epinfer.tables.cells import Cell, escape_formula


def check_file_destination(path: str | os.PathLike, overwrite: bool = False) -> None:
    """Raise the error that writing a file would, and write nothing."""
    file = Path(path).expanduser()
    spare_inputs(file)
    try:
        if file.exists() and not file.is_file():
            raise InputError(f"Cannot write {file}: it is a folder or a device. Name a file.")
        if file.exists() and not overwrite:
            raise InputError(
                f"{file} already exists. Choose another name, or replace it with --overwrite "
                "(overwrite=True in Python)."
            )
        nearest = next(folder for folder in file.absolute().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from error


@contextmanager
def whole_file(path: str | os.PathLike, overwrite: bool = False) -> Iterator[BinaryIO]:
    """A stream whose bytes become the file only if the block ends without an error."""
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
        scratch.unlink(missing_ok=True)


def write_csv(frame: pd.DataFrame, path: str | os.PathLike, overwrite: bool = False) -> None:
    """Write a table's columns as UTF-8 CSV, with numbers in full and missing cells empty."""
    with whole_file(path, overwrite) as stream:
        _as_text(frame).to_csv(stream, index=False, lineterminator="\n")


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.rename(columns=_safe)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biufmM":
            safe.isetitem(position, column.astype(object).map(_safe))
    return safe


def _safe(cell: Cell) -> Cell:
    # Before Python 3.13, `csv` leaves a lone carriage return unquoted, where it ends the row.
    return escape_formula(re.sub(r"\r\n?", "\n", cell)) if isinstance(cell, str) else cell
