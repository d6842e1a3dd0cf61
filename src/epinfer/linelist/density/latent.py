"""Onset and infection times as smooth functions of coordinates that are nearly standard normal.

Each time is placed inside its window and after its source's infection, so the density has no
walls. It is also centred and scaled by what the parameters say about it, so a wide window makes
no funnel.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from epinfer.linelist.density.arrays import LineListData
from epinfer.linelist.density.layout import FAR

# The logistic function of SLOPE * (z + BEND * z³) is close to the normal distribution function.
SLOPE, BEND = 1.6, 0.044
NO_ROOM = -1e4
"""The log density given to an empty window."""


class LatentTimes(NamedTuple):
    """The onsets by case, and the infections by row."""

    onset: Array
    infection: Array
    log_incubation: Array
    log_jacobian: Array
    """Of the onset and the log incubation period."""


def take(values: Array, index: Array) -> Array:
    """Index an array, with no check of bounds."""
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def by_row(values: Array, data: LineListData) -> Array:
    """Repeat each case's value for each of its rows."""
    return take(values, data.rows.case) if data.rows.case is not None else values


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """Return log(1 + exp(x))."""
    return jnp.maximum(x, 0) + jnp.log1p(jnp.exp(-jnp.abs(x)))


softplus.defjvps(lambda dx, value, x: dx * jnp.exp(x - value))


def _ramp(x: Array) -> Array:
    return 0.5 * (x + jnp.sqrt(x * x + 1))


def _clamped(x: Array, low: Array, high: Array, scale: Array) -> Array:
    """Return how far x lies into (low, high), in units of `scale` and rounded off over one unit."""
    return _ramp((x - low) / scale) - _ramp((x - high) / scale)


def _place(z: Array, low: Array, high: Array, centre: Array, spread: Array) -> tuple[Array, Array]:
    """Carry z to about a normal truncated to (low, high); also the log Jacobian."""
    width = (high - low) / spread
    bend = BEND / (1 + width * width)
    into = SLOPE * (_clamped(centre, low, high, spread) + z + bend * z**3)
    rise, excess = softplus(into), softplus(into - SLOPE * width)
    stretch = spread * (1 + 3 * bend * z * z) * -jnp.expm1(-SLOPE * width)
    return low + spread / SLOPE * (rise - excess), into - rise - excess + jnp.log(stretch)


def _onsets(z: Array, values: dict[str, Array], data: LineListData) -> tuple[Array, Array]:
    """Place onsets where the offspring's exposure windows put them.

    When sigma_delta is small, those windows confine an onset to a point or to a plateau with
    steep sides. The map crosses the plateau quickly and the sides at their own scale.
    """
    low, high, guess, vague = data.onset
    if "mu_delta" not in values:
        return _place(z, low, high, guess, vague)
    hint, sigma = data.hints, values["sigma_delta"]
    weight = hint.sharpness * (vague / sigma) ** 2
    spread, trust = vague * lax.rsqrt(1 + weight), weight / (1 + weight)
    implied = hint.middle + hint.lean * sigma * lax.rsqrt(0.1 + sigma**2) - values["mu_delta"]
    centre = guess + trust * (implied - guess)
    half = trust * spread * _ramp((hint.plateau - hint.erosion * sigma) / spread) / 2
    start, end = (_clamped(centre + x, low, high, spread) for x in (-half, half))
    turn = jnp.tanh(0.6 * z)
    across = z + (end - start) / 2 * turn
    onset, log_jacobian = _place(across, low, high, low + spread * (start + end) / 2, spread)
    return onset, log_jacobian + jnp.log(1 + 0.3 * (end - start) * (1 - turn * turn))


def _expected(values: dict[str, Array], gap: Array, linked: Array) -> tuple[Array, Array]:
    """Return a normal approximation to log incubation, given the gap from the source's onset."""
    mu, sigma = values["mu_inc"], values["sigma_inc"]
    if "mu_delta" not in values:
        return jnp.full_like(gap, mu), jnp.full_like(gap, sigma)
    # In units of sigma_delta. Newton's method starts from what the link alone implies, which
    # must stay positive where the gap is shorter than mu_delta.
    unit, pull = values["sigma_delta"], linked * sigma**2
    implied, usual = (gap - values["mu_delta"]) / unit, mu - jnp.log(unit)
    slack = jnp.sqrt(1 + 4 * _ramp(usual - jnp.log(_ramp(implied))) / sigma**2)
    mode = jnp.log(slack * _ramp(implied / slack))
    for _ in range(2):
        days = jnp.exp(mode)
        curvature = 1 + pull * days * (days + _ramp(days - implied))
        mode += (usual - mode - pull * days * (days - implied)) / curvature
    return mode + jnp.log(unit), sigma * lax.rsqrt(curvature)


