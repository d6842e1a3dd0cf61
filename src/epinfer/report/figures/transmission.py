"""Figures of what a line-list fit found: R over time, superspreading and the forecast."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.ticker import PercentFormatter

from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.errors import InputError
from epinfer.linelist.data.cases import bounded
from epinfer.linelist.forecasting import Forecast
from epinfer.report import wording
from epinfer.report.figures import axes, cases, style
from epinfer.results import Fit

DATA = "#C4C9CF"
PAST_DAYS = 42


def reproduction_number(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw R by date of onset. Stretches with too few cases to inform it are shaded.

    Args:
        fit: The fit of a line list.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.reproduction_number(list_fit)
    """
    if "rt" not in fit.outputs:
        raise InputError("This fit has no R(t), which needs a line list that can give it.")
    table, ax = fit.outputs["rt"], style.axes(ax)
    table = table[: max(len(observed_rt(fit)), 1)]
    days = date2num(table["date"])
    axes.band(ax, days, table)
    ax.axhline(1, color=style.INK, linewidth=0.8)
    turns = np.flatnonzero(np.diff(table["prior_driven"].to_numpy(int), prepend=0, append=0))
    for i, (start, stop) in enumerate(turns.reshape(-1, 2)):
        ends, name = (days[start] - 0.5, days[stop - 1] + 0.5), "_" if i else "Rests on the prior"
        ax.axvspan(*ends, facecolor=(style.ORANGE, 0.16), label=name, zorder=0)
    ax.set_yscale("log")
    ax.set_ylim(min(table["lower_95"].min(), 0.9) / 1.1, max(table["upper_95"].max(), 1.1) * 1.1)
    axes.value_ticks(ax)
    ax.set_xlim(days[0] - 0.5, days[-1] + 0.5)
    axes.date_ticks(ax)
    return style.label(ax, "Reproduction number", "", "R, on a log scale")


def observed_rt(fit: Fit) -> pd.DataFrame:
    """Return R up to the list's last day, on the dates that have one. Knots may run beyond it."""
    table, listed = fit.outputs["rt"].dropna(subset="median"), cases.cases_of(fit)
    return table[table["date"] <= pd.Timestamp(listed.as_of or listed.latest_date)]


