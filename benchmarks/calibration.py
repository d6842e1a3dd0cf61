"""Whether posteriors and bands hold the truth as often as they claim, and whether checks notice."""

import numpy as np
import pandas as pd
from harness import markdown, table
from scipy import stats

import epinfer as ei
from epinfer.checks.studies.experiment import closeness

SIR = "sbc sir.toml sir_reports.csv --method"
LIST = "linelist sbc --max-cases 30 --priors"
STUDIES = {
    "Particle MCMC": f"{SIR} pmcmc",
    "`npe`": f"{SIR} npe --network network",
    "`npe-is`": f"{SIR} npe-is --network network",
    "Line list, `andes`, complete": f"{LIST} andes --complete",
    "Line list, `andes`, as of a date": f"{LIST} andes",
    "Line list, `short`, complete": f"{LIST} short --complete",
    "Line list, `short`, as of a date": f"{LIST} short",
}
TRAIN = "train sir.toml sir_reports.csv --seed 100 --out network"
HEAD = (
    *("Study", "Verdict", "Quantities", "Least corrected p", "50% intervals cover"),
    *("90% intervals cover", "No draws", "Failed a diagnostic", "Rejected"),
)
LEVEL = 0.007  # Seven studies share 5%.


def study_row(label, study):
    found = study.summary()
    worst = found.loc[found["p_uncorrected"].idxmin()]
    return (
        label,
        "passed" if study.passed else "**failed**",
        len(found),
        f"{worst.p_value:.2g} (`{worst.parameter}`)",
        *(f"{x.min():.1%} to {x.max():.1%}" for x in (found.coverage_50, found.coverage_90)),
        int(study.failed_refits),
        int(study.refits["diagnostics"].notna().sum()),
        f"{study.share_rejected:.0%}",
    )


def studies(bench):
    n, network = bench.size(500, 20), bench.scratch / "network"
    if not network.exists():
        bench.epinfer(*TRAIN.split()[:-1], network, *bench.size([], ["--simulations", 500]))
    (bench.work / "network").symlink_to(network)
    lines, rows = [], []
    for seed, (label, line) in enumerate(STUDIES.items(), 101):
        lines.append(f"{line} --seed {seed}")
        if not ((out := bench.scratch / str(seed)) / "run.json").exists():
            options = "--replicates", n, "--level", LEVEL, "--out", out
            bench.epinfer(*lines[-1].split(), *options, allow=(0, 3))
        rows.append(study_row(label, ei.load(out)))
    low, high = np.array(stats.binom.interval(0.95, n, 0.9)) / n
    return markdown(
        f"""Each study draws {n} sets of parameters from the prior, simulates data, refits, and
        [tests the ranks](checks.md) of the true values. The studies share a 5% chance of a false
        alarm, so each fails if a p-value, corrected for its number of quantities, is under {LEVEL}.
        A right 90% interval covers {low:.1%} to {high:.1%} of the time in 19 quantities out of
        20.""",
        table(HEAD, rows),
        f""""Rejected" counts simulated outbreaks that were too small, too large or unfinished. The
        line lists have one-day exposure windows, known sources and immediate
        reporting, and say nothing of other designs. `npe` is approximate: a network trained on few
        simulations [fails](tutorial-sir.md#a-poor-network-and-its-correction). Each study's command
        also takes `--replicates {n} --level {LEVEL} --out FOLDER`:""",
        "\n".join(["```text", *(f"epinfer {line}" for line in (TRAIN, *lines)), "```"]),
    )


def default_line_list(bench):
    line = "linelist sbc --reports --window 3 --max-cases 20 --chains 1 --warmup 70 --draws 130"
    line += " --seed 108"
    n, out = bench.size(500, 20), bench.scratch / "default"
    if not (out / "run.json").exists():
        bench.epinfer(*line.split(), "--replicates", n, "--out", out, allow=(0, 3))
    return markdown(
        f"""`epinfer {line} --replicates {n}`: the default model and priors, as of a date,
        with report
        dates and 3-day exposure windows. It is read like [the other studies](#calibration), and has
        a 5% chance of a false alarm to itself.""",
        table(HEAD, [study_row("Line list, default", ei.load(out))]),
    )


OUTBREAK = {
    "process": "ode",
    "t0": 0,
    "initial": {"I": 5, "S": "N - I"},
    "flows": {
        "infection": {"from": "S", "to": "I", "per_capita": "R / stay * I / N"},
        "recovery": {"from": "I", "mean": "stay"},
    },
    "observe": {"cases": "NegBinomial(0.3 * infection + 0.1, k)"},
}
SHARED = {"k": "LogNormal(2.5, 0.5)", "N": 5000}
POOLED = {"mu": "Normal(log(2), 0.2)", "tau": "HalfNormal(0.2)", "stay": 3}
SMOOTH = {
    "An SIR ODE": OUTBREAK
    | {"parameters": {"R": "LogNormal(log(2), 0.3)", "stay": "LogNormal(1, 0.3)"} | SHARED},
    "Five pooled ODEs": OUTBREAK
    | {
        "dimensions": {"town": [*"abcde"]},
        "parameters": POOLED | {"R": {"prior": "LogNormal(mu, tau)", "by": "town"}} | SHARED,
    },
    "A random walk": {
        "t0": 0,
        "dt": 2,
        "parameters": {"start": "Normal(3, 1)", "sd": "HalfNormal(0.2)", "k": SHARED["k"]},
        "observe": {"cases": "NegBinomial(exp(RandomWalk(start, sd)), k)"},
    },
}


