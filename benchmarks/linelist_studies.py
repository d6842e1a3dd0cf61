"""Line-list fits to many seeds and simulated outbreaks: convergence, bias and calibration."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
from common import parser, print_row

import epinfer as ei
from epinfer import linelist

SHORT = {"mu_inc": 1.6, "sigma_inc": 0.45, "mu_delta": 0.5, "sigma_delta": 2.5}
GROWING = SHORT | {"log_R_init": math.log(2), "phi_inv_sqrt": 0.7}
CONSTANT = ei.LineListModel(rt="constant")
QUICK = {"chains": 1, "warmup": 150, "draws": 400, "progress": False}


def outbreaks(model, values, least, count, **options):
    """The first simulated outbreaks that reach a size."""
    every = (
        linelist.simulate_outbreak(model, values, seed=s, **options) for s in itertools.count()
    )
    return itertools.islice((x for x in every if len(x.table) >= least), count)


def convergence_row(name, jobs, cores):
    fits = [
        ei.fit(ei.LineListModel(), cases, seed=seed, threads=cores, progress=False).diagnostics
        for seed, cases in enumerate(jobs)
    ]
    found = pd.DataFrame(fits)
    worst = f"{found.r_hat.max():.4f}", f"{found.ess_bulk.min():,.0f}"
    print_row(name, len(fits), found.divergences.sum(), (found.step_halvings > 0).sum(), *worst)


def convergence(args):
    """Default priors and settings. Each simulated fit is to a new outbreak."""
    print_row("List", "Fits", "Divergences", "Fits redone", "Largest R-hat", "Least effective")
    epuyen = ei.read_linelist(args.inputs / "data/epuyen/linelist.csv", complete=True)
    values = SHORT | {"log_R_init": math.log(1.4), "sigma_rw": 0.15, "phi_inv_sqrt": 0.5}
    falling = values | {"log_R_init": math.log(0.9)}

    def running(window):
        found = outbreaks(ei.LineListModel(), values, 20, 20, days=56, max_cases=40, window=window)
        return (x.cases() for x in found)

    ended = outbreaks(ei.LineListModel(), falling, 15, None, days=100, max_cases=60)
    lists = {
        "Epuyén": [epuyen] * 20,
        "short, finished": (x.cases(complete=True) for x in ended if not x.stopped_by),
        "short, running": running(1),
        "short, running, 5-day windows": running(5),
        "short, running, no windows": running(0),
    }
    for number, (name, jobs) in enumerate(lists.items()):
        if args.rows is None or number in args.rows:
            convergence_row(name, itertools.islice(jobs, 20), args.cores)


def recovery_row(name, fits):
    truths = {"R": 2.0, "incubation_mean": math.exp(1.6 + 0.45**2 / 2)}
    cells = []
    for quantity, truth in truths.items():
        draws = [np.exp(x["log_R_init"]) if quantity == "R" else x[quantity] for x in fits]
        low, middle, high = np.array([np.quantile(x, [0.025, 0.5, 0.975]) for x in draws]).T
        error = middle.std(ddof=1) / math.sqrt(len(fits))
        covered = np.sum((low < truth) & (truth < high))
        cells += [f"{middle.mean():.2f} ± {error:.2f} (true {truth:.2f})", f"{covered}/{len(fits)}"]
    print_row(name, *cells)


def quick(model, cases, seed):
    return ei.fit(model, cases, seed=seed, draws_only=True, **QUICK).posterior


def truncation(args):
    """Growing outbreaks, cut off on the day that they reach 80 cases."""
    found = list(outbreaks(CONSTANT, GROWING, 80, args.replicates, days=100, max_cases=80))
    print_row("Fit", "R: mean of medians", "Covered", "Mean incubation", "Covered")
    recovery_row("as of the cut-off", [quick(CONSTANT, x.cases(), x.seed) for x in found])
    finished = [ei.read_linelist(x.table, complete=True) for x in found]
    recovery_row("as if complete", [quick(CONSTANT, x, s) for s, x in enumerate(finished)])


def untraced(args):
    """The same outbreaks, with the source of 40% of cases unknown."""
    values = GROWING | {"q": 0.6}
    found = list(outbreaks(CONSTANT, values, 80, args.replicates, days=100, max_cases=80))
    print_row("Fit", "R: mean of medians", "Covered", "Mean incubation", "Covered")
    recovery_row("as untraced", [quick(CONSTANT, x.cases(), x.seed) for x in found])
    imports = [replace(x, table=x.table.replace({"source": {"unknown": "index"}})) for x in found]
    recovery_row("as imported", [quick(CONSTANT, x.cases(), x.seed) for x in imports])


def hide_sources(table, rng):
    """Pair up the cases ill well before the end. For a few of the later cases, record the pair
    that the source is in. Either member would give the same record, so it favours neither."""
    half = 2 * (len(table) // 4)
    pairs = rng.permutation(table.id[:half]).reshape(-1, 2)
    pair_of = {case: "/".join(pair) for pair in pairs for case in pair}
    later = table.index[half:]
    hidden = [row for row in later if table.source[row] in pair_of and rng.random() < 0.6]
    recorded = table.source.copy()
    recorded[hidden] = recorded[hidden].map(pair_of)
    return table.assign(source=recorded)


def candidates(args):
    """How often a candidate with a given probability is the true source."""
    rows, refused = [], 0
    for x in outbreaks(CONSTANT, GROWING, 40, args.replicates, days=100, max_cases=40, window=3):
        hidden = replace(x, table=hide_sources(x.table, np.random.default_rng(x.seed)))
        try:
            fit = ei.fit(CONSTANT, hidden.cases(), seed=x.seed, **QUICK)
        except ei.InputError:
            refused += 1
            continue
        if "sources" in fit.outputs:
            table = fit.outputs["sources"]
            true = table.source == table.id.map(x.table.set_index("id").source)
            rows.append(table.assign(true=true, outbreak=x.seed))
    table = pd.concat(rows, ignore_index=True)
    likelier = table.loc[table.groupby(["outbreak", "id"]).probability.idxmax()]
    print_row("Likelier candidate's probability", "Cases", "Expected", "True source")
    for label, part in likelier.groupby(pd.cut(likelier.probability, [0.5, 0.6, 0.75, 0.9, 1])):
        error = (part.true - part.probability).groupby(part.outbreak).sum().pow(2).sum() ** 0.5
        found = f"{part.true.mean():.1%} ± {error / len(part):.1%}"
        print_row(label, len(part), f"{part.probability.mean():.1%}", found)
    print(f"{refused} lists were refused as too large to sum.")


def main():
    studies = {x.__name__: x for x in (convergence, truncation, untraced, candidates)}
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    options.add_argument("--rows", nargs="+", type=int, help="rows of `convergence`, from 0")
    options.add_argument("--replicates", type=int, default=100)
    args = options.parse_args()
    for name in args.only:
        print(f"\n{studies[name].__doc__}")
        studies[name](args)


if __name__ == "__main__":
    main()
