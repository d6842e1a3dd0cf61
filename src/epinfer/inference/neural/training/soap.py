"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each layer's gradient covariance.

Optax has no SOAP, and its Adam fits less well in the same time (benchmarks/optimisers.py). The
eigenvectors change slowly, so NumPy finds them between compiled runs of steps.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from epinfer.inference.neural.estimators.ensemble import ESTIMATORS, all_shapes
from epinfer.inference.neural.estimators.layers import Architecture, Array, Weights, encode, relu
from epinfer.system.jax_setup import compile_cache

STEPS = 32
"""Steps in one compiled run. It is fixed, so that one compile serves every budget."""
LONGEST_ROTATED = 200
"""A layer's side is left to plain Adam if it is longer than this."""
WILD = 100.0
"""Past this negative log density an example counts by its logarithm, so gradients stay finite."""
MOMENTUM, SQUARE_MEMORY, COVARIANCE_MEMORY = 0.9, 0.99, 0.97

Sides = tuple[Array | None, Array | None]
"""A square matrix for a layer's outputs and one for its inputs."""


class Layer(NamedTuple):
    """A layer's weights, and the optimiser's state for them."""

    weights: Array
    average: Array
    """A moving average of the weights, which is what gets judged and kept."""
    momentum: Array
    squares: Array
    covariances: Sides
    bases: Sides


State = dict[str, Layer]


class Hyperparameters(NamedTuple):
    """What may change from one run of steps to the next."""

    done: Array
    rate: Array
    penalty: Array
    """Pulls weights to zero through the gradient. Decay outside it would blur sharp posteriors."""
    forgetting: Array
    """The share of the average that each step replaces."""


def start(weights: Weights) -> State:
    """Return the optimiser's state before its first step."""
    state = {}
    for name, w in weights.items():
        bases: Any = tuple(np.eye(n, dtype="f4") if n <= LONGEST_ROTATED else None for n in w.shape)
        state[name] = Layer(w, w, 0 * w, 0 * w, jax.tree.map(np.zeros_like, bases), bases)
    return state


@cache
def compiled_steps(plan: Architecture, batch: int, device: str = "cpu") -> Any:
    """Compile `_run` for batches shaped (STEPS, batch, ...)."""
    weights = {name: np.zeros((o, i + 1), "f4") for name, (o, i) in all_shapes(plan).items()}
    u = jax.ShapeDtypeStruct((STEPS, batch, plan.parameters), "f4")
    x = jax.ShapeDtypeStruct((STEPS, batch, plan.times, plan.features), "f4")
    settings = Hyperparameters(*np.zeros(4, "f4"))
    # The formulas broadcast and mix types freely, whatever strictness the user asks of JAX.
    with (
        compile_cache(device),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        return jax.jit(partial(_run, plan)).lower(start(weights), settings, u, x).compile()


def with_new_bases(state: State) -> State:
    """Turn to the eigenvectors of the covariances, carrying the squared gradients over."""
    turned = {}
    for name, layer in jax.tree.map(np.asarray, state).items():
        bases = jax.tree.map(lambda c: np.linalg.eigh(c.astype(float))[1], layer.covariances)
        bases = jax.tree.map(lambda basis: basis.astype("f4"), bases)
        overlaps = jax.tree.map(lambda old, new: (old.T @ new) ** 2, layer.bases, bases)
        turned[name] = layer._replace(squares=_rotate(layer.squares, overlaps), bases=bases)
    return turned


def _run(plan: Architecture, state: State, settings: Hyperparameters, u: Array, x: Array) -> State:
    def loss(weights: Weights, u: Array, x: Array) -> Array:
        context = encode(jnp, plan, weights, x.T)
        surprise = -ESTIMATORS[plan.estimator].training_score(jnp, plan, weights, context, u.T)
        wild = WILD + 2 * plan.parameters
        excess = relu(jnp, surprise - wild)
        return (jnp.where(excess > 0, wild, surprise) + jnp.log1p(excess)).mean()

    def step(state: State, batch: tuple[Array, Array, Array]) -> tuple[State, None]:
        count, *examples = batch
        weights = {name: layer.weights for name, layer in state.items()}
        slopes = jax.grad(loss)(weights, *examples)
        slopes = {name: slope + settings.penalty * weights[name] for name, slope in slopes.items()}
        # Every batch pulls equally hard, so an outlier cannot derail training.
        norm = jnp.sqrt(sum((slope * slope).sum() for slope in slopes.values()))
        slopes = {name: jnp.where(norm < np.inf, s / norm, 0) for name, s in slopes.items()}
        return {name: _update(state[name], slopes[name], count, settings) for name in state}, None

    counts = settings.done + np.arange(1, STEPS + 1, dtype="f4")
    return jax.lax.scan(step, state, (counts, u, x))[0]


def _update(layer: Layer, slope: Array, count: Array, settings: Hyperparameters) -> Layer:
    momentum = MOMENTUM * layer.momentum + (1 - MOMENTUM) * slope
    squares = SQUARE_MEMORY * layer.squares + (1 - SQUARE_MEMORY) * _rotate(slope, layer.bases) ** 2
    size = jnp.sqrt(squares / (1 - SQUARE_MEMORY**count)) + 1e-8
    back: Any = tuple(None if basis is None else basis.T for basis in layer.bases)
    weights = layer.weights - settings.rate * _rotate(_rotate(momentum, layer.bases) / size, back)
    share = jnp.maximum(settings.forgetting, 4 / (count + 3))
    covariances: Any = tuple(
        None if old is None else COVARIANCE_MEMORY * old + side @ side.T
        for old, side in zip(layer.covariances, (slope, slope.T), strict=True)
    )
    average = layer.average + share * (weights - layer.average)
    return Layer(weights, average, momentum, squares, covariances, layer.bases)


def _rotate(matrix: Array, bases: Sides) -> Array:
    left, right = bases
    matrix = matrix if left is None else left.T @ matrix
    return matrix if right is None else matrix @ right
