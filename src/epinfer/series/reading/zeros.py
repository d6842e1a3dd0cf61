"""Telling gaps that may be zeros or follow a schedule, and zeros that may be gaps."""

from itertools import pairwise
from math import comb, lgamma, log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from epinfer.series.time.timeline import commonest

SMALL = 4.5
"""Among counts of this typical size, zeros are to be expected."""
LARGE = 5
"""A week with this daily mean seldom has a day without any."""
FEWEST_ROWS = 6
_NEIGHBOURS = 3
_SHORTEST_PAUSE = 3


def among_small_counts(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Mark the gaps where a zero would be no surprise. `gaps` gives how many precede each row.

    Its last entry is for those after the last row.
    """
    filled = np.flatnonzero(values > 0)
    placeholders = len(set(values[filled])) == 1 and gaps.sum() <= len(filled)
    if len(filled) + gaps.sum() < FEWEST_ROWS or not len(filled) or placeholders:
        return np.zeros(len(gaps), bool)
    logs = np.pad(np.log(values[filled]), _NEIGHBOURS, constant_values=np.nan)
    typical = np.exp(np.nanmean(sliding_window_view(logs, 2 * _NEIGHBOURS), axis=1))
    return (gaps > 0) & (typical[np.searchsorted(filled, np.arange(len(gaps)))] <= SMALL)


def recurs(filled: np.ndarray) -> bool:
    """Test whether empty cells follow a reporting pattern, despite exceptions like holidays."""
    after_gap = np.flatnonzero(filled[1:] & ~filled[:-1]) + 1
    rows = np.flatnonzero(filled)
    if not len(after_gap) or len(rows) < 2:
        return False
    if commonest(np.diff(rows)) > 1 and (len(after_gap) > 1 or rows[1] - rows[0] >= 7):
        return True
    distances = np.diff(after_gap)
    if not len(distances):
        return False
    period = commonest(distances)
    repeats = np.sum(distances == period)
    return bool(repeats >= len(distances) / 2 and (repeats > 1 or period == 7))


def unreported(values: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Mark a daily column's zeros that are days without a report.

    They recur weekly, or run up to a large count. If any do, so are other zeros among large
    counts, such as holidays.
    """
    zero, level = values == 0, _weekly_mean(values, days)
    large = (level >= LARGE) & (values >= 0)
    # Counts that scatter down to zero by themselves have ones and twos as well.
    scattered = large & ~zero & (values <= 2)
    silent = _silent_weekdays(zero, large, days, scattered.any()) | _pauses(values, scattered)
    return zero & (silent | (level >= 2 * LARGE)) if silent.any() else silent


def _pauses(values: np.ndarray, scattered: np.ndarray) -> np.ndarray:
    """Mark runs of zeros between large counts, and the zeros that then follow them weekly."""
    silent, reports = np.zeros(len(values), bool), np.flatnonzero(values != 0)
    for before, after in pairwise(reports.tolist()):
        bounded = values[before] >= 2 * LARGE and values[after] >= LARGE * (after - before)
        if after - before > _SHORTEST_PAUSE and bounded:
            silent[before + 1 : after] = not scattered[max(before - 21, 0) : after + 21].any()
    for row in np.flatnonzero(values[7:] == 0):
        silent[row + 7] |= silent[row]
    return silent


def _silent_weekdays(
    zero: np.ndarray, large: np.ndarray, days: np.ndarray, scattered: bool
) -> np.ndarray:
    """Mark the zeros of the weekdays into which they crowd more than chance allows."""
    weekdays = days % 7
    again = zero & large & np.isin(days + 7, days[zero & large])
    cells, zeros = (np.bincount(weekdays[which], minlength=7) for which in (large, zero & large))
    ranked = sorted(set(weekdays[again]), key=lambda day: -zeros[day] / cells[day])[:6]
    chances = [
        _log_chance(cells.sum(), zeros.sum(), cells[ranked[:n]].sum(), zeros[ranked[:n]].sum())
        + log(comb(7, n))
        for n in range(1, len(ranked) + 1)
    ]
    if min(chances, default=0) > log(1e-4 if scattered else 0.025):
        return np.zeros(len(zero), bool)
    return zero & np.isin(weekdays, ranked[: np.argmin(chances) + 1])


def _weekly_mean(values: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Return the mean of the known values within three days of each."""
    low, high = np.searchsorted(days, days - 3), np.searchsorted(days, days + 3, "right")
    sums, known = (np.append(0, np.cumsum(x)) for x in (np.fmax(values, 0), values >= 0))
    return (sums[high] - sums[low]) / np.maximum(known[high] - known[low], 1)


def _log_chance(cells: int, zeros: int, chosen: int, hits: int) -> float:
    """Return the hypergeometric log chance that random zeros crowd so into the chosen cells."""

    def log_choose(n: int, k: int) -> float:
        return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

    if hits * cells <= zeros * chosen:
        return 0.0
    ways = log_choose(chosen, hits) + log_choose(cells - chosen, zeros - hits)
    return ways - log_choose(cells, zeros)
