"""Which rows of a table are used, and at what times."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from epinfer.errors import InputError
from epinfer.series.reading.periods import refuse_doubtful_months
from epinfer.series.reading.times import Times, bounds, first_column, row_times
from epinfer.series.reading.wide import dated_columns, heading_times
from epinfer.tables import Table
from epinfer.tables.days import days, moment_text


@dataclass(frozen=True)
class Timing:
    """A table, before `first` and `last` cut it, and the options that bear on its times."""

    table: Table
    period: str | None
    first: Any
    last: Any
    earlier: bool
    """Whether the time before `first` is needed too."""

    def read(self, time: str | None, passing: Iterable[str]) -> dict[str, Any]:
        """Return the fields of `Counts` that place its rows. `passing` cannot hold the times."""
        table = self.table
        if across := () if time else dated_columns(table):
            each = heading_times(table, across)
        else:
            column = table.column(time) if time else first_column(table, passing)
            each = row_times(table, column, bool(time), self.period)
            if each.period == "month" and not self.period:
                refuse_doubtful_months(table, each.name, each.labels)
        window = bounds(each, self.first, self.last)
        spacings = np.diff(np.unique(days(each.labels) if each.dated else each.labels))
        each = each.take(self._within(each, window))
        if not across:
            table, each = table.take(each.rows), each._replace(rows=np.arange(len(each.rows)))
        times = each.in_order()
        if across and len(times.labels) < len(each.labels):
            raise InputError(f"{table.name} has two columns for one date. Remove one of them.")
        return {
            "table": table,
            "times": times,
            "window": window,
            "closest": spacings.min(initial=np.inf),
            "slots": None if across else np.searchsorted(times.labels, each.labels),
            "across": tuple(across[at] for at in times.rows) if across else (),
        }

    def _within(self, times: Times, window: tuple[Any, Any]) -> np.ndarray:
        labels, (low, high) = times.labels, window
        early = labels < low if low is not None else np.zeros(len(labels), bool)
        inside = ~early & (labels <= high if high is not None else True)
        if not inside.any():
            low, high = map(moment_text, (labels.min(), labels.max()))
            raise InputError(
                f"{self.table.name} has no rows between --first and --last. "
                f"It runs from {low} to {high}."
            )
        return inside | (labels == labels[early].max()) if self.earlier and early.any() else inside
