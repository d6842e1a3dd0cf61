"""How the cells of a data set become a network's inputs."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from epinfer.inference.neural.estimators.ensemble import pieces

SCORES = np.linspace(-3.5, 3.5, 57)
LINEAR_SDS = 4.0
MOST_VALUES = 2_000_000
"""Scales are estimated from about this many cells."""
_SHARES = [NormalDist().cdf(score) for score in SCORES]
_HUGE = 1e150
MOST_POSITIONS = 128
"""Places along a series at which the summary network looks."""
SHORTEST_POOL = 4
LAGS = (1, 2, 4, 8)


@dataclass(frozen=True, eq=False)
class Features:
    """The map from cells, shaped (n, times, channels) with NaN for missing, to a network's inputs.

    A count enters as its logarithm, which tells small counts apart, and its square root, which
    has even noise; in a series, so do its totals so far and to come. Any other value enters
    in robust standard units and as its normal score. A missing cell enters as a flag.

    A long series is averaged over stretches, each with its spread and its roughness at `LAGS`.
    """

    counts: np.ndarray
    """Which channels hold counts."""
    gappy: np.ndarray
    """Which channels have missing cells."""
    quantiles: np.ndarray
    """Each channel's, at `SCORES`."""
    units: np.ndarray
    """Each channel's robust standard deviation."""
    centre: np.ndarray
    gain: np.ndarray
    """Zero for a feature that never varied, as the network can have learnt nothing of it."""
    limits: np.ndarray
    """The least and greatest of each scaled feature. Networks extrapolate wildly."""
    pooling: np.ndarray
    """The number of times in a stretch."""

    @classmethod
    def learn(cls, cells: np.ndarray) -> "Features":
        """Estimate the scales from simulated cells. A plain vector has one time."""
        counts = (is_count(cells) | np.isnan(cells)).all(axis=(0, 1))
        gappy = np.isnan(cells).any(axis=(0, 1))
        some = cells[:: max(1, min(cells.size // MOST_VALUES, len(cells) // 1000))]
        channels = [_filled(channel) for channel in some.clip(-_HUGE, _HUGE).T]
        quantiles = np.array([np.quantile(channel, _SHARES) for channel in channels])
        units = np.array([_unit(channel) for channel in channels])
        stretch = -(-cells.shape[1] // MOST_POSITIONS)
        pooling = np.array(stretch if stretch >= SHORTEST_POOL else 1)
        unset = np.zeros(0)
        unscaled = cls(counts, gappy, quantiles, units, unset, unset, unset, pooling)
        raw = [_filled(feature) for feature in unscaled._raw(some).T]
        centre, sd, low, high = np.array([(x.mean(), x.std(), x.min(), x.max()) for x in raw]).T
        # A feature that is nearly always the same must not be blown up on the rare occasion.
        gain = np.where(high > low, 1 / np.maximum(sd, (high - low) / 30 + 1e-300), 0)
        limits = (np.array([low, high]) - centre) * gain + [[-1], [1]]
        return replace(unscaled, centre=centre, gain=gain, limits=limits)

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        """Return the inputs, shaped (n, times or stretches, features)."""
        inputs = np.empty((len(cells), -(-cells.shape[1] // self.pooling), len(self.centre)), "f4")
        for part in pieces(len(cells), cells.shape[1] * len(self.centre)):
            scaled = np.clip((self._raw(cells[part]) - self.centre) * self.gain, *self.limits)
            inputs[part] = np.where(np.isnan(scaled), 0, scaled)
        return inputs

    def levels(self, cells: np.ndarray) -> np.ndarray:
        """Return cells on a scale where distances compare: log counts, or robust standard units."""
        cells = cells.clip(-_HUGE, _HUGE)
        standard = (cells - self.quantiles[:, len(SCORES) // 2]) / self.units
        linear = standard.clip(-LINEAR_SDS, LINEAR_SDS)
        return np.where(self.counts, _signed_log(cells), linear + _signed_log(standard - linear))

    def _raw(self, cells: np.ndarray) -> np.ndarray:
        counts = cells[..., self.counts].clip(0, _HUGE)
        levels = self.levels(cells)
        parts = [levels, np.sqrt(counts), np.isnan(cells[..., self.gappy])]
        if cells.shape[1] > 1:
            totals = np.nancumsum(counts, axis=1)
            to_come = np.nancumsum(counts[:, ::-1], axis=1)[:, ::-1]
            parts += [totals, np.log1p(totals), np.log1p(to_come)]
        for j in np.flatnonzero(~self.counts):
            parts.append(np.interp(cells[..., j, None], self.quantiles[j], SCORES))
        if self.pooling == 1:
            return np.concatenate(parts, axis=2)
        padded = np.pad(levels, ((0, 0), (LAGS[-1], 0), (0, 0)), constant_values=np.nan)
        changes = [levels, *(levels - padded[:, LAGS[-1] - lag : -lag] for lag in LAGS)]
        spreads = [np.log(self._pooled(change**2) + 1e-6) for change in changes]
        return np.concatenate([*map(self._pooled, parts), *spreads], axis=2)

    def _pooled(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of each stretch's filled cells; NaN if it has none."""
        starts, filled = np.arange(0, values.shape[1], int(self.pooling)), ~np.isnan(values)
        sums = np.add.reduceat(np.where(filled, values, 0), starts, axis=1)
        with np.errstate(invalid="ignore"):
            return sums / np.add.reduceat(filled, starts, axis=1)


def is_count(cells: np.ndarray) -> np.ndarray:
    """Test whether each cell is a whole number, and not negative."""
    return (cells >= 0) & (cells == np.floor(cells))


def _signed_log(x: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(np.abs(x)), x)


def _filled(values: np.ndarray) -> np.ndarray:
    filled = values[~np.isnan(values)]
    return filled if len(filled) else np.zeros(1)


def _unit(values: np.ndarray) -> float:
    low, middle, high = np.quantile(values, [0.16, 0.5, 0.84])
    return float((high - low) / 2 or np.abs(values - middle).mean() or abs(middle) or 1.0)
