"""The families of positive values that delays take, each of which may be given by its mean."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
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
from epinfer.distributions.continuous import (
    NEAR_ZERO,
    draw_gamma,
    normal_log_density,
    point_log_density,
)
from epinfer.distributions.maths import NUMPY, Maths, Value, xlogy

_MOMENTS = {"mean": NON_NEGATIVE, "sd": NON_NEGATIVE}
_WEIBULL_FIT = (
    *(1.9782352859675e-06, 3.5534074028547e-06, -4.4193645056983e-06, -9.8225912477234e-06),
    *(4.2444224644637e-06, 1.3512622742038e-05, 6.9480243374043e-06, 9.7621385953433e-06),
    *(6.9545721790516e-06, -2.1586314775808e-05, -1.7740651630988e-05, 8.9551884509407e-05),
    *(0.00025412441059699, 0.00029283924720649, 0.00018499679223658, 0.00090878865120058),
    *(0.0055911241345304, 0.019918690064206, 0.05026070179835, -0.083653039561387),
    0.66096013840897,
)
"""The Chebyshev interpolant of 1 / (shape s (1 + s)) in s / (0.425 (1 + s)) - 1, highest power
first, where s² = log(1 + sd² / mean²). It is good to 1e-11 for any sd up to a million means."""


@dataclass(frozen=True, repr=False)
class Duration(Continuous):
    """A family with two standard arguments, which others may stand for.

    With a scale, shape, mean or sd of 0, all its mass is at one point.
    """

    def has_spread(self, xp: Maths) -> Value:
        """Test whether more than one value is possible."""
        return reduce(and_, (value > 0 for value in self._sizes().values()))

    def standard(self, xp: Maths) -> tuple[Value, Value]:
        """Return the standard arguments, or harmless ones where there is no spread."""
        safe = {name: xp.where(value > 0, value, 1.0) for name, value in self._sizes().items()}
        return self._standard(xp, self.arguments | safe)

    def _sizes(self) -> dict[str, Value]:
        given = self.arguments.items()
        return {name: value for name, value in given if self.rules.get(name, FINITE) is not FINITE}

    def _point(self, xp: Maths) -> Value:
        return self.arguments.get("mean", 0.0)

    def draw(self, xp: Maths) -> Value:
        return xp.where(self.has_spread(xp), self._draw(xp, *self.standard(xp)), self._point(xp))

    def _log_density(self, xp: Maths, x: Value) -> Value:
        density = self._spread_log_density(xp, x, *self.standard(xp))
        return xp.where(self.has_spread(xp), density, point_log_density(xp, x - self._point(xp)))

    def _stop_loss(self, xp: Maths, x: Value) -> Value:
        standard = self.standard(xp)
        mean = self._mean(xp, *standard)
        # At 0 the general form has a log of 0, or an infinite slope, which would spoil gradients.
        beyond = self._excess(xp, xp.where(x > 0, x, 1.0), mean, *standard)
        loss = xp.where(x > 0, xp.maximum(beyond, 0.0), mean - x)
        return xp.where(self.has_spread(xp), loss, xp.maximum(self._point(xp) - x, 0.0))

    @abstractmethod
    def _standard(self, xp: Maths, given: dict[str, Value]) -> tuple[Value, Value]: ...

    @abstractmethod
    def _draw(self, xp: Maths, a: Value, b: Value, /) -> Value: ...

    @abstractmethod
    def _spread_log_density(self, xp: Maths, x: Value, a: Value, b: Value, /) -> Value: ...

    @abstractmethod
    def _mean(self, xp: Maths, a: Value, b: Value, /) -> Value: ...

    @abstractmethod
    def _excess(self, xp: Maths, x: Value, mean: Value, a: Value, b: Value, /) -> Value:
        """Return the stop-loss transform at an x above 0."""


def _sdlog(xp: Maths, given: dict[str, Value]) -> Value:
    variation = given["sd"] / given["mean"]
    return xp.sqrt(xp.log1p(variation * variation))


@dataclass(frozen=True, repr=False)
class LogNormal(Duration):
    """The lognormal distribution: a value whose log is normal.

    Args:
        meanlog: The mean of the log, which is the log of the median.
        sdlog: The standard deviation of the log.
        mean: The mean of the value itself (by name). With `sd`, it replaces the two above.
        sd: The standard deviation of the value itself (by name).
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.LogNormal(1.6, 0.5).log_density(5).round(3))
        -1.835
    """

    meanlog: Value | None = None
    sdlog: Value | None = None
    mean: Value | None = field(default=None, kw_only=True)
    sd: Value | None = field(default=None, kw_only=True)
    rules: ClassVar[dict[str, Rule]] = {"meanlog": FINITE, "sdlog": NON_NEGATIVE, **_MOMENTS}
    either = ("meanlog", "sdlog"), ("mean", "sd")

    def _standard(self, xp: Maths, given: dict[str, Value]) -> tuple[Value, Value]:
        if "meanlog" in given:
            return given["meanlog"], given["sdlog"]
        sdlog = _sdlog(xp, given)
        return xp.log(given["mean"]) - sdlog * sdlog / 2, sdlog

    def _point(self, xp: Maths) -> Value:
        return self.mean if self.meanlog is None else xp.exp(self.meanlog)

    def _draw(self, xp: Maths, meanlog: Value, sdlog: Value) -> Value:
        return xp.exp(meanlog + sdlog * xp.normal())

    def _spread_log_density(self, xp: Maths, x: Value, meanlog: Value, sdlog: Value) -> Value:
        log_x = xp.log(xp.where(x > 0, x, 1.0))
        return xp.where(x > 0, normal_log_density(xp, log_x - meanlog, sdlog) - log_x, -math.inf)

    def _mean(self, xp: Maths, meanlog: Value, sdlog: Value) -> Value:
        return xp.exp(meanlog + sdlog * sdlog / 2)

    def _excess(self, xp: Maths, x: Value, mean: Value, meanlog: Value, sdlog: Value) -> Value:
        z = (meanlog - xp.log(x)) / sdlog
        return mean * xp.exp(xp.log_ndtr(z + sdlog)) - x * xp.exp(xp.log_ndtr(z))

    def _scipy(self, stats: Any) -> Any:
        meanlog, sdlog = self.standard(NUMPY)
        return stats.lognorm(_if_spread(self, sdlog), scale=np.exp(meanlog))


@dataclass(frozen=True, repr=False)
class _GammaShaped(Duration):
    """A gamma distribution, whose standard arguments are its shape and scale."""

    def _draw(self, xp: Maths, shape: Value, scale: Value) -> Value:
        return draw_gamma(xp, shape) * scale

    def _spread_log_density(self, xp: Maths, x: Value, shape: Value, scale: Value) -> Value:
        return xlogy(xp, shape - 1, x) - x / scale - (xp.gammaln(shape) + shape * xp.log(scale))

    def _mean(self, xp: Maths, shape: Value, scale: Value) -> Value:
        return shape * scale

    def _excess(self, xp: Maths, x: Value, mean: Value, shape: Value, scale: Value) -> Value:
        z = x / scale
        peak = scale * xp.exp(shape * xp.log(z) - z - xp.gammaln(shape))
        return (mean - x) * xp.gammaincc(shape, z) + peak

    def _scipy(self, stats: Any) -> Any:
        shape, scale = self.standard(NUMPY)
        return stats.gamma(shape, scale=_if_spread(self, scale))


@dataclass(frozen=True, repr=False, kw_only=True)
class Gamma(_GammaShaped):
    """The gamma distribution. Arguments are named, since scale and rate are easily confused.

    Args:
        shape: The shape. The mean is shape times scale.
        scale: The scale. Give this or `rate`.
        rate: 1 / scale.
        mean: The mean. With `sd`, it replaces the three above.
        sd: The standard deviation.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.Gamma(shape=2, scale=1.5).log_density(3).round(3))
        -1.712
    """

    shape: Value | None = None
    scale: Value | None = None
    rate: Value | None = None
    mean: Value | None = None
    sd: Value | None = None
    rules: ClassVar[dict[str, Rule]] = {
        "shape": NON_NEGATIVE,
        "scale": NON_NEGATIVE,
        "rate": POSITIVE,
        **_MOMENTS,
    }
    either = ("shape", "scale"), ("shape", "rate"), ("mean", "sd")

    def _standard(self, xp: Maths, given: dict[str, Value]) -> tuple[Value, Value]:
        if "shape" in given:
            return given["shape"], given["scale"] if "scale" in given else 1 / given["rate"]
        ratio = given["mean"] / given["sd"]
        return ratio * ratio, given["sd"] / ratio

    def _poles(self, xp: Maths = NUMPY) -> list[Pole]:
        return _pole_at_zero(self, xp)


@dataclass(frozen=True, repr=False, kw_only=True)
class Exponential(_GammaShaped):
    """The exponential distribution. Its argument is named, as the mean or the rate.

    Args:
        mean: The mean. Give this or `rate`.
        rate: 1 / mean.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.Exponential(mean=4).log_density(2).round(3))
        -1.886
    """

    mean: Value | None = None
    rate: Value | None = None
    rules: ClassVar[dict[str, Rule]] = {"mean": NON_NEGATIVE, "rate": POSITIVE}
    either = ("mean",), ("rate",)

    def _standard(self, xp: Maths, given: dict[str, Value]) -> tuple[Value, Value]:
        return 1.0, given["mean"] if "mean" in given else 1 / given["rate"]

    def _draw(self, xp: Maths, shape: Value, scale: Value) -> Value:
        return -xp.log(xp.uniform()) * scale

    def _excess(self, xp: Maths, x: Value, mean: Value, shape: Value, scale: Value) -> Value:
        return mean * xp.exp(-x / scale)


@dataclass(frozen=True, repr=False, kw_only=True)
class Weibull(Duration):
    """The Weibull distribution. Its arguments are named.

    Args:
        shape: The shape. At 1, it is the exponential distribution.
        scale: The scale: 63% of values lie below it.
        mean: The mean. With `sd`, it replaces the two above.
        sd: The standard deviation.
        lower: As a prior, the least value kept (by name).
        upper: As a prior, the greatest value kept (by name).

    Example:
        >>> print(ei.Weibull(shape=2, scale=4).log_density(4).round(3))
        -1.693
    """

    shape: Value | None = None
    scale: Value | None = None
    mean: Value | None = None
    sd: Value | None = None
    rules: ClassVar[dict[str, Rule]] = {"shape": POSITIVE, "scale": NON_NEGATIVE, **_MOMENTS}
    either = ("shape", "scale"), ("mean", "sd")

    def conditions(self, xp: Maths) -> list[Condition]:
        if self.mean is None:
            return super().conditions(xp)
        holds = (self.sd <= 1e6 * self.mean) | xp.equal(self.mean, 0)
        fitted = Condition("sd", "at most a million times its mean", self.sd, holds)
        return [*super().conditions(xp), fitted]

    def _standard(self, xp: Maths, given: dict[str, Value]) -> tuple[Value, Value]:
        if "shape" in given:
            return given["shape"], given["scale"]
        s = _sdlog(xp, given)
        t = s / (0.425 * (1 + s)) - 1
        inverse = s * (1 + s) * reduce(lambda total, term: total * t + term, _WEIBULL_FIT)
        return 1 / inverse, given["mean"] * xp.exp(-xp.gammaln(1 + inverse))

    def _draw(self, xp: Maths, shape: Value, scale: Value) -> Value:
        return scale * xp.power(-xp.log(xp.uniform()), 1 / shape)

    def _spread_log_density(self, xp: Maths, x: Value, shape: Value, scale: Value) -> Value:
        hazard = xp.where(x > 0, xp.power(xp.where(x > 0, x, scale) / scale, shape), 0.0)
        return xp.log(shape / scale) + xlogy(xp, shape - 1, x / scale) - hazard

    def _mean(self, xp: Maths, shape: Value, scale: Value) -> Value:
        return scale * xp.exp(xp.gammaln(1 + 1 / shape))

    def _excess(self, xp: Maths, x: Value, mean: Value, shape: Value, scale: Value) -> Value:
        # The limits change no digit, and keep a large shape's gradients finite.
        hazard = xp.exp(xp.minimum(xp.maximum(shape * xp.log(x / scale), -100.0), 20.0))
        return mean * xp.gammaincc(1 + 1 / shape, hazard) - x * xp.exp(-hazard)

    def _scipy(self, stats: Any) -> Any:
        shape, scale = self.standard(NUMPY)
        return stats.weibull_min(shape, scale=_if_spread(self, scale))

    def _poles(self, xp: Maths = NUMPY) -> list[Pole]:
        return _pole_at_zero(self, xp)


def _if_spread(family: Duration, scale: Value) -> Value:
    """Return 0 where there is no spread, so that SciPy finds no mass between bounds."""
    return np.where(family.has_spread(NUMPY), scale, 0.0)


def _pole_at_zero(family: Duration, xp: Maths) -> list[Pole]:
    shape = family.standard(xp)[0]
    return [Pole(-1, NEAR_ZERO, shape)] * bool(np.all(family.support(xp)[0] == 0))
