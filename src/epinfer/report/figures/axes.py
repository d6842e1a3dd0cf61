"""Axes, bands and legends that the figures of fits and forecasts share."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from epinfer.errors import InputError, suggest
from epinfer.report import wording
from epinfer.report.figures import style

POINTS_PER_DATE = 38
MOST_POINTS = 600
"""More times than this are finer than a panel can show."""
OPACITIES = {"95": 0.17, "50": 0.33}
_LOG_TICKS = {300: (1,), 60: (1, 3), 8: (1, 2, 5), 0: (1, 1.5, 2, 3, 5, 7)}
_DAY_STEPS = (1, 2, 7, 14, 28)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 12_000, 120_000)


class Calendar(ticker.Locator):
    """Evenly spaced days, Mondays, months or years: as many as the axes has room for."""

    def __init__(self, shift: float = 0) -> None:
        self.shift = shift

    def __call__(self) -> Sequence[float]:
        return [day + self.shift for day in self._days()]

    def _days(self) -> Sequence[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval() - self.shift)
        room = max(axis.axes.bbox.width * 72 / axis.figure.dpi / POINTS_PER_DATE, 3)
        if high - low < 2 and not self.shift:
            return list(np.arange(np.ceil(2 * low) / 2, high, 0.5))
        for step in _DAY_STEPS:
            if (high - low) / step <= room and (step < 28 or high - low < 92):
                monday = dates.date2num(date(2001, 1, 1))
                return [*np.arange(low + (monday - low) % step, high + 1e-9, step).round(6)]
        step = next(step for step in _MONTH_STEPS if (high - low) / (30.4 * step) <= room)
        first, last = (12 * (d := dates.num2date(x)).year + d.month - 1 for x in (low, high))
        months = [date(m // 12, m % 12 + 1, 1) for m in range(first, last + 1) if not m % step]
        return [x for x in dates.date2num(months) if x >= low]


class CalendarLabels(ticker.Formatter):
    """The year stands under the first tick, and wherever it changes."""

    def __init__(self, shift: float = 0) -> None:
        self.shift = shift

    def __call__(self, x: float, pos: int | None = None) -> str:
        return wording.moment(dates.num2date(x))

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        days = [dates.num2date(x - self.shift) for x in values]
        if len(days) > 1 and all((d.day, d.month, d.hour) == (1, 1, 0) for d in days):
            return [str(d.year) for d in days]
        monthly = len(days) > 1 and all(d.day == 1 for d in days)
        return [
            (f"{d:%H:%M}" if d.hour else f"{d:%b}" if monthly else f"{d.day} {d:%b}")
            + (f"\n{d.year}" if i == 0 or d.year != days[i - 1].year else "")
            for i, d in enumerate(days)
        ]


class Plain(ticker.Formatter):
    """Each tick's whole value, with no offset or power of ten set apart to be overlooked."""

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
    """Few round numbers, on a linear or a log scale."""
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        subs = next(subs for ratio, subs in _LOG_TICKS.items() if high >= ratio * low)
        axis.set_major_locator(ticker.LogLocator(subs=subs, numticks=most + 2))
        axis.set_minor_locator(ticker.NullLocator())
    elif axis.get_scale() == "linear":
        axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(Plain())


def tidy(axis: Axis) -> None:
    """Replace Matplotlib's default ticks, which crowd a small panel. Chosen ones stay."""
    if isinstance(axis.get_major_locator(), ticker.AutoLocator | ticker.LogLocator):
        plain_ticks(axis, room(*axis.get_view_interval()))


def room(low: float, high: float) -> int:
    """How many ticks fit a small panel: fewer where each needs many digits."""
    size = max(abs(low), abs(high))
    return 2 if high - low < 1e-3 * size else 5 if 0.1 < size < 1e4 else 3


def date_ticks(ax: Axes, midday: bool = False) -> None:
    """For an x axis of dates, or of days since 1970, which is how Matplotlib holds them.

    Where a day is drawn as a stretch of time, its tick belongs at `midday`.
    """
    ax.xaxis.set(major_locator=Calendar(midday / 2), major_formatter=CalendarLabels(midday / 2))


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
    """A median with its central intervals. Many times are drawn as their envelope."""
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
    size = float(np.interp(len(x), [25, 100, 600], [3.6, 2.4, 1.2]))
    look: dict[str, Any] = {"markersize": size, "markeredgewidth": 0, "zorder": 3}
    ax.plot(x, y, "o", color=style.INK, label=label, rasterized=len(x) > 1500, **look)


def finish(ax: Axes, title: str, x: str = "", y: str = "", legend: bool = False) -> Axes:
    """Label a figure. Axes that the caller gave are left for the caller to put a legend on."""
    if legend and ax.get_legend_handles_labels()[0]:
        style.legend(ax)
    return style.label(ax, title, x, y)


def value_ticks(ax: Axes, whole: bool = False) -> None:
    """A y axis with faint rules. It reaches down to 0 when that costs little room."""
    low, high = ax.dataLim.intervaly
    if 0 <= low < 0.5 * high and ax.get_yscale() == "linear":
        ax.set_ylim(-0.02 * high, 1.06 * high)
    plain_ticks(ax.yaxis, 5, whole)
    ax.grid(axis="y", color="#EDEFF1", linewidth=0.7)
    ax.set_axisbelow(True)


def name_rows(ax: Axes, names: Sequence[str], rows: np.ndarray, most: int) -> None:
    """A y axis of rows from the top down, which are named if there are at most `most`."""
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


def tame(ax: Axes, table: pd.DataFrame) -> str:
    """Turn to a log scale if a band's tail would flatten its median, and give the axis label."""
    top = table["upper_95"].max()
    if not (table["lower_95"].min() >= 0 and 20 * max(table["median"].max(), 5) < top < np.inf):
        return ""
    log_counts(ax, max(top, ax.dataLim.y1))
    return "Log scale"


def log_counts(ax: Axes, top: float) -> None:
    """A log scale that has a place for 0."""
    ax.set_yscale("symlog", linthresh=1, linscale=0.5)
    ax.set_ylim(-0.1, 1.5 * max(top, 1))
    ax.yaxis.get_major_locator().set_params(numticks=8)  # type: ignore[call-arg]


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2 - 1) :]}"


def chosen(name: str | None, known: Collection[str], what: str) -> str:
    """The name given, or by default the first."""
    if name is not None and name not in known:
        raise InputError(f"There is no {what} '{name}'. {suggest(name, known)}")
    return next(iter(known)) if name is None else name
