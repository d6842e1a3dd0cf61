"""Figures. Each function draws on the Matplotlib axes given, or on new ones."""

from epinfer.report.comparisons import overlay, overlay_pair, predictive_band, predictive_statistic
from epinfer.report.courses import course, data_and_predictions
from epinfer.report.pages import Page, page
from epinfer.report.posteriors import pair, prior_and_posterior, trace
from epinfer.report.sheets import plot
from epinfer.report.studies import (
    coverage_curves,
    ecdf_difference,
    intervals_against_truth,
    posterior_against_truth,
    rank_histogram,
)

__all__ = [
    "Page",
    "course",
    "coverage_curves",
    "data_and_predictions",
    "ecdf_difference",
    "intervals_against_truth",
    "overlay",
    "overlay_pair",
    "page",
    "pair",
    "plot",
    "posterior_against_truth",
    "predictive_band",
    "predictive_statistic",
    "prior_and_posterior",
    "rank_histogram",
    "trace",
]
