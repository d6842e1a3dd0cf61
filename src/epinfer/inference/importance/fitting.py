"""An approximate posterior made exact, by weighting its draws with the particle filter.

The filter's estimate is unbiased, so the weighted draws aim at the exact posterior whatever the
particle count (Tran et al. 2013). A proposal that gives poor weights is adapted; if that fails
too, particle MCMC goes on from the best draws.
"""

import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from epinfer.inference.filter_target import FilterTarget, load_target
from epinfer.inference.importance.adaptive import ImportanceSampler
from epinfer.inference.method import Context
from epinfer.inference.particle_count import FEWEST_PARTICLES
from epinfer.inference.pmcmc.convergence import why_stopped
from epinfer.inference.pmcmc.fitting import pmcmc
from epinfer.inference.settings import ON_GPU, ImportanceSettings
from epinfer.inference.target import Proposal, Target
from epinfer.inference.weights import WORST_K, resample
from epinfer.results import Fit
from epinfer.series import Problem
from epinfer.system.runtime import on_gpu

BUDGET = 200_000_000_000
"""In the units of `Problem.particle_work`: some ten minutes of one core."""


def correct(
    source: Problem | Target, proposal: Proposal, settings: ImportanceSettings, context: Context
) -> Fit:
    """Fit a problem or any other target by importance sampling, starting from a proposal.

    The fit's `diagnostics["route"]` is "weighted", "adapted" or "pmcmc".
    """
    target, compiling = load_target(source, context)
    compiled, seed = time.monotonic(), context.seed
    sampler = ImportanceSampler(target, proposal, settings, context)
    fit = _result(sampler, seed) if sampler.run() else _by_pmcmc(sampler, context)
    seconds = {"compile": compiling, "inference": time.monotonic() - compiled}
    return replace(fit, seconds=seconds)


def correct_within_budget(
    problem: Problem, proposal: Proposal, settings: ImportanceSettings, context: Context
) -> Fit | None:
    """Fit by importance sampling alone, or return None if that needs more than `BUDGET`."""
    most = BUDGET / problem.particle_work
    if most < 3 * settings.target_ess * FEWEST_PARTICLES:
        return None
    target = FilterTarget(problem, context.threads, context.device)
    sampler = ImportanceSampler(target, proposal, settings, context, most)
    sampler.run()
    if sampler.interrupted:
        raise KeyboardInterrupt
    return _result(sampler, context.seed) if sampler.succeeded else None


def _result(sampler: ImportanceSampler, seed: int) -> Fit:
    reported, log_likelihood = sampler.equally_weighted()
    draws, adapted = len(log_likelihood), sampler.adaptations > 0
    evidence, error = sampler.weighted.log_evidence() if sampler.succeeded else (None, None)
    return sampler.target.result(
        {name: values[None] for name, values in reported.items()},
        log_likelihood[None],
        asdict(sampler.settings) | {"particles": sampler.particles, "draws": draws},
        ["The first proposal gave poor weights, so it was adapted to the data."] * adapted,
        method="importance",
        seed=seed,
        diagnostics={"ess": min(sampler.ess, draws), "r_hat": None, "log_evidence_se": error}
        | _diagnostics(sampler, "adapted" if adapted else "weighted"),
        failures=() if sampler.succeeded else (_failure(sampler),),
        log_evidence=evidence,
    )


def _diagnostics(sampler: ImportanceSampler, route: str) -> dict[str, Any]:
    return {
        "route": route,
        "adaptations": sampler.adaptations,
        "importance_ess": sampler.weighted.ess,
        "pareto_k": sampler.k,
        "proposals": len(sampler.weighted.z),
    }


def _failure(sampler: ImportanceSampler) -> str:
    cause, advice = why_stopped(sampler.interrupted, sampler.settings.max_seconds)
    return (
        f"{cause} with an effective sample size of {sampler.ess:,.0f} (wanted: "
        f"{sampler.settings.target_ess:,.0f}) and a Pareto k of {sampler.k:.2f} (wanted: at most "
        f"{WORST_K}). {advice}"
    )


def _by_pmcmc(sampler: ImportanceSampler, context: Context) -> Fit:
    """Run particle MCMC from the best draws, or from the prior if too few are any good."""
    weighted, target = sampler.weighted, sampler.target
    weights = weighted.tempered(sampler.pilot / 20)
    led = np.count_nonzero(weights) >= 20
    settings = sampler.settings.for_pmcmc(max(sampler.deadline - time.monotonic(), 1e-3))
    settings = replace(settings, **ON_GPU) if on_gpu(target.device) else settings
    start = weighted.z[resample(weights, sampler.pilot, sampler.rng)] if led else None
    fit = pmcmc(target, settings, context, start)
    note = (
        f"The weights stayed poor (effective size {weighted.ess:,.0f} of {len(weighted.z):,}, "
        f"Pareto k {sampler.k:.2f}), so the draws come from particle MCMC, started from "
        f"{'the best of them' if led else 'the prior'}."
    )
    diagnostics = {**fit.diagnostics, **_diagnostics(sampler, "pmcmc")}
    return replace(fit, diagnostics=diagnostics, warnings=(*fit.warnings, note))
