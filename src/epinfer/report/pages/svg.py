"""Panels as inline SVG, drawn at the size at which they are shown so that text stays legible."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.dates import AutoDateLocator
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from epinfer.report.pages.blocks import Panel

WIDTHS = {1: 960, 2: 468, 3: 304, 4: 222}
"""CSS pixels, by the number of panels in a row. A phone gets a third, or else a quarter."""
PIXELS_PER_INCH = 104
"""A little over CSS's 96, which makes 8-point labels 11.6 pixels high."""
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "epinfer", "text.hinting": "none"}
_CONTROLS = dict.fromkeys(range(32), " ")
"""Characters that a name may hold, and XML may not."""
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_lock = threading.Lock()


class LegendKey(NamedTuple):
    """One entry of a legend."""

    label: str
    shape: str
    colour: str


class Picture(NamedTuple):
    """A drawn panel."""

    title: str
    across: int
    keys: tuple[LegendKey, ...]
    wide: Markup | None
    narrow: Markup


@contextmanager
def drawing() -> Iterator[None]:
    """Change Matplotlib's global settings for a page. The user's neither leak in nor change."""
    with _lock, matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser supplies the font.
        yield


def render(panel: Panel) -> Picture:
    """Draw a panel for a laptop and for a phone, with its title and legend set apart."""
    figure = Figure(dpi=72)
    FigureCanvasSVG(figure)
    panel.draw(ax := figure.add_subplot())
    title = ax.get_title("left")
    ax.set_title("", loc="left", y=1)
    if legend := ax.get_legend():
        legend.remove()
    keys = tuple(map(_key, *ax.get_legend_handles_labels()))
    wide = _at_size(figure, ax, WIDTHS[panel.across], panel.height) if panel.across < 3 else None
    narrow = _at_size(figure, ax, WIDTHS[max(panel.across, 3)], panel.height)
    return Picture(title, panel.across, keys, wide, narrow)


def _at_size(figure: Figure, ax: Axes, width: int, height: int) -> Markup:
    figure.set_size_inches(width / PIXELS_PER_INCH, height / PIXELS_PER_INCH)
    if isinstance(locator := ax.xaxis.get_major_locator(), AutoDateLocator):
        locator.maxticks = dict.fromkeys(locator.maxticks, max(width // 60, 4))
    _fill(figure, ax)
    figure.savefig(
        stream := io.StringIO(), format="svg", transparent=True, dpi=220, metadata=_NO_METADATA
    )
    root = ElementTree.fromstring(stream.getvalue().translate(_CONTROLS))
    root.remove(root[0])  # Its style sheet, which would apply to the whole page.
    root.attrib = {"viewBox": root.attrib["viewBox"]}
    for element in root.iter():
        _inline(element)
    return Markup(ElementTree.tostring(root, "unicode"))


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


def _inline(element: ElementTree.Element) -> None:
    """Drop the namespaces, which HTML lacks, and what would repeat or only lengthen a page."""
    element.tag = element.tag.rpartition("}")[2]
    own = element.attrib = {key.rpartition("}")[2]: x for key, x in element.items()}
    if element.tag == "g":
        own.pop("id", None)
    if element.tag == "text":
        own["style"] = ";".join(x for x in own["style"].split(";") if "font-family" not in x)
    for key in own.keys() & {"d", "x", "y"}:
        own[key] = " ".join(x if x.isalpha() else f"{float(x):.2f}" for x in own[key].split())


def _key(artist: Any, label: str) -> LegendKey:
    if isinstance(artist, Line2D):
        shape = {"None": "dot", "-": "line"}.get(str(artist.get_linestyle()), "dashes")
        return LegendKey(label, shape, to_hex(artist.get_color(), keep_alpha=True))
    lines = isinstance(artist, LineCollection)
    colour = artist.get_edgecolor() if lines else artist.get_facecolor()
    colour = colour if len(colour) else (0, 0, 0, 0)
    return LegendKey(label, "line" if lines else "area", to_hex(colour, keep_alpha=True))
