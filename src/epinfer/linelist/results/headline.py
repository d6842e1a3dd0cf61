"""A fit's main answers, in words and in days."""

import numpy as np

from epinfer.results import Fit

R_RECENT = "R_recent"
"""R at the last onset that the data inform, whose date is the fit's `diagnostics["R_date"]`."""
IN_DAYS = {
    "incubation_mean": "Mean incubation period",
    "incubation_q95": "95% fall ill within",
    "serial_mean": "Mean serial interval",
    "report_mean": "Mean delay from onset to report",
}


def headline(fit: Fit) -> list[str]:
    """Return a line for R and for each delay that a fit gives."""
    labels = {R_RECENT: f"R for onsets on {fit.diagnostics.get('R_date')}", **IN_DAYS}
    lines = []
    for name, label in labels.items():
        if name in fit.posterior:
            digits, unit = (1, " days") if name in IN_DAYS else (2, "")
            figures = np.quantile(fit.posterior[name], [0.5, 0.025, 0.975])
            middle, low, high = (f"{x:,.{digits}f}" for x in figures)
            lines.append(f"{label}: {middle}{unit} (95%: {low} to {high})")
    return lines
