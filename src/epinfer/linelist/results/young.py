"""The test of whether a list was cut off too early to be answered.

Such a list cannot tell long delays with a high R from short ones with a low R. Its intervals widen
to match, until they say little but what the priors do.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from epinfer.distributions.maths import NUMPY
from epinfer.linelist.data.cases import Cases, bounded
from epinfer.linelist.model.delays import law
from epinfer.linelist.model.model import LineListModel
from epinfer.results import Fit

CAUTION_SEEN, FAILURE_SEEN = 0.1, 0.02
"""The share of its offspring that the average case must have shown."""
CAUTION, FAILURE = (0.2, 4), (0.5, 6)
"""How much of a delay's distribution may lie beyond the longest in the list: as a share, and as a
number of cases. Even with no cut-off, 4 cases' worth does so once in 50, and 6 once in 400."""
_TOO_YOUNG = "the list is too young"
_ADVICE = (
    "Wait for more days, or give what is known of this disease through --report-delay and the "
    "priors of mu_inc and sigma_inc."
)


class Youth(NamedTuple):
    """The failure or caution, if any, that a list's age calls for."""

    failure: str | None = None
    caution: str | None = None


class _Tail(NamedTuple):
    delays: str
    size: int
    longest: float
    beyond: float

    def passes(self, share: float, cases: float) -> bool:
        return self.beyond > max(share, cases / self.size)

    def __str__(self) -> str:
        passing = f"{self.beyond:.0%} of {self.delays} pass {self.longest:.0f} days"
        return f"{passing}, which none in the list does"


def youth(
    model: LineListModel,
    cases: Cases,
    values: Mapping[str, Any],
    incubations: np.ndarray,
    share_seen: float,
) -> Youth:
    """Judge a running outbreak's fit. `incubations` holds its periods by (draw, case)."""
    tails = [tail for tail in _tails(model, cases, values, incubations) if tail.passes(*CAUTION)]
    signs, unseen = list(map(str, tails)), share_seen < CAUTION_SEEN
    signs += [f"the average case has shown only {share_seen:.0%} of its offspring"] * int(unseen)
    found = f"By this fit, {'; '.join(signs)}. The rest comes from the priors"
    if share_seen < FAILURE_SEEN or any(tail.passes(*FAILURE) for tail in tails):
        return Youth(
            failure=f"As of {cases.as_of}, {_TOO_YOUNG} to show how long the delays are. {found}, "
            f"so there is no estimate and no forecast. {_ADVICE}"
        )
    caution = (
        f"As of {cases.as_of}, the list has not shown its longest delays. {found}, so quote the "
        f"intervals of R and the delays, and not their medians. {_ADVICE}"
    )
    return Youth(caution=caution if signs else None)


def too_young(fit: Fit) -> str | None:
    """Return a fit's failure for its list's age, if any. Version 1 holds it as a warning."""
    return next((text for text in (*fit.failures, *fit.warnings) if _TOO_YOUNG in text), None)


def _tails(
    model: LineListModel, cases: Cases, values: Mapping[str, Any], incubations: np.ndarray
) -> Iterator[_Tail]:
    # The fit's own times serve for incubation, as a wide window's middle says little of it.
    windowed = np.isfinite(cases.exposure[:, 0]) & (cases.candidates <= 1)
    lags = (cases.report[:, 1] - cases.onset[:, 0])[bounded(cases.report) & bounded(cases.onset)]
    incubation = law(model.incubation, values, "inc")
    for name, part, days in (
        ("incubation periods", incubation, incubations[:, windowed]),
        ("reporting delays", model.reporting(values), lags[None]),
    ):
        if part and days.size:
            longest = max(np.ceil(np.median(days.max(axis=1))), 1)
            beyond = np.median(part[0].above(NUMPY, np.log(longest), *part[1:]))
            yield _Tail(name, days.shape[1], longest, beyond)
