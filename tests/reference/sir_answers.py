"""Work out the SIR entries of answers.toml without epinfer: a plain particle filter on a grid.

Run `python tests/reference/sir_answers.py [PARTICLES]`. The default takes about a minute.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import binom

ROOT = Path(__file__).parents[2]
REPORTS = pd.read_csv(ROOT / "src/epinfer/examples/sir_reports.csv").reports
DT, N, RHO = 0.1, 1000, 0.5
BETAS, GAMMAS = np.arange(0.55, 5, 0.1), np.arange(0.24, 3, 0.08)
"""The centres of equal cells that fill the uniform priors."""
RECOVERY = {"sir": lambda gamma: -np.expm1(-gamma * DT), "starter": lambda gamma: gamma * DT}
"""The chance of recovering in a step: at a rate, or after a mean stay."""


def log_likelihood(beta, recovery, particles, rng):
    susceptible, infectious, total = np.full(particles, N - 10), np.full(particles, 10), 0.0
    for reports in REPORTS:
        before = susceptible
        for _ in range(round(1 / DT)):
            infected = rng.binomial(susceptible, -np.expm1(-beta * infectious / N * DT))
            infectious = infectious + infected - rng.binomial(infectious, recovery)
            susceptible = susceptible - infected
        weights = binom.pmf(reports, np.arange(N), RHO)[before - susceptible]
        if not weights.any():
            return -np.inf
        total += np.log(weights.mean())
        kept = rng.choice(particles, particles, p=weights / weights.sum())
        susceptible, infectious = susceptible[kept], infectious[kept]
    return total


def answers(recovery, particles, rng):
    grid = np.array([(beta, gamma) for beta in BETAS for gamma in GAMMAS])
    logs = np.array([log_likelihood(beta, recovery(gamma), 200, rng) for beta, gamma in grid])
    near = logs > logs.max() - 12  # A rough pass finds the cells that count.
    logs[near] = [log_likelihood(b, recovery(g), particles, rng) for b, g in grid[near]]
    weights = np.exp(logs - logsumexp(logs))
    covariance = np.cov(grid.T, aweights=weights, ddof=0)
    at_truth = [log_likelihood(2, recovery(1), particles, rng) for _ in range(20)]
    return {
        "log_likelihood": logsumexp(at_truth) - np.log(len(at_truth)),
        "log_evidence": logsumexp(logs) - np.log(len(grid)),
        "means": weights @ grid,
        "sds": np.sqrt(np.diag(covariance)),
        "correlation": covariance[0, 1] / np.sqrt(np.diag(covariance).prod()),
    }


if __name__ == "__main__":
    particles = int(sys.argv[1]) if sys.argv[1:] else 5000
    for name, recovery in RECOVERY.items():
        print(f"[{name}]")
        for key, value in answers(recovery, particles, np.random.default_rng(1)).items():
            print(f"{key} = {np.round(value, 3).tolist()}", flush=True)
