"""Chains that run with frozen moves, and the draws that they keep."""

import numpy as np

from epinfer.particle.moves import Moved, Mover, Points

MOST_KEPT = 25_000
"""Draws kept for each chain. Past this, every other one is dropped."""
FEWEST_WEIGHTS = 200


class Chains:
    """Each cycle is some leaps and then some walks."""

    def __init__(
        self, mover: Mover, start: Points, leaps: int, walks: int, rng: np.random.Generator
    ) -> None:
        self.mover, self.here, self.rng = mover, start, rng
        self.leaps, self.walks = leaps, walks
        self.count = len(start.z)
        self.steps = self.accepted = 0
        self.thinning = 1
        self._kept: list[Points] = []
        self._weights = 0
        self._log_sums = np.full(2, -np.inf)

    def cycle(self) -> None:
        if self.leaps:
            moved, log_weights = self.mover.leap(self.here, self.leaps, self.rng)
            sums = np.logaddexp.reduce([log_weights, 2 * log_weights], axis=1)
            self._log_sums = np.logaddexp(self._log_sums, sums)
            self._weights += len(log_weights)
            self._record(moved)
        for _ in range(self.walks):
            self._record(self.mover.walk(self.here, self.rng))

    def draws(self) -> Points:
        """All the kept draws, a step's chains together."""
        self._kept = [Points.join(self.here.take(slice(0)), *self._kept)]
        return self._kept[0]

    def thin_if_long(self) -> None:
        while self.steps > MOST_KEPT * self.thinning:
            draws = self.draws()
            kept = draws.take(np.arange(len(draws.z)) // self.count % 2 == 0)
            self._kept, self.thinning = [kept], 2 * self.thinning

    def log_evidence(self) -> tuple[float, float] | None:
        """An estimate and its standard error, from the leaps as an importance sample."""
        total, squares = self._log_sums
        size = np.exp(2 * total - squares) if total > -np.inf else 0
        if size < FEWEST_WEIGHTS:
            return None
        variance = max(1 / size - 1 / self._weights, 0)
        return float(total - np.log(self._weights)), float(np.sqrt(variance))

    def _record(self, moved: Moved) -> None:
        step = self.steps + np.arange(len(moved.accepted)) // self.count
        self._kept.append(moved.points.take(step % self.thinning == 0))
        self.here = moved.points.take(slice(-self.count, None))
        self.steps = int(step[-1]) + 1
        self.accepted += int(moved.accepted.sum())
