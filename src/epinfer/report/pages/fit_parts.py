"""The parts that every fit's page has, whatever its model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.report import wording
from epinfer.report.figures import posteriors
from epinfer.report.pages.blocks import Finding, KeyFact, Level, Outline, PageTable, Panel, Section
from epinfer.results import Fit
from epinfer.results.verdicts import Judged, findings_of

MOST_CARDS, MOST_PANELS, MOST_PAIRS, MOST_TRACES = 8, 18, 6, 6
ESTIMATE = ["median", "lower_95", "upper_95"]
Estimates = dict[str, tuple[float, float, float]]
"""A median and a 95% interval, by name."""


def of_any_fit(fit: Fit) -> Outline:
    """Outline the page of a black box's fit, or of one that holds no model."""
    priors, names = fit.model.get("priors", {}), posteriors.scalars(fit)
    return Outline(
        kind=f"Fit by {wording.method(fit.method)}",
        title=f"Estimates of {wording.listed(names, 3)}",
        answer=answer(fit, bounds(fit)),
        cards=cards(bounds(fit)),
        findings=findings(fit, fit.passed),
        sections=[estimates(fit, priors), *parameter_sections(fit, names), record(fit)],
    )


def answer(fit: Fit, found: Estimates) -> str:
    """Put the first two estimates into a sentence."""
    parts = [f"{name} at {wording.in_words(*found[name])}" for name in list(found)[:2]]
    subject = "The fit" if fit.ok else "A fit that failed its checks"
    return f"{subject} puts {' and '.join(parts)}."


def bounds(fit: Fit) -> Estimates:
    """Return each quantity's median and 95% interval."""
    return {x.parameter: (x.median, x.lower_95, x.upper_95) for x in fit.brief.itertuples()}


def card(label: str, middle: float, low: float, high: float, unit: str = "") -> KeyFact:
    shown = wording.estimate(middle, low, high)
    return KeyFact(label, shown[0] + unit, f"{shown[1]} to {shown[2]} (95%)")


def cards(found: Estimates) -> list[KeyFact]:
    return [card(name, *found[name]) for name in list(found)[:MOST_CARDS]]


def findings(result: Judged, passed: Sequence[str] = ()) -> list[Finding]:
    """Return a result's own verdict. A page adds nothing to it."""
    levels = {"Failed": Level.FAILED, "Caution": Level.CAUTION, "Note": Level.NOTE}
    found = [Finding(levels[label], text) for label, text in findings_of(result)]
    return [*found, *(Finding(Level.PASSED, text) for text in passed)]


def statistics_table(check: PredictiveCheck, folded: str = "Statistics checked") -> PageTable:
    rows = [
        (
            row.statistic + " (surprising)" * row.surprising,
            wording.estimate(row.observed, row.observed, row.observed)[0],
            wording.interval(row.median, row.lower_95, row.upper_95),
            wording.number(row.p_value, 2),
        )
        for row in check.summary().itertuples()
    ]
    return PageTable(("Statistic", "Data", "95% of simulations", "p"), rows, folded=folded)


def estimates(
    fit: Fit, meanings: Mapping[str, str], heading: str = "Prior", first: Sequence[str] = ()
) -> Section:
    """Tabulate the estimates, with convergence figures only where the draws are a chain's."""
    header, rows = ["Quantity", heading, "Median", "95% interval", "Effective draws", "R-hat"], []
    for row in fit.brief.itertuples():
        middle, low, high = wording.estimate(row.median, row.lower_95, row.upper_95)
        mixing = wording.number(np.round(row.ess_bulk), 1), f"{row.r_hat:.3f}".replace("nan", "n/a")
        meaning = wording.setting(meanings.get(row.parameter, ""))
        rows.append([row.parameter, meaning, middle, f"{low} to {high}", *mixing * fit.has_chains])
    rows.sort(key=lambda row: first.index(row[0]) if row[0] in first else len(first))
    return Section("Estimates", tables=[PageTable(header[: len(rows[0])], rows, words=2)])


def parameter_sections(
    fit: Fit, fitted: Sequence[str], shown: Sequence[str] = (), pairs: int = MOST_PAIRS
) -> Iterator[Section]:
    """Draw priors, pairs and traces: with many parameters, those that most need a look."""
    names = list(shown) or posteriors.scalars(fit)
    yield Section(
        "Prior and posterior",
        "The further a posterior departs from its prior, the more the data told."
        + " This fit holds no draws of its prior: in Python, check_fit adds them."
        * ("prior" not in fit.tables and not fit.checked)
        + some(MOST_PANELS, len(names)),
        [
            Panel(partial(posteriors.prior_and_posterior, fit, name), height=120)
            for name in names[:MOST_PANELS]
        ],
    )
    if tied := posteriors.closest_pairs(fit, list(fitted), pairs):
        text = "A slanted or curved cloud means that the data cannot pull the two apart."
        if math.comb(len(fitted), 2) > pairs:
            text += f" These are the {pairs} most closely tied pairs."
        panels = [Panel(partial(posteriors.pair, fit, x, y), height=210) for x, y in tied]
        yield Section("Pairs", text, panels)
    if fit.has_chains:
        ess = fit.summary().set_index("parameter")["ess_bulk"][list(fitted)].fillna(0)
        slowest = [name for name in fitted if name in ess.nsmallest(MOST_TRACES)]
        text = "Converged chains overlap and show no trend."
        text += f" These {MOST_TRACES} parameters mixed slowest." * (len(fitted) > MOST_TRACES)
        panels = [Panel(partial(posteriors.trace, fit, name), height=130) for name in slowest]
        yield Section("Traces", text, panels)


def record(fit: Fit, model: Mapping[str, object] | None = None) -> Section:
    """List what is needed to repeat a fit."""
    settings = {
        k: wording.span(np.array(x, "M")) if k == "knots" else x for k, x in fit.settings.items()
    }
    evidence = "" if fit.log_evidence is None else f"{fit.log_evidence:.2f}"
    facts = {
        "Method": f"{fit.method}, seed {fit.seed}",
        "Settings": settings,
        "Diagnostics": fit.diagnostics,
        "Log evidence": evidence.replace("-", wording.MINUS),
        "Software": fit.versions,
    }
    return how_made({**(model or {}), **facts})


def how_made(facts: Mapping[str, object]) -> Section:
    """Return a page's closing section, without the facts that are empty."""
    texts = [(name, wording.setting(value)) for name, value in facts.items()]
    return Section("How this was made", facts=[(name, text) for name, text in texts if text])


def some(most: int, count: int) -> str:
    """Return a sentence saying that only `most` are shown, if there are more."""
    return f" The first {most} of {count:,} are shown." * (count > most)
