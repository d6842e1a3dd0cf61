"""Figures that set one posterior beside another, or data beside predictions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import ndimage

from epinfer.checks.comparison.comparing import Comparison
from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.errors import InputError
from epinfer.groups import GroupFits
from epinfer.report.figures import axes, style

CELLS = 80


def overlay(comparison: Comparison, parameter: str, ax: Axes | None = None) -> Axes:
    """Draw two posteriors of one parameter over each other.

    Args:
        comparison: What `compare` returns.
        parameter: One that the two share.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> comparison = ei.compare(fit.draws[:300], fit.draws[-300:])
        >>> ax = ei.report.overlay(comparison, "beta")
    """
    ax, samples = style.axes(ax), _columns(comparison, parameter)
    edges = style.histogram_edges(ax, *samples)
    for draws, colour, name in zip(samples, style.SERIES, comparison.labels, strict=False):
        style.shares(ax, draws, edges, colour, name)
    return style.label(ax, parameter)


def overlay_pair(comparison: Comparison, x: str, y: str, ax: Axes | None = None) -> Axes:
    """Draw the regions that hold 50% and 90% of each posterior, for two parameters.

    Args:
        comparison: What `compare` returns.
        x: The parameter across.
        y: The parameter up.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> comparison = ei.compare(fit.draws[:300], fit.draws[-300:])
        >>> ax = ei.report.overlay_pair(comparison, "beta", "gamma")
    """
    ax, across, up = style.axes(ax), _columns(comparison, x), _columns(comparison, y)
    edges = [_grid(np.concatenate(across)), _grid(np.concatenate(up))]
    centres = [(edge[1:] + edge[:-1]) / 2 for edge in edges]
    for xs, ys, colour in zip(across, up, style.SERIES, strict=False):
        counts = np.histogram2d(xs, ys, edges)[0]
        density = ndimage.gaussian_filter(counts, 9 * len(xs) ** (-1 / 6))
        # Levels go by the draws inside them, so smoothing does not widen a region.
        order = np.argsort(density, axis=None)
        outside = np.cumsum(counts.ravel()[order]) + len(xs) - counts.sum()
        levels = np.unique(
            density.ravel()[order][np.searchsorted(outside, len(xs) * np.r_[0.1, 0.5])]
        )
        ax.contour(*centres, density.T, levels, colors=colour, linewidths=[0.9, 1.6])
    return style.label(ax, "50% and 90% regions", x, y)


def predictive_statistic(check: PredictiveCheck, statistic: str, ax: Axes | None = None) -> Axes:
    """Draw one statistic of the data against its values in simulations.

    Args:
        check: What `posterior_predictive` or `prior_predictive` returns.
        statistic: A name from the check's summary.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> check = ei.posterior_predictive(fit, n=200, seed=1)
        >>> ax = ei.report.predictive_statistic(check, "reports: total")
    """
    ax, table = style.axes(ax), check.summary().set_index("statistic")
    row = table.loc[axes.chosen(statistic, table.index, "statistic")]
    values = check.simulated[statistic].dropna().to_numpy()
    edges = style.histogram_edges(ax, values, marks=(row["observed"],))
    style.shares(ax, values, edges, style.BLUE, "Simulations")
    if pd.notna(row["observed"]):
        ax.axvline(row["observed"], color=style.INK, linewidth=1.4, label="Data")
    return style.label(ax, statistic, alarm=bool(row["surprising"]))


def group_intervals(fits: GroupFits, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each group's median and 95% interval, in order of the median.

    Args:
        fits: What `fit_groups` returns.
        parameter: A name from their summary. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> fits = ei.fit_groups(model, {"North": data}, seed=1, states=False, progress=False)
        >>> ax = ei.report.group_intervals(fits, "R0")
    """
    if not fits:
        raise InputError("No group has a fit.")
    table, ax = fits.summary(), style.axes(ax)
    name = axes.chosen(parameter, list(table["parameter"].unique()), "parameter")
    table = table[table["parameter"] == name].sort_values("median")
    rows, thin = np.arange(len(table)), len(table) > axes.MOST_NAMED
    for chosen, colour, marker, label in (
        (table["ok"], style.BLUE, "o", "Passed its checks"),
        (~table["ok"], style.RED, "X", "Failed a check"),
    ):
        if len(part := table[chosen]):
            ends = part["lower_95"], part["upper_95"]
            ax.hlines(rows[chosen], *ends, color=colour, linewidth=0.6 if thin else 1.4)
            size = 2 if thin else 5
            ax.plot(part["median"], rows[chosen], marker, color=colour, ms=size, label=label)
    axes.name_rows(ax, list(table["group"]), rows, axes.MOST_NAMED)
    axes.tidy(ax.xaxis)
    return style.label(ax, name)


def _columns(comparison: Comparison, parameter: str) -> list[np.ndarray]:
    axes.chosen(parameter, list(comparison.summary()["parameter"]), "parameter")
    return [comparison.tables[side][parameter].to_numpy(float) for side in "ab"]


def _grid(draws: np.ndarray) -> np.ndarray:
    low, high = np.quantile(draws[np.isfinite(draws)], [0.003, 0.997])
    margin = 0.1 * (high - low) or 1
    return np.linspace(low - margin, high + margin, CELLS + 1)
