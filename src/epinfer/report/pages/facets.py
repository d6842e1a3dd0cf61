"""Sections with a small panel for each level of a quantity."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from epinfer.counts.paths import Paths
from epinfer.distributions.packing import levels_in
from epinfer.report.figures import courses, levels
from epinfer.report.pages.blocks import Panel, Section
from epinfer.report.pages.fit_parts import some
from epinfer.results import Fit

MOST_LEVELS, MOST_PANELS, MOST_LINES = 24, 48, 12


def of_courses(
    source: Fit | Paths, names: Iterable[str], heading: str, room: int = MOST_PANELS
) -> Iterator[Section]:
    """Give each level of these quantities a panel while there is room, and the rest a line."""
    tables, crowded = courses.bands_of(source), []
    peaks = {name: table["median"].max() for name, table in tables.items()}
    groups = levels_in(name for name, table in tables.items() if table["median"].count())
    draw = partial(courses.course, source)
    for name in (name for name in names if name in groups):
        if shown := min(len(groups[name]), MOST_LEVELS) <= room:
            yield (section := of_levels(f"{heading}: {name} by level", draw, groups[name], peaks))
            room -= len(section.panels)
        if not shown or len(groups[name]) > MOST_LEVELS:
            crowded.append(name)
    size, draw = (3, 180) if crowded[2:] else (2, 230), partial(levels.medians_by_level, source)
    panels = [Panel(partial(draw, name), *size) for name in crowded[:MOST_LINES]]
    if panels:
        text = "Each line is the median of one level, shaded in their order."
        text += some(MOST_LINES, len(crowded))
        yield Section(f"{heading}: every level", text, panels, own_keys=True)


def of_levels(
    title: str, draw: Callable[..., object], names: Sequence[str], peaks: Mapping[str, float]
) -> Section:
    """Draw levels in the model's order: all of them, or else those with the highest peaks."""
    text = "Each panel has its own scale."
    if len(names) > MOST_LEVELS:
        text = f"The {MOST_LEVELS} of {len(names):,} levels that peak highest. {text}"
        highest = {*sorted(names, key=lambda name: -peaks[name])[:MOST_LEVELS]}
        names = [name for name in names if name in highest]
    across = {1: 2, 2: 2, 3: 3, 5: 3, 6: 3, 9: 3}.get(len(names), 4)
    height = {2: 200, 3: 160, 4: 125}[across]
    return Section(title, text, [Panel(partial(draw, name), across, height) for name in names])
