"""The joint prior of named parameters, in the unconstrained coordinates that samplers use."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from epinfer.distributions.base import Distribution
from epinfer.distributions.packing import SCALARS, Packer
from epinfer.errors import InputError

Columns = dict[str, np.ndarray]
NEGLIGIBLE, TRIAL_DRAWS = 0.01, 2000
"""A prior may give this share of its mass to impossible values, as judged from so many draws."""
_Draw = Callable[[str, Distribution, int], tuple[np.ndarray, np.ndarray]]
"""Draws so many of a named parameter, as a column to return and as its values."""


class Dependent(NamedTuple):
    """A prior whose arguments depend on the values of earlier parameters."""

    given: Callable[[Columns], Distribution]
    """It does not check the arguments."""
    error: Callable[[str], InputError]


class Prior:
    """Priors by name, in order. Arrays have one row a point and one column a scalar.

    A parameter with levels is one scalar for each, named as in `rho[adult]`, which `packer`
    gathers again. `z` means unconstrained coordinates, where every real point is inside the prior.
    """

    def __init__(
        self, parts: Mapping[str, Distribution | Dependent], packer: Packer = SCALARS
    ) -> None:
        for name, part in parts.items():
            if not isinstance(part, Distribution | Dependent):
                raise InputError(f"The prior of {name} must be a distribution, not {part!r}.")
        self.parts, self.names, self.packer = dict(parts), tuple(parts), packer

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw n independent values of z."""

        def coordinate(_: str, part: Distribution, size: int) -> tuple[np.ndarray, np.ndarray]:
            z = part.sample_unconstrained(rng, size)
            return z, part.constrain(z)[0]

        return self._drawn(n, coordinate)

    def sample(
        self, n: int, rng: np.random.Generator, held: Mapping[str, float] | None = None
    ) -> Columns:
        """Draw n independent sets of values. A prior that depends on a `held` one sees that."""

        def value(name: str, part: Distribution, size: int) -> tuple[np.ndarray, np.ndarray]:
            x = np.full(size, held[name]) if held and name in held else part.sample(rng, size)
            return x, x

        return dict(zip(self.names, self._drawn(n, value).T.copy(), strict=True))

    def constrain(self, z: np.ndarray) -> Columns:
        """Return the parameters' values at z, by name."""
        return self.evaluate(z)[0]

    def unconstrain(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return z for the given values; NaN where a value lies outside its prior."""
        known = {name: np.asarray(values[name], float) for name in self.names}
        return np.stack([part.unconstrain(known[name]) for _, name, part in self.each(known)], -1)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """Return the log density of z, Jacobian included."""
        return self.evaluate(z)[1]

    def log_jacobian(self, z: np.ndarray) -> np.ndarray:
        """Return log |d values / dz|. Subtract it from a density of z to get one of the values."""
        return self.evaluate(z)[2]

    def evaluate(self, z: np.ndarray) -> tuple[Columns, np.ndarray, np.ndarray]:
        """Return the values, the log density of z and the log Jacobian, in one pass."""
        values = Columns()
        outside = np.isnan(z).any(axis=-1)
        z = np.where(np.isnan(z), 0, z)  # A later prior must not be given NaN as an argument.
        density, jacobian = np.where(outside, -np.inf, 0), np.zeros(z.shape[:-1])
        with np.errstate(all="ignore"):
            for j, name, part in self.each(values):
                values[name], log_jacobian = part.constrain(z[..., j])
                density += np.where(
                    part.possible(), part.log_density_unconstrained(z[..., j]), -np.inf
                )
                jacobian += log_jacobian
        return values, np.where(np.isfinite(density), density, -np.inf), jacobian

    def each(self, values: Columns) -> Iterator[tuple[int, str, Distribution]]:
        """Yield each prior in turn, given `values`, which the caller may fill in as it goes."""
        for j, (name, part) in enumerate(self.parts.items()):
            yield j, name, part if isinstance(part, Distribution) else part.given(values)

    def _drawn(self, n: int, draw: _Draw) -> np.ndarray:
        """Draw n rows, redrawing those that make a later prior impossible if they are rare."""
        rows, error = self._attempt(n, draw)
        while error:
            more, again = self._attempt(TRIAL_DRAWS, draw)
            if again and len(more) < (1 - NEGLIGIBLE) * TRIAL_DRAWS:
                raise again
            rows = np.vstack([rows, more])[:n]
            error = error if len(rows) < n else None
        return rows

    def _attempt(self, n: int, draw: _Draw) -> tuple[np.ndarray, InputError | None]:
        """Return those of n draws that are possible, and why any others are not."""
        rows, values, error = np.empty((n, len(self.names))), Columns(), None
        for j, name, part in self.each(values):
            if isinstance(stated := self.parts[name], Dependent):
                try:
                    part.check()
                except InputError as cause:
                    kept, error = part.possible(), stated.error(str(cause))
                    values.update({earlier: x[kept] for earlier, x in values.items()})
                    rows, part = rows[kept], stated.given(values)
            rows[:, j], values[name] = draw(name, part, len(rows))
        return rows, error
