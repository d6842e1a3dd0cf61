"""A network's posterior for given data, in the prior's unconstrained coordinates z."""

from dataclasses import dataclass

import numpy as np

from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.inference.neural.estimators.coordinates import Coordinates
from epinfer.inference.neural.estimators.ensemble import Ensemble

SEARCHED, CLIMBERS, TRIES, ROUNDS = 2000, 4, 48, 40


@dataclass(frozen=True, eq=False)
class NeuralPosterior:
    ensemble: Ensemble
    coordinates: Coordinates
    x: np.ndarray
    """The features of one data set, or of several."""

    def draws(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """For a result, so without rare strays. Shaped (data sets, n, parameters)."""
        return self.coordinates.unscale(self.ensemble.sample(self.x, n, rng, strays=False), self.x)

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """For a proposal, so from exactly `log_density`."""
        return self.coordinates.unscale(self.ensemble.sample(self.x, n, rng), self.x)[0]

    def log_density(self, z: np.ndarray) -> np.ndarray:
        u, log_slope = self.coordinates.scale(z, self.x)
        return self.ensemble.log_density(u, self.x) + log_slope

    def log_density_of_values(self, prior: Prior, values: Columns) -> np.ndarray:
        """In the parameters' own units. A whole number's is that at the middle of its stretch."""
        with np.errstate(all="ignore"):
            z = prior.unconstrain(values)
            inside = np.isfinite(z).all(axis=1)
            z[~inside] = 0
            for name, value in prior.constrain(z).items():  # Only whole numbers get rounded.
                inside &= (value != np.floor(value)) | (np.abs(value - values[name]) < 1e-6)
            return np.where(inside, self.log_density(z) - prior.log_jacobian(z), -np.inf)

    def mode(self, prior: Prior, rng: np.random.Generator) -> np.ndarray:
        """The z of greatest density in the parameters' own units, by climbing from the best draws.

        The search keeps to the box that the draws span. Right at a bound, the density rests on
        the estimator's tails, and may grow without limit though it holds no mass.
        """

        def height(z: np.ndarray) -> np.ndarray:
            return self.log_density(z) - prior.log_jacobian(z)

        z = self.sample(SEARCHED, rng)
        low, high = np.quantile(z, [0.002, 0.998], axis=0)
        z = z.clip(low, high)
        points, reach = z[np.argsort(height(z))[-CLIMBERS:]], np.full((CLIMBERS, 1, 1), 0.3)
        for _ in range(ROUNDS + 4 * z.shape[1]):
            steps = np.subtract(*z[rng.integers(SEARCHED, size=(2, CLIMBERS, TRIES))])
            steps[:, 0] = 0
            tried = (points[:, None] + reach * steps).clip(low, high)
            best = height(tried.reshape(-1, z.shape[1])).reshape(CLIMBERS, TRIES).argmax(axis=1)
            points = tried[np.arange(CLIMBERS), best]
            reach[best == 0] *= 0.5
        return points[height(points).argmax()]