def by_gradients(bench):
    n, times, level, rows = bench.size(500, 20), range(2, 22, 2), 0.05 / len(SMOOTH), []
    for seed, (label, keys) in enumerate(SMOOTH.items(), 111):
        model = ei.Model(**keys)
        like = pd.DataFrame({"t": times, **dict.fromkeys(model.dynamics.columns, 0)})
        study = ei.sbc(model, like=like, replicates=n, level=level, seed=seed, progress=False)
        rows.append(study_row(label, study))
    return markdown(
        f"""`sbc` with the default method, which for these models is [NUTS](nuts.md): {n} replicates
        of {len(times)} rows each. They are read like [the other studies](#calibration), and share a
        5% chance of a false alarm between them.""",
        table(HEAD, rows),
    )


def covered(samples, truth, rng):
    rank = np.sum(samples + rng.random(len(samples)) < truth + rng.random())
    return 0.05 <= (rank + 0.5) / (len(samples) + 1) <= 0.95


def bands(bench):
    n, rng = bench.size(400, 3), np.random.default_rng(0)
    model, seen, ahead = ei.Model.from_file(bench.work / "sir.toml"), 4, 3
    past = ("I", 2), ("I", seen), ("infection", 3)
    future = ("reports", seen + 1), ("reports", seen + ahead), ("I", seen + ahead)
    hits = {key: [] for key in (*past, *future)}
    outbreaks = ei.simulate(model, range(1, seen + ahead + 1), n=n, seed=1)
    for seed, run in outbreaks.groupby("replicate"):
        effort = {"seed": seed, "threads": 1}
        settings = {"target_ess": 300, "target_r_hat": 1.05, "states": False, "progress": False}
        fit = ei.fit(model, run[:seen], **settings, **effort)
        states = ei.states(fit, draws=199, **effort).values
        forecast = ei.forecast(fit, ahead, draws=199, **effort).values
        for (name, week), outcomes in hits.items():
            paths, first = (states, 1) if week <= seen else (forecast, seen + 1)
            outcomes.append(covered(paths[name][:, week - first], run[name].iloc[week - 1], rng))
    rows = [
        ("State" if week <= seen else "Forecast", f"`{name}`", week, f"{np.mean(outcomes):.1%}")
        for (name, week), outcomes in hits.items()
    ]
    return markdown(
        f"""{n} SIR outbreaks are simulated from the prior, and the first {seen} weeks of each are
        fitted to 300 effective draws. The table says how often a central 90% band holds the truth,
        with ties between counts split at random. The standard error is {np.sqrt(0.09 / n):.1%}.""",
        table(("Band", "Quantity", "Week", "Covered"), rows),
    )


class NormalMean(ei.Experiment):
    """The exact posterior of a normal mean from four observations, with a fault put in."""

    independent_draws = True

    def __init__(self, stretch=1.0, shift=0.0, blind=False):
        self.stretch, self.shift, self.blind = stretch, shift, blind

    def draw(self, n, rng):
        return {"a": rng.normal(size=n)}

    def simulate(self, values, rng):
        return rng.normal(values["a"], 1, 4)

    def fit(self, data, rng):
        noise = rng.normal(size=1000)
        if self.blind:
            return noise
        return data.sum() / 5 + (self.shift + self.stretch * noise) / np.sqrt(5)

    def score(self, values, data, rng):
        """The default score, which has no likelihood to go by, for all draws at once."""
        simulated = rng.normal(values["a"][:, None], 1, (len(values["a"]), 4))
        return closeness(data, simulated)


# Each posterior, its studies and their first seed. A rare alarm needs the most studies to measure.
FAULTS = {
    "Exact": (NormalMean(), 300, 0),
    "sd times 0.7": (NormalMean(stretch=0.7), 100, 20_000),
    "sd times 1.5": (NormalMean(stretch=1.5), 100, 30_000),
    "Shifted by half an sd": (NormalMean(shift=0.5), 100, 40_000),
    "The prior": (NormalMean(blind=True), 100, 50_000),
}


def power(bench):
    rows = []
    for label, (experiment, count, first_seed) in FAULTS.items():
        least, by_ks = np.empty((2, bench.size(count, 2)))
        for i in range(len(least)):
            study = ei.sbc(experiment, seed=first_seed + i, progress=False, threads=1)
            least[i] = study.summary()["p_uncorrected"].min()
            ranks = map(study.positions, study.quantities)
            by_ks[i] = min(stats.kstest(x, "uniform").pvalue for x in ranks)
        flagged = [least * quantities < 0.05 for quantities in (2, 4, 16)] + [by_ks * 2 < 0.05]
        rows.append((label, len(least), *(f"{np.mean(each):.1%}" for each in flagged)))
    return markdown(
        """The share of `sbc` studies, of 200 replicates each, that flag a posterior for a normal
        mean. An exact one should be flagged 5% of the time. Such a study has two quantities. "Among
        4" and "among 16" apply the threshold of a larger study in which nothing else is wrong, and
        the last column a Kolmogorov-Smirnov test to the same ranks.""",
        table(("Posterior", "Studies", "Flagged", "Among 4", "Among 16", "By KS"), rows),
    )
