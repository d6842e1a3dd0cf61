"""The probabilities that a cut-off brings into the likelihood, by quadrature."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from epinfer.linelist.delays import Delay, WithSpecial
from epinfer.linelist.latent import take

Part = tuple[Delay, Any, Any]
"""A family with its mu and sigma."""
XP = WithSpecial("jax.numpy", "jax.scipy.special")
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_NODES, _WEIGHTS = (_NODES[:, None] + 1) / 2, _WEIGHTS[:, None] / 2
_TABLE_START, _TABLE_STEP, _TABLE_SIZE = -9.0, 0.125, 128
LEAST = 1e-25
"""Added to a probability that divides the density, which errs towards a lower density."""


class Wait(NamedTuple):
    """The time from infection to being seen."""

    below: Callable[[Array], Array]
    """Its distribution function, of log days."""
    typical: Array
    spread: Array


def wait_until_seen(incubation: Part, report: Part | None) -> Wait:
    """The incubation period, plus the reporting delay if there is one."""
    family, mu, sigma = incubation
    if report is None:
        typical, spread = jnp.exp(mu), jnp.exp(mu) * sigma
        if not family.costly:
            return Wait(
                lambda x: family.below(XP, x, mu.astype(x.dtype), sigma.astype(x.dtype)),
                typical,
                spread,
            )
        return _tabulated(lambda x: family.below(XP, x, mu, sigma), typical, spread)
    typical = jnp.exp(mu) + jnp.exp(report[1])
    spread = jnp.hypot(jnp.exp(mu) * sigma, jnp.exp(report[1]) * report[2])

    def convolved(log_days: Array) -> Array:
        # A sum below y has one part, or both, below y / 2. So each density is integrated only
        # against the other's distribution function above y / 2, where that is smooth.
        total, half = jnp.exp(log_days), log_days - math.log(2)
        first, second = wait_until_seen(incubation, None), wait_until_seen(report, None)
        share = -first.below(half) * second.below(half)
        for (family, mu, sigma), other in ((incubation, second), (report, first)):
            top = jnp.minimum(half, mu + 6 * sigma)
            x, weights = _rule(jnp.minimum(top, mu) - 12 * sigma, top, jnp.minimum(top, mu), sigma)
            density = jnp.exp(family.log_density(XP, x, mu, sigma))
            share += (weights * density * other.below(jnp.log(total - jnp.exp(x)))).sum(axis=0)
        return share

    return _tabulated(convolved, typical, spread)


def _tabulated(below: Callable[[Array], Array], typical: Array, spread: Array) -> Wait:
    """Interpolate a distribution function's log by cubics, so that it is computed only once."""
    step = _TABLE_STEP * spread / typical
    start = jnp.log(typical) + _TABLE_START * spread / typical
    logs = jnp.log(jnp.maximum(below(start + step * jnp.arange(-1, _TABLE_SIZE + 2)), 1e-280))
    a, b, c, d = logs[:-3], logs[1:-2], logs[2:-1], logs[3:]
    cubics = jnp.stack(
        [b, c - a / 3 - b / 2 - d / 6, (a + c) / 2 - b, (d - a) / 6 + (b - c) / 2], 1
    )

    def interpolated(log_days: Array) -> Array:
        kind = log_days.dtype
        place = jnp.minimum((log_days - start.astype(kind)) / step.astype(kind), _TABLE_SIZE)
        cell = jnp.clip(jnp.nan_to_num(lax.stop_gradient(place)), 0, _TABLE_SIZE - 1).astype("i4")
        terms, u = jnp.moveaxis(take(cubics.astype(kind), cell), -1, 0), place - cell.astype(kind)
        inside = jnp.maximum(u, 0)
        return jnp.exp(terms[0] + u * terms[1] + inside**2 * (terms[2] + inside * terms[3]))

    return Wait(interpolated, typical, spread)


def _rule(low: Array, high: Array, centre: Array, scale: Array) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights, drawn together near `centre` by a sinh map."""
    return _spread(
        jnp.arcsinh((low - centre) / scale), jnp.arcsinh((high - centre) / scale), low, scale
    )


def _spread(start: Array, end: Array, low: Array, scale: Array, kind: Any = float) -> tuple:
    # Written as a distance from `low`, which keeps its digits in single precision.
    span, first, low, scale = (x.astype(kind) for x in (end - start, jnp.exp(start), low, scale))
    grown = jnp.expm1(span * _NODES.astype(kind))
    power = first * (1 + grown)
    nodes = low + 0.5 * scale * grown * (first + 1 / power)
    return nodes, 0.5 * scale * span * _WEIGHTS.astype(kind) * (power + 1 / power)


def offspring_seen(
    wait: Wait, left: Array, incubation: Array, mu: Array, sigma: Array, log_kept: Array
) -> Array:
    """P(delta + wait <= left | delta > -incubation), where `log_kept` is the condition's log.

    The integral runs over the wait that an offspring can afford. Its nodes are in single
    precision, which is several times faster and errs far less than the rule itself.
    """
    peak, most = left - mu, left + incubation
    high = jnp.maximum(jnp.minimum(most, jnp.maximum(peak, 0) + 7 * sigma), 1e-6)
    low = jnp.maximum(jnp.minimum(peak, high) - 5.5 * sigma, 0)
    scale = jnp.hypot(wait.spread, 0.1 * sigma)
    start, end = (jnp.arcsinh((x - wait.typical) / scale) for x in (low, high))
    single = jnp.float32
    past, weights = _spread(start, end, jnp.zeros(()), scale, single)
    z = ((low - peak) / sigma).astype(single) + past / sigma.astype(single)
    offset = (log_kept + jnp.log(sigma * math.sqrt(2 * math.pi))).astype(single)
    density = jnp.exp(jnp.minimum(-0.5 * z * z - offset, 20))
    share = weights * density * wait.below(jnp.log(low.astype(single) + past))
    return share.sum(axis=0).astype(float) + LEAST


def seen_from_window(wait: Wait, shortest: Array, longest: Array) -> Array:
    """The integral of the wait's distribution function between two numbers of days."""
    days, weights = _rule(shortest, longest, wait.typical, wait.spread)
    return (weights * wait.below(jnp.log(days))).sum(axis=0) + LEAST


def delay_between(part: Part, shortest: Array, longest: Array) -> Array:
    """The log probability of a delay in a range, taken from the tail that keeps its digits."""
    family, mu, sigma = part
    ends = jnp.log(jnp.maximum(jnp.stack([shortest, longest]), 1e-30))
    below, above = family.below(XP, ends, mu, sigma), family.above(XP, ends, mu, sigma)
    return jnp.log(jnp.where(ends[0] > mu, above[0] - above[1], below[1] - below[0]) + 1e-150)
