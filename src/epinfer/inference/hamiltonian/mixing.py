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

KEPT_TO, OFTEN, DESERTED = 0.25, 0.04, 0.1
"""Shares of a mode's draws: at the summit that it keeps, that arrive at one which it takes too,
and in its territory if it is to lose that."""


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

    def claim(self, summit: int, positions: np.ndarray) -> bool:
        """Give a new mode the summit that its chains keep to, and any that they often go on to.

        `positions` is by chain and draw. False if that leaves the mode with none.
        """
        logs = [x.log_density(np.concatenate(positions)) for x in self.summits]
        nearest = np.argmax(logs, axis=0).reshape(positions.shape[:2])
        arrivals = nearest[:, 1:][nearest[:, 1:] != nearest[:, :-1]]
        shares, reached = (
            np.bincount(x.ravel(), minlength=len(logs)) / nearest.size for x in (nearest, arrivals)
        )
        home = summit if shares[summit] >= KEPT_TO else int(shares.argmax())
        if self.is_owned(home):
            return False
        free = (reached >= OFTEN) & (self.owners < 0)
        self.owners[free | (np.arange(len(logs)) == home)] = self.owners.max() + 1
        return True

    def weigh(self, modes: Sequence[ModeChains], count: int, rng: np.random.Generator) -> Weighed:
        """Measure the mass of each mode's territory."""
        found = []
        for number, mode in enumerate(modes[1:], 1):
            if np.mean(self._owners_of(np.concatenate(mode.positions(count))) == number) < DESERTED:
                self.owners[self.owners == number] = -1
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
