"""From a user's table to checked cases."""

import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.linelist import bounds, links
from epinfer.linelist.cases import MOST_CASES, Cases, Note, bounded, listed
from epinfer.linelist.columns import (
    NAMES,
    NOT_DATES,
    case_ids,
    find_roles,
    offspring_counts,
    windows,
)
from epinfer.tables import Table, read_table

Source: TypeAlias = str | os.PathLike | pd.DataFrame
_CHOICES = {
    "--sources": ("sum", "first"),
    "--unlinked": (None, "imported", "untraced"),
    "--absent-sources": ("error", "add"),
}


def read_linelist(
    source: Source,
    *,
    complete: bool = False,
    as_of: str | date | None = None,
    contacts: Source | None = None,
    columns: Mapping[str, str] | None = None,
    sources: str = "sum",
    unlinked: str | None = None,
    imported: Mapping[str, object] | None = None,
    absent_sources: str = "error",
    show_ids: bool = False,
    **reading: Any,
) -> Cases:
    """Read and check a table of cases. Printing the result says what was read and left out.

    Say either that the outbreak is `complete`, or that it is seen `as_of` the end of a date.
    `columns` maps roles to column names. The other options are those of `epinfer linelist fit`,
    and `reading` goes to `read_table`.
    """
    if complete == (as_of is not None):
        raise InputError(
            "Give one of --complete, if the outbreak is over, and --as-of DATE, if more cases may "
            "come (complete=True or as_of= in Python). Treating a running outbreak as finished "
            "biases R and the delays downwards."
        )
    for (option, known), value in zip(
        _CHOICES.items(), (sources, unlinked, absent_sources), strict=True
    ):
        if value not in known:
            raise InputError(f"{option} must be {' or '.join(filter(None, known))}, not '{value}'.")
    table, given = read_table(source, **reading), dict(columns or {})
    if not 0 < len(table) <= MOST_CASES:
        raise InputError(
            f"{table.name} has {len(table):,} cases; 1 to {MOST_CASES:,} can be fitted."
        )
    shared = {name: reading[name] for name in ("date_order", "encoding") if name in reading}
    linking = None if contacts is None else read_table(contacts, **shared)
    cases, marks = _parse(table, linking, given, absent_sources == "add")
    places = {name: table.place(row) for row, name in enumerate(cases.ids[: len(table)])}
    cases = replace(cases, show_ids=show_ids)
    for column, mark in (imported or {}).items():
        marks |= _imports(table, cases, column, mark)
    cases = _without_alternatives(cases)
    if sources == "first":
        cases = replace(cases, sources=tuple(candidates[:1] for candidates in cases.sources))
    cases = _checked(_classified(cases, marks, unlinked), places)
    if as_of is not None:
        return placeable(cases.until(as_of))
    return _with_differences(placeable(cases))


def dates_by_case(source: Source, column: str, cases: Cases, **reading: Any) -> dict[str, date]:
    """A further column of dates, such as isolation, for the cases that have one."""
    table, ids = read_table(source, **reading), links.Ids(cases.ids)
    present = {role: found for role, name in cases.columns if (found := table.find(name))}
    named = present.get("id") or table.find(*NAMES["id"].split())
    beside = [name for role, name in present.items() if role not in NOT_DATES]
    days = table.dates(column, beside=beside).values.astype("datetime64[D]").tolist()
    names = case_ids(table, {"id": named} if named else {})
    rows = [ids.find(name, table.place(row)) for row, name in enumerate(names)]
    return {cases.ids[r]: day for r, day in zip(rows, days, strict=True) if r is not None and day}


def placeable(cases: Cases) -> Cases:
    """The cases that can be placed in time, or an error if the cut-off leaves one no room."""
    cases = cases.without(bounds.unplaced(cases), "as no date places them")
    return _checked(cases, {})


