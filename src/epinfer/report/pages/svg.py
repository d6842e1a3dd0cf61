"""Panels as inline SVG, drawn at the size at which they are shown so that text stays legible."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from epinfer.report.pages.blocks import Panel

WIDTHS = {1: 960, 2: 468, 3: 304}
"""CSS pixels, by the number of panels in a row. A phone gets the narrowest."""
PIXELS_PER_INCH = 104
"""A little over CSS's 96, which makes 8-point labels 11.6 pixels high."""
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "epinfer", "text.hinting": "none"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_lock = threading.Lock()


class Key(NamedTuple):
    """One entry of a legend."""

    label: str
    shape: str
    colour: str


class Picture(NamedTuple):
    title: str
    across: int
    keys: tuple[Key, ...]
    wide: Markup | None
    narrow: Markup


@contextmanager
def drawing() -> Iterator[None]:
    """Matplotlib's settings are global, and the user's own must neither leak in nor change."""
    with _lock, matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser supplies the font.
        yield


def render(panel: Panel) -> Picture:
    figure = Figure(dpi=72)
    FigureCanvasSVG(figure)
    panel.draw(ax := figure.add_subplot())
    title = ax.get_title("left")
    ax.set_title("", loc="left", y=1)
    if legend := ax.get_legend():
        legend.remove()
    keys = tuple(map(_key, *ax.get_legend_handles_labels()))
    wide = _at_size(figure, ax, WIDTHS[panel.across], panel.height) if panel.across < 3 else None
    return Picture(title, panel.across, keys, wide, _at_size(figure, ax, WIDTHS[3], panel.height))


def _at_size(figure: Figure, ax: Axes, width: int, height: int) -> Markup:
    figure.set_size_inches(width / PIXELS_PER_INCH, height / PIXELS_PER_INCH)
    _fill(figure, ax)
    figure.savefig(
        stream := io.StringIO(), format="svg", transparent=True, dpi=220, metadata=_NO_METADATA
    )
    text = stream.getvalue()
    body = text[text.index("</defs>") + len("</defs>") :]
    size = "{:.2f} {:.2f}".format(*figure.bbox.size)
    return Markup(f'<svg viewBox="0 0 {size}">{re.sub(r"<[^>]+>", _lean_tag, body)}')


def _fill(figure: Figure, ax: Axes) -> None:
    """Leave just room for the labels. A layout engine would double the time of a page."""
    width, height = figure.bbox.size
    ax.set_position((36 / width, 30 / height, 1 - 50 / width, 1 - 38 / height))
    renderer = RendererSVG(width, height, io.StringIO())
    box, left, bottom, right, top = ax.bbox, 14.0, 4.0, 14.0, 8.0
    for axis in (ax.xaxis, ax.yaxis):
        if (labels := axis.get_tightbbox(renderer)) is not None:
            left, right = max(left, box.x0 - labels.x0 + 4), max(right, labels.x1 - box.x1 + 4)
            bottom, top = max(bottom, box.y0 - labels.y0 + 3), max(top, labels.y1 - box.y1 + 3)
    for text in ax.texts:
        left = max(left, box.x0 - text.get_window_extent(renderer).x0 + 6)
    inner = 1 - (left + right) / width, 1 - (bottom + top) / height
    ax.set_position((left / width, bottom / height, *inner))


def _lean_tag(match: re.Match) -> str:
    """Group ids would repeat across a page, and long decimals are most of a file."""
    tag = re.sub(r'^<g id="[^"]*"', "<g", match[0])
    tag = re.sub(r"font-family: [^;\"]*;? ?", "", tag)
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag))


def _key(artist: Any, label: str) -> Key:
    if isinstance(artist, Line2D):
        shape = {"None": "dot", "-": "line"}.get(str(artist.get_linestyle()), "dashes")
        return Key(label, shape, to_hex(artist.get_color(), keep_alpha=True))
    lines = isinstance(artist, LineCollection)
    colour = artist.get_edgecolor() if lines else artist.get_facecolor()
    colour = colour if len(colour) else (0, 0, 0, 0)
    return Key(label, "line" if lines else "area", to_hex(colour, keep_alpha=True))
