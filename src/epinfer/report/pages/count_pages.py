"""The pages of a count model: its fit, its hidden states and its forecast."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from epinfer.checks.predictive.result import stored_check
from epinfer.counts.fitted import problem_of
from epinfer.counts.paths import Paths
from epinfer.report import wording
from epinfer.report.figures import courses
from epinfer.report.pages import fit_parts, ordering
from epinfer.report.pages.blocks import Finding, KeyFact, Level, Outline, PageTable, Panel, Section
from epinfer.results import Fit
from epinfer.series.summary import summary

MOST_SERIES, MOST_HIDDEN, MOST_ROWS = 12, 12, 60
FEW_PATHS = 200
LARGEST_R = 100
"""A larger R counts the recovered."""


def of_fit(fit: Fit) -> Outline:
    """Outline the page of a count model's fit."""
    problem, definition = problem_of(fit), fit.model["definition"]
    fitted, noise = problem.parameters.prior.names, ordering.noise_terms(problem.model)
    found, latest = fit_parts.bounds(fit), _latest_r(fit)
    leading = {name: found[name] for name in ordering.by_interest(definition, found, noise)}
    written = {**definition["parameters"], **definition.get("derived", {})}
    meanings = {name: f"{'= ' * (name not in fitted)}{text}" for name, text in written.items()}
    return Outline(
        kind=f"Fit by {wording.method(fit.method)}",
        title=_title(fit),
        answer=fit_parts.answer(fit, dict(list(latest.items())[:1]) | leading),
        cards=fit_parts.cards(latest | leading),
        findings=fit_parts.findings(fit, fit.passed),
        sections=[
            *_fitted_paths(fit),
            fit_parts.estimates(fit, meanings, "Prior or formula", list(leading)),
            *_one_step(fit),
            *_simulations(fit),
            *(_hidden(fit, _r_over_time(fit)) if "states" in fit.outputs else ()),
            *fit_parts.parameter_sections(fit, fitted, list(leading)),
            fit_parts.record(fit, {"Data": summary(problem), **_model_facts(fit)}),
        ],
    )


def of_paths(paths: Paths) -> Outline:
    """Outline the page of hidden states or of a forecast."""
    fit, ahead = paths.fit, paths.kind == "forecast"
    columns = list(_definition(paths).get("observe", ()))
    count, rows = next(iter(paths.values.values())).shape
    scenario = wording.listed(f"{k} = {x}" for k, x in paths.settings.get("scenario", {}).items())
    doubts = fit_parts.findings(paths, fit.passed if fit else ())
    facts = {"Paths": f"{count:,}, seed {paths.seed}", **(_model_facts(fit) if fit else {})}
    made = fit_parts.how_made(facts)
    if not ahead:
        answer = f"{count:,} paths that the outbreak may have taken, given all of the data."
        title = _title(fit) if fit else wording.span(paths.times, paths.time_name)
        sections = [*_along(paths), *_hidden(paths, _r_over_time(paths)), made]
        return Outline("Hidden states", title, answer, doubts, sections)
    limit = "The forecast assumes that the model goes on holding, and foresees nothing else."
    shown = columns[:MOST_SERIES] or list(paths.values)[:1]
    return Outline(
        kind="Forecast",
        title=f"{wording.listed(shown, 3)}, {wording.span(paths.times, paths.time_name)}",
        answer=f"{f'With {scenario}, expect' if scenario else 'Expect'} {_outlook(paths, shown)}",
        cards=list(_forecast_cards(paths, shown))[: fit_parts.MOST_CARDS],
        findings=[*doubts, Finding(Level.NOTE, limit)],
        sections=[
            Section(
                "Forecast",
                "What will be observed, with its noise."
                + fit_parts.some(MOST_SERIES, len(columns)),
                _wide(courses.course, paths, shown),
                [_forecast_table(paths, name, len(shown) > 1 or rows > 14) for name in shown],
            ),
            *_hidden(paths),
            made,
        ],
    )


def _title(fit: Fit) -> str:
    data = fit.tables["data"]
    columns = wording.listed(data.columns[1:], 3) or "No data"
    return f"{columns}, {wording.span(data.iloc[:, 0], data.columns[0])}"


def _one_step(fit: Fit) -> Iterator[Section]:
    if "predictions" not in fit.outputs:
        return
    names = list(fit.outputs["predictions"]["quantity"].unique())
    panels = [
        Panel(partial(figure, fit, name), 2, 230)
        for name in names[:MOST_SERIES]
        for figure in (courses.one_step_ahead, courses.residuals)
    ]
    text = (
        "Each row as predicted from the rows before it. Under the right model, the residuals "
        "scatter about 0 with no pattern, and 19 in 20 lie between the dashed lines."
    )
    yield Section("Data and predictions", text + fit_parts.some(MOST_SERIES, len(names)), panels)


