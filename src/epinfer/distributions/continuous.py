"""The uniform, normal and beta families, and the draws that other families are built from."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from epinfer.distributions.base import (
    FINITE,
    NON_NEGATIVE,
    POSITIVE,
    Condition,
    Continuous,
    Pole,
    Rule,
)
from epinfer.distributions.maths import NUMPY, Maths, Value, log_rising, xlog1py, xlogy

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
NEAR_ZERO, NEAR_ONE = 600.0, 20.0
"""How far out z may go while its value's distance from such a bound keeps its digits."""


def draw_gamma(xp: Maths, shape: Value) -> Value:
    """Draw from a unit-scale gamma. Shapes below 1 are reached from shape + 1."""
    small = shape < 1
    shrink = xp.exp(xp.log(xp.uniform()) / shape)
    return xp.gamma(xp.where(small, shape + 1, shape)) * xp.where(small, shrink, 1.0)


def draw_beta(xp: Maths, a: Value, b: Value) -> Value:
    """Draw from a beta, as a ratio of gammas taken in logs because small shapes underflow."""
    log_a, log_b = (xp.log(xp.gamma(s + 1)) + xp.log(xp.uniform()) / s for s in (a, b))
    return 1 / (1 + xp.exp(log_b - log_a))


def point_log_density(xp: Maths, gap: Value) -> Value:
    """Return the log density of a distribution that has no spread, at a distance from its value."""
    return xp.where(xp.equal(gap, 0), math.inf, -math.inf)


def normal_log_density(xp: Maths, gap: Value, sd: Value) -> Value:
    safe = xp.where(sd > 0, sd, 1.0)
    z = gap / safe
    spread = -0.5 * z * z - (xp.log(safe) + LOG_ROOT_TWO_PI)
    return xp.where(sd > 0, spread, point_log_density(xp, gap))


@dataclass(frozen=True, repr=False)
class Uniform(Continuous):
    """The uniform distribution.

    Args:
        low: The least value.
        high: The greatest value.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.Uniform(0, 4).log_density(1).round(3))
        -1.386
    """

    low: Value
    high: Value
    rules: ClassVar[dict[str, Rule]] = {"low": FINITE, "high": FINITE}

    def conditions(self, xp: Maths) -> list[Condition]:
        ordered = Condition("high", "above low", self.high, self.high > self.low)
        return [*super().conditions(xp), ordered]

    def draw(self, xp: Maths) -> Value:
        return self.low + (self.high - self.low) * xp.uniform()

    def _log_density(self, xp: Maths, x: Value) -> Value:
        return 0 * x - xp.log(self.high - self.low)

    def _stop_loss(self, xp: Maths, x: Value) -> Value:
        rest = self.high - xp.minimum(xp.maximum(x, self.low), self.high)
        return rest * rest / (2 * (self.high - self.low)) + xp.maximum(self.low - x, 0.0)

    def _whole_support(self) -> tuple[Value | None, Value | None]:
        return self.low, self.high

    def _scipy(self, stats: Any) -> Any:
        return stats.uniform(self.low, self.high - self.low)


@dataclass(frozen=True, repr=False)
class Normal(Continuous):
    """The normal distribution.

    Args:
        mean: The mean.
        sd: The standard deviation.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.Normal(0, 2, lower=0).log_density(1).round(3))
        -1.044
    """

    mean: Value
    sd: Value
    rules: ClassVar[dict[str, Rule]] = {"mean": FINITE, "sd": NON_NEGATIVE}

    def draw(self, xp: Maths) -> Value:
        return self.mean + self.sd * xp.normal()

    def _log_density(self, xp: Maths, x: Value) -> Value:
        return normal_log_density(xp, x - self.mean, self.sd)

    def _whole_support(self) -> tuple[Value | None, Value | None]:
        return None, None

    def _scipy(self, stats: Any) -> Any:
        return stats.norm(self.mean, self.sd)


@dataclass(frozen=True, repr=False)
class HalfNormal(Continuous):
    """The half-normal distribution: the size of a normal draw with mean 0.

    Args:
        sd: The standard deviation of that normal.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.HalfNormal(2).log_density(1).round(3))
        -1.044
    """

    sd: Value
    rules: ClassVar[dict[str, Rule]] = {"sd": NON_NEGATIVE}

    def draw(self, xp: Maths) -> Value:
        return self.sd * xp.abs(xp.normal())

    def _log_density(self, xp: Maths, x: Value) -> Value:
        return normal_log_density(xp, x, self.sd) + math.log(2)

    def _stop_loss(self, xp: Maths, x: Value) -> Value:
        z = x / xp.where(self.sd > 0, self.sd, 1.0)
        return 2 * self.sd * (xp.exp(-0.5 * z * z - LOG_ROOT_TWO_PI) - z * xp.exp(xp.log_ndtr(-z)))

    def _scipy(self, stats: Any) -> Any:
        return stats.halfnorm(scale=self.sd)


@dataclass(frozen=True, repr=False)
class Beta(Continuous):
    """The beta distribution: a share, with mean a / (a + b).

    Args:
        a: The first shape, above 0.
        b: The second shape, above 0.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.Beta(2, 6).log_density(0.25).round(3))
        0.913
    """

    a: Value
    b: Value
    rules: ClassVar[dict[str, Rule]] = {"a": POSITIVE, "b": POSITIVE}

    def draw(self, xp: Maths) -> Value:
        return draw_beta(xp, self.a, self.b)

    def _log_density(self, xp: Maths, x: Value) -> Value:
        constant = log_rising(xp, self.b, self.a) - xp.gammaln(self.a)
        return xlogy(xp, self.a - 1, x) + xlog1py(xp, self.b - 1, -x) + constant

    def _whole_support(self) -> tuple[Value | None, Value | None]:
        return 0.0, 1.0

    def _scipy(self, stats: Any) -> Any:
        return stats.beta(self.a, self.b)

    def _poles(self, xp: Maths = NUMPY) -> list[Pole]:
        low, high = self.support(xp)
        at_zero = [Pole(-1, NEAR_ZERO, self.a)] * bool(np.all(low == 0))
        return at_zero + [Pole(1, NEAR_ONE, self.b)] * bool(np.all(high == 1))
