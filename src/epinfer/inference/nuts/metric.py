"""The linear map that warm-up learns, which serves NUTS as a mass matrix."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array


class Preconditioner(NamedTuple):
    """A linear map from the coordinates in which NUTS moves to those of the density."""

    dense: Any
    diagonal: Any

    def __call__(self, x: Array) -> Array:
        head = len(self.dense)
        return jnp.concatenate([(self.dense * x[:head]).sum(axis=1), self.diagonal * x[head:]])

    def inverse(self, position: np.ndarray) -> np.ndarray:
        """Return the coordinates in which NUTS sees a position."""
        head, tail = np.split(position, [len(self.dense)])
        return np.concatenate([np.linalg.solve(self.dense, head), tail / self.diagonal])


def estimate(positions: np.ndarray, last: Preconditioner, free: int) -> Preconditioner:
    """Estimate a map from pooled draws, shrunk towards the last one and towards no correlation.

    The scales of the first `free` coordinates are shrunk least.
    """
    head, count = len(last.dense), positions.shape[0] * positions.shape[1]
    centred = (positions - positions.mean(axis=1, keepdims=True)).reshape(count, -1)
    earlier = np.concatenate([(last.dense**2).sum(axis=1), last.diagonal**2])
    weight = np.where(np.arange(len(earlier)) < free, 2, 20) / count
    spread = np.exp(
        (np.log(centred.var(axis=0) + 1e-4 * earlier) + weight * np.log(earlier)) / (2 + 2 * weight)
    )
    scaled = centred[:, :head] / (centred[:, :head].std(axis=0) + 1e-300)
    correlation = scaled.T @ scaled / count
    # Most correlations are noise at these sample sizes, so only clear ones are kept.
    correlation = np.sign(correlation) * np.maximum(np.abs(correlation) - 2 / math.sqrt(count), 0)
    np.fill_diagonal(correlation, 1)
    strengths, axes = np.linalg.eigh(correlation)
    root = (axes * np.sqrt(np.maximum(strengths, 0.03))) @ axes.T
    return Preconditioner(spread[:head, None] * root, spread[head:])
