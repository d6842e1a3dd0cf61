"""What a model says of one name: an expression, or values for the levels of some dimensions."""

import ast
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from epinfer.errors import InputError, suggest
from epinfer.model.graph.dimensions import WEEKDAY, Dimensions, Dims, Selection, columns_of
from epinfer.model.parse.source import Entry
from epinfer.model.parse.syntax import Syntax, as_date, parse

MOST_ELEMENTS = 50_000
"""In one value."""
_KEYS = ("by", "prior", "values", "table", "column")
_EXAMPLE = 'For example: { prior = "Beta(2, 6)", by = "age" }.'


class Piece(NamedTuple):
    """An expression, and the levels that it is for: all of them, if none is selected."""

    levels: Selection
    entry: Entry


class Statement(NamedTuple):
    """One name's entry, taken apart."""

    entry: Entry
    by: Dims | None
    """The dimensions that it gives, if it gives any."""
    numbers: np.ndarray | None
    """Its plain numbers, with an axis for each of `by`."""
    pieces: list[Piece]
    """Its expressions, each of which overrides the numbers and the pieces before it."""

    @property
    def table(self) -> str:
        """The name of the hidden parameter that brings `numbers` to a kernel."""
        return " ".join(self.entry.path)

    def trees(self) -> Iterator[tuple[Entry, Syntax]]:
        """Parse the pieces that are not dates."""
        return ((entry, parse(entry)) for _, entry in self.pieces if not as_date(entry))

    def names(self) -> set[str]:
        """Return the names that its expressions mention, functions included."""
        found = ((syntax, x) for _, syntax in self.trees() for x in ast.walk(syntax.tree))
        return {syntax.spelling(x) for syntax, x in found if isinstance(x, ast.Name)}


def read_statement(entry: Entry, dimensions: Dimensions) -> Statement:
    """Take an entry apart, once any file that it names has been read into `values`."""
    if not isinstance(entry.value, Mapping) or entry.value.keys().isdisjoint(_KEYS):
        listed = isinstance(entry.value, Mapping | list) and entry.name not in (
            "require",
            "covariates",
        )
        if listed and dimensions.declared:
            hint = f'For example: {{ values = [...], by = "{dimensions.declared[0]}" }}.'
            raise entry.error(f"{entry.name} needs to say which dimension it is by.", hint)
        return Statement(entry, None, None, [Piece({}, entry)])
    keys = entry.children()
    entry.refuse_unknown(_KEYS, "a key of a value by level")
    if "by" not in keys or sum(key in keys for key in ("prior", "values")) != 1:
        raise entry.error(f"{entry.name} needs by, and one of prior, values and table.", _EXAMPLE)
    written = read_by(keys["by"], dimensions)
    given = (keys.get("prior") or keys["values"]).value
    by = dimensions.ordered(written)
    numbers, pieces = np.full(dimensions.shape(by), np.nan), []
    for levels, value in _spread(entry, given, written, dimensions, {}):
        if len(levels) == len(by) > 0 and isinstance(value, Real) and not isinstance(value, bool):
            numbers[tuple(levels[dim] for dim in by)] = _finite(entry, float(value))
        else:
            pieces.append(Piece(levels, Entry(entry.source, entry.path, value)))
    return Statement(entry, by, None if np.isnan(numbers).all() else numbers, pieces)


def read_by(entry: Entry, dimensions: Dimensions) -> Dims:
    """Return the dimensions that `by` names, in its order. A repeat is a matrix's columns."""
    found: list[str] = []
    for dim in entry.listed():
        if dim not in (known := (*dimensions.declared, WEEKDAY)):
            hint = f"Declare it under [dimensions]. {suggest(dim, known)}"
            raise entry.error(f"'{dim}' is not a dimension.", hint)
        found.append(columns_of(dim) if dim in found else dim)
    if len({*found} & {*dimensions.levels}) < len(found):
        raise entry.error(
            "by may name a declared dimension twice, for a matrix, and no more often."
        )
    check_size(entry, dimensions, tuple(found))
    return tuple(found)


def check_size(entry: Entry, dimensions: Dimensions, dims: Dims) -> None:
    """Refuse a value with too many elements."""
    if (size := dimensions.size(dims)) > MOST_ELEMENTS:
        raise entry.error(f"this has {size:,} values, and the limit for one is {MOST_ELEMENTS:,}.")


def read_overrides(entries: list[Entry], dims: Dims, dimensions: Dimensions) -> list[Piece]:
    """Read entries such as `"rho[adult]" = 0.3`, for a parameter with these dimensions."""
    elements = {name: j for j, name in enumerate(dimensions.names("", dims) if entries else ())}
    return [_override(entry, elements, dims, dimensions) for entry in entries]


def _override(entry: Entry, elements: dict[str, int], dims: Dims, dimensions: Dimensions) -> Piece:
    inside = entry.name.partition("[")[2].strip().removesuffix("]")
    if f"[{inside}]" in elements:
        levels = np.unravel_index(elements[f"[{inside}]"], dimensions.shape(dims))
        return Piece(dict(zip(dims, map(int, levels), strict=True)), entry)
    try:
        labels = [(None, label.strip(" \"'")) for label in inside.split(",")]
        return Piece(dimensions.select(labels, dims), entry)
    except InputError as error:
        raise entry.error(error.text) from None


def _spread(
    entry: Entry, given: Any, dims: Dims, dimensions: Dimensions, levels: Selection
) -> Iterator[tuple[Selection, Any]]:
    """Yield the values in nested lists, or tables of labels, each with its levels."""
    if not isinstance(given, Mapping | list | tuple):
        yield levels, given
        return
    if not dims:
        raise entry.error("values is nested more deeply than by has dimensions.")
    dim, labels = dimensions.as_written(dims)[0], dimensions.levels[dims[0]]
    if isinstance(given, Mapping):
        for label in given.keys() - {*labels}:
            raise entry.error(f"'{label}' is not a level of {dim}.", suggest(label, labels))
        if missing := [label for label in labels if label not in given]:
            raise entry.error(f"values has nothing for '{missing[0]}', a level of {dim}.")
        given = [given[label] for label in labels]
    if len(given) != len(labels):
        raise entry.error(f"values lists {len(given)} where {dim} has {len(labels)} levels.")
    for level, inner in enumerate(given):
        yield from _spread(entry, inner, dims[1:], dimensions, levels | {dims[0]: level})


def _finite(entry: Entry, number: float) -> float:
    if not np.isfinite(number):
        raise entry.error(f"{entry.name} must hold finite numbers, not {number}.")
    return number
