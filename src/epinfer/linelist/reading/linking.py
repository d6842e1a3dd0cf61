"""Gathering a list's links from all the places where they may be written."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from epinfer.linelist.reading import written_links
from epinfer.linelist.reading.ids import Ids, key, other_id_column, people
from epinfer.linelist.reading.links import Links, are_mutual
from epinfer.linelist.reading.log import ListTable, ReadingLog, spot
from epinfer.linelist.reading.roles import Roles, source_onsets
from epinfer.linelist.reading.written_links import WrittenLink, is_mark
from epinfer.tables.cells import quoted


@dataclass
class Linker:
    """Finds a list's people and links. The fields from `given` on are the user's options."""

    found: ReadingLog
    sheet: ListTable
    contacts: ListTable | None
    roles: Roles
    given: Mapping[str, str]
    imported: Mapping[str, object]
    add_absent: bool
    undirected: bool

    def __post_init__(self) -> None:
        self.table, self.column = self.sheet.table, self.roles.get("source")
        self.written = written_links.sources_written(self.sheet, self.column)
        self.paired = self._holds_pairs()
        self.ids, self.case_of = people(
            self.sheet.plain, self.roles.get("id"), self.paired, self.found
        )
        self.listed = len(self.ids.names)
        """How many cases have rows. Those that are only named as sources come after them."""
        self.links = Links(self.ids, self._excluded(), self.found)

    def gather(self) -> list[int]:
        """Fill in `links`, and give the source whose dates each row may hold, or -1."""
        marked = self._marked_imports()
        written_links.doubt_missing(self.sheet, self.column, self.ids, self.found)
        stated = self._in_pairs() if self.paired else self._in_source_column()
        self._take(stated, self.undirected)
        self._in_related_column()
        with self.found.catching():
            self._take(self._in_contacts(), self.undirected)
        faults = (
            f"{spot(self.table, row)}: case {self.ids.names[self.case_of[row]]} is marked as "
            f"imported by '{column}', but has a source"
            for row, column in marked.items()
            if self.case_of[row] in self.links.sources
        )
        self.found.fault(self.table, faults, "Keep one of the two.")
        self.links.marks |= {self.case_of[row]: "imported" for row in marked}
        source_of, named = [-1] * len(self.table), Counter(link.row for link in stated)
        for link in (each for each in stated if named[each.row] == 1):
            source = self.ids.find(link.source, link.place)
            if source is not None and (self.paired or source >= self.listed):
                source_of[link.row] = source
        return source_of

    def _holds_pairs(self) -> bool:
        """Test whether rows give their sources' onsets, and no chain's first case has a row."""
        if self.contacts or not source_onsets(self.roles):
            return False
        if "id" not in self.roles:
            return True
        named = {
            key(name) for text in filter(None, self.written) for name in (text, *Ids().split(text))
        }
        rows = zip(self.table.text(self.roles["id"]), self.written, strict=True)
        roots = (name for name, text in rows if not text or key(text) in written_links.MARKS)
        return not any(name and key(name) in named for name in roots)

    def _excluded(self) -> Ids:
        """Return the people that --where leaves out. Their sources among the rest are noted."""
        whole = self.sheet.whole
        if len(whole) == len(self.table) or self.paired or "id" not in self.roles:
            return Ids()
        names = whole.text(self.roles["id"])
        rows = [row for row, name in enumerate(names) if name and name not in self.ids]
        if self.column:
            cells = (cell for cell in whole.take(rows).text(self.column) if cell)
            sources = (name for cell in cells for name in self.ids.split(cell) if name in self.ids)
            self.found.note("--where lowers R, as it leaves out people infected by", sources)
        return Ids(names[row] or "" for row in rows)

    def _marked_imports(self) -> dict[int, str]:
        """Return the rows that --imported marks, each with the column that does so."""
        marked: dict[int, str] = {}
        for name, wanted in self.imported.items():
            column = self.table.column(name)
            personal = column in (self.roles.get("id"), self.column)
            personal |= len(self.sheet.plain.group_rows(column)) == len(self.table)
            for rows in self.sheet.plain.rows_with(column, wanted, private=personal):
                marked |= dict.fromkeys(rows, column)
        for row, column in marked.items():
            if column == self.column and (self.written[row] or "") not in self.ids:
                self.written[row] = None
        return marked

    def _in_column(self, column: str | None, cells: list[str | None]) -> list[WrittenLink]:
        """Return each id or mark in a column's cells."""
        return [
            WrittenLink(self.case_of[row], name, self.table, row, column)
            for row, text in enumerate(cells)
            for name in written_links.names_in(text, self.ids)
        ]

    def _in_pairs(self) -> list[WrittenLink]:
        """Return each pair's link. An infector with an onset and no id is a person of their own."""
        table = self.table
        onsets = (table.text(column) for column in source_onsets(self.roles))
        dated = {row for texts in onsets for row, text in enumerate(texts) if text}
        stated = self._in_column(self.column, self.written)
        stated = [x for x in stated if not (x.row in dated and is_mark(x.source, self.ids))]
        return stated + [
            WrittenLink(self.case_of[row], f"infector {row + 1}", table, row, None)
            for row in sorted(dated - {link.row for link in stated})
        ]

    def _in_source_column(self) -> list[WrittenLink]:
        stated = self._in_column(self.column, self.written)
        if "id" not in self.roles and not all(is_mark(link.source, self.ids) for link in stated):
            self.found.problems.append(
                f"{self.table.name} has links but no ids. Name them with --column id=NAME. If "
                f"'{self.column}' does not say who infected whom, use --column source=none."
            )
            return []
        if any(link.source in self.links.excluded for link in stated):
            return stated
        used = self.roles.values()
        return stated * written_links.holds_ids(stated, self.ids, used, self.add_absent, self.found)

    def _in_related_column(self) -> None:
        """Take a column of related cases. Unless it was named, it must hold ids and be alone."""
        if not (column := self.roles.get("related")):
            return
        related = self._in_column(column, self.table.text(column))
        names = {link.source for link in related if not is_mark(link.source, self.ids)}
        known = sum(name in self.ids for name in names) * ("id" in self.roles)
        others = self.column or self.contacts or self.paired
        if "related" not in self.given and (2 * known <= len(names) or others):
            del self.roles["related"]
        elif names and not known:
            self.found.problems.append(f"{self.table.name}: no value in '{column}' is an id.")
        else:
            self._take(related, undirected=True)

    def _in_contacts(self) -> list[WrittenLink]:
        """Return the links in the table of contacts whose infectees are in the list."""
        if not (sheet := self.contacts):
            return []
        table, (start, end) = sheet.table, written_links.contact_columns(sheet.table, self.given)
        if not self._contacts_match([*table.text(start), *table.text(end)], table.name):
            return []
        stated, strangers, nameless = [], [], []
        pairs = zip(written_links.sources_written(sheet, start), sheet.plain.text(end), strict=True)
        for row, (source, name) in enumerate(pairs):
            if name is None:
                nameless.append(f"{spot(table, row, end)}: the infected case is not named")
            elif (case := self.ids.find(name, spot(table, row, end))) is None:
                strangers.append(name)
            else:
                names = written_links.names_in(source, self.ids)
                stated += [WrittenLink(case, part, table, row, start) for part in names]
        self.found.fault(table, nameless)
        written_links.doubt_missing(sheet, start, self.ids, self.found)
        self.ids.report_doubts(table, self.found)
        self.found.note(written_links.STRANGERS, strangers)
        return stated

    def _contacts_match(self, cells: list[str | None], file: str) -> bool:
        """Test whether contacts are named by the list's ids. If not, the problem is recorded."""
        names = [text for text in cells if text and not is_mark(text, self.ids)]
        matched = sum(name in self.ids for name in names) if "id" in self.roles else 0
        count, advice = other_id_column(self.table, names, self.roles.values())
        if not names or (matched and ("id" in self.given or 2 * matched >= count)):
            return True
        share = (
            f"only {matched:,} of {len(names):,} names match" if matched else "no contact matches"
        )
        column = f"'{self.roles['id']}'" if "id" in self.roles else "an id"
        advice = advice or (
            f". The first is {quoted(names[0])}. Name the columns that hold the same ids with "
            "--column id=NAME, --column from=NAME and --column to=NAME."
        )
        self.found.problems.append(f"{file}: {share} {column} in {self.table.name}{advice}")
        return False

    def _take(self, stated: list[WrittenLink], undirected: bool) -> None:
        if not stated:
            return
        if not self.paired and (undirected or are_mutual(stated, self.ids)):
            self.links.add_undirected(stated)
        else:
            self.links.add(stated, self.add_absent or self.paired)
