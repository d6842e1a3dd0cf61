"""A search for modes that a proposal misses, by multistart local optimisation.

Chains that share a warm-up cannot disagree about a mode that it never saw. So scouts are scattered
over the prior, those that top their neighbours climb, and a summit that the proposal would seldom
reach is measured by adaptive importance sampling. The search is as wide as the model is cheap.
"""

import math
from typing import NamedTuple

import numpy as np

from epinfer.distributions.maths import log_mean_exp
from epinfer.inference.particle_count import FEWEST_PARTICLES
from epinfer.inference.proposals.defensive import MixtureProposal
from epinfer.inference.proposals.mixture import Mixture, distinct, fit_mixture
from epinfer.inference.target import Proposal, Target
from epinfer.inference.weights import WeightedSample, weigh

SCOUTING_WORK = 40_000_000
"""In the units of `Target.particle_work`: about a tenth of a second of one core."""
FEWEST_SCOUTS, MOST_SCOUTS = 1500, 60_000
NEAR_SHARE, NEAR_STRETCH = 0.3, 4.0
"""Some scouts go around the known posterior, where a narrow mode has the least room to show."""
CLIMBERS, TRIES, CLIMBS = 8, 12, 14
STICKY = math.log(20)
"""A point whose importance weight is so many times the mean is one that the proposal misses."""
MEASURINGS, LEAST_SHARE = 8, 1e-4


class MissedModes(NamedTuple):
    """Modes that a proposal misses, and their share of the whole posterior."""

    mixture: Mixture
    share: float


