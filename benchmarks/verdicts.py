"""Whether a fit's verdict is right: how often it fails good and bad fits, and what it costs."""

import json
from itertools import product

import numpy as np
import pandas as pd
from harness import markdown, table, verdict
from joblib import Parallel, delayed
from scipy import stats

import epinfer as ei
from epinfer.checks.predictive.one_step import DRAWS, check_one_step
from epinfer.engine.simulator import Simulations
from epinfer.series import prepare

STARTERS = {"sir": "sir_reports.csv", "walk": "walk_counts.csv", "seir": "seir_counts.csv"}
AS_OF = "--as-of", "2020-02-11", "--report-delay", "none"
LEVEL = {"parameters": {"rate": "LogNormal(1, 1.5)"}, "observe": {"y": "Poisson(rate)"}}
WALK = {
    "t0": 0,
    "parameters": {"start": "Normal(0, 1)"},
    "initial": {"x": "start"},
    "update": {"x": "Normal(x, 0.03)"},
    "observe": {"y": "Normal(x, 1)"},
}


def rows_of(n):
    return pd.DataFrame({"t": np.arange(1, n + 1), "y": 0})


def right_models(bench):
    """Each model, a table that gives its rows, and how many whole fits to make."""
    for (name, data), fits in zip(STARTERS.items(), (200, 30, 10), strict=True):
        yield (
            f"`{name}.toml`",
            ei.Model.from_file(bench.work / f"{name}.toml"),
            bench.work / data,
            fits,
        )
    yield "A Poisson rate, 500 rows", ei.Model(**LEVEL), rows_of(500), 100
    yield "A Gaussian walk, 60 rows", ei.Model(**WALK), rows_of(60), 60


def simulated(model, design, seeds):
    """For each seed, parameters from the prior and the problem with their data."""
    problem = prepare(model, design)
    simulations = Simulations(problem, 1)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        theta = problem.parameters.draw(1, rng)
        yield theta, problem.with_values(simulations.cells(theta, rng)[0]), rng


def at_the_truth(model, design, seeds):
    found = (
        check_one_step(problem, np.repeat(theta, DRAWS, axis=0), 256, rng, 1)
        for theta, problem, rng in simulated(model, design, seeds)
    )
    return [bool(each.failures) for each in found]


def whole_fits(model, design, seeds):
    return [
        judged(model, problem.tables()["data"], seed)
        for seed, (_, problem, _) in zip(seeds, simulated(model, design, seeds), strict=True)
    ]


def judged(model, data, seed):
    """Whether a default fit fails for misfit, fails otherwise, or is cautioned for misfit."""
    fit = ei.fit(model, data, seed=seed, threads=1, states=False, progress=False, max_seconds=120)
    misfit = any("does not fit" in text for text in fit.failures)
    doubted = any("may not fit" in x or "may be wrong" in x for x in fit.cautions)
    return misfit, not (misfit or fit.ok), doubted


def shared_out(bench, job, model, design, n):
    parts = np.array_split(np.arange(n), bench.cores)
    done = Parallel(bench.cores)(delayed(job)(model, design, part.tolist()) for part in parts)
    return np.array([outcome for part in done for outcome in part])


def rising(rng):
    return WALK, rng.normal(size=60) + 2 * (np.arange(60) >= 45)


def noisy(rng):
    return LEVEL, rng.negative_binomial(5, 5 / 25, 60)


def trending(rng):
    return LEVEL, rng.poisson(np.linspace(12, 28, 60))


def backlog(rng):
    return LEVEL, rng.poisson(np.where(np.arange(60) == 30, 100, 20))


WRONG = {
    "A slow walk, whose last 15 rows of 60 are 2 sd up": rising,
    "A Poisson rate of 20, for counts with 5 times its variance": noisy,
    "A constant Poisson rate, for one that goes from 12 to 28": trending,
    "A Poisson rate of 20, with one row of 100": backlog,
}


def wrong_fits(make, _, seeds):
    made = [make(np.random.default_rng(seed)) for seed in seeds]
    return [
        judged(ei.Model(**keys), rows_of(len(y)).assign(y=y), seed)
        for seed, (keys, y) in zip(seeds, made, strict=True)
    ]


