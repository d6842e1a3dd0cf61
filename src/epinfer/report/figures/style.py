"""The one look that every figure shares. It is set on each axes, and never in `rcParams`."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, RED, GREEN = "#0072B2", "#D55E00", "#009E73"
ORANGE, PINK, SKY = "#E69F00", "#CC79A7", "#56B4E9"
SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
INK, GREY, BAND = "#222222", "#777777", "#E4E4E4"
"""Data and truths; reference lines; what chance alone would give."""
TEXT, SMALL = 10, 8
PANEL = (2.7, 2.2)
"""Inches."""
ALONE = "alone"
"""The label of axes that a figure made for itself, and so puts a legend on."""


class NotebookFigure(Figure):
    """A figure that shows in a notebook without pyplot, so none is left open in a script."""

    def _repr_png_(self) -> bytes:
        self.savefig(stream := io.BytesIO(), format="png")
        return stream.getvalue()


def panels(
    count: int, columns: int = 4, size: tuple[float, float] = PANEL
) -> tuple[Figure, list[Axes]]:
    """Make a figure with `count` axes, in rows about equally full."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    figure = NotebookFigure(
        figsize=(size[0] * columns, size[1] * rows), dpi=110, layout="constrained"
    )
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def axes(ax: Axes | None) -> Axes:
    """Return the caller's axes, or else new ones."""
    if ax is None:
        _, (ax,) = panels(1, size=(4.2, 3.2))
        ax.set_label(ALONE)
    return ax


def label(ax: Axes, title: str = "", x: str = "", y: str = "", alarm: bool = False) -> Axes:
    """Finish an axes, leaving the legend of a caller's own. A `$` in a user's name stays text."""
    if ax.get_label() == ALONE and ax.get_legend_handles_labels()[0] and not ax.get_legend():
        legend(ax)
    ax.set_title(title, loc="left", size=TEXT, color=RED if alarm else INK, parse_math=False)
    ax.set_xlabel(x, size=SMALL + 1, color=INK, parse_math=False)
    ax.set_ylabel(y, size=SMALL + 1, color=INK, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(labelsize=SMALL, color=GREY, labelcolor=INK, length=3)
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set_fontsize(SMALL)
    return ax


def legend(place: Axes | Figure, **placing: Any) -> None:
    """Add a legend whose labels stay plain text."""
    for text in place.legend(frameon=False, fontsize=SMALL, handlelength=1.2, **placing).texts:
        text.set_parse_math(False)


def shared_legend(figure: Figure, source: Axes) -> None:
    """Put one legend above all the panels, if they have anything to name."""
    handles, labels = source.get_legend_handles_labels()
    if labels:
        legend(figure, handles=handles, labels=labels, loc="outside upper right", ncols=len(labels))


def histogram_edges(ax: Axes, *samples: np.ndarray, marks: tuple[float, ...] = ()) -> np.ndarray:
    """Choose bins for the samples' bulk and the marks. A long tail turns the axis to logs."""
    finite = [x[np.isfinite(x)] for x in samples if np.isfinite(x).any()] or [np.zeros(1)]
    ends = [*np.concatenate([np.quantile(x, [0.003, 0.997]) for x in finite])]
    ends += [mark for mark in marks if np.isfinite(mark)]
    low, high, middle = min(ends), max(ends), np.median(finite[0])
    bins = int(np.clip(np.sqrt(min(map(len, finite))), 10, 36))
    if all((x == np.rint(x)).all() for x in finite) and high - low < 4 * bins:
        width = np.ceil((high - low + 1) / bins)
        return np.arange(np.floor(low), high + width + 1, width) - 0.5
    if low > 0 and high > 12 * middle:
        ax.set_xscale("log")
        return np.geomspace(low / 1.1, high * 1.1, bins + 1)
    margin = max(0.03 * (high - low), 1e-6 * abs(high), 1e-300)
    return np.linspace(low - margin, high + margin, bins + 1)


def shares(ax: Axes, x: np.ndarray, edges: np.ndarray, colour: str, name: str) -> None:
    """Draw a histogram of the share of x in each bin. Its height says nothing, so has no axis."""
    heights = np.histogram(x, edges)[0] / len(x)
    ax.stairs(heights, edges, fill=True, facecolor=(colour, 0.25), label=name)
    ax.stairs(heights, edges, color=colour, linewidth=1.1)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
