"""Figures that set one posterior beside another, or data beside predictions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import ndimage

from epinfer.checks.comparison.comparing import Comparison
from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.report.figures import axes, style

CELLS = 80


def overlay(comparison: Comparison, parameter: str, ax: Axes | None = None) -> Axes:
    """Two posteriors of one parameter."""
    ax, samples = style.axes(ax), _columns(comparison, parameter)
    edges = style.histogram_edges(ax, *samples)
    for draws, colour, name in zip(samples, style.SERIES, comparison.labels, strict=False):
        style.shares(ax, draws, edges, colour, name)
    return style.label(ax, parameter)


def overlay_pair(comparison: Comparison, x: str, y: str, ax: Axes | None = None) -> Axes:
    """The regions that hold 50% and 90% of each posterior, for two parameters."""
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
    """One statistic of the data against its values in simulations."""
    ax, table = style.axes(ax), check.summary().set_index("statistic")
    row = table.loc[axes.chosen(statistic, table.index, "statistic")]
    values = check.simulated[statistic].dropna().to_numpy()
    edges = style.histogram_edges(ax, values, marks=(row["observed"],))
    style.shares(ax, values, edges, style.BLUE, "Simulations")
    if pd.notna(row["observed"]):
        ax.axvline(row["observed"], color=style.INK, linewidth=1.4, label="Data")
    return style.label(ax, statistic, alarm=bool(row["surprising"]))


def _columns(comparison: Comparison, parameter: str) -> list[np.ndarray]:
    axes.chosen(parameter, list(comparison.summary()["parameter"]), "parameter")
    return [comparison.tables[side][parameter].to_numpy(float) for side in "ab"]


def _grid(draws: np.ndarray) -> np.ndarray:
    low, high = np.quantile(draws[np.isfinite(draws)], [0.003, 0.997])
    margin = 0.1 * (high - low) or 1
    return np.linspace(low - margin, high + margin, CELLS + 1)
