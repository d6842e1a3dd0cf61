"""Tests of quantile residuals, which under the right model are independent standard normals.

That holds for the residuals of any one posterior draw, since such a draw is distributed as the
true parameters are (Johnson, 2007). Each test is made on each draw and its median p-value is taken,
which is small at most twice as often as it should be, and in practice far less often.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

FAILING, CAUTIONING = 0.001, 0.005
"""The level of each test, which the columns share between them."""
SHORTEST_RUN, FEWEST_PAIRS = 4, 5
GROSS_SHIFT, GROSS_SPREAD, GROSS_CORRELATION = 0.75, 1.5, 0.5
"""A long series shows up any flaw, so a failure also needs a flaw of at least this size."""
NO_SCATTER = 0.15
"""In sds, about the mean prediction. Counts with no noise stay within it, even when rounded."""


class Test(NamedTuple):
    """What one test found in one column."""

    name: str
    p_value: float
    effect: float
    gross: bool
    first: int = 0
    last: int = -1
    """The residuals that it is about."""


def quantile_residuals(
    predicted: np.ndarray, observed: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the normal score of each observation's rank among its predictions (the last axis).

    Ties are broken at random, so that counts give continuous scores (Dunn and Smyth, 1996).
    """
    below, tied = (predicted < observed[:, None]).sum(-1), (predicted == observed[:, None]).sum(-1)
    rank = below + (1 - rng.random(below.shape)) * (tied + 1)
    return special.ndtri(np.minimum(rank / (np.isfinite(predicted).sum(-1) + 1), 1 - 1e-12))


def run_tests(z: np.ndarray, days: np.ndarray | None = None) -> Iterator[Test]:
    """Test residuals shaped (draw, time), for the most telling flaws first.

    Given each one's day, look for a weekly pattern too.
    """
    n = z.shape[1]
    if n >= SHORTEST_RUN:
        firsts, lengths = _windows(n)
        at_end = firsts + lengths == n
        yield _shift(z, firsts, lengths)
        yield _shift(z, firsts[at_end], lengths[at_end])
        yield _streak(z)
    if n > FEWEST_PAIRS:
        yield _trend(z)
        yield _correlation(z)
    squares = np.median((z**2).sum(axis=1))
    spread = math.sqrt(squares / n)
    yield Test("spread", special.chdtrc(n, squares), spread, spread >= GROSS_SPREAD)
    if days is not None and len(np.unique(days % 7)) > 1:
        yield _weekdays(z, days % 7)


def _windows(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Lay out overlapping stretches of all sizes from the end, as starts and lengths."""
    sizes = np.unique(np.geomspace(SHORTEST_RUN, n, math.ceil(2 * math.log2(n))).round())
    found = [(first, k) for k in map(int, sizes) for first in range(n - k, -1, -max(k // 4, 1))]
    firsts, lengths = np.array(found).T
    return firsts, lengths


def _shift(z: np.ndarray, firsts: np.ndarray, lengths: np.ndarray) -> Test:
    """Scan for the stretch whose mean is furthest from zero, with Bonferroni's bound."""
    sums = np.pad(z.cumsum(axis=1), ((0, 0), (1, 0)))
    scores = np.median(sums[:, firsts + lengths] - sums[:, firsts], axis=0) / np.sqrt(lengths)
    worst = np.abs(scores).argmax()
    # Too much noise also gives long runs, but it shows in the steps, and has its own test.
    noise = max(math.sqrt(np.mean(np.diff(z) ** 2) / 2), 1)
    p_value = min(2 * special.ndtr(-abs(scores[worst]) / noise) * len(scores), 1)
    shift, first = scores[worst] / math.sqrt(lengths[worst]), firsts[worst]
    return Test("run", p_value, shift, abs(shift) >= GROSS_SHIFT, first, first + lengths[worst] - 1)


def _streak(z: np.ndarray) -> Test:
    """Count the last rows that lie on one side. A forecast starts from them."""
    above = z[:, ::-1] > 0
    lengths = np.cumprod(above == above[:, :1], axis=1).sum(axis=1)
    length = int(np.median(lengths * np.where(above[:, 0], 1, -1)))
    first = z.shape[1] - max(abs(length), 1)
    return Test("streak", min(0.5 ** (abs(length) - 1), 1), length, True, first)


def _trend(z: np.ndarray) -> Test:
    """Test the residuals' correlation with time, which no amount of fitted noise can hide."""
    n = z.shape[1]
    r = float(np.median(np.corrcoef(np.arange(n), z)[0, 1:]))
    return Test("trend", 2 * _beyond(abs(r), n - 2), r, abs(r) >= GROSS_CORRELATION)


def _correlation(z: np.ndarray) -> Test:
    """Test the lag-1 autocorrelation. Only a positive one makes intervals too narrow."""
    r = float(np.median((z[:, 1:] * z[:, :-1]).sum(axis=1) / (z**2).sum(axis=1)))
    # Where data lie on the mean prediction, only each draw's own smooth departure is left.
    exact = np.mean(z.mean(axis=0) ** 2) < NO_SCATTER**2
    p_value = 1.0 if exact else _beyond(r, z.shape[1] + 1)
    return Test("correlation", p_value, r, r >= GROSS_CORRELATION)


def _beyond(r: float, freedom: int) -> float:
    """Return the chance of a correlation above r, by Student's t."""
    return special.stdtr(freedom, -r * math.sqrt(freedom / max(1 - r * r, 1e-12)))


def _weekdays(z: np.ndarray, weekdays: np.ndarray) -> Test:
    """Test whether the weekdays' means differ. A wide noise can absorb that safely."""
    centred = (z - z.mean(axis=1, keepdims=True)) / np.maximum(z.std(axis=1, keepdims=True), 1)
    days = [centred[:, weekdays == day] for day in np.unique(weekdays)]
    squares = np.median(sum(day.sum(axis=1) ** 2 / day.shape[1] for day in days))
    return Test("weekdays", special.chdtrc(len(days) - 1, squares), squares, False)
