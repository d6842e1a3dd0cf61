"""The tables that a model names: a dimension's levels, and values or matrices by level."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product

import numpy as np
import pandas as pd

from epinfer.errors import InputError, listed
from epinfer.tables.cells import matching, quoted, words_of
from epinfer.tables.labels import (
    Levels,
    is_band,
    is_total,
    label_key,
    label_text,
    like_date,
    turned_into_date,
)
from epinfer.tables.numbers import looks_like_number, shown_mark
from epinfer.tables.questions import Question
from epinfer.tables.reading import read_table, source_table
from epinfer.tables.table import Table

__all__ = ["label_text", "read_by_level", "read_levels"]

_CORNER = "row labels"


def read_levels(source: object, dimension: str) -> tuple[str, ...]:
    """Return the distinct labels in a table's column, in order, less any that says "total"."""
    table = _table(source)
    unheaded = _CORNER in table.columns and not table.find(dimension)
    if unheaded and all(map(looks_like_number, table.written(_CORNER))):
        unheaded = False  # These may well be row numbers.
    column = _CORNER if unheaded else table.column(dimension)
    texts, first_rows = [*map(label_text, table.written(column))], dict[str, int]()
    for row, text in enumerate(texts):
        first_rows.setdefault(label_key(text), row)
    rows = [row for row in first_rows.values() if not is_total(texts[row], dimension)]
    rows = rows or [*first_rows.values()]
    labels = tuple(texts[row] for row in rows)
    banded = any(map(is_band, labels)) or {"age", "ages"} & {*words_of(dimension).split()}
    # Postcodes look like a spreadsheet's day numbers, and cohorts may all be dates.
    mixed = not all(map(like_date, labels))
    for row, text in zip(rows, labels, strict=True):
        if not text:
            raise InputError(f"{table.place(row, column)}: the label of {dimension} is empty.")
        if like_date(text) and (banded or (mixed and not text.isdecimal())):
            raise InputError(f"{table.place(row, column)}: {turned_into_date(text)}")
    return labels


def read_by_level(
    source: object, by: Sequence[str], levels: Mapping[str, Sequence[str]], column: str | None
) -> np.ndarray:
    """Return a table's numbers with an axis for each dimension in `by`, matched by label.

    The table is long, or has one dimension across the top. With one dimension twice, rows come
    before columns; in a long table, the column named as the dimension holds the rows' labels.
    """
    table, axes = _table(source), [Levels(name, levels[name]) for name in by]
    down, across = _layout(table, axes, column)
    others = [name for name in table.columns if name not in (*down.values(), _CORNER)]
    if across is None:
        headings = {0: _value_column(table, others, column)}
    else:
        headings = _headings(table, others, axes[across], matrix=by.count(by[across]) > 1)
    rows = _rows(table, {name: axes[axis] for axis, name in down.items()})
    # These tables take no --decimal, so any column may show the mark.
    marks = (shown_mark([*chain(*map(table.written, x))]) for x in (headings.values(), others))
    table = read_table(table, decimal=next(filter(None, marks), None)).take(rows.values())
    values = np.stack([*_numbers(table, [*headings.values()])], axis=1)
    result = np.empty((*(len(axes[axis].labels) for axis in down), len(headings)))
    for at, row in zip(rows, values, strict=True):
        result[at][[*headings]] = row
    return result[..., 0] if across is None else np.moveaxis(result, -1, across)


def _table(source: object) -> Table:
    """Read a source, and number any headings that repeat, as a long matrix's may."""
    if isinstance(source, pd.Series):
        source = source.rename("value") if source.name is None else source
    table = source_table(source, corner=_CORNER)
    names = table.columns
    repeats = (names[:at].count(name) for at, name in enumerate(names))
    distinct = (f"{name} ({n + 1})" if n else name for name, n in zip(names, repeats, strict=True))
    return replace(table, columns=tuple(distinct))


