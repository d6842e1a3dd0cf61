"""The stretches of time that a particle runs through, and the Euler steps within each."""

from itertools import count
from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError
from epinfer.series.time.timeline import SLACK, TOLERANCE, Timeline

MOST_ROWS = 1_000_000
MOST_STEPS = 10_000_000


class Grid(NamedTuple):
    """The table's rows, with an empty row for each interval that the table skips."""

    ends: np.ndarray
    data_rows: np.ndarray
    """The grid row of each of the table's rows."""
    steps: np.ndarray
    aligned: bool
    """Whether the first row is a whole interval, so that a lag can reach the start."""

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


def _skipped(timeline: Timeline, after: float, end: float) -> list[float]:
    found = []
    for n in count(1):
        if (earlier := timeline.earlier_end(end, n)) <= after:
            break
        found.append(earlier)
    return found[::-1]


def tick_positions(grid: Grid, start: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of every tick, and the length of the steps of its row."""
    row = np.repeat(np.arange(len(grid.ends)), grid.steps + 1)
    step = np.arange(1, len(row) + 1) - grid.first_ticks[row]
    opens, closes, steps = np.append(start, grid.ends)[row], grid.ends[row], grid.steps[row]
    # One division of exact integers, where the ends are whole, so that t = 2.3 equals 2.3.
    inside = (opens * (steps - step) + closes * step) / np.maximum(steps, 1)
    positions = np.where(step == steps, closes, np.where(step == 0, opens, inside))
    lengths = (closes - opens) / np.maximum(steps, 1)
    return np.append(start, positions), np.append(lengths[0], lengths)
