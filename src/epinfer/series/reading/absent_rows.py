"""Finding the intervals that have no row, and putting them in."""

from typing import NamedTuple

import numpy as np

from epinfer.errors import InputError
from epinfer.series.reading.table import Counts
from epinfer.series.reading.times import Times
from epinfer.series.time.grid import MOST_ROWS
from epinfer.series.time.timeline import SLACK, Timeline, commonest
from epinfer.tables import Question
from epinfer.tables.days import days, moments


class ModelRows(NamedTuple):
    """The times that the model will see."""

    times: Times
    written: np.ndarray
    """The place among them of each of the table's own times."""


def finest(spacings: np.ndarray) -> float:
    """Find the interval of a table with absent rows, whose usual spacing may span several."""
    usual, least = commonest(spacings), float(spacings.min())
    stray = usual > 3 * least and np.mean(spacings == usual) > 0.6
    divides = _whole_multiples(spacings, least).all()
    return least if divides and not stray and not _whole_multiples(spacings, usual).all() else usual


def absent_before(timeline: Timeline) -> np.ndarray:
    """Return how many whole intervals have no row before each row, and last of all 0."""
    counted = np.rint(np.diff(timeline.labels) / timeline.interval) - 1
    return np.pad(np.maximum(counted, 0), 1).astype(np.int64)


def evenly_spaced(timeline: Timeline) -> bool:
    """Test whether each row is a whole number of intervals after the last."""
    return bool(_whole_multiples(np.diff(timeline.labels), timeline.interval).all())


def every_interval(counts: Counts, timeline: Timeline) -> ModelRows:
    """Return the table's times with the absent ones put in, out to any `first` and `last`."""
    labels, times = timeline.labels, counts.times
    uneven = not evenly_spaced(timeline) and absent_before(timeline).any()
    if counts.interval is None and (uneven or counts.closest < 0.6 * timeline.interval):
        raise Question(
            f"{counts.table.name}: absent rows are zeros, but the rows are too unevenly spaced to "
            "show what one covers. Say that with --interval, in the model's unit.",
            interval=timeline.span(1 if times.whole_days else np.diff(labels).min()),
        )
    low, high = (days(x) if times.dated and x is not None else x for x in counts.window)
    low, high = labels[0] if low is None else low, labels[-1] if high is None else high
    if (high - low) / timeline.interval > MOST_ROWS:
        raise InputError(f"{counts.table.name} spans over the limit of {MOST_ROWS:,} intervals.")
    gaps = zip(labels, absent_before(timeline)[1:], strict=True)
    added = [timeline.shifted(label, k + 1) for label, absent in gaps for k in range(absent)]
    added += _out_to(timeline, labels[0], low, -1) + _out_to(timeline, labels[-1], high, 1)
    extra = moments(np.rint(added) if times.whole_days else added) if times.dated else added
    every = np.union1d(times.labels, extra)
    return ModelRows(times._replace(labels=every), np.searchsorted(every, times.labels))


def _out_to(timeline: Timeline, label: float, bound: float, step: int) -> list[float]:
    reach = int(step * (bound - label) / timeline.interval) + 1
    found = (timeline.shifted(label, step * (k + 1)) for k in range(reach))
    return [x for x in found if step * (bound - x) > -1e-9 * timeline.interval]


def _whole_multiples(spacings: np.ndarray, interval: float) -> np.ndarray:
    ratios = spacings / interval
    return np.abs(ratios - np.maximum(np.rint(ratios), 1)) <= SLACK
