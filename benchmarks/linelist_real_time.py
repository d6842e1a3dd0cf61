"""Line-list fits to running outbreaks that break the model's assumptions."""

import numpy as np
import pandas as pd
from harness import markdown, table, verdict
from linelist_broken import DELAYS, FEATURES, HORIZON, broken
from linelist_replays import LEVELS, carried_forward, score

import epinfer as ei
from epinfer.linelist.results.young import too_young

QUANTITIES = {
    "R_recent": "R",
    "incubation_mean": "Mean incubation",
    "incubation_q95": "Its 95th percentile",
    "serial_mean": "Mean serial interval",
    "report_mean": "Mean reporting delay",
}
SHORT_RUN = {"chains": 1, "warmup": 100, "draws": 200, "threads": 1}


def simulated_row(seed, sizes, days):
    outbreak = broken(seed, sizes, days)
    cases = ei.read_linelist(outbreak.table, as_of=outbreak.as_of.date(), outliers="keep")
    fit = ei.linelist.fit(ei.LineListModel(), cases, seed=seed, **SHORT_RUN)
    row = dict.fromkeys(outbreak.features, True) | {"All": True, "cases": len(cases)}
    row |= {"refused": bool(too_young(fit)) or "states" not in fit.tables}
    row |= {"cautioned": any("longest delays" in text for text in fit.cautions)}
    truths = outbreak.delays()
    if day := fit.diagnostics.get("R_date"):
        truths["R_recent"] = outbreak.r_on(day)
    for name in truths.keys() & fit.posterior.keys():
        row[name] = np.mean(fit.posterior[name] < truths[name])
    ill = outbreak.table.onset <= outbreak.as_of + pd.Timedelta(days=HORIZON)
    came = ill.sum() - len(cases)
    row["score"] = row["carried"] = score(carried_forward(cases, HORIZON), came)
    if not row["refused"]:
        ahead = ei.linelist.forecast(fit, horizon=HORIZON, paths=400, seed=seed, threads=1)
        quantiles = ahead.totals.iloc[0][list(LEVELS)].to_numpy(float)
        row |= {"held": quantiles[0] <= came <= quantiles[-1], "score": score(quantiles, came)}
    return row


def summary_row(name, rows):
    cover = (rows[name].dropna().between(0.05, 0.95).mean() for name in QUANTITIES)
    shares = (f"{x:.0%}" if len(rows) else "" for x in (*cover, rows.held.astype(float).mean()))
    return name, len(rows), *shares, f"{rows.score.mean():.2f} ({rows.carried.mean():.2f})"


def study(count, *design):
    rows = pd.DataFrame(simulated_row(seed, *design) for seed in range(count))
    return rows.reindex(
        columns=list(dict.fromkeys([*rows, *DELAYS, *FEATURES, *QUANTITIES, "held"]))
    )


def broken_assumptions(bench):
    usual, young = (
        study(bench.size(128, 2), (45, 79), (14, 28)),
        study(bench.size(32, 2), (8, 39), (5, 12)),
    )
    rows = [summary_row(name, usual[usual[name].notna()]) for name in ("All", *DELAYS, *FEATURES)]
    rows += [
        summary_row("Young", young),
        summary_row("Young, and cautioned", young[young.cautioned & ~young.refused]),
    ]
    least = min(usual[name].dropna().between(0.05, 0.95).mean() for name in QUANTITIES)
    return markdown(
        f"""Outbreaks from a separate simulator, with gamma or Weibull delays, skewed transmission,
        k of 0.5 and a first R from 1.5 to 3.5.
        Each of four further features is in half of them. On
        the day that an outbreak is recognised, the hazard of being reported may rise five-fold, and
        R may drop to 0.6. Windows may be 1, 3 or 7 days wide or absent, and 35% of cases untraced.
        The list is cut off 3 to 14 days later, with 45 to 79 cases; young ones are recognised in
        their first 11 days, and have 8 to 39. Each fit has the default model, with one chain of
        {SHORT_RUN["draws"]} draws. The table says how often 90% intervals cover, for R on the
        headline's date and for the delays, and how often the 95% forecast for {HORIZON} days held.
        Its score is [as above](#replays-of-real-outbreaks), with that of carrying the last week
        forward in brackets.""",
        table(("Outbreaks", "Fits", *QUANTITIES.values(), "Forecast", "Score"), rows),
        f"""Over all of the first kind, the least coverage is {least:.0%} (85% is needed:
        {verdict(least >= 0.85)}), and {usual.refused.sum()} were refused. Of the young,
        {young.refused.sum()} were.""",
    )
