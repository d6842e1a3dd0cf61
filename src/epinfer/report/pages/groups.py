"""The figure and the page of one model fitted to several groups."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from epinfer.errors import InputError
from epinfer.groups import GroupFits
from epinfer.report import wording
from epinfer.report.figures import axes, style
from epinfer.report.pages import fit_parts
from epinfer.report.pages.blocks import Finding, Level, Outline, Panel, Section, Table

MOST_NAMED, MOST_PANELS, MOST_FINDINGS = 40, 6, 12


def group_intervals(fits: GroupFits, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Each group's median and 95% interval, in order of the median."""
    if not fits:
        raise InputError("No group has a fit.")
    table, new, ax = fits.summary(), ax is None, style.axes(ax)
    name = axes.chosen(parameter, list(table["parameter"].unique()), "parameter")
    table = table[table["parameter"] == name].sort_values("median")
    rows, thin = np.arange(len(table)), len(table) > MOST_NAMED
    for chosen, colour, marker, label in (
        (table["ok"], style.BLUE, "o", "Passed its checks"),
        (~table["ok"], style.RED, "X", "Failed a check"),
    ):
        if len(part := table[chosen]):
            ends = part["lower_95"], part["upper_95"]
            ax.hlines(rows[chosen], *ends, color=colour, linewidth=0.6 if thin else 1.4)
            size = 2 if thin else 5
            ax.plot(part["median"], rows[chosen], marker, color=colour, ms=size, label=label)
    axes.name_rows(ax, list(table["group"]), rows, MOST_NAMED)
    axes.tidy(ax.xaxis)
    return axes.finish(ax, name, legend=new)


def of_groups(fits: GroupFits) -> Outline:
    count, passed = len(fits) + len(fits.errors), sum(fit.ok for fit in fits.values())
    names = list(fits.summary()["parameter"].unique())
    found = {group: fit_parts.bounds(fit) for group, fit in fits.items()}
    rows = [
        [group + " (failed)" * (not fits[group].ok)]
        + [wording.bracketed(*own[name]) if name in own else "" for name in names[:4]]
        for group, own in found.items()
    ]
    height = 50 + 18 * len(fits) if len(fits) <= MOST_NAMED else 420
    panels = [Panel(partial(group_intervals, fits, x), 3, height) for x in names[:MOST_PANELS]]
    findings = fit_parts.findings(fits)[:MOST_FINDINGS]
    own = "Each group's folder has its own report, with all of its checks."
    return Outline(
        kind="Fits by group",
        title=f"{wording.listed(names, 3) or 'Nothing'} in {wording.counted(count, 'group')}",
        answer=f"{passed:,} of {count:,} groups have a fit that passed its checks.",
        findings=[*findings, Finding(Level.NOTE, own)],
        sections=[
            Section(
                "Medians and 95% intervals",
                fit_parts.some(MOST_PANELS, len(names)),
                panels,
                [Table(["Group", *names[:4]], rows)] * bool(rows),
            )
        ],
    )
