"""Exact binomial, Poisson and gamma draws for a whole block.

Each sampler reads its arguments from the `ARGUMENT` rows and leaves its draws in `DRAWN`. Small
means are drawn by inversion, all lanes in step; the rest by rejection, where the lanes still
undecided are packed together for each further round.
"""

from collections.abc import Callable
from typing import Any

from numpy import int64

from epinfer.engine import proposals
from epinfer.engine.compiling import inline, routine
from epinfer.engine.functions import exp, log1p
from epinfer.engine.intrinsics import from_bits, to_bits, where
from epinfer.engine.lanes import ARGUMENT, DRAWN, SCRATCH, STRIDE, Floats, normal, padded, uniform
from epinfer.engine.proposals import LEAST_MEAN, REJECTED

FIRST, SECOND, THIRD = (ARGUMENT + row * STRIDE for row in range(3))
LEFT, MASS, RATE, ODDS = (SCRATCH + row * STRIDE for row in range(4))
PACKED_FIRST, PACKED_SECOND, NOISE, HEIGHT, VERDICT, LANE, MIRRORED = (
    SCRATCH + row * STRIDE for row in range(7)
)

INVERSION_MEAN = 30.0
"""While every lane's mean is below this, inversion alone is the quicker way."""
LARGEST = 2.0**53
TERMS_PER_PASS = 6
MOST_TERMS = 150
SHRINK = 1 - 2.0**-44
"""Keeps the largest uniform below the rounded sum of the probabilities."""


@inline
def _within(w: Floats, at: int, least: float, most: float) -> float:
    """An argument, made harmless if it is impossible; the model's checks deal with that lane."""
    w[at] = where((w[at] >= least) & (w[at] <= most), w[at], least)
    return w[at]


@inline
def start_inversion(w: Floats, i: int, u: float, at_zero: float, rate: float, odds: float) -> bool:
    """Set lane i up for probabilities P(k) = P(k - 1) (rate / k - odds). True if it is not 0."""
    w[LEFT + i], w[MASS + i] = u * SHRINK - at_zero, at_zero
    w[RATE + i], w[ODDS + i] = rate, odds
    w[DRAWN + i] = 0.0
    return w[LEFT + i] > 0


@routine
def invert(w: Floats, n: int, live: int) -> None:
    """Count, in each lane, the probabilities that its uniform outlasts."""
    k = 1.0
    while live and k < MOST_TERMS:
        live = 0
        for i in range(padded(n)):
            left, mass, count = w[LEFT + i], w[MASS + i], w[DRAWN + i]
            for term in range(TERMS_PER_PASS):
                count = where(left > 0, k + term, count)
                mass *= w[RATE + i] * (1 / (k + term)) - w[ODDS + i]
                left -= mass
            w[LEFT + i], w[MASS + i], w[DRAWN + i] = left, mass, count
            live += left > 0
        k += TERMS_PER_PASS


@routine
def _pack_undecided(w: Floats, n: int) -> int:
    count = 0
    for i in range(n):
        w[LANE + count] = from_bits(i)
        count += to_bits(w[VERDICT + i]) != 0
    for j in range(count):
        i = int64(to_bits(w[LANE + j]))
        w[PACKED_FIRST + j], w[PACKED_SECOND + j] = w[FIRST + i], w[SECOND + i]
        w[NOISE + j], w[HEIGHT + j] = w[NOISE + i], w[HEIGHT + i]
    return count


@routine
def _keep_rejected(w: Floats, count: int) -> int:
    kept = 0
    for j in range(count):
        lane, verdict = w[LANE + j], w[VERDICT + j]
        w[DRAWN + int64(to_bits(lane))] = verdict
        w[LANE + kept] = lane
        w[PACKED_FIRST + kept], w[PACKED_SECOND + kept] = w[PACKED_FIRST + j], w[PACKED_SECOND + j]
        kept += verdict == REJECTED
    return kept


