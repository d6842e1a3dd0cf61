"""The family of count models."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from epinfer.checks import priors
from epinfer.checks.family import Check, Family
from epinfer.checks.findings import Findings
from epinfer.checks.predictive import one_step
from epinfer.checks.predictive.checking import check_simulations
from epinfer.checks.predictive.counts import check_posterior, check_prior
from epinfer.checks.predictive.replayed import check_replayed
from epinfer.checks.studies.fixed_designs import CountExperiment
from epinfer.counts.fitted import problem_of, spread_draws
from epinfer.counts.reproduction import with_basic
from epinfer.counts.states import describe
from epinfer.counts.stays import stay_notes
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.inference.hamiltonian.latents import holds_paths
from epinfer.inference.hamiltonian.method import default_method
from epinfer.model import Model
from epinfer.results import Fit
from epinfer.series import Problem, prepare
from epinfer.series.checking import presume

SIMULATED_WORK, SIMULATED_CELLS, FEWEST_RUNS, MOST_RUNS = 1e8, 1e6, 100, 2000
"""The limits of the predictive check. Work is counted, not timed, so a seed gives one verdict."""
RUNS_BY_LEVEL, MOST_CELLS = 500, 2e7
"""With levels, the runs for each column that let its ten statistics be surprising; and a limit."""
AFFORDABLE_WORK = 3e8


class CountFamily(Family):
    """`Model`, whose problem is the model lined up with its counts."""

    kind = "counts"
    describe = staticmethod(describe)
    default_method = staticmethod(default_method)
    experiment = staticmethod(CountExperiment)
    prior_predictive = staticmethod(check_prior)
    posterior_predictive = staticmethod(check_posterior)

    def problem(self, model: Model, data: Any, options: dict[str, Any]) -> Problem:
        # A checkpoint holds the answers to any questions about the table.
        resuming = (saved := options.get("checkpoint")) and Path(saved).expanduser().exists()
        covariates = options.pop("covariates", None)
        return (presume if resuming else prepare)(model, data, covariates=covariates)

    def prior_of(self, fit: Fit) -> tuple[Prior, Callable[[Columns], Columns]]:
        parameters = problem_of(fit).parameters
        return parameters.prior, parameters.reported

    def implied(self, fit: Fit) -> Fit:
        return with_basic(fit, problem_of(fit))

    def checks(self, fit: Fit, prior_draws: Columns, threads: int | None) -> Iterator[Check]:
        problem = problem_of(fit)
        prior = problem.parameters.prior
        runs = _runs(problem)
        if holds_paths(fit):  # Its runs are made by NumPy, at a greater cost each.
            runs = min(runs, RUNS_BY_LEVEL * len(problem.model.structure.observe))
        yield partial(_one_step, fit, problem, threads)
        yield partial(check_simulations, fit, runs, threads)
        yield partial(priors.check_contraction, fit, prior_draws, {x: x for x in prior.names})
        yield partial(priors.check_bounds, fit, prior)
        yield lambda: Findings(warnings=stay_notes(problem, _thetas(fit, problem, 100)))


def _runs(problem: Problem) -> int:
    cells, structure = problem.values.size, problem.model.structure
    runs = min(SIMULATED_WORK / problem.particle_work, SIMULATED_CELLS / cells)
    if structure.observed.dims:
        runs = max(runs, min(RUNS_BY_LEVEL * len(structure.observe), MOST_CELLS / cells))
    return int(np.clip(runs, FEWEST_RUNS, MOST_RUNS))


def _one_step(fit: Fit, problem: Problem, threads: int | None) -> Findings:
    if holds_paths(fit):
        return check_replayed(fit, problem)
    particles, filters = fit.settings.get("particles"), 2 * one_step.DRAWS
    slow = filters * (particles or 0) * problem.particle_work > AFFORDABLE_WORK
    if slow and not fit.ok and fit.diagnostics.get("filters", 0) < 10 * filters:
        return Findings()  # It gave up early, and this would take as long again.
    thetas, rng = _thetas(fit, problem, one_step.DRAWS), np.random.default_rng(fit.seed)
    return one_step.check_one_step(problem, thetas, particles, rng, threads)


def _thetas(fit: Fit, problem: Problem, n: int) -> np.ndarray:
    return problem.parameters.complete(spread_draws(fit, n), n)
