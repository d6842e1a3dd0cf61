"""With a trained network: npe-is beside particle MCMC, and the speed of many data sets."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser, print_row

import epinfer as ei

SIR_LOG_EVIDENCE = -41.34


def network_for(args, name, model, data):
    """At the default budget, kept between runs if there is a folder to keep it in."""
    if args.keep and (args.keep / name).exists():
        return ei.load(args.keep / name)
    network = ei.train(model, data, seed=1, threads=args.cores, progress=False)
    if args.keep:
        network.save(args.keep / name)
    return network


def both_methods(args, model, data, network, seeds):
    fits = {"npe-is": [], "pmcmc": []}
    for seed in seeds:
        common = {"seed": seed, "threads": args.cores, "progress": False}
        fits["npe-is"].append(ei.fit(model, data, method="npe-is", network=network, **common))
        fits["pmcmc"].append(ei.fit(model, data, **common))
    print_row("Method", "Seconds", "Least bulk ESS", "Effective draws a second", "Log evidence")
    for method, runs in fits.items():
        seconds = np.array([fit.seconds["inference"] for fit in runs])
        ess = np.array([fit.summary().ess_bulk.min() for fit in runs])
        evidence = np.array([fit.log_evidence for fit in runs], float)
        medians = np.median([seconds, ess, ess / seconds], axis=1)
        print_row(method, f"{medians[0]:.2f}", *medians[1:].round(), f"{evidence.mean():.2f}")
    print("Routes:", [fit.diagnostics["route"] for fit in fits["npe-is"]])
    print(
        "Greatest Pareto k:", max(round(fit.diagnostics["pareto_k"], 2) for fit in fits["npe-is"])
    )
    return fits


def sir(args):
    model = ei.Model.from_file(args.inputs / "models/sir.toml")
    data = args.inputs / "data/sir/reports.csv"
    network = network_for(args, "sir", model, data)
    fits = both_methods(args, model, data, network, range(10))["npe-is"]
    exact = pd.read_csv(args.inputs / "data/sir/reference_posterior.csv")[["beta", "gamma"]]
    draws = [fit.draws[exact.columns] for fit in fits]
    means = max((d.mean() - exact.mean()).abs().max() for d in draws)
    sds = max((d.std() / exact.std() - 1).abs().max() for d in draws)
    print(
        f"Worst of 10 seeds: a mean is off by {means:.3f}, "
        f"an sd by {sds:.1%} and the log "
        f"evidence by {max(abs(fit.log_evidence - SIR_LOG_EVIDENCE) for fit in fits):.3f}."
    )
    outbreaks = ei.simulate(model, range(1, 21), n=1000, seed=1)["reports"].to_numpy()
    for call in (network.sample, network.fit):
        began = time.perf_counter()
        call(outbreaks.reshape(1000, 20), 1000, seed=1)
        print(
            f"{call.__name__}, 1,000 data sets of 1,000 draws: {time.perf_counter() - began:.2f} s"
        )


def consett(args):
    model = ei.Model.from_file(args.inputs / "models/consett.toml")
    data = args.inputs / "data/consett/cases.csv"
    network = network_for(args, "consett", model, data)
    fits = both_methods(args, model, data, network, range(3))
    fits["npe"] = [network.fit(data, seed=1)]
    for method, runs in fits.items():
        figures = pd.concat([fit.summary() for fit in runs]).groupby("parameter")[["mean", "sd"]]
        cells = [f"{name} {mean:.4g} ({sd:.3g})" for name, mean, sd in figures.mean().itertuples()]
        print_row(method, *cells, f"C2ST {ei.c2st(runs[0], fits['pmcmc'][-1]):.3f}")


def main():
    options = parser(__doc__)
    options.add_argument("--keep", type=Path, help="folder that keeps the trained networks")
    options.add_argument("--cases", nargs="+", default=["sir", "consett"])
    args = options.parse_args()
    for case in args.cases:
        {"sir": sir, "consett": consett}[case](args)


if __name__ == "__main__":
    main()
