"""Medians and central intervals, under the column names that every table of bands shares."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

COLUMNS = ("median", "lower_95", "upper_95", "lower_90", "upper_90", "lower_50", "upper_50", "mean")


def intervals(
    samples: np.ndarray,
    widths: Sequence[int] = (95, 90, 50),
    method: Literal["linear", "inverted_cdf"] = "linear",
) -> dict[str, np.ndarray]:
    """Return the median and central intervals, in percent, down the first axis, ignoring NaN."""
    shares = {"median": 0.5}
    for width in widths:
        shares |= {f"lower_{width}": (100 - width) / 200, f"upper_{width}": (100 + width) / 200}
    quantile = np.nanquantile if np.isnan(samples).any() else np.quantile
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Empty columns.
        levels = quantile(samples, list(shares.values()), axis=0, method=method)
    return dict(zip(shares, levels, strict=True))


def bands(time_name: str, times: np.ndarray, values: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Tabulate `COLUMNS` for each quantity and time, from samples shaped (path, time)."""
    time_name = "time" if time_name in (*COLUMNS, "quantity") else time_name
    parts = []
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for name, samples in values.items():
            # A quantile is always one of the samples, so that a count stays whole.
            columns = intervals(samples, method="inverted_cdf") | {"mean": np.nanmean(samples, 0)}
            parts.append(pd.DataFrame({time_name: times, "quantity": name, **columns}))
    return pd.concat(parts, ignore_index=True)
