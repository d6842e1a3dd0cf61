"""Single cells: their text, whether they are missing, and when two are spelt alike.

A cell is text, or whatever a workbook or DataFrame held: a number, a date, or None.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import datetime, time
from typing import Any

Cell = Any
Place = Callable[[int], str]
"""Says where a column's nth cell is, for a message."""

BLANKS = frozenset({"", "-", "--", "\N{EN DASH}", "\N{EM DASH}"})
"""Missing cells that some agencies write for zero."""
NULLS = frozenset({"na", "#n/a", "#na", "<na>", "nan", "nat", "null", "none", "."})
"""What programs write for an empty cell."""
UNKNOWN = "unknown"
MISSING = BLANKS | NULLS | {"..", "...", "?", "n/a", "n.a.", "missing", UNKNOWN}
NOT_KNOWN = frozenset(
    {"nk", "n/k", "n.k", "n.k.", "unk", "not known", "don't know", "unclear", "unsure", "??", "???"}
)
NOT_GIVEN = NOT_KNOWN | {
    *("n.a", "nd", "n/d", "n.d", "n.d.", "nr", "n/r", "tbc", "tbd", "pending", "no data"),
    *(f"not {word}" for word in ("available", "applicable", "recorded", "reported", "stated")),
    *("asymptomatic", "no symptoms"),
}
"""What stands for a missing date in a line list. Some could be ids, so they apply to no others."""
TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum"})

_INVISIBLE = re.compile(r"[\x00\u200b\ufeff]")
_FORMULA = re.compile(r"'*\s*[=+\-@]")


class Merged(str):
    """The text of a number that was merged downwards, in the rows below its first."""


class Unsaved(str):
    """The text that stands for a formula that has no value saved with it."""


def as_text(cell: Cell) -> str:
    """Return a cell as its owner sees it, without stray spaces or invisible characters."""
    if isinstance(cell, str):
        if not (cell.isascii() and cell.isprintable()):
            cell = unicodedata.normalize("NFC", _INVISIBLE.sub("", cell))
        text = cell.strip()
        return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell)


def is_missing(text: str) -> bool:
    """Test whether a cell's text is a usual way to say that there is no value."""
    return text.lower() in MISSING


def folded(text: str) -> str:
    """Return what two spellings share when they differ only in case, spacing or letter width."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def matching(name: str, headings: Sequence[str]) -> list[str]:
    """Return the headings that are spelt most nearly as `name` is, if any is a spelling of it."""
    if headings.count(name) == 1:
        return [name]
    alike = ([h for h in headings if key(h) == key(name)] for key in (str, _loose, _looser))
    return next(filter(None, alike), [])


def _loose(name: str) -> str:
    return folded(name).replace(" ", "_")


def _looser(name: str) -> str:
    """Fold a heading's punctuation too, as R writes a point for each space or bracket."""
    return re.sub(r"[ ._()-]+", "_", folded(name)).strip("_") or name


def group_key(text: str) -> str:
    """Return what spellings of one label share. Programs often write the label 1 as 1.0."""
    return folded(text[:-2] if re.fullmatch(r"[+-]?[\d,' ]+\.0", text) else text)


def words_of(heading: str) -> str:
    """Return a heading's words, folded and apart, however they were joined: yearKW is `year kw`."""
    return " ".join(re.findall(r"[^\W\d_]+", folded(re.sub("(?<=[a-z])(?=[A-Z])", " ", heading))))


def quoted(cell: Cell) -> str:
    """Return a cell for a message: short, on one line, and with no terminal codes."""
    text = as_text(cell)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. `as_text` takes it off."""
    return "'" + text.lstrip() if _FORMULA.match(_INVISIBLE.sub("", text).lstrip()) else text
