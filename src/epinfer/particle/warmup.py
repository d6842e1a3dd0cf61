"""Warm-up: from the prior to a population in the posterior, and moves that suit it.

The population follows prior × likelihood ** power as the power rises to 1, so it finds ridges
and separate modes without a starting guess. None of this is kept as draws, so it is free to adapt.
"""  # noqa: RUF002

import math
import time
from dataclasses import replace

import numpy as np

from epinfer.engine.collapse import explain_collapse
from epinfer.engine.filter_loops import LOG_LIKELIHOOD
from epinfer.engine.filters import new_keys
from epinfer.errors import InputError
from epinfer.particle.leaps import LogScale
from epinfer.particle.mixture import fit_mixture, fit_proposal
from epinfer.particle.moves import Mover, Points
from epinfer.particle.target import Target
from epinfer.particle.tuning import (
    MOST_PARTICLES,
    choose_particles,
    measure_noise,
    scaled_particles,
    stuck_by_luck,
)
from epinfer.particle.weights import resample
from epinfer.progress import Progress

FIRST_PARTICLES = 64
SEARCHES = 24
KEPT_SHARE = 0.4
"""The effective share of the population that survives each rise in power."""
TOLERATED_NOISE = 1.3
MOST_SWEEPS = 12
MOST_STAGES = 300
FLOOR_DEPTH = 50.0


