"""The log of a list's problems and notes. Reading goes on past a problem, to find the others."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple, TypeVar

from epinfer.errors import InputError
from epinfer.linelist.data.cases import Note
from epinfer.tables import Table, read_table
from epinfer.tables.questions import Question

T = TypeVar("T")


class ListTable(NamedTuple):
    """A table as it is to be read, and as it was before the user's options."""

    table: Table
    plain: Table
    """Without the user's words for a missing cell."""
    whole: Table
    """With the rows that --where leaves out as well."""


@dataclass
class ReadingLog:
    """The problems, each of which stops a fit, and the notes, which do not."""

    problems: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def fault(self, table: Table, faults: Iterable[str], advice: str = "") -> None:
        """Record all of a table's faults of one kind, each led by its place, as one problem."""
        if shown := "; ".join(dict.fromkeys(faults)):
            self.problems.append(f"{table.name}, {shown}. {advice}".strip())

    def note(self, text: str, ids: Iterable[str]) -> None:
        """Record a remark on some cases, if there are any."""
        if named := tuple(dict.fromkeys(ids)):
            self.notes.append(Note(text, named))

    def heed(self, table: Table) -> None:
        """Pass on a table's own notes, less the folder that it lies in."""
        self.notes += [Note(text.replace(table.name, file_name(table))) for text in table.notes]

    def answering(self, read: Callable[[Table, str], T], table: Table, column: str) -> T:
        """Read a column. Each question is recorded, and given its likeliest answer."""
        asked: list[str] = []
        while True:
            try:
                return read(table, column)
            except Question as question:
                if question.text in asked:
                    raise
                asked.append(question.text)
                self.problems.append(question.text)
                written = table.written(column)
                blanked = {"na": [written[row] for row in question.rows]}
                table = read_table(table, **(question.answer or blanked))

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Record an error that ends this part of the reading."""
        try:
            yield
        except InputError as error:
            self.problems.append(error.text)


def file_name(table: Table) -> str:
    """Return a table's name without its folder."""
    return PurePath(table.name).name


def spot(table: Table, row: int, column: str | None = None) -> str:
    """Return where a row or cell is, within its table."""
    return table.place(row, column).removeprefix(f"{table.name}, ")