def _parse(
    table: Table, contacts: Table | None, given: dict[str, str], add_absent: bool
) -> tuple[Cases, dict[str, str]]:
    roles = find_roles(table, given)
    if "id" not in roles and (contacts is not None or "source" in roles):
        raise InputError(f"{table.name} has links but no ids. Name them with --column id=NAME.")
    ids = links.Ids(case_ids(table, roles))
    mentions = list(links.in_column(table, roles["source"], ids)) if "source" in roles else []
    notes = [
        Note(
            f"There is a column for {event}_{side} but none for {event}_{other}, so that bound "
            "is open."
        )
        for event in ("onset", "exposure")
        for side, other in (("lower", "upper"), ("upper", "lower"))
        if f"{event}_{side}" in roles and not roles.keys() & {event, f"{event}_{other}"}
    ]
    if contacts is not None:
        more, strangers = links.in_contacts(contacts, given, ids)
        mentions += more
        if strangers:
            notes.append(Note("Contacts who are not in the list are ignored", tuple(strangers)))
    sources, marks = links.resolve(mentions, ids, add_absent)
    count, added = len(ids.names), len(ids.names) - len(table)
    dates: dict[str, Any] = {
        event: np.vstack([windows(table, roles, event), np.tile([-np.inf, np.inf], (added, 1))])
        for event in ("onset", "exposure", "report")
    }
    # A case found by testing before it falls ill counts as seen from its onset.
    early = dates["report"][:, 1] <= dates["onset"][:, 0]
    dates["report"][early] = np.where(
        bounded(dates["onset"][early])[:, None], dates["onset"][early], [-np.inf, np.inf]
    )
    cases = Cases(
        ids=tuple(ids.names),
        sources=tuple(tuple(sources.get(case, ())) for case in range(count)),
        offspring=np.append(offspring_counts(table, roles), np.full(added, np.nan)),
        untraced=np.zeros(count, bool),
        added=np.arange(count) >= len(table),
        name=table.name,
        columns=tuple(roles.items()),
        notes=tuple(notes),
        **dates,
    )
    if cycle := links.find_cycle(cases):
        rows = listed(f"{cases.ids[case]} ({table.place(case)})" for case in cycle)
        raise InputError(f"These cases form a cycle, each infected by the next: {rows}.")
    cases = cases.noting(early, "Reported before onset, so taken as reported at onset")
    cases = cases.noting(cases.added, "Sources added with no dates")
    return cases, {cases.ids[case]: mark for case, mark in marks.items()}


def _imports(table: Table, cases: Cases, column: str, value: object) -> dict[str, str]:
    rows = links.rows_with(table, column, value)
    for row in rows:
        if cases.sources[row]:
            raise InputError(
                f"{table.place(row)}: case {cases.ids[row]} is marked as imported by '{column}', "
                f"but has the source {cases.ids[cases.sources[row][0]]}. Keep one of the two."
            )
    return {cases.ids[row]: "imported" for row in rows}


def _without_alternatives(cases: Cases) -> Cases:
    """Leave out each row X_alt beside a row X. Cases that name it as source get X."""
    rows = {name: row for row, name in enumerate(cases.ids)}
    main = [rows.get(name.removesuffix("_alt"), row) for row, name in enumerate(cases.ids)]
    sources = tuple(tuple(dict.fromkeys(main[s] for s in each)) for each in cases.sources)
    moved = replace(cases, sources=sources)
    if cycle := links.find_cycle(moved):
        raise InputError(f"{cases.name}: {listed(cases.ids[c] for c in cycle)} form a cycle.")
    return moved.without(np.arange(len(cases)) != main, "as another reading of a case")


def _classified(cases: Cases, marks: dict[str, str], unlinked: str | None) -> Cases:
    """Decide which cases without a source are imported and which untraced."""
    alone = (cases.candidates == 0) & ~cases.added
    kinds = np.array([marks.get(name, "") for name in cases.ids])
    unmarked = alone & (kinds == "")
    untraced = (kinds == "untraced") | (unmarked & (unlinked == "untraced"))
    roots = np.flatnonzero(cases.candidates == 0)
    # An added source, which has no dates, precedes the cases that name it.
    known = np.minimum(cases.onset[:, 1], cases.report[:, 1])
    for case in reversed(cases.order):
        for source in cases.sources[case]:
            known[source] = min(known[source], known[case])
    untraced[roots[known[roots].argmin()]] = False
    undeclared = frozenset(np.array(cases.ids)[unmarked & (unlinked is None)].tolist())
    return replace(cases, untraced=untraced, unmarked=undeclared)


def _checked(cases: Cases, places: Mapping[str, str]) -> Cases:
    def named(case: int | np.integer) -> str:
        return f"case {cases.ids[case]} ({places.get(cases.ids[case], cases.name)})"

    latest = np.minimum(np.minimum(cases.onset[:, 1], cases.report[:, 1]), cases.cutoff)
    late = np.flatnonzero(latest - cases.exposure[:, 0] < 2 * bounds.INSTANT)
    if late.size:
        raise InputError(f"Exposure starts after onset or report for {listed(map(named, late))}.")
    cases = bounds.without_impossible_candidates(cases)
    if (wrong := np.flatnonzero(bounds.tighten(cases).impossible)).size:
        raise InputError(
            f"The dates of {listed(map(named, wrong))} contradict their links: a case would be "
            "infected, or ill, before its source was infected."
        )
    return cases


def _with_differences(cases: Cases) -> Cases:
    """Note where the offspring column disagrees with the links."""
    differs = (cases.offspring < cases.links) | (cases.offspring > cases.mentions)
    shown = tuple(
        f"{cases.ids[c]} ({cases.offspring[c]:.0f} against {cases.links[c]})"
        for c in np.flatnonzero(differs)
    )
    note = Note("The offspring column is used, and differs from the links for", shown)
    return replace(cases, notes=(*cases.notes, note)) if shown else cases
