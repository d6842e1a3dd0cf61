"""Links as they are written, in a column of the list or in a table of contacts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from epinfer.errors import InputError
from epinfer.linelist.model.questions import column_option
from epinfer.linelist.reading.findings import ListTable, ReadingLog, spot
from epinfer.linelist.reading.ids import WEB_ADDRESS, Ids, other_id_column
from epinfer.linelist.reading.times import NOT_GIVEN, NOT_KNOWN
from epinfer.tables import Table
from epinfer.tables.cells import UNKNOWN, folded, quoted

MARKS = {
    **dict.fromkeys(("index", "imported", "import", "index case"), "imported"),
    **dict.fromkeys((UNKNOWN, "untraced", *NOT_KNOWN), "untraced"),
}
STRANGERS = "Contacts who are not in the list are ignored"
FROM = ("from", "infector", "source", "source_case", "source_id", "infector_id", "infector_case")
TO = ("to", "infectee", "case_id", "id", "target", "infectee_id", "case", "infectee_case")


class Mention(NamedTuple):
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


def in_column(
    table: Table, column: str | None, cells: Sequence[str | None], case_of: Sequence[int], ids: Ids
) -> list[Mention]:
    """Return each id or mark in a column's cells."""
    return [
        Mention(case_of[row], name, table, row, column)
        for row, text in enumerate(cells)
        for name in _names(text, ids)
    ]


def _names(text: str | None, ids: Ids) -> list[str]:
    if text is None or text in ids or folded(text) in MARKS:
        return [text] if text else []
    return [] if folded(text) in NOT_GIVEN else ids.split(text)


def is_mark(name: str, ids: Ids) -> bool:
    return folded(name) in MARKS and name not in ids


def holds_ids(
    mentions: Sequence[Mention], ids: Ids, used: Iterable[str], add_absent: bool, found: ReadingLog
) -> bool:
    """Test whether a list's column of sources names cases. If not, the problem is recorded."""
    named = [mention for mention in mentions if not is_mark(mention.source, ids)]
    names = [mention.source for mention in named]
    if not names or any(name in ids for name in names):
        return True
    first, web = named[0], any(map(WEB_ADDRESS.search, names))
    if add_absent and not web:
        return True
    other, count = other_id_column(first.table, names, used)
    if 2 * count > len(names):
        advice = _use_other(other, count, len(names))
    else:
        advice = ". If it does not say who infected whom, ignore it with --column source=none."
        if not web and not any(name.count(" ") > 1 for name in names):
            advice += " If it names cases that have no row, use --absent-sources add."
    found.problems.append(
        f"{first.table.name}, {first.place}: {quoted(first.source)} is not in the list, and no "
        f"value in that column is an id{advice}"
    )
    return False


def in_contacts(
    sheet: ListTable, given: Mapping[str, str], ids: Ids, found: ReadingLog
) -> list[Mention]:
    """Return the links in a table of contacts whose infectees are in the list."""
    table, (start, end) = sheet.table, _ends(sheet.table, given)
    mentions, strangers, nameless = [], [], []
    pairs = zip(sources_written(sheet, start), sheet.plain.text(end), strict=True)
    for row, (source, name) in enumerate(pairs):
        if name is None:
            nameless.append(f"{spot(table, row, end)}: the infected case is not named")
        elif (case := ids.find(name, spot(table, row, end))) is None:
            strangers.append(name)
        else:
            mentions += [Mention(case, part, table, row, start) for part in _names(source, ids)]
    found.fault(table, nameless)
    doubt_missing(sheet, start, ids, found)
    ids.report_doubts(table, found)
    found.note(STRANGERS, strangers)
    return mentions


def _ends(table: Table, given: Mapping[str, str]) -> Iterator[str]:
    for role, names in (("from", FROM), ("to", TO)):
        if not (column := table.column(given[role]) if role in given else table.find(*names)):
            raise InputError(
                f"{table.name} needs a column '{role}' (or {', '.join(names[1:4])}). Name another "
                f"with --column {role}=NAME, and add --undirected if its links have no direction."
            )
        yield column


def contacts_match(
    contacts: ListTable,
    table: Table,
    roles: Mapping[str, str],
    given: Mapping[str, str],
    ids: Ids,
    found: ReadingLog,
) -> bool:
    """Test whether contacts are named by the list's ids. If not, the problem is recorded."""
    texts = (text for end in _ends(contacts.table, given) for text in contacts.table.text(end))
    names = [text for text in texts if text and not is_mark(text, ids)]
    matched = sum(name in ids for name in names) if "id" in roles else 0
    other, count = other_id_column(table, names, roles.values())
    if not names or (matched and ("id" in given or 2 * matched >= count)):
        return True
    share = f"only {matched:,} of {len(names):,} names match" if matched else "no contact matches"
    column = f"'{roles['id']}'" if "id" in roles else "an id"
    advice = (
        _use_other(other, count, len(names))
        if count
        else f". The first is {quoted(names[0])}. Name the columns that hold the same ids with "
        "--column id=NAME, --column from=NAME and --column to=NAME."
    )
    found.problems.append(f"{contacts.table.name}: {share} {column} in {table.name}{advice}")
    return False


def _use_other(column: str, count: int, total: int) -> str:
    share = "all" if count == total else f"{count:,} of {total:,}"
    return f", but {share} match '{column}'. Use {column_option('id', column)}."
