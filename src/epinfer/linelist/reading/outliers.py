"""Dates so far from the rest of a list that a year or a month may be mistyped."""

from collections.abc import Iterator

import numpy as np

from epinfer.linelist.data.cases import Cases, day_date, middles

LEAST_ISOLATION = 150
"""The days that must lie between an onset and the rest, however short their span."""
LEAST_JUMP, RATIO = 20, 3
"""By how many days, and how many times over, a delay must pass the next longest."""
MOST_OF_A_YEAR = 300
FEWEST_USUAL = 8
"""How many delays it takes to show that a jump of less than a year is out of the ordinary."""


def outliers(cases: Cases) -> Iterator[tuple[int, str]]:
    """Yield each case with such a date, and what is odd about it."""
    for search in (_isolated, _long_incubations, _long_reports, _long_serial_intervals):
        found = dict(search(cases))
        yield from found.items()
        cases = cases.undated(np.isin(np.arange(len(cases)), list(found)))


def _isolated(cases: Cases) -> Iterator[tuple[int, str]]:
    """Yield the onsets that lie further from the body of the list than that body is long."""
    times = np.sort(middles(cases.onset))
    times = times[np.isfinite(times)]
    if len(times) < 4:
        return
    first, last = len(times) // 4, len(times) - 1 - len(times) // 4
    while True:
        reach = max(LEAST_ISOLATION, times[last] - times[first])
        near = np.flatnonzero((times >= times[first] - reach) & (times <= times[last] + reach))
        if (near[0], near[-1]) == (first, last):
            break
        first, last = near[0], near[-1]
    apart = _shortest(times[[first, last]][None], cases.onset)
    for case in np.flatnonzero(apart > reach).tolist():
        day = day_date(cases.onset[case][np.isfinite(cases.onset[case])][0])
        usual = f"{day_date(times[first])} to {day_date(times[last])}"
        yield case, f"falls ill on {day}, while the others do from {usual}"


def _long_incubations(cases: Cases) -> Iterator[tuple[int, str]]:
    for case, days, usual in _jumps(cases.exposure, cases.onset):
        yield case, f"has {days} days from exposure to onset, where others have up to {usual}"


def _long_reports(cases: Cases) -> Iterator[tuple[int, str]]:
    # Reports do come weeks late.
    for case, days, usual in _jumps(cases.onset, cases.report):
        if days >= MOST_OF_A_YEAR:
            yield case, f"has {days} days between onset and report, where others have up to {usual}"


def _long_serial_intervals(cases: Cases) -> Iterator[tuple[int, str]]:
    """Yield the case of each overlong link that has more of its links out of the ordinary."""
    ends = cases.edges[:, cases.candidates[cases.edges[0]] == 1]
    jumps = list(_jumps(cases.onset[ends[1]], cases.onset[ends[0]]))
    odd = np.bincount(ends[:, [link for link, *_ in jumps]].ravel(), minlength=len(cases))
    blame = 2 * odd - np.bincount(ends.ravel(), minlength=len(cases))
    for link, days, usual in jumps:
        for case, other in (ends[:, link], ends[::-1, link]):
            if blame[case] >= blame[other]:
                apart = f"falls ill {days} days from {cases.ids[other]}"
                yield case, f"{apart}, where other linked cases are up to {usual} apart"


def _shortest(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the least time between two windows, in either order."""
    return np.maximum(np.maximum(b[:, 0] - a[:, 1], a[:, 0] - b[:, 1]), 0)


def _jumps(start: np.ndarray, end: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Yield the delays, at most a quarter, past a jump: position, days, and the next longest."""
    known = np.flatnonzero(np.isfinite(start[:, 1]) & np.isfinite(end[:, 0]))
    days = np.floor(_shortest(start[known], end[known])) + 1
    ordered = np.sort(days)
    for count in range(max(len(days) - max(len(days) // 4, 1), 2), len(days)):
        usual, least, median = ordered[count - 1], ordered[count], ordered[count // 2]
        # A long tail has wide gaps of its own.
        plain = count >= FEWEST_USUAL and least / usual > usual / median
        if least >= max(RATIO * usual, usual + LEAST_JUMP) and (plain or least >= MOST_OF_A_YEAR):
            yield from ((known[i], int(days[i]), int(usual)) for i in np.flatnonzero(days >= least))
            return
