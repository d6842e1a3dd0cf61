"""A line list as arrays, padded to a few sizes so that new data rarely needs a new compile.

Padding describes a harmless case, which a weight of 0 removes.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from epinfer.linelist.data.assignments import (
    ORDERED,
    OWN,
    PER_OFFSPRING,
    RISING,
    enumerate_assignments,
)
from epinfer.linelist.data.bounds import Bounds, Guess
from epinfer.linelist.data.cases import Cases, bounded
from epinfer.linelist.density.arrays import (
    Ascertainment,
    CandidateRows,
    ExposureWindows,
    LineListData,
    OffspringCounts,
    OnsetHints,
    OnsetWindows,
    OrderConstraints,
    Parameterisation,
    SourceChoices,
)

FAR = 1e4
"""Stands for an open bound, in days."""


def padded_size(count: int, least: int, factor: float = 2) -> int:
    """Return the first of least, least * factor, ... that holds `count`."""
    size = float(least)
    while round(size) < count:
        size *= factor
    return round(size)


def case_slots(count: int) -> int:
    """Return the padded size of a list.

    Small lists share a few sizes; for large ones, wasted work matters more than compiling.
    """
    if count <= 80:
        return padded_size(count, 40)
    return padded_size(count, 80, 2**0.5) if count <= 320 else padded_size(count, 320, 2**0.25)


def pad(values: Any, size: int, fill: Any) -> np.ndarray:
    """Lengthen an array's first axis to `size`. The type of `fill` decides the array's."""
    values = np.asarray(values, np.int32 if isinstance(fill, int) else float)
    filled = np.full((size, *values.shape[1:]), fill, values.dtype)
    filled[: len(values)] = values
    return filled


def lay_out(
    cases: Cases,
    bounds: Bounds,
    guess: Guess,
    origin: float,
    parameters: Parameterisation,
    counts_matter: bool,
    reported: bool,
) -> LineListData:
    """Return the arrays of a list, with times relative to `origin`."""
    slots, counted = case_slots(len(cases) + 1), np.isnan(cases.offspring) & counts_matter
    onset, infection = (
        np.clip(b, guess.onset[:, None] - FAR, guess.onset[:, None] + FAR) - origin for b in bounds
    )
    rows, by_case = _rows(cases, slots)
    return LineListData(
        real=pad(np.ones(len(cases)), slots, 0.0),
        onset=OnsetWindows(
            low=pad(onset[:, 0], slots, -1.0),
            high=pad(onset[:, 1], slots, 0.0),
            guess=pad(guess.onset - origin, slots, -0.5),
            spread=pad(guess.onset_spread, slots, 3.0),
        ),
        hints=OnsetHints(*(pad(x, slots, 0.0) for x in _hints(cases, origin))),
        infection_low=pad(infection[:, 0], slots, -8.0),
        infection_high=pad(infection[:, 1], slots, -2.0),
        rows=rows,
        offspring=_offspring(cases, counted, slots),
        untraced=None,
        order=_order(cases, bounds, slots),
        choices=None if rows.case is None else _choices(cases, by_case, counted, len(rows.source)),
        ascertainment=_ascertainment(cases, origin, slots, reported),
        parameters=parameters,
        tuning=np.False_,
    )


def _offspring(cases: Cases, counted: np.ndarray, slots: int) -> OffspringCounts:
    total = cases.counts(cases.links).astype(int)
    size = padded_size(max(total.max(), cases.mentions.max()), 64, 8)
    exceeding = np.bincount(total, minlength=size + 1)[::-1].cumsum()[::-1][1:]
    # An untraced case is listed whether or not its source is, so linked ones count alike.
    traced = np.array([(cases.candidates > 0).sum() + cases.orphans, cases.untraced.sum()], float)
    by_slot = (pad(x, slots, 0.0) for x in (cases.links, total, counted))
    return OffspringCounts._make([*by_slot, exceeding.astype(float), traced])


def _hints(cases: Cases, origin: float) -> OnsetHints:
    narrow = np.flatnonzero((cases.candidates == 1) & (np.diff(cases.exposure)[:, 0] <= 3))
    source = np.array([cases.sources[case][0] for case in narrow], int)
    windows, count = cases.exposure[narrow] - origin, np.bincount(source, minlength=len(cases))
    start, end = np.where(count, -np.inf, 0), np.where(count, np.inf, 0)
    np.maximum.at(start, source, windows[:, 0])
    np.minimum.at(end, source, windows[:, 1])
    mean = np.bincount(source, windows.mean(axis=1), len(cases)) / np.maximum(count, 1)
    return OnsetHints(
        middle=(start + end) / 2,
        lean=mean - (start + end) / 2,
        plateau=end - start,
        erosion=2 * special.ndtri(0.5 ** (1 / np.maximum(count, 1))),
        sharpness=np.minimum(0.7 * count, np.where(end > start, 5, np.inf)),
    )


def _rows(cases: Cases, slots: int) -> tuple[CandidateRows, list[list[int]]]:
    extra = [(case, s) for case, sources in enumerate(cases.sources) for s in sources[1:]]
    size = slots + (padded_size(len(extra), 16) if extra else 0)
    case_of, source = pad(np.arange(slots), size, slots - 1), np.full(size, slots - 1, np.int32)
    source[: len(cases)] = [sources[0] if sources else slots - 1 for sources in cases.sources]
    by_case = [[case] for case in range(len(cases))]
    for row, (case, candidate) in enumerate(extra, slots):
        case_of[row], source[row] = case, candidate
        by_case[case].append(row)
    linked, sure = (source != slots - 1).astype(float), pad(cases.candidates <= 1, size, 0.0)
    return CandidateRows(source, linked, sure, case_of if extra else None), by_case


def _order(cases: Cases, bounds: Bounds, slots: int) -> OrderConstraints:
    (low, high), spare, unsure = bounds.infection.T, slots - 1, cases.candidates > 1
    width = padded_size(cases.candidates.max(), 1, 4)
    binding = np.full((slots, width), spare, np.int32)
    level, needed, below = np.zeros(len(cases), int), np.zeros(len(cases), bool), []
    for case in cases.order:
        sources = cases.sources[case]
        overlapping = [s for s in sources if high[s] > low[case]]
        needed[overlapping] = True
        if sources and len(overlapping) == len(sources):
            binding[case] = np.resize(sources, width)
            level[case] = 1 + level[overlapping].max()
        if len(sources) == 1 and overlapping and unsure[sources[0]]:
            below.append((sources[0], case))
            needed[case] = True
    order, block = np.flatnonzero(needed), 8 if slots <= 80 else max(32, slots // 80)
    order = order[np.argsort(level[order], kind="stable")]
    edges = np.flatnonzero(np.diff(level[order], prepend=-1, append=-1))
    starts = [start for a, b in pairwise(edges) for start in range(a, b, block)]
    return OrderConstraints(
        binding=binding,
        needed=pad(needed, slots, 0.0),
        chain=pad(order, slots + block, spare),
        chain_starts=pad(starts, slots + 1, len(order)),
        chain_blocks=np.int32(len(starts)),
        caps=_pairs(_caps(cases, bounds), slots),
        unsure=pad(unsure, slots, 0.0) if unsure.any() else None,
        below=_pairs(below, slots) if unsure.any() else None,
    )


def _caps(cases: Cases, bounds: Bounds) -> list[tuple[int, int]]:
    """Return pairs of a case and a descendant whose onset may bound the case's infection."""
    pairs = []
    for case in range(len(cases)):
        above = case
        while len(cases.sources[above]) == 1:
            above = cases.sources[above][0]
            if bounds.infection[above, 1] <= bounds.onset[case, 0]:
                break
            pairs.append((above, case))
    return pairs


