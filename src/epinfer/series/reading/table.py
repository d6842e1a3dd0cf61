"""Counts over time: as read, with the user's options, and as one model sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from epinfer.series.reading.times import Times
from epinfer.series.reading.timing import Timing
from epinfer.tables import Table, TableSource, read_table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TimedTable(Table):
    """Numbers at times that have been read already, and so leave nothing to ask."""

    times: Times

    def numbers(self, column: str, counts: bool = False) -> np.ndarray:
        return np.array(self._cells[self.columns.index(self.column(column))])


def owner_of(name: str) -> str:
    """Return the observed column that a scalar such as `cases[0-4]` is a level of."""
    return name.partition("[")[0] if name.endswith("]") else name


def timed_table(name: str, times: Times, columns: Mapping[str, Any]) -> TimedTable:
    """Return a table of these columns, which have a value for each of the times."""
    rows, cells = range(len(times.labels)), [np.asarray(c, float) for c in columns.values()]
    own = times._replace(rows=np.arange(len(rows)))
    labels = cast(Any, times.labels.astype("datetime64[D]") if times.whole_days else times.labels)
    return TimedTable(name, tuple(columns), cast(Any, cells), rows, labels, "at", True, times=own)


def saved_table(name: str, frame: pd.DataFrame, period: str | None) -> TimedTable:
    """Return a table from a result's own frame, which has its times first and in order."""
    labels = frame.iloc[:, 0].to_numpy()
    dated = labels.dtype.kind == "M"
    labels = labels.astype("datetime64[s]" if dated else float)
    whole_days = dated and bool(np.all(labels == labels.astype("datetime64[D]")))
    times = Times(frame.columns[0], labels, np.arange(len(labels)), whole_days, period)
    return timed_table(name, times, {name: frame[name] for name in frame.columns[1:]})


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
    """For each row of the table, the place of its time in `times`."""
    timing: Timing | None = None
    """What these fields were read from."""
    across: tuple[str, ...] = ()
    """The column for each time, where the dates run across the top."""
    asking: bool = True
    """Whether cells may mean something other than they say: not so in a simulation or a design."""

    def __repr__(self) -> str:
        return f"Counts({self.table.name}: {len(self.times.labels):,} rows by {self.times.name})"

    def with_covariates(self, source: TableSource | None) -> "Counts":
        """Return the counts with this table of covariates, if one is given."""
        return self if source is None else replace(self, covariates=read_table(source))

    def gap_meaning(self, name: str) -> str | None:
        """Return what the user says that a column's gaps are, or else those of all its levels."""
        if not isinstance(self.gaps, Mapping):
            return self.gaps
        return next(filter(None, map(self.gaps.get, self.aliases(name))), None)

    def aliases(self, name: str) -> list[str]:
        """List the names by which an option may mean a column, the most particular first."""
        names = name, owner_of(name)
        return [alias for own in names for alias in (self.columns.get(own, own), own)]

    def place(self, time: int) -> str:
        """Return where one of `times` is in the table."""
        if self.across:
            return f"{self.table.name}, column '{self.across[time]}'"
        return self.table.place(self.times.rows[time])


@dataclass(frozen=True, eq=False, repr=False)
class ModelCounts(Counts):
    """Only what one model sees of a table, with nothing left to ask.

    This is what results keep, and what travels to other processes.
    """

    covariates: TimedTable | None = None
    closing: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """An accumulated column's empty rows that the next value does not cover; -1 precedes all."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options of `read_counts` that would read another such table alike."""
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Questions whose answers were presumed."""
