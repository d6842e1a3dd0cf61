"""The functions that formulas are written in.

A formula takes a namespace, `xp` by convention, so that one definition serves NumPy, JAX and
the expression graph from which kernels are generated.
"""

from importlib import import_module
from typing import Any

import numpy as np

Value = Any
"""A number, an array or a node of an expression graph."""

Maths = Any
"""A namespace of NumPy's elementwise functions, and SciPy's special ones such as `gammaln`."""


class ArrayMaths:
    """A namespace of an array library's functions and its special ones, imported on first use."""

    def __init__(self, arrays: str = "numpy", special: str = "scipy.special") -> None:
        self._arrays, self._special = arrays, special

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        arrays = import_module(self._arrays)
        function = getattr(arrays if hasattr(arrays, name) else import_module(self._special), name)
        setattr(self, name, function)
        return function

    def frozen(self, x: Value) -> Value:
        return x

    def chain(self, a: Value, b: Value) -> Value:
        """Return a times b, or 0 where that is NaN."""
        return self.where(self.isnan(product := a * b), 0.0, product)


class RandomMaths(ArrayMaths):
    """NumPy, plus the five kinds of draw from which every family is built."""

    def __init__(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> None:
        super().__init__()
        self._rng, self._size = rng, size

    def by_level(self, shape: tuple[int, ...]) -> "RandomMaths":
        """Return the same source of draws, with more axes after its own."""
        return type(self)(self._rng, (*np.atleast_1d(self._size).tolist(), *shape))

    def uniform(self) -> Value:
        return 1 - self._rng.random(self._size)

    def normal(self) -> Value:
        return self._rng.standard_normal(self._size)

    def gamma(self, shape: Value) -> Value:
        return self._rng.standard_gamma(shape, self._size)

    def poisson(self, mean: Value) -> Value:
        return self._rng.poisson(mean, self._size).astype(float)

    def binomial(self, n: Value, p: Value) -> Value:
        return self._rng.binomial(np.asarray(n, np.int64), p, self._size).astype(float)


class ForgivingMaths(RandomMaths):
    """Draws that accept the arguments of a branch that was not chosen, whatever they are."""

    def gamma(self, shape: np.ndarray) -> np.ndarray:
        return super().gamma(np.fmax(shape, 0))

    def poisson(self, mean: np.ndarray) -> np.ndarray:
        return super().poisson(np.fmin(np.fmax(mean, 0), 1e18))

    def binomial(self, n: np.ndarray, p: np.ndarray) -> np.ndarray:
        return super().binomial(np.fmin(np.fmax(n, 0), 1e18), np.fmin(np.fmax(p, 0), 1))


NUMPY, JAX = ArrayMaths(), ArrayMaths("jax.numpy", "jax.scipy.special")


def log_mean_exp(logs: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return the log of the mean of exp along an axis, without overflow."""
    return np.logaddexp.reduce(logs, axis=axis) - np.log(logs.shape[axis])


def xlogy(xp: Maths, x: Value, y: Value) -> Value:
    """Return x log y, taking 0 log 0 as 0."""
    return x * xp.log(xp.where(xp.equal(x, 0), 1.0, y))


def xlog1py(xp: Maths, x: Value, y: Value) -> Value:
    """Return x log(1 + y), taking 0 log 0 as 0."""
    return x * xp.log1p(xp.where(xp.equal(x, 0), 0.0, y))


def log_rising_ratio(xp: Maths, a: Value, n: Value) -> Value:
    """Return log of Γ(a + n) / (Γ(a) aⁿ), which tends to 0 as a grows.

    The difference of two log-gammas loses every digit for large a, so Stirling's series takes
    over there.
    """
    small, large = xp.minimum(a, 2e4), xp.maximum(a, 5e3)
    direct = xp.gammaln(small + n) - xp.gammaln(small) - n * xp.log(small)
    series = (large + n - 0.5) * xp.log1p(n / large) - n - n / large / (12 * (large + n))
    return xp.where(a < 1e4, direct, series)


def log_rising(xp: Maths, a: Value, n: Value) -> Value:
    """Return log of Γ(a + n) / Γ(a)."""
    return log_rising_ratio(xp, a, n) + n * xp.log(a)


def log_choose(xp: Maths, n: Value, k: Value) -> Value:
    """Return log of the binomial coefficient."""
    return log_rising(xp, n - k + 1, k) - xp.gammaln(k + 1)


def softplus(xp: Maths, z: Value) -> Value:
    """Return log(1 + exp z) without overflow."""
    return xp.logaddexp(z, 0.0)
