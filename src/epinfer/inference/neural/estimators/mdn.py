"""The mixture density network: normal components with full covariances, given the context."""

from typing import Any, NamedTuple

import numpy as np

from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.inference.neural.estimators.layers import (
    Architecture,
    Array,
    Shapes,
    Weights,
    dense,
    log_sum_exp,
)

LOGIT_GAIN = 3.0
"""Lets small weights switch an idle component right off."""
IDLE = 1e-3
"""A component this light beside the heaviest is left over from other data, and may lie anywhere."""


class Normals(NamedTuple):
    """Normals whose u is whitened as e^s (I + L) (u - mean). Arrays are shaped (entries, ...)."""

    means: Array
    log_precisions: Array
    """s, above."""
    slopes: Array
    """The part of L below its diagonal, row by row."""

    @classmethod
    def unpack(cls, xp: Any, outputs: Array, d: int) -> "Normals":
        """Split a layer's outputs into normals of dimension d."""
        return cls(outputs[:d], xp.clip(outputs[d : 2 * d], -20, 20), outputs[2 * d :])

    def whiten(self, xp: Any, u: Array) -> Array:
        """Map u to a standard normal."""
        gaps = u - self.means
        rows, columns = np.tril_indices(len(gaps), -1)
        # Products with 0/1 matrices differentiate far faster than indexing does.
        pick = np.eye(len(gaps), dtype="f4")
        pulls = xp.tensordot(pick[:, rows], self.slopes * xp.tensordot(pick[columns], gaps, 1), 1)
        return (gaps + pulls) * xp.exp(self.log_precisions)

    def colour(self, white: np.ndarray) -> np.ndarray:
        """Invert `whiten`."""
        gaps = white * np.exp(-self.log_precisions)
        for row in range(1, len(gaps)):
            first = row * (row - 1) // 2
            gaps[row] -= (self.slopes[first : first + row] * gaps[:row]).sum(0)
        return self.means + gaps


def normal_size(d: int) -> int:
    """Return how many numbers fix a normal of dimension d."""
    return d * (d + 3) // 2


def shapes(plan: Architecture) -> Shapes:
    """Return the outputs and inputs of the mixture's one layer."""
    return {"head": ((1 + normal_size(plan.parameters)) * plan.components, plan.width)}


def log_density(xp: Any, plan: Architecture, weights: Weights, context: Array, u: Array) -> Array:
    """Return the log density at points shaped (parameters, n), given one context or n of them."""
    outputs = _outputs(plan, weights, context)
    logits, normals = LOGIT_GAIN * outputs[0], Normals.unpack(xp, outputs[1:], plan.parameters)
    white = normals.whiten(xp, u[:, None])
    parts = logits + (normals.log_precisions - white * white / 2).sum(0)
    return log_sum_exp(xp, parts) - log_sum_exp(xp, logits) - plan.parameters * LOG_ROOT_TWO_PI


training_score = log_density


def sample(
    plan: Architecture,
    weights: Weights,
    context: np.ndarray,
    owners: np.ndarray,
    rng: np.random.Generator,
    strays: bool,
) -> np.ndarray:
    """Draw a point for each of `owners`, which says whose context it is given.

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
