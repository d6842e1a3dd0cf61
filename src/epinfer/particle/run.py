"""One run of particle MCMC, in short stages, between any two of which it can be saved."""

import time
from dataclasses import replace

import numpy as np

from epinfer.particle.chains import Chains
from epinfer.particle.convergence import Standing, standing_of
from epinfer.particle.mixture import Mixture
from epinfer.particle.settings import Settings
from epinfer.particle.target import Target
from epinfer.particle.warmup import WarmUp
from epinfer.progress import Progress

FEWEST_STEPS = 16
FIRST_PATIENCE = 5
"""Proposals for each effective draw wanted, after which a slow run is used to tune again."""
MOST_RETUNINGS = 6
WORK_PER_CYCLE = 200_000_000
USUAL_YIELD = 0.35
"""Effective draws for each accepted move, as a first guess at how long a run will take."""


class Run:
    """Warm-up, then chains with frozen moves. Only the last set of chains gives draws."""

    def __init__(
        self,
        target: Target,
        settings: Settings,
        start: np.ndarray | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.target, self.settings, self.start = target, settings, start
        self.rng, self.progress = rng, progress
        self.walk_sds = settings.walk_sds(target.prior.names)
        now = time.monotonic()
        self.deadline = now + settings.max_seconds
        size = settings.population or max(200 + 40 * len(target.prior.names), settings.chains)
        until = now + settings.max_seconds * 2 / 3
        self.warm = WarmUp(target, size, settings.particles, rng, until, progress)
        self.chains: Chains | None = None
        self.retunings = 0
        self.check_at = self.expected_steps = self.sampling_seconds = 0.0

    def advance(self) -> bool:
        """Do a little more; False once the run has converged or its budget is spent."""
        if self.chains is None:
            if not self.warm.advance(self.start):
                self._begin()
            return True
        if self.chains.steps >= self.check_at and self._converged(self.chains):
            return False
        if (now := time.monotonic()) > self.deadline and self.chains.steps >= FEWEST_STEPS:
            return False
        self._report(self.chains)
        self.chains.cycle(self.rng)
        self.sampling_seconds += time.monotonic() - now
        return True

    def by_chain(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, self.settings.chains).T[:, : self.settings.draws]

    def posterior(self, chains: Chains) -> dict[str, np.ndarray]:
        fitted = self.target.prior.constrain(chains.draws().z)
        reported = self.target.problem.parameters.reported(fitted)
        return {name: self.by_chain(values) for name, values in reported.items()}

    def standing(self, chains: Chains) -> Standing:
        return standing_of(self.posterior(chains), self.by_chain(chains.draws().z[:, 0]))

    def _begin(self) -> None:
        """Freeze the moves, and start the chains from points spread over the population."""
        warm, settings, count = self.warm, self.settings, self.settings.chains
        mover, (leaps, walks) = warm.mover, _cycle(warm.leap_rate)
        if self.walk_sds is not None:
            shape = Mixture(np.ones(1), mover.mixture.means[:1], np.diag(self.walk_sds)[None])
            mover, leaps, walks = replace(mover, mixture=shape, stride=1.0), 0, 8
        # A costly model takes shorter cycles, so that it still reports and stops on time.
        work = (
            (leaps + walks) * count * mover.particles * self.target.filters.ticks / self.target.pace
        )
        leaps, walks = (int(np.ceil(n / max(work / WORK_PER_CYCLE, 1))) for n in (leaps, walks))
        chosen = self.rng.choice(len(warm.points.z), count, replace=count > len(warm.points.z))
        self.chains = Chains(mover, warm.points.take(chosen), leaps, walks)
        self.check_at = settings.draws or np.clip(1.5 * settings.target_ess / count, 100, 2000)
        self.expected_steps, self.sampling_seconds = settings.draws or 0.0, 0.0

    def _converged(self, chains: Chains) -> bool:
        """If not, plan the next check, or tune again where the end is far off."""
        settings = self.settings
        if settings.draws:
            return True
        chains.thin_if_long(settings.target_ess)
        standing = self.standing(chains)
        if standing.meets(settings):
            return True
        self.expected_steps = chains.steps * max(
            1.05 * settings.target_ess / max(standing.ess, 1), 1.15
        )
        self.check_at = min(self.expected_steps, 2 * chains.steps)
        if self._worth_retuning(chains):
            self.progress("Tuning again, from a slow run", None)
            self.warm.retune(chains.draws())
            self.retunings += 1
            self._begin()
        return False

    def _worth_retuning(self, chains: Chains) -> bool:
        patience = FIRST_PATIENCE * 2**self.retunings * max(self.settings.target_ess, 1000)
        slow = chains.steps * chains.count >= patience and self.expected_steps > 3 * chains.steps
        affordable = self.deadline - time.monotonic() > 3 * self.sampling_seconds
        return slow and affordable and self.walk_sds is None and self.retunings < MOST_RETUNINGS

    def _report(self, chains: Chains) -> None:
        stage = f"Sampling with {chains.mover.particles:,} particles"
        if not chains.accepted:
            self.progress(stage, None)
            return
        guess = self.settings.target_ess / (USUAL_YIELD * chains.accepted) * chains.steps
        done = min(chains.steps / max(self.expected_steps or guess, self.check_at), 1)
        left = min(self.sampling_seconds * (1 / done - 1), self.deadline - time.monotonic())
        wait = f"{max(left, 1):.0f} s" if left < 100 else f"{left / 60:.0f} min"
        self.progress(f"{stage}, about {wait} left", done)


def _cycle(leap_rate: float) -> tuple[int, int]:
    """Leaps and walks in a cycle. An accepted leap is a fresh draw, so even a few pay well."""
    if leap_rate > 0.1:
        return 60, 4
    return (24, 8) if leap_rate > 0.02 else (8, 24)
