"""The parts of a count model's pages that draw quantities over time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from epinfer.counts.paths import Paths
from epinfer.distributions.packing import by_parameter, levels_in
from epinfer.report.figures import courses
from epinfer.report.pages import facets, fit_parts, ordering
from epinfer.report.pages.blocks import Panel, Section
from epinfer.results import Fit

MOST_SERIES, MOST_HIDDEN = 12, 12
LARGEST_R = 100
"""A larger R counts the recovered."""
_SUMMED = " A count that has levels is their total."


def along(source: Fit | Paths, text: str = "") -> Iterator[Section]:
    """Draw any R over time, and then the fitted path over the data."""
    known = courses.bands_of(source)
    if names := r_over_time(source):
        if plain := [name for name in names if name in known]:
            for name in (x for x in plain if ordering.is_implied(definition_of(source), x)):
                text += f" {name} comes from the model's next-generation matrix."
            yield Section("R over time", text, wide(courses.course, source, plain))
            text = ""
        yield from facets.of_courses(source, names, "R over time", facets.MOST_LEVELS)
    if columns := list(definition_of(source).get("observe", ())):
        plain = [name for name in columns if name in known and known[name]["median"].count()]
        text += " The bands hold fresh data along paths that follow the real data, so are no test."
        text += _SUMMED * any(name in plain for name in levels_in(known))
        text += fit_parts.some(MOST_SERIES, len(plain))
        yield Section("Fitted path", text, wide(courses.course, source, plain))
        yield from facets.of_courses(source, columns, "Fitted path")


def hidden(source: Fit | Paths, drawn: Sequence[str] = (), room: int = 12) -> Iterator[Section]:
    """Draw each quantity or its total, and levels in as many more panels as there is `room` for."""
    definition, known = definition_of(source), courses.bands_of(source)
    names = ordering.by_interest(definition, by_parameter(known))
    names = [name for name in names if name not in (*drawn, *definition.get("observe", ()))]
    plain = [name for name in names if name in known]
    text = "A flow is the count in each row's interval." * ("flows" in definition)
    text += _SUMMED * any(name in plain for name in levels_in(known))
    panels = [Panel(partial(courses.course, source, n), height=160) for n in plain[:MOST_HIDDEN]]
    if panels:
        yield Section("Hidden states", text + fit_parts.some(MOST_HIDDEN, len(plain)), panels)
    yield from facets.of_courses(source, names, "Hidden states", room)


def r_over_time(source: Fit | Paths) -> list[str]:
    """Return the names of the reproduction numbers that vary over time."""
    tables = courses.bands_of(source)
    groups = by_parameter(ordering.reproduction_numbers(definition_of(source), tables))
    peaks = {name: max(tables[x]["median"].max() for x in own) for name, own in groups.items()}
    return [name for name, peak in peaks.items() if peak < LARGEST_R][:MOST_SERIES]


def at_row(source: Fit | Paths, name: str, row: int) -> fit_parts.Estimate:
    """Return a quantity or its total at one row, or else the span of its levels."""
    tables = courses.bands_of(source)
    own = [name] if name in tables else levels_in(tables)[name]
    return fit_parts.summed_up(pd.DataFrame({x: _row(tables[x], row) for x in own}).T)


def wide(draw: Callable[..., object], source: object, names: Sequence[str]) -> list[Panel]:
    """Make panels that fill the page's width."""
    across = {1: 1, 2: 2, 4: 2}.get(len(names), 3)
    size = across, 270 if across < 3 else 200
    return [Panel(partial(draw, source, name), *size) for name in names[:MOST_SERIES]]


def definition_of(source: Fit | Paths) -> Mapping[str, Any]:
    fit = source if isinstance(source, Fit) else source.fit
    return fit.model["definition"] if fit else {}


def _row(table: pd.DataFrame, row: int) -> pd.Series:
    return table[fit_parts.ESTIMATE].iloc[row]
