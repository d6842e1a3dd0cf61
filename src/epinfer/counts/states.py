"""`states`: what happened out of sight, drawn jointly with a fit's parameters."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from epinfer.counts.fitted import problem_of, spread_draws
from epinfer.counts.paths import Paths, affordable_paths
from epinfer.counts.quantities import Quantities, as_integers, with_totals
from epinfer.counts.reproduction import Reproduction
from epinfer.counts.smoothing import MOST_WORK, USUAL_STEPS, choose_filters
from epinfer.engine.filter.ancestry import Tracer
from epinfer.engine.runner import chunks
from epinfer.errors import InputError
from epinfer.inference.filter_target import FilterTarget
from epinfer.inference.hamiltonian.latents import KeptDraws, holds_paths
from epinfer.inference.particle_count import FEWEST_PARTICLES, choose_particles
from epinfer.inference.replay import Replay
from epinfer.model.graph.nodes import Key
from epinfer.results import Fit
from epinfer.results.bands import bands
from epinfer.series import Problem
from epinfer.system.progress import Progress, reporting, silent
from epinfer.system.runtime import choose_seed, whole_number

MOST_UNREACHED = 0.08
PATHS, FEWEST_PATHS = 1000, 250
USUAL_WORK = 600_000_000
"""Paths x particles x `Problem.particle_work`, past which a default takes fewer paths."""
FEWEST_KEPT, MOST_KEPT = 48, 400
SHARE_OF_FIT, SLIGHT_WORK = 0.1, 300_000_000
"""A fit's own states take this share of its filters, or this work (about a second) if more."""
TRACED_AT_ONCE = 20_000_000
"""Values, which include each step that a delay remembers."""
FILTERS_PER_PATH = USUAL_STEPS + 2
ROUGH = (
    "The hidden states kept with this fit are rough: its filter is so noisy that they lean away "
    "from surprising rows. The command epinfer states draws them with more particles."
)


class Traced(NamedTuple):
    """Posterior draws, and every value of a path for each."""

    fitted: dict[str, np.ndarray]
    values: dict[Key, np.ndarray]
    reproduction: np.ndarray
    """The effective reproduction number, at the same rows."""
    draws: int
    particles: int | None
    exact: bool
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
    """Draw paths of every state, flow and [define] value given all the data.

    Each path goes with one posterior draw, and its observed columns hold fresh data drawn along
    it. The fit's own `outputs["states"]` has the bands of fewer such paths.

    Args:
        fit: The fit of a count model.
        draws: How many paths. Default: 1,000; fewer with costly filters or many levels.
        particles: Particles in each filter. Default: enough, by measure. A fit by NUTS needs none.
        seed: Makes the paths repeatable. Default: a fresh one, which the result records.
        threads: Cores to use. Default: all.
        progress: Whether to show progress on standard error, or a function to report it to.

    Returns:
        The paths, whose `summary()` gives bands and whose `values` are shaped (path, time),
        and then by any dimensions of their own.

    Example:
        >>> paths = ei.states(fit, draws=50, seed=1, progress=False)
        >>> paths.values["I"].shape
        (50, 20)
    """
    problem, seed = problem_of(fit), choose_seed(seed)
    most = affordable_paths(problem, len(problem.values), draws, PATHS)
    least = min(FEWEST_PATHS, most) if draws is None else most
    with reporting(progress) as shown:
        rng = np.random.default_rng(seed)
        traced = trace(fit, problem, (least, most), particles, rng, threads, shown)
    fields = Quantities(problem.model).fields(_recorded(problem, traced))
    return Paths(
        kind="states",
        time_name=problem.counts.times.name,
        times=table_times(problem),
        **Reproduction(problem).added(fields, traced.reproduction),
        parameters=traced.fitted,
        seed=seed,
        settings={"draws": traced.draws, "particles": traced.particles},
        warnings=fit.warnings,
        cautions=traced.cautions,
        failures=traced.failures,
        fit=fit,
    )


def describe(fit: Fit, threads: int | None = None) -> Fit:
    """Add the bands of hidden paths to a fit, as the output `states`.

    Work is counted and not timed, so a seed gives one result. It is paths that give way to the
    cost and never particles, as too few of those would bias the bands.
    """
    if "states" in fit.outputs:
        return fit
    problem, rng = problem_of(fit), np.random.default_rng(fit.seed)
    draws, particles = (MOST_KEPT, None) if holds_paths(fit) else _afforded(fit, rng, threads)
    if not draws:
        return fit
    draws = affordable_paths(problem, len(problem.values), None, draws, FEWEST_KEPT)
    traced = trace(fit, problem, (draws, draws), particles, rng, threads, silent, most_work=0)
    named, numbers = Quantities(problem.model), Reproduction(problem)
    values = with_totals(named.arrays(_recorded(problem, traced)), named.packer, named.summed)
    values |= numbers.packer.flatten(numbers.named(traced.reproduction))
    table = bands(problem.counts.times.name, table_times(problem), values)
    paths = len(next(iter(traced.fitted.values())))
    made = {"paths": paths, "particles": particles, "exact": traced.exact}
    return replace(
        fit,
        outputs={**fit.outputs, "states": table},
        diagnostics={**fit.diagnostics, "states": made},
        warnings=(*fit.warnings, *[ROUGH] * (not traced.exact)),
    )


