"""Which outline each kind of result gets. Only that one's code is loaded."""

from typing import TYPE_CHECKING, TypeAlias

from epinfer import registry
from epinfer.errors import InputError
from epinfer.report.pages.blocks import Outline
from epinfer.results import Fit

if TYPE_CHECKING:
    from epinfer.checks.comparison.comparing import Comparison
    from epinfer.checks.predictive.result import PredictiveCheck
    from epinfer.checks.studies.study import Study
    from epinfer.counts.paths import Paths
    from epinfer.groups import GroupFits
    from epinfer.linelist.forecasting import Forecast

Result: TypeAlias = "Fit | GroupFits | Paths | Forecast | Study | Comparison | PredictiveCheck"
"""Whatever has a page."""

_OUTLINES = {
    "groups.GroupFits": "groups:of_groups",
    "counts.paths.Paths": "count_pages:of_paths",
    "linelist.forecasting.Forecast": "forecast_pages:of_forecast",
    "checks.studies.calibration.Calibration": "check_pages:of_calibration",
    "checks.studies.recovery.Recovery": "check_pages:of_recovery",
    "checks.comparison.comparing.Comparison": "check_pages:of_comparison",
    "checks.predictive.result.PredictiveCheck": "check_pages:of_predictions",
}


def outline_of(result: Result) -> Outline:
    """Outline the page that suits a result."""
    if isinstance(result, Fit):
        return registry.code(_of_fit(result))(result)
    kind = f"{type(result).__module__}.{type(result).__name__}".removeprefix("epinfer.")
    if kind not in _OUTLINES:
        raise InputError(f"There is no report of a {type(result).__name__}.")
    return registry.code(f"report.pages.{_OUTLINES[kind]}")(result)


def _of_fit(fit: Fit) -> str:
    if "rt" in fit.model:
        return "report.pages.rt_pages:of_fit"
    row = registry.FAMILIES.get(fit.model.get("kind", ""))
    return row.page if row else "report.pages.fit_parts:of_any_fit"
