"""The arithmetic of one attempt of each rejection sampler, for one lane.

Each family has a `guess`, which returns a candidate and whether a cheap bound already accepts
it, and a `judge`, which applies the full test and returns the candidate or `REJECTED`.
"""

import math

from epinfer.engine.compiling import inline
from epinfer.engine.functions import LOG_ROOT_TWO_PI, log_near, log_positive, stirling_tail
from epinfer.engine.intrinsics import absolute, floor, sqrt, where

REJECTED = -1.0
LEAST_MEAN = 10.0
"""Hörmann's bounds for the binomial and the Poisson hold from this mean upwards."""

_TAIL_1, _TAIL_2, _TAIL_3, _TAIL_4 = (
    math.lgamma(x) - ((x - 0.5) * math.log(x) - x + LOG_ROOT_TWO_PI) for x in (1, 2, 3, 4)
)


@inline
def _factorial_tail(k: float) -> float:
    """What Stirling's formula leaves out of log k!."""
    first = where(k < 2, where(k < 1, _TAIL_1, _TAIL_2), where(k < 3, _TAIL_3, _TAIL_4))
    return where(k < 4, first, stirling_tail(k + 1))


@inline
def _log_ratio(base: float, gap: float) -> float:
    """log((base + gap) / base), with all its digits when the gap is small."""
    share = gap / base
    return log_near(1 + share, share)


@inline
def _transform(a: float, b: float, centre: float, u: float) -> tuple[float, float]:
    """Hörmann's map from a uniform to a count, and the uniform's distance from its ends."""
    edge = 0.5 - absolute(u - 0.5)
    return floor((2 * a / edge + b) * (u - 0.5) + centre), edge


@inline
def _binomial_hat(n: float, p: float) -> tuple[float, float, float]:
    sd = sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * sd
    return -0.0873 + 0.0248 * b + 0.01 * p, b, sd


@inline
def binomial_guess(n: float, p: float, u: float, v: float) -> tuple[float, bool]:
    """BTRS (Hörmann, 1993), for p up to ½."""
    a, b, _ = _binomial_hat(n, p)
    k, edge = _transform(a, b, n * p + 0.5, u)
    return k, (edge >= 0.07) & (v * b <= 0.92 * b - 4.2)


@inline
def binomial_judge(n: float, p: float, u: float, v: float) -> float:
    a, b, sd = _binomial_hat(n, p)
    k, edge = _transform(a, b, n * p + 0.5, u)
    mode = floor((n + 1) * p)
    height = v * (2.83 * b + 5.1) * sd * edge * edge / (b * (a + b * edge * edge))
    log_ratio_to_mode = (
        (mode + 0.5) * _log_ratio(k + 1, mode - k)
        + (n - mode + 0.5) * _log_ratio(n - k + 1, k - mode)
        + (k - mode) * log_positive(p * (n - k + 1) / ((1 - p) * (k + 1)))
        + (stirling_tail(mode + 1) + stirling_tail(n - mode + 1))
        - (_factorial_tail(k) + _factorial_tail(n - k))
    )
    return where((k < 0) | (k > n) | (log_positive(height) > log_ratio_to_mode), REJECTED, k)


@inline
def _poisson_hat(mean: float) -> tuple[float, float]:
    b = 0.931 + 2.53 * sqrt(mean)
    return -0.059 + 0.02483 * b, b


@inline
def poisson_guess(mean: float, _: float, u: float, v: float) -> tuple[float, bool]:
    """PTRS (Hörmann, 1993)."""
    a, b = _poisson_hat(mean)
    k, edge = _transform(a, b, mean + 0.43, u)
    return k, (edge >= 0.07) & (v * (b - 2) <= 0.9277 * (b - 2) - 3.6224)


@inline
def poisson_judge(mean: float, _: float, u: float, v: float) -> float:
    a, b = _poisson_hat(mean)
    k, edge = _transform(a, b, mean + 0.43, u)
    height = v * (1.1239 * (b - 3.4) + 1.1328) * edge * edge / ((b - 3.4) * (a + b * edge * edge))
    gap = k + 1 - mean
    # The probability of k, less Stirling's factor √(2π(k + 1)), which moves to the height.
    log_scaled = gap - k * _log_ratio(mean, gap) - _factorial_tail(k)
    too_high = log_positive(height * sqrt(2 * math.pi * (k + 1))) > log_scaled
    return where((k < 0) | too_high, REJECTED, k)


@inline
def _gamma_cube(shape: float, x: float) -> tuple[float, float, float]:
    d = shape - 1 / 3
    step = x / sqrt(9 * d)
    return d * (1 + step) * (1 + step) * (1 + step), d, step


@inline
def gamma_guess(shape: float, _: float, x: float, v: float) -> tuple[float, bool]:
    """Marsaglia and Tsang's method (2000), for shapes of at least 1. x is a normal draw."""
    return _gamma_cube(shape, x)[0], v < 1 - 0.0331 * (x * x) * (x * x)


@inline
def gamma_judge(shape: float, _: float, x: float, v: float) -> float:
    value, d, step = _gamma_cube(shape, x)
    # Their 1 - cube + log(cube), arranged so that nothing cancels at a huge shape.
    drop = 3 * (log_near(1 + step, step) - step) - step * step * (3 + step)
    return where((step <= -1) | (log_positive(v) > 0.5 * x * x + d * drop), REJECTED, value)
