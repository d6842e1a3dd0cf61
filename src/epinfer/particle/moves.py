"""Pseudo-marginal Metropolis-Hastings moves, for many chains at once.

A chain keeps the likelihood estimate that it was accepted with. That is what makes the moves
exact for any number of particles (Andrieu, Doucet and Holenstein, 2010).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from epinfer.particle.leaps import Leaps
from epinfer.particle.mixture import Mixture
from epinfer.particle.target import Target


class Points(NamedTuple):
    """Points in unconstrained coordinates, with what is known at each."""

    z: np.ndarray
    log_prior: np.ndarray
    log_likelihood: np.ndarray

    def take(self, index: np.ndarray | slice) -> "Points":
        return Points(*(part[index] for part in self))

    def join(self, *others: "Points") -> "Points":
        return Points(*map(np.concatenate, zip(self, *others, strict=True)))


class Moved(NamedTuple):
    """Where the chains were after each step, a step's chains together; and which steps moved."""

    points: Points
    accepted: np.ndarray


@dataclass(frozen=True, eq=False)
class Mover:
    """Moves that keep prior × likelihood ** power."""  # noqa: RUF002

    target: Target
    mixture: Mixture
    particles: int
    stride: float
    """The size of a walk's step, relative to a component of the mixture."""
    floor: float = -np.inf
    """Proposals whose log prior is this low are refused unseen: a model may overflow there."""
    power: float = 1.0
    log_mixture: Mixture | None = None

    def leap(self, here: Points, steps: int, rng: np.random.Generator) -> tuple[Moved, np.ndarray]:
        """Steps to points drawn without regard to the present one, so all are filtered at once.

        Also returns each proposal's log importance weight.
        """
        chains = len(here.z)
        pool = here.join(self._evaluate(self._leaps.sample(steps * chains, rng), rng))
        log_weights = self._log_target(pool)
        possible = log_weights > -np.inf
        log_weights[possible] -= self._leaps.log_density(pool.z[possible], pool.log_prior[possible])
        offered = np.arange(chains, len(pool.z)).reshape(steps, chains)
        bids = log_weights[offered] + rng.standard_exponential(offered.shape)
        visited, current = np.empty_like(offered), np.arange(chains)
        for step in range(steps):
            current = np.where(bids[step] > log_weights[current], offered[step], current)
            visited[step] = current
        return Moved(pool.take(visited.ravel()), (visited == offered).ravel()), log_weights[chains:]

    def walk(self, here: Points, rng: np.random.Generator) -> Moved:
        """One random-walk step, shaped like a nearby component, so that it follows a bend."""
        chains = np.arange(len(here.z))
        before = self._log_memberships(here.z)
        component = np.argmax(before + rng.gumbel(size=before.shape), axis=0)
        there = self._evaluate(here.z + self.stride * self.mixture.noise(component, rng), rng)
        log_ratio = (self._log_memberships(there.z) - before)[component, chains]
        log_ratio += self._log_target(there) - self._log_target(here)
        accepted = log_ratio + rng.standard_exponential(len(chains)) > 0
        return Moved(here.join(there).take(chains + len(chains) * accepted), accepted)

    @cached_property
    def _leaps(self) -> Leaps:
        return Leaps(self.target.prior, self.mixture, self.log_mixture)

    def _evaluate(self, z: np.ndarray, rng: np.random.Generator) -> Points:
        return Points(z, *self.target.evaluate(z, self.particles, rng, self.floor))

    def _log_target(self, points: Points) -> np.ndarray:
        return points.log_prior + self.power * points.log_likelihood

    def _log_memberships(self, z: np.ndarray) -> np.ndarray:
        parts = self.mixture.log_parts(z)
        return parts - np.logaddexp.reduce(parts, axis=0)
