"""Checking that a list's dates can all be right, and which of its cases they place in time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from epinfer.errors import InputError, listed
from epinfer.linelist.data import bounds
from epinfer.linelist.data.cases import OPEN, Cases, bounded
from epinfer.linelist.reading.ids import Ids
from epinfer.linelist.reading.log import ReadingLog
from epinfer.linelist.reading.outliers import outliers

_DROP = "Correct the dates, or leave them out with --impossible drop."
_MISTYPED = (
    "A year or month may be mistyped. Correct it, or use --outliers drop to leave such dates out, "
    "or --outliers keep if they are right."
)


@dataclass(frozen=True)
class DateChecker:
    """Takes out the dates that cannot be right: as a problem, unless the user asked for that.

    A case loses its dates and keeps its links, since its source still infected it.
    """

    name: str
    ids: Ids
    impossible: str
    outliers: str
    found: ReadingLog

    def checked(self, cases: Cases, faults: Mapping[int, str]) -> Cases:
        """Leave only sound dates. `faults` are the impossible rows so far, by position in `ids`."""
        read_as = enumerate(self.ids.exact[name] for name in cases.ids)
        known = {case: faults[first] for case, first in read_as if first in faults}
        cases = self._without(cases, known, self._each_named(cases, known))
        late = np.flatnonzero(_exposed_late(_reported_from_onset(cases)))
        shown = f"exposure starts after onset or report for {self._all_named(cases, late)}"
        cases = self._without(cases, late, shown)
        odd = {} if self.outliers == "keep" else dict(outliers(cases))
        cases = self._without(cases, odd, self._each_named(cases, odd), odd=True)
        cases = _reported_from_onset(cases)
        possible = bounds.without_impossible_candidates(cases)
        wrong = np.flatnonzero(bounds.tighten(possible).impossible & ~bounds.unplaced(possible))
        shown = (
            f"the dates of {self._all_named(cases, wrong)} contradict their links, as a case "
            "would be infected, or ill, before its source was infected"
        )
        return self._without(possible, wrong, shown)

    def _without(self, cases: Cases, wrong: Iterable[int], shown: str, odd: bool = False) -> Cases:
        """Take out some cases' dates, which are impossible or only `odd`."""
        if not (mask := np.isin(np.arange(len(cases)), list(wrong))).any():
            return cases
        if (self.outliers if odd else self.impossible) == "drop":
            kind = "Dates far from the rest" if odd else "Impossible dates"
            return cases.undated(mask).noting(mask, f"{kind} are left out, for")
        self.found.problems.append(f"{self.name}: {shown}. {_MISTYPED if odd else _DROP}")
        return cases.undated(mask)

    def _each_named(self, cases: Cases, faults: Mapping[int, str]) -> str:
        return "; ".join(f"{self._all_named(cases, [c])} {faults[c]}" for c in sorted(faults))

    def _all_named(self, cases: Cases, some: Iterable[int]) -> str:
        names = (cases.ids[case] for case in some)
        return ", ".join(f"case {name} ({self.ids.places[self.ids.exact[name]]})" for name in names)


def placeable(cases: Cases) -> Cases:
    """Return the cases that a fit can use, and refuse them if the cut-off leaves one no room.

    A case that no date places adds nothing to the delays, but its offspring count towards R.
    """
    adrift = bounds.unplaced(cases)
    if cases.shows_spread and not adrift.all():
        cases = cases.undated(adrift).noting(adrift, "No date places these, so they inform only R")
    else:
        cases = cases.without(adrift, "as no date places them")
    cases = bounds.without_impossible_candidates(cases)
    if wrong := [*compress(cases.ids, _exposed_late(cases) | bounds.tighten(cases).impossible)]:
        raise InputError(
            f"{cases.name}: the dates and links of {listed(wrong)} leave them no time to be "
            f"infected and fall ill{'' if cases.complete else f' by {cases.as_of}'}."
        )
    return cases


def _exposed_late(cases: Cases) -> np.ndarray:
    latest = np.minimum(np.minimum(cases.onset[:, 1], cases.report[:, 1]), cases.cutoff)
    return latest - cases.exposure[:, 0] < 2 * bounds.INSTANT


def _reported_from_onset(cases: Cases) -> Cases:
    """Move to its onset the report of a case that was found by testing before it fell ill."""
    early = cases.report[:, 1] <= cases.onset[:, 0]
    onset = np.where(bounded(cases.onset)[:, None], cases.onset, OPEN)
    cases = replace(cases, report=np.where(early[:, None], onset, cases.report))
    return cases.noting(early, "Reported before onset, so taken as reported at onset")
