"""The continuous families whose tails fall as a power."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from epinfer.distributions.base import ABOVE_ZERO, FINITE, NON_NEGATIVE, Continuous, Rule
from epinfer.distributions.continuous import LOG_ROOT_TWO_PI, draw_gamma, point_log_density
from epinfer.distributions.maths import NUMPY, Maths, Value, log_rising_ratio


@dataclass(frozen=True, repr=False)
class StudentT(Continuous):
    """Student's t distribution: a normal with heavier tails.

    Args:
        df: The degrees of freedom. Fewer give heavier tails, and infinity gives the normal.
        loc: The centre. Default: 0.
        scale: The scale. Default: 1.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.StudentT(4, 1, 2).log_density(1).round(3))
        -1.674
    """

    df: Value
    loc: Value | None = None
    scale: Value | None = None
    rules: ClassVar[dict[str, Rule]] = {"df": ABOVE_ZERO, "loc": FINITE, "scale": NON_NEGATIVE}

    def draw(self, xp: Maths) -> Value:
        df, loc, scale = self._filled_in(xp)
        return loc + scale * xp.normal() / xp.sqrt(draw_gamma(xp, df / 2) / (df / 2))

    def _log_density(self, xp: Maths, x: Value) -> Value:
        df, loc, scale = self._filled_in(xp)
        return _t_log_density(xp, x - loc, df, scale)

    def _whole_support(self) -> tuple[Value | None, Value | None]:
        return None, None

    def _scipy(self, stats: Any) -> Any:
        return stats.t(self.df, *self._filled_in(NUMPY)[1:])

    def _filled_in(self, xp: Maths) -> tuple[Value, Value, Value]:
        """Return the arguments, with df capped from where it gives the normal to every digit."""
        given = self.arguments
        return xp.minimum(self.df, 1e30), given.get("loc", 0.0), given.get("scale", 1.0)


@dataclass(frozen=True, repr=False)
class Cauchy(Continuous):
    """The Cauchy distribution, whose tails are so heavy that it has no mean.

    Args:
        loc: The median.
        scale: The distance from the median to either quartile.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.Cauchy(0, 2).log_density(2).round(3))
        -2.531
    """

    loc: Value
    scale: Value
    rules: ClassVar[dict[str, Rule]] = {"loc": FINITE, "scale": NON_NEGATIVE}

    def draw(self, xp: Maths) -> Value:
        return self.loc + self.scale * _tan(xp, math.pi * (xp.uniform() - 0.5))

    def _log_density(self, xp: Maths, x: Value) -> Value:
        return _t_log_density(xp, x - self.loc, 1.0, self.scale)

    def _whole_support(self) -> tuple[Value | None, Value | None]:
        return None, None

    def _scipy(self, stats: Any) -> Any:
        return stats.cauchy(self.loc, self.scale)


@dataclass(frozen=True, repr=False)
class HalfCauchy(Continuous):
    """The half-Cauchy distribution: the size of a Cauchy draw centred on 0.

    Args:
        scale: The median.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.HalfCauchy(2).log_density(2).round(3))
        -1.838
    """

    scale: Value
    rules: ClassVar[dict[str, Rule]] = {"scale": NON_NEGATIVE}

    def draw(self, xp: Maths) -> Value:
        return self.scale * _tan(xp, math.pi / 2 * xp.uniform())

    def _log_density(self, xp: Maths, x: Value) -> Value:
        return _t_log_density(xp, x, 1.0, self.scale) + math.log(2)

    def _scipy(self, stats: Any) -> Any:
        return stats.halfcauchy(scale=self.scale)


def _tan(xp: Maths, angle: Value) -> Value:
    return xp.sin(angle) / xp.cos(angle)


def _t_log_density(xp: Maths, gap: Value, df: Value, scale: Value) -> Value:
    safe = xp.where(scale > 0, scale, 1.0)
    z = gap / safe
    constant = log_rising_ratio(xp, df / 2, 0.5) - (xp.log(safe) + LOG_ROOT_TWO_PI)
    spread = constant - (df + 1) / 2 * xp.log1p(z * z / df)
    return xp.where(scale > 0, spread, point_log_density(xp, gap))
