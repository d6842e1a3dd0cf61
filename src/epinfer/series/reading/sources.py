"""Finding the cells of each observed column, and of each of its levels."""

import re
from dataclasses import replace

import numpy as np

from epinfer.errors import InputError, suggest
from epinfer.model import Model
from epinfer.series.reading.cells import Cells
from epinfer.series.reading.levels.headings import Spelt
from epinfer.series.reading.levels.layout import Layout, by_scalar, dimensions_of, own_levels
from epinfer.series.reading.levels.margins import Margin
from epinfer.series.reading.table import Counts
from epinfer.series.reading.times import holds_text_dates, refuse_repeats
from epinfer.series.reading.wide import rows_labelled
from epinfer.tables import Question
from epinfer.tables.cells import quoted


def placed_for(model: Model, counts: Counts) -> Counts:
    """Settle what waited for a model: whether rows may share a time, and which column has it."""
    table, times, dimensions = counts.table, counts.times, dimensions_of(model)
    for heading in (counts.columns[dim] for dim in dimensions if dim in counts.columns):
        table.column(heading)
    if counts.slots is None:
        return counts
    if not (dimensions or counts.sum):
        refuse_repeats(table, counts.slots, [times.name, *counts.columns.values()], True)
    if not (dimensions and counts.timing):
        return counts
    labels, observed = (
        [table.find(counts.columns.get(name, name)) for name in names]
        for names in (dimensions, model.structure.observe)
    )
    if not (times.name in observed or (times.name in labels and len(times.labels) < len(table))):
        return counts
    passing = [name for name in (*labels, *observed) if name]
    if len(dated := [name for name in table.others(passing) if holds_text_dates(table, name)]) == 1:
        return replace(counts, **counts.timing.read(dated[0], ()))
    passing += [name for name in table.others() if len(set(table.written(name))) == 1]
    return replace(counts, **counts.timing.read(None, passing)) if times.name in labels else counts


