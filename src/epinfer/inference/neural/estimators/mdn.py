"""The mixture density network: normal components with full covariances, given the context."""

import math
from typing import Any, NamedTuple

import numpy as np

from epinfer.inference.neural.estimators.layers import (
    Architecture,
    Array,
    Shapes,
    Weights,
    dense,
    log_sum_exp,
)

LOG_ROOT_TAU = math.log(math.tau) / 2
LOGIT_GAIN = 3.0
"""Lets small weights switch an idle component right off."""
IDLE = 1e-3
"""A component this light beside the heaviest is left over from other data, and may lie anywhere."""


class Normals(NamedTuple):
    """Each array is shaped (entries, ...). A normal's u becomes white as e^s (I + L) (u - mean)."""

    means: Array
    log_precisions: Array
    """s, above."""
    slopes: Array
    """The part of L below its diagonal, row by row."""

    @classmethod
    def unpack(cls, xp: Any, outputs: Array, d: int) -> "Normals":
        return cls(outputs[:d], xp.clip(outputs[d : 2 * d], -20, 20), outputs[2 * d :])

    def whiten(self, xp: Any, u: Array) -> Array:
        gaps = u - self.means
        rows, columns = np.tril_indices(len(gaps), -1)
        # Products with 0/1 matrices differentiate far faster than indexing does.
        pick = np.eye(len(gaps), dtype="f4")
        pulls = xp.tensordot(pick[:, rows], self.slopes * xp.tensordot(pick[columns], gaps, 1), 1)
        return (gaps + pulls) * xp.exp(self.log_precisions)

    def colour(self, white: np.ndarray) -> np.ndarray:
        """The inverse of `whiten`."""
        gaps = white * np.exp(-self.log_precisions)
        for row in range(1, len(gaps)):
            first = row * (row - 1) // 2
            gaps[row] -= (self.slopes[first : first + row] * gaps[:row]).sum(0)
        return self.means + gaps


def normal_size(d: int) -> int:
    return d * (d + 3) // 2


def shapes(plan: Architecture) -> Shapes:
    return {"head": ((1 + normal_size(plan.parameters)) * plan.components, plan.width)}


def log_density(xp: Any, plan: Architecture, weights: Weights, context: Array, u: Array) -> Array:
    """At points shaped (parameters, n), given one context or n of them."""
    outputs = _outputs(plan, weights, context)
    logits, normals = LOGIT_GAIN * outputs[0], Normals.unpack(xp, outputs[1:], plan.parameters)
    white = normals.whiten(xp, u[:, None])
    parts = logits + (normals.log_precisions - white * white / 2).sum(0)
    return log_sum_exp(xp, parts) - log_sum_exp(xp, logits) - plan.parameters * LOG_ROOT_TAU


training_score = log_density


def sample(
    plan: Architecture,
    weights: Weights,
    context: np.ndarray,
    owners: np.ndarray,
    rng: np.random.Generator,
    strays: bool,
) -> np.ndarray:
    """One draw for each of `owners`, which says whose context it is given.

    Without `strays`, none comes from an idle component.
    """
    outputs = _outputs(plan, weights, context)
    shares = np.exp(LOGIT_GAIN * (outputs[0] - outputs[0].max(0)))
    reach = np.where(strays | (shares > IDLE), shares, 0).cumsum(0)
    chosen = ((reach[:-1] / reach[-1]).take(owners, 1) <= rng.random(len(owners))).sum(0)
    picked = outputs[1:].reshape(len(outputs) - 1, -1).take(chosen * context.shape[1] + owners, 1)
    white = rng.standard_normal((plan.parameters, len(owners)))
    return Normals.unpack(np, picked, plan.parameters).colour(white)


def _outputs(plan: Architecture, weights: Weights, context: Array) -> Array:
    return dense(weights["head"], context).reshape(-1, plan.components, context.shape[1])
