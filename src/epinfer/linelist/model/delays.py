"""Families of delay. Each takes `mu` and `sigma`, the mean and sd of the delay's log.

So one prior serves every family, and their estimates can be compared.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from epinfer import distributions
from epinfer.distributions.durations import Duration
from epinfer.distributions.maths import NUMPY, Maths, Value
from epinfer.errors import InputError
from epinfer.linelist.model.skew import SinhArcsinh


@dataclass(frozen=True)
class Delay(ABC):
    """A family of delays. Subclass it for an incubation family of your own.

    Every method broadcasts its arrays.

    Example:
        >>> ei.LineListModel(incubation="weibull").incubation.name
        'weibull'
    """

    costly: ClassVar[bool] = False
    """Whether `below` is so slow that a table built from the density serves better."""
    skews: ClassVar[bool] = False
    """Whether the methods take the skew of the delay's log, after `sigma`."""

    @property
    def name(self) -> str:
        """The name that results record."""
        return type(self).__name__.lower()

    @abstractmethod
    def log_density(self, xp: Maths, log_days: Value, mu: Value, sigma: Value) -> Value:
        """Evaluate the log density of the delay's log.

        Args:
            xp: NumPy or JAX, with its special functions.
            log_days: The log of the delay.
            mu: The mean of that log.
            sigma: Its sd.

        Returns:
            The log density, for each value.

        Example:
            >>> from epinfer.distributions import NUMPY
            >>> print(ei.LineListModel().incubation.log_density(NUMPY, 0, 0, 1).round(3))
            -0.919
        """

    @abstractmethod
    def below(self, xp: Maths, log_days: Value, mu: Value, sigma: Value) -> Value:
        """Evaluate the distribution function.

        Args:
            xp: NumPy or JAX, with its special functions.
            log_days: The log of the delay.
            mu: The mean of that log.
            sigma: Its sd.

        Returns:
            The probability of a shorter delay.

        Example:
            >>> from epinfer.distributions import NUMPY
            >>> print(ei.LineListModel().incubation.below(NUMPY, 1.6, 1.6, 0.5))
            0.5
        """

    def above(self, xp: Maths, log_days: Value, mu: Value, sigma: Value) -> Value:
        """Evaluate the survival function. Override it to keep digits in the tail.

        Args:
            xp: NumPy or JAX, with its special functions.
            log_days: The log of the delay.
            mu: The mean of that log.
            sigma: Its sd.

        Returns:
            The probability of a longer delay.

        Example:
            >>> from epinfer.distributions import NUMPY
            >>> print(ei.LineListModel().incubation.above(NUMPY, 2.1, 1.6, 0.5).round(3))
            0.159
        """
        return 1 - self.below(xp, log_days, mu, sigma)

    @abstractmethod
    def quantile(self, share: Value, mu: Value, sigma: Value) -> Value:
        """Invert the distribution function, in NumPy.

        Args:
            share: A probability.
            mu: The mean of the delay's log.
            sigma: Its sd.

        Returns:
            The delay in days below which this share lies.

        Example:
            >>> print(ei.LineListModel().incubation.quantile(0.5, np.log(5), 0.5).round(3))
            5.0
        """

    def draw(
        self, rng: np.random.Generator, size: int, mu: Value, sigma: Value, *skew: Value
    ) -> np.ndarray:
        """Draw delays.

        Args:
            rng: The source of random numbers.
            size: How many to draw.
            mu: The mean of the delay's log.
            sigma: Its sd.
            *skew: Its skew, in a family that has one.

        Returns:
            The delays in days.

        Example:
            >>> ei.LineListModel().incubation.draw(np.random.default_rng(1), 3, 1.6, 0.5).shape
            (3,)
        """
        return self.quantile(rng.random(size), mu, sigma, *skew)


@dataclass(frozen=True)
class FlexibleDelay(Delay):
    """A delay whose log is sinh-arcsinh normal.

    It is lognormal at a skew of 0, close to a gamma near -0.25, and close to a Weibull at -0.6.
    """

    name = "flexible"
    skews: ClassVar[bool] = True

    def log_density(
        self, xp: Maths, log_days: Value, mu: Value, sigma: Value, skew: Value = None
    ) -> Value:
        return SinhArcsinh.of(xp, mu, sigma, skew).log_density(xp, log_days)

    def below(
        self, xp: Maths, log_days: Value, mu: Value, sigma: Value, skew: Value = None
    ) -> Value:
        return SinhArcsinh.of(xp, mu, sigma, skew).below(xp, log_days)

    def above(
        self, xp: Maths, log_days: Value, mu: Value, sigma: Value, skew: Value = None
    ) -> Value:
        return SinhArcsinh.of(xp, mu, sigma, skew).above(xp, log_days)

    def quantile(self, share: Value, mu: Value, sigma: Value, skew: Value = None) -> Value:
        return np.exp(SinhArcsinh.of(NUMPY, mu, sigma, skew).at_score(NUMPY, special.ndtri(share)))


@dataclass(frozen=True)
class LogNormalDelay(FlexibleDelay):
    """A delay whose log is normal."""

    name = "lognormal"
    skews: ClassVar[bool] = False


