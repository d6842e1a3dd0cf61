"""Replays of real outbreaks with default settings, scored against what came."""

import time

import numpy as np
import pandas as pd
from harness import markdown, table, verdict

import epinfer as ei

BOUNDS = "lower_95", "lower_90", "lower_50", "median", "upper_50", "upper_90", "upper_95"
LEVELS = dict(zip(BOUNDS, (0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975), strict=True))
EARLIER = {
    "MERS": {
        "2015-06-01": (32, 43, 101, 206, 478, 1687, 2604),
        "2015-06-03": (179, 222, 467, 894, 1880, 6408, 9557),
        "2015-06-05": (145, 180, 406, 788, 1738, 6564, 10897),
        "2015-06-07": (448, 533, 1084, 1837, 3706, 12385, 18866),
        "2015-06-09": (461, 548, 1051, 1702, 3114, 9169, 14622),
    },
    "Epuyén": {
        "2018-12-06": (1, 2, 11, 23, 50, 162, 273),
        "2018-12-13": (3, 5, 15, 28, 50, 120, 173),
        "2018-12-20": (1, 2, 7, 14, 29, 82, 118),
        "2018-12-27": (3, 5, 12, 22, 39, 90, 129),
        "2019-01-03": (12, 16, 32, 50, 81, 173, 228),
        "2019-01-10": (15, 18, 36, 57, 92, 197, 241),
        "2019-01-17": (3, 4, 11, 19, 32, 60, 73),
    },
}
"""Each cut-off, with the forecast at `LEVELS` by the first release's defaults, from seed 1."""
HORIZONS = {"MERS": 7, "Epuyén": 28}


def score(quantiles, truth):
    """The weighted interval score on log(1 + x), of quantiles at `LEVELS` or of one number."""
    gaps, levels = np.log1p(quantiles) - np.log1p(truth), np.array(list(LEVELS.values()))
    return float(np.mean(2 * ((gaps > 0) - levels) * gaps))


def carried_forward(cases, horizon):
    """The cases that joined the list in its last week, scaled to the horizon."""
    listed = np.where(np.isfinite(cases.report[:, 1]), cases.report[:, 1], cases.onset[:, 1])
    return np.sum(listed > cases.cutoff - 7) * horizon / 7


def bracketed(median, low, high, style=",.0f"):
    return "" if np.isnan(median) else f"{median:{style}} ({low:{style}} to {high:{style}})"


def replayed(bench, cases, day, horizon):
    """One date's replay, and the least and most that came. Cases with no onset may have."""
    settings = bench.size({}, {"chains": 1, "draws": 50})
    made = ei.linelist.replay(ei.LineListModel(), cases, [day], horizon=horizon, seed=1, **settings)
    waiting = ~np.isin(cases.ids, cases.until(day).ids) & np.isinf(cases.onset[:, 1])
    least = int(made.totals["observed"].item())
    return made, (least, least + int(waiting.sum()))


def cut_off(bench, name, cases, day):
    began = time.process_time()
    made, came = replayed(bench, cases, day, HORIZONS[name])
    found, earlier = made.totals.iloc[0], EARLIER[name][day]
    ours, carried = (
        found[list(LEVELS)].to_numpy(float),
        carried_forward(cases.until(day), HORIZONS[name]),
    )
    scores = [
        score(x, np.mean(came)) for x in (carried if found.refused else ours, earlier, carried)
    ]
    return {
        "As of": f"{name}, {day}",
        "Cases": int(found.cases),
        "Came": " to ".join(map(str, dict.fromkeys(came))),
        "Forecast": bracketed(ours[3], ours[0], ours[-1]) or "Refused",
        "First release": bracketed(earlier[3], earlier[0], earlier[-1]),
        **dict(zip(("Score", "Its score", "Last week's"), scores, strict=True)),
        "CPU, s": time.process_time() - began,
        "held": ours[0] <= came[0] and came[1] <= ours[-1],
        "held before": earlier[0] <= came[0] and came[1] <= earlier[-1],
        "failed": not made.ok,
    }


def hard_cases(bench, mers):
    made, came = replayed(bench, mers, "2015-06-08", 7)
    total = made.totals.iloc[0]
    days = np.quantile(made.fit.posterior["incubation_mean"], [0.5, 0.025, 0.975])
    met = total.lower_95 <= 60 <= total.upper_95 and total["median"] < 200
    yield (
        "MERS, 2015-06-08: mean incubation",
        "7.4 in the end",
        bracketed(*days, ".1f"),
        verdict(days[1] < 7.4 < days[2]),
    )
    forecast = bracketed(total["median"], total.lower_95, total.upper_95)
    yield "Its next week", "{} to {}".format(*came), forecast, verdict(met)
    cases = ei.read_linelist(bench.input("faults/lists/reporting_speeds_up.csv"), complete=True)
    total = replayed(bench, cases, "2031-03-28", 7)[0].totals.iloc[0]
    forecast = bracketed(total["median"], total.lower_95, total.upper_95)
    met = total.lower_95 <= total.observed <= total.upper_95
    yield (
        "An invented list whose reporting speeds up: its next week",
        int(total.observed),
        forecast,
        verdict(met),
    )


def replays(bench):
    mers = {"contacts": bench.input("data/mers/contacts.csv"), "unlinked": "untraced"}
    lists = {
        "MERS": ei.read_linelist(bench.input("data/mers/linelist.csv"), complete=True, **mers),
        "Epuyén": ei.read_linelist(
            bench.input("data/epuyen/linelist.csv"), complete=True, sources="first"
        ),
    }
    rows = pd.DataFrame(
        cut_off(bench, name, cases, day)
        for name, cases in lists.items()
        for day in list(EARLIER[name])[: bench.size(None, 1)]
    )
    ours, earlier, carried = rows[["Score", "Its score", "Last week's"]].mean()
    refused, shown = (rows.Forecast == "Refused").sum(), rows.loc[:, :"CPU, s"]
    return markdown(
        """`replay` with default settings, on MERS in South Korea (`--contacts`, `--unlinked
        untraced`) 7 days ahead, and on Epuyén (`--sources first`) 28 days ahead. A case came if it
        was not yet listed and fell ill within the horizon. Cases with no onset date make that a
        range, which an interval must hold whole, and whose middle is scored. The score is the
        weighted interval score on log(1 + x), of the median and the 50%, 90% and 95% intervals. The
        first release assumed lognormal delays, one pace of reporting and a slow weekly walk; its
        forecasts were made once, and are kept in the script. Times are of one core, with any
        compiling.""",
        table(shown.columns, shown.itertuples(index=False)),
        f"""The 95% intervals held at {rows.held.sum()} of {len(rows)} cut-offs, against
        {rows["held before"].sum()} (10 are needed: {verdict(rows.held.sum() >= 10)}). {refused}
        were refused (at most 2: {verdict(refused <= 2)}), and {rows.failed.sum()} failed a
        check. The mean score is {ours:.2f}, against the first release's {earlier:.2f} (at most
        half: {verdict(ours <= earlier / 2)}) and {carried:.2f} for carrying the last week forward
        ({verdict(ours < carried)}). The model was designed with these two outbreaks in view, so
        expect less of it on others.""",
        table(("List", "Truth", "Estimate (95%)", "Held"), hard_cases(bench, lists["MERS"])),
    )
