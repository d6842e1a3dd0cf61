"""Elementary and special functions in float64, for a number or a vector.

The C library takes one number at a time. These stay within a few units in the last place of it,
and treat 0, infinity and NaN alike.
"""

import math

from numpy import uint64

from epinfer.engine.compile.jit import inline
from epinfer.engine.simd.intrinsics import (
    absolute,
    floor,
    from_bits,
    marks,
    narrow,
    polynomial,
    rint,
    to_bits,
    where,
    widen,
    zeros_like,
)

INF, NAN = math.inf, math.nan
LOG_2 = math.log(2)
LOG_2_HEAD = round(LOG_2 * 2**32) / 2**32  # Short enough to multiply by an exponent exactly.
LOG_2_TAIL = -4.2009150726810846e-11
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
ROOT_HALF = math.sqrt(0.5)
INTEGER_ULP = 2.0**52  # Added to a small whole number, puts it in the low bits of the float.

_expm1_series = polynomial([1 / math.factorial(k) for k in range(2, 14)])
_atanh_series = polynomial([2 / k for k in range(3, 23, 2)])
_sine_series = polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(11)])
_stirling_series = polynomial([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360])

# The Chebyshev interpolant of log(erfcx(z) / t), in powers of 2t - 1, where t = 2 / (2 + z).
# fmt: off
_erfcx_fit = polynomial([
    -0.6717940840566915, 0.6726432239776672, 0.04734330684174197, -0.046895610232313485,
    -0.009872689357848997, 0.00882493859172065, 0.0017589333786860852, -0.00234581296780778,
    -0.00014624492826824424, 0.0006736821934199404, -9.374733731260899e-05, -0.00017431763605538241,
    7.145065329644303e-05, 3.1784676144566164e-05, -3.0320324274316784e-05, 7.156466080369959e-08,
    8.801000242514917e-06, -2.8835699422899244e-06, -1.5620090966447437e-06, 1.225143849370237e-06,
    6.453340807063238e-08, -2.6550604731563185e-07, 3.5357878892518046e-08, 2.550702660821733e-08,
    -5.4940844987324614e-09,
])
# fmt: on


@inline
def minimum(a: float, b: float) -> float:
    """Return the lesser value, or NaN if either is."""
    return where((a < b) | (a != a), a, b)


@inline
def maximum(a: float, b: float) -> float:
    """Return the greater value, or NaN if either is."""
    return where((a > b) | (a != a), a, b)


@inline
def _two_to(k: float) -> float:
    return from_bits(to_bits(k + (INTEGER_ULP + 1023)) << uint64(52))


@inline
def _split_exp(x: float) -> tuple[float, float]:
    """Return k and p such that exp x = 2ᵏ (1 + p)."""
    k = rint(x * (1 / LOG_2))
    r = x - k * LOG_2_HEAD - k * LOG_2_TAIL
    return k, r + r * r * _expm1_series(r)


@inline
def exp(x: float) -> float:
    k, p = _split_exp(where(x < -750, -750.0, where(x > 710, 710.0, x)))
    half = floor(0.5 * k)  # Scaling twice lets the result overflow or fade to 0 by itself.
    return (1 + p) * _two_to(half) * _two_to(k - half)


@inline
def expm1(x: float) -> float:
    if not marks(absolute(x) > 0.34):  # As for most rates over one step. It changes no digit.
        return x + x * x * _expm1_series(x)
    k, p = _split_exp(where(x < -50, -50.0, where(x > 710, 710.0, x)))
    half_scale = _two_to(k - 1)
    return 2 * (half_scale * p + (half_scale - 0.5))


@inline
def log_near(x: float, x_less_1: float) -> float:
    """Return log of a positive, normal x. Near 1 it takes its digits from `x_less_1`."""
    exponent = (to_bits(x) + (to_bits(1.0) - to_bits(ROOT_HALF))) >> uint64(52)
    k = from_bits(exponent | to_bits(INTEGER_ULP)) - (INTEGER_ULP + 1023)
    mantissa = from_bits(to_bits(x) - (exponent << uint64(52)) + to_bits(1.0))
    f = where(k == 0, x_less_1, mantissa - 1)
    s = f / (2 + f)
    return k * LOG_2 + (f - s * (f - s * s * _atanh_series(s * s)))


@inline
def log_positive(x: float) -> float:
    """Return log of an x that is known to be positive, finite and normal."""
    return log_near(x, x - 1)


@inline
def _log_edges(x: float, ordinary: float) -> float:
    return where(x > 0, where(x < INF, ordinary, INF), where(x == 0, -INF, NAN))


@inline
def log(x: float) -> float:
    tiny = x < 1e-300
    return _log_edges(x, log_positive(where(tiny, x * 2.0**100, x)) - where(tiny, 100 * LOG_2, 0.0))


@inline
def log1p(x: float) -> float:
    return _log_edges(1 + x, log_near(1 + x, x))


@inline
def _whole_power(x: float, y: float) -> float:
    """Raise x to a whole power of size below 64, by repeated squaring."""
    product, square, rest = zeros_like(x * y) + 1, x, absolute(y)
    for _ in range(6):
        half = floor(0.5 * rest)
        product = where(rest > 2 * half, product * square, product)
        square, rest = square * square, half
    return where(y < 0, 1 / product, product)


@inline
def power(x: float, y: float) -> float:
    """Return xʸ. A result that is a whole number or a short binary fraction comes out exact."""
    logarithm = y * log(absolute(x))
    size = exp(logarithm)
    error, short = (2 + absolute(logarithm)) * 2.0**-52 * size, widen(narrow(size))
    rounded = where(absolute(size - rint(size)) < error, rint(size), size)
    size, whole = where(absolute(size - short) < error, short, rounded), y == floor(y)
    if marks(whole):
        moderate = (absolute(y) < 64) & (absolute(logarithm) < 700)
        size = where(whole & moderate, _whole_power(absolute(x), y), size)
    negative = where(whole, where(0.5 * y == floor(0.5 * y), size, -size), NAN)
    return where((y == 0) | (x == 1), 1.0, where(x < 0, negative, size))


@inline
def sine(x: float) -> float:
    """Return sin x for x between -π/2 and π/2."""
    return x * _sine_series(x * x)


@inline
def gammaln(x: float) -> float:
    """Return log Γ(x) for positive x."""
    small = x < 8
    z = where(small, x + 8, x)
    pair = x * (x + 7)  # x (x + 1) … (x + 7), multiplied from both ends.
    rising = where(small, pair * (pair + 6) * (pair + 10) * (pair + 12), 1.0)
    r = 1 / z  # From z = 8, Stirling's series is good to 1e-14.
    value = (z - 0.5) * log_positive(z) - z + LOG_ROOT_TWO_PI + r * _stirling_series(r * r)
    if marks(small):
        value = value - log(rising)
    return where((x == 1) | (x == 2), 0.0, value)


@inline
def log_ndtr(x: float) -> float:
    """Return log of the standard normal distribution function."""
    z = absolute(x) * ROOT_HALF
    t = 2 / (2 + z)
    log_tail = log(0.5 * t) - z * z + _erfcx_fit(2 * t - 1)
    return where(x > 0, log1p(-exp(log_tail)), log_tail)
