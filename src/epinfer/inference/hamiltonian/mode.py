"""The chains that sample one mode."""

from typing import NamedTuple

import numpy as np

from epinfer.inference.hamiltonian.chain import Chain, Tuning, advance
from epinfer.inference.hamiltonian.curvature import Surveyor
from epinfer.inference.hamiltonian.transport import Transport, Transported

PROBING_GRADIENTS, MOST_PROBES, MOST_JUDGED = 3000, 100, 400


class Draws(NamedTuple):
    """Draws, each array shaped by chain and draw."""

    positions: np.ndarray
    stats: dict[str, np.ndarray]


class ModeChains:
    """Chains that share a transport, and tune their own step sizes."""

    def __init__(self, surveyor: Surveyor, chains: int, rng: np.random.Generator) -> None:
        self.surveyor, self.count, self.rng = surveyor, chains, rng
        self.chains: list[Chain] = []
        self._densities: list[Transported] = []
        self._spent = np.zeros(2, int)

    def begin(self, transport: Transport, tuning: Tuning, starts: np.ndarray | None = None) -> None:
        """Make new chains: from these positions, or else scattered about the centre."""
        self.close()
        self.tuning = tuning
        target, self._spent = self.surveyor.target, self.counts
        self.transport, self.density = transport, Transported(self.surveyor.density, transport)
        self._densities = [Transported(target.density(), transport) for _ in range(self.count)]
        if starts is None:
            ys = np.array([self._scattered() for _ in self._densities])
        else:
            ys = transport.inverse(starts)[0]
        pairs = zip(self._densities, ys, strict=True)
        self.chains = [
            Chain(density, y.copy(), tuning, int(self.rng.integers(2**63))) for density, y in pairs
        ]
        self._positions = np.empty((self.count, 0, target.size))

    def retune(self, tuning: Tuning, count: int) -> bool:
        """Start again, if the tuning is new or a transport fitted to the first draws is better."""
        drawn = self.positions(count)
        points = np.concatenate(drawn)
        probes = int(np.clip(PROBING_GRADIENTS // points.shape[1], 2, MOST_PROBES))
        fitted = self.surveyor.transport(points, _spaced(points, probes))
        judged = _spaced(points, MOST_JUDGED)
        best = min(self.transport, fitted, key=lambda x: self.surveyor.unevenness(x, judged))
        if changed := best is fitted or tuning != self.tuning:
            self.begin(best, tuning, drawn[:, -1])
        return changed

    def cut_short(self, count: int, threads: int) -> int:
        """Take the next draws as they come, though warm-up has not finished. Returns `count`."""
        for chain in self.chains:
            chain.warmup += min(chain.made, 0)
        advance(self.chains, count, threads, lambda: True)
        return count

    @property
    def made(self) -> int:
        """The draws of the chain that has fewest."""
        return min(chain.made for chain in self.chains)

    @property
    def counts(self) -> np.ndarray:
        """The gradients that all its chains have taken, and those that failed."""
        return self._spent + sum(density.counts for density in self._densities)

    def standard(self, count: int, first: int = 0) -> np.ndarray:
        """Return each chain's first draws, in the transport's coordinates."""
        return np.stack([chain.positions(first, count) for chain in self.chains])

    def positions(self, count: int) -> np.ndarray:
        """Return each chain's first draws."""
        if count > (known := self._positions.shape[1]):
            ys = self.standard(count, known)
            more = self.density.positions(np.concatenate(ys)).reshape(ys.shape)
            self._positions = np.hstack([self._positions, more])
        return self._positions[:, :count]

    def draws(self, count: int) -> Draws:
        """Return each chain's first draws, with what the sampler recorded."""
        each = [chain.stats(count) for chain in self.chains]
        stats = {name: np.stack([own[name] for own in each]) for name in each[0]}
        return Draws(self.positions(count), stats)

    def close(self) -> None:
        for chain in self.chains:
            chain.close()

    def _scattered(self) -> np.ndarray:
        """Draw a start, drawn in towards the centre until it is no wild outlier."""
        y = self.rng.standard_normal(self.density.size)
        lowest = self.density(0 * y)[0] - 20 - 5 * len(y)
        for _ in range(60):
            if self.density(y)[0] >= lowest:
                break
            y /= 2
        return y


def _spaced(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
