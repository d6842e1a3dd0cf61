"""Monotone rational-quadratic splines (Durkan et al. 2019), the identity outside ±`REACH`."""

from typing import Any, NamedTuple

import numpy as np

from epinfer.inference.neural.estimators.layers import Array, log_sum_exp

BINS = 8
REACH = 4.0
KNOT_VALUES = 3 * BINS - 1
"""Widths, heights and inner slopes. All zero gives the identity."""
_LEAST_SHARE = 1e-3


class _Bin(NamedTuple):
    left: Array
    width: Array
    bottom: Array
    height: Array
    first_slope: Array
    last_slope: Array


def forward(xp: Any, knots: Array, x: Array) -> tuple[Array, Array]:
    """Return the spline and its log slope at x. `knots` is shaped (KNOT_VALUES, *x.shape)."""
    inner = xp.clip(x, -REACH, REACH)
    left, width, bottom, height, first, last = _locate(xp, knots, inner, by_height=False)
    along, chord = (inner - left) / width, height / width
    bend = along * (1 - along)
    divisor = chord + (first + last - 2 * chord) * bend
    y = bottom + height * (chord * along**2 + first * bend) / divisor
    slope = (last * along**2 + 2 * chord * bend + first * (1 - along) ** 2) * (chord / divisor) ** 2
    return y + (x - inner), xp.log(slope)


def inverse(knots: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Invert `forward`."""
    inner = np.clip(y, -REACH, REACH)
    left, width, bottom, height, first, last = _locate(np, knots, inner, by_height=True)
    risen, chord = inner - bottom, height / width
    curve = risen * (first + last - 2 * chord)
    a, b, c = height * (chord - first) + curve, height * first - curve, chord * risen
    along = 2 * c / (b + np.sqrt(np.maximum(b * b + 4 * a * c, 0)))
    return left + along * width + (y - inner)


def _locate(xp: Any, knots: Array, at: Array, by_height: bool) -> _Bin:
    widths, heights = _sizes(xp, knots[:BINS]), _sizes(xp, knots[BINS : 2 * BINS])
    before = np.tri(BINS, k=-1, dtype="f4")
    lefts, bottoms = (xp.tensordot(before, sizes, 1) - REACH for sizes in (widths, heights))
    ends = [(1, 1)] + [(0, 0)] * at.ndim
    slopes = xp.exp(xp.pad(xp.clip(knots[2 * BINS :], -6, 6), ends))
    index = ((bottoms if by_height else lefts)[1:] <= at).sum(0)
    here = np.arange(BINS).reshape(-1, *[1] * at.ndim) == index
    columns = lefts, widths, bottoms, heights, slopes[:-1], slopes[1:]
    return _Bin(*((column * here).sum(0) for column in columns))


def _sizes(xp: Any, logits: Array) -> Array:
    shares = xp.exp(logits - log_sum_exp(xp, logits))
    return 2 * REACH * (_LEAST_SHARE + (1 - BINS * _LEAST_SHARE) * shares)
