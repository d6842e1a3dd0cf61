"""The page of a line list's fit."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from epinfer.checks.predictive.result import PredictiveCheck, stored_check
from epinfer.errors import InputError
from epinfer.linelist.data.cases import Cases, bounded, day_date, middles
from epinfer.linelist.data.pseudonyms import shown_ids
from epinfer.linelist.results.outlook import stored_forecast
from epinfer.linelist.results.stored import as_reported, likeliest_sources, no_answer, restore
from epinfer.linelist.results.withholding import reporting_unknown, windows_tell
from epinfer.linelist.results.young import too_young
from epinfer.report import wording
from epinfer.report.figures import cases, delays, posteriors, transmission
from epinfer.report.pages import fit_parts, forecast_pages
from epinfer.report.pages.blocks import Finding, KeyFact, Level, Outline, PageTable, Panel, Section
from epinfer.results import Fit

MOST_ROWS, LARGEST = 200, 5
MEANINGS = {
    "mu_inc": "Incubation: location on the log scale",
    "sigma_inc": "Incubation: spread on the log scale",
    "skew_inc": "Incubation: skew of the log; 0 is lognormal, and -0.6 near Weibull",
    "mu_delta": "Mean days from onset to transmission",
    "sigma_delta": "Sd of days from onset to transmission",
    "skew_delta": "Skew of days from onset to transmission",
    "log_R_init": "Log of R at the start",
    "sigma_rw": "How far log R moves in a generation, or in a week if the walk is weekly",
    "phi_inv_sqrt": "1 / √k",
    "log_R_step": "Change in log R at the date",
    "log_R_drop": "Fall in log R at the date",
    "mu_rep": "Reporting delay at the start: mean of the log",
    "sigma_rep": "Reporting delay: sd of the log",
    "skew_rep": "Reporting delay: skew of the log",
    "sigma_rep_rw": "Sd of a week's change in the log of the reporting delay",
    "report_mean": "Mean days from onset to report, at the latest pace",
    "R_recent": "R at the last onset that the data inform",
    "q": "Share of local cases that are traced",
    "k": "Dispersion; under 1 means superspreading",
    "incubation_mean": "Mean incubation, days",
    "incubation_q95": "Days by which 95% fall ill",
    "incubation_q99": "Days by which 99% fall ill",
    "serial_mean": "Mean serial interval, days",
    "serial_sd": "Sd of the serial interval, days",
    "generation_mean": "Mean generation interval, days",
    "presymptomatic_share": "Share of transmission before onset",
}
IN_DAYS = {
    "incubation_mean": "Mean incubation",
    "incubation_q95": "95% are ill within",
    "serial_mean": "Mean serial interval",
    "report_mean": "Onset to report, lately",
}


def of_fit(fit: Fit) -> Outline:
    """Outline the page of a line list's fit."""
    listed, whole = cases.cases_of(fit), holds_model(fit)
    page = partial(Outline, kind="Fit of a line list", title=title(listed), findings=_findings(fit))
    record = fit_parts.record(fit, _model_facts(fit, listed))
    if no_answer(fit):
        cause = "The list is too young" if too_young(fit) else "The run was too short"
        answer = f"{cause} to give R, the delays or a forecast."
        return page(answer=answer, sections=[*_list_sections(fit, listed), record])
    names = posteriors.scalars(fit)
    fitted = [name for name in names if name in fit.model["parts"]["priors"]]
    told = [*_on_r(fit), *_on_delays(fit), *_on_spread(fit)]
    sentences, cards = [text for text, _ in told if text], [card for _, card in told]
    if ahead := stored_forecast(fit):
        prompt = whole and reporting_unknown(restore(fit)[0], listed)
        proviso = ", if none is reported late" if prompt else ""
        cards.append(forecast_pages.total_card(ahead, proviso))
    answer = " ".join(["This fit failed its checks."] * (not fit.ok) + sentences)
    return page(
        answer=answer if sentences else fit_parts.answer(fit, fit_parts.in_sum(fit)),
        cards=cards,
        sections=[
            *_r_section(fit),
            *([forecast_pages.section(ahead)] if ahead else []),
            *_list_sections(fit, listed),
            *_check_sections(fit, stored_check(fit), whole),
            fit_parts.estimates(fit, MEANINGS, "Meaning"),
            *fit_parts.parameter_sections(fit, fitted or names, fitted, pairs=3),
            record,
        ],
    )


