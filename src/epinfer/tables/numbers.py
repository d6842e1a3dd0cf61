"""A column of numbers, with either decimal mark and any usual grouping of thousands."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from numbers import Real

import numpy as np

from epinfer.errors import InputError
from epinfer.tables.cells import BLANKS, Cell, Merged, Place, as_text, is_missing, quoted
from epinfer.tables.questions import PlacedCells, Question

_PLAIN = str.maketrans(
    "\u2212\u2013\uff0d\uff0e\uff0c\u00a0\u202f\u2009\u2019",  # Typographic and full-width signs.
    "---.,   '",
)
_TRUTH = {"true": 1.0, "false": 0.0}


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands} '])\d{{3}}(?:(?P=gap)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+,\d{{3}}"
    return re.compile(
        rf"[+-]?(?:(?:\d+|{grouped}|{lakhs})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_SYNTAX = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def _read(text: str, decimal: str) -> float | None:
    if text.replace(decimal, "", 1).isdecimal():
        return float(text.replace(",", "."))
    plain = text if text.isascii() else text.translate(_PLAIN)
    if _PATTERNS[decimal].fullmatch(plain):
        return float(plain.translate(_SYNTAX[decimal]))
    return math.nan if is_missing(text) else _TRUTH.get(text.lower())


def looks_like_number(text: str) -> bool:
    """Test whether text is a number under either decimal mark."""
    return any(pattern.fullmatch(text.translate(_PLAIN)) for pattern in _PATTERNS.values())


def read_numbers(cells: Sequence[Cell], decimal: str, place: Place) -> np.ndarray:
    """Read cells as finite floats, with NaN where one is missing."""
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        if isinstance(cell, Merged):
            raise InputError(f"{place(row)}: this number is merged over several rows. Unmerge it.")
        if isinstance(cell, str) or not isinstance(cell, float | Real | Decimal):
            value = _read(as_text(cell), decimal)
        else:
            value = float(cell)
        values[row] = math.inf if value is None else value
    if wrong := np.flatnonzero(np.isinf(values)).tolist():
        fault = _fault(as_text(cells[wrong[0]]), decimal)
        raise PlacedCells(cells, place).question(wrong, fault, na=True)
    return values


def _fault(text: str, decimal: str) -> str:
    if looks_like_number(text) and _read(text, decimal) is None:
        return (
            f"is not a number when the decimal mark is '{decimal}'. Use one mark throughout the "
            "column, and name it with --decimal if need be."
        )
    return "is not a finite number. Correct it, or if it means 'not known', pass it to --na."


def choose_decimal(
    cells: Sequence[Cell], elsewhere: str | None, place: Place, *, english: bool, counts: bool
) -> str:
    """Return the decimal mark that a column shows, or failing that the one shown `elsewhere` in it.

    `english` says that the source makes a point likely, as commas between fields do.
    """
    if shown := shown_mark(cells) or elsewhere:
        return shown
    marked = dict(_marked(cells))
    doubtful = [row for row, text in marked.items() if not (english and ("." in text or counts))]
    if english and not doubtful and any(as_text(cell).isdecimal() for cell in cells):
        # Whatever wrote 14 without decimals did not write 1.250 for one and a quarter.
        doubtful = [row for row, text in marked.items() if "." in text and text.endswith("0")]
    if not doubtful:
        return "."
    text = marked[doubtful[0]]
    raise Question(
        f"{place(doubtful[0])}: {quoted(text)} could be {_read(text, '.'):g} or "
        f"{_read(text, ','):g}. Name the decimal mark: --decimal point or --decimal comma.",
        decimal="," if counts == ("." in text) else ".",
    )


def shown_mark(cells: Sequence[Cell]) -> str | None:
    """Return the mark of the first number that can be read in only one way."""
    for _, text in _marked(cells):
        marks = [mark for mark in _PATTERNS if _read(text, mark) is not None]
        if len(marks) == 1:
            return marks[0]
    return None


def nothings(cells: Sequence[Cell]) -> frozenset[str]:
    """Return which of "zero" and "blank" are among the cells."""
    texts = set(map(as_text, cells))
    zero = any(re.fullmatch(r"0+([.,]0*)?", text) for text in texts)
    return frozenset(["zero"] * zero + ["blank"] * bool(texts & BLANKS))


def _marked(cells: Sequence[Cell]) -> Iterator[tuple[int, str]]:
    """Yield the numbers written with a point or a comma, by row."""
    for row, cell in enumerate(cells):
        if isinstance(cell, str) and not cell.isdecimal():
            plain = text if (text := as_text(cell)).isascii() else text.translate(_PLAIN)
            if ("." in plain or "," in plain) and looks_like_number(plain):
                yield row, text
