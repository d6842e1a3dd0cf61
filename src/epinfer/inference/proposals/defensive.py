"""Where points are proposed: anywhere that the posterior might be, tails included.

A sampler whose proposals miss a tail looks converged until it finds that tail, so these err wide.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from epinfer.distributions import Prior
from epinfer.inference.proposals.mixture import Mixture, distinct, fit_mixture
from epinfer.inference.proposals.transforms import LogScale, QuadraticShear
from epinfer.inference.target import Proposal

WIDE_SHARE = 0.2
DEFENSIVE_SHARE = 0.03
MOST_ROUNDS = 8
"""Of importance sampling, in search of `points_wanted`."""


@dataclass(frozen=True)
class MixtureProposal:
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
    """The prior, as a proposal."""

    prior: Prior

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.prior.draw(n, rng)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return self.prior.log_density(z)


@dataclass(frozen=True)
class WarpedMixture:
    """A mixture in sheared logs. A draw is NaN where it falls out of bounds."""

    scale: LogScale
    shear: QuadraticShear
    mixture: Mixture

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.scale.to_z(self.shear.unwarp(self.mixture.sample(n, rng)))

    def log_density(self, z: np.ndarray) -> np.ndarray:
        logs, log_jacobian = self.scale.from_z(z)
        return self.mixture.log_density(self.shear.warp(logs)) + log_jacobian


class FittedMixtures(NamedTuple):
    """Two mixtures fitted to the same points, as each misses tails that the other reaches."""

    plain: Mixture
    """In unconstrained coordinates."""
    warped: Mixture
    """In logs, straightened by `shear`."""
    shear: QuadraticShear

    @classmethod
    def fit(
        cls,
        prior: Prior,
        z: np.ndarray,
        weights: np.ndarray | None,
        rng: np.random.Generator,
        fallback: np.ndarray,
    ) -> "FittedMixtures":
        """Fit both mixtures to weighted points.

        `fallback` is a covariance to lean on when the points are too few to give one.
        """
        z, weights = distinct(z, weights, rng)
        plain, scale = fit_mixture(z, weights, rng, fallback), LogScale(prior)
        logs = scale.from_z(z)[0]
        shear = QuadraticShear.fit(logs, weights)
        spread = np.cov(scale.from_z(plain.sample(200, rng))[0].T)
        return cls(plain, fit_mixture(shear.warp(logs), weights, rng, spread), shear)

    def proposal(self, prior: Prior, defensive: Proposal | None = None) -> MixtureProposal:
        """Propose half from each mixture, and a little from `defensive` or else the prior."""
        warped = WarpedMixture(LogScale(prior), self.shear, self.warped.widened(WIDE_SHARE))
        parts = self.plain.widened(WIDE_SHARE), warped, defensive or FromPrior(prior)
        half = (1 - DEFENSIVE_SHARE) / 2
        return MixtureProposal(parts, (half, half, DEFENSIVE_SHARE))


def points_wanted(parameters: int) -> int:
    """Return how many effective points fix the mixtures well, tails included."""
    return 15 * parameters**2


def with_tails(core: Proposal, prior: Prior, rng: np.random.Generator) -> MixtureProposal:
    """Add a wide Student's t for the tails, and a little of the prior for anywhere else."""
    z = core.sample(1000, rng)
    covariance = np.atleast_2d(np.cov(z.T))
    covariance += np.diag(1e-9 * np.diag(covariance) + 1e-20)
    stretch = 1 + 1.2 / math.sqrt(z.shape[1])
    wide = Mixture(np.ones(1), z.mean(0)[None], stretch * np.linalg.cholesky(covariance)[None])
    return MixtureProposal(
        (core, wide, FromPrior(prior)), (0.9 - DEFENSIVE_SHARE, 0.1, DEFENSIVE_SHARE)
    )
