"""The line-list commands on untidy lists of 5 to 10,000 cases: their cost, and their answers."""

import numpy as np
from harness import markdown, table
from linelist_lists import of_size, with_superspreader

import epinfer as ei
from epinfer.linelist.results.young import too_young

SHORT_RUN = ("--chains", 2, "--warmup", 100, "--draws", 100)
QUICK_RUN = ("--chains", 1, "--warmup", 40, "--draws", 10)
PATHS = 1000


def measure(bench, name, outbreak, options=(), warm=False):
    """A row on the commands' cost, and one on the fit."""
    folder, cache = bench.folder(), bench.folder()
    outbreak.save(folder / "cases.csv")
    words = "linelist", "fit", folder / "cases.csv", "--as-of", outbreak.as_of, "--seed", 1
    words += *bench.size(options, QUICK_RUN), "--threads", bench.cores
    cold = bench.epinfer(*words, "--out", folder / "fit", cache=cache, allow=(0, 3))
    again = warm and bench.epinfer(*words, "--out", folder / "again", cache=cache, allow=(0, 3))
    fit = ei.load(folder / "fit")
    forecast = "linelist", "forecast", folder / "fit", "--paths", PATHS, "--out", folder / "ahead"
    ahead = None if too_young(fit) else bench.epinfer(*forecast, allow=(0, 3))
    seconds = cold.seconds, fit.seconds["compile"], again.seconds if again else None
    cost = *seconds, cold.megabytes, ahead and ahead.seconds, ahead and ahead.megabytes
    given = outbreak.values.keys() & fit.posterior.keys()
    shares = np.array([np.mean(fit.posterior[name] < outbreak.values[name]) for name in given])
    covered = f"{np.sum(np.abs(shares - 0.5) < 0.475)} of {len(shares)}" if given else "Too young"
    found, steps = fit.diagnostics, fit.sample_stats["n_steps"].mean()
    mixing = f"{found['r_hat']:.3f}", found["ess"], found["divergences"], f"{steps:.0f}"
    return (name, len(outbreak.table), *cost), (name, cold.status, *mixing, covered)


def sizes(bench):
    rows = [measure(bench, "Tiny", of_size(5), warm=True)]
    if not bench.quick:
        rows += [
            measure(bench, "Usual", of_size(300), warm=True),
            measure(bench, "One source of over 80", with_superspreader()),
            measure(bench, "Long, with short chains", of_size(10_000), SHORT_RUN),
        ]
    costs, answers = zip(*rows, strict=True)
    fitting = "Cold fit, s", "Of that, compiling", "Warm fit, s", "Fit, MB"
    mixing = "R-hat", "Least effective draws", "Divergences", "Steps a draw"
    return markdown(
        f"""Simulated running outbreaks, fitted as of their cut-offs by the whole command, report
        included. They have report dates. Exposure windows are 1, 3 or 7 days wide, or absent for
        30% of cases. A fifth of the sources are unknown, and up to 5% are one of a pair. Forecasts
        have {PATHS:,} paths.""",
        table(("List", "Cases", *fitting, "Forecast, s", "Forecast, MB"), costs),
        table(("List", "Exit status", *mixing, "95% intervals that hold the truth"), answers),
        """The long list has 2 chains of 100 draws after a warm-up of 100, which are too few to pass
        the diagnostics. The default settings take 12 times as many iterations, which is **a loss**:
        a step's cost is linear in the cases, but a longer list also needs more steps for each
        draw.""",
    )
