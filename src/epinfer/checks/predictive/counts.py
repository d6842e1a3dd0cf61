"""Predictive checks of a count model."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from epinfer.checks.predictive.datasets import simulated_draws
from epinfer.checks.predictive.observed import Observed, observed_columns
from epinfer.checks.predictive.result import PredictiveCheck, Replicated, judge
from epinfer.checks.studies.experiment import Rng, draw_given
from epinfer.counts.fitted import problem_of
from epinfer.distributions import NUMPY
from epinfer.distributions.prior import Columns
from epinfer.engine.compile.layout import simulation_layout
from epinfer.engine.runner import chunks
from epinfer.engine.simulator import Simulations, check_size
from epinfer.errors import InputError
from epinfer.inference.hamiltonian.latents import KeptDraws, holds_paths
from epinfer.inference.method import Context
from epinfer.inference.replay import Replay
from epinfer.model import Model
from epinfer.model.graph.evaluation import evaluate
from epinfer.model.graph.nodes import inputs_of
from epinfer.results import Fit
from epinfer.series import Problem, prepare

CELLS_AT_ONCE = 500_000
"""Each step of a density's formula holds so many."""


def check_prior(
    model: Model, data: Any, design: Mapping[str, Any], n: int, context: Context
) -> PredictiveCheck:
    """Set counts beside n runs from the prior."""
    if data is None:
        raise InputError("A predictive check of a Model needs its counts.")
    problem, rng = prepare(model, data, **design), np.random.default_rng(context.seed)
    values = draw_given(problem.parameters.prior, {}, n, rng)
    return _check("prior", problem, values, n, rng, context)


def check_posterior(fit: Fit, values: Columns, context: Context) -> PredictiveCheck:
    """Set a fit's counts beside a run from each draw in `values`, with any latent values it has."""
    n, rng = len(next(iter(values.values()))), np.random.default_rng(context.seed)
    problem, rows = problem_of(fit), simulated_draws(fit, n, context.seed)
    kept = KeptDraws(fit, problem, rows) if holds_paths(fit) else None
    return _check("posterior", problem, values, n, rng, context, kept)


def _check(
    kind: str,
    problem: Problem,
    values: Columns,
    n: int,
    rng: Rng,
    context: Context,
    replayed: KeptDraws | None = None,
) -> PredictiveCheck:
    """Run the model from its initial state, once for each of n draws."""
    if not (columns := observed_columns(problem)):
        raise InputError(f"{problem.counts.table.name} has no values to check the model against.")
    check_size(n, problem.values.size)

    def batches() -> Iterator[tuple[Simulations | Replay, np.ndarray]]:
        source, parameters = replayed or Simulations(problem, context.threads), problem.parameters
        parts = chunks(n, parameters.batch_size)
        for part, thetas in zip(parts, parameters.batches(values, n), strict=True):
            yield source.replay(part) if isinstance(source, KeptDraws) else source, thetas

    runs = (simulations.cells(thetas, rng) for simulations, thetas in batches())
    both, times = np.concatenate([problem.values[None], *runs]), problem.counts.times
    whole = np.isfinite(both).all(axis=(1, 2), where=~np.isnan(problem.values))
    if not whole[1:].any():
        raise InputError("Every simulation broke the model's require.")
    broke = f"{np.mean(~whole[1:]):.1%} of runs broke require and are left out."
    both[~whole], logs = np.nan, None
    if kind == "posterior" and _has_likelihoods(problem):
        logs = np.concatenate([_log_likelihoods(*batch, rng) for batch in batches()])
    series, statistics, p_values = [], Columns(), dict[str, float]()
    for column in columns:
        own = {x.name: (x.of(both)[whole], x.rows) for x in column.series}
        series += [Replicated(k, times.name, times.labels[at], x) for k, (x, at) in own.items()]
        found = {k: dict(_statistics(x, at + 1, column.discrete)) for k, (x, at) in own.items()}
        statistics |= {f"{column.name}: {k}": x for k, x in found.pop(column.name, {}).items()}
        for name, x, p_value in _oddest(found):
            statistics[name], p_values[name] = x, p_value
    kept = [_replicated(problem, column, both, logs) for column in columns]
    notes = [*problem.warnings, *[broke] * (not whole.all())]
    statistics = {name: x.astype(float) for name, x in statistics.items()}
    return judge(kind, series, statistics, context.seed, notes, kept, p_values)


