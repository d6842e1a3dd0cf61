"""What was read, in words and as a table."""

import numpy as np
import pandas as pd

from epinfer.errors import counted, listed
from epinfer.model import Model
from epinfer.series.problem import Problem, gaps_in_words
from epinfer.series.reading.levels.layout import dimensions_of
from epinfer.tables.days import moments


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
    gaps = gaps_in_words(missing, problem.skipped) or "no missing cell"
    return (
        f"Read {counted(rows, 'row')} of {problem.counts.table.name}, with {gaps}. "
        f"The first row covers {first}, and the last {last}."
    )


def column_lines(problem: Problem) -> list[str]:
    """Describe each observed column's values, with all its levels together."""
    structure, lines = problem.model.structure, []
    data = dict(zip(problem.columns, problem.values.T, strict=True))
    for name in structure.observe:
        scalars, dims = structure.observed.names(name), structure.observed.dims.get(name)
        values = np.array([data[scalar] for scalar in scalars])
        title = f"{name}, by {listed(dims)}" if dims else name
        if not len(known := values[~np.isnan(values)]):
            lines.append(f"{title}: no values.")
            continue
        sums = np.nansum(values, axis=1)
        least, most = (
            f"{sums[at]:,.10g} in {scalars[at]}" for at in (sums.argmin(), sums.argmax())
        )
        lines.append(
            f"{title}: from {known.min():,.10g} to {known.max():,.10g}, with a sum of "
            f"{known.sum():,.10g}. Zeros: {np.sum(known == 0):,}. "
            f"Missing: {values.size - len(known):,}."
            + f" The levels' sums run from {least} to {most}."
            * (len(scalars) > 1)
        )
    return lines


def dimension_lines(model: Model) -> list[str]:
    """Say what levels each dimension has, and which dimensions each state and covariate has."""
    structure, alike = model.structure, dict[str, list[str]]()
    lines = [
        f"{dim} has {counted(len(labels), 'level')}: {listed(labels, 5)}."
        for dim, labels in dimensions_of(model).items()
    ]
    for name in (*structure.initial, *structure.covariates) if lines else ():
        dims = structure.packer.dims.get(name)
        alike.setdefault(f"By {listed(dims)}" if dims else "Not by level", []).append(name)
    return [*lines, *(f"{kind}: {listed(names)}." for kind, names in alike.items())]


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
