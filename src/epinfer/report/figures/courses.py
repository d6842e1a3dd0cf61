"""Figures of a count model over time: its data, its hidden states and its forecast."""

from functools import lru_cache

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.counts.paths import Paths
from epinfer.errors import InputError
from epinfer.report.figures import axes, style
from epinfer.results import Fit

PAST_ROWS = 40
"""The least history to show before a forecast. A long horizon gets three times its own length."""


def predictive_band(
    check: PredictiveCheck, series: str | None = None, ax: Axes | None = None
) -> Axes:
    """The data against simulations, from `posterior_predictive` or `prior_predictive`."""
    name, new, ax = axes.chosen(series, check.series, "series"), ax is None, style.axes(ax)
    table = check.bands[check.bands["series"] == name]
    x = table["at"].infer_objects().to_numpy()
    axes.band(ax, x, table)
    if table["observed"].notna().any():
        axes.dots(ax, x, table["observed"])
    scale = axes.tame(ax, table)
    axes.value_ticks(ax, _whole(table["observed"]))
    return axes.finish(ax, name, axes.time_ticks(ax, x, table["axis"].iloc[0]), scale, new)


def one_step_ahead(fit: Fit, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """The data against each row's prediction from the rows before it."""
    (name, table), new, ax = _predictions(fit, quantity), ax is None, style.axes(ax)
    x = table.iloc[:, 0].to_numpy()
    axes.band(ax, x, table)
    axes.dots(ax, x, table["observed"])
    scale = axes.tame(ax, table)
    axes.value_ticks(ax, _whole(table["observed"]))
    return axes.finish(ax, name, axes.time_ticks(ax, x, table.columns[0]), scale, new)


def residuals(fit: Fit, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """The quantile residuals of the one-step-ahead predictions, over time."""
    (name, table), ax = _predictions(fit, quantity), style.axes(ax)
    x = table.iloc[:, 0].to_numpy()
    for level in -1.96, 0, 1.96:
        ax.axhline(level, color=style.BLUE, linewidth=0.7, linestyle="--" if level else "-")
    axes.dots(ax, x, table["residual"])
    ax.set(ylim=np.array([-1.1, 1.1]) * max(table["residual"].abs().max(), 3))
    axes.plain_ticks(ax.yaxis, 5, whole=True)
    return axes.finish(ax, f"Residuals of {name}", axes.time_ticks(ax, x, table.columns[0]))


def _predictions(fit: Fit, quantity: str | None) -> tuple[str, pd.DataFrame]:
    if (table := fit.outputs.get("predictions")) is None:
        raise InputError("This fit has no one-step-ahead predictions. check_fit makes them.")
    name = axes.chosen(quantity, list(table["quantity"].unique()), "quantity")
    return name, table[table["quantity"] == name]


def course(paths: Paths, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """One quantity of `states` or `forecast` over time, with any data on it."""
    name, new, ax = axes.chosen(quantity, paths.values, "quantity"), ax is None, style.axes(ax)
    table, ahead = bands_of(paths)[name], paths.kind == "forecast"
    times, values = observed(paths, name)
    # Between its data, a column may hold part of a count that is still accumulating.
    rows = np.isin(paths.times, times) | ahead | (not len(times))
    axes.band(ax, paths.times[rows], table[rows], style.RED if ahead else style.BLUE)
    if len(times):
        recent = slice(-max(PAST_ROWS, 3 * len(paths.times)) if ahead else 0, None)
        axes.dots(ax, times[recent], values[recent])
    scale = axes.tame(ax, table)
    axes.value_ticks(ax, paths.values[name].dtype.kind == "i")
    label = axes.time_ticks(ax, paths.times, paths.time_name)
    return axes.finish(ax, name, label, scale, new)


def observed(paths: Paths, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The times and values of a column of the fitted data, if the quantity is one."""
    if paths.fit is None or name not in (data := paths.fit.tables["data"]).columns[1:]:
        return np.empty(0), np.empty(0)
    if paths.kind == "forecast" and paths.fit.model["reading"]["gaps"].get(name) == "accumulated":
        return np.empty(0), np.empty(0)  # Each holds several intervals, and a forecast only one.
    data = data.dropna(subset=name)
    return data.iloc[:, 0].to_numpy(), data[name].to_numpy()


@lru_cache(maxsize=1)
def bands_of(paths: Paths) -> dict[str, pd.DataFrame]:
    return dict(iter(paths.summary().groupby("quantity", sort=False)))


def _whole(values: pd.Series) -> bool:
    return bool((values.dropna() % 1 == 0).all())
