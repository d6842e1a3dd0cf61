"""The family of count models."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from epinfer.checks import priors
from epinfer.checks.family import Check, Family
from epinfer.checks.findings import Findings
from epinfer.checks.predictive import one_step
from epinfer.checks.predictive.checking import check_simulations
from epinfer.checks.predictive.counts import check_counts
from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.checks.studies.experiment import Experiment, draw_given
from epinfer.checks.studies.fixed_designs import CountExperiment
from epinfer.checks.studies.refitting import Refit, Request
from epinfer.counts.states import describe
from epinfer.counts.stays import stay_notes
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError
from epinfer.inference.method import Context
from epinfer.model import Model
from epinfer.results import Fit
from epinfer.series import Problem, prepare, restore
from epinfer.series.checking import presume
from epinfer.series.reading.counts import as_design

SIMULATED_WORK, SIMULATED_CELLS, FEWEST_RUNS, MOST_RUNS = 1e8, 1e6, 100, 2000
"""The limits of the predictive check. Work is counted, not timed, so a seed gives one verdict."""
AFFORDABLE_WORK = 3e8


class CountFamily(Family):
    kind = "counts"
    describe = staticmethod(describe)

    def problem(self, model: Model, data: Any, options: dict[str, Any]) -> Problem:
        # A checkpoint holds the answers to any questions about the table.
        resuming = (saved := options.get("checkpoint")) and Path(saved).expanduser().exists()
        covariates = options.pop("covariates", None)
        return (presume if resuming else prepare)(model, data, covariates=covariates)

    def prior_of(self, fit: Fit) -> tuple[Prior, Callable[[Columns], Columns]]:
        parameters = restore(fit.model, fit.tables).parameters
        return parameters.prior, parameters.reported

    def checks(self, fit: Fit, prior_draws: Columns, threads: int | None) -> Iterator[Check]:
        problem = restore(fit.model, fit.tables)
        prior = problem.parameters.prior
        runs = min(SIMULATED_WORK / problem.particle_work, SIMULATED_CELLS / problem.values.size)
        yield partial(_one_step, fit, problem, threads)
        yield partial(check_simulations, fit, int(np.clip(runs, FEWEST_RUNS, MOST_RUNS)), threads)
        yield partial(priors.check_contraction, fit, prior_draws, {x: x for x in prior.names})
        yield partial(priors.check_bounds, fit, prior)
        yield lambda: Findings(warnings=stay_notes(problem, _thetas(fit, problem, 100)))

    def experiment(self, request: Request, context: Context) -> Experiment:
        options, like = dict(request.options), request.like
        covariates = options.pop("covariates", None)
        if like is None:
            raise InputError("Checking a Model needs like=, a table with the data's times.")
        if not isinstance(like, Problem):
            like = prepare(request.model, as_design(like), covariates)
        if not like.parameters.prior.names:
            raise InputError(
                "There is nothing to check: every parameter is fixed. Give one a prior."
            )
        # A wrong truth is refused now, and not after training.
        draw_given(like.parameters.prior, request.truth or {}, 1, np.random.default_rng(0))
        return CountExperiment(
            like, Refit(self.kind, request._replace(options=options), like, context)
        )

    def prior_predictive(
        self, model: Model, data: Any, design: Mapping[str, Any], n: int, context: Context
    ) -> PredictiveCheck:
        if data is None:
            raise InputError("A predictive check of a Model needs its counts.")
        problem, rng = prepare(model, data, **design), np.random.default_rng(context.seed)
        values = draw_given(problem.parameters.prior, {}, n, rng)
        return check_counts("prior", problem, values, n, rng, context.seed, context.threads)

    def posterior_predictive(
        self, fit: Fit, values: Columns, rng: np.random.Generator, context: Context
    ) -> PredictiveCheck:
        problem, n = restore(fit.model, fit.tables), len(next(iter(values.values())))
        return check_counts("posterior", problem, values, n, rng, context.seed, context.threads)


def _one_step(fit: Fit, problem: Problem, threads: int | None) -> Findings:
    particles, filters = fit.settings.get("particles"), 2 * one_step.DRAWS
    slow = filters * (particles or 0) * problem.particle_work > AFFORDABLE_WORK
    if slow and not fit.ok and fit.diagnostics.get("filters", 0) < 10 * filters:
        return Findings()  # It gave up early, and this would take as long again.
    thetas, rng = _thetas(fit, problem, one_step.DRAWS), np.random.default_rng(fit.seed)
    return one_step.check_one_step(problem, thetas, particles, rng, threads)


def _thetas(fit: Fit, problem: Problem, n: int) -> np.ndarray:
    """Return every parameter at n draws, spread evenly over the chains."""
    pooled = {name: fit.scalars[name].ravel() for name in problem.parameters.prior.names}
    chosen = {name: x[(2 * np.arange(n) + 1) * len(x) // (2 * n)] for name, x in pooled.items()}
    return problem.parameters.complete(chosen, n)
