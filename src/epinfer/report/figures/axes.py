"""Axes, bands and legends that the figures of fits and forecasts share."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from epinfer.errors import InputError, suggest
from epinfer.report import wording
from epinfer.report.figures import style

MOST_POINTS = 600
"""More times than this are finer than a panel can show."""
MOST_NAMED = 40
"""More rows than this have no room for their names."""
OPACITIES = {"95": 0.17, "50": 0.33}
_LOG_TICKS = {300: (1,), 60: (1, 3), 8: (1, 2, 5), 0: (1, 1.5, 2, 3, 5, 7)}
_DATE_FORMATS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_FIRST_FORMATS = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
_CORNER_FORMATS = ["", "%Y", "%Y", "%Y", "%d %b %Y", "%d %b %Y"]
"""For ticks from years down to seconds: most ticks, the first of a larger unit, and the corner."""


class PlainFormatter(ticker.Formatter):
    """Tick labels in full, with no offset or power of ten set apart to be overlooked."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        values = [0.0 if abs(x) < 1e-12 * max(map(abs, values)) else x for x in values]
        return [_short(x).replace("-", wording.MINUS) for x in values]


def _short(x: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(x) < 1e3 * size and x % (size / 100) == 0:
            return f"{x / size:g}{suffix}"
    return f"{x:,.10g}" if abs(x) < 1e10 else f"{x:.4g}"


def plain_ticks(axis: Axis, most: int = 4, whole: bool = False) -> None:
    """Put ticks at a few round numbers, on a linear or a log scale."""
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        subs = next(subs for ratio, subs in _LOG_TICKS.items() if high >= ratio * low)
        axis.set_major_locator(ticker.LogLocator(subs=subs, numticks=most + 2))
        axis.set_minor_locator(ticker.NullLocator())
    elif axis.get_scale() == "linear":
        axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(PlainFormatter())


def tidy(axis: Axis) -> None:
    """Replace Matplotlib's default ticks, which crowd a small panel. Chosen ones stay."""
    if isinstance(axis.get_major_locator(), ticker.AutoLocator | ticker.LogLocator):
        plain_ticks(axis, room(*axis.get_view_interval()))


def room(low: float, high: float) -> int:
    """Return how many ticks fit a small panel: fewer where each needs many digits."""
    size = max(abs(low), abs(high))
    return 2 if high - low < 1e-3 * size else 5 if 0.1 < size < 1e4 else 3


def date_ticks(ax: Axes, midday: bool = False) -> None:
    """Put dates on the x axis, which holds dates or, as Matplotlib does, days since 1970.

    Where a day is drawn as a stretch of time, its tick belongs at `midday`: that is, at midnight
    in the zone 12 hours behind.
    """
    zone, (low, high) = timezone(timedelta(hours=-12 * midday)), ax.get_xlim()
    if midday and high - low < 4:  # Ticks of hours would show the zone.
        ax.set_xlim(high - 4, high)
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=5, interval_multiples=False)
    locator.intervald[dates.DAILY] = [1, 2, 3, 7, 14, 28, 35]
    locator.intervald[dates.HOURLY] = [1, 3, 6, 12, 24]
    locator.intervald[dates.MONTHLY] += [12]
    labels = dates.ConciseDateFormatter(
        locator, zone, _DATE_FORMATS, _CORNER_FORMATS, _FIRST_FORMATS
    )
    ax.xaxis.set(major_locator=locator, major_formatter=labels)


def time_ticks(ax: Axes, times: Any, name: str = "") -> str:
    """Set up the x axis for dates or numbers, and give its label. Dates need none."""
    times = np.asarray(times)
    if times.dtype.kind == "M":
        date_ticks(ax)
        return ""
    plain_ticks(ax.xaxis, 5, whole=bool((times % 1 == 0).all()))
    if times.min() > 1000 and times.max() < 3000:  # Years.
        ax.xaxis.set_major_formatter("{x:.10g}")
    return shortened(name, 36)


