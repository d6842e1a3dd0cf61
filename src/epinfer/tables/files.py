"""Text files as rows of cells, within the stated limits."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from epinfer.errors import InputError
from epinfer.tables.cells import Cell, as_text, is_missing
from epinfer.tables.separators import find_separator

MAX_BYTES = 100_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 10_000_000

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_ENCODING_ADVICE = "Save it as CSV UTF-8, or name its encoding, as in --encoding shift_jis."
_OTHER_FORMATS = {
    "JSON": re.compile(r"""\s*(\[\s*)?(\{\s*"[^"]*"\s*:|\[\s*(\[|"[^"]*"\s*,|-?[\d.]+\s*,))"""),
    "a web page or XML": re.compile(r"\s*<(!doctype|html|table|\?xml)", re.I),
}


class CellGrid(NamedTuple):
    """The rows of a file that hold anything, each with its line or row number."""

    name: str
    rows: list[tuple[Cell, ...]]
    numbers: list[int]
    delimiter: str | None
    """None for a workbook."""
    hidden: frozenset[int] = frozenset()
    """The numbers of the rows that a workbook hides."""
    from_1904: bool = False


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


def _decode(name: str, data: bytes, encoding: str | None) -> str:
    import chardet

    given = encoding
    if encoding is None:
        # Among all encodings, a table's few accented letters are too little to choose by.
        found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=MAX_BYTES)
        encoding = found["encoding"]
    if encoding is None:
        raise InputError(f"{name} is neither a workbook nor plain text. {_ENCODING_ADVICE}")
    try:
        if not given and encoding.lower() in ("windows-1252", "utf-8-sig"):
            data, encoding = b"".join(map(_as_utf8, data.splitlines(keepends=True))), "utf-8"
        return io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"Cannot read {name} as {encoding}: {error}. {_ENCODING_ADVICE}"
        ) from error


def _as_utf8(line: bytes) -> bytes:
    """Recode a line alone, as two programs may each have written some of the lines."""
    try:
        return line.decode().encode()
    except UnicodeError:
        return line.decode("cp1252").encode()


def read_text(name: str, data: bytes, encoding: str | None) -> CellGrid:
    text = _decode(name, data, encoding).removeprefix("\ufeff").replace("\0", "")
    for kind, opening in _OTHER_FORMATS.items():
        if opening.match(text[:1000]):
            raise InputError(
                f"{name} is {kind}, not a table. Export it as CSV, or in Python pass a DataFrame."
            )
    delimiter = find_separator(text)
    lines = text.count("\n")
    check_size(name, lines, 0, lines + text.count(delimiter))
    return cell_grid(name, _records(name, text, delimiter), delimiter)


def _records(name: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Return each row with the line that it starts on."""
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
            f"{name}, line {line}: a quotation mark is not closed, or a cell is too long."
        ) from error


def cell_grid(
    name: str, records: Iterable[tuple[int, list[Cell]]], delimiter: str | None
) -> CellGrid:
    grid = CellGrid(name, [], [], delimiter)
    for number, row in records:
        if not all(map(is_missing, map(as_text, row))):
            grid.rows.append(tuple(row))  # The garbage collector keeps revisiting lists.
            grid.numbers.append(number)
    width = max(map(len, grid.rows), default=0)
    check_size(name, len(grid.rows), width, len(grid.rows) * width)
    return grid
