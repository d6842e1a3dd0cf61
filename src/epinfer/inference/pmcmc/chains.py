"""Chains that run with frozen moves, and the draws that they keep."""

from dataclasses import dataclass, field

import numpy as np

from epinfer.inference.pmcmc.moves import MetropolisKernel, Transitions
from epinfer.inference.target import Points

MOST_KEPT = 25_000
"""Draws kept for each chain, unless the target needs more. Then every other one is dropped."""
FEWEST_WEIGHTS = 200


@dataclass(eq=False)
class Chains:
    """Chains whose cycle is `independent` independence steps and then `random_walk` local ones."""

    kernel: MetropolisKernel
    here: Points
    independent: int
    random_walk: int
    steps: int = 0
    accepted: int = 0
    thinning: int = 1
    proposed: int = 0
    log_sums: np.ndarray = field(default_factory=lambda: np.full(2, -np.inf))
    """Of the independent proposals' importance weights, and of their squares."""
    kept: list[Points] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(self.here.z)

    @property
    def acceptance_rate(self) -> float:
        return self.accepted / max(self.steps * self.count, 1)

    def cycle(self, rng: np.random.Generator) -> None:
        """Run one cycle of steps, and record them."""
        if self.independent:
            move = (
                self.kernel.independence_steps
                if np.isnan(self.kernel.log_spacing)
                else self.kernel.importance_steps
            )
            moved, (_, _, log_weights) = move(self.here, self.independent, rng)
            sums = np.logaddexp.reduce([log_weights, 2 * log_weights], axis=1, initial=-np.inf)
            self.log_sums = np.logaddexp(self.log_sums, sums)
            self.proposed += len(log_weights)
            self._record(moved)
        for _ in range(self.random_walk):
            self._record(self.kernel.random_walk_step(self.here, rng))

    def draws(self) -> Points:
        """Return all the kept draws, a step's chains together."""
        self.kept = [Points.join(self.here.take(slice(0)), *self.kept)]
        return self.kept[0]

    def thin_if_long(self, target_ess: float) -> None:
        """Drop every other draw for as long as more are kept than the target needs."""
        while self.steps > max(MOST_KEPT, 4 * target_ess / self.count) * self.thinning:
            draws = self.draws()
            kept = draws.take(np.arange(len(draws.z)) // self.count % 2 == 0)
            self.kept, self.thinning = [kept], 2 * self.thinning

    def log_evidence(self) -> tuple[float, float] | None:
        """Estimate the log evidence and its error, from the proposals as an importance sample."""
        total, squares = self.log_sums
        size = np.exp(2 * total - squares) if total > -np.inf else 0
        if size < FEWEST_WEIGHTS:
            return None
        variance = max(1 / size - 1 / self.proposed, 0)
        return float(total - np.log(self.proposed)), float(np.sqrt(variance))

    def _record(self, moved: Transitions) -> None:
        step = self.steps + np.arange(len(moved.accepted)) // self.count
        self.kept.append(moved.points.take(step % self.thinning == 0))
        self.here = moved.points.take(slice(-self.count, None))
        self.steps = int(step[-1]) + 1
        self.accepted += int(moved.accepted.sum())
