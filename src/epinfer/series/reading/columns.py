"""From the cells of an observed column to the values that the model is to see."""

from dataclasses import dataclass, field

import numpy as np

from epinfer.errors import InputError, listed
from epinfer.model import Model
from epinfer.model.graph.nodes import inputs_of
from epinfer.series.reading import totals, zeros
from epinfer.series.reading.absent import Rows, absent_before, evenly_spaced
from epinfer.series.reading.series import ObservedColumn, read_series
from epinfer.series.reading.table import Counts
from epinfer.series.time.gaps import GapQuestion, recurs, unexplained
from epinfer.series.time.timeline import SLACK, Timeline
from epinfer.tables import Question


@dataclass
class Reading:
    """One column, with a value for each of `Rows`."""

    values: np.ndarray
    closing: np.ndarray
    """Which empty rows the next value does not cover."""
    accumulated: bool
    """Whether it covers the other empty rows."""
    differenced: bool
    notes: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def leave_out(self, rows: np.ndarray | int, closing: bool = True) -> None:
        self.values[rows], self.closing[rows] = np.nan, closing


class ColumnReader:
    """Applies the user's options to each column, and asks where they leave its meaning open."""

    def __init__(
        self, model: Model, counts: Counts, rows: Rows, usual: Timeline, finest: Timeline
    ) -> None:
        """`usual` has the table's commonest spacing as its interval, and `finest` the least."""
        self.model, self.counts, self.rows, self.finest = model, counts, rows, finest
        self.columns = model.dynamics.columns
        self.skips = np.append(False, np.diff(usual.labels) > (1 + SLACK) * usual.interval)

    def read(self, name: str) -> Reading:
        counts, column = self.counts, self.columns[name]
        alone, meaning = len(self.columns) == 1, counts.gap_meaning(name)
        series = read_series(counts, name, column.discrete, alone, bool(self.skips.any()))
        values = np.full(len(self.rows.times.labels), 0.0 if meaning == "zero" else np.nan)
        values[self.rows.written] = series.values
        closing, differenced = np.zeros(len(values), bool), self._is_total(name)
        reading = Reading(values, closing, meaning == "accumulated", differenced, [*series.notes])
        if meaning == "zero":
            reading.notes += self._zeros_added(name, series)
        if differenced:
            self._difference(reading, name, meaning)
        else:
            reading.questions += self._doubts(name, series, meaning)
        if column.discrete or (counts.negative and column.counts_interval):
            self._negatives(reading, name, series)
        if column.counts_interval and meaning != "zero":
            self._weekly_zeros(reading, name, series, meaning)
        return reading

    def _is_total(self, name: str) -> bool:
        """Test whether to difference a column. Plain `cumulative` spares states, such as beds."""
        if not isinstance(named := self.counts.cumulative or False, bool):
            return name in named or self.counts.columns.get(name) in named
        events = [other for other, column in self.columns.items() if column.counts_interval]
        return named and name in (events or self.columns)

    def _place(self, series: ObservedColumn, row: int) -> str:
        return series.place(int(np.searchsorted(self.rows.written[:-1], row)))

    def _zeros_added(self, name: str, series: ObservedColumn) -> list[str]:
        written, length = self.rows.written, len(self.rows.times.labels)
        if not (added := length - len(written)):
            return []
        beyond = written[0] + length - 1 - written[-1]
        note = f"Absent rows of {name} are taken as zeros: {added:,}"
        if beyond:
            return [f"{note}, of which {beyond:,} lie between the table and --first or --last."]
        unbounded = not series.writes_zero and all(bound is None for bound in self.counts.window)
        return [
            f"{note}." + " For any before or after the table, use --first and --last." * unbounded
        ]

    def _difference(self, reading: Reading, name: str, meaning: str | None) -> None:
        values = reading.values
        values[: self.rows.written[0]] = np.nan
        if meaning == "zero":
            values = totals.held_over_zeros(values)
        elif self.counts.negative:
            values[(values == 0) & (np.fmax.accumulate(values) > 0)] = np.nan
        reading.values = steps = totals.differences(values)
        reading.closing = np.isnan(steps) & ~np.isnan(values)
        inner = np.isnan(values) & (np.cumsum(reading.closing) > 0)
        reading.accumulated |= bool(inner.any() or (self.skips.any() and meaning != "zero"))
        known = steps[~np.isnan(steps)]
        if len(known) >= totals.FEWEST_ROWS and np.mean(known < 0) > 2 * totals.MOST_FALLS:
            raise InputError(
                f"{self.counts.table.name}: '{name}' falls at {np.sum(known < 0):,} of its "
                f"{len(known):,} rows, so it is no running total. Leave out --cumulative, or name "
                "the columns that are with --cumulative-column."
            )
        reading.notes.append(
            f"The running totals of {name} are differenced. The first gives no count of its own."
        )

    def _doubts(self, name: str, series: ObservedColumn, meaning: str | None) -> list[Question]:
        counts, column, found = self.counts, self.columns[name], []
        undeclared = counts.asking and counts.cumulative is None and column.counts_interval
        if undeclared and totals.looks_cumulative(series.values, series.heading):
            return [
                Question(
                    f"{counts.table.name}: '{series.heading}' looks like a running total, as it "
                    "hardly ever falls, but the model takes new counts. Use --cumulative to "
                    "difference it, or --no-cumulative if each row is a new count.",
                    cumulative=False,
                )
            ]
        filled = ~np.isnan(series.values)
        scheduled = recurs(filled) and len(set(np.diff(np.flatnonzero(filled)))) == 1
        if (
            meaning is None
            and column.discrete
            and counts.asking
            and not (series.writes_zero or scheduled)
        ):
            found += self._unwritten_zeros(name, series)
        if meaning is None and column.counts_interval and not found:
            found += unexplained(counts, name, filled, self.skips, len(self.columns) == 1)
        return found

    def _unwritten_zeros(self, name: str, series: ObservedColumn) -> list[Question]:
        blank, absent = np.append(series.blank, False), absent_before(self.finest)
        events = self.columns[name].counts_interval
        # A state is often seen at odd times, so only a long and regular series has absent rows.
        absent *= events or (len(blank) > 2 * zeros.FEWEST_ROWS and evenly_spaced(self.finest))
        if not (suspect := zeros.among_small_counts(series.values, blank + absent)).any():
            return []
        row = int(suspect.argmax())
        kinds = {"empty cells or dashes": blank.sum(), "absent rows": absent.sum()}
        gaps = " and ".join(f"{kind} ({n:,})" for kind, n in kinds.items() if n)
        later = f", or --gaps {name}=accumulated if the next value holds them" * events
        return [
            (Question if blank[row] else GapQuestion)(
                f"{series.place(row)}: '{series.heading}' has small counts and no zero, but it has "
                f"{gaps}, starting here. Use --gaps {name}=zero if they are zeros, --gaps "
                f"{name}=missing if those counts were lost{later}.",
                gaps={name: "missing"},
            )
        ]

    def _negatives(self, reading: Reading, name: str, series: ObservedColumn) -> None:
        if not (rows := np.flatnonzero(reading.values < 0).tolist()):
            return
        if self.counts.negative:
            reading.notes.append(f"Negative counts of {name} are left out: {len(rows):,}.")
        else:
            places = [self._place(series, row).removeprefix(self.counts.table.name) for row in rows]
            others = f" So are those at {listed([x.split(', ')[1] for x in places[1:]])}."
            count = (
                "the running total falls, so the new count" if reading.differenced else "the count"
            )
            message = (
                f"{self._place(series, rows[0])}: {count}, {reading.values[rows[0]]:.0f}, is "
                f"negative.{others * (len(rows) > 1)} If that is a correction to earlier counts, "
                "leave it out with --negative missing."
            )
            reading.questions.append(Question(message, negative="missing"))
        reading.leave_out(np.array(rows))

    def _weekly_zeros(
        self, reading: Reading, name: str, series: ObservedColumn, meaning: str | None
    ) -> None:
        """Ask about, or make gaps of, the zeros that stand for days without a report."""
        times, unit = self.rows.times, self.model.structure.time_unit
        if self.finest.interval != 1 or not (
            times.whole_days or (unit == "day" and not times.dated)
        ):
            return
        days = (times.labels.astype("datetime64[D]") if times.dated else times.labels).astype(int)
        if not (silent := zeros.unreported(reading.values, days)).any():
            return
        asking, explained = self.counts.asking, self._can_explain_zeros(name)
        if meaning and (asking or not explained):
            reading.leave_out(silent, closing=meaning == "missing")
            reading.notes.append(
                f"Zeros of {name} on days with no report are gaps: {silent.sum()}."
            )
        elif asking and not explained:
            message = (
                f"{self._place(series, int(silent.argmax()))}: '{series.heading}' has zeros that "
                f"recur weekly or run on among large counts ({silent.sum():,}, starting here). Use "
                f"--gaps {name}=accumulated if the next value holds those days' counts, --gaps "
                f"{name}=missing if they were lost, or --gaps {name}=zero if there were none."
            )
            reading.questions.append(Question(message, gaps={name: "zero"}))

    def _can_explain_zeros(self, name: str) -> bool:
        """Test whether the model knows the weekday, or reports by a covariate such as tests."""
        dynamics, read = self.model.dynamics, inputs_of([self.columns[name].draw])
        by_covariate = any(("clock", other) in read for other in self.model.structure.covariates)
        return by_covariate or dynamics.clock_in_use[dynamics.clock.index("weekday")]
