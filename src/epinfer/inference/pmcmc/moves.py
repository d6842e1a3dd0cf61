"""Pseudo-marginal Metropolis-Hastings moves, for many chains at once.

A chain keeps the likelihood estimate that it was accepted with. That is what makes the moves
exact for any number of particles (Andrieu, Doucet and Holenstein, 2010).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from epinfer.inference.proposals.defensive import FittedMixtures
from epinfer.inference.target import Points, Proposal, Target
from epinfer.inference.weights import WeightedSample, weigh

FEWEST_IN_A_BATCH = 8


class Transitions(NamedTuple):
    """Where the chains were after each step, a step's chains together; and which steps moved."""

    points: Points
    accepted: np.ndarray


@dataclass(frozen=True, eq=False)
class MetropolisKernel:
    """Moves that keep the prior times a power of the likelihood."""

    target: Target
    mixtures: FittedMixtures
    particles: int
    walk_scale: float
    """The size of a walk's step, relative to a component of the plain mixture."""
    floor: float = -np.inf
    """Proposals whose log prior is this low are refused unseen: a model may overflow there."""
    power: float = 1.0
    log_spacing: float = np.nan
    """About the log mean weight of a proposal, for `importance_steps`; NaN if unknown."""

    def independence_steps(
        self, here: Points, steps: int, rng: np.random.Generator
    ) -> tuple[Transitions, WeightedSample]:
        """Take independence Metropolis-Hastings steps, with all proposals evaluated at once.

        Also returns the proposals, as an importance sample.
        """
        chains = len(here.z)
        pool = here.join(self._propose(steps * chains, rng))
        log_weights = self.weigh(pool).log_weight
        proposals = np.arange(chains, len(pool.z)).reshape(steps, chains)
        bids = log_weights[proposals] + rng.standard_exponential(proposals.shape)
        visited, current = np.empty_like(proposals), np.arange(chains)
        for step in range(steps):
            current = np.where(bids[step] > log_weights[current], proposals[step], current)
            visited[step] = current
        return _outcome(pool, visited, log_weights[chains:])

    def importance_steps(
        self, here: Points, steps: int, rng: np.random.Generator
    ) -> tuple[Transitions, WeightedSample]:
        """Take steps of an importance Markov chain, which doubles the effective draws of the above.

        Proposals lie end to end, each as long as its weight, and a chain takes even steps along
        them from a random place in its own point. That keeps the posterior whatever the spacing;
        compare the importance Markov chain of Andral, Douc, Marival and Robert (2024).
        """
        chains, marks = len(here.z), np.arange(1, steps + 1)
        pool, log_weights, ends = here, np.empty(0), np.zeros(1)
        left = self._lengths(self.weigh(here).log_weight - rng.standard_exponential(chains), steps)
        visited, used = np.empty((steps, chains), int), 0
        for chain in range(chains):
            while ends[-1] <= ends[used] + (steps - left[chain]):
                short = np.maximum(steps - left[chain:], 0).sum() - (ends[-1] - ends[used])
                batch = self._propose(max(int(0.9 * short), FEWEST_IN_A_BATCH), rng)
                pool = pool.join(batch)
                log_weights = np.append(log_weights, self.weigh(batch).log_weight)
                ends = np.append(0, np.cumsum(self._lengths(log_weights, steps)))
            reached = np.searchsorted(ends, ends[used] + (marks - left[chain]), "right")
            visited[:, chain] = np.where(marks < left[chain], chain, chains + reached - 1)
            used = max(used, reached[-1])
        return _outcome(pool, visited, log_weights)

    def importance_sample(self, n: int, rng: np.random.Generator) -> WeightedSample:
        """Draw weighted proposals, with no chain moved."""
        return self.weigh(self._propose(n, rng))

    def random_walk_step(self, here: Points, rng: np.random.Generator) -> Transitions:
        """Take a random-walk step, shaped like a nearby component so that it follows a bend."""
        chains = np.arange(len(here.z))
        before = self._log_memberships(here.z)
        component = np.argmax(before + rng.gumbel(size=before.shape), axis=0)
        z = here.z + self.walk_scale * self.mixtures.plain.noise(component, rng)
        there = self.target.evaluate(z, self.particles, rng, self.floor)
        log_ratio = (self._log_memberships(there.z) - before)[component, chains]
        log_ratio += there.log_density(self.power) - here.log_density(self.power)
        accepted = log_ratio + rng.standard_exponential(len(chains)) > 0
        return Transitions(here.join(there).take(chains + len(chains) * accepted), accepted)

    @cached_property
    def proposal(self) -> Proposal:
        return self.mixtures.proposal(self.target.prior)

    def _propose(self, n: int, rng: np.random.Generator) -> Points:
        return self.target.evaluate(self.proposal.sample(n, rng), self.particles, rng, self.floor)

    def weigh(self, points: Points) -> WeightedSample:
        """Weight points as draws from the proposal."""
        return weigh(points, self.proposal, self.power)

    def _lengths(self, log_weights: np.ndarray, steps: int) -> np.ndarray:
        """Return weights as lengths in steps. Any length past the last step has the same effect."""
        return np.exp(np.minimum(log_weights - self.log_spacing, np.log(steps + 1)))

    def _log_memberships(self, z: np.ndarray) -> np.ndarray:
        parts = self.mixtures.plain.log_parts(z)
        return parts - np.logaddexp.reduce(parts, axis=0)


def _outcome(
    pool: Points, visited: np.ndarray, log_weights: np.ndarray
) -> tuple[Transitions, WeightedSample]:
    """Return the transitions and the weighted proposals.

    `pool` holds the chains' first points and then the proposals; `visited` is (step, chain).
    """
    chains = visited.shape[1]
    moved = np.diff(visited, axis=0, prepend=[np.arange(chains)]) != 0
    proposals = WeightedSample(pool.z[chains:], pool.log_likelihood[chains:], log_weights)
    return Transitions(pool.take(visited.ravel()), moved.ravel()), proposals
