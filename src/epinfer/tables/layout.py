"""Finding the table in a grid, among titles, totals, notes and row numbers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import mode

from epinfer.errors import InputError
from epinfer.tables.cells import TOTALS, Cell, as_text, folded, is_missing, quoted
from epinfer.tables.date_formats import SERIALS, is_value, spell
from epinfer.tables.dates import DateContext
from epinfer.tables.files import CellGrid
from epinfer.tables.table import Table

_SEARCHED_ROWS = 50
_PROSE = re.compile(r"^(```|\*|# )|:( |$)|[a-z] [a-z]+ [a-z]")
_NOTE = re.compile(r"[*#] [a-z]{3}|(notes?|(data )?sources?):", re.I)
_CUT_NUMBER = re.compile(r"(?:^|,) *([1-9]\d{0,2},\d{3})(?:,|\.\d)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_HXL_TAG = re.compile(r"#[a-z]\w+( ?\+[a-z]\w*)*")


def table_in(grid: CellGrid, corner: str = "") -> Table:
    """Return the table that a file holds. `corner` stands for a first heading that is empty."""
    if not grid.rows:
        raise InputError(f"{grid.name} is empty.")
    word = "line" if grid.delimiter else "row"
    top = _header_row(grid)
    header = [as_text(cell) for cell in grid.rows[top]]
    header[0] = header[0] or corner
    dated = len(header) > 2 and not header[0] and all(map(spell, filter(None, header)))
    if not dated and all(is_value(text) or is_missing(text) for text in header):
        raise InputError(
            f"{grid.name}, {word} {grid.numbers[top]}: the table starts with values. "
            "Add a row of column names above them."
        )
    end = len(grid.rows)
    while len(header) > 1 and end > top + 1 and _is_footnote(grid.rows[end - 1]):
        end -= 1
    end -= _ends_with_total(grid.rows[top:end])
    start = top + 1 + (end > top + 2 and all(map(_HXL_TAG.fullmatch, _filled(grid.rows[top + 1]))))
    rows, numbers = grid.rows[start:end], grid.numbers[start:end]
    _check_widths(grid, top, end)
    columns = [[row[i] if i < len(row) else None for row in rows] for i in range(len(header))]
    table = assemble(grid.name, header, columns, numbers, word, grid.delimiter == ",")
    title = " ".join(text for row in grid.rows[:top] for text in _filled(row))
    return replace(
        table,
        header_advice=_header_advice(grid, top, columns),
        _context=DateContext(title=title, from_1904=grid.from_1904),
        _hidden=grid.hidden,
    )


def _header_advice(grid: CellGrid, top: int, columns: Sequence[Sequence[Cell]]) -> str:
    """Advise on a header whose row above or below seems to hold names too."""

    def advice(upper: int) -> str:
        return (
            f" Its header seems to take two rows ({grid.numbers[upper]} and "
            f"{grid.numbers[upper + 1]}). Join them into one row of column names."
        )

    header, below = [*map(as_text, grid.rows[top])], [as_text(column[0]) for column in columns]
    if not any(map(is_value, below)):
        named = [i for i, text in enumerate(below) if _heads_values(text, columns[i])]
        unnamed = any(not header[i] or header.count(header[i]) > 1 for i in named)
        if unnamed and below[0] in ("", header[0]):
            raise InputError(f"{grid.name} cannot be read as it stands.{advice(top)}")
        if len(named) > 1 or (named and not below[0]):
            return advice(top)
    above = _filled(grid.rows[top - 1]) if top else []
    if len(above) > 1 and _names_only(above) and grid.numbers[top - 1] + 1 == grid.numbers[top]:
        return advice(top - 1)
    return ""


def _heads_values(text: str, column: Sequence[Cell]) -> bool:
    under = [text for text in map(as_text, column[1:_SEARCHED_ROWS]) if not is_missing(text)]
    return not is_missing(text) and bool(under) and all(map(is_value, under))


def _check_widths(grid: CellGrid, top: int, end: int) -> None:
    """Refuse a row whose cells were pushed to the right by a separator inside one of them."""
    width, lengths = len(grid.rows[top]), list(map(len, grid.rows[top + 1 : end]))
    usual = max(width, mode(lengths)) if lengths else width
    for i, length in enumerate(lengths, top + 1):
        if length > width and (extra := _filled(grid.rows[i][width:])):
            fault = f"{quoted(extra[0])} lies beyond the {width} columns"
        elif length > usual and (cut := _CUT_NUMBER.search(f"{grid.delimiter}".join(grid.rows[i]))):
            fault = f"{quoted(cut[1])} may be one number, as there are more cells than the columns"
        else:
            continue
        raise InputError(
            f"{grid.name}, line {grid.numbers[i]}: {fault} named on line {grid.numbers[top]}. "
            f"A cell that holds {grid.delimiter!r} needs quotation marks around it."
        )


def assemble(
    name: str,
    header: Sequence[str],
    columns: Sequence[Sequence[Cell]],
    labels: Sequence[object],
    row_word: str,
    english: bool,
) -> Table:
    """Make a table of these columns, less unnamed ones that are empty or number the rows."""
    if not labels:
        raise InputError(f"{name} has no rows of data.")
    kept = [i for i, heading in enumerate(header) if heading or any(map(as_text, columns[i]))]
    if len(kept) > 2 and header[kept[0]] in ("", "Unnamed: 0") and _counts_rows(columns[kept[0]]):
        del kept[0]
    names = tuple(_CONTROL.sub(" ", header[i]) or f"column {i + 1}" for i in kept)
    cells = [columns[i] for i in kept]
    return Table(name, names, cells, range(len(labels)), labels, row_word, english)


def _counts_rows(column: Sequence[Cell]) -> bool:
    """Test whether a column looks like the row numbers that R and pandas write."""
    texts = [as_text(cell) for cell in column]
    whole = all(text.isdecimal() and len(text) < 8 for text in texts)
    return whole and min(map(int, texts)) < SERIALS[0]


def _filled(row: Sequence[Cell]) -> list[str]:
    return [text for text in map(as_text, row) if text]


def _names_only(row: Sequence[str]) -> bool:
    return not any(is_value(text) or is_missing(text) for text in row)


def _header_row(grid: CellGrid) -> int:
    """Return the first row that spans the table, unless a later one is plainly the header.

    The search stops at a row that opens with a number or a date, so no data are passed over.
    """
    rows = [_filled(row) for row in grid.rows[:_SEARCHED_ROWS]]
    for i, below in enumerate(rows[1:]):
        if rows[i][0].startswith("# ") and (below[0].startswith("#") or _names_only(below)):
            rows[i] = []  # A comment. Straight above values, it is a header such as "# cases".
    # A row with surplus cells is a fault to report, and must not set the table's width.
    widths = sorted(map(len, rows))
    width = widths[-2] if len(widths) > 2 else widths[-1]
    first = next((i for i, row in enumerate(rows) if len(row) > width / 2), 0)
    for i in range(first + 1, len(rows) - 1):
        row = rows[i]
        if row and is_value(row[0]):
            break
        after_gap = grid.numbers[i] > grid.numbers[i - 1] + 1
        wider = len(row) > max(map(len, rows[:i])) - after_gap
        if _names_only(row) and wider and any(map(is_value, chain(*rows[i + 1 : i + 3]))):
            return i
    return first


def _is_footnote(row: Sequence[Cell]) -> bool:
    """Test whether a row is prose, perhaps cut up by commas, and not a case's bare id."""
    text, *others = _filled(row)
    if others:
        return bool(_NOTE.match(text)) and not any(map(is_value, (text, *others)))
    return not is_value(text) and bool(_PROSE.search(text))


def _ends_with_total(rows: Sequence[Sequence[Cell]]) -> bool:
    """Test whether the last row is the only one labelled as a total. Several make a group."""
    position, label = next((i, text) for i, text in enumerate(map(as_text, rows[-1])) if text)
    return folded(label) in TOTALS and not any(
        len(row) > position and as_text(row[position]) == label for row in rows[:-1]
    )
