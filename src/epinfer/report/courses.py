"""Figures of a count model over time: its data, its hidden states and its forecast."""

from functools import lru_cache

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from epinfer.checks.predictive import PredictiveCheck
from epinfer.particle.paths import Paths
from epinfer.report import axes, style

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
