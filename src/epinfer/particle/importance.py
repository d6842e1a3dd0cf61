"""An approximate posterior made exact, by weighting its draws with the particle filter.

The filter's estimate is unbiased, so the weighted draws aim at the exact posterior whatever the
particle count (Tran et al. 2013). A proposal that gives poor weights is adapted; if that fails
too, particle MCMC goes on from the best draws.
"""

import math
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from epinfer.counts import Problem
from epinfer.particle.blends import FromPrior, Proposal, widened
from epinfer.particle.mixture import fit_proposal
from epinfer.particle.pmcmc import pmcmc
from epinfer.particle.settings import ON_GPU, Settings
from epinfer.particle.target import Target, load_target
from epinfer.particle.tuning import FEWEST_PARTICLES, NOISE, measure_noise, scaled_particles
from epinfer.particle.weights import Weighted, least_ess, pareto_k, resample
from epinfer.progress import Progress, silent
from epinfer.results import Fit
from epinfer.runtime import Device, device_name, on_gpu, whole_number

PILOT = 1000
GOOD, USABLE = 0.15, 0.02
"""Effective draws a filter: enough to stop adapting, and the least that beats particle MCMC."""
MOST_ADAPTATIONS = 15
MOST_RUNS = 3
MARGIN = 1.12
"""Resampling costs a little of the weights' effective size."""
WORST_K = 0.7
WORK_AT_ONCE, ROUGH_WORK = 200_000_000, 1_000_000_000
"""In particle-steps."""


@dataclass(frozen=True, kw_only=True)
class Aims:
    """What a user may override."""

    target_ess: float = 2500
    particles: int | None = None
    draws: int | None = None
    """Equally weighted draws to return. Default: four for each effective draw aimed at."""
    max_seconds: float = 1800

    def __post_init__(self) -> None:
        self.for_pmcmc(self.max_seconds)
        whole_number("target_ess", math.ceil(min(self.target_ess, 1e18)), most=1_000_000)
        if self.draws is not None:
            whole_number("draws", self.draws, most=10_000_000)

    def for_pmcmc(self, seconds: float) -> Settings:
        return Settings(target_ess=self.target_ess, particles=self.particles, max_seconds=seconds)


def correct(
    problem: Problem,
    proposal: Proposal,
    aims: Aims,
    seed: int,
    *,
    threads: int | None = None,
    device: Device = "cpu",
    progress: Progress = silent,
) -> Fit:
    """The exact posterior. `diagnostics["route"]` is "weighted", "adapted" or "pmcmc"."""
    target, compiling = load_target(problem, threads, device, progress)
    compiled = time.monotonic()
    run = _Run(target, proposal, aims, np.random.default_rng(seed), progress)
    fit = run.result(seed) if run.weigh() else run.continue_by_pmcmc(seed, threads)
    seconds = {"compile": compiling, "inference": time.monotonic() - compiled}
    return replace(fit, seconds=seconds)


def rough_posterior(
    problem: Problem, proposal: Proposal, seed: int, threads: int | None, device: Device
) -> Fit | None:
    """A small exact sample, or None if it cannot be had for a few seconds' work."""
    if PILOT * FEWEST_PARTICLES * len(problem.clock) > ROUGH_WORK / 5:
        return None
    target, rng = Target(problem, threads, device), np.random.default_rng(seed)
    run = _Run(target, proposal, Aims(target_ess=200), rng, silent)
    run.most_work = ROUGH_WORK
    return fit if run.weigh() and (fit := run.result(seed)).ok else None


