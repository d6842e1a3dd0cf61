"""A count model's fit by NUTS, or by particle MCMC where gradients turn out not to serve."""

import math
import time
from dataclasses import asdict, replace

import numpy as np
from threadpoolctl import ThreadpoolController

from epinfer.distributions.prior import NEGLIGIBLE, Columns
from epinfer.engine.gradient.posterior import Posterior
from epinfer.inference.hamiltonian import counts, latents
from epinfer.inference.hamiltonian.sampler import FREQUENT, RARE, Outcome, Run
from epinfer.inference.hamiltonian.settings import HamiltonianSettings
from epinfer.inference.hamiltonian.target import UnservedError
from epinfer.inference.method import Context
from epinfer.inference.pmcmc.convergence import UNFINISHED, why_stopped
from epinfer.inference.pmcmc.fitting import pmcmc
from epinfer.results import Fit

MOST_FOR_PMCMC = 16
"""With more fitted scalars than this, particle MCMC would do no better than a poor run of NUTS."""
MOST_COORDINATES = 4000
ROUGH_EVIDENCE, ROUGH_SHARE = 0.5, 0.03
"""Standard errors past which the log evidence is withheld, and a mode's share fails a fit."""


def nuts(
    posterior: Posterior, settings: HamiltonianSettings, context: Context, whole: bool = True
) -> Fit:
    """Fit a problem. Unless `whole`, leave out the log evidence and the latent values."""
    began = time.monotonic()
    try:
        return nuts_alone(posterior, settings, context, whole, posterior.head <= MOST_FOR_PMCMC)
    except UnservedError as error:
        reason, spent = str(error), time.monotonic() - began
    fit = pmcmc(
        posterior.problem, settings.for_pmcmc(max(settings.max_seconds - spent, 1e-3)), context
    )
    seconds = {**fit.seconds, "inference": fit.seconds["inference"] + spent}
    return replace(fit, seconds=seconds, warnings=(*fit.warnings, gave_way(reason)))


def gave_way(reason: str) -> str:
    """Say why a model whose randomness is continuous was not fitted by NUTS."""
    return f"Gradients cannot guide this fit, as {reason}. So it is by particle MCMC, not NUTS."


def nuts_alone(
    posterior: Posterior,
    settings: HamiltonianSettings,
    context: Context,
    whole: bool = True,
    may_give_up: bool = False,
) -> Fit:
    """Fit a problem by NUTS, or raise `UnservedError` if that cannot start or `may_give_up`."""
    # The matrices are too small to share out, and sharing could change the last bits.
    with ThreadpoolController().limit(limits=1, user_api="blas"):
        return _fit(posterior, settings, context, whole, may_give_up)


def _fit(
    posterior: Posterior,
    settings: HamiltonianSettings,
    context: Context,
    whole: bool,
    may_give_up: bool,
) -> Fit:
    began, problem = time.monotonic(), posterior.problem
    if posterior.size > MOST_COORDINATES:
        raise UnservedError(f"it has over {MOST_COORDINATES:,} parameters and latent values")
    target = counts.smooth_target(posterior, np.random.default_rng(context.seed))
    density = target.density()
    heights = np.array([density(x)[0] for x in target.scouts])
    if np.mean(heights == -np.inf) > NEGLIGIBLE / 4:
        counts.check_prior_mass(posterior)
    if heights.max() == -np.inf:
        raise UnservedError("no draw from the prior could produce the data")

    def report(positions: np.ndarray) -> Columns:
        return problem.parameters.reported(counts.fitted_values(posterior, positions))

    run = Run(target, report, settings, context, may_give_up)
    outcome = run.sample(heights, weigh=whole)
    failures, cautions = _findings(run, outcome)
    evidence, error = outcome.weighed.log_evidence if outcome.weighed else (math.nan, math.inf)
    known = error < ROUGH_EVIDENCE
    gradients, impossible = np.sum([mode.counts for mode in run.modes], axis=0)
    notes = [*problem.warnings, *_notes(outcome, whole and not known and not failures)]
    positions, keeping = outcome.draws.positions, whole and posterior.size > posterior.head
    return Fit(
        **problem.parameters.prior.packer.fields(outcome.reported),
        datasets={latents.GROUP: latents.stored(posterior, positions)} if keeping else {},
        method="nuts",
        seed=context.seed,
        settings=asdict(settings) | {"target_accept": run.tuning.target_accept, "device": "cpu"},
        sample_stats=outcome.draws.stats,
        seconds={"inference": time.monotonic() - began},
        diagnostics={
            "ess": outcome.worst.ess,
            "r_hat": outcome.worst.r_hat,
            "divergences": int(outcome.draws.stats["diverging"].sum()),
            "modes": len(run.modes),
            "gradients": int(gradients),
            "impossible_proposals": int(impossible + np.sum(heights == -np.inf)),
            "interrupted": run.interrupted,
            "log_evidence_se": error if known and not failures else None,
        },
        log_evidence=evidence if known and not failures else None,
        failures=tuple(failures),
        cautions=tuple(cautions),
        warnings=tuple(notes),
        model=problem.description(),
        tables=problem.tables(),
    )


def _findings(run: Run, outcome: Outcome) -> tuple[list[str], list[str]]:
    """Return the failures of a run, and its cautions."""
    settings, worst, diverging = run.settings, outcome.worst, outcome.draws.stats["diverging"]
    failures, cautions = list[str](), list[str]()
    cause, advice = why_stopped(run.interrupted, settings.max_seconds)
    if not run.warmed_up:
        return [f"{UNFINISHED} {cause}. {advice}"], []
    if not worst.meets(settings):
        if not run.interrupted and (run.going() or diverging.shape[1] == settings.draws):
            cause = f"The {diverging.shape[1]:,} draws a chain were done"
            advice = "Ask for more --draws." if settings.draws else "Narrow the priors."
        failures.append(f"{cause} before the chains converged. {worst.against(settings)} {advice}")
    if run.doubt:
        failures.append(f"Gradients are a poor guide to this model, as {run.doubt}.")
    if diverging.mean() > RARE and diverging.sum() > 1:
        text = (
            f"{diverging.sum():,} of {diverging.size:,} draws diverged at a target_accept of "
            f"{run.tuning.target_accept:g}, so a part of the posterior may be missed. Narrow any "
            "vague priors, and keep them clear of what require rules out."
        )
        (failures if diverging.mean() > FREQUENT else cautions).append(text)
    if run.modes[1:] and outcome.weighed and not outcome.weighed.share_error < ROUGH_SHARE:
        failures.append("The posterior has separate modes, whose masses could not be measured.")
    return failures, cautions


def _notes(outcome: Outcome, no_evidence: bool) -> list[str]:
    notes = [
        f"{x} is NaN for some draws." for x, y in outcome.reported.items() if np.isnan(y).any()
    ]
    if outcome.weighed and len(shares := [x for x in outcome.weighed.shares if x > 0.005]) > 1:
        listed = ", ".join(f"{share:.0%}" for share in shares)
        notes.append(f"The posterior has {len(shares)} separate modes, with {listed} of its mass.")
    if no_evidence:
        notes.append(
            "There is no log evidence: the posterior is too far from normal to measure it."
        )
    return notes
