"""The series that a count model's checks look at: each level of a column, and their total."""

from typing import NamedTuple

import numpy as np

from epinfer.series import Problem


class Series(NamedTuple):
    """Some of a problem's columns, added up, in the rows that have them all."""

    name: str
    columns: list[int]
    rows: np.ndarray

    def of(self, cells: np.ndarray) -> np.ndarray:
        """Take this series from cells whose last axes are rows and columns."""
        return cells[..., self.rows[:, None], self.columns].sum(axis=-1)


class Observed(NamedTuple):
    """One entry of [observe]. Series that have no values are left out."""

    name: str
    discrete: bool
    columns: list[int]
    whole: Series | None
    """The column itself; or with levels, their total if they are counts."""
    levels: list[Series]

    @property
    def series(self) -> list[Series]:
        return [self.whole, *self.levels] if self.whole else self.levels


def observed_columns(problem: Problem) -> list[Observed]:
    """List the entries of [observe] that have any values."""
    filled, packer, found = ~np.isnan(problem.values), problem.model.structure.observed, []
    places = {name: j for j, name in enumerate(problem.columns)}

    def series(name: str, columns: list[int]) -> Series | None:
        rows = np.flatnonzero(filled[:, columns].all(axis=1))
        return Series(name, columns, rows) if len(rows) else None

    for name, column in problem.model.dynamics.observed.items():
        own, stratified = {x: places[x] for x in packer.names(name)}, name in packer.dims
        whole = series(name, [*own.values()]) if column.discrete or not stratified else None
        levels = filter(None, (series(x, [j]) for x, j in own.items() if stratified))
        found.append(Observed(name, column.discrete, [*own.values()], whole, [*levels]))
    return [x for x in found if x.series]
