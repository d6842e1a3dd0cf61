"""Warm-up: from the prior to a population in the posterior, and moves that suit it.

The population follows the prior times a power of the likelihood as that power rises to 1, so it
finds ridges and separate modes without a starting guess. None of this is kept as draws, so it is
free to adapt.
"""

import math
import time
from dataclasses import replace

import numpy as np

from epinfer.inference import particle_count
from epinfer.inference.modes import find_missed_modes
from epinfer.inference.pmcmc.convergence import too_noisy, too_slow
from epinfer.inference.pmcmc.moves import MetropolisKernel
from epinfer.inference.pmcmc.starting import first_points
from epinfer.inference.proposals.defensive import MOST_ROUNDS, FittedMixtures, points_wanted
from epinfer.inference.proposals.mixture import Mixture, distinct
from epinfer.inference.target import Points, Target
from epinfer.inference.weights import WeightedSample, effective_size, resample, truncated
from epinfer.system.progress import Progress

KEPT_SHARE = 0.4
"""The effective share of the population that survives each rise in power."""
TOLERATED_NOISE, HOPELESS_NOISE = 1.3, 2.5
NEAR_POWER = 0.02
"""By this power, the best point is near enough to the posterior to show its noise."""
MOST_SWEEPS = 12
MOST_STAGES = 300
FLOOR_DEPTH = 50.0
ELSEWHERE = 0.9
"""If new modes hold this share of the posterior, the tuning is done again for them."""
GOOD_RATE = 0.25
"""Independence steps that are accepted this often need no random walk beside them."""
FEWEST_PASSES = 3
"""Filters for each point that warm-up takes, at the least, with its last count of particles."""


