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


def observation_delay(
    incubation: DelayLaw, report: DelayLaw | None, clock: Clock | None = None
) -> ObservationDelay:
    """Return the incubation period, plus the reporting delay if there is one.

    A reporting `clock` must read 0 at the cut-off. The result then holds for that cut-off alone.
    """
    if report is None:
        return _single(incubation)
    ill, reported = _single(incubation), _single(report)
    listed = reported if clock is None else _by_cutoff(reported, report[2], clock)

    def convolved(log_days: Array) -> Array:
        # A sum below y has one part, or both, below y / 2. So each density is integrated only
        # against the other's distribution function above y / 2, where that is smooth.
        half = jnp.minimum(log_days, 20) - math.log(2)
        total = (2 * jnp.exp(half)).astype(SINGLE)
        days, masses = _masses(incubation, half)
        share = over_nodes(masses * listed.below(jnp.log(total - days)))
        # The reporting delay is integrated as the clock measures it, where its shape is known.
        days, masses = _masses(report, half if clock is None else _on_clock(clock, half))
        days = days if clock is None else jnp.clip(-clock.when(-days), 0, total / 2)
        later = ill.below(jnp.log(total - days)) - like(ill.below(half), days)
        return (share + over_nodes(masses * later)).astype(float)

    return _tabulated(convolved, ill.typical + listed.typical, jnp.hypot(ill.spread, listed.spread))


def _masses(law: DelayLaw, log_longest: Array) -> tuple[Array, Array]:
    """Return a rule for a delay's distribution up to each limit, with nodes that are held still."""
    family, *arguments = law
    mu, sigma, top = lax.stop_gradient((*arguments[:2], log_longest))
    top = jnp.minimum(top, mu + 5 * sigma)
    centre = jnp.minimum(top, mu)
    x, weights = rule(centre - 10 * sigma, top, centre, sigma, SINGLE, CONVOLUTION_NODES)
    if isinstance(family, FlexibleDelay):
        z, slope = all_like(SinhArcsinh.of(JAX, *arguments), x).score(JAX, x)
        return jnp.exp(x), weights * slope * jnp.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)
    log_density = family.log_density(JAX, x.astype(float), *arguments)  # It may need the digits.
    return jnp.exp(x), weights * jnp.exp(log_density.astype(SINGLE))


def _on_clock(clock: Clock, log_days: Array) -> Array:
    """Return the log of how far the clock runs in the last days before the cut-off."""
    # A reading close to 0 has lost its digits, but the pace has not had time to change.
    days = jnp.maximum(jnp.exp(log_days), 0.01)
    return log_days + jnp.log(jnp.maximum(-clock.read(-days) / days, 1e-9))


def _by_cutoff(reported: ObservationDelay, sigma: Array, clock: Clock) -> ObservationDelay:
    """Return the chance of being reported by the cut-off, as a distribution of days before it."""
    runs = reported.typical * jnp.exp(sigma * np.array([-1, 0, 1]))
    short, typical, long = lax.stop_gradient(jnp.maximum(-clock.when(-runs), 1e-6))
    spread = typical * jnp.clip(jnp.log(long / short) / 2, 0.1, 2)
    return ObservationDelay(lambda x: reported.below(_on_clock(clock, x)), typical, spread)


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
