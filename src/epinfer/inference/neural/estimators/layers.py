"""The layers that turn data into a context for a density.

Each formula takes a namespace `xp`: JAX runs it in training and NumPy afterwards, so a trained
network needs no compiling. Examples lie along the last axis, which keeps small layers in SIMD
lanes, and a layer is one matrix whose last column is its bias.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any
Weights = dict[str, Array]
Shapes = dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Architecture:
    """The sizes that fix a network's weights."""

    estimator: str
    parameters: int
    times: int
    features: int
    """Inputs at each time."""
    width: int
    blocks: int
    components: int
    summaries: int
    """How many sums over time the summary network forms; 0 if there is none."""
    stride: int
    """Times that the summary network takes in at one position."""

    @property
    def positions(self) -> int:
        return -(-self.times // self.stride)


def encoder_shapes(plan: Architecture) -> Shapes:
    """Return each layer's outputs and inputs."""
    shapes = {"entry": (plan.width, plan.summaries or plan.times * plan.features)}
    if plan.summaries:
        shapes["window"] = plan.summaries, 2 * plan.stride * plan.features + 1
        shapes["terms"] = 2 * plan.summaries, plan.summaries
    for block in range(plan.blocks):
        shapes[f"gate{block}"] = 2 * plan.width, plan.width
        shapes[f"merge{block}"] = plan.width, plan.width
    return shapes


def random_weights(shapes: Shapes, rng: np.random.Generator) -> Weights:
    """Return a start at which the blocks change little and the data hardly matter."""
    gains = {"merge": 0.3, "head": 0.002, "knots": 0.002}
    weights = {}
    for name, (outputs, inputs) in shapes.items():
        sd = gains.get(name.rstrip("0123456789"), 1.0) / np.sqrt(inputs)
        weights[name] = np.pad(rng.normal(0, sd, (outputs, inputs)), ((0, 0), (0, 1))).astype("f4")
    return weights


def dense(layer: Array, inputs: Array) -> Array:
    """Apply a layer whose last column is its bias."""
    return layer[:, :-1] @ inputs + layer[:, -1:]


def relu(xp: Any, x: Array) -> Array:
    """Return the positive part of x."""
    # JAX's maximum splits the gradient of a tie, which is slower; NumPy's where is slow.
    return np.maximum(x, 0) if xp is np else xp.where(x > 0, x, 0)


def log_sum_exp(xp: Any, x: Array) -> Array:
    """Return the log of the sum of exponentials over the first axis."""
    top = constant(xp, x).max(0)
    return top + xp.log(xp.exp(x - top).sum(0))


def constant(xp: Any, x: Array) -> Array:
    """Return x, with no gradient passing through it."""
    if xp is np:
        return x
    from jax.lax import stop_gradient

    return stop_gradient(x)


def encode(xp: Any, plan: Architecture, weights: Weights, x: Array) -> Array:
    """Return the context, shaped (width, n), of features shaped (features, times, n)."""
    inputs = _summarise(xp, plan, weights, x) if plan.summaries else x.reshape(-1, x.shape[-1])
    hidden = dense(weights["entry"], inputs)
    for block in range(plan.blocks):
        hidden = hidden + dense(
            weights[f"merge{block}"], _gated(xp, weights[f"gate{block}"], hidden)
        )
    return hidden


def _gated(xp: Any, layer: Array, inputs: Array) -> Array:
    """Multiply half of a layer's outputs by the other half, as variances and ratios need products.

    The gate has a ceiling, or each layer would square an outlier until it overflowed.
    """
    both = dense(layer, inputs)
    gate = relu(xp, both[len(both) // 2 :])
    return both[: len(both) // 2] * xp.where(gate < 64, gate, 64)


def _summarise(xp: Any, plan: Architecture, weights: Weights, x: Array) -> Array:
    """Sum one small network over neighbouring times, as a Markov model's log-likelihood does."""
    n, positions, stride = x.shape[-1], plan.positions, plan.stride
    padded = xp.pad(x, ((0, 0), (stride, positions * stride - plan.times), (0, 0)))
    patches = padded.reshape(-1, positions + 1, stride, n).transpose(0, 2, 1, 3)
    patches = patches.reshape(-1, positions + 1, n)
    clock = np.linspace(-1.7, 1.7, positions, dtype="f4")[:, None]
    windows = [patches[:, 1:], patches[:, :-1], xp.broadcast_to(clock, (1, positions, n))]
    hidden = dense(weights["window"], xp.concatenate(windows).reshape(-1, positions * n))
    terms = _gated(xp, weights["terms"], relu(xp, hidden))
    return terms.reshape(-1, positions, n).sum(1) * (12 / positions)
