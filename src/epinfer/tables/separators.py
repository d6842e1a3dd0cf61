"""Which mark separates the cells of a text file."""

import csv
import io
from itertools import pairwise

from epinfer.tables.cells import as_text
from epinfer.tables.spellings import is_value

_MARKS = ",;\t|"
_SAMPLE = 16_000


def find_separator(text: str) -> str:
    """Choose, of the marks that cut a header and its rows, the one that leaves values whole.

    Evenness only breaks ties, as a decimal comma in every row cuts as evenly as any separator.
    """
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    sample = text if len(text) <= _SAMPLE else text[:_SAMPLE].rsplit("\n", 1)[0][:_SAMPLE]
    cuts = {mark: _rows(sample, mark) for mark in _MARKS if mark in sample}
    if len(cuts) < 2:
        return next(iter(cuts), ",")
    heights = {mark: _height(rows) for mark, rows in cuts.items()}
    return max(
        (mark for mark in cuts if heights[mark] >= 0.75 * max(heights.values())),
        key=lambda mark: (
            sum(len(cell) for row in cuts[mark] if len(row) > 1 for cell in row if is_value(cell)),
            pattern_score(sample, SimpleDialect(mark, '"', "")),
        ),
    )


def _rows(sample: str, mark: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(sample), delimiter=mark, skipinitialspace=True)
    return [[*map(as_text, row)] for row in rows if row]


def _height(rows: list[list[str]]) -> int:
    """Return how many rows are cut, from the first that could be a header."""
    for i, (row, below) in enumerate(pairwise(rows)):
        if len(row) > 1 and len(below) > 1 and not is_value(row[0]):
            return sum(len(row) > 1 for row in rows[i:])
    return 0
