"""Running totals: telling them from counts, and differencing them."""

import re
from itertools import product

import numpy as np

from epinfer.tables.cells import words_of

FEWEST_ROWS = 10
FEWEST_FORMULA_ROWS = 20
"""For a column that follows a curve with no noise at all, and so was made by neither process."""
USUAL_NOISE = 0.1
"""The coefficient of variation, beyond Poisson's, that nearly all reported counts exceed."""
MOST_FALLS = 0.15
_FEWEST_HINTED_ROWS = 5
_FEWEST_LEVELLING_ROWS = 8
_FEWEST_TIES = 6
"""Noisy counts above 1 do not repeat themselves so often without ever falling."""
_JUDGED_ROWS = 400
_OPENING_ROWS = 8
_HEADING = re.compile(r"\b(cum|cumul\w*|kumul\w*|a[ck]+umul\w*|running total|to date|ytd)\b")
_HINT = re.compile(r"\b(tot|total\w*|gesamt\w*)\b")
_LEVEL_GAIN, _SLOPE_GAIN, _SIZE = np.array(
    [*product((0.15, 0.3, 0.6, 1), (0.02, 0.1, 0.3, 0.7), (1, 3, 10, 30, 100, 1e3, 1e4, 1e5, 1e7))]
).T


def looks_cumulative(values: np.ndarray, heading: str) -> bool:
    """Test whether a column hardly falls, and has the heading or the noise of a running total."""
    totals = np.trim_zeros(values[values >= 0], "f")
    steps = np.diff(totals)
    if not np.any(steps > 0) or np.mean(steps < 0) > MOST_FALLS:
        return False
    corrections = steps[(steps < 0) & (totals[1:] > 0.2 * totals[:-1])]  # Others start a new year.
    if -corrections.sum() > 0.3 * steps[steps > 0].sum():
        return False
    if _HEADING.search(words_of(heading)):
        return True
    falls, ties = np.sum(steps < 0), np.sum((steps == 0) & (totals[1:] > 1))
    if _HINT.search(words_of(heading)) and len(totals) >= _FEWEST_HINTED_ROWS and not falls:
        return True
    if ties >= _FEWEST_TIES + 20 * falls and totals.min() > 0:
        return True
    noiseless = np.all(np.diff(steps) >= -1) and np.all(steps > 0)
    # Too few rows to judge by growth may still show a total levelling off.
    fewest = _FEWEST_LEVELLING_ROWS if not falls and 4 * steps[-1] < steps.max() else FEWEST_ROWS
    if len(totals) < (FEWEST_FORMULA_ROWS if noiseless else fewest) or np.sum(steps > 0) < 4:
        return False
    judged = totals[-_JUDGED_ROWS:]
    return bool(np.all(totals % 1 == 0) and evidence(judged) > _evidence_needed(judged))


def _evidence_needed(totals: np.ndarray) -> float:
    """Set the bar lower, the less likely it is that noisy counts would never fall.

    The constants were set on simulated and real epidemics, to spare 99 in 100 series of new
    counts even where they grow fast with little noise.
    """
    from scipy.special import log_ndtr

    growth = np.diff(np.log(totals + 0.5))
    if np.mean(growth < 0) > 0.03:
        return 6.0
    noise = np.sqrt(2 * (USUAL_NOISE**2 + 1 / (totals[1:] + 0.5)))
    return max(4 + 0.7 * float(log_ndtr(np.maximum(growth, 0) / noise).sum()), -10)


def evidence(totals: np.ndarray) -> float:
    """Return the log likelihood ratio of noisy counts in a column's steps against in itself.

    Growth alone is no evidence, as either may grow. A fall counts against totals.
    """
    steps = np.diff(totals)
    as_counts, as_steps = _log_scores(totals)[1:], _log_scores(steps[steps >= 0])
    falls = np.sum(steps < 0)
    judged = steps >= 0
    judged[np.flatnonzero(judged)[:2]] = False  # They only start the forecasts.
    return float(as_steps[2:].sum(0).max() - as_counts[judged].sum(0).max() - 3 * falls)


def _log_scores(counts: np.ndarray) -> np.ndarray:
    """Score each count by the negative binomial, under each of many Holt forecasts of its log."""
    from scipy.special import gammaln

    opening = np.log(counts[:_OPENING_ROWS] + 0.5)
    slope, level = np.polyfit(np.arange(1, len(opening) + 1), opening, 1)
    means = np.empty((len(counts), len(_SIZE)))
    for row, seen in enumerate(counts):
        means[row] = np.exp(level := np.clip(level + slope, -3, 50))
        surprise = 2 * np.log((seen + means[row] + 1) / (2 * means[row] + 1))  # Finite at a zero.
        level, slope = level + _LEVEL_GAIN * surprise, slope + _LEVEL_GAIN * _SLOPE_GAIN * surprise
    y, k = counts[:, None], _SIZE
    ways = gammaln(y + k) - gammaln(k) - gammaln(y + 1)
    return ways - k * np.log1p(means / k) - y * np.log1p(k / means)


def differences(totals: np.ndarray) -> np.ndarray:
    """Subtract from each known total the one before. The first, of unknown span, is NaN."""
    known = np.flatnonzero(~np.isnan(totals))
    steps = np.full(len(totals), np.nan)
    steps[known[1:]] = np.diff(totals[known])
    return steps


def held_over_zeros(totals: np.ndarray) -> np.ndarray:
    """Carry a total over the zeros that follow it, which mean that nothing was added."""
    return totals[np.maximum.accumulate(np.where(totals != 0, np.arange(len(totals)), 0))]
