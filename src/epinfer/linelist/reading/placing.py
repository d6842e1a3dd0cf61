"""Whether a list's dates can all be right, and which of its cases they place in time."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from epinfer.errors import InputError, listed
from epinfer.linelist.data import bounds
from epinfer.linelist.data.cases import OPEN, Cases, bounded
from epinfer.linelist.reading.findings import ReadingLog
from epinfer.linelist.reading.outliers import outliers

_DROP = "Correct the dates, or leave them out with --impossible drop."
_MISTYPED = (
    "A year or month may be mistyped. Correct it, or use --outliers drop to leave such dates out, "
    "or --outliers keep if they are right."
)


@dataclass(frozen=True)
class Screen:
    """Takes out the dates that cannot be right: as a problem, unless the user asked for that.

    A case loses its dates and keeps its links, since its source still infected it.
    """

    name: str
    places: Mapping[str, str]
    impossible: str
    outliers: str
    found: ReadingLog

    def checked(self, cases: Cases, faults: Mapping[str, str]) -> Cases:
        """Leave only sound dates. `faults` are the impossible rows found so far, by id."""
        known = [(case, faults[name]) for case, name in enumerate(cases.ids) if name in faults]
        shown = "; ".join(f"{self._named(cases, case)} {fault}" for case, fault in known)
        cases = self._without(cases, [case for case, _ in known], shown)
        late = np.flatnonzero(_exposed_late(_reported_from_onset(cases)))
        shown = f"exposure starts after onset or report for {self._all_named(cases, late)}"
        cases = self._without(cases, late, shown)
        odd = {} if self.outliers == "keep" else dict(outliers(cases))
        shown = "; ".join(f"{self._named(cases, case)} {odd[case]}" for case in sorted(odd))
        cases = _reported_from_onset(self._without(cases, odd, shown, odd=True))
        possible = bounds.without_impossible_candidates(cases)
        clash = bounds.tighten(possible).impossible & ~bounds.unplaced(possible)
        if (wrong := np.flatnonzero(clash)).size:
            shown = (
                f"the dates of {self._all_named(cases, wrong)} contradict their links, as a case "
                "would be infected, or ill, before its source was infected"
            )
            possible = self._without(possible, wrong, shown)
        return possible

    def _without(self, cases: Cases, wrong: Iterable[int], shown: str, odd: bool = False) -> Cases:
        """Take out some cases' dates, which are impossible or only `odd`."""
        if not (mask := np.isin(np.arange(len(cases)), list(wrong))).any():
            return cases
        if (self.outliers if odd else self.impossible) == "drop":
            kind = "Dates far from the rest" if odd else "Impossible dates"
            return cases.undated(mask).noting(mask, f"{kind} are left out, for")
        self.found.problems.append(f"{self.name}: {shown}. {_MISTYPED if odd else _DROP}")
        return cases.undated(mask)

    def _named(self, cases: Cases, case: int) -> str:
        return f"case {cases.ids[case]} ({self.places[cases.ids[case]]})"

    def _all_named(self, cases: Cases, some: Iterable[int]) -> str:
        return ", ".join(self._named(cases, case) for case in some)


def placeable(cases: Cases) -> Cases:
    """Return the cases that a fit can use, or an error if the cut-off leaves one no room.

    A case that no date places adds nothing to the delays, but its offspring count towards R.
    """
    adrift = bounds.unplaced(cases)
    if cases.shows_spread and not adrift.all():
        cases = cases.undated(adrift).noting(adrift, "No date places these, so they inform only R")
    else:
        cases = cases.without(adrift, "as no date places them")
    cases = bounds.without_impossible_candidates(cases)
    if wrong := [*_without_room(cases)]:
        raise InputError(
            f"{cases.name}: the dates and links of {listed(wrong)} leave them no time to be "
            f"infected and fall ill{'' if cases.complete else f' by {cases.as_of}'}."
        )
    return cases


def _without_room(cases: Cases) -> Iterator[str]:
    wrong = _exposed_late(cases) | bounds.tighten(cases).impossible
    return (cases.ids[case] for case in np.flatnonzero(wrong))


def _exposed_late(cases: Cases) -> np.ndarray:
    latest = np.minimum(np.minimum(cases.onset[:, 1], cases.report[:, 1]), cases.cutoff)
    return latest - cases.exposure[:, 0] < 2 * bounds.INSTANT


def _reported_from_onset(cases: Cases) -> Cases:
    """Return a case that is found by testing before it falls ill counts as seen from its onset."""
    early = cases.report[:, 1] <= cases.onset[:, 0]
    onset = np.where(bounded(cases.onset)[:, None], cases.onset, OPEN)
    cases = replace(cases, report=np.where(early[:, None], onset, cases.report))
    return cases.noting(early, "Reported before onset, so taken as reported at onset")
