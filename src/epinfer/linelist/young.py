"""Whether a fit shows that its list was cut off too early to be answered."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from epinfer.linelist.cases import Cases, middles
from epinfer.linelist.delays import NUMPY
from epinfer.linelist.model import LineListModel
from epinfer.results import Fit

LEAST_SHARE_SEEN, MOST_BEYOND = 0.1, 0.1
_VERDICT = "the list is too young"


def too_young(
    model: LineListModel, cases: Cases, values: Mapping[str, Any], share_seen: float
) -> str | None:
    """The failure of a list that cannot tell long delays with a high R from short with a low."""
    signs = [] if cases.complete else list(_unseen_tails(model, cases, values))
    if share_seen < LEAST_SHARE_SEEN:
        signs.append(f"the average case has shown only {share_seen:.0%} of its offspring")
    if not signs:
        return None
    return (
        f"As of {cases.as_of}, {_VERDICT} to show how long the delays are. By this fit, "
        f"{'; '.join(signs)}. The rest would come from the delays' assumed shapes, so there is no "
        "R, mean delay or forecast. Wait for more days, or give what is known of this disease "
        "through --report-delay and the priors of mu_inc and sigma_inc."
    )


def verdict_of(fit: Fit) -> str | None:
    """What `too_young` said of a fit. The earliest fits hold it as a warning."""
    return next((text for text in (*fit.failures, *fit.warnings) if _VERDICT in text), None)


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
