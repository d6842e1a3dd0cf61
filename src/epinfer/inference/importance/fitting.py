"""An approximate posterior made exact, by weighting its draws with the particle filter.

The filter's estimate is unbiased, so the weighted draws aim at the exact posterior whatever the
particle count (Tran et al. 2013). A proposal that gives poor weights is adapted; if that fails
too, particle MCMC goes on from the best draws.
"""

import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from epinfer.inference.importance.adaptive import Weighting
from epinfer.inference.particle_count import FEWEST_PARTICLES
from epinfer.inference.pmcmc.fitting import pmcmc
from epinfer.inference.proposals.blends import Proposal
from epinfer.inference.settings import ON_GPU, Aims
from epinfer.inference.target import Target, load_target
from epinfer.inference.weights import WORST_K, resample
from epinfer.results import Fit
from epinfer.series import Problem
from epinfer.system.progress import Progress, silent
from epinfer.system.runtime import Device, on_gpu

BUDGET = 200_000_000_000
"""In the units of `Problem.particle_work`: some ten minutes of one core."""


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
    weighting = Weighting(target, proposal, aims, np.random.default_rng(seed), progress)
    fit = _result(weighting, seed) if weighting.run() else _by_pmcmc(weighting, seed, threads)
    seconds = {"compile": compiling, "inference": time.monotonic() - compiled}
    return replace(fit, seconds=seconds)


def correct_within_budget(
    problem: Problem,
    proposal: Proposal,
    aims: Aims,
    seed: int,
    threads: int | None,
    device: Device,
    progress: Progress,
) -> Fit | None:
    """The exact posterior by weighting alone, or None if that cannot give it for `BUDGET`."""
    most = BUDGET / problem.particle_work
    if most < 3 * aims.target_ess * FEWEST_PARTICLES:
        return None
    target, rng = Target(problem, threads, device), np.random.default_rng(seed)
    weighting = Weighting(target, proposal, aims, rng, progress, most)
    weighting.run()
    if weighting.interrupted:
        raise KeyboardInterrupt
    return _result(weighting, seed) if weighting.succeeded else None


def _result(weighting: Weighting, seed: int) -> Fit:
    reported, log_likelihood = weighting.equally_weighted()
    draws, adapted = len(log_likelihood), weighting.adaptations > 0
    evidence, error = weighting.weighted.log_evidence() if weighting.succeeded else (None, None)
    return weighting.target.result(
        {name: values[None] for name, values in reported.items()},
        log_likelihood[None],
        asdict(weighting.aims) | {"particles": weighting.particles, "draws": draws},
        ["The first proposal gave poor weights, so it was adapted to the data."] * adapted,
        method="importance",
        seed=seed,
        diagnostics=_diagnostics(weighting, "adapted" if adapted else "weighted")
        | {"ess": min(weighting.ess, draws), "log_evidence_se": error},
        failures=() if weighting.succeeded else (_failure(weighting),),
        log_evidence=evidence,
    )


def _diagnostics(weighting: Weighting, route: str) -> dict[str, Any]:
    return {
        "route": route,
        "adaptations": weighting.adaptations,
        "importance_ess": weighting.weighted.ess,
        "pareto_k": weighting.k,
        "proposals": len(weighting.weighted.z),
        "filters": weighting.target.evaluations,
        "impossible_proposals": weighting.target.rejected,
    }


def _failure(weighting: Weighting) -> str:
    cause, advice = f"The budget of {weighting.aims.max_seconds:g} s ended", "Raise --max-seconds."
    if weighting.interrupted:
        cause, advice = "The run was interrupted", "Let it run longer."
    return (
        f"{cause} with an effective sample size of {weighting.ess:,.0f} (wanted: "
        f"{weighting.aims.target_ess:,.0f}) and a Pareto k of {weighting.k:.2f} (wanted: at most "
        f"{WORST_K}). {advice}"
    )


def _by_pmcmc(weighting: Weighting, seed: int, threads: int | None) -> Fit:
    """From the best draws; or from the prior, if too few are any good to show the way."""
    weighted, target = weighting.weighted, weighting.target
    weights = weighted.tempered(weighting.pilot / 20)
    led = np.count_nonzero(weights) >= 20
    settings = weighting.aims.for_pmcmc(max(weighting.deadline - time.monotonic(), 1e-3))
    fit = pmcmc(
        target.problem,
        replace(settings, **ON_GPU) if on_gpu(target.device) else settings,
        seed,
        start=weighted.z[resample(weights, weighting.pilot, weighting.rng)] if led else None,
        threads=threads,
        device=target.device,
        progress=weighting.progress,
    )
    note = (
        f"The weights stayed poor (effective size {weighted.ess:,.0f} of {len(weighted.z):,}, "
        f"Pareto k {weighting.k:.2f}), so the draws come from particle MCMC, started from "
        f"{'the best of them' if led else 'the prior'}."
    )
    diagnostics = _diagnostics(weighting, "pmcmc") | dict(fit.diagnostics)
    diagnostics["filters"] += target.evaluations
    diagnostics["ess"] = diagnostics["least_ess"]
    return replace(fit, diagnostics=diagnostics, warnings=(*fit.warnings, note))
