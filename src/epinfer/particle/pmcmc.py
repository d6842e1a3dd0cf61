"""Particle marginal Metropolis-Hastings that tunes itself and stops when it has converged."""

import time
from dataclasses import asdict, replace
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from epinfer.counts import Problem
from epinfer.particle.chains import Chains
from epinfer.particle.mixture import Mixture
from epinfer.particle.settings import Settings
from epinfer.particle.target import Target
from epinfer.particle.warmup import WarmUp
from epinfer.progress import Progress, silent
from epinfer.results import Fit, convergence

FEWEST_STEPS = 16
FIRST_PATIENCE = 5
"""Proposals for each effective draw wanted, after which a slow run is used to tune again."""
MOST_RETUNINGS = 6
WORK_PER_CYCLE = 200_000_000


class Standing(NamedTuple):
    """The worst diagnostics, and the values that they belong to."""

    ess: float
    least_sampled: str
    r_hat: float
    least_mixed: str

    def meets(self, settings: Settings) -> bool:
        return self.ess >= settings.target_ess and self.r_hat < settings.target_r_hat


def pmcmc(
    problem: Problem,
    settings: Settings,
    seed: int,
    *,
    start: np.ndarray | None = None,
    threads: int | None = None,
    progress: Progress = silent,
) -> Fit:
    """Fit a problem. `start` holds unconstrained points to warm up from, in place of the prior."""
    began = time.monotonic()
    progress("Compiling the model", None)
    target = Target(problem, threads)
    import_module("arviz_stats.base")  # A second of loading that is no part of inference.
    compiled = time.monotonic()
    run = _Run(target, settings, np.random.default_rng(seed), progress)
    run.warm.run(start)
    run.sample()
    seconds = {"compile": compiled - began, "inference": time.monotonic() - compiled}
    return run.result(seed, seconds)