class WarmUp:
    """A tempered population, and the kernel that is tuned to it."""

    def __init__(
        self,
        target: Target,
        size: int,
        particles: int | None,
        rng: np.random.Generator,
        deadline: float,
        progress: Progress,
    ) -> None:
        self.target, self.size, self.given_particles = target, size, particles
        self.rng, self.deadline, self.progress = rng, deadline, progress
        z, d = target.prior.draw(size, rng), len(target.prior.names)
        self.usual_scale = 2 / math.sqrt(d)
        mixtures = FittedMixtures.fit(target.prior, z, None, rng, 1e-6 * np.eye(d))
        self.kernel = MetropolisKernel(
            target, mixtures, particles or 1, self.usual_scale, power=0.0
        )
        self.points = Points(np.empty((0, d)), np.empty(0), np.empty(0))
        self.independence_rate = self.walk_rate = 0.0
        self.stages = 0
        self.finished = False
        self.stop_reason: str | None = None
        """Why warm-up cannot finish, as soon as that is clear."""

    def advance(self, start: np.ndarray | None) -> bool:
        """Do one stage; False if there is no more to do. `start` replaces draws from the prior."""
        if not len(self.points.z):
            self._populate(start)
        elif self.finished or self.stages >= MOST_STAGES or self.cut_short():
            self.kernel = replace(self.kernel, power=1.0)
            return False
        elif self.kernel.power < 1:
            self._temper()
        else:
            self._settle()
        self.stages += 1
        return True

    def cut_short(self) -> bool:
        """Test whether warm-up has to stop before it has finished."""
        return self.stop_reason is not None or time.monotonic() > self.deadline

    def retune(self, draws: Points) -> None:
        """Learn from a run that went too slowly."""
        self.points = draws.take(self.rng.integers(len(draws.z), size=self.size))
        particles = self.kernel.particles
        if not self.given_particles and particle_count.stuck_on_overestimates(
            self.target, draws, particles, self.rng
        ):
            self._use_particles(min(2 * particles, particle_count.MOST_PARTICLES))
        z, stays = distinct(draws.z, None, self.rng)
        self._adapt(z, truncated(stays))
        self._refine(draws, self._sweep()[1])
        self._take_in_modes()

    def _populate(self, start: np.ndarray | None) -> None:
        self.progress("Warm-up: looking for starting points", None)
        self.points, particles = first_points(
            self.target, self.size, start, self.given_particles, self.rng, self.cut_short
        )
        self.kernel = replace(self.kernel, particles=particles)
        self._affordable(particles)
        if start is not None:
            self.kernel = replace(self.kernel, power=1.0)
            self._regroup(np.ones(len(self.points.z)))

    def _temper(self) -> None:
        self.progress("Warm-up: moving from the prior to the posterior", None)
        log_likelihood, power = self.points.log_likelihood, self.kernel.power
        rise = _next_rise(log_likelihood, 1 - power)
        self.kernel = replace(self.kernel, power=1.0 if rise == 1 - power else power + rise)
        self._regroup(np.exp(rise * (log_likelihood - log_likelihood.max())))
        if not self.given_particles and self.independence_rate < 0.3:
            self._keep_noise_tolerable()
        if not self.given_particles and power < NEAR_POWER <= self.kernel.power:
            self._look_ahead()
        if not self.stop_reason:
            visited = self._sweep()[0]
            if self.kernel.power == 1:
                self._adapt(visited.z)

    def _settle(self) -> None:
        """Move the population again, and finish if it has stopped drifting."""
        self.progress("Warm-up: tuning the particles and the proposal", None)
        if not self.given_particles:
            particles = particle_count.choose_particles(
                self.target, self.points.z, self.rng, self.kernel.particles, self._affordable
            )
            if self.stop_reason:
                return
            self._use_particles(particles)
        before, (visited, proposals) = self.points, self._sweep()
        if _alike(before, self.points):
            self._refine(before.join(visited), proposals)
            self.finished = self._take_in_modes() < ELSEWHERE and not self.cut_short()
        else:
            self._catch_up(visited, proposals)

    def _catch_up(self, visited: Points, proposals: WeightedSample) -> None:
        """Fit the proposal ahead of a drifting population, where its own weights lead.

        With many parameters, tempering can end several sds behind, and a proposal that is fitted
        to the population gains under half an sd a sweep.
        """
        if self.independence_rate < GOOD_RATE:
            self._adapt(visited.z)
            return
        weights = proposals.tempered(self.size / 5)
        self._adapt(proposals.z[weights > 0], weights[weights > 0])

    def _refine(self, visited: Points, proposals: WeightedSample) -> None:
        """Fit the proposal to importance samples too, in rounds, until they are large enough.

        A population thins out at the ends of a curved ridge, and a proposal fitted to it alone
        would keep it so. The weights put that right, and each round reaches further.
        """
        wanted = points_wanted(visited.z.shape[1])
        for done in range(MOST_ROUNDS + 1):
            weights = truncated(proposals.weights())
            if effective_size(weights) < len(weights) / 50:
                self._adapt(visited.z)
                return
            z, share = proposals.z[weights > 0], min(1, FEWEST_PASSES * self.size / len(visited.z))
            weights = weights[weights > 0] / weights.mean()
            self._adapt(
                np.vstack([visited.z, z]), np.append(np.full(len(visited.z), share), weights)
            )
            if effective_size(weights) >= wanted or done == MOST_ROUNDS or self.cut_short():
                return
            self.progress("Warm-up: fitting the proposal to the tails", None)
            proposals = proposals.join(
                self.kernel.importance_sample(max(2 * wanted, self.size), self.rng)
            )

    def _take_in_modes(self) -> float:
        """Add any modes that the proposal misses. Returns their share of the posterior."""
        if self.cut_short():
            return 0.0
        self.progress("Warm-up: searching for other modes", None)
        kernel, sample = self.kernel, self.kernel.weigh(self.points)
        missed = find_missed_modes(
            self.target, kernel.proposal, sample, kernel.log_spacing, kernel.particles, self.rng
        )
        if missed is None:
            return 0.0
        share = min(2 * missed.share + 0.02, 0.9)  # The plain mixture makes half of the proposals.
        plain = Mixture.joined([kernel.mixtures.plain, missed.mixture], [1 - share, share])
        self.kernel = replace(kernel, mixtures=kernel.mixtures._replace(plain=plain), floor=-np.inf)
        proposals = self.kernel.importance_sample(4 * self.size, self.rng)
        rows = resample(proposals.weights(), self.size, self.rng)
        z = proposals.z[rows]
        self.points = Points(z, self.target.prior.log_density(z), proposals.log_likelihood[rows])
        self.kernel = replace(self.kernel, log_spacing=proposals.steady_log_mean())
        return missed.share

    def _regroup(self, weights: np.ndarray) -> None:
        self._adapt(self.points.z, weights)
        self.points = self.points.take(resample(weights, self.size, self.rng))

    def _keep_noise_tolerable(self) -> None:
        particles, power = self.kernel.particles, self.kernel.power
        noise = particle_count.measure_noise(self.target, self.points.z, particles, self.rng, power)
        if noise > HOPELESS_NOISE and particles == particle_count.MOST_PARTICLES:
            self.stop_reason = too_noisy(self.target, particles)
        elif noise > TOLERATED_NOISE:
            better = particle_count.scaled_particles(particles, noise, 0.7 * TOLERATED_NOISE)
            if self._affordable(better):
                self._use_particles(better)

    def _look_ahead(self) -> None:
        """Stop early for a long series that will need more particles than are affordable."""
        best, particles = self.points.z[self.points.log_likelihood.argmax()], self.kernel.particles
        if self.target.batch_size(particles) < 10 * self.size:
            self._affordable(
                particle_count.extrapolated_particles(self.target, best, particles, self.rng)
            )

    def _affordable(self, particles: int) -> bool:
        """Test whether warm-up might finish in time with so many. If not, set `stop_reason`."""
        each = particles * self.target.seconds_per_particle
        if FEWEST_PASSES * self.size * each > self.deadline - time.monotonic():
            self.stop_reason = too_slow(self.target, particles, each)
        return not self.stop_reason

    def _use_particles(self, particles: int) -> None:
        """Change the count, and renew estimates from far fewer, whose flukes would hold chains."""
        stale = particles > 1.5 * self.kernel.particles
        self.kernel = replace(self.kernel, particles=particles)
        if stale:
            fresh = self.target.evaluate(self.points.z, particles, self.rng).log_likelihood
            if np.isfinite(fresh).any():
                kept = resample(np.isfinite(fresh).astype(float), len(fresh), self.rng)
                self.points = self.points._replace(log_likelihood=fresh).take(kept)

    def _adapt(self, z: np.ndarray, weights: np.ndarray | None = None) -> None:
        fallback = self.kernel.mixtures.plain.covariance
        mixtures = FittedMixtures.fit(self.target.prior, z, weights, self.rng, fallback)
        floor = self.points.log_prior.min() - FLOOR_DEPTH
        self.kernel = replace(self.kernel, mixtures=mixtures, floor=floor)

    def _sweep(self) -> tuple[Points, WeightedSample]:
        """Take independence and random-walk steps until the average point has moved afresh.

        Returns all the places visited, and all the independent proposals.
        """
        visited, samples, moves = [], [], 0.0
        for _ in range(MOST_SWEEPS):
            (self.points, accepted), sample = self.kernel.independence_steps(
                self.points, 1, self.rng
            )
            self.independence_rate = accepted.mean()
            moves += self.independence_rate
            if self.independence_rate < GOOD_RATE:
                self.points, accepted = self.kernel.random_walk_step(self.points, self.rng)
                self.walk_rate = accepted.mean()
                moves += self.walk_rate * min(1.0, self.kernel.walk_scale**2 / 2)
                self._tune_scale()
            visited.append(self.points)
            samples.append(sample)
            if moves >= 0.8 or self.cut_short():
                break
        proposals = WeightedSample.join(*samples)
        self.kernel = replace(self.kernel, log_spacing=proposals.steady_log_mean())
        return Points.join(*visited), proposals

    def _tune_scale(self) -> None:
        walk_scale = self.kernel.walk_scale * math.exp(2 * (self.walk_rate - 0.17))
        walk_scale = min(max(walk_scale, 0.2 * self.usual_scale), 2 * self.usual_scale)
        self.kernel = replace(self.kernel, walk_scale=walk_scale)


def _next_rise(log_likelihood: np.ndarray, most: float) -> float:
    """Return the rise in power that leaves `KEPT_SHARE` of the population effective."""
    centred = log_likelihood - log_likelihood.max()
    rises = most * np.geomspace(1, 1e-15, 200)
    weights = np.exp(rises[:, None] * centred)
    share = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1) / len(centred)
    return float(rises[np.argmax(share >= KEPT_SHARE) if share[-1] >= KEPT_SHARE else -1])


def _alike(before: Points, after: Points) -> bool:
    """Test whether the location and spread of every coordinate stayed about the same."""
    sd_before, sd_after = before.z.std(axis=0), after.z.std(axis=0)
    shift = np.abs(after.z.mean(axis=0) - before.z.mean(axis=0))
    spread = np.abs(sd_after - sd_before)
    tolerance = 3.5 / math.sqrt(len(before.z)) * sd_after
    return bool(np.all((shift <= tolerance) & (spread <= 0.7 * tolerance)))
