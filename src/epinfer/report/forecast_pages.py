"""The pages of a line list's forecast and replay."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from epinfer.linelist.forecasting import Forecast
from epinfer.report import fit_parts, transmission, wording
from epinfer.report.blocks import Card, Finding, Level, Outline, Panel, Section, Table
from epinfer.tables import parse_date

MOST_DATES, MOST_FAILURES, RUNAWAY = 12, 6, 50
_SCENARIOS = {
    "all": "If transmission goes on as it last was",
    "known": "If the listed cases run their course, and those whom they infect infect nobody",
    "control": "If the listed cases are stopped {when}, and those whom they infect infect nobody",
}


def of_forecast(forecast: Forecast, on_the_fit: Sequence[Finding]) -> Outline:
    own = [Finding(Level.FAILED, text) for text in forecast.failures if not on_the_fit]
    known = {finding.text for finding in on_the_fit}
    own += [Finding(Level.CAUTION, text) for text in forecast.warnings if text not in known]
    own += [Finding(Level.NOTE, "The forecast allows for neither new imports nor immunity.")]
    as_of, horizon = (
        forecast.settings["as_of"],
        wording.counted(forecast.settings["horizon"], "day"),
    )
    ended = wording.chance(forecast.no_further_case)
    return Outline(
        kind="Forecast from a line list",
        title=f"The {horizon} after {wording.moment(as_of)}",
        answer=_outlook(forecast),
        cards=[total_card(forecast), Card("No further case, ever", ended, "probability")],
        findings=[*on_the_fit, *own, *runaway(forecast)],
        sections=[section(forecast, brief=False), _record(forecast)],
    )


def of_replay(replay: Forecast) -> Outline:
    totals, horizon = replay.totals, wording.counted(replay.settings["horizon"], "day")
    judged = totals.dropna(subset="observed")
    held = int(judged["observed"].between(judged["lower_95"], judged["upper_95"]).sum())
    answer = f"{held} of {len(judged)} forecasts held the true total in their 95% interval."
    rows = [
        (
            wording.moment(row.as_of),
            f"{row.cases:,}",
            wording.bracketed(row.R_median, row.R_lower_95, row.R_upper_95),
            wording.bracketed(row.median, row.lower_95, row.upper_95),
            "not yet known" if pd.isna(row.observed) else f"{row.observed:,.0f}",
        )
        for row in totals.itertuples()
    ]
    table = Table(("As of", "Cases", "Latest R", "Forecast (95%)", "What happened"), rows)
    dates = list(totals["as_of"])[:: -(-len(totals) // MOST_DATES)]
    each = [partial(transmission.further_cases, replay, "cumulative", as_of=x) for x in dates]
    findings = [Finding(Level.FAILED, text) for text in replay.failures[:MOST_FAILURES]]
    if more := replay.failures[MOST_FAILURES:]:
        findings += [Finding(Level.FAILED, f"And {len(more):,} more, listed in run.json.")]
    findings = findings or [Finding(Level.PASSED, "Every refit passed its diagnostics.")]
    missed = f"{len(judged) - held} of {len(judged)} forecasts missed. Expect about 1 in 20 to."
    findings += [Finding(Level.CAUTION, missed)] * (held < 0.9 * len(judged))
    return Outline(
        kind="Replay of a line list",
        title=f"Forecasts {horizon} ahead, made {wording.span(totals['as_of'])}",
        answer=answer if len(judged) else "The list ends too soon to judge any of the forecasts.",
        findings=[*findings, *(Finding(Level.NOTE, text) for text in replay.warnings)],
        sections=[
            Section(
                "Totals",
                f"{_scenario(replay)}.",
                [Panel(partial(transmission.replayed_totals, replay), 1, 260)],
                [table],
            ),
            Section("Date by date", "Further cases, added up.", [Panel(draw) for draw in each]),
            _record(replay),
        ],
    )


def section(forecast: Forecast, brief: bool = True) -> Section:
    text = f"Cases not yet in the list, from {forecast.settings['paths']:,} simulated futures."
    if brief:
        text = f"{_outlook(forecast)} For other scenarios, use epinfer linelist forecast."
    draws = [partial(transmission.further_cases, forecast, x) for x in ("onsets", "cumulative")]
    daily, total = (
        table for _, table in transmission.ahead(forecast.table).groupby("quantity", sort=False)
    )
    rows = [
        (
            wording.moment(day.date),
            *(wording.bracketed(x.median, x.lower_95, x.upper_95) for x in (day, so_far)),
        )
        for day, so_far in zip(daily.itertuples(), total.itertuples(), strict=True)
    ]
    table = Table(("Date", "Onsets (95%)", "In all (95%)"), rows, folded="Day by day")
    return Section("Forecast", text, [Panel(draw, 2, 250) for draw in draws], [table])


def runaway(forecast: Forecast) -> list[Finding]:
    """Numbers far beyond the list are arithmetic, and should not pass for a prediction."""
    listed = len(forecast.fit.tables["cases"]) if forecast.fit else float("inf")
    text = (
        f"The forecast's interval passes {RUNAWAY} times the size of the list. It allows for no "
        "immunity or control, so read its later days as a sign of growth and not as counts."
    )
    return [Finding(Level.CAUTION, text)] * bool(
        forecast.totals["upper_95"].max() > RUNAWAY * listed
    )


def total_card(forecast: Forecast, proviso: str = "") -> Card:
    total = forecast.totals.iloc[-1]
    label = f"More cases by {wording.moment(total['date'])}{proviso}"
    return fit_parts.card(label, *total[["median", "lower_95", "upper_95"]])


def _outlook(forecast: Forecast) -> str:
    total = forecast.totals.iloc[-1]
    noun = " more case" + "s" * int(total["median"] != 1)
    count = wording.in_words(total["median"], total["lower_95"], total["upper_95"], unit=noun)
    return (
        f"{_scenario(forecast)}, expect {count} by {wording.moment(total['date'])}. The chance of "
        f"no further case is {wording.chance(forecast.no_further_case)}."
    )


def _scenario(forecast: Forecast) -> str:
    control = forecast.settings["control"]
    when = "at once" if control is None else "on their own dates"
    if control is not None and not hasattr(control, "items"):
        when = f"from {wording.moment(parse_date(control))}"
    return _SCENARIOS[forecast.settings["scenario"]].format(when=when)


def _record(forecast: Forecast) -> Section:
    """Control dates by case are left out, as they may name cases that the fit does not hold."""
    settings = {
        k: x for k, x in forecast.settings.items() if k not in ("control", "as_of", "model")
    }
    facts = [("Settings", f"{wording.setting(settings)}; seed {forecast.seed}")]
    facts += [("Model", wording.setting(forecast.settings.get("model", "")))]
    return Section("How this was made", facts=[fact for fact in facts if fact[1]])
