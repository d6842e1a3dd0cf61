"""Four sbibm tasks as black boxes at 10,000 simulations, beside sbi's spline flow."""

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
from neural_tasks import TASKS

import epinfer as ei

SIMULATIONS, SEED = 10_000, 1


def read(inputs, task, name):
    folders = sorted((Path(inputs) / "data/sbibm" / task).iterdir())
    return np.stack([pd.read_csv(folder / name) for folder in folders])


def simulator_for(task):
    function, priors = TASKS[task]
    return ei.Simulator(function, {k: getattr(ei, f)(a, b) for k, (f, a, b) in priors.items()})


def train(inputs, task, result, cores):
    time_training(
        result,
        lambda: ei.train(simulator_for(task), seed=SEED, threads=int(cores), progress=False),
        read(inputs, task, "observation.csv"),
    )


def train_peer(args, task, result):
    simulator, rng = simulator_for(task), np.random.default_rng(SEED)
    theta = simulator.prior.constrain(simulator.prior.draw(SIMULATIONS, rng))
    run_sbi(
        args.sbi,
        result,
        priors=TASKS[task][1].values(),
        theta=np.column_stack(list(theta.values())),
        x=simulator.function(theta, rng),
        observations=read(args.inputs, task, "observation.csv")[:, 0],
        estimator="nsf",
        seed=SEED,
    )


def main():
    options = neural_parser(__doc__)
    options.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    args = options.parse_args()
    folder = kept_folder(args)
    print_row("Task", "C2ST", "Seconds", "sbi's C2ST", "sbi's seconds", "Share of sbi's time")
    for task in args.tasks:
        ours, theirs = folder / f"epinfer_{task}.npz", folder / f"sbi_{task}.npz"
        if "peer" in args.steps:
            train_peer(args, task, theirs)
        if "train" in args.steps:
            job = args.inputs.resolve(), task, ours.resolve(), args.cores
            in_new_process("neural_sbibm", "train", *job)
        if "score" in args.steps:
            references = read(args.inputs, task, "reference_posterior_samples.csv.bz2")
            (a, s), (b, t) = figures(ours, references), figures(theirs, references)
            print_row(task, f"{a:.3f}", f"{s:.1f}", f"{b:.3f}", f"{t:.1f}", f"{s / t:.2f}")


if __name__ == "__main__":
    main()
