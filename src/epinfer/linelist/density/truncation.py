"""The probabilities that a cut-off brings into the likelihood, by quadrature."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.distributions.maths import JAX
from epinfer.linelist.density.interpolation import axis, on_grid
from epinfer.linelist.density.latent import take
from epinfer.linelist.density.reporting import Clock
from epinfer.linelist.model.delays import DelayLaw, FlexibleDelay
from epinfer.linelist.model.skew import SinhArcsinh

NODES, CONVOLUTION_NODES = 32, 20
_TABLE_START, _TABLE_STEP, _TABLE_SIZE, _REACH = -9.0, 1 / 3, 61, 12.0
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


class _Part(NamedTuple):
    """One of two delays in a sum, with functions of log days."""

    delay: ObservationDelay
    density: Callable[[Array], Array]
    mu: Array
    sigma: Array


def observation_delay(
    incubation: DelayLaw, report: DelayLaw | None, clock: Clock | None = None
) -> ObservationDelay:
    """Return the incubation period, plus the reporting delay if there is one.

    A reporting `clock` must read 0 at the cut-off. The result then holds for that cut-off alone.
    """
    if report is None:
        return _single(incubation)
    first, second = _part(incubation), _part(report)
    second = second if clock is None else _by_cutoff(second, clock)
    typical = first.delay.typical + second.delay.typical
    spread = jnp.hypot(first.delay.spread, second.delay.spread)

    def convolved(log_days: Array) -> Array:
        # A sum below y has one part, or both, below y / 2. So each density is integrated only
        # against the other's distribution function above y / 2, where that is smooth.
        total, half = jnp.exp(jnp.minimum(log_days, 20)), jnp.minimum(log_days, 20) - math.log(2)
        share = -first.delay.below(half) * second.delay.below(half)
        for own, other in ((first, second), (second, first)):
            mu, sigma = lax.stop_gradient((own.mu, own.sigma))
            top = jnp.minimum(half, mu + 5 * sigma)
            centre = jnp.minimum(top, mu)
            x, weights = _rule(centre - 10 * sigma, top, centre, sigma, SINGLE, CONVOLUTION_NODES)
            rest = other.delay.below(jnp.log(total.astype(SINGLE) - jnp.exp(x)))
            share += _over_nodes(weights * own.density(x) * rest)
        return share

    return _tabulated(convolved, typical, spread)


def _part(law: DelayLaw) -> _Part:
    family, *arguments = law

    def density(x: Array) -> Array:
        if not isinstance(family, FlexibleDelay):  # Others may need double precision.
            return jnp.exp(family.log_density(JAX, x.astype(float), *arguments).astype(x.dtype))
        z, slope = _all_like(SinhArcsinh.of(JAX, *arguments), x).score(JAX, x)
        return slope * jnp.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)

    return _Part(_single(law), density, *arguments[:2])


def _by_cutoff(report: _Part, clock: Clock) -> _Part:
    """Return the chance of being reported by the cut-off, as a distribution of days before it."""

    def on_clock(log_days: Array) -> tuple[Array, Array]:
        days = jnp.exp(log_days)
        reading, pace = clock.read(-days)
        # A reading close to 0 has lost its digits, but the pace has not had time to change.
        mean_pace = jnp.maximum(
            jnp.where(days < 0.01, pace, -reading / jnp.maximum(days, 0.01)), 1e-9
        )
        return log_days + jnp.log(mean_pace), pace / mean_pace

    def density(log_days: Array) -> Array:
        log_run, slope = on_clock(log_days)
        return report.density(log_run) * slope

    mu = report.mu
    for _ in range(2):
        mu = lax.stop_gradient(mu + report.mu - on_clock(mu)[0])
    sigma = jnp.hypot(report.sigma, 0.2)
    delay = ObservationDelay(
        lambda x: report.delay.below(on_clock(x)[0]), jnp.exp(mu), jnp.exp(mu) * sigma
    )
    return _Part(delay, density, mu, sigma)


def _single(part: DelayLaw) -> ObservationDelay:
    family, mu, sigma = part[:3]
    typical, spread = jnp.exp(mu), jnp.exp(mu) * sigma

    def direct(x: Array) -> Array:
        if isinstance(family, FlexibleDelay):
            return _all_like(SinhArcsinh.of(JAX, *part[1:]), x).below(JAX, x)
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
    # Moving the nodes would change nothing but the error, so the gradient holds them still.
    centre, scale = lax.stop_gradient((jnp.log(typical), spread / typical))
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


def _rule(
    low: Array, high: Array, centre: Array, scale: Array, kind: Any, size: int = NODES
) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights, drawn together near `centre` by a sinh map."""
    past, weights = _offsets(low, high, centre, scale, kind, size)
    return low.astype(kind) + past, weights


def _offsets(
    low: Array, high: Array, centre: Array, scale: Array, kind: Any, size: int = NODES
) -> tuple:
    """Return the same rule as distances from `low`, which keep their digits in single precision."""
    start, end = (jnp.arcsinh((x - centre) / scale) for x in (low, high))
    span, first, scale = (x.astype(kind) for x in (end - start, jnp.exp(start), scale))
    nodes, weights = (x[:, None].astype(kind) for x in np.polynomial.legendre.leggauss(size))
    grown = jnp.expm1(span * ((nodes + 1) / 2))
    power = first * (1 + grown)
    past = 0.5 * scale * grown * (first + 1 / power)
    return past, 0.25 * scale * span * weights * (power + 1 / power)


