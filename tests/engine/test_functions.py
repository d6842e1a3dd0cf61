"""The functions that kernels use, against the C library and SciPy."""

import numba
import numpy as np
import pytest
from scipy import special

from epinfer.engine.random import streams
from epinfer.engine.simd import functions

rng = np.random.default_rng(0)
EDGES = [0.0, -0.0, 1.0, -1.0, 2.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1e308, 709.7, -744.0]
SIZES = np.exp(rng.uniform(-700, 700, 2000))
ANY = np.concatenate([EDGES, SIZES, -SIZES, rng.normal(0, 2, 4000), rng.uniform(-740, 709, 2000)])


def compiled(function):
    return numba.vectorize(lambda x: function(x))


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
def test_elementary_functions_match_numpy(name):
    with np.errstate(all="ignore"):
        ours, theirs = compiled(getattr(functions, name))(ANY), getattr(np, name)(ANY)
    np.testing.assert_allclose(ours, theirs, rtol=1e-15, atol=1e-323)


def test_log_gamma_matches_scipy():
    x = np.concatenate([SIZES[SIZES < 1e300], np.arange(1.0, 200), rng.uniform(0, 20, 2000)])
    with np.errstate(all="ignore"):
        ours = compiled(functions.gammaln)(x)
    np.testing.assert_allclose(ours, special.gammaln(x), rtol=1e-14, atol=5e-14)


def test_log_normal_distribution_function_matches_scipy():
    x = np.concatenate([[-np.inf, np.inf, 0], rng.uniform(-30, 30, 4000), -np.geomspace(1, 1e100)])
    with np.errstate(all="ignore"):
        ours = compiled(functions.log_ndtr)(x)
    np.testing.assert_allclose(ours, special.log_ndtr(x), rtol=1e-12)


def test_powers_match_numpy_and_whole_ones_are_exact():
    power = numba.vectorize(lambda x, y: functions.power(x, y))
    x, y = np.meshgrid([0, 1, -1, 10, -3, 0.3, 1e6, np.nan], [0, 1, 3, -2, 0.976, -0.5, np.nan])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(power(x, y), np.power(x, y), rtol=1e-14)
    assert power(10.0, np.arange(23.0)).tolist() == [10**k for k in range(23)]
    assert power(0.5, np.arange(-80.0, 80)).tolist() == [0.5**k for k in range(-80, 80)]
    roots = np.floor(np.geomspace(1, 9e7, 3000))
    assert (power(roots**2, 0.5) == roots).all()


def test_streams_are_the_published_generators():
    splitmix = numba.njit(lambda key, position: streams.splitmix(key, position))
    first = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [splitmix(np.uint64(1234567), k) for k in (1, 2, 3)] == first

    next_word = numba.njit(lambda stream: streams.next_word(stream))
    stream, first = np.array([1, 2, 3, 4], np.uint32), [641, 1573767, 3222811527, 3517856514]
    assert [next_word(stream) for _ in first] == first


def test_uniforms_never_touch_their_ends():
    to_uniform = numba.njit(lambda bits: streams.to_uniform(bits))
    assert to_uniform(np.uint64(0)) == 2.0**-53
    assert to_uniform(np.uint64(2**64 - 1)) == 1 - 2.0**-53
