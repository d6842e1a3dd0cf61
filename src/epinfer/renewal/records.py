"""Reading line lists, and counts with the dates on which they were reported or released."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError, check_choice, counted
from epinfer.renewal.counts import reading_model
from epinfer.renewal.layout import Layout
from epinfer.renewal.reports import Reports
from epinfer.series import Counts, read_counts
from epinfer.series.reading.times import refuse_repeats, row_times
from epinfer.series.time import spans
from epinfer.series.time.timeline import Timeline
from epinfer.tables import Question, Table
from epinfer.tables.cells import NOT_GIVEN
from epinfer.tables.days import days
from epinfer.tables.labels import label_key

MOST_UNDATED, LONGEST_LULL, FEWEST_PAIRS = 0.05, 90, 20
_TIMING = ("first", "last", "weeks", "period", "dates", "interval")


class RecordReader:
    """Turns a table's rows into `Reports`.

    Args:
        table: The rows.
        layout: Its columns of times and counts.
        known: The column of the dates on which rows became known, if there is one.
        released: Whether each row gives a count so far, and not an addition to it.
        options: Those of `read_counts`, and `impossible`.
    """

    def __init__(
        self,
        table: Table,
        layout: Layout,
        known: str | None,
        released: bool,
        options: Mapping[str, Any],
    ) -> None:
        check_choice("--impossible", options.get("impossible"), ("drop",))
        if not layout.time or (released and not layout.counts):
            raise InputError(
                f"{table.name} needs a column of dates, and for releases one of counts."
            )
        if options.get("cumulative"):
            raise InputError(
                "--cumulative is for a plain series. If each row has a date's count so far, name "
                "the date of that version with --released COLUMN."
            )
        gaps = options.get("gaps") or "zero"
        if {*(gaps.values() if isinstance(gaps, Mapping) else [gaps])} - {"zero"}:
            raise InputError("--gaps is for a plain series. Here an absent row adds no case.")
        self.column, self.known, self.released = layout.counts, known, released
        self.options, self.notes, self.cautions = options, [*table.notes], list[str]()
        if layout.line_list:
            table = self._dated(
                table.with_missing(NOT_GIVEN), [layout.time, *filter(None, [known])]
            )
        timing = {name: options[name] for name in _TIMING if name in options}
        model = reading_model()
        counts = read_counts(table, time=layout.time, **timing)
        self.counts: Counts = spans.in_model_time(counts, model.structure)
        self.table, self.times = self.counts.table, self.counts.times
        self.labels = np.floor(days(self.times.labels) if self.times.dated else self.times.labels)
        self.interval = self._interval()
        timeline = Timeline(model.structure, self.counts, lambda _: self.interval)
        self.opens = self.interval > 1 and spans.labelled_end(model, counts, timeline) == "start"

    def read(self, as_of: date | None, group: str | None, places: tuple[str, ...]) -> Reports:
        """Return the reports up to a date, with the place of each among the labels in `group`."""
        if as_of and not self.times.dated:
            raise InputError(
                f"The times in {self.table.name} are no dates, so --as-of is not for it."
            )
        label = self.labels[self.counts.slots]
        rows = pd.DataFrame({"label": label, "place": self._places(group, places)})
        rows["cases"], rows["known"] = self._values(), self._known(label)
        rows = self._possible(rows[rows["place"] >= 0])
        if self.column:
            self._check_counts(rows, [x for x in (self.known, group) if x])
        elif not any(bound is not None for bound in self.counts.window):
            self._check_lulls(rows)
        now = float(days(as_of)) if as_of else rows["known"].max()
        if not len(rows := rows[rows["known"] <= now]):
            raise InputError(f"Nothing in {self.table.name} was known by --as-of {as_of}.")
        last = now if not self.column else self.labels[-1]
        if (bound := self.counts.window[1]) is not None:
            last = min(last, float(days(bound)) if self.times.dated else bound)
        return Reports(
            source=self.table.name,
            times=self.times,
            rows=rows,
            interval=self.interval,
            opens=self.opens,
            now=rows["known"].max() if self.released else now,
            last=rows["label"].max() if self.released else last,
            released=self.released,
            notes=tuple(self.notes),
            cautions=tuple(self.cautions),
        )

    def _dated(self, table: Table, columns: list[str]) -> Table:
        """Leave out the cases that lack a date."""
        for column in columns:
            rows = [row for row, text in enumerate(table.text(column)) if text]
            if not rows:
                raise InputError(f"{table.name} has no date in '{column}'.")
            if lost := len(table) - len(rows):
                text = f"Left out, with no date in '{column}': {lost:,} of {len(table):,} cases."
                many = lost > MOST_UNDATED * len(table)
                (self.cautions if many else self.notes).append(
                    text + " R is biased if that share changes with time." * many
                )
            table = table.take(rows)
        return table

    def _interval(self) -> int:
        if self.times.period == "month":
            raise InputError(f"{self.table.name} has months, which are too coarse for this.")
        spacing = int(np.gcd.reduce(np.diff(self.labels).astype(int)))
        weekly = self.times.period == "week" or (spacing % 7 == 0 and len(self.labels) > 3)
        interval = round(self.counts.interval or (7 if weekly else 1))
        if interval < 1 or spacing % interval:
            raise InputError(f"The dates in {self.table.name} are not whole --interval apart.")
        return interval

    def _places(self, group: str | None, places: tuple[str, ...]) -> np.ndarray:
        if not group:
            return np.zeros(len(self.table), int)
        numbers, texts = {label_key(x): n for n, x in enumerate(places)}, self.table.labels(group)
        if "" in texts:
            raise InputError(f"{self.table.place(texts.index(''), group)}: this row has no group.")
        return pd.Series(texts).map({x: numbers.get(label_key(x), -1) for x in {*texts}}).to_numpy()

    def _values(self) -> np.ndarray:
        if not self.column:
            return np.ones(len(self.table))
        values = self.table.numbers(self.column, counts=True)
        if (wrong := np.flatnonzero(values % 1 > 0)).size and not self.options.get("round"):
            raise Question(
                f"{self.table.place(wrong[0], self.column)}: {values[wrong[0]]} is not a whole "
                "number. Use --round; or, if points group thousands, --decimal comma."
            )
        if empty := int(np.isnan(values).sum()):
            self.notes.append(f"Cells of '{self.column}' that are empty add no case: {empty:,}.")
        return np.floor(values + 0.5)

    def _known(self, label: np.ndarray) -> np.ndarray:
        if not self.known:
            return label + (self.interval - 1) * self.opens
        times = row_times(self.table, self.table.column(self.known), named=True)
        if times.dated != self.times.dated:
            raise InputError(
                f"{self.table.name}: '{self.times.name}' and '{times.name}' must both be dates, "
                "or both numbers of days."
            )
        return np.floor(days(times.labels) if times.dated else times.labels)

    def _possible(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Refuse, or leave out, cases that were known before their own date."""
        first_day = rows["label"] - (self.interval - 1) * (not self.opens)
        early = rows["known"] < first_day
        if (wrong := rows.index[early & (rows["cases"] > 0)]).size:
            if not self.options.get("impossible"):
                raise InputError(
                    f"{self.table.place(wrong[0], self.known)}: this is before the row's own "
                    f"'{self.times.name}', as in {counted(len(wrong), 'row')} in all. Correct the "
                    "dates, or leave such rows out with --impossible drop."
                )
            self.notes.append(
                f"Left out, as known before their date: {counted(len(wrong), 'row')}."
            )
        return rows[~early]

    def _check_counts(self, rows: pd.DataFrame, keys: list[str]) -> None:
        """Refuse repeated rows, and ask where counts seem to be of the other kind."""
        cells = rows.groupby(["place", "label", "known"])
        if not self.options.get("sum"):
            passing = [self.times.name, str(self.column), *keys]
            refuse_repeats(self.table.take(rows.index), cells.ngroup().to_numpy(), passing, True)
        values = cells["cases"].sum(min_count=1).dropna()
        before = values.groupby(["place", "label"]).shift()
        if (pairs := before > 2).sum() < FEWEST_PAIRS:
            return
        falls = (values < 0.8 * before)[pairs].mean()
        if self.released and falls > 0.3:
            raise InputError(
                f"{self.table.name}: a date's count often falls from one release to the next. If "
                "each row holds only the newly reported cases, use --reported COLUMN."
            )
        if not self.released and falls < 0.05 and self.options.get("cumulative") is None:
            raise Question(
                f"{self.table.name}: a date's count hardly ever falls from one report to the next. "
                "Use --released COLUMN if each row holds its count so far, or --no-cumulative if "
                "it holds only new reports."
            )

    def _check_lulls(self, rows: pd.DataFrame) -> None:
        """Ask about a few cases far from all others, whose year may be mistyped."""
        ordered = rows["label"].sort_values()
        lulls = np.diff(ordered, prepend=ordered.iloc[0])
        at = int(lulls.argmax())
        if lulls[at] > LONGEST_LULL and min(at, len(rows) - at) <= max(len(rows) // 50, 1):
            row = ordered.index[at - 1 if 2 * at < len(rows) else at]
            raise InputError(
                f"{self.table.place(row, self.times.name)}: this case is {lulls[at]:,.0f} days "
                "from the rest. Correct its date, or say which to use with --first and --last."
            )