def title(listed: Cases) -> str:
    count, onsets = wording.counted(len(listed), "case"), listed.onset[bounded(listed.onset)]
    if not listed.complete:
        return f"{count}, as of {wording.moment(listed.as_of)}"
    if not len(onsets):
        return count
    ends = np.floor([onsets.min(), onsets.max() - 1e-3]).astype("datetime64[D]")
    return f"{count}, {wording.span(ends)}"


def holds_model(fit: Fit) -> bool:
    """Test whether a fit can rebuild its model, as it cannot the user's own parts."""
    try:
        restore(fit)
    except InputError:
        return False
    return True


def _findings(fit: Fit) -> list[Finding]:
    text = "This fit holds no share behind spread or forecast. In Python, check_fit adds them."
    lacking = "rt" in fit.outputs and "spread" not in fit.tables and not no_answer(fit)
    notes = [Finding(Level.NOTE, text)] * (lacking and holds_model(fit))
    return [*fit_parts.findings(as_reported(fit), fit.passed), *notes]


def _on_r(fit: Fit) -> Iterator[tuple[str, KeyFact]]:
    """Tell R on the first and last dates that the data inform."""
    if "rt" not in fit.outputs:
        return
    table = transmission.observed_rt(fit).set_index("date")
    table = table.loc[~table["prior_driven"], fit_parts.ESTIMATE]
    if table.empty:
        yield (
            "The list is too short to estimate R.",
            KeyFact("R", "Unknown", "it rests on the prior"),
        )
        return
    (first, start), (last, end) = ((wording.moment(table.index[i]), table.iloc[i]) for i in (0, -1))
    if fit.model["parts"]["rt"] == "constant" or first == last:
        when = "" if first != last else f" on {last}"
        text = f"On average a case infected {wording.in_words(*end, unit=' others')}{when}."
        yield text, fit_parts.card(f"R{when}", *end)
        return
    text = f"R was {wording.in_words(*end)} on {last}, the last onset that the data inform."
    yield "", fit_parts.card(f"R on {first}", *start)
    yield text, fit_parts.card(f"R on {last}", *end)


def _on_delays(fit: Fit) -> Iterator[tuple[str, KeyFact]]:
    """Tell the delays. Without telling windows, only the serial interval comes from the data."""
    found, exposed = fit_parts.bounds(fit), windows_tell(cases.cases_of(fit))
    lead = "incubation_mean" if exposed else "serial_mean"
    for name, label in IN_DAYS.items():
        if name in found and (exposed or name in (lead, "report_mean")):
            text = f"The {label.lower()} is {wording.in_words(*found[name], unit=' days')}."
            yield text * (name == lead), fit_parts.card(label, *found[name], unit=" days")
    if exposed and "presymptomatic_share" in found:
        yield "", _share_card("Transmission before onset", *found["presymptomatic_share"])


def _on_spread(fit: Fit) -> Iterator[tuple[str, KeyFact]]:
    if "spread" in fit.tables:
        shares = fit.tables["spread"].set_index("transmission").loc[0.8, fit_parts.ESTIMATE]
        card = _share_card("Cases behind 80% of spread", *shares)
        low, high = map(wording.percent, shares.iloc[1:])
        yield f"About {card.value} of cases ({low} to {high}) cause 80% of spread.", card


def _share_card(label: str, *shares: float) -> KeyFact:
    middle, low, high = map(wording.chance, shares)
    return KeyFact(label, middle, f"{low} to {high} (95%)" if low != high else f"{low} (95%)")


def _r_section(fit: Fit) -> Iterator[Section]:
    if "rt" in fit.outputs:
        text = "How many people a case infects on average, by the date on which the case fell ill."
        draw = partial(transmission.reproduction_number, fit)
        yield Section("Reproduction number", text, [Panel(draw, 1, 260)])


