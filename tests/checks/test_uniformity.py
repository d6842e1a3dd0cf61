import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from epinfer.checks.studies import uniformity
from epinfer.checks.studies.uniformity import GRID, band, counts_below, p_value


def inside(values, limits):
    counts = counts_below(values)
    return bool(np.all((counts >= limits.lower) & (counts <= limits.upper)))


@pytest.mark.parametrize(("n", "level"), [(30, 0.2), (200, 0.05), (1000, 0.05)])
def test_uniform_values_leave_the_band_as_often_as_stated(n, level):
    trials, limits = 40_000, band(n, level)
    counts = np.random.default_rng(n).multinomial(n, np.full(100, 0.01), trials).cumsum(1)[:, :-1]
    left = np.mean(((counts < limits.lower) | (counts > limits.upper)).any(axis=1))
    error = np.sqrt(level * (1 - level) / trials)
    assert 0.9 * level - 4 * error < left < level + 4 * error  # Counts are whole numbers.


def test_the_p_value_is_the_share_of_uniform_samples_that_stray_further():
    rng, n = np.random.default_rng(1), 80

    def tail(counts):
        return np.minimum(stats.binom.cdf(counts, n, GRID), stats.binom.sf(counts - 1, n, GRID))

    null = tail(rng.multinomial(n, np.full(100, 0.01), 10_000).cumsum(1)[:, :-1]).min(axis=1)
    for power in (1.0, 1.2, 1.4):
        values = rng.random(n) ** power
        share = np.mean(null <= tail(counts_below(values)).min() * (1 + 1e-9))
        assert p_value(values) == pytest.approx(share, abs=4 * np.sqrt(share / 10_000) + 1e-4)


def test_one_value_has_the_p_value_of_its_tails():
    assert p_value(np.array([0.025])) == pytest.approx(0.06)


def test_hopeless_values_get_a_tiny_p_value():
    assert 0 <= p_value(np.zeros(5000)) < 1e-90


@given(st.sampled_from([5, 60, 300]), st.floats(0.6, 1.6), st.integers(0, 2**32))
def test_the_band_and_the_p_value_give_one_verdict(n, power, seed):
    values = np.random.default_rng(seed).random(n) ** power
    assert inside(values, band(n, 0.05)) == (p_value(values) >= 0.05)


@pytest.mark.parametrize(("k", "n"), [(0, 10), (10, 10), (93, 100)])
def test_binomial_intervals_match_scipy(k, n):
    wanted = stats.binomtest(k, n).proportion_ci()
    assert uniformity.binomial_interval(np.array(k), np.array(n)) == pytest.approx(tuple(wanted))
    assert np.ravel(uniformity.binomial_range(n, 0.3)) == pytest.approx(
        stats.binom.interval(0.95, n, 0.3)
    )
