"""The first points of a warm-up: any whose likelihood is above zero."""

from collections.abc import Callable

import numpy as np

from epinfer.errors import InputError
from epinfer.inference.target import Points, Target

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
    """Find possible points in the prior or about `start`. Also return the particles it took."""
    particles, kept = given_particles or FIRST_PARTICLES, []
    for search in range(1, SEARCHES + 1):
        z = target.prior.draw(size, rng) if start is None else _about(start, size, rng)
        found = target.evaluate(z, particles, rng)
        kept.append(found.take(found.log_likelihood > -np.inf))
        points = Points.join(*kept)
        if len(points.z) >= size / 4 or late():
            break
        if not given_particles and len(points.z) < search and search % 3 == 0:
            particles *= 2
    if not len(points.z):
        raise InputError(
            f"The model could not produce the data from any of {search * size:,} starting points. "
            + target.explain_zeros(z, particles, rng)
        )
    return points, particles


def _about(start: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    z = start[rng.integers(len(start), size=size)]
    return z + np.where(start.std(axis=0) > 0, 0, 0.01) * rng.standard_normal(z.shape)
