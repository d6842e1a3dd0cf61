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
    from arviz_stats.base import array_stats  # Slow to import.

    draws = np.asarray(draws, dtype=float)
    if draws.ndim != 3:
        raise ValueError(f"Expected draws shaped (chain, draw, quantity), not {draws.shape}.")
    figures = np.full((3, draws.shape[2]), np.nan)
    if draws.shape[1] < _FEWEST_DRAWS:
        return Convergence(*figures)
    usable = draws.min(axis=(0, 1)) < draws.max(axis=(0, 1))
    if usable.any():
        values = np.moveaxis(draws, 2, 0)[usable].clip(-_HUGE, _HUGE)
        with np.errstate(divide="ignore", invalid="ignore"):
            figures[:, usable] = (
                array_stats.rhat(_at_least_two_chains(values), method="rank"),
                array_stats.ess(values, method="bulk"),
                array_stats.ess(values, method="tail", prob=(0.05, 0.95)),
            )
    return Convergence(*figures)


def _at_least_two_chains(values: np.ndarray) -> np.ndarray:
    quantities, chains, length = values.shape
    return values if chains > 1 else values[:, :, length % 2 :].reshape(quantities, 2, -1)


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
