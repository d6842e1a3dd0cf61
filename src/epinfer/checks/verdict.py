"""`check_fit`: every check of a finished fit, made once and kept with it."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from epinfer.checks import priors
from epinfer.checks.describing import describe_fit
from epinfer.checks.findings import Findings, with_findings
from epinfer.checks.predictive import one_step
from epinfer.checks.predictive.checking import posterior_predictive
from epinfer.counts.stays import stay_notes
from epinfer.errors import InputError
from epinfer.results import Fit, load
from epinfer.results.fit import interrupted
from epinfer.series import Problem, restore

FEW_EFFECTIVE, HIGH_R_HAT = 400, 1.01
SIMULATED_WORK, SIMULATED_CELLS, SIMULATED_CASES = 1e8, 1e6, 400_000
FEWEST_RUNS, FEWEST_OUTBREAKS, MOST_RUNS = 100, 400, 2000
"""The limits of the predictive check. Work is counted, not timed, so a seed gives one verdict."""
AFFORDABLE_WORK = 3e8
UNCHECKED = "The model was not checked against the data"

Check = Callable[[], Findings]


def check_fit(
    fit: Fit | str | os.PathLike, *, threads: int | None = None, states: bool = True
) -> Fit:
    """The fit with its verdict: whether the model fits the data, and the data inform the answer.

    `fit` does this itself. It is for fits that a trained network or an earlier version made.
    """
    fit = fit if isinstance(fit, Fit) else load(fit)
    if interrupted(fit.diagnostics, fit.failures):
        return fit
    if fit.checked:
        return describe_fit(fit, threads, states)
    began = time.monotonic()
    try:
        found = [_attempted(check) for check in _checks(fit, threads)]
    except KeyboardInterrupt:  # The draws are finished, and must not be lost.
        return fit
    seconds = {**fit.seconds, "checks": time.monotonic() - began}
    return describe_fit(replace(with_findings(fit, found), seconds=seconds), threads, states)


def _attempted(check: Check) -> Findings:
    """No fault in a check may cost the draws."""
    try:
        return check()
    except Exception as error:
        cause = error if isinstance(error, InputError) else repr(error)
        return Findings(cautions=[f"A check of the fit could not be made. {cause}"])


def _checks(fit: Fit, threads: int | None) -> Iterator[Check]:
    yield partial(_computation, fit)
    match fit.model.get("kind"):
        case "counts":
            problem = restore(fit.model, fit.tables)
            prior = problem.parameters.prior
            yield partial(_one_step, fit, problem, threads)
            yield partial(_simulations, fit, _runs(problem), threads)
            yield partial(priors.check_contraction, fit, {name: name for name in prior.names})
            yield partial(priors.check_bounds, fit, prior)
            yield lambda: Findings(warnings=stay_notes(problem, _thetas(fit, problem, 100)))
        case "linelist":
            yield partial(_outbreak_simulations, fit)
            yield partial(priors.check_contraction, fit, priors.OUTBREAK_QUANTITIES)
        case "simulator":
            names = fit.model.get("priors", {})
            yield partial(priors.check_contraction, fit, {name: name for name in names})
            yield partial(Findings, warnings=[f"{UNCHECKED}, as a fit does not hold a simulator."])


def _computation(fit: Fit) -> Findings:
    """How well the method did, given that it did not fail."""
    found = fit.diagnostics
    if not fit.ok:
        return Findings()
    if "error_in_sds" in found:
        text = f"The network is within {found['error_in_sds']:.2f} sd of the exact posterior."
        return Findings(passed=[text])
    if fit.method == "npe":
        exact = " --method npe-is makes it exact, and" * (fit.model.get("kind") == "counts")
        text = f"A neural posterior is an approximation:{exact} sbc tests its calibration."
        return Findings(cautions=[text])
    if not fit.has_chains and "pareto_k" in found:
        text = f"{found['ess']:,.0f} effective draws, Pareto k {found['pareto_k']:.2f}"
        return Findings(passed=[f"The exact correction worked: {text}."])
    table = fit.summary()
    ess = found.get("least_ess", found.get("ess_bulk", table["ess_bulk"].min()))
    r_hat = found.get("greatest_r_hat", found.get("r_hat", table["r_hat"].max()))
    if pd.isna(ess) or pd.isna(r_hat):
        return Findings(cautions=["There are too few draws to judge convergence."])
    text = f"{ess:,.0f} effective draws or more of each parameter, and R-hat at most {r_hat:.3f}"
    if ess >= FEW_EFFECTIVE and r_hat < HIGH_R_HAT:
        return Findings(passed=[f"The chains converged: {text}."])
    return Findings(cautions=[f"The run is short for a final answer: {text}."])


def _one_step(fit: Fit, problem: Problem, threads: int | None) -> Findings:
    particles, filters = fit.settings.get("particles"), 2 * one_step.DRAWS
    slow = filters * (particles or 0) * problem.particle_work > AFFORDABLE_WORK
    if slow and not fit.ok and fit.diagnostics.get("filters", 0) < 10 * filters:
        return Findings()  # It gave up early, and this would take as long again.
    thetas, rng = _thetas(fit, problem, one_step.DRAWS), np.random.default_rng(fit.seed)
    return one_step.check_one_step(problem, thetas, particles, rng, threads)


def _thetas(fit: Fit, problem: Problem, n: int) -> np.ndarray:
    """Every parameter at n draws, spread evenly over the chains."""
    pooled = {name: fit.posterior[name].ravel() for name in problem.parameters.prior.names}
    chosen = {name: x[(2 * np.arange(n) + 1) * len(x) // (2 * n)] for name, x in pooled.items()}
    return problem.parameters.complete(chosen, n)


def _runs(problem: Problem) -> int:
    affordable = min(SIMULATED_WORK / problem.particle_work, SIMULATED_CELLS / problem.values.size)
    return int(np.clip(affordable, FEWEST_RUNS, MOST_RUNS))


def _simulations(fit: Fit, n: int, threads: int | None, may_fail: bool = False) -> Findings:
    check = posterior_predictive(fit, n=n, seed=fit.seed, threads=threads)
    notes = [
        f"In the check against simulations: {x}" for x in check.warnings if x not in fit.warnings
    ]
    found = Findings(warnings=notes, tables=check.stored())
    failed = may_fail and check.gross
    (found.failures if failed else found.passed if check.ok else found.cautions).append(
        check.verdict
    )
    return found


def _outbreak_simulations(fit: Fit) -> Findings:
    """A list has no one-step predictions, so gross misfit must show here."""
    n = np.clip(SIMULATED_CASES / len(fit.tables["cases"]), FEWEST_OUTBREAKS, MOST_RUNS)
    return _simulations(fit, int(n), None, may_fail=True)
