"""The parts that every fit's page has, whatever its model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.distributions.packing import label_of
from epinfer.report import wording
from epinfer.report.figures import axes, posteriors
from epinfer.report.pages.blocks import Finding, KeyFact, Level, Outline, PageTable, Panel, Section
from epinfer.results import Fit
from epinfer.results.fit import MOST_PRINTED
from epinfer.results.verdicts import Judged, findings_of

MOST_CARDS, MOST_PANELS, MOST_PAIRS, MOST_TRACES = 8, 18, 6, 6
ESTIMATE = ["median", "lower_95", "upper_95"]
MOST_ROWS = 500


class Span(NamedTuple):
    """How a parameter's medians range over its levels."""

    least: str
    most: str
    least_at: str
    most_at: str
    levels: int


Estimate = tuple[float, float, float] | Span
"""A median and a 95% interval, or for a quantity with levels their span."""
Estimates = dict[str, Estimate]


def of_any_fit(fit: Fit) -> Outline:
    """Outline the page of a black box's fit, or of one that holds no model."""
    priors, names = fit.model.get("priors", {}), posteriors.scalars(fit)
    return Outline(
        kind=f"Fit by {wording.method(fit.method)}",
        title=f"Estimates of {wording.listed(posteriors.wholes(fit), 3)}",
        answer=answer(fit, in_sum(fit)),
        cards=cards(in_sum(fit)),
        findings=findings(fit, fit.passed),
        sections=[estimates(fit, priors), *parameter_sections(fit, names), record(fit)],
    )


def answer(fit: Fit, found: Estimates) -> str:
    """Put the first two estimates into a sentence."""
    parts = [f"{name} at {in_words(found[name])}" for name in list(found)[:2]]
    subject = "The fit" if fit.ok else "A fit that failed its checks"
    return f"{subject} puts {' and '.join(parts)}."


def in_words(x: Estimate) -> str:
    if isinstance(x, Span):
        return f"{x.least} ({x.least_at}) to {x.most} ({x.most_at})"
    return wording.in_words(*x)


def bounds(fit: Fit) -> dict[str, tuple[float, float, float]]:
    """Return the median and 95% interval of each scalar and level."""
    return {x.parameter: (x.median, x.lower_95, x.upper_95) for x in fit.summary().itertuples()}


def in_sum(fit: Fit) -> Estimates:
    """Return each quantity's median and 95% interval, or the span of its levels."""
    table = fit.summary().set_index("parameter")[ESTIMATE]
    return {name: summed_up(table.loc[own]) for name, own in posteriors.wholes(fit).items()}


def summed_up(levels: pd.DataFrame) -> Estimate:
    """Return the one row of a table of `ESTIMATE`, or the span of its rows."""
    if len(levels) == 1:
        return tuple(levels.iloc[0])
    ends = levels["median"].sort_values().iloc[[0, -1]]
    _, least, most = wording.estimate(ends.iloc[0], *ends)
    return Span(least, most, label_of(ends.index[0]), label_of(ends.index[1]), len(levels))


def card(label: str, middle: float, low: float, high: float, unit: str = "") -> KeyFact:
    shown = wording.estimate(middle, low, high)
    return KeyFact(label, shown[0] + unit, f"{shown[1]} to {shown[2]} (95%)")


def cards(found: Estimates) -> list[KeyFact]:
    return [
        KeyFact(name, f"{x.least} to {x.most}", f"medians of {x.levels:,} levels")
        if isinstance(x, Span)
        else card(name, *x)
        for name, x in list(found.items())[:MOST_CARDS]
    ]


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
    header = ["Quantity", heading, "Median", "95% interval"]
    header += ["Effective draws", "R-hat"] * fit.has_chains
    table, groups = fit.summary().set_index("parameter"), posteriors.wholes(fit)

    def rows(names: Sequence[str]) -> Iterator[list[str]]:
        for row in table.loc[list(names)].itertuples():
            middle, low, high = wording.estimate(row.median, row.lower_95, row.upper_95)
            r_hat = f"{row.r_hat:.3f}".replace("nan", "n/a")
            mixing = wording.number(np.round(row.ess_bulk), 1), r_hat
            meaning = wording.setting(meanings.get(row.Index, ""))
            yield [row.Index, meaning, middle, f"{low} to {high}", *mixing * fit.has_chains]

    order = sorted(groups, key=lambda name: first.index(name) if name in first else len(first))
    short = [x for name in order if len(groups[name]) <= MOST_PRINTED for x in groups[name]]
    tables = [PageTable(header, [*rows(short)], words=2)] * bool(short)
    for name in (name for name in order if len(groups[name]) > MOST_PRINTED):
        label = f"Table of {name}, by level.{some(MOST_ROWS, len(groups[name]))}".rstrip(".")
        tables.append(PageTable(header, [*rows(groups[name][:MOST_ROWS])], 2, label))
    return Section("Estimates", tables=tables)


def parameter_sections(
    fit: Fit, fitted: Sequence[str], shown: Sequence[str] = (), pairs: int = MOST_PAIRS
) -> Iterator[Section]:
    """Draw priors, pairs and traces: with many parameters, those that most need a look."""
    groups = posteriors.wholes(fit)
    names = [name for name in shown or groups if name not in fit.dims]
    arrays = [name for name in shown or groups if name in fit.dims]
    plain = Section(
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
    yield from [plain] * bool(names)
    if arrays:
        draw, height = partial(posteriors.prior_and_posterior, fit), axes.rows_height
        panels = [Panel(partial(draw, x), 2, height(len(groups[x]))) for x in arrays[:MOST_PANELS]]
        yield Section("Parameters by level", some(MOST_PANELS, len(arrays)).strip(), panels)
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
