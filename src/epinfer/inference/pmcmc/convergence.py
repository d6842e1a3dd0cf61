"""Whether the chains have converged, and what to do if not."""

from typing import NamedTuple, Protocol

import numpy as np

from epinfer.inference.pmcmc.chains import Chains
from epinfer.inference.settings import PMCMCSettings
from epinfer.inference.target import Target
from epinfer.results import convergence
from epinfer.system.progress import in_words

USUAL_FILTERS = 8000
"""What a fit with default settings takes at the least, warm-up included."""
UNFINISHED = "Warm-up ended before it reached the posterior, so these draws may be far from it."


class Targets(Protocol):
    """The settings that say when chains have converged."""

    @property
    def target_ess(self) -> float: ...
    @property
    def target_r_hat(self) -> float: ...


class WorstDiagnostics(NamedTuple):
    """The worst diagnostics, and the values that they belong to."""

    ess: float
    least_sampled: str
    r_hat: float
    least_mixed: str

    def meets(self, settings: Targets) -> bool:
        """Test whether both figures reach their targets."""
        return self.ess >= settings.target_ess and self.r_hat < settings.target_r_hat

    def against(self, settings: Targets) -> str:
        """Set both figures beside their targets, in a sentence."""
        return (
            f"The effective sample size of {self.least_sampled} is {self.ess:,.0f} (wanted: "
            f"{settings.target_ess:,.0f}) and the R-hat of {self.least_mixed} is {self.r_hat:.3f} "
            f"(wanted: under {settings.target_r_hat:g})."
        )


def worst_diagnostics(posterior: dict[str, np.ndarray], z: np.ndarray) -> WorstDiagnostics:
    """Return the least effective size and the greatest R-hat.

    `z` is any unconstrained coordinate, which stands in if no reported value varies: a whole
    number may be known for certain, but then z still moves unless the chains are stuck.
    """
    varying = {name: x for name, x in posterior.items() if x.min() < x.max()}
    varying = varying or {next(iter(posterior)): z}
    names, figures = list(varying), convergence(np.stack(list(varying.values()), axis=2))
    ess = np.nan_to_num(np.fmin(figures.ess_bulk, figures.ess_tail))
    r_hat = np.nan_to_num(figures.r_hat, nan=np.inf)
    return WorstDiagnostics(ess.min(), names[ess.argmin()], r_hat.max(), names[r_hat.argmax()])


def too_slow(target: Target, particles: int, seconds_each: float) -> str:
    """Say that a fit cannot end within its budget, and what would help."""
    needs = f"With the {particles:,} particles or more that it needs, a"
    return (
        f"{needs if target.stochastic else 'A'} filter takes {seconds_each:.2g} s, and a fit would "
        f"take over {in_words(USUAL_FILTERS * seconds_each)}. Raise --max-seconds, or use "
        f"{target.remedies.slow}."
    )


def too_noisy(target: Target, particles: int) -> str:
    """Say that no count of particles is enough, and what would help."""
    return (
        f"Even {particles:,} particles cannot estimate the likelihood, as the observations are far "
        f"more precise than the model's own noise. Use {target.remedies.noisy}."
    )


def why_stopped(interrupted: bool, budget: float) -> tuple[str, str]:
    """Return what cut a run short, and the advice for it."""
    if interrupted:
        return "The run was interrupted", "Let it run longer."
    return f"The budget of {budget:g} s ended", "Raise --max-seconds."


def failures(
    worst: WorstDiagnostics,
    settings: PMCMCSettings,
    chains: Chains,
    warmed_up: bool,
    interrupted: bool,
) -> tuple[str, ...]:
    """Return each way in which the run fell short, with advice."""
    advice = "Raise --max-seconds, narrow the priors, or give --start values."
    found = () if warmed_up else (f"{UNFINISHED} {advice}",)
    if worst.meets(settings):
        return found
    cause, advice = why_stopped(interrupted, settings.max_seconds)
    if settings.draws and chains.steps >= settings.draws and not interrupted:
        cause, advice = f"The {settings.draws:,} draws a chain were done", "Ask for more --draws."
    if chains.acceptance_rate < 0.05:
        advice += f" Few proposals were accepted: use {chains.kernel.target.remedies.sticky}."
    return *found, f"{cause} before the chains converged. {worst.against(settings)} {advice}"
