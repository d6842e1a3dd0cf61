"""The families of whole numbers."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from epinfer.distributions.base import (
    ABOVE_ZERO,
    COUNT,
    FINITE,
    MEAN_COUNT,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    Condition,
    Distribution,
    Rule,
)
from epinfer.distributions.continuous import draw_beta, draw_gamma
from epinfer.distributions.maths import (
    NUMPY,
    Maths,
    Value,
    log_choose,
    log_rising,
    log_rising_ratio,
    xlogy,
)


@dataclass(frozen=True, repr=False)
class Binomial(Distribution):
    """The binomial distribution: successes in n trials.

    Args:
        n: The number of trials.
        p: The probability of success in each.

    Example:
        >>> print(ei.Binomial(10, 0.5).log_density(4).round(3))
        -1.584
    """

    n: Value
    p: Value
    rules: ClassVar[dict[str, Rule]] = {"n": COUNT, "p": PROBABILITY}

    def support(self, xp: Maths = NUMPY) -> tuple[Value | None, Value | None]:
        return 0.0, self.n

    def draw(self, xp: Maths) -> Value:
        return xp.binomial(self.n, self.p)

    def _log_density(self, xp: Maths, x: Value) -> Value:
        failures = self.n - x
        # Written out so that log(1 - p) is taken once, not once for each particle's n.
        failed = xp.where(failures > 0, failures * xp.log1p(-self.p), 0.0)
        return log_choose(xp, self.n, x) + xlogy(xp, x, self.p) + failed


@dataclass(frozen=True, repr=False)
class BetaBinomial(Distribution):
    """The beta-binomial distribution: successes in n trials that share a Beta(a, b) probability.

    Args:
        n: The number of trials.
        a: The first shape, above 0. The mean is n a / (a + b).
        b: The second shape, above 0.

    Example:
        >>> print(ei.BetaBinomial(10, 2, 3).log_density(4).round(3))
        -1.967
    """

    n: Value
    a: Value
    b: Value
    rules: ClassVar[dict[str, Rule]] = {"n": COUNT, "a": POSITIVE, "b": POSITIVE}

    def support(self, xp: Maths = NUMPY) -> tuple[Value | None, Value | None]:
        return 0.0, self.n

    def draw(self, xp: Maths) -> Value:
        return xp.binomial(self.n, draw_beta(xp, self.a, self.b))

    def _log_density(self, xp: Maths, x: Value) -> Value:
        n, a, b = self.n, self.a, self.b
        urn = log_rising(xp, a, x) + log_rising(xp, b, n - x) - log_rising(xp, a + b, n)
        return log_choose(xp, n, x) + urn


@dataclass(frozen=True, repr=False)
class FractionalTrials(Distribution):
    """Successes in n trials, where n is first rounded up or down by chance, to keep its mean."""

    whole: Binomial | BetaBinomial
    rules: ClassVar[dict[str, Rule]] = {}

    @property
    def family(self) -> str:
        return self.whole.family

    @property
    def arguments(self) -> dict[str, Value]:
        return self.whole.arguments

    def conditions(self, xp: Maths) -> list[Condition]:
        n, others = self.whole.n, self.whole.conditions(xp)[1:]
        return [Condition("n", MEAN_COUNT.wording, n, MEAN_COUNT.test(xp, n)), *others]

    def draw(self, xp: Maths) -> Value:
        return replace(self.whole, n=xp.floor(self.whole.n + xp.uniform())).draw(xp)

    def _log_density(self, xp: Maths, x: Value) -> Value:
        n = xp.floor(self.whole.n)
        down, up = (replace(self.whole, n=trials).log_density(x, xp) for trials in (n, n + 1))
        top, share = xp.maximum(down, up), self.whole.n - n
        mixed = top + xp.log((1 - share) * xp.exp(down - top) + share * xp.exp(up - top))
        return xp.where(top > -math.inf, mixed, top)


@dataclass(frozen=True, repr=False)
class Poisson(Distribution):
    """The Poisson distribution: a count whose variance equals its mean.

    Args:
        mean: The mean.

    Example:
        >>> print(ei.Poisson(3).log_density(4).round(3))
        -1.784
    """

    mean: Value
    rules: ClassVar[dict[str, Rule]] = {"mean": MEAN_COUNT}

    def draw(self, xp: Maths) -> Value:
        return xp.poisson(self.mean)

    def _log_density(self, xp: Maths, x: Value) -> Value:
        return xlogy(xp, x, self.mean) - self.mean - xp.gammaln(x + 1)


@dataclass(frozen=True, repr=False)
class NegBinomial(Distribution):
    """The negative binomial distribution: a count with variance mean + mean² / k.

    Args:
        mean: The mean.
        k: The dispersion. A smaller one gives more spread, and infinity gives the Poisson.

    Example:
        >>> print(ei.NegBinomial(3, 0.5).log_density(4).round(3))
        -2.886
    """

    mean: Value
    k: Value
    rules: ClassVar[dict[str, Rule]] = {
        "mean": MEAN_COUNT,
        "k": ABOVE_ZERO,
    }

    def draw(self, xp: Maths) -> Value:
        k = self._finite_k(xp)
        return xp.poisson(draw_gamma(xp, k) / k * self.mean)

    def _log_density(self, xp: Maths, x: Value) -> Value:
        k = self._finite_k(xp)
        constant = log_rising_ratio(xp, k, x) - xp.gammaln(x + 1)
        return constant + xlogy(xp, x, self.mean) - (x + k) * xp.log1p(self.mean / k)

    def _finite_k(self, xp: Maths) -> Value:
        """Cap k at 1e30, from where it gives the Poisson to every digit."""
        return xp.minimum(self.k, 1e30)


@dataclass(frozen=True, repr=False)
class RoundedNormal(Distribution):
    """A normal draw rounded to a whole number, with everything below ½ counted as 0.

    Args:
        mean: The mean of the normal.
        sd: Its standard deviation.

    Example:
        >>> print(ei.RoundedNormal(3, 2).log_density(0).round(3))
        -2.248
    """

    mean: Value
    sd: Value
    rules: ClassVar[dict[str, Rule]] = {"mean": FINITE, "sd": NON_NEGATIVE}

    def draw(self, xp: Maths) -> Value:
        return _nearest_count(xp, self.mean + self.sd * xp.normal())

    def _log_density(self, xp: Maths, x: Value) -> Value:
        sd = xp.maximum(self.sd, 1e-100)
        high = (x + 0.5 - self.mean) / sd
        low = xp.where(x > 0, (x - 0.5 - self.mean) / sd, -math.inf)
        # Far above the mean both distribution functions round to 1, so mirror the bin.
        above = low > 0
        outer = xp.log_ndtr(xp.where(above, -low, high))
        inner = xp.log_ndtr(xp.where(above, -high, low))
        spread = outer + xp.log(-xp.expm1(xp.minimum(inner - outer, 0.0)))
        point = xp.where(xp.equal(x, _nearest_count(xp, self.mean)), 0.0, -math.inf)
        return xp.where(self.sd > 0, spread, point)


def _nearest_count(xp: Maths, x: Value) -> Value:
    return xp.maximum(xp.floor(x + 0.5), 0.0)
