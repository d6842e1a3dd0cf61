"""Gauss-Legendre rules for many integrals at once, with the nodes along the first axis."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from epinfer.linelist.model.skew import SinhArcsinh

NODES = 32
SINGLE = jnp.float32
"""Nodes are in single precision, which is faster and errs far less than the rule itself."""


def rule(
    low: Array, high: Array, centre: Array, scale: Array, kind: Any, size: int = NODES
) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights, drawn together near `centre` by a sinh map."""
    past, weights = offsets(low, high, centre, scale, kind, size)
    return low.astype(kind) + past, weights


def offsets(
    low: Array, high: Array, centre: Array, scale: Array, kind: Any, size: int = NODES
) -> tuple:
    """Return the same rule as distances from `low`, which keep their digits in single precision."""
    start, end = (jnp.arcsinh((x - centre) / scale) for x in (low, high))
    span, first, scale = (x.astype(kind) for x in (end - start, jnp.exp(start), scale))
    nodes, weights = (x[:, None].astype(kind) for x in np.polynomial.legendre.leggauss(size))
    grown = jnp.expm1(span * ((nodes + 1) / 2))
    power = first * (1 + grown)
    past = 0.5 * scale * grown * (first + 1 / power)
    return past, 0.25 * scale * span * weights * (power + 1 / power)


def over_nodes(values: Array) -> Array:
    """Return the sum over the first axis. XLA vectorises a product, and not a sum."""
    return jnp.ones(len(values), values.dtype) @ values


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _at_nodes(size: int, values: Array) -> Array:
    return jnp.broadcast_to(values, (size, len(values)))


_at_nodes.defvjp(lambda *given: (_at_nodes(*given), None), lambda *got: (over_nodes(got[-1]),))


def all_like(law: SinhArcsinh, nodes: Array) -> SinhArcsinh:
    """Return a law whose every constant is `like` the nodes."""
    return jax.tree.map(lambda values: like(jnp.asarray(values), nodes), law)


def like(values: Array, nodes: Array) -> Array:
    """Give values the precision and shape of `nodes`, so that their gradient is summed quickly."""
    if nodes.ndim < 2:
        return values.astype(nodes.dtype)
    return _at_nodes(len(nodes), jnp.broadcast_to(values, nodes.shape[1:]).astype(nodes.dtype))