def cases_and_predictions(
    check: PredictiveCheck, series: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a list's delays or offspring counts against what the fit predicts.

    Args:
        check: What `posterior_predictive` returns for a line list.
        series: "incubation", "serial interval" or "offspring". Default: the first that the list
            has.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> check = ei.posterior_predictive(list_fit, n=100, seed=1)
        >>> ax = ei.report.cases_and_predictions(check, "offspring")
    """
    name, ax = axes.chosen(series, check.series, "series"), style.axes(ax)
    table = check.bands[check.bands["series"] == name]
    x = table["at"].to_numpy(float)
    width = x[1] - x[0] if len(x) > 1 else 1
    edges = np.append(x, x[-1] + width) - width / 2
    cases.bars(ax, edges, table["observed"].to_numpy(), 0 * x, DATA, "Data")
    _whiskers(ax, x, table, "Fitted", float(np.clip(70 / len(x), 1.8, 4)))
    axes.value_ticks(ax, whole=True)
    ax.set_ylim(bottom=0)
    axes.plain_ticks(ax.xaxis, 7, whole=True)
    return style.label(ax, name.capitalize(), table["axis"].iloc[0].capitalize(), "Cases")


def superspreading(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw the share of transmission that comes from the cases who infect most.

    Args:
        fit: The fit of a line list, with the table `spread` that `fit` and `check_fit` add.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.superspreading(list_fit)
    """
    if (table := fit.tables.get("spread")) is None:
        raise InputError("This fit holds no share behind spread. If it has an R, use check_fit.")
    ax = style.axes(ax)
    sideways(ax, table["transmission"], table)
    ax.axhline(0.8, color=style.INK, linewidth=0.8, linestyle="--", label="80% of transmission")
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    labels = "Cases, those who infect most first", "Transmission"
    return style.label(ax, "Who drives transmission", *labels)


def further_cases(
    forecast: Forecast,
    quantity: str = "onsets",
    ax: Axes | None = None,
    as_of: str | date | None = None,
) -> Axes:
    """Draw the forecast of cases not yet in the list.

    Args:
        forecast: What `linelist.forecast` or `linelist.replay` returns.
        quantity: "onsets" by day, or their "cumulative" count.
        ax: The axes to draw on. Default: new ones.
        as_of: For a replay, one of its dates. Default: the last.

    Returns:
        The axes drawn on.

    Example:
        >>> ahead = ei.linelist.forecast(list_fit, horizon=14, paths=200, seed=1)
        >>> ax = ei.report.further_cases(ahead, "cumulative")
    """
    table, ax = forecast.table, style.axes(ax)
    name = axes.chosen(quantity, list(table["quantity"].unique()), "quantity")
    title = "Onsets a day" if name == "onsets" else "Further cases, in all"
    if replayed := "as_of" in table:
        dates = list(table["as_of"].dt.strftime("%Y-%m-%d").unique())[::-1]
        when = pd.Timestamp(axes.chosen(str(as_of)[:10] if as_of else None, dates, "date"))
        table, title = table[table["as_of"] == when], f"As of {wording.moment(when)}"
    table = ahead(table)
    table = table[table["quantity"] == name]
    days = date2num(table["date"])
    if name == "onsets" and forecast.fit is not None and not replayed:
        listed = cases.cases_of(forecast.fit)
        onsets = listed.onset[bounded(listed.onset)].mean(axis=1)
        first = max(
            listed.cutoff - max(PAST_DAYS, len(days)), onsets.min(initial=listed.cutoff - 1)
        )
        edges = np.arange(np.floor(first), listed.cutoff + 1)
        counts = np.histogram(onsets, edges)[0]
        cases.bars(ax, edges - 0.5, counts, 0 * counts, DATA, "In the list")
    axes.band(ax, days, table, style.RED)
    if replayed:
        axes.dots(ax, days, table["observed"], "What happened")
    axes.date_ticks(ax)
    return axes.finish_series(ax, title, table, whole=True)


def ahead(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a forecast's opening days on which, at 95%, no unseen case has yet fallen ill."""
    begun = table.loc[(table["upper_95"] > 0) | (table.get("observed", 0) > 0), "date"]
    return table[table["date"] >= begun.min()] if len(begun) else table


def replayed_totals(replay: Forecast, ax: Axes | None = None) -> Axes:
    """Draw each date's forecast of the total to its horizon, beside what happened.

    Args:
        replay: What `linelist.replay` returns.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> prompt = ei.LineListModel(report_delay="none")
        >>> past = ei.linelist.replay(prompt, cases, ["2020-02-09"], horizon=2, draws=100, seed=1)
        >>> ax = ei.report.replayed_totals(past)
    """
    if "as_of" not in replay.totals:
        raise InputError("This figure is of a replay.")
    table, ax = replay.totals, style.axes(ax)
    days = date2num(table["as_of"])
    _whiskers(ax, days, table, "Forecast", 5, style.RED)
    axes.dots(ax, days, table["observed"], "What happened")
    axes.log_counts(ax, table[["upper_95", "observed"]].max().max())
    axes.value_ticks(ax, whole=True)
    axes.date_ticks(ax)
    return style.label(ax, "Totals", "Date of the forecast", "Further cases, log scale")


def _whiskers(
    ax: Axes, x: np.ndarray, table: pd.DataFrame, name: str, size: float, colour: str = style.BLUE
) -> None:
    ends = table["lower_95"], table["upper_95"]
    ax.vlines(x, *ends, color=colour, linewidth=size / 4, label="95% interval")
    ax.plot(x, table["median"], "o", color=colour, markersize=size, markeredgewidth=0, label=name)


def sideways(ax: Axes, shares: Any, table: pd.DataFrame) -> None:
    """Draw bands of the x at which each share is reached."""
    for level, opacity in axes.OPACITIES.items():
        ends = table[f"lower_{level}"], table[f"upper_{level}"]
        look: dict[str, Any] = {"color": (style.BLUE, opacity), "label": f"{level}% interval"}
        ax.fill_betweenx(shares, *ends, linewidth=0, **look)
    ax.plot(table["median"], shares, color=style.BLUE, linewidth=1.4, label="Median")
    axes.value_ticks(ax)
    ax.set_ylim(0, 1)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
