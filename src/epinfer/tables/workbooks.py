"""A sheet of a workbook as rows of cells."""

import io
import re
import zipfile
from pathlib import PurePosixPath
from xml.etree import ElementTree

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from epinfer.errors import InputError, suggest
from epinfer.tables.cells import Cell, Merged, as_text, folded, quoted
from epinfer.tables.files import MAX_CELLS, Grid, check_size, make_grid

MAX_UNPACKED_BYTES = 500_000_000

_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c [^<>]*?\br=["']([A-Z]{1,3})(\d{1,7})["'][^<>]*+(?<!/)>"""
)


def read_workbook(name: str, data: bytes, choice: str | int | None) -> Grid:
    try:
        if data.startswith(b"PK"):
            _check_unpacked_size(name, data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            titles = _candidates(name, book, choice)
            # OpenDocument files cannot report merged cells, and say so if asked.
            merges = b"opendocument" not in data[:200]
            if data.startswith(b"PK"):
                _check_extents(name, data, titles)
            sheets = [book.get_sheet_by_name(title, load_merged_cells=merges) for title in titles]
            sheet = _the_table(name, sheets)
            if len(book.sheet_names) > 1:
                name = f"{name}, sheet {quoted(sheet.name)}"
            check_size(name, sheet.height, sheet.width, sheet.height * sheet.width)
            first_row = sheet.start[0] + 1 if sheet.start else 1
            return make_grid(name, enumerate(_sheet_rows(sheet, merges), first_row), None)
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Damage raises many kinds, and a Rust panic is no Exception.
        raise InputError(f"Cannot read {name} as a workbook: {str(error)[:200]!r}.") from error


def _check_unpacked_size(name: str, data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB, the limit.")


def _check_extents(name: str, data: bytes, titles: list[str]) -> None:
    """Find a far-off cell before loading, which would set aside memory for all that it spans."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for title, member in _sheet_members(archive).items():
            cells = _FILLED_CELL.finditer(archive.read(member) if title in titles else b"")
            if not (last_rows := {cell[1].decode(): int(cell[2]) for cell in cells}):
                continue
            right, lowest = (
                max(last_rows, key=_column_number),
                max(last_rows, key=last_rows.__getitem__),
            )
            if _column_number(right) * last_rows[lowest] > MAX_CELLS:
                far = " and ".join(f"{c}{last_rows[c]}" for c in sorted({right, lowest}))
                raise InputError(
                    f"{name}, sheet {quoted(title)}, reaches {far}, so it spans over "
                    f"{MAX_CELLS:,} cells, which is the limit. Clear any stray cell."
                )


def _column_number(letters: str) -> int:
    return sum(26**k * (ord(letter) - 64) for k, letter in enumerate(reversed(letters)))


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """Where an .xlsx file keeps each sheet."""
    index = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
    if not (members := set(archive.namelist())).issuperset(index):
        return {}
    book, links = (ElementTree.fromstring(archive.read(member)) for member in index)
    paths = {
        link.get("Id"): str(PurePosixPath("/xl", link.get("Target", "")))[1:] for link in links
    }
    return {
        sheet.attrib["name"]: paths[link]
        for sheet in book.iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id") and paths.get(link) in members
    }


def _candidates(name: str, book: CalamineWorkbook, choice: str | int | None) -> list[str]:
    """The sheet that was asked for, or else all that are visible."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if choice is None:
        return shown
    known = {str(number): title for number, title in enumerate(shown, 1)}
    known |= {folded(sheet.name): sheet.name for sheet in sheets}
    if folded(str(choice)) not in known:
        raise InputError(f"{name} has no sheet '{choice}'. {suggest(str(choice), shown)}")
    return [known[folded(str(choice))]]


def _the_table(name: str, sheets: list[CalamineSheet]) -> CalamineSheet:
    """An empty sheet is no candidate, and nor is a column of notes beside a real table."""
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if not tables:
        raise InputError(f"{name} is empty.")
    if len(tables) > 1:
        titles = ", ".join(sheet.name for sheet in tables)
        raise InputError(f"{name} has several sheets. Name one with --sheet: {titles}.")
    return tables[0]


def _sheet_rows(sheet: CalamineSheet, merges: bool) -> list[list[Cell]]:
    """A sheet's cells, with a label merged down several rows given to each of them."""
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
