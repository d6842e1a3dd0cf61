"""Train sbi's NPE with its defaults on stored simulations, and save its draws and time.

    python sbi_npe.py JOB.npz RESULT.npz

The job holds theta, x, observations, priors (JSON), estimator and seed. The time covers
training and 10,000 draws for each observation, and leaves out imports and simulation.
"""

import json
import sys
import tempfile
import time

import numpy as np
import torch
from sbi.inference import NPE
from sbi.utils import BoxUniform
from sbi.utils.tracking import TensorBoardTracker
from torch.utils.tensorboard import SummaryWriter


def build_prior(priors):
    families, first, second = zip(*priors, strict=True)
    (family,) = set(families)
    first, second = torch.tensor(first).float(), torch.tensor(second).float()
    if family == "Uniform":
        return BoxUniform(first, second)
    return torch.distributions.Independent(getattr(torch.distributions, family)(first, second), 1)


def main(job_path, result_path):
    job = np.load(job_path)
    torch.set_num_threads(1)  # Its batches are too small to share, and more threads slow it.
    torch.manual_seed(int(job["seed"]))
    theta, x, seen = (torch.tensor(job[name]).float() for name in ("theta", "x", "observations"))
    with tempfile.TemporaryDirectory() as logs:
        start = time.perf_counter()
        inference = NPE(
            build_prior(json.loads(str(job["priors"]))),
            density_estimator=str(job["estimator"]),
            tracker=TensorBoardTracker(SummaryWriter(logs)),
            show_progress_bars=False,
        )
        inference.append_simulations(theta, x).train()
        posterior = inference.build_posterior()
        draws = [posterior.sample((10_000,), x=row, show_progress_bars=False) for row in seen]
        seconds = time.perf_counter() - start
    np.savez(result_path, draws=np.stack(draws), seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
