"""What a line list's fit keeps beside its draws: the share behind spread, and a short forecast."""

from dataclasses import replace

import numpy as np

from epinfer.errors import InputError
from epinfer.linelist.forecasting import Forecast, forecast, refusal
from epinfer.linelist.results.spread import shares_behind
from epinfer.linelist.results.stored import no_answer, restore
from epinfer.results import Fit
from epinfer.results.bands import bands

SPREADS = np.concatenate([[0.001], np.arange(1, 20) / 20, [0.99]])
"""The shares of transmission for which a fit keeps the share of cases."""
SIMULATED_CASES = 400_000
WIDEST, FEW = 8, 5
"""A kept forecast stops before its upper bound is 8 times its median, or 8 times a few cases."""


def describe(fit: Fit, threads: int | None = None) -> Fit:
    """Add the table `spread`, and a forecast as far as the fit bears one, if the fit gives them."""
    if "spread" in fit.tables or "rt" not in fit.outputs or no_answer(fit):
        return fit
    try:
        cases = restore(fit)[1]
    except InputError:  # It has parts of the user's own.
        return fit
    tables = {"spread": bands("transmission", SPREADS, {"cases": shares_behind(fit, SPREADS)})}
    if refusal(fit, cases):
        return replace(fit, tables={**fit.tables, **tables})
    paths = int(np.clip(SIMULATED_CASES / len(cases), 300, 2000))
    days = int(np.clip(round(2 * np.median(fit.posterior.get("serial_mean", 7))), 7, 56))
    ahead = forecast(fit, horizon=days, paths=paths, seed=fit.seed, threads=threads)
    if (borne := bearable(ahead)) < days:
        ahead = forecast(fit, horizon=borne, paths=paths, seed=fit.seed, threads=threads)
    tables |= {"forecast": ahead.table, "forecast_totals": ahead.totals}
    diagnostics = {**fit.diagnostics, "forecast": ahead.settings}
    return replace(fit, tables={**fit.tables, **tables}, diagnostics=diagnostics)


def bearable(ahead: Forecast) -> int:
    """Count the days, at least one, for which a forecast's upper bound stays near its median."""
    totals = ahead.table[ahead.table["quantity"] == "cumulative"].tail(ahead.settings["horizon"])
    near = totals["upper_95"] <= WIDEST * np.maximum(totals["median"], FEW)
    return max(int(near.cummin().sum()), 1)


def stored_forecast(fit: Fit) -> Forecast | None:
    """Return the forecast that `describe` kept, without its paths, if it kept one."""
    if "forecast" not in fit.tables:
        return None
    table, totals = fit.tables["forecast"], fit.tables["forecast_totals"]
    settings = fit.diagnostics["forecast"]
    return Forecast(table=table, totals=totals, settings=settings, seed=fit.seed, fit=fit)
