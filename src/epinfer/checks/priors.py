"""How far a fit's answers rest on its priors, as far as its own draws show."""

from functools import lru_cache

import numpy as np

from epinfer.checks.findings import Findings
from epinfer.checks.sensitivity import pressed_bounds
from epinfer.checks.studies.recovery import BARELY_INFORMED
from epinfer.checks.studies.replicate import PRIOR_DRAWS, contraction
from epinfer.distributions import Prior
from epinfer.errors import InputError, listed
from epinfer.results import Fit

PILED_UP = 0.5
"""The share within an sd of a bound: 0.45 for a half normal, and 0.63 for an exponential."""
OUTBREAK_QUANTITIES = {
    "incubation_mean": "incubation",
    "serial_mean": "the serial interval",
    "presymptomatic_share": "transmission before onset",
    "k": "superspreading",
}
"""A line list's priors are judged by what analysts quote. R(t) has its own marking."""


def check_contraction(fit: Fit, words: dict[str, str]) -> Findings:
    """Whether the data narrow the named quantities, which `words` puts into words."""
    prior = prior_draws(fit)
    shrunk = {
        words[name]: contraction(fit.posterior[name], prior[name])
        for name in words
        if name in prior and name in fit.posterior
    }
    if weak := [name for name, share in shrunk.items() if share < BARELY_INFORMED]:
        text = f"The data say little about {listed(weak)}, so the prior matters there."
        return Findings(cautions=[text])
    text = "The data make the estimates much narrower than their priors."
    return Findings(passed=[text] * bool(shrunk))


def check_bounds(fit: Fit, prior: Prior) -> Findings:
    """Test whether a prior cuts the posterior off."""
    draws = {name: fit.posterior[name].ravel() for name in prior.names}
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
    """Draws from the prior of all that a fit reports. Empty if it does not hold its model."""
    rng, n = np.random.default_rng(fit.seed), 10 * PRIOR_DRAWS
    match fit.model.get("kind"):
        case "counts":
            from epinfer.counts.states import problem_of

            parameters = problem_of(fit).parameters
            return parameters.reported(parameters.prior.constrain(parameters.prior.draw(n, rng)))
        case "simulator":
            from epinfer.inference.neural.designs import design_from_json

            prior = design_from_json(fit.model).prior
            return prior.constrain(prior.draw(n, rng))
        case "linelist":
            return _outbreak_prior(fit, n // 4, rng)
    return {}


def _outbreak_prior(fit: Fit, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    from epinfer.linelist import restore

    try:
        model, cases = restore(fit)
    except InputError:  # It has parts of the user's own.
        return {}
    prior = model.prior_for(cases)
    values = prior.constrain(prior.draw(n, rng))
    with np.errstate(all="ignore"):
        derived = model.derived(values)
    return values | {name: np.broadcast_to(x, n) for name, x in derived.items()}
