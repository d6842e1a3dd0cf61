"""`states`: what happened out of sight, drawn jointly with a fit's parameters."""

from typing import NamedTuple

import numpy as np

from epinfer.counts import Problem, restore
from epinfer.engine.simulation import as_integers, named_columns
from epinfer.engine.tracing import Tracer
from epinfer.errors import InputError
from epinfer.model.graph import Key
from epinfer.particle.paths import Paths
from epinfer.particle.target import Target
from epinfer.particle.tuning import choose_particles
from epinfer.results import Fit
from epinfer.runtime import choose_seed, whole_number

ISLANDS = 6
"""Filters behind each path. With pMCMC's particles in each, their joint noise is about 0.3."""
RETRIES = 2


class Traced(NamedTuple):
    """Posterior draws, and every value of a path for each."""

    fitted: dict[str, np.ndarray]
    values: dict[Key, np.ndarray]
    particles: int
    warnings: tuple[str, ...]


def states(
    fit: Fit,
    *,
    draws: int = 1000,
    particles: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Paths:
    """Paths of every state, flow and [define] value given all the data, one for each of `draws`
    posterior draws. The observed columns hold fresh data drawn along each path."""
    problem, seed = problem_of(fit), choose_seed(seed)
    traced = trace(fit, problem, draws, particles, np.random.default_rng(seed), threads)
    recorded = [traced.values[key] for key in problem.model.dynamics.recordable]
    return Paths(
        kind="states",
        time_name=problem.counts.times.name,
        times=table_times(problem),
        values=named_columns(problem.model, np.stack(recorded, axis=2)),
        parameters=traced.fitted,
        seed=seed,
        settings={"draws": draws, "particles": traced.particles},
        warnings=traced.warnings,
        fit=fit,
    )


def problem_of(fit: Fit) -> Problem:
    if not isinstance(fit, Fit) or fit.model.get("kind") != "counts" or "data" not in fit.tables:
        raise InputError("This needs the fit of a count model, as `epinfer fit` makes.")
    return restore(fit.model, fit.tables)


def table_times(problem: Problem) -> np.ndarray:
    times = problem.timeline.times
    return times if problem.timeline.dated else as_integers(times)


def trace(
    fit: Fit,
    problem: Problem,
    draws: int,
    particles: int | None,
    rng: np.random.Generator,
    threads: int | None,
) -> Traced:
    """A path for each of some draws, spread evenly over the chains."""
    prior, draws = problem.parameters.prior, whole_number("draws", draws, most=1_000_000)
    total = fit.posterior[prior.names[0]].size
    rows = ((np.arange(draws) + rng.random()) * total / draws).astype(int)
    fitted = {name: fit.posterior[name].ravel()[rows] for name in prior.names}
    if particles is None and fit.method == "pmcmc":
        particles = max(fit.settings["particles"], 32)
    elif particles is None:
        particles = choose_particles(Target(problem, threads), prior.unconstrain(fitted), rng)
    thetas, tracer = problem.parameters.complete(fitted, draws), Tracer(problem, threads)
    values, logs = tracer.draw(thetas, particles, ISLANDS, rng)
    for retry in range(1, RETRIES + 1):
        if len(again := np.flatnonzero(logs == -np.inf)):
            more, logs[again] = tracer.draw(thetas[again], particles * 4**retry, ISLANDS, rng)
            for key, column in values.items():
                column[again] = more[key]
    if not (kept := logs > -np.inf).any():
        raise InputError("No posterior draw could produce the data. Fit the model again.")
    warnings = [f"The fit failed a check, so these paths may be wrong: {x}" for x in fit.failures]
    if not kept.all():
        warnings.append(f"{np.sum(~kept):,} draws could not produce the data, and are left out.")
    fitted = {name: column[kept] for name, column in fitted.items()}
    return Traced(fitted, {key: x[kept] for key, x in values.items()}, particles, (*warnings,))
