"""The table of each group's own parameters."""

from collections.abc import Iterable
from typing import Any

from epinfer.errors import InputError, suggest
from epinfer.model import Model
from epinfer.model.parse.source import Entry
from epinfer.model.parse.syntax import as_date
from epinfer.series.reading.levels.layout import Layout
from epinfer.series.reading.table import owner_of
from epinfer.tables import Table, TableSource, read_table
from epinfer.tables.cells import group_key
from epinfer.tables.levels import read_by_level


def group_models(model: Model, groups: Iterable[str], values: TableSource) -> dict[str, Model]:
    """Return each group's model. It has one row of values, or one for each level."""
    table, structure = read_table(values), model.structure
    label, dimensions = table.columns[0], structure.dimensions
    down = Layout(model, table, {}, [label]).columns
    columns = _columns(model, table, [x for x in table.columns[1:] if x not in down.values()])
    by = {name: dimensions.as_written(structure.dims.get(name, ())) for name in columns}
    shared = {
        name: _cells(table, heading, structure.parameters[owner_of(name)])
        for name, heading in columns.items()
        if down.keys().isdisjoint(by[name])
    }
    members, models = table.group_rows(label), {}
    for group in groups:
        if not (rows := members.get(group_key(group), [])) or (len(rows) > 1 and not down):
            raise InputError(f"{table.name} needs one row for '{group}', and has {len(rows)}.")
        own = {name: _one(table, columns[name], rows, cells) for name, cells in shared.items()}
        for name in (name for name in columns if name not in shared):
            try:
                array = read_by_level(table.take(rows), by[name], dimensions.levels, columns[name])
            except InputError as error:
                raise InputError(f"In the group '{group}': {error.text}") from None
            own[name] = array.tolist()
        models[group] = model.with_parameters(own)
    return models


def _columns(model: Model, table: Table, headings: list[str]) -> dict[str, str]:
    """Return the heading of each parameter, or level of one, that the table gives."""
    known = [*model.structure.parameters, *model.structure.elements(*model.structure.parameters)]
    columns = {name: name for name in headings if name in known}
    for column in (x for x in headings if x not in known):
        matches = {name for name in known if name not in columns and table.find(name) == column}
        if len(matches) != 1:
            hint = suggest(column, dict.fromkeys(known))
            raise InputError(f"{table.name}: the column '{column}' is not a parameter. {hint}")
        columns[matches.pop()] = column
    return columns


def _one(table: Table, column: str, rows: list[int], cells: list[Any]) -> Any:
    """Return the value that a group's rows share."""
    if not (filled := [row for row in rows if cells[row] is not None]):
        raise InputError(f"{table.place(rows[0], column)}: this cell is empty.")
    if others := [row for row in filled if cells[row] != cells[filled[0]]]:
        raise InputError(
            f"{table.place(others[0], column)}: this differs from an earlier row of its group, "
            "but the parameter is not by level."
        )
    return cells[filled[0]]


def _cells(table: Table, column: str, own: Entry) -> list[Any]:
    """Read a column as dates where the model has one, as priors, or else as numbers."""
    texts = table.text(column)
    if any("(" in text for text in texts if text):
        return texts
    if as_date(own):
        read = [str(date) for date in table.dates(column).values]
    else:
        read = table.numbers(column).tolist()
    return [None if text is None else value for text, value in zip(texts, read, strict=True)]
