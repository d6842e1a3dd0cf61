"""A run of NUTS: find the modes, tune chains for each, and draw until they have converged."""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from epinfer.distributions.prior import Columns
from epinfer.inference.hamiltonian.chain import Tuning, advance
from epinfer.inference.hamiltonian.curvature import Surveyor
from epinfer.inference.hamiltonian.mixing import Territories, Weighed
from epinfer.inference.hamiltonian.mode import Draws, ModeChains
from epinfer.inference.hamiltonian.settings import HamiltonianSettings
from epinfer.inference.hamiltonian.summits import Search
from epinfer.inference.hamiltonian.target import SmoothTarget, UnservedError
from epinfer.inference.method import Context
from epinfer.inference.pmcmc.convergence import WorstDiagnostics, worst_diagnostics
from epinfer.system.progress import time_left
from epinfer.system.runtime import thread_count

PILOT, FEWEST_DRAWS, MOST_VALUES = 50, 8, 100_000_000
RARE, FREQUENT = 0.001, 0.01
"""Shares of draws that diverge: one that is let pass, and one that fails a fit."""
TIGHTER = (0.95, 0.99)
"""The acceptance rates to aim at in turn, while there are divergences."""
MOST_RETUNINGS, MOST_MODES = 2, 4
SLOW, HOPELESS = 40, 4000
"""Gradients for each draw that call for tuning again, and for each effective one that end it."""


class Outcome(NamedTuple):
    """What a run drew, and how well."""

    draws: Draws
    reported: Columns
    worst: WorstDiagnostics
    weighed: Weighed | None
    """The masses of the modes, unless the run was cut short."""


