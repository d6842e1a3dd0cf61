"""Coordinates in which a posterior's ridges are straighter, so that few components cover them."""

from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from epinfer.distributions import Distribution, Prior

BENDING_AXES = 5
"""Only the widest axes are long enough to bend much."""
LEVELS_OFF = 6.0
"""In sds. Further out than any point, a curve is not extrapolated."""


class LogScale:
    """Coordinates in which a positive parameter with two bounds is its plain logarithm.

    Data often fix a product, such as a contact rate times the share susceptible. That ridge is
    straight in logs, whereas unconstrained coordinates bend it and draw it out at each bound.
    """

    def __init__(self, prior: Prior) -> None:
        self.parts = {j: part for j, part in enumerate(prior.parts.values()) if _bounded(part)}

    def from_z(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coordinates, and log |d coordinates / dz|."""
        logs, log_jacobian = z.copy(), np.zeros(len(z))
        for j, part in self.parts.items():
            value, log_slope = part.constrain(z[:, j])
            logs[:, j] = np.log(np.maximum(value, 1e-300))
            log_jacobian += log_slope - logs[:, j]
        return logs, log_jacobian

    def to_z(self, logs: np.ndarray) -> np.ndarray:
        """Invert `from_z`, giving NaN where a value is out of bounds."""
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
class QuadraticShear:
    """A shear along principal axes, widest first, by a quadratic in the axes before each.

    It keeps volumes. Unlike a row of components, it follows a ridge on past the last point.
    """

    centre: np.ndarray
    axes: np.ndarray
    """Takes a point's offset from the centre to its place on each axis, in sds."""
    curves: np.ndarray
    """A row for each of `_products`, and a column for each axis."""

    @classmethod
    def none(cls, d: int) -> "QuadraticShear":
        """Return the identity in d dimensions."""
        return cls(np.zeros(d), np.eye(d), np.zeros((_products(np.zeros((1, d))).size, d)))

    @classmethod
    def fit(cls, x: np.ndarray, weights: np.ndarray) -> "QuadraticShear":
        """Fit to distinct points, whose weights sum to 1. A curve shrinks as it nears chance."""
        d, size, centre = x.shape[1], 1 / np.sum(weights**2), weights @ x
        covariance = (weights * (x - centre).T) @ (x - centre)
        sds = np.sqrt(np.diag(covariance))
        if size < 5 * d + 10 or not (sds > 1e-10 * np.abs(centre)).all():
            return cls.none(d)
        variances, vectors = np.linalg.eigh(covariance / np.outer(sds, sds))
        axes = (vectors / np.sqrt(np.maximum(variances, 1e-12)) / sds[:, None])[:, ::-1]
        u, roots = (x - centre) @ axes, np.sqrt(weights)
        products, curves = _products(u), cls.none(d).curves
        for j in range(1, d):
            used = products[:, : j * (j + 1) // 2]
            inputs = np.column_stack([used, u[:, :j], np.ones(len(u))]) * roots[:, None]
            found = np.linalg.lstsq(inputs, u[:, j] * roots)[0]
            left = np.sum((u[:, j] * roots - inputs @ found) ** 2)
            by_chance = 2 * used.shape[1] / size * left
            trust = 1 - by_chance / max(1 - left, by_chance, 1e-300)
            curves[: used.shape[1], j] = trust * found[: used.shape[1]]
        return cls(centre, axes, curves)

    def warp(self, x: np.ndarray) -> np.ndarray:
        """Straighten the ridge that the points lie on."""
        return x - self._shift((x - self.centre) @ self.axes)

    def unwarp(self, warped: np.ndarray) -> np.ndarray:
        """Invert `warp`. Each pass settles one more axis."""
        u = sheared = (warped - self.centre) @ self.axes
        for _ in range(min(u.shape[1], BENDING_AXES) - 1):
            u = sheared + _products(u) @ self.curves
        return warped + self._shift(u)

    def _shift(self, u: np.ndarray) -> np.ndarray:
        return _products(u) @ (self.curves @ np.linalg.inv(self.axes))


def _products(u: np.ndarray) -> np.ndarray:
    """Multiply each pair of the widest axes, in order of the later of the two."""
    widest = u[:, :BENDING_AXES]
    widest = widest / np.hypot(1, widest / LEVELS_OFF)
    later, earlier = np.tril_indices(widest.shape[1])
    return widest[:, later] * widest[:, earlier]
