"""The scaled coordinates u in which a network learns, and their map to the prior's z."""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # Loads scipy.special on first use.

from epinfer.distributions import Prior
from epinfer.distributions.continuous import LOG_ROOT_TWO_PI

FARTHEST_SCORE = 7.0
"""Beyond this normal score, a bounded parameter would round onto its bound."""


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A map from all real u into the prior, so that no draw is ever rejected.

    A parameter with two bounds goes by its normal score and not its logit: a posterior that
    touches a bound then has a normal tail, as the estimators do.
    """

    bounded: np.ndarray
    centre: np.ndarray
    trend: np.ndarray
    """A linear regression on the features' means over time. It is zero unless it helps."""
    root: np.ndarray
    """A Cholesky factor of the covariance that is left."""
    limits: np.ndarray
    """Far outside all training draws. They keep draws finite, whatever the data."""

    @classmethod
    def learn(cls, prior: Prior, z: np.ndarray, features: int) -> "Coordinates":
        """Standardise the prior's draws z, with no trend."""
        values = prior.constrain(z[:1])
        parts = (part for _, _, part in prior.each(values))
        bounded = np.array([all(end is not None for end in part.support()) for part in parts])
        w = _to_scores(z, bounded)
        low, high = w.min(axis=0), w.max(axis=0)
        scores = np.minimum(low, -FARTHEST_SCORE), np.maximum(high, FARTHEST_SCORE)
        limits = np.where(bounded, scores, (2 * low - high, 2 * high - low))
        trend = np.zeros((features, len(bounded)))
        return cls(bounded, w.mean(axis=0), trend, np.diag(w.std(axis=0)), limits)

    def with_trend(self, z: np.ndarray, x: np.ndarray) -> "Coordinates":
        """Return coordinates in which the best linear normal posterior is the standard normal."""
        w, inputs = _to_scores(z, self.bounded), x.mean(axis=1, dtype=float)
        gaps = inputs - inputs.mean(axis=0)
        ridge = 1e-4 * len(z) * np.eye(gaps.shape[1])
        trend = np.linalg.solve(gaps.T @ gaps + ridge, gaps.T @ (w - w.mean(axis=0)))
        left = w - inputs @ trend
        covariance = np.atleast_2d(np.cov(left.T)) + 1e-10 * self.root**2
        root = np.linalg.cholesky(covariance)
        return replace(self, centre=left.mean(axis=0), trend=trend, root=root)

    def scale(self, z: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return u and log |du / dz|, for points (n, parameters) and 1 or n data sets' features."""
        w = _to_scores(z, self.bounded)
        logits, scores = z[:, self.bounded], w[:, self.bounded]
        slopes = scipy.special.log_expit(logits) + scipy.special.log_expit(-logits) + scores**2 / 2
        log_slope = (slopes + LOG_ROOT_TWO_PI).sum(axis=1) - np.log(np.diag(self.root)).sum()
        return (w - self._expected(x)) @ np.linalg.inv(self.root).T, log_slope

    def unscale(self, u: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return z, for points shaped (data sets, n, parameters)."""
        z = np.clip(u @ self.root.T + self._expected(x)[:, None], *self.limits)
        for j in np.flatnonzero(self.bounded):
            log_tail = scipy.special.log_ndtr(-np.abs(z[..., j]))
            z[..., j] = np.copysign(np.log1p(-np.exp(log_tail)) - log_tail, z[..., j])
        return z

    def _expected(self, x: np.ndarray) -> np.ndarray:
        return self.centre + x.mean(axis=1, dtype=float) @ self.trend


def _to_scores(z: np.ndarray, bounded: np.ndarray) -> np.ndarray:
    w, logits = z.copy(), z[:, bounded]
    w[:, bounded] = np.copysign(
        scipy.special.ndtri_exp(scipy.special.log_expit(-np.abs(logits))), logits
    )
    return w