def _simulations(fit: Fit) -> Iterator[Section]:
    if (check := stored_check(fit)) is None:
        return
    yield Section(
        "Data and simulations",
        f"The fitted model, run {len(check.simulated):,} times from its start. Long stretches of "
        "data outside the band point to a fault in it."
        + fit_parts.some(MOST_SERIES, len(check.series)),
        _wide(courses.predictive_band, check, check.series),
        [fit_parts.statistics_table(check)],
    )


def _latest_r(fit: Fit) -> fit_parts.Estimates:
    """Return each R that varies over time, at the last row. Biased bands are never quoted."""
    exact = "states" in fit.outputs and fit.diagnostics["states"]["exact"]
    names = _r_over_time(fit)[:2] if exact else []
    rows = {name: courses.bands_of(fit)[name].iloc[-1] for name in names}
    return {
        f"{name} for {wording.moment(row.iloc[0], row.index[0])}": tuple(row[fit_parts.ESTIMATE])
        for name, row in rows.items()
    }


def _r_over_time(source: Fit | Paths) -> list[str]:
    small = (name for name, x in courses.bands_of(source).items() if x["median"].max() < LARGEST_R)
    return ordering.reproduction_numbers(_definition(source), small)[:MOST_SERIES]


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
    yield from _along(fit, text)


def _along(source: Fit | Paths, text: str = "") -> Iterator[Section]:
    """Draw any R over time, and then the fitted path over the data."""
    if names := _r_over_time(source):
        yield Section("R over time", text, _wide(courses.course, source, names))
        text = ""
    if columns := list(_definition(source).get("observe", ())):
        text += " The bands hold fresh data along paths that follow the real data, so are no test."
        text += fit_parts.some(MOST_SERIES, len(columns))
        yield Section("Fitted path", text, _wide(courses.course, source, columns))


def _hidden(source: Fit | Paths, drawn: Sequence[str] = ()) -> Iterator[Section]:
    definition = _definition(source)
    names = ordering.by_interest(definition, courses.bands_of(source))
    names = [name for name in names if name not in (*drawn, *definition.get("observe", ()))]
    text = "A flow is the count in each row's interval." * ("flows" in definition)
    panels = [Panel(partial(courses.course, source, n), height=160) for n in names[:MOST_HIDDEN]]
    if panels:
        yield Section("Hidden states", text + fit_parts.some(MOST_HIDDEN, len(names)), panels)


def _definition(source: Fit | Paths) -> Mapping[str, Any]:
    fit = source if isinstance(source, Fit) else source.fit
    return fit.model["definition"] if fit else {}


def _wide(draw: Callable[..., object], source: object, names: Sequence[str]) -> list[Panel]:
    across = {1: 1, 2: 2, 4: 2}.get(len(names), 3)
    size = across, 270 if across < 3 else 200
    return [Panel(partial(draw, source, name), *size) for name in names[:MOST_SERIES]]


def _outlook(paths: Paths, names: Sequence[str]) -> str:
    last = {name: courses.bands_of(paths)[name].iloc[-1] for name in names[:2]}
    parts = [f"{name} to be {wording.in_words(*x[fit_parts.ESTIMATE])}" for name, x in last.items()]
    return f"{' and '.join(parts)} for {wording.moment(paths.times[-1], paths.time_name)}."


def _forecast_cards(paths: Paths, names: Sequence[str]) -> Iterator[KeyFact]:
    for name in names:
        table = courses.bands_of(paths)[name][fit_parts.ESTIMATE]
        for row in sorted({0, len(table) - 1}):
            when = wording.moment(paths.times[row], paths.time_name)
            yield fit_parts.card(f"{name}, {when}", *table.iloc[row])


def _forecast_table(paths: Paths, name: str, folded: bool) -> PageTable:
    table, rows = courses.bands_of(paths)[name], []
    for time, row in zip(paths.times[:MOST_ROWS], table.itertuples(), strict=False):
        middle, low, high = wording.estimate(row.median, row.lower_95, row.upper_95)
        inner = wording.interval(row.median, row.lower_50, row.upper_50)
        rows.append((wording.moment(time), middle, inner, f"{low} to {high}"))
    label = f"Table of {name}" + f", first {MOST_ROWS} rows" * (len(table) > MOST_ROWS)
    header = paths.time_name, "Median", "50% interval", "95% interval"
    return PageTable(header, rows, folded=label * folded)


def _model_facts(fit: Fit) -> dict[str, object]:
    definition = fit.model["definition"]
    fixed = {k: x for k, x in definition["parameters"].items() if k not in fit.posterior}
    keys = "initial", "define", "flows", "update", "totals", "observe"
    parts = {key.capitalize(): wording.entries(definition.get(key, {})) for key in keys}
    rest = {key: definition.get(key) for key in ("dt", "time_unit", "t0", "covariates", "require")}
    return {"Fixed values": wording.entries(fixed), **parts, "Other": rest}
