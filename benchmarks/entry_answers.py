"""Whether what each entry point wrote is right, in a few words."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import epinfer as ei


class Case(NamedTuple):
    name: str
    folder: Path
    truth: dict
    data: pd.DataFrame
    run: pd.DataFrame
    """The simulation behind the data, with its states, and on past the last row."""

    @property
    def linear(self):
        return self.name.startswith("linear")


def kalman(y, a, q):
    """The log-likelihood of `shapes.linear`, at each of some values of its parameters."""
    mean, variance, total = 0.0, 1.0, 0.0
    for datum in y:
        mean, variance = a * mean, a * a * variance + q * q
        spread = variance + 1
        total = total - (np.log(2 * np.pi * spread) + (datum - mean) ** 2 / spread) / 2
        mean, variance = mean + variance / spread * (datum - mean), variance / spread
    return total


def grid_moments(y):
    """The posterior's means and sds, on a grid over the prior and then on one over its mass."""
    lows, highs, middles = np.array([-1.0, 0]), np.array([1.0, 5]), (np.arange(120) + 0.5) / 120
    for _ in range(2):
        grid = np.stack(np.meshgrid(*(lows[:, None] + np.outer(highs - lows, middles))))
        logs = kalman(y, *grid) - grid[1] ** 2 / 2
        points, mass = grid.reshape(2, -1), np.exp(logs - logs.max()).ravel()
        means = np.average(points, 1, mass)
        sds = np.sqrt(np.average((points - means[:, None]) ** 2, 1, mass))
        lows, highs = np.maximum(lows, means - 10 * sds), np.minimum(highs, means + 10 * sds)
    return pd.DataFrame({"mean": means, "sd": sds}, ["a", "q"])


def simulations(case, out, _):
    runs, columns = pd.read_csv(out.with_suffix(".csv")).groupby("time"), list(case.data)[1:]
    low, high = (runs[columns].quantile(share).to_numpy() for share in (0.05, 0.95))
    cells = case.data[columns].to_numpy()
    return f"90% bands hold {np.mean((low <= cells) & (cells <= high)):.0%} of the data"


def likelihood(case, _, run):
    found = f"{run.result['log_likelihood']:,.2f} ± {run.result['se']:.2f}"
    return f"{found}; Kalman {kalman(case.data.y, **case.truth):,.2f}" if case.linear else found


def exact_fit(case, out, _):
    found = _moments(case, out)
    if case.linear:
        return f"{_against(found, grid_moments(case.data.y))} of Kalman's"
    errors = (found["mean"] - pd.Series(case.truth)) / found["sd"]
    return f"truth within {errors.abs().max():.1f} sd"


def other_fit(case, out, _):
    return f"{_against(_moments(case, out), _moments(case, case.folder / 'fit'))} of pMCMC's"


def _moments(case, folder):
    return pd.read_csv(folder / "summary.csv", index_col="parameter").loc[list(case.truth)]


def _against(found, right):
    shift = ((found["mean"] - right["mean"]) / right["sd"]).abs().max()
    return f"shift {shift:.2f}, sds within {(found['sd'] / right['sd'] - 1).abs().max():.0%}"


def bands(case, out, _):
    truth = case.run.drop(columns=list(case.data)[1:]).melt("time", var_name="quantity")
    both = pd.read_csv(out / f"{out.name}.csv").merge(truth)
    held = both["value"].between(both["lower_90"], both["upper_90"]).mean()
    return f"90% bands hold {held:.0%} of the states"


def network(_, out, __):
    settings = ei.load(out).training["settings"]
    return f"{settings['members']} networks on {settings['simulations']:,} simulations"


def comparison(_, __, run):
    return f"C2ST {run.result['c2st']:.2f}, of npe-is and pMCMC"


def study(_, out, __):
    found = ei.load(out)
    shares = found.summary()["coverage_95" if found.kind == "sbc" else "coverage"]
    return f"95% intervals cover {shares.min():.0%} to {shares.max():.0%}"


def groups(_, out, __):
    record = json.loads((out / "run.json").read_text())
    return f"{len(record['folders'])} fits, {len(record['warnings'])} failures"
