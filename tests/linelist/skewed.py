"""The sinh-arcsinh distribution from its definition, sharing no code with the package."""

import numpy as np
from scipy import stats


class Skewed:
    """A law with this mean, sd and skew: of a number, or else of a delay's log."""

    def __init__(self, mean, sd, skew, of_log=False):
        z = np.linspace(-10, 10, 4001)
        raw, weights = np.sinh(np.arcsinh(z) + skew), stats.norm.pdf(z)
        middle = np.average(raw, weights=weights)
        self.scale = sd / np.sqrt(np.average((raw - middle) ** 2, weights=weights))
        self.centre, self.skew, self.of_log = mean - self.scale * middle, skew, of_log

    def _angle(self, x):
        x = np.log(np.maximum(x, 1e-300)) if self.of_log else x
        return np.arcsinh((x - self.centre) / self.scale)

    def cdf(self, x):
        return stats.norm.cdf(np.sinh(self._angle(x) - self.skew))

    def sf(self, x):
        return stats.norm.sf(np.sinh(self._angle(x) - self.skew))

    def pdf(self, x):
        angle = self._angle(x)
        slope = np.cosh(angle - self.skew) / np.cosh(angle) / self.scale
        density = np.exp(-0.5 * np.sinh(angle - self.skew) ** 2) * slope / np.sqrt(2 * np.pi)
        return density / np.maximum(x, 1e-300) if self.of_log else density

    def ppf(self, share):
        x = self.centre + self.scale * np.sinh(np.arcsinh(stats.norm.ppf(share)) + self.skew)
        return np.exp(x) if self.of_log else x


def clock(knots, walk):
    """The reading at each time of a clock whose pace is exp(-walk) at the knots."""
    times = np.linspace(knots[0] - 200, knots[-1] + 200, 400_001)
    readings = np.cumsum(np.interp(times, knots, np.exp(-np.asarray(walk)))) * (times[1] - times[0])
    return lambda time: np.interp(time, times + (times[1] - times[0]) / 2, readings)
