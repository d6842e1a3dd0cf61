"""Holding a network's posterior against a rough exact one.

Data can lie well among the simulations and still be too rare there for the network to have
learnt their posterior. Nothing in the network shows that, but the particle filter does.
"""

import time
from dataclasses import replace

import numpy as np

from epinfer.counts import Problem
from epinfer.neural.posterior import Posterior
from epinfer.progress import Progress
from epinfer.results import Fit
from epinfer.runtime import Device

MOST_SHIFT = 0.25
"""Of a median, as a share of the exact 90% interval's width."""
MOST_STRETCH = 1.75
STAGE = "Checking the network against the particle filter"
UNCHECKED = (
    "The network could not be checked against the particle filter, which gave too few good draws "
    "in the time allowed. Use --method npe-is. Or check the network with sbc, and then fit with "
    "--no-verify (verify=False in Python)."
)


def verified(
    fit: Fit,
    problem: Problem,
    posterior: Posterior,
    threads: int | None,
    device: Device,
    progress: Progress,
) -> Fit:
    """The same fit, with a failure if the two differ greatly or if there is no telling."""
    from epinfer.particle.importance import rough_posterior

    began = time.monotonic()
    progress(STAGE, None)
    exact = rough_posterior(
        problem, posterior, fit.seed, threads, device, lambda *_: progress(STAGE, None)
    )
    fit = replace(fit, seconds={**fit.seconds, "verify": time.monotonic() - began})
    if exact is None:
        return replace(fit, failures=(*fit.failures, UNCHECKED))
    for name, values in exact.items():
        with np.errstate(invalid="ignore"):
            ours, theirs = (
                np.quantile(x, [0.05, 0.5, 0.95]) for x in (fit.posterior[name], values)
            )
            differ = _differ(ours, theirs, whole=bool((values == np.floor(values)).all()))
        if differ:
            failure = (
                f"The network is far from the exact posterior: it puts {name} at "
                f"{_in_words(ours)}, and the particle filter at {_in_words(theirs)}. "
                "Use --method npe-is, or train with more simulations or narrower priors."
            )
            return replace(fit, failures=(*fit.failures, failure))
    return fit


def _differ(ours: np.ndarray, exact: np.ndarray, whole: bool) -> bool:
    slack = 1.0 if whole else 1e-12 * abs(exact[1])  # A whole number's quantiles jump by 1.
    our_width, width = ours[2] - ours[0], exact[2] - exact[0]
    stretched = max(our_width, width) > MOST_STRETCH * (min(our_width, width) + slack)
    return bool(stretched or abs(ours[1] - exact[1]) > MOST_SHIFT * width + slack)


def _in_words(quantiles: np.ndarray) -> str:
    low, median, high = quantiles
    return f"{median:.4g} (90% interval {low:.4g} to {high:.4g})"
