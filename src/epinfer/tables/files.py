"""Text files and workbooks as rows of cells, within the stated limits."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from epinfer.errors import InputError, suggest
from epinfer.tables.cells import Cell, Merged, as_text, folded, is_missing

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

MAX_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 10_000_000

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_ENCODING_ADVICE = "Save it as CSV UTF-8, or name its encoding, as in --encoding shift_jis."
_SAMPLE = 16_000


class Grid(NamedTuple):
    """The rows of a file that hold anything, each with its line or row number."""

    name: str
    rows: list[list[Cell]]
    numbers: list[int]
    delimiter: str | None
    """None for a workbook."""


def check_size(name: str, rows: int, columns: int, cells: int) -> None:
    """Refuse a table that is past the limits."""
    sizes = (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (cells, MAX_CELLS, "cells"),
    )
    for size, limit, unit in sizes:
        if size > limit:
            raise InputError(
                f"{name} has over {limit:,} {unit}, which is the limit. "
                "Keep only the rows and columns that the analysis needs."
            )


def read_grid(path: Path, sheet: str | int | None, encoding: str | None) -> Grid:
    """Read a file by what it holds, whatever its extension."""
    try:
        with path.expanduser().open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB, which is the limit.")
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _read_workbook(str(path), data, sheet)
    return _read_text(str(path), _decode(str(path), data, encoding))


def _decode(name: str, data: bytes, encoding: str | None) -> str:
    import chardet

    if encoding is None:
        # Among all encodings, a table's few accented letters are too little to choose by.
        found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=MAX_BYTES)
        encoding = found["encoding"]
    if encoding is None:
        raise InputError(f"{name} is neither a workbook nor plain text. {_ENCODING_ADVICE}")
    try:
        return data.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"Cannot read {name} as {encoding}: {error}. {_ENCODING_ADVICE}"
        ) from error


def _read_text(name: str, text: str) -> Grid:
    import clevercsv

    text = text.removeprefix("\ufeff").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    sample = text if len(text) <= _SAMPLE else text[:_SAMPLE].rsplit("\n", 1)[0]
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    delimiter = (dialect and dialect.delimiter) or ","
    lines = text.count("\n")
    check_size(name, lines, 0, lines + text.count(delimiter))
    return _grid(name, _records(name, text, delimiter), delimiter)


def _records(name: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on."""
    parse = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    lines = [*io.StringIO(text + "\n"), "\n"]
    reader, line = parse(lines), 1
    try:
        for row in reader:
            if reader.line_num > line:
                # A stray quotation mark is harmless within a line, but must not swallow others.
                next(parse(lines[line - 1 : reader.line_num], strict=True))
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: a quotation mark is not closed, or a cell is too long ({error})."
        ) from error


def _grid(name: str, records: Iterable[tuple[int, list[Cell]]], delimiter: str | None) -> Grid:
    grid = Grid(name, [], [], delimiter)
    for number, row in records:
        if not all(map(is_missing, map(as_text, row))):
            grid.rows.append(row)
            grid.numbers.append(number)
    width = max(map(len, grid.rows), default=0)
    check_size(name, len(grid.rows), width, len(grid.rows) * width)
    return grid


def _read_workbook(name: str, data: bytes, choice: str | int | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(b"PK"):
            _check_unpacked_size(name, data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            # OpenDocument files cannot report merged cells, and say so if asked.
            merges = b"opendocument" not in data[:200]
            sheet = book.get_sheet_by_name(
                _sheet_name(name, book, choice), load_merged_cells=merges
            )
            if len(book.sheet_names) > 1:
                name = f"{name}, sheet '{sheet.name}'"
            check_size(name, sheet.height, sheet.width, sheet.height * sheet.width)
            first_row = sheet.start[0] + 1 if sheet.start else 1
            return _grid(name, enumerate(_sheet_rows(sheet, merges), first_row), None)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError) as error:
        raise InputError(f"Cannot read {name} as a workbook: {error}.") from error


def _check_unpacked_size(name: str, data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB, the limit.")


def _sheet_name(name: str, book: "CalamineWorkbook", choice: str | int | None) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if choice is not None:
        known = {str(number): title for number, title in enumerate(shown, 1)}
        known |= {folded(sheet.name): sheet.name for sheet in sheets}
        if folded(str(choice)) not in known:
            raise InputError(f"{name} has no sheet '{choice}'. {suggest(str(choice), shown)}")
        return known[folded(str(choice))]
    if len(shown) > 1:
        # An empty sheet is no candidate, and nor is a column of notes beside a real table.
        sizes = {title: _least_side(book, title) for title in shown}
        shown = [s for s in shown if sizes[s] > 1] or [s for s in shown if sizes[s]]
    if not shown:
        raise InputError(f"{name} is empty.")
    if len(shown) > 1:
        raise InputError(f"{name} has several sheets. Name one with --sheet: {', '.join(shown)}.")
    return shown[0]


def _least_side(book: "CalamineWorkbook", title: str) -> int:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    return min(sheet.height, sheet.width)


def _sheet_rows(sheet: "CalamineSheet", merges: bool) -> list[list[Cell]]:
    """A sheet's cells, with a label merged down several rows given to each of them."""
    from python_calamine import CellError

    rows: list[list[Cell]] = [
        [cell.value if isinstance(cell, CellError) else cell for cell in row]
        for row in sheet.to_python(preserve_errors=True)
    ]
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges if merges else ():
        if 0 <= first - top < sheet.height and 0 <= column - left < sheet.width:
            cell = rows[first - top][column - left]
            below = Merged(as_text(cell)) if isinstance(cell, int | float) else cell
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = below
    return rows
