"""Reading a file or standard input, and cutting its text into cells, within the stated limits."""

import csv
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

from epinfer.errors import InputError
from epinfer.system.inputs import STANDARD_INPUT
from epinfer.tables.cells import Cell, as_text, is_missing
from epinfer.tables.date_formats import is_value

MAX_BYTES = 100_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 10_000_000

_GZIP_SIGNATURE = b"\x1f\x8b"
_SEPARATORS = ",;\t|"
_SAMPLE = 16_000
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
    limits = {"rows": MAX_ROWS, "columns": MAX_COLUMNS, "cells": MAX_CELLS}
    for size, (unit, limit) in zip((rows, columns, cells), limits.items(), strict=True):
        if size > limit:
            raise InputError(
                f"{name} has over {limit:,} {unit}, which is the limit. "
                "Keep only the rows and columns that the analysis needs."
            )


def read_bytes(name: str, path: Path) -> bytes:
    """Read a file, or standard input for `-`, and unpack it if it is gzipped."""
    try:
        if path == STANDARD_INPUT:
            data = _piped(sys.stdin.buffer)
        else:
            with path.expanduser().open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    if data.startswith(_GZIP_SIGNATURE) and len(data) <= MAX_BYTES:
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name} is a damaged gzip file: {error}.") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} holds over {MAX_BYTES // 10**6} MB, which is the limit.")
    return data


@lru_cache(maxsize=1)
def _piped(stream: BinaryIO) -> bytes:
    """Read a pipe and keep its bytes, as some commands go back to their table."""
    return stream.read(MAX_BYTES + 1)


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
    """Decode delimited text, and cut it into cells."""
    text = _decode(name, data, encoding).removeprefix("\ufeff").replace("\0", "")
    for kind, opening in _OTHER_FORMATS.items():
        if opening.match(text[:1000]):
            raise InputError(
                f"{name} is {kind}, not a table. Export it as CSV, or in Python pass a DataFrame."
            )
    delimiter = _separator(text)
    lines = text.count("\n")
    check_size(name, lines, 0, lines + text.count(delimiter))
    return cell_grid(name, _records(name, text, delimiter), delimiter)


def _separator(text: str) -> str:
    """Choose, of the marks that cut a header and its rows, the one that leaves values whole.

    Evenness only breaks ties, as a decimal comma in every row cuts as evenly as any separator.
    """
    sample = text if len(text) <= _SAMPLE else text[:_SAMPLE].rsplit("\n", 1)[0][:_SAMPLE]
    cuts = {mark: _rows(sample, mark) for mark in _SEPARATORS if mark in sample}
    if len(cuts) < 2:
        return next(iter(cuts), ",")
    from clevercsv.detect_pattern import pattern_score  # Slow to import.
    from clevercsv.dialect import SimpleDialect

    heights = {mark: _height(rows) for mark, rows in cuts.items()}
    return max(
        (mark for mark in cuts if heights[mark] >= 0.75 * max(heights.values())),
        key=lambda mark: (
            sum(len(cell) for row in cuts[mark] if len(row) > 1 for cell in row if is_value(cell)),
            pattern_score(sample, SimpleDialect(mark, '"', "")),
        ),
    )


def _rows(sample: str, mark: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(sample), delimiter=mark, skipinitialspace=True)
    return [[*map(as_text, row)] for row in rows if any(row)]


def _height(rows: list[list[str]]) -> int:
    """Return how many rows are cut, from the first that could be a header."""
    for i, (row, below) in enumerate(pairwise(rows)):
        if len(row) > 1 and len(below) > 1 and not is_value(row[0]):
            return sum(len(row) > 1 for row in rows[i:])
    return 0


def _records(name: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line that it starts on."""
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
    """Collect the numbered rows that hold anything."""
    grid = CellGrid(name, [], [], delimiter)
    for number, row in records:
        if not all(map(is_missing, map(as_text, row))):
            grid.rows.append(tuple(row))  # The garbage collector keeps revisiting lists.
            grid.numbers.append(number)
    width = max(map(len, grid.rows), default=0)
    check_size(name, len(grid.rows), width, len(grid.rows) * width)
    return grid
