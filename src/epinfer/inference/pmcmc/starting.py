"""The first points of a warm-up: any whose likelihood is above zero."""

from collections.abc import Callable

import numpy as np

from epinfer.engine.filter.bootstrap import new_keys
from epinfer.engine.filter.collapse import explain_collapse
from epinfer.engine.filter.loops import LOG_LIKELIHOOD
from epinfer.errors import InputError
from epinfer.inference.pmcmc.moves import Points
from epinfer.inference.target import Target

FIRST_PARTICLES = 64
SEARCHES = 24


def first_points(
    target: Target,
    size: int,
    start: np.ndarray | None,
    given_particles: int | None,
    rng: np.random.Generator,
    late: Callable[[], bool],
) -> tuple[Points, int]:
    """Points from the prior or about `start`, and the particles that it took to find them."""
    particles, points = given_particles or FIRST_PARTICLES, Points.none(len(target.prior.names))
    for search in range(1, SEARCHES + 1):
        z = target.prior.draw(size, rng) if start is None else _about(start, size, rng)
        found = Points(z, *target.evaluate(z, particles, rng))
        points = points.join(found.take(found.log_likelihood > -np.inf))
        if len(points.z) >= size / 4 or late():
            break
        if not given_particles and len(points.z) < search and search % 3 == 0:
            particles *= 2
    if not len(points.z):
        raise InputError(
            f"The model could not produce the data from any of {search * size:,} starting points. "
            + _furthest(target, z, particles, rng)
        )
    return points, particles


def _about(start: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    z = start[rng.integers(len(start), size=size)]
    return z + np.where(start.std(axis=0) > 0, 0, 0.01) * rng.standard_normal(z.shape)


def _furthest(target: Target, z: np.ndarray, particles: int, rng: np.random.Generator) -> str:
    """Which of some points got through most rows, and what stopped it."""
    filters, parameters = target.filters, target.problem.parameters
    z = z[target.prior.log_density(z) > -np.inf][:50]
    thetas = parameters.complete(target.prior.constrain(z), len(z))
    keys, records = new_keys(rng, len(z)), filters.blank_records(len(z))
    totals = filters.attempt(thetas, particles, keys, records)
    rows = np.isfinite(records[..., LOG_LIKELIHOOD]).sum(axis=1)
    best = int(np.where(totals == -np.inf, rows, -1).argmax())
    stopped = explain_collapse(filters, thetas[best], particles, keys[best])
    return f"One that got far was {parameters.describe(thetas[best])}. {stopped}"
