"""The pages of studies, comparisons and predictive checks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from epinfer.checks.comparison.comparing import CLOSE, Comparison
from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.checks.studies.calibration import FEW_REPLICATES, Calibration
from epinfer.checks.studies.recovery import Recovery
from epinfer.checks.studies.study import Study
from epinfer.distributions.packing import levels_in
from epinfer.report import wording
from epinfer.report.figures import axes, comparisons, courses, studies, style
from epinfer.report.pages import facets, fit_parts
from epinfer.report.pages.blocks import Finding, KeyFact, Level, Outline, PageTable, Panel, Section

MOST_PANELS, MOST_BY_LEVEL = 18, 4
MOST_CURVES = len(style.SERIES)


def of_calibration(study: Calibration) -> Outline:
    """Outline the page of `sbc`."""
    table, method = study.summary(), wording.method(study.method)
    levels = [level for level in ("50", "90", "95") if f"coverage_{level}" in table]
    rows = [
        (
            row["parameter"],
            row["meaning"] or ("passed" if row["passed"] else "not checked"),
            wording.number(row["p_value"], 2),
            *(_share(row[f"coverage_{level}"]) for level in levels),
        )
        for row in table.to_dict("records")
    ]
    header = ("Quantity", "Finding", "p", *(f"In the {level}% interval" for level in levels))
    results = PageTable(header, rows, 2)
    # Those that failed come first, so that they are among the ones drawn.
    names = sorted(_levels_last(table["parameter"]), key=table.set_index("parameter")["passed"].get)
    covered = [name for name in names if name in set(study.coverage()["parameter"])]
    curves = [
        Panel(partial(studies.coverage_curves, study, covered[:MOST_CURVES]), across=2, height=300)
    ]
    found = list(_findings(study))
    if study.passed:
        text = f"A right method would fail this test {study.level:.0%} of the time."
        found += [Finding(Level.PASSED, text)]
        if len(study.replicates) < FEW_REPLICATES:
            found += [Finding(Level.CAUTION, "More replicates would make it a sharper test.")]
    return Outline(
        kind="Simulation-based calibration",
        title=f"Are the intervals from {method} honest?",
        answer=study.verdict,
        findings=found,
        cards=_cards(study),
        sections=[
            Section("Results", "How often the truth fell in each interval.", tables=[results]),
            _each(
                "The test",
                "A line that leaves the band fails. A hump means bias, and a wave a wrong width.",
                partial(studies.ecdf_difference, study),
                names,
            ),
            _each(
                "Ranks",
                "Flat is right. A U means too narrow, a hill too wide, and a slope biased.",
                partial(studies.rank_histogram, study),
                names[:9],
                len(names),
            ),
            Section(
                "Coverage",
                "Below the grey band, intervals are too narrow."
                + fit_parts.some(MOST_CURVES, len(covered)),
                curves * bool(covered),
            ),
            _record(study),
        ],
        verdicts=("The method passed", "Passed, with reservations", "The method did not pass"),
    )


def of_recovery(study: Recovery) -> Outline:
    """Outline the page of `recover`."""
    table, several = study.summary(), len(study.replicates) > 1
    rows = [
        (
            row.parameter,
            _exact(row.truth) if pd.notna(row.truth) else "varies",
            wording.number(row.median),
            wording.interval(row.median, row.lower_95, row.upper_95),
            f"{_share(row.coverage)} ({_share(row.coverage_lower)} to {_share(row.coverage_upper)})"
            if several
            else {0: "no", 1: "yes"}.get(row.coverage, ""),
        )
        for row in table.itertuples()
    ]
    header = "Quantity", "Truth", "Median", "95% interval", "Held the truth"
    text = "Medians and interval ends are averages over the refits." * several
    sections = [Section("Results", text, tables=[PageTable(header, rows)])]
    names, found = _levels_last(study.quantities), list(_findings(study))
    if several and study.failed_refits < len(study.replicates):
        text = "Each refit's 95% interval, in order of its median."
        sections += [
            _each("Intervals", text, partial(studies.intervals_against_truth, study), names)
        ]
    if any(one.draws for one in study.replicates):
        draw = partial(studies.posterior_against_truth, study)
        shown = names[: 9 if several else None]
        sections += [_each("One refit", "A posterior beside its truth.", draw, shown, len(names))]
    if (table["coverage_upper"] < 0.95).any() or table["barely_informed"].any():
        found += [Finding(Level.CAUTION, "Data like these may not reveal every parameter.")]
    if not study.failed_refits:
        found += [Finding(Level.PASSED, "Every refit gave draws.")]
    truth = wording.listed((f"{name} = {_exact(x)}" for name, x in study.truth.items()), 3)
    return Outline(
        kind=f"Recovery by {wording.method(study.method)}",
        title=f"Would data like these reveal {truth}?",
        answer=study.verdict,
        findings=found,
        cards=_cards(study),
        sections=[*sections, _record(study)],
        verdicts=("The study found no fault", "Read with care", "The study failed"),
    )


def of_comparison(comparison: Comparison) -> Outline:
    """Outline the page of `compare`."""
    table, (a, b) = comparison.summary(), comparison.labels
    rows = [
        (
            row.parameter,
            wording.bracketed(row.median_a, row.lower_95_a, row.upper_95_a),
            wording.bracketed(row.median_b, row.lower_95_b, row.upper_95_b),
            f"{row.shift:.2f}".replace("-", wording.MINUS),
            wording.number(row.sd_ratio),
        )
        for row in table.itertuples()
    ]
    names = _levels_last(table["parameter"])
    header = "Quantity", a, b, "Shift, in sds", "Ratio of sds"
    overlays = _each("Posteriors", "", partial(comparisons.overlay, comparison), names)
    score = (
        f"A classifier tells their draws apart {comparison.c2st:.0%} of the time; chance is 50%."
    )
    return Outline(
        kind="Comparison",
        title=f"Do {a} and {b} agree?",
        answer=comparison.verdict,
        findings=[
            Finding(Level.PASSED if comparison.c2st < CLOSE else Level.FAILED, score),
            *(Finding(Level.CAUTION, text) for text in comparison.warnings),
        ],
        sections=[overlays, Section("Medians and 95% intervals", tables=[PageTable(header, rows)])],
        verdicts=("The two are close", "Read with care", "The two are not close"),
    )


def of_predictions(check: PredictiveCheck) -> Outline:
    """Outline the page of a predictive check."""
    statistics = partial(comparisons.predictive_statistic, check)
    peaks = check.bands.groupby("series")["observed"].max()
    draw, plain = partial(courses.predictive_band, check), [x for x in check.series if "[" not in x]
    judged = [Finding(Level.PASSED if check.ok else Level.CAUTION, check.verdict)]
    judged *= bool(check.summary()["observed"].notna().any())
    return Outline(
        kind=f"{check.kind.title()} predictive check",
        title=f"Data beside {len(check.simulated):,} simulations",
        answer=check.verdict,
        findings=[*judged, *(Finding(Level.NOTE, text) for text in check.warnings)],
        sections=[
            *[_each("Series", "", draw, plain)] * bool(plain),
            *(
                facets.of_levels(f"{name} by level", draw, own, peaks)
                for name, own in list(levels_in(check.series).items())[:MOST_BY_LEVEL]
            ),
            _each("Statistics", "", statistics, list(check.simulated)),
            Section("Figures", tables=[fit_parts.statistics_table(check, folded="")]),
        ],
        verdicts=("Nothing is surprising", "Something is surprising", ""),
    )


def _each(
    title: str, text: str, draw: Callable[..., Axes], names: Sequence[str], of: int = 0
) -> Section:
    def tidily(name: str, ax: Axes) -> None:
        draw(name, ax)
        for axis in (ax.xaxis, ax.yaxis):
            axes.tidy(axis)

    panels = [Panel(partial(tidily, name), height=180) for name in names[:MOST_PANELS]]
    return Section(title, text + fit_parts.some(len(panels), of or len(names)), panels)


def _levels_last(names: Iterable[str]) -> list[str]:
    """Put scalars first, so that one parameter's many levels do not crowd them out."""
    return sorted(names, key=lambda name: "[" in name)


