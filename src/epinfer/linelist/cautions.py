"""What a user must know before quoting a fit, even one whose chains have converged."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from epinfer.linelist.cases import Cases, bounded, middles
from epinfer.linelist.delays import NUMPY
from epinfer.linelist.model import LineListModel

LEAST_SHARE_SEEN, MOST_BEYOND = 0.1, 0.1


def assumptions(model: LineListModel, cases: Cases) -> Iterator[str]:
    """Where the list is silent and the model's stand-in may bias the results."""
    if not cases.complete and model.reporting(model.parameters(cases)) is None:
        yield (
            "Reporting is taken as immediate. If cases are reported days after onset, recent R is "
            "understated: give a report-date column or --report-delay."
        )
    if not np.isfinite(cases.exposure).any():
        yield (
            "With no exposure windows, the data give only the serial interval. Its split into "
            "incubation and transmission timing comes from the prior."
        )
    if not (model.delays_only or cases.candidates.any() or np.isfinite(cases.offspring).any()):
        yield "No case is linked to a source, so R describes no recorded transmission."


def notes(model: LineListModel, cases: Cases) -> Iterator[str]:
    yield from cases.remarks()
    if cases.untraced.any() and not model.delays_only:
        yield "Untraced cases enter through q, the share of local cases with a source."
    undated = bounded(cases.report).any() & ~bounded(cases.report) & ~cases.added
    if not cases.complete and undated.any():
        yield f"{undated.sum():,} cases with no report date are taken as reported by now."


def extrapolation(
    model: LineListModel, cases: Cases, values: Mapping[str, Any], share_seen: float
) -> Iterator[str]:
    """A young list cannot tell long delays with a high R from short ones with a low R."""
    signs = [] if cases.complete else list(_unseen_tails(model, cases, values))
    if share_seen < LEAST_SHARE_SEEN:
        signs.append(f"the average case has shown only {share_seen:.0%} of its offspring")
    if signs:
        yield (
            f"As of {cases.as_of}, the list is too young to show how long the delays are. By this "
            f"fit, {'; '.join(signs)}. The rest is inferred from the assumed shapes of the delays, "
            "so R, the mean delays and any forecast may be far too high, beyond their intervals. "
            "Compare another --incubation family, and give what is known of this disease through "
            "--report-delay and priors."
        )


def _unseen_tails(model: LineListModel, cases: Cases, values: Mapping[str, Any]) -> Iterator[str]:
    onset = middles(cases.onset)
    exposure = middles(np.minimum(cases.exposure, cases.onset[:, 1:]))
    incubation = model.incubation, values["mu_inc"], values["sigma_inc"]
    for name, part, days in (
        ("incubation periods", incubation, onset - exposure),
        ("reporting delays", model.reporting(values), middles(cases.report) - onset),
    ):
        if part and len(days := days[np.isfinite(days)]):
            longest = np.ceil(max(days.max(), 0) + 0.5)
            beyond = np.median(part[0].above(NUMPY, np.log(longest), *part[1:]))
            # Even with no cut-off, the share beyond the longest of n passes 4 / n once in 50.
            if beyond > max(MOST_BEYOND, 4 / len(days)):
                yield f"{beyond:.0%} of {name} pass {longest:.0f} days, which none in the list does"