class Sources:
    """A table of counts, as the cells of a model's observed columns."""

    def __init__(self, model: Model, counts: Counts) -> None:
        self.model, self.counts, self.observed = model, counts, model.structure.observed
        self.time = counts.times.heading or counts.times.name
        self.layout = Layout(model, counts.table, counts.columns, counts.across or [self.time])
        self.notes: list[str] = []

    def cells(self, name: str) -> dict[str, Cells]:
        """Return the cells of each scalar in an observed column. Those of one time add up."""
        dims, scalars = self.observed.dims.get(name, ()), self.observed.names(name)
        stem, choice = self._named(name)
        cells = own_levels(self._read(name, stem), dims, self.layout)
        for dim in dims:
            self._check_levels(name, cells, dim)
        others = [dim for dim in cells.levels if dim not in dims]
        picked = self._picked(name, choice, others) if choice else {}
        for dim in others:
            margin = Margin(cells, dim, len(self.layout.axes[dim].labels))
            cells = margin.chosen(picked[dim]) if dim in picked else self._over(name, stem, margin)
        if not self.counts.sum:
            passing = [*(self.counts.across or [self.time]), *self.counts.columns.values()]
            cells.refuse_repeats(passing, summable=True)
        return dict(zip(scalars, by_scalar(cells, dims, self.layout), strict=True))

    def _named(self, name: str) -> tuple[str, str]:
        """Return the table's name for a column, and any level chosen as in `deaths[all]`."""
        given = self.counts.columns.get(name, name)
        chosen = self.layout.axes and re.fullmatch(r"(.+?)\[(.+)\]", given)
        return (
            (chosen[1], chosen[2]) if chosen and not self.counts.table.find(given) else (given, "")
        )

    def _picked(self, name: str, choice: str, others: list[str]) -> dict[str, int | None]:
        axes = [self.layout.axes[dim] for dim in others]
        found = {x.dimension: x.find(choice) for x in axes if x.find(choice) is not None}
        found = found or {x.dimension: None for x in axes if x.is_total(choice)}
        if not found:
            fault = axes[0].fault(choice) if axes else f"the table has no levels for '{name}'."
            raise InputError(f"In {quoted(self.counts.columns[name])}, {fault}")
        return found

    def _read(self, name: str, stem: str) -> Cells:
        counts, table, dims = self.counts, self.counts.table, self.observed.dims.get(name, ())
        discrete = self.model.dynamics.columns[self.observed.names(name)[0]].discrete
        if not counts.across:
            found, rows = self._columns(name, stem)
            slots = np.argsort(counts.times.rows) if counts.slots is None else counts.slots
            cells = Cells.read(table.take(rows), [*found], slots[rows], discrete)
            return self.layout.labelled(cells, [*found.values()], dims)
        if any(dim not in self.layout.columns for dim in dims):
            raise self._not_found(name, stem)
        alone = len(self.model.structure.observe) == 1 and stem == name
        if not ((rows := rows_labelled(table, counts.across, stem)) or alone):
            raise InputError(
                f"{table.name} has its dates across the top, and no row is labelled '{stem}'. "
                "Name the row of each observed column with --column MODEL=LABEL."
            )
        slots = np.arange(len(counts.across))[:, None]
        cells = Cells.read(table.take(rows) if rows else table, counts.across, slots, discrete)
        return self.layout.labelled(cells, [{}], dims)

    def _columns(self, name: str, stem: str) -> tuple[dict[str, Spelt], list[int]]:
        """Return the headings over an observed column's cells, and the rows that hold them."""
        table, dims, rows = self.counts.table, self.observed.dims.get(name, ()), []
        found = self._stated(name) or self.layout.headings(stem, dims)
        if not found and (bare := self.layout.headings("", dims)):
            rows = rows_labelled(table, [*bare], stem)
            rivals = [other for other in self.model.structure.observe if other != name]
            if rows or (stem == name and all(self._has_own(other, dims) for other in rivals)):
                found = bare
        if self.time in found:
            raise InputError(
                f"{table.name}: '{self.time}' cannot hold both the times and the counts. Put the "
                "times first, or name their column with --time."
            )
        if not found:
            raise self._not_found(name, stem)
        return found, rows or [*range(len(table))]

    def _has_own(self, other: str, beside: object) -> bool:
        """Test whether another observed column leaves the headings that are bare levels alone."""
        dims = self.observed.dims.get(other, ())
        return bool((beside and not dims) or self.layout.headings(self._named(other)[0], dims))

    def _stated(self, name: str) -> dict[str, Spelt]:
        """Return the headings of all levels, if the user has named some, or the model has all."""
        counts, dims = self.counts, self.observed.dims.get(name, ())
        scalars, shape = self.observed.names(name), self.observed.shape(name)
        levels = [dict(zip(dims, at, strict=True)) for at in np.ndindex(shape)]
        spelt = dict(zip(scalars, levels, strict=True)) if dims else {}
        if name not in counts.columns and not spelt.keys() & counts.columns.keys():
            return spelt if spelt.keys() <= set(counts.table.columns) else {}
        named = {counts.table.column(x): spelt[k] for k, x in counts.columns.items() if k in spelt}
        if not named:
            return {}
        stem = self._named(name)[0]
        rest = self.layout.headings(stem, dims) or self.layout.headings("", dims)
        rest = {k: x for k, x in rest.items() if x.keys() == {*dims} and x not in named.values()}
        return rest | named

    def _not_found(self, name: str, stem: str) -> InputError:
        table, dims = self.counts.table, self.observed.dims.get(name, ())
        if any(dim not in self.layout.columns for dim in dims):
            problem = self.layout.wanting(name, dims, self.observed.names(name)[0])
            return InputError(f"{problem} To name the counts, use --column {name}=COLUMN.")
        if name in self.counts.columns:
            table.column(stem)
        others = [column for column in table.columns if column != self.time]
        return InputError(
            f"{table.name} has no column '{name}', which the model observes. "
            f"{suggest(name, others)} To match them, use --column {name}=COLUMN."
            + table.header_advice
        )

    def _absent(self, cells: Cells, dim: str) -> list[int]:
        whole = self.counts.timing.table if self.counts.timing else self.counts.table
        return self.layout.absent(cells, dim, whole)

    def _check_levels(self, name: str, cells: Cells, dim: str) -> None:
        """Refuse a level that the table lacks, unless the user has said what that means."""
        scalars = np.reshape(self.observed.names(name), self.observed.shape(name))
        scalars = np.moveaxis(scalars, list(self.observed.dims[name]).index(dim), 0)
        gaps = self.counts.gaps if isinstance(self.counts.gaps, dict) else {}
        unsaid = {
            at: names
            for at in self._absent(cells, dim)
            if (names := [str(x) for x in np.ravel(scalars[at]) if x not in gaps])
        }
        if unsaid:
            names = [x for each in unsaid.values() for x in each]
            raise Question(
                f"{self.layout.lacks(name, dim, [*unsaid])} Add it, or say that it is not observed "
                f'with --gaps "{names[0]}=missing", or all zeros with --gaps "{names[0]}=zero".',
                gaps=dict.fromkeys(names, "missing"),
            )

    def _over(self, name: str, stem: str, margin: Margin) -> Cells:
        """Return the cells of a column for all the levels of a dimension that it lacks."""
        dim, counts = margin.dimension, self.counts
        if (totals := margin.totals()) is not None:
            self.notes.append(f"{name} is read from the totals over {dim}.")
            return totals
        summed, zeros = _is_a_sum(self.model, name), counts.gap_meaning(name) == "zero"
        example = f'--column "{name}={stem}[{self.layout.axes[dim].labels[0]}]"'
        if summed and not zeros and (absent := self._absent(margin.cells, dim)):
            raise InputError(
                f"{self.layout.lacks(name, dim, absent)} If it had none, use --gaps {name}=zero. "
                f"If one level's rows hold the counts of all, name it as in {example}."
            )
        if (single := margin.single()) is not None:
            return single
        if (copy := margin.repeated()) is not None and margin.surely_repeated():
            self.notes.append(f"{name} is the same for each {dim}, so it is counted once.")
            return copy
        if counts.asking and not counts.sum:
            self._ask_how(name, stem, margin, example, summed and copy is None, zeros)
        return margin.parts()

    def _ask_how(
        self, name: str, stem: str, margin: Margin, example: str, addable: bool, zeros: bool
    ) -> None:
        """Ask whether cells are to be added up over levels, unless that is plain."""
        cells, dim = margin.cells, margin.dimension
        if (bare := np.flatnonzero(cells.filled & (margin.codes < 0))).size:
            raise Question(
                f"{cells.place(bare[0])}: rows with no {dim} have counts that are not the sum of "
                f'the others. Use --column "{name}={stem}[all]" if they are the totals, or --sum '
                "if they are to be added to the others.",
                sum=True,
            )
        if not addable or (margin.nearly_one_value() and not zeros):
            raise Question(
                f"{cells.table.name} has several values of '{stem}' at one time, by {dim}, and the "
                f"model takes one. Use --sum to add them up, or take one level's, as in {example}.",
                sum=True,
            )


def _is_a_sum(model: Model, name: str) -> bool:
    """Test whether an observed column is a count that the model sums over all levels."""
    structure, texts = model.structure, dict[str, str]()
    known, pending = structure.define | structure.totals, [structure.observe[name]]
    while pending:
        text = str(pending.pop().value)
        new = {word for word in re.findall(r"\w+", text) if word in known} - texts.keys()
        texts |= dict.fromkeys(new, "") | {text: text}
        pending += [known[word] for word in new]
    written = " ".join(texts.values())
    discrete = model.dynamics.columns[structure.observed.names(name)[0]].discrete
    return discrete and bool(re.search(r"\bsum\s*\(", written)) and "[" not in written
