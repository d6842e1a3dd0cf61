"""Figures of `rt`: R, infections and growth, and the counts with their nowcast and forecast."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from epinfer.report.figures import axes, style

RECENT_ROWS = 21


def estimate(
    table: pd.DataFrame, title: str, rule: float | None, unseen: float, ax: Axes | None = None
) -> Axes:
    """Draw a band with a level to compare it with. The last `unseen` days are shaded."""
    ax, x = style.axes(ax), _times(table)
    axes.band(ax, x, table)
    if rule is not None:
        ax.axhline(rule, color=style.INK, linewidth=0.8)
    if unseen >= 1:
        back = np.timedelta64(round(unseen), "D") if x.dtype.kind == "M" else unseen
        look = {"facecolor": (style.ORANGE, 0.16), "label": "Mostly not yet seen", "zorder": 0}
        ax.axvspan(max(x[-1] - back, x[0]), x[-1], **look)  # type: ignore[arg-type]
    ax.margins(x=0)
    label = axes.time_ticks(ax, x, "day")
    if rule is None:
        return axes.finish_series(ax, title, table, False, label)
    if rule:  # R halves as readily as it doubles.
        ax.set_yscale("log")
        ax.set_ylim(
            min(table["lower_95"].min(), 0.9) / 1.1, max(table["upper_95"].max(), 1.1) * 1.1
        )
    axes.value_ticks(ax)
    return style.label(ax, title, label, "R, on a log scale" * bool(rule))


def counts(
    fitted: pd.DataFrame, forecast: pd.DataFrame, title: str, ax: Axes | None = None
) -> Axes:
    """Draw the counts against the model's band for them, and then the forecast."""
    ax, x = style.axes(ax), _times(fitted)
    known = fitted["reported"].notna().to_numpy()
    axes.band(ax, x[known], _floats(fitted[known]))
    past = ax.get_legend_handles_labels()[0]
    axes.band(ax, _times(forecast), _floats(forecast), style.RED)
    for artist in {*ax.get_legend_handles_labels()[0]} - {*past}:
        artist.set_label("Forecast" if artist.get_label() == "Median" else "_")
    axes.dots(ax, x, fitted["reported"], "Reported")
    top = 1.5 * max(fitted["upper_95"].max(), fitted["reported"].max(), forecast["upper_50"].max())
    label = axes.time_ticks(ax, x, "day")
    axes.value_ticks(ax, whole=True)
    ax.set_ylim(-0.02 * top, min(top, ax.get_ylim()[1]))
    return style.label(ax, title, label)


def nowcast(
    complete: pd.DataFrame, fitted: pd.DataFrame, title: str, ax: Axes | None = None
) -> Axes:
    """Draw the latest counts so far, under the band of what they will come to."""
    ax, complete, fitted = style.axes(ax), complete[-RECENT_ROWS:], fitted[-RECENT_ROWS:]
    axes.band(ax, x := _times(complete), _floats(complete), style.GREEN)
    axes.dots(ax, x, fitted["reported"], "Reported so far")
    axes.value_ticks(ax, whole=True)
    return style.label(ax, title, axes.time_ticks(ax, x, "day"))


def _times(table: pd.DataFrame) -> np.ndarray:
    return table["date" if "date" in table else "day"].to_numpy()


def _floats(table: pd.DataFrame) -> pd.DataFrame:
    return table.filter(regex="^(median|lower_|upper_)").astype(float)
