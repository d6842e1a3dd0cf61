"""The knots between which the walks are linear."""

import datetime
import math
from typing import Any

import numpy as np

from epinfer.errors import InputError
from epinfer.linelist.data.cases import Cases, bounded, day_number, middles
from epinfer.linelist.model.walks import WEEK
from epinfer.tables import parse_date

MOST_KNOTS, MANY_KNOTS = 520, 64
SHORTEST_STEP, LONGEST_STEP, REPORT_STEP = 2, 14, 3
Span = tuple[Any, ...]
"""The dates of the first and last knot, and perhaps the days between knots."""


def parse_knots(given: Any) -> Span:
    """Read FIRST:LAST or FIRST:LAST:STEP, as text or as a sequence."""
    parts = given.split(":") if isinstance(given, str) else given
    sized = isinstance(parts, list | tuple) and len(parts) in (2, 3)
    if not sized or not all(str(x).strip().isdecimal() and int(x) for x in parts[2:]):
        raise InputError(
            f"--knots takes two dates as FIRST:LAST, or FIRST:LAST:STEP with whole days between "
            f"knots, not '{given}'."
        )
    first, last = map(parse_date, parts[:2])
    if last < first:
        raise InputError(f"--knots ends on {last}, before it starts on {first}.")
    return first, last, *map(int, parts[2:])


def spaced(first: float, last: float, step: int, cover: bool) -> np.ndarray:
    """Return times `step` days apart from `first`: until they cover `last`, or else end on it."""
    steps = max(math.ceil((last - first) / step), 0)
    if steps > MOST_KNOTS:
        raise InputError(
            f"R(t) would need {steps:,} knots, {step} days apart, and the limit is {MOST_KNOTS}. "
            "Check the years of the earliest and latest dates, or narrow --knots."
        )
    knots = first + float(step) * np.arange(steps + 1)
    return knots if cover else np.minimum(knots, last)


def stated_span(span: tuple[datetime.date, ...]) -> tuple[float, float]:
    """Return the times of the first and last knot."""
    return day_number(span[0]), day_number(span[1])


def listed_span(cases: Cases) -> tuple[float, float]:
    """Return the start of a list's first day, and its cut-off or the end of its last day."""
    days = cases.onset[bounded(cases.onset)] - [0, 1e-3]
    if not days.size:
        days = np.concatenate([cases.onset, cases.exposure, cases.report])
    days = np.floor(days[np.isfinite(days)])
    return days.min(), days.max() + 1 if cases.complete else cases.cutoff


def half_generation(generation: float, days: float) -> int:
    """Return the days between the knots of a damped walk that spans so many days."""
    return _widened(int(np.clip(math.ceil(generation / 2), SHORTEST_STEP, LONGEST_STEP)), days)


def report_knots(knots: np.ndarray) -> np.ndarray:
    """Return the knots of the reporting clock, over the span of R's. Its pace changes in days."""
    step = _widened(REPORT_STEP, knots[-1] - knots[0])
    return np.arange(knots[0], knots[-1] + step, step)


def _widened(step: int, days: float) -> int:
    """Widen a step, up to a week, where a long span would need many knots."""
    return max(step, min(math.ceil(days / (MANY_KNOTS - 1)), WEEK))


def serial_intervals(cases: Cases) -> np.ndarray:
    """Return the days between the onsets of each dated link."""
    case, source = middles(cases.onset)[cases.edges]
    return (case - source)[np.isfinite(case - source)]


def spacing(knots: np.ndarray) -> float:
    """Return the days between knots. The last two may be closer."""
    return float(knots[1] - knots[0]) if len(knots) > 1 else WEEK


def ramps(knots: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the share of each step of a walk that has been taken by each time."""
    return np.clip((times[..., None] - knots[:-1]) / np.diff(knots), 0, 1)


def interpolated(walk: np.ndarray, knots: np.ndarray, times: Any, draw: Any) -> np.ndarray:
    """Return the walk of each draw at each time. It is flat outside the knots."""
    place = np.interp(times, knots, np.arange(len(knots)))
    left = np.asarray(place).astype(int)
    right, share = np.minimum(left + 1, len(knots) - 1), place - left
    return (1 - share) * walk[draw, left] + share * walk[draw, right]