def _pairs(pairs: list[tuple[int, int]], slots: int) -> np.ndarray:
    return pad(np.reshape(pairs, (-1, 2)), padded_size(len(pairs), slots // 4, 4), slots - 1)


def _choices(cases: Cases, rows: list[list[int]], counted: np.ndarray, size: int) -> SourceChoices:
    found = enumerate_assignments(cases, rows, counted)
    pairs = padded_size(len(found.pairs), 4, 4)
    start = {OWN: 1, PER_OFFSPRING: 1 + size, ORDERED: 1 + 2 * size, RISING: 1 + 2 * size + pairs}
    count = padded_size(len(found.terms) + 1, 16)
    terms = np.zeros((count, padded_size(max(map(len, found.terms)), 4)), np.int32)
    for row, entries in zip(terms, found.terms, strict=False):
        row[: len(entries)] = [start[kind] + position for kind, position in entries]
    return SourceChoices(
        terms=terms,
        group=pad(found.group, count, count - 1),
        used=pad(np.ones(found.group[-1] + 1), count, 0.0),
        pairs=pad(np.reshape(found.pairs, (-1, 2)), pairs, 0),
    )


def _ascertainment(cases: Cases, origin: float, slots: int, reported: bool) -> Ascertainment:
    found = Ascertainment()
    if reported:
        # A case with no report date is known only to have been reported by the cut-off.
        window = np.clip(np.minimum(cases.report, cases.cutoff) - origin, -FAR, 10 * FAR)
        window = np.vstack([window, np.tile([0.0, 1.0], (slots - len(cases), 1))])
        known = bounded(cases.report) | (~cases.added & (not cases.complete))
        found = Ascertainment(window, pad(known, slots, 0.0))
    if cases.complete:
        return found
    unsourced, exposed = (cases.candidates == 0) & ~cases.added, np.isfinite(cases.exposure[:, 0])
    windowed = cases.exposure[unsourced & exposed]
    return found._replace(
        cutoff=np.float64(cases.cutoff - origin),
        unexposed=pad(unsourced & ~exposed, slots, 0.0),
        windows=_windows(windowed, cases.cutoff) if len(windowed) else None,
    )


def _windows(exposures: np.ndarray, cutoff: float) -> ExposureWindows:
    """Merge the windows that cases share, so that each is integrated once."""
    spans, counts = np.unique(exposures, axis=0, return_counts=True)
    size, whole = padded_size(len(spans), 16, 4), np.diff(spans)[:, 0]
    return ExposureWindows(
        shortest=pad(np.maximum(cutoff - spans[:, 1], 0), size, 1.0),
        longest=pad(cutoff - spans[:, 0], size, 9.0),
        width=pad(np.where(np.isfinite(whole), whole, 1), size, 1.0),
        cases=pad(counts, size, 0.0),
    )
