"""What all distributions share: argument rules, support, truncation and coordinates."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from numbers import Real
from operator import and_
from typing import Any, ClassVar, NamedTuple

import numpy as np

from epinfer.distributions.maths import NUMPY, Maths, RandomMaths, Value, softplus
from epinfer.errors import InputError

LARGEST_COUNT = 2.0**52
"""Whole numbers up to this size, and sums of two of them, are exact in float64."""


class Rule(NamedTuple):
    """What an argument must be, in words and as a test that NaN fails."""

    wording: str
    test: Callable[[Maths, Value], Value]


FINITE = Rule("a finite number", lambda xp, x: xp.abs(x) < math.inf)
ABOVE_ZERO = Rule("above 0", lambda xp, x: x > 0)
POSITIVE = Rule("finite and above 0", lambda xp, x: (x > 0) & (x < math.inf))
NON_NEGATIVE = Rule("finite and at least 0", lambda xp, x: (x >= 0) & (x < math.inf))
PROBABILITY = Rule("between 0 and 1", lambda xp, x: (x >= 0) & (x <= 1))
MEAN_COUNT = Rule("between 0 and 4.5e15", lambda xp, x: (x >= 0) & (x <= LARGEST_COUNT))
COUNT = Rule(
    "a whole number between 0 and 4.5e15",
    lambda xp, x: MEAN_COUNT.test(xp, x) & xp.equal(x, xp.floor(x)),
)


class Condition(NamedTuple):
    """One rule, applied to one argument."""

    argument: str
    wording: str
    value: Value
    holds: Value


class Pole(NamedTuple):
    """A tail of z: beyond `reach` on this `side` of 0, its density falls as exp(-power |z|)."""

    side: int
    reach: float
    power: Value


@dataclass(frozen=True, repr=False)
class Distribution(ABC):
    """A distribution whose arguments are numbers, arrays or nodes of an expression graph."""

    discrete: ClassVar[bool] = True
    rules: ClassVar[dict[str, Rule]]
    either: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """The sets of arguments of which exactly one must be given, where there is a choice."""

    def __post_init__(self) -> None:
        given = tuple(name for name in self.rules if name in self.arguments)
        if self.either and given not in self.either:
            raise InputError(f"{self.family} is written as {self.usage()}.")
        for name, value in self.arguments.items():
            if isinstance(value, str):
                raise InputError(f"{self.family}'s {name} must be a number, not {value!r}.")
        if all(isinstance(value, Real) for value in self.arguments.values()):
            self.check()

    def __repr__(self) -> str:
        """Return the distribution as a model file states it."""
        listed = ", ".join(f"{name}={value}" for name, value in self.arguments.items())
        return f"{self.family}({listed})"

    @classmethod
    def usage(cls) -> str:
        """Spell out the ways to call the family.

        Returns:
            Each way, with = after the arguments that must be named.

        Example:
            >>> ei.LogNormal.usage()
            'LogNormal(meanlog, sdlog) or LogNormal(mean=, sd=)'
        """
        taken = inspect.signature(cls).parameters
        spelt = {name: name + "=" * (p.kind is p.KEYWORD_ONLY) for name, p in taken.items()}
        ways = (", ".join(spelt[name] for name in form) for form in cls.either or [cls.rules])
        return " or ".join(f"{cls.__name__}({way})" for way in ways)

    @property
    def family(self) -> str:
        return type(self).__name__

    @property
    def arguments(self) -> dict[str, Value]:
        """The arguments that were given, by name."""
        given = {name: getattr(self, name, None) for name in (*self.rules, "lower", "upper")}
        return {name: value for name, value in given.items() if value is not None}

    def conditions(self, xp: Maths) -> list[Condition]:
        """List everything that the arguments must satisfy."""
        return [
            Condition(name, rule.wording, value, rule.test(xp, value))
            for name, rule in self.rules.items()
            if (value := getattr(self, name)) is not None
        ]

    def possible(self) -> Value:
        """Test, element by element, whether numeric arguments are in range."""
        return reduce(and_, (condition.holds for condition in self.conditions(NUMPY)))

    def check(self) -> None:
        """Refuse numeric arguments that are out of range."""
        for name, wording, value, holds in self.conditions(NUMPY):
            if not np.all(holds):
                wrong = np.broadcast_to(value, np.shape(holds))[np.logical_not(holds)].flat[0]
                raise InputError(f"{self.family}'s {name} must be {wording}, not {wrong:g}.")

    def support(self, xp: Maths = NUMPY) -> tuple[Value | None, Value | None]:
        """Return the least and greatest possible values.

        Args:
            xp: The namespace to compute in: NumPy by default, or JAX.

        Returns:
            The two bounds, with None for one that does not exist.

        Example:
            >>> ei.Normal(0, 1, lower=0).support()
            (0, None)
        """
        return 0.0, None

    def log_density(self, x: Value, xp: Maths = NUMPY) -> Value:
        """Return the log density, or for a count the log probability.

        Args:
            x: A number or an array.
            xp: The namespace to compute in: NumPy by default, or JAX.

        Returns:
            A value for each x, which is -inf outside the support.

        Example:
            >>> ei.Poisson(2).log_density(np.array([0, 0.5])).tolist()
            [-2.0, -inf]
        """
        low, high = self.support(xp)
        with np.errstate(all="ignore"):
            density = self._log_density(xp, x)
        if self.discrete:
            density = xp.where(xp.equal(x, xp.floor(x)), density, -math.inf)
        if low is not None:
            density = xp.where(x < low, -math.inf, density)
        return density if high is None else xp.where(x > high, -math.inf, density)

    def sample(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> np.ndarray:
        """Draw independent values.

        Args:
            rng: The source of random numbers.
            size: How many to draw, or their shape.

        Returns:
            An array of floats, even for counts.

        Example:
            >>> ei.Binomial(10, 0.5).sample(np.random.default_rng(1), (2, 3)).shape
            (2, 3)
        """
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(self.draw(RandomMaths(rng, size)), float)

    def sample_unconstrained(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Draw z, which tells apart values that round onto a bound."""
        offset = rng.random(n) if self.discrete else 0.0
        z = self.unconstrain(self.sample(rng, n), offset)
        for side, reach, power in self._poles():
            if (beyond := side * z > reach).any():
                z = np.where(beyond, side * (reach + rng.standard_exponential(n) / power), z)
        return z

    def log_density_unconstrained(self, z: np.ndarray) -> np.ndarray:
        """Return z's log density, Jacobian included, even where its value rounds onto a bound."""
        return self.log_kernel_unconstrained(z) - self.log_kept_mass()

    def log_kernel_unconstrained(self, z: Value, xp: Maths = NUMPY) -> Value:
        """Return `log_density_unconstrained`, not yet scaled for any truncation."""
        fall = 0.0
        for side, reach, power in self._poles(xp):
            excess = xp.maximum(side * z - reach, 0)
            z, fall = xp.where(excess > 0, side * reach, z), fall + power * excess
        value, log_jacobian = self.constrain(z, xp)
        return Distribution.log_density(self, value, xp) + log_jacobian - fall

    def log_kept_mass(self) -> Value:
        """Return the log of the share that truncation leaves."""
        return 0.0

    def _poles(self, xp: Maths = NUMPY) -> list[Pole]:
        """Return the bounds beside which real mass may lie closer than a float can tell."""
        return []

    def constrain(self, z: Value, xp: Maths = NUMPY) -> tuple[Value, Value]:
        """Map a real number into the support; returns the value and the map's log Jacobian.

        A whole number k stands for the stretch from k to k + 1.
        """
        low, high = self._range(xp)
        if low is None and high is None:
            value, log_jacobian = z, 0 * z
        elif low is None or high is None:
            value, log_jacobian = low + xp.exp(z) if high is None else high - xp.exp(z), z
        else:
            log_share, log_rest = -softplus(xp, -z), -softplus(xp, z)
            value = low + (high - low) * xp.exp(log_share)
            log_jacobian = xp.log(high - low) + log_share + log_rest
        # Far out, a value would round onto its bound, where 1 - p or a later prior can fail.
        if low is not None:
            value = xp.maximum(value, low + _margin(xp, low))
        if high is not None:
            value = xp.minimum(value, high - _margin(xp, high))
        return xp.floor(value) if self.discrete else value, log_jacobian

    def unconstrain(self, value: Value, offset: Value = 0.5) -> Value:
        """Invert `constrain`. A whole number is first moved `offset` into its stretch."""
        low, high = self._range(NUMPY)
        value = value + offset if self.discrete else value
        if low is None and high is None:
            return value
        above = 0 if low is None else _log_gap(value - low, low)
        below = 0 if high is None else _log_gap(high - value, high)
        return below if low is None else above - below

    def _range(self, xp: Maths) -> tuple[Value | None, Value | None]:
        low, high = self.support(xp)
        return low, high + 1 if self.discrete and high is not None else high

    @abstractmethod
    def draw(self, xp: Maths) -> Value:
        """Build one draw from `xp`'s uniform, normal, gamma, Poisson and binomial draws."""

    @abstractmethod
    def _log_density(self, xp: Maths, x: Value) -> Value: ...


