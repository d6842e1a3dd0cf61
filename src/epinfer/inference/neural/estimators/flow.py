"""The conditional spline flow.

The context first whitens the parameters as one normal would, so the splines need learn only the
posterior's shape. Each autoregressive layer then bends every coordinate given those before it,
and reverses their order for the next.
"""

from typing import Any

import numpy as np

from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.inference.neural.estimators import spline
from epinfer.inference.neural.estimators.layers import (
    Architecture,
    Array,
    Shapes,
    Weights,
    dense,
    relu,
)
from epinfer.inference.neural.estimators.mdn import Normals, normal_size

LAYERS = 3
ANCHOR = 0.1


def shapes(plan: Architecture) -> Shapes:
    """Return the outputs and inputs of the flow's layers."""
    d, units = plan.parameters, _units(plan)
    found = {"head": (normal_size(d), plan.width)}
    for layer in range(LAYERS):
        found[f"mix{layer}"] = units, d + plan.width
        found[f"hidden{layer}"] = units, units
        found[f"knots{layer}"] = spline.KNOT_VALUES * d, units
    return found


def log_density(xp: Any, plan: Architecture, weights: Weights, context: Array, u: Array) -> Array:
    """Return the log density at points shaped (parameters, n), given one context or n of them."""
    normal = Normals.unpack(xp, dense(weights["head"], context), plan.parameters)
    u, log_slope = normal.whiten(xp, u), normal.log_precisions
    context = xp.broadcast_to(context, (plan.width, u.shape[1]))
    for layer in range(LAYERS):
        knots = _knots(xp, plan, weights, layer, xp.concatenate([u, context]))
        bent, slope = spline.forward(xp, knots, u)
        u, log_slope = bent[::-1], log_slope + slope
    return (log_slope - u * u / 2).sum(0) - plan.parameters * LOG_ROOT_TWO_PI


def training_score(
    xp: Any, plan: Architecture, weights: Weights, context: Array, u: Array
) -> Array:
    """Return the log density, and a little of the normal's alone.

    That holds the normal to the posterior's own spread. A broader one, squeezed by the splines,
    would leave stray draws far out.
    """
    normal = Normals.unpack(xp, dense(weights["head"], context), plan.parameters)
    alone = (normal.log_precisions - normal.whiten(xp, u) ** 2 / 2).sum(0)
    return log_density(xp, plan, weights, context, u) + ANCHOR * alone


def sample(
    plan: Architecture,
    weights: Weights,
    context: np.ndarray,
    owners: np.ndarray,
    rng: np.random.Generator,
    strays: bool,
) -> np.ndarray:
    """Draw as `mdn.sample` does. A flow has no idle components, so `strays` changes nothing."""
    context = context.take(owners, 1)
    u = rng.standard_normal((plan.parameters, len(owners)))
    for layer in reversed(range(LAYERS)):
        bent, u = u[::-1], np.zeros_like(u)
        for j in range(plan.parameters):
            inputs = np.concatenate([u, context], dtype=context.dtype)
            u[j] = spline.inverse(
                _knots(np, plan, weights, layer, inputs, j).astype(float), bent[j]
            )
    return Normals.unpack(np, dense(weights["head"], context), plan.parameters).colour(u)


def _units(plan: Architecture) -> int:
    return max(plan.width, 8 * plan.parameters)


def _knots(
    xp: Any,
    plan: Architecture,
    weights: Weights,
    layer: int,
    inputs: Array,
    only: int | None = None,
) -> Array:
    """Return the spline of each coordinate, or of `only` one, given the inputs.

    A unit of rank r sees the context and the first r coordinates.
    """
    d = plan.parameters
    ranks = np.arange(_units(plan)) % d
    input_ranks = np.concatenate([np.arange(1, d + 1), np.zeros(plan.width)])

    def masked(name: str, above: np.ndarray, below: np.ndarray) -> Array:
        return weights[f"{name}{layer}"] * (above[:, None] >= np.append(below, 0))

    hidden = relu(xp, dense(masked("mix", ranks, input_ranks), inputs))
    hidden = hidden + relu(xp, dense(masked("hidden", ranks, ranks), hidden))
    last = masked("knots", np.tile(np.arange(d), spline.KNOT_VALUES), ranks)
    if only is None:
        return dense(last, hidden).reshape(spline.KNOT_VALUES, d, -1)
    return dense(last[only::d], hidden)
