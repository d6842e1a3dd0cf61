"""Paths given all the data, by particle independent Metropolis-Hastings.

A path from one filter leans towards what the model expected. A chain that takes each new filter in
proportion to its likelihood loses that bias (Andrieu, Doucet and Holenstein, 2010), and only its
last filter need be traced.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from epinfer.engine.filter.bootstrap import Filters, new_keys
from epinfer.inference.target import WORK_AT_ONCE
from epinfer.system.progress import Progress, time_left

FEWEST_STEPS, USUAL_STEPS, PATIENT_STEPS, MOST_STEPS = 8, 16, 60, 5000
MOST_WORK = 30_000_000_000
"""In the units of `Problem.particle_work`. Past both this and `PATIENT_STEPS`, the chains stop."""
MOST_POOLED = 200_000
AIM = 0.01
"""What is unreached lies some 2 sds out, so this leaves a bias of about 0.02 sd."""


class ChosenFilters(NamedTuple):
    """The last filter of each chain."""

    keys: np.ndarray
    log_likelihoods: np.ndarray
    unreached: float
    """About the share of the paths' true distribution that the chains have yet to reach."""


def choose_filters(
    filters: Filters,
    thetas: np.ndarray,
    particles: int,
    rng: np.random.Generator,
    progress: Progress,
    most_work: float = MOST_WORK,
) -> ChosenFilters:
    """Run a chain for each row of parameters, until less than `AIM` is unreached."""
    n, work = len(thetas), len(thetas) * particles * filters.problem.particle_work
    keys, logs = new_keys(rng, n), np.full(n, -np.inf)
    parts = np.array_split(np.arange(n), min(math.ceil(work / WORK_AT_ONCE), n))
    stochastic = filters.problem.model.dynamics.stochastic
    most, planned = (
        np.clip(most_work // work, PATIENT_STEPS, MOST_STEPS),
        FEWEST_STEPS if stochastic else 1,
    )
    seen, began = list[np.ndarray](), time.monotonic()
    while True:
        offered, fresh = new_keys(rng, n), np.empty(n)
        for number, part in enumerate(parts):
            done = (len(seen) + number / len(parts)) / max(planned, USUAL_STEPS * stochastic)
            progress(f"Tracing {n:,} paths" + time_left(time.monotonic() - began, done), done)
            fresh[part] = filters.run(thetas[part], particles, offered[part])
        taken = fresh + rng.standard_exponential(n) > logs
        keys[taken], logs[taken] = offered[taken], fresh[taken]
        seen.append(fresh[:: math.ceil(n * FEWEST_STEPS / MOST_POOLED)])
        if len(seen) == planned:
            share = unreached(np.array(seen)) if stochastic else 0.0
            waiting = stochastic and planned < PATIENT_STEPS and logs.min() == -np.inf
            if (share <= AIM and not waiting) or planned >= most:
                return ChosenFilters(keys, logs, share)
            planned = int(min(1.4 * planned, most))


def unreached(logs: np.ndarray) -> float:
    """Estimate the chains' distance from their target, given each (step, chain)'s offer.

    A chain is slow to reach the rare filters that would hold it longest, and cannot tell that it
    has not. So the offers of all chains are pooled, each scaled by its chain's usual likelihood.
    """
    finite = np.where(logs > -np.inf, logs, np.nan)[:, (logs > -np.inf).any(axis=0)]
    if not finite.size:
        return 1.0
    low, middle, high = np.nanquantile(finite, [0.25, 0.5, 0.75], axis=0)
    centred = np.nan_to_num(finite - middle - ((high - low) / 1.35) ** 2 / 2, nan=-np.inf)
    weights = np.sort(np.exp(np.maximum(centred - centred.max(), -700)), axis=None)
    # The chance of leaving a filter is the mean of min(1, other's weight / its own).
    leaving = (np.cumsum(weights) / weights + np.arange(len(weights))[::-1]) / len(weights)
    return float(np.average((1 - leaving) ** len(logs), weights=weights))
