"""A model's keys as plain values, with the tables that it names read into them.

The keys then stand alone, so a saved fit or another machine needs none of the files.
"""

import datetime
import os
import re
from collections import Counter
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from epinfer.errors import InputError
from epinfer.model.graph.dimensions import Dimensions
from epinfer.model.parse.source import Entry, Source
from epinfer.model.parse.statements import read_by

MOST_DIMENSIONS, MOST_LEVELS = 8, 5_000
_FILE = re.compile(r"[^()*]+\.(csv|tsv|txt|xlsx?|ods|parquet|gz)", re.I)


def is_table(value: Any) -> bool:
    """Test whether a value is a table's path, or a pandas or xarray object."""
    named = isinstance(value, str) and bool(_FILE.fullmatch(value))
    return named or isinstance(value, os.PathLike) or _labelled(value)


def with_tables(keys: Mapping[str, Any], source: Source) -> dict[str, Any]:
    """Return the keys as JSON values, in which levels are lists and tables are `values`."""
    top = Entry(source, (), keys).children()
    listed = top["dimensions"].children() if "dimensions" in top else {}
    if len(listed) > MOST_DIMENSIONS:
        raise top["dimensions"].error(f"the limit is {MOST_DIMENSIONS} dimensions.")
    levels = {dim: _levels(entry) for dim, entry in listed.items()}
    dimensions, found = Dimensions(levels), dict(keys) | ({"dimensions": levels} if levels else {})
    for section in ("parameters", "initial", "define"):
        if section in top and top[section].value is not None:
            entries = top[section].children().items()
            found[section] = {name: inlined(entry, dimensions) for name, entry in entries}
    return found


def with_levels(value: Any, by: list[str]) -> Any:
    """Return a parameter's new entry, which keeps the old one's dimensions."""
    if not by or (isinstance(value, Mapping) and "by" in value):
        return value
    if isinstance(value, Mapping) and "table" in value:
        return {**value, "by": by}
    return {"table" if is_table(value) else "values": value, "by": by}


def inlined(entry: Entry, dimensions: Dimensions) -> Any:
    """Return an entry's value, with any table in it read."""
    from epinfer.tables.levels import read_by_level  # Readers are slow to import.

    value = {"table": entry.value} if _labelled(entry.value) else entry.value
    if not isinstance(value, Mapping):
        return value
    key = "values" if _labelled(value.get("values")) else "table"
    if (table := value.get(key)) is None:
        return plain(value)
    by = Entry(entry.source, (*entry.path, "by"), value.get("by", _own_dimensions(table)))
    if not read_by(by, dimensions):
        raise entry.error("a table needs by, the dimension that its rows are for.")
    try:
        numbers = read_by_level(
            _located(entry, table), by.listed(), dimensions.levels, value.get("column")
        )
    except InputError as error:
        raise entry.error(error.text) from None
    rest = {name: x for name, x in value.items() if name not in (key, "column")}
    return rest | {"values": numbers.tolist(), "by": by.value}


def plain(value: Any) -> Any:
    """Return a value as JSON holds it."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return [plain(item) for item in value]
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat()
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    return value if isinstance(value, bool) else str(value)


def _levels(entry: Entry) -> list[str]:
    from epinfer.tables.levels import label_text, read_levels

    given = entry.value
    if isinstance(given, str | os.PathLike) or hasattr(given, "columns"):
        try:
            given = read_levels(_located(entry, given), entry.name)
        except InputError as error:
            raise entry.error(error.text) from None
    if isinstance(given, Mapping) or not hasattr(given, "__len__") or not len(given):
        raise entry.error(f"{entry.name} must be a list of levels, or the path of a table.")
    if len(given) > MOST_LEVELS:
        raise entry.error(f"this has {len(given):,} levels, and the limit is {MOST_LEVELS:,}.")
    labels = [
        label_text(level) for level in (given.tolist() if hasattr(given, "tolist") else given)
    ]
    if len({*labels} - {""}) < len(labels):
        repeated = next(x for x, n in Counter(labels).items() if not x or n > 1)
        raise entry.error(f"the level '{repeated}' is {'repeated' if repeated else 'empty'}.")
    return labels


def _labelled(value: Any) -> bool:
    return hasattr(value, "to_xarray") or hasattr(value, "coords")


def _own_dimensions(table: Any) -> list[str]:
    """Return the dimensions that a pandas or xarray object names."""
    if not _labelled(table):
        return []
    names = table.dims if hasattr(table, "coords") else [x for ax in table.axes for x in ax.names]
    return [str(name) for name in names if name is not None]


def _located(entry: Entry, table: Any) -> Any:
    """Return a path as it is from the model's file, unless it was given elsewhere."""
    if not isinstance(table, str | os.PathLike) or entry.path in entry.source.replaced:
        return table
    return Path(entry.source.name).expanduser().parent / Path(table).expanduser()
