"""Choosing how many particles a filter needs."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from epinfer.distributions.maths import log_mean_exp
from epinfer.engine.simd.vectors import GROUP
from epinfer.inference.target import Points, Target

NOISE = 0.8
"""The sd of the log-likelihood estimate to aim for. Theory puts the best near 1, and efficiency
is flat around it; a little less keeps chains from sticking in the tails, where noise is higher."""
FEWEST_PARTICLES = GROUP
MOST_PARTICLES = 50_000
POINTS, REPEATS = 40, 4
ROW_VARIANCE = 0.05
OVERESTIMATE = 2.0
"""A log-likelihood estimate this far above the truth is a fluke that holds a chain."""


def choose_particles(
    target: Target,
    z: np.ndarray,
    rng: np.random.Generator,
    particles: int = 128,
    affordable: Callable[[int], bool] = lambda _: True,
) -> int:
    """Return about the fewest particles that keep the noise at the points z down to `NOISE`."""
    for _ in range(8):
        measured = measure_noise(target, z, particles, rng)
        better = scaled_particles(particles, measured, NOISE)
        if not affordable(better) or 0.5 * particles <= better <= 1.5 * particles:
            return better
        particles = better
    return particles


def scaled_particles(particles: int, measured: float, wanted: float) -> int:
    """Scale a count to bring the noise from `measured` towards `wanted`.

    Variance falls as 1 / particles. That is trusted only a little way, as it fails when large.
    """
    factor = min(max((measured / wanted) ** 2, 0.25), 4.0)
    return min(GROUP * math.ceil(particles * factor / GROUP), MOST_PARTICLES)  # The rest are free.


def extrapolated_particles(
    target: Target, point: np.ndarray, particles: int, rng: np.random.Generator
) -> int:
    """Return a lower bound on the particles that a long series needs near a point; 0 if unknown.

    Where each row adds little noise, the variance falls as 1 / particles however large it is.
    """
    with np.errstate(invalid="ignore"):
        variance = target.replicates(point[None], 24, particles, rng).var()
    steady = variance < ROW_VARIANCE * target.terms
    return int(particles * variance / (2 * NOISE) ** 2) if steady else 0


def measure_noise(
    target: Target, z: np.ndarray, particles: int, rng: np.random.Generator, power: float = 1.0
) -> float:
    """Return the sd of `power` times the log-likelihood estimate, over some of the points z.

    An estimate may be zero, which leaves no sd to take. So this measures how often a chain would
    accept a new estimate at the same point, and gives the sd of the normal noise that matches.
    """
    chosen = z[rng.integers(len(z), size=POINTS)]
    logs = np.sort(power * target.replicates(chosen, REPEATS, particles, rng))
    possible = logs[logs[:, -1] > -np.inf]
    weights = np.exp(possible - possible[:, -1:])
    lesser_of_pairs = weights @ np.arange(REPEATS)[::-1] * 2 / (REPEATS - 1)
    acceptance = np.sum(lesser_of_pairs / weights.sum(axis=1)) / POINTS
    return -math.sqrt(2) * NormalDist().inv_cdf(min(max(acceptance, 1e-6), 1) / 2)


def stuck_on_overestimates(
    target: Target, draws: Points, particles: int, rng: np.random.Generator
) -> bool:
    """Test whether chains stayed longest where an estimate was a fluke, so more particles help.

    The other cause of long stays is a proposal that seldom visits the place.
    """
    visits = np.column_stack([draws.z[:, 0], draws.log_likelihood])
    _, first, stays = np.unique(visits, axis=0, return_index=True, return_counts=True)
    longest = np.argsort(stays)[-8:]
    held = draws.take(first[longest])
    fresh = target.replicates(held.z, 16, particles, rng)
    excess = held.log_likelihood - log_mean_exp(fresh, axis=1)
    return bool(np.average(excess > OVERESTIMATE, weights=stays[longest] ** 2) > 0.5)
