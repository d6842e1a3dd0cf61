"""Particle marginal Metropolis-Hastings that tunes itself and stops when it has converged."""

import os
import time
from dataclasses import asdict

import numpy as np

from epinfer.inference.filter_target import load_target
from epinfer.inference.method import Context
from epinfer.inference.pmcmc.checkpoint import Checkpoint
from epinfer.inference.pmcmc.convergence import UNFINISHED, failures
from epinfer.inference.pmcmc.run import Run
from epinfer.inference.settings import PMCMCSettings
from epinfer.inference.target import Target
from epinfer.results import Fit
from epinfer.series import Problem


def pmcmc(
    source: Problem | Target,
    settings: PMCMCSettings,
    context: Context,
    start: np.ndarray | None = None,
    checkpoint: str | os.PathLike | None = None,
) -> Fit:
    """Fit a problem or any other target by particle MCMC.

    `start` holds unconstrained points to warm up from, in place of the prior.
    """
    target, compiling = load_target(source, context)
    compiled, seed = time.monotonic(), context.seed
    run = Run(target, settings, start, np.random.default_rng(seed), context.progress)
    saved = Checkpoint(checkpoint, run, seed) if checkpoint else None
    earlier = saved.resume() if saved else 0.0
    since = compiled - earlier
    interrupted = False
    try:
        while run.advance():
            if saved:
                saved.save_if_due(time.monotonic() - since)
    except KeyboardInterrupt:
        if run.chains is None or not run.chains.steps:
            raise
        interrupted = True
    seconds = {"compile": compiling, "inference": time.monotonic() - since}
    notes = [f"This run went on from {checkpoint}, after {earlier:.0f} s."] if earlier else []
    return _result(run, seed, seconds, interrupted, notes)


def _result(
    run: Run, seed: int, seconds: dict[str, float], interrupted: bool, notes: list[str]
) -> Fit:
    chains = run.chains
    assert chains is not None
    worst = run.diagnose(chains)
    failed = failures(worst, run.settings, chains, run.warm.finished, interrupted)
    if run.warm.stop_reason:
        failed = (f"{UNFINISHED} {run.warm.stop_reason}",)
    evidence, evidence_se = (None if failed else chains.log_evidence()) or (None, None)
    tuned = {"particles": chains.kernel.particles, "population": run.warm.size}
    return run.target.result(
        run.posterior(chains),
        run.by_chain(chains.draws().log_likelihood),
        asdict(run.settings) | tuned | {"thinning": chains.thinning},
        notes,
        method="pmcmc",
        seed=seed,
        seconds=seconds,
        diagnostics={
            "ess": worst.ess,
            "r_hat": worst.r_hat,
            "acceptance_rate": chains.acceptance_rate,
            "interrupted": interrupted,
            "log_evidence_se": evidence_se,
        },
        failures=failed,
        log_evidence=evidence,
    )