class _Run:
    def __init__(
        self,
        target: Target,
        first: Proposal,
        aims: Aims,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.target, self.aims, self.rng, self.progress = target, aims, rng, progress
        self.deadline = time.monotonic() + aims.max_seconds
        self.particles = aims.particles or FEWEST_PARTICLES
        self.pilot = PILOT + 100 * max(len(target.prior.names) - 3, 0)
        self.usual_draws = max(math.ceil(4 * aims.target_ess), 1000)
        self.draws, self.ess = aims.draws or self.usual_draws, 0.0
        self.adaptations, self.interrupted, self.k = 0, False, np.inf
        self.work, self.most_work = 0, math.inf
        self.first = self.proposal = widened(first, FromPrior(target.prior), rng)
        self.weighted = self._draw(self.pilot)

    def weigh(self) -> bool:
        """Whether importance sampling has the last word: it succeeded, or the time ran out."""
        for attempt in range(MOST_RUNS):
            self._tune(insist=attempt > 0)
            if self.weighted.efficiency < USABLE:
                break
            self.ess = 0.0
            try:
                self._extend()
            except KeyboardInterrupt:
                self.interrupted = True
            self.k = pareto_k(self.weighted.log_weight)
            if self._late() or (self.k <= WORST_K and self._enough()):
                return True
        self.k = pareto_k(self.weighted.log_weight)
        return False

    def _draw(self, n: int) -> Weighted:
        z = self.proposal.sample(n, self.rng)
        self.work += n * self.particles * self.target.filters.ticks
        log_prior, log_likelihood = self.target.evaluate(z, self.particles, self.rng)
        with np.errstate(all="ignore"):
            log_weight = log_prior + log_likelihood - self.proposal.log_density(z)
        return Weighted(z, log_likelihood, np.where(log_likelihood > -np.inf, log_weight, -np.inf))

    def _tune(self, insist: bool) -> None:
        """Adapt until the weights are good or stop improving. Each proposal starts afresh."""
        best, stale = 0.0, 0
        while insist or self.weighted.efficiency < GOOD:
            efficiency = self.weighted.efficiency
            stale = stale + 1 if USABLE < efficiency < 1.2 * best else 0
            best = max(best, efficiency)
            if stale == 2 or self.adaptations == MOST_ADAPTATIONS or self._late():
                return
            self.progress(f"Adapting the proposal, round {self.adaptations + 1}", None)
            if not self._adapt(NOISE / 2 if insist else NOISE):
                return
            self.weighted, insist = self._draw(self.pilot), False

    def _adapt(self, noise: float) -> bool:
        """Move the proposal part of the way to the posterior. False if there is no lead to it."""
        z, d = self.weighted.z, len(self.target.prior.names)
        weights = self.weighted.tempered(self.pilot / 8)
        if np.count_nonzero(weights) < 2 * d + 2:
            if self.aims.particles or self.particles >= 16 * FEWEST_PARTICLES:
                return False
            self.particles *= 4
            return True
        if not self.aims.particles:
            best = z[resample(self.weighted.tempered(2 * d + 10), 100, self.rng)]
            measured = measure_noise(self.target, best, self.particles, self.rng)
            # Estimates are noisy far from the posterior too, where more particles are wasted.
            arrived = self.weighted.ess > 5 or self.adaptations % 3 == 2
            if arrived and measured > noise:
                self.particles = scaled_particles(self.particles, measured, noise)
        fitted = fit_proposal(z, weights, self.rng, np.atleast_2d(np.cov(z.T)))
        self.proposal = widened(fitted, self.first, self.rng)
        self.adaptations += 1
        return True

    def _extend(self) -> None:
        """Draw from the frozen proposal until the effective size is reached, or is out of reach."""
        work = WORK_AT_ONCE * self.target.pace
        most = min(max(work // (self.particles * self.target.filters.ticks), 64), 100_000)
        while self.weighted.efficiency >= USABLE and not self._late():
            done = self.weighted.ess / (MARGIN * self.aims.target_ess)
            if done > 0.95:
                self._resample()
                if self._enough():
                    return
                done = self.ess / (1.05 * self.aims.target_ess)
            self.progress(f"Weighting with {self.particles:,} particles", done)
            wanted = len(self.weighted.z) * (1 / done - 1)
            self.weighted = self.weighted.join(self._draw(int(min(max(wanted, 100), most))))

    def _resample(self) -> None:
        """Equal weights, and the least effective size of the weights and of any reported value.

        Repeats stay side by side, so the estimator for Markov chains sees what they cost.
        """
        weighted, problem = self.weighted, self.target.problem
        self.rows = resample(weighted.weights(), max(self.draws, self.usual_draws), self.rng)
        self.reported = problem.parameters.reported(self.target.prior.constrain(weighted.z))
        columns = np.stack(list(self.reported.values()), axis=1)
        self.ess = least_ess(columns, self.rows)

    def _enough(self) -> bool:
        return self.ess >= self.aims.target_ess

    def _late(self) -> bool:
        return self.interrupted or self.work > self.most_work or time.monotonic() > self.deadline

    def _diagnostics(self, route: str) -> dict[str, Any]:
        return {
            "route": route,
            "adaptations": self.adaptations,
            "importance_ess": self.weighted.ess,
            "pareto_k": self.k,
            "proposals": len(self.weighted.z),
            "filters": self.target.evaluations,
        }

    def result(self, seed: int) -> Fit:
        problem, weighted = self.target.problem, self.weighted
        if not self._enough():
            self._resample()
        rows = self.rows[np.arange(self.draws) * len(self.rows) // self.draws]
        reported = {name: values[rows] for name, values in self.reported.items()}
        failures, notes = self._failures(), list(problem.warnings)
        evidence, error = (None, None) if failures else weighted.log_evidence()
        if self.adaptations:
            notes.append("The first proposal gave poor weights, so it was adapted to the data.")
        notes += [
            f"{name} is NaN for some draws." for name, x in reported.items() if np.isnan(x).any()
        ]
        return Fit(
            posterior={name: values[None] for name, values in reported.items()},
            method="importance",
            seed=seed,
            settings=asdict(self.aims)
            | {
                "particles": self.particles,
                "draws": self.draws,
                "device": device_name(self.target.device),
            },
            sample_stats={"log_likelihood_estimate": weighted.log_likelihood[rows][None]},
            diagnostics=self._diagnostics("adapted" if self.adaptations else "weighted")
            | {"ess": min(self.ess, self.draws), "log_evidence_se": error},
            warnings=tuple(notes),
            failures=failures,
            log_evidence=evidence,
            model=problem.description(),
            tables=problem.tables(),
        )

    def _failures(self) -> tuple[str, ...]:
        if self._enough() and self.k <= WORST_K:
            return ()
        cause = f"The budget of {self.aims.max_seconds:g} s ended"
        cause, advice = (
            ("The run was interrupted", "Let it run longer.")
            if self.interrupted
            else (cause, "Raise --max-seconds.")
        )
        return (
            f"{cause} with an effective sample size of {self.ess:,.0f} (wanted: "
            f"{self.aims.target_ess:,.0f}) and a Pareto k of {self.k:.2f} (wanted: at most "
            f"{WORST_K}). {advice}",
        )

    def continue_by_pmcmc(self, seed: int, threads: int | None) -> Fit:
        """From the best draws; or from the prior, if too few are any good to show the way."""
        weights = self.weighted.tempered(self.pilot / 20)
        led = np.count_nonzero(weights) >= 20
        start = self.weighted.z[resample(weights, self.pilot, self.rng)] if led else None
        settings = self.aims.for_pmcmc(max(self.deadline - time.monotonic(), 1e-3))
        problem, progress, device = self.target.problem, self.progress, self.target.device
        settings = replace(settings, **ON_GPU) if on_gpu(device) else settings
        fit = pmcmc(
            problem, settings, seed, start=start, threads=threads, device=device, progress=progress
        )
        note = (
            f"The weights stayed poor (effective size {self.weighted.ess:,.0f} of "
            f"{len(self.weighted.z):,}, Pareto k {self.k:.2f}), so the draws come from particle "
            f"MCMC, started from {'the best of them' if led else 'the prior'}."
        )
        diagnostics = self._diagnostics("pmcmc") | dict(fit.diagnostics)
        diagnostics["filters"] += self.target.evaluations
        diagnostics["ess"] = diagnostics["least_ess"]
        return replace(fit, diagnostics=diagnostics, warnings=(*fit.warnings, note))
