"""Mixtures of Student's t, fitted to weighted points, from which to propose.

The mixtures in scikit-learn take no weights, and it is slow to import.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from epinfer.inference.weights import resample

SIZES = (2, 4, 8, 16)
MOST_POINTS = 4000
ITERATIONS = 20


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture of Student's t. Components are the first axis of every array."""

    weights: np.ndarray
    means: np.ndarray
    roots: np.ndarray
    """Cholesky factors of the covariances that were fitted. The t's tails add to those."""

    @classmethod
    def joined(cls, parts: Sequence["Mixture"], shares: Iterable[float]) -> "Mixture":
        """Join the parts' components into one mixture, with weights in proportion to `shares`."""
        weights = np.concatenate([x * part.weights for part, x in zip(parts, shares, strict=True)])
        means, roots = ([getattr(part, name) for part in parts] for name in ("means", "roots"))
        return cls(weights / weights.sum(), np.concatenate(means), np.concatenate(roots))

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @cached_property
    def covariance(self) -> np.ndarray:
        gaps = self.means - self.weights @ self.means
        within = self.roots @ self.roots.mT + gaps[:, :, None] * gaps[:, None, :]
        return np.tensordot(self.weights, within, 1)

    def widened(self, share: float) -> "Mixture":
        """Add a wider copy of each component, to reach the tails that the points missed."""
        wide = replace(self, roots=(1 + 2.2 / math.sqrt(self.dimension)) * self.roots)
        return Mixture.joined([self, wide], [1 - share, share])

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        stretch = np.sqrt(self._freedom / rng.chisquare(self._freedom, (n, 1)))
        return self.means[chosen] + stretch * self.noise(chosen, rng)

    def noise(self, components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a normal step in the shape of each of these components."""
        white = rng.standard_normal((len(components), self.dimension, 1))
        return (self.roots[components] @ white)[..., 0]

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(self.log_parts(z), axis=0)

    def log_parts(self, z: np.ndarray) -> np.ndarray:
        """Return each component's weight times its density at each point, in logs."""
        nu, d = self._freedom, self.dimension
        constant = math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d / 2 * math.log(nu * math.pi)
        return self._log_scales + constant - (nu + d) / 2 * np.log1p(self._distances(z) / nu)

    def log_normal_parts(self, z: np.ndarray) -> np.ndarray:
        """Return the same for normal components, up to a constant."""
        return self._log_scales - self._distances(z) / 2

    @property
    def _freedom(self) -> float:
        """Tails as heavy as can be, while most draws stay near the fitted normal's shell."""
        return 4.0 + 1.5 * self.dimension

    @cached_property
    def _log_scales(self) -> np.ndarray:
        log_volumes = np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        return (np.log(self.weights) - log_volumes)[:, None]

    @cached_property
    def _whiteners(self) -> np.ndarray:
        return np.linalg.inv(self.roots)

    def _distances(self, z: np.ndarray) -> np.ndarray:
        white = self._whiteners @ (z.T - self.means[:, :, None])
        return np.einsum("kdn,kdn->kn", white, white)


def fit_mixture(
    z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, fallback: np.ndarray
) -> Mixture:
    """Fit what `distinct` gives by expectation-maximisation, adding components for as long as
    they earn their place. `fallback` is a covariance to lean on when the points are too few.
    """
    size, d = 1 / np.sum(weights**2), z.shape[1]
    mean = weights @ z
    covariance = (weights * (z - mean).T) @ (z - mean)
    covariance += fallback * min(1, (d / size) ** 3)
    covariance += np.diag(1e-12 * np.diag(covariance) + (1e-14 * mean) ** 2)
    best = Mixture(np.ones(1), mean[None], np.linalg.cholesky(covariance)[None])
    best_score = _score(best, z, weights, size)
    for components in SIZES:
        if size < components * (5 * d + 10) or components > 4 * len(best.weights):
            break
        mixture = _refine(_seeded(best, components, z, weights, rng), z, weights, size, covariance)
        if (score := _score(mixture, z, weights, size)) > best_score:
            best, best_score = mixture, score
    return best if len(best.weights) == 1 else _reaching_out(best, z, weights)


def _reaching_out(mixture: Mixture, z: np.ndarray, weights: np.ndarray) -> Mixture:
    """Fit again with outlying points counted up, or the components all go to the bulk."""
    logs = mixture.log_density(z)
    logs = np.maximum(logs, np.quantile(logs, 0.01, weights=weights, method="inverted_cdf"))
    weights = weights * np.exp(-min(0.5, 1.5 / mixture.dimension) * (logs - logs.max()))
    weights /= weights.sum()
    return _refine(mixture, z, weights, 1 / np.sum(weights**2), mixture.covariance)


def distinct(
    z: np.ndarray, weights: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Merge repeated points, which would otherwise pass for more evidence than they are.

    Their weights then sum to 1.
    """
    weights = np.ones(len(z)) if weights is None else weights
    if len(z) > MOST_POINTS:
        z, weights = z[resample(weights, MOST_POINTS, rng)], np.ones(MOST_POINTS)
    _, first, group = np.unique(z @ rng.random(z.shape[1]), return_index=True, return_inverse=True)
    merged = np.bincount(group, weights)
    return z[first[merged > 0]], merged[merged > 0] / merged.sum()


def _score(mixture: Mixture, z: np.ndarray, weights: np.ndarray, size: float) -> float:
    """Return Akaike's criterion, on the effective number of points."""
    d = mixture.dimension
    log_density = np.logaddexp.reduce(mixture.log_normal_parts(z), axis=0)
    return size * (weights @ log_density) - len(mixture.weights) * (d + 1) * (d + 2) / 2


def _seeded(
    smaller: Mixture, components: int, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> Mixture:
    """Start components at points far apart, each in the shape of the smaller mixture there."""
    white = np.linalg.solve(np.linalg.cholesky(smaller.covariance), z.T).T
    chosen, gaps = [], np.full(len(z), 1e9)
    for _ in range(components):
        chosen.append(rng.choice(len(z), p=weights * gaps / (weights @ gaps)))
        gaps = np.minimum(gaps, np.sum((white - white[chosen[-1]]) ** 2, axis=1) + 1e-12)
    means = z[chosen]
    roots = 0.7 * smaller.roots[smaller.log_normal_parts(means).argmax(axis=0)]
    return Mixture(np.full(components, 1 / components), means, roots)


def _refine(
    mixture: Mixture, z: np.ndarray, weights: np.ndarray, size: float, whole: np.ndarray
) -> Mixture:
    d = mixture.dimension
    for _ in range(ITERATIONS):
        parts = mixture.log_normal_parts(z)
        shares = np.exp(parts - parts.max(axis=0)) + 1e-300
        shares *= weights / shares.sum(axis=0)
        mass = shares.sum(axis=1)
        means = shares @ z / mass[:, None]
        gaps = z.T - means[:, :, None]
        scatter = (gaps * shares[:, None, :]) @ gaps.mT
        # A few points' worth of the average shape keeps a small component from collapsing.
        pooled, borrowed = scatter.sum(axis=0) + 1e-6 * whole, (d + 1) / size
        covariances = (scatter + borrowed * pooled) / (mass + borrowed)[:, None, None]
        mixture = Mixture(mass / mass.sum(), means, np.linalg.cholesky(covariances))
    return mixture
