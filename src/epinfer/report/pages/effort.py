"""How much simulation a report can afford. Work is counted, not timed, so a seed gives one page."""

import numpy as np

from epinfer.counts.smoothing import USUAL_STEPS
from epinfer.inference import particle_count
from epinfer.inference.target import Target
from epinfer.results import Fit
from epinfer.series import Problem

BUDGET = 6e8
"""Particles x steps x moving parts: under a second of one core."""
MOST_CELLS = 2e6
FEWEST_PATHS, MOST_PATHS = 60, 1000
_FILTERS_PER_PATH = USUAL_STEPS + 2


def paths(fit: Fit, problem: Problem) -> tuple[int, int] | None:
    """How many hidden paths to draw, with how many particles; None if too few are affordable.

    It is paths that give way and never particles, as too few of those would bias the bands.
    """
    allowance = BUDGET / (problem.particle_work * _FILTERS_PER_PATH)
    particles = _particles(fit, problem, allowance / FEWEST_PATHS)
    cells = len(problem.values) * len(problem.model.dynamics.recordable)
    count = int(min(allowance / particles, 4 * MOST_CELLS / cells, MOST_PATHS))
    return (count, particles) if count >= FEWEST_PATHS else None


def _particles(fit: Fit, problem: Problem, most: float) -> int:
    """Those that the fit tuned, or else enough by measure. The search gives up beyond `most`."""
    if fit.settings.get("particles"):
        return max(fit.settings["particles"], particle_count.FEWEST_PARTICLES)
    prior, rng = problem.parameters.prior, np.random.default_rng(fit.seed)
    z = prior.unconstrain({name: fit.posterior[name].ravel() for name in prior.names})
    particles = particle_count.FEWEST_PARTICLES
    while particles <= most:
        if (
            particle_count.measure_noise(Target(problem, 1), z, particles, rng)
            <= 1.25 * particle_count.NOISE
        ):
            break
        particles *= 2
    return particles