def _afforded(fit: Fit, rng: np.random.Generator, threads: int | None) -> tuple[int, int]:
    """Return how many paths a fit can afford to trace, and with how many particles."""
    problem = problem_of(fit)
    slight = SLIGHT_WORK // (problem.particle_work * FILTERS_PER_PATH)  # Paths x particles.
    if not (particles := fit.settings.get("particles")):
        particles = steady_particles(
            fit, FilterTarget(problem, threads), rng, slight // FEWEST_KEPT
        )
    particles = max(particles, FEWEST_PARTICLES)
    paid = fit.diagnostics.get("filters", 0) / FILTERS_PER_PATH
    if not fit.ok and max(paid, slight / particles) < FEWEST_KEPT:
        return 0, particles  # It gave up early, and this would take longer than it was given.
    # What a GPU or a cluster ran is no measure of what this machine can.
    share = SHARE_OF_FIT * paid * (fit.settings.get("device", "cpu") == "cpu")
    return int(np.clip(max(share, slight / particles), FEWEST_KEPT, MOST_KEPT)), particles


def _recorded(problem: Problem, traced: Traced) -> np.ndarray:
    return np.stack([traced.values[key] for key in problem.model.dynamics.recordable], axis=2)


def table_times(problem: Problem) -> np.ndarray:
    """Return the times of the rows, as a table shows them."""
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
    most_work: float = MOST_WORK,
    last_row: bool = False,
) -> Traced:
    """Draw a path for each of as many draws within `limits` as are affordable.

    The draws are spread evenly over the chains. What delays remember is kept for `last_row` alone.
    """
    least, most = limits
    if holds_paths(fit):
        return _replayed(fit, problem, most, rng, last_row)
    if particles is None:
        particles = steady_particles(fit, FilterTarget(problem, threads), rng)
    work = whole_number("particles", particles) * problem.particle_work
    draws = min(max(USUAL_WORK // work, least), most)
    fitted = spread_draws(fit, draws, rng.random())
    thetas, tracer = problem.parameters.complete(fitted, draws), Tracer(problem, threads)
    keys, logs, unreached = choose_filters(
        tracer.filters, thetas, particles, rng, progress, most_work
    )
    if not (kept := logs > -np.inf).any():
        raise InputError("No posterior draw could produce the data. Fit the model again.")
    drawn = _draw(tracer, thetas[kept], particles, keys[kept], rng, last_row)
    failures, cautions = _inherited(fit), [*fit.cautions]
    if not kept.all():
        cautions.append(f"{np.sum(~kept):,} draws could not produce the data, and are left out.")
    unmixed = (
        f"With {particles:,} particles the filter is too noisy to give exact paths: they lean "
        "towards what the model expected, and away from surprising rows. Raise --particles."
    )
    fitted = {name: column[kept] for name, column in fitted.items()}
    exact = unreached <= MOST_UNREACHED
    failures += [unmixed] * (not exact)
    return Traced(fitted, *drawn, draws, particles, exact, (*cautions,), (*failures,))


def _inherited(fit: Fit) -> list[str]:
    return [f"The fit failed a check, so these paths may be wrong: {x}" for x in fit.failures]


def _replayed(
    fit: Fit, problem: Problem, draws: int, rng: np.random.Generator, last_row: bool
) -> Traced:
    """Run the model again with the fit's own latent values, which needs no filter."""
    kept, rows = KeptDraws.evenly(fit, problem, draws, rng.random()), len(problem.values)
    carried = Replay(problem).layout.carried
    wanted = [*carried] if last_row else [*problem.model.dynamics.recordable]
    numbers, parts = Reproduction(problem), []
    for part in chunks(draws, max(TRACED_AT_ONCE // (rows * len({*wanted, *numbers.needs})), 100)):
        run = kept.replay(part).run
        parts.append(numbers.along(run, kept.thetas(part), wanted, rng=rng, last_row=last_row))
    paths, effective = map(np.concatenate, zip(*parts, strict=True))
    values = dict(zip(wanted, np.moveaxis(paths, 2, 0), strict=True))
    return Traced(
        kept.fitted, values, effective, draws, None, True, fit.cautions, (*_inherited(fit),)
    )


def _draw(
    tracer: Tracer,
    thetas: np.ndarray,
    particles: int,
    keys: np.ndarray,
    rng: np.random.Generator,
    last_row: bool,
) -> tuple[dict[Key, np.ndarray], np.ndarray]:
    """Trace some paths at a time, and keep only what is wanted of them, and R along them."""
    carried, rows = tracer.filters.kernel.layout.carried, len(tracer.filters.problem.values)
    wanted, shown = [x for x in carried if last_row or x[0] != "history"], 1 if last_row else rows
    values = dict(zip(wanted, np.empty((len(wanted), len(thetas), shown)), strict=True))
    at_once = max(TRACED_AT_ONCE // (rows * len(carried)), tracer.filters.threads)
    numbers, effective = Reproduction(tracer.filters.problem), []
    for part in chunks(len(thetas), at_once):
        drawn = tracer.draw(thetas[part], particles, keys[part], rng)
        for key, x in values.items():
            x[part] = drawn[key][:, -shown:]
        effective.append(numbers.effective(thetas[part], {k: drawn[k][:, -shown:] for k in drawn}))
    return values, np.concatenate(effective)


def steady_particles(
    fit: Fit, target: FilterTarget, rng: np.random.Generator, most: float = np.inf
) -> int:
    """Measure how many particles the posterior needs, as the fit may have been given few."""
    if not target.problem.model.dynamics.stochastic:
        return FEWEST_PARTICLES
    z = target.prior.unconstrain({name: fit.scalars[name].ravel() for name in target.prior.names})
    least = max(fit.settings.get("particles") or 0, FEWEST_PARTICLES)
    return int(min(choose_particles(target, z, rng, least, lambda n: n <= most), most))
