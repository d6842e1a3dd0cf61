"""Counts of offspring that a list states, in place of those that its links give."""

from dataclasses import replace

import numpy as np

from epinfer.linelist.data.cases import Cases, Note
from epinfer.linelist.model.questions import column_option
from epinfer.linelist.reading.log import ReadingLog, spot
from epinfer.tables import Table
from epinfer.tables.cells import NOT_GIVEN

MOST_OFFSPRING = 30_000
AGREEING = 0.8
"""The share of cases in which a column z must agree with the links, to be plainly their count."""


def stated_counts(table: Table, column: str, found: ReadingLog) -> np.ndarray:
    """Return each row's count, with NaN where it has none."""
    counts = found.answering(
        lambda t, c: t.numbers(c, counts=True), table.with_missing(NOT_GIVEN), column
    )
    valid = np.isnan(counts) | ((counts >= 0) & (counts <= MOST_OFFSPRING) & (counts % 1 == 0))
    faults = (
        f"{spot(table, row, column)}: {counts[row]:g} is not a count of offspring"
        for row in np.flatnonzero(~valid).tolist()
    )
    found.fault(table, faults, f"That is a whole number from 0 to {MOST_OFFSPRING:,}.")
    return np.where(valid, counts, np.nan)


def z_column(table: Table, cases: Cases, complete: bool, found: ReadingLog) -> str | None:
    """Find the column z, if it is plainly the offspring count, as it is in many papers.

    The table's rows are the first of `cases`.
    """
    if not (column := next((c for c in table.columns if c.lower() == "z"), None)):
        return None
    trial = ReadingLog()
    with trial.catching():
        z = stated_counts(table, column, trial)
    if trial.problems or not (given := np.isfinite(z)).any():
        return None
    z, least, most = z[given], cases.links[: len(z)][given], cases.mentions[: len(z)][given]
    agrees = (least <= z) & (z <= most)
    if most.any() and min(agrees.mean(), agrees[most > 0].mean()) >= AGREEING:
        return column
    option = column_option("offspring", column)
    if {"x", "y"} <= {name.lower() for name in table.columns} or not complete:
        return None
    if z.min() == 0 < z.max() and np.mean(z >= least) >= AGREEING:
        found.problems.append(
            f"{table.name}: '{column}' could be how many people each case infected, but the links "
            f"do not bear that out. Use {option} if it is, and --column offspring=none if not."
        )
    else:
        found.notes.append(Note(f"'{column}' is not used. If it counts offspring, give {option}."))
    return None


def with_differences(cases: Cases) -> Cases:
    """Return the list with a note of where its stated counts disagree with its links."""
    differs = (cases.offspring < cases.links) | (cases.offspring > cases.mentions)
    shown = tuple(
        f"{cases.ids[c]} ({cases.offspring[c]:.0f} against {cases.links[c]})"
        for c in np.flatnonzero(differs)
    )
    note = Note("The offspring column is used, and differs from the links for", shown)
    return replace(cases, notes=(*cases.notes, note)) if shown else cases
