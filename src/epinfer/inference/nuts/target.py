"""What NUTS needs of a distribution."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

import numpy as np
from jax import Array


class LogDensity(Hashable, Protocol):
    """A log density that JAX can differentiate, up to a constant, over all real vectors.

    Densities that are equal share compiled code, so one must be hashable. While `tuning` is true,
    it may leave out any jumps, which would mislead the choice of a step size.
    """

    def __call__(self, position: Array, data: Any, tuning: Array, /) -> Array: ...


class DifferentiableTarget(NamedTuple):
    """A log density with its data, and where the chains start.

    The head of a position is the part that `scales` covers. It gets a dense metric and is kept at
    every draw. Latent coordinates may follow it, which should be about standard normal.
    """

    log_density: LogDensity
    start: np.ndarray
    scales: np.ndarray
    """A guess at the sd of each coordinate in the head."""
    data: Any = None
    """A tree of arrays. New values of the same shapes need no new compiling."""
