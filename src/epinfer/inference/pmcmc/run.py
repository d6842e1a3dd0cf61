"""One run of particle MCMC, in short stages, between any two of which it can be saved."""

import time
from dataclasses import replace

import numpy as np

from epinfer.inference.pmcmc.chains import Chains
from epinfer.inference.pmcmc.convergence import WorstDiagnostics, worst_diagnostics
from epinfer.inference.pmcmc.tempering import WarmUp
from epinfer.inference.proposals.mixture import Mixture
from epinfer.inference.settings import PMCMCSettings
from epinfer.inference.target import Target
from epinfer.system.progress import Progress, time_left

FEWEST_STEPS = 16
FRESH_START = 10
"""Proposals for each effective draw that it costs to tune again and start over, at first."""
MOST_RETUNINGS = 6
GOOD_INDEPENDENCE_RATE = 0.1
USUAL_YIELD = 0.5
"""Effective draws for each accepted move, as a first guess at how long a run will take."""


class Run:
    """Warm-up, then chains with frozen moves. Only the last set of chains gives draws."""

    def __init__(
        self,
        target: Target,
        settings: PMCMCSettings,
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
        now = time.monotonic()
        if (self.warm.stop_reason or now > self.deadline) and self.chains.steps >= FEWEST_STEPS:
            return False
        self._report(self.chains)
        self.chains.cycle(self.rng)
        self.sampling_seconds += time.monotonic() - now
        return True

    def by_chain(self, values: np.ndarray) -> np.ndarray:
        """Reshape values that were kept step by step to (chain, draw)."""
        return values.reshape(-1, self.settings.chains).T[:, : self.settings.draws]

    def posterior(self, chains: Chains) -> dict[str, np.ndarray]:
        """Return the reported values of the draws so far."""
        reported = self.target.reported(chains.draws().z)
        return {name: self.by_chain(values) for name, values in reported.items()}

    def diagnose(self, chains: Chains) -> WorstDiagnostics:
        """Return the worst diagnostics of the draws so far."""
        return worst_diagnostics(self.posterior(chains), self.by_chain(chains.draws().z[:, 0]))

    def _begin(self) -> None:
        """Freeze the moves, and start the chains from points spread over the population."""
        warm, settings, count = self.warm, self.settings, self.settings.chains
        kernel, (independent, random_walk) = (
            warm.kernel,
            _cycle(0 if warm.stop_reason else warm.independence_rate),
        )
        if warm.independence_rate <= GOOD_INDEPENDENCE_RATE or not warm.finished:
            kernel = replace(kernel, log_spacing=np.nan)
        if self.walk_sds is not None:
            shape = Mixture(
                np.ones(1), kernel.mixtures.plain.means[:1], np.diag(self.walk_sds)[None]
            )
            kernel = replace(kernel, mixtures=kernel.mixtures._replace(plain=shape), walk_scale=1.0)
            independent, random_walk = 0, 8
        # A costly model takes shorter cycles, so that it still reports and stops on time.
        cut = np.clip(
            (independent + random_walk) * count / self.target.batch_size(kernel.particles),
            1,
            4,
        )
        independent, random_walk = int(np.ceil(independent / cut)), int(np.ceil(random_walk / cut))
        chosen = self.rng.choice(len(warm.points.z), count, replace=count > len(warm.points.z))
        self.chains = Chains(kernel, warm.points.take(chosen), independent, random_walk)
        self.check_at = settings.draws or np.clip(1.5 * settings.target_ess / count, 100, 2000)
        self.expected_steps, self.sampling_seconds = settings.draws or 0.0, 0.0

    def _converged(self, chains: Chains) -> bool:
        """Test for convergence.

        Failing that, plan the next check, or tune again if it is far off.
        """
        settings = self.settings
        if settings.draws:
            return True
        chains.thin_if_long(settings.target_ess)
        worst = self.diagnose(chains)
        if worst.meets(settings):
            return True
        self.expected_steps = chains.steps * max(
            1.05 * settings.target_ess / max(worst.ess, 1), 1.15
        )
        self.check_at = min(self.expected_steps, 2 * chains.steps)
        if self._worth_retuning(chains):
            self.progress("Tuning again, from a slow run", None)
            self.warm.retune(chains.draws())
            self.retunings += 1
            self._begin()
        return False

    def _worth_retuning(self, chains: Chains) -> bool:
        """Test whether a fresh start pays, by counts alone so that a seed fixes the draws."""
        wanted, left = max(self.settings.target_ess, 1000), self.expected_steps - chains.steps
        slow = left * chains.count > FRESH_START * 2**self.retunings * wanted
        slow &= chains.steps * chains.count >= 2 * 2**self.retunings * wanted  # To learn from.
        return slow and self.walk_sds is None and self.retunings < MOST_RETUNINGS

    def _report(self, chains: Chains) -> None:
        stage = f"Sampling with {chains.kernel.particles:,} particles"
        if not chains.accepted:
            self.progress(stage, None)
            return
        guess = self.settings.target_ess / (USUAL_YIELD * chains.accepted) * chains.steps
        done = min(chains.steps / max(self.expected_steps or guess, self.check_at), 1)
        left = time_left(self.sampling_seconds, done, budget=self.deadline - time.monotonic())
        self.progress(stage + left, done)


def _cycle(independence_rate: float) -> tuple[int, int]:
    """Return the independence and random-walk steps in a cycle.

    An accepted independent proposal is a fresh draw, so even a few pay well.
    """
    if independence_rate > GOOD_INDEPENDENCE_RATE:
        return 120, 6
    return (24, 8) if independence_rate > 0.02 else (8, 24)
