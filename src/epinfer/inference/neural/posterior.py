"""A network's posterior for given data, in the prior's unconstrained coordinates z."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy  # Loads scipy.optimize on first use.

from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.inference.neural.estimators.coordinates import Coordinates
from epinfer.inference.neural.estimators.ensemble import Ensemble, one_blas_thread

SEARCHED, STARTS, STEP = 2000, 4, 1e-7


@dataclass(frozen=True, eq=False)
class NetworkPosterior:
    """An ensemble conditioned on data."""

    ensemble: Ensemble
    coordinates: Coordinates
    x: np.ndarray
    """The features of one data set, or of several."""

    def draws(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw for a result, so without rare strays. Shaped (data sets, n, parameters)."""
        return self.coordinates.unscale(self.ensemble.sample(self.x, n, rng, strays=False), self.x)

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw for a proposal, so from exactly `log_density`."""
        return self.coordinates.unscale(self.ensemble.sample(self.x, n, rng), self.x)[0]

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """Return the log density at each row of z."""
        u, log_slope = self.coordinates.scale(z, self.x)
        return self.ensemble.log_density(u, self.x) + log_slope

    def log_density_of_values(self, prior: Prior, values: Columns) -> np.ndarray:
        """Return the log density in the parameters' own units.

        A whole number's is that at the middle of its stretch.
        """
        with np.errstate(all="ignore"):
            z = prior.unconstrain(values)
            inside = np.isfinite(z).all(axis=1)
            z[~inside] = 0
            for name, value in prior.constrain(z).items():  # Only whole numbers get rounded.
                inside &= (value != np.floor(value)) | (np.abs(value - values[name]) < 1e-6)
            return np.where(inside, self.log_density(z) - prior.log_jacobian(z), -np.inf)

    def mode(self, prior: Prior, rng: np.random.Generator) -> np.ndarray:
        """Return the z of greatest density in the parameters' own units, by multistart L-BFGS-B.

        The search keeps to the box that the draws span. Right at a bound, the density rests on
        the estimator's tails, and may grow without limit though it holds no mass.
        """
        z = self.sample(SEARCHED, rng)
        low, high = np.quantile(z, [0.002, 0.998], axis=0)

        def depth(shares: np.ndarray) -> np.ndarray:
            z = low + shares * (high - low)
            return prior.log_jacobian(z) - self.log_density(z)

        def with_slope(share: np.ndarray) -> tuple[float, np.ndarray]:
            depths = depth(share + STEP * np.eye(len(low) + 1, len(low), -1))  # In one batch.
            return depths[0], (depths[1:] - depths[0]) / STEP

        shares, box = ((z - low) / (high - low + 1e-300)).clip(0, 1), scipy.optimize.Bounds(0, 1)
        starts = shares[depth(shares).argsort()[:STARTS]]
        descend = partial(scipy.optimize.minimize, jac=True, bounds=box, options={"ftol": 1e-5})
        with one_blas_thread():
            found = [descend(with_slope, start) for start in starts]
        return low + min(found, key=lambda result: result.fun).x * (high - low)
