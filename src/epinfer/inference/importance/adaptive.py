"""Importance sampling with the particle filter, from a proposal that is adapted if need be."""

import math
import time

import numpy as np

from epinfer.inference.method import Context
from epinfer.inference.modes import find_missed_modes
from epinfer.inference.particle_count import (
    FEWEST_PARTICLES,
    NOISE,
    measure_noise,
    scaled_particles,
)
from epinfer.inference.proposals.defensive import (
    MOST_ROUNDS,
    WIDE_SHARE,
    FittedMixtures,
    MixtureProposal,
    points_wanted,
    with_tails,
)
from epinfer.inference.settings import ImportanceSettings
from epinfer.inference.target import Proposal, Target
from epinfer.inference.weights import (
    WORST_K,
    WeightedSample,
    least_ess,
    pareto_k,
    resample,
    truncated,
    weigh,
)

PILOT = 1000
GOOD, USABLE = 0.15, 0.02
"""Effective draws a filter: enough to stop adapting, and the least that beats particle MCMC."""
MOST_ADAPTATIONS = 15
MOST_RUNS = 3
MARGIN = 1.12
"""Resampling costs a little of the weights' effective size."""


class ImportanceSampler:
    """An adaptive importance sampler. `most_particles` limits the sum over all its estimates."""

    def __init__(
        self,
        target: Target,
        first: Proposal,
        settings: ImportanceSettings,
        context: Context,
        most_particles: float = math.inf,
    ) -> None:
        self.target, self.settings, self.progress = target, settings, context.progress
        self.rng, self.particles_left = np.random.default_rng(context.seed), most_particles
        self.deadline = time.monotonic() + settings.max_seconds
        self.particles = settings.particles or FEWEST_PARTICLES
        self.pilot = PILOT + 100 * max(len(target.prior.names) - 3, 0)
        self.adaptations, self.interrupted = 0, False
        self.ess, self.k = 0.0, np.inf
        self.first = self.proposal = with_tails(first, target.prior, self.rng)
        self.weighted = self._draw(self.pilot)

    @property
    def succeeded(self) -> bool:
        return self.ess >= self.settings.target_ess and self.k <= WORST_K

    def run(self) -> bool:
        """Adapt and sample. Return False if the weights stay so poor that MCMC should take over."""
        for attempt in range(MOST_RUNS):
            self._tune(insist=attempt > 0)
            self._refine()
            self._take_in_modes()
            self.ess, usable = 0.0, self.weighted.efficiency >= USABLE
            try:
                self._extend()
            except KeyboardInterrupt:
                self.interrupted = True
            self.k = pareto_k(self.weighted.log_weight)
            if not usable or self.succeeded or self._spent():
                return usable
        return False

    def equally_weighted(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return the reported values and log-likelihood estimates of the resampled draws."""
        if self.ess < self.settings.target_ess:
            self._resample()
        draws = self.settings.draws or self.settings.usual_draws
        rows = self.rows[np.arange(draws) * len(self.rows) // draws]
        return self.target.reported(self.weighted.z[rows]), self.weighted.log_likelihood[rows]

    def _draw(self, n: int) -> WeightedSample:
        z = self.proposal.sample(n, self.rng)
        self.particles_left -= n * self.particles
        return weigh(self.target.evaluate(z, self.particles, self.rng), self.proposal)

    def _tune(self, insist: bool) -> None:
        """Adapt until the weights are good or stop improving. Each proposal starts afresh."""
        best, stale = 0.0, 0
        while insist or self.weighted.efficiency < GOOD:
            efficiency = self.weighted.efficiency
            stale = stale + 1 if USABLE < efficiency < 1.2 * best else 0
            best = max(best, efficiency)
            if stale == 2 or self.adaptations == MOST_ADAPTATIONS or self._spent():
                return
            self.progress(f"Adapting the proposal, round {self.adaptations + 1}", None)
            if not self._adapt(NOISE / 2 if insist else NOISE):
                return
            self.weighted, insist = self._draw(self.pilot), False

    def _refine(self) -> None:
        """Refit to larger, pooled samples, as with many parameters a pilot misses the tails."""
        pool, wanted = self.weighted, points_wanted(len(self.target.prior.names))
        if not self.adaptations or pool.efficiency < USABLE or pool.ess > wanted / 2:
            return
        for _ in range(MOST_ROUNDS):
            self.progress("Fitting the proposal to the tails", None)
            pool = pool.join(self._draw(2 * wanted))
            self._fit(pool.z, truncated(pool.weights()))
            if pool.ess >= wanted or self._spent():
                break
        self.weighted = self._draw(self.pilot)

    def _take_in_modes(self) -> None:
        """Add any modes that the proposal misses, which no weight would show."""
        weighted, particles = self.weighted, self.particles
        if weighted.efficiency < USABLE or self._spent():
            return
        self.progress("Searching for other modes", None)
        rows = np.unique(resample(weighted.weights(), len(weighted.z), self.rng.spawn(1)[0]))
        sample, log_known = (
            WeightedSample(*(part[rows] for part in weighted)),
            weighted.steady_log_mean(),
        )
        if missed := find_missed_modes(
            self.target, self.proposal, sample, log_known, particles, self.rng
        ):
            share = min(missed.share + 0.01, 0.9)
            self.proposal = MixtureProposal(
                (self.proposal, missed.mixture.widened(WIDE_SHARE)), (1 - share, share)
            )
            self.weighted = self._draw(self.pilot)

    def _adapt(self, noise: float) -> bool:
        """Move the proposal part of the way to the posterior. False if there is no lead to it."""
        z, d = self.weighted.z, len(self.target.prior.names)
        weights = self.weighted.tempered(self.pilot / 8)
        if np.count_nonzero(weights) < 2 * d + 2:
            if self.settings.particles or self.particles >= 16 * FEWEST_PARTICLES:
                return False
            self.particles *= 4
            return True
        if not self.settings.particles:
            best = z[resample(self.weighted.tempered(2 * d + 10), 100, self.rng)]
            measured = measure_noise(self.target, best, self.particles, self.rng)
            # Estimates are noisy far from the posterior too, where more particles are wasted.
            arrived = self.weighted.ess > 5 or self.adaptations % 3 == 2
            if arrived and measured > noise:
                self.particles = scaled_particles(self.particles, measured, noise)
        self._fit(z, weights)
        self.adaptations += 1
        return True

    def _fit(self, z: np.ndarray, weights: np.ndarray) -> None:
        prior, z, weights = self.target.prior, z[weights > 0], weights[weights > 0]
        mixtures = FittedMixtures.fit(prior, z, weights, self.rng, np.atleast_2d(np.cov(z.T)))
        self.proposal = mixtures.proposal(prior, self.first)

    def _extend(self) -> None:
        """Draw from the frozen proposal until the effective size is reached, or is out of reach."""
        most = np.clip(self.target.batch_size(self.particles), 64, 100_000)
        while self.weighted.efficiency >= USABLE and not self._spent():
            done = self.weighted.ess / (MARGIN * self.settings.target_ess)
            if done > 0.95:
                self._resample()
                if self.ess >= self.settings.target_ess:
                    return
                done = self.ess / (1.05 * self.settings.target_ess)
            self.progress(f"Weighting with {self.particles:,} particles", done)
            wanted = len(self.weighted.z) * (1 / done - 1)
            self.weighted = self.weighted.join(self._draw(int(min(max(wanted, 100), most))))

    def _resample(self) -> None:
        """Resample, and find the least effective size of the weights and of any reported value.

        Repeats stay side by side, so the estimator for Markov chains sees what they cost.
        """
        draws = max(self.settings.draws or 0, self.settings.usual_draws)
        self.rows = resample(self.weighted.weights(), draws, self.rng)
        columns = np.stack(list(self.target.reported(self.weighted.z).values()), axis=1)
        self.ess = least_ess(columns, self.rows)

    def _spent(self) -> bool:
        return self.interrupted or self.particles_left < 0 or time.monotonic() > self.deadline
