"""A table of counts over time, with what the user has said about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from epinfer.series.reading.times import Times
from epinfer.tables import Table, TableSource, read_table


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """A table of counts, with the arguments of `read_counts`. A model decides what is read."""

    table: Table
    times: Times
    columns: Mapping[str, str] = field(default_factory=dict)
    interval: float | None = None
    dates: str | None = None
    gaps: str | Mapping[str, str] | None = None
    round: bool = False
    covariates: Table | None = None
    cumulative: bool | Sequence[str] | None = None
    negative: str | None = None
    sum: bool = False
    weeks: str | None = None
    period: str | None = None
    window: tuple[Any, Any] = (None, None)
    """`first` and `last`, as labels."""
    closest: float = np.inf
    """The least distance between two times, in days if they are dates, before `window` cut them."""
    slots: np.ndarray | None = None
    """For each row of the table, the place of its time in `times`, where rows may share one."""
    across: tuple[str, ...] = ()
    """The column for each time, where the dates run across the top."""
    asking: bool = True
    """Whether cells may mean something other than they say: not so in a simulation or a design."""

    def __repr__(self) -> str:
        return f"Counts({self.table.name}: {len(self.times.labels):,} rows by {self.times.name})"

    def with_covariates(self, source: TableSource | None) -> Any:
        """Return the counts with this table of covariates, if one is given."""
        return self if source is None else replace(self, covariates=read_table(source))

    def gap_meaning(self, name: str) -> str | None:
        if not isinstance(self.gaps, Mapping):
            return self.gaps
        return self.gaps.get(self.columns.get(name, name)) or self.gaps.get(name)

    def place(self, time: int) -> str:
        """Return where one of `times` is in the table."""
        if self.across:
            return f"{self.table.name}, column '{self.across[time]}'"
        return self.table.place(self.times.rows[time])


@dataclass(frozen=True, eq=False, repr=False)
class Settled(Counts):
    """Only what one model sees of a table, with nothing left to ask.

    This is what results keep, and what travels to other processes.
    """

    closing: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """An accumulated column's empty rows that the next value does not cover; -1 precedes all."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options of `read_counts` that would read another such table alike."""
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Questions whose answers were presumed."""
