"""When two spellings are the same heading, or the same label."""

import re
from collections.abc import Sequence

from epinfer.tables.cells import folded
from epinfer.tables.numbers import looks_like_number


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
    """Return what spellings of one label share. A column with an empty cell often comes back from a
    program with 1 written as 1.0."""
    return folded(text.removesuffix(".0") if looks_like_number(text) else text)
