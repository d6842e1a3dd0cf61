"""The pages of a count model: its fit, its hidden states and its forecast."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

from epinfer.checks.predictive.result import stored_check
from epinfer.counts.fitted import problem_of
from epinfer.counts.paths import Paths
from epinfer.distributions.packing import by_parameter, levels_in
from epinfer.model.noise import noise_terms
from epinfer.report import wording
from epinfer.report.figures import axes, courses, levels
from epinfer.report.pages import facets, fit_parts, ordering
from epinfer.report.pages.blocks import Finding, Level, Outline, PageTable, Panel, Section
from epinfer.report.pages.count_facts import meanings, model_facts
from epinfer.report.pages.course_parts import (
    MOST_SERIES,
    along,
    at_row,
    definition_of,
    hidden,
    r_over_time,
    wide,
)
from epinfer.results import Fit
from epinfer.series.summary import summary

MOST_ROWS, MOST_DOUBTED = 60, 3
FEW_PATHS = 200
_HEADER = "Median", "50% interval", "95% interval"


def of_fit(fit: Fit) -> Outline:
    """Outline the page of a count model's fit."""
    problem, definition = problem_of(fit), fit.model["definition"]
    fitted, noise = problem.parameters.prior.names, noise_terms(problem.model)
    found, latest, implied = fit_parts.in_sum(fit), _latest_r(fit), _latest_r(fit, implied=True)
    leading = {name: found[name] for name in ordering.by_interest(definition, found, noise)}
    own = {name: x for name, x in leading.items() if not ordering.is_implied(definition, name)}
    told = own if ordering.reproduction_numbers(definition, own) else leading  # One R0 will do.
    return Outline(
        kind=f"Fit by {wording.method(fit.method)}",
        title=_title(fit),
        answer=fit_parts.answer(fit, dict(list(latest.items())[:1]) | told),
        cards=fit_parts.cards(latest | dict(list(leading.items())[:2]) | implied | leading),
        findings=fit_parts.findings(fit, fit.passed),
        sections=[
            *_fitted_paths(fit),
            fit_parts.estimates(fit, meanings(fit), "Prior or formula", list(leading)),
            *_one_step(fit),
            *_simulations(fit),
            *(hidden(fit, r_over_time(fit)) if "states" in fit.outputs else ()),
            *fit_parts.parameter_sections(fit, fitted, list(leading)),
            fit_parts.record(fit, {"Data": summary(problem), **model_facts(fit)}),
        ],
    )


def of_paths(paths: Paths) -> Outline:
    """Outline the page of hidden states or of a forecast."""
    fit, ahead = paths.fit, paths.kind == "forecast"
    columns = list(definition_of(paths).get("observe", ()))
    count, rows = next(iter(paths.values.values())).shape[:2]
    scenario = wording.listed(f"{k} = {x}" for k, x in paths.settings.get("scenario", {}).items())
    doubts = fit_parts.findings(paths, fit.passed if fit else ())
    facts = {"Paths": f"{count:,}, seed {paths.seed}", **(model_facts(fit) if fit else {})}
    made = fit_parts.how_made(facts)
    if not ahead:
        answer = f"{count:,} paths that the outbreak may have taken, given all of the data."
        title = _title(fit) if fit else wording.span(paths.times, paths.time_name)
        sections = [
            *along(paths),
            *hidden(paths, r_over_time(paths), 2 * facets.MOST_PANELS),
            made,
        ]
        return Outline("Hidden states", title, answer, doubts, sections)
    limit = "The forecast assumes that the model goes on holding, and foresees nothing else."
    shown = columns[:MOST_SERIES] or list(paths.values)[:1]
    wholes = [name for name in shown if name in courses.bands_of(paths)]
    tables = [_forecast_table(paths, name, len(shown) > 1 or rows > 14) for name in wholes]
    tables += [_last_row_table(paths, name) for name in shown if name in paths.dims]
    return Outline(
        kind="Forecast",
        title=f"{wording.listed(shown, 3)}, {wording.span(paths.times, paths.time_name)}",
        answer=f"{f'With {scenario}, expect' if scenario else 'Expect'} {_outlook(paths, shown)}",
        cards=fit_parts.cards(dict(_forecast_ends(paths, shown))),
        findings=[*doubts, Finding(Level.NOTE, limit)],
        sections=[
            Section(
                "Forecast",
                "What will be observed, with its noise."
                + fit_parts.some(MOST_SERIES, len(columns)),
                wide(courses.course, paths, wholes),
                tables,
            ),
            *facets.of_courses(paths, shown, "Forecast"),
            *hidden(paths),
            made,
        ],
    )


def _title(fit: Fit) -> str:
    data = fit.tables["data"]
    columns = wording.listed(by_parameter(data.columns[1:]), 3) or "No data"
    return f"{columns}, {wording.span(data.iloc[:, 0], data.columns[0])}"


