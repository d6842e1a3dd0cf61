"""Quantiles over time, in the one layout that forecasts and state bands share."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

QUANTILES = {
    "median": 0.5,
    "lower_95": 0.025,
    "upper_95": 0.975,
    "lower_90": 0.05,
    "upper_90": 0.95,
    "lower_50": 0.25,
    "upper_50": 0.75,
}


def bands(time_name: str, times: np.ndarray, values: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each quantity and time, from samples shaped (path, time). NaN is passed over."""
    time_name = "time" if time_name in (*QUANTILES, "quantity", "mean") else time_name
    parts = []
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for name, samples in values.items():
            quantile = np.nanquantile if np.isnan(samples).any() else np.quantile
            # A quantile is always one of the samples, so that a count stays whole.
            levels = quantile(samples, list(QUANTILES.values()), axis=0, method="inverted_cdf")
            columns = dict(zip(QUANTILES, levels, strict=True)) | {"mean": np.nanmean(samples, 0)}
            parts.append(pd.DataFrame({time_name: times, "quantity": name, **columns}))
    return pd.concat(parts, ignore_index=True)
