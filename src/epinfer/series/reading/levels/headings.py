"""Headings that name levels: `cases[0-4]`, `cases_0-4`, `0-4 cases`, or `0-4` alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from epinfer.errors import InputError
from epinfer.series.reading.cells import TOTAL
from epinfer.tables import Question, Table
from epinfer.tables.cells import quoted
from epinfer.tables.labels import Levels, is_band

Spelt = dict[str, int]
"""By dimension, the position of the level that a heading names."""

_GAP = r"[\s_.,:;/|\[\]()-]"
_LONGEST = 200


def level_headings(
    table: Table, names: Sequence[str], stem: str, axes: Sequence[Levels], needed: set[str]
) -> dict[str, Spelt]:
    """Return the headings that join `stem` to levels of the `needed` dimensions, and fewest others.

    Where dimensions share a label, they are taken in the order of `axes`.
    """
    kinds, strays = defaultdict[frozenset[str], dict[str, Spelt]](dict), {}
    for name in names:
        if (rest := _beside(name, stem) if stem else name) and len(rest) < _LONGEST:
            if spelt := _levels_in(rest, axes):
                kinds[frozenset(spelt)][name] = spelt
            else:
                strays[name] = rest
    real = (
        dims
        for dims, found in kinds.items()
        if dims >= needed and any(min(spelt.values()) >= 0 for spelt in found.values())
    )
    if (chosen := min(real, key=lambda dims: (len(dims), -len(kinds[dims])), default=None)) is None:
        return {}
    _refuse_strays(table, strays, [axis for axis in axes if axis.dimension in chosen])
    return _once_each(table, kinds[chosen])


def _beside(heading: str, stem: str) -> str:
    """Return what comes before or after a name in a heading, without the marks that join them."""
    name = f"{_GAP}+".join(map(re.escape, re.split(f"{_GAP}+", stem)))
    forms = rf"{name}\[(.+)\]", rf"{name}(?:{_GAP}+|(?=\d))(.+)", rf"(.+?){_GAP}+{name}{_GAP}*"
    return next((found[1] for form in forms if (found := re.fullmatch(form, heading, re.I))), "")


def _levels_in(text: str, axes: Sequence[Levels]) -> Spelt:
    """Cut text into labels of different dimensions, or return nothing."""
    for axis in axes:
        if (at := _level(text, axis)) is not None:
            return {axis.dimension: at}
    for cut in re.finditer(f"{_GAP}+", text):
        for axis in axes:
            at, others = _level(text[: cut.start()], axis), [x for x in axes if x is not axis]
            if at is not None and (rest := _levels_in(text[cut.end() :], others)):
                return {axis.dimension: at, **rest}
    return {}


def _level(text: str, axis: Levels) -> int | None:
    for label in filter(None, (text, _beside(text, axis.dimension))):
        if (at := axis.find_in_heading(label)) is not None:
            return at
    return TOTAL if axis.is_total(text.strip("()[] ")) else None


def _refuse_strays(table: Table, strays: Mapping[str, str], axes: Iterable[Levels]) -> None:
    """Refuse headings that are written as a level's would be, and name none."""
    for axis in axes:
        for name, text in strays.items():
            place = f"{table.name}, in the heading {quoted(name)}"
            if axis.is_spoilt(text):
                raise InputError(f"{place}: {axis.fault(text)}")
            alike = is_band(text) and any(map(is_band, axis.labels))
            alike |= name.endswith(f"[{text}]") and ("," not in text or axis is [*axes][-1])
            if alike and not table.calls_missing(text):
                raise Question(
                    f"{place}: {axis.fault(text)} To leave it out, pass it to --na.", na=[text]
                )


def _once_each(table: Table, found: Mapping[str, Spelt]) -> dict[str, Spelt]:
    """Refuse two headings for one level, and keep the first of any totals that repeat."""
    first = dict[frozenset[tuple[str, int]], str]()
    for name, spelt in found.items():
        earlier = first.get(key := frozenset(spelt.items()))
        if (earlier or table.columns.count(name) > 1) and min(spelt.values()) >= 0:
            raise InputError(
                f"{table.name}: {quoted(earlier or name)} and {quoted(name)} head the same level. "
                "Remove one of them."
            )
        first.setdefault(key, name)
    return {name: found[name] for name in first.values()}