def rates(bench):
    n, rows = bench.size(500, 4), []
    for label, model, design, fits in right_models(bench):
        exact = shared_out(bench, at_the_truth, model, design, n)
        whole = shared_out(bench, whole_fits, model, design, bench.size(fits, 2))
        rows.append((label, int(exact.sum()), len(whole), *map(int, whole.sum(axis=0))))
    fits, failed = sum(row[2] for row in rows), sum(row[3] + row[4] for row in rows)
    bound, tries = stats.beta.ppf(0.95, failed + 1, fits - failed), bench.size(20, 2)
    wrong = [
        (label, *map(int, shared_out(bench, wrong_fits, make, None, tries).sum(axis=0)))
        for label, make in WRONG.items()
    ]
    outcomes = "Failed for misfit", "Failed otherwise", "Cautioned for misfit"
    return markdown(
        f"""Data are simulated from each model and its prior. The [one-step-ahead
        check](checks.md#one-step-ahead-predictions) is first made on {n:,} data sets at the true
        parameters, which is hardest on it, as no fitting draws the model to the data. Then whole
        fits are made, with two minutes of one core allowed for each.""",
        table(("Right model", f"Failed at the truth, of {n:,}", "Fits", *outcomes), rows),
        f"""{failed} of {fits} fits of a right model failed, or {failed / fits:.2%}, and the 95%
        upper bound is {bound:.2%} (target under 1%: {verdict(failed < fits / 100)}). Wrong models
        should fail. Of {tries} fits of each:""",
        table(("Wrong model", *outcomes), wrong),
    )


NARROW = {
    "parameters": {"a": "Uniform(-10, 10)"},
    "observe": {"y": "Normal(min(abs(a + 5) + 2.5, 100 * abs(a - 5)), 0.5)"},
}
_BROAD = f"(a + 4)**2 + (b + 4)**2 + {4 * np.log(40)}"
TWINS = {
    "parameters": {"a": "Uniform(-10, 10)", "b": "Uniform(-10, 10)"},
    "observe": {"y": f"Normal(sqrt(min({_BROAD}, 1600 * ((a - 4)**2 + (b - 4)**2))), 1)"},
}
MODES = {
    "All of the mass in a mode 100 times narrower than another": (NARROW, 1, np.log(1 / 2000)),
    "Two equal modes in two parameters, one 40 times narrower": (
        TWINS,
        0.5,
        np.log(2 * np.sqrt(2 * np.pi) / 1600 / 400),
    ),
}


def modes(bench):
    seeds, rows = range(100, 100 + bench.size(100, 2)), []
    data = pd.DataFrame({"t": [1, 2], "y": [0, np.nan]})
    for (label, (keys, share, evidence)), method in product(MODES.items(), ("pmcmc", "nuts")):
        model, options = ei.Model(**keys), {"method": method, "states": False, "progress": False}
        fits = [ei.fit(model, data, seed=seed, **options) for seed in seeds]
        passed = [fit for fit in fits if fit.ok]
        right = sum(
            abs((fit.draws.a > 3.5).mean() - share) < 0.1 and abs(fit.log_evidence - evidence) < 0.1
            for fit in passed
        )
        wrong = int(len(passed) - right)
        rows.append((label, f"`{method}`", int(right), len(fits) - len(passed), wrong))
    met = max(row[4] for row in rows) <= len(seeds) / 20
    return markdown(
        f"""Fits to posteriors with a mode that draws from the prior seldom meet, for
        {len(seeds)} seeds. A fit is right if the narrow mode's share and the log evidence are each
        within 0.1 of the exact value. The target is right or failed in 19 seeds of 20:
        {verdict(met)}.""",
        table(("Posterior", "Method", "Right", "Failed", "Wrong, and passed"), rows),
    )


def cost(bench):
    commands = {f"`{name}.toml`": ("fit", f"{name}.toml", data) for name, data in STARTERS.items()}
    commands["Consett measles"] = (
        "fit",
        bench.input("models/consett.toml"),
        bench.input("data/consett/cases.csv"),
    )
    commands["The bundled line list"] = "linelist", "fit", "linelist_simulated.csv", *AS_OF
    rows, met = [], {"cold": True, "warm": True}
    for label, words in commands.items():
        cache, row = bench.folder(), [label]
        for start in met:
            out = bench.folder() / "fit"
            bench.epinfer(*words, "--seed", 1, "--no-report", "--out", out, cache=cache)
            seconds = json.loads((out / "run.json").read_text())["seconds"]
            checks, _ = seconds.pop("checks"), seconds.pop("states")
            seconds.pop("states", None)
            row += [sum(seconds.values()), checks]
            met[start] &= checks < max(1, row[-2] / 10)
        rows.append(row)
    return markdown(
        f"""Seconds for a fit, with its compiling, and for all of the checks that follow it. The
        target is under a tenth of the fit, or under a second (cold: {verdict(met["cold"])}; warm:
        {verdict(met["warm"])}). Cold, a count model's checks must first compile its simulator,
        which forecasts then reuse. The one-step-ahead check compiles nothing.""",
        table(("Fit", "Cold: fit", "Checks", "Warm: fit", "Checks"), rows),
    )
