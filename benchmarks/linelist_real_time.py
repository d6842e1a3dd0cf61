"""Line-list fits while an outbreak runs: on real ones, and on simulated ones that misbehave."""

import numpy as np
import pandas as pd
from linelist_broken import HORIZON, broken

import epinfer as ei
from epinfer.linelist.results.young import too_young

LEVELS = {
    "lower_95": 0.025,
    "lower_90": 0.05,
    "lower_50": 0.25,
    "median": 0.5,
    "upper_50": 0.75,
    "upper_90": 0.95,
    "upper_95": 0.975,
}
QUANTITIES = {
    "R_recent": "R",
    "incubation_mean": "Mean incubation",
    "incubation_q95": "Its 95th percentile",
    "serial_mean": "Mean serial interval",
    "report_mean": "Mean reporting delay",
}
SHORT_RUN = {"chains": 1, "warmup": 100, "draws": 200, "threads": 1}


def score(quantiles, truth):
    """The weighted interval score on log(1 + x), of the quantiles at `LEVELS`."""
    gaps, levels = np.log1p(quantiles) - np.log1p(truth), np.array(list(LEVELS.values()))
    return float(np.mean(2 * ((gaps > 0) - levels) * gaps))


def carried_forward(cases, horizon):
    """The cases that joined the list in its last week, scaled to the horizon."""
    listed = np.where(np.isfinite(cases.report[:, 1]), cases.report[:, 1], cases.onset[:, 1])
    return np.sum(listed > cases.cutoff - 7) * horizon / 7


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
        row |= {"error": np.log1p(quantiles[3]) - np.log1p(came)}
    return row | {"divergences": fit.diagnostics["divergences"]}