def _incubation(low: Array, inputs: Array | tuple[Array, ...]) -> tuple[Array, Array]:
    z, onset, high, centre, spread = inputs
    room = high - low > 1e-9
    shortest = jnp.maximum(onset - high, 1e-12)
    longest = jnp.maximum(onset - low, shortest + 1e-9)
    log_days, log_jacobian = _place(z, jnp.log(shortest), jnp.log(longest), centre, spread)
    return log_days, jnp.where(room, log_jacobian, NO_ROOM * (1 + low - high))


def _block(data: LineListData, number: Array) -> tuple[Array, Array]:
    """Return cases that can be placed together, and whether each entry is one of them."""
    size = len(data.order.chain) - len(data.infection_low)
    start, end = lax.dynamic_slice_in_dim(data.order.chain_starts, number, 2)
    return lax.dynamic_slice_in_dim(data.order.chain, start, size), jnp.arange(size) < end - start


def _floor(data: LineListData, cases: Array, sources: Array, inputs: Array) -> Array:
    low = jnp.maximum(take(data.infection_low, cases), sources.min(axis=1))
    infection = inputs[1] - jnp.exp(_incubation(low, inputs)[0])
    if data.order.unsure is not None:
        # Such a case has one time per candidate, so it passes on only the earliest possible.
        return jnp.where(take(data.order.unsure, cases) > 0, low, infection)
    return infection


@jax.custom_vjp
def _floors(inputs: Array, data: LineListData) -> Array:
    """Return the time after which each case's offspring are infected, where that can bind them.

    Generations are placed in turn. The hand-written reverse pass keeps the cost linear in cases
    however long the chains are, and their length out of the compiled shapes.
    """

    def advance(number: Array, floors: Array) -> Array:
        cases, live = _block(data, number)
        sources = take(floors, take(data.order.binding, cases))
        placed = _floor(data, cases, sources, take(inputs.T, cases).T)
        return floors.at[jnp.where(live, cases, len(floors))].set(placed, mode="drop")

    return lax.fori_loop(0, data.order.chain_blocks, advance, jnp.full(inputs.shape[1], -20 * FAR))


def _floors_forward(inputs: Array, data: LineListData) -> tuple[Array, tuple]:
    floors = _floors(inputs, data)
    return floors, (floors, inputs, data)


def _floors_backward(saved: tuple, pull: Array) -> tuple[Array, None]:
    floors, inputs, data = saved
    everyone = jnp.arange(len(floors))
    # Each floor depends on its own inputs alone, so one reverse pass gives every slope.
    slopes = jax.vjp(
        lambda sources, own: _floor(data, everyone, sources, own),
        take(floors, data.order.binding),
        inputs,
    )[1]
    by_source, by_input = slopes(data.order.needed)

    def retreat(step: Array, pull: Array) -> Array:
        cases, live = _block(data, data.order.chain_blocks - 1 - step)
        passed = jnp.where(live, take(pull, cases), 0)[:, None] * take(by_source, cases)
        return pull.at[take(data.order.binding, cases)].add(passed, mode="promise_in_bounds")

    return by_input * lax.fori_loop(0, data.order.chain_blocks, retreat, pull), None


_floors.defvjp(_floors_forward, _floors_backward)


def _lowered(limits: Array, pairs: Array, times: Array) -> Array:
    """Return each limit, or the earliest of the times paired with it."""
    spare = len(limits) - 1
    fixed = lax.stop_gradient(times)
    offered = jnp.where(pairs[:, 0] == spare, jnp.inf, take(fixed, pairs[:, 1]))
    least = lax.stop_gradient(limits).at[pairs[:, 0]].min(offered, mode="promise_in_bounds")
    winner = jnp.where(offered == take(least, pairs[:, 0]), pairs[:, 1], spare)
    chosen = jnp.full(len(limits), spare, winner.dtype).at[pairs[:, 0]].min(winner)
    return jnp.where(chosen == spare, limits, take(times, chosen))


def place_times(z: Array, values: dict[str, Array], data: LineListData) -> LatentTimes:
    """Place every case's times. `z` has a row for onsets and a row for infections."""
    onset, onset_jacobian = _onsets(z[0], values, data)
    high = _lowered(jnp.minimum(data.infection_high, onset), data.order.caps, onset)
    gap = by_row(onset, data) - take(onset, data.rows.source)
    centre, spread = _expected(values, gap, data.rows.linked)
    slots = len(onset)
    floors = _floors(jnp.stack([z[1], onset, high, centre[:slots], spread[:slots]]), data)
    if data.order.below is not None:
        high = _lowered(high, data.order.below, floors)
    low = jnp.maximum(by_row(data.infection_low, data), take(floors, data.rows.source))
    own = [by_row(x, data) for x in (z[1], onset, high)]
    log_days, log_jacobian = _incubation(low, (*own, centre, spread))
    return LatentTimes(
        onset, own[1] - jnp.exp(log_days), log_days, log_jacobian + by_row(onset_jacobian, data)
    )
