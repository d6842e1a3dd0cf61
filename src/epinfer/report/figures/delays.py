"""Figures of the delays that a line-list fit found."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import date2num

from epinfer.errors import InputError
from epinfer.linelist.data.cases import middles
from epinfer.linelist.model.delays import law
from epinfer.linelist.results.stored import restore, values_of, withheld_of
from epinfer.report.figures import axes, cases, style
from epinfer.report.figures.transmission import sideways
from epinfer.results import Fit
from epinfer.results.bands import bands


def reporting_delay(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw the mean delay from onset to report at each date's pace, with each case's own delay.

    Args:
        fit: The fit of a line list, with a reporting delay that it estimated.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> if "reporting" in list_fit.outputs:
        ...     ax = ei.report.reporting_delay(list_fit)
    """
    if (table := fit.outputs.get("reporting")) is None:
        raise InputError("This fit has no reporting delay, which needs a list with report dates.")
    ax, listed = style.axes(ax), cases.cases_of(fit)
    onset, report = middles(listed.onset), middles(listed.report)
    dated = np.isfinite(onset + report)
    axes.band(ax, date2num(table["date"]), table)
    axes.dots(ax, report[dated] - 0.5, (report - onset)[dated], "A case, on the day of its report")
    top = max((report - onset)[dated].max(initial=1), table["upper_50"].max())
    axes.value_ticks(ax)
    ax.set_ylim(-0.03 * top, min(ax.get_ylim()[1], 1.6 * top))
    axes.date_ticks(ax)
    return style.label(ax, "Onset to report", "", "Mean days")


def gives_incubation(fit: Fit) -> bool:
    """Test whether a fit reports an incubation period."""
    return not {"mu_inc", "sigma_inc"} & set(withheld_of(fit))


def incubation_curve(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw the share of cases who have fallen ill by each day after their infection.

    Args:
        fit: The fit of a line list.
        ax: The axes to draw on. Default: new ones.

    Returns:
        The axes drawn on.

    Example:
        >>> ax = ei.report.incubation_curve(list_fit)
    """
    ax, (model, listed) = style.axes(ax), restore(fit)
    if not gives_incubation(fit):
        raise InputError("This fit gives no incubation period: see its warnings and failures.")
    values = values_of(fit, model, listed)
    arguments = (x[::4, None] for x in law(model.incubation, values, "inc")[1:])
    shares = np.concatenate([[1e-3, 0.01], np.arange(0.03, 0.98, 0.02), [0.98, 0.99]])
    days = model.incubation.quantile(shares, *arguments)
    sideways(ax, shares, bands("share", shares, {"days": days}))
    ax.set_xlim(0, min(ax.get_xlim()[1], 1.6 * np.median(days[:, -1])))
    axes.plain_ticks(ax.xaxis, 6, whole=True)
    return style.label(ax, "Time to fall ill", "Days since infection", "Ill by then")
