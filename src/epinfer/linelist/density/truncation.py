"""The probabilities that a cut-off brings into the likelihood, by quadrature."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.distributions.maths import JAX
from epinfer.linelist.density.interpolation import axis, on_grid
from epinfer.linelist.density.latent import take
from epinfer.linelist.model.delays import Delay

DelayLaw = tuple[Delay, Any, Any]
"""A family with its mu and sigma."""
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_NODES, _WEIGHTS = (_NODES[:, None] + 1) / 2, _WEIGHTS[:, None] / 2
_TABLE_START, _TABLE_STEP, _TABLE_SIZE, _REACH = -9.0, 0.25, 82, 12.0
SINGLE = jnp.float32
"""Nodes are in single precision, which is faster and errs far less than the rule itself."""
GRID = 32, 12
"""For a long list, nodes in the time left and in the source's incubation period."""
LEAST = 1e-25
"""Added to a probability that divides the density, which errs towards a lower density."""


class ObservationDelay(NamedTuple):
    """The time from infection to being observed."""

    below: Callable[[Array], Array]
    """Its distribution function, of log days."""
    typical: Array
    spread: Array


def observation_delay(incubation: DelayLaw, report: DelayLaw | None) -> ObservationDelay:
    """Return the incubation period, plus the reporting delay if there is one."""
    if report is None:
        return _single(incubation)
    first, second = _single(incubation), _single(report)
    typical, spread = first.typical + second.typical, jnp.hypot(first.spread, second.spread)

    def convolved(log_days: Array) -> Array:
        # A sum below y has one part, or both, below y / 2. So each density is integrated only
        # against the other's distribution function above y / 2, where that is smooth.
        total, half = jnp.exp(jnp.minimum(log_days, 20)), jnp.minimum(log_days, 20) - math.log(2)
        share = -first.below(half) * second.below(half)
        for (family, mu, sigma), other in ((incubation, second), (report, first)):
            top = jnp.minimum(half, mu + 6 * sigma)
            centre = jnp.minimum(top, mu)
            x, weights = _rule(centre - 12 * sigma, top, centre, sigma, SINGLE)
            density = jnp.exp(family.log_density(JAX, x.astype(float), mu, sigma).astype(SINGLE))
            rest = other.below(jnp.log(total.astype(SINGLE) - jnp.exp(x)))
            share += (weights * density * rest).sum(axis=0)
        return share

    return _tabulated(convolved, typical, spread)


def _single(part: DelayLaw) -> ObservationDelay:
    family, mu, sigma = part
    typical, spread = jnp.exp(mu), jnp.exp(mu) * sigma

    def direct(x: Array) -> Array:
        return family.below(JAX, x, _like(mu, x), _like(sigma, x))

    def accumulated(edges: Array) -> Array:
        nodes, weights = (x[:, None] for x in np.polynomial.legendre.leggauss(5))
        radius = jnp.diff(edges) / 2
        logs = family.log_density(JAX, edges[:-1] + radius * (1 + nodes), mu, sigma)
        # Below the table, the log density is taken to fall on at the same slope.
        slope = (logs[1, 0] - logs[0, 0]) / (radius[0] * (nodes[1, 0] - nodes[0, 0]))
        tail = jnp.exp(logs[0, 0] - slope * radius[0] * (1 + nodes[0, 0])) / slope
        return jnp.append(tail, radius * (weights * jnp.exp(logs)).sum(axis=0)).cumsum()

    return (
        _tabulated(accumulated, typical, spread)
        if family.costly
        else ObservationDelay(direct, typical, spread)
    )


def _tabulated(below: Callable[[Array], Array], typical: Array, spread: Array) -> ObservationDelay:
    """Interpolate a distribution function's log by cubics, so that it is computed only once.

    The nodes are even in a squashed standard score, which reaches far into a long tail.
    """
    centre, scale = jnp.log(typical), spread / typical
    even = _TABLE_START + _TABLE_STEP * np.arange(-1, _TABLE_SIZE + 2)
    shares = below(centre + scale * even / np.sqrt(1 - (even / _REACH) ** 2))
    logs = jnp.log(jnp.maximum(shares, 0) + 1e-33)
    a, b, c, d = logs[:-3], logs[1:-2], logs[2:-1], logs[3:]
    cubics = [b, c - a / 3 - b / 2 - d / 6, (a + c) / 2 - b, (d - a) / 6 + (b - c) / 2]

    def interpolated(log_days: Array) -> Array:
        kind = log_days.dtype
        score = (log_days - _like(centre, log_days)) * _like(1 / scale, log_days)
        squashed = score * lax.rsqrt(1 + (score / _REACH) ** 2)
        place = jnp.minimum((squashed - _TABLE_START) / _TABLE_STEP, _TABLE_SIZE)
        cell = jnp.clip(lax.stop_gradient(place).astype("i4"), 0, _TABLE_SIZE - 1)
        terms = jnp.moveaxis(take(jnp.stack(cubics, 1).astype(kind), cell), -1, 0)
        u = place - cell.astype(kind)
        inside = jnp.maximum(u, 0)
        return jnp.exp(terms[0] + u * terms[1] + inside**2 * (terms[2] + inside * terms[3]))

    return ObservationDelay(interpolated, typical, spread)


