"""Who infected whom, from a source column and a contacts table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from epinfer.errors import InputError, suggest
from epinfer.linelist.cases import Cases, listed
from epinfer.tables import Table
from epinfer.tables.cells import quoted

IMPORTED = ("index", "imported", "import", "index case")
UNTRACED = ("unknown", "untraced")
FROM = ("from", "infector", "source", "source_case", "source_id", "infector_id")
TO = ("to", "infectee", "case_id", "id", "target", "infectee_id", "case")
_SEPARATORS = re.compile(r"\s*[/;,|]\s*|\s+or\s+")


class Mention(NamedTuple):
    """A source as written, the row of its case, and where it was written."""

    case: int
    source: str
    place: str


def _key(name: str) -> str:
    """What survives a spreadsheet, which turns 01 into 1 and 1 into 1.0."""
    number = re.fullmatch(r"0*(\d+?)(?:[.,]0+)?", name)
    return number[1] if number else name.casefold()


class Ids:
    """Finds a row by its id: as written, or else as a spreadsheet may have changed it."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.names: list[str] = []
        self._exact: dict[str, int] = {}
        self._loose: dict[str, list[int]] = {}
        for name in ids:
            self.add(name)

    def add(self, name: str) -> int:
        self._exact[name] = row = len(self.names)
        self._loose.setdefault(_key(name), []).append(row)
        self.names.append(name)
        return row

    def find(self, name: str, place: str) -> int | None:
        alike = self._loose.get(_key(name), [])
        # Among 1 and 01, even an exact 1 may be what a spreadsheet left of 01.
        if name in self._exact and (len(alike) == 1 or name != _key(name) or not name.isdecimal()):
            return self._exact[name]
        if len(alike) > 1:
            raise InputError(
                f"{place}: '{name}' could mean {listed(self.names[row] for row in alike)}, which "
                "a spreadsheet does not tell apart. Give these cases clearly different ids."
            )
        return alike[0] if alike else None

    def split(self, text: str, place: str) -> list[str]:
        """The candidates in a cell. An id may itself contain a separator."""
        if self.find(text, place) is not None:
            return [text]
        return [part for part in _SEPARATORS.split(text) if part] or [text]


def rows_with(table: Table, column: str, value: object) -> list[int]:
    chosen = table.where(column, value)
    places = {chosen.place(row) for row in range(len(chosen))}
    return [row for row in range(len(table)) if table.place(row) in places]


def _sources_written(table: Table, column: str) -> list[str | None]:
    """In any other column 'unknown' is a missing value, but here it says something."""
    texts = table.text(column)
    with suppress(InputError):
        for row in rows_with(table, column, "unknown"):
            texts[row] = "unknown"
    return texts


def in_column(table: Table, column: str, ids: Ids) -> Iterator[Mention]:
    for row, text in enumerate(_sources_written(table, column)):
        if text is not None:
            place = table.place(row, column)
            yield from (Mention(row, name, place) for name in ids.split(text, place))


def in_contacts(table: Table, columns: dict[str, str], ids: Ids) -> tuple[list[Mention], list[str]]:
    """The links in a contacts table, and the infectees that are not in the list."""
    found = []
    for role, names in (("from", FROM), ("to", TO)):
        found.append(table.column(columns[role]) if role in columns else table.find(*names))
        if found[-1] is None:
            raise InputError(
                f"{table.name} needs a column '{role}' (or {listed(names[1:4])}). Name another "
                f"with --column {role}=NAME."
            )
    start, end = map(str, found)
    mentions, strangers = [], []
    pairs = zip(_sources_written(table, start), table.text(end), strict=True)
    for row, (source, name) in enumerate(pairs):
        if name is None:
            raise InputError(f"{table.place(row, end)}: the infected case is not named.")
        if (case := ids.find(name, table.place(row, end))) is None:
            strangers.append(name)
        elif source is not None:
            place = table.place(row, start)
            mentions += [Mention(case, part, place) for part in ids.split(source, place)]
    return mentions, strangers


def resolve(
    mentions: Sequence[Mention], ids: Ids, add_absent: bool
) -> tuple[dict[int, list[int]], dict[int, str]]:
    """Each case's candidates in the order written, and the marks 'imported' and 'untraced'."""
    sources: dict[int, list[int]] = {}
    marks: dict[int, Mention] = {}
    for mention in mentions:
        case, name, place = mention
        source = ids.find(name, place)
        if source in (None, case) and name.casefold() in IMPORTED + UNTRACED:
            marks[case] = mention
            continue
        if source is None and not add_absent:
            raise InputError(
                f"{place}: the source {quoted(name)} of case {ids.names[case]} is not in the list. "
                f"{suggest(name, ids.names[:5000])} To enter it as a case with no dates, use "
                "--absent-sources add."
            )
        if source == case:
            raise InputError(f"{place}: case {name} is given as its own source.")
        source = ids.add(name) if source is None else source
        if source not in sources.setdefault(case, []):
            sources[case].append(source)
    for case, (_, name, place) in marks.items():
        if case in sources:
            raise InputError(
                f"{place}: case {ids.names[case]} is marked '{name}', but also has the source "
                f"{ids.names[sources[case][0]]}. Keep one of the two."
            )
    return sources, {
        case: "imported" if mark.source.casefold() in IMPORTED else "untraced"
        for case, mark in marks.items()
    }


def find_cycle(cases: Cases) -> list[int]:
    """Cases that are each other's sources, if there are any."""
    stuck = set(range(len(cases))) - set(cases.order)
    visited: dict[int, int] = {}
    case = min(stuck, default=None)
    while case is not None and case not in visited:
        visited[case] = len(visited)
        case = next(source for source in cases.sources[case] if source in stuck)
    return [] if case is None else list(visited)[visited[case] :]
