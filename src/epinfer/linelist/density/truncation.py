"""The probabilities that a cut-off brings into the likelihood, by quadrature."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax

from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.distributions.maths import JAX
from epinfer.linelist.density.interpolation import axis, on_grid
from epinfer.linelist.density.observation import ObservationDelay
from epinfer.linelist.density.quadrature import SINGLE, all_like, like, offsets, over_nodes, rule
from epinfer.linelist.model.delays import DelayLaw
from epinfer.linelist.model.skew import SinhArcsinh

GRID = 32, 12
"""For a long list, nodes in the time left and in the source's incubation period."""
LEAST = 1e-25
"""Added to a probability that divides the density, which errs towards a lower density."""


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
    past, weights = offsets(low, high, typical, scale, SINGLE)
    offset, turned = log_kept + LOG_ROOT_TWO_PI, delta._replace(centre=low - peak)

    def integrand(past: Array) -> Array:
        z, slope = all_like(turned, past).score(JAX, -past)
        density = slope * jnp.exp(jnp.minimum(-0.5 * z * z - like(offset, past), 20))
        return density * delay.below(jnp.log(low.astype(SINGLE) + past))

    # The one true limit adds nothing to the value, and its own term to the gradient.
    moved = jnp.where(high == most, most - high, 0)
    edge = moved * lax.stop_gradient(integrand((high - low).astype(SINGLE)))
    return over_nodes(weights * integrand(past)).astype(float) + edge + LEAST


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


def observed_from_window(delay: ObservationDelay, shortest: Array, longest: Array) -> Array:
    """Integrate the delay's distribution function between two numbers of days."""
    days, weights = rule(shortest, longest, delay.typical, delay.spread, float)
    return (weights * delay.below(jnp.log(days))).sum(axis=0) + LEAST


def delay_between(part: DelayLaw, shortest: Array, longest: Array) -> Array:
    """Return the log probability of a delay in a range, from the tail that keeps its digits."""
    family, mu = part[:2]
    ends = jnp.log(jnp.maximum(jnp.stack([shortest, longest]), 1e-30))
    below, above = family.below(JAX, ends, *part[1:]), family.above(JAX, ends, *part[1:])
    return jnp.log(jnp.where(ends[0] > mu, above[0] - above[1], below[1] - below[0]) + 1e-150)