def _rule(low: Array, high: Array, centre: Array, scale: Array, kind: Any) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights, drawn together near `centre` by a sinh map."""
    past, weights = _offsets(low, high, centre, scale, kind)
    return low.astype(kind) + past, weights


def _offsets(low: Array, high: Array, centre: Array, scale: Array, kind: Any) -> tuple:
    """Return the same rule as distances from `low`, which keep their digits in single precision."""
    start, end = (jnp.arcsinh((x - centre) / scale) for x in (low, high))
    span, first, scale = (x.astype(kind) for x in (end - start, jnp.exp(start), scale))
    grown = jnp.expm1(span * _NODES.astype(kind))
    power = first * (1 + grown)
    past = 0.5 * scale * grown * (first + 1 / power)
    return past, 0.5 * scale * span * _WEIGHTS.astype(kind) * (power + 1 / power)


@jax.custom_jvp
def log_normal_below(z: Array) -> Array:
    """Return log Φ(z), by a series where Φ underflows. JAX's own costs three times more."""
    far = z < -30
    square = jnp.where(far, z * z, 900.0)
    series = (1 - (1 - 3 / square) / square) * lax.rsqrt(2 * math.pi * square)
    near = 0.5 * lax.erfc(-z / math.sqrt(2))
    return jnp.log(jnp.where(far, series, near)) - jnp.where(far, 0.5 * square, 0)


log_normal_below.defjvps(lambda dz, log, z: dz * jnp.exp(-0.5 * z * z - LOG_ROOT_TWO_PI - log))


def observed_share(
    delay: ObservationDelay,
    left: Array,
    incubation: Array,
    mu: Array,
    sigma: Array,
    log_kept: Array,
) -> Array:
    """Return the share of a case's offspring who are observed with `left` days to go.

    That is P(delta + delay <= left | delta > -incubation), and `log_kept` is the condition's log.
    The integral runs over the delay that an offspring can afford.
    """
    peak, most = left - mu, left + incubation
    high = jnp.maximum(jnp.minimum(most, jnp.maximum(peak, 0) + 7 * sigma), 1e-6)
    low = jnp.maximum(jnp.minimum(peak, high) - 5.5 * sigma, 0)
    scale = jnp.hypot(delay.spread, 0.1 * sigma)
    # Moving the nodes would change nothing but the rule's error, so the gradient holds them still.
    low, high, typical, scale = lax.stop_gradient((low, high, delay.typical, scale))
    past, weights = _offsets(low, high, typical, scale, SINGLE)
    offset = log_kept + jnp.log(sigma * math.sqrt(2 * math.pi))

    def integrand(past: Array) -> Array:
        z = _like((low - peak) / sigma, past) + past * _like(1 / sigma, past)
        density = jnp.exp(jnp.minimum(-0.5 * z * z - _like(offset, past), 20))
        return density * delay.below(jnp.log(low.astype(SINGLE) + past))

    # The one true limit adds nothing to the value, and its own term to the gradient.
    moved = jnp.where(high == most, most - high, 0)
    edge = moved * lax.stop_gradient(integrand((high - low).astype(SINGLE)))
    return _over_nodes(weights * integrand(past)).astype(float) + edge + LEAST


def observed_share_by_grid(
    delay: ObservationDelay, left: Array, incubation: Array, mu: Array, sigma: Array
) -> Array:
    """Interpolate `observed_share` for a long list, with far fewer integrals than cases."""

    def root(left: Array, incubation: Array) -> Array:
        # The fourth root is smooth where the share fades out, and its power is never negative.
        log_kept = log_normal_below((incubation + mu) / sigma)
        return (observed_share(delay, left, incubation, mu, sigma, log_kept) + 1e-12) ** 0.25

    times = axis(left, mu + delay.typical / 2, jnp.hypot(delay.spread, sigma), GRID[0])
    return on_grid(root, times, axis(incubation, -mu, sigma, GRID[1])) ** 4 + LEAST


def _over_nodes(values: Array) -> Array:
    """Return the sum over the first axis. XLA vectorises a product, and not a sum."""
    return jnp.ones(len(values), values.dtype) @ values


@jax.custom_vjp
def _at_nodes(values: Array) -> Array:
    return jnp.broadcast_to(values, (len(_NODES), len(values)))


_at_nodes.defvjp(lambda values: (_at_nodes(values), None), lambda _, pull: (_over_nodes(pull),))


def _like(values: Array, nodes: Array) -> Array:
    """Give values the precision and shape of `nodes`, so that their gradient is summed quickly."""
    if nodes.ndim < 2:
        return values.astype(nodes.dtype)
    return _at_nodes(jnp.broadcast_to(values, nodes.shape[1:]).astype(nodes.dtype))


def observed_from_window(delay: ObservationDelay, shortest: Array, longest: Array) -> Array:
    """Integrate the delay's distribution function between two numbers of days."""
    days, weights = _rule(shortest, longest, delay.typical, delay.spread, float)
    return (weights * delay.below(jnp.log(days))).sum(axis=0) + LEAST


def delay_between(part: DelayLaw, shortest: Array, longest: Array) -> Array:
    """Return the log probability of a delay in a range, from the tail that keeps its digits."""
    family, mu, sigma = part
    ends = jnp.log(jnp.maximum(jnp.stack([shortest, longest]), 1e-30))
    below, above = family.below(JAX, ends, mu, sigma), family.above(JAX, ends, mu, sigma)
    return jnp.log(jnp.where(ends[0] > mu, above[0] - above[1], below[1] - below[0]) + 1e-150)