def _one_step(fit: Fit) -> Iterator[Section]:
    if "predictions" not in fit.outputs:
        return
    groups = levels_in(courses.predictions_of(fit))
    names = _telling(fit, courses.predictions_of(fit))
    panels = [
        Panel(partial(figure, fit, name), 2, 230)
        for name in names[:MOST_SERIES]
        for figure in (courses.one_step_ahead, courses.residuals)
    ]
    source = "the fitted hidden path" if "latent" in fit.datasets else "the rows before it"
    text = (
        f"Each row as predicted from {source}. Under the right model, the residuals scatter about "
        "0 with no pattern, and 19 in 20 lie between the dashed lines."
    )
    yield Section("Data and predictions", text + fit_parts.some(MOST_SERIES, len(names)), panels)
    for name in [] if "states" in fit.outputs else list(groups)[:2]:  # In place of fitted paths.
        peaks = {x: courses.predictions_of(fit)[x]["observed"].max() for x in groups[name]}
        draw = partial(courses.one_step_ahead, fit)
        yield facets.of_levels(f"Predictions: {name} by level", draw, groups[name], peaks)
    maps = [
        Panel(partial(levels.residuals_by_level, fit, name), 1, axes.rows_height(len(own)) + 24)
        for name, own in list(groups.items())[:MOST_SERIES]
    ]
    if maps:
        text = "A streak of one colour marks a level or a time that the model gets wrong."
        yield Section("Residuals by level", text, maps)


def _simulations(fit: Fit) -> Iterator[Section]:
    if (check := stored_check(fit)) is None:
        return
    names = _telling(fit, check.series)
    how = "along its fitted paths" if "latent" in fit.datasets else "from its start"
    yield Section(
        "Data and simulations",
        f"The fitted model, run {len(check.simulated):,} times {how}. Long stretches of "
        "data outside the band point to a fault in it." + fit_parts.some(MOST_SERIES, len(names)),
        wide(courses.predictive_band, check, names),
        [fit_parts.statistics_table(check)],
    )


def _telling(fit: Fit, series: Collection[str]) -> list[str]:
    """Choose the series of a check: plain columns and totals, then levels that a verdict names."""
    doubts = " ".join((*fit.failures, *fit.cautions))
    plain, groups = [name for name in series if "[" not in name], levels_in(series)
    named = [x for own in groups.values() for x in own if x in doubts]
    firsts = [own[0] for name, own in groups.items() if name not in plain]
    return list(dict.fromkeys([*plain, *named[:MOST_DOUBTED], *firsts]))


def _latest_r(fit: Fit, implied: bool = False) -> fit_parts.Estimates:
    """Return the user's or the implied R at the last row. Biased bands are never quoted."""
    exact = "states" in fit.outputs and fit.diagnostics["states"]["exact"]
    names = r_over_time(fit) if exact else []
    names = [x for x in names if ordering.is_implied(definition_of(fit), x) == implied][:2]
    if not names:
        return {}
    times = fit.outputs["states"].iloc[:, 0]
    when = wording.moment(times.iloc[-1], str(times.name))
    return {f"{name} for {when}": at_row(fit, name, -1) for name in names}


def _fitted_paths(fit: Fit) -> Iterator[Section]:
    if "states" not in fit.outputs:
        text = "This fit holds none. The command epinfer states draws them."
        yield Section("Hidden states", text + " In Python, check_fit adds them." * fit.ok)
        return
    made = fit.diagnostics["states"]
    text = f"From {made['paths']:,} paths drawn given all of the data."
    if not made["exact"]:
        text += " These bands are rough, and lean away from surprising rows."
    elif made["paths"] < FEW_PATHS:
        text += " With so few, the pale band's edges are rough: epinfer states draws more."
    yield from along(fit, text)


def _outlook(paths: Paths, names: Sequence[str]) -> str:
    parts = [f"{name} to be {fit_parts.in_words(at_row(paths, name, -1))}" for name in names[:2]]
    return f"{' and '.join(parts)} for {wording.moment(paths.times[-1], paths.time_name)}."


def _forecast_ends(paths: Paths, names: Sequence[str]) -> Iterator[tuple[str, fit_parts.Estimate]]:
    for name in names:
        for row in sorted({0, len(paths.times) - 1}):
            when = wording.moment(paths.times[row], paths.time_name)
            yield f"{name}, {when}", at_row(paths, name, row)


def _forecast_table(paths: Paths, name: str, folded: bool) -> PageTable:
    table = courses.bands_of(paths)[name]
    pairs = zip(paths.times[:MOST_ROWS], table.itertuples(), strict=False)
    rows = [(wording.moment(time), *_cells(row)) for time, row in pairs]
    label = f"Table of {name}" + f", first {MOST_ROWS} rows" * (len(table) > MOST_ROWS)
    return PageTable((paths.time_name, *_HEADER), rows, folded=label * folded)


def _last_row_table(paths: Paths, name: str) -> PageTable:
    tables = courses.bands_of(paths)
    own = levels_in(tables)[name]
    rows = [(x, *_cells(next(tables[x][-1:].itertuples()))) for x in own[: fit_parts.MOST_ROWS]]
    label = f"Table of {name} by level, for {wording.moment(paths.times[-1], paths.time_name)}."
    label += fit_parts.some(fit_parts.MOST_ROWS, len(own))
    return PageTable(("Level", *_HEADER), rows, folded=label.rstrip("."))


def _cells(row: Any) -> tuple[str, str, str]:
    middle, low, high = wording.estimate(row.median, row.lower_95, row.upper_95)
    return middle, wording.interval(row.median, row.lower_50, row.upper_50), f"{low} to {high}"
