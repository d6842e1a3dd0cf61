"""Which outline each kind of result gets."""

from collections.abc import Callable
from typing import Any

from epinfer import registry
from epinfer.checks.comparison.comparing import Comparison
from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.checks.studies.calibration import Calibration
from epinfer.checks.studies.recovery import Recovery
from epinfer.checks.studies.study import Study
from epinfer.counts.paths import Paths
from epinfer.errors import InputError
from epinfer.groups import GroupFits
from epinfer.linelist.forecasting import Forecast
from epinfer.report.pages import check_pages, count_pages, fit_parts, forecast_pages, groups
from epinfer.report.pages.blocks import Outline
from epinfer.results import Fit

Result = Fit | GroupFits | Paths | Forecast | Study | Comparison | PredictiveCheck
"""Whatever has a page."""


def outline_of(result: Result) -> Outline:
    """Outline the page that suits a result."""
    outlines: dict[type, Callable[[Any], Outline]] = {
        Fit: _of_fit,
        GroupFits: groups.of_groups,
        Paths: count_pages.of_paths,
        Forecast: forecast_pages.of_forecast,
        Calibration: check_pages.of_calibration,
        Recovery: check_pages.of_recovery,
        Comparison: check_pages.of_comparison,
        PredictiveCheck: check_pages.of_predictions,
    }
    if type(result) not in outlines:
        raise InputError(f"There is no report of a {type(result).__name__}.")
    return outlines[type(result)](result)


def _of_fit(fit: Fit) -> Outline:
    row = registry.FAMILIES.get(fit.model.get("kind", ""))
    return (registry.code(row.page) if row else fit_parts.of_any_fit)(fit)