def _rejection(size: Any, noise: Any, guess: Any, judge: Any) -> Callable[..., None]:
    @routine
    def reject(w: Floats, n: int, least: float) -> None:
        """Draw for the lanes whose `size` is at least `least`."""
        for i in range(padded(n)):
            first, second = w[FIRST + i], w[SECOND + i]
            u, v = noise(w, i), uniform(w, i)
            value, sure = guess(first, second, u, v)
            mine = size(first, second) >= least
            w[DRAWN + i] = where(mine, value, w[DRAWN + i])
            w[NOISE + i], w[HEIGHT + i] = u, v
            w[VERDICT + i] = where(mine > sure, REJECTED, 0.0)
        count = _pack_undecided(w, n)
        while count:
            for j in range(padded(count)):
                first, second = w[PACKED_FIRST + j], w[PACKED_SECOND + j]
                w[VERDICT + j] = judge(first, second, w[NOISE + j], w[HEIGHT + j])
                w[NOISE + j], w[HEIGHT + j] = noise(w, j), uniform(w, j)
            count = _keep_rejected(w, count)

    return reject


@inline
def _product(first: float, second: float) -> float:
    return first * second


@inline
def _first(first: float, second: float) -> float:
    return first


_reject_binomial = _rejection(_product, uniform, proposals.binomial_guess, proposals.binomial_judge)
_reject_poisson = _rejection(_first, uniform, proposals.poisson_guess, proposals.poisson_judge)
_reject_gamma = _rejection(_first, normal, proposals.gamma_guess, proposals.gamma_judge)


@routine
def _mirror(w: Floats, n: int) -> None:
    """Count failures in place of successes wherever p is above ½."""
    for i in range(padded(n)):
        p = w[SECOND + i]
        w[MIRRORED + i] = where(p > 0.5, 1.0, 0.0)
        w[SECOND + i] = where(p > 0.5, 1 - p, p)
        w[THIRD + i] = where(p > 0.5, log1p(p - 1), w[THIRD + i])


def binomial(w: Floats, n: int) -> None:
    """Arguments: the trials, p, and log(1 - p), which the caller often has for nothing."""
    mirrored = small = large = 0
    for i in range(padded(n)):
        trials, p = _within(w, FIRST + i, 0.0, LARGEST), _within(w, SECOND + i, 0.0, 1.0)
        w[THIRD + i] = where(p > 0, w[THIRD + i], 0.0)
        mean = trials * where(p > 0.5, 1 - p, p)
        mirrored += p > 0.5
        small += mean < LEAST_MEAN
        large += mean >= INVERSION_MEAN
    if mirrored:
        _mirror(w, n)
    limit = LEAST_MEAN if large else INVERSION_MEAN
    if small or not large:
        live = 0
        for i in range(padded(n)):
            trials, p = w[FIRST + i], w[SECOND + i]
            u, odds = where(trials * p < limit, uniform(w, i), 0.0), p / (1 - p)
            live += start_inversion(w, i, u, exp(trials * w[THIRD + i]), (trials + 1) * odds, odds)
        invert(w, n, live)
    if large:
        _reject_binomial(w, n, limit)
    if mirrored:
        for i in range(padded(n)):
            w[DRAWN + i] = where(w[MIRRORED + i] > 0, w[FIRST + i] - w[DRAWN + i], w[DRAWN + i])


def poisson(w: Floats, n: int) -> None:
    """Argument: the mean."""
    small = large = 0
    for i in range(padded(n)):
        mean = _within(w, FIRST + i, 0.0, LARGEST)
        small += mean < LEAST_MEAN
        large += mean >= INVERSION_MEAN
    limit = LEAST_MEAN if large else INVERSION_MEAN
    if small or not large:
        live = 0
        for i in range(padded(n)):
            mean = w[FIRST + i]
            u = where(mean < limit, uniform(w, i), 0.0)
            live += start_inversion(w, i, u, exp(-mean), mean, 0.0)
        invert(w, n, live)
    if large:
        _reject_poisson(w, n, limit)


def gamma(w: Floats, n: int) -> None:
    """Argument: the shape, at least 1."""
    for i in range(padded(n)):
        _within(w, FIRST + i, 1.0, 1e308)
    _reject_gamma(w, n, 1.0)
