"""Reports and their figures. Each figure draws on the Matplotlib axes given, or on new ones."""

from epinfer.report.figures.cases import epidemic_curve, exposure_windows, transmission_tree
from epinfer.report.figures.comparisons import overlay, overlay_pair, predictive_statistic
from epinfer.report.figures.courses import course, one_step_ahead, predictive_band, residuals
from epinfer.report.figures.posteriors import pair, prior_and_posterior, trace
from epinfer.report.figures.sheets import plot
from epinfer.report.figures.studies import (
    coverage_curves,
    ecdf_difference,
    intervals_against_truth,
    posterior_against_truth,
    rank_histogram,
)
from epinfer.report.figures.transmission import (
    cases_and_predictions,
    further_cases,
    incubation_curve,
    replayed_totals,
    reproduction_number,
    superspreading,
)
from epinfer.report.pages.groups import group_intervals
from epinfer.report.pages.rendering import Page, page

__all__ = [
    "Page",
    "cases_and_predictions",
    "course",
    "coverage_curves",
    "ecdf_difference",
    "epidemic_curve",
    "exposure_windows",
    "further_cases",
    "group_intervals",
    "incubation_curve",
    "intervals_against_truth",
    "one_step_ahead",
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
    "replayed_totals",
    "reproduction_number",
    "residuals",
    "superspreading",
    "trace",
    "transmission_tree",
]
