"""The counts that `rt` fits, whatever table they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from epinfer.counts.quantities import as_integers
from epinfer.errors import InputError, counted
from epinfer.renewal.triangle import Triangle
from epinfer.series.reading.times import Times
from epinfer.tables.days import moment_text

FEWEST_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class Series:
    """Counts by time and place. Without `places`, there is one place."""

    source: str
    times: Times
    """Whole days, or numbers of days."""
    interval: int
    cases: np.ndarray
    """What is known so far, shaped (time, place), with NaN where nothing is."""
    opens: bool = False
    """Whether each time is the first day of its row."""
    places: tuple[str, ...] = ()
    triangle: Triangle | None = None
    gaps: Mapping[str, str] = field(default_factory=dict)
    closing: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """With `gaps`, as in `ModelCounts`."""
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    @property
    def by_weekday(self) -> bool:
        """Whether the rows are days of a known weekday."""
        return self.times.dated and self.interval == 1

    @property
    def unit(self) -> str:
        """What a row is, in a word."""
        return {1: "day", 7: "week"}.get(self.interval, "interval")

    @property
    def time_name(self) -> str:
        return "date" if self.times.dated else "day"

    @property
    def shown_times(self) -> np.ndarray:
        return self.times.labels if self.times.dated else as_integers(self.times.labels)

    def later(self, times: np.ndarray, days: np.ndarray | int) -> np.ndarray:
        """Return the times that are so many days later."""
        return times + np.multiply(days, np.timedelta64(1, "D") if self.times.dated else 1)

    def label(self, row: int) -> str:
        """Write a row's time."""
        time = self.times.labels[row]
        return moment_text(time) if self.times.dated else f"day {time:g}"

    def describe(self) -> str:
        """Say what will be fitted."""
        first, last = self.label(0), self.label(-1)
        places = f" in {counted(len(self.places), 'place')}" * bool(self.places)
        return (
            f"Read {np.nansum(self.cases):,.0f} cases{places} from {Path(self.source).name}: "
            f"{counted(len(self.cases), self.unit)}, from {first} to {last}."
        )

    def from_first_case(self) -> "Series":
        """Drop the rows before any case, when there was no epidemic to have an R."""
        if not (positive := (self.cases > 0).any(axis=1)).any():
            raise InputError(f"{self.source} has no cases at these dates, so there is no R.")
        zeros = np.flatnonzero((self.cases[: positive.argmax()] == 0).any(axis=1))
        kept = self._after(int(zeros[-1]) + 1) if len(zeros) else self
        if (rows := int((~np.isnan(kept.cases)).any(axis=1).sum())) < FEWEST_ROWS:
            raise InputError(
                f"{self.source} has {counted(rows, self.unit)} of counts from its first case on. "
                f"R needs at least {FEWEST_ROWS}."
            )
        return kept

    def _after(self, rows: int) -> "Series":
        closing = {name: [row - rows for row in own] for name, own in self.closing.items()}
        note = f"The series starts with its first case, after {counted(rows, self.unit)} of none."
        return replace(
            self,
            times=self.times.take(slice(rows, None)),
            cases=self.cases[rows:],
            triangle=self.triangle and self.triangle.after(rows),
            closing=closing,
            notes=(*self.notes, note),
        )
