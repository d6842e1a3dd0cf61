"""The model that a list can support, which may be less than the one asked for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from epinfer.linelist.data.cases import Cases, bounded
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.parts import AT_ONSET
from epinfer.linelist.model.priors import quartiles
from epinfer.linelist.model.questions import reported_late

FEWEST_ALIKE = 5
RESOLUTION = 0.25
"""The least sd of a delay, in days, that dates can show."""


def suited(model: LineListModel, cases: Cases) -> tuple[LineListModel, list[str]]:
    """Return the model to fit, and a caution for each change."""
    cautions = []
    if not (model.delays_only or cases.shows_spread):
        model = replace(model, delays_only=True)
        cautions.append(why_no_spread(cases))
    if model.fits_report_delay(cases) and _reported_at_onset(cases):
        model = replace(model, report_delay=AT_ONSET)
        cautions.append(
            "The reporting delays are all alike: each case is reported on its day of onset. So "
            "cases are taken as known at onset. If those dates were copied from the onsets, use "
            "--column report=none."
        )
    for what, days, floors in _alike(cases):
        fitted = model.prior_for(cases).names
        narrowed = {
            name: replace(prior, lower=floor)
            for name, floor in floors.items()
            if name in fitted
            and (prior := model.priors[name]).support()[0] <= floor < quartiles(prior)[0]
        }
        if narrowed:
            model = model.with_priors(narrowed)
            cautions.append(
                f"The {what} are all alike, at about {days:.0f} days, so their sd is kept above "
                "the few hours that dates can show. If one date was filled in from the other, "
                "they are no evidence: ignore its column with --column ROLE=none."
            )
    return model, cautions


def why_no_spread(cases: Cases) -> str:
    """Say why a list gives no R."""
    if cases.paired:
        return (
            "A table of pairs omits the cases that have no link, so there is no R and no forecast. "
            "If it holds the whole outbreak, say what its first cases are with --unlinked."
        )
    return (
        "No case is linked to a source, so there is no R and no forecast. For R from onsets "
        "alone, use epinfer rt."
    )


def _reported_at_onset(cases: Cases) -> bool:
    dated = bounded(cases.report) & (np.diff(cases.onset)[:, 0] <= 1)
    return dated.sum() >= FEWEST_ALIKE and not reported_late(cases).any()


def _alike(cases: Cases) -> Iterator[tuple[str, float, dict[str, float]]]:
    """Yield each delay that could be the same in every case, its length, and floors for its sds.

    Such a list fits as well with no spread at all, where the posterior is a needle.
    """
    case, source = cases.edges[:, cases.candidates[cases.edges[0]] == 1]
    delays = [
        ("incubation periods", cases.exposure, cases.onset, ["sigma_inc"]),
        ("times to transmission", cases.onset[source], cases.exposure[case], ["sigma_delta"]),
        ("serial intervals", cases.onset[source], cases.onset[case], ["sigma_inc", "sigma_delta"]),
        ("reporting delays", cases.onset, cases.report, ["sigma_rep"]),
    ]
    for what, start, end, spreads in delays:
        shortest, longest = (end - start[:, ::-1]).T
        narrow = longest - shortest <= 2
        if narrow.sum() >= FEWEST_ALIKE and shortest.max() < longest.min():
            days = float(np.median(shortest[narrow] + longest[narrow]) / 2)
            relative = max(round(RESOLUTION / max(days, 2), 2), 0.01)
            yield what, days, {n: RESOLUTION if n == "sigma_delta" else relative for n in spreads}
