"""Proposals for importance sampling, and making their tails safe."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from epinfer.distributions import Prior
from epinfer.particle.mixture import Mixture


class Proposal(Protocol):
    """A distribution over the prior's unconstrained coordinates, one row a point."""

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray: ...

    def log_density(self, z: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Blend:
    """A mixture of proposals."""

    parts: tuple[Proposal, ...]
    shares: tuple[float, ...]

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        sizes = zip(self.parts, rng.multinomial(n, self.shares), strict=True)
        z = np.concatenate([part.sample(size, rng) for part, size in sizes if size])
        return z[rng.permutation(n)]

    def log_density(self, z: np.ndarray) -> np.ndarray:
        pairs = zip(self.parts, self.shares, strict=True)
        return np.logaddexp.reduce([p.log_density(z) + math.log(share) for p, share in pairs])


@dataclass(frozen=True)
class FromPrior:
    prior: Prior

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.prior.draw(n, rng)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return self.prior.log_density(z)


def widened(core: Proposal, refuge: Proposal, rng: np.random.Generator) -> Blend:
    """Add a wide Student's t for the tails, and a little of `refuge` for anywhere else."""
    z = core.sample(1000, rng)
    covariance = np.atleast_2d(np.cov(z.T))
    covariance += np.diag(1e-9 * np.diag(covariance) + 1e-20)
    stretch = 1 + 1.2 / math.sqrt(z.shape[1])
    wide = Mixture(np.ones(1), z.mean(0)[None], stretch * np.linalg.cholesky(covariance)[None])
    return Blend((core, wide, refuge), (0.87, 0.1, 0.03))
