"""Dated reports of cases, and the series and triangle that they add up to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.renewal.series import Series
from epinfer.renewal.triangle import make_triangle
from epinfer.series.reading.times import Times
from epinfer.tables.days import moments

MOST_ROWS = 20_000
MOST_TAKEN_BACK = 0.25


@dataclass(frozen=True, kw_only=True)
class Reports:
    """Cases by their own day, their place and the day on which they were known.

    Days are counted from 1970, unless the table has its own numbers.
    """

    source: str
    times: Times
    rows: pd.DataFrame
    """The `label` of each one's time, its `place`, its `cases` and when they were `known`."""
    interval: int
    opens: bool
    now: float
    last: float
    """The latest label of which the table speaks."""
    released: bool
    """Whether `cases` is the count so far, and not an addition to it."""
    notes: tuple[str, ...]
    cautions: tuple[str, ...]

    def series(self, places: tuple[str, ...] = (), only: int | None = None) -> Series:
        """Add up the reports of all `places`, or of `only` one."""
        rows = self.rows if only is None else self.rows[self.rows["place"] == only].assign(place=0)
        labels = self._labels(rows)
        ends = labels + (self.interval - 1) * self.opens
        rows = rows.assign(row=((rows["label"] - labels[0]) // self.interval).astype(int))
        rows = rows[rows["row"] < len(labels)].dropna(subset="cases")
        # Delays are counted back from the present, so that a row's latest one has always ended.
        ages = ((self.now - ends) // self.interval).astype(int)
        since = ((self.now - rows["known"]) // self.interval).astype(int)
        reports, taken_back = self._additions(rows, np.maximum(ages[rows["row"]] - since, 0))
        cases = np.full((len(labels), max(len(places), 1)), np.nan if self.released else 0.0)
        sums = reports.groupby(["row", "place"], as_index=False)["cases"].sum()
        cases[sums["row"], sums["place"]] = sums["cases"]
        triangle = make_triangle(reports, cases, ages, self._watched(reports, ages), self.interval)
        notes, cautions = [*self.notes], [*self.cautions]
        if triangle and triangle.cut_short:
            cautions.append(
                "Reports come nearly as late as the data can show, and some may come later. The "
                "nowcast and the latest R are then too low."
            )
        if taken_back > 0:
            (cautions if taken_back > MOST_TAKEN_BACK and triangle else notes).append(
                f"Corrections took back {taken_back:.0%} as many cases as late reports added. They "
                "are taken off the earlier reports, and the nowcast allows only for additions."
            )
        if self.released and not triangle:
            notes.append("No release adds to an earlier one, so the counts are taken as complete.")
        shown = moments(labels) if self.times.dated else labels
        return Series(
            source=self.source,
            times=Times(self.times.name, shown, np.arange(len(shown)), self.times.dated),
            interval=self.interval,
            cases=cases,
            opens=self.opens,
            places=places,
            triangle=triangle,
            notes=tuple(notes),
            cautions=tuple(cautions),
        )

    def _labels(self, rows: pd.DataFrame) -> np.ndarray:
        """Return every time from the first report's to the last row that has ended."""
        last = min(self.last, self.now - (self.interval - 1) * self.opens)
        if not rows["label"].min() <= last:
            raise InputError(f"{self.source} has no cases at these dates, so there is no R.")
        if (last - rows["label"].min()) / self.interval > MOST_ROWS:
            raise InputError(
                f"{self.source} spans over {MOST_ROWS:,} rows. Use --first and --last."
            )
        return np.arange(rows["label"].min(), last + 0.5, self.interval)

    def _additions(self, rows: pd.DataFrame, delays: pd.Series) -> tuple[pd.DataFrame, float]:
        """Return what each delay added, net of later corrections, and the size of those."""
        row, cell = ["row", "place"], ["row", "place", "delay"]
        sums = rows.assign(delay=delays).groupby([*cell, "known"])["cases"].sum().groupby(cell)
        so_far = sums.last() if self.released else sums.sum().groupby(row).cumsum()
        changes = so_far.groupby(row).diff()
        kept = so_far[::-1].groupby(row).cummin()[::-1].clip(lower=0)
        added = kept.groupby(row).diff().fillna(kept).reset_index()
        return added, -changes.clip(upper=0).sum() / max(changes.clip(lower=0).sum(), 1)

    def _watched(self, reports: pd.DataFrame, ages: np.ndarray) -> np.ndarray:
        """Return each row's first delay whose reports were seen apart from the earlier ones."""
        if not self.released:
            return np.zeros_like(ages)
        first = ages - int((self.now - self.rows["known"].min()) // self.interval)
        return np.where(first > reports["delay"].min(), first + 1, 0)