class WarmUp:
    """Holds the population and the mover as they improve."""

    def __init__(
        self,
        target: Target,
        size: int,
        particles: int | None,
        rng: np.random.Generator,
        deadline: float,
        progress: Progress,
    ) -> None:
        self.target, self.size, self.rng = target, size, rng
        self.deadline, self.progress = deadline, progress
        self.tune_particles = particles is None
        mixture = fit_mixture(target.prior.draw(size, rng), None, rng)
        stride = 2.0 / math.sqrt(mixture.dimension)
        self.mover = Mover(target, mixture, particles or FIRST_PARTICLES, stride, power=0.0)
        self.points = Points(np.empty((0, mixture.dimension)), np.empty(0), np.empty(0))
        self.leap_rate = self.walk_rate = 0.0
        self.stages = 0
        self.finished = False

    def advance(self, start: np.ndarray | None) -> bool:
        """Do one stage; False if there is no more to do. `start` replaces draws from the prior."""
        if not len(self.points.z):
            self._populate(start)
        elif self.finished or self.stages >= MOST_STAGES or self.late():
            self.mover = replace(self.mover, power=1.0)
            return False
        elif self.mover.power < 1:
            self._temper()
        else:
            self._settle()
        self.stages += 1
        return True

    def retune(self, draws: Points) -> None:
        """Learn from a run that went too slowly."""
        self.points = draws.take(self.rng.integers(len(draws.z), size=self.size))
        particles = self.mover.particles
        if self.tune_particles and stuck_by_luck(self.target, draws, particles, self.rng):
            self._use_particles(min(2 * particles, MOST_PARTICLES))
        self._adapt(draws)
        self._sweep()

    def _populate(self, start: np.ndarray | None) -> None:
        """Find points whose likelihood is above zero, looking harder while there are none."""
        self.progress("Warm-up: looking for starting points", None)
        for search in range(SEARCHES):
            z = self._candidates(start)
            found = Points(z, *self.target.evaluate(z, self.mover.particles, self.rng))
            self.points = self.points.join(found.take(found.log_likelihood > -np.inf))
            if len(self.points.z) >= (1 if self.late() else self.size / 4):
                break
            if self.tune_particles and len(self.points.z) <= search and search % 3 == 2:
                self.mover = replace(self.mover, particles=2 * self.mover.particles)
            if self.late():
                break
        if not len(self.points.z):
            raise InputError(self._nowhere_to_start(z, (search + 1) * self.size))
        if start is not None:
            self.mover = replace(self.mover, power=1.0)
            self._regroup(np.ones(len(self.points.z)))

    def _candidates(self, start: np.ndarray | None) -> np.ndarray:
        if start is None:
            return self.target.prior.draw(self.size, self.rng)
        z = start[self.rng.integers(len(start), size=self.size)]
        spread = start.std(axis=0) if len(start) > 1 else 0
        return z + np.where(spread > 0, 0, 0.01) * self.rng.standard_normal(z.shape)

    def _temper(self) -> None:
        self.progress("Warm-up: moving from the prior to the posterior", None)
        log_likelihood, power = self.points.log_likelihood, self.mover.power
        rise = _next_rise(log_likelihood, 1 - power)
        self.mover = replace(self.mover, power=1.0 if rise == 1 - power else power + rise)
        self._regroup(np.exp(rise * (log_likelihood - log_likelihood.max())))
        self._keep_noise_tolerable()
        seen = self._sweep()
        if self.mover.power == 1:
            self._adapt(seen)

    def _settle(self) -> None:
        """Move the population again, and finish if it has stopped drifting."""
        self.progress("Warm-up: tuning the particles and the proposal", None)
        if self.tune_particles:
            particles = self.mover.particles
            self._use_particles(choose_particles(self.target, self.points.z, self.rng, particles))
        before, seen = self.points, self._sweep()
        self.finished = _alike(before, self.points)
        self._adapt(before.join(seen) if self.finished else seen)

    def _regroup(self, weights: np.ndarray) -> None:
        self._adapt(self.points, weights)
        self.points = self.points.take(resample(weights, self.size, self.rng))

    def _keep_noise_tolerable(self) -> None:
        if self.tune_particles and self.leap_rate < 0.3:
            particles, power = self.mover.particles, self.mover.power
            noise = measure_noise(self.target, self.points.z, particles, self.rng, power)
            if noise > TOLERATED_NOISE:
                self._use_particles(scaled_particles(particles, noise, 0.7 * TOLERATED_NOISE))

    def _use_particles(self, particles: int) -> None:
        """Estimates from fewer particles are lucky ones, which chains would cling to."""
        stale = particles > 1.5 * self.mover.particles
        self.mover = replace(self.mover, particles=particles)
        if stale:
            fresh = self.target.log_likelihood(self.points.z, particles, self.rng)
            if np.isfinite(fresh).any():
                kept = resample(np.isfinite(fresh).astype(float), len(fresh), self.rng)
                self.points = self.points._replace(log_likelihood=fresh).take(kept)

    def _adapt(self, points: Points, weights: np.ndarray | None = None) -> None:
        mixture = fit_proposal(points.z, weights, self.rng, self.mover.mixture.covariance)
        floor = min(points.log_prior.min(), self.points.log_prior.min()) - FLOOR_DEPTH
        self.mover = replace(self.mover, mixture=mixture, floor=floor)
        if (scale := LogScale(self.target.prior)).parts:
            logs = scale.from_z(points.z)[0]
            spread = np.cov(scale.from_z(mixture.sample(200, self.rng))[0].T)
            in_logs = fit_proposal(logs, weights, self.rng, spread)
            self.mover = replace(self.mover, log_mixture=in_logs)

    def _sweep(self) -> Points:
        """Leap and walk until the average point has moved afresh. Returns all the places seen."""
        seen, moves = [], 0.0
        for _ in range(MOST_SWEEPS):
            self.points, accepted = self.mover.leap(self.points, 1, self.rng)[0]
            self.leap_rate = accepted.mean()
            moves += self.leap_rate
            if self.leap_rate < 0.25:
                self.points, accepted = self.mover.walk(self.points, self.rng)
                self.walk_rate = accepted.mean()
                moves += self.walk_rate * min(1.0, self.mover.stride**2 / 2)
                self._tune_stride()
            seen.append(self.points)
            if moves >= 0.8 or self.late():
                break
        return Points.join(*seen)

    def _tune_stride(self) -> None:
        usual = 2.0 / math.sqrt(self.mover.mixture.dimension)
        stride = self.mover.stride * math.exp(2 * (self.walk_rate - 0.17))
        self.mover = replace(self.mover, stride=min(max(stride, 0.2 * usual), 2 * usual))

    def late(self) -> bool:
        return time.monotonic() > self.deadline

    def _nowhere_to_start(self, z: np.ndarray, tried: int) -> str:
        filters, particles = self.target.filters, self.mover.particles
        z = z[self.target.prior.log_density(z) > -np.inf][:50]
        thetas = self.target.problem.parameters.complete(self.target.prior.constrain(z), len(z))
        keys, records = new_keys(self.rng, len(z)), filters.blank_records(len(z))
        totals = filters.run(thetas, particles, keys, records)
        rows = np.isfinite(records[..., LOG_LIKELIHOOD]).sum(axis=1)
        best = int(np.where(totals == -np.inf, rows, -1).argmax())
        return (
            f"The model could not produce the data from any of {tried:,} starting points. One "
            f"that got far was {self.target.problem.parameters.describe(thetas[best])}. "
            + explain_collapse(filters, thetas[best], particles, keys[best])
        )


def _next_rise(log_likelihood: np.ndarray, most: float) -> float:
    """The rise in power that leaves `KEPT_SHARE` of the population effective."""
    centred = log_likelihood - log_likelihood.max()
    rises = most * np.geomspace(1, 1e-15, 200)
    weights = np.exp(rises[:, None] * centred)
    share = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1) / len(centred)
    return float(rises[np.argmax(share >= KEPT_SHARE) if share[-1] >= KEPT_SHARE else -1])


def _alike(before: Points, after: Points) -> bool:
    """Whether the location and spread of every coordinate stayed about the same."""
    sd_before, sd_after = before.z.std(axis=0), after.z.std(axis=0)
    shift = np.abs(after.z.mean(axis=0) - before.z.mean(axis=0))
    spread = np.abs(sd_after - sd_before)
    tolerance = 3.5 / math.sqrt(len(before.z)) * sd_after
    return bool(np.all((shift <= tolerance) & (spread <= 0.7 * tolerance)))
