"""The pages of a line list's forecast and replay."""

from dataclasses import replace
from functools import partial

import pandas as pd

from epinfer.linelist.forecasting import Forecast, runaway
from epinfer.linelist.replaying import held
from epinfer.report import wording
from epinfer.report.figures import transmission
from epinfer.report.pages import fit_parts
from epinfer.report.pages.blocks import KeyFact, Outline, PageTable, Panel, Section
from epinfer.tables import parse_date

MOST_DATES, MOST_FAILURES = 12, 6
_SCENARIOS = {
    "all": "If every generation transmits",
    "known": "If the listed cases run their course, and those whom they infect infect nobody",
    "control": "If the listed cases are stopped {when}, and those whom they infect infect nobody",
}


def of_forecast(forecast: Forecast) -> Outline:
    """Outline the page of a line list's forecast or replay."""
    if "as_of" in forecast.table:
        return _of_replay(forecast)
    as_of = forecast.settings["as_of"]
    horizon = wording.counted(forecast.settings["horizon"], "day")
    ended = wording.chance(forecast.no_further_case)
    return Outline(
        kind="Forecast from a line list",
        title=f"The {horizon} after {wording.moment(as_of)}",
        answer=_outlook(forecast),
        cards=[total_card(forecast), KeyFact("No further case, ever", ended, "probability")],
        findings=fit_parts.findings(forecast, forecast.fit.passed if forecast.fit else ()),
        sections=[section(forecast, brief=False), _record(forecast)],
    )


def _of_replay(replay: Forecast) -> Outline:
    """Outline the page of a replay."""
    totals, horizon = replay.totals, wording.counted(replay.settings["horizon"], "day")
    right, judged = held(totals)
    answer = f"{right} of {judged} forecasts held the true total in their 95% interval."
    rows = [
        (
            wording.moment(row.as_of),
            f"{row.cases:,}",
            wording.bracketed(row.R_median, row.R_lower_95, row.R_upper_95, "Not given")
            + ("" if pd.isna(day := getattr(row, "R_date", None)) else f", {wording.moment(day)}"),
            wording.bracketed(row.median, row.lower_95, row.upper_95, "No forecast"),
            "not yet known" if pd.isna(row.observed) else f"{row.observed:,.0f}",
        )
        for row in totals.itertuples()
    ]
    table = PageTable(("As of", "Cases", "Latest R", "Forecast (95%)", "What happened"), rows)
    dates = list(totals.dropna(subset="median")["as_of"])
    each = [
        Panel(partial(transmission.further_cases, replay, "cumulative", as_of=when))
        for when in dates[:: max(-(-len(dates) // MOST_DATES), 1)]
    ]
    together = [Panel(partial(transmission.replayed_totals, replay), 1, 260)] * bool(dates)
    failures, more = replay.failures[:MOST_FAILURES], len(replay.failures) - MOST_FAILURES
    failures += (f"And {more:,} more, listed in run.json.",) * (more > 0)
    passed = ["Every refit passed its diagnostics."] * (not failures)
    return Outline(
        kind="Replay of a line list",
        title=f"Forecasts {horizon} ahead, made {wording.span(totals['as_of'])}",
        answer=answer if judged else "No forecast can be set beside what happened.",
        findings=fit_parts.findings(replace(replay, failures=failures), passed),
        sections=[
            Section("Totals", f"{_scenario(replay)}.", together, [table]),
            *[Section("Date by date", "Further cases, added up.", each)] * bool(dates),
            _record(replay),
        ],
    )


def section(forecast: Forecast, brief: bool = True) -> Section:
    """Draw and tabulate a forecast. It is `brief` as part of a fit's page."""
    text = f"Cases not yet in the list, from {forecast.settings['paths']:,} simulated futures."
    if brief:
        text = f"{_outlook(forecast)} For other scenarios, use epinfer linelist forecast."
    text += " The forecast allows for neither new imports nor immunity."
    if brief and forecast.fit:  # A forecast's own page has this among its findings.
        text = " ".join([text, *runaway(forecast.totals, len(forecast.fit.tables["cases"]))])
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
    table = PageTable(("Date", "Onsets (95%)", "In all (95%)"), rows, folded="Day by day")
    return Section("Forecast", text, [Panel(draw, 2, 250) for draw in draws], [table])


def total_card(forecast: Forecast, proviso: str = "") -> KeyFact:
    total = forecast.totals.iloc[-1]
    label = f"More cases by {wording.moment(total['date'])}{proviso}"
    return fit_parts.card(label, *total[fit_parts.ESTIMATE])


def _outlook(forecast: Forecast) -> str:
    total = forecast.totals.iloc[-1]
    noun = " more case" + "s" * int(total["median"] != 1)
    count = wording.in_words(*total[fit_parts.ESTIMATE], unit=noun)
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
    """List the settings, without control dates, which may name cases that the fit does not hold."""
    settings = {
        k: x for k, x in forecast.settings.items() if k not in ("control", "as_of", "model")
    }
    text = f"{wording.setting(settings)}; seed {forecast.seed}"
    return fit_parts.how_made({"Settings": text, "Model": forecast.settings.get("model", "")})
