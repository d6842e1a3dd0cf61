"""Where a table says which level a cell is of: in a column of labels, or in its heading."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from epinfer.errors import InputError, listed
from epinfer.model import Model
from epinfer.series.reading.cells import TOTAL, UNLABELLED, Cells
from epinfer.series.reading.levels.headings import Spelt, level_headings
from epinfer.tables import Question, Table
from epinfer.tables.cells import BLANKS, NULLS, folded, is_missing, quoted, words_of
from epinfer.tables.labels import Levels, label_key
from epinfer.tables.numbers import looks_like_number

_LEFT_OUT = -(10**6)
_SAMPLED_ROWS = 500
_NOT_KNOWN = re.compile(r"\b(unknown|unk|not (known|stated|reported)|unbekannt|inconnu)\b")


def dimensions_of(model: Model) -> dict[str, Sequence[str]]:
    """Return the levels of each dimension that the model declares, or a column of data has."""
    dimensions, observed = model.structure.dimensions, model.structure.observed
    return {dim: dimensions.levels[dim] for dim in (*dimensions.declared, *observed.coords)}


class Layout:
    """A table beside a model's dimensions.

    Args:
        model: The model.
        table: The rows.
        renamed: The table's name for a dimension's column, where the user gave one.
        passing: Columns that hold something else, such as the times.
    """

    def __init__(
        self, model: Model, table: Table, renamed: Mapping[str, str], passing: Iterable[str]
    ) -> None:
        self.table = table
        self.axes = {dim: Levels(dim, labels) for dim, labels in dimensions_of(model).items()}
        passed = set(passing)
        named = {dim: table.find(renamed.get(dim, dim), dim) for dim in self.axes}
        self.columns = {dim: name for dim, name in named.items() if name and name not in passed}
        """The column of each dimension that runs down the table."""
        read = [renamed.get(x, x) for x in (*model.structure.observe, *model.structure.covariates)]
        for dim in (dim for dim in self.axes if dim not in self.columns):
            free = table.others(
                [*passed, *filter(None, map(table.find, read)), *self.columns.values()]
            )
            if len(alike := [name for name in free if self._holds(name, self.axes[dim])]) == 1:
                self.columns[dim] = alike[0]
        passed.update(self.columns.values())
        self._free = [name for name in table.columns if name not in passed]

    def _holds(self, column: str, axis: Levels) -> bool:
        """Test whether a column with another name, such as `age_group`, holds the levels."""
        texts = set(self.table.take(range(min(len(self.table), _SAMPLED_ROWS))).written(column))
        if f" {words_of(axis.dimension)} " not in f" {words_of(column)} ":
            # Counts may look like labels.
            texts = {t for t in texts if not (looks_like_number(t) or is_missing(t))}
        elif axis.find_in_heading(column) is not None or re.search(r"\d", column):
            return False
        return axis.are_among(texts)

    def headings(self, stem: str, dims: Sequence[str]) -> dict[str, Spelt]:
        """Return the columns of a quantity with these dimensions, and the levels that each names.

        With no `stem`, the headings are levels alone.
        """
        needed = {dim for dim in dims if dim not in self.columns}
        if stem and not needed and (plain := self.table.find(stem)):
            return {plain: {}}
        axes = [self.axes[dim] for dim in dict.fromkeys((*dims, *self.axes))]
        return level_headings(self.table, self._free, stem, axes, needed)

    def labelled(self, cells: Cells, spelt: Sequence[Spelt], dims: Sequence[str]) -> Cells:
        """Give each cell its levels, from its heading and its row. `dims` are its quantity's."""
        levels = {dim: np.array([each[dim] for each in spelt])[cells.column] for dim in spelt[0]}
        for dim in (dim for dim in self.columns if dim not in levels):
            texts = cells.table.labels(self.columns[dim])
            if dim in dims or any(self.axes[dim].find(text) is not None for text in set(texts)):
                levels[dim] = self._codes(cells.table, dim, texts, dim in dims)[cells.row]
        kept = np.all([np.ones(len(cells), bool), *(x != _LEFT_OUT for x in levels.values())], 0)
        return replace(cells, levels=levels, labelling=(*self.columns.values(),)).take(kept)

    def _codes(self, table: Table, dim: str, texts: list[str], own: bool) -> np.ndarray:
        axis, codes, strays = self.axes[dim], dict[str, int](), []
        others = dict[str, int]()
        for text in dict.fromkeys(texts):
            unknown = is_missing(text) or _NOT_KNOWN.search(folded(text))
            if (at := axis.find(text)) is not None:
                codes[text] = at
            elif axis.is_total(text):
                codes[text] = TOTAL - others.setdefault(label_key(text), len(others))
            elif text.lower() in BLANKS | NULLS:
                codes[text] = UNLABELLED
            elif unknown and not own:
                codes[text] = len(axis.labels) + others.setdefault(label_key(text), len(others))
            elif table.calls_missing(text):
                codes[text] = _LEFT_OUT
            else:
                strays.append(text)
        if strays:
            raise self._stray(table, dim, texts, strays)
        return np.array([codes[text] for text in texts])

    def _stray(self, table: Table, dim: str, texts: list[str], strays: list[str]) -> InputError:
        axis = self.axes[dim]
        text = next(filter(axis.is_spoilt, strays), strays[0])
        problem = f"{table.place(texts.index(text), self.columns[dim])}: {axis.fault(text)}"
        if others := [other for other in strays if other != text]:
            problem += f" Likewise {listed(others, 5, quoted)}."
        if axis.is_spoilt(text):
            return InputError(problem)
        if any(map(looks_like_number, strays)):  # As a word for --na, it would blank counts too.
            return InputError(f"{problem} To use only some rows, choose them with --where.")
        return Question(f"{problem} To leave out the rows of a label, pass it to --na.", na=strays)

    def absent(self, cells: Cells, dim: str, whole: Table) -> list[int]:
        """List the levels that have no cell, nor any row in the `whole` of the table."""
        axis, seen = self.axes[dim], set(np.unique(cells.levels[dim]).tolist())
        if dim in self.columns and len(whole) > len(self.table):
            seen.update(map(axis.find, set(whole.labels(self.columns[dim]))))
        return [at for at in range(len(axis.labels)) if at not in seen]

    def lacks(self, name: str, dim: str, absent: Sequence[int]) -> str:
        """Say that a quantity has no cell for some levels."""
        labels = listed((self.axes[dim].labels[at] for at in absent), 8, quoted)
        return f"{self.table.name} gives no '{name}' for {dim} {labels}, which the model has."

    def wanting(self, name: str, dims: Sequence[str], example: str) -> str:
        """Say that the table does not show a quantity's levels."""
        lacking = [dim for dim in dims if dim not in self.columns]
        return (
            f"{self.table.name} does not give '{name}' by {listed(lacking)}, as the model has it. "
            f"It needs a column named {listed(lacking, describe=quoted)} beside '{name}', or a "
            f"column for each level, headed as in '{example}'. Its headings are "
            f"{listed(self.table.columns, 8, quoted)}. To name a column of labels, use --column "
            f"{lacking[0]}=COLUMN.{self.table.header_advice}"
        )


def own_levels(cells: Cells, dims: Sequence[str], layout: Layout) -> Cells:
    """Leave out the totals of a quantity's own dimensions. One row at a time may have no label."""
    for dim in dims:
        bare = cells.take((cells.levels[dim] == UNLABELLED) & cells.filled)
        if len(bare) > 2 * len(np.unique(bare.groups())) - 1 > 0:
            place = cells.table.place(int(bare.row[0]), layout.columns[dim])
            raise InputError(f"{place}: {layout.axes[dim].fault('')} Write it in every row.")
        cells = cells.take(cells.levels[dim] >= 0)
    return cells


def by_scalar(cells: Cells, dims: Sequence[str], layout: Layout) -> list[Cells]:
    """Split cells by their levels of some dimensions, in the order of `Packer.names`."""
    if not dims:
        return [cells]
    shape = [len(layout.axes[dim].labels) for dim in dims]
    flat = np.ravel_multi_index([cells.levels[dim] for dim in dims], shape)
    order = np.argsort(flat, kind="stable")
    cuts = np.searchsorted(flat[order], np.arange(1, np.prod(shape)))
    return [cells.take(part) for part in np.split(order, cuts)]
