"""Summaries of draws, and whether the chains behind them have converged."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

LAYOUT: dict[str, Any] = {
    "index": False,
    "float_format": "{:.4g}".format,
    "formatters": {"ess_bulk": "{:.0f}".format, "r_hat": "{:.3f}".format},
}
"""How pandas is to print a summary."""
_FEWEST_DRAWS = 8  # Splitting a chain twice must leave two draws for a variance.
_HUGE = 1e300  # Stands in for infinity: it keeps its rank and can be subtracted.


class Convergence(NamedTuple):
    """Rank-normalised split R-hat and effective sample sizes, one of each per quantity."""

    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray


def convergence(draws: np.ndarray) -> Convergence:
    """Diagnose a (chain, draw, quantity) array.

    A quantity that never varies, holds a NaN or has under eight draws a chain gets NaN
    throughout, which fails any test written as `r_hat < limit`. A lone chain's halves are
    compared with each other.
    """
    draws = np.asarray(draws, dtype=float)
    if draws.ndim != 3:
        raise ValueError(f"Expected draws shaped (chain, draw, quantity), not {draws.shape}.")
    figures = np.full((3, draws.shape[2]), np.nan)
    if draws.shape[1] < _FEWEST_DRAWS:
        return Convergence(*figures)
    usable = np.flatnonzero(draws.min(axis=(0, 1)) < draws.max(axis=(0, 1)))
    with np.errstate(divide="ignore", invalid="ignore"):
        for j in usable:
            figures[:, j] = _diagnose(draws[..., j].clip(-_HUGE, _HUGE))
    return Convergence(*figures)


def _diagnose(x: np.ndarray) -> tuple[float, float, float]:
    """Follow Vehtari et al. (2021), as ArviZ does, whose import takes longer than a quick fit."""
    halves = _split(x)
    scores = _normal_scores(halves)
    compared = halves if len(x) > 1 else _split(x[:, x.shape[1] % 2 :].reshape(2, -1))
    folded = _normal_scores(np.abs(compared - np.median(compared)))
    r_hat = max(_r_hat(scores if len(x) > 1 else _normal_scores(compared)), _r_hat(folded))
    tails = (_effective_size(halves <= limit) for limit in np.quantile(x, [0.05, 0.95]))
    return r_hat, _effective_size(scores), min(tails)


def _split(x: np.ndarray) -> np.ndarray:
    half = x.shape[1] // 2
    return np.vstack([x[:, :half], x[:, -half:]])


def _normal_scores(x: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    _, places, ties = np.unique(x.ravel(), return_inverse=True, return_counts=True)
    ranks = ties.cumsum() - (ties - 1) / 2
    return ndtri((ranks - 3 / 8) / (x.size + 1 / 4))[places].reshape(x.shape)


def _r_hat(x: np.ndarray) -> float:
    ratio = x.mean(axis=1).var(ddof=1) / x.var(axis=1, ddof=1).mean()
    return np.sqrt(ratio + 1 - 1 / x.shape[1])


def _effective_size(x: np.ndarray) -> float:
    """Sum the autocorrelations in pairs, for as long as those are positive and fall (Geyer)."""
    if x.min() == x.max():
        return x.size
    n, means = x.shape[1], x.mean(axis=1, keepdims=True)
    padded = 1 << (2 * n - 1).bit_length()
    power = np.mean(np.abs(np.fft.rfft(x - means, padded)) ** 2, axis=0)
    covariances = np.fft.irfft(power, padded)[:n] / n
    rho = 1 - (covariances[0] * n / (n - 1) - covariances) / (covariances[0] + means.var(ddof=1))
    rho[0] = 1
    pairs = rho[: (n - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    kept = np.append(pairs[:-1] <= 0, True).argmax()
    last = rho[2 * kept] if pairs[kept] >= 0 else max(rho[2 * kept], 0)
    time = 2 * np.minimum.accumulate(pairs[:kept]).sum() - 1 + last
    return x.size / max(time, 1 / np.log10(x.size))


def summarise(scalars: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Summarise each named (chain, draw) array in a row, with its central 95% interval."""
    draws = np.stack(list(scalars.values()), axis=2).astype(float)
    pooled = draws.reshape(-1, len(scalars))
    checks = convergence(draws)
    quantiles = np.quantile(pooled.clip(-_HUGE, _HUGE), [0.5, 0.025, 0.975], axis=0)
    # Interpolating towards an infinite draw gives infinity, however small its weight.
    median, lower, upper = np.where(
        np.abs(quantiles) > _HUGE * 1e-20, np.copysign(np.inf, quantiles), quantiles
    )
    with np.errstate(invalid="ignore", over="ignore"):
        mean = pooled.mean(axis=0)
        sd = pooled.std(axis=0, ddof=1) if len(pooled) > 1 else np.nan
    return pd.DataFrame(
        {
            "parameter": list(scalars),
            "mean": mean,
            "sd": sd,
            "median": median,
            "lower_95": lower,
            "upper_95": upper,
            "ess_bulk": checks.ess_bulk,
            "r_hat": checks.r_hat,
        }
    )
