"""The page of one model fitted to several groups."""

from functools import partial

from epinfer.groups import GroupFits
from epinfer.report import wording
from epinfer.report.figures.axes import MOST_NAMED
from epinfer.report.figures.comparisons import group_intervals
from epinfer.report.pages import fit_parts, rt_pages
from epinfer.report.pages.blocks import Finding, Level, Outline, PageTable, Panel, Section

MOST_PANELS, MOST_FINDINGS = 6, 12


def of_groups(fits: GroupFits) -> Outline:
    """Outline the page that sets the groups side by side."""
    if "rt" in fits.outputs:
        return rt_pages.of_groups(fits)
    count, passed = len(fits) + len(fits.errors), sum(fit.ok for fit in fits.values())
    names = sorted(fits.summary()["parameter"].unique(), key=lambda name: "[" in name)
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
                [PageTable(["Group", *names[:4]], rows)] * bool(rows),
            )
        ],
    )
