"""Holding a network's posterior against a rough exact one.

Data can lie well among the simulations and still be too rare there for the network to have
learnt their posterior. Nothing in the network shows that, but the particle filter does.
"""

import time
from dataclasses import replace

import numpy as np

from epinfer.counts import Problem
from epinfer.neural.posterior import Posterior
from epinfer.results import Fit
from epinfer.runtime import Device

MOST_SHIFT = 0.25
"""Of a median, as a share of the exact 90% interval's width."""
MOST_STRETCH = 1.75


def verified(
    fit: Fit, problem: Problem, posterior: Posterior, threads: int | None, device: Device
) -> Fit:
    """The same fit, with a failure if the two differ greatly, or a note if there is no telling."""
    from epinfer.particle.importance import rough_posterior

    began = time.monotonic()
    exact = rough_posterior(problem, posterior, fit.seed, threads, device)
    fit = replace(fit, seconds={**fit.seconds, "verify": time.monotonic() - began})
    if exact is None:
        note = "The network was not checked against the particle filter, which would take long."
        return replace(
            fit, warnings=(*fit.warnings, f"{note} The npe-is method does that in full.")
        )
    for name, values in exact.posterior.items():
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
