"""A count is the exact quantile at its level, however near that lies to a step."""

import numba
import numpy as np
import pytest
from scipy import special, stats

from epinfer.engine.compile import kernels
from epinfer.engine.random import quantiles, samplers
from epinfer.engine.random.quantiles import LEAST_EXPANDED
from epinfer.engine.simd.intrinsics import caller, pointer
from epinfer.engine.simd.lanes import ARGUMENT, FIRST_MODEL_ROW, STRIDE, new_workspace
from epinfer.engine.simd.vectors import GROUP

LARGEST_NORMAL = -special.ndtri(2.0**-85)  # A word and its 53 further digits.
OUT = FIRST_MODEL_ROW * STRIDE
call_sampler = caller(samplers.SAMPLER)
exact_count = numba.vectorize(lambda mean, p, level: quantiles.exact_count(mean, p, level))


@numba.njit
def _draw_at(address, space, words, first, second):
    """A stream whose first word is 0 gives its last, rotated by 7."""
    drawn, state = np.empty(len(words)), space.view(np.uint32)
    for start in range(0, len(words), GROUP):
        for i in range(GROUP):
            word = words[start + i]
            state[i], state[3 * GROUP + i] = 0, word >> 7 | word << 25
            state[GROUP + i] = start + i
            space[ARGUMENT + i], space[ARGUMENT + STRIDE + i] = first[start + i], second[start + i]
        call_sampler(address, (pointer(space, 0), 1, OUT, ARGUMENT, ARGUMENT + STRIDE))
        drawn[start : start + GROUP] = space[OUT : OUT + GROUP]
    return drawn


def words_near_steps(family, size, rng):
    """Half are near the middle of the distribution, and half spread over its tails."""
    z = rng.normal(size=size) * rng.choice([1, 3], size)
    step = family.cdf(np.rint(family.mean() + z * family.std()))
    offset = rng.choice([-1, 1], size) * 2 ** rng.uniform(0, 20, size)
    return np.clip(step * 2**32 + offset, 0, 2**32 - 1).astype(np.uint32)


@pytest.mark.parametrize("sampler", ["binomial", "poisson"])
@pytest.mark.parametrize(
    "means", [(1e-9, 1), (1, 16), (12, 16), (4, 40), (16, 400), (400, 1e9)], ids=str
)
def test_a_draw_is_scipys_quantile_at_levels_beside_a_step(sampler, means):
    rng, size = np.random.default_rng(0), 32_000
    mean = np.exp(rng.uniform(*np.log(means), size))
    if sampler == "poisson":  # Beyond this, SciPy's own upper tail is wrong.
        mean = np.minimum(mean, rng.uniform(1e5, 1e6, size))
    p = np.where(rng.random(size) < 0.7, rng.uniform(0, 0.5, size), 10 ** rng.uniform(-6, -1, size))
    n = np.ceil(mean / p)
    arguments = (n, mean / n) if sampler == "binomial" else (mean, mean)
    family = stats.binom(*arguments) if sampler == "binomial" else stats.poisson(mean)
    words, space = words_near_steps(family, size, rng), new_workspace(FIRST_MODEL_ROW + 1)
    drawn = _draw_at(kernels.sampler(sampler).address, space, words, *arguments)
    # The digits after the word's are the sampler's own.
    assert (family.cdf(drawn - 1) < (words + 1.01) / 2**32).all()
    assert (family.cdf(drawn) > (words - 0.01) / 2**32).all()


def test_further_digits_resolve_an_event_rarer_than_a_word_can():
    size, mean = 320_000, 0.3 / 2**32
    words, means = np.full(size, 2**32 - 1, np.uint32), np.full(size, mean)
    space = new_workspace(FIRST_MODEL_ROW + 1)
    drawn = _draw_at(kernels.sampler("poisson").address, space, words, means, means)
    assert drawn.mean() == pytest.approx(0.3, abs=0.005)


def test_the_exact_count_is_scipys_quantile():
    rng = np.random.default_rng(0)
    p, z = rng.uniform(0.001, 0.5, 20_000), rng.uniform(-5, 5, 20_000)
    n, u = np.ceil(np.exp(rng.uniform(-3, 9, len(p))) / p), special.ndtr(z)
    level = np.where(z < 0, u, -special.ndtr(-z))
    assert (exact_count(n * p, p, level) == stats.binom.ppf(u, n, p)).all()
    assert (exact_count(n * p, 0.0, level) == stats.poisson.ppf(u, n * p)).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_most_extreme_levels_give_possible_counts(sign):
    rng = np.random.default_rng(0)
    n, p = np.floor(np.exp(rng.uniform(0, 12, 20_000))), rng.uniform(0, 0.5, 20_000)
    family, drawn = stats.binom(n, p), exact_count(n * p, p, sign * 2.0**-85)
    assert (family.pmf(drawn) > 1e-30).all()
    assert ((family.cdf(drawn - 1) if sign > 0 else family.sf(drawn)) < 1e-12).all()


@pytest.mark.parametrize("p", [0, 1e-4, 0.05, 0.2, 0.35, 0.45, 0.5])
def test_the_expansions_error_bound_holds_with_room_to_spare(p):
    """The exactness of large counts rests on this."""
    for mean in np.geomspace(LEAST_EXPANDED, 1e5, 40):
        sd, edge = np.sqrt(mean * (1 - p)), np.geomspace(1e-18, 1, 60)
        x = np.append(edge, np.linspace(max(mean - 12 * sd, 1), mean + 12 * sd + 60, 500))
        if p:
            top = mean / p + 1
            x = np.append(x, top - edge)
            x = x[x < top]
            below, above = special.betaincc(x, top - x, p), special.betainc(x, top - x, p)
        else:
            below, above = special.gammaincc(x, mean), special.gammainc(x, mean)
        z = np.where(below < 0.5, special.ndtri(below), -special.ndtri(above))
        reached = np.abs(z) < (LARGEST_NORMAL if mean > 200 else 8)
        errors, bounds = _expansion(mean, p, z[reached], x[reached])
        assert (errors < 0.7 * bounds).all()


@numba.njit
def _expansion(mean, p, z, x):
    errors, bounds = np.empty(len(z)), np.empty(len(z))
    for i in range(len(z)):
        excess, bounds[i] = quantiles.expanded_quantile(mean, p, z[i], 0.0)
        errors[i] = abs(excess - (x[i] - mean))
    return errors, bounds
