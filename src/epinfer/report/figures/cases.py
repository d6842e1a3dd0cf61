"""Figures of a line list itself: its epidemic curve, exposure windows and transmission tree."""

from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import date2num

from epinfer.linelist.data.cases import Cases, bounded, day_date, middles
from epinfer.linelist.data.pseudonyms import shown_ids
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.results.stored import likeliest_sources, restore
from epinfer.report import wording
from epinfer.report.figures import axes, style
from epinfer.results import Fit

MOST_BARS = 130
MOST_NAMED = 60
"""Beyond this many cases, rows are too close to label."""
MOST_DRAWN = 3000
"""Beyond this many cases, a figure is stored as an image."""
LINK = "#9AA1A9"


def epidemic_curve(source: Fit | Cases, ax: Axes | None = None) -> Axes:
    """Draw cases by onset. A case whose onset is a range stands at its middle.

    A fit with a forecast adds its nowcast: the cases who are ill and not yet in the list.

    Args:
        source: A line list, or its fit.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.epidemic_curve(cases)
    """
    cases, ax = cases_of(source), style.axes(ax)
    onsets = middles(cases.onset)
    first, last = np.floor(_extent(cases, onsets))
    width = next(days for days in (1, 7, 28, 364, 10**7) if (last - first) / days < MOST_BARS)
    # Bars end with the list, so that the latest is no shorter a stretch than the others.
    edges = np.arange(last + 1, first - width, -width)[::-1]
    below = np.zeros(len(edges) - 1)
    for name, colour, chosen in _origins(cases):
        if (heights := np.histogram(onsets[chosen & ~np.isnan(onsets)], edges)[0]).any():
            bars(ax, edges, below + heights, below, colour, name)
            below = below + heights
    top = _nowcast(ax, source, edges, below) if isinstance(source, Fit) else 0
    axes.value_ticks(ax, whole=True)
    ax.set_ylim(0, 1.08 * max(below.max(), top, 1))
    _date_axis(ax, cases)
    unit = {1: "a day", 7: "a week"}.get(width, f"in {width} days")
    return style.label(ax, "Epidemic curve", "", f"Onsets {unit}")


def _nowcast(ax: Axes, fit: Fit, edges: np.ndarray, listed: np.ndarray) -> float:
    """Stack the cases still to be listed on the bars, and return the height to show."""
    if (table := fit.tables.get("forecast")) is None:
        return 0
    table = table[table["quantity"] == "onsets"]
    days, daily = date2num(table["date"]) + 0.5, edges[1] - edges[0] == 1
    median, mean, low, high = (
        np.histogram(days, edges, weights=table[name].to_numpy(float))[0]
        for name in ("median", "mean", "lower_95", "upper_95")
    )
    if not high.any():
        return 0
    tops = listed + (median if daily else mean)  # Over several days, only means add up.
    bars(ax, edges, tops, listed, (style.RED, 0.3), "Nowcast: ill, and not yet listed")
    if daily:
        x, ends = edges[:-1][high > 0] + 0.5, [(listed + y)[high > 0] for y in (low, high)]
        ax.vlines(x, *ends, color=style.RED, linewidth=0.9, label="95% interval")
    return min((listed + high).max(), 3 * tops.max()) if daily else tops.max()


def exposure_windows(source: Fit | Cases, ax: Axes | None = None) -> Axes:
    """Draw each case's exposure and onset, in order of onset. An open window runs to the edge.

    Args:
        source: A line list, or its fit.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.exposure_windows(cases)
    """
    cases, ax = cases_of(source), style.axes(ax)
    onsets = middles(cases.onset)
    rows = np.argsort(np.argsort(onsets, kind="stable"))
    low, high = _extent(cases, np.concatenate([onsets, cases.exposure.ravel()]))
    low, high = low - 1 - 0.02 * (high - low), high + 1 + 0.02 * (high - low)
    starts = np.maximum(cases.exposure[:, 0], low)
    ends = np.minimum(cases.exposure[:, 1], np.minimum(cases.onset[:, 1], high))
    known, closed = np.isfinite(cases.exposure).any(axis=1), bounded(cases.exposure)
    thick = float(np.clip(250 / len(cases), 0.5, 5))
    for chosen, x, colour, width, name in (
        (known & (ends < onsets), (ends, onsets), LINK, min(0.5, thick / 3), "_"),
        (closed, (starts, ends), style.ORANGE, thick, "Exposure window"),
        (known & ~closed, (starts, ends), (style.ORANGE, 0.35), thick, "Open-ended window"),
        (np.ptp(cases.onset, axis=1) > 1, cases.onset.T, (style.BLUE, 0.4), thick, "_"),
    ):
        chosen = chosen & np.isfinite(x[0]) & np.isfinite(x[1])
        _lines(ax, [x[0][chosen], x[1][chosen]], [rows[chosen]] * 2, colour, width, name)
    _markers(ax, onsets, rows, style.BLUE, len(cases), "Onset")
    ax.set_xlim(low, high)
    axes.name_rows(ax, _labels(source), rows, MOST_NAMED)
    _date_axis(ax, cases)
    return style.label(ax, "Exposure and onset")


