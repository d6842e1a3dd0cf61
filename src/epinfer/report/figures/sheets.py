"""`plot`: a whole result as one figure."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from epinfer import registry
from epinfer.checks.comparison.comparing import Comparison
from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.checks.studies.calibration import Calibration
from epinfer.checks.studies.recovery import Recovery
from epinfer.counts.paths import Paths
from epinfer.errors import InputError, suggest
from epinfer.groups import GroupFits
from epinfer.linelist.forecasting import Forecast
from epinfer.report.figures import (
    axes,
    cases,
    comparisons,
    courses,
    posteriors,
    studies,
    style,
    transmission,
)
from epinfer.report.pages.outlines import Result
from epinfer.results import Fit

MOST_PANELS = 60

Drawing = Callable[[Any, Sequence[str] | None], Figure]


def plot(result: Result, kind: str | None = None, names: Sequence[str] | None = None) -> Figure:
    """Draw a result as one figure, with a panel for each quantity.

    Args:
        result: A fit, fits by group, states, a forecast, a study, a comparison or a predictive
            check.
        kind: For `sbc`, "ecdf", "ranks" or "coverage". For `recover`, "intervals" or "posteriors".
            For a predictive check, "bands" or "statistics". For a fit, "posteriors" or "traces";
            for a count model's also "states", and for a line list's also "rt", "curve", "windows"
            or "tree". Default: the first.
        names: The quantities to draw. Default: all, up to 60.

    Returns:
        A Matplotlib figure, which a notebook shows in place.

    Example:
        >>> ei.plot(fit, "traces").savefig("traces.png")
    """
    kinds = _kinds(result)
    if kind is not None and kind not in kinds:
        raise InputError(f"There is no figure '{kind}' of this result. {suggest(kind, kinds)}")
    return kinds[kind or next(iter(kinds))](result, [names] if isinstance(names, str) else names)


def _kinds(result: Any) -> dict[str, Drawing]:
    match result:
        case Calibration():
            return {
                "ecdf": _each(studies.ecdf_difference, result.quantities),
                "ranks": _each(studies.rank_histogram, result.quantities),
                "coverage": _coverage,
            }
        case Recovery():
            kinds = {
                "intervals": _each(studies.intervals_against_truth, result.quantities),
                "posteriors": _each(studies.posterior_against_truth, result.quantities),
            }
            return kinds if len(result.replicates) > 1 else dict(reversed(kinds.items()))
        case Comparison():
            return {"overlay": _overlay}
        case PredictiveCheck():
            return {
                "bands": _each(courses.predictive_band, result.series, 3, (3.9, 2.8)),
                "statistics": _each(comparisons.predictive_statistic, list(result.simulated)),
            }
    return _kinds_of_estimate(result)


def _kinds_of_estimate(result: Any) -> dict[str, Drawing]:
    match result:
        case Fit():
            own, (width, height) = posteriors.wholes(result), style.PANEL
            height = max(height, axes.rows_height(max(map(len, own.values()))) / 100)
            kinds = {
                "posteriors": _each(posteriors.prior_and_posterior, [*own], 4, (width, height)),
                "traces": _each(posteriors.trace, posteriors.scalars(result)),
            }
            row = registry.FAMILIES.get(result.model.get("kind", ""))
            return kinds | (registry.code(row.figures)(result) if row and row.figures else {})
        case Paths():
            return {"bands": _courses}
        case Forecast() if "as_of" in result.table:
            return {"totals": _alone(transmission.replayed_totals)}
        case Forecast():
            return {
                "bands": _each(transmission.further_cases, ["onsets", "cumulative"], 2, (4.4, 3))
            }
        case GroupFits() if result:
            names, size = list(result.summary()["parameter"].unique()), 1 + min(len(result), 40) / 6
            return {"intervals": _each(comparisons.group_intervals, names, 3, (3.6, size))}
    raise InputError(f"There is no figure of this {type(result).__name__}.")


def _alone(draw: Callable[[Any, Axes], Axes], height: float = 3.2) -> Drawing:
    def sheet(result: Any, _: Sequence[str] | None) -> Figure:
        figure, (ax,) = style.panels(1, size=(7.5, height))
        style.shared_legend(figure, draw(result, ax))
        return figure

    return sheet


def of_counts(fit: Fit) -> dict[str, Drawing]:
    """Return the figures that only a count model's fit has."""
    return {"states": _courses}


def of_line_list(fit: Fit) -> dict[str, Drawing]:
    """Return the figures that only a line list's fit has."""
    return {
        "rt": _alone(transmission.reproduction_number),
        "curve": _alone(cases.epidemic_curve),
        "windows": _alone(cases.exposure_windows, 9),
        "tree": _alone(cases.transmission_tree, 9),
    }


def _courses(source: Fit | Paths, names: Sequence[str] | None) -> Figure:
    every = sorted(courses.bands_of(source), key=lambda name: "[" in name)  # Totals come first.
    return _each(courses.course, every, 3, (3.6, 2.5))(source, names)


def _each(draw: Callable[[Any, str, Axes], Axes], every: Sequence[str], *layout: Any) -> Drawing:
    def sheet(result: Any, names: Sequence[str] | None) -> Figure:
        names = names or every[:MOST_PANELS]
        figure, each = style.panels(len(names), *layout)
        for name, ax in zip(names, each, strict=True):
            draw(result, name, ax)
        style.shared_legend(figure, each[0])
        return figure

    return sheet


def _coverage(study: Calibration, names: Sequence[str] | None) -> Figure:
    figure, (ax,) = style.panels(1, size=(4.8, 4.4))
    studies.coverage_curves(study, names, ax)
    return figure


def _overlay(comparison: Comparison, names: Sequence[str] | None) -> Figure:
    names = names or list(comparison.summary()["parameter"])[:MOST_PANELS]
    figure, each = style.panels(len(names) + (len(names) > 1))
    for name, ax in zip(names, each, strict=False):
        comparisons.overlay(comparison, name, ax)
    if len(names) > 1:
        comparisons.overlay_pair(comparison, names[0], names[1], each[-1])
    style.shared_legend(figure, each[0])
    return figure