class Run:
    """One run. If `may_give_up`, it raises `UnservedError` as soon as it is clear that it fails.

    Every choice rests on counts and not on the clock, so a seed fixes the draws.
    """

    def __init__(
        self,
        target: SmoothTarget,
        report: Callable[[np.ndarray], Columns],
        settings: HamiltonianSettings,
        context: Context,
        may_give_up: bool,
    ) -> None:
        """`report` gives the values to judge convergence by, for positions in any shape."""
        self.report, self.settings, self.may_give_up = report, settings, may_give_up
        self.rng, self.progress = np.random.default_rng([context.seed, 1]), context.progress
        self.threads, self.began = thread_count(context.threads), time.monotonic()
        self.surveyor, self.modes = Surveyor(target), list[ModeChains]()
        most = settings.draws or MOST_VALUES // (settings.chains * (target.size + 100))
        self.tuning = Tuning(settings.warmup, settings.target_accept, max(most, PILOT))
        self.retunings = 0
        self.interrupted = self.warmed_up = False
        self.doubt = ""
        """Why it would have given up, had it been allowed to."""

    def sample(self, heights: np.ndarray, weigh: bool = True) -> Outcome:
        """Run, given the scouts' heights. If `weigh`, measure the mass even of a lone mode."""
        try:
            self._explore(heights)
            try:
                outcome = self._converge()
                if weigh and not outcome.weighed and outcome.worst.meets(self.settings):
                    count = outcome.draws.positions.shape[1]
                    weighed = self.territories.weigh(self.modes, count, self.rng)
                    return outcome._replace(weighed=weighed)
                return outcome
            except KeyboardInterrupt:
                self.interrupted = True
                if (made := min(mode.made for mode in self.modes) - 1) < FEWEST_DRAWS:
                    raise
                return self._outcome(made)
        finally:
            for mode in self.modes:
                mode.close()

    def going(self) -> bool:
        """Test whether any of the budget is left."""
        return time.monotonic() - self.began < self.settings.max_seconds

    def _explore(self, heights: np.ndarray) -> None:
        """Start chains at each summit that the chains before them do not reach."""
        self.progress("Warm-up: searching for modes", None)
        search, settings = Search(self.surveyor, self.rng, self.going), self.settings
        summits = search.run(heights)
        if search.rough:
            self._give_up("its likelihood is too rough, as a chaotic model's is")
        self.territories = lands = Territories(summits)
        for number, summit in enumerate(summits):
            if lands.is_owned(number) or (self.modes and not self.going()):
                continue
            self.modes.append(mode := ModeChains(self.surveyor, settings.chains, self.rng))
            mode.begin(summit.transport, self.tuning)
            if len(summits) == 1 or not self._advance([mode], PILOT):
                break
            if not lands.claim(number, mode.positions(PILOT)):
                self.modes.pop().close()
            if len(self.modes) > MOST_MODES:
                self._give_up("it has many separate modes")
                break
        self.warmed_up = self.going()

    def _converge(self) -> Outcome:
        settings, count = self.settings, PILOT
        most = self.tuning.most_draws
        first = settings.draws or math.ceil(
            np.clip(1.4 * settings.target_ess / settings.chains, PILOT, most)
        )
        while self._advance(self.modes, count):
            piloting = count < first or count == PILOT != first
            outcome = None if piloting else self._outcome(count)
            if self._retuned(count, outcome):
                count = PILOT
            elif outcome is None:
                count = min(first, 8 * count)  # A long run should not find its faults late.
            elif settings.draws or count >= most or outcome.worst.meets(settings):
                return outcome
            else:
                short = 1.05 * settings.target_ess / max(outcome.worst.ess, 1)
                count = min(math.ceil(count * np.clip(short, 1.2, 3)), most)
        if (made := min(mode.made for mode in self.modes)) >= FEWEST_DRAWS:
            return self._outcome(made)
        self.warmed_up = False
        while self.modes[1:]:
            self.modes.pop().close()
        return self._outcome(self.modes[0].cut_short(FEWEST_DRAWS, self.threads))

    def _retuned(self, count: int, outcome: Outcome | None) -> bool:
        """Tune again and start over, if the chains diverge or crawl and that may yet help."""
        stats = [mode.draws(count).stats for mode in self.modes]
        diverged, steps = (max(x[name].mean() for x in stats) for name in ("diverging", "n_steps"))
        total = count * self.settings.chains
        tighter = [x for x in TIGHTER if x > self.tuning.target_accept]
        diverging = diverged > max(RARE, 1 / total)
        stuck = outcome is not None and total >= 1000 and outcome.worst.ess < total / 20
        crawling = self.retunings < (MOST_RETUNINGS if stuck else steps > SLOW)
        if crawling or (diverging and tighter):
            if diverging and tighter:
                self.tuning = self.tuning._replace(target_accept=tighter[0])
            self.retunings += 1
            if any([mode.retune(self.tuning, count) for mode in self.modes]):  # noqa: C419
                return True
        if diverged > FREQUENT + 2 * math.sqrt(FREQUENT / total) * (outcome is None):
            self._give_up(f"{diverged:.0%} of its paths ran into a wall or a cliff")
        if outcome and stuck and not crawling and steps * total > HOPELESS * outcome.worst.ess:
            self._give_up("its chains did not mix")
        return False

    def _give_up(self, reason: str) -> None:
        if self.may_give_up:
            raise UnservedError(reason)
        self.doubt = self.doubt or reason

    def _advance(self, modes: Sequence[ModeChains], count: int) -> bool:
        """Draw until each chain has `count`. False if the budget ends first."""
        chains, began = [chain for mode in modes for chain in mode.chains], time.monotonic()
        before, warmup = np.mean([chain.made for chain in chains]), self.settings.warmup

        def going() -> bool:
            made = np.mean([chain.made for chain in chains])
            stage = "Sampling" if count > PILOT else "Warm-up: tuning the chains"
            left = time_left(time.monotonic() - began, (made - before) / max(count - before, 1), 5)
            self.progress(stage + left, float((made + warmup) / (count + warmup)))
            return self.going()

        advance(chains, count, self.threads, going)
        return min(mode.made for mode in modes) >= count

    def _outcome(self, count: int) -> Outcome:
        draws, weighed = self.territories.mixed(self.modes, count, self.rng)
        reported = self.report(draws.positions)
        latent = _least_mixed(draws.positions[..., self.surveyor.target.head :])
        worst = worst_diagnostics(reported | latent, draws.positions[..., 0])
        return Outcome(draws, reported, worst, weighed)


def _least_mixed(latents: np.ndarray) -> Columns:
    """Pick out the latent value on which the halves of the chains agree least, if there is one."""
    if not latents.size or not (half := latents.shape[1] // 2):
        return {}
    halves = np.concatenate([latents[:, :half], latents[:, -half:]])
    apart = halves.mean(axis=1).var(axis=0) / (halves.var(axis=1).mean(axis=0) + 1e-300)
    return {"a latent value": latents[..., apart.argmax()]}