def _no_delay(subject: str) -> InputError:
    return InputError(
        f"{subject} cannot be a delay. Use Gamma, LogNormal, Weibull, Exponential, Uniform or "
        "HalfNormal, without lower= or upper=."
    )


def _margin(xp: Maths, bound: Value) -> Value:
    return 2.3e-16 * xp.abs(bound) + 1e-300


def _log_gap(gap: Value, bound: Value) -> Value:
    """Return log of a distance from a bound: finite on the bound itself, and NaN beyond it."""
    least = np.maximum(np.spacing(np.abs(bound)), 1e-300)
    return np.where(gap < 0, np.nan, np.log(np.maximum(gap, least)))


@dataclass(frozen=True, repr=False)
class Continuous(Distribution):
    """A continuous distribution. As a prior, it may be truncated by `lower` and `upper`."""

    discrete: ClassVar[bool] = False

    lower: Value | None = field(default=None, kw_only=True)
    upper: Value | None = field(default=None, kw_only=True)

    @property
    def truncated(self) -> bool:
        return self.lower is not None or self.upper is not None

    def possible(self) -> Value:
        return super().possible() & (self._kept_mass > 0 if self.truncated else True)

    def check(self) -> None:
        super().check()
        for name, bound in (("lower", self.lower), ("upper", self.upper)):
            if bound is not None and not np.all(np.isfinite(bound)):
                raise InputError(f"{self.family}'s {name} must be finite; leave it out if open.")
        if self.truncated and not np.all(self._kept_mass > 0):
            raise InputError(f"lower and upper leave nothing of this {self.family}.")

    def support(self, xp: Maths = NUMPY) -> tuple[Value | None, Value | None]:
        low, high = self._whole_support()
        if self.lower is not None:
            low = self.lower if low is None else xp.maximum(low, self.lower)
        if self.upper is not None:
            high = self.upper if high is None else xp.minimum(high, self.upper)
        return low, high

    def log_density(self, x: Value, xp: Maths = NUMPY) -> Value:
        density = super().log_density(x, xp)
        return density - self.log_kept_mass() if self.truncated else density

    def log_kept_mass(self) -> Value:
        return np.log(self._kept_mass) if self.truncated else 0.0

    def sample(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> np.ndarray:
        if not self.truncated:
            return super().sample(rng, size)
        whole, (upper_tail, start, end) = self._in_scipy(), self._kept_shares
        share = start + (end - start) * rng.random(size)
        return np.clip(np.where(upper_tail, whole.isf(share), whole.ppf(share)), *self.support())

    def stop_loss(self, x: Value, xp: Maths = NUMPY) -> Value:
        """Return the stop-loss transform E[max(D - x, 0)], from which delays are discretised.

        Args:
            x: A number or an array, at least 0.
            xp: The namespace to compute in: NumPy by default, or JAX.

        Returns:
            A value for each x, which keeps its digits far into the tail.

        Example:
            >>> print(ei.Uniform(0, 4).stop_loss(2))
            0.5
        """
        if self.truncated:
            raise _no_delay(f"A truncated {self.family}")
        return self._stop_loss(xp, x)

    def _stop_loss(self, xp: Maths, x: Value) -> Value:
        raise _no_delay(self.family)

    @cached_property
    def _kept_shares(self) -> tuple[Value, Value, Value]:
        """The kept stretch as tail probabilities, measured from whichever tail keeps digits."""
        whole = self._in_scipy()
        low = -math.inf if self.lower is None else self.lower
        high = math.inf if self.upper is None else self.upper
        upper_tail = whole.cdf(low) > 0.5
        start = np.where(upper_tail, whole.sf(high), whole.cdf(low))
        return upper_tail, start, np.where(upper_tail, whole.sf(low), whole.cdf(high))

    @property
    def _kept_mass(self) -> Value:
        _, start, end = self._kept_shares
        return end - start

    def _in_scipy(self) -> Any:
        from scipy import stats  # Slow to import, and only truncation needs it.

        with np.errstate(all="ignore"):
            return self._scipy(stats)

    def _whole_support(self) -> tuple[Value | None, Value | None]:
        return 0.0, None

    @abstractmethod
    def _scipy(self, stats: Any) -> Any:
        """Return the untruncated distribution in `scipy.stats`, for its quantiles."""