@dataclass(frozen=True)
class WeibullDelay(Delay):
    """A Weibull delay, whose log is a reversed Gumbel."""

    name = "weibull"

    @staticmethod
    def _standard(log_days: Value, mu: Value, sigma: Value) -> Value:
        return (log_days - mu) * (math.pi / math.sqrt(6)) / sigma - np.euler_gamma

    def log_density(self, xp: Maths, log_days: Value, mu: Value, sigma: Value) -> Value:
        z = self._standard(log_days, mu, sigma)
        return z - xp.exp(z) + xp.log(math.pi / math.sqrt(6) / sigma)

    def below(self, xp: Maths, log_days: Value, mu: Value, sigma: Value) -> Value:
        return -xp.expm1(-xp.exp(xp.minimum(self._standard(log_days, mu, sigma), 7.0)))

    def above(self, xp: Maths, log_days: Value, mu: Value, sigma: Value) -> Value:
        return xp.exp(-xp.exp(xp.minimum(self._standard(log_days, mu, sigma), 7.0)))

    def quantile(self, share: Value, mu: Value, sigma: Value) -> Value:
        z = np.log(-np.log1p(-share)) + np.euler_gamma
        return np.exp(mu + sigma * z * math.sqrt(6) / math.pi)


@dataclass(frozen=True)
class GammaDelay(Delay):
    """A gamma delay."""

    name = "gamma"
    costly: ClassVar[bool] = True

    @staticmethod
    def _shape_and_log_scale(xp: Maths, mu: Value, sigma: Value) -> tuple[Value, Value]:
        """Solve trigamma(shape) = sigma² by Newton's method on its reciprocal."""
        shape = 0.5 / sigma**2 + xp.sqrt(0.25 / sigma**4 + 0.5 / sigma**2)
        for _ in range(3):
            value, slope = _trigamma(xp, shape)
            shape = shape + value * (1 - value / sigma**2) / slope
        return shape, mu - xp.digamma(shape)

    def log_density(self, xp: Maths, log_days: Value, mu: Value, sigma: Value) -> Value:
        shape, log_scale = self._shape_and_log_scale(xp, mu, sigma)
        return shape * (log_days - log_scale) - xp.exp(log_days - log_scale) - xp.gammaln(shape)

    def below(self, xp: Maths, log_days: Value, mu: Value, sigma: Value) -> Value:
        shape, log_scale = self._shape_and_log_scale(xp, mu, sigma)
        return xp.gammainc(shape, xp.exp(log_days - log_scale))

    def above(self, xp: Maths, log_days: Value, mu: Value, sigma: Value) -> Value:
        shape, log_scale = self._shape_and_log_scale(xp, mu, sigma)
        return xp.gammaincc(shape, xp.exp(log_days - log_scale))

    def quantile(self, share: Value, mu: Value, sigma: Value) -> Value:
        shape, log_scale = self._shape_and_log_scale(NUMPY, mu, sigma)
        return special.gammaincinv(shape, share) * np.exp(log_scale)


def _trigamma(xp: Maths, x: Value) -> tuple[Value, Value]:
    """Return trigamma and its slope by Stirling's series, as JAX's own compiles slowly."""
    near, r = 1 / (xp.asarray(x)[..., None] + np.arange(8)), 1 / (x + 8)
    value = (near**2).sum(-1) + r + r**2 / 2 + r**3 / 6 - r**5 / 30 + r**7 / 42
    return value, -(2 * (near**3).sum(-1) + r**2 + r**3 + r**4 / 2 - r**6 / 6)


FAMILIES: dict[str, Delay] = {
    family.name: family
    for family in (FlexibleDelay(), LogNormalDelay(), GammaDelay(), WeibullDelay())
}
DelayLaw = tuple[Any, ...]
"""A family, and then its arguments: mu, sigma and perhaps a skew."""


def law(family: Delay, values: Mapping[str, Value], delay: str) -> DelayLaw:
    """Return a family with the arguments that `values` has for a delay, such as `mu_inc`."""
    skew = [values[f"skew_{delay}"]] if family.skews and f"skew_{delay}" in values else []
    return family, values[f"mu_{delay}"], values[f"sigma_{delay}"], *skew


def timing(xp: Maths, values: Mapping[str, Value]) -> SinhArcsinh:
    """Return the law of delta, from a source's onset to an infection, before it is cut off."""
    return SinhArcsinh.of(xp, values["mu_delta"], values["sigma_delta"], values.get("skew_delta"))


def known_delay(given: Any) -> tuple[Delay, float, float]:
    """Return the family, mu and sigma of a reporting delay that the user states."""
    if isinstance(given, Duration) and not given.truncated:
        if isinstance(given, distributions.LogNormal) and given.has_spread(NUMPY):
            meanlog, sdlog = given.standard(NUMPY)
            return LogNormalDelay(), float(meanlog), float(sdlog)
        gamma = isinstance(given, distributions.Gamma | distributions.Exponential)
        if gamma and given.has_spread(NUMPY):
            shape, scale = given.standard(NUMPY)
            mu = special.digamma(shape) + math.log(scale)
            return GammaDelay(), float(mu), math.sqrt(special.polygamma(1, shape))
    raise InputError(
        f"--report-delay must be none, or a LogNormal, Gamma or Exponential with some spread and "
        f"no truncation, such as Gamma(shape=2, scale=1.5), not {given!r}."
    )
