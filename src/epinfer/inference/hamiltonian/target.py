"""What the sampler needs of a distribution."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Density(Protocol):
    """A compiled log density over all real vectors, with a workspace for one thread."""

    size: int
    address: int
    """Of a C function, `int64 f(size, x, gradient, log_density, data)`. It returns 0, or a
    positive number where the density is not finite."""
    data: int

    def __call__(self, position: np.ndarray, /) -> tuple[float, np.ndarray]:
        """Return the log density and its gradient, or -inf."""
        ...


class SmoothTarget(NamedTuple):
    """A posterior with a gradient. A position has `head` parameters, and then latent values."""

    density: Callable[[], Density]
    """Makes one. With the prior's constants in it, its integral is the evidence."""
    head: int
    scouts: np.ndarray
    """Draws from the prior, from which the search for modes starts."""
    groups: Sequence[np.ndarray] = ()
    """Coordinates that are standard normal a priori, and that the model multiplies by one scale.
    Every latent value is in one. A group in the head comes before those whose scale it sets."""
    log_scales: Callable[[np.ndarray], np.ndarray] | None = None
    """Gives the log of each group's scale, up to a constant, for rows of heads."""
    noise: Sequence[int] = ()
    """Coordinates in the head that may set how precise the data are, and not where they lie."""

    @property
    def size(self) -> int:
        return self.scouts.shape[1]


class UnservedError(Exception):
    """Gradients turned out to be no guide to a posterior. The message follows "as"."""
