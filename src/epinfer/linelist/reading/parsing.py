"""A table's rows as cases, whether each row is a case or a pair of them."""

from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np

from epinfer.linelist.data.cases import Cases, Note
from epinfer.linelist.reading import dating, offspring
from epinfer.linelist.reading.findings import file_name
from epinfer.linelist.reading.linking import Linker
from epinfer.linelist.reading.links import directed
from epinfer.linelist.reading.roles import OF_SOURCE, time_columns, words
from epinfer.linelist.reading.times import Clock, day_zero_of, doubt_codes


class Parsed(NamedTuple):
    """Cases whose dates and links are not yet checked. The mappings are by id."""

    cases: Cases
    marks: dict[str, str]
    places: dict[str, str]
    faults: dict[str, str]


def parse(linker: Linker, day_zero: str | date | None, complete: bool) -> Parsed:
    """Read the links, then the dates, then what needs both."""
    source_of = linker.gather()
    cases, faults = _dated(linker, source_of, _clock(linker, source_of, day_zero))
    if linker.links.undirected:
        cases = directed(cases, linker.links)
        text = "Where a link has no direction, the earlier onset is taken as the source."
        linker.found.notes.append(Note(text))
    counts, names = _offspring(linker, cases, complete), linker.ids.names
    cases = replace(cases, offspring=counts, columns=tuple(linker.roles.items()))
    return Parsed(
        cases.noting(cases.added, "Sources added with no dates"),
        {names[case]: mark for case, mark in linker.links.marks.items()},
        dict(zip(names, linker.ids.places, strict=True)),
        {names[case]: fault for case, fault in faults.items()},
    )


def _clock(linker: Linker, source_of: list[int], day_zero: str | date | None) -> Clock:
    table, roles = linker.table, linker.roles
    for role in OF_SOURCE if max(source_of) < 0 else ():
        roles.pop(role, None)  # Every source has a row, which gives its dates.
    zero = day_zero_of(table, roles, day_zero, linker.found)
    for role in sorted(roles.keys() & {"exposure", "report"} - linker.given.keys()):
        if zero is not None and words(roles[role]) == {role}:
            doubt_codes(table, role, roles[role], linker.found)
    return Clock(table, time_columns(roles), zero)


def _dated(linker: Linker, source_of: list[int], clock: Clock) -> tuple[Cases, dict[int, str]]:
    roles, count = linker.roles, len(linker.ids.names)
    described = {"": linker.case_of, "source_": source_of}
    windows, faults = dating.case_windows(clock, roles, described, count, linker.found)
    dated = np.isfinite(np.hstack(list(windows.values()))).any(axis=1)
    unused = dating.report_like(clock, [*roles.values()], windows["onset"][linker.case_of])
    # A column of reports that is mostly empty may not be the one that was filled in.
    reported = np.isfinite(windows["report"][linker.case_of, 0]).mean() > 0.5
    cases = Cases(
        ids=tuple(linker.ids.names),
        onset=windows["onset"],
        exposure=windows["exposure"],
        report=windows["report"],
        sources=tuple(tuple(linker.links.sources.get(case, ())) for case in range(count)),
        offspring=np.full(count, np.nan),
        untraced=np.zeros(count, bool),
        added=(np.arange(count) >= linker.listed) & ~dated,
        name=file_name(linker.table),
        paired=linker.paired,
        report_like=() if reported or "report" in linker.given else tuple(unused),
        day_zero=clock.day_zero,
    )
    return cases, faults


def _offspring(linker: Linker, cases: Cases, complete: bool) -> np.ndarray:
    table, roles, counts = linker.table, linker.roles, np.full(len(cases), np.nan)
    unsettled = "offspring" not in (*roles, *linker.given) and not linker.paired
    if unsettled and (z := offspring.z_column(table, cases, complete, linker.found)):
        roles["offspring"] = z
    if column := roles.get("offspring"):
        counts[linker.case_of] = offspring.stated_counts(table, column, linker.found)
    return counts
