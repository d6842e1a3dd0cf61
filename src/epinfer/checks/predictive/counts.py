"""Predictive checks of a count model."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from epinfer.checks.predictive.result import PredictiveCheck, Replicated, judge
from epinfer.checks.studies.experiment import Rng, draw_given
from epinfer.counts.fitted import problem_of
from epinfer.distributions import NUMPY
from epinfer.distributions.prior import Columns
from epinfer.engine.simulator import Simulations
from epinfer.errors import InputError
from epinfer.inference.method import Context
from epinfer.model import Model
from epinfer.model.graph.evaluation import evaluate
from epinfer.model.graph.nodes import inputs_of
from epinfer.results import Fit
from epinfer.series import Problem, prepare


def check_prior(
    model: Model, data: Any, design: Mapping[str, Any], n: int, context: Context
) -> PredictiveCheck:
    """Set counts beside n runs from the prior."""
    if data is None:
        raise InputError("A predictive check of a Model needs its counts.")
    problem, rng = prepare(model, data, **design), np.random.default_rng(context.seed)
    thetas = problem.parameters.complete(draw_given(problem.parameters.prior, {}, n, rng), n)
    return _check("prior", problem, thetas, rng, context)


def check_posterior(fit: Fit, values: Columns, context: Context) -> PredictiveCheck:
    """Set a fit's counts beside a run from each draw in `values`."""
    problem = problem_of(fit)
    thetas = problem.parameters.complete(values, len(next(iter(values.values()))))
    return _check("posterior", problem, thetas, np.random.default_rng(context.seed), context)


def _check(
    kind: str, problem: Problem, thetas: np.ndarray, rng: Rng, context: Context
) -> PredictiveCheck:
    """Run the model afresh from its initial state, once for each row of parameters."""
    filled = ~np.isnan(problem.values)
    if not filled.any():
        raise InputError(f"{problem.counts.table.name} has no values to check the model against.")
    simulations = Simulations(problem, context.threads)
    cells = simulations.cells(thetas, rng)
    whole = np.isfinite(cells[:, filled]).all(axis=1)
    if not whole.any():
        raise InputError("Every simulation broke the model's require.")
    lost = [] if whole.all() else [f"{np.mean(~whole):.1%} of runs broke require and are left out."]
    cells[~whole] = np.nan
    both, times = np.concatenate([problem.values[None], cells]), problem.counts.times
    logs = _log_likelihoods(simulations, thetas, rng) if kind == "posterior" else {}
    series, kept, statistics = [], [], Columns()
    for j, (name, column) in enumerate(problem.model.dynamics.columns.items()):
        if (rows := filled[:, j]).any():
            log = logs[name][:, rows] if logs else None
            kept.append(Replicated(name, times.name, times.labels[rows], both[:, rows, j], log))
            series.append(kept[-1]._replace(values=kept[-1].values[np.append(True, whole)]))
            found = _statistics(series[-1].values, np.flatnonzero(rows) + 1, column.discrete)
            statistics |= {f"{name}: {label}": x.astype(float) for label, x in found}
    return judge(kind, series, statistics, context.seed, [*problem.warnings, *lost], kept)


def _log_likelihoods(simulations: Simulations, thetas: np.ndarray, rng: Rng) -> Columns:
    """Compute each column's log-likelihood by (draw, row), if nothing hidden is random.

    Otherwise the rows are not independent given the parameters, and there is none.
    """
    problem, carried = simulations.problem, simulations.kernel.layout.carried
    dynamics, shape = problem.model.dynamics, (len(thetas), len(problem.values))
    densities = [column.log_density for column in dynamics.columns.values()]
    if dynamics.stochastic or any(node.random for node in densities):
        return {}
    wanted = [key for key in inputs_of(densities) if key in carried]
    states = simulations.run(thetas, wanted, rng, spared=len(thetas))
    ticks = problem.grid.last_ticks[problem.grid.data_rows]
    inputs = problem.inputs_at(thetas[:, None], ticks, np.arange(shape[1]))
    inputs |= dict(zip(wanted, np.moveaxis(states, 2, 0), strict=True))
    logs = (np.broadcast_to(x, shape) for x in evaluate(densities, inputs, NUMPY))
    return dict(zip(dynamics.columns, logs, strict=True))


def _statistics(x: np.ndarray, rows: np.ndarray, counts: bool) -> Iterator[tuple[str, np.ndarray]]:
    yield ("total", x.sum(axis=1)) if counts else ("mean", x.mean(axis=1))
    yield "peak", x.max(axis=1)
    yield "row of peak", rows[x.argmax(axis=1)]
    yield ("zeros", (x == 0).sum(axis=1)) if counts else ("least", x.min(axis=1))
    if len(rows) > 2:
        # Noise beyond the model's shows in second differences. Roots even out a count's noise.
        yield "roughness", np.abs(np.diff(np.sqrt(x) if counts else x, 2)).mean(axis=1)
