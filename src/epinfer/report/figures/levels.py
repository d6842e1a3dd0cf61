"""Figures that hold every level of a quantity in one panel."""

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap

from epinfer.counts.paths import Paths
from epinfer.distributions.packing import label_of, levels_in
from epinfer.report.figures import axes, courses, style
from epinfer.results import Fit

MOST_VECTOR_POINTS = 5000
RESIDUALS = {
    "Under \N{MINUS SIGN}2": style.BLUE,
    "\N{MINUS SIGN}2 to \N{MINUS SIGN}1": "#B5D7EA",
    "\N{MINUS SIGN}1 to 1": "#F0F1F3",
    "1 to 2": "#F3CDB0",
    "Over 2": style.RED,
}


def medians_by_level(
    source: Fit | Paths, quantity: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the median of each of a quantity's levels over time, shaded in their order.

    Args:
        source: What `states` or `forecast` returns, or the fit of a count model.
        quantity: One that has levels. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.medians_by_level(fit_by_age, "I")
    """
    tables, ax = courses.bands_of(source), style.axes(ax)
    name, levels = axes.chosen_levels(quantity, levels_in(tables))
    n, first = len(levels), tables[levels[0]]
    x, named = first.iloc[:, 0].to_numpy(), np.linspace(0, n - 1, min(n, 4)).round()
    few = n <= len(style.SERIES)
    colours = style.SERIES if few else colormaps["viridis"](np.linspace(0, 0.9, n))
    for i, (level, colour) in enumerate(zip(levels, colours, strict=False)):
        ax.plot(
            x,
            tables[level]["median"],
            color=colour,
            linewidth=1.4 if few else 1 if n <= axes.MOST_NAMED else 0.5,
            marker="_" * (len(x) == 1),
            # Matplotlib leaves a label that starts with _ out of a legend.
            label=f" {label_of(level)}" if few or i in named else None,
            rasterized=n * len(x) > MOST_VECTOR_POINTS,
        )
    axes.value_ticks(ax)
    return style.label(ax, name, axes.time_ticks(ax, x, first.columns[0]))


def residuals_by_level(fit: Fit, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the residuals of the one-step-ahead predictions as a map, with a row for each level.

    Args:
        fit: The fit of a count model.
        quantity: An observed column that has levels. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.residuals_by_level(fit_by_age, "infection")
    """
    tables, ax = courses.predictions_of(fit), style.axes(ax)
    name, levels = axes.chosen_levels(quantity, levels_in(tables))
    times = np.unique(np.concatenate([tables[level].iloc[:, 0] for level in levels]))
    grid = np.full((len(levels), len(times)), np.nan)
    for row, level in zip(grid, levels, strict=True):
        row[times.searchsorted(tables[level].iloc[:, 0])] = tables[level]["residual"]
    x, rows = dates.date2num(times) if times.dtype.kind == "M" else times, np.arange(len(levels))
    colours, cuts = ListedColormap([*RESIDUALS.values()]), BoundaryNorm([-9, -2, -1, 1, 2, 9], 5)
    ax.pcolormesh(x, rows, grid, cmap=colours, norm=cuts, shading="nearest", rasterized=True)
    for label, colour in RESIDUALS.items():
        ax.fill_between([], [], color=colour, label=label)
    axes.name_rows(ax, [label_of(level) for level in levels], rows, axes.MOST_NAMED)
    ax.grid(False)
    label = axes.time_ticks(ax, times, tables[levels[0]].columns[0])
    return style.label(ax, f"Residuals of {name}, by level", label)
