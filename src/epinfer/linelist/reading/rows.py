"""A table's rows as cases, whether each row is a case or a pair of them."""

from dataclasses import replace
from datetime import date

import numpy as np

from epinfer.linelist.data.cases import Cases
from epinfer.linelist.reading import offspring
from epinfer.linelist.reading.linking import Linker
from epinfer.linelist.reading.log import file_name
from epinfer.linelist.reading.roles import OF_SOURCE, time_columns, words
from epinfer.linelist.reading.times import TimeReader, day_zero_of, doubt_codes
from epinfer.linelist.reading.windows import case_windows, report_like


def parse(
    linker: Linker, day_zero: str | date | None, complete: bool
) -> tuple[Cases, dict[int, str]]:
    """Return the cases, not yet checked, and the fault of each whose rows cannot be right."""
    source_of = linker.gather()
    cases, faults = _dated(linker, source_of, _time_reader(linker, source_of, day_zero))
    cases = linker.links.directed(cases)
    counts = _offspring(linker, cases, complete)
    cases = replace(cases, offspring=counts, columns=tuple(linker.roles.items()))
    return cases.noting(cases.added, "Sources added with no dates"), faults


def _time_reader(linker: Linker, source_of: list[int], day_zero: str | date | None) -> TimeReader:
    table, roles = linker.table, linker.roles
    for role in OF_SOURCE if max(source_of) < 0 else ():
        roles.pop(role, None)  # Every source has a row, which gives its dates.
    zero = day_zero_of(table, roles, day_zero, linker.found)
    for role in sorted(roles.keys() & {"exposure", "report"} - linker.given.keys()):
        if zero is not None and words(roles[role]) == {role}:
            doubt_codes(table, role, roles[role], linker.found)
    return TimeReader(table, time_columns(roles), zero)


def _dated(linker: Linker, source_of: list[int], times: TimeReader) -> tuple[Cases, dict[int, str]]:
    roles, count = linker.roles, len(linker.ids.names)
    described = {"": linker.case_of, "source_": source_of}
    windows, faults = case_windows(times, roles, described, count, linker.found)
    dated = np.isfinite(np.hstack(list(windows.values()))).any(axis=1)
    unused = report_like(times, [*roles.values()], windows["onset"][linker.case_of])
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
        day_zero=times.day_zero,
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
