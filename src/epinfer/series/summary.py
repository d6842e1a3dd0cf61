"""What was read, in words and as a table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epinfer.errors import counted
from epinfer.tables.days import moments

if TYPE_CHECKING:
    from epinfer.series.problem import Problem


def rows_seen(problem: Problem) -> pd.DataFrame:
    """Return each row's days, or its time, and the values that the model is given."""
    data = pd.DataFrame(problem.values, columns=list(problem.columns))
    whole = [name for name, column in problem.model.dynamics.columns.items() if column.discrete]
    if problem.timeline.dated:
        opens, closes = _spans(problem, np.arange(len(data)))
        leading = pd.DataFrame({"first_day": _day(opens + 1e-6), "last_day": _day(closes - 1e-6)})
    else:
        leading = problem.tables()["data"].iloc[:, :1]
    return pd.concat([leading, data.astype(dict.fromkeys(whole, "Int64"))], axis="columns")


def summary(problem: Problem) -> str:
    """Return how many rows and missing cells there are, and what the first and last rows cover."""
    rows, missing = len(problem.values), int(np.isnan(problem.values).sum())
    first, last = (_covered(problem, row) for row in (0, rows - 1))
    gaps = _gaps(missing, _absent(problem)) or "no missing cell"
    return (
        f"Read {counted(rows, 'row')} of {problem.counts.table.name}, with {gaps}. "
        f"The first row covers {first}, and the last {last}."
    )


def missing_notes(problem: Problem) -> list[str]:
    """Return a sentence for each column that lacks values."""
    notes, columns = [], problem.model.dynamics.columns
    for name, empty in zip(columns, np.isnan(problem.values).sum(axis=0).tolist(), strict=True):
        events = columns[name].counts_interval
        if empty == len(problem.values):
            notes.append(f"Every cell of {name} is empty, so it tells the model nothing.")
        elif gaps := _gaps(empty, _absent(problem) * events):
            held = events and problem.counts.gap_meaning(name) == "accumulated"
            meaning = "The next value holds a gap's counts" if held else "Missing is not zero"
            notes.append(f"In {len(problem.values):,} rows, {name} has {gaps}. {meaning}.")
    return notes


def _gaps(missing: int, absent: int) -> str:
    kinds = {"missing cell": missing, "skipped interval": absent}
    return " and ".join(counted(n, kind) for kind, n in kinds.items() if n)


def _absent(problem: Problem) -> int:
    rows = problem.grid.data_rows
    return int(rows[-1] - rows[0] + 1 - len(rows))


def _spans(problem: Problem, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find where rows open and close. One opens before a gap if all its counts take it in."""
    grid, timeline = problem.grid, problem.timeline
    edges, at = np.append(timeline.start, grid.ends), grid.data_rows[rows]
    events = [column.counts_interval for column in problem.model.dynamics.columns.values()]
    if not any(events):
        opens = [timeline.earlier_end(end, 1) for end in grid.ends[at]]
        return np.maximum(edges[at], opens), grid.ends[at]
    fresh = np.where(problem.carried, 0, np.arange(len(grid.ends))[:, None])
    since = np.maximum.accumulate(fresh)[at]
    known = ~np.isnan(problem.values[rows]) & events
    opened = np.where(known.any(axis=1), np.where(known, since, 0).max(axis=1), at)
    return edges[opened], grid.ends[at]


def _covered(problem: Problem, row: int) -> str:
    timeline = problem.timeline
    (opens,), (closes,) = _spans(problem, np.array([row]))
    if not timeline.dated:
        return f"t = {opens:.10g} to {closes:.10g}" if opens < closes else f"t = {closes:.10g}"
    if opens % 1 or closes % 1 or opens == closes:
        edges = [str(moments(x)).replace("T", " ") for x in (opens, closes)]
    else:
        edges = [str(_day(x)) for x in (opens, closes - 1)]
    return " to ".join(dict.fromkeys(edges))


def _day(position: np.ndarray) -> np.ndarray:
    return moments(np.floor(position)).astype("datetime64[D]")
