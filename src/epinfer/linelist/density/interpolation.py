"""A smooth function of two numbers a case, computed on a grid and read off by cubics."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from epinfer.linelist.density.latent import take


class Axis(NamedTuple):
    """The nodes along one side of a grid, and where some values lie among them."""

    nodes: Array
    first: Array
    """For each value, the first of the four nodes around it."""
    weights: Array
    """Lagrange's weights for those four, shaped (4, value)."""


def axis(values: Array, centre: Array, scale: Array, size: int) -> Axis:
    """Return nodes that span the values, and are closest within `scale` of `centre`."""
    # Moving the nodes would change nothing but the error, so the gradient holds them still.
    centre, scale = lax.stop_gradient((centre, scale))
    squashed = jnp.arcsinh((values - centre) / scale)
    low, high = lax.stop_gradient((squashed.min(), squashed.max()))
    step = (high - low + 1e-6) / (size - 1)
    place = (squashed - low) / step
    first = jnp.clip(lax.stop_gradient(place).astype("i4") - 1, 0, size - 4)
    a, b, c, d = (place - first - node for node in range(4))
    weights = jnp.stack([-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6])
    return Axis(centre + scale * jnp.sinh(low + step * np.arange(size)), first, weights)


def on_grid(function: Callable[[Array, Array], Array], x: Axis, y: Axis) -> Array:
    """Interpolate `function` at each pair of the axes' values."""
    table = function(jnp.repeat(x.nodes, len(y.nodes)), jnp.tile(y.nodes, len(x.nodes)))
    corner = x.first * len(y.nodes) + y.first
    total = jnp.zeros(len(corner))
    for i in range(4):
        row = sum(y.weights[j] * take(table, corner + (i * len(y.nodes) + j)) for j in range(4))
        total += x.weights[i] * row
    return total
