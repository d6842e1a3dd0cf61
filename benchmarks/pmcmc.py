"""Effective draws a second on the SIR outbreak, beside pomp on the same cores.

epinfer starts from the prior and its tuning counts. pomp is given a tuned proposal and particle
count, and starts inside the posterior.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser, print_row, run_peer

import epinfer as ei
from epinfer.results import convergence

NAMES = ["beta", "gamma"]
POMP_PARTICLES, POMP_ITERATIONS = 100, 4000


def rate(draws, seconds):
    chains = np.stack([chain[NAMES] for _, chain in draws.groupby("chain")])
    return convergence(chains).ess_bulk.min() / seconds


def main():
    args = parser(__doc__).parse_args()
    model = ei.Model.from_file(args.inputs / "models/sir.toml")
    data = args.inputs / "data/sir/reports.csv"
    fits = [ei.fit(model, data, seed=s, threads=args.cores, progress=False) for s in range(10)]
    ours = np.median([rate(fit.draws, fit.seconds["inference"]) for fit in fits])
    print_row("Tool", "Seconds", "Effective draws a second", "epinfer's rate over this")
    print_row("epinfer", f"{np.median([f.seconds['inference'] for f in fits]):.2f}", round(ours), 1)
    if args.pomp:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "chains.csv"
            job = args.inputs / "data", POMP_PARTICLES, POMP_ITERATIONS, args.cores, out
            seconds = run_peer(args.pomp, "pomp_models.R", "pmcmc", "sir", *job)["seconds"]
            theirs = rate(pd.read_csv(out), seconds)
        print_row("pomp", f"{seconds:.2f}", round(theirs), f"{ours / theirs:.0f}")
    reference = pd.read_csv(args.inputs / "data/sir/reference_posterior.csv")
    means = max((fit.draws[NAMES].mean() - reference.mean()).abs().max() for fit in fits)
    sds = max((fit.draws[NAMES].std() / reference.std() - 1).abs().max() for fit in fits)
    print(f"Worst of 10 seeds: a mean is off by {means:.3f}, and an sd by {sds:.1%}.")


if __name__ == "__main__":
    main()