def _list_sections(fit: Fit, listed: Cases) -> Iterator[Section]:
    undated = int(np.sum(~bounded(listed.onset)))
    text = f"Not shown: {wording.counted(undated, 'case')} with no onset date." * bool(undated)
    yield Section("Epidemic curve", text, [Panel(partial(cases.epidemic_curve, fit), 1, 220)])
    height = 70 + 15 * len(listed) if len(listed) <= cases.MOST_NAMED else 560
    drawn = [cases.exposure_windows] * bool(np.isfinite(listed.exposure).any())
    drawn += [cases.transmission_tree] * bool(listed.candidates.any())
    panels = [Panel(partial(draw, fit), len(drawn), height) for draw in drawn]
    if panels:
        text = "A row for each case."
        if "pseudonyms" in fit.outputs:
            text += " They are numbered by onset, and pseudonyms.csv has their ids."
        yield Section("Case by case", text, panels, list(_sources(fit, listed)), own_keys=True)


def _sources(fit: Fit, listed: Cases) -> Iterator[PageTable]:
    if "sources" in fit.outputs:
        table, shown = fit.outputs["sources"], dict(zip(listed.ids, shown_ids(listed), strict=True))
        rows = [
            (shown[x.id], shown[x.source], wording.chance(x.probability))
            for x in table.itertuples()
        ]
        label = "Candidate sources" + f", first {MOST_ROWS}" * (len(rows) > MOST_ROWS)
        yield PageTable(("Case", "Source", "Probability"), rows[:MOST_ROWS], 2, label)


def _check_sections(fit: Fit, check: PredictiveCheck | None, whole: bool) -> Iterator[Section]:
    histogram = transmission.cases_and_predictions
    draws = {name: partial(histogram, check, name) for name in check.series} if check else {}
    offspring = [draws.pop("offspring")] if "offspring" in draws else []
    curve = whole and delays.gives_incubation(fit)
    timings = [*draws.values(), *[partial(delays.incubation_curve, fit)] * curve]
    if timings:
        text = "Fitted counts allow for the width of windows, and for cases not yet seen."
        tables = [fit_parts.statistics_table(check)] if check else []
        panels = [Panel(draw, max(len(timings), 2), 220) for draw in timings]
        yield Section("Delays", text * bool(draws), panels, tables, own_keys=True)
    if "reporting" in fit.outputs:
        text = "The mean delay, were reporting to keep each date's pace. Long delays show late."
        yield Section("Reporting", text, [Panel(partial(delays.reporting_delay, fit), 1, 220)])
    if offspring:
        text = "How many others each case is recorded as infecting, and what the fit makes of it."
        if "spread" in fit.tables:
            offspring.append(partial(transmission.superspreading, fit))
        panels = [Panel(each, 2, 240) for each in offspring]
        yield Section("Superspreading", text, panels, list(_largest_sources(fit)), own_keys=True)


def _largest_sources(fit: Fit) -> Iterator[PageTable]:
    """Name those who infected most. Of several candidates, the likeliest counts."""
    listed = cases.cases_of(fit)
    sources, names = likeliest_sources(listed, fit), shown_ids(listed)
    counts = listed.counts(np.bincount(sources[sources >= 0], minlength=len(listed)))
    onsets = middles(listed.onset)
    rows = [
        (
            names[case],
            "Not known" if np.isnan(onsets[case]) else wording.moment(day_date(onsets[case])),
            f"{counts[case]:,.0f}",
            wording.percent(counts[case] / counts.sum()),
        )
        for case in np.argsort(-counts, kind="stable")[:LARGEST]
        if counts[case] > 1
    ]
    if rows:
        yield PageTable(("Largest sources", "Onset", "Infected", "Share of links"), rows, 2)


def _model_facts(fit: Fit, listed: Cases) -> dict[str, object]:
    parts = dict(fit.model["parts"])
    used = restore(fit)[0].parameters(listed) if holds_model(fit) else fit.posterior
    priors = {name: prior for name, prior in parts.pop("priors").items() if name in used}
    overview = listed.overview().removeprefix(f"{listed.name}, ")
    return {"List": overview, "Model": parts, "Priors": wording.entries(priors)}
