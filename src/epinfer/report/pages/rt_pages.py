"""The pages of `rt`: for one place, and for several that are pooled or fitted apart."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from epinfer.groups import GroupFits
from epinfer.report import wording
from epinfer.report.figures import renewal
from epinfer.report.pages import fit_parts
from epinfer.report.pages.blocks import KeyFact, Outline, PageTable, Panel, Section
from epinfer.results import Fit

MOST_PLACES, MOST_FINDINGS = 12, 12
KIND = "Reproduction number"
Tables = Mapping[str, pd.DataFrame]


def of_fit(fit: Fit) -> Outline:
    """Outline the page of one run of `rt`."""
    tables, about = {**fit.outputs, "fitted": fit.tables["fitted"]}, fit.model["rt"]
    findings, closing = fit_parts.findings(fit, fit.passed), [*_closing(fit)]
    if about["places"]:
        group = tables["rt"].columns[0]
        own = [name for name, table in tables.items() if name != "data" and group in table]
        split = {name: dict(iter(tables[name].groupby(group, sort=False))) for name in own}
        places = {x: {name: split[name][x] for name in own} for x in split["rt"]}
        sections = _of_places(places, about)
        return Outline(
            KIND, _title(places, "pooled"), _counted(places), findings, [*sections, *closing]
        )
    latest = tables["latest"].iloc[0]
    lead = "R" if fit.ok else "By a fit that failed its checks, R"
    return Outline(
        kind=KIND,
        title=f"R from {wording.span(tables['rt'].iloc[:, 0], _unit(tables))}",
        answer=f"{lead} was {wording.in_words(*latest[fit_parts.ESTIMATE])} on {_day(tables)}. The "
        f"chance that it was above 1 is {wording.chance(latest['chance_growing'])}.",
        cards=[*_cards(tables, about)],
        findings=findings,
        sections=[*_of_one(tables, about), *closing],
    )


def of_groups(fits: GroupFits) -> Outline:
    """Outline the page of places that were fitted apart."""
    places = {x: {**fit.outputs, "fitted": fit.tables["fitted"]} for x, fit in fits.items()}
    failed = {name for name, fit in fits.items() if not fit.ok}
    places = {name + " (failed)" * (name in failed): x for name, x in places.items()}
    sections = _of_places(places, next(iter(fits.values())).model["rt"])
    answer = f"{_counted(places)} Each place's folder has its own report."
    findings = fit_parts.findings(fits)[:MOST_FINDINGS]
    return Outline(KIND, _title(places, "fitted apart"), answer, findings, [*sections])


def _unit(tables: Tables) -> str:
    return "day" * ("day" in tables["rt"])


def _day(tables: Tables, name: str = "latest") -> str:
    return wording.moment(tables[name][_unit(tables) or "date"].iloc[-1], _unit(tables))


def _last(table: pd.DataFrame) -> tuple[float, float, float]:
    middle, low, high = map(float, table[fit_parts.ESTIMATE].iloc[-1])
    return middle, low, high


def _cards(tables: Tables, about: Mapping) -> Iterator[KeyFact]:
    yield fit_parts.card(f"R on {_day(tables)}", *_last(tables["latest"]))
    middle, low, high = _last(tables["growth"])
    percent = [100 * math.expm1(x) for x in (middle, low, high)]
    yield fit_parts.card("Growth a day", percent[0], percent[1], percent[2], "%")
    days = [wording.number(math.log(2) / max(abs(x), 1e-9), 2) for x in (middle, low, high)]
    span = f"{days[2]} to {days[1]}" if low > 0 else f"{days[1]} to {days[2]}"
    detail = (
        f"{span} (95%)" if low * high > 0 else f"It may be {'falling' if middle > 0 else 'growing'}"
    )
    yield KeyFact("Doubling time" if middle > 0 else "Halving time", f"{days[0]} days", detail)
    if about["late"]:
        yield fit_parts.card(f"Nowcast for {_day(tables, 'nowcast')}", *_last(tables["nowcast"]))


def _of_one(tables: Tables, about: Mapping) -> Iterator[Section]:
    def panel(name: str, title: str, rule: float | None, across: int) -> Panel:
        draw = partial(renewal.estimate, tables[name], title, rule, about["delay"])
        return Panel(draw, across, 270 if across == 1 else 200)

    text = "By date of infection, with only the infections that are ever counted."
    text += " The shaded days' infections have mostly yet to show in the counts." * (
        about["delay"] >= 1
    )
    yield Section("Transmission", text, [panel("rt", KIND, 1, 1)], [_rows(tables, "rt", "R")])
    infections = panel("infections", f"Infections a {about['unit']}", None, 2)
    yield Section("Infections", "", [infections, panel("growth", "Growth rate a day", 0, 2)])
    if about["late"]:
        draw = partial(renewal.nowcast, tables["nowcast"], tables["fitted"], "Cases")
        text = "What the latest counts will come to, once the late reports are in."
        yield Section("Nowcast", text, [Panel(draw, 1, 250)], [_rows(tables, "nowcast", "Cases")])
    draw = partial(renewal.counts, tables["fitted"], tables["forecast"], "Cases")
    text = "The forecast lets growth wander on as it has. It allows for no immunity or new measure."
    yield Section(
        "Fit and forecast", text, [Panel(draw, 1, 270)], [_rows(tables, "forecast", "Cases")]
    )


def _rows(tables: Tables, name: str, heading: str) -> PageTable:
    table, unit = tables[name][-14:] if name != "forecast" else tables[name][:60], _unit(tables)
    figures = table[fit_parts.ESTIMATE].astype(float).to_numpy()
    rows = [
        (wording.moment(time, unit), wording.bracketed(*row))
        for time, row in zip(table[unit or "date"], figures, strict=True)
    ]
    return PageTable(("Date", f"{heading} (95%)"), rows, folded="As a table")


def _title(places: Mapping[str, Tables], how: str) -> str:
    return f"R in {wording.counted(len(places), 'place')}, {how}"


def _counted(places: Mapping[str, Tables]) -> str:
    chances = [x["latest"]["chance_growing"].iloc[0] for x in places.values()]
    above, below = sum(x >= 0.9 for x in chances), sum(x <= 0.1 for x in chances)
    return (
        f"With a chance of 90% or more, infections are growing in {above or 'none'} of the "
        f"{wording.counted(len(places), 'place')}, and shrinking in {below or 'none'}."
    )


def _of_places(places: Mapping[str, Tables], about: Mapping) -> Iterator[Section]:
    ranked = sorted(places, key=lambda name: -_last(places[name]["latest"])[0])
    rows = [
        (
            name,
            _day(places[name]),
            wording.bracketed(*_last(places[name]["latest"])),
            wording.chance(places[name]["latest"]["chance_growing"].iloc[0]),
            wording.bracketed(*_last(places[name]["forecast"][:1])),
        )
        for name in ranked
    ]
    header = "Place", "Date", "R (95%)", "Chance above 1", f"Cases the next {about['unit']} (95%)"
    yield Section("The latest R", tables=[PageTable(header, rows, words=2)])
    shown = {name: places[name] for name in ranked[:MOST_PLACES]}
    some = fit_parts.some(MOST_PLACES, len(places))
    draws = [
        partial(renewal.estimate, x["rt"], name, 1, about["delay"]) for name, x in shown.items()
    ]
    yield Section("Transmission", f"R by date of infection.{some}", [*map(Panel, draws)])
    if about["late"]:
        draws = [partial(renewal.nowcast, x["nowcast"], x["fitted"], k) for k, x in shown.items()]
        yield Section("Nowcast", some, [*map(Panel, draws)])
    draws = [partial(renewal.counts, x["fitted"], x["forecast"], k) for k, x in shown.items()]
    yield Section("Fit and forecast", some, [*map(Panel, draws)])


def _closing(fit: Fit) -> Iterator[Section]:
    priors = fit.model["definition"]["parameters"]
    meanings = {
        name: prior.get("prior", "") if isinstance(prior, Mapping) else prior
        for name in fit.scalars
        if (prior := priors.get(name.partition("[")[0]))
    }
    yield fit_parts.estimates(fit, meanings)
    yield fit_parts.record(fit, {"Data": fit.model["rt"]["read"], "Model": fit.model["text"]})
