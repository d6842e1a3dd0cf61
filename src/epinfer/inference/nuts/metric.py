"""The linear map that warm-up learns, which serves NUTS as a mass matrix."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

PRIOR_DRAWS = 5
"""The weight, in draws, with which an estimate is shrunk towards the last."""


class Preconditioner(NamedTuple):
    """A linear map from the coordinates in which NUTS moves to those of the density."""

    dense: Any
    diagonal: Any

    def __call__(self, x: Array) -> Array:
        head = len(self.dense)
        return jnp.concatenate([(self.dense * x[:head]).sum(axis=1), self.diagonal * x[head:]])

    def inverse(self, position: np.ndarray) -> np.ndarray:
        """Return the coordinates in which NUTS sees a position, or each row of several."""
        head, tail = np.split(position, [len(self.dense)], axis=-1)
        return np.hstack([np.linalg.solve(self.dense, head.T).T, tail / self.diagonal])


def estimate(positions: np.ndarray, gradients: np.ndarray, last: Preconditioner) -> Preconditioner:
    """Estimate a map from pooled draws, and from their gradients in the last map's coordinates.

    It minimises the Fisher divergence from a standard normal, as nutpie's does (Seyboldt, Carlson
    and Carpenter). For a normal target that needs few draws, since their noise cancels.
    """
    head, size = len(last.dense), positions.shape[-1]
    x, g = ((a - a.mean(axis=1, keepdims=True)).reshape(-1, size) for a in (positions, gradients))
    x = last.inverse(x)
    scales = (((x * x).sum(axis=0) + 1e-4) / ((g * g).sum(axis=0) + 1e-4)) ** 0.25
    scales **= len(x) / (len(x) + PRIOR_DRAWS)
    spread, pull = (
        a.T @ a + PRIOR_DRAWS * np.eye(head)
        for a in (x[:, :head] / scales[:head], g[:, :head] * scales[:head])
    )
    root, inverse = _power(pull, 0.5), _power(pull, -0.5)
    covariance = inverse @ _power(root @ spread @ root, 0.5) @ inverse
    dense = (last.dense * scales[:head]) @ _power(covariance, 0.5)
    return Preconditioner(dense, last.diagonal * scales[head:])


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    strengths, axes = np.linalg.eigh(matrix)
    return (axes * np.maximum(strengths, 1e-12 * strengths[-1]) ** exponent) @ axes.T
