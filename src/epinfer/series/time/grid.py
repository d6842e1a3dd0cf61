"""The stretches of time that a particle runs through, and the steps within each."""

from collections.abc import Sequence
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError
from epinfer.series.time.timeline import SLACK, TOLERANCE, Timeline, commonest

MOST_ROWS = 1_000_000
MOST_STEPS = 10_000_000
EVEN = 0.005
"""Steps that differ by less than this share count as equal, as times are often rounded."""


class Grid(NamedTuple):
    """The table's rows, with an empty row for each interval that the table skips."""

    ends: np.ndarray
    data_rows: np.ndarray
    """The grid row of each of the table's rows."""
    steps: np.ndarray
    aligned: bool
    """Whether the first row is a whole interval, so that a lag can reach the start."""
    cuts: np.ndarray | None = None
    """The positions at which steps meet inside the rows, if the steps are not even."""

    @property
    def first_ticks(self) -> np.ndarray:
        """Each row's first tick. Tick 0 is the start; a row has one a step and one at its end."""
        return 1 + np.cumsum(self.steps + 1) - (self.steps + 1)

    @property
    def last_ticks(self) -> np.ndarray:
        return self.first_ticks + self.steps


def make_grid(timeline: Timeline, dt: float, by_interval: bool) -> Grid:
    """Lay out the rows and steps. `by_interval` adds a row for each skipped interval."""
    length = timeline.ends[-1] - timeline.start
    if timeline.span(length) > dt * MOST_STEPS:
        raise InputError(
            f"Running the model over {timeline.span(length):g} units of time with dt = {dt:g} "
            f"passes the limit of {MOST_STEPS:,} steps. Check dt, t0 and {timeline.source}."
        )
    if by_interval and length / timeline.interval > MOST_ROWS:
        raise InputError(f"{timeline.source} spans more than the limit of {MOST_ROWS:,} intervals.")
    ends: list[float] = []
    data_rows = []
    for end in timeline.ends.tolist():
        if by_interval:
            after, slack = (ends[-1], SLACK) if ends else (timeline.start, TOLERANCE)
            ends += _skipped(timeline, after + slack * timeline.interval, end)
        data_rows.append(len(ends))
        ends.append(end)
    lengths = timeline.span(np.diff(ends, prepend=timeline.start))
    steps = np.ceil(lengths / dt / (1 + TOLERANCE)).astype(np.int64)
    aligned = (
        abs(timeline.earlier_end(ends[0], 1) - timeline.start) <= TOLERANCE * timeline.interval
    )
    return Grid(np.array(ends), np.array(data_rows), steps, bool(aligned))


def with_cuts(grid: Grid, timeline: Timeline, cuts: np.ndarray) -> Grid:
    """Return a grid whose steps also end at these positions."""
    edges, slack = tick_positions(grid, timeline.start)[0], TOLERANCE * timeline.interval
    cuts = np.sort(cuts[(cuts > edges[0]) & (cuts < edges[-1])])
    after = np.searchsorted(edges, cuts)
    apart = np.minimum(edges[after] - cuts, cuts - edges[after - 1]) > slack
    if not len(cuts := cuts[apart & (np.diff(cuts, prepend=-np.inf) > slack)]):
        return grid
    added = np.bincount(np.searchsorted(grid.ends, cuts), minlength=len(grid.ends))
    inside = np.delete(edges, [0, *grid.first_ticks, *grid.last_ticks])
    return grid._replace(steps=grid.steps + added, cuts=np.sort(np.append(inside, cuts)))


def even_step(timeline: Timeline, grid: Grid, dt: float) -> float:
    """Return the one length of all steps, which is `dt` itself if they are as good as that."""
    lengths = timeline.span(np.diff(grid.ends, prepend=timeline.start))
    steps = lengths[grid.steps > 0] / grid.steps[grid.steps > 0]
    if len(steps) and steps.max() > (1 + EVEN) * steps.min():
        raise InputError(
            f"A delay needs steps of one length, but with dt = {dt:g} the rows of "
            f"{timeline.source} have steps from {steps.min():.4g} to {steps.max():.4g}. Choose a "
            "dt that divides the time from t0 to the first row, and between all rows."
        )
    return float(steps.max()) if len(steps) and steps.max() < (1 - EVEN) * dt else dt


def _skipped(timeline: Timeline, after: float, end: float) -> list[float]:
    earlier = (timeline.earlier_end(end, n) for n in count(1))
    return [*takewhile(lambda position: position > after, earlier)][::-1]


def tick_positions(grid: Grid, start: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of every tick, and the length of the steps of its row."""
    row = np.repeat(np.arange(len(grid.ends)), grid.steps + 1)
    step = np.arange(1, len(row) + 1) - grid.first_ticks[row]
    opens, closes, steps = np.append(start, grid.ends)[row], grid.ends[row], grid.steps[row]
    # One division of exact integers, where the ends are whole, so that t = 2.3 equals 2.3.
    inside = (opens * (steps - step) + closes * step) / np.maximum(steps, 1)
    positions = np.where(step == steps, closes, np.where(step == 0, opens, inside))
    lengths = (closes - opens) / np.maximum(steps, 1)
    if grid.cuts is not None:
        positions[(step > 0) & (step < steps)] = grid.cuts
        lengths = np.where(step < steps, np.diff(positions, append=0), lengths)
    return np.append(start, positions), np.append(lengths[0], lengths)


def carried_rows(filled: np.ndarray, closing: Sequence[int], grid: Grid) -> tuple[np.ndarray, int]:
    """Mark the grid rows that take over the count before them, and give `_first_covered`.

    `closing` are empty rows that the next value does not cover.
    """
    ending = filled.copy()
    ending[[row for row in closing if row >= 0]] = True
    first = int(grid.data_rows[0]) if -1 in closing else _first_covered(ending, grid)
    carried = np.zeros(len(grid.ends) + 1, bool)
    carried[max(first, 0) + 1 :] = True
    carried[grid.data_rows[ending] + 1] = False
    return carried[:-1], first


def _first_covered(filled: np.ndarray, grid: Grid) -> int:
    """Return the grid row from which an accumulated column's first value counts.

    That is the table's first row, unless the column is, say, weekly among daily rows: then the
    first value covers a week like the rest. The answer is negative if the model starts later.
    """
    rows = np.flatnonzero(filled)
    if len(rows) < 2 or commonest(np.diff(rows)) == 1:
        return int(grid.data_rows[0])
    return int(grid.data_rows[rows[0]] - commonest(np.diff(grid.data_rows[rows])) + 1)