def transmission_tree(source: Fit | Cases, ax: Axes | None = None) -> Axes:
    """Draw each case at its onset, under its source. A fit picks the likeliest candidate.

    Args:
        source: A line list, or its fit.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.transmission_tree(cases)
    """
    cases, ax = cases_of(source), style.axes(ax)
    parents = likeliest_sources(cases, source if isinstance(source, Fit) else None)
    x = middles(cases.onset)
    undated = np.isnan(x)
    x = _placed(cases, x, parents)
    rows, width = _depth_first(parents, x), 0.9 if len(cases) <= 200 else 0.35
    for chosen, dashes, name in (
        (cases.candidates == 1, "-", "Link"),
        (cases.candidates > 1, "--", "One of several possible sources"),
    ):
        up = parents[chosen]
        corners = [x[up], x[up], x[chosen]], [rows[up], rows[chosen], rows[chosen]]
        _lines(ax, *corners, LINK if dashes == "-" else style.INK, width, name, linestyle=dashes)
    for name, colour, chosen in _origins(cases):
        _markers(ax, x[chosen & ~undated], rows[chosen & ~undated], colour, len(cases), name)
    _markers(ax, x[undated], rows[undated], "#C4C9CF", len(cases), "No onset date")
    axes.name_rows(ax, _labels(source), rows, MOST_NAMED)
    _date_axis(ax, cases)
    return style.label(ax, "Transmission tree")


@lru_cache(maxsize=1)
def cases_of(source: Fit | Cases) -> Cases:
    """Return the list. Any model serves, and a fit's own may have parts that it cannot rebuild."""
    return source if isinstance(source, Cases) else restore(source, LineListModel())[1]


def _date_axis(ax: Axes, cases: Cases) -> None:
    """Put dates on the x axis, and a line where an unfinished list ends."""
    if not cases.complete:
        label = f"End of {wording.moment(day_date(cases.cutoff - 1))}"
        ax.axvline(cases.cutoff, color=style.GREY, linewidth=0.9, linestyle="--", label=label)
    axes.date_ticks(ax, midday=True)


def bars(ax: Axes, edges: np.ndarray, tops: Any, bottoms: Any, colour: Any, name: str) -> None:
    """Draw bars with a hairline between them, as one shape."""
    gap = 0.06 * np.diff(edges)
    cuts = np.column_stack([edges[:-1] + gap, edges[1:] - gap]).ravel()
    tops, bottoms = (np.column_stack([y, 0 * y]).ravel()[:-1] for y in (tops, bottoms))
    ax.stairs(tops, cuts, baseline=bottoms, fill=True, facecolor=colour, label=name)


def _labels(source: Fit | Cases) -> tuple[str, ...]:
    """Return the rows' names. A fit's figures are passed around, so give ids only on request."""
    return source.ids if isinstance(source, Cases) else shown_ids(cases_of(source))


def _origins(cases: Cases) -> list[tuple[str, str, np.ndarray]]:
    return [
        ("Imported", style.ORANGE, (cases.candidates == 0) & ~cases.untraced),
        ("Linked to a source", style.BLUE, cases.candidates > 0),
        ("Untraced", style.PINK, cases.untraced),
    ]


def _extent(cases: Cases, times: np.ndarray) -> tuple[float, float]:
    times = np.append(times, cases.cutoff - 0.5)
    if not np.isfinite(times).any():
        times = np.concatenate([cases.onset, cases.exposure, cases.report])
    return times[np.isfinite(times)].min(), times[np.isfinite(times)].max()


def _lines(ax: Axes, x: list, y: list, colour: Any, width: float, name: str, **look: Any) -> None:
    """Draw many short lines as one, broken by NaN, which is far quicker to draw and to store."""
    if count := len(x[0]):
        across, up = (np.column_stack([*part, np.full(count, np.nan)]).ravel() for part in (x, y))
        look |= {"solid_capstyle": "butt", "rasterized": count > MOST_DRAWN}
        ax.plot(across, up, color=colour, linewidth=width, label=name, **look)


def _markers(ax: Axes, x: np.ndarray, y: np.ndarray, colour: str, of: int, name: str) -> None:
    if len(x):
        size = float(np.interp(of, [MOST_NAMED, 200, 1500], [5.5, 2.8, 1.5]))
        look: dict[str, Any] = {"markersize": size, "markeredgewidth": 0, "rasterized": of > 300}
        ax.plot(x, y, "o", color=colour, label=name, **look)


def _placed(cases: Cases, onsets: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Place a case that has no onset at another date of its own, or else beside a relative."""
    x = onsets.copy()
    for dates in (*cases.onset.T, cases.report[:, 0], *cases.exposure.T[::-1]):
        x = np.where(np.isnan(x) & np.isfinite(dates), dates, x)
    linked = [case for case in cases.order if parents[case] >= 0]
    for case in reversed(linked):
        x[parents[case]] = x[case] - 1 if np.isnan(x[parents[case]]) else x[parents[case]]
    for case in linked:
        x[case] = x[parents[case]] + 1 if np.isnan(x[case]) else x[case]
    return x


def _depth_first(parents: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return a row for each case, with its descendants straight after it."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for case in np.argsort(-x, kind="stable"):
        children[parents[case]].append(case)
    waiting, rows = children[-1], np.empty(len(parents), int)
    for row in range(len(parents)):
        rows[case := waiting.pop()] = row
        waiting += children[case]
    return rows
