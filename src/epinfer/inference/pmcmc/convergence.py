"""Whether the chains have converged, and what to do if not."""

from typing import NamedTuple

import numpy as np

from epinfer.engine.filter.advice import more_spread, steadier_filter
from epinfer.inference.pmcmc.chains import Chains
from epinfer.inference.settings import PMCMCSettings
from epinfer.model import Model
from epinfer.results import convergence
from epinfer.system.progress import in_words

USUAL_FILTERS = 8000
"""What a fit with default settings takes at the least, warm-up included."""
UNFINISHED = "Warm-up ended before it reached the posterior, so these draws may be far from it."
LONGER_STEP = (
    " A longer dt is quicker too, but lengthens each stay that a per_capita rate ends by about "
    "dt / 2, and slows an epidemic's growth."
)


class WorstDiagnostics(NamedTuple):
    """The worst diagnostics, and the values that they belong to."""

    ess: float
    least_sampled: str
    r_hat: float
    least_mixed: str

    def meets(self, settings: PMCMCSettings) -> bool:
        return self.ess >= settings.target_ess and self.r_hat < settings.target_r_hat


def worst_diagnostics(posterior: dict[str, np.ndarray], z: np.ndarray) -> WorstDiagnostics:
    """`z` is any unconstrained coordinate, which stands in if no reported value varies: a whole
    number may be known for certain, but then z still moves unless the chains are stuck."""
    varying = {name: x for name, x in posterior.items() if x.min() < x.max()}
    varying = varying or {next(iter(posterior)): z}
    names, figures = list(varying), convergence(np.stack(list(varying.values()), axis=2))
    ess = np.nan_to_num(np.fmin(figures.ess_bulk, figures.ess_tail))
    r_hat = np.nan_to_num(figures.r_hat, nan=np.inf)
    return WorstDiagnostics(ess.min(), names[ess.argmin()], r_hat.max(), names[r_hat.argmax()])


def too_slow(model: Model, particles: int, seconds_each: float) -> str:
    whole, noisy = in_words(USUAL_FILTERS * seconds_each), model.dynamics.stochastic
    subject = f"With the {particles:,} particles or more that it needs, a" if noisy else "A"
    cheaper = " or ".join(["more cores", *[more_spread(model)] * noisy])
    return (
        f"{subject} filter takes {seconds_each:.2g} s, and a fit would take over {whole}. Raise "
        f"--max-seconds, or use {cheaper}.{LONGER_STEP * bool(model.structure.flows)}"
    )


def too_noisy(model: Model, particles: int) -> str:
    return (
        f"Even {particles:,} particles cannot estimate the likelihood, as the observations are far "
        f"more precise than the model's own noise. Use {more_spread(model)}."
    )


def failures(
    worst: WorstDiagnostics,
    settings: PMCMCSettings,
    chains: Chains,
    warmed_up: bool,
    interrupted: bool,
) -> tuple[str, ...]:
    """Each way in which the run fell short, with advice."""
    advice = "Raise --max-seconds, narrow the priors, or give --start values."
    found = () if warmed_up else (f"{UNFINISHED} {advice}",)
    if worst.meets(settings):
        return found
    if interrupted:
        cause, advice = "The run was interrupted", "Let it run longer."
    elif settings.draws and chains.steps >= settings.draws:
        cause, advice = f"The {settings.draws:,} draws a chain were done", "Ask for more --draws."
    else:
        cause, advice = f"The budget of {settings.max_seconds:g} s ended", "Raise --max-seconds."
    if chains.acceptance_rate < 0.05:
        model = chains.kernel.target.problem.model
        remedy = steadier_filter(model) if model.dynamics.stochastic else "a larger --population"
        advice += f" Few proposals were accepted: use {remedy}."
    return (
        *found,
        f"{cause} before the chains converged. The effective sample size of "
        f"{worst.least_sampled} is {worst.ess:,.0f} (wanted: {settings.target_ess:,.0f}) "
        f"and the R-hat of {worst.least_mixed} is {worst.r_hat:.3f} (wanted: under "
        f"{settings.target_r_hat:g}). {advice}",
    )
