"""The pages of a count model: its fit, its hidden states and its forecast."""

from collections.abc import Iterator, Sequence
from functools import partial

from epinfer.checks.predictive.result import stored_check
from epinfer.counts import states
from epinfer.counts.paths import Paths
from epinfer.errors import InputError
from epinfer.report import wording
from epinfer.report.figures import courses
from epinfer.report.pages import effort, fit_parts
from epinfer.report.pages.blocks import Card, Finding, Level, Outline, Panel, Section, Table
from epinfer.results import Fit
from epinfer.series import Problem
from epinfer.series.summary import summary

MOST_SERIES, MOST_HIDDEN, MOST_ROWS = 12, 12, 60


def of_fit(fit: Fit) -> Outline:
    problem, definition = states.problem_of(fit), fit.model["definition"]
    fitted, derived = problem.parameters.prior.names, list(definition.get("derived", ()))
    leading = [*derived[:1], *fitted[:1], *derived[1:], *fitted[1:]]
    written = {**definition["parameters"], **definition.get("derived", {})}
    meanings = {name: f"{'= ' * (name not in fitted)}{text}" for name, text in written.items()}
    return Outline(
        kind=f"Fit by {wording.method(fit.method)}",
        title=_title(fit),
        answer=fit_parts.answer(fit, leading),
        cards=fit_parts.cards(fit, [*derived[:4], *fitted]),
        findings=fit_parts.findings(fit, fit.passed),
        sections=[
            fit_parts.estimates(fit, meanings, "Prior or formula"),
            *_one_step(fit),
            *_simulations(fit),
            *_states(fit, problem),
            *fit_parts.parameter_sections(fit, fitted),
            fit_parts.record(fit, [("Data", summary(problem)), *_model_facts(fit)]),
        ],
    )


def of_paths(paths: Paths) -> Outline:
    fit, ahead = paths.fit, paths.kind == "forecast"
    columns = list(fit.model["definition"].get("observe", ())) if fit else []
    count, rows = next(iter(paths.values.values())).shape
    scenario = wording.listed(f"{k} = {x}" for k, x in paths.settings.get("scenario", {}).items())
    doubts = fit_parts.findings(paths, fit.passed if fit else ())
    facts = [("Paths", f"{count:,}, seed {paths.seed}"), *(_model_facts(fit) if fit else ())]
    made = Section("How this was made", facts=facts)
    if not ahead:
        answer = f"{count:,} paths that the outbreak may have taken, given all of the data."
        title = _title(fit) if fit else wording.span(paths.times, paths.time_name)
        return Outline("Hidden states", title, answer, doubts, [*_along(paths, columns), made])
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
                _wide([partial(courses.course, paths, name) for name in shown]),
                [_forecast_table(paths, name, len(shown) > 1 or rows > 14) for name in shown],
            ),
            *_hidden(paths, columns, ""),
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
    draws = [partial(courses.predictive_band, check, name) for name in check.series]
    yield Section(
        "Data and simulations",
        f"The fitted model, run {len(check.simulated):,} times from its start. Long stretches of "
        f"data outside the band point to a fault in it.{fit_parts.some(MOST_SERIES, len(draws))}",
        _wide(draws[:MOST_SERIES]),
        [fit_parts.statistics_table(check)],
    )


def _states(fit: Fit, problem: Problem) -> list[Section]:
    if (size := effort.paths(fit, problem)) is None:
        advice = "Too slow to draw for a report. The command epinfer states draws them."
        return [Section("Hidden states", advice)]
    try:
        paths = states.states(
            fit, draws=size[0], particles=size[1], seed=fit.seed, threads=1, progress=False
        )
    except InputError as error:
        return [Section("Hidden states", f"They could not be drawn. {error}")]
    doubts, known = (*paths.failures, *paths.cautions), (*fit.failures, *fit.cautions)
    notes = "".join(f" {text}" for text in doubts if not text.endswith(known))
    notes += " With so few, the pale band's edges are rough." * (size[0] < 200)
    text = f"What went on out of sight, from {size[0]:,} paths drawn given all of the data.{notes}"
    return list(_hidden(paths, problem.columns, text))


def _along(paths: Paths, columns: Sequence[str]) -> Iterator[Section]:
    if draws := [partial(courses.course, paths, name) for name in columns[:MOST_SERIES]]:
        text = "Fresh observations along each path. The paths follow the data, so this is no test."
        yield Section("Data", text, _wide(draws))
    yield from _hidden(paths, columns, "")


def _hidden(paths: Paths, columns: Sequence[str], text: str) -> Iterator[Section]:
    """Defined values come first, as a time-varying R is usually one."""
    definition = paths.fit.model["definition"] if paths.fit else {}
    names = [name for name in paths.values if name not in columns]
    names.sort(key=lambda name: name not in definition.get("define", ()))
    text += " A flow is the count in each row's interval." * ("flows" in definition)
    panels = [Panel(partial(courses.course, paths, n), height=160) for n in names[:MOST_HIDDEN]]
    if panels:
        yield Section("Hidden states", text + fit_parts.some(MOST_HIDDEN, len(names)), panels)


def _wide(draws: Sequence[partial]) -> list[Panel]:
    across = 1 if len(draws) == 1 else 2 if len(draws) in (2, 4) else 3
    return [Panel(draw, across, 270 if across < 3 else 200) for draw in draws]


def _outlook(paths: Paths, names: Sequence[str]) -> str:
    last = {name: courses.bands_of(paths)[name].iloc[-1] for name in names[:2]}
    parts = [
        f"{name} to be {wording.in_words(row['median'], row['lower_95'], row['upper_95'])}"
        for name, row in last.items()
    ]
    return f"{' and '.join(parts)} for {wording.moment(paths.times[-1], paths.time_name)}."


def _forecast_cards(paths: Paths, names: Sequence[str]) -> Iterator[Card]:
    for name in names:
        table = courses.bands_of(paths)[name][["median", "lower_95", "upper_95"]]
        for row in sorted({0, len(table) - 1}):
            when = wording.moment(paths.times[row], paths.time_name)
            yield fit_parts.card(f"{name}, {when}", *table.iloc[row])


def _forecast_table(paths: Paths, name: str, folded: bool) -> Table:
    table, rows = courses.bands_of(paths)[name], []
    for time, row in zip(paths.times[:MOST_ROWS], table.itertuples(), strict=False):
        middle, low, high = wording.estimate(row.median, row.lower_95, row.upper_95)
        inner = "{1} to {2}".format(*wording.estimate(row.median, row.lower_50, row.upper_50))
        rows.append((wording.moment(time), middle, inner, f"{low} to {high}"))
    label = f"Table of {name}" + f", first {MOST_ROWS} rows" * (len(table) > MOST_ROWS)
    header = paths.time_name, "Median", "50% interval", "95% interval"
    return Table(header, rows, folded=label * folded)


def _model_facts(fit: Fit) -> list[tuple[str, str]]:
    definition = fit.model["definition"]
    fixed = {k: x for k, x in definition["parameters"].items() if k not in fit.posterior}
    parts = {"Fixed values": fixed} | {
        key.capitalize(): definition.get(key, {})
        for key in ("initial", "define", "flows", "update", "totals", "observe")
    }
    facts = [
        (label, "\n".join(f"{name}: {wording.setting(text)}" for name, text in part.items()))
        for label, part in parts.items()
    ]
    rest = {key: x for key, x in definition.items() if key in ("dt", "time_unit", "t0")}
    rest |= {key: definition.get(key) for key in ("covariates", "require")}
    return [fact for fact in (*facts, ("Other", wording.setting(rest))) if fact[1]]