def _findings(study: Study) -> Iterator[Finding]:
    yield from (Finding(Level.FAILED, text) for text in study.failures)
    yield from (Finding(Level.NOTE, text) for text in study.warnings)


def _cards(study: Study) -> list[KeyFact]:
    doubted = sum(bool(one.failures) for one in study.replicates)
    return [
        KeyFact("Data sets", f"{len(study.replicates):,}", "simulated and refitted"),
        KeyFact("Failed refits", f"{study.failed_refits:,}", "gave no draws"),
        KeyFact("Doubtful refits", f"{doubted:,}", "failed a diagnostic"),
        KeyFact("Rejected", wording.percent(study.share_rejected), "of simulations, and redrawn"),
    ]


def _record(study: Study) -> Section:
    model: Any = study.experiment.get("model") or {}
    written = model.get("definition", {}).get("parameters", {})
    priors = model.get("parts", model).get("priors") or written
    facts = {
        "Parameters": wording.entries(priors),
        "Method": f"{study.method}, seed {study.seed}",
        "Method's settings": study.experiment.get("method_settings", ""),
        "Settings": study.settings,
        "Software": study.versions,
    }
    return fit_parts.how_made(facts)


def _share(share: float) -> str:
    return "" if pd.isna(share) else f"{share:.1%}" if 0.99 < share < 1 else f"{share:.0%}"


def _exact(x: float) -> str:
    return f"{x:.6g}".replace("-", wording.MINUS)
