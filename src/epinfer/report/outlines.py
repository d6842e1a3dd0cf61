"""Which outline each kind of result gets."""

from typing import Any

from epinfer.checks.calibration import Calibration
from epinfer.checks.comparison import Comparison
from epinfer.checks.predictive import PredictiveCheck
from epinfer.checks.recovery import Recovery
from epinfer.errors import InputError
from epinfer.particle.paths import Paths
from epinfer.report import check_pages, count_pages, fit_parts
from epinfer.report.blocks import Outline
from epinfer.results import Fit


def outline_of(result: Any) -> Outline:
    match result:
        case Fit(model={"kind": "counts"}):
            return count_pages.of_fit(result)
        case Fit():
            return fit_parts.of_any_fit(result)
        case Paths():
            return count_pages.of_paths(result)
        case Calibration():
            return check_pages.of_calibration(result)
        case Recovery():
            return check_pages.of_recovery(result)
        case Comparison():
            return check_pages.of_comparison(result)
        case PredictiveCheck():
            return check_pages.of_predictions(result)
    raise InputError(f"There is no report of a {type(result).__name__}.")
