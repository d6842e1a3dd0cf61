"""Exact binomial, Poisson and gamma draws for a whole block.

Each sampler reads its arguments from the `ARGUMENT` rows and leaves its draws in `DRAWN`. Counts
are drawn by inversion: small means term by term, all lanes in step, and the rest by an expansion.
The few lanes that a vector loop leaves undecided are finished one at a time.
"""

import math

from epinfer.engine.compiling import inline, routine
from epinfer.engine.functions import exp, log1p
from epinfer.engine.intrinsics import where
from epinfer.engine.lanes import (
    ARGUMENT,
    DRAWN,
    NOISE,
    SCRATCH,
    STRIDE,
    Floats,
    fill_normals,
    normal,
    padded,
    uniform,
)
from epinfer.engine.variates import (
    LEAST_MEAN,
    UNDECIDED,
    gamma_attempt,
    mass_ratio,
    quick_count,
    summed_count,
)

MEAN, P, LOG_ZERO = (ARGUMENT + row * STRIDE for row in range(3))
LEFT, MASS, RATE, ODDS, MIRRORED = (SCRATCH + row * STRIDE for row in range(5))

SUMMING_MEAN = 20.0
"""While every lane's mean is below this, going term by term is the quicker way."""
LARGEST = 2.0**53
MOST_TERMS = 150
SHRINK = 1 - 2.0**-44
"""Keeps the largest uniform below the rounded sum of the probabilities."""


@inline
def _within(x: float, least: float, most: float) -> float:
    """An argument, made harmless if it is impossible; the model's checks deal with that lane."""
    return where((x >= least) & (x <= most), x, least)


@inline
def _add_terms(w: Floats, i: int, k: float) -> bool:
    """Take the probabilities of k and k + 1 off lane i's uniform. True if it outlasts them."""
    first = w[MASS + i] * mass_ratio(w[RATE + i], w[ODDS + i], k)
    second = first * mass_ratio(w[RATE + i], w[ODDS + i], k + 1)
    before = w[LEFT + i]
    w[DRAWN + i] = where(before > first, k + 1, where(before > 0, k, w[DRAWN + i]))
    w[LEFT + i], w[MASS + i] = before - first - second, second
    return w[LEFT + i] > 0


@routine
def _sum_terms(w: Floats, n: int, limit: float) -> None:
    """Draw for the lanes whose mean is below `limit`."""
    live = 0
    for i in range(padded(n)):
        mean, p, at_zero = w[MEAN + i], w[P + i], exp(w[LOG_ZERO + i])
        u, over_q = where(mean < limit, uniform(w, i), 0.0), 1 / (1 - p)
        w[LEFT + i], w[MASS + i], w[DRAWN + i] = u * SHRINK - at_zero, at_zero, 0.0
        w[RATE + i], w[ODDS + i] = (mean + p) * over_q, p * over_q
        live += _add_terms(w, i, 1.0)
    k = 3.0
    while live and k < MOST_TERMS:
        live = 0
        for i in range(padded(n)):
            _add_terms(w, i, k)
            _add_terms(w, i, k + 2)
            live += _add_terms(w, i, k + 4)
        k += 6


@routine
def _expand(w: Floats, n: int) -> None:
    """Draw for the lanes whose mean is at least `LEAST_MEAN`."""
    fill_normals(w, n)
    undecided = 0
    for i in range(padded(n)):
        count = quick_count(w[MEAN + i], w[P + i], w[NOISE + i])
        w[DRAWN + i] = count = where(w[MEAN + i] >= LEAST_MEAN, count, w[DRAWN + i])
        undecided += count == UNDECIDED
    i = 0
    while undecided:
        if w[DRAWN + i] == UNDECIDED:
            w[DRAWN + i] = summed_count(w[MEAN + i], w[P + i], w[NOISE + i])
            undecided -= 1
        i += 1


@routine
def _draw_counts(w: Floats, n: int, small: int, large: int) -> None:
    if small or not large:
        _sum_terms(w, n, LEAST_MEAN if large else math.inf)
    if large:
        _expand(w, n)


@routine
def _mirror(w: Floats, n: int) -> None:
    """Count failures in place of successes wherever p is above ½."""
    for i in range(padded(n)):
        trials, p = w[MIRRORED + i], w[P + i]
        w[MIRRORED + i] = where(p > 0.5, trials, -1.0)
        w[P + i] = where(p > 0.5, 1 - p, p)
        w[LOG_ZERO + i] = where(p > 0.5, trials * log1p(p - 1), w[LOG_ZERO + i])


def binomial(w: Floats, n: int) -> None:
    """Arguments: the trials, p, and log(1 - p), which the caller often has for nothing."""
    mirrored = small = large = 0
    for i in range(padded(n)):
        trials, p = _within(w[MEAN + i], 0.0, LARGEST), _within(w[P + i], 0.0, 1.0)
        mean = trials * where(p > 0.5, 1 - p, p)
        w[MIRRORED + i], w[MEAN + i], w[P + i] = trials, mean, p
        w[LOG_ZERO + i] = where(mean > 0, trials * w[LOG_ZERO + i], 0.0)
        mirrored += p > 0.5
        small += mean < LEAST_MEAN
        large += mean >= SUMMING_MEAN
    if mirrored:
        _mirror(w, n)
    _draw_counts(w, n, small, large)
    if mirrored:
        for i in range(padded(n)):
            trials, drawn = w[MIRRORED + i], w[DRAWN + i]
            w[DRAWN + i] = where(trials >= 0, trials - drawn, drawn)


def poisson(w: Floats, n: int) -> None:
    """Argument: the mean."""
    small = large = 0
    for i in range(padded(n)):
        mean = _within(w[MEAN + i], 0.0, LARGEST)
        w[MEAN + i], w[P + i], w[LOG_ZERO + i] = mean, 0.0, -mean
        small += mean < LEAST_MEAN
        large += mean >= SUMMING_MEAN
    _draw_counts(w, n, small, large)


def gamma(w: Floats, n: int) -> None:
    """Argument: the shape, at least 1."""
    fill_normals(w, n)
    for i in range(padded(n)):
        w[MEAN + i] = shape = _within(w[MEAN + i], 1.0, 1e308)
        w[DRAWN + i] = gamma_attempt(shape, w[NOISE + i], uniform(w, i))
    for i in range(padded(n)):
        while w[DRAWN + i] == UNDECIDED:
            w[DRAWN + i] = gamma_attempt(w[MEAN + i], normal(w, i), uniform(w, i))
