"""Reading a line list: its options, and the steps from a table to the cases that a fit uses."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from epinfer.errors import InputError, check_choice
from epinfer.linelist.data.cases import MOST_CASES, Cases, day_date
from epinfer.linelist.model.questions import refuse
from epinfer.linelist.reading.date_checks import DateChecker, placeable
from epinfer.linelist.reading.ids import Ids, people
from epinfer.linelist.reading.linking import Linker
from epinfer.linelist.reading.log import ListTable, ReadingLog, spot
from epinfer.linelist.reading.offspring import with_differences
from epinfer.linelist.reading.roles import OTHERS, find_roles, time_columns
from epinfer.linelist.reading.rows import parse
from epinfer.linelist.reading.times import TimeReader, holds_days
from epinfer.tables import Table, TableSource, read_table


def read_linelist(
    source: TableSource,
    *,
    complete: bool = False,
    as_of: str | date | int | None = None,
    contacts: TableSource | None = None,
    columns: Mapping[str, str] | None = None,
    sources: str = "sum",
    unlinked: str | None = None,
    imported: Mapping[str, object] | None = None,
    absent_sources: str = "error",
    undirected: bool = False,
    impossible: str = "error",
    outliers: str = "error",
    day_zero: str | date | None = None,
    show_ids: bool = False,
    **reading: Any,
) -> Cases:
    """Read and check a table of cases. One error lists all the problems that are found.

    Args:
        source: A path, "-" for standard input or a DataFrame, with a row for each case or pair.
        complete: Whether the outbreak is over. Give this or `as_of`.
        as_of: Use what was known at the end of this date, or numbered day.
        contacts: A table of links, with columns such as from and to.
        columns: The column for a role, such as "onset" or "source"; or "none" to ignore it.
        sources: "sum" over a case's candidate sources, or take the "first".
        unlinked: Whether a case with no source is "imported" or "untraced".
        imported: The value, or list of values, that marks imported cases, by column.
        absent_sources: "add" enters the sources that are not in the list as undated cases.
        undirected: Take the earlier onset of each link as the source.
        impossible: "drop" leaves out dates that cannot be right.
        outliers: "drop" or "keep" dates that are far from the rest.
        day_zero: The date of day 0, where days are numbered.
        show_ids: Give the ids in reports, in place of pseudonyms.
        reading: `where`, `sheet`, `na`, `date_order` and the other options of `read_table`.

    Returns:
        The cases. Printing them says what was read and left out.

    Example:
        >>> ei.read_linelist("linelist_simulated.csv", as_of="2020-02-11").as_of
        datetime.date(2020, 2, 11)
    """
    if complete == (as_of is not None):
        raise InputError(
            "Give one of --complete, if the outbreak is over, and --as-of DATE, if more cases may "
            "come. Treating a running outbreak as finished biases R and the delays downwards."
        )
    check_choice("--sources", sources, ("sum", "first"))
    check_choice("--unlinked", unlinked, ("imported", "untraced"))
    check_choice("--absent-sources", absent_sources, ("error", "add"))
    check_choice("--impossible", impossible, ("error", "drop"))
    check_choice("--outliers", outliers, ("error", "drop", "keep"))
    found, cases = ReadingLog(), None
    with found.catching():
        sheet, linking = _sheets(source, contacts, reading, found)
        given, marks, add = columns or {}, imported or {}, absent_sources == "add"
        roles = find_roles(sheet.table, given)
        linker = Linker(found, sheet, linking, roles, given, marks, add, undirected)
        parsed, faults = parse(linker, day_zero, complete)
        checker = DateChecker(sheet.table.name, linker.ids, impossible, outliers, found)
        cases = checker.checked(_linked(parsed, linker, sources), faults)
        cases = _classified(cases, linker, unlinked)
        cases = replace(cases, notes=(*found.notes, *cases.notes), show_ids=show_ids)
        cases = cases if as_of is None else cases.until(as_of)
        cases = cases if found.problems else with_differences(placeable(cases))
    refuse(found.problems, cases)
    assert cases is not None
    return cases


def dates_by_case(
    source: TableSource, column: str, cases: Cases, **reading: Any
) -> dict[str, date]:
    """Return a further column of dates, such as isolation, for the cases that have one."""
    table, ids, found = read_table(source, **reading), Ids(cases.ids), ReadingLog()
    present = {role: there for role, name in cases.columns if (there := table.find(name))}
    named = present.get("id") or table.find(*OTHERS["id"].split())
    zero = cases.day_zero if holds_days(table, column) else None
    ends = TimeReader(table, time_columns(present), zero).cells(table.column(column), found)
    own, case_of = people(table, named, cases.paired, found)
    matches = [ids.find(own.names[case], spot(table, row)) for row, case in enumerate(case_of)]
    ids.report_doubts(table, found)
    refuse(found.problems)
    return {
        cases.ids[case]: day_date(max(start, end - 1))
        for case, (start, end) in zip(matches, ends, strict=True)
        if case is not None and np.isfinite(start)
    }


def _sheets(
    source: TableSource, contacts: TableSource | None, reading: Mapping[str, Any], found: ReadingLog
) -> tuple[ListTable, ListTable | None]:
    """Return the list and its contacts, which share their spellings."""

    def sheet(whole: Table, where: Mapping[str, object] | None = None) -> ListTable:
        found.heed(plain := read_table(whole, where=where))
        return ListTable(read_table(plain, na=reading.get("na")), plain, whole)

    listed = sheet(
        read_table(source, **{**reading, "na": None, "where": None}), reading.get("where")
    )
    if not 0 < (rows := len(listed.table)) <= MOST_CASES:
        name = listed.table.name
        raise InputError(f"{name} has {rows:,} cases; 1 to {MOST_CASES:,} can be fitted.")
    if contacts is None:
        return listed, None
    return listed, sheet(read_table(contacts, encoding=reading.get("encoding")))


def _linked(cases: Cases, linker: Linker, sources: str) -> Cases:
    """Leave out each row X_alt beside a row X, whose cases go to X; and check for cycles."""
    main = [linker.ids.exact.get(x.removesuffix("_alt"), row) for row, x in enumerate(cases.ids)]
    moved = tuple(tuple(dict.fromkeys(main[s] for s in each)) for each in cases.sources)
    cases = linker.links.without_cycles(replace(cases, sources=moved), linker.table.name)
    cases = cases.without(np.arange(len(cases)) != main, "as another reading of a case")
    if sources == "first":
        return replace(cases, sources=tuple(candidates[:1] for candidates in cases.sources))
    return cases


def _classified(cases: Cases, linker: Linker, unlinked: str | None) -> Cases:
    """Decide which cases without a source are imported and which untraced."""
    alone = (cases.candidates == 0) & ~cases.added
    kinds = np.array([linker.links.marks.get(linker.ids.exact[name], "") for name in cases.ids])
    unmarked = alone & (kinds == "")
    untraced = (alone & (kinds == "untraced")) | (unmarked & (unlinked == "untraced"))
    roots = np.flatnonzero(cases.candidates == 0)
    # An added source, which has no dates, precedes the cases that name it.
    known = np.minimum(cases.onset[:, 1], cases.report[:, 1])
    for case in reversed(cases.order):
        for source in cases.sources[case]:
            known[source] = min(known[source], known[case])
    untraced[roots[known[roots].argmin()]] = False
    undeclared = frozenset(np.array(cases.ids)[unmarked & (unlinked is None)].tolist())
    # Without the infectors' ids, pairs cannot say how many people each one infected.
    paired = cases.paired and (unlinked is None or "source" not in dict(cases.columns))
    return replace(cases, untraced=untraced, unmarked=undeclared, paired=paired)
