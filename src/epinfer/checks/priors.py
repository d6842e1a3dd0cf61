"""How far a fit's answers rest on its priors, as far as its own draws show."""

from functools import lru_cache

import numpy as np

from epinfer.checks.family import family_of
from epinfer.checks.findings import Findings
from epinfer.checks.sensitivity import pressed_bounds
from epinfer.checks.studies.recovery import BARELY_INFORMED
from epinfer.checks.studies.replicate import PRIOR_DRAWS, PriorScale
from epinfer.distributions import Prior
from epinfer.distributions.packing import in_brief
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError, listed
from epinfer.results import Fit

MOST_VALUES = 2_000_000
PILED_UP = 0.5
"""The share within an sd of a bound: 0.45 for a half normal, and 0.63 for an exponential."""


def check_contraction(fit: Fit, prior: Columns, words: dict[str, str]) -> Findings:
    """Test whether the data narrow the named quantities, which `words` puts into words."""
    shrunk = {
        words[name]: PriorScale(prior[name]).contraction(fit.scalars[name])
        for name in words
        if name in prior and name in fit.scalars
    }
    if weak := [name for name, share in shrunk.items() if share < BARELY_INFORMED]:
        text = f"The data say little about {listed(in_brief(weak))}, so the prior matters there."
        return Findings(cautions=[text])
    text = "The data make the estimates much narrower than their priors."
    return Findings(passed=[text] * bool(shrunk))


def check_bounds(fit: Fit, prior: Prior) -> Findings:
    """Test whether a prior cuts the posterior off."""
    draws = {name: fit.scalars[name].ravel() for name in prior.names}
    named = []
    for name, bounds, near in pressed_bounds(prior, draws):
        # Zero is a natural bound. So is 1 for a share, unless the draws pile up there.
        if (bound := np.median(bounds)) != 0 and (bound != 1 or near.mean() > PILED_UP):
            named.append(f"{name} at {bound:.4g}")
    text = (
        f"The posterior presses on the prior's bound for {listed(named)}, so that bound shapes "
        "the answer. Widen the prior, unless values beyond it are impossible."
    )
    return Findings(cautions=[text] * bool(named))


@lru_cache(maxsize=1)
def prior_draws(fit: Fit) -> dict[str, np.ndarray]:
    """Draw all that a fit reports from its prior, or nothing if it does not hold its model."""
    try:
        prior, reported = family_of(fit).prior_of(fit)
    except InputError:  # Or it has parts of the user's own.
        return {}
    n = int(np.clip(MOST_VALUES // len(fit.scalars), PRIOR_DRAWS, 10 * PRIOR_DRAWS))
    with np.errstate(all="ignore"):
        return reported(prior.constrain(prior.draw(n, np.random.default_rng(fit.seed))))
