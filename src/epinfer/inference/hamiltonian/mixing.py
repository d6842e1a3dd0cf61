"""Draws from separate modes, put together in proportion to the modes' masses.

Space is divided among the summits, and each mode's chains own some of those parts. Only their
draws inside that territory count, and only its mass, so a chain that strays is counted once.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epinfer.inference.hamiltonian.bridge import log_integral
from epinfer.inference.hamiltonian.mode import Draws, ModeChains
from epinfer.inference.hamiltonian.summits import Summit

VISITED = 0.05
"""The share of a mode's first draws that shows its chains to reach a summit."""


class Weighed(NamedTuple):
    """The log of each mode's mass, and its standard error."""

    logs: np.ndarray
    errors: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return np.exp(self.logs - np.logaddexp.reduce(self.logs))

    @property
    def share_error(self) -> float:
        """About the greatest standard error of a share."""
        odds = self.shares * (1 - self.shares)
        return math.hypot(*odds[odds > 1e-6] * self.errors[odds > 1e-6])

    @property
    def log_evidence(self) -> tuple[float, float]:
        """The log of their sum, and its standard error."""
        counted = ~(self.shares < 1e-6)
        error = math.hypot(*self.shares[counted] * self.errors[counted])
        return float(np.logaddexp.reduce(self.logs)), error


class Territories:
    """Which mode's chains answer for each summit."""

    def __init__(self, summits: list[Summit]) -> None:
        self.summits, self.owners = summits, np.full(len(summits), -1)

    def is_owned(self, summit: int) -> bool:
        return bool(self.owners[summit] >= 0)

    def claim(self, positions: np.ndarray) -> bool:
        """Give a new mode the summits that its draws reach, unless they are mostly another's."""
        nearest = np.argmax([summit.log_density(positions) for summit in self.summits], axis=0)
        shares = np.bincount(nearest, minlength=len(self.summits)) / len(positions)
        if shares[self.owners >= 0].sum() > 0.5:
            return False
        self.owners[(shares >= min(VISITED, shares.max())) & (self.owners < 0)] = (
            self.owners.max() + 1
        )
        return True

    def weigh(self, modes: Sequence[ModeChains], count: int, rng: np.random.Generator) -> Weighed:
        """Measure the mass of each mode's territory."""
        found = []
        for number, mode in enumerate(modes):

            def log_density(ys: np.ndarray, number: int = number) -> np.ndarray:
                density = modes[number].density
                logs = np.array([density(y)[0] for y in ys])
                owners = self._owners_of(density.positions(ys)) if modes[1:] else number
                return np.where(owners == number, logs, -np.inf)

            positions, stats = mode.draws(count)
            inside = self._owners_of(np.concatenate(positions)) == number if modes[1:] else ...
            ys, heights = np.concatenate(mode.standard(count)), stats["lp"].ravel()
            found.append(log_integral(log_density, ys[inside], heights[inside], rng))
        logs, errors = np.array(found).T
        return Weighed(np.nan_to_num(logs, nan=-np.inf), errors)

    def mixed(
        self, modes: Sequence[ModeChains], count: int, rng: np.random.Generator
    ) -> tuple[Draws, Weighed | None]:
        """Return `count` draws a chain from the whole posterior, and the masses of any modes."""
        weighed = self.weigh(modes, count, rng) if modes[1:] else None
        if weighed is None or weighed.logs.max() == -np.inf:
            return modes[0].draws(count), weighed
        each = [mode.draws(count) for mode in modes]
        total = each[0].stats["lp"].size
        evenly = (rng.permutation(total) + rng.random()) / total
        chosen, rows = np.searchsorted(weighed.shares.cumsum()[:-1], evenly), np.empty(total, int)
        for number in np.unique(chosen):
            pool = np.flatnonzero(self._owners_of(np.concatenate(each[number].positions)) == number)
            places = np.linspace(0, len(pool) - 1, np.sum(chosen == number)).round().astype(int)
            rows[chosen == number] = number * total + pool[places]

        def taken(arrays: list[np.ndarray]) -> np.ndarray:
            return np.concatenate(np.concatenate(arrays))[rows].reshape(arrays[0].shape)

        stats = {name: taken([x.stats[name] for x in each]) for name in each[0].stats}
        return Draws(taken([x.positions for x in each]), stats), weighed

    def _owners_of(self, positions: np.ndarray) -> np.ndarray:
        owned = np.flatnonzero(self.owners >= 0)
        logs = [self.summits[number].log_density(positions) for number in owned]
        return self.owners[owned[np.argmax(logs, axis=0)]]
