"""Line-list fits to many seeds and simulated outbreaks: convergence, bias and calibration."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
from harness import markdown, table
from linelist_lists import CONSTANT, REPORTS, SHORT, outbreaks, paired, untidy, widened

import epinfer as ei
from epinfer.linelist.results.young import too_young

DEFAULT, WALK = ei.LineListModel(), ei.LineListModel(rt="walk")
GROWING = SHORT | {"log_R_init": math.log(2), "phi_inv_sqrt": 0.7}
TRUE_MEAN = math.exp(1.6 + 0.45**2 / 2)
QUICK = {"chains": 1, "warmup": 100, "draws": 200, "progress": False}


def convergence_row(name, lists):
    fits = [ei.fit(DEFAULT, cases, seed=seed, progress=False) for seed, cases in enumerate(lists)]
    found = pd.DataFrame(fit.diagnostics for fit in fits)
    counts = (
        sum(fit.ok for fit in fits),
        sum(bool(too_young(fit)) for fit in fits),
        sum("stride" in fit.diagnostics for fit in fits),
    )
    worst = f"{found.r_hat.max():.4f}", found.ess.min()
    return name, len(fits), *counts, int(found.divergences.sum()), *worst


def convergence(bench):
    epuyen = ei.read_linelist(bench.input("data/epuyen/linelist.csv"), complete=True)
    values = SHORT | {"log_R_init": math.log(1.4), "sigma_rw": 0.15, "phi_inv_sqrt": 0.5}
    ended = outbreaks(WALK, values | {"log_R_init": math.log(0.9)}, 15, days=100, max_cases=39)
    tiny = outbreaks(WALK, values, 5, days=60, max_cases=5)
    unexposed = outbreaks(WALK, values, 30, days=90, max_cases=30, window=0)
    lists = {
        "Epuyén": (20, itertools.repeat(epuyen)),
        "Finished, 15 to 39 cases": (20, (x.cases(True) for x in ended if not x.stopped_by)),
        "Running, 5 cases, mixed windows": (
            5,
            (untidy(x).cases() for x in tiny if len(x.table) == 5),
        ),
        "Running, about 30 cases, no windows": (4, (x.cases() for x in unexposed)),
    }
    head = (
        "Passed",
        "Too young",
        "Ran longer",
        "Divergences",
        "Largest R-hat",
        "Least effective draws",
    )
    rows = [
        convergence_row(name, itertools.islice(each, bench.size(count, 1)))
        for name, (count, each) in lists.items()
    ]
    return markdown(
        """Default priors and settings, with a new seed for each fit. Each simulated fit is to a new
        outbreak with `mu_inc` 1.6, `sigma_inc` 0.45, `mu_delta` 0.5 and `sigma_delta` 2.5. "Ran
        longer" counts the fits whose first draws had not mixed.""",
        table(("List", "Fits", *head), rows),
    )


def recovery_cells(lists):
    fits = [
        ei.linelist.fit(CONSTANT, x, seed=s, draws_only=True, **QUICK) for s, x in enumerate(lists)
    ]
    r = [np.exp(fit.posterior["log_R_init"]) for fit in fits]
    incubation = [fit.posterior["incubation_mean"] for fit in fits]
    for draws, truth in ((r, 2), (incubation, TRUE_MEAN)):
        low, middle, high = np.array([np.quantile(x, [0.025, 0.5, 0.975]) for x in draws]).T
        yield f"{middle.mean():.2f} ± {middle.std(ddof=1) / math.sqrt(len(fits)):.2f}"
        yield f"{np.sum((low < truth) & (truth < high))} of {len(fits)}"


def recovery_rows(count):
    def found(**more):
        return list(outbreaks(CONSTANT, GROWING | more, 60, count, days=100, max_cases=60))

    known, untraced, delayed = (
        found(),
        found(q=0.6),
        found(q=0.6, mu_rep=1.0, sigma_rep=0.6, **REPORTS),
    )
    imports = [
        replace(x, table=x.table.replace({"source": {"unknown": "index"}})) for x in untraced
    ]
    finished = [ei.read_linelist(x.table, complete=True, outliers="keep") for x in known]
    yield "Every source known", "as of the cut-off", *recovery_cells(x.cases() for x in known)
    yield "", "complete, wrongly", *recovery_cells(finished)
    yield "40% of sources unknown", "untraced", *recovery_cells(x.cases() for x in untraced)
    yield "", "imported, wrongly", *recovery_cells(x.cases() for x in imports)
    yield "The same, reported 3 days late", "untraced", *recovery_cells(x.cases() for x in delayed)


def candidate_rows(count):
    """How often a candidate with a given probability is the true source."""
    parts = []
    for x in outbreaks(CONSTANT, GROWING, 40, count, days=100, max_cases=40):
        rng = np.random.default_rng(x.seed)
        hidden = replace(x, table=widened(paired(x.table, rng, 0.2), rng))
        fit = ei.fit(CONSTANT, hidden.cases(), seed=x.seed, **QUICK)
        if (sources := fit.outputs.get("sources")) is not None:
            true = sources.source == sources.id.map(x.table.set_index("id").source)
            parts.append(sources.assign(true=true, outbreak=x.seed))
    every = pd.concat(parts, ignore_index=True)
    likelier = every.loc[every.groupby(["outbreak", "id"]).probability.idxmax()]
    for span, part in likelier.groupby(
        pd.cut(likelier.probability, [0.5, 0.6, 0.8, 1.001]), observed=True
    ):
        error = (part.true - part.probability).groupby(part.outbreak).sum().pow(2).sum() ** 0.5
        found = f"{part.true.mean():.0%} ± {error / len(part):.0%}"
        yield (
            f"{span.left:.1f} to {span.right:.1f}",
            len(part),
            f"{part.probability.mean():.0%}",
            found,
        )


def recovery(bench):
    count, cover = bench.size(30, 2), "Intervals that cover"
    return markdown(
        f"""{count} outbreaks a row, with the delays above, one-day exposure windows and a constant
        R of 2, are cut off on the day that they reach 60 cases. Those that die out first are
        discarded, which raises R a little. The true mean incubation is {TRUE_MEAN:.2f} days.
        Estimates are means of the posterior medians, with standard errors, from one chain of 200
        draws. Intervals are of 95%.""",
        table(("List", "Fitted as", "R", cover, "Mean incubation", cover), recovery_rows(count)),
        f"""For candidate sources, {count} outbreaks of about 40 cases have some sources recorded as
        a pair that holds the true one and favours neither member. Errors allow for cases that share
        an outbreak.""",
        table(
            ("Likelier candidate's probability", "Cases", "Mean probability", "It was the source"),
            candidate_rows(count),
        ),
    )
