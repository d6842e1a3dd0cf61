"""The SIR outbreak's neural posterior against the exact one, beside sbi's default estimator."""

from pathlib import Path

import numpy as np
import pandas as pd
from common import print_row
from neural_common import (
    figures,
    in_new_process,
    kept_folder,
    neural_parser,
    run_sbi,
    time_training,
)

import epinfer as ei
from epinfer.counts import prepare
from epinfer.neural.sources import simulate_model
from epinfer.progress import silent


def inputs_in(folder):
    model = ei.Model.from_file(Path(folder) / "models/sir.toml")
    return model, ei.read_counts(Path(folder) / "data/sir/reports.csv")


def train(inputs, budget, seed, result, cores):
    model, data = inputs_in(inputs)
    ei.simulate(model, [1, 2], n=1)  # The model's own kernel is compiled once, for every method.
    simulations = None if budget == "default" else int(budget)
    settings = {"simulations": simulations, "seed": int(seed), "threads": int(cores)}
    time_training(result, lambda: ei.train(model, data, progress=False, **settings), [data])


def train_peer(args, budget, seed, result):
    problem = prepare(*inputs_in(args.inputs))
    batch = simulate_model(problem, int(budget), np.random.default_rng(seed), args.cores, silent)
    prior = problem.parameters.prior
    run_sbi(
        args.sbi,
        result,
        priors=[(part.family, part.low, part.high) for part in prior.parts.values()],
        theta=np.column_stack(list(prior.constrain(batch.z).values())),
        x=batch.cells[..., 0],
        observations=problem.values.T,
        estimator="maf",
        seed=seed,
    )


def main():
    options = neural_parser(__doc__)
    options.add_argument("--budgets", nargs="+", default=["8000", "default"])
    options.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    args = options.parse_args()
    folder = kept_folder(args)
    reference = pd.read_csv(args.inputs / "data/sir/reference_posterior.csv")[["beta", "gamma"]]
    print_row("Tool", "Simulations", "Mean C2ST", "By seed", "Mean seconds")
    for budget in args.budgets:
        for seed in args.seeds:
            if "peer" in args.steps and budget != "default":
                train_peer(args, budget, seed, folder / f"sbi_{budget}_{seed}.npz")
            if "train" in args.steps:
                result = folder.resolve() / f"epinfer_{budget}_{seed}.npz"
                job = args.inputs.resolve(), budget, seed, result, args.cores
                in_new_process("neural_sir", "train", *job)
        for tool in ("epinfer", "sbi") if "score" in args.steps else ():
            results = [folder / f"{tool}_{budget}_{seed}.npz" for seed in args.seeds]
            scores, seconds = np.array([figures(r, [reference.to_numpy()]) for r in results]).T
            if np.isfinite(seconds).all():
                print_row(
                    tool, budget, f"{scores.mean():.3f}", scores.round(3), f"{seconds.mean():.1f}"
                )


if __name__ == "__main__":
    main()
