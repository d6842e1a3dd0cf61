"""`forecast`: each posterior path carried on past the last row, under a scenario."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from epinfer.counts import Problem
from epinfer.counts.reading import TableSource
from epinfer.distributions.maths import RandomMaths
from epinfer.engine.simulation import named_columns
from epinfer.engine.simulator import Simulations
from epinfer.errors import InputError, suggest
from epinfer.model import Parameters
from epinfer.model.dynamics import LOG_WEIGHT
from epinfer.model.expressions import Expression, Scope
from epinfer.model.graph import Graph, Node, evaluate, inputs_of
from epinfer.model.source import Entry, Source
from epinfer.model.structure import as_date, check_replacement
from epinfer.particle.hidden import MOST_PATHS, problem_of, table_times, trace
from epinfer.particle.paths import Paths
from epinfer.progress import Progress, reporting
from epinfer.results import Fit
from epinfer.runtime import choose_seed, whole_number

MOST_HORIZON = 100_000
FEWEST_STARTS, MOST_SHARING = 250, 8
"""Where filters are costly, up to so many paths go on from each traced state."""


def forecast(
    fit: Fit,
    horizon: int,
    scenario: Mapping[str, Any] | None = None,
    *,
    draws: int = 2000,
    particles: int | None = None,
    covariates: TableSource | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | Progress = True,
) -> Paths:
    """Forecast so many reporting intervals on from the state at the last row.

    Args:
        scenario: Parameters to change after the last row: numbers, dates, or expressions in each
            draw's own values, such as {"beta": "0.7 * beta"}. One seed starts every scenario
            from the same states.
        covariates: A table that also covers the forecast, if the fit's own does not.
    """
    past, seed = problem_of(fit), choose_seed(seed)
    counts = past.counts.with_covariates(covariates)
    future = replace(past, counts=counts).extended(
        whole_number("horizon", horizon, most=MOST_HORIZON)
    )
    changes = _changes(past, scenario or {})
    rng = np.random.default_rng(seed)
    draws = whole_number("draws", draws, most=MOST_PATHS)
    limits = max(draws // MOST_SHARING, FEWEST_STARTS), draws
    with reporting(progress) as shown:
        traced = trace(fit, past, limits, particles, rng, threads, shown)
    starts = len(traced.values[LOG_WEIGHT])
    paths = starts * draws // traced.draws
    rows = np.arange(paths) * starts // paths
    fitted = {name: column[rows] for name, column in traced.fitted.items()}
    thetas = _changed_parameters(past, fitted, changes, rng)
    resume = len(past.values), {key: x[rows, -1] for key, x in traced.values.items()}
    outputs = [*past.model.dynamics.recordable, LOG_WEIGHT]
    values = Simulations(future, threads).run(thetas, outputs, rng, resume)
    lost = values[..., -1] == -np.inf
    values[lost] = np.nan
    broke = f"{lost[:, -1].mean():.1%} of the paths broke require, and are left out from then on."
    return Paths(
        kind="forecast",
        time_name=counts.times.name,
        times=table_times(future)[-horizon:],
        values=named_columns(past.model, values),
        parameters=fitted,
        seed=seed,
        settings={
            "horizon": horizon,
            "scenario": {name: str(value) for name, value in (scenario or {}).items()},
            "draws": draws,
            "starts": traced.draws,
            "particles": traced.particles,
        },
        warnings=traced.warnings + ((broke,) if lost.any() else ()),
        fit=fit,
    )


def _changes(problem: Problem, scenario: Mapping[str, Any]) -> dict[str, Node]:
    """Each new value, as a graph in the parameters' old values."""
    names, graph = problem.parameters.names, Graph()
    scope = Scope(graph, {name: graph.input("parameter", name) for name in names})
    changes = {}
    for name, value in scenario.items():
        if name not in names:
            raise InputError(f"The model has no parameter '{name}'. {suggest(name, names)}")
        _check_matters(problem, name)
        check_replacement(problem.model.structure.parameters[name], value)
        entry = Entry(Source(), ("scenario", name), value)
        date = as_date(entry)
        time = None if date is None else graph.constant(problem.timeline.time_of(date))
        changes[name] = time or Expression(entry, scope).value()
    return changes


def _check_matters(problem: Problem, name: str) -> None:
    """A scenario that silently changes nothing would pass for a finding."""
    dynamics = problem.model.dynamics
    programs = dynamics.roll, dynamics.step, dynamics.emit, dynamics.row_defines
    used = [key[1] for p in programs for key in inputs_of(p.values()) if key[0] == "parameter"]
    parameters = Parameters(problem.model.structure, problem.timeline.time_of, [name])
    if name not in parameters.sources(used):
        raise InputError(
            f"Changing {name} cannot alter a forecast: the model uses it only at its start, if at "
            "all, and a forecast goes on from the last row."
        )


def _changed_parameters(
    problem: Problem,
    fitted: dict[str, np.ndarray],
    changes: dict[str, Node],
    rng: np.random.Generator,
) -> np.ndarray:
    """Parameters that are computed from a changed one change with it."""
    n, parameters = len(next(iter(fitted.values()))), problem.parameters
    old = dict(zip(parameters.names, parameters.complete(fitted, n).T, strict=True))
    inputs = {("parameter", name): column for name, column in old.items()}
    try:
        new = evaluate(list(changes.values()), inputs, RandomMaths(rng.spawn(1)[0], n))
    except ValueError as error:
        raise InputError(f"The scenario draws from an impossible distribution: {error}.") from None
    changed = Parameters(problem.model.structure, problem.timeline.time_of, changes)
    return changed.complete(fitted | dict(zip(changes, new, strict=True)), n)
