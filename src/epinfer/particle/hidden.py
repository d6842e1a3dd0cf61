"""`states`: what happened out of sight, drawn jointly with a fit's parameters."""

import time
from typing import NamedTuple

import numpy as np

from epinfer.counts import Problem, restore
from epinfer.engine.simulation import as_integers, named_columns
from epinfer.engine.simulator import check_size
from epinfer.engine.tracing import Tracer
from epinfer.errors import InputError
from epinfer.model.graph import Key
from epinfer.particle.paths import Paths
from epinfer.particle.target import WORK_AT_ONCE, Target, particle_work
from epinfer.particle.tuning import FEWEST_PARTICLES, choose_particles
from epinfer.progress import Progress, in_words, reporting
from epinfer.results import Fit
from epinfer.runtime import choose_seed, whole_number

ISLANDS = 6
"""Filters behind each path. With pMCMC's particles in each, their joint noise is about 0.3."""
RETRIES = 2
PATHS, FEWEST_PATHS, MOST_PATHS = 1000, 250, 1_000_000
USUAL_WORK = 600_000_000
"""Paths x particles x `particle_work`, past which a default takes fewer paths."""


class Traced(NamedTuple):
    """Posterior draws, and every value of a path for each."""

    fitted: dict[str, np.ndarray]
    values: dict[Key, np.ndarray]
    draws: int
    particles: int
    warnings: tuple[str, ...]


def states(
    fit: Fit,
    *,
    draws: int | None = None,
    particles: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | Progress = True,
) -> Paths:
    """Paths of every state, flow and [define] value given all the data, one for each of `draws`
    posterior draws. The observed columns hold fresh data drawn along each path.

    Args:
        draws: Default: 1,000, or as few as 250 where filters are costly.
    """
    problem, seed = problem_of(fit), choose_seed(seed)
    least, most = (FEWEST_PATHS, PATHS) if draws is None else (draws, draws)
    with reporting(progress) as shown:
        rng = np.random.default_rng(seed)
        traced = trace(fit, problem, (least, most), particles, rng, threads, shown)
    recorded = [traced.values[key] for key in problem.model.dynamics.recordable]
    return Paths(
        kind="states",
        time_name=problem.counts.times.name,
        times=table_times(problem),
        values=named_columns(problem.model, np.stack(recorded, axis=2)),
        parameters=traced.fitted,
        seed=seed,
        settings={"draws": traced.draws, "particles": traced.particles},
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
    limits: tuple[int, int],
    particles: int | None,
    rng: np.random.Generator,
    threads: int | None,
    progress: Progress,
) -> Traced:
    """A path for each of some draws, spread evenly over the chains: as many within `limits` as
    are affordable."""
    least, most = (whole_number("draws", n, most=MOST_PATHS) for n in limits)
    prior = problem.parameters.prior
    pooled = {name: fit.posterior[name].ravel() for name in prior.names}
    if particles is None and fit.method == "pmcmc":
        particles = max(fit.settings["particles"], FEWEST_PARTICLES)
    elif particles is None:
        particles = choose_particles(Target(problem, threads), prior.unconstrain(pooled), rng)
    work = whole_number("particles", particles) * particle_work(problem)
    draws = min(max(USUAL_WORK // work, least), most)
    rows = ((np.arange(draws) + rng.random()) * len(pooled[prior.names[0]]) / draws).astype(int)
    fitted = {name: column[rows] for name, column in pooled.items()}
    thetas, tracer = problem.parameters.complete(fitted, draws), Tracer(problem, threads)
    values, logs = _paths(tracer, thetas, particles, rng, progress)
    if not (kept := logs > -np.inf).any():
        raise InputError("No posterior draw could produce the data. Fit the model again.")
    warnings = [f"The fit failed a check, so these paths may be wrong: {x}" for x in fit.failures]
    if not kept.all():
        warnings.append(f"{np.sum(~kept):,} draws could not produce the data, and are left out.")
    fitted = {name: column[kept] for name, column in fitted.items()}
    values = {key: column[kept] for key, column in values.items()}
    return Traced(fitted, values, draws, particles, (*warnings,))


def _paths(
    tracer: Tracer, thetas: np.ndarray, particles: int, rng: np.random.Generator, progress: Progress
) -> tuple[dict[Key, np.ndarray], np.ndarray]:
    """`Tracer.draw` in batches, and again with more particles where the filters collapsed."""
    filters = tracer.filters
    check_size(len(thetas), len(filters.problem.values) * len(filters.kernel.layout.carried))
    size = max(WORK_AT_ONCE // (ISLANDS * particles * particle_work(filters.problem)), 16)
    began, ends = time.monotonic(), []
    for done in range(0, len(thetas), size):
        left = (time.monotonic() - began) * (len(thetas) - done) / max(done, 1)
        wait = f", about {in_words(left)} left" if done else ""
        progress(f"Tracing {len(thetas):,} paths{wait}", done / len(thetas))
        ends.append(tracer.draw(thetas[done : done + size], particles, ISLANDS, rng))
    logs = np.concatenate([part for _, part in ends])
    values = {key: np.concatenate([part[key] for part, _ in ends]) for key in ends[0][0]}
    for retry in range(1, RETRIES + 1):
        if len(again := np.flatnonzero(logs == -np.inf)):
            more, logs[again] = tracer.draw(thetas[again], particles * 4**retry, ISLANDS, rng)
            for key, column in values.items():
                column[again] = more[key]
    return values, logs