class _Run:
    def __init__(
        self, target: Target, settings: Settings, rng: np.random.Generator, progress: Progress
    ) -> None:
        self.target, self.settings, self.rng, self.progress = target, settings, rng, progress
        self.walk_sds = settings.walk_sds(target.prior.names)
        now = time.monotonic()
        self.deadline = now + settings.max_seconds
        size = settings.population or max(200 + 40 * len(target.prior.names), settings.chains)
        until = now + settings.max_seconds * 2 / 3
        self.warm = WarmUp(target, size, settings.particles, rng, until, progress)
        self.interrupted = False

    def sample(self) -> None:
        settings = self.settings
        fixed = settings.draws or settings.proposal
        self._begin()
        try:
            for attempt in range(0 if fixed else MOST_RETUNINGS):
                patience = FIRST_PATIENCE * 2**attempt * max(settings.target_ess, 1000)
                if self._advance(patience / settings.chains):
                    return
                self.progress("Tuning again, from a slow run", None)
                self.warm.retune(self.chains.draws())
                self._begin()
            self._advance(np.inf)
        except KeyboardInterrupt:
            if not self.chains.steps:
                raise
            self.interrupted = True

    def _begin(self) -> None:
        """Freeze the moves, and start the chains from points spread over the population."""
        warm, count = self.warm, self.settings.chains
        mover, (leaps, walks) = warm.mover, _cycle(warm.leap_rate)
        if self.walk_sds is not None:
            shape = Mixture(np.ones(1), mover.mixture.means[:1], np.diag(self.walk_sds)[None])
            mover, leaps, walks = replace(mover, mixture=shape, stride=1.0), 0, 8
        # A costly model takes shorter cycles, so that it still reports and stops on time.
        shorten = (leaps + walks) * count * mover.particles * self.target.filters.ticks
        if (shorten := shorten / WORK_PER_CYCLE) > 1:
            leaps, walks = (int(np.ceil(steps / shorten)) for steps in (leaps, walks))
        chosen = self.rng.choice(len(warm.points.z), count, replace=count > len(warm.points.z))
        self.chains = Chains(mover, warm.points.take(chosen), leaps, walks, self.rng)
        self.began = time.monotonic()

    def _advance(self, patience: float) -> bool:
        """Run until the end (True), or until it is clear by `patience` steps that it is far off."""
        settings, chains = self.settings, self.chains
        if settings.draws:
            self._run_to(settings.draws, settings.draws)
            return True
        check_at, expected = max(settings.target_ess * 1.5 / chains.count, 100), None
        while self._run_to(check_at, expected):
            chains.thin_if_long()
            standing = self._standing()
            if standing.meets(settings):
                break
            done = min(standing.ess / settings.target_ess, 1)
            expected = chains.steps * max(1.05 / max(done, 0.01), 1.15)
            slow = chains.steps >= patience and expected > 3 * chains.steps
            if slow and self._time_to_start_again():
                return False
            check_at = min(expected, 2 * chains.steps)
        return True

    def _time_to_start_again(self) -> bool:
        now = time.monotonic()
        return self.deadline - now > 3 * (now - self.began)

    def _run_to(self, steps: float, expected: float | None) -> bool:
        """False if the budget ran out first. `expected` is how many steps the run may need."""
        chains = self.chains
        while chains.steps < steps:
            if (now := time.monotonic()) > self.deadline and chains.steps >= FEWEST_STEPS:
                return False
            stage = f"Sampling with {chains.mover.particles:,} particles"
            if expected and chains.steps:
                left = min((now - self.began) * (expected / chains.steps - 1), self.deadline - now)
                self.progress(f"{stage}, about {_duration(left)} left", chains.steps / expected)
            else:
                self.progress(stage, None)
            chains.cycle()
        return True

    def _by_chain(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, self.chains.count).T[:, : self.settings.draws]

    def _posterior(self) -> dict[str, np.ndarray]:
        fitted = self.target.prior.constrain(self.chains.draws().z)
        reported = self.target.problem.parameters.reported(fitted)
        return {name: self._by_chain(values) for name, values in reported.items()}

    def _standing(self) -> Standing:
        # Unless the chains are stuck, a value that never varies is simply known.
        posterior = self._posterior()
        names = [name for name, x in posterior.items() if x.min() < x.max()]
        if not names:
            names = list(self.target.prior.names[:1])
            posterior = {names[0]: self._by_chain(self.chains.draws().z[:, 0])}
        figures = convergence(np.stack([posterior[name] for name in names], axis=2))
        ess = np.nan_to_num(np.fmin(figures.ess_bulk, figures.ess_tail))
        r_hat = np.nan_to_num(figures.r_hat, nan=np.inf)
        return Standing(ess.min(), names[ess.argmin()], r_hat.max(), names[r_hat.argmax()])

    def result(self, seed: int, seconds: dict[str, float]) -> Fit:
        chains, problem, standing = self.chains, self.target.problem, self._standing()
        posterior, evidence = self._posterior(), chains.log_evidence()
        failures = self._failures(standing)
        trusted = evidence if evidence and not failures else (None, None)
        tuned: dict[str, Any] = {"particles": chains.mover.particles, "population": self.warm.size}
        undefined = [name for name, values in posterior.items() if np.isnan(values).any()]
        return Fit(
            posterior=posterior,
            method="pmcmc",
            seed=seed,
            settings=asdict(self.settings) | tuned | {"thinning": chains.thinning},
            seconds=seconds,
            sample_stats={"log_likelihood_estimate": self._by_chain(chains.draws().log_likelihood)},
            diagnostics={
                "least_ess": standing.ess,
                "greatest_r_hat": standing.r_hat,
                "acceptance_rate": chains.accepted / chains.steps / chains.count,
                "filters": self.target.evaluations,
                "log_evidence_se": trusted[1],
            },
            warnings=(*problem.warnings, *(f"{name} is NaN for some draws." for name in undefined)),
            failures=failures,
            log_evidence=trusted[0],
            model=problem.description(),
            tables=problem.tables(),
        )

    def _failures(self, standing: Standing) -> tuple[str, ...]:
        settings, failures = self.settings, []
        if not self.warm.finished:
            failures.append(
                "Warm-up ended before it reached the posterior, so these draws may be far from "
                "it. Raise --max-seconds, narrow the priors, or give --start values."
            )
        if standing.meets(settings):
            return tuple(failures)
        if self.interrupted:
            cause, advice = "The run was interrupted", "Let it run longer."
        elif settings.draws and self.chains.steps >= settings.draws:
            cause, advice = (
                f"The {settings.draws:,} draws a chain are done",
                "Ask for more --draws.",
            )
        else:
            cause, advice = (
                f"The budget of {settings.max_seconds:g} s ended",
                "Raise --max-seconds.",
            )
        if self.chains.accepted < 0.05 * self.chains.steps * self.chains.count:
            advice += (
                " Few proposals were accepted: use more --particles, or an observation "
                "distribution with more spread, such as NegBinomial."
            )
        failures.append(
            f"{cause} before the chains converged. The effective sample size of "
            f"{standing.least_sampled} is {standing.ess:,.0f} (wanted: {settings.target_ess:,.0f}) "
            f"and the R-hat of {standing.least_mixed} is {standing.r_hat:.3f} (wanted: under "
            f"{settings.target_r_hat:g}). {advice}"
        )
        return tuple(failures)


def _cycle(leap_rate: float) -> tuple[int, int]:
    """Leaps and walks in a cycle. An accepted leap is a fresh draw, so even a few pay well."""
    if leap_rate > 0.1:
        return 60, 4
    return (24, 8) if leap_rate > 0.02 else (8, 24)


def _duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
