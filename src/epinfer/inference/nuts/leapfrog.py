"""A leapfrog step that splits itself where the density is too steep for it.

No single step size suits both a cliff, or a funnel's neck, and the rest of a posterior. The remedy
is that of WALNUTS (Bou-Rabee, Carpenter, Kleppe and Liu 2025), in its deterministic form.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from blackjax.mcmc.integrators import IntegratorState, velocity_verlet
from jax import Array, lax

MOST_ERROR = 2.0
"""In the energy, for a step that needs no splitting."""
MOST_JUMP, MOST_JOLT = 30.0, 0.5
"""A larger error with little jolt is a jump in the density, which no splitting would remove."""
DIVERGENCE = 1000
"""The error in energy that counts as a divergence."""
ONE_WAY = -1e250
"""The log density that marks a step which cannot be retraced. NUTS goes no further that way."""


class _Search(NamedTuple):
    """A search for the splits: forward until a trial is accurate, then back with fewer."""

    splits: Array
    backward: Array
    end: IntegratorState
    end_splits: Array
    done: Array


def splitting(most_splits: Array) -> Callable:
    """Return an integrator for BlackJAX, which halves a step up to `most_splits` times.

    The posterior is kept exactly, since a step stands only if the way back is halved as often.
    """

    def integrator(log_density: Callable, kinetic_energy: Callable) -> Callable:
        travel = partial(_travel, velocity_verlet(log_density, kinetic_energy), kinetic_energy)

        def step(start: IntegratorState, size: Array) -> IntegratorState:
            def trial(search: _Search) -> _Search:
                splits, backward, end, end_splits, _ = search
                origin, signed = _where(backward, (end, -size), (start, size))
                reached, error, jolt = travel(origin, signed, 1 << splits)
                accurate = (error <= MOST_ERROR) | ((error <= MOST_JUMP) & (jolt <= MOST_JOLT))
                arrived = ~backward & (accurate | (splits == most_splits))
                end, end_splits = _where(arrived, (reached, splits), (end, end_splits))
                one_way, splits = backward & accurate, jnp.where(arrived, 0, splits + 1)
                end = end._replace(logdensity=jnp.where(one_way, ONE_WAY, end.logdensity))
                done = one_way | (splits == end_splits)
                return _Search(splits, backward | arrived, end, end_splits, done)

            first = _Search(jnp.int32(0), jnp.array(False), start, jnp.int32(-1), jnp.array(False))
            return lax.while_loop(lambda search: ~search.done, trial, first).end

        return step

    return integrator


def _travel(
    leapfrog: Callable, kinetic_energy: Callable, start: IntegratorState, size: Array, parts: Array
) -> tuple[IntegratorState, Array, Array]:
    """Take a step in equal parts. Return its end, the range of its energy, and its jolt.

    The jolt is the most that a change of gradient within one part alters a momentum.
    """

    def energy(state: IntegratorState) -> Array:
        return kinetic_energy(state.momentum) - state.logdensity

    def part(_: Array, carry: tuple) -> tuple:
        before, low, high, change = carry
        after = leapfrog(before, size / parts)
        change = jnp.maximum(change, jnp.abs(after.logdensity_grad - before.logdensity_grad).max())
        return after, jnp.minimum(low, energy(after)), jnp.maximum(high, energy(after)), change

    end, low, high, change = lax.fori_loop(
        0, parts, part, (start, energy(start), energy(start), 0.0)
    )
    return end, high - low, change * jnp.abs(size) / parts


def diverged(info: Any) -> Array:
    """Test whether a trajectory diverged.

    BlackJAX takes a step that cannot be retraced for a divergence, though nothing is missed.
    """
    ends = info.trajectory_leftmost_state, info.trajectory_rightmost_state
    return info.is_divergent & (ends[0].logdensity != ONE_WAY) & (ends[1].logdensity != ONE_WAY)


def _where(condition: Array, chosen: Any, otherwise: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)
