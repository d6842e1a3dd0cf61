"""What the windows and the order of events imply about each case's times, before any fitting."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from epinfer.linelist.data.cases import OPEN, Cases, bounded, middles

INSTANT = 1e-6
"""The width in days given to a time that is known exactly."""


class Bounds(NamedTuple):
    """The windows within which each case fell ill and was infected."""

    onset: np.ndarray
    infection: np.ndarray

    @property
    def impossible(self) -> np.ndarray:
        """Which cases are left no time for their infection or their onset."""
        return ~(np.minimum(np.diff(self.infection), np.diff(self.onset))[:, 0] > INSTANT / 4)


def tighten(cases: Cases, reported: bool = True) -> Bounds:
    """Narrow the windows: infection precedes onset and offspring, and onset the report.

    Unless cases are `reported` after a delay, a report dates an onset that is missing. A chain of
    cases with no date at all starts at some time within the list's span.
    """
    onset, infection = cases.onset.copy(), cases.exposure.copy()
    if (adrift := unplaced(cases) & (cases.candidates == 0)).any():
        onset[adrift] = _span(cases)
    if reported:
        onset[:, 1] = np.minimum(onset[:, 1], cases.report[:, 1])
    else:
        at_report = ~bounded(cases.onset) & bounded(cases.report)
        onset[at_report] = cases.report[at_report]
    onset[:, 1] = np.minimum(onset[:, 1], cases.cutoff)
    low, high = infection[:, 0].tolist(), np.minimum(infection[:, 1], onset[:, 1]).tolist()
    for case in cases.order:
        if sources := cases.sources[case]:
            low[case] = max(low[case], min(low[source] for source in sources))
    for case in reversed(cases.order):
        if len(sources := cases.sources[case]) == 1:
            high[sources[0]] = min(high[sources[0]], high[case])
    onset[:, 0] = np.maximum(onset[:, 0], low)
    return Bounds(onset, np.column_stack([low, high]))


def _span(cases: Cases) -> tuple[float, float]:
    """Return the first and last onset, or failing those the first and last of any date."""
    times = cases.onset[bounded(cases.onset)]
    if not times.size:
        times = np.concatenate([cases.onset, cases.exposure, cases.report])
    times = times[np.isfinite(times)]
    return (times.min() - INSTANT, times.max()) if times.size else OPEN


def without_impossible_candidates(cases: Cases) -> Cases:
    """Rule out each candidate who was infected too late to be the source."""
    while True:
        low, high = tighten(cases).infection.T
        possible = tuple(
            tuple(s for s in sources if high[case] - low[s] > INSTANT / 4) or sources
            for case, sources in enumerate(cases.sources)
        )
        changed = np.array([a != b for a, b in zip(possible, cases.sources, strict=True)])
        if not changed.any():
            return cases
        cases = replace(cases, sources=possible).noting(
            changed, "Candidate sources infected too late are ruled out for"
        )


def unplaced(cases: Cases) -> np.ndarray:
    """Return the cases in linked groups that have no date to hold them on both sides."""
    if bounded(cases.onset).all():
        return np.zeros(len(cases), bool)
    group = cases.components("weak")
    early = np.isfinite([cases.onset[:, 0], cases.exposure[:, 0], cases.report[:, 0]]).any(axis=0)
    late = np.isfinite([cases.onset[:, 1], cases.exposure[:, 1], cases.report[:, 1]]).any(axis=0)
    return ~((np.bincount(group, early) > 0) & (np.bincount(group, late) > 0))[group]


class Guess(NamedTuple):
    """Rough values, which set the sampler's coordinates and never its target."""

    onset: np.ndarray
    onset_spread: np.ndarray
    incubation: float
    serial: float
    seen: np.ndarray
    """The share of each case's offspring that the list would hold."""


def guess(cases: Cases, bounds: Bounds, usual_incubation: float) -> Guess:
    """Return each onset from its window, or else from the nearest dates around it."""
    onset, infection, report = map(middles, (cases.onset, cases.exposure, cases.report))
    narrow = np.where(np.diff(cases.exposure)[:, 0] <= 14, onset - infection, np.nan)
    incubation = max(_median(narrow, usual_incubation), 0.5)
    child, source = cases.edges
    serial = _median(onset[child] - onset[source], incubation)
    lag = _median(report - onset, 2.0)
    ends, adrift = [cases.onset, cases.exposure + incubation], unplaced(cases)
    onset = np.where(adrift & (cases.candidates == 0), middles(bounds.onset), onset)
    for other in (infection + incubation, report - lag):
        onset = np.where(np.isnan(onset), other, onset)
    for _ in range(len(cases)):
        if not (np.isnan(onset[child]) ^ np.isnan(onset[source])).any():
            break
        for to, known, step in ((child, source, serial), (source, child, -serial)):
            fill = np.isnan(onset[to]) & ~np.isnan(onset[known])
            onset[to[fill]] = onset[known[fill]] + step
    for other in np.hstack(ends).T:
        onset = np.where(np.isfinite(onset), onset, other)
    onset = np.where(np.isfinite(onset), onset, _median(onset, 0.0))
    width = np.diff(bounds.onset)[:, 0]
    spread = np.where(bounded(cases.onset), np.where(width > 2, 1, 3) * width, 0.5 * incubation + 1)
    spread = np.where(adrift, np.ptp(onset) + incubation, spread)
    left = np.clip((cases.cutoff - onset) / max(serial, 0.5), 1e-2, 1e2)
    return Guess(onset, spread, incubation, serial, 1 / (1 + left**-3))


def _median(values: np.ndarray, otherwise: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if known.size else otherwise