def find_missed_modes(
    target: Target,
    known: Proposal,
    sample: WeightedSample,
    log_known: float,
    particles: int,
    rng: np.random.Generator,
) -> MissedModes | None:
    """Search for modes that `known` misses, given points in the posterior with their importance
    weights under it, and the log of the mass that it does reach.

    The generator is left as it was, so a search that finds nothing changes no draw.
    """
    rng = np.random.Generator(rng.bit_generator.jumped())  # type: ignore[attr-defined]
    if not log_known > -np.inf:
        return None
    few = max(particles // 4, min(particles, FEWEST_PARTICLES))
    z = _scouts(target, sample, few, rng)
    peaks, reaches = peaks_among(z, target.evaluate(z, few, rng).log_density())
    summits, reaches = _climb(target, z[peaks], reaches, few, rng)
    heights = (
        target.evaluate(summits.repeat(4, axis=0), particles, rng).log_density().reshape(-1, 4)
    )
    heights = log_mean_exp(heights, axis=1)
    found: list[tuple[Mixture, float]] = []
    for i in np.argsort(-heights):
        if heights[i] - known.log_density(summits[i, None])[0] > log_known + STICKY:
            first = Mixture(np.ones(1), summits[i, None], np.diag(reaches[i])[None])
            mode, weighted = _measure(target, first, particles, rng)
            log_mass = _log_missed_mass(weighted, mode, known, log_known)
            if log_mass > log_known + math.log(LEAST_SHARE):
                found.append((mode, log_mass))
                known = MixtureProposal((known, mode), (0.5, 0.5))
                log_known = np.logaddexp(log_known, log_mass)
    if not found:
        return None
    shares = np.exp(np.array([log_mass for _, log_mass in found]) - log_known)
    return MissedModes(
        Mixture.joined([mode for mode, _ in found], shares + 0.01), float(shares.sum())
    )


def _scouts(
    target: Target, sample: WeightedSample, particles: int, rng: np.random.Generator
) -> np.ndarray:
    """Return points from the prior and around the sample, and the sample's own heaviest."""
    d = sample.z.shape[1]
    affordable = SCOUTING_WORK / (max(particles, FEWEST_PARTICLES) * target.particle_work)
    # Finding neighbours slows with each dimension, just as scattering helps less.
    n = int(max(min(affordable, MOST_SCOUTS / 2 ** max(d - 3, 0)), FEWEST_SCOUTS))
    z, weights = distinct(sample.z[sample.log_weight > -np.inf], None, rng)
    near = int(NEAR_SHARE * n)
    ends = z[rng.choice(len(z), (3, near), p=weights)]
    around = ends[0] + NEAR_STRETCH * rng.random((near, 1)) * (ends[1] - ends[2])
    around += 0.1 * z.std(axis=0) * rng.standard_normal((near, d))
    heaviest = sample.z[np.argsort(-sample.log_weight)[: min(CLIMBERS, len(z))]]
    anchored = np.vstack([target.prior.draw(n - near, rng), heaviest])
    plausible = target.prior.log_density(around) > target.prior.log_density(anchored).min() - 5
    return np.vstack([anchored, around[plausible]])


def peaks_among(z: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that top the most neighbours, and how far apart their nearest lie."""
    from scipy.spatial import KDTree  # Slow to import.

    ranks = z.argsort(axis=0).argsort(axis=0).astype(float)
    tree, peaks, k = KDTree(ranks, balanced_tree=False), np.flatnonzero(heights > -np.inf), 4
    while len(peaks) > CLIMBERS and k < len(z):
        rivals = heights[tree.query(ranks[peaks], k)[1]].max(axis=1)
        # If too few would be left, the highest of the others make up the number.
        ranked = peaks[np.lexsort((-heights[peaks], heights[peaks] < rivals))]
        peaks, k = ranked[: max(np.sum(heights[peaks] >= rivals), CLIMBERS)], 2 * k
        if len(peaks) * k > 20 * len(z):  # Only a plateau has so many.
            peaks = peaks[:CLIMBERS]
    beside = z[tree.query(ranks[peaks], 6)[1]] - z[peaks, None]
    return peaks, np.sqrt(np.mean(beside**2, axis=1)) + 1e-12


def _climb(
    target: Target, z: np.ndarray, reaches: np.ndarray, particles: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Climb by a (1 + λ) evolution strategy, whose steps shrink to the width of the summit.

    SciPy's optimisers take one start at a time, and would keep a lucky estimate as their best.
    """
    each, d = np.arange(len(z)), z.shape[1]
    for _ in range(CLIMBS + d):
        steps = rng.standard_normal((len(z), TRIES, d))
        steps[:, 0] = 0  # Filtered again, so that a lucky estimate does not hold a climber.
        tried = z[:, None] + reaches[:, None] * steps
        heights = (
            target.evaluate(tried.reshape(-1, d), particles, rng).log_density().reshape(-1, TRIES)
        )
        best = heights.argmax(axis=1)
        level = np.median(heights, axis=1) > heights[:, 0] - d
        z, reaches = (
            tried[each, best],
            reaches * np.where(level, 1.5, 0.5 + 0.2 * (best > 0))[:, None],
        )
    return z, reaches


def _measure(
    target: Target, mode: Mixture, particles: int, rng: np.random.Generator
) -> tuple[Mixture, WeightedSample]:
    """Adapt a proposal to the mode that it starts at. Also returns a sample from it."""
    n = 100 + 40 * mode.dimension
    for done in range(MEASURINGS):
        weighted = weigh(target.evaluate(mode.sample(n, rng), particles, rng), mode)
        if weighted.efficiency > 0.5 or not weighted.ess or done == MEASURINGS - 1:
            break
        z, weights = distinct(weighted.z, weighted.tempered(n / 5), rng)
        mode = fit_mixture(z, weights, rng, mode.covariance)
    return mode, weighted


def _log_missed_mass(
    weighted: WeightedSample, mode: Mixture, known: Proposal, log_known: float
) -> float:
    """Return the mass that lies where `known` would give sticky weights."""
    z, _, log_weights = weighted
    missed = log_weights + mode.log_density(z) > known.log_density(z) + log_known + STICKY
    return float(np.logaddexp.reduce(log_weights[missed], initial=-np.inf) - math.log(len(z)))
