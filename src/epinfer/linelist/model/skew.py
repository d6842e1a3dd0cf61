"""The sinh-arcsinh distribution (Jones and Pewsey 2009), by its mean, sd and skew.

It is a normal whose upper tail is stretched by exp(skew) and whose lower tail is shrunk by as much.
Its density, distribution function and quantiles cost a square root more than a normal's.
"""

import math
from typing import NamedTuple

from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.distributions.maths import Maths, Value

_MEAN_ROOT = 1.354530806481315
"""The mean of sqrt(1 + z²) for a standard normal z."""


class SinhArcsinh(NamedTuple):
    """The law of centre + sinh(arcsinh(z) + skew) / rate, for a standard normal z.

    It holds the skew's cosh and sinh, so that a quadrature need not work them out at every node.
    They are None for a normal, which then costs no more than it should.
    """

    centre: Value
    rate: Value
    cosh: Value = None
    sinh: Value = None

    @classmethod
    def of(cls, xp: Maths, mean: Value, sd: Value, skew: Value = None) -> "SinhArcsinh":
        """Return the law with these moments."""
        if skew is None:
            return cls(mean, 1 / sd)
        up = xp.exp(skew)
        cosh, sinh = (up + 1 / up) / 2, (up - 1 / up) / 2
        rate = xp.sqrt(cosh**2 + (2 - _MEAN_ROOT**2) * sinh**2) / sd
        return cls(mean - _MEAN_ROOT * sinh / rate, rate, cosh, sinh)

    def at_score(self, xp: Maths, z: Value) -> Value:
        """Return the quantile whose normal score is z."""
        raw = z if self.cosh is None else self.cosh * z + self.sinh * xp.sqrt(1 + z * z)
        return self.centre + raw / self.rate

    def score(self, xp: Maths, x: Value) -> tuple[Value, Value]:
        """Return the normal score of x, and that score's slope in x."""
        raw = (x - self.centre) * self.rate
        if self.cosh is None:
            return raw, self.rate
        square = 1 + raw * raw
        inverse = 1 / xp.sqrt(square)
        z = self.cosh * raw - self.sinh * square * inverse
        return z, self.rate * (self.cosh - self.sinh * raw * inverse)

    def log_density(self, xp: Maths, x: Value) -> Value:
        """Return the log density at x."""
        z, slope = self.score(xp, x)
        return -0.5 * z * z + (xp.log(slope) - LOG_ROOT_TWO_PI)

    def below(self, xp: Maths, x: Value) -> Value:
        """Return the probability of less than x."""
        return 0.5 * xp.erfc(self.score(xp, x)[0] * -math.sqrt(0.5))

    def above(self, xp: Maths, x: Value) -> Value:
        """Return the probability of more than x."""
        return 0.5 * xp.erfc(self.score(xp, x)[0] * math.sqrt(0.5))