def band(ax: Axes, x: Any, table: pd.DataFrame, colour: str = style.BLUE) -> None:
    """Draw a median with its central intervals. Many times are drawn as their envelope."""
    x, table = np.asarray(x), table.replace([np.inf, -np.inf], np.nan)
    starts = np.arange(0, len(x), -(-len(x) // MOST_POINTS))
    middles = x[(starts + np.append(starts[1:], len(x)) - 1) // 2]
    for level, opacity in OPACITIES.items():
        if f"lower_{level}" not in table:
            continue
        low = np.fmin.reduceat(table[f"lower_{level}"].to_numpy(float), starts)
        high = np.fmax.reduceat(table[f"upper_{level}"].to_numpy(float), starts)
        look: dict[str, Any] = {"color": (colour, opacity), "label": f"{level}% interval"}
        if len(x) == 1:
            ax.vlines(x, low, high, linewidth=9, **look)
        else:
            ax.fill_between(middles, low, high, linewidth=0, **look)
    marker = "_" if len(x) == 1 else ""
    ax.plot(x, table["median"], color=colour, linewidth=1.4, marker=marker, label="Median")


def dots(ax: Axes, x: Any, y: Any, label: str = "Data") -> None:
    """Draw points, smaller where there are many."""
    size = float(np.interp(len(x), [25, 100, 600], [3.6, 2.4, 1.2]))
    look: dict[str, Any] = {"markersize": size, "markeredgewidth": 0, "zorder": 3}
    ax.plot(x, y, "o", color=style.INK, label=label, rasterized=len(x) > 1500, **look)


def finish_series(ax: Axes, title: str, table: pd.DataFrame, whole: bool, x: str = "") -> Axes:
    """Finish a figure of a band over time, on a log scale if its tail would flatten its median."""
    top = table["upper_95"].max()
    if logs := table["lower_95"].min() >= 0 and 20 * max(table["median"].max(), 5) < top < np.inf:
        log_counts(ax, max(top, ax.dataLim.y1))
    value_ticks(ax, whole)
    return style.label(ax, title, x, "Log scale" if logs else "")


def value_ticks(ax: Axes, whole: bool = False) -> None:
    """Set up a y axis with faint rules. It reaches down to 0 when that costs little room."""
    low, high = ax.dataLim.intervaly
    if 0 <= low < 0.5 * high and ax.get_yscale() == "linear":
        ax.set_ylim(-0.02 * high, 1.06 * high)
    plain_ticks(ax.yaxis, 5, whole)
    ax.grid(axis="y", color="#EDEFF1", linewidth=0.7)
    ax.set_axisbelow(True)


def name_rows(ax: Axes, names: Sequence[str], rows: np.ndarray, most: int) -> None:
    """Set up a y axis of rows from the top down, which are named if there are at most `most`."""
    margin = 0.8 + len(names) / 100
    ax.set(ylim=(len(names) - 1 + margin, -margin), yticks=[])
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color="#EDEFF1", linewidth=0.7)
    ax.set_axisbelow(True)
    if len(names) <= most:
        # Text, as ticks take five times as long to draw.
        look: dict[str, Any] = {"size": style.SMALL, "color": style.INK, "parse_math": False}
        for name, row in zip(names, rows, strict=True):
            place: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "ha": "right"}
            label = shortened(" ".join(name.split()), 14)
            ax.text(-0.012, row, label, va="center_baseline", **place, **look)


def rows_height(count: int) -> int:
    """Return the height in pixels of a panel that has so many rows."""
    return 56 + 16 * count if count <= MOST_NAMED else 360


def log_counts(ax: Axes, top: float) -> None:
    """Turn the y axis to a log scale that has a place for 0."""
    ax.set_yscale("symlog", linthresh=1, linscale=0.5)
    ax.set_ylim(-0.1, 1.5 * max(top, 1))
    ax.yaxis.get_major_locator().set_params(numticks=8)  # type: ignore[call-arg]


def shortened(name: str, most: int) -> str:
    """Cut the middle out of a name that is longer than `most`."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2 - 1) :]}"


def chosen_levels(name: str | None, known: Mapping[str, list[str]]) -> tuple[str, list[str]]:
    """Return the name of a quantity with levels, by default the first, and those of its levels."""
    if not known:
        raise InputError("No quantity here has levels.")
    name = chosen(name, known, "quantity by level")
    return name, known[name]


def chosen(name: str | None, known: Collection[str], what: str) -> str:
    """Return the name given, if it is known, or by default the first."""
    if name is not None and name not in known:
        raise InputError(f"There is no {what} '{name}'. {suggest(name, known)}")
    return next(iter(known)) if name is None else name