def _replicated(
    problem: Problem, column: Observed, both: np.ndarray, logs: np.ndarray | None
) -> Replicated:
    """Gather a column's levels, in the rows where any has a value."""
    packer, times = problem.model.structure.observed, problem.counts.times
    rows = np.flatnonzero(~np.isnan(problem.values[:, column.columns]).all(axis=1))
    shape = len(rows), *packer.shape(column.name)

    def own(x: np.ndarray) -> np.ndarray:
        return x[:, rows[:, None], column.columns].reshape(-1, *shape)

    levels = {dim: packer.coords[dim] for dim in packer.dims.get(column.name, ())}
    log = None if logs is None else own(logs)
    return Replicated(column.name, times.name, times.labels[rows], own(both), log, levels)


def _has_likelihoods(problem: Problem) -> bool:
    """Test whether nothing hidden is random, so that rows are independent given the parameters."""
    dynamics = problem.model.dynamics
    densities = (column.log_density for column in dynamics.observed.values())
    return not (dynamics.stochastic or any(node.random for node in densities))


def _log_likelihoods(simulations: Simulations | Replay, thetas: np.ndarray, rng: Rng) -> np.ndarray:
    """Compute the data's log-likelihood by (draw, row, column)."""
    problem = simulations.problem
    carried = simulation_layout(problem.model.dynamics).carried
    densities = [column.log_density for column in problem.model.dynamics.columns.values()]
    wanted = [*{*inputs_of(densities)}.intersection(carried)]
    states = simulations.run(thetas, wanted, rng, spared=len(thetas))
    ticks = problem.grid.last_ticks[problem.grid.data_rows]
    logs = np.empty((len(thetas), *problem.values.shape))
    for part in chunks(len(thetas), max(CELLS_AT_ONCE // problem.values.size, 1)):
        inputs = problem.inputs_at(thetas[part, None], ticks, np.arange(len(ticks)))
        inputs |= dict(zip(wanted, np.moveaxis(states[part], 2, 0), strict=True))
        for j, values in enumerate(evaluate(densities, inputs, NUMPY)):
            logs[part, :, j] = values
    return logs


def _oddest(by_level: Mapping[str, Columns]) -> Iterator[tuple[str, np.ndarray, float]]:
    """Yield each statistic at the level where the data's is furthest out, with a p-value.

    That is set beside the furthest level of each simulation (Westfall and Young, 1993), so the
    number of levels neither raises false alarms nor calls for more simulations.
    """
    for label in dict.fromkeys(label for own in by_level.values() for label in own):
        names = [name for name, own in by_level.items() if label in own]
        x = np.stack([by_level[name][label] for name in names], axis=1).astype(float)
        low, middle, high = np.quantile(x, [0.025, 0.5, 0.975], axis=0)
        # One that hardly ever varies is measured by its sd, or in ones if it is a whole number.
        least = np.where((x % 1 == 0).all(axis=0), 1, x.std(axis=0) + 1e-300)
        sides = [(x - middle) / np.fmax(high - middle, least)]
        sides += [(middle - x) / np.fmax(middle - low, least)]
        chance, level = min((np.mean(z.max(axis=1) >= z[0].max()), z[0].argmax()) for z in sides)
        yield f"{names[level]}: {label} (oddest of {len(names):,})", x[:, level], min(2 * chance, 1)


def _statistics(x: np.ndarray, rows: np.ndarray, counts: bool) -> Iterator[tuple[str, np.ndarray]]:
    yield ("total", x.sum(axis=1)) if counts else ("mean", x.mean(axis=1))
    yield "peak", x.max(axis=1)
    yield "row of peak", rows[x.argmax(axis=1)]
    yield ("zeros", (x == 0).sum(axis=1)) if counts else ("least", x.min(axis=1))
    if len(rows) > 2:
        # Noise beyond the model's shows in second differences. Roots even out a count's noise.
        yield "roughness", np.abs(np.diff(np.sqrt(x) if counts else x, 2)).mean(axis=1)
