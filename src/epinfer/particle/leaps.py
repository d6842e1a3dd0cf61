"""Where leaps are proposed: anywhere that the posterior might be, tails included.

A chain whose proposals miss a tail looks converged until it finds that tail, so this errs wide.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeGuard

import numpy as np

from epinfer.distributions import Distribution, Prior
from epinfer.particle.mixture import Mixture

WIDE_SHARE = 0.2
PRIOR_SHARE = 0.03


class LogScale:
    """Coordinates in which a positive parameter with two bounds is its plain logarithm.

    Data often fix a product, such as a contact rate times the share susceptible. That ridge is
    straight in logs, whereas unconstrained coordinates bend it and draw it out at each bound.
    """

    def __init__(self, prior: Prior) -> None:
        self.parts = {j: part for j, part in enumerate(prior.parts.values()) if _bounded(part)}

    def from_z(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates, and log |d coordinates / dz|."""
        logs, log_jacobian = z.copy(), np.zeros(len(z))
        for j, part in self.parts.items():
            value, log_slope = part.constrain(z[:, j])
            logs[:, j] = np.log(np.maximum(value, 1e-300))
            log_jacobian += log_slope - logs[:, j]
        return logs, log_jacobian

    def to_z(self, logs: np.ndarray) -> np.ndarray:
        """NaN where a value is out of bounds."""
        z = logs.copy()
        for j, part in self.parts.items():
            z[:, j] = part.unconstrain(np.exp(np.minimum(logs[:, j], 700)))
        return z


def _bounded(part: object) -> TypeGuard[Distribution]:
    if not isinstance(part, Distribution) or part.discrete:
        return False
    low, high = part.support()
    return low is not None and high is not None and low >= 0


@dataclass(frozen=True, eq=False)
class Leaps:
    """Half from a mixture in unconstrained coordinates, half from one on the log scale where that
    differs, and a few from the prior."""

    prior: Prior
    mixture: Mixture
    log_mixture: Mixture | None

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        source = rng.choice(3, n, p=self._shares)
        z = self._wide.sample(n, rng)
        if self.log_mixture:
            z[source == 1] = self._scale.to_z(self._wide_in_logs.sample(np.sum(source == 1), rng))
        z[source == 2] = self.prior.draw(np.sum(source == 2), rng)
        return z

    def log_density(self, z: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
        plain, logged, from_prior = self._shares
        density = np.logaddexp(
            np.log(plain) + self._wide.log_density(z), np.log(from_prior) + log_prior
        )
        if not self.log_mixture:
            return density
        logs, log_jacobian = self._scale.from_z(z)
        return np.logaddexp(
            density, np.log(logged) + self._wide_in_logs.log_density(logs) + log_jacobian
        )

    @property
    def _shares(self) -> tuple[float, float, float]:
        logged = (1 - PRIOR_SHARE) / 2 if self.log_mixture else 0.0
        return 1 - PRIOR_SHARE - logged, logged, PRIOR_SHARE

    @cached_property
    def _scale(self) -> LogScale:
        return LogScale(self.prior)

    @cached_property
    def _wide(self) -> Mixture:
        return self.mixture.widened(WIDE_SHARE)

    @cached_property
    def _wide_in_logs(self) -> Mixture:
        assert self.log_mixture is not None
        return self.log_mixture.widened(WIDE_SHARE)
