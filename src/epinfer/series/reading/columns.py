"""Applying the options to an observed column, and asking where they leave its meaning open."""

import numpy as np

from epinfer.errors import InputError, listed
from epinfer.model import Model
from epinfer.model.graph.nodes import inputs_of
from epinfer.series.reading import totals, zeros
from epinfer.series.reading.absent_rows import ModelRows, absent_before, evenly_spaced
from epinfer.series.reading.cells import Cells
from epinfer.series.reading.observed import GapQuestion, ObservedColumn, Tally
from epinfer.series.reading.table import Counts, owner_of
from epinfer.series.time.timeline import Timeline
from epinfer.tables import Question


class ColumnReading:
    """One column as the model is to see it, with a value for each of `rows`.

    `skips` marks the table's rows that follow absent ones, and `finest` has the least spacing as
    its interval.
    """

    def __init__(
        self,
        model: Model,
        counts: Counts,
        name: str,
        source: Cells,
        rows: ModelRows,
        skips: np.ndarray,
        finest: Timeline,
    ) -> None:
        self.model, self.counts, self.scalar, self.name = model, counts, name, owner_of(name)
        self.rows, self.skips, self.finest = rows, skips, finest
        self.column, self.alone = model.dynamics.columns[name], len(model.structure.observe) == 1
        cells = ObservedColumn(counts, name, source, self.column.discrete, bool(skips.any()))
        self.cells, self.meaning, self.notes = cells, cells.meaning, cells.notes
        self.questions: list[Question] = []
        self.values = np.full(len(rows.times.labels), 0.0 if self.meaning == "zero" else np.nan)
        self.values[rows.written] = cells.values
        self.closing = np.zeros(len(self.values), bool)
        """Which empty rows the next value does not cover."""
        self.accumulated = self.meaning == "accumulated"
        """Whether it covers the other empty rows."""
        self.differenced = self._is_total()
        if self.meaning == "zero":
            self._note_added_zeros()
        if self.differenced:
            self._difference()
        elif question := self._ask_if_total() or self._ask_if_zeros() or self._ask_about_gaps():
            self.questions.append(question)
        if self.column.discrete or (counts.negative and self.column.counts_interval):
            self._leave_out_negatives()

    def leave_out(self, rows: np.ndarray | int, closing: bool = True) -> None:
        """Make some values missing. Unless `closing`, the next value covers their rows."""
        self.values[rows], self.closing[rows] = np.nan, closing

    def _is_total(self) -> bool:
        """Test whether to difference the column. Plain `cumulative` spares states, such as beds."""
        if not isinstance(named := self.counts.cumulative or False, bool):
            return any(alias in named for alias in self.counts.aliases(self.scalar))
        events = any(column.counts_interval for column in self.model.dynamics.columns.values())
        return named and (self.column.counts_interval or not events)

    def _place(self, row: int) -> str:
        return self.cells.place(int(np.searchsorted(self.rows.written[:-1], row)))

    def _note_added_zeros(self) -> None:
        written, length = self.rows.written, len(self.values)
        if not (added := length - len(written)):
            return
        note = f"Absent rows of {self.name} are taken as zeros: {added:,}"
        if beyond := written[0] + length - 1 - written[-1]:
            note += f", of which {beyond:,} lie between the table and --first or --last"
        elif not self.cells.writes_zero and all(bound is None for bound in self.counts.window):
            note += ". For any before or after the table, use --first and --last"
        self.notes.append(f"{note}.")

    def _difference(self) -> None:
        values, name = self.values, self.name
        values[: self.rows.written[0]] = np.nan
        if self.meaning == "zero":
            values = totals.held_over_zeros(values)
        elif self.counts.negative:
            values[(values == 0) & (np.fmax.accumulate(values) > 0)] = np.nan
        self.values = steps = totals.differences(values)
        self.closing = np.isnan(steps) & ~np.isnan(values)
        inner = np.isnan(values) & (np.cumsum(self.closing) > 0)
        self.accumulated |= bool(inner.any() or (self.skips.any() and self.meaning != "zero"))
        known = steps[~np.isnan(steps)]
        if len(known) >= totals.FEWEST_ROWS and np.mean(known < 0) > 2 * totals.MOST_FALLS:
            raise InputError(
                f"{self.counts.table.name}: '{name}' falls at {np.sum(known < 0):,} of its "
                f"{len(known):,} rows, so it is no running total. Leave out --cumulative, or name "
                "the columns that are with --cumulative-column."
            )
        self.notes.append(
            f"The running totals of {name} are differenced. The first gives no count of its own."
        )

    def _ask_if_total(self) -> Question | None:
        counts, cells = self.counts, self.cells
        undeclared = counts.asking and counts.cumulative is None and self.column.counts_interval
        if not (undeclared and totals.looks_cumulative(cells.values, cells.heading)):
            return None
        return Question(
            f"{counts.table.name}: '{cells.heading}' looks like a running total, as it hardly ever "
            "falls, but the model takes new counts. Use --cumulative to difference it, or "
            "--no-cumulative if each row is a new count.",
            cumulative=False,
        )

    def _ask_if_zeros(self) -> Question | None:
        """Ask about the gaps among small counts, in a column that never writes a zero."""
        cells, name, events = self.cells, self.name, self.column.counts_interval
        if self.meaning or cells.writes_zero or not (self.column.discrete and self.counts.asking):
            return None
        filled = ~np.isnan(cells.values)
        scheduled = zeros.recurs(filled) and len(set(np.diff(np.flatnonzero(filled)))) == 1
        blank, absent = np.append(cells.blank, False), absent_before(self.finest)
        # A state is often seen at odd times, so only a long and regular series has absent rows.
        absent *= events or (len(blank) > 2 * zeros.FEWEST_ROWS and evenly_spaced(self.finest))
        absent[:-1] += cells.absent
        if (
            scheduled
            or not (suspect := zeros.among_small_counts(cells.values, blank + absent)).any()
        ):
            return None
        row = int(suspect.argmax())
        kinds = {"empty cells or dashes": blank.sum(), "absent rows": absent.sum()}
        gaps = " and ".join(f"{kind} ({n:,})" for kind, n in kinds.items() if n)
        later = f", or --gaps {name}=accumulated if the next value holds them" * events
        return (Question if blank[row] else GapQuestion)(
            f"{cells.place(row)}: '{cells.heading}' has small counts and no zero, but it has "
            f"{gaps}, starting here. Use --gaps {name}=zero if they are zeros, --gaps "
            f"{name}=missing if those counts were lost{later}.",
            gaps={name: "missing"},
        )

    def _ask_about_gaps(self) -> Question | None:
        """Ask what gaps in counts of events mean, unless they are scattered empty cells."""
        if self.meaning or not self.column.counts_interval:
            return None
        counts, name, filled, kind = self.counts, self.name, ~np.isnan(self.cells.values), Question
        if (skips := self.skips & np.logical_or.accumulate(filled[::-1])[::-1]).any():
            kind, place = GapQuestion, counts.place(int(skips.argmax()))
            problem = f"{place}: more than one interval has passed since the last row"
        elif self.cells.absent.any():
            kind, place = GapQuestion, counts.place(int(self.cells.absent.argmax()))
            problem = f"{place}: this time has no row for {self.scalar}"
        elif zeros.recurs(filled):
            problem = f"{counts.table.name}: the empty cells of '{name}' recur regularly"
        elif not self.alone and filled.sum() == 1 and filled.argmax() >= 6:
            problem = f"{counts.table.name}: the only value of '{name}' follows many empty cells"
        else:
            return None
        return kind(
            f"{problem}, and '{name}' counts events. Say what a gap means: --gaps {name}=missing "
            f"if those counts were lost, --gaps {name}=accumulated if the next value holds them, "
            f"or --gaps {name}=zero if there were none.",
            gaps={name: "missing"},
        )

    def _leave_out_negatives(self) -> None:
        if not (rows := np.flatnonzero(self.values < 0).tolist()):
            return
        if self.counts.negative:
            self.notes.append(Tally(f"Negative counts of {self.name} are left out", len(rows)))
        else:
            places = [self._place(row).removeprefix(self.counts.table.name) for row in rows]
            others = f" So are those at {listed([x.split(', ')[1] for x in places[1:]])}."
            count = "the running total falls, so the new count" if self.differenced else "the count"
            message = (
                f"{self._place(rows[0])}: {count}, {self.values[rows[0]]:.0f}, is "
                f"negative.{others * (len(rows) > 1)} If that is a correction to earlier counts, "
                "leave it out with --negative missing."
            )
            self.questions.append(Question(message, negative="missing"))
        self.leave_out(np.array(rows))

    def find_unreported_days(self, whole: np.ndarray) -> None:
        """Ask about, or make gaps of, the zeros that stand for days without a report.

        `whole` is the sum over the column's levels, which shows such days where a small one cannot.
        """
        if not self.column.counts_interval or self.meaning == "zero":
            return
        times, name = self.rows.times, self.name
        by_day = times.whole_days or (self.model.structure.time_unit == "day" and not times.dated)
        if self.finest.interval != 1 or not by_day:
            return
        days = (times.labels.astype("datetime64[D]") if times.dated else times.labels).astype(int)
        silent = zeros.unreported(self.values, days)
        if self.scalar != name:
            silent |= zeros.unreported(whole, days) & (self.values == 0)
        if not silent.any():
            return
        asking, explained = self.counts.asking, self._can_explain_zeros()
        if self.meaning and (asking or not explained):
            self.leave_out(silent, closing=self.meaning == "missing")
            self.notes.append(
                Tally(f"Zeros of {name} on days with no report are gaps", silent.sum())
            )
        elif asking and not explained:
            message = (
                f"{self._place(int(silent.argmax()))}: '{self.cells.heading}' has zeros that "
                f"recur weekly or run on among large counts ({silent.sum():,}, starting here). Use "
                f"--gaps {name}=accumulated if the next value holds those days' counts, --gaps "
                f"{name}=missing if they were lost, or --gaps {name}=zero if there were none."
            )
            self.questions.append(Question(message, gaps={name: "zero"}))

    def _can_explain_zeros(self) -> bool:
        """Test whether the model knows the weekday, or reports by a covariate such as tests."""
        dynamics, read = self.model.dynamics, inputs_of([self.column.draw])
        clocked = {owner_of(key[1]) for key in read if key[0] == "clock"}
        by_covariate = not clocked.isdisjoint(self.model.structure.covariates)
        return by_covariate or dynamics.clock_in_use[dynamics.clock.index("weekday")]
