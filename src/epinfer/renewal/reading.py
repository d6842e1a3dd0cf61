"""`read`: any table that `rt` takes, as one series or one for each group."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from epinfer.errors import InputError, check_options
from epinfer.renewal.counts import places_in, read_series
from epinfer.renewal.layout import find_layout, is_none
from epinfer.renewal.records import RecordReader
from epinfer.renewal.series import Series
from epinfer.series.reading.counts import read_tables, split_groups
from epinfer.tables import Table, TableSource, parse_date
from epinfer.tables.labels import label_key

_OF_FILE = ("where", "sheet", "na", "date_order", "decimal", "encoding", "timezone")
_OF_ROWS = ("time", "columns", "interval", "dates", "gaps", "round", "cumulative", "negative")
_OWN = ("impossible", "outliers")
OPTIONS = (*_OF_FILE, *_OF_ROWS, *_OWN, "sum", "first", "last", "weeks", "period")
UNDATED = (
    "The list has no report dates. If recent cases are still to be reported, the latest R and the "
    "forecast are too low: name such dates with --reported COLUMN, or stop earlier with --last "
    "DATE. If none are, use --reported none."
)


def read(
    source: TableSource,
    reported: str | None = None,
    released: str | None = None,
    as_of: str | date | None = None,
    by: str | None = None,
    pool: str | None = None,
    **options: Any,
) -> dict[str, Callable[[], Series]]:
    """Ask every question, and return what makes each group's series. One alone has no name.

    Making a series fails only where it has too few cases.
    """
    check_options("rt", options, OPTIONS)
    if (reported and released) or (by and pool):
        pair = "--by COLUMN or --pool COLUMN" if by and pool else "--reported or --released"
        raise InputError(f"Give {pair}, and not both.")
    options = {name: value for name, value in options.items() if value is not None}
    labels = [*(options.get("where") or ()), *filter(None, [by, pool])]
    own = {name: options.pop(name) for name in _OF_FILE if name in options}
    table, _ = read_tables(source, weeks=options.get("weeks"), **own)
    known, day = reported or released, parse_date(as_of) if as_of else None
    layout = find_layout(table, options.get("time"), options.pop("columns", {}), labels, known)
    known = None if not known or is_none(table, known) else table.column(known)
    if not (known or layout.line_list):
        options.pop("impossible", None)
        return _of_counts(table, layout.counts, day, by, pool, options | {"time": layout.time})
    places = places_in(table, pool) if pool else _groups(table, by) if by else ()
    reader = RecordReader(table, layout, known, bool(released), options)
    reports = reader.read(day, by or pool, places)
    if not (known or reported):
        reports = replace(reports, cautions=(*reports.cautions, UNDATED))
    if by:
        return {name: partial(reports.series, only=n) for n, name in enumerate(places)}
    return {"": partial(reports.series, places)}


def _groups(table: Table, column: str) -> tuple[str, ...]:
    spelt = dict[str, str]()
    for text in dict.fromkeys(table.labels(column)):
        spelt.setdefault(label_key(text), text)
    return tuple(filter(None, spelt.values()))


def _of_counts(
    table: Table,
    column: str | None,
    as_of: date | None,
    by: str | None,
    pool: str | None,
    options: Mapping[str, Any],
) -> dict[str, Callable[[], Series]]:
    found = dict[str, Callable[[], Series]]()
    outliers = (options := dict(options)).pop("outliers", None)
    groups = split_groups(table, by, options) if by else {"": (table, options)}
    for name, (rows, own) in groups.items():
        try:
            series = read_series(rows, column, pool, as_of, outliers, own)
        except InputError as error:
            raise (InputError(f"In the group '{name}': {error.text}") if by else error) from None
        found[name] = partial(replace, series)
    return found
