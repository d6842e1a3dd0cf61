"""Links as they are written, in a column of the list or in a table of contacts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from epinfer.errors import InputError
from epinfer.linelist.reading.ids import WEB_ADDRESS, Ids, other_id_column
from epinfer.linelist.reading.log import ListTable, ReadingLog, spot
from epinfer.tables import Table
from epinfer.tables.cells import NOT_GIVEN, NOT_KNOWN, UNKNOWN, folded, quoted

MARKS = {
    **dict.fromkeys(("index", "imported", "import", "index case"), "imported"),
    **dict.fromkeys((UNKNOWN, "untraced", *NOT_KNOWN), "untraced"),
}
STRANGERS = "Contacts who are not in the list are ignored"
FROM = ("from", "infector", "source", "source_case", "source_id", "infector_id", "infector_case")
TO = ("to", "infectee", "case_id", "id", "target", "infectee_id", "case", "infectee_case")


class WrittenLink(NamedTuple):
    """A case, its source as written, and where that is written."""

    case: int
    source: str
    table: Table
    row: int
    column: str | None

    @property
    def place(self) -> str:
        return spot(self.table, self.row, self.column)


def sources_written(sheet: ListTable, column: str | None) -> list[str | None]:
    """Read a column of sources, in which 'unknown' is no missing value but says something."""
    if column is None:
        return [None] * len(sheet.table)
    cells = zip(sheet.table.text(column), sheet.plain.written(column), strict=True)
    return [UNKNOWN if folded(cell) == UNKNOWN else text for text, cell in cells]


def doubt_missing(sheet: ListTable, column: str | None, ids: Ids, found: ReadingLog) -> None:
    """Refuse a source that is both an id and one of the user's words for a missing cell."""
    cells = zip(sheet.table.text(column), sheet.plain.text(column), strict=True) if column else ()
    faults = (
        f"{spot(sheet.table, row, column)}: {quoted(plain)} is an id, but is also given to --na"
        for row, (text, plain) in enumerate(cells)
        if plain and not text and plain in ids
    )
    found.fault(sheet.table, faults, "Give that case another id.")


def names_in(text: str | None, ids: Ids) -> list[str]:
    """Return the ids or the mark in one cell."""
    if text is None or text in ids or folded(text) in MARKS:
        return [text] if text else []
    return [] if folded(text) in NOT_GIVEN else ids.split(text)


def is_mark(name: str, ids: Ids) -> bool:
    """Test whether a source is a word such as "imported", and nobody's id."""
    return folded(name) in MARKS and name not in ids


def holds_ids(
    stated: Sequence[WrittenLink],
    ids: Ids,
    used: Iterable[str],
    add_absent: bool,
    found: ReadingLog,
) -> bool:
    """Test whether a list's column of sources names cases. If not, the problem is recorded."""
    named = [link for link in stated if not is_mark(link.source, ids)]
    names = [link.source for link in named]
    if not names or any(name in ids for name in names):
        return True
    first, web = named[0], any(map(WEB_ADDRESS.search, names))
    if add_absent and not web:
        return True
    count, advice = other_id_column(first.table, names, used)
    if 2 * count <= len(names):
        advice = ". If it does not say who infected whom, ignore it with --column source=none."
        if not web and not any(name.count(" ") > 1 for name in names):
            advice += " If it names cases that have no row, use --absent-sources add."
    found.problems.append(
        f"{first.table.name}, {first.place}: {quoted(first.source)} is not in the list, and no "
        f"value in that column is an id{advice}"
    )
    return False


def contact_columns(table: Table, given: Mapping[str, str]) -> Iterator[str]:
    """Yield the columns of sources and of infectees in a table of contacts."""
    for role, names in (("from", FROM), ("to", TO)):
        if not (column := table.column(given[role]) if role in given else table.find(*names)):
            raise InputError(
                f"{table.name} needs a column '{role}' (or {', '.join(names[1:4])}). Name another "
                f"with --column {role}=NAME, and add --undirected if its links have no direction."
            )
        yield column
