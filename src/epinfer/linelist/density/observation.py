"""The delay from infection to being in the list: incubation, and then any reporting."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.distributions.maths import JAX
from epinfer.linelist.density.latent import take
from epinfer.linelist.density.quadrature import SINGLE, all_like, like, over_nodes, rule
from epinfer.linelist.density.reporting import Clock
from epinfer.linelist.model.delays import DelayLaw, FlexibleDelay
from epinfer.linelist.model.skew import SinhArcsinh

CONVOLUTION_NODES = 20
_TABLE_START, _TABLE_STEP, _TABLE_SIZE, _REACH = -9.0, 1 / 3, 61, 12.0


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
            x, weights = rule(centre - 10 * sigma, top, centre, sigma, SINGLE, CONVOLUTION_NODES)
            rest = other.delay.below(jnp.log(total.astype(SINGLE) - jnp.exp(x)))
            share += over_nodes(weights * own.density(x) * rest)
        return share

    return _tabulated(convolved, typical, spread)


def _part(law: DelayLaw) -> _Part:
    family, *arguments = law

    def density(x: Array) -> Array:
        if not isinstance(family, FlexibleDelay):  # Others may need double precision.
            return jnp.exp(family.log_density(JAX, x.astype(float), *arguments).astype(x.dtype))
        z, slope = all_like(SinhArcsinh.of(JAX, *arguments), x).score(JAX, x)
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
            return all_like(SinhArcsinh.of(JAX, *part[1:]), x).below(JAX, x)
        return family.below(JAX, x, like(mu, x), like(sigma, x))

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
        score = (log_days - like(centre, log_days)) * like(1 / scale, log_days)
        squashed = score * lax.rsqrt(1 + (score / _REACH) ** 2)
        place = jnp.minimum((squashed - _TABLE_START) / _TABLE_STEP, _TABLE_SIZE)
        cell = jnp.clip(lax.stop_gradient(place).astype("i4"), 0, _TABLE_SIZE - 1)
        terms = jnp.moveaxis(take(jnp.stack(cubics, 1).astype(kind), cell), -1, 0)
        u = place - cell.astype(kind)
        inside = jnp.maximum(u, 0)
        return jnp.exp(terms[0] + u * terms[1] + inside**2 * (terms[2] + inside * terms[3]))

    return ObservationDelay(interpolated, typical, spread)
