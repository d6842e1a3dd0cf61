"""`states`: what happened out of sight, drawn jointly with a fit's parameters."""

from typing import NamedTuple

import numpy as np

from epinfer.counts.paths import Paths
from epinfer.counts.simulation import as_integers, named_columns
from epinfer.counts.smoothing import choose_filters
from epinfer.engine.filter.ancestry import Tracer
from epinfer.engine.simulator import check_size
from epinfer.errors import InputError
from epinfer.inference.particle_count import FEWEST_PARTICLES, choose_particles
from epinfer.inference.target import Target
from epinfer.model.graph.nodes import Key
from epinfer.results import Fit
from epinfer.series import Problem, restore
from epinfer.system.progress import Progress, reporting
from epinfer.system.runtime import choose_seed, whole_number

MOST_UNREACHED = 0.08
PATHS, FEWEST_PATHS, MOST_PATHS = 1000, 250, 1_000_000
USUAL_WORK = 600_000_000
"""Paths x particles x `Problem.particle_work`, past which a default takes fewer paths."""


class Traced(NamedTuple):
    """Posterior draws, and every value of a path for each."""

    fitted: dict[str, np.ndarray]
    values: dict[Key, np.ndarray]
    draws: int
    particles: int
    cautions: tuple[str, ...]
    failures: tuple[str, ...]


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
        warnings=fit.warnings,
        cautions=traced.cautions,
        failures=traced.failures,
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
    if particles is None:
        particles = steady_particles(fit, Target(problem, threads), rng)
    work = whole_number("particles", particles) * problem.particle_work
    draws = min(max(USUAL_WORK // work, least), most)
    rows = ((np.arange(draws) + rng.random()) * len(pooled[prior.names[0]]) / draws).astype(int)
    fitted = {name: column[rows] for name, column in pooled.items()}
    thetas, tracer = problem.parameters.complete(fitted, draws), Tracer(problem, threads)
    check_size(draws, len(problem.values) * len(tracer.filters.kernel.layout.carried))
    keys, logs, unreached = choose_filters(tracer.filters, thetas, particles, rng, progress)
    if not (kept := logs > -np.inf).any():
        raise InputError("No posterior draw could produce the data. Fit the model again.")
    values = tracer.draw(thetas[kept], particles, keys[kept], rng)
    failures = [f"The fit failed a check, so these paths may be wrong: {x}" for x in fit.failures]
    cautions = [*fit.cautions]
    if not kept.all():
        cautions.append(f"{np.sum(~kept):,} draws could not produce the data, and are left out.")
    unmixed = (
        f"With {particles:,} particles the filter is too noisy to give exact paths: they lean "
        "towards what the model expected, and away from surprising rows. Raise --particles."
    )
    fitted = {name: column[kept] for name, column in fitted.items()}
    failures += [unmixed] * (unreached > MOST_UNREACHED)
    return Traced(fitted, values, draws, particles, (*cautions,), (*failures,))


def steady_particles(fit: Fit, target: Target, rng: np.random.Generator) -> int:
    """Enough particles for the fit's posterior, by measure, as the fit may have been given few."""
    if not target.problem.model.dynamics.stochastic:
        return FEWEST_PARTICLES
    z = target.prior.unconstrain({name: fit.posterior[name].ravel() for name in target.prior.names})
    return choose_particles(
        target, z, rng, max(fit.settings.get("particles") or 0, FEWEST_PARTICLES)
    )
