"""Figures of a count model over time: its data, its hidden states and its forecast."""

from functools import lru_cache

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.counts.paths import Paths
from epinfer.distributions.packing import parameter_of
from epinfer.errors import InputError
from epinfer.report.figures import axes, style
from epinfer.results import Fit

PAST_ROWS = 40
"""The least history to show before a forecast. A long horizon gets three times its own length."""


def predictive_band(
    check: PredictiveCheck, series: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the data against the band of simulations.

    Args:
        check: What `posterior_predictive` or `prior_predictive` returns.
        series: An observed column. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> check = ei.posterior_predictive(fit, n=200, seed=1)
        >>> ax = ei.report.predictive_band(check, "reports")
    """
    name, ax = axes.chosen(series, check.series, "series"), style.axes(ax)
    table = check.bands[check.bands["series"] == name]
    return _beside_data(ax, name, table, table["at"].infer_objects().rename(table["axis"].iloc[0]))


def one_step_ahead(fit: Fit, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the data against each row's prediction from the rows before it.

    A fit by NUTS that has latent values predicts each row from its fitted path.

    Args:
        fit: The fit of a count model.
        quantity: An observed column. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.one_step_ahead(fit, "reports")
    """
    name, table = _predictions(fit, quantity)
    return _beside_data(style.axes(ax), name, table, table.iloc[:, 0])


def _beside_data(ax: Axes, name: str, table: pd.DataFrame, x: pd.Series) -> Axes:
    axes.band(ax, x, table)
    if table["observed"].notna().any():
        axes.dots(ax, x.to_numpy(), table["observed"])
    label = axes.time_ticks(ax, x, str(x.name))
    return axes.finish_series(ax, name, table, _whole(table["observed"]), label)


def residuals(fit: Fit, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the quantile residuals of the one-step-ahead predictions, over time.

    Args:
        fit: The fit of a count model.
        quantity: An observed column. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.residuals(fit, "reports")
    """
    (name, table), ax = _predictions(fit, quantity), style.axes(ax)
    x = table.iloc[:, 0].to_numpy()
    for level in -1.96, 0, 1.96:
        ax.axhline(level, color=style.BLUE, linewidth=0.7, linestyle="--" if level else "-")
    axes.dots(ax, x, table["residual"])
    ax.set(ylim=np.array([-1.1, 1.1]) * max(table["residual"].abs().max(), 3))
    axes.plain_ticks(ax.yaxis, 5, whole=True)
    return style.label(ax, f"Residuals of {name}", axes.time_ticks(ax, x, table.columns[0]))


def _predictions(fit: Fit, quantity: str | None) -> tuple[str, pd.DataFrame]:
    name = axes.chosen(quantity, predictions_of(fit), "quantity")
    return name, predictions_of(fit)[name]


@lru_cache(maxsize=1)
def predictions_of(fit: Fit) -> dict[str, pd.DataFrame]:
    """Return the one-step-ahead predictions of each column, level and total."""
    if (table := fit.outputs.get("predictions")) is None:
        raise InputError("This fit has no one-step-ahead predictions. check_fit makes them.")
    return dict(iter(table.groupby("quantity", sort=False)))


def course(source: Fit | Paths, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw one quantity's band over time, with any data on it.

    Args:
        source: What `states` or `forecast` returns; or the fit of a count model, for the states
            that it keeps.
        quantity: An observed column, state, flow or [define] value. With levels, `I[adult]`
            is one and `I` their total. Default: the first.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.course(fit, "I")
    """
    tables, ax = bands_of(source), style.axes(ax)
    name = axes.chosen(quantity, tables, "quantity")
    table, ahead = tables[name], isinstance(source, Paths) and source.kind == "forecast"
    x, fit = table.iloc[:, 0].to_numpy(), source if isinstance(source, Fit) else source.fit
    times, values = _observed(fit, name, ahead)
    # Between its data, a column may hold part of a count that is still accumulating.
    rows = np.isin(x, times) | ahead | (not len(times))
    axes.band(ax, x[rows], table[rows], style.RED if ahead else style.BLUE)
    if len(times):
        recent = slice(-max(PAST_ROWS, 3 * len(x)) if ahead else 0, None)
        axes.dots(ax, times[recent], values[recent])
    label = axes.time_ticks(ax, x, table.columns[0])
    return axes.finish_series(ax, name, table, _whole(table["upper_95"]), label)


def _observed(fit: Fit | None, name: str, ahead: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the times and values of the fitted data, if the quantity is a column or a total."""
    data = pd.DataFrame() if fit is None else fit.tables["data"]
    own = [x for x in data.columns[1:] if name in (x, parameter_of(x))]
    if fit is None or not own:
        return np.empty(0), np.empty(0)
    gaps = fit.model["reading"]["gaps"]
    if ahead and any(gaps.get(x, gaps.get(parameter_of(x))) == "accumulated" for x in own):
        return np.empty(0), np.empty(0)  # Each holds several intervals, and a forecast only one.
    data = data.dropna(subset=own)
    return data.iloc[:, 0].to_numpy(), data[own].sum(axis=1).to_numpy()


@lru_cache(maxsize=1)
def bands_of(source: Fit | Paths) -> dict[str, pd.DataFrame]:
    """Return each quantity's bands over time: those of some paths, or a fit's own."""
    table = source.outputs.get("states") if isinstance(source, Fit) else source.summary()
    if table is None:
        raise InputError("This fit holds no hidden states. check_fit adds them to a count model's.")
    return dict(iter(table.groupby("quantity", sort=False)))


def _whole(values: pd.Series) -> bool:
    return bool((values.dropna() % 1 == 0).all())
