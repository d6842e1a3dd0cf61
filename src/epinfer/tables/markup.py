"""Reading from a workbook's own markup what calamine does not report."""

import io
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from epinfer.tables import files

Position = tuple[int, int]
"""A row and a column, from 0."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_FROM_1904 = {
    "xl/workbook.xml": rb"""date1904=["'](1|true)""",
    "content.xml": rb"""null-date [^<>]*date-value=["']1904""",
    # The record BrtWbProp, whose flags follow its length. The lowest is f1904.
    "xl/workbook.bin": rb"(?s)\A(?:(?!\x99\x01).)*+\x99\x01.[%s]"
    % re.escape(bytes(range(1, 256, 2))),
}
_XLS_FROM_1904 = b"\x22\x00\x02\x00\x01\x00\x0e\x00\x02\x00"  # Date1904, then CalcPrecision.


@dataclass
class Markup:
    """The hidden rows, unsaved formulas and merged cells of one sheet."""

    hidden_rows: list[int] = field(default_factory=list)
    unsaved: list[Position] = field(default_factory=list)
    """Formulas that have no value saved with them."""
    merges: list[tuple[Position, Position]] = field(default_factory=list)
    """First and last cells, for OpenDocument files alone."""


def counts_from_1904(data: bytes, archive: ZipFile | None) -> bool:
    """Test whether a workbook numbers its days from 1904, as Excel for the Mac once did."""
    if archive is None:
        return _XLS_FROM_1904 in data
    members = _FROM_1904.keys() & set(archive.namelist())
    return any(re.search(_FROM_1904[member], archive.read(member)) for member in members)


def read_markup(archive: ZipFile, title: str) -> Markup:
    """Return the markup of a sheet in an .xlsx or .ods file. The binary formats give none."""
    if member := sheet_members(archive).get(title):
        stale = re.search(rb"""fullCalcOnLoad=["'](1|true)""", archive.read("xl/workbook.xml"))
        return _excel_markup(archive.read(member), uncalculated=bool(stale))
    if "content.xml" in archive.namelist():
        return _open_document_markup(archive.read("content.xml"), title)
    return Markup()


def sheet_members(archive: ZipFile) -> dict[str, str]:
    """Return where an .xlsx file keeps each sheet."""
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


def column_number(letters: str) -> int:
    """Return 1 for A, and 27 for AA."""
    return sum(26**k * (ord(letter) - 64) for k, letter in enumerate(reversed(letters)))


def _excel_markup(xml: bytes, uncalculated: bool) -> Markup:
    """Find hidden rows, and formulas saved with nothing, or with 0 and a note to Excel."""
    found, row = Markup(), -1
    if not re.search(rb"""[<:]f[ >/]|hidden=["'](1|true)""", xml):
        return found
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        if element.get("hidden") in ("1", "true"):
            found.hidden_rows.append(row)
        for cell in element:
            column = (column_number(cell.get("r", "").rstrip("0123456789")) or column + 2) - 1
            parts = {part.tag.rpartition("}")[2]: part.text for part in cell}
            if "f" in parts and "is" not in parts:
                empty = not parts.get("v") and not ("v" in parts and cell.get("t") == "str")
                if empty or (uncalculated and parts["v"] == "0"):
                    found.unsaved.append((row, column))
        element.clear()
    return found


def _open_document_markup(xml: bytes, title: str) -> Markup:
    found, row, inside = Markup(), 0, False
    if not re.search(rb"rows-spanned|:formula=|:visibility=", xml):
        return found
    for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            inside = element.get(f"{_TABLE}name") == title
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            if inside:
                row = _note_row(found, element, row)
            element.clear()
    return found


def _note_row(found: Markup, element: ElementTree.Element, row: int) -> int:
    """Add what one element says of the rows that it stands for, and give the next row."""
    after, column = row + _number(element, "rows-repeated"), 0
    if element.get(f"{_TABLE}visibility", "visible") != "visible":
        found.hidden_rows += range(row, min(after, files.MAX_ROWS))
    for cell in element:
        if (spanned := _number(cell, "rows-spanned")) > 1:
            found.merges.append(((row, column), (row + spanned - 1, column)))
        if cell.get(f"{_TABLE}formula") and not cell.get(_VALUE_TYPE) and not len(cell):
            found.unsaved.append((row, column))
        column += _number(cell, "columns-repeated")
    return after


def _number(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