def _layout(
    table: Table, axes: Sequence[Levels], column: str | None
) -> tuple[dict[int, str], int | None]:
    """Return the column that holds each axis's labels, and the axis across the top, if any."""
    free, down = [name for name in table.columns if name != column], dict[int, str]()
    for at, axis in enumerate(axes):
        if named := matching(axis.dimension, free):
            down[at] = free.pop(free.index(named[0]))
    rest = [at for at in range(len(axes)) if at not in down]
    wide = [
        at
        for at in rest
        if axes[at].are_among(free, headings=True) and not table.find(column or "")
    ]
    across = wide[-1] if wide else None
    if across is not None:
        rest.remove(across)
        free = [name for name in free if axes[across].find_in_heading(name) is None]
    for at in rest:
        alike = [name for name in free if axes[at].are_among(table.written(name))]
        alike = [name for name in alike if name != _CORNER] or alike
        room = sum(axes[other].labels == axes[at].labels for other in rest if other >= at)
        if not alike and across is not None:
            alike = free[:1]  # Its labels are wrong, which is said when they are read.
        if not 0 < len(alike) <= room:
            name = axes[at].dimension
            again = any(axes[other].dimension == name for other in down)
            raise InputError(
                f"{table.name} needs a {'second ' * again}column named '{name}', or headings, "
                f"with the levels {listed(axes[at].labels, 4, quoted)}. "
                f"Its headings are {listed(table.columns, 6, quoted)}."
            )
        down[at] = free.pop(free.index(alike[0]))
    return dict(sorted(down.items())), across


def _value_column(table: Table, others: Sequence[str], column: str | None) -> str:
    if column is not None:
        return table.column(column)
    numeric = [name for name in others if any(map(looks_like_number, table.written(name)))]
    if len(choices := numeric or others) == 1:
        return choices[0]
    if not choices:
        raise InputError(f"{table.name} has no column of values beside its labels.")
    raise InputError(
        f"{table.name} has several columns of values: {listed(choices, 8, quoted)}. "
        f'Name one, as in column = "{choices[0]}".'
    )


def _headings(table: Table, names: Sequence[str], axis: Levels, matrix: bool) -> dict[int, str]:
    """Return the heading of each level, by its position."""
    found, why = dict[int, str](), " A matrix's rows and columns need the same labels." * matrix
    for name in names:
        text = name.removesuffix(" (2)") if axis.find(name) is None else name
        if (at := axis.find_in_heading(text)) in found:
            raise InputError(f"{table.name} has two columns for {axis.dimension} {quoted(text)}.")
        if at is not None:
            found[at] = name
        elif not axis.is_total(name) and any(map(looks_like_number, table.written(name))):
            raise InputError(f"{table.name}, in the headings: {axis.fault(name)}{why}")
    if lacking := [label for at, label in enumerate(axis.labels) if at not in found]:
        named = listed(lacking, 8, quoted)
        raise InputError(f"{table.name} has no column for {axis.dimension} {named}.{why}")
    return found


def _rows(table: Table, axes: Mapping[str, Levels]) -> dict[tuple[int, ...], int]:
    """Return the one row of each combination of levels, given the columns that hold them."""

    def describe(at: tuple[int, ...]) -> str:
        pairs = zip(axes.values(), at, strict=True)
        return " with ".join(f"{axis.dimension} {quoted(axis.labels[i])}" for axis, i in pairs)

    found, texts = dict[tuple[int, ...], int](), {name: table.written(name) for name in axes}
    for row in range(len(table)):
        if any(axis.is_total(texts[name][row]) for name, axis in axes.items()):
            continue
        at = tuple[int, ...]()
        for name, axis in axes.items():
            if (level := axis.find(texts[name][row])) is None:
                raise InputError(f"{table.place(row, name)}: {axis.fault(texts[name][row])}")
            at += (level,)
        if (first := found.setdefault(at, row)) != row:
            earlier = table.place(first).removeprefix(f"{table.name}, ")
            raise InputError(
                f"{table.place(row)}: {describe(at) or 'a row of values'} is given again, after "
                f"{earlier}. Keep one row, or name the dimension that tells them apart in `by`."
            )
    sizes = [len(axis.labels) for axis in axes.values()]
    if len(found) < math.prod(sizes):
        lacking = (at for at in product(*map(range, sizes)) if at not in found)
        raise InputError(f"{table.name} has no row for {listed(lacking, 8, describe)}.")
    return found


def _numbers(table: Table, columns: Sequence[str]) -> Iterator[np.ndarray]:
    """Yield each column's numbers, which must all be there."""
    for column in columns:
        try:
            values = table.numbers(column, counts=True)
        except Question as error:  # Its advice names options, and a model's tables take none.
            if error.rows:
                values = np.where(np.arange(len(table)) == error.rows[0], np.nan, 0)
            else:
                doubt = error.text.partition(" Name the decimal mark")[0]
                advice = "Write it with no mark between thousands, or with a fourth decimal."
                raise InputError(f"{doubt} {advice}") from None
        if (gaps := np.flatnonzero(np.isnan(values))).size:
            text = table.written(column)[gaps[0]]
            fault = f"{quoted(text)} is not a number" if text else "this cell is empty"
            raise InputError(f"{table.place(gaps[0], column)}: {fault}. Each level needs a value.")
        yield values
