"""What a page is made of. Every string here is plain text, which the template escapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from matplotlib.axes import Axes

from epinfer.results.verdicts import IN_WORDS


class Level(IntEnum):
    """How grave a finding is."""

    NOTE = 0
    PASSED = 1
    CAUTION = 2
    FAILED = 3


class Finding(NamedTuple):
    """One reason to trust a result, or not to."""

    level: Level
    text: str


class KeyFact(NamedTuple):
    """A number that a page sets large, under its answer."""

    label: str
    value: str
    detail: str


class PageTable(NamedTuple):
    """A table of text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1
    """How many columns, from the left, hold words and not numbers."""
    folded: str = ""
    """If given, the table is hidden behind this label."""


class Panel(NamedTuple):
    """A figure yet to be drawn. Its title and legend become the page's own text, which wraps."""

    draw: Callable[[Axes], object]
    across: int = 3
    """How many fit side by side on a laptop."""
    height: int = 180
    """CSS pixels."""


@dataclass(frozen=True)
class Section:
    """A heading, with any text, panels, tables and named facts under it."""

    title: str
    text: str = ""
    panels: Sequence[Panel] = ()
    tables: Sequence[PageTable] = ()
    facts: Sequence[tuple[str, str]] = ()
    own_keys: bool = False
    """Whether each panel has its own legend. Otherwise they share one."""


@dataclass(frozen=True)
class Outline:
    """A whole page: the answer, whether to trust it, and then the evidence."""

    kind: str
    title: str
    answer: str
    findings: Sequence[Finding]
    sections: Sequence[Section]
    cards: Sequence[KeyFact] = ()
    verdicts: tuple[str, str, str] = (IN_WORDS["passed"], IN_WORDS["caution"], IN_WORDS["failed"])
    """The words for a worst finding that passed, calls for caution, or failed."""

    @property
    def level(self) -> Level:
        return max([Level.PASSED, *(finding.level for finding in self.findings)])
