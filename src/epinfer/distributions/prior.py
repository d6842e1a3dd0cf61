"""The joint prior of named parameters, in the unconstrained coordinates that samplers use."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from epinfer.distributions.base import Distribution
from epinfer.errors import InputError

Columns = dict[str, np.ndarray]
Dependent = Callable[[Columns], Distribution]
"""A prior whose arguments depend on the values of earlier parameters."""


class Prior:
    """Priors by name, in order. Arrays have one row a point and one column a parameter.

    `z` always means unconstrained coordinates, where every real point is inside the prior.
    """

    def __init__(self, parts: Mapping[str, Distribution | Dependent]) -> None:
        for name, part in parts.items():
            if not isinstance(part, Distribution) and not callable(part):
                raise InputError(f"The prior of {name} must be a distribution, not {part!r}.")
        self.parts = dict(parts)
        self.names = tuple(parts)

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """n independent draws of z."""
        z, values = np.empty((n, len(self.names))), Columns()
        for j, name, part in self._each(values):
            offset = rng.random(n) if part.discrete else 0.0
            z[:, j] = part.unconstrain(part.sample(rng, n), offset)
            values[name] = part.constrain(z[:, j])[0]
        return z

    def constrain(self, z: np.ndarray) -> Columns:
        """The parameters' values at z, by name."""
        return self.evaluate(z)[0]

    def unconstrain(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """z for the given values; NaN where a value lies outside its prior."""
        known = {name: np.asarray(values[name], float) for name in self.names}
        return np.stack([part.unconstrain(known[name]) for _, name, part in self._each(known)], -1)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """The log density of z, Jacobian included."""
        return self.evaluate(z)[1]

    def log_jacobian(self, z: np.ndarray) -> np.ndarray:
        """log |d values / dz|. Subtract it from a density of z to get one of the values."""
        return self.evaluate(z)[2]

    def evaluate(self, z: np.ndarray) -> tuple[Columns, np.ndarray, np.ndarray]:
        """The values, the log density of z and the log Jacobian, in one pass."""
        values = Columns()
        outside = np.isnan(z).any(axis=-1)
        z = np.where(np.isnan(z), 0, z)  # A later prior must not be given NaN as an argument.
        density, jacobian = np.where(outside, -np.inf, 0), np.zeros(z.shape[:-1])
        with np.errstate(all="ignore"):
            for j, name, part in self._each(values):
                values[name], log_jacobian = part.constrain(z[..., j])
                density += part.log_density(values[name])
                jacobian += log_jacobian
            density += jacobian
        return values, np.where(np.isfinite(density), density, -np.inf), jacobian

    def _each(self, values: Columns) -> Iterator[tuple[int, str, Distribution]]:
        """Each prior in turn, given `values`, which the caller may fill in as it goes."""
        for j, (name, part) in enumerate(self.parts.items()):
            yield j, name, part if isinstance(part, Distribution) else part(values)
