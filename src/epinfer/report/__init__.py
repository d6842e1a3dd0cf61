"""Figures. Each function draws on the Matplotlib axes given, or on new ones."""

from epinfer.report.comparisons import overlay, overlay_pair, predictive_band, predictive_statistic
from epinfer.report.sheets import plot
from epinfer.report.studies import (
    coverage_curves,
    ecdf_difference,
    intervals_against_truth,
    posterior_against_truth,
    rank_histogram,
)

__all__ = [
    "coverage_curves",
    "ecdf_difference",
    "intervals_against_truth",
    "overlay",
    "overlay_pair",
    "plot",
    "posterior_against_truth",
    "predictive_band",
    "predictive_statistic",
    "rank_histogram",
]
