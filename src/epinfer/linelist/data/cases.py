"""A checked line list. Times are days since 1970-01-01, and an open bound is infinite."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from epinfer.errors import InputError, listed
from epinfer.tables import parse_date

EPOCH = date(1970, 1, 1)
MOST_CASES = 50_000
EVENTS = ("onset", "exposure", "report")
PER_CASE = (*EVENTS, "offspring", "untraced", "added")
OPEN = (-math.inf, math.inf)
"""The window of a time that is not known."""


def day_number(when: str | date) -> float:
    """Return the time at which a date starts."""
    return float((parse_date(when) - EPOCH).days)


def day_date(time: float) -> date:
    """Return the date on which a time falls."""
    return EPOCH + timedelta(days=math.floor(time))


def as_dates(times: np.ndarray) -> np.ndarray:
    """Return the dates on which times fall, with NaT where a time is not finite."""
    return np.where(np.isfinite(times), np.floor(times), np.nan).astype("datetime64[D]")


def bounded(windows: np.ndarray) -> np.ndarray:
    """Return which windows have both bounds."""
    return np.isfinite(windows).all(axis=1)


def middles(windows: np.ndarray) -> np.ndarray:
    """Return the middle of each window; NaN where it is open."""
    return np.where(bounded(windows)[:, None], windows, np.nan).mean(axis=1)


class Note(NamedTuple):
    """A remark on a list, kept apart from the ids that it is about."""

    text: str
    ids: tuple[str, ...] = ()

    def told(self, named: bool) -> str:
        """Return the remark, with its ids or with only their number."""
        who = listed(self.ids) if named else f"{len(self.ids):,} in all"
        return f"{self.text}: {who}." if self.ids else self.text


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Cases:
    """A line list, as read or simulated. Windows are (cases, 2) arrays of [start, end)."""

    ids: tuple[str, ...]
    onset: np.ndarray
    exposure: np.ndarray
    report: np.ndarray
    sources: tuple[tuple[int, ...], ...]
    """The positions of each case's candidate sources."""
    offspring: np.ndarray
    """Counts to use in place of the links; NaN where the links are counted."""
    untraced: np.ndarray
    """Which cases were infected locally by someone unknown."""
    added: np.ndarray
    """Which cases are known only as someone's source."""
    cutoff: float = math.inf
    name: str = "the line list"
    columns: tuple[tuple[str, str], ...] = ()
    """Each role, with the column that it was read from."""
    left_out: tuple[tuple[str, str], ...] = ()
    """Each id that was left out, with the reason."""
    notes: tuple[Note, ...] = ()
    unmarked: frozenset[str] = frozenset()
    """Cases with no source that nothing marks as imported or untraced."""
    orphans: int = 0
    """How many cases were seen by the cut-off, and left out because their sources were not."""
    paired: bool = False
    """Whether the table held only pairs, and so no case that is without a link."""
    report_like: tuple[str, ...] = ()
    """Unused columns that may hold report dates."""
    day_zero: float | None = None
    """The time of day 0, if the table gave numbers of days in place of dates."""
    show_ids: bool = False
    """Whether reports and a fit's warnings may give the ids."""

    def __post_init__(self) -> None:
        for name in PER_CASE:
            values = np.array(getattr(self, name))
            values.flags.writeable = False
            object.__setattr__(self, name, values)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return "\n".join([self.overview(), *self.remarks()])

    @property
    def complete(self) -> bool:
        return self.cutoff == math.inf

    @property
    def as_of(self) -> date | None:
        """The last day that the list covers, unless it is complete."""
        return None if self.complete else day_date(self.cutoff - 1)

    @property
    def undecided(self) -> list[str]:
        """The unmarked cases, if it matters whether they are imported or untraced.

        Each one that is untraced adds to R as a linked case does. None is, at the very start.
        """
        unmarked = np.array([name in self.unmarked for name in self.ids])
        ill = np.minimum(self.onset[:, 1], self.report[:, 1])
        later = unmarked & (ill > ill[self.candidates == 0].min())
        local = np.sum((self.candidates > 0) | self.untraced) + self.orphans
        matters = later.sum() > local / 10 or unmarked.sum() > max(3, len(self) / 10)
        return [self.ids[case] for case in np.flatnonzero(unmarked & matters)]

    @property
    def shows_spread(self) -> bool:
        """Whether the list says how many people its cases infected."""
        linked = self.candidates.any() and not self.paired
        return bool(linked or np.isfinite(self.offspring).any())

    @property
    def exposed(self) -> np.ndarray:
        """Which cases have an exposure window that says more than that infection came first."""
        return np.isfinite(self.exposure[:, 0]) | (self.exposure[:, 1] <= self.onset[:, 0])

    @property
    def latest_date(self) -> date:
        """The day of the last onset or report."""
        ends = np.append(self.onset[:, 1], self.report[:, 1])
        ends = ends[np.isfinite(ends)]
        return day_date((ends.max() if ends.size else 0) - 1e-3)

    @cached_property
    def candidates(self) -> np.ndarray:
        """How many possible sources each case has."""
        return np.array([len(sources) for sources in self.sources], int)

    @cached_property
    def edges(self) -> np.ndarray:
        """A row of cases over a row of their candidate sources."""
        pairs = [(case, source) for case, each in enumerate(self.sources) for source in each]
        return np.array(pairs, int).reshape(-1, 2).T

    @cached_property
    def links(self) -> np.ndarray:
        """How many cases have each case as their only possible source."""
        case, source = self.edges
        return np.bincount(source[self.candidates[case] == 1], minlength=len(self))

    @cached_property
    def mentions(self) -> np.ndarray:
        """How many cases have each case among their candidates."""
        return np.bincount(self.edges[1], minlength=len(self))

    def components(self, connection: str) -> np.ndarray:
        """Number the links' "weak" components, which are chains, or "strong" ones, the cycles."""
        from scipy.sparse import coo_array, csgraph

        graph = coo_array((np.ones(self.edges.shape[1]), tuple(self.edges)), shape=(len(self),) * 2)
        return csgraph.connected_components(graph, connection=connection)[1]

    def counts(self, linked: np.ndarray) -> np.ndarray:
        """Return each case's offspring: as stated, or else as linked."""
        return np.where(np.isnan(self.offspring), linked, self.offspring)

    @cached_property
    def order(self) -> list[int]:
        """Positions with every source before its cases. Those on or below a cycle are absent."""
        waiting, children = self.candidates.tolist(), [list[int]() for _ in self.ids]
        for case, sources in enumerate(self.sources):
            for source in sources:
                children[source].append(case)
        order = [case for case, count in enumerate(waiting) if not count]
        for case in order:
            for child in children[case]:
                waiting[child] -= 1
                if not waiting[child]:
                    order.append(child)
        return order

    def overview(self, dated: bool = True) -> str:
        """Return what the list holds and where it was read from; and if `dated`, up to when."""
        when = (", complete" if self.complete else f", as of {self.as_of}") * dated
        counts = {
            "with a source": self.candidates > 0,
            "with several candidate sources": self.candidates > 1,
            "imported": (self.candidates == 0) & ~self.untraced,
            "untraced": self.untraced,
            "with an exposure window": np.isfinite(self.exposure).any(axis=1),
            "with no onset date": ~np.isfinite(self.onset).any(axis=1),
            "with a report date": bounded(self.report),
        }
        parts = [f"{mask.sum():,} {what}" for what, mask in counts.items() if mask.any()]
        text = f"{self.name}{when}: {len(self):,} cases; {', '.join(parts)}."
        used = ", ".join(f"{role}={name}" for role, name in self.columns)
        lines = {"Columns used": used, "Dates not used": ", ".join(self.report_like)}
        return "\n".join([text, *(f"{what}: {names}." for what, names in lines.items() if names)])

    def remarks(self, named: bool = True) -> list[str]:
        """Return what was left out and why, and what was assumed; with ids only if `named`."""
        reasons: dict[str, list[str]] = {}
        for case, reason in self.left_out:
            reasons.setdefault(reason, []).append(case)
        notes = [Note(f"Left out, {reason}", tuple(ids)) for reason, ids in reasons.items()]
        notes += self.notes
        assumed = tuple(name for name in self.ids if name in self.unmarked)
        if assumed and not (self.undecided or self.paired):
            notes.append(Note("No source is given, so taken as imported", assumed))
        return [note.told(named) for note in dict.fromkeys(notes)]

    def without(self, dropped: Sequence[bool] | np.ndarray, reason: str) -> Self:
        """Leave out some cases, and those whose every possible source is then gone."""
        kept, left_out = ~np.asarray(dropped, bool), list(self.left_out)
        left_out += [(self.ids[case], reason) for case in np.flatnonzero(dropped)]
        for case in self.order:
            if kept[case] and self.sources[case] and not any(kept[s] for s in self.sources[case]):
                kept[case] = False
                left_out.append((self.ids[case], "as the source is left out"))
        if not kept.any():
            raise InputError(f"No case of {self.name} remains: each is left out, {reason}.")
        moved, rows = (np.cumsum(kept) - 1).tolist(), np.flatnonzero(kept)
        return replace(
            self,
            ids=tuple(self.ids[row] for row in rows),
            sources=tuple(tuple(moved[s] for s in self.sources[row] if kept[s]) for row in rows),
            left_out=tuple(left_out),
            **{name: getattr(self, name)[kept] for name in PER_CASE},
        )

    def noting(self, mask: np.ndarray, text: str) -> Self:
        """Return the list with a note on some of its cases, if there are any."""
        ids = tuple(self.ids[case] for case in np.flatnonzero(mask))
        return replace(self, notes=(*self.notes, Note(text, ids))) if ids else self

    def undated(self, mask: np.ndarray) -> Self:
        """Return the list without the dates of some of its cases."""
        blank: dict[str, Any] = {e: np.where(mask[:, None], OPEN, getattr(self, e)) for e in EVENTS}
        return replace(self, **blank)

    def until(self, as_of: str | date | int) -> Self:
        """Return the list as it stood at the end of a day, with offspring counted from its links.

        Args:
            as_of: The date, or its number in a list of numbered days.

        Returns:
            The cases known by then, with the reason for each that is left out.

        Example:
            >>> len(cases.until("2020-02-01")) < len(cases)
            True
        """
        if self.day_zero is not None and re.fullmatch(r"-?\d{1,5}", str(as_of)):
            as_of = day_date(self.day_zero + int(str(as_of)))
        cutoff = day_number(as_of if isinstance(as_of, date) else str(as_of)) + 1
        if cutoff > self.cutoff:
            raise InputError(f"{self.name} stops at {self.as_of}, before {as_of}.")
        reported, has_report = self.report[:, 1] <= cutoff, bounded(self.report)
        ill = np.where(reported, self.onset[:, 0] < cutoff, self.onset[:, 1] <= cutoff)
        undated = ~has_report & np.isinf(self.onset[:, 1]) & ~self.added
        # A list with no later date is the one of that day, so even its undated cases were known.
        known = self.added | (
            undated & (day_number(self.latest_date) < cutoff) & (self.onset[:, 0] < cutoff)
        )
        unseen = {
            "as there is neither an onset nor a report date": undated,
            "as not yet reported": has_report & ~reported,
            "as not known to be ill yet": ~ill,
        }
        reasons = np.select([known, *unseen.values()], ["", *unseen], default="")
        cases = replace(self, cutoff=cutoff, offspring=np.full(len(self), np.nan))
        seen = cases.without(reasons != "", "as not yet seen")
        # An added source is known only through the cases that name it.
        cases = seen.without(seen.added & (seen.mentions == 0), "as no case names it yet")
        own = dict(zip(self.ids, reasons.tolist(), strict=True))
        left_out = tuple((case, own.get(case) or why) for case, why in cases.left_out)
        before = dict(zip(self.ids, self.candidates, strict=True))
        fewer = cases.candidates < [before[name] for name in cases.ids]
        cases = replace(cases, left_out=left_out, orphans=int((reasons == "").sum()) - len(seen))
        return cases.noting(fewer, "Candidate sources not yet seen are set aside for")
