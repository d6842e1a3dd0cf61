"""A sheet of a workbook as rows of cells."""

import io
import re
from zipfile import ZipFile

import python_calamine as calamine

from epinfer.errors import InputError, suggest
from epinfer.tables.cells import Cell, Merged, Unsaved, as_text, folded, quoted
from epinfer.tables.files import MAX_CELLS, CellGrid, cell_grid, check_size
from epinfer.tables.markup import (
    Markup,
    column_number,
    counts_from_1904,
    read_markup,
    sheet_members,
)

MAX_UNPACKED_BYTES = 500_000_000

_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c [^<>]*?\br=["']([A-Z]{1,3})(\d{1,7})["'][^<>]*+(?<!/)>"""
)


def read_workbook(name: str, data: bytes, choice: str | int | None) -> CellGrid:
    """Read the chosen sheet, or the only one that holds a table."""
    try:
        archive = ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        if archive and sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB, the limit.")
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            titles = _candidates(name, book, choice)
            # calamine cannot report an OpenDocument file's merged cells, and says so if asked.
            merges = b"opendocument" not in data[:200]
            if archive:
                _check_extents(name, archive, titles)
            sheets = [book.get_sheet_by_name(title, load_merged_cells=merges) for title in titles]
            sheet = _the_table(name, sheets)
            if len(book.sheet_names) > 1:
                name = f"{name}, sheet {quoted(sheet.name)}"
            markup = read_markup(archive, sheet.name) if archive else Markup()
            grid = _grid(name, sheet, markup, merges)
            return grid._replace(from_1904=counts_from_1904(data, archive))
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Damage raises many kinds, and a Rust panic is no Exception.
        raise InputError(f"Cannot read {name} as a workbook: {str(error)[:200]!r}.") from error


def _check_extents(name: str, archive: ZipFile, titles: list[str]) -> None:
    """Find a far-off cell before loading, which would set aside memory for all that it spans."""
    for title, member in sheet_members(archive).items():
        cells = _FILLED_CELL.finditer(archive.read(member) if title in titles else b"")
        if not (last_rows := {cell[1].decode(): int(cell[2]) for cell in cells}):
            continue
        right, lowest = max(last_rows, key=column_number), max(last_rows, key=last_rows.__getitem__)
        if column_number(right) * last_rows[lowest] > MAX_CELLS:
            far = " and ".join(f"{c}{last_rows[c]}" for c in sorted({right, lowest}))
            raise InputError(
                f"{name}, sheet {quoted(title)}, reaches {far}, so it spans over "
                f"{MAX_CELLS:,} cells, which is the limit. Clear any stray cell."
            )


def _candidates(name: str, book: calamine.CalamineWorkbook, choice: str | int | None) -> list[str]:
    """Return the sheet that was asked for, or else all that are visible."""
    sheets = [
        sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    shown = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    if choice is None:
        return shown
    known = {str(number): title for number, title in enumerate(shown, 1)}
    known |= {folded(sheet.name): sheet.name for sheet in sheets}
    if folded(str(choice)) not in known:
        raise InputError(f"{name} has no sheet '{choice}'. {suggest(str(choice), shown)}")
    return [known[folded(str(choice))]]


def _the_table(name: str, sheets: list[calamine.CalamineSheet]) -> calamine.CalamineSheet:
    """Choose the one sheet that holds a table, and is not empty or a mere column of notes."""
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if not tables:
        raise InputError(f"{name} is empty.")
    if len(tables) > 1:
        titles = ", ".join(sheet.name for sheet in tables)
        raise InputError(f"{name} has several sheets. Name one with --sheet: {titles}.")
    return tables[0]


def _grid(name: str, sheet: calamine.CalamineSheet, markup: Markup, merges: bool) -> CellGrid:
    """Return a sheet's cells, with a label merged down several rows given to each of them."""
    corners = [*filter(None, (sheet.start, sheet.end)), *markup.unsaved]
    (top, left), (bottom, right) = (map(f, zip(*corners, strict=True)) for f in (min, max))
    height, width = bottom - top + 1, right - left + 1
    check_size(name, height, width, height * width)
    rows: list[list[Cell]] = [[""] * width for _ in range(height)]
    read: list[list[Cell]] = sheet.to_python(preserve_errors=True)
    down, along = (sheet.start[0] - top, sheet.start[1] - left) if sheet.start else (0, 0)
    for row, cells in zip(rows[down:], read, strict=False):
        row[along : along + len(cells)] = (
            c.value if isinstance(c, calamine.CellError) else c for c in cells
        )
    for at, column in markup.unsaved:
        rows[at - top][column - left] = Unsaved("(no value)")
    for (first, column), (last, _) in sheet.merged_cell_ranges if merges else markup.merges:
        if 0 <= first - top < height and 0 <= column - left < width:
            cell = rows[first - top][column - left]
            below = Merged(as_text(cell)) if isinstance(cell, int | float) else cell
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = below
    grid = cell_grid(name, enumerate(rows, top + 1), None)
    return grid._replace(hidden=frozenset(row + 1 for row in markup.hidden_rows))
