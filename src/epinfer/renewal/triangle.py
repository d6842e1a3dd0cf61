"""A reporting triangle: each row's cases by how late they came, as far as that is yet known."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

SINGLE = 7
"""So many of the shortest delays have a cell each. Later cells double in width."""
KEPT_DAYS, KEPT_ROWS = 56, 12
"""How many complete rows keep their cells. Earlier ones say little of today's delays."""
NEARLY_ALL, MOST_OF_SPAN = 0.995, 2 / 3


@dataclass(frozen=True)
class Triangle:
    """Delays are counted in rows, and grouped into cells."""

    edges: np.ndarray
    """Each cell's first delay, and lastly one past the longest."""
    cells: np.ndarray
    """Shaped (time, place, cell), with NaN where a cell is not complete, or is not to be fitted."""
    pending: np.ndarray
    """The share of each (time, cell) that is yet to come."""
    cut_short: bool
    """Whether delays may well be longer than the data can show."""

    @property
    def labels(self) -> list[str]:
        ends = zip(self.edges, self.edges[1:] - 1, strict=False)
        return [f"{first}" if first == last else f"{first} to {last}" for first, last in ends]

    def after(self, rows: int) -> "Triangle":
        """Return the triangle without its first rows."""
        return replace(self, cells=self.cells[rows:], pending=self.pending[rows:])

    def totals(self, cases: np.ndarray) -> np.ndarray:
        """Return the counts of the complete rows that have no cells, and NaN for the others."""
        complete = ~self.pending.any(axis=1, keepdims=True)
        return np.where(complete & np.isnan(self.cells).all(axis=2), cases, np.nan)

    def still_to_come(self, drawn: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Add up what is pending of whole cells, drawn as (path, time, place, cell)."""
        return rng.binomial(drawn.astype(np.int64), self.pending[:, None]).sum(axis=-1)


def make_triangle(
    reports: pd.DataFrame, cases: np.ndarray, ages: np.ndarray, watched: np.ndarray, interval: int
) -> Triangle | None:
    """Arrange reports in cells. There is no triangle if they all came equally late.

    Args:
        reports: The `row`, `place`, `delay` and number of `cases` of each.
        cases: The sums by row and place, with NaN where a row is missing.
        ages: The longest delay that each row can show so far.
        watched: The shortest. Reports before that are seen only as a sum.
        interval: The days in a row.
    """
    timed = reports[(reports["delay"] >= watched[reports["row"]]) & (reports["cases"] > 0)]
    if timed["delay"].nunique() < 2:
        return None
    rows, places, delays = (timed[name].to_numpy() for name in ("row", "place", "delay"))
    weights = timed["cases"].to_numpy()
    longest, cut_short = _longest(delays, weights, ages[rows].max())
    edges = _edges(int(delays.min()), longest)
    cycle = 7 if interval == 1 else 1
    by_day = np.bincount((rows + delays) % cycle, weights * (delays >= edges[0] + SINGLE), cycle)
    delays = np.minimum(delays, longest)
    cell = np.searchsorted(edges, delays, "right") - 1
    cells = np.zeros((*cases.shape, len(edges) - 1))
    np.add.at(cells, (rows, places, cell), weights)
    ended = ages[:, None] >= edges[1:] - 1
    whole = ended & (watched[:, None] <= edges[:-1])
    # A complete row is fitted by all of its cells, or else by its total.
    recent = ages < longest + max(KEPT_DAYS // interval, KEPT_ROWS)
    fitted = whole & (recent & (whole.all(axis=1) | ~ended[:, -1]))[:, None]
    cells[~fitted[:, None] | np.isnan(cases)[..., None]] = np.nan
    by_delay = np.bincount(delays, weights * whole[rows, cell], longest + 1)
    return Triangle(edges, cells, _pending(by_delay + 1, by_day + 1, edges, ages), cut_short)


def _longest(delays: np.ndarray, weights: np.ndarray, oldest: int) -> tuple[int, bool]:
    """Choose the longest delay to model. A few stragglers beyond it join the last cell."""
    usual = int(np.quantile(delays, NEARLY_ALL, weights=weights, method="inverted_cdf"))
    seen = int(MOST_OF_SPAN * oldest)
    longest = max(min(int(delays.max()), 2 * usual + 1, seen), int(delays.min()) + 1)
    return longest, usual >= seen


def _edges(shortest: int, longest: int) -> np.ndarray:
    later = SINGLE * 2 ** np.arange(12)
    starts = shortest + np.concatenate([np.arange(SINGLE), later])
    return np.append(starts[starts <= longest], longest + 1)


def _pending(
    by_delay: np.ndarray, by_day: np.ndarray, edges: np.ndarray, ages: np.ndarray
) -> np.ndarray:
    """Share out each cell by its delays and the weekdays on which they end, as earlier ones were.

    Where reports come once a week, a cell is complete as soon as that day has passed.
    """
    days, delays = np.arange(len(by_day))[:, None], np.arange(len(by_delay))
    weights = by_delay * by_day[(days + delays) % len(by_day)]
    before = np.pad(weights.cumsum(axis=1), ((0, 0), (1, 0)))
    day = np.arange(len(ages))[:, None] % len(by_day)
    reached = np.clip(ages[:, None] + 1, edges[:-1], edges[1:])
    return (before[day, edges[1:]] - before[day, reached]) / np.diff(before[day, edges])
