"""`plot`: a whole result as one figure."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from epinfer.checks.calibration import Calibration
from epinfer.checks.comparison import Comparison
from epinfer.checks.predictive import PredictiveCheck
from epinfer.checks.recovery import Recovery
from epinfer.errors import InputError, suggest
from epinfer.report import comparisons, studies, style

MOST_PANELS = 60

Drawing = Callable[[Any, Sequence[str] | None], Figure]


def plot(result: Any, kind: str | None = None, names: Sequence[str] | None = None) -> Figure:
    """Draw a study, a comparison or a predictive check, with a panel for each quantity.

    Args:
        kind: For `sbc`, "ecdf", "ranks" or "coverage". For `recover`, "intervals" or
            "posteriors". For a predictive check, "bands" or "statistics". Default: the first.
        names: The quantities to draw. Default: all, up to 60.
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
                "bands": _each(comparisons.predictive_band, result.series, 3, (3.9, 2.8)),
                "statistics": _each(comparisons.predictive_statistic, list(result.simulated)),
            }
    raise InputError(f"plot takes the result of a check, not a {type(result).__name__}.")


def _each(draw: Callable[[Any, str, Axes], Axes], every: Sequence[str], *layout: Any) -> Drawing:
    def sheet(result: Any, names: Sequence[str] | None) -> Figure:
        names = names or every[:MOST_PANELS]
        figure, axes = style.panels(len(names), *layout)
        for name, ax in zip(names, axes, strict=True):
            draw(result, name, ax)
        if axes[0].get_legend_handles_labels()[0]:
            style.shared_legend(figure, axes[0])
        return figure

    return sheet


def _coverage(study: Calibration, names: Sequence[str] | None) -> Figure:
    figure, (ax,) = style.panels(1, size=(4.8, 4.4))
    studies.coverage_curves(study, names, ax)
    return figure


def _overlay(comparison: Comparison, names: Sequence[str] | None) -> Figure:
    names = names or list(comparison.summary()["parameter"])[:MOST_PANELS]
    figure, axes = style.panels(len(names) + (len(names) > 1))
    for name, ax in zip(names, axes, strict=False):
        comparisons.overlay(comparison, name, ax)
    if len(names) > 1:
        comparisons.overlay_pair(comparison, names[0], names[1], axes[-1])
    style.shared_legend(figure, axes[0])
    return figure
