"""Each case's windows, from the rows that give them, and what other columns of dates show."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from epinfer.linelist.data.cases import EVENTS, OPEN
from epinfer.linelist.reading.log import ReadingLog
from epinfer.linelist.reading.roles import event_words
from epinfer.linelist.reading.times import TimeReader
from epinfer.tables.cells import words_of

_OTHER_EVENTS = frozenset(
    event_words(
        "outcome death died recovery recovered burial discharge discharged release released birth "
        "born dob vaccination vaccine dose exposure exposed contact travel arrival departure "
        "isolation isolated quarantine quarantined control onset symptom infector source"
    )
)
"""Words in the headings of dates that are not reports, unless `_DETECTION` matches too."""
_DETECTION = re.compile(
    r"\b(report|notif|confirm|diagnos|detect|identif|regist|receiv|result|positiv|test|pcr|lab"
    r"|sampl|specimen|swab|virus|viral|cultur)"
)
_DAYS = re.compile(r"day|date|\b(dt|time|admi|hospitali)")


def case_windows(
    times: TimeReader,
    roles: Mapping[str, str],
    described: Mapping[str, Sequence[int]],
    count: int,
    found: ReadingLog,
) -> tuple[dict[str, np.ndarray], dict[int, str]]:
    """Return the windows of each event for `count` cases, and the fault of each case that has one.

    `described` maps a prefix of the roles to the case that they describe in each row, or -1.
    """
    windows, faults = {}, dict[int, str]()
    for event in EVENTS:
        parts = [times.windows(roles, prefix + event, found) for prefix in described]
        stated, backwards = (np.concatenate(each) for each in zip(*parts, strict=True))
        case = np.concatenate(list(described.values()))
        used = (case >= 0) & np.isfinite(stated).any(axis=1)
        windows[event], clash = _merged(stated[used], case[used], count, either=event == "exposure")
        faults |= dict.fromkeys(
            np.flatnonzero(clash).tolist(), f"has rows that differ on its {event}"
        )
        reason = f"has an {event} window that ends before it starts"
        faults |= dict.fromkeys(case[used & backwards], reason)
    if column := roles.get("outcome"):
        case = np.asarray(described[""])
        before = _glance(times, column)[:, 1] <= windows["onset"][case, 0]
        reason = f"has its '{column}' before its onset (--column outcome=none ignores that column)"
        faults = dict.fromkeys(case[before], reason) | faults
    return windows, faults


def _merged(
    stated: np.ndarray, case: np.ndarray, count: int, either: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Intersect each case's windows, or with `either` span them; and mark those that clash."""
    start, end = np.full((2, count), np.nan)
    (np.fmin if either else np.fmax).at(start, case, stated[:, 0])
    (np.fmax if either else np.fmin).at(end, case, stated[:, 1])
    merged = np.column_stack([start, end])
    return np.where(np.isnan(merged), OPEN, merged), start >= end


def report_like(times: TimeReader, used: Sequence[str], onsets: np.ndarray) -> Iterator[str]:
    """Yield the unused columns whose dates mostly follow each row's onset, as reports would."""
    for column in times.table.others(used):
        # Among numbered days, only a heading can tell a day from an age.
        timed = times.day_zero is None or _DAYS.search(words_of(column))
        other = event_words(column) & _OTHER_EVENTS or not timed
        if other and not _DETECTION.search(words_of(column)):
            continue
        start, end = _glance(times, column).T
        given = np.isfinite(start)
        later = (start >= np.ceil(onsets[:, 1])) | (given & np.isinf(onsets[:, 1]))
        stamp = given.sum() > 3 and given.all() and np.ptp(start) == 0  # The day of an export.
        if later.sum() > np.sum(end <= onsets[:, 0]) and not stamp:
            yield column


def _glance(times: TimeReader, column: str) -> np.ndarray:
    """Return what can be read of a column that no fit uses, and whose faults so stop nothing."""
    aside = ReadingLog()
    with aside.catching():
        if times.holds_times(column):
            return times.cells(column, aside)
    return np.full((len(times.table), 2), np.nan)