@jax.custom_jvp
def log_normal_below(z: Array) -> Array:
    """Return log Φ(z), by a series where Φ underflows. JAX's own costs three times more."""
    far = z < -30
    square = jnp.where(far, z * z, 900.0)
    series = (1 - (1 - 3 / square) / square) * lax.rsqrt(2 * math.pi * square)
    near = 0.5 * lax.erfc(-z / math.sqrt(2))
    return jnp.log(jnp.where(far, series, near)) - jnp.where(far, 0.5 * square, 0)


log_normal_below.defjvps(lambda dz, log, z: dz * jnp.exp(-0.5 * z * z - LOG_ROOT_TWO_PI - log))


def log_kept(delta: SinhArcsinh, incubation: Array) -> Array:
    """Return the log probability that an uncut delta falls after the source's own infection."""
    return log_normal_below(-delta.score(JAX, -incubation)[0])


def observed_share(
    delay: ObservationDelay, left: Array, incubation: Array, delta: SinhArcsinh, log_kept: Array
) -> Array:
    """Return the share of a case's offspring who are observed with `left` days to go.

    That is P(delta + delay <= left | delta > -incubation), and `log_kept` is the condition's log.
    The integral runs over the delay that an offspring can afford.
    """
    peak, most = left - delta.centre, left + incubation
    early, late = (delta.at_score(JAX, z) - delta.centre for z in (-7.0, 5.5))
    high = jnp.maximum(jnp.minimum(most, jnp.maximum(peak, 0) - early), 1e-6)
    low = jnp.maximum(jnp.minimum(peak, high) - late, 0)
    scale = jnp.hypot(delay.spread, 0.1 / delta.rate)
    # Moving the nodes would change nothing but the rule's error, so the gradient holds them still.
    low, high, typical, scale = lax.stop_gradient((low, high, delay.typical, scale))
    past, weights = _offsets(low, high, typical, scale, SINGLE)
    offset, turned = log_kept + LOG_ROOT_TWO_PI, delta._replace(centre=low - peak)

    def integrand(past: Array) -> Array:
        z, slope = _all_like(turned, past).score(JAX, -past)
        density = slope * jnp.exp(jnp.minimum(-0.5 * z * z - _like(offset, past), 20))
        return density * delay.below(jnp.log(low.astype(SINGLE) + past))

    # The one true limit adds nothing to the value, and its own term to the gradient.
    moved = jnp.where(high == most, most - high, 0)
    edge = moved * lax.stop_gradient(integrand((high - low).astype(SINGLE)))
    return _over_nodes(weights * integrand(past)).astype(float) + edge + LEAST


def observed_share_by_grid(
    delay: ObservationDelay, left: Array, incubation: Array, delta: SinhArcsinh
) -> Array:
    """Interpolate `observed_share` for a long list, with far fewer integrals than cases."""

    def root(left: Array, incubation: Array) -> Array:
        # The fourth root is smooth where the share fades out, and its power is never negative.
        share = observed_share(delay, left, incubation, delta, log_kept(delta, incubation))
        return (share + 1e-12) ** 0.25

    mu, sigma = delta.centre, 1 / delta.rate
    times = axis(left, mu + delay.typical / 2, jnp.hypot(delay.spread, sigma), GRID[0])
    return on_grid(root, times, axis(incubation, -mu, sigma, GRID[1])) ** 4 + LEAST


def _over_nodes(values: Array) -> Array:
    """Return the sum over the first axis. XLA vectorises a product, and not a sum."""
    return jnp.ones(len(values), values.dtype) @ values


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _at_nodes(size: int, values: Array) -> Array:
    return jnp.broadcast_to(values, (size, len(values)))


_at_nodes.defvjp(lambda *given: (_at_nodes(*given), None), lambda *got: (_over_nodes(got[-1]),))


def _all_like(law: SinhArcsinh, nodes: Array) -> SinhArcsinh:
    return jax.tree.map(lambda values: _like(jnp.asarray(values), nodes), law)


def _like(values: Array, nodes: Array) -> Array:
    """Give values the precision and shape of `nodes`, so that their gradient is summed quickly."""
    if nodes.ndim < 2:
        return values.astype(nodes.dtype)
    return _at_nodes(len(nodes), jnp.broadcast_to(values, nodes.shape[1:]).astype(nodes.dtype))


def observed_from_window(delay: ObservationDelay, shortest: Array, longest: Array) -> Array:
    """Integrate the delay's distribution function between two numbers of days."""
    days, weights = _rule(shortest, longest, delay.typical, delay.spread, float)
    return (weights * delay.below(jnp.log(days))).sum(axis=0) + LEAST


def delay_between(part: DelayLaw, shortest: Array, longest: Array) -> Array:
    """Return the log probability of a delay in a range, from the tail that keeps its digits."""
    family, mu = part[:2]
    ends = jnp.log(jnp.maximum(jnp.stack([shortest, longest]), 1e-30))
    below, above = family.below(JAX, ends, *part[1:]), family.above(JAX, ends, *part[1:])
    return jnp.log(jnp.where(ends[0] > mu, above[0] - above[1], below[1] - below[0]) + 1e-150)
