"""One chain of BlackJAX's NUTS, which can be paused between any two draws."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.step_size import DualAveragingAdaptationState, dual_averaging_adaptation
from blackjax.mcmc import hmc, metrics, nuts
from jax import Array, lax

from epinfer.inference.nuts import leapfrog
from epinfer.inference.nuts.metric import Preconditioner
from epinfer.inference.nuts.target import LogDensity

CHUNK = 125
"""The most draws that a chain makes from one random key."""
MOST_DOUBLINGS = 10
STATS = ("lp", "diverging", "n_steps", "acceptance_rate", "energy")
SECONDS_A_CALL = 0.5
"""Compiled code cannot be interrupted, so it is given about this much work at a time."""


class ChainState(NamedTuple):
    """How far a chunk has come. Iteration 0 finds the gradient at the start, and is no draw."""

    iteration: Any
    state: hmc.HMCState
    tuner: DualAveragingAdaptationState
    """Iteration 0 sets this."""


class Tuning(NamedTuple):
    """What the chains share, and warm-up changes."""

    preconditioner: Preconditioner
    target_accept: Any
    step_size: Any = np.float64(0.2)
    adapt: Any = np.True_
    splits: Any = np.int32(0)
    """The most times that a leapfrog step may be halved."""


_UNTUNED = DualAveragingAdaptationState(*np.zeros(2), np.int64(1), *np.zeros(2))


def advance(
    log_density: LogDensity,
    key: Array,
    place: ChainState,
    count: Array,
    steps: Array,
    tuning: Tuning,
    data: Any,
) -> tuple[ChainState, Array, Array, Array]:
    """Go on to draw `count`, or until `steps` leapfrog steps are spent.

    Also returns the positions, their gradients as NUTS sees them, and their statistics.
    """
    preconditioner = tuning.preconditioner
    density = jax.jit(lambda x: log_density(preconditioner(x), data, tuning.adapt))
    key = jax.random.wrap_key_data(key, impl="threefry2x32")
    unit = metrics.default_metric(jnp.ones_like(place.state.position))
    begin, adapt, _ = dual_averaging_adaptation(tuning.target_accept, t0=10, gamma=0.15)
    fresh = begin(tuning.step_size)._replace(mu=jnp.log(tuning.step_size))

    def step(carry: tuple) -> tuple:
        (i, state, tuner), positions, gradients, stats, spent = carry
        size = jnp.where(tuning.adapt, jnp.exp(tuner.log_step_size), tuning.step_size)
        # The first step has length 0 and cannot be refused, so it fills in the density and its
        # gradient. Evaluating them apart would compile the density twice.
        metric = unit._replace(check_turning=lambda *a, **k: (i == 0) | unit.check_turning(*a, **k))
        size, splits = jnp.where(i == 0, 0, size), jnp.where(i == 0, 0, tuning.splits)
        kernel = nuts.build_kernel(leapfrog.splitting(splits), leapfrog.DIVERGENCE)
        state, info = kernel(
            jax.random.fold_in(key, i), state, density, size, metric, MOST_DOUBLINGS
        )
        adapted = adapt(tuner, jnp.nan_to_num(info.acceptance_rate))
        tuner = jax.tree.map(partial(jnp.where, i == 0), fresh, adapted)
        row = state.logdensity, leapfrog.diverged(info), info.num_integration_steps
        figures = jnp.array([*row, info.acceptance_rate, info.energy], float)
        positions = positions.at[i].set(preconditioner(state.position))
        gradients = gradients.at[i].set(state.logdensity_grad)
        spent += info.num_integration_steps
        return (
            ChainState(i + 1, state, tuner),
            positions,
            gradients,
            stats.at[i].set(figures),
            spent,
        )

    def unfinished(carry: tuple) -> Array:
        return (carry[0].iteration <= count) & (carry[4] < steps)

    widths = *[len(place.state.position)] * 2, len(STATS)
    empty = (jnp.zeros((CHUNK + 1, width)) for width in widths)
    start: Any = place, *empty, jnp.int64(0)
    return lax.while_loop(unfinished, step, start)[:4]


class Chain:
    """One chain's state. Where its pauses fall depends on the clock, and changes no draw."""

    def __init__(
        self, seed: np.random.SeedSequence, start: np.ndarray, preconditioner: Preconditioner
    ) -> None:
        self.rng = np.random.default_rng(seed)
        spread = np.concatenate([preconditioner.dense.diagonal(), preconditioner.diagonal])
        self.position = start + spread * self.rng.uniform(-1, 1, len(spread))
        self.steps = 256

    def begin(self, count: int, preconditioner: Preconditioner) -> None:
        """Start a chunk of `count` draws."""
        self.key, self.count = self.rng.integers(2**32, size=2, dtype=np.uint32), count
        x = preconditioner.inverse(self.position)
        unknown = hmc.HMCState(x, np.float64(-1e300), np.zeros_like(x))
        self.place = ChainState(np.int64(0), unknown, _UNTUNED)
        self.positions, self.gradients = np.empty((2, count + 1, len(x)))
        self.stats = np.empty((count + 1, len(STATS)))

    @property
    def made(self) -> int:
        """The draws of this chunk so far."""
        return int(self.place.iteration) - 1

    @property
    def step_size(self) -> float:
        """What this chunk's tuning has come to."""
        return float(np.exp(self.place.tuner.log_step_size_avg))

    def arguments(self, tuning: Tuning, data: Any) -> tuple:
        """Return what `advance` takes after the density."""
        return self.key, self.place, np.int64(self.count), np.int64(self.steps), tuning, data

    def run(self, code: Callable, tuning: Tuning, data: Any) -> None:
        """Make some more of the chunk's draws, with `advance` as compiled."""
        began, first = time.monotonic(), int(self.place.iteration)
        self.place, positions, gradients, stats = code(*self.arguments(tuning, data))
        new = slice(first, int(self.place.iteration))
        self.positions[new], self.stats[new] = positions[new], stats[new]
        self.gradients[new] = gradients[new]
        self.position = self.positions[self.made].copy()
        pace = stats[new, STATS.index("n_steps")].sum() / max(time.monotonic() - began, 1e-3)
        self.steps = int(np.clip(SECONDS_A_CALL * pace, 2, 8 * self.steps))
