"""The people in a list, and finding one by an id as it may have been written."""

import re
from collections.abc import Iterable, Sequence

from epinfer.errors import listed
from epinfer.linelist.model.questions import column_option
from epinfer.linelist.reading.log import ReadingLog, spot
from epinfer.tables import Table
from epinfer.tables.cells import quoted

WEB_ADDRESS = re.compile(r"://|\bwww\.", re.IGNORECASE)
_SEPARATORS = re.compile(r"\s*[/;,|]\s*|\s+or\s+")


def key(name: str) -> str:
    """Return what survives a spreadsheet, which turns 01 into 1 and 1 into 1.0."""
    number = re.fullmatch(r"0*(\d+?)(?:[.,]0+)?", name)
    return number[1] if number else name.casefold()


class Ids:
    """Finds a case by its id: as written, or else as a spreadsheet may have changed it."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names: list[str] = []
        self.places: list[str] = []
        """Where each case is first met."""
        self.doubts: list[str] = []
        """Each lookup that had several answers, led by its place."""
        self.exact: dict[str, int] = {}
        self._loose: dict[str, list[int]] = {}
        for name in names:
            self.add(name)

    def __contains__(self, name: str) -> bool:
        return key(name) in self._loose

    def add(self, name: str, place: str = "") -> int:
        """Enter a case, and return its position."""
        self.exact[name] = case = len(self.names)
        self._loose.setdefault(key(name), []).append(case)
        self.names.append(name)
        self.places.append(place)
        return case

    def find(self, name: str, place: str) -> int | None:
        """Return the position of the case that an id means, and record any doubt."""
        alike = self._loose.get(key(name), [])
        # Among 1 and 01, even an exact 1 may be what a spreadsheet left of 01.
        if name in self.exact and (len(alike) == 1 or name != key(name) or not name.isdecimal()):
            return self.exact[name]
        if len(alike) > 1:
            names = listed((self.names[case] for case in alike), joint="or")
            self.doubts.append(f"{place}: {quoted(name)} could mean {names}")
        return alike[0] if alike else None

    def split(self, text: str) -> list[str]:
        """Return the ids in a cell. One may itself contain a separator."""
        if text in self or WEB_ADDRESS.search(text):
            return [text]
        return [part for part in _SEPARATORS.split(text) if part] or [text]

    def report_doubts(self, table: Table, found: ReadingLog) -> None:
        """Record the lookups from a table that had several answers."""
        advice = "A spreadsheet does not tell these apart. Give them clearly different ids."
        found.fault(table, self.doubts, advice)
        self.doubts = []


def people(
    table: Table, column: str | None, paired: bool, found: ReadingLog
) -> tuple[Ids, list[int]]:
    """Read the ids, and the case of each row. Only pairs may give a case several rows."""
    numbers = [f"{'infectee ' * paired}{row + 1}" for row in range(len(table))]
    ids, case_of, nameless, repeats = Ids(), [], [], []
    for row, name in enumerate(table.text(column) if column else numbers):
        place = spot(table, row)
        if name is None:
            nameless.append(f"{spot(table, row, column)}: the case has no id")
            name = f"at {place}"
        elif name in ids.exact and not paired:
            repeats.append(f"{place}: the id '{name}' is also at {ids.places[ids.exact[name]]}")
            name = f"{name} at {place}"
        case_of.append(ids.exact[name] if name in ids.exact else ids.add(name, place))
    found.fault(table, nameless)
    advice = "Give each case one row; several candidate sources go in one cell, as 2/3."
    found.fault(table, repeats, advice)
    return ids, case_of


def other_id_column(table: Table, names: Sequence[str], used: Iterable[str]) -> tuple[int, str]:
    """Count the most of these names that an unused column of ids holds, and advise using it."""
    keys, most, advice = [*map(key, names)], 0, ""
    for column in table.others(used):
        held = set(map(key, table.written(column)))
        if len(held) > 0.9 * len(table) and (count := sum(k in held for k in keys)) > most:
            most, share = count, "all" if count == len(keys) else f"{count:,} of {len(keys):,}"
            advice = f", but {share} match '{column}'. Use {column_option('id', column)}."
    return most, advice
